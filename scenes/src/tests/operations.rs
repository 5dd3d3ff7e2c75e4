//! Single operations, against the machine's own arithmetic and against cases worked out by hand.

use crate::interpreter::{Scalar, evaluate};
use crate::{Dialect, Stop, Val};
use kernmill_engine::{BinaryOp, CastOp, Flags, FloatKind, InstData, Int, Intrinsic, Op, Pool, Type, TypeKind};

const NO_FLAGS: Flags = Flags::empty();

fn apply(pool: &Pool, op: Op, flags: Flags, ty: Type, operands: &[Val]) -> Result<Val, Stop> {
    evaluate(pool, InstData::new(op, ty).with_flags(flags), operands)
}

fn llvm_with_bytes() -> (Pool, Type) {
    let mut pool = Pool::new(Dialect::Llvm.target());
    let byte = pool.int_type(8);
    (pool, byte)
}

fn byte(value: i8) -> Val {
    Val::int(8, value.into())
}

fn float(kind: FloatKind, bits: u64) -> Val {
    Scalar::Float(kind, Int::new(kind.bits(), bits)).into()
}

#[test]
fn byte_arithmetic_matches_the_machine() {
    use {BinaryOp::*, Intrinsic::*};
    /// `None` is poison.
    type Expected = fn(i8, i8) -> Option<i8>;
    let cases: &[(Op, Flags, Expected)] = &[
        (Op::Binary(Add), Flags::NO_SIGNED_WRAP, i8::checked_add),
        (Op::Binary(Sub), Flags::NO_SIGNED_WRAP, i8::checked_sub),
        (Op::Binary(Mul), Flags::NO_SIGNED_WRAP, i8::checked_mul),
        (Op::Binary(Add), Flags::NO_UNSIGNED_WRAP, |a, b| (a as u8).checked_add(b as u8).map(u8::cast_signed)),
        (Op::Binary(Sub), Flags::NO_UNSIGNED_WRAP, |a, b| (a as u8).checked_sub(b as u8).map(u8::cast_signed)),
        (Op::Binary(Mul), Flags::NO_UNSIGNED_WRAP, |a, b| (a as u8).checked_mul(b as u8).map(u8::cast_signed)),
        (Op::Binary(AShr), NO_FLAGS, |a, b| a.checked_shr(b as u32)),
        (Op::Binary(Shl), Flags::NO_SIGNED_WRAP, |a, b| {
            (0..8).contains(&b).then(|| i32::from(a) << b)?.try_into().ok()
        }),
        (Op::Binary(Or), Flags::DISJOINT, |a, b| (a & b == 0).then_some(a | b)),
        (Op::Intrinsic(SAddSat), NO_FLAGS, |a, b| Some(a.saturating_add(b))),
        (Op::Intrinsic(USubSat), NO_FLAGS, |a, b| Some((a as u8).saturating_sub(b as u8) as i8)),
        (Op::Intrinsic(UMax), NO_FLAGS, |a, b| Some((a as u8).max(b as u8) as i8)),
        (Op::Intrinsic(SMin), NO_FLAGS, |a, b| Some(a.min(b))),
    ];
    let (pool, ty) = llvm_with_bytes();
    for (a, b) in (i8::MIN..=i8::MAX).step_by(3).flat_map(|a| (i8::MIN..=i8::MAX).map(move |b| (a, b))) {
        for &(op, flags, expected) in cases {
            let expected = expected(a, b).map_or(Scalar::Poison.into(), byte);
            assert_eq!(apply(&pool, op, flags, ty, &[byte(a), byte(b)]), Ok(expected), "{op:?} {flags:?} {a} {b}");
        }
        let quotient = apply(&pool, Op::Binary(SDiv), NO_FLAGS, ty, &[byte(a), byte(b)]);
        assert_eq!(quotient.ok(), a.checked_div(b).map(byte));
        let rotated = apply(&pool, Op::Intrinsic(FunnelRight), NO_FLAGS, ty, &[byte(a), byte(a), byte(b)]);
        assert_eq!(rotated, Ok(byte(a.rotate_right(b as u32))));
    }
}

#[test]
fn remainders_take_the_sign_that_their_name_says() {
    let (pool, ty) = llvm_with_bytes();
    let of = |op| apply(&pool, Op::Binary(op), NO_FLAGS, ty, &[byte(-7), byte(3)]);
    assert_eq!((of(BinaryOp::SRem), of(BinaryOp::SMod)), (Ok(byte(-1)), Ok(byte(2))));
}

