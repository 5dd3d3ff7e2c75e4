//! Integer operations on defined values. Overflow is found by computing again in a width that cannot overflow.

use super::value::low_word;
use super::{Scalar, Stop};
use kernmill_engine::{BinaryOp, Flags, Int, Intrinsic, Pool};
use std::cmp::{max_by, min_by};

type Operation = fn(&Int, &Int) -> Int;

fn widen(value: &Int, is_signed: bool) -> Int {
    let width = 2 * value.width() + 1;
    if is_signed { value.resize_signed(width) } else { value.resize(width) }
}

fn exact_result(operation: Operation, a: &Int, b: &Int, is_signed: bool) -> Int {
    operation(&widen(a, is_signed), &widen(b, is_signed))
}

fn overflows(operation: Operation, a: &Int, b: &Int, is_signed: bool) -> bool {
    exact_result(operation, a, b, is_signed) != widen(&operation(a, b), is_signed)
}

pub(super) fn promised(pool: &Pool, result: Int, is_broken: bool) -> Result<Scalar, Stop> {
    if is_broken { Scalar::broken_promise(pool) } else { Ok(Scalar::Int(result)) }
}

pub(super) fn binary(pool: &Pool, op: BinaryOp, flags: Flags, a: &Int, b: &Int) -> Result<Scalar, Stop> {
    let wrapping = |operation: Operation| {
        let breaks = |flag, is_signed| flags.contains(flag) && overflows(operation, a, b, is_signed);
        promised(pool, operation(a, b), breaks(Flags::NO_UNSIGNED_WRAP, false) || breaks(Flags::NO_SIGNED_WRAP, true))
    };
    match op {
        BinaryOp::Add => wrapping(Int::add),
        BinaryOp::Sub => wrapping(Int::sub),
        BinaryOp::Mul => wrapping(Int::mul),
        BinaryOp::And => Ok(Scalar::Int(a.and(b))),
        BinaryOp::Or => promised(pool, a.or(b), flags.contains(Flags::DISJOINT) && !a.and(b).is_zero()),
        BinaryOp::Xor => Ok(Scalar::Int(a.xor(b))),
        _ if op.is_shift() => shift(pool, op, flags, a, b),
        _ => divide(pool, op, flags, a, b),
    }
}

pub(super) fn shift_amount(amount: &Int, width: u32) -> Option<u32> {
    amount.to_u64().filter(|&amount| amount < width.into()).map(|amount| amount as u32)
}

pub(super) fn shifted(op: BinaryOp, value: &Int, amount: u32) -> Int {
    match op {
        BinaryOp::Shl => value.shl(amount),
        BinaryOp::LShr => value.lshr(amount),
        _ => value.ashr(amount),
    }
}

fn shift(pool: &Pool, op: BinaryOp, flags: Flags, value: &Int, amount: &Int) -> Result<Scalar, Stop> {
    let Some(amount) = shift_amount(amount, value.width()) else { return Ok(Scalar::poison(pool)) };
    let result = shifted(op, value, amount);
    let loses_bits = |flag, back| flags.contains(flag) && shifted(back, &result, amount) != *value;
    let is_broken = match op {
        BinaryOp::Shl => {
            loses_bits(Flags::NO_UNSIGNED_WRAP, BinaryOp::LShr) || loses_bits(Flags::NO_SIGNED_WRAP, BinaryOp::AShr)
        }
        _ => loses_bits(Flags::EXACT, BinaryOp::Shl),
    };
    promised(pool, result, is_broken)
}

pub(super) const BAD_DIVISION: Stop = Stop::Undefined("a division by zero, or one that overflows");

fn divide(pool: &Pool, op: BinaryOp, flags: Flags, a: &Int, b: &Int) -> Result<Scalar, Stop> {
    let (quotient, remainder) = match op {
        BinaryOp::UDiv | BinaryOp::URem => a.udiv(b).zip(a.urem(b)),
        _ if a.is_signed_min() && b.is_all_ones() => None,
        _ => a.sdiv(b).zip(a.srem(b)),
    }
    .ok_or(BAD_DIVISION)?;
    match op {
        BinaryOp::UDiv | BinaryOp::SDiv => {
            promised(pool, quotient, flags.contains(Flags::EXACT) && !remainder.is_zero())
        }
        BinaryOp::SMod if !remainder.is_zero() && a.is_negative() != b.is_negative() => {
            Ok(Scalar::Int(remainder.add(b)))
        }
        _ => Ok(Scalar::Int(remainder)),
    }
}

