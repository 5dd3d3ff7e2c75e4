//! The pass `fold-spec-const`.

use crate::{Functions, Pass, system};

pub const FOLD_PASS: Pass = Pass { name: "fold-spec-const", summary: "", options: &[], system: || system(run) };

fn run(functions: Functions) {
    functions.for_each(|_, (), _| {});
}
pub const FREEZE_PASS: Pass = Pass { name: "freeze-spec-const", ..FOLD_PASS };
