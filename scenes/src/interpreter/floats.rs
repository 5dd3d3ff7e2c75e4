//! Half, single and double floats. All are computed as doubles, which have enough bits that rounding the sum, product
//! or quotient of two narrower floats a second time changes nothing.

use super::{Scalar, Stop};
use half::f16;
use kernmill_engine::{BinaryOp, Flags, FloatKind, FloatPredicate, Int, Intrinsic, Pool};
use std::cmp::Ordering;

const OTHER_FORMAT: Stop = Stop::Unsupported("this float format");

pub(super) fn read(scalar: &Scalar) -> Result<f64, Stop> {
    let Scalar::Float(kind, bits) = scalar else { return Err(OTHER_FORMAT) };
    match (kind, bits.to_u64()) {
        (FloatKind::Half, Some(bits)) => Ok(f16::from_bits(bits as u16).to_f64()),
        (FloatKind::Single, Some(bits)) => Ok(f32::from_bits(bits as u32).into()),
        (FloatKind::Double, Some(bits)) => Ok(f64::from_bits(bits)),
        _ => Err(OTHER_FORMAT),
    }
}

/// Rounds to nearest, and gives one NaN for all.
pub(super) fn round(kind: FloatKind, value: f64) -> Result<Scalar, Stop> {
    let value = if value.is_nan() { f64::NAN } else { value };
    let bits = match kind {
        FloatKind::Half => f16::from_f32(round_to_odd(value)).to_bits().into(),
        FloatKind::Single => (value as f32).to_bits().into(),
        FloatKind::Double => value.to_bits(),
        _ => return Err(OTHER_FORMAT),
    };
    Ok(Scalar::Float(kind, Int::new(kind.bits(), bits)))
}

/// Truncates and marks an inexact result in its last bit, so that a second rounding is right.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if !nearest.is_finite() || f64::from(nearest) == value {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs())) | 1)
}

/// Whether the flags rule out this operand or result.
pub(super) fn is_excluded(flags: Flags, scalar: &Scalar) -> bool {
    read(scalar).is_ok_and(|value| {
        (flags.contains(Flags::NO_NANS) && value.is_nan())
            || (flags.contains(Flags::NO_INFINITIES) && value.is_infinite())
    })
}

pub(super) fn binary(pool: &Pool, op: BinaryOp, kind: FloatKind, a: f64, b: f64) -> Result<Scalar, Stop> {
    let result = match op {
        BinaryOp::FAdd => a + b,
        BinaryOp::FSub => a - b,
        BinaryOp::FMul => a * b,
        BinaryOp::FDiv => a / b,
        _ if b == 0.0 && !pool.target().has_poison => return Ok(Scalar::Undef),
        BinaryOp::FMod if a % b == 0.0 => 0f64.copysign(b),
        BinaryOp::FMod if (a < 0.0) != (b < 0.0) => a % b + b,
        _ => a % b,
    };
    round(kind, result)
}

pub(super) fn compare(predicate: FloatPredicate, a: f64, b: f64) -> bool {
    predicate.contains(match a.partial_cmp(&b) {
        Some(Ordering::Less) => FloatPredicate::LESS,
        Some(Ordering::Equal) => FloatPredicate::EQUAL,
        Some(Ordering::Greater) => FloatPredicate::GREATER,
        None => FloatPredicate::UNORDERED,
    })
}

/// Sets the sign bit and leaves the others alone, even those of a NaN.
pub(super) fn with_sign(scalar: &Scalar, sign: impl FnOnce(bool) -> bool) -> Result<Scalar, Stop> {
    match scalar {
        Scalar::Float(kind, bits) if *kind != FloatKind::DoubleDouble => {
            let flips = sign(bits.is_negative()) != bits.is_negative();
            Ok(Scalar::Float(*kind, if flips { bits.xor(&Int::signed_min(bits.width())) } else { bits.clone() }))
        }
        _ => Err(OTHER_FORMAT),
    }
}

pub(super) fn from_int(kind: FloatKind, value: &Int, is_signed: bool) -> Result<Scalar, Stop> {
    let is_negative = is_signed && value.is_negative();
    let magnitude = if is_negative { value.neg() } else { value.clone() };
    let magnitude = magnitude.to_u128().ok_or(Stop::Unsupported("converting so wide an integer"))?;
    let rounded = if kind == FloatKind::Single { (magnitude as f32).into() } else { magnitude as f64 };
    round(kind, if is_negative { -rounded } else { rounded })
}

pub(super) fn to_int(pool: &Pool, width: u32, value: f64, is_signed: bool) -> Result<Scalar, Stop> {
    if width > 128 {
        return Err(Stop::Unsupported("converting to so wide an integer"));
    }
    let (whole, limit) = (value.trunc(), 2f64.powi(width as i32 - i32::from(is_signed)));
    if !(if is_signed { -limit } else { 0.0 }..limit).contains(&whole) {
        return Scalar::broken_promise(pool);
    }
    Ok(Scalar::Int(Int::from_u128(width, if is_signed { whole as i128 as u128 } else { whole as u128 })))
}

/// The lesser or the greater, where all the functions that share the intrinsic agree on it.
fn extreme(a: f64, b: f64, wanted: Ordering) -> Result<f64, Stop> {
    match a.partial_cmp(&b) {
        Some(order) if order.is_ne() || a.to_bits() == b.to_bits() => Ok(if order == wanted { a } else { b }),
        _ => Err(Stop::Unsupported("the minimum or maximum of a NaN or of two different zeros")),
    }
}

pub(super) fn intrinsic(pool: &Pool, op: Intrinsic, kind: FloatKind, operands: &[&Scalar]) -> Result<Scalar, Stop> {
    use Intrinsic::*;
    let operand = |index: usize| read(operands[index]);
    let result = match (op, operands) {
        (FAbs, [value]) => return with_sign(value, |_| false),
        (CopySign, [value, Scalar::Float(_, sign)]) => return with_sign(value, |_| sign.is_negative()),
        (FSign, _) => operand(0)?.partial_cmp(&0.0).map_or(f64::NAN, |order| f64::from(order as i8)),
        (Floor, _) => operand(0)?.floor(),
        (Ceil, _) => operand(0)?.ceil(),
        (FTrunc, _) => operand(0)?.trunc(),
        (RoundEven, _) => operand(0)?.round_ties_even(),
        (FMin, _) => extreme(operand(0)?, operand(1)?, Ordering::Less)?,
        (FMax, _) => extreme(operand(0)?, operand(1)?, Ordering::Greater)?,
        (FClamp, _) if operand(1)? > operand(2)? => return Ok(Scalar::poison(pool)),
        (FClamp, _) => extreme(extreme(operand(0)?, operand(1)?, Ordering::Greater)?, operand(2)?, Ordering::Less)?,
        (VectorTimesScalar, _) => operand(0)? * operand(1)?,
        _ => return Err(Stop::Unsupported("this intrinsic")),
    };
    round(kind, result)
}