/// The result and the flag of an intrinsic that reports overflow, or `None` for any other intrinsic.
pub(super) fn overflow_operation(intrinsic: Intrinsic) -> Option<impl Fn(&Int, &Int) -> [Scalar; 2]> {
    let (operation, is_signed): (Operation, bool) = match intrinsic {
        Intrinsic::SAddOverflow => (Int::add, true),
        Intrinsic::UAddOverflow => (Int::add, false),
        Intrinsic::SSubOverflow => (Int::sub, true),
        Intrinsic::USubOverflow => (Int::sub, false),
        Intrinsic::SMulOverflow => (Int::mul, true),
        Intrinsic::UMulOverflow => (Int::mul, false),
        _ => return None,
    };
    Some(move |a: &Int, b: &Int| [Scalar::Int(operation(a, b)), Scalar::bool(overflows(operation, a, b, is_signed))])
}

fn saturating(operation: Operation, a: &Int, b: &Int, is_signed: bool) -> Int {
    let width = a.width();
    let (low, high) = match is_signed {
        true => (Int::signed_min(width), Int::signed_max(width)),
        false => (Int::zero(width), Int::all_ones(width)),
    };
    let at_least_low = max_by(exact_result(operation, a, b, is_signed), widen(&low, is_signed), Int::cmp_signed);
    min_by(at_least_low, widen(&high, is_signed), Int::cmp_signed).resize(width)
}

/// Reverses the order of the groups of `group` bits.
fn reversed(value: &Int, group: u32) -> Int {
    let width = value.width();
    let group_at = |index| value.lshr(index * group).resize(group).resize(width);
    (0..width / group).fold(Int::zero(width), |result, index| result.shl(group).or(&group_at(index)))
}

pub(super) fn intrinsic(pool: &Pool, intrinsic: Intrinsic, operands: &[&Int]) -> Result<Scalar, Stop> {
    use Intrinsic::*;
    let width = operands.first().map_or(1, |first| first.width());
    let order = if matches!(intrinsic, SMin | SMax | SClamp) { Int::cmp_signed } else { Int::cmp_unsigned };
    let (min, max) = (|a, b| min_by(a, b, order), |a, b| max_by(a, b, order));
    let count = |count: u32| Int::new(width, count.into());
    Ok(Scalar::Int(match (intrinsic, operands) {
        (SMin | UMin, &[a, b]) => min(a.clone(), b.clone()),
        (SMax | UMax, &[a, b]) => max(a.clone(), b.clone()),
        (SClamp | UClamp, &[_, low, high]) if order(low, high).is_gt() => return Ok(Scalar::poison(pool)),
        (SClamp | UClamp, &[value, low, high]) => min(max(value.clone(), low.clone()), high.clone()),
        (Abs, &[value, is_poison]) if value.is_signed_min() && is_poison.is_one() => return Ok(Scalar::poison(pool)),
        (Abs, &[value, ..]) => value.abs(),
        (SSign, &[value]) => Int::signed(width, value.cmp_signed(&Int::zero(width)) as i64),
        (SAddSat | UAddSat, &[a, b]) => saturating(Int::add, a, b, intrinsic == SAddSat),
        (SSubSat | USubSat, &[a, b]) => saturating(Int::sub, a, b, intrinsic == SSubSat),
        (CountOnes, &[value]) => count(value.count_ones()),
        (LeadingZeros | TrailingZeros, &[value, is_poison]) if value.is_zero() && is_poison.is_one() => {
            return Ok(Scalar::poison(pool));
        }
        (LeadingZeros, &[value, _]) => count(value.leading_zeros()),
        (TrailingZeros, &[value, _]) => count(value.trailing_zeros()),
        (ByteSwap, &[value]) => reversed(value, 8),
        (BitReverse, &[value]) => reversed(value, 1),
        (FunnelLeft | FunnelRight, &[high, low, amount]) => {
            let amount = amount.urem(&count(width)).map_or(0, |amount| low_word(&amount) as u32);
            let left = if intrinsic == FunnelLeft { amount } else { width - amount };
            high.shl(left).or(&low.lshr(width - left))
        }
        _ => return Err(Stop::Unsupported("this intrinsic")),
    }))
}
