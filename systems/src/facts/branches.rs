//! The edge that a constant takes.

use kernmill_engine::{Block, Function, Op, Value};

/// The index of the edge that the block's branch or switch takes if it tests this value, and that is a known constant.
/// A switch costs a step per case.
#[inline]
pub fn edge_for_constant(function: &Function, block: Block, value: Value) -> Option<usize> {
    let (constant, terminator) = (function.pool.as_int(value)?, function.terminator(block));
    match function.op(terminator) {
        Op::Branch => Some(usize::from(constant.is_zero())),
        Op::Switch => {
            let mut cases = function.operands(terminator).skip(1);
            Some(cases.position(|case| function.pool.as_int(case) == Some(constant)).map_or(0, |case| case + 1))
        }
        _ => None,
    }
}

/// The index of the edge that the block always takes, if it branches or switches on a constant.
#[inline]
pub fn constant_edge(function: &Function, block: Block) -> Option<usize> {
    edge_for_constant(function, block, function.operands(function.terminator(block)).next()?)
}
