//! The pass `sroa`.

use crate::Pass;

pub const PASS: Pass = Pass { name: "sroa", ..super::mem2reg::PASS };
