//! Operations on constants. Vectors are folded lane by lane.

use super::bytes::from_bytes;
use super::real::Real;
use kernmill_engine::{
    BinaryOp, CastOp, Const, ConstKind, FloatKind, FloatPredicate, Function, FunctionTraits, Int, Intrinsic, Op, Pool,
    Type, TypeKind, UnaryOp,
};
use smallvec::SmallVec;

/// The most parts of a constant that is made for one instruction, so that a chain of them stays linear.
pub(super) const MOST_PARTS: u64 = 64;

/// What folding may assume.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub floats: FunctionTraits,
    /// Whether remainders of negative numbers are defined.
    pub folds_negative_remainders: bool,
    pub trusts_undef: bool,
}

impl Policy {
    pub fn of(function: &Function, trusts_undef: bool) -> Self {
        Self {
            floats: function.traits(),
            folds_negative_remainders: function.pool.target().defines_negative_remainders,
            trusts_undef,
        }
    }
}

/// The value of an operation that works lane by lane, or of a bitcast.
pub(super) fn fold(pool: &mut Pool, policy: Policy, op: Op, ty: Type, operands: &[Const]) -> Option<Const> {
    use Intrinsic::*;
    match (op, operands) {
        (Op::Cast(CastOp::Bitcast), &[value]) => {
            let is_number =
                |ty| matches!(pool.type_kind(pool.scalar_of(ty)), TypeKind::Int { .. } | TypeKind::Float(_));
            let is_open = pool.is_undefined(value) && !(policy.trusts_undef && pool.target().has_poison);
            (is_number(ty) && is_number(pool.const_type(value)) && !is_open).then(|| from_bytes(pool, value, 0, ty))?
        }
        (Op::Intrinsic(intrinsic @ (All | Any)), &[votes]) => {
            let (count, deciding) = (pool.part_count(pool.const_type(votes))?, Const::of_bool(intrinsic == Any));
            let votes: SmallVec<[Const; 4]> =
                (0..count.min(MOST_PARTS)).filter_map(|i| pool.const_part(votes, i)).collect();
            let other = Const::of_bool(intrinsic == All);
            let is_unanimous = votes.len() as u64 == count && votes.iter().all(|&vote| vote == other);
            if votes.contains(&deciding) { Some(deciding) } else { is_unanimous.then_some(other) }
        }
        (Op::Intrinsic(CopyLogical), &[value]) => pool.is_zero(value).then(|| pool.zero(ty)),
        (Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) | Op::Select | Op::Intrinsic(_), _) => {
            fold_lanes(pool, policy, op, ty, operands)
        }
        _ => None,
    }
}

fn fold_lanes(pool: &mut Pool, policy: Policy, op: Op, ty: Type, operands: &[Const]) -> Option<Const> {
    let TypeKind::Vector { element, .. } = *pool.type_kind(ty) else {
        return fold_scalar(pool, policy, op, ty, operands);
    };
    let mut lanes = SmallVec::<[Const; 4]>::new();
    for lane in 0..pool.part_count(ty).filter(|&count| count <= MOST_PARTS)? {
        let mut lane_of = |operand: Const| match pool.type_kind(pool.const_type(operand)) {
            TypeKind::Vector { .. } => pool.const_part(operand, lane),
            _ => Some(operand),
        };
        let scalars: SmallVec<[Const; 4]> = operands.iter().map(|&operand| lane_of(operand)).collect::<Option<_>>()?;
        lanes.push(fold_scalar(pool, policy, op, element, &scalars)?);
    }
    Some(pool.composite(ty, &lanes))
}

