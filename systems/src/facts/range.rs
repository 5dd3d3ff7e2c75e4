//! Intervals of integers of up to 64 bits. One interval may wrap around, so it serves both signs.

use kernmill_engine::IntPredicate;

/// How bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// All the bits of a width from 1 to 64.
#[inline]
pub fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

impl Sign {
    pub fn of(predicate: IntPredicate) -> Self {
        if predicate.is_signed() { Self::Signed } else { Self::Unsigned }
    }

    #[inline]
    pub fn limits(self, width: u32) -> Bounds {
        let least = if self == Self::Signed { -(1 << (width - 1)) } else { 0 };
        Bounds { least, greatest: least + i128::from(mask(width)) }
    }

    #[inline]
    pub fn read(self, width: u32, bits: u64) -> i128 {
        match self {
            Self::Unsigned => (bits & mask(width)).into(),
            Self::Signed => ((bits << (64 - width)) as i64 >> (64 - width)).into(),
        }
    }
}

/// Whole numbers that do not wrap. Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub least: i128,
    pub greatest: i128,
}

impl Bounds {
    pub fn contains(self, other: Self) -> bool {
        self.least <= other.least && other.greatest <= self.greatest
    }

    pub fn negated(self) -> Self {
        Self { least: -self.greatest, greatest: -self.least }
    }

    fn times(self, other: Self) -> Option<Self> {
        let by = |x: i128| Some([x.checked_mul(other.least)?, x.checked_mul(other.greatest)?]);
        let corners = [by(self.least)?, by(self.greatest)?];
        Some(Self { least: *corners.as_flattened().iter().min()?, greatest: *corners.as_flattened().iter().max()? })
    }
}

/// The values from `start` to `start + span`, wrapping at the width. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    start: u64,
    span: u64,
    width: u32,
}

impl Range {
    #[inline]
    pub fn full(width: u32) -> Self {
        Self { start: 0, span: mask(width), width }
    }

    #[inline]
    pub fn exactly(width: u32, value: u64) -> Self {
        Self { start: value & mask(width), span: 0, width }
    }

    /// What the numbers from `least` to `greatest` wrap to.
    #[inline]
    pub fn between(width: u32, least: i128, greatest: i128) -> Self {
        match greatest.checked_sub(least).and_then(|span| u64::try_from(span).ok()) {
            Some(span) if span < mask(width) => Self { start: least as u64 & mask(width), span, width },
            _ => Self::full(width),
        }
    }

    /// From `first` up to `last`, through zero if need be.
    pub fn wrapping(width: u32, first: u64, last: u64) -> Self {
        Self::between(width, 0, (last.wrapping_sub(first) & mask(width)).into()).shifted(first)
    }

    /// The values `x` for which `x predicate y` can hold with some `y` in this range, or all if there are none.
    pub fn allowed_by(self, predicate: IntPredicate) -> Self {
        use IntPredicate::*;
        let sign = Sign::of(predicate);
        let (limits, bounds) = (sign.limits(self.width), self.bounds(sign));
        match predicate {
            Eq => self,
            Ne if self.span == 0 => Self::wrapping(self.width, self.start.wrapping_add(1), self.start.wrapping_sub(1)),
            Ne => Self::full(self.width),
            Ult | Slt => Self::between(self.width, limits.least, bounds.greatest - 1),
            Ule | Sle => Self::between(self.width, limits.least, bounds.greatest),
            Ugt | Sgt => Self::between(self.width, bounds.least + 1, limits.greatest),
            Uge | Sge => Self::between(self.width, bounds.least, limits.greatest),
        }
    }

    #[inline]
    pub fn bounds(self, sign: Sign) -> Bounds {
        let (least, limits) = (sign.read(self.width, self.start), sign.limits(self.width));
        let greatest = least + i128::from(self.span);
        if greatest <= limits.greatest { Bounds { least, greatest } } else { limits }
    }

    pub fn greatest(self) -> u64 {
        self.bounds(Sign::Unsigned).greatest as u64
    }

    pub fn is_non_negative(self) -> bool {
        self.bounds(Sign::Signed).least >= 0
    }

    pub fn contains(self, value: u64) -> bool {
        value.wrapping_sub(self.start) & mask(self.width) <= self.span
    }

