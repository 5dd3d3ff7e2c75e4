//! The pass `globalopt`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "globalopt", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
