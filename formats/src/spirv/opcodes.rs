//! The opcodes that are one of the IR's and nothing more, in tables that serve both directions.

use super::grammar::Code;
use kernmill_engine::{BinaryOp::*, CastOp, FloatPredicate, IntPredicate::*, Intrinsic, Op, UnaryOp};
use spirv::GlslStd450Op as Glsl;

macro_rules! both_ways {
    ($rows:ident, $read:ident, $write:ident, $code:ident, $op:ident; $($from:ident = $to:ident $(($($inner:tt)*))?,)*) => {
        pub const $rows: &[($code, $op)] = &[$(($code::$from, $op::$to $(($($inner)*))?),)*];

        #[inline]
        pub fn $read(code: $code) -> Option<$op> {
            match code {
                $($code::$from => Some($op::$to $(($($inner)*))?),)*
                _ => None,
            }
        }

        #[inline]
        pub fn $write(op: $op) -> Option<$code> {
            match op {
                $($op::$to $(($($inner)*))? => Some($code::$from),)*
                _ => None,
            }
        }
    };
}

both_ways! { PLAIN, plain_op, plain_code, Code, Op;
    CopyObject = Copy,
    Not = Unary(UnaryOp::Not),
    SNegate = Unary(UnaryOp::Neg),
    FNegate = Unary(UnaryOp::FNeg),
    IAdd = Binary(Add),
    ISub = Binary(Sub),
    IMul = Binary(Mul),
    UDiv = Binary(UDiv),
    SDiv = Binary(SDiv),
    UMod = Binary(URem),
    SRem = Binary(SRem),
    SMod = Binary(SMod),
    ShiftLeftLogical = Binary(Shl),
    ShiftRightLogical = Binary(LShr),
    ShiftRightArithmetic = Binary(AShr),
    BitwiseAnd = Binary(And),
    BitwiseOr = Binary(Or),
    BitwiseXor = Binary(Xor),
    FAdd = Binary(FAdd),
    FSub = Binary(FSub),
    FMul = Binary(FMul),
    FDiv = Binary(FDiv),
    FRem = Binary(FRem),
    FMod = Binary(FMod),
    IEqual = ICmp(Eq),
    INotEqual = ICmp(Ne),
    ULessThan = ICmp(Ult),
    ULessThanEqual = ICmp(Ule),
    UGreaterThan = ICmp(Ugt),
    UGreaterThanEqual = ICmp(Uge),
    SLessThan = ICmp(Slt),
    SLessThanEqual = ICmp(Sle),
    SGreaterThan = ICmp(Sgt),
    SGreaterThanEqual = ICmp(Sge),
    UConvert = Cast(CastOp::ZExt),
    SConvert = Cast(CastOp::SExt),
    FConvert = Cast(CastOp::FExt),
    ConvertFToU = Cast(CastOp::FloatToUnsigned),
    ConvertFToS = Cast(CastOp::FloatToSigned),
    ConvertUToF = Cast(CastOp::UnsignedToFloat),
    ConvertSToF = Cast(CastOp::SignedToFloat),
    ConvertPtrToU = Cast(CastOp::PointerToInt),
    ConvertUToPtr = Cast(CastOp::IntToPointer),
    Bitcast = Cast(CastOp::Bitcast),
    Select = Select,
    VectorExtractDynamic = ExtractElement,
    VectorInsertDynamic = InsertElement,
    CompositeConstruct = Construct,
    AccessChain = AccessChain,
    VectorTimesScalar = Intrinsic(Intrinsic::VectorTimesScalar),
    All = Intrinsic(Intrinsic::All),
    Any = Intrinsic(Intrinsic::Any),
    CopyLogical = Intrinsic(Intrinsic::CopyLogical),
    BitCount = Intrinsic(Intrinsic::CountOnes),
    BitReverse = Intrinsic(Intrinsic::BitReverse),
}

both_ways! { LOGICAL, logical_op, logical_code, Code, Op;
    LogicalNot = Unary(UnaryOp::Not),
    LogicalAnd = Binary(And),
    LogicalOr = Binary(Or),
    LogicalEqual = ICmp(Eq),
    LogicalNotEqual = ICmp(Ne),
}

both_ways! { GLSL, glsl_intrinsic, glsl_code, Glsl, Intrinsic;
    SMin = SMin,
    SMax = SMax,
    UMin = UMin,
    UMax = UMax,
    SClamp = SClamp,
    UClamp = UClamp,
    SAbs = Abs,
    SSign = SSign,
    FAbs = FAbs,
    FSign = FSign,
    Floor = Floor,
    Ceil = Ceil,
    Trunc = FTrunc,
    RoundEven = RoundEven,
    FMin = FMin,
    FMax = FMax,
    FClamp = FClamp,
}

/// Each ordered comparison with the bits of its predicate. The unordered one has the next opcode.
const FLOAT_COMPARISONS: [(Code, u8); 6] = [
    (Code::FOrdEqual, 1),
    (Code::FOrdNotEqual, 6),
    (Code::FOrdLessThan, 4),
    (Code::FOrdGreaterThan, 2),
    (Code::FOrdLessThanEqual, 5),
    (Code::FOrdGreaterThanEqual, 3),
];

/// Takes an opcode's number.
#[inline]
pub const fn float_predicate(code: u32) -> Option<FloatPredicate> {
    let index = code.wrapping_sub(Code::FOrdEqual as u32) as usize;
    if index / 2 >= FLOAT_COMPARISONS.len() {
        return None;
    }
    let unordered = if index % 2 == 1 { FloatPredicate::UNORDERED.bits() } else { 0 };
    Some(FloatPredicate::from_bits_retain(FLOAT_COMPARISONS[index / 2].1 | unordered))
}

/// `None` for the predicates that ask only whether there is a NaN, or nothing at all.
pub fn float_comparison(predicate: FloatPredicate) -> Option<Code> {
    let order = (predicate - FloatPredicate::UNORDERED).bits();
    let &(ordered, _) = FLOAT_COMPARISONS.iter().find(|(_, bits)| *bits == order)?;
    Code::from_u32(ordered as u32 + u32::from(predicate.contains(FloatPredicate::UNORDERED)))
}
