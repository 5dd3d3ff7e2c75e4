//! A function with the users of its local addresses, which stay known while instructions are added.

use crate::Job;
use crate::edit::promote::{candidates, forget_declaration};
use crate::facts::{Plain, illegal_content};
use crate::simplify::simplify;
use kernmill_engine::{
    CastOp, Column, DebugKind, Function, IdSet, Inst, InstData, Meter, Op, PayloadData, Place, Symbol, Type, Value,
    entity,
};
use smallvec::SmallVec;

entity! {
    struct Link = "link";
}

pub(super) struct Editor<'a> {
    pub function: &'a mut Function,
    pub job: &'a mut Job,
    /// In instructions added.
    pub budget: Meter,
    /// The variables whose users are known, as the round found them. Those that a call is lent stay whole.
    pub variables: Vec<Inst>,
    /// Whether promotion may give a local address new users, as it does to one that a variable held.
    pub stores_addresses: bool,
    last_links: Column<Inst, Option<Link>>,
    /// A user, and the previous one of the same address.
    links: Column<Link, (Inst, Option<Link>)>,
    lent: IdSet<Inst>,
}

/// Whether the result is its first operand's address, or one inside the same object.
pub(super) fn derives_address(op: Op) -> bool {
    matches!(op, Op::Offset | Op::AccessChain | Op::Copy | Op::Cast(CastOp::AddressSpace))
}

/// The variable that each address is derived from. One whose base has a later id stands for itself, as it may be local.
fn roots(function: &Function) -> Column<Inst, Option<Inst>> {
    let mut roots = Column::filled(function.inst_bound(), None);
    for address in function.insts_where(|op| op == Op::Alloca || derives_address(op)) {
        roots[address] = match function.op(address) {
            Op::Alloca => Some(address),
            _ => function
                .operand(address, 0)
                .as_inst()
                .and_then(|base| if base > address { Some(address) } else { roots[base] }),
        };
    }
    roots
}

impl<'a> Editor<'a> {
    /// `None` if every variable is lent.
    pub fn new(function: &'a mut Function, job: &'a mut Job) -> Option<Self> {
        let mut variables = candidates(function);
        variables.first()?;
        let roots = roots(function);
        let mut lent = IdSet::new(function.inst_bound());
        // In typed memory a call that gets one part cannot reach the others.
        let is_untyped = !function.pool.target().has_typed_memory;
        for call in function.insts_where(|op| is_untyped && matches!(op, Op::Call | Op::Invoke)) {
            function.operands(call).filter_map(|used| roots[used.as_inst()?]).for_each(|root| _ = lent.insert(root));
        }
        variables.retain(|&variable| !lent.contains(variable));
        variables.first()?;
        job.work(function.inst_count());
        let budget = job.meter.with_budget(Self::budget_for(function));
        let (last_links, links) =
            (Column::filled(function.inst_bound(), None), Column::with_capacity(function.inst_count() / 2));
        let mut editor = Self { function, job, budget, variables, stores_addresses: false, last_links, links, lent };
        for user in roots.ids() {
            if !editor.function.op(user).may_take_address() {
                continue;
            }
            let may_matter = |root| !editor.lent.contains(root) || editor.function.op(root) != Op::Alloca;
            if editor.function.operands(user).filter_map(|used| roots[used.as_inst()?]).any(may_matter) {
                editor.note_uses(user);
            }
        }
        Some(editor)
    }

    fn budget_for(function: &Function) -> usize {
        function.inst_count() * 8 + 4096
    }

    /// Starts another round after a promotion that gave no address new users. Tells whether any variable is left.
    pub fn renew(&mut self) -> bool {
        self.budget.renew(Self::budget_for(self.function));
        self.variables = candidates(self.function);
        self.variables.retain(|&variable| !self.lent.contains(variable));
        !self.variables.is_empty()
    }

    pub fn is_lent(&self, variable: Inst) -> bool {
        self.lent.contains(variable)
    }

    #[inline]
    pub fn note_uses(&mut self, user: Inst) {
        if matches!(self.function.op(user), Op::Debug(DebugKind::Value | DebugKind::Other)) {
            return;
        }
        for index in 0..self.function.operand_count(user) {
            match self.function.definition(self.function.operand(user, index)) {
                Some((address, op)) if op == Op::Alloca || derives_address(op) => {
                    self.stores_addresses |= index == 1 && self.function.op(user) == Op::Store;
                    self.note_use(address, user);
                }
                _ => {}
            }
        }
    }

