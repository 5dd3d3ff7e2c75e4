//! Booleans, as values and as branches.

use super::Generator;
use crate::builder::{Label, WORD};
use kernmill_engine::{BinaryOp, Const, FloatPredicate, IntPredicate, Op, Type, UnaryOp, Value};

pub(super) const PREDICATES: [IntPredicate; 10] = {
    use IntPredicate::*;
    [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge]
};

impl Generator {
    pub fn comparison(&mut self, depth: u32) -> Value {
        let (ty, predicate) = (self.any_type(), self.b.pick(&PREDICATES));
        if self.b.pool.float_kind(ty).is_some() {
            // Not the two predicates that are constant, nor the two that only ask about NaN, which shaders lack.
            let outcomes = self.b.rng.u8(1..7) | self.b.pick(&[0, FloatPredicate::UNORDERED.bits()]);
            let operands = [self.value(ty, depth), self.value(ty, 0)];
            return self.b.emit(Op::FCmp(FloatPredicate::from_bits_retain(outcomes)), Type::BOOL, &operands);
        }
        let left = self.word(depth);
        if self.b.one_in(2) {
            let (low, middle) = (self.b.binary_with(BinaryOp::And, left, 3), self.b.rng.i64(1..3));
            return self.b.compare_with(predicate, low, middle);
        }
        let right = self.word(0);
        self.b.compare(predicate, left, right)
    }

    pub fn condition(&mut self, depth: u32) -> Value {
        match self.b.below(if depth == 0 { 9 } else { 16 }) {
            0 => Const::of_bool(self.b.rng.bool()).into(),
            1..9 => self.comparison(depth),
            9 | 10 => {
                let (first, is_and) = (self.condition(depth - 1), self.b.rng.bool());
                self.short_circuit(first, is_and, |generator| generator.condition(depth - 1))
            }
            11 => {
                let op = self.b.pick(&[BinaryOp::And, BinaryOp::Or]);
                let (left, right) = (self.condition(depth - 1), self.condition(depth - 1));
                self.b.binary(op, left, right)
            }
            12 => {
                let inner = self.condition(depth - 1);
                self.not(inner)
            }
            13 => self.guarded_shift(),
            _ => {
                let selector = self.selector();
                let first = self.is_case(selector);
                (0..1 + self.b.below(4))
                    .fold(first, |so_far, _| self.short_circuit(so_far, false, |generator| generator.is_case(selector)))
            }
        }
    }

    pub fn not(&mut self, condition: Value) -> Value {
        match self.b.is_llvm() {
            true => self.b.binary(BinaryOp::Xor, condition, Const::TRUE.into()),
            false => self.b.emit(Op::Unary(UnaryOp::Not), Type::BOOL, &[condition]),
        }
    }

    /// A word below 8, and now and then a constant.
    pub fn selector(&mut self) -> Value {
        let any = if self.b.one_in(10) { self.constant(WORD).into() } else { self.word(1) };
        self.b.binary_with(BinaryOp::And, any, 7)
    }

    pub fn is_case(&mut self, selector: Value) -> Value {
        let case = self.b.rng.i64(0..8);
        self.b.compare_with(IntPredicate::Eq, selector, case)
    }

    fn short_circuit(&mut self, first: Value, is_and: bool, second: impl FnOnce(&mut Self) -> Value) -> Value {
        let (header, rest, merge) = (self.b.current(), self.b.label(), self.b.declare_selection());
        let (yes, no) = if is_and { (rest, merge) } else { (merge, rest) };
        self.b.branch(first, yes, no);
        self.b.begin(rest);
        let second = (second(self), self.b.current());
        self.b.begin_merge(merge);
        let decided = if self.b.is_llvm() { Const::of_bool(!is_and).into() } else { first };
        self.b.phi(&[(decided, header), second])
    }

    /// Its second half is poison exactly when its first half is false, so the two may not simply be joined.
    fn guarded_shift(&mut self) -> Value {
        let (value, amount) = (self.word(0), self.word(0));
        let is_in_range = self.b.compare_with(IntPredicate::Ult, amount, 32);
        self.short_circuit(is_in_range, true, |generator| {
            let shifted = generator.b.binary(BinaryOp::Shl, value, amount);
            generator.b.compare_with(IntPredicate::Ugt, shifted, 7)
        })
    }

    /// A run of tests that each branch straight to the outcome, which only unstructured code can do.
    pub fn branch_through_tests(&mut self, yes: Label, no: Label) {
        let selector = self.b.one_in(2).then(|| self.selector());
        for remaining in (0..2 + self.b.below(3)).rev() {
            let test = if let Some(selector) = selector { self.is_case(selector) } else { self.condition(0) };
            if remaining == 0 {
                return self.b.branch(test, yes, no);
            }
            let next = self.b.label();
            let (if_true, if_false) = if selector.is_some() || self.b.one_in(2) { (yes, next) } else { (next, no) };
            self.b.branch(test, if_true, if_false);
            self.b.begin(next);
        }
    }
}
