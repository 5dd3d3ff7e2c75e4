//! Every pass, and the order of `-O`.

use crate::Pass;
use crate::transform::*;

pub static PASSES: &[Pass] = &[
    adce::PASS,
    dse::PASS,
    specialize::FOLD_PASS,
    specialize::FREEZE_PASS,
    globaldce::PASS,
    globalopt::PASS,
    indvars::PASS,
    inline::PASS,
    composites::PASS,
    instsimplify::PASS,
    lcssa::PASS,
    legalize::PASS,
    licm::PASS,
    loop_deletion::PASS,
    loop_simplify::PASS,
    loop_unroll::PASS,
    mem2reg::PASS,
    newgvn::PASS,
    simplifycfg::PASS,
    sroa::PASS,
    globaldce::STRIP_DEBUG_PASS,
    globaldce::STRIP_NONSEMANTIC_PASS,
    globaldce::STRIP_REFLECT_PASS,
];

pub(crate) const OPTIMIZE: &[&str] = &[
    "inline",
    "globalopt",
    "sroa",
    "instsimplify",
    "simplifycfg",
    "loop-unroll",
    "sroa",
    "instcombine",
    "licm",
    "newgvn",
    "indvars",
    "loop-deletion",
    "dse",
    "adce",
    "simplifycfg",
    "globaldce",
];
