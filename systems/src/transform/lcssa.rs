//! The pass `lcssa`: a value leaves its loop only through a phi in an exit block.

use crate::analysis::{Dominators, Loops};
use crate::edit::loop_closing::{PHI_SEARCH_LIMIT, close_loops};
use crate::{Functions, Pass, Scope, Uses, system};

pub const PASS: Pass = Pass {
    name: "lcssa",
    summary: "Let values leave loops only through phis in exit blocks",
    options: &[PHI_SEARCH_LIMIT],
    scope: Scope::Function,
    system: || system(close_all_loops),
};

fn close_all_loops(functions: Functions<(Uses<Dominators>, Uses<Loops>)>) {
    let search_limit = functions.options().number(PHI_SEARCH_LIMIT.name);
    functions.for_each(|function, (mut dominators, mut loops), job| {
        let dominators = dominators.get(function, job.tuning);
        let loops = loops.get(function, dominators);
        close_loops(function, dominators, loops, |_| true, search_limit, job);
    });
}
