//! Whether a loop without a constant count may get one when the loops around it are unrolled. It is only a guess, and
//! decides only whether those are worth unrolling.

use crate::analysis::{Loop, Loops};
use kernmill_engine::{ConstKind, Function, IdSet, Inst, Op, Value};
use smallvec::{SmallVec, smallvec};

const MOST_EXITS: usize = 8;
const MOST_INSTRUCTIONS: usize = 48;

/// Whether an exit depends on the counter of a loop around it that asks to be unrolled, and on nothing unknown.
pub fn may_become_counted(function: &Function, loops: &Loops, l: Loop, hinted: &IdSet<Loop>) -> bool {
    let exits = loops.exits(l).unwrap_or_default().iter().take(MOST_EXITS);
    let mut conditions = exits.filter_map(|exit| function.operands(function.terminator(exit.from)).next());
    conditions.any(|condition| follows_outer_counter(function, loops, l, hinted, condition))
}

fn follows_outer_counter(function: &Function, loops: &Loops, l: Loop, hinted: &IdSet<Loop>, root: Value) -> bool {
    let (mut pending, mut seen): (SmallVec<[Value; 8]>, SmallVec<[Inst; 16]>) = (smallvec![root], SmallVec::new());
    let mut follows = false;
    while let Some(value) = pending.pop() {
        let Some((inst, op)) = function.definition(value) else {
            match function.pool.kind_of(value) {
                Some(ConstKind::Specializable { .. } | ConstKind::Expression { .. }) => return false,
                _ => continue,
            }
        };
        if seen.contains(&inst) {
            continue;
        }
        let header_of = loops.headed_by(function.block_of(inst)).filter(|_| op == Op::Phi);
        let may_fold = match header_of {
            Some(outer) => loops.encloses(outer, l) && hinted.contains(outer),
            None => op == Op::Phi || (crate::simplify::has_rules(op) && op != Op::Load),
        };
        if !may_fold || seen.len() + function.operand_count(inst) > MOST_INSTRUCTIONS {
            return false;
        }
        follows |= header_of.is_some_and(|outer| outer != l);
        seen.push(inst);
        pending.extend(function.operands(inst));
    }
    follows
}
