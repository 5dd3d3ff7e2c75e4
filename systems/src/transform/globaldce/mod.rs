//! The pass `globaldce`.

use crate::{Functions, Pass, system};

pub const PASS: Pass = Pass { name: "globaldce", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
