//! Every pass, and the order of `-O`.

use super::{Analyses, Job, Pass};
use crate::transform::*;
use kernmill_engine::Function;

pub static PASSES: &[Pass] = &[
    adce::PASS,
    dse::PASS,
    specialize::FOLD_PASS,
    specialize::FREEZE_PASS,
    globaldce::PASS,
    globalopt::PASS,
    indvars::PASS,
    inline::PASS,
    instcombine::PASS,
    instsimplify::PASS,
    lcssa::PASS,
    legalize::PASS,
    legalize::CHECK_PASS,
    legalize::ARRAYS_PASS,
    legalize::INTERFACE_PASS,
    legalize::INTERLOCKS_PASS,
    legalize::INTERPOLATE_PASS,
    legalize::STORAGE_CLASS_PASS,
    inline::MERGE_RETURN_PASS,
    inline::WRAP_KILL_PASS,
    licm::PASS,
    local_tables::PASS,
    loop_deletion::PASS,
    loop_simplify::PASS,
    loop_unroll::PASS,
    mem2reg::PASS,
    newgvn::PASS,
    simplifycfg::PASS,
    sink::PASS,
    sroa::PASS,
    crate::tiles::PASS,
    globaldce::STRIP_DEBUG_PASS,
    globaldce::STRIP_NONSEMANTIC_PASS,
    globaldce::STRIP_REFLECT_PASS,
    toolchain::finishing::CANONICALIZE_PASS,
    toolchain::precision::HALF_PASS,
    toolchain::combine_samplers::PASS,
    toolchain::stages::INPUTS_PASS,
    toolchain::stages::OUTPUTS_PASS,
    toolchain::split_descriptors::PASS,
    toolchain::call_arguments::PASS,
    toolchain::finishing::FORWARD_PASS,
    toolchain::finishing::FLATTEN_PASS,
    toolchain::robust_access::PASS,
    toolchain::precision::RELAX_PASS,
    toolchain::inline_bans::PASS,
    toolchain::finishing::DUPLICATES_PASS,
    toolchain::stages::UNUSED_OUTPUTS_PASS,
    toolchain::descriptor_switch::PASS,
    toolchain::invalid_opcodes::PASS,
    toolchain::split_samplers::PASS,
    toolchain::volatile::PASS,
    toolchain::bindings::PASS,
    toolchain::finishing::TRIM_PASS,
    toolchain::finishing::UNIFY_PASS,
    toolchain::memory_model::PASS,
];

/// The passes that can work on a tile, since they take a seam for a call of which nothing is known.
pub(super) static TILE_PASSES: &[Pass] = &[
    adce::PASS,
    dse::PASS,
    indvars::PASS,
    instcombine::PASS,
    instsimplify::PASS,
    legalize::PASS,
    licm::PASS,
    local_tables::PASS,
    loop_deletion::PASS,
    loop_unroll::PASS,
    mem2reg::PASS,
    newgvn::PASS,
    simplifycfg::PASS,
    sroa::PASS,
];

/// The passes that remove the declarations which a specialized variant no longer needs.
pub(super) const PRUNING: &[&str] = &["remove-unused-interface-variables", "globaldce"];

/// `-O`. Each pass runs once unless a later one leaves it new work.
pub(super) const OPTIMIZE: &[&str] = &[
    // Pointer arguments become the caller's variables, and constant arguments reach the code that they decide.
    "inline",
    // After `inline`, most private globals are used by one function and can become its variables.
    "globalopt",
    // Inlining has made the large functions. From here to the last `legalize`, their parts run in parallel.
    "tile",
    // All later passes work on values, and see little through memory.
    "sroa",
    // Folds the conditions that promoted constants decide, so that `simplifycfg` can drop their dead arms.
    "instsimplify",
    // Cuts dead code early, which makes every later pass cheaper, and shows loops their real exits.
    "simplifycfg",
    // Needs counters as values. It comes before the second `sroa` because it makes array indices constant.
    "loop-unroll",
    // Splits the arrays that unrolled loops indexed.
    "sroa",
    // Most resources are plain values by now. Tracing the rest here lets the passes below see their variables.
    "legalize",
    // Takes apart the inserts and extracts that splitting left, and joins access chains for alias analysis.
    "instcombine",
    // The arrays that are still in memory now have constant indices and values wherever they ever will.
    "local-tables",
    // Before `newgvn`, which then merges what was hoisted from different loops, and reuses its MemorySSA.
    "licm",
    // The costliest pass, so it runs once, on code that is as small and as plain as it gets.
    "newgvn",
    // Needs the bounds that `newgvn` made constant. It replaces what is used after a loop by its closed form.
    "indvars",
    // Removes the loops that `indvars` left without uses.
    "loop-deletion",
    // Stores are dead once `newgvn` has forwarded them to their loads.
    "dse",
    // Removes what only dead stores and dead loops used, cycles of phis and their branches included.
    "adce",
    // Folds the branches that `newgvn` decided, and flattens the arms that have become short.
    "simplifycfg",
    // Offsets and choices may have become constant. If it finds work, all from the first `sroa` on runs again.
    "legalize<repeat>",
    // After the last change to control flow, since it counts on every path.
    "place-interlocks",
    // A listed input needs an attribute. Outputs stay, since the next stage may declare them.
    "remove-unused-interface-variables<only-inputs>",
    // Last, since any pass may have removed the last use of a global.
    "globaldce",
];

/// What `--legalize-hlsl` runs after `-O`: the steps that change what the host or another stage sees.
pub(super) const LEGALIZE: &[&str] = &[
    // After `-O`, which leaves only access chains on such an array.
    "legalize-multidim-array",
    // HLSL declares outputs that it never writes.
    "remove-unused-interface-variables",
    "globaldce",
    "legalize-check",
];

/// What `WholeModule::simplify` runs. These three remove most of what a front end leaves, and need only dominators.
pub(super) fn simplify(function: &mut Function, analyses: &mut Analyses, job: &mut Job) {
    sroa::split_and_promote(function, &mut analyses.dominators, job);
    function.settle();
    let dominators = analyses.dominators.get(function, job.tuning);
    instsimplify::simplify_function(function, dominators, &mut analyses.memo, job);
    function.settle();
    simplifycfg::simplify_function(function, &simplifycfg::Rules::default(), job);
    function.settle();
}
