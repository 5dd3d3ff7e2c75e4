//! The one simplifier: it finds an existing value or a constant that an operation equals, and never adds instructions.
//!
//! An answer may refine the operation (be defined where that is poison or undef), never the reverse. Rules look a
//! bounded depth through definitions and never through memory that can change, so a call costs a constant.
//!
//! Where the target has no poison, what its format leaves undefined (oversized shifts, division by zero, arithmetic on
//! undefined values) stays as it is, because programs come to depend on what their driver does. Known bits and ranges
//! serve widths up to 64; wider integers get folding and identities only.

mod bytes;
mod choices;
mod compare;
mod constants;
mod expressions;
mod floats;
mod integers;
mod intrinsics;
mod memo;
mod parts;
mod pointers;
mod real;
mod rules;

pub use bytes::reinterpret;
pub use constants::fold_integers;
pub use memo::{Memo, Sweep, UnchangedDepth, is_memoized};
pub use pointers::{fold_load, fold_load_at};

pub(crate) use expressions::fold_expression;
pub(crate) use parts::{Part, Pick};
pub(crate) use real::Real;

use crate::facts::{Lens, Plain, View, decided_by_branch};
use constants::Policy;
use kernmill_engine::{ConstKind, Flags, Function, Inst, InstData, Int, Notes, Op, Pool, Type, TypeTraits, Value};
use rules::Answer;

/// Wider results are left alone. Printing a constant costs the square of its width, and the reader stops here.
const WIDEST_MADE: u32 = 1 << 16;

/// An existing value or a constant, of exactly `data.ty`, that the operation equals. The operands are taken as they
/// are; `view` applies to what rules find behind them. Phis, calls and anything with effects give `None`.
#[inline]
pub fn simplify(function: &mut Function, data: InstData, operands: &[Value], view: &impl View) -> Option<Value> {
    if !has_rules(data.op) || (data.notes != Notes::NONE && is_held_by_notes(&function.pool, data)) {
        return None;
    }
    if data.ty != Type::I32 && function.pool.int_width(function.pool.scalar_of(data.ty)) > Some(WIDEST_MADE) {
        return None;
    }
    let value = match fold(function, data, operands, view) {
        Some(value) => value,
        None => apply_rules(function, data, operands, view)?,
    };
    fit(function, value, data.ty)
}

/// What an instruction other than a phi may be replaced by, also given the one branch that leads to its block.
#[inline]
pub fn simplify_inst(function: &mut Function, inst: Inst) -> Option<Value> {
    if !has_rules(function.op(inst)) {
        return None;
    }
    let data = function.data(inst);
    let simpler = match function.operand_count(inst) {
        1 => simplify(function, data, &[function.operand(inst, 0)], &Plain),
        2 => simplify(function, data, &[function.operand(inst, 0), function.operand(inst, 1)], &Plain),
        _ => simplify(function, data, &function.operand_list(inst), &Plain),
    };
    let value = simpler.or_else(|| decided_by_branch(function, inst))?;
    (value != inst.into()).then_some(value)
}

/// Whether `simplify` can give anything for the opcode.
#[inline]
pub fn has_rules(op: Op) -> bool {
    use Op::*;
    let is_scalar = matches!(op, Copy | Freeze | Unary(_) | Binary(_) | ICmp(_) | FCmp(_) | Cast(_) | Select);
    is_scalar || parts::is_about_parts(op) || matches!(op, Load | Offset | AccessChain | Intrinsic(_))
}

/// A note that changes the result, such as a rounding mode.
fn is_held_by_notes(pool: &Pool, data: InstData) -> bool {
    pool.notes(data.notes).iter().any(|note| note.meaning.is_identity())
}

#[inline]
fn fold(function: &mut Function, data: InstData, operands: &[Value], view: &impl View) -> Option<Value> {
    let has_own_rules = matches!(data.op, Op::Load | Op::Offset | Op::AccessChain) || parts::is_about_parts(data.op);
    if !operands.iter().all(|operand| operand.is_const()) || has_own_rules {
        return None;
    }
    let constants: smallvec::SmallVec<[_; 4]> = operands.iter().filter_map(|operand| operand.as_const()).collect();
    let policy = Policy::of(function, view.trusts_undef());
    constants::fold(&mut function.pool, policy, data.op, data.ty, &constants).map(Value::from)
}

#[inline]
fn apply_rules(function: &mut Function, data: InstData, operands: &[Value], view: &impl View) -> Option<Value> {
    match (data.op, operands) {
        (Op::Load, _) if data.flags.intersects(Flags::NOT_SIMPLE) => None,
        (Op::Load, &[address]) => pointers::load(function, view, address, 0, data.ty),
        (op, _) if parts::is_about_parts(op) => parts::simplify(function, view, data, operands),
        _ => Some(answer(Lens::new(function, view), data, operands)?.intern(&mut function.pool, data.ty)),
    }
}

/// The rules that only read the function.
#[inline]
fn answer(lens: Lens<impl View>, data: InstData, operands: &[Value]) -> Option<Answer> {
    match (data.op, operands) {
        (Op::Copy, &[value]) => Some(Answer::Same(value)),
        (Op::Freeze, &[value]) => lens.freeze(value),
        (Op::Unary(op), &[value]) => lens.unary(op, value),
        (Op::Binary(op), &[left, right]) if op.is_float() => lens.float_binary(op, data, left, right),
        (Op::Binary(op), &[left, right]) => lens.integer_binary(op, data, left, right),
        (Op::ICmp(predicate), &[left, right]) => lens.integer_compare(predicate, left, right),
        (Op::FCmp(predicate), &[left, right]) => lens.float_compare(predicate, data.flags, left, right),
        (Op::Cast(op), &[value]) => lens.cast(op, data.ty, value),
        (Op::Select, &[condition, yes, no]) => lens.select(condition, yes, no),
        (Op::Offset | Op::AccessChain, _) => lens.address(data, operands),
        (Op::Intrinsic(intrinsic), _) => lens.intrinsic(intrinsic, data.ty, operands),
        _ => None,
    }
}

/// Refuses a value that the type cannot have, and gives an integer constant the signedness that is asked for.
fn fit(function: &mut Function, value: Value, ty: Type) -> Option<Value> {
    let (found, pool) = (function.type_of(value), &mut function.pool);
    let Some(constant) = value.as_const() else { return (found == ty).then_some(value) };
    let traits = pool.type_traits(ty);
    let may_exist = match pool.const_kind(constant) {
        ConstKind::Global(_) | ConstKind::Table(_) | ConstKind::Specializable { .. } => true,
        ConstKind::Undef => !traits.intersects(TypeTraits::STORAGE_ONLY | TypeTraits::TOKEN),
        _ => traits.is_empty(),
    };
    if !may_exist || found == ty {
        return may_exist.then_some(value);
    }
    let width = pool.int_width(pool.scalar_of(ty));
    let int: Int = pool.splat_int(constant).filter(|int| Some(int.width()) == width)?;
    (pool.part_count(found) == pool.part_count(ty)).then(|| pool.wide_int(ty, int).into())
}
