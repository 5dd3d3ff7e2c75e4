//! Following changed operands without taking every address apart again.

use super::Aliases;
use kernmill_engine::{Function, Inst, Op};

impl Aliases {
    /// Takes apart again the addresses that these instructions compute or use. They must include every user of a
    /// pointer that one of them computes from its operands.
    ///
    /// The result is sound, but may be less precise than a new analysis: an object that has escaped stays so, and a phi
    /// or select among the instructions points anywhere.
    pub fn survey_again(&mut self, function: &Function, insts: &[Inst]) {
        self.catch_up(function);
        for &inst in insts {
            // Their results are objects of their own, whatever their operands are.
            if !matches!(function.op(inst), Op::Load | Op::Call | Op::Invoke) {
                self.pointers.forget(inst);
            }
        }
        self.survey(function, insts.iter().copied(), false);
    }
}
