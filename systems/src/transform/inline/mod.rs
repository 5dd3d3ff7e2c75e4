//! `inline`: replaces calls by the bodies of their callees.
//!
//! Functions are taken by their level in the call graph, callees first, and those of one level in parallel. A callee
//! with several callers has its own calls inlined, is simplified, and is then copied. A callee with one caller is only
//! surveyed: its calls are inlined where its body ends up, so each instruction of a call chain is copied once.
//!
//! A call stays if it closes a cycle, if `sites` or `body` finds a reason, or if the copies would pass the budget.

mod body;
mod copy;
mod effects;
mod frames;
mod graph;
mod returns;
mod schedule;
mod sites;
mod unwind;

use crate::edit::unused_globals::remove_unused_functions;
use crate::{OptionSpec, Pass, Scope, Simplify, WholeModule, system};
use graph::CallGraph;

pub const PASS: Pass = Pass {
    name: "inline",
    summary: "Replace calls by the bodies of their callees",
    options: &[OptionSpec::number("max-growth", 400_000), OptionSpec::switch("legalize", false)],
    scope: Scope::Module,
    system: || system(inline_calls),
};

/// SPIR-V allows 1,023 levels of constructs, and validators differ in how they count the last.
const MAX_DEPTH: u32 = 1020;

#[derive(Clone, Copy)]
struct Rules {
    /// The instructions that copies may add to a module of any size.
    max_growth: usize,
    /// Whether to inline even where that takes a phi of handles, in the hope that later passes fold it.
    legalizes: bool,
    simplify: Simplify,
}

fn inline_calls(module: WholeModule) {
    let options = module.options();
    let rules = Rules {
        max_growth: options.number("max-growth"),
        legalizes: options.switch("legalize"),
        simplify: module.simplify(),
    };
    module.edit(|shared, functions, job| {
        if CallGraph::new(&shared.pool, functions, job, sites::wanted_callee).has_calls() {
            let reach = remove_unused_functions(shared, functions, job);
            schedule::run(shared, functions, &reach, rules, job);
            remove_unused_functions(shared, functions, job);
        }
        effects::narrow(shared, functions, job);
    });
}
