//! The pass `indvars`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "indvars", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
