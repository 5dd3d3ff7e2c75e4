//! The passes that ask the writer to leave out what does not change what a module does.

use crate::{Pass, Scope, WholeModule, system};
use kernmill_engine::Op;

pub const STRIP_DEBUG_PASS: Pass = Pass {
    name: "strip-debug",
    summary: "Remove names, source text, lines and debug records",
    options: &[],
    scope: Scope::Module,
    system: || system(strip_debug),
};

pub const STRIP_NONSEMANTIC_PASS: Pass = Pass {
    name: "strip-nonsemantic",
    summary: "Remove the instructions of non-semantic extended sets",
    options: &[],
    scope: Scope::Module,
    system: || system(strip_nonsemantic),
};

pub const STRIP_REFLECT_PASS: Pass = Pass {
    name: "strip-reflect",
    summary: "Remove the decorations that only serve reflection",
    options: &[],
    scope: Scope::Module,
    system: || system(strip_reflection),
};

fn strip_debug(module: WholeModule) {
    module.edit(|shared, functions, job| {
        shared.output.strips_debug = true;
        for function in functions.iter_mut().filter(|function| function.has_debug_records()) {
            let records: Vec<_> = function.insts_where(Op::is_debug).collect();
            records.iter().for_each(|&record| function.remove(record));
            job.count("records", records.len());
        }
    });
}

fn strip_nonsemantic(module: WholeModule) {
    module.edit(|shared, _, _| shared.output.strips_nonsemantic = true);
}

fn strip_reflection(module: WholeModule) {
    module.edit(|shared, _, _| shared.output.strips_reflection = true);
}
