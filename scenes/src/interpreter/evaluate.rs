//! Operations that depend only on their operands.

use super::shape::{filled, leaves, part_range, scalar_bits};
use super::value::{Bits, low_word};
use super::{Object, Pointer, Scalar, Stop, Val, floats, integers};
use kernmill_engine::{BinaryOp, CastOp, Flags, InstData, Int, Intrinsic, Op, Pool, Type, TypeKind, UnaryOp};
use smallvec::SmallVec;

const UNSUPPORTED: Stop = Stop::Unsupported("this operation");
const UNTYPED: Stop = Stop::Unsupported("an operand that does not know its type");

/// The result of one pure operation, on operands that fit it.
pub fn evaluate(pool: &Pool, data: InstData, operands: &[Val]) -> Result<Val, Stop> {
    evaluate_within(pool, data, operands, &|_| u64::MAX)
}

/// As `evaluate`, knowing the sizes of the objects that pointers must stay in.
pub(super) fn evaluate_within(
    pool: &Pool,
    data: InstData,
    operands: &[Val],
    size_of: &dyn Fn(Object) -> u64,
) -> Result<Val, Stop> {
    Ok(Operation { pool, data, operands, size_of }.whole()?.typed(data.ty))
}

struct Operation<'a> {
    pool: &'a Pool,
    data: InstData,
    operands: &'a [Val],
    size_of: &'a dyn Fn(Object) -> u64,
}