fn fold_scalar(pool: &mut Pool, policy: Policy, op: Op, ty: Type, operands: &[Const]) -> Option<Const> {
    let is_poison = |&operand: &Const| *pool.const_kind(operand) == ConstKind::Poison;
    match (op, operands) {
        (Op::Select, &[condition, yes, no]) => Some(if pool.as_int(condition)?.is_zero() { no } else { yes }),
        (Op::Intrinsic(_), _) if ty == Type::VOID => None,
        (Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_), _)
            if operands.iter().any(is_poison) =>
        {
            Some(pool.poison(ty))
        }
        (Op::Cast(op), &[value]) => cast(pool, policy, op, ty, value),
        (_, &[first, ..]) if pool.float_kind(pool.const_type(first)).is_some() => {
            floats(pool, policy, op, ty, operands)
        }
        _ => {
            let mut ints = SmallVec::<[Int; 3]>::new();
            for &operand in operands {
                ints.push(pool.as_int(operand)?.clone());
            }
            integers(pool, policy, op, ty, &ints)
        }
    }
}

fn integers(pool: &mut Pool, policy: Policy, op: Op, ty: Type, operands: &[Int]) -> Option<Const> {
    let value = match (op, operands) {
        (Op::Unary(UnaryOp::Not), [x]) => x.not(),
        (Op::Unary(UnaryOp::Neg), [x]) => x.neg(),
        (Op::ICmp(predicate), [x, y]) => return Some(Const::of_bool(predicate.holds(x, y))),
        (Op::Binary(BinaryOp::SRem | BinaryOp::SMod), [x, y])
            if (x.is_negative() || y.is_negative()) && !policy.folds_negative_remainders =>
        {
            return None;
        }
        (Op::Binary(op), [x, y]) => fold_integers(op, x, y)?,
        (Op::Intrinsic(intrinsic), [x, y]) if let Some((value, overflows)) = checked(intrinsic, x, y) => {
            let value = pool.wide_int(pool.part_type(ty, 0)?, value);
            return Some(pool.composite(ty, &[value, Const::of_bool(overflows)]));
        }
        (Op::Intrinsic(intrinsic), _) => integer_intrinsic(intrinsic, operands)?,
        _ => return None,
    };
    Some(pool.wide_int(ty, value))
}

/// `None` where the result is not defined. A wrapped result refines the poison that a flag would give.
pub fn fold_integers(op: BinaryOp, x: &Int, y: &Int) -> Option<Int> {
    use BinaryOp::*;
    let amount = || y.to_u64().filter(|&amount| amount < x.width().into()).map(|amount| amount as u32);
    match op {
        SDiv | SRem | SMod if x.is_signed_min() && y.is_all_ones() => None,
        Add => Some(x.add(y)),
        Sub => Some(x.sub(y)),
        Mul => Some(x.mul(y)),
        And => Some(x.and(y)),
        Or => Some(x.or(y)),
        Xor => Some(x.xor(y)),
        UDiv => x.udiv(y),
        SDiv => x.sdiv(y),
        URem => x.urem(y),
        SRem => x.srem(y),
        SMod => x
            .srem(y)
            .map(|rest| if rest.is_zero() || rest.is_negative() == y.is_negative() { rest } else { rest.add(y) }),
        Shl => Some(x.shl(amount()?)),
        LShr => Some(x.lshr(amount()?)),
        AShr => Some(x.ashr(amount()?)),
        FAdd | FSub | FMul | FDiv | FRem | FMod => None,
    }
}

/// The wrapped result of an intrinsic that reports overflow, and whether it did.
fn checked(intrinsic: Intrinsic, x: &Int, y: &Int) -> Option<(Int, bool)> {
    use Intrinsic::*;
    let op = match intrinsic {
        SAddOverflow | UAddOverflow => BinaryOp::Add,
        SSubOverflow | USubOverflow => BinaryOp::Sub,
        SMulOverflow | UMulOverflow => BinaryOp::Mul,
        _ => return None,
    };
    let is_signed = matches!(intrinsic, SAddOverflow | SSubOverflow | SMulOverflow);
    let widen = |int: &Int| if is_signed { int.resize_signed(x.width() * 2) } else { int.resize(x.width() * 2) };
    let (wrapped, exact) = (fold_integers(op, x, y)?, fold_integers(op, &widen(x), &widen(y))?);
    let overflows = widen(&wrapped) != exact;
    Some((wrapped, overflows))
}

