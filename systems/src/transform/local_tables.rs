//! The pass `local-tables`: a local array that is only ever filled with constants becomes one constant.
//!
//! If each element is given one constant at most, the order of the stores does not matter: a load that comes before a
//! store reads an undefined value, which may as well be that constant.

use crate::{Functions, Job, Pass, Scope, system};
use kernmill_engine::{
    AddressSpace, Buckets, Const, ConstKind, Flags, Function, Inst, InstData, Op, Place, Pool, Type, Value,
};
use std::collections::BTreeMap;

pub const PASS: Pass = Pass {
    name: "local-tables",
    summary: "Turn a local array that is filled with constants into one constant",
    options: &[],
    scope: Scope::Function,
    system: || system(|functions: Functions| functions.for_each(|function, (), job| fold_tables(function, job))),
};

const FEWEST_STORES: usize = 2;
/// The constant may have this many parts for each store that it replaces.
const PARTS_PER_STORE: usize = 4;
/// How deep arrays and structs may nest, which bounds the recursion of `Contents::build`.
const MOST_LEVELS: usize = 4;

fn fold_tables(function: &mut Function, job: &mut Job) {
    let mut filled: BTreeMap<Inst, usize> = BTreeMap::new();
    for store in function.insts_where(|op| op == Op::Store).filter(|&store| function.operand(store, 1).is_const()) {
        job.work(1);
        if let Some(array) = array_behind(function, function.operand(store, 0)) {
            *filled.entry(array).or_default() += 1;
        }
    }
    filled.retain(|_, stores| *stores >= FEWEST_STORES);
    if filled.is_empty() {
        return;
    }
    let users = function.users();
    job.work(function.inst_count());
    for &variable in filled.keys() {
        let Some(mut table) = Table::survey(function, &users, variable) else { continue };
        let (ty, most_parts) = (function.allocated_type(variable), PARTS_PER_STORE * table.stores.len());
        let mut contents = Contents { entries: std::mem::take(&mut table.entries), parts_left: most_parts };
        if let Some(constant) =
            contents.build(&mut function.pool, ty, 0, MOST_LEVELS).filter(|_| contents.entries.is_empty())
        {
            table.replace(function, variable, constant);
            job.count("tables", 1);
        }
    }
}

fn array_behind(function: &Function, mut address: Value) -> Option<Inst> {
    for _ in 0..=MOST_LEVELS {
        match function.definition(address)? {
            (step, Op::AccessChain | Op::Offset) => address = function.operand(step, 0),
            (variable, Op::Alloca) => return may_become_table(function, variable).then_some(variable),
            _ => return None,
        }
    }
    None
}

fn may_become_table(function: &Function, variable: Inst) -> bool {
    let pool = &function.pool;
    // Where memory is bytes, the table is a global of the first address space, which takes the variable's place.
    let has_home = pool.target().has_typed_memory || pool.address_space(function.ty(variable)) == Some(AddressSpace(0));
    has_home
        && pool.is_aggregate(function.allocated_type(variable))
        && function.operand_count(variable) == 0
        && !function.flags(variable).contains(Flags::SPECIAL_SLOT)
}

#[derive(Default)]
struct Table {
    /// By offset.
    entries: BTreeMap<u64, Const>,
    stores: Vec<Inst>,
    loads: Vec<Inst>,
    lifetime_markers: Vec<Inst>,
}

impl Table {
    /// `None` unless the variable is only loaded from, and given one constant for each place.
    fn survey(function: &Function, users: &Buckets<Inst, Inst>, variable: Inst) -> Option<Self> {
        let (mut table, mut pending) = (Self::default(), vec![(variable, Some(0i64))]);
        while let Some((address, offset)) = pending.pop() {
            for &user in users.of(address) {
                if function.flags(user).intersects(Flags::NOT_SIMPLE) {
                    return None;
                }
                match function.op(user) {
                    Op::Load => table.loads.push(user),
                    Op::AccessChain | Op::Offset => {
                        let step =
                            function.constant_offset(user).filter(|_| function.has_constant_indices_in_bounds(user));
                        pending.push((user, offset.zip(step).and_then(|(offset, step)| offset.checked_add(step))));
                    }
                    Op::Store => {
                        let constant =
                            function.operand(user, 1).as_const().filter(|&it| is_plain(&function.pool, it))?;
                        if *table.entries.entry(offset?.try_into().ok()?).or_insert(constant) != constant {
                            return None;
                        }
                        table.stores.push(user);
                    }
                    op if op.is_lifetime_marker() => table.lifetime_markers.push(user),
                    _ => return None,
                }
            }
        }
        Some(table)
    }

    fn replace(self, function: &mut Function, variable: Inst, contents: Const) {
        if function.pool.target().has_typed_memory {
            let initializer = InstData::new(Op::Store, Type::VOID).with_flags(Flags::INITIALIZER);
            function.insert(Place::After(variable), initializer, &[variable.into(), contents.into()]);
        }
        for &inst in self.stores.iter().chain(&self.lifetime_markers) {
            let address = function.operand(inst, 0);
            function.remove(inst);
            if address != variable.into() {
                function.remove_if_dead(address, |_, _| {});
            }
        }
        if function.pool.target().has_typed_memory || function.is_removed(variable) {
            return;
        }
        // The variable may have asked for more alignment than its type has.
        let alignment = function.pool.layout(function.allocated_type(variable)).map_or(1, |layout| layout.alignment);
        for load in self.loads {
            let flags = function.flags(load);
            function.set_flags(load, flags.with_alignment(flags.alignment().unwrap_or(1).min(alignment)));
        }
        let table = function.pool.intern_const(function.ty(variable), ConstKind::Table(contents));
        function.replace(variable, table);
    }
}

/// Whether it is made of numbers alone, which any initializer may hold.
fn is_plain(pool: &Pool, constant: Const) -> bool {
    const MOST_PARTS: usize = 64;
    let mut pending = smallvec::SmallVec::<[Const; 8]>::from_elem(constant, 1);
    for _ in 0..MOST_PARTS {
        let Some(part) = pending.pop() else { return true };
        match pool.const_kind(part) {
            ConstKind::Int(_) | ConstKind::Float(_) | ConstKind::Zero => {}
            ConstKind::Composite(parts) if parts.len() < MOST_PARTS => pending.extend(parts.iter().copied()),
            _ => return false,
        }
    }
    false
}

struct Contents {
    /// Those that are not yet a part of the result.
    entries: BTreeMap<u64, Const>,
    parts_left: usize,
}

impl Contents {
    /// The constant of that type at the offset, with zeros where nothing is stored.
    fn build(&mut self, pool: &mut Pool, ty: Type, offset: u64, levels: usize) -> Option<Const> {
        if self.entries.get(&offset).is_some_and(|&entry| pool.const_type(entry) == ty) {
            return self.entries.remove(&offset);
        }
        let Some(count) = pool.part_count(ty) else {
            let is_number = pool.int_width(ty).is_some() || pool.float_kind(ty).is_some();
            return is_number.then(|| pool.zero(ty));
        };
        self.parts_left = self.parts_left.checked_sub(count.try_into().ok()?)?;
        let mut parts = Vec::new();
        for index in 0..count {
            let (part, part_offset) = (pool.part_type(ty, index)?, pool.part_offset(ty, index)?);
            parts.push(self.build(pool, part, offset + part_offset, levels.checked_sub(1)?)?);
        }
        Some(pool.composite(ty, &parts))
    }
}
