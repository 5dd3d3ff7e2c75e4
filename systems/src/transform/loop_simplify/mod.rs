//! The pass `loop-simplify`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "loop-simplify", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
