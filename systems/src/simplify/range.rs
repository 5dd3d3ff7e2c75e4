//! Intervals of integers of up to 64 bits, which may wrap around.

use kernmill_engine::IntPredicate;

/// The values from `start` to `start + span`, wrapping at `mask`. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    start: u64,
    span: u64,
    mask: u64,
}

/// All the bits of a width from 1 to 64.
#[inline]
pub(super) fn mask_of(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

#[inline]
pub(super) fn sign_of(mask: u64) -> u64 {
    mask ^ (mask >> 1)
}

impl Range {
    /// From `first` up to and including `last`.
    pub fn new(mask: u64, first: u64, last: u64) -> Self {
        Self { start: first & mask, span: last.wrapping_sub(first) & mask, mask }
    }

    /// The values `x` for which `x predicate bound` holds, if there are any.
    pub fn satisfying(mask: u64, predicate: IntPredicate, bound: u64) -> Option<Self> {
        use IntPredicate::*;
        let least = if predicate.is_signed() { sign_of(mask) } else { 0 };
        let greatest = least.wrapping_sub(1) & mask;
        let (first, last) = match predicate {
            Eq => (bound, bound),
            Ne => (bound.wrapping_add(1), bound.wrapping_sub(1)),
            Ule | Sle => (least, bound),
            Uge | Sge => (bound, greatest),
            Ult | Slt => (bound != least).then(|| (least, bound.wrapping_sub(1)))?,
            Ugt | Sgt => (bound != greatest).then(|| (bound.wrapping_add(1), greatest))?,
        };
        Some(Self::new(mask, first, last))
    }

    pub fn plus(self, offset: u64) -> Self {
        Self { start: self.start.wrapping_add(offset) & self.mask, ..self }
    }

    fn contains(self, other: Self) -> bool {
        let room = self.span.checked_sub(other.start.wrapping_sub(self.start) & self.mask);
        self.span == self.mask || room.is_some_and(|room| other.span <= room)
    }

    /// What `x predicate bound` is, if that is the same for every `x` in the range.
    pub fn decides(self, predicate: IntPredicate, bound: u64) -> Option<bool> {
        let always = |predicate| Self::satisfying(self.mask, predicate, bound).is_some_and(|all| all.contains(self));
        if always(predicate) { Some(true) } else { always(predicate.negated()).then_some(false) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use IntPredicate::*;
    use kernmill_engine::Int;

    #[test]
    fn a_range_decides_exactly_what_all_its_members_agree_on() {
        for (first, last, bound) in (0..512).map(|bits| (bits & 7, bits >> 3 & 7, bits >> 6)) {
            let range = Range::new(7, first, last);
            for predicate in [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge] {
                let holds = |step| predicate.holds(&Int::new(3, first + step), &Int::new(3, bound));
                let agreed = (0..=range.span).all(|step| holds(step) == holds(0)).then(|| holds(0));
                assert_eq!(range.decides(predicate, bound), agreed, "{range:?} {predicate:?} {bound}");
            }
        }
    }
}
