//! The bits and the range that an integer of up to 64 bits is known to have, in every lane, unless it is poison.
//!
//! Where the target has no poison, an oversized shift is some value, so only shifts by a constant tell anything.

use super::{Lens, Range, View};
use kernmill_engine::{
    BinaryOp, CastOp, Flags, Function, Inst, IntPredicate, Intrinsic, Meaning, Notes, Op, UnaryOp, Value,
};

/// How many definitions deep known bits are looked for.
pub(crate) const DEPTH: u32 = 3;

/// The most operands of a phi that rules look at.
pub(crate) const NARROW_PHI: usize = 4;

#[inline]
fn sign_of(mask: u64) -> u64 {
    mask ^ (mask >> 1)
}

/// A number that the integer, which is then not negative either, does not exceed. It rests on no flag or note, so it
/// stays true when a pass drops those.
pub fn greatest_value(function: &Function, value: Value) -> Option<u64> {
    struct WithoutPromises;
    impl View for WithoutPromises {
        fn trusts_flags(&self) -> bool {
            false
        }
    }
    let lens = Lens::new(function, &WithoutPromises);
    // Known bits round a remainder's bound up to a power of two, so a range is sought behind a widening too.
    let narrow = lens.cast_source(value, CastOp::ZExt).or(lens.cast_source(value, CastOp::SExt)).unwrap_or(value);
    let by_range = lens.range(narrow, lens.mask(narrow)?).filter(|range| range.is_non_negative()).map(Range::greatest);
    let by_bits = lens.known(value).filter(|known| known.is_non_negative()).map(KnownBits::possible);
    by_range.into_iter().chain(by_bits).min()
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
    /// All the bits of the width.
    pub mask: u64,
}

impl KnownBits {
    fn nothing(mask: u64) -> Self {
        Self { zeros: 0, ones: 0, mask }
    }

    pub fn exactly(mask: u64, value: u64) -> Self {
        Self { zeros: !value & mask, ones: value & mask, mask }
    }

    fn at_most(mask: u64, greatest: u64) -> Self {
        Self { zeros: mask & !u64::MAX.unbounded_shr(greatest.leading_zeros()), ones: 0, mask }
    }

    fn with_low_zeros(self, count: u32) -> Self {
        Self { zeros: self.zeros | (self.mask & !u64::MAX.unbounded_shl(count)), ..self }
    }

    fn is_nothing(self) -> bool {
        self.zeros | self.ones == 0
    }

    /// The bits that may be set, which is also the greatest value.
    pub fn possible(self) -> u64 {
        !self.zeros & self.mask
    }

    /// The signed value, if every bit is known.
    pub fn value(self) -> Option<i64> {
        (self.zeros | self.ones == self.mask).then(|| self.extend_sign(self.ones) as i64)
    }

    pub fn is_non_negative(self) -> bool {
        self.zeros & sign_of(self.mask) != 0
    }

    fn extend_sign(self, bits: u64) -> u64 {
        if bits & sign_of(self.mask) == 0 { bits } else { bits | !self.mask }
    }

    fn map(self, mask: u64, change: impl Fn(u64) -> u64) -> Self {
        Self { zeros: change(self.zeros) & mask, ones: change(self.ones) & mask, mask }
    }

