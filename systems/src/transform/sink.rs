//! The pass `sink`: moves work down to the block that uses it, where fewer words are then live on the way.
//!
//! An expression is weighed as a whole. Moving its last operation alone would keep two operands alive for one result,
//! so each instruction costs what its tree of single-use operands needs from above. Nothing enters or leaves a loop.

use crate::analysis::alias::Aliases;
use crate::analysis::{Dominators, Liveness, Loops, Uniformity, Words};
use crate::facts::may_move;
use crate::{Functions, Job, Pass, Scope, Uses, system};
use kernmill_engine::{Block, Buckets, Column, Effects, Function, IdSet, Inst, Op, Place, Value};
use std::cell::LazyCell;

pub const PASS: Pass = Pass {
    name: "sink",
    summary: "Move work down to the block that uses it, where that lowers register pressure",
    options: &[],
    scope: Scope::Function,
    system: || system(sink_code),
};

type Inputs = (Uses<Dominators>, Uses<Loops>, Uses<Uniformity>, Uses<Liveness>);

fn sink_code(functions: Functions<Inputs>) {
    functions.for_each(|function, (mut dominators, mut loops, mut uniformity, mut liveness), job| {
        if function.block_count() == 1 {
            return;
        }
        let dominators = dominators.get(function, job.tuning);
        let loops = loops.get(function, dominators);
        let targets = find_targets(function, dominators, loops);
        job.work(function.inst_count());
        if targets.order.is_empty() {
            return;
        }
        let uniformity = uniformity.get(function, dominators, loops, &job.meter);
        let liveness = liveness.get(function, dominators, loops, &job.meter);
        let gaining = find_gaining(function, &targets, uniformity, liveness);
        sink(function, dominators, &targets, &gaining, job);
    });
}

struct Targets {
    users: Buckets<Inst, Inst>,
    /// Where each instruction could go if all its users went as far as they can.
    of_insts: Column<Inst, Option<Block>>,
    /// Those that have a target, users first.
    order: Vec<Inst>,
}

fn find_targets(function: &Function, dominators: &Dominators, loops: &Loops) -> Targets {
    let aliases = LazyCell::new(|| Aliases::new(function));
    let reads_constant = |inst| {
        function.op(inst) == Op::Load
            && aliases.location_of(function, inst).is_some_and(|location| aliases.is_constant(function, &location))
    };
    let (users, mut of_insts, mut order) = (function.users(), Column::filled(function.inst_bound(), None), Vec::new());
    for &block in dominators.order().iter().rev() {
        for inst in function.insts_backward(block).skip(1).take_while(|&inst| function.op(inst) != Op::Phi) {
            let place_of = |user: Inst| of_insts[user].unwrap_or(function.block_of(user));
            let Some(target) = common_block(function, dominators, users.of(inst), place_of) else { continue };
            let may_sink = target != block
                && loops.innermost(target) == loops.innermost(block)
                && loops.innermost(block).is_none_or(|l| loops.is_reducible(l))
                && function.body(target).next().is_some_and(|first| takes_code_before(function, first))
                && may_move(function, inst)
                && (!function.effects(inst).reads() || reads_constant(inst));
            if may_sink {
                of_insts[inst] = Some(target);
                order.push(inst);
            }
        }
    }
    Targets { users, of_insts, order }
}

/// A pad comes first in its block, and so does an operation that defines a convergence token.
fn takes_code_before(function: &Function, first: Inst) -> bool {
    function.op(first) != Op::OpaqueTerminator && !function.effects(first).contains(Effects::PINNED)
}

/// The nearest block that dominates all the users, unless one of them needs its operand where it is.
fn common_block(
    function: &Function,
    dominators: &Dominators,
    users: &[Inst],
    place_of: impl Fn(Inst) -> Block,
) -> Option<Block> {
    let mut common = place_of(*users.first()?);
    for &user in users {
        // A derivative reads its operand in neighbouring lanes, which may not take the branch that it is under.
        if function.op(user) == Op::Phi || function.effects(user).contains(Effects::LANE_DEPENDENT) {
            return None;
        }
        common = dominators.tree().common_ancestor(common, place_of(user))?;
    }
    Some(common)
}

/// The instructions whose results take more words than what they need in order to run at their targets.
fn find_gaining(function: &Function, targets: &Targets, uniformity: &Uniformity, liveness: &Liveness) -> IdSet<Inst> {
    let words = |inst| Words::of(function, uniformity, inst);
    let (mut needs, mut gaining) = (Column::filled(function.inst_bound(), Words::default()), IdSet::default());
    for &inst in targets.order.iter().rev() {
        let target = targets.of_insts[inst].expect("only those with a target are listed");
        for operand in function.operands(inst).filter_map(Value::as_inst) {
            let comes_along = gaining.contains(operand) && function.use_count(operand) == 1;
            let is_live_anyway = function.use_count(operand) > 1 && liveness.is_live_in(operand, target);
            if !is_live_anyway {
                needs[inst] = needs[inst] + if comes_along { needs[operand] } else { words(operand) };
            }
        }
        if needs[inst] < words(inst) || needs[inst] == Words::default() {
            gaining.insert(inst);
        }
    }
    gaining
}

fn sink(function: &mut Function, dominators: &Dominators, targets: &Targets, gaining: &IdSet<Inst>, job: &mut Job) {
    let mut sunk = 0;
    for &inst in targets.order.iter().filter(|&&inst| gaining.contains(inst)) {
        let users = targets.users.of(inst);
        let target = common_block(function, dominators, users, |user| function.block_of(user));
        let Some(target) = target.filter(|&target| Some(target) == targets.of_insts[inst]) else { continue };
        let place = match *users {
            [user] if !function.op(user).is_terminator() => Place::Before(user),
            _ => Place::Before(function.body(target).next().expect("a block has a terminator")),
        };
        function.move_to(inst, place);
        sunk += 1;
    }
    job.count("sunk", sunk);
}