#[test]
fn without_poison_a_broken_promise_is_undefined_behaviour() {
    let pool = Pool::new(Dialect::Spirv.target());
    let operands = [Val::int(32, i32::MAX.into()), Val::int(32, 40)];
    let sum = apply(&pool, Op::Binary(BinaryOp::Add), Flags::NO_SIGNED_WRAP, Type::I32, &operands);
    assert!(matches!(sum, Err(Stop::Undefined(_))));
    assert_eq!(apply(&pool, Op::Binary(BinaryOp::Shl), NO_FLAGS, Type::I32, &operands), Ok(Scalar::Undef.into()));
}

#[test]
fn undefined_bits_are_followed_through_masks() {
    let (pool, ty) = llvm_with_bytes();
    let with =
        |op, value: &Val, mask| apply(&pool, Op::Binary(op), NO_FLAGS, ty, &[value.clone(), byte(mask)]).unwrap();
    let low_undefined = with(BinaryOp::And, &Scalar::Undef.into(), 0x0f);
    assert_eq!(with(BinaryOp::LShr, &with(BinaryOp::Or, &low_undefined, 0x50), 4), byte(5));
    assert!(byte(9).refines(&low_undefined) && !byte(16).refines(&low_undefined));
    assert!(!Val::from(Scalar::Undef).refines(&low_undefined));
}

#[test]
fn refinement_goes_from_poison_through_undef_to_values() {
    let ladder = [Scalar::Poison.into(), Scalar::Undef.into(), byte(1)];
    for (new, old) in (0..3).flat_map(|new| (0..3).map(move |old| (new, old))) {
        assert_eq!(ladder[new].refines(&ladder[old]), new >= old);
    }
    assert!(!byte(2).refines(&byte(1)));
    assert!(!float(FloatKind::Single, 1 << 31).refines(&float(FloatKind::Single, 0)));
    assert!(float(FloatKind::Single, 0xffc0_0001).refines(&float(FloatKind::Single, 0x7fc0_0000)));
}

#[test]
fn a_select_shields_the_arm_that_it_does_not_choose() {
    let (pool, ty) = llvm_with_bytes();
    let choose =
        |condition: Scalar| apply(&pool, Op::Select, NO_FLAGS, ty, &[condition.into(), byte(3), Scalar::Poison.into()]);
    assert_eq!(choose(Scalar::bool(true)), Ok(byte(3)));
    assert_eq!(choose(Scalar::Undef), Ok(Scalar::Poison.into()));
}

#[test]
fn floats_round_once() {
    let (mut pool, byte_type) = llvm_with_bytes();
    let half = pool.intern_type(TypeKind::Float(FloatKind::Half));
    let double = |value: f64| [float(FloatKind::Double, value.to_bits())];
    // Just above the middle of two halves. By way of a single it would land on the middle, and go down.
    let narrowed = apply(&pool, Op::Cast(CastOp::FTrunc), NO_FLAGS, half, &double(1.0 + 0.5f64.powi(11) + 1e-12));
    assert_eq!(narrowed, Ok(float(FloatKind::Half, 0x3c01)));
    let to_byte = |value| apply(&pool, Op::Cast(CastOp::FloatToSigned), NO_FLAGS, byte_type, &double(value));
    assert_eq!((to_byte(-128.9), to_byte(128.0)), (Ok(byte(-128)), Ok(Scalar::Poison.into())));
}

#[test]
fn composites_are_taken_apart_by_their_types() {
    let (mut pool, ty) = llvm_with_bytes();
    let (pair, short) = (pool.vector_type(ty, 2), pool.int_type(16));
    let record = pool.intern_type(TypeKind::Struct { fields: [pair, ty, pair].into(), packed: false });
    let zero = pool.zero(record);
    let operands = [Val::of_const(&pool, zero).unwrap(), byte(1), Val::int(32, 2), Val::int(32, 1)];
    let changed = apply(&pool, Op::Insert, NO_FLAGS, record, &operands).unwrap();
    let last = apply(&pool, Op::Extract, NO_FLAGS, pair, &[changed, Val::int(32, 2)]).unwrap();
    assert_eq!(apply(&pool, Op::Cast(CastOp::Bitcast), NO_FLAGS, short, &[last]), Ok(Val::int(16, 256)));
}
