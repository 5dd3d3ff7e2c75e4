//! Float constants of up to 64 bits, and their arithmetic, rounded to nearest.
//!
//! All is computed in `f64`. That has more than twice the digits of any narrower format, so rounding a sum, product or
//! quotient a second time gives what rounding once would. No NaN is ever made, as its bits would depend on the machine.

use half::{bf16, f16};
use kernmill_engine::{BinaryOp, Const, ConstKind, FloatKind, FunctionTraits, Int, Pool, Type, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Real {
    pub value: f64,
    pub kind: FloatKind,
}

impl Real {
    /// A float constant, or the one in every lane.
    pub fn of(pool: &Pool, value: Value) -> Option<Self> {
        let constant = value.as_const()?;
        let kind = pool.float_kind(pool.scalar_of(pool.const_type(constant)))?;
        let bits = match pool.const_kind(constant) {
            ConstKind::Zero => 0,
            ConstKind::Float(bits) => bits.to_u64()?,
            ConstKind::Splat(lane) => return Self::of(pool, (*lane).into()),
            _ => return None,
        };
        let value = match kind {
            FloatKind::Half => f16::from_bits(bits as u16).to_f64(),
            FloatKind::BFloat => bf16::from_bits(bits as u16).to_f64(),
            FloatKind::Single => f32::from_bits(bits as u32).into(),
            FloatKind::Double => f64::from_bits(bits),
            _ => return None,
        };
        Some(Self { value, kind })
    }

    /// The nearest value of that format.
    pub fn rounded(kind: FloatKind, value: f64) -> Option<Self> {
        let value = match kind {
            FloatKind::Half => f16::from_f32(round_to_odd(value)).to_f64(),
            FloatKind::BFloat => bf16::from_f32(round_to_odd(value)).to_f64(),
            FloatKind::Single => f64::from(value as f32),
            FloatKind::Double => value,
            _ => return None,
        };
        Some(Self { value, kind })
    }

    /// The constant of that scalar type, unless this is a NaN.
    pub fn intern(self, pool: &mut Pool, ty: Type) -> Option<Const> {
        let bits = match self.kind {
            FloatKind::Half => f16::from_f32(self.value as f32).to_bits().into(),
            FloatKind::BFloat => bf16::from_f32(self.value as f32).to_bits().into(),
            FloatKind::Single => (self.value as f32).to_bits().into(),
            _ => self.value.to_bits(),
        };
        (!self.value.is_nan()).then(|| pool.intern_const(ty, ConstKind::Float(Int::new(self.kind.bits(), bits))))
    }

    /// Whether it is exactly this number, zeros of either sign being different.
    pub fn is(self, value: f64) -> bool {
        self.value.to_bits() == value.to_bits()
    }

    /// Whether operations in a function with these traits take it and give it as it is.
    pub fn is_usable(self, traits: FunctionTraits) -> bool {
        let least_normal = match self.kind {
            FloatKind::Half => f16::MIN_POSITIVE.to_f64(),
            FloatKind::Double => f64::MIN_POSITIVE,
            _ => f32::MIN_POSITIVE.into(),
        };
        // The least normal number may have been rounded up from a denormal one.
        let may_flush = self.value != 0.0 && self.value.abs() <= least_normal;
        !(traits.contains(FunctionTraits::STRICT_FLOATS)
            || (may_flush && traits.contains(FunctionTraits::FLUSHES_DENORMALS)))
    }

    /// The result of an operation, unless a function with these traits might get another. `is_exact` tells whether
    /// `value` is the true result.
    pub fn result(kind: FloatKind, value: f64, is_exact: bool, traits: FunctionTraits) -> Option<Self> {
        let result = Self::rounded(kind, value)?;
        let rounds_alike = (is_exact && result.value == value) || !traits.contains(FunctionTraits::ROUNDS_TOWARD_ZERO);
        (rounds_alike && result.is_usable(traits)).then_some(result)
    }

    pub fn combine(self, op: BinaryOp, other: Self, traits: FunctionTraits) -> Option<Self> {
        let (a, b) = (self.value, if op == BinaryOp::FSub { -other.value } else { other.value });
        let (value, is_exact) = match op {
            BinaryOp::FAdd | BinaryOp::FSub => (a + b, a + b - a == b && a + b - b == a),
            BinaryOp::FMul => (a * b, a.mul_add(b, -(a * b)) == 0.0),
            BinaryOp::FDiv => (a / b, (a / b).mul_add(b, -a) == 0.0),
            BinaryOp::FRem => (a % b, true),
            _ => return None,
        };
        // Among tiny numbers the error itself could vanish.
        let is_exact = is_exact && [a, b].iter().all(|x| *x == 0.0 || x.abs() > 1e-100);
        Self::result(self.kind, value, is_exact, traits).filter(|_| self.is_usable(traits) && other.is_usable(traits))
    }
}

/// Of the two neighbours of an inexact value, the one whose last bit is set. Rounding that again to far fewer digits
/// gives what rounding once would, which going through the nearest `f32` does not.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    match f64::from(nearest).partial_cmp(&value) {
        Some(std::cmp::Ordering::Less) if nearest.to_bits() & 1 == 0 => nearest.next_up(),
        Some(std::cmp::Ordering::Greater) if nearest.to_bits() & 1 == 0 => nearest.next_down(),
        _ => nearest,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_is_rounded_to_a_half_only_once() {
        for bits in 0..f16::MAX.to_bits() {
            let [low, high] = [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f64());
            let rounded = |value| Real::rounded(FloatKind::Half, value).map(|real| real.value);
            let middle = (low + high) / 2.0;
            assert_eq!(rounded(middle.next_down()), Some(low));
            assert_eq!(rounded(middle), Some(if bits % 2 == 0 { low } else { high }));
            assert_eq!(rounded(-middle.next_up()), Some(-high));
        }
    }
}