fn integer_intrinsic(intrinsic: Intrinsic, operands: &[Int]) -> Option<Int> {
    use Intrinsic::*;
    use std::cmp::{max_by, min_by};
    let width = operands.first()?.width();
    let order = |a: &&Int, b: &&Int| {
        if matches!(intrinsic, SMin | SMax | SClamp) { a.cmp_signed(b) } else { a.cmp_unsigned(b) }
    };
    let saturate = |checked_as, x: &Int, y: &Int, limit: Int| {
        checked(checked_as, x, y).map(|(value, overflows)| if overflows { limit } else { value })
    };
    let signed_limit = |x: &Int| if x.is_negative() { Int::signed_min(width) } else { Int::signed_max(width) };
    let reverse = |x: &Int, unit: u32| {
        let take = |bits: Int, at: u32| bits.shl(unit).or(&x.lshr(at * unit).resize(unit).resize(width));
        (width <= 256 && width % unit == 0).then(|| (0..width / unit).fold(Int::zero(width), take))
    };
    Some(match (intrinsic, operands) {
        (SMin | UMin, [x, y]) => min_by(x, y, order).clone(),
        (SMax | UMax, [x, y]) => max_by(x, y, order).clone(),
        (SClamp | UClamp, [x, low, high]) if order(&low, &high).is_le() => {
            min_by(max_by(x, low, order), high, order).clone()
        }
        (Abs, [x, ..]) => x.abs(),
        (SSign, [x]) => Int::signed(width, if x.is_negative() { -1 } else { (!x.is_zero()).into() }),
        (SAddSat, [x, y]) => saturate(SAddOverflow, x, y, signed_limit(x))?,
        (SSubSat, [x, y]) => saturate(SSubOverflow, x, y, signed_limit(x))?,
        (UAddSat, [x, y]) => saturate(UAddOverflow, x, y, Int::all_ones(width))?,
        (USubSat, [x, y]) => saturate(USubOverflow, x, y, Int::zero(width))?,
        (CountOnes, [x]) => Int::new(width, x.count_ones().into()),
        (LeadingZeros, [x, _]) => Int::new(width, x.leading_zeros().into()),
        (TrailingZeros, [x, _]) => Int::new(width, x.trailing_zeros().into()),
        (ByteSwap, [x]) => reverse(x, 8)?,
        (BitReverse, [x]) => reverse(x, 1)?,
        (FunnelLeft | FunnelRight, [high, low, amount]) => {
            let amount = (amount.to_u64()? % u64::from(width)) as u32;
            let left = if intrinsic == FunnelLeft { amount } else { width - amount };
            high.shl(left).or(&low.lshr(width - left))
        }
        _ => return None,
    })
}

