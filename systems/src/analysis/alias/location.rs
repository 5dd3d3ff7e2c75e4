//! A run of bytes, and what its numbers alone tell.

use kernmill_engine::{Notes, entity};

entity! {
    /// A root pointer plus a sum of variable terms. Addresses with one base differ by a constant.
    pub struct Base = "base";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    No,
    May,
    /// They share some bytes, but not all.
    Partial,
    /// They are the same bytes.
    Must,
}

/// How much of an address may be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Precision {
    Exact,
    /// Only its bounds and its stride.
    InFrame,
    InObject,
}

/// Stands for an unknown size or bound. Known ones are smaller, so a sum of a few never overflows.
pub(super) const UNBOUNDED: i64 = 1 << 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryLocation {
    pub base: Base,
    /// In bytes from the base.
    pub offset: i64,
    pub(super) size: i64,
    /// The least and the greatest distance of the address from the start of its frame.
    pub(super) low: i64,
    pub(super) high: i64,
    /// That distance is `offset` plus a multiple of this.
    pub(super) stride: u32,
    pub(super) notes: Notes,
    pub(super) precision: Precision,
    pub(super) trusts_scopes: bool,
    /// Whether its object may have escaped by the time of the access that it is compared with.
    pub(super) may_have_escaped: bool,
}

const _: () = assert!(size_of::<Option<MemoryLocation>>() == 48);

impl MemoryLocation {
    pub(super) fn start_of(frame: Base) -> Self {
        Self {
            base: frame,
            offset: 0,
            size: UNBOUNDED,
            low: 0,
            high: 0,
            stride: 0,
            notes: Notes::NONE,
            precision: Precision::Exact,
            trusts_scopes: true,
            may_have_escaped: true,
        }
    }

    #[inline]
    pub(super) fn sized(self, size: Option<u64>) -> Self {
        Self { size: size.map_or(UNBOUNDED, |size| size.min(UNBOUNDED as u64) as i64), ..self }
    }

    pub(super) fn anywhere_in_object(self) -> Self {
        Self { precision: Precision::InObject, size: UNBOUNDED, ..self }
    }

    /// The same bytes, with no claim from alias scopes.
    pub fn without_scopes(self) -> Self {
        Self { trusts_scopes: false, ..self }
    }

    /// For comparing with an access that none of `Aliases::leaks` of its object can precede.
    pub fn before_any_leak(self) -> Self {
        Self { may_have_escaped: false, ..self }
    }

    /// In bytes.
    #[inline]
    pub fn size(&self) -> Option<u64> {
        (self.size < UNBOUNDED).then_some(self.size as u64)
    }

    /// Whether it starts at its base and offset, rather than somewhere near.
    #[inline]
    pub fn is_exact(&self) -> bool {
        self.precision == Precision::Exact
    }

    /// How many bytes after the other it starts, if that is known.
    #[inline]
    pub fn offset_from(&self, other: &Self) -> Option<i64> {
        (self.base == other.base && self.is_exact() && other.is_exact()).then(|| self.offset - other.offset)
    }

    /// Whether every byte of the other is known to be one of its own.
    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        self.size().is_some()
            && other.offset_from(self).is_some_and(|start| start >= 0 && start + other.size <= self.size)
    }

    #[inline]
    pub(super) fn overlap_by_offsets(&self, other: &Self) -> Option<Overlap> {
        if self.size == 0 || other.size == 0 {
            return Some(Overlap::No);
        }
        let distance = self.offset_from(other)?;
        Some(if distance >= other.size || -distance >= self.size {
            Overlap::No
        } else if self.size == UNBOUNDED || other.size == UNBOUNDED {
            Overlap::May
        } else if distance == 0 && self.size == other.size {
            Overlap::Must
        } else {
            Overlap::Partial
        })
    }

    /// Whether two locations of one frame are kept apart by their bounds, or lie at different places in each stride.
    pub(super) fn misses_in_frame(&self, other: &Self) -> bool {
        if self.precision.max(other.precision) == Precision::InObject {
            return false;
        }
        let ends_before = |first: &Self, second: &Self| {
            first.high < UNBOUNDED && first.size < UNBOUNDED && first.high + first.size <= second.low
        };
        let period = i64::from(gcd(self.stride, other.stride));
        let interleaves = || {
            let distance = (self.offset - other.offset).rem_euclid(period);
            distance >= other.size && period - distance >= self.size
        };
        ends_before(self, other) || ends_before(other, self) || (period >= self.size + other.size && interleaves())
    }
}

#[inline]
pub(super) fn gcd(mut first: u32, mut second: u32) -> u32 {
    while first != 0 && first != second {
        (first, second) = (second % first, first);
    }
    second
}
