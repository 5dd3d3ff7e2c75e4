//! Constants that folding leaves where SPIR-V does not allow them.

use crate::spirv::syntax::Syntax;
use kernmill_engine::spirv::{Code, Entity};
use kernmill_engine::{
    ArrayLength, Block, Const, ConstFilter, ConstKind, Function, Inst, InstData, Op, Place, Pool, Type, TypeKind,
    Value, ids,
};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// The composites that passes made of the address of a variable, which is no constant. `None` if there are none.
pub(super) fn holding_addresses(pool: &Pool, syntax: &Syntax) -> Option<ConstFilter> {
    let filter = ConstFilter::new(pool.const_bound(), |constant, holding| {
        let ConstKind::Composite(parts) = pool.const_kind(constant) else { return false };
        let is_declared = syntax.const_ids.get(constant).is_some_and(Option::is_some);
        !is_declared && parts.iter().any(|&part| pool.as_global(part).is_some() || holding.contains(part))
    });
    ids::<Const>(pool.const_bound()).any(|constant| filter.contains(constant)).then_some(filter)
}

/// Builds those constants at the start of the function.
pub(super) fn construct_in_body(function: &mut Cow<Function>, holding: &ConstFilter) {
    let mut uses = Vec::new();
    for inst in function.blocks().flat_map(|block| function.insts_with_debug(block)) {
        let held = function.operands(inst).enumerate().filter(|&(_, operand)| holding.contains(operand));
        uses.extend(held.map(|(index, _)| (inst, index)));
    }
    let Some(start) = function.insts_with_debug(Block::ENTRY).next().filter(|_| !uses.is_empty()) else { return };
    let function = function.to_mut();
    let mut built: FxHashMap<Const, Value> = FxHashMap::default();
    for (user, index) in uses {
        let Some(whole) = function.operand(user, index).as_const() else { continue };
        let mut pending = vec![(whole, false)];
        while let Some((constant, has_parts)) = pending.pop() {
            if built.contains_key(&constant) {
                continue;
            }
            let parts = function.pool.const_kind(constant).children();
            if !has_parts {
                pending.push((constant, true));
                pending.extend(parts.iter().filter(|&&part| holding.contains(part)).map(|&part| (part, false)));
                continue;
            }
            let parts: Vec<Value> =
                parts.iter().map(|part| built.get(part).copied().unwrap_or((*part).into())).collect();
            let data = InstData::new(Op::Construct, function.pool.const_type(constant));
            built.insert(constant, function.insert(Place::Before(start), data, &parts).into());
        }
        function.set_operand(user, index, built[&whole]);
    }
}

/// Replaces the constant indices that are out of bounds, as unrolling leaves them in code that never runs.
pub(super) fn bound_indices(function: &mut Cow<Function>) {
    let mut faults: Vec<(Inst, usize, i64)> = Vec::new();
    let may_index = |op| matches!(op, Op::AccessChain | Op::ExtractElement | Op::InsertElement | Op::Opaque);
    for inst in function.insts_where(may_index) {
        let Some((whole, first)) = indexed(function, inst) else { continue };
        let mut within = Some(whole);
        for (position, index) in function.operands(inst).enumerate().skip(first) {
            let Some(ty) = within else { break };
            faults.extend(stand_in(&function.pool, ty, index).map(|value| (inst, position, value)));
            within = function.pool.part_type(ty, function.pool.as_u64(index).unwrap_or(0));
        }
    }
    for (inst, position, value) in faults {
        let function = function.to_mut();
        let index = function.pool.int(function.type_of(function.operand(inst, position)), value);
        function.set_operand(inst, position, index);
    }
}

/// The composite that an instruction descends into, with the first operand that is an index into it.
fn indexed(function: &Function, inst: Inst) -> Option<(Type, usize)> {
    use Code::*;
    let first_type = || function.type_of(function.operand(inst, 0));
    let stated_type = || match function.operation(inst)?.operands.first()?.entity()? {
        Entity::Type(ty) => Some(ty),
        _ => None,
    };
    match function.op(inst) {
        Op::AccessChain => Some((function.indexed_type(inst)?, 1)),
        Op::ExtractElement => Some((first_type(), 1)),
        Op::InsertElement => Some((first_type(), 2)),
        _ if function.operand_count(inst) < 2 => None,
        _ => match function.opcode(inst)? {
            AccessChain | InBoundsAccessChain => Some((function.pool.pointee(first_type())?, 1)),
            PtrAccessChain | InBoundsPtrAccessChain => Some((function.pool.pointee(first_type())?, 2)),
            UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR => Some((stated_type()?, 1)),
            UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR => Some((stated_type()?, 2)),
            _ => None,
        },
    }
}

/// What an index into the type must be written as, if it cannot stay.
fn stand_in(pool: &Pool, within: Type, index: Value) -> Option<i64> {
    let (ty, index) = (pool.const_type(index.as_const()?), pool.as_int(index)?);
    // Drivers differ in how they widen a narrow unsigned index, so it stays as it is.
    let is_signed = matches!(pool.type_kind(ty), TypeKind::Int { signed: true, .. });
    let is_negative = index.is_negative() && (is_signed || index.width() >= 32);
    match pool.part_count(within) {
        Some(count) => (index.to_u64()? >= count || is_negative).then_some(0),
        // Robust buffer access defines what is past the end, so this one stays out of bounds.
        None if is_runtime_array(pool, within) => is_negative.then(|| i64::MAX >> (64 - index.width().min(32))),
        None => is_negative.then_some(0),
    }
}

fn is_runtime_array(pool: &Pool, ty: Type) -> bool {
    matches!(pool.type_kind(ty), TypeKind::Array { length: ArrayLength::Runtime, .. })
}