    #[inline]
    pub fn shifted(self, offset: u64) -> Self {
        self.plus(Self::exactly(self.width, offset))
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        let start = i128::from(self.start.wrapping_add(other.start));
        Self::between(self.width, start, start + i128::from(self.span) + i128::from(other.span))
    }

    #[inline]
    pub fn scaled(self, factor: u64) -> Self {
        let signed = Sign::Signed.read(self.width, factor);
        let first = if signed < 0 { self.start.wrapping_add(self.span) } else { self.start };
        Self::between(self.width, 0, i128::from(self.span) * signed.abs()).shifted(first.wrapping_mul(factor))
    }

    pub fn times(self, other: Self) -> Self {
        let read_as = |sign| match self.bounds(sign).times(other.bounds(sign)) {
            Some(Bounds { least, greatest }) => Self::between(self.width, least, greatest),
            None => Self::full(self.width),
        };
        read_as(Sign::Unsigned).meet(read_as(Sign::Signed))
    }

    /// Truncates, or extends by that sign.
    pub fn resized(self, sign: Sign, width: u32) -> Self {
        if width <= self.width {
            return Self::between(width, 0, self.span.into()).shifted(self.start);
        }
        let Bounds { least, greatest } = self.bounds(sign);
        Self::between(width, least, greatest)
    }

    /// A range with all that is in both.
    pub fn meet(self, other: Self) -> Self {
        let (size, span) = (i128::from(mask(self.width)) + 1, i128::from(self.span));
        let first = i128::from(other.start.wrapping_sub(self.start) & mask(self.width));
        let last = first + i128::from(other.span);
        match (first <= span, last >= size) {
            (true, false) => Self::between(self.width, first, last.min(span)).shifted(self.start),
            (false, true) => Self::between(self.width, 0, (last - size).min(span)).shifted(self.start),
            _ if other.span < self.span => other,
            _ => self,
        }
    }

    /// What `x predicate bound` is, if that is the same for every `x` in the range.
    #[inline]
    pub fn decides(self, predicate: IntPredicate, bound: u64) -> Option<bool> {
        let bound = Self::exactly(self.width, bound);
        if self.always(predicate, bound) {
            Some(true)
        } else {
            self.always(predicate.negated(), bound).then_some(false)
        }
    }

    /// Whether the predicate holds between every value here and every value there.
    pub fn always(self, predicate: IntPredicate, other: Self) -> bool {
        use IntPredicate::*;
        let (ours, theirs) = (self.bounds(Sign::of(predicate)), other.bounds(Sign::of(predicate)));
        match predicate {
            Eq => self.span == 0 && self == other,
            Ne => !self.contains(other.start) && !other.contains(self.start),
            Ult | Slt => ours.greatest < theirs.least,
            Ule | Sle => ours.greatest <= theirs.least,
            Ugt | Sgt => ours.least > theirs.greatest,
            Uge | Sge => ours.least >= theirs.greatest,
        }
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
            let range = Range::wrapping(3, first, last);
            for predicate in [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge] {
                let holds = |step| predicate.holds(&Int::new(3, first + step), &Int::new(3, bound));
                let agreed = (0..=range.span).all(|step| holds(step) == holds(0)).then(|| holds(0));
                assert_eq!(range.decides(predicate, bound), agreed, "{range:?} {predicate:?} {bound}");
            }
        }
    }

    #[test]
    fn every_operation_covers_what_its_members_give() {
        let ranges = || (0..64).map(|bits| Range::wrapping(3, bits & 7, bits >> 3));
        let members = |range: Range| (0..8).filter(move |&value| range.contains(value));
        for (a, b) in ranges().flat_map(|a| ranges().map(move |b| (a, b))) {
            for (x, y) in members(a).flat_map(|x| members(b).map(move |y| (x, y))) {
                assert!(a.plus(b).contains(x + y) && a.times(b).contains(x * y) && a.scaled(y).contains(x * y));
                assert!(x != y || a.meet(b).contains(x));
                assert!(a.resized(Sign::Signed, 5).contains(Sign::Signed.read(3, x) as u64));
                assert!(a.resized(Sign::Unsigned, 2).contains(x));
                for predicate in [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge] {
                    let holds = predicate.holds(&Int::new(3, x), &Int::new(3, y));
                    assert!(if holds { b.allowed_by(predicate).contains(x) } else { !a.always(predicate, b) });
                }
            }
        }
    }
}
