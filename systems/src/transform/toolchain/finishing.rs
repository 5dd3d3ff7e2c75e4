//! The passes whose work the writer does, since it alone sees every declaration. They act after all other passes.

use super::module_pass;
use crate::{Pass, WholeModule, system};
use kernmill_engine::Finishing;

macro_rules! finishing_pass {
    ($name:literal, $step:ident, $summary:literal) => {
        module_pass($name, $summary, &[], || {
            system(|module: WholeModule| module.edit(|shared, _, _| shared.output.finishing |= Finishing::$step))
        })
    };
}

pub const TRIM_PASS: Pass =
    finishing_pass!("trim-capabilities", TRIM_CAPABILITIES, "Remove unused capabilities and extensions");

pub const FLATTEN_PASS: Pass =
    finishing_pass!("flatten-decorations", FLATTEN_GROUPS, "Replace groups of decorations by single ones");

pub const UNIFY_PASS: Pass = finishing_pass!("unify-const", UNIFY_CONSTANTS, "Declare each constant once");

pub const DUPLICATES_PASS: Pass =
    finishing_pass!("remove-duplicates", REMOVE_DUPLICATES, "Declare each type, constant, import and decoration once");

pub const FORWARD_PASS: Pass = finishing_pass!(
    "fix-opextinst-opcodes",
    FIX_FORWARD_REFERENCES,
    "Mark exactly the extended instructions that have forward references"
);

pub const CANONICALIZE_PASS: Pass =
    finishing_pass!("canonicalize-ids", CANONICALIZE_IDS, "Number ids by their contents, for better compression");
