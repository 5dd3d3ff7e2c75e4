//! Removing phis that are unused, have one input, or repeat another. This lowers the phis.

use super::worklist::Simplifier;
use crate::edit::ssa::only_input;
use kernmill_engine::{Block, Function, Inst, Op};
use rustc_hash::FxHasher;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

impl Simplifier<'_> {
    pub fn simplify_phis(&mut self, block: Block) -> bool {
        let width = self.function.predecessors(block).len();
        let (mut kept, mut removed) = (SmallVec::<[(u64, Inst); 16]>::new(), 0);
        let mut cursor = self.function.cursor(block);
        while let Some(phi) = cursor.next(self.function).filter(|&inst| self.function.op(inst) == Op::Phi) {
            if self.function.use_count(phi) == 0 {
                self.discard(phi);
            } else if let Some(value) = only_input(self.function, phi) {
                self.replace(phi, value);
            } else {
                kept.push((0, phi));
                continue;
            }
            removed += 1;
        }
        self.spend((kept.len() + removed) * width);
        if kept.len() > 1 {
            removed += self.remove_twins(&mut kept);
        }
        if removed > 0 {
            self.job.count("removed-phis", removed);
            self.note_replaced_phis(block);
        }
        removed > 0
    }

    /// The phis that used these are most often here, round a loop, or in the next block.
    fn note_replaced_phis(&mut self, block: Block) {
        self.clean.remove(block);
        for index in 0..self.function.successors(block).len() {
            self.clean.remove(self.function.successor(block, index));
        }
    }

    fn remove_twins(&mut self, phis: &mut [(u64, Inst)]) -> usize {
        phis.iter_mut().for_each(|(hash, phi)| *hash = fingerprint(self.function, *phi));
        phis.sort_unstable();
        let mut removed = 0;
        for run in phis.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1) {
            for (at, &(_, phi)) in run.iter().enumerate() {
                let twin =
                    run[..at].iter().map(|&(_, other)| other).find(|&other| are_twins(self.function, other, phi));
                if let Some(twin) = twin {
                    self.function.weaken_to(twin, phi);
                    self.replace(phi, twin.into());
                    removed += 1;
                }
            }
        }
        removed
    }
}

fn fingerprint(function: &Function, phi: Inst) -> u64 {
    let mut hasher = FxHasher::default();
    function.operands(phi).for_each(|operand| operand.hash(&mut hasher));
    hasher.finish()
}

fn are_twins(function: &Function, first: Inst, second: Inst) -> bool {
    !function.is_removed(first) && function.operands(first).eq(function.operands(second))
}