    fn not(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros, ..self }
    }

    /// What is known of a value that is one of two.
    fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, ..self }
    }

    /// What is known of `self op other`.
    #[inline]
    pub fn combine(self, op: BinaryOp, other: Self) -> Self {
        use BinaryOp::*;
        let (mask, nothing) = (self.mask, Self::nothing(self.mask));
        let amount = || other.value().map(|_| other.ones).filter(|&amount| amount < mask.count_ones().into());
        let at_most = |bound: Option<u64>| bound.map_or(nothing, |bound| Self::at_most(mask, bound));
        let low_zeros = || [self.zeros.trailing_ones(), other.zeros.trailing_ones()];
        let shared_low_zeros = || (self.zeros & other.zeros).trailing_ones();
        match op {
            And => Self { zeros: self.zeros | other.zeros, ones: self.ones & other.ones, mask },
            Or => Self { zeros: self.zeros & other.zeros, ones: self.ones | other.ones, mask },
            Xor => Self {
                zeros: (self.zeros & other.zeros) | (self.ones & other.ones),
                ones: (self.zeros & other.ones) | (self.ones & other.zeros),
                mask,
            },
            Add => at_most(self.possible().checked_add(other.possible())).with_low_zeros(shared_low_zeros()),
            Sub => nothing.with_low_zeros(shared_low_zeros()),
            Mul => at_most(self.possible().checked_mul(other.possible())).with_low_zeros(low_zeros().iter().sum()),
            UDiv => at_most(self.possible().checked_div(other.ones)),
            URem if other.ones != 0 => at_most(Some(self.possible().min(other.possible() - 1))),
            Shl if let Some(amount) = amount() => self.map(mask, |bits| bits << amount).with_low_zeros(amount as u32),
            LShr if let Some(amount) = amount() => {
                let shifted = self.map(mask, |bits| bits >> amount);
                Self { zeros: shifted.zeros | (mask & !(mask >> amount)), ..shifted }
            }
            AShr if let Some(amount) = amount() => {
                self.map(mask, |bits| (self.extend_sign(bits) as i64 >> amount) as u64)
            }
            _ => nothing,
        }
    }

    /// What `x predicate bound` is, if that is the same for every `x` with these bits.
    pub fn decides(self, predicate: IntPredicate, bound: u64) -> Option<bool> {
        if predicate.is_equality() && (bound & self.zeros != 0 || !bound & self.ones != 0) {
            return Some(predicate == IntPredicate::Ne);
        }
        let open_sign = if predicate.is_signed() { sign_of(self.mask) & !(self.zeros | self.ones) } else { 0 };
        Range::wrapping(self.mask.count_ones(), self.ones | open_sign, self.possible() & !open_sign)
            .decides(predicate, bound)
    }
}

