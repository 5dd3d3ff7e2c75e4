//! A quick guess at which values follow a loop's counters. Others are not worth the expressions that asking would build.

use crate::analysis::Loops;
use crate::analysis::scev::is_constant_step;
use kernmill_engine::{BinaryOp::*, Function, Inst, Op, Value};

/// What a counter may add on each trip.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Any,
    Constant,
}

/// Whether a few steps of arithmetic lead to the value from a counter.
pub(super) fn comes_from_counter(function: &Function, loops: &Loops, value: Value, step: Step) -> bool {
    let keeps_evolving = |op| matches!(op, Op::Binary(Add | Sub | Mul | Shl | UDiv | SDiv) | Op::Cast(_) | Op::Offset);
    comes_from_phi(function, value, keeps_evolving, |phi| is_counter(function, loops, phi, step))
}

/// Whether the phi heads a loop, and a few additions lead from a phi beside it to what comes round the back edge.
fn is_counter(function: &Function, loops: &Loops, phi: Inst, step: Step) -> bool {
    let header = function.block_of(phi);
    let Some(l) = loops.headed_by(header) else { return false };
    let mut entries = function.predecessors(header).iter().zip(function.operands(phi));
    let Some((_, next)) = entries.rfind(|(edge, _)| loops.contains(l, edge.block)) else { return false };
    let adds =
        |op| matches!(op, Op::Binary(Add | Sub | Or | Xor) | Op::Cast(_) | Op::Offset | Op::Extract | Op::Intrinsic(_));
    match step {
        Step::Any => comes_from_phi(function, next, adds, |other| function.block_of(other) == header),
        Step::Constant => is_constant_step(function, phi, next),
    }
}

fn comes_from_phi(
    function: &Function,
    value: Value,
    passes: impl Fn(Op) -> bool,
    is_it: impl Fn(Inst) -> bool,
) -> bool {
    const MOST_VISITS: usize = 8;
    let mut pending: smallvec::SmallVec<[Value; 16]> = smallvec::smallvec![value];
    for _ in 0..MOST_VISITS {
        match pending.pop().map(|value| function.definition(value)) {
            None => break,
            Some(Some((phi, Op::Phi))) if is_it(phi) => return true,
            Some(Some((inst, op))) if passes(op) => {
                function.operands(inst).take(2).filter(|used| !used.is_const()).for_each(|used| pending.push(used));
            }
            _ => {}
        }
    }
    false
}