impl Operation<'_> {
    fn whole(&self) -> Result<Val, Stop> {
        let (pool, ty) = (self.pool, self.data.ty);
        match (self.data.op, self.operands) {
            (Op::Copy | Op::Intrinsic(Intrinsic::Expect | Intrinsic::CopyLogical), [value, ..]) => Ok(value.clone()),
            (Op::Freeze, [value]) => self.freeze(value),
            (Op::Construct, parts) => Ok(parts.iter().flat_map(Val::scalars).cloned().collect()),
            (Op::Extract, [composite, indices @ ..]) => {
                let range = part_range(pool, composite.ty.ok_or(UNTYPED)?, indices)?;
                Ok(composite.scalars[range].iter().cloned().collect())
            }
            (Op::Insert, [composite, part, indices @ ..]) => {
                let mut result = composite.clone();
                result.scalars[part_range(pool, ty, indices)?].clone_from_slice(&part.scalars);
                Ok(result)
            }
            (Op::ExtractElement, [vector, index]) => self.at_lane(vector, index, |at| vector.lane(at).clone().into()),
            (Op::InsertElement, [vector, element, index]) => self.at_lane(vector, index, |at| {
                let mut result = vector.clone();
                result.scalars[at] = element.lane(0).clone();
                result
            }),
            (Op::Shuffle, [first, second, mask]) => {
                let lanes = || first.scalars.iter().chain(&second.scalars);
                let chosen = |lane: &Scalar| lanes().nth(low_word(lane.as_int()?) as usize).cloned();
                Ok(mask.scalars.iter().map(|lane| chosen(lane).unwrap_or_else(|| Scalar::poison(pool))).collect())
            }
            (Op::Cast(CastOp::Bitcast), [value]) => self.bitcast(value),
            (Op::Intrinsic(vote @ (Intrinsic::All | Intrinsic::Any)), [votes]) => {
                let op = if vote == Intrinsic::All { BinaryOp::And } else { BinaryOp::Or };
                let first = votes.lane(0).clone();
                Ok(votes.scalars.iter().fold(first, |so_far, vote| bitwise(op, 1, &so_far, vote)).into())
            }
            (Op::Intrinsic(Intrinsic::VScale), []) => Ok(Int::one(self.width()).into()),
            (Op::Intrinsic(intrinsic), [a, b]) if let Some(operation) = integers::overflow_operation(intrinsic) => {
                let pair = |lane| match (a.lane(lane), b.lane(lane)) {
                    (Scalar::Int(a), Scalar::Int(b)) => operation(a, b),
                    (Scalar::Poison, _) | (_, Scalar::Poison) => [Scalar::Poison, Scalar::Poison],
                    _ => [Scalar::Undef, Scalar::Undef],
                };
                let field = |field: usize| (0..a.scalars.len()).map(move |lane| pair(lane)[field].clone());
                Ok(field(0).chain(field(1)).collect())
            }
            _ => (0..leaves(pool, ty)?.len()).map(|lane| self.lane(lane)).collect(),
        }
    }

    fn scalar_type(&self) -> Type {
        self.pool.scalar_of(self.data.ty)
    }

    /// Of the result's lanes.
    fn width(&self) -> u32 {
        scalar_bits(self.pool, self.scalar_type()).unwrap_or(1)
    }

    fn has(&self, flag: Flags) -> bool {
        self.data.flags.contains(flag)
    }

    fn freeze(&self, value: &Val) -> Result<Val, Stop> {
        let mut scalars = value.scalars.iter();
        filled(self.pool, self.data.ty, |leaf| match scalars.next() {
            Some(scalar) if scalar.is_defined() => scalar.clone(),
            scalar => {
                let ones = scalar.and_then(|scalar| scalar.bits(leaf.bits)).map(|bits| bits.ones);
                Bits::known(ones.unwrap_or(Int::zero(leaf.bits))).into_type(self.pool, leaf.ty)
            }
        })
    }

    fn at_lane(&self, vector: &Val, index: &Val, result: impl FnOnce(usize) -> Val) -> Result<Val, Stop> {
        match index.as_int().and_then(Int::to_u64).filter(|&at| at < vector.scalars.len() as u64) {
            Some(at) => Ok(result(at as usize)),
            None => Scalar::broken_promise(self.pool).and_then(|bad| filled(self.pool, self.data.ty, |_| bad.clone())),
        }
    }

    fn bitcast(&self, value: &Val) -> Result<Val, Stop> {
        let (pool, width) = (self.pool, self.width());
        if pool.address_space(self.scalar_type()).is_some() && matches!(value.lane(0), Scalar::Pointer(_)) {
            return Ok(value.clone());
        }
        let lanes = leaves(pool, self.data.ty)?.len() as u32;
        let (total, source_lanes) = (lanes * width, value.scalars.len() as u32);
        let source_width = total / source_lanes;
        let place = |lane, lanes| if pool.target().layout.is_big_endian { lanes - 1 - lane } else { lane };
        let (mut all, mut poison) = (Bits::known(Int::zero(total)), Int::zero(total));
        for (lane, scalar) in (0..).zip(&value.scalars) {
            let placed = |bits: &Int| bits.resize(total).shl(place(lane, source_lanes) * source_width);
            match scalar.bits(source_width).map(|bits| bits.map(placed)) {
                Some(bits) => {
                    all = Bits { ones: all.ones.or(&bits.ones), undefined: all.undefined.or(&bits.undefined) }
                }
                None => poison = poison.or(&placed(&Int::all_ones(source_width))),
            }
        }
        let result_lane = |lane| {
            let cut = |bits: &Int| bits.lshr(place(lane, lanes) * width).resize(width);
            if cut(&poison).is_zero() { all.map(cut).into_type(pool, self.scalar_type()) } else { Scalar::Poison }
        };
        Ok((0..lanes).map(result_lane).collect())
    }

    fn lane(&self, lane: usize) -> Result<Scalar, Stop> {
        let operands: SmallVec<[&Scalar; 4]> = self.operands.iter().map(|operand| operand.lane(lane)).collect();
        let result = match (self.data.op, &operands[..]) {
            (Op::Select, &[condition, yes, no]) => select(condition, yes, no),
            _ if operands.iter().any(|operand| floats::is_excluded(self.data.flags, operand)) => {
                Scalar::poison(self.pool)
            }
            _ if operands.iter().all(|operand| operand.is_defined()) => self.defined_lane(&operands)?,
            _ => self.undefined_lane(&operands)?,
        };
        Ok(if floats::is_excluded(self.data.flags, &result) { Scalar::poison(self.pool) } else { result })
    }

    /// A lane of which some operand is undef or poison.
    fn undefined_lane(&self, operands: &[&Scalar]) -> Result<Scalar, Stop> {
        let (pool, width) = (self.pool, self.width());
        let moved = |value: &Scalar, from, movement: &dyn Fn(&Int) -> Int| {
            value.bits(from).map_or(Scalar::Poison, |bits| bits.map(movement).into_int())
        };
        Ok(match (self.data.op, operands) {
            (Op::Binary(op), &[_, divisor]) if op.is_division() && divisor.as_int().is_none_or(Int::is_zero) => {
                return Err(integers::BAD_DIVISION);
            }
            (Op::Binary(BinaryOp::SDiv | BinaryOp::SRem | BinaryOp::SMod), &[_, Scalar::Int(by)])
                if by.is_all_ones() =>
            {
                return Err(integers::BAD_DIVISION);
            }
            (Op::AccessChain, _) => return Err(Stop::Undefined("an index is undefined")),
            _ if operands.contains(&&Scalar::Poison) || self.may_give_poison(operands) => Scalar::poison(pool),
            (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)), &[a, b]) => bitwise(op, width, a, b),
            (Op::Unary(UnaryOp::Not), &[a]) => bitwise(BinaryOp::Xor, width, a, &Scalar::Int(Int::all_ones(width))),
            (Op::Binary(op), &[value, amount]) if op.is_shift() => {
                match amount.as_int().and_then(|amount| integers::shift_amount(amount, width)) {
                    Some(amount) => moved(value, width, &|bits| integers::shifted(op, bits, amount)),
                    None => Scalar::poison(pool),
                }
            }
            (Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt)), &[value]) => {
                let from = self.operands[0].ty.and_then(|ty| scalar_bits(pool, pool.scalar_of(ty))).unwrap_or(width);
                moved(value, from, &|bits| {
                    if op == CastOp::SExt { bits.resize_signed(width) } else { bits.resize(width) }
                })
            }
            _ => Scalar::Undef,
        })
    }

    /// Whether the operation gives poison for some defined operands.
    fn may_give_poison(&self, operands: &[&Scalar]) -> bool {
        use Intrinsic::{Abs, LeadingZeros, TrailingZeros};
        let harmless = Flags::FAST_MATH - Flags::NO_NANS - Flags::NO_INFINITIES;
        match self.data.op {
            Op::Cast(CastOp::FloatToSigned | CastOp::FloatToUnsigned) => true,
            Op::Intrinsic(Abs | LeadingZeros | TrailingZeros) if operands.get(1) == Some(&&Scalar::bool(true)) => true,
            _ => self.data.flags.intersects(Flags::PROMISES - harmless),
        }
    }

    fn defined_lane(&self, operands: &[&Scalar]) -> Result<Scalar, Stop> {
        let (pool, flags, float) = (self.pool, self.data.flags, self.pool.float_kind(self.scalar_type()));
        match (self.data.op, operands, float) {
            (Op::Unary(UnaryOp::Not), [Scalar::Int(a)], _) => Ok(Scalar::Int(a.not())),
            (Op::Unary(UnaryOp::Neg), [Scalar::Int(a)], _) => {
                integers::binary(pool, BinaryOp::Sub, flags, &Int::zero(a.width()), a)
            }
            (Op::Unary(UnaryOp::FNeg), [a], _) => floats::with_sign(a, |sign| !sign),
            (Op::Binary(op), [Scalar::Int(a), Scalar::Int(b)], _) => integers::binary(pool, op, flags, a, b),
            (Op::Binary(op), [a, b], Some(kind)) => floats::binary(pool, op, kind, floats::read(a)?, floats::read(b)?),
            (Op::ICmp(predicate), [a, b], _) => {
                let (a, b) = (a.bits(64).ok_or(UNSUPPORTED)?.ones, b.bits(64).ok_or(UNSUPPORTED)?.ones);
                let is_broken = self.has(Flags::SAME_SIGN) && a.is_negative() != b.is_negative();
                integers::promised(pool, Int::new(1, predicate.holds(&a, &b).into()), is_broken)
            }
            (Op::FCmp(predicate), [a, b], _) => {
                Ok(Scalar::bool(floats::compare(predicate, floats::read(a)?, floats::read(b)?)))
            }
            (Op::Cast(op), [value], _) => self.cast(op, value),
            (Op::Offset | Op::AccessChain, [Scalar::Pointer(base), indices @ ..], _) => self.address(*base, indices),
            (Op::Intrinsic(intrinsic), _, Some(kind)) => floats::intrinsic(pool, intrinsic, kind, operands),
            (Op::Intrinsic(intrinsic), _, None) => {
                let ints: Option<SmallVec<[&Int; 4]>> = operands.iter().map(|operand| operand.as_int()).collect();
                integers::intrinsic(pool, intrinsic, &ints.ok_or(UNSUPPORTED)?)
            }
            _ => Err(UNSUPPORTED),
        }
    }

    fn cast(&self, op: CastOp, value: &Scalar) -> Result<Scalar, Stop> {
        use CastOp::*;
        let (pool, width) = (self.pool, self.width());
        match (op, value, pool.float_kind(self.scalar_type())) {
            (_, Scalar::Int(a), _) if self.has(Flags::NON_NEGATIVE) && a.is_negative() => Scalar::broken_promise(pool),
            (Trunc, Scalar::Int(a), _) => {
                let result = a.resize(width);
                let is_broken = (self.has(Flags::NO_UNSIGNED_WRAP) && result.resize(a.width()) != *a)
                    || (self.has(Flags::NO_SIGNED_WRAP) && result.resize_signed(a.width()) != *a);
                integers::promised(pool, result, is_broken)
            }
            (ZExt, Scalar::Int(a), _) => Ok(Scalar::Int(a.resize(width))),
            (SExt, Scalar::Int(a), _) => Ok(Scalar::Int(a.resize_signed(width))),
            (FTrunc | FExt, _, Some(kind)) => floats::round(kind, floats::read(value)?),
            (FloatToUnsigned | FloatToSigned, ..) => {
                floats::to_int(pool, width, floats::read(value)?, op == FloatToSigned)
            }
            (UnsignedToFloat | SignedToFloat, Scalar::Int(a), Some(kind)) => {
                floats::from_int(kind, a, op == SignedToFloat)
            }
            (PointerToInt | PointerToAddress, Scalar::Pointer(p), _) => Ok(Scalar::Int(Int::new(width, p.address()))),
            (IntToPointer, Scalar::Int(a), _) => Ok(Scalar::Pointer(Pointer::at_address(low_word(&a.resize(width))))),
            (AddressSpace, Scalar::Pointer(_), _) => Ok(value.clone()),
            _ => Err(UNSUPPORTED),
        }
    }

    fn address(&self, base: Pointer, indices: &[&Scalar]) -> Result<Scalar, Stop> {
        let (pool, is_chain) = (self.pool, self.data.op == Op::AccessChain);
        let pointee = || pool.pointee(self.operands[0].ty?);
        let mut ty = if is_chain { pointee() } else { pool.payload(self.data.payload).ty }.ok_or(UNTYPED)?;
        let size = base.object.map_or(0, self.size_of);
        let mut offset = base.offset;
        for (position, index) in indices.iter().enumerate() {
            let index = low_word(&index.as_int().ok_or(UNSUPPORTED)?.resize_signed(64)) as i64;
            if is_chain && pool.part_count(ty).is_some_and(|count| index as u64 >= count) {
                return Err(Stop::Undefined("an index is out of bounds"));
            }
            let (part, bytes) = step(pool, ty, index, is_chain || position > 0).ok_or(UNSUPPORTED)?;
            let reached = i128::from(offset) + bytes;
            let leaves_object = bytes != 0 && (offset > size || !(0..=size.into()).contains(&reached));
            let is_broken = (self.has(Flags::IN_BOUNDS) && leaves_object)
                || (self.has(Flags::NO_SIGNED_WRAP) && i64::try_from(bytes).is_err())
                || (self.has(Flags::NO_UNSIGNED_WRAP) && bytes < 0);
            if is_broken {
                return Scalar::broken_promise(pool);
            }
            (ty, offset) = (part, reached as u64);
        }
        Ok(Scalar::Pointer(Pointer { offset, ..base }))
    }
}

