//! Which addresses must be taken apart again after an operand changes.
//!
//! The function has no lists of users, so this keeps those that addresses depend on. An edit of any other value costs
//! nothing here.

use kernmill_engine::{Function, Id, Inst, Meter, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// It starts empty, and its first `catch_up` reads the function once.
#[derive(Clone, Debug, Default)]
pub(super) struct AddressUsers {
    /// For each value that an address depends on, its users that compute or consume one. Some may be former users.
    users: FxHashMap<Inst, FxHashSet<Inst>>,
    /// Instructions with lower ids have been read.
    read: usize,
}

/// Whether what is known of the result may follow from the operands. A load or a call gives an unknown value.
fn follows_operands(op: Op) -> bool {
    !matches!(op, Op::Load | Op::Call | Op::Invoke | Op::Param | Op::Removed)
}

impl AddressUsers {
    pub fn catch_up(&mut self, function: &Function) {
        for index in std::mem::replace(&mut self.read, function.inst_bound())..function.inst_bound() {
            self.add_user(function, Inst::new(index));
        }
    }

    /// Records the instruction's present operands, and all that they newly make addresses depend on.
    fn add_user(&mut self, function: &Function, first: Inst) {
        let mut pending = smallvec::SmallVec::<[Inst; 8]>::from_elem(first, 1);
        while let Some(user) = pending.pop() {
            let op = function.op(user);
            // A memory intrinsic's length counts too.
            let needs_all = matches!(op, Op::Intrinsic(_)) || (follows_operands(op) && self.users.contains_key(&user));
            for used in function.operands(user).filter(|&value| value != Value::UNSET).filter_map(Value::as_inst) {
                if needs_all || function.pool.address_space(function.pool.scalar_of(function.ty(used))).is_some() {
                    let users = self.users.entry(used).or_default();
                    if users.is_empty() && follows_operands(function.op(used)) {
                        pending.push(used);
                    }
                    users.insert(user);
                }
            }
        }
    }

    pub fn users_of(&self, inst: Inst) -> impl Iterator<Item = Inst> + '_ {
        self.users.get(&inst).into_iter().flatten().copied()
    }

    /// The instructions whose operands changed, and those whose addresses depend on them, by rising id.
    pub fn affected_by(&mut self, function: &Function, mut changed: Vec<Inst>, meter: &mut Meter) -> Vec<Inst> {
        self.catch_up(function);
        changed.sort_unstable();
        changed.dedup();
        changed.iter().for_each(|&inst| self.add_user(function, inst));
        let mut affected = FxHashSet::default();
        while let Some(inst) = changed.pop() {
            meter.count(1 + function.operand_count(inst));
            if affected.insert(inst) && follows_operands(function.op(inst)) {
                changed.extend(self.users_of(inst));
            }
        }
        let mut affected: Vec<Inst> = affected.into_iter().filter(|&inst| !function.is_removed(inst)).collect();
        affected.sort_unstable();
        affected
    }
}
