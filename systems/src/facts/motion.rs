//! Whether an instruction may move, and whether it may run where it did not.
//!
//! These say only what is legal. Whether the operands are there, whether memory stays the same on the way, and whether
//! it pays, is for the pass to find out.

use super::descriptors::{indexes_descriptors, uses_resource};
use crate::analysis::alias::{Aliases, Origin};
use kernmill_engine::{
    Attributes, Effects, Flags, Function, FunctionTraits, Inst, Op, SpaceKind, TypeTraits, ValueFacts,
};

/// Whether the instruction needs the very lanes that run it now: it communicates with them, or its descriptor may be
/// the same for these lanes and differ for others.
pub fn depends_on_lanes(function: &Function, inst: Inst) -> bool {
    function.effects(inst).contains(Effects::LANE_DEPENDENT) || indexes_descriptors(function, inst)
}

/// Whether the instruction may run earlier, at a place from which it was sure to be reached.
#[inline]
pub fn may_move(function: &Function, inst: Inst) -> bool {
    let (op, traits) = (function.op(inst), function.traits());
    if !(Effects::READS | Effects::MAY_TRAP | Effects::NO_MERGE).contains(function.effects(inst)) {
        return false;
    }
    let is_tied_to_place = TypeTraits::HANDLE | TypeTraits::TOKEN | TypeTraits::LANE_SPREAD;
    if function.flags(inst).contains(Flags::ATOMIC)
        || function.pool.type_traits(function.ty(inst)).intersects(is_tied_to_place)
    {
        return false;
    }
    // A bundle may hold a convergence token. After a suspension, even a pure call may answer for another thread.
    let is_call = matches!(op, Op::Call | Op::Opaque);
    let has_bundles = is_call && function.has_bundles(inst);
    let may_change_thread = is_call && traits.contains(FunctionTraits::COROUTINE);
    !has_bundles && !may_change_thread && !traits.contains(FunctionTraits::STRICT_FLOATS)
}

/// Whether the instruction may also run on paths that did not have it. `Function::prepare_to_speculate` must then drop
/// what it promises. For a load, `is_dereferenceable` is asked about its address.
#[inline]
pub fn may_run_in_vain(function: &Function, inst: Inst, is_dereferenceable: impl FnOnce() -> bool) -> bool {
    let promises = |facts: &ValueFacts| facts.attributes.contains(Attributes::NO_UNDEF) || facts.dereferenceable > 0;
    let is_harmless = match function.op(inst) {
        Op::Load => may_load_in_vain(function, inst) && is_dereferenceable(),
        _ if !function.effects(inst).is_empty() => false,
        Op::Call | Op::Intrinsic(_) => {
            let payload = function.payload_data(inst);
            !payload.arguments.iter().chain([&payload.result]).any(promises)
        }
        // Even asking for a size needs the descriptor, which may not be bound.
        Op::Opaque => !uses_resource(function, inst),
        _ => true,
    };
    is_harmless && may_move(function, inst)
}

/// Whether a load of the address that `access` has harms nothing, if that address is valid.
fn may_load_in_vain(function: &Function, access: Inst) -> bool {
    // A sanitizer reports a race or a poisoned byte even if nothing uses the value.
    if function.traits().contains(FunctionTraits::SANITIZED) {
        return false;
    }
    let pool = &function.pool;
    if pool.target().has_poison {
        return true;
    }
    // Here a race is undefined behaviour, and a buffer may be unbound or shorter than its type.
    let space = pool.address_space(function.type_of(function.operand(access, 0)));
    space.map(|space| pool.target().space_kind(space)).is_some_and(|kind| kind.is_private() || kind == SpaceKind::Input)
}

/// Whether a load may be added of what the store writes. `is_sure` says that the store follows it on every path.
pub fn may_add_load(function: &Function, aliases: &Aliases, store: Inst, is_sure: bool) -> bool {
    let Some(location) = aliases.location_of(function, store) else { return false };
    // Where memory is typed, a pointer of unknown origin may point into a variable that forbids reading.
    let is_unknown = function.pool.target().has_typed_memory
        && !matches!(aliases.origin(&location), Origin::Global | Origin::Local)
        && !matches!(aliases.space(&location), SpaceKind::Local | SpaceKind::Private);
    let forbids_reading = function.variable_attributes(aliases.object(&location)).contains(Attributes::NOT_READ);
    if is_unknown || forbids_reading || function.traits().contains(FunctionTraits::SANITIZED) {
        return false;
    }
    is_sure || (may_load_in_vain(function, store) && aliases.is_dereferenceable(function, store))
}

/// Whether one instruction before a branch, or after its join, may do the work of this one and its twins in the other
/// arms. It then runs on no new path, but with more lanes.
pub fn may_merge_arms(function: &Function, inst: Inst) -> bool {
    let op = function.op(inst);
    let is_bound =
        Effects::PINNED | Effects::NO_MERGE | Effects::ORDERED | Effects::RETURNS_TWICE | Effects::ENDS_FRAME;
    if op.is_terminator() || op == Op::Phi || function.flags(inst).contains(Flags::MUST_TAIL) {
        return false;
    }
    // The callee may index descriptors with an argument.
    let hides_descriptors = op == Op::Call && function.pool.target().has_typed_memory;
    !function.effects(inst).intersects(is_bound)
        && !function.pool.type_traits(function.ty(inst)).contains(TypeTraits::TOKEN)
        && !hides_descriptors
        && !depends_on_lanes(function, inst)
}
