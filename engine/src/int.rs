//! Two's complement integers of any width. Both operands of an operation have the same width, and results wrap.

use num_bigint::{BigInt, BigUint, Sign};
use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int {
    width: u32,
    bits: Bits,
}

/// Widths up to 64 are always `Narrow`, and bits past the width are always zero, so equal values compare equal.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Bits {
    Narrow(u64),
    Wide(Box<BigUint>),
}

fn low_mask(width: u32) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

impl Int {
    /// The low `width` bits of the value, zero-extended if the width is greater.
    #[inline]
    pub fn new(width: u32, value: u64) -> Self {
        match width {
            0..64 => Self { width, bits: Bits::Narrow(value & ((1 << width) - 1)) },
            64 => Self { width, bits: Bits::Narrow(value) },
            _ => Self { width, bits: Bits::Wide(Box::new(value.into())) },
        }
    }

    #[inline]
    pub fn signed(width: u32, value: i64) -> Self {
        if width <= 64 { Self::new(width, value as u64) } else { Self::from_signed_big(width, value.into()) }
    }

    pub fn from_u128(width: u32, value: u128) -> Self {
        if width <= 64 { Self::new(width, value as u64) } else { Self::from_big(width, value.into()) }
    }

    /// Reads digits in the given radix, with an optional minus sign.
    pub fn parse(width: u32, digits: &[u8], radix: u32) -> Option<Self> {
        Some(Self::from_signed_big(width, BigInt::parse_bytes(digits, radix)?))
    }

    fn from_big(width: u32, value: BigUint) -> Self {
        if width <= 64 {
            return Self::new(width, value.iter_u64_digits().next().unwrap_or(0));
        }
        let value = if value.bits() > width.into() { value & low_mask(width) } else { value };
        Self { width, bits: Bits::Wide(Box::new(value)) }
    }

    fn from_signed_big(width: u32, value: BigInt) -> Self {
        let (sign, magnitude) = value.into_parts();
        let magnitude = Self::from_big(width, magnitude);
        if sign == Sign::Minus { magnitude.neg() } else { magnitude }
    }

    fn big(&self) -> BigUint {
        match &self.bits {
            Bits::Narrow(bits) => (*bits).into(),
            Bits::Wide(bits) => (**bits).clone(),
        }
    }

    fn signed_big(&self) -> BigInt {
        if self.is_negative() { -BigInt::from(self.neg().big()) } else { self.big().into() }
    }

    pub fn zero(width: u32) -> Self {
        Self::new(width, 0)
    }

    pub fn one(width: u32) -> Self {
        Self::new(width, 1)
    }

    pub fn all_ones(width: u32) -> Self {
        Self::signed(width, -1)
    }

    pub fn signed_min(width: u32) -> Self {
        Self::one(width).shl(width - 1)
    }

