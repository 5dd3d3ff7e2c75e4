//! Identities of integer arithmetic and of boolean logic.

use super::rules::{Answer, Answer::*, either_way, rules};
use crate::facts::KnownBits;
use crate::facts::{Lens, View};
use kernmill_engine::{BinaryOp, BinaryOp::*, CastOp, Flags, InstData, IntPredicate, Op, Type, UnaryOp, Value};

impl<V: View> Lens<'_, V> {
    pub(super) fn unary(self, op: UnaryOp, x: Value) -> Option<Answer> {
        match op {
            _ if self.has_poison() && self.is_undef(x) => Some(Undef),
            UnaryOp::Not => self.inverted(x).map(Same),
            UnaryOp::Neg => self.negated(x).map(Same),
            UnaryOp::FNeg => self.float_negated(x).map(Same),
        }
    }

    #[inline]
    pub(super) fn integer_binary(self, op: BinaryOp, data: InstData, left: Value, right: Value) -> Option<Answer> {
        let is_swapped = op.is_commutative() && left.is_const() && !self.pool().is_undefined(right);
        let (x, y) = if is_swapped { (right, left) } else { (left, right) };
        if (x.is_const() || y.is_const()) && (self.pool().is_undefined(x) || self.pool().is_undefined(y)) {
            return self.undefined_operand(op, x, y);
        }
        let constant = self.signed(y);
        match op {
            Add => self.add(x, y, constant, data.flags),
            Sub => self.subtract(x, y, constant, data.flags),
            Mul => self.multiply(x, y, constant),
            UDiv | SDiv => self.divide(op, x, y, constant),
            URem | SRem | SMod => self.remainder(op, x, y, constant),
            Shl | LShr | AShr => self.shift(op, x, y),
            And | Or => self.and_or(op, data.ty, x, y, constant),
            _ => self.xor(x, y, constant),
        }
    }

    #[cold]
    fn undefined_operand(self, op: BinaryOp, x: Value, y: Value) -> Option<Answer> {
        let is_free = self.has_poison() && self.view.trusts_undef();
        rules! {
            (self.is_poison(x) || self.is_poison(y)) => Poison,
            (is_free && matches!(op, Sub | Xor) && x == y) => Zero,
            (is_free && matches!(op, Add | Sub | Xor)) => Undef,
            (is_free && (op.is_division() || op.is_shift()) && self.is_undef(y)) => Poison,
            (is_free && op == Or) => Answer::ONES,
            (is_free) => Zero,
        }
    }

    #[inline]
    fn add(self, x: Value, y: Value, constant: Option<i64>, flags: Flags) -> Option<Answer> {
        if let Some(constant) = constant {
            let (base, offset) = self.split_sum(x);
            return rules! {
                (constant == 0) => Same(x),
                (offset + i128::from(constant) == 0) => Same(base),
                (constant == -1 && flags.contains(Flags::NO_UNSIGNED_WRAP)) => Same(y),
            };
        }
        either_way(x, y, |x, y| {
            rules! {
                (let Some([a, b]) = self.binary(y, Sub) && b == x) => Same(a),
                (self.negated(y) == Some(x)) => Zero,
                (self.inverted(y) == Some(x)) => Answer::ONES,
            }
        })
    }

    #[inline]
    fn subtract(self, x: Value, y: Value, constant: Option<i64>, flags: Flags) -> Option<Answer> {
        let ((x_base, x_offset), (y_base, y_offset)) = (self.split_sum(x), self.split_sum(y));
        rules! {
            (constant == Some(0)) => Same(x),
            (constant.map(i128::from) == Some(x_offset)) => Same(x_base),
            (x_base == y_base && let Ok(gap) = i64::try_from(x_offset - y_offset)) => Int(gap),
            (let Some(a) = self.partner(x, Op::Binary(Add), y)) => Same(a),
            (let Some([a, b]) = self.binary(y, Sub) && a == x) => Same(b),
            (self.pool().is_zero(x) && flags.contains(Flags::NO_UNSIGNED_WRAP)) => Zero,
            (self.pool().is_zero(x) && let Some(a) = self.negated(y)) => Same(a),
            (let Some(gap) = self.address_gap(x, y)) => Int(gap),
        }
    }

    #[inline]
    fn multiply(self, x: Value, y: Value, constant: Option<i64>) -> Option<Answer> {
        let exact_dividend = |quotient, divisor| {
            let [a, b] = self.binary(quotient, UDiv).or_else(|| self.binary(quotient, SDiv))?;
            (b == divisor && self.promises(quotient, Flags::EXACT)).then_some(a)
        };
        rules! {
            (constant == Some(0)) => Zero,
            (self.unsigned(y) == Some(1)) => Same(x),
            (let Some(a) = either_way(x, y, exact_dividend)) => Same(a),
        }
    }

    /// `a`, if `x` is `a * y` and did not wrap as the division sees it.
    fn exact_factor(self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let flag = if matches!(op, UDiv | URem) { Flags::NO_UNSIGNED_WRAP } else { Flags::NO_SIGNED_WRAP };
        self.partner(x, Op::Binary(Mul), y).filter(|_| self.promises(x, flag))
    }

    /// Whether `0 <= x < y` as the division sees them.
    fn is_below_divisor(self, op: BinaryOp, x: Value, y: Value, constant: Option<i64>) -> bool {
        let is_positive = matches!(op, UDiv | URem) || constant.is_some_and(|divisor| divisor > 0);
        is_positive && self.decide(IntPredicate::Ult, x, y) == Some(true)
    }

    fn divide(self, op: BinaryOp, x: Value, y: Value, constant: Option<i64>) -> Option<Answer> {
        if constant == Some(0) {
            return self.has_poison().then_some(Poison);
        }
        rules! {
            (self.unsigned(y) == Some(1)) => Same(x),
            (self.pool().is_zero(x)) => Zero,
            (x == y) => Int(1),
            (let Some(a) = self.exact_factor(op, x, y)) => Same(a),
            (self.is_below_divisor(op, x, y, constant)) => Zero,
        }
    }

    fn remainder(self, op: BinaryOp, x: Value, y: Value, constant: Option<i64>) -> Option<Answer> {
        if constant == Some(0) {
            return self.has_poison().then_some(Poison);
        }
        rules! {
            (self.unsigned(y) == Some(1) || self.pool().is_zero(x) || x == y) => Zero,
            (op != URem && constant == Some(-1) && self.pool().target().defines_negative_remainders) => Zero,
            (self.exact_factor(op, x, y).is_some()) => Zero,
            (let Some([_, b]) = self.binary(x, op) && b == y) => Same(x),
            (self.is_below_divisor(op, x, y, constant)) => Same(x),
        }
    }

    fn shift(self, op: BinaryOp, x: Value, y: Value) -> Option<Answer> {
        let amount = self.unsigned(y);
        if amount.is_some_and(|amount| self.width(x).is_some_and(|width| amount >= width.into())) {
            return self.has_poison().then_some(Poison);
        }
        let undone = |inner, flag| self.binary(x, inner).filter(|&[_, b]| b == y && self.promises(x, flag));
        let known = |amount| Some(self.known(x)?.combine(op, KnownBits::exactly(u64::MAX, amount)));
        rules! {
            (amount == Some(0) || self.pool().is_zero(x)) => Same(x),
            (op == AShr && self.signed(x) == Some(-1)) => Same(x),
            (op == Shl && let Some([a, _]) = undone(LShr, Flags::EXACT).or(undone(AShr, Flags::EXACT))) => Same(a),
            (op == LShr && let Some([a, _]) = undone(Shl, Flags::NO_UNSIGNED_WRAP)) => Same(a),
            (op == AShr && let Some([a, _]) = undone(Shl, Flags::NO_SIGNED_WRAP)) => Same(a),
            (op == AShr && let Some(a) = self.cast_source(x, CastOp::SExt) && self.width(a) == Some(1)) => Same(x),
            (op == LShr && let Some(a) = amount.and_then(|amount| self.high_field(x, amount))) => Same(a),
            (let Some(value) = amount.and_then(known).and_then(KnownBits::value)) => Int(value),
        }
    }

    /// `a`, if `x` is `a << amount` with nothing lost, perhaps with other bits below.
    fn high_field(self, x: Value, amount: u64) -> Option<Value> {
        let shifted = |value| {
            let [a, _] = self.binary(value, Shl).filter(|&[_, b]| self.unsigned(b) == Some(amount))?;
            self.known(a).filter(|known| known.possible() <= known.mask >> amount).map(|_| a)
        };
        let fits_below = |low| self.known(low).is_some_and(|known| known.possible() >> amount == 0);
        match self.binary(x, Or) {
            Some([a, b]) => either_way(a, b, |high, low| shifted(high).filter(|_| fits_below(low))),
            None => shifted(x),
        }
    }

    /// The rules of `Or` are those of `And` with every bit inverted.
    #[inline]
    fn and_or(self, op: BinaryOp, ty: Type, x: Value, y: Value, constant: Option<i64>) -> Option<Answer> {
        let (dual, absorbing) = if op == And { (Or, 0) } else { (And, -1) };
        let absorbs = |x, y| {
            rules! {
                (self.partner(y, Op::Binary(dual), x).is_some()) => Same(x),
                (self.partner(y, Op::Binary(op), x).is_some()) => Same(y),
            }
        };
        rules! {
            (constant == Some(absorbing)) => Int(absorbing),
            (constant == Some(!absorbing) || x == y) => Same(x),
            (self.are_inverses(x, y)) => Int(absorbing),
            (let Some(answer) = either_way(x, y, absorbs)) => answer,
            (ty == Type::BOOL && let Some(answer) = either_way(x, y, |x, y| self.logic(op, x, y))) => answer,
            (constant.is_some() && let Some(answer) = self.masked(op, x, y)) => answer,
        }
    }

    /// `x && y` or `x || y`, where `y` counts only if `x` does not decide.
    pub(super) fn logic(self, op: BinaryOp, x: Value, y: Value) -> Option<Answer> {
        let undecided = op == And;
        let other = self.implies(x, undecided, y)?;
        Some(if other == undecided { Same(x) } else { Answer::of_bool(other) })
    }

    fn masked(self, op: BinaryOp, x: Value, y: Value) -> Option<Answer> {
        let (known, bits) = (self.known(x)?, self.unsigned(y)?);
        let is_within = |value| self.known(value).is_some_and(|known| known.possible() & !bits == 0);
        let is_outside = |value| self.known(value).is_some_and(|known| known.possible() & bits == 0);
        let kept_field = |[a, b]: [Value; 2]| either_way(a, b, |a, b| (is_outside(b) && is_within(a)).then_some(a));
        rules! {
            (let Some(value) = known.combine(op, KnownBits::exactly(known.mask, bits)).value()) => Int(value),
            (op == And && known.possible() & !bits == 0) => Same(x),
            (op == Or && bits & !known.ones == 0) => Same(x),
            (op == And && let Some(a) = self.binary(x, Or).and_then(kept_field)) => Same(a),
        }
    }

    #[inline]
    fn xor(self, x: Value, y: Value, constant: Option<i64>) -> Option<Answer> {
        rules! {
            (constant == Some(0)) => Same(x),
            (x == y) => Zero,
            (self.are_inverses(x, y)) => Answer::ONES,
            (constant == Some(-1) && let Some(a) = self.inverted(x)) => Same(a),
            (let Some(a) = either_way(x, y, |x, y| self.partner(x, Op::Binary(Xor), y))) => Same(a),
        }
    }
}
