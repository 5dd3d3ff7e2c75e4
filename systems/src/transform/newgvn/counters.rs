//! A loop's counter equals its first value only if the loop never goes round. Assuming that folds much of the body, and
//! all of that is undone once the back edge is reached. So where a test at the top lets the first trip in, counters start
//! out equal to each other at most.

use super::solve::Solver;
use crate::analysis::scev::is_constant_step;
use kernmill_engine::{Block, Const, Inst, Op, Value};

impl Solver<'_> {
    /// For a phi whose entries are in `self.operands`.
    #[inline]
    pub fn is_about_to_count(&mut self, phi: Inst) -> bool {
        let header = self.function.block_of(phi);
        let Some(back_slot) = self.operands.iter().position(|&entry| entry == Value::UNSET) else { return false };
        self.operands.len() == 2
            && self.cycle_heads.contains(header)
            && is_constant_step(self.function, phi, self.function.operand(phi, back_slot))
            && self.admits_first_trip(header, 1 - back_slot) == Some(true)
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
        let Some(holds) = outcome.and_then(Value::as_const) else { return Some(true) };
        // Of a header's two edges, the one that leaves the loop leads to a block that does not dominate the latch.
        let taken = self.function.successor(header, usize::from(holds != Const::TRUE));
        let latch = self.function.predecessors(header)[1 - entry_slot].block;
        Some(self.numbers.dominators.dominates(taken, latch))
    }
}
