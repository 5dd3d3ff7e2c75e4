//! Repairing SSA form after definitions were copied, moved or added.
//!
//! - [`SsaUpdater`] serves one variable at a time. It needs no analysis, so it also works while the CFG is edited, and
//!   it costs a step per block between a use and the definitions.
//! - [`SsaBatch`] serves many variables at once. It needs dominators, and its cost does not depend on those distances.
//! - `Renamer` is the core of the former, for anything that has phis. MemorySSA's updater runs on it too.

mod batch;
mod nearest;
mod renamer;
mod values;

pub use batch::{SsaBatch, Variable};
pub(crate) use renamer::{PhiGraph, Renamer};
pub use values::SsaUpdater;

use kernmill_engine::{Block, Function, Inst, Meaning, Op, Value};

/// Where an operand is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UseSite {
    /// By an instruction of the block.
    Within(Block),
    /// By a phi, on an edge that leaves the block.
    AtEnd(Block),
}

impl UseSite {
    #[inline]
    pub fn of(function: &Function, user: Inst, index: usize) -> Self {
        let block = function.block_of(user);
        if function.op(user) == Op::Phi {
            Self::AtEnd(function.predecessors(block)[index].block)
        } else {
            Self::Within(block)
        }
    }

    #[inline]
    pub fn block(self) -> Block {
        let (Self::Within(block) | Self::AtEnd(block)) = self;
        block
    }
}

/// Marks a new phi or select as differing between lanes if one of its operands is so marked.
pub(crate) fn inherit_lane_mark(function: &mut Function, inst: Inst) {
    if !function.pool.target().is_structured {
        return;
    }
    let is_marked = |&operand: &Inst| function.has_note(operand, Meaning::NonUniform);
    let marked = function.operands(inst).filter_map(Value::as_inst).find(is_marked);
    if let Some(marked) = marked {
        let notes = function.pool.retain_notes(function.notes(marked), |meaning| meaning == Meaning::NonUniform);
        function.set_notes(inst, notes);
    }
}

/// The one value other than itself that the phi takes, if there is just one.
#[inline]
pub(crate) fn only_input(function: &Function, phi: Inst) -> Option<Value> {
    let mut others = function.operands(phi).filter(|&operand| operand != phi.into());
    others.next().filter(|&first| others.all(|operand| operand == first))
}
