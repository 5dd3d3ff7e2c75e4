//! Float identities. Each gives the same bits, a NaN's apart, unless the operation's own flags allow more.

use super::real::Real;
use super::rules::{Answer, Answer::*, rules};
use crate::facts::{Lens, View};
use kernmill_engine::{
    BinaryOp, BinaryOp::*, CastOp, Flags, FloatPredicate, FunctionTraits, InstData, Intrinsic, Op, UnaryOp, Value,
};

impl<V: View> Lens<'_, V> {
    /// Whether an operation that changes no value may be left out.
    #[inline]
    pub(super) fn keeps_floats(self) -> bool {
        !self.function.traits().intersects(FunctionTraits::STRICT_FLOATS | FunctionTraits::FLUSHES_DENORMALS)
    }

    #[inline]
    pub(super) fn real(self, value: Value) -> Option<Real> {
        Real::of(self.pool(), value)
    }

    /// `x`, if the value is `-x`.
    pub(crate) fn float_negated(self, value: Value) -> Option<Value> {
        self.operands_of(value, Op::Unary(UnaryOp::FNeg)).map(|[x]| x).filter(|_| self.keeps_floats())
    }

    pub(super) fn is_converted_integer(self, value: Value) -> bool {
        matches!(self.op(value), Some(Op::Cast(CastOp::SignedToFloat | CastOp::UnsignedToFloat)))
    }

    fn is_never_minus_zero(self, value: Value) -> bool {
        // A permission to ignore the sign of zero counts even if it may be withdrawn.
        let is_exact = value.as_inst().is_some_and(|inst| !self.function.flags(inst).contains(Flags::NO_SIGNED_ZEROS));
        let adds_zero = |[_, y]: [Value; 2]| self.real(y).is_some_and(|y| y.is(0.0));
        is_exact
            && (self.is_converted_integer(value)
                || self.op(value) == Some(Op::Intrinsic(Intrinsic::FAbs))
                || self.commuted(value, FAdd).is_some_and(adds_zero))
    }

    #[inline]
    pub(super) fn float_binary(self, op: BinaryOp, data: InstData, left: Value, right: Value) -> Option<Answer> {
        let has_constant = left.is_const() || right.is_const();
        if !(has_constant || data.flags.contains(Flags::NO_NANS)) || !self.keeps_floats() {
            return None;
        }
        let (x, y) = if op.is_commutative() && left.is_const() { (right, left) } else { (left, right) };
        let (x_real, y_real) = (self.real(x), self.real(y));
        let is = |real: Option<Real>, value| real.is_some_and(|real| real.is(value));
        let is_zero = |real: Option<Real>| real.is_some_and(|real| real.value == 0.0);
        let any_zero = data.flags.contains(Flags::NO_SIGNED_ZEROS);
        let no_nans = data.flags.contains(Flags::NO_NANS);
        let are_opposite = || self.float_negated(x) == Some(y) || self.float_negated(y) == Some(x);
        rules! {
            (self.is_poison(x) || self.is_poison(y)) => Poison,
            ((op == FAdd && is(y_real, -0.0)) || (op == FSub && is(y_real, 0.0))) => Same(x),
            (matches!(op, FAdd | FSub) && is_zero(y_real) && (any_zero || self.is_never_minus_zero(x))) => Same(x),
            (matches!(op, FMul | FDiv) && is(y_real, 1.0)) => Same(x),
            (op == FSub && is(x_real, -0.0) && let Some(a) = self.float_negated(y)) => Same(a),
            (no_nans && ((op == FSub && x == y) || (op == FAdd && are_opposite()))) => Zero,
            (no_nans && any_zero && ((op == FMul && is_zero(y_real)) || (op == FDiv && is_zero(x_real)))) => Zero,
        }
    }

    pub(super) fn float_compare(self, predicate: FloatPredicate, flags: Flags, x: Value, y: Value) -> Option<Answer> {
        let (predicate, x, y) = if x.is_const() { (predicate.swapped(), y, x) } else { (predicate, x, y) };
        let bound = self.real(y).map(|real| real.value);
        let is_number = |value| self.is_converted_integer(value) || self.real(value).is_some_and(|r| !r.value.is_nan());
        let is_never_negative =
            || matches!(self.op(x), Some(Op::Intrinsic(Intrinsic::FAbs) | Op::Cast(CastOp::UnsignedToFloat)));
        let mut possible = match bound {
            Some(bound) if bound.is_nan() => FloatPredicate::UNORDERED,
            Some(f64::INFINITY) => !FloatPredicate::GREATER,
            Some(bound) if bound == f64::NEG_INFINITY || (bound <= 0.0 && is_never_negative()) => !FloatPredicate::LESS,
            _ if x == y && !x.is_const() => FloatPredicate::EQUAL | FloatPredicate::UNORDERED,
            _ => FloatPredicate::all(),
        };
        if flags.contains(Flags::NO_NANS) || (is_number(x) && is_number(y)) {
            possible -= FloatPredicate::UNORDERED;
        }
        let answer = rules! {
            (self.is_poison(x) || self.is_poison(y)) => Poison,
            (!predicate.intersects(possible)) => Zero,
            (predicate.contains(possible)) => Answer::ONES,
        };
        answer.filter(|_| !self.function.traits().contains(FunctionTraits::STRICT_FLOATS))
    }
}