impl<V: View> Lens<'_, V> {
    /// All the bits of an integer that is narrow enough for known bits and ranges.
    #[inline]
    pub(crate) fn mask(self, value: Value) -> Option<u64> {
        self.width(value).filter(|&width| width <= 64).map(super::mask)
    }

    #[inline]
    pub(crate) fn known(self, value: Value) -> Option<KnownBits> {
        Some(self.known_within(value, self.mask(value)?, DEPTH))
    }

    #[inline]
    pub(crate) fn known_within(self, value: Value, mask: u64, depth: u32) -> KnownBits {
        let known = match value.as_inst() {
            None => self.unsigned(value).map(|bits| KnownBits::exactly(mask, bits)),
            Some(inst) => depth.checked_sub(1).and_then(|depth| self.known_result(inst, mask, depth)),
        };
        known.unwrap_or(KnownBits::nothing(mask))
    }

    #[inline(never)]
    fn known_result(self, inst: Inst, mask: u64, depth: u32) -> Option<KnownBits> {
        use {BinaryOp::*, Intrinsic::*};
        let known = |index| self.known_within(self.operand(inst, index), mask, depth);
        // For results of which nothing is known unless something is of every operand.
        let something = |index| Some(known(index)).filter(|known| !known.is_nothing());
        Some(match self.function.op(inst) {
            Op::Binary(op @ (Shl | LShr | AShr)) => {
                let amount = KnownBits::exactly(u64::MAX, self.unsigned(self.operand(inst, 1))?);
                known(0).combine(op, amount)
            }
            Op::Binary(op @ (Xor | Add | Sub)) => something(0)?.combine(op, something(1)?),
            Op::Binary(op @ (And | Or | Mul | UDiv | URem)) => known(0).combine(op, known(1)),
            Op::Unary(UnaryOp::Not) => known(0).not(),
            Op::Cast(op @ (CastOp::ZExt | CastOp::SExt | CastOp::Trunc)) => {
                let source = self.operand(inst, 0);
                let source = self.known_within(source, self.mask(source)?, depth);
                match op {
                    CastOp::SExt => source.map(mask, |bits| source.extend_sign(bits)),
                    _ => KnownBits { zeros: (source.zeros | !source.mask) & mask, ones: source.ones & mask, mask },
                }
            }
            Op::Select => something(1)?.either(known(2)),
            Op::Phi if self.function.operand_count(inst) <= NARROW_PHI => {
                let known = |index| self.known_within(self.operand(inst, index), mask, depth.min(1));
                let join = |all: KnownBits, index| (!all.is_nothing()).then(|| all.either(known(index)));
                let mut indices = 0..self.function.operand_count(inst);
                let first = known(indices.next()?);
                indices.try_fold(first, join)?
            }
            Op::Intrinsic(UMin) => KnownBits::at_most(mask, known(0).possible().min(known(1).possible())),
            Op::Intrinsic(UMax | SMin | SMax) => known(0).either(known(1)),
            Op::Intrinsic(CountOnes | LeadingZeros | TrailingZeros) => {
                KnownBits::at_most(mask, mask.count_ones().into())
            }
            _ => {
                let (_, last) = self.noted_bounds(inst, mask).filter(|(first, last)| first <= last)?;
                KnownBits::at_most(mask, last)
            }
        })
    }

    /// The first and last value that a note allows.
    fn noted_bounds(self, inst: Inst, mask: u64) -> Option<(u64, u64)> {
        if self.function.notes(inst) == Notes::NONE || !self.view.trusts_flags() {
            return None;
        }
        self.function.meanings(inst).find_map(|meaning| match meaning {
            Meaning::Range { low, high } => {
                Some((self.unsigned(low.into())? & mask, self.unsigned(high.into())?.wrapping_sub(1) & mask))
            }
            _ => None,
        })
    }

    /// A range that the value's own definition gives, where known bits would not show it.
    pub(crate) fn range(self, value: Value, mask: u64) -> Option<Range> {
        use {BinaryOp::*, Intrinsic::*};
        let (inst, op) = self.function.definition(value)?;
        let (sign, greatest) = (sign_of(mask), mask >> 1);
        let constant = |index| self.unsigned(self.operand(inst, index));
        let either_constant = || constant(1).or_else(|| constant(0));
        let positive = |index| constant(index).filter(|&bits| bits > 0 && bits < sign);
        let (first, last) = match op {
            Op::Binary(URem) => (0, constant(1)?.checked_sub(1)?),
            Op::Binary(UDiv) => (0, mask.checked_div(constant(1)?)?),
            Op::Binary(SRem) if self.pool().target().defines_negative_remainders => {
                positive(1).map(|divisor| (1u64.wrapping_sub(divisor), divisor - 1))?
            }
            Op::Binary(SDiv) => positive(1).map(|divisor| ((sign / divisor).wrapping_neg(), greatest / divisor))?,
            Op::Binary(AShr) => {
                let last = greatest >> constant(1).filter(|&amount| amount < mask.count_ones().into())?;
                (!last, last)
            }
            Op::Binary(Add) if self.promises(value, Flags::NO_UNSIGNED_WRAP) => (either_constant()?, mask),
            Op::Cast(CastOp::SExt) => self.mask(self.operand(inst, 0)).map(|narrow| (!(narrow >> 1), narrow >> 1))?,
            Op::Intrinsic(UMin) => (0, either_constant()?),
            Op::Intrinsic(UMax | UAddSat) => (either_constant()?, mask),
            Op::Intrinsic(SMin) => (sign, either_constant()?),
            Op::Intrinsic(SMax) => (either_constant()?, greatest),
            Op::Intrinsic(Abs) => (0, sign),
            Op::Intrinsic(CountOnes | LeadingZeros | TrailingZeros) => (0, mask.count_ones().into()),
            _ => self.noted_bounds(inst, mask)?,
        };
        Some(Range::wrapping(mask.count_ones(), first, last))
    }
}