    fn note_use(&mut self, address: Inst, user: Inst) {
        self.last_links.grow(self.function.inst_bound(), None);
        let previous = self.last_links[address];
        if previous.is_none_or(|link| self.links[link].0 != user) {
            self.last_links[address] = Some(self.links.push((user, previous)));
        }
    }

    /// The instructions and declarations that use the address, oldest first.
    pub fn users(&mut self, address: Inst) -> SmallVec<[Inst; 8]> {
        let last = self.last_links.get(address).copied().flatten();
        let noted = std::iter::successors(last, |&link| self.links[link].1).map(|link| self.links[link].0);
        let mut users = SmallVec::new();
        for user in noted {
            self.job.work(1);
            if self.function.operands(user).any(|operand| operand == address.into()) {
                users.push(user);
            }
        }
        users.reverse();
        if !users.is_sorted_by(|earlier, later| earlier < later) {
            users.sort_unstable();
            users.dedup();
        }
        users
    }

    /// Replaces one address by another, which gains its users.
    pub fn replace_address(&mut self, old: Inst, new: Value) {
        if let Some(replacement) = new.as_inst() {
            self.users(old).into_iter().for_each(|user| self.note_use(replacement, user));
        }
        // Whether lanes agree on the address of their own memory does not matter.
        self.function.set_notes(old, kernmill_engine::Notes::NONE);
        self.function.replace(old, new);
    }

    /// Adds an instruction with effects before `at`.
    pub fn insert(&mut self, at: Inst, data: InstData, operands: &[Value]) -> Inst {
        self.job.work(1);
        let inst = self.function.insert(
            Place::Before(at),
            data.located(data.location.or(self.function.location(at))),
            operands,
        );
        self.note_uses(inst);
        inst
    }

    /// The result of a pure operation, for which an instruction is added before `at` unless it folds.
    pub fn compute(&mut self, at: Inst, op: Op, ty: Type, operands: &[Value]) -> Value {
        let data = InstData::new(op, ty);
        let operands: SmallVec<[Value; 4]> = operands.iter().map(|&operand| self.function.resolve(operand)).collect();
        simplify(self.function, data, &operands, &Plain).unwrap_or_else(|| self.insert(at, data, &operands).into())
    }

    pub fn index(&mut self, index: u64) -> Value {
        self.function.pool.index(index as u32).into()
    }

    /// Adds a variable beside `whole` for one of its parts.
    pub fn add_part(&mut self, whole: Inst, ty: Type) -> Inst {
        let data = self.function.data(whole);
        let pool = &mut self.function.pool;
        let space = pool.address_space(data.ty).unwrap_or_default();
        // A part that must be legalized keeps the name for messages.
        let syntax =
            if illegal_content(pool, ty).is_some() { pool.payload(data.payload).syntax } else { Symbol::EMPTY };
        let payload = pool.intern_payload(PayloadData { syntax, ty: Some(ty), ..PayloadData::default() });
        let part = InstData { ty: pool.pointer_type(space, ty), payload, ..data };
        self.insert(whole, part, &[])
    }

    /// Declares that `part` holds some bytes of the variable that `declaration` names, or its part of that index.
    pub fn declare_part(&mut self, declaration: Inst, part: Inst, bytes: std::ops::Range<u64>, index: Option<u64>) {
        let old = self.function.operand_list(declaration);
        let (pool, wide) = (&self.function.pool, |bytes: u64| bytes.saturating_mul(8));
        let start = old.get(1).and_then(|&offset| pool.as_u64(offset)).unwrap_or(0).saturating_add(wide(bytes.start));
        let i64_type = self.function.pool.int_type(64);
        let range = [start, wide(bytes.end - bytes.start)]
            .map(|bits| Value::from(self.function.pool.int(i64_type, bits as i64)));
        let mut operands: SmallVec<[Value; 8]> =
            [part.into()].into_iter().chain(range).chain(old.into_iter().skip(3)).collect();
        operands.extend(index.map(|index| self.index(index)));
        self.insert(declaration, self.function.data(declaration), &operands);
    }

    /// Removes a variable that has been split. If none of it is left, its declarations say that it has no value.
    pub fn remove_whole(&mut self, whole: Inst, has_parts: bool) {
        for declaration in self.users(whole) {
            if has_parts {
                self.function.remove(declaration);
            } else {
                forget_declaration(self.function, declaration);
            }
        }
        self.function.remove(whole);
        self.job.count("split", 1);
    }
}
