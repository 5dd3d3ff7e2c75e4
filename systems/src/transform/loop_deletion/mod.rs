//! The pass `loop-deletion`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "loop-deletion", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
