//! The pass `lcssa`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "lcssa", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
