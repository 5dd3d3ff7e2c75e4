//! Selects, casts and freezes.

use super::rules::{Answer, Answer::*, rules};
use crate::facts::{Lens, View};
use kernmill_engine::{BinaryOp, CastOp, Flags, IntPredicate, Meaning, Op, Type, Value};

impl<V: View> Lens<'_, V> {
    pub(super) fn select(self, condition: Value, yes: Value, no: Value) -> Option<Answer> {
        // An undefined arm may become the other, but undef may not become poison.
        let yields = |arm, other| self.is_poison(arm) || (self.is_undef(arm) && self.may_replace_undef(other));
        let arm_of = |select, index: usize| {
            self.operands_of::<3>(select, Op::Select).filter(|inner| inner[0] == condition).map(|inner| inner[index])
        };
        let is_boolean = self.function.type_of(yes) == self.function.type_of(condition);
        rules! {
            (let Some(bit) = self.unsigned(condition)) => Same(if bit == 0 { no } else { yes }),
            (self.is_poison(condition)) => Poison,
            (self.is_undef(condition) && self.has_poison()) => Same(if no.is_const() { no } else { yes }),
            (yes == no || yields(no, yes)) => Same(yes),
            (yields(yes, no)) => Same(no),
            (is_boolean && let Some(answer) = self.select_boolean(condition, yes, no)) => answer,
            (arm_of(yes, 1) == Some(no)) => Same(no),
            (arm_of(no, 2) == Some(yes)) => Same(yes),
            (arm_of(yes, 2) == Some(no)) => Same(yes),
            (arm_of(no, 1) == Some(yes)) => Same(no),
            (let Some(arm) = self.select_on_equality(condition, yes, no)) => Same(arm),
        }
    }

    fn select_boolean(self, condition: Value, yes: Value, no: Value) -> Option<Answer> {
        let is_scalar = self.function.type_of(condition) == Type::BOOL;
        let under = |holds: bool, arm| match self.unsigned(arm) {
            Some(bit) => Some(bit != 0),
            None => is_scalar.then(|| self.implies(condition, holds, arm))?,
        };
        match (under(true, yes)?, under(false, no)?) {
            (true, false) => Some(Same(condition)),
            (false, true) => self.inverted(condition).map(Same),
            (both, _) => Some(Answer::of_bool(both)),
        }
    }

    /// `x == y ? x : y` is `y`. Not for pointers, which may be equal and still belong to different objects.
    fn select_on_equality(self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let (predicate, x, y) = self.comparison(condition).filter(|(predicate, ..)| predicate.is_equality())?;
        let (if_equal, otherwise) = if predicate == IntPredicate::Eq { (yes, no) } else { (no, yes) };
        let are_compared = (x, y) == (if_equal, otherwise) || (y, x) == (if_equal, otherwise);
        // With `y` zero, `x == 0 ? 0 : x & z` is not `x & z`, because `z` may be poison.
        let keeps_zero = || {
            let is_mask = |z| self.is_never_poison(z) && self.pool().is_zero(y) && if_equal == y;
            self.partner(otherwise, Op::Binary(BinaryOp::And), x).is_some_and(is_mask)
        };
        (self.width(x).is_some() && (are_compared || keeps_zero())).then_some(otherwise)
    }

    #[inline]
    pub(super) fn cast(self, op: CastOp, ty: Type, x: Value) -> Option<Answer> {
        use CastOp::*;
        let (inner, inner_op) = match self.function.definition(x) {
            _ if op == Bitcast && self.function.type_of(x) == ty => return Some(Same(x)),
            Some((inner, Op::Cast(inner_op))) => (inner, inner_op),
            None if self.has_poison() && self.is_undef(x) => {
                return Some(if matches!(op, ZExt | SExt | UnsignedToFloat | SignedToFloat | FExt) {
                    Zero
                } else {
                    Undef
                })
                .filter(|_| !matches!(op, PointerToInt | PointerToAddress | IntToPointer));
            }
            _ => return None,
        };
        let source = self.operand(inner, 0);
        let fits = |mask| self.known(source).is_some_and(|known| known.possible() <= mask);
        let comes_back = self.function.type_of(source) == ty
            && match (inner_op, op) {
                (ZExt | SExt, Trunc) | (Bitcast, Bitcast) => true,
                (FExt, FTrunc) => self.keeps_floats() && !self.function.has_note(inner, Meaning::Relaxed),
                (Trunc, ZExt) => self.promises(x, Flags::NO_UNSIGNED_WRAP) || self.mask(x).is_some_and(fits),
                (Trunc, SExt) => self.promises(x, Flags::NO_SIGNED_WRAP) || self.mask(x).is_some_and(|m| fits(m >> 1)),
                (IntToPointer, PointerToInt) => self.holds_bits(x, self.width(source)?),
                _ => false,
            };
        comes_back.then_some(Same(source))
    }

    /// Whether the pointer's bits are an integer of at least that width.
    fn holds_bits(self, pointer: Value, width: u32) -> bool {
        let (pool, layout) = (self.pool(), &self.pool().target().layout);
        pool.address_space(pool.scalar_of(self.function.type_of(pointer)))
            .is_some_and(|space| !layout.non_integral_spaces.contains(&space) && layout.pointer(space).bits >= width)
    }

    pub(super) fn freeze(self, x: Value) -> Option<Answer> {
        let is_number = self.width(x).is_some();
        rules! {
            (self.is_well_defined(x)) => Same(x),
            (is_number && (self.is_poison(x) || self.is_undef(x)) && self.view.trusts_undef()) => Zero,
        }
    }
}
