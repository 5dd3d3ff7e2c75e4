//! `mem2reg`: turns local variables that are only loaded and stored into SSA values.

use crate::analysis::Dominators;
use crate::edit::promote::promote;
use crate::{Functions, Pass, Scope, Uses, system};

pub const PASS: Pass = Pass {
    name: "mem2reg",
    summary: "Turn local variables into SSA values",
    options: &[],
    scope: Scope::Function,
    system: || system(promote_variables),
};

fn promote_variables(functions: Functions<Uses<Dominators>>) {
    functions.for_each(|function, mut dominators, job| _ = promote(function, &mut dominators, job));
}
