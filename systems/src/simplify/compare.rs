//! Comparisons of integers and pointers.

use super::rules::{Answer, Answer::*, rules};
use crate::facts::{KNOWN_BITS_DEPTH, NARROW_PHI, Orders, follows};
use crate::facts::{Lens, View};
use kernmill_engine::{BinaryOp::*, CastOp, Flags, IntPredicate, Intrinsic, Op, Value};

impl<V: View> Lens<'_, V> {
    #[inline]
    pub(super) fn integer_compare(self, predicate: IntPredicate, left: Value, right: Value) -> Option<Answer> {
        let is_swapped = left.is_const() && !self.pool().is_zero(right);
        let (predicate, x, y) = if is_swapped { (predicate.swapped(), right, left) } else { (predicate, left, right) };
        if y.is_const() && (self.pool().is_undefined(x) || self.pool().is_undefined(y)) {
            let is_free = self.has_poison() && self.view.trusts_undef();
            return rules! {
                (self.is_poison(x) || self.is_poison(y)) => Poison,
                (is_free && predicate.is_equality()) => Undef,
                (is_free) => Answer::of_bool(Orders::of(predicate).contains(Orders::EQUAL)),
            };
        }
        rules! {
            (y.is_const() && let Some(answer) = self.compare_choice(predicate, x, y)) => answer,
            (let Some(holds) = self.decide(predicate, x, y)) => Answer::of_bool(holds),
        }
    }

    /// A comparison with a constant of a value that a boolean chooses, which is often that boolean again.
    fn compare_choice(self, predicate: IntPredicate, x: Value, constant: Value) -> Option<Answer> {
        use kernmill_engine::Int;
        let widened = |op| self.cast_source(x, op).filter(|&source| self.width(source) == Some(1));
        let of_boolean = |condition, if_true: i64| {
            let bound = self.pool().splat_int(constant)?;
            let holds = |value| predicate.holds(&Int::signed(bound.width(), value), &bound);
            Some((condition, holds(if_true), holds(0)))
        };
        let (condition, if_true, if_false) = if let Some([condition, yes, no]) = self.operands_of(x, Op::Select) {
            (condition, self.decide_alone(predicate, yes, constant)?, self.decide_alone(predicate, no, constant)?)
        } else if let Some(condition) = widened(CastOp::ZExt) {
            of_boolean(condition, 1)?
        } else {
            of_boolean(widened(CastOp::SExt).or((self.width(x) == Some(1)).then_some(x))?, -1)?
        };
        rules! {
            (if_true == if_false) => Answer::of_bool(if_true),
            (if_true) => Same(condition),
            (let Some(opposite) = self.inverted(condition)) => Same(opposite),
        }
    }

    /// What `x predicate y` is, if that is known.
    pub(super) fn decide(self, predicate: IntPredicate, x: Value, y: Value) -> Option<bool> {
        match self.function.definition(x) {
            Some((phi, Op::Phi)) if y.is_const() && (1..=NARROW_PHI).contains(&self.function.operand_count(phi)) => {
                let decide = |index| self.decide_alone(predicate, self.operand(phi, index), y);
                let first = decide(0)?;
                (1..self.function.operand_count(phi)).all(|index| decide(index) == Some(first)).then_some(first)
            }
            _ => self.decide_alone(predicate, x, y),
        }
    }

    /// As `decide`, without asking about each operand of a phi.
    fn decide_alone(self, predicate: IntPredicate, x: Value, y: Value) -> Option<bool> {
        if x == y && !self.pool().is_undefined(x) {
            return follows(IntPredicate::Eq, predicate);
        }
        let Some(width) = self.width(x) else { return self.decide_pointers(predicate, x, y) };
        if !y.is_const() {
            let one_way =
                |predicate: IntPredicate, x, y| follows(self.relation(x, y, predicate.is_signed())?, predicate);
            let swapped = || one_way(predicate.swapped(), y, x);
            return one_way(predicate, x, y).or_else(swapped).or_else(|| self.decide_sums(predicate, width, x, y));
        }
        if x.is_const() {
            return Some(predicate.holds(&self.pool().splat_int(x)?, &self.pool().splat_int(y)?));
        }
        let (mask, bound) = (self.mask(x)?, self.unsigned(y)?);
        let by_range = self.range(x, mask).and_then(|range| range.decides(predicate, bound));
        by_range.or_else(|| self.known_within(x, mask, KNOWN_BITS_DEPTH).decides(predicate, bound))
    }

    /// A predicate that holds of `x` and `y` because `x` is computed from `y`.
    fn relation(self, x: Value, y: Value, wants_signed: bool) -> Option<IntPredicate> {
        let (inst, op) = self.function.definition(x)?;
        let is = |index| self.operand(inst, index) == y;
        let never_wraps = || self.promises(x, Flags::NO_UNSIGNED_WRAP) && !wants_signed;
        match op {
            Op::Binary(And) | Op::Intrinsic(Intrinsic::UMin) if is(0) || is(1) => Some(IntPredicate::Ule),
            Op::Binary(Or) | Op::Intrinsic(Intrinsic::UMax) if is(0) || is(1) => Some(IntPredicate::Uge),
            Op::Intrinsic(Intrinsic::SMin) if is(0) || is(1) => Some(IntPredicate::Sle),
            Op::Intrinsic(Intrinsic::SMax) if is(0) || is(1) => Some(IntPredicate::Sge),
            Op::Binary(URem) if is(1) => Some(IntPredicate::Ult),
            Op::Binary(URem | UDiv) | Op::Intrinsic(Intrinsic::USubSat) if is(0) => Some(IntPredicate::Ule),
            Op::Binary(LShr) if self.has_poison() && is(0) => Some(IntPredicate::Ule),
            Op::Binary(Add) if never_wraps() && !self.operand(inst, 1).is_const() && (is(0) || is(1)) => {
                Some(IntPredicate::Uge)
            }
            Op::Binary(Sub) if never_wraps() && is(0) => Some(IntPredicate::Ule),
            _ => None,
        }
    }

    /// Compares two sums of one value and different constants.
    fn decide_sums(self, predicate: IntPredicate, width: u32, x: Value, y: Value) -> Option<bool> {
        let ((x_base, x_offset), (y_base, y_offset)) = (self.split_sum(x), self.split_sum(y));
        if x_base != y_base {
            return None;
        }
        let is_equal = (x_offset - y_offset).trailing_zeros() >= width.min(128);
        let is_exact = |sum, offset: i128| match self.op(sum) {
            _ if offset == 0 => true,
            _ if predicate.is_signed() => self.promises(sum, Flags::NO_SIGNED_WRAP),
            // A constant that looks negative is a large one to an unsigned sum.
            op => self.promises(sum, Flags::NO_UNSIGNED_WRAP) && (offset > 0) == (op == Some(Op::Binary(Add))),
        };
        let less = if predicate.is_signed() { IntPredicate::Slt } else { IntPredicate::Ult };
        let fact = match (is_equal, is_exact(x, x_offset) && is_exact(y, y_offset)) {
            (true, _) => IntPredicate::Eq,
            (false, false) => IntPredicate::Ne,
            (false, true) if x_offset < y_offset => less,
            (false, true) => less.swapped(),
        };
        follows(fact, predicate)
    }
}