fn floats(pool: &mut Pool, policy: Policy, op: Op, ty: Type, operands: &[Const]) -> Option<Const> {
    use Intrinsic::*;
    let usable = |&operand: &Const| Real::of(pool, operand.into()).filter(|real| real.is_usable(policy.floats));
    let reals: SmallVec<[Real; 3]> = operands.iter().map(usable).collect::<Option<_>>()?;
    let values: SmallVec<[f64; 3]> = reals.iter().map(|real| real.value).collect();
    if let (Op::FCmp(predicate), [x, y]) = (op, &*values) {
        let outcomes = [FloatPredicate::LESS, FloatPredicate::EQUAL, FloatPredicate::GREATER];
        let outcome = x.partial_cmp(y).map_or(FloatPredicate::UNORDERED, |order| outcomes[(order as i8 + 1) as usize]);
        return Some(Const::of_bool(predicate.contains(outcome)));
    }
    // Which of two zeros is the lesser is not agreed.
    let are_ordered = |x: f64, y: f64| x != y || x.to_bits() == y.to_bits();
    let value = match (op, &*values) {
        _ if values.iter().any(|value| value.is_nan()) => return None,
        // A shader's remainder is computed from a rounded quotient, and its division by zero is not defined.
        (Op::Binary(BinaryOp::FRem), _) | (Op::Binary(BinaryOp::FDiv), [_, 0.0]) if !pool.target().has_poison => {
            return None;
        }
        (Op::Binary(op), [_, _]) => reals[0].combine(op, reals[1], policy.floats)?.value,
        (Op::Intrinsic(VectorTimesScalar), [_, _]) => reals[0].combine(BinaryOp::FMul, reals[1], policy.floats)?.value,
        (Op::Unary(UnaryOp::FNeg), &[x]) => -x,
        (Op::Intrinsic(FAbs), &[x]) => x.abs(),
        (Op::Intrinsic(FSign), &[x]) if x != 0.0 => x.signum(),
        (Op::Intrinsic(FSign), &[x]) if x.is_sign_positive() => x,
        (Op::Intrinsic(CopySign), &[x, y]) => x.copysign(y),
        (Op::Intrinsic(Floor), &[x]) => x.floor(),
        (Op::Intrinsic(Ceil), &[x]) => x.ceil(),
        (Op::Intrinsic(FTrunc), &[x]) => x.trunc(),
        (Op::Intrinsic(RoundEven), &[x]) => x.round_ties_even(),
        (Op::Intrinsic(FMin), &[x, y]) if are_ordered(x, y) => x.min(y),
        (Op::Intrinsic(FMax), &[x, y]) if are_ordered(x, y) => x.max(y),
        (Op::Intrinsic(FClamp), &[x, low, high]) if low < high && are_ordered(x, low) && are_ordered(x, high) => {
            x.clamp(low, high)
        }
        _ => return None,
    };
    Real { value, ..reals[0] }.intern(pool, ty)
}

fn cast(pool: &mut Pool, policy: Policy, op: CastOp, ty: Type, value: Const) -> Option<Const> {
    use CastOp::*;
    let real = Real::of(pool, value.into()).filter(|real| real.is_usable(policy.floats));
    let int = match op {
        Trunc | ZExt => pool.as_int(value)?.resize(pool.int_width(ty)?),
        SExt => pool.as_int(value)?.resize_signed(pool.int_width(ty)?),
        FloatToSigned | FloatToUnsigned => to_integer(real?.value, pool.int_width(ty)?, op == FloatToSigned)?,
        FTrunc | FExt => return Real::result(pool.float_kind(ty)?, real?.value, true, policy.floats)?.intern(pool, ty),
        SignedToFloat | UnsignedToFloat => {
            let int = pool.as_int(value)?;
            let exact = if op == SignedToFloat { i128::from(int.to_i64()?) } else { int.to_u64()?.into() };
            return to_float(exact, pool.float_kind(ty)?, policy.floats)?.intern(pool, ty);
        }
        PointerToInt | PointerToAddress | IntToPointer => {
            let pointer = if op == IntToPointer { ty } else { pool.const_type(value) };
            let null_is_zero = pool.target().null_is_zero && pool.address_space(pointer)? == Default::default();
            return (null_is_zero && pool.is_zero(value)).then(|| pool.zero(ty));
        }
        Bitcast | AddressSpace => return None,
    };
    Some(pool.wide_int(ty, int))
}

/// `None` if the value does not fit.
fn to_integer(value: f64, width: u32, is_signed: bool) -> Option<Int> {
    let limit = 2f64.powi((width - u32::from(is_signed)).min(63) as i32);
    let (whole, least) = (value.trunc(), if is_signed { -limit } else { 0.0 });
    (least..limit).contains(&whole).then(|| Int::signed(width, whole as i64))
}

fn to_float(exact: i128, kind: FloatKind, traits: FunctionTraits) -> Option<Real> {
    let value = if kind == FloatKind::Single { f64::from(exact as f32) } else { exact as f64 };
    let is_exact = value as i128 == exact;
    let rounds_once = is_exact || matches!(kind, FloatKind::Single | FloatKind::Double);
    Real::result(kind, value, is_exact, traits).filter(|_| rounds_once)
}
