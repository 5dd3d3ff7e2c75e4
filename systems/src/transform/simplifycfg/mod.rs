//! The pass `simplifycfg`: a worklist of blocks, and rules that each look at one block and its neighbours.
//!
//! It ends because every rule lowers this measure, which is compared from the top:
//!
//! 1. the invokes;
//! 2. the blocks that have several successors;
//! 3. the blocks;
//! 4. the size, in which an edge or a construct counts 1, a switch 5, a phi nothing and any other instruction 2;
//! 5. the phis, and then their constant operands;
//! 6. the distance, in reverse post-order, from each forward edge's target and each selection to the function's end.
//!
//! Each rule says which line it lowers. The two that lower none, merging returns and making a table, happen once per
//! function and once per switch. A budget backs this up, and the function is valid whenever it runs out.
//!
//! No rule copies code, and none moves an instruction that depends on the active lanes. Functions with funclets are
//! left alone.

mod blocks;
mod branches;
mod chains;
mod common;
mod constructs;
mod edits;
mod exits;
mod flatten;
mod phis;
mod switches;
mod tables;
mod worklist;

use crate::{Functions, Job, OptionSpec, Options, Pass, Scope, system};
use kernmill_engine::Function;
use worklist::Simplifier;

pub const PASS: Pass = Pass {
    name: "simplifycfg",
    summary: "Fold branches, merge blocks, and turn small choices into selects",
    options: &[
        OptionSpec::number("bonus-inst-threshold", 1),
        OptionSpec::switch("keep-loops", true),
        OptionSpec::switch("forward-switch-cond", false),
        OptionSpec::switch("switch-to-lookup", false),
        OptionSpec::switch("hoist-common-insts", false),
        OptionSpec::switch("sink-common-insts", false),
    ],
    scope: Scope::Function,
    system: || system(simplify_control_flow),
};

/// The pass's options.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// How many instructions, besides the second condition, may run in vain so that two branches become one.
    pub bonus_insts: usize,
    pub keeps_loops: bool,
    pub forwards_selectors: bool,
    pub makes_tables: bool,
    pub hoists: bool,
    pub sinks: bool,
}

impl Rules {
    fn new(options: &Options) -> Self {
        Self {
            bonus_insts: options.number("bonus-inst-threshold"),
            keeps_loops: options.switch("keep-loops"),
            forwards_selectors: options.switch("forward-switch-cond"),
            makes_tables: options.switch("switch-to-lookup"),
            hoists: options.switch("hoist-common-insts"),
            sinks: options.switch("sink-common-insts"),
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::new(&Options::defaults(PASS.options))
    }
}

fn simplify_control_flow(functions: Functions) {
    let rules = Rules::new(functions.options());
    functions.for_each(|function, (), job| simplify_function(function, &rules, job));
}

/// The function may have unreachable blocks. Afterwards it has none but stubs, and is not settled.
pub fn simplify_function(function: &mut Function, rules: &Rules, job: &mut Job) {
    if let Some(phi_operands) = exits::prepare(function, job) {
        Simplifier::new(function, rules, job, phi_operands).run();
        crate::edit::switches::make_portable(function, job);
    }
}
