//! Optimistic value numbering that cannot cycle.
//!
//! Instructions are ranked in a reverse post-order. A value's number is a constant or the lowest-ranked instruction that
//! equals it, its leader, so nothing is ever numbered by what comes after it. Only the phis at the head of a cycle look
//! ahead, and they start by ignoring the edges that nothing has reached yet. Each of them may change its mind a bounded
//! number of times, and each strongly connected component of the CFG has a budget, so the numbering always ends.
//!
//! | Module | Job |
//! |---|---|
//! | `order` | Ranks, and the components |
//! | `facts` | What branches, switches and assumptions tell, and where |
//! | `numbers` | Each value's number, as seen from a place, and who read it |
//! | `classes` | Hash-consed expressions with their leaders |
//! | `evaluate`, `memory`, `pieces` | What one instruction equals, given the numbers of its operands |
//! | `pessimism` | The phis for which optimism is in vain |
//! | `solve`, `touched` | The fixed point |
//! | `eliminate` | The edits |
//!
//! It does not turn an operation on phis into a phi of operations, and so finds no partial redundancy.

mod classes;
mod eliminate;
mod evaluate;
mod facts;
mod memory;
mod numbers;
mod order;
mod pessimism;
mod pieces;
mod solve;
mod touched;
mod verify;

use crate::analysis::memory::{MemorySsa, WALK_LIMIT, Walker};
use crate::analysis::{Dominators, Loops};
use crate::simplify::Memo;
use crate::{Functions, Pass, Scope, Uses, system};
use facts::Facts;
use memory::Memory;
use numbers::{Node, Numbers};
use order::Order;
use solve::Solver;

pub const PASS: Pass = Pass {
    name: "newgvn",
    summary: "Replace values, loads and stores that equal earlier ones, and propagate constants",
    options: &[WALK_LIMIT],
    scope: Scope::Function,
    system: || system(number_values),
};

type Inputs = (Uses<Dominators>, Uses<Loops>, Uses<MemorySsa>, &'static Memo);

fn number_values(functions: Functions<Inputs>) {
    let walk_limit = functions.options().number(WALK_LIMIT.name);
    functions.for_each(|function, (mut dominators, mut loops, mut ssa, memo), job| {
        let dominators = dominators.get(function, job.tuning);
        let survey = || {
            let order = Order::new(function, dominators, loops.get(function, dominators));
            let facts = Facts::new(function, dominators, &order);
            let nodes = Node::unvisited(function, &order, &facts);
            (order, facts, nodes)
        };
        let (ssa, (order, facts, nodes)) =
            job.tuning.join(function.inst_count(), || ssa.get(function, dominators, job.tuning), survey);
        let memory = Memory::new(ssa, Walker::new(dominators, walk_limit, job));
        let numbers = Numbers::new(nodes, &order, &facts, dominators);
        let mut solver = Solver::new(function, numbers, memory, memo, job);
        solver.solve(job);
        if job.verifies
            && let Err(message) = solver.verify()
        {
            return job.fail(message);
        }
        solver.plan().apply(function, job);
    });
}
