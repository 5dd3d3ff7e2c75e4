//! What an instruction costs to run, and what its result costs to keep.

use kernmill_engine::{BinaryOp, CastOp, Function, Inst, Op, Pool, Type, Value};

/// In simple operations.
#[inline]
pub fn price_of(function: &Function, inst: Inst) -> usize {
    match function.op(inst) {
        Op::Copy | Op::Freeze | Op::Extract | Op::Cast(CastOp::Bitcast | CastOp::Trunc) => 0,
        Op::Offset | Op::AccessChain if function.operands(inst).skip(1).all(Value::is_const) => 0,
        Op::Binary(op) if op.is_division() || matches!(op, BinaryOp::FDiv | BinaryOp::FRem | BinaryOp::FMod) => 4,
        Op::Opaque => 2,
        _ => 1,
    }
}

/// The 32-bit words that hold a value of the type.
#[inline]
pub fn words_of(pool: &Pool, ty: Type) -> u32 {
    pool.layout(ty).map_or(0, |layout| layout.size().div_ceil(4).min(1 << 16) as u32)
}

/// Whether a GPU does better to run the instruction again than to keep its result from one block to another. That is
/// so if it only spreads one value over a composite that is larger than a vector of four words.
pub fn is_cheaper_to_repeat(function: &Function, inst: Inst) -> bool {
    const MOST_KEPT_WORDS: u32 = 4;
    if !function.pool.target().has_lanes || !matches!(function.op(inst), Op::Construct | Op::Shuffle) {
        return false;
    }
    let mut sources = function.operands(inst).filter(|operand| !operand.is_const());
    let Some(source) = sources.next().filter(|&first| sources.all(|other| other == first)) else { return false };
    let words = words_of(&function.pool, function.ty(inst));
    words > MOST_KEPT_WORDS && words > words_of(&function.pool, function.type_of(source))
}
