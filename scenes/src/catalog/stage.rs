//! What all scenes share: a size to fill, a kernel with a few variables, and work to do on them.

use crate::Dialect;
use crate::builder::{Address, Builder, Label, WORD};
use kernmill_engine::{BinaryOp, IntPredicate, Value};

const VARIABLES: usize = 8;

/// The instructions that send the variables to the buffer when the kernel ends.
const EPILOGUE: usize = VARIABLES * 6 + 1;

/// Constants are drawn from this many, because each one takes an id in SPIR-V.
const CONSTANTS: usize = 1000;

/// A little below SPIR-V's limits, to leave room for what surrounds a shape.
pub(super) const SPIRV_NESTING: usize = 1000;
pub(super) const SPIRV_CASES: usize = 16_000;
pub(super) const SPIRV_LOCALS: usize = 500_000;
pub(super) const SPIRV_GLOBALS: usize = 60_000;
pub(super) const SPIRV_TYPE_DEPTH: usize = 250;

pub(super) struct Stage {
    pub b: Builder,
    size: usize,
    variables: Vec<Address>,
}

impl Stage {
    pub fn new(dialect: Dialect, seed: u64, size: usize) -> Self {
        Self { b: Builder::new(dialect, seed), size, variables: Vec::new() }
    }

    /// Instructions that are still to be made.
    pub fn room(&self) -> usize {
        self.size.saturating_sub(self.b.size() + EPILOGUE)
    }

    pub fn has_room(&self) -> bool {
        self.room() > 0
    }

    /// How many items of that many instructions fit: at least two, and in SPIR-V at most its limit.
    pub fn fitting(&self, each: usize, spirv_limit: usize) -> usize {
        (self.room() / each).clamp(2, if self.b.is_llvm() { usize::MAX } else { spirv_limit })
    }

    /// Makes one piece, and more until the scene is full.
    pub fn repeat(&mut self, mut piece: impl FnMut(&mut Self)) {
        piece(self);
        while self.has_room() {
            piece(self);
        }
    }

    /// As `repeat`, for a shape that takes a count of items.
    pub fn repeat_widest(&mut self, each: usize, spirv_limit: usize, mut shape: impl FnMut(&mut Self, usize)) {
        self.repeat(|stage| shape(stage, stage.fitting(each, spirv_limit)));
    }

    pub fn begin_kernel(&mut self) {
        self.begin_kernel_with(|_| {});
    }

    /// `declare` adds the scene's own variables.
    pub fn begin_kernel_with<T>(&mut self, declare: impl FnOnce(&mut Builder) -> T) -> T {
        self.b.begin_kernel();
        let declared = declare(&mut self.b);
        self.variables = self.b.locals(VARIABLES);
        for (index, &variable) in self.variables.iter().enumerate() {
            let input = self.b.input(index);
            self.b.store(variable, input);
        }
        declared
    }

    pub fn begin_kernel_with_word(&mut self) -> Address {
        self.begin_kernel_with(|b| b.local(WORD))
    }

    pub fn end_kernel(mut self) -> Builder {
        for variable in self.variables {
            let value = self.b.load(variable);
            self.b.output(value);
        }
        self.b.ret(None);
        self.b.end_function();
        self.b
    }

    pub fn variable(&mut self) -> Address {
        self.b.pick(&self.variables)
    }

    pub fn read(&mut self) -> Value {
        let variable = self.variable();
        self.b.load(variable)
    }

    pub fn constant(&mut self) -> Value {
        let value = 1 + self.b.below(CONSTANTS);
        self.b.word(value)
    }

    /// One instruction.
    pub fn scramble(&mut self, value: Value) -> Value {
        let op = self.b.pick(&[BinaryOp::Add, BinaryOp::Mul, BinaryOp::Xor, BinaryOp::Or, BinaryOp::LShr]);
        let operand = if op.is_shift() { 1 + self.b.below(15) } else { 1 + self.b.below(CONSTANTS) };
        self.b.binary_with(op, value, operand as i64)
    }

    /// Three instructions that change a variable without losing what it held, so that all earlier work stays live.
    pub fn absorb(&mut self, value: Value) {
        let (variable, op) = (self.variable(), self.b.pick(&[BinaryOp::Add, BinaryOp::Sub, BinaryOp::Xor]));
        let old = self.b.load(variable);
        let new = self.b.binary(op, old, value);
        self.b.store(variable, new);
    }

    /// Five instructions.
    pub fn step(&mut self) {
        let value = self.read();
        let value = self.scramble(value);
        self.absorb(value);
    }

    /// A statement as real code has them: mostly arithmetic, some of it repeated or unused, and a few buffer accesses.
    pub fn statement(&mut self) {
        match self.b.below(16) {
            0 | 1 => {
                let index = self.b.below(128);
                let input = self.b.input(index);
                self.absorb(input);
            }
            2 => {
                let value = self.read();
                self.b.output(value);
            }
            3 | 4 => {
                let (variable, factor) = (self.variable(), self.constant());
                let twice = [(); 2].map(|()| {
                    let value = self.b.load(variable);
                    self.b.binary(BinaryOp::Mul, value, factor)
                });
                twice.into_iter().for_each(|product| self.absorb(product));
            }
            5 => {
                let unused = self.read();
                self.scramble(unused);
            }
            _ => self.step(),
        }
    }

    pub fn statements(&mut self, most: usize) {
        (0..=self.b.below(most)).for_each(|_| self.statement());
    }

    /// Three instructions that test one bit of a variable.
    pub fn condition(&mut self) -> Value {
        let (value, bit) = (self.read(), 1 << self.b.below(12));
        let masked = self.b.binary_with(BinaryOp::And, value, bit);
        self.b.compare_with(IntPredicate::Ne, masked, 0)
    }

    /// Two instructions that almost surely give false, which no optimizer can know.
    pub fn rare_condition(&mut self) -> Value {
        let (value, rare) = (self.read(), 0x5eed_0000 + self.b.below(CONSTANTS));
        self.b.compare_with(IntPredicate::Eq, value, rare as i64)
    }

    /// A trip count that is almost surely one, so that a deep nest still runs quickly.
    pub fn one_trip(&mut self) -> Value {
        let (is_rare, two, one) = (self.rare_condition(), self.b.word(2), self.b.word(1));
        self.b.select(is_rare, two, one)
    }

    pub fn selector(&mut self, cases: usize) -> Value {
        let value = self.read();
        self.b.binary_with(BinaryOp::URem, value, cases as i64)
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let selection = self.b.open_if(condition);
        then(self);
        self.b.close_if(selection);
    }

    /// A switch with that many cases. One that `case` leaves open falls into the next, and the last into the merge.
    pub fn switch(&mut self, selector: Value, count: usize, mut case: impl FnMut(&mut Self, Label)) {
        let (labels, merge) = (self.b.labels(count), self.b.declare_selection());
        self.b.switch(selector, merge, labels.iter().copied().enumerate());
        for label in labels {
            self.b.begin(label);
            case(self, merge);
        }
        self.b.begin_merge(merge);
    }
}
