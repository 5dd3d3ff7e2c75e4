//! Debug records may not change what a pass decides, so no budget counts them. Code that is little else loses them
//! before it is copied.

use crate::Job;
use kernmill_engine::{Block, Function, Inst};

const MOST_PER_INSTRUCTION: usize = 32;
/// So many are no burden in any code.
const FEW: usize = 256;

/// Tells whether the blocks lost their records.
pub(crate) fn shed_excess(function: &mut Function, blocks: &[Block], job: &mut Job) -> bool {
    if !function.has_debug_records() {
        return false;
    }
    let all = blocks.iter().flat_map(|&block| function.insts_with_debug(block));
    let (records, others): (Vec<Inst>, Vec<Inst>) = all.partition(|&inst| function.op(inst).is_debug());
    let is_excess = records.len() > MOST_PER_INSTRUCTION * others.len() + FEW;
    if is_excess {
        job.count("records-dropped", records.len());
        records.into_iter().for_each(|record| function.remove(record));
    }
    is_excess
}
