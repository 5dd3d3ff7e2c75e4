//! Converting a value between two types that a front end takes for one.
//!
//! A struct in a buffer has a twin for variables, without offsets and with booleans where the buffer has integers.

use crate::facts::illegal_content;
use kernmill_engine::{
    CastOp, Function, Inst, InstData, IntPredicate, Intrinsic, Meter, Op, Place, Pool, Type, TypeKind, Value,
};

/// Whether both are structs, or both arrays, with as many parts.
fn are_twin_aggregates(pool: &Pool, from: Type, to: Type) -> bool {
    match (pool.type_kind(from), pool.type_kind(to)) {
        (TypeKind::Struct { .. }, TypeKind::Struct { .. }) => pool.part_count(from) == pool.part_count(to),
        (TypeKind::Array { length, .. }, TypeKind::Array { length: other, .. }) => length == other,
        _ => false,
    }
}

/// Whether they are images, or sampled images, that differ in a property such as the format.
fn are_twin_handles(pool: &Pool, from: Type, to: Type) -> bool {
    let opcode = |ty| pool.type_operation(ty).map(|declaration| declaration.opcode);
    illegal_content(pool, from).is_some() && opcode(from).is_some() && opcode(from) == opcode(to)
}

/// Whether they are booleans and integers, or integers that differ in their sign.
fn are_twin_numbers(pool: &Pool, from: Type, to: Type) -> bool {
    let (Some(from_width), Some(to_width)) = (pool.int_width(pool.scalar_of(from)), pool.int_width(pool.scalar_of(to)))
    else {
        return false;
    };
    pool.part_count(from) == pool.part_count(to) && (from_width == to_width || from_width.min(to_width) == 1)
}

/// Whether a front end may use the one where it means the other: pointers to twins in any storage classes, twin
/// handles, or a buffer and the pointer to it.
pub(super) fn may_view(pool: &Pool, from: Type, to: Type) -> bool {
    let is_buffer = |ty| pool.interface().is_block(ty);
    match (pool.pointee(from), pool.pointee(to)) {
        (Some(from), Some(to)) => {
            from == to
                || are_twin_aggregates(pool, from, to)
                || are_twin_handles(pool, from, to)
                || pool.pointee(from).and(pool.pointee(to)).is_some()
        }
        (Some(pointee), None) => pointee == to && is_buffer(to),
        (None, Some(pointee)) => pointee == from && is_buffer(from),
        (None, None) => are_twin_handles(pool, from, to),
    }
}

/// A conversion that is known to be possible, and is paid for.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    to: Type,
    /// Whether one `OpCopyLogical` does it.
    is_logical_copy: bool,
}

impl Conversion {
    /// `None` if the types are no twins, or if the budget does not cover the instructions.
    pub fn plan(pool: &Pool, from: Type, to: Type, budget: &mut Meter) -> Option<Self> {
        let mut is_logical_copy = pool.interface().version >= 0x1_0400;
        // Each pair of types, with how often it occurs.
        let (mut pending, mut cost) = (vec![(from, to, 1usize)], 0usize);
        while let Some((from, to, times)) = pending.pop() {
            cost = cost.saturating_add(times);
            if !budget.spend(1) {
                return None;
            }
            if from == to {
                continue;
            }
            if !are_twin_aggregates(pool, from, to) {
                is_logical_copy = false;
                if !may_view(pool, from, to) && !are_twin_numbers(pool, from, to) {
                    return None;
                }
                continue;
            }
            let count = pool.part_count(from)?;
            let is_struct = matches!(pool.type_kind(from), TypeKind::Struct { .. });
            let (kinds, each) = if is_struct { (count, 1) } else { (1, usize::try_from(count).ok()?) };
            for index in 0..kinds {
                pending.push((pool.part_type(from, index)?, pool.part_type(to, index)?, times.saturating_mul(each)));
            }
        }
        (is_logical_copy || budget.spend(cost)).then_some(Self { to, is_logical_copy })
    }

    /// Adds the instructions before `user`.
    pub fn apply(self, function: &mut Function, user: Inst, value: Value) -> Value {
        if self.is_logical_copy && function.type_of(value) != self.to {
            return add(function, user, Op::Intrinsic(Intrinsic::CopyLogical), self.to, &[value]);
        }
        // The aggregates that are being put together, each with its source, its type and the parts so far.
        let mut open: Vec<(Value, Type, Vec<Value>)> = Vec::new();
        let mut next = (value, self.to);
        loop {
            let (value, to) = next;
            let from = function.type_of(value);
            let mut finished = None;
            if from != to && are_twin_aggregates(&function.pool, from, to) {
                open.push((value, to, Vec::new()));
            } else {
                finished = Some(convert_leaf(function, user, value, to));
            }
            next = loop {
                let Some((source, to, parts)) = open.last_mut() else {
                    return finished.expect("the outermost value is finished last");
                };
                parts.extend(finished.take());
                let (pool, index) = (&function.pool, parts.len() as u64);
                let types = pool.part_type(function.type_of(*source), index).zip(pool.part_type(*to, index));
                if let Some((from, to)) = types.filter(|_| Some(index) < pool.part_count(*to)) {
                    let index = function.pool.index(index as u32).into();
                    break (add(function, user, Op::Extract, from, &[*source, index]), to);
                }
                finished = Some(add(function, user, Op::Construct, *to, parts));
                open.pop();
            };
        }
    }
}

fn convert_leaf(function: &mut Function, user: Inst, value: Value, to: Type) -> Value {
    let from = function.type_of(value);
    if from == to {
        value
    } else if !are_twin_numbers(&function.pool, from, to) {
        add(function, user, Op::Intrinsic(Intrinsic::CopyLogical), to, &[value])
    } else if function.pool.scalar_of(to) == Type::BOOL {
        let zero = function.pool.zero(from).into();
        add(function, user, Op::ICmp(IntPredicate::Ne), to, &[value, zero])
    } else if function.pool.scalar_of(from) == Type::BOOL {
        add(function, user, Op::Cast(CastOp::ZExt), to, &[value])
    } else {
        add(function, user, Op::Cast(CastOp::Bitcast), to, &[value])
    }
}

fn add(function: &mut Function, user: Inst, op: Op, ty: Type, operands: &[Value]) -> Value {
    let data = InstData::new(op, ty).located(function.location(user));
    function.insert(Place::Before(user), data, operands).into()
}
