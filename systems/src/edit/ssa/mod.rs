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

use crate::Job;
use crate::analysis::Dominators;
use kernmill_engine::{Block, Function, Inst, Op, Value};
use rustc_hash::FxHashMap;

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

/// The one value other than itself that the phi takes, if there is just one.
#[inline]
pub(crate) fn only_input(function: &Function, phi: Inst) -> Option<Value> {
    let mut others = function.operands(phi).filter(|&operand| operand != phi.into());
    others.next().filter(|&first| others.all(|operand| operand == first))
}

/// Each user, with the index and the definition of each of its operands that is an instruction.
pub(crate) fn uses(function: &Function) -> impl Iterator<Item = (Inst, usize, Inst)> {
    function.all_insts().flat_map(|user| {
        function.operands(user).enumerate().filter_map(move |(index, value)| Some((user, index, value.as_inst()?)))
    })
}

/// Adds phis for the values that a new edge passes by. They are undefined along it.
pub(crate) fn repair_bypassed(function: &mut Function, job: &mut Job) {
    let dominators = Dominators::new(function, job.tuning);
    let (mut batch, mut variables) = (SsaBatch::default(), FxHashMap::default());
    for (user, index, value) in uses(function) {
        let (home, site) = (function.block_of(value), UseSite::of(function, user, index).block());
        if dominators.is_reachable(site) && !dominators.dominates(home, site) {
            let variable = *variables.entry(value).or_insert_with(|| {
                let variable = batch.add_variable(function.ty(value));
                batch.define(variable, home, value);
                variable
            });
            batch.add_use(variable, user, index);
        }
    }
    batch.repair(function, &dominators, &job.meter);
}
