//! The pass `simplifycfg`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "simplifycfg", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
