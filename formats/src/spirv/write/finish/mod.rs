//! The steps that passes ask for through `OutputPlan::finishing`.
//!
//! They work on the finished words, because only those show all that a module declares and uses.

mod capabilities;
mod forward_references;
mod groups;
mod ids;
mod repeats;

use crate::WriteError;
use crate::spirv::flat::Flat;
use kernmill_engine::Finishing;

pub(super) fn finish(bytes: &[u8], steps: Finishing) -> Result<Vec<u8>, WriteError> {
    let mut flat = Flat::parse(bytes)?;
    if steps.contains(Finishing::FLATTEN_GROUPS) {
        groups::flatten(&mut flat);
    }
    if steps.intersects(Finishing::UNIFY_CONSTANTS | Finishing::REMOVE_DUPLICATES) {
        repeats::merge(&mut flat, steps.contains(Finishing::REMOVE_DUPLICATES));
    }
    if steps.contains(Finishing::FIX_FORWARD_REFERENCES) {
        forward_references::choose_opcodes(&mut flat);
    }
    if steps.contains(Finishing::TRIM_CAPABILITIES) {
        capabilities::trim(&mut flat);
    }
    if steps.contains(Finishing::CANONICALIZE_IDS) {
        ids::canonicalize(&mut flat);
    } else {
        ids::compact(&mut flat);
    }
    Ok(flat.to_bytes())
}