    pub fn signed_max(width: u32) -> Self {
        Self::signed_min(width).not()
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The unsigned value, if it fits.
    #[inline]
    pub fn to_u64(&self) -> Option<u64> {
        match &self.bits {
            Bits::Narrow(bits) => Some(*bits),
            Bits::Wide(bits) => u64::try_from(&**bits).ok(),
        }
    }

    /// The signed value, if it fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match self.bits {
            Bits::Narrow(bits) => Some((bits << (64 - self.width)) as i64 >> (64 - self.width)),
            Bits::Wide(_) => i64::try_from(self.signed_big()).ok(),
        }
    }

    /// The unsigned value, if it fits.
    pub fn to_u128(&self) -> Option<u128> {
        match &self.bits {
            Bits::Narrow(bits) => Some((*bits).into()),
            Bits::Wide(bits) => u128::try_from(&**bits).ok(),
        }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.to_u64() == Some(0)
    }

    #[inline]
    pub fn is_one(&self) -> bool {
        self.to_u64() == Some(1)
    }

    #[inline]
    pub fn is_all_ones(&self) -> bool {
        self.to_i64() == Some(-1)
    }

    #[inline]
    pub fn is_negative(&self) -> bool {
        self.bit(self.width - 1)
    }

    pub fn is_signed_min(&self) -> bool {
        self.trailing_zeros() == self.width - 1
    }

    #[inline]
    pub fn bit(&self, index: u32) -> bool {
        match &self.bits {
            Bits::Narrow(bits) => bits.unbounded_shr(index) & 1 != 0,
            Bits::Wide(bits) => bits.bit(index.into()),
        }
    }

    pub fn count_ones(&self) -> u32 {
        match &self.bits {
            Bits::Narrow(bits) => bits.count_ones(),
            Bits::Wide(bits) => bits.count_ones() as u32,
        }
    }

    pub fn leading_zeros(&self) -> u32 {
        match &self.bits {
            Bits::Narrow(bits) => bits.leading_zeros() - (64 - self.width),
            Bits::Wide(bits) => self.width - bits.bits() as u32,
        }
    }

    pub fn trailing_zeros(&self) -> u32 {
        match &self.bits {
            Bits::Narrow(bits) => bits.trailing_zeros().min(self.width),
            Bits::Wide(bits) => bits.trailing_zeros().map_or(self.width, |zeros| zeros as u32),
        }
    }

    #[inline]
    fn combine(&self, other: &Self, narrow: fn(u64, u64) -> u64, wide: fn(BigUint, BigUint) -> BigUint) -> Self {
        debug_assert_eq!(self.width, other.width);
        match (&self.bits, &other.bits) {
            (Bits::Narrow(a), Bits::Narrow(b)) => Self::new(self.width, narrow(*a, *b)),
            _ => Self::from_big(self.width, wide(self.big(), other.big())),
        }
    }

    #[inline]
    pub fn add(&self, other: &Self) -> Self {
        self.combine(other, u64::wrapping_add, |a, b| a + b)
    }

    #[inline]
    pub fn sub(&self, other: &Self) -> Self {
        self.add(&other.neg())
    }

    #[inline]
    pub fn mul(&self, other: &Self) -> Self {
        self.combine(other, u64::wrapping_mul, |a, b| a * b)
    }

    #[inline]
    pub fn and(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b, |a, b| a & b)
    }

    #[inline]
    pub fn or(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b, |a, b| a | b)
    }

    #[inline]
    pub fn xor(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a ^ b, |a, b| a ^ b)
    }

    #[inline]
    pub fn not(&self) -> Self {
        match &self.bits {
            Bits::Narrow(bits) => Self::new(self.width, !bits),
            Bits::Wide(bits) => Self::from_big(self.width, low_mask(self.width) ^ &**bits),
        }
    }

    #[inline]
    pub fn neg(&self) -> Self {
        self.not().add(&Self::one(self.width))
    }

    /// The magnitude, read as unsigned: the signed minimum stays as it is.
    pub fn abs(&self) -> Self {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    /// `None` for a zero divisor, as for the other divisions.
    pub fn udiv(&self, divisor: &Self) -> Option<Self> {
        (!divisor.is_zero()).then(|| self.combine(divisor, |a, b| a / b, |a, b| a / b))
    }

    pub fn urem(&self, divisor: &Self) -> Option<Self> {
        (!divisor.is_zero()).then(|| self.combine(divisor, |a, b| a % b, |a, b| a % b))
    }

    /// Rounds toward zero. The signed minimum over -1 wraps.
    pub fn sdiv(&self, divisor: &Self) -> Option<Self> {
        let quotient = self.abs().udiv(&divisor.abs())?;
        Some(if self.is_negative() == divisor.is_negative() { quotient } else { quotient.neg() })
    }

    /// Takes the dividend's sign.
    pub fn srem(&self, divisor: &Self) -> Option<Self> {
        let remainder = self.abs().urem(&divisor.abs())?;
        Some(if self.is_negative() { remainder.neg() } else { remainder })
    }

    /// Any amount is allowed, as for the other shifts: bits shifted past the width are lost.
    pub fn shl(&self, amount: u32) -> Self {
        match &self.bits {
            Bits::Narrow(bits) => Self::new(self.width, bits.unbounded_shl(amount)),
            Bits::Wide(bits) => Self::from_big(self.width, &**bits << amount.min(self.width)),
        }
    }

    pub fn lshr(&self, amount: u32) -> Self {
        match &self.bits {
            Bits::Narrow(bits) => Self::new(self.width, bits.unbounded_shr(amount)),
            Bits::Wide(bits) => Self::from_big(self.width, &**bits >> amount),
        }
    }

    pub fn ashr(&self, amount: u32) -> Self {
        if self.is_negative() { self.not().lshr(amount).not() } else { self.lshr(amount) }
    }

    /// Zero-extends or truncates.
    #[inline]
    pub fn resize(&self, width: u32) -> Self {
        match &self.bits {
            Bits::Narrow(bits) => Self::new(width, *bits),
            Bits::Wide(_) => Self::from_big(width, self.big()),
        }
    }

    /// Sign-extends or truncates.
    #[inline]
    pub fn resize_signed(&self, width: u32) -> Self {
        if self.is_negative() { self.not().resize(width).not() } else { self.resize(width) }
    }

    #[inline]
    pub fn cmp_unsigned(&self, other: &Self) -> Ordering {
        match (&self.bits, &other.bits) {
            (Bits::Narrow(a), Bits::Narrow(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }

    #[inline]
    pub fn cmp_signed(&self, other: &Self) -> Ordering {
        other.is_negative().cmp(&self.is_negative()).then_with(|| self.cmp_unsigned(other))
    }

    pub fn unsigned_decimal(&self) -> String {
        self.big().to_string()
    }
}

/// Prints the signed value.
impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_i64() {
            Some(value) => value.fmt(f),
            None => self.signed_big().fmt(f),
        }
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{} {self}", self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_and_wide_arithmetic_match_the_machine() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let width = [1, 7, 32, 63, 64, 65, 100, 128][rng.usize(..8)];
            let wrap = |value: i128| value << (128 - width) >> (128 - width);
            let int = |value: i128| Int::from_u128(width, value as u128);
            let (a, b) = (wrap(rng.i128(..) >> rng.u32(..128)), wrap(rng.i128(..) >> rng.u32(..128)));
            let amount = rng.u32(..width);
            assert_eq!(int(a).sub(&int(b)), int(a.wrapping_sub(b)));
            assert_eq!(int(a).mul(&int(b)), int(a.wrapping_mul(b)));
            assert_eq!(int(a).sdiv(&int(b)), (b != 0).then(|| int(a.wrapping_div(b))));
            assert_eq!(int(a).srem(&int(b)), (b != 0).then(|| int(a.wrapping_rem(b))));
            assert_eq!(int(a).ashr(amount), int(a >> amount));
            assert_eq!(int(a).shl(amount), int(a << amount));
            assert_eq!(int(a).cmp_signed(&int(b)), a.cmp(&b));
            assert_eq!(int(a).resize_signed(128).to_u128(), Some(a as u128));
            assert_eq!(int(a).to_string(), a.to_string());
            assert_eq!(Int::parse(width, a.to_string().as_bytes(), 10), Some(int(a)));
        }
    }
}