/// The type that an index arrives at, and the bytes that it adds.
fn step(pool: &Pool, ty: Type, index: i64, descends: bool) -> Option<(Type, i128)> {
    let times = |stride: u64| i128::from(index) * i128::from(stride);
    Some(match pool.type_kind(ty) {
        _ if !descends => (ty, times(pool.layout(ty)?.stride)),
        TypeKind::Struct { .. } => (pool.part_type(ty, index as u64)?, pool.part_offset(ty, index as u64)?.into()),
        _ => (pool.part_type(ty, 0)?, times(pool.part_stride(ty)?)),
    })
}

fn select(condition: &Scalar, yes: &Scalar, no: &Scalar) -> Scalar {
    match condition {
        Scalar::Int(condition) => if condition.is_one() { yes } else { no }.clone(),
        _ if [condition, yes, no].contains(&&Scalar::Poison) => Scalar::Poison,
        _ if yes == no => yes.clone(),
        _ => Scalar::Undef,
    }
}

fn bitwise(op: BinaryOp, width: u32, a: &Scalar, b: &Scalar) -> Scalar {
    let (Some(a), Some(b)) = (a.bits(width), b.bits(width)) else { return Scalar::Poison };
    let either_undefined = a.undefined.or(&b.undefined);
    let (ones, undefined) = match op {
        BinaryOp::And => (a.ones.and(&b.ones), either_undefined.and(&a.may_be_one()).and(&b.may_be_one())),
        BinaryOp::Or => (a.ones.or(&b.ones), either_undefined.and(&a.ones.or(&b.ones).not())),
        _ => (a.ones.xor(&b.ones).and(&either_undefined.not()), either_undefined),
    };
    Bits { ones, undefined }.into_int()
}
