//! The pass `mem2reg`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "mem2reg", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
