//! The pass `inline`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "inline", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
