//! The one value that a phi stands for, where some of its inputs are undefined.

use super::Lens;
use crate::analysis::Dominators;
use kernmill_engine::{ConstKind, Function, Inst, Value};

/// The value that can replace the phi, if there is one.
#[inline]
pub fn fold_phi(function: &Function, dominators: &Dominators, phi: Inst) -> Option<Value> {
    // A terminator's result does not exist on all of its edges.
    let dominates_phi = |value| match function.definition(value) {
        Some((inst, op)) => {
            !op.is_terminator() && dominators.strictly_dominates(function.block_of(inst), function.block_of(phi))
        }
        None => true,
    };
    fold_phi_inputs(function, function.operands(phi).filter(|&input| input != phi.into()), dominates_phi)
}

/// As `fold_phi`, given the inputs that count. A value stands in for an undefined input only if it dominates the phi,
/// and for undef only if it is no worse, as poison would be.
#[inline]
pub fn fold_phi_inputs(
    function: &Function,
    inputs: impl Iterator<Item = Value>,
    dominates_phi: impl FnOnce(Value) -> bool,
) -> Option<Value> {
    let (mut defined, mut undef, mut poison) = (None, None, None);
    for input in inputs {
        match function.pool.kind_of(input) {
            Some(ConstKind::Undef) => undef = Some(input),
            Some(ConstKind::Poison) => poison = Some(input),
            _ if *defined.get_or_insert(input) != input => return None,
            _ => {}
        }
    }
    let Some(value) = defined else { return undef.or(poison) };
    if undef.is_none() && poison.is_none() {
        return Some(value);
    }
    (dominates_phi(value) && (undef.is_none() || Lens::plain(function).may_replace_undef(value))).then_some(value)
}
