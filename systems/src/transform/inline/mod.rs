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
mod forced;
mod frames;
mod graph;
mod kills;
mod returns;
mod schedule;
mod sites;
mod unwind;

use crate::analysis::Constructs;
use crate::edit::unused_globals::remove_unused_functions;
use crate::facts::{holds_illegal_values, needs_legalization};
use crate::{OptionSpec, Pass, Scope, Simplify, WholeModule, system};
use graph::CallGraph;
use kernmill_engine::FunctionTraits;

pub const PASS: Pass = Pass {
    name: "inline",
    summary: "Replace calls by the bodies of their callees",
    options: &[OptionSpec::number("max-growth", 400_000), OptionSpec::switch("legalize", false)],
    scope: Scope::Module,
    system: || system(inline_calls),
};

pub const MERGE_RETURN_PASS: Pass = Pass {
    name: "merge-return",
    summary: "Give each structured function one return",
    options: &[],
    scope: Scope::Module,
    system: || system(merge_returns),
};

pub const WRAP_KILL_PASS: Pass = Pass {
    name: "wrap-opkill",
    summary: "Move the discards that a continue construct may reach into a function of their own",
    options: &[],
    scope: Scope::Module,
    system: || system(wrap_kills),
};

/// SPIR-V allows 1,023 levels of constructs, and validators differ in how they count the last.
const MAX_DEPTH: u32 = 1020;

#[derive(Clone, Copy)]
struct Rules {
    /// The instructions that copies may add to a module of any size.
    max_growth: usize,
    /// Whether to inline even where a valid module would then have a variable of handles, until later passes trace it.
    legalizes: bool,
    simplify: Simplify,
}

fn merge_returns(module: WholeModule) {
    module.edit(|_, functions, job| {
        for function in functions.iter_mut().filter(|function| !function.traits().contains(FunctionTraits::NO_OPTIMIZE))
        {
            let mut constructs = Constructs::new(function);
            let is_merged = crate::blaming(function, |function| returns::merge(function, &mut constructs, false, job));
            job.count("refused", usize::from(!is_merged));
        }
    });
}

fn wrap_kills(mut module: WholeModule) {
    module.add_functions(|shared, functions, job| {
        if shared.pool.target().is_structured { kills::wrap(shared, functions, job) } else { Vec::new() }
    });
}

fn inline_calls(mut module: WholeModule) {
    let options = module.options();
    let rules = Rules {
        max_growth: options.number("max-growth"),
        legalizes: options.switch("legalize"),
        simplify: module.simplify(),
    };
    // Legal code keeps such a call, rather than gain a function.
    module.add_functions(|shared, functions, job| {
        let must_inline = needs_legalization(&shared.pool)
            && kills::any_in_callees(functions)
            && (rules.legalizes || functions.iter().any(|function| holds_illegal_values(function)));
        if must_inline { kills::wrap(shared, functions, job) } else { Vec::new() }
    });
    module.edit(|shared, functions, job| {
        if rules.legalizes && needs_legalization(&shared.pool) {
            forced::lift_bans(shared, functions, job);
        }
        if CallGraph::new(&shared.pool, functions, job, sites::wanted_callee).has_calls() {
            let reach = remove_unused_functions(shared, functions, job);
            schedule::run(shared, functions, &reach, rules, job);
            remove_unused_functions(shared, functions, job);
        }
        effects::narrow(shared, functions, job);
    });
}
