//! The pass `loop-deletion`: a loop goes if it does nothing, is known to end, and leads to one place with values that
//! it did not compute.

use crate::analysis::scev::{self, ScalarEvolution};
use crate::analysis::{Dominators, Loops};
use crate::edit::idle_loops::{find_idle_loops, in_rounds};
use crate::{Functions, Pass, Scope, Uses, system};

pub const PASS: Pass = Pass {
    name: "loop-deletion",
    summary: "Remove loops that end and have no effect",
    options: scev::OPTIONS,
    scope: Scope::Function,
    system: || system(delete_loops),
};

fn delete_loops(functions: Functions<(Uses<Dominators>, Uses<Loops>)>) {
    in_rounds(functions, |function, dominators, loops, max_values, job| {
        let mut scev = ScalarEvolution::new(function, dominators, loops, max_values, job);
        let found = find_idle_loops(&mut scev, job, |_, _, escaping| escaping.is_empty().then_some(()));
        for (idle, ()) in &found.loops {
            idle.remove(function, loops);
        }
        found.finish(function, job)
    });
}
