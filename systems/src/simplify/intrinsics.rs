//! Identities of intrinsics.

use super::rules::{Answer, Answer::*, either_way, rules};
use crate::facts::{Lens, View};
use kernmill_engine::{IntPredicate, Intrinsic, Intrinsic::*, Op, Type, Value};

impl<V: View> Lens<'_, V> {
    pub(super) fn intrinsic(self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Option<Answer> {
        let (op, is_zero) = (Op::Intrinsic(intrinsic), |value| self.pool().is_zero(value));
        let is_repeated = |x| self.op(x) == Some(op);
        match (intrinsic, operands) {
            (SMin | SMax | UMin | UMax, &[x, y]) => either_way(x, y, |x, y| self.extreme(intrinsic, x, y)),
            (Abs, &[x, ..]) => rules! {
                (is_repeated(x) || self.known(x).is_some_and(|known| known.is_non_negative())) => Same(x),
            },
            (SAddSat | UAddSat, &[x, y]) => either_way(x, y, |x, y| {
                rules! {
                    (is_zero(y)) => Same(x),
                    (intrinsic == UAddSat && self.signed(y) == Some(-1)) => Same(y),
                }
            }),
            (SSubSat | USubSat, &[x, y]) => rules! {
                (is_zero(y)) => Same(x),
                (x == y || (intrinsic == USubSat && (is_zero(x) || self.signed(y) == Some(-1)))) => Zero,
            },
            (SSubOverflow | USubOverflow, &[x, y]) => (x == y).then_some(Zero),
            (SMulOverflow | UMulOverflow, &[x, y]) => (is_zero(x) || is_zero(y)).then_some(Zero),
            (ByteSwap | BitReverse | CopyLogical, &[x]) => rules! {
                (intrinsic == CopyLogical && self.function.type_of(x) == ty) => Same(x),
                (let Some([a]) = self.operands_of(x, op)) => Same(a),
            },
            (FunnelLeft | FunnelRight, &[high, low, amount]) => {
                let is_whole = self.unsigned(amount)? % u64::from(self.width(high)?) == 0;
                is_whole.then_some(Same(if intrinsic == FunnelLeft { high } else { low }))
            }
            (Expect, &[x, _]) => x.is_const().then_some(Same(x)),
            (SSign, &[x]) => is_repeated(x).then_some(Same(x)),
            _ => self.float_intrinsic(intrinsic, operands).filter(|_| self.keeps_floats()),
        }
    }

    /// The least or greatest of two, where one is known to win.
    fn extreme(self, intrinsic: Intrinsic, x: Value, y: Value) -> Option<Answer> {
        let wins = match intrinsic {
            SMin => IntPredicate::Sle,
            SMax => IntPredicate::Sge,
            UMin => IntPredicate::Ule,
            _ => IntPredicate::Uge,
        };
        let always = |predicate| self.decide(predicate, x, y) == Some(true);
        rules! {
            (self.is_poison(y)) => Poison,
            (always(wins)) => Same(x),
            (y.is_const() && always(wins.swapped())) => Same(y),
        }
    }

    fn float_intrinsic(self, intrinsic: Intrinsic, operands: &[Value]) -> Option<Answer> {
        let is_whole = |x| {
            self.is_converted_integer(x) || matches!(self.op(x), Some(Op::Intrinsic(Floor | Ceil | FTrunc | RoundEven)))
        };
        match (intrinsic, operands) {
            (FAbs, &[x]) if self.op(x) == Some(Op::Intrinsic(FAbs)) => Some(Same(x)),
            (Floor | Ceil | FTrunc | RoundEven, &[x]) if is_whole(x) => Some(Same(x)),
            (FMin | FMax | CopySign, &[x, y]) if x == y => Some(Same(x)),
            (VectorTimesScalar, &[x, y]) if self.real(y)?.is(1.0) => Some(Same(x)),
            _ => None,
        }
    }
}
