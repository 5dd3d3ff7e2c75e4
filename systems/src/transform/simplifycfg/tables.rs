//! Turning a switch that only chooses constants into loads from tables. What is left of it is a branch, so it happens
//! once per switch.

use super::exits::is_dead_end;
use super::switches::outcome;
use super::worklist::Simplifier;
use kernmill_engine::{
    AddressSpace, ArrayLength, Attributes, BinaryOp, Block, CastOp, Const, ConstKind, Flags, Function, FunctionTraits,
    GlobalKind, InstData, Int, IntPredicate, Op, PhiValues, Type, TypeKind, Value,
};

const MIN_CASES: usize = 3;
/// A table has at most this many rows for every two cases.
const ROWS_PER_TWO_CASES: u64 = 5;

/// What a switch gives its join's phis, by the selector's distance from `lowest`.
struct Plan {
    join: Block,
    lowest: Value,
    /// `None` where taking the row is undefined behaviour.
    rows: Vec<Option<PhiValues>>,
    /// For each phi, its value if that is the same in all rows.
    shared: Vec<Option<Value>>,
    needs_range_check: bool,
}

/// Whether the value may stand in a global's initializer on any target.
fn is_storable(function: &Function, value: Value) -> bool {
    use ConstKind::*;
    let is_scalar = matches!(
        function.pool.type_kind(function.type_of(value)),
        TypeKind::Int { .. } | TypeKind::Float(_) | TypeKind::Pointer { .. }
    );
    let is_fixed_address = |global| {
        let global = function.pool.global(global);
        global.kind == GlobalKind::Function || global.facts.attributes.contains(Attributes::NOT_WRITTEN)
    };
    is_scalar
        && match function.pool.kind_of(value) {
            Some(&Global(global)) => is_fixed_address(global) && function.pool.global(global).linkage.is_definitive(),
            kind => matches!(kind, Some(Int(_) | Float(_) | Zero | Undef | Poison)),
        }
}

fn plan(function: &Function, block: Block) -> Option<Plan> {
    let end = function.terminator(block);
    let count = function.operand_count(end) - 1;
    let width = function.pool.int_width(function.type_of(function.operand(end, 0))).filter(|_| count >= MIN_CASES)?;
    let numbers: Option<Vec<i64>> =
        function.operands(end).skip(1).map(|case| function.pool.as_int(case)?.to_i64()).collect();
    let numbers = numbers.filter(|_| width <= 64)?;
    let (lowest_at, &lowest) = numbers.iter().enumerate().min_by_key(|(_, number)| **number)?;
    let length = numbers.iter().max()?.abs_diff(lowest).checked_add(1)?;
    if length > count as u64 * ROWS_PER_TWO_CASES / 2 {
        return None;
    }
    let (join, _) = outcome(function, block, 1);
    let outcome_at =
        |index| Some(outcome(function, block, index)).filter(|(target, _)| *target == join).map(|(_, values)| values);
    let is_total = is_dead_end(function, function.successor(block, 0));
    let filler = if is_total || length == count as u64 { None } else { Some(outcome_at(0)?) };
    let mut rows = vec![filler; length as usize];
    for (index, number) in (1..).zip(&numbers) {
        rows[number.abs_diff(lowest) as usize] = Some(outcome_at(index)?);
    }
    let mut shared = Vec::new();
    for (at, &first) in rows[0].as_ref()?.iter().enumerate() {
        let mut column = rows.iter().flatten().map(|row| row[at]);
        let is_shared = column.clone().all(|value| value == first);
        if !is_shared && !column.all(|value| is_storable(function, value)) {
            return None;
        }
        shared.push(is_shared.then_some(first));
    }
    let needs_range_check = !is_total && (width == 64 || length < 1 << width);
    let is_useful = join != block && shared.contains(&None);
    is_useful.then(|| Plan { join, lowest: function.operand(end, lowest_at + 1), rows, shared, needs_range_check })
}

impl Simplifier<'_> {
    pub fn switch_to_tables(&mut self, block: Block) -> bool {
        // A table lies in address space 0, which on a GPU is no place for a global.
        let target = self.function.pool.target();
        if target.has_lanes
            || target.has_typed_memory
            || self.function.traits().contains(FunctionTraits::NO_JUMP_TABLES)
        {
            return false;
        }
        let phis = self.function.phis(outcome(self.function, block, 1).0).count();
        let is_affordable = self.spend(self.function.successors(block).len() * phis);
        let Some(plan) = is_affordable.then(|| plan(self.function, block)).flatten() else { return false };
        let (selector, lookup) = (self.tested(block), self.add_block(block));
        let ty = self.function.type_of(selector);
        let row = self.emit(block, InstData::new(Op::Binary(BinaryOp::Sub), ty), &[selector, plan.lowest]);
        self.function.jump(lookup, plan.join, &[]);
        let values = self.load_row(lookup, row, &plan);
        self.function.set_phi_values(lookup, 0, &values);
        self.note_edge(lookup, plan.join);
        if plan.needs_range_check {
            let width = self.function.pool.int_width(ty).unwrap_or(64);
            let length = self.function.pool.wide_int(ty, Int::new(width, plan.rows.len() as u64));
            let is_inside =
                self.emit(block, InstData::new(Op::ICmp(IntPredicate::Ult), Type::BOOL), &[row, length.into()]);
            let (default, defaults) = (self.function.successor(block, 0), self.function.phi_values(block, 0));
            self.replace_terminator(block, Op::Branch, &[is_inside], &[(lookup, &[]), (default, &defaults)]);
        } else {
            self.replace_terminator(block, Op::Jump, &[], &[(lookup, &[])]);
        }
        self.did("tables")
    }

    fn load_row(&mut self, block: Block, row: Value, plan: &Plan) -> PhiValues {
        // An index is sign-extended.
        let wide = self.function.pool.int_type(64);
        let is_wide = self.function.type_of(row) == wide;
        let index = if is_wide { row } else { self.emit(block, InstData::new(Op::Cast(CastOp::ZExt), wide), &[row]) };
        let types: Vec<Type> = self.function.phis(plan.join).map(|phi| self.function.ty(phi)).collect();
        let load = |(at, ty): (usize, Type)| {
            plan.shared[at].unwrap_or_else(|| {
                let pool = &mut self.function.pool;
                let entry = |row: &Option<PhiValues>| {
                    row.as_ref().and_then(|row| row[at].as_const()).unwrap_or_else(|| pool.poison(ty))
                };
                let entries: Vec<Const> = plan.rows.iter().map(entry).collect();
                let array =
                    pool.intern_type(TypeKind::Array { element: ty, length: ArrayLength::Fixed(entries.len() as u64) });
                let (contents, pointer) = (pool.composite(array, &entries), pool.pointer_type(AddressSpace(0), array));
                let table = pool.intern_const(pointer, ConstKind::Table(contents));
                let offset = InstData::new(Op::Offset, pointer).with_payload(pool.type_payload(ty));
                let address = self.emit(
                    block,
                    offset.with_flags(Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP),
                    &[table.into(), index],
                );
                self.emit(block, InstData::new(Op::Load, ty), &[address])
            })
        };
        types.into_iter().enumerate().map(load).collect()
    }
}
