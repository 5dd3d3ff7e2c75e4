//! The pass `newgvn`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "newgvn", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
