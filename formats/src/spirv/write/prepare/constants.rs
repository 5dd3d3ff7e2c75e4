//! Constants that folding leaves where SPIR-V does not allow them.

use crate::spirv::syntax::Syntax;
use kernmill_engine::spirv::{Code, Entity};
use kernmill_engine::{
    ArrayLength, Block, Const, ConstFilter, ConstKind, Function, Inst, InstData, Op, Place, Pool, Tuning, Type,
    TypeKind, Value, ids,
};
use rustc_hash::FxHashMap;
use spirv::Decoration;
use std::borrow::Cow;

/// The constants that a body must compute rather than name.
pub(super) struct Computed {
    /// The composites that passes made of a variable's address, which is no constant, or of the following.
    constants: ConstFilter,
    /// Each specializable part of the `WorkgroupSize` built-in, with the whole and its index there. A translator gives
    /// it no name of its own, so it is extracted from the whole, as front ends do.
    dimensions: FxHashMap<Const, (Const, u32)>,
}

impl Computed {
    /// `None` if there are none.
    pub fn find(pool: &Pool, syntax: &Syntax) -> Option<Self> {
        let dimensions = workgroup_dimensions(pool, syntax);
        let constants = ConstFilter::new(pool.const_bound(), |constant, computed| {
            let parts = match pool.const_kind(constant) {
                kind @ (ConstKind::Composite(_) | ConstKind::Splat(_)) => kind.children(),
                ConstKind::Specializable { .. } => return dimensions.contains_key(&constant),
                _ => return false,
            };
            let is_declared = syntax.const_ids.get(constant).is_some_and(Option::is_some);
            !is_declared && parts.iter().any(|&part| pool.as_global(part).is_some() || computed.contains(part))
        });
        let has_any = ids::<Const>(pool.const_bound()).any(|constant| constants.contains(constant));
        has_any.then_some(Self { constants, dimensions })
    }

    /// Computes those that the function uses at its start.
    pub fn build_in(&self, function: &mut Cow<Function>) {
        if function.is_settled()
            && !function.has_debug_records()
            && function.operands_among(&self.constants).next().is_none()
        {
            return;
        }
        let mut uses = Vec::new();
        for inst in function.blocks().flat_map(|block| function.insts_with_debug(block)) {
            for (index, operand) in function.operands(inst).enumerate() {
                let Some(constant) = operand.as_const().filter(|&constant| self.constants.contains(constant)) else {
                    continue;
                };
                if !(function.op(inst).is_debug() && self.dimensions.contains_key(&constant)) {
                    uses.push((inst, index, constant));
                }
            }
        }
        let Some(start) = function.insts_with_debug(Block::ENTRY).next() else { return };
        let mut built = FxHashMap::default();
        for (user, index, constant) in uses {
            let function = function.to_mut();
            self.build(function, Place::Before(start), constant, &mut built);
            function.set_operand(user, index, built[&constant]);
        }
    }

    fn build(&self, function: &mut Function, place: Place, whole: Const, built: &mut FxHashMap<Const, Value>) {
        let mut pending = vec![(whole, false)];
        while let Some((constant, has_parts)) = pending.pop() {
            if built.contains_key(&constant) {
                continue;
            }
            let ty = function.pool.const_type(constant);
            if let Some(&(size, index)) = self.dimensions.get(&constant) {
                let operands = [size.into(), function.pool.index(index).into()];
                built.insert(constant, function.insert(place, InstData::new(Op::Extract, ty), &operands).into());
                continue;
            }
            let count = function.pool.part_count(ty).unwrap_or(0);
            let parts: Vec<Const> = (0..count).filter_map(|index| function.pool.const_part(constant, index)).collect();
            if !has_parts {
                pending.push((constant, true));
                pending.extend(parts.iter().filter(|&&part| self.constants.contains(part)).map(|&part| (part, false)));
                continue;
            }
            let parts: Vec<Value> =
                parts.iter().map(|part| built.get(part).copied().unwrap_or((*part).into())).collect();
            built.insert(constant, function.insert(place, InstData::new(Op::Construct, ty), &parts).into());
        }
    }
}

/// Apart from those that the input's own code names.
fn workgroup_dimensions(pool: &Pool, syntax: &Syntax) -> FxHashMap<Const, (Const, u32)> {
    let mut dimensions = FxHashMap::default();
    for size in pool.interface().workgroup_sizes() {
        if pool.interface().decoration(size, Decoration::BuiltIn).is_none() {
            continue;
        }
        let (ConstKind::Composite(_) | ConstKind::Splat(_)) = pool.const_kind(size) else { continue };
        for (index, &part) in (0..).zip(pool.const_kind(size).children()) {
            if matches!(pool.const_kind(part), ConstKind::Specializable { .. }) {
                dimensions.entry(part).or_insert((size, index));
            }
        }
    }
    // Each has one id, and those lie close together.
    let id_of = |&part: &Const| match *pool.const_kind(part) {
        ConstKind::Specializable { index, .. } => Some(index),
        _ => None,
    };
    if let Some((low, high)) = dimensions.keys().filter_map(id_of).min().zip(dimensions.keys().filter_map(id_of).max())
    {
        for words in syntax.source_insts(0..syntax.inst_offsets.len()) {
            for &word in words[1..].iter().filter(|&&word| word.wrapping_sub(low) <= high - low) {
                syntax.def(word).constant().and_then(|named| dimensions.remove(&named));
            }
        }
    }
    dimensions
}

/// Replaces the constant indices that are out of bounds, as unrolling leaves them in code that never runs.
pub(super) fn bound_indices(function: &mut Cow<Function>, tuning: Tuning) {
    let may_index = |op| matches!(op, Op::AccessChain | Op::ExtractElement | Op::InsertElement | Op::Opaque);
    let mut faults = Vec::new();
    for inst in super::search(function, tuning, may_index, |inst| !faults_of(function, inst).is_empty()) {
        faults.append(&mut faults_of(function, inst));
    }
    for (inst, position, value) in faults {
        let function = function.to_mut();
        let index = function.pool.int(function.type_of(function.operand(inst, position)), value);
        function.set_operand(inst, position, index);
    }
}

/// The position of each index that cannot stay, with what it must be written as.
#[inline]
fn faults_of(function: &Function, inst: Inst) -> Vec<(Inst, usize, i64)> {
    let mut faults = Vec::new();
    let Some((whole, first)) = indexed(function, inst) else { return faults };
    let mut within = Some(whole);
    for (position, index) in function.operands(inst).enumerate().skip(first) {
        let Some(ty) = within else { break };
        faults.extend(stand_in(&function.pool, ty, index).map(|value| (inst, position, value)));
        within = function.pool.part_type(ty, function.pool.as_u64(index).unwrap_or(0));
    }
    faults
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
        _ if function.operand_count(inst) < 2 || function.pool.address_space(function.ty(inst)).is_none() => None,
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
