//! Control flow that is valid, but that a simple front end never emits. Optimizers and other compilers do.

use super::Generator;
use crate::builder::{Label, Loop, WORD};
use kernmill_engine::{BinaryOp, Const, IntPredicate, Value};

/// Where a loop tests its count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LoopForm {
    /// The header is also the continue target and the source of the back edge.
    OneBlock,
    TestInHeader,
    TestInLatch,
    /// Nothing lies between the header and the continue construct.
    NoBody,
}

impl Generator {
    pub fn unusual_statement(&mut self, depth: u32) {
        use LoopForm::*;
        match self.b.below(10) {
            0..4 if self.scope.repeats < 100 => {
                let form = self.b.pick(&[OneBlock, TestInHeader, TestInHeader, TestInLatch, TestInLatch, NoBody]);
                self.loop_with_phis(form, depth)
            }
            4 => self.equal_targets(depth),
            5 => self.selection_left_early(depth),
            6 => self.switch_with_one_way(depth),
            _ => self.exit_without_merge(),
        }
    }

    /// The blocks that the current statement may leave for.
    fn exits(&self) -> Vec<Label> {
        let scope = &self.scope;
        [&scope.breaks, &scope.loop_merges, &scope.continues].into_iter().filter_map(|it| it.last().copied()).collect()
    }

    fn branch_either_way(&mut self, condition: Value, first: Label, second: Label) {
        let (yes, no) = if self.b.one_in(2) { (first, second) } else { (second, first) };
        self.b.branch(condition, yes, no);
    }

    /// A branch that leads straight to a merge block or continue target, on one side or on both.
    fn exit_without_merge(&mut self) {
        let exits = self.exits();
        if exits.is_empty() {
            return self.simple_statement();
        }
        let (condition, exit, other) = (self.condition(1), self.b.pick(&exits), self.b.pick(&exits));
        if self.b.one_in(4) {
            return self.b.branch(condition, exit, other);
        }
        let next = if self.b.one_in(3) { self.b.declare_selection() } else { self.b.label() };
        self.branch_either_way(condition, exit, next);
        self.b.begin(next);
    }

    fn equal_targets(&mut self, depth: u32) {
        let (condition, arm) = (self.condition(1), self.b.label());
        let merge = self.b.declare_selection();
        self.b.branch(condition, arm, arm);
        self.b.begin(arm);
        self.arm(depth);
        self.b.begin_merge(merge);
    }

    fn selection_left_early(&mut self, depth: u32) {
        let (condition, arm) = (self.condition(0), self.b.label());
        let merge = self.b.declare_selection();
        self.branch_either_way(condition, arm, merge);
        self.b.begin(arm);
        for _ in 0..1 + self.b.below(2) {
            self.simple_statement();
            let (condition, rest) = (self.condition(0), self.b.label());
            self.branch_either_way(condition, rest, merge);
            self.b.begin(rest);
        }
        self.arm(depth);
        self.b.begin_merge(merge);
    }

    /// A switch that only gives breaks something to leave. Any case that it has leads to its merge block.
    fn switch_with_one_way(&mut self, depth: u32) {
        let (selector, arm) = (self.selector(), self.b.label());
        let merge = self.b.declare_selection();
        let case = self.b.one_in(3).then_some((1, merge));
        self.b.switch(selector, arm, case);
        self.b.begin(arm);
        self.scope.breaks.push(merge);
        self.exit_without_merge();
        self.arm(depth);
        self.scope.breaks.pop();
        self.b.begin_merge(merge);
    }

    /// A loop that both arms of a selection may leave. If folding shows that they do, nothing reaches the selection's
    /// merge block, and yet no path may end there if this stands in a continue construct.
    fn loop_that_only_breaks(&mut self) {
        let shape = self.b.open_loop(Default::default());
        let (condition, rest) = (self.condition(0), self.b.label());
        let selection = self.b.open_if_else(condition);
        self.simple_statement();
        self.b.jump(shape.merge);
        self.b.open_else(selection);
        self.simple_statement();
        let breaks = Const::of_bool(self.b.rng.bool());
        self.b.branch(breaks.into(), shape.merge, rest);
        self.b.begin(rest);
        self.b.close_if(selection);
        self.b.jump(shape.merge);
        self.b.open_continue(shape);
        self.b.close_loop(shape, None);
    }

    /// A header's label, with a word for each way into it. With two ways, it is also the merge block of a selection.
    fn loop_entries(&mut self) -> (Label, Vec<(Value, Label)>) {
        if self.b.one_in(2) {
            return (self.b.label(), vec![(self.word(0), self.b.current())]);
        }
        let condition = self.condition(0);
        let direct = (self.word(0), self.b.current());
        let (side, header) = (self.b.label(), self.b.declare_selection());
        self.branch_either_way(condition, side, header);
        self.b.begin(side);
        (header, vec![direct, (self.word(0), side)])
    }

    /// A loop whose counter and sum are phis from the start.
    fn loop_with_phis(&mut self, form: LoopForm, depth: u32) {
        let (trips, hints) = (1 + self.b.below(3), self.loop_hints());
        let (header, entries) = self.loop_entries();
        let is_one_block = form == LoopForm::OneBlock;
        let continue_target = if is_one_block { header } else { self.b.label() };
        let latch = if !is_one_block && self.b.one_in(2) { self.b.label() } else { continue_target };
        let shape = Loop { header, continue_target, merge: self.b.label(), hints };

        self.b.begin(header);
        let zeros: Vec<_> = entries.iter().map(|&(_, from)| (self.b.int(WORD, 0), from)).collect();
        let (count, count_back) = self.b.header_phi(&zeros, latch);
        let (sum, sum_back) = self.b.header_phi(&entries, latch);
        let (next, scaled) = (self.b.binary_with(BinaryOp::Add, count, 1), self.b.binary_with(BinaryOp::Mul, sum, 3));
        let next_sum = self.b.binary(BinaryOp::Add, scaled, count);
        self.b.set_back_operand(count_back, next);
        self.b.set_back_operand(sum_back, next_sum);
        let goes_on = self.b.compare_with(IntPredicate::Ult, next, trips as i64);
        self.b.declare_loop(shape);

        self.scope.repeats *= trips;
        if matches!(form, LoopForm::TestInHeader | LoopForm::TestInLatch) {
            let body = self.b.label();
            if form == LoopForm::TestInHeader {
                self.b.branch(goes_on, body, shape.merge);
            }
            self.b.begin(body);
            self.b.output(sum);
            self.loop_body(shape, depth);
        }
        let is_continued = !is_one_block && self.b.open_continue(shape);
        if latch != continue_target {
            match self.b.below(3) {
                0 if is_continued => self.loop_with_phis(LoopForm::OneBlock, 0),
                1 if is_continued => self.loop_that_only_breaks(),
                _ if is_continued => self.simple_statement(),
                _ => {}
            }
            self.b.begin(latch);
        }
        self.scope.repeats /= trips;
        self.b.close_loop(shape, (form != LoopForm::TestInHeader).then_some(goes_on));
        self.b.output(next_sum);
    }
}
