//! Where a loop's phi does not start out equal to its first value.
//!
//! That assumption changes much of the body, and all of it is undone if the phi turns out to vary. It pays for a constant
//! that decides branches, and for a loop that never goes round. So where a test at the top lets the first trip in,
//! counters, memory and the phis that start at no constant begin as values of their own, equal to each other at most. One
//! that only ever comes back as itself is still found to equal its first value, once the back edge is reached.

use super::solve::Solver;
use crate::analysis::scev::is_constant_step;
use crate::facts::edge_for_constant;
use kernmill_engine::{Block, Inst, Op, Value};

impl Solver<'_> {
    /// For a phi whose only live entry has that number.
    #[inline]
    pub fn starts_phi_pessimistic(&mut self, phi: Inst, first: Value) -> bool {
        let header = self.function.block_of(phi);
        self.waiting_slot(header).is_some_and(|back_slot| {
            let may_decide =
                first.is_const() && !is_constant_step(self.function, phi, self.function.operand(phi, back_slot));
            !may_decide && self.admits_first_trip(header, 1 - back_slot) == Some(true)
        })
    }

    #[inline]
    pub fn starts_memory_pessimistic(&mut self, header: Block) -> bool {
        self.waiting_slot(header).is_some_and(|back_slot| self.admits_first_trip(header, 1 - back_slot) == Some(true))
    }

    /// The slot of the block's one back edge, if it has one other way in and the back edge is not live yet.
    #[inline]
    fn waiting_slot(&self, header: Block) -> Option<usize> {
        let edges = Some(self.function.predecessors(header))
            .filter(|edges| self.cycle_heads.contains(header) && edges.len() == 2)?;
        let slot = edges.iter().position(|edge| self.numbers.dominators.dominates(header, edge.block))?;
        (!self.live_edges.contains(self.numbers.order.edge_into(header, slot))).then_some(slot)
    }

    /// `None` unless the header compares one of its phis with what was there before the loop.
    fn admits_first_trip(&mut self, header: Block, entry_slot: usize) -> Option<bool> {
        let (function, numbers) = (&*self.function, &self.numbers);
        let branch = Some(function.terminator(header)).filter(|&end| function.op(end) == Op::Branch)?;
        let (test, Op::ICmp(_)) = function.definition(function.operand(branch, 0))? else { return None };
        let first_value = |index| {
            let value = match function.definition(function.operand(test, index)) {
                Some((phi, Op::Phi)) if function.block_of(phi) == header => function.operand(phi, entry_slot),
                _ => function.operand(test, index),
            };
            (numbers.rank(value) < Some(numbers.reader)).then(|| numbers.of(value))
        };
        let (sides, data) = ([first_value(0)?, first_value(1)?], function.data(test));
        let outcome = crate::simplify::simplify(self.function, data, &sides, &self.numbers);
        let Some(index) = outcome.and_then(|outcome| edge_for_constant(self.function, header, outcome)) else {
            return Some(true);
        };
        // Of a header's two edges, the one that leaves the loop leads to a block that does not dominate the latch.
        let taken = self.function.successor(header, index);
        let latch = self.function.predecessors(header)[1 - entry_slot].block;
        Some(self.numbers.dominators.dominates(taken, latch))
    }
}
