//! Spellings that the reader and the writer share.

use kernmill_engine::{BinaryOp, CastOp, Flags, FloatKind, FloatPredicate, IntPredicate, Op, UnaryOp};

/// Makes a function from keywords to values and its inverse out of one list.
macro_rules! spellings {
    ($read:ident, $spell:ident, $kind:ident: $($variant:ident = $keyword:literal),* $(,)?) => {
        #[inline]
        pub fn $read(word: &[u8]) -> Option<$kind> {
            match word {
                $($keyword => Some($kind::$variant),)*
                _ => None,
            }
        }

        #[inline]
        pub fn $spell(value: $kind) -> Option<&'static [u8]> {
            $(if value == $kind::$variant { return Some($keyword); })*
            None
        }
    };
}

spellings!(binary_op, binary_keyword, BinaryOp:
    Add = b"add", Sub = b"sub", Mul = b"mul", UDiv = b"udiv", SDiv = b"sdiv", URem = b"urem", SRem = b"srem",
    Shl = b"shl", LShr = b"lshr", AShr = b"ashr", And = b"and", Or = b"or", Xor = b"xor",
    FAdd = b"fadd", FSub = b"fsub", FMul = b"fmul", FDiv = b"fdiv", FRem = b"frem",
);

spellings!(cast_op, cast_keyword, CastOp:
    Trunc = b"trunc", ZExt = b"zext", SExt = b"sext", FTrunc = b"fptrunc", FExt = b"fpext",
    FloatToUnsigned = b"fptoui", FloatToSigned = b"fptosi", UnsignedToFloat = b"uitofp", SignedToFloat = b"sitofp",
    PointerToInt = b"ptrtoint", PointerToAddress = b"ptrtoaddr", IntToPointer = b"inttoptr",
    Bitcast = b"bitcast", AddressSpace = b"addrspacecast",
);

spellings!(int_predicate, int_predicate_keyword, IntPredicate:
    Eq = b"eq", Ne = b"ne", Ult = b"ult", Ule = b"ule", Ugt = b"ugt", Uge = b"uge",
    Slt = b"slt", Sle = b"sle", Sgt = b"sgt", Sge = b"sge",
);

spellings!(float_kind, float_keyword, FloatKind:
    Single = b"float", Double = b"double", Half = b"half", BFloat = b"bfloat",
    X87 = b"x86_fp80", Quad = b"fp128", DoubleDouble = b"ppc_fp128",
);

/// Indexed by the bits of a `FloatPredicate`.
pub const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

pub fn float_predicate(word: &[u8]) -> Option<FloatPredicate> {
    FloatPredicate::from_bits(FLOAT_PREDICATES.iter().position(|keyword| keyword.as_bytes() == word)? as u8)
}

/// In the order they are written, each with a space after it. Those that only an address has are not here.
pub const FLAGS: [(&str, Flags); 14] = [
    ("nuw ", Flags::NO_UNSIGNED_WRAP),
    ("nsw ", Flags::NO_SIGNED_WRAP),
    ("exact ", Flags::EXACT),
    ("disjoint ", Flags::DISJOINT),
    ("nneg ", Flags::NON_NEGATIVE),
    ("samesign ", Flags::SAME_SIGN),
    ("fast ", Flags::FAST_MATH),
    ("reassoc ", Flags::REASSOCIATE),
    ("nnan ", Flags::NO_NANS),
    ("ninf ", Flags::NO_INFINITIES),
    ("nsz ", Flags::NO_SIGNED_ZEROS),
    ("arcp ", Flags::RECIPROCAL),
    ("contract ", Flags::CONTRACT),
    ("afn ", Flags::APPROXIMATE),
];

/// The flags that can be written on such an instruction.
#[inline]
pub fn allowed_flags(op: Op) -> Flags {
    use {BinaryOp::*, CastOp::*};
    let no_wrap = Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP;
    match op {
        Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(Trunc) | Op::Unary(UnaryOp::Neg) => no_wrap,
        Op::Offset => no_wrap | Flags::IN_BOUNDS,
        Op::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
        Op::Binary(Or) => Flags::DISJOINT,
        Op::Cast(ZExt | UnsignedToFloat) => Flags::NON_NEGATIVE,
        Op::ICmp(_) => Flags::SAME_SIGN,
        Op::Binary(op) if op.is_float() => Flags::FAST_MATH,
        Op::Cast(FTrunc | FExt) | Op::Unary(UnaryOp::FNeg) | Op::FCmp(_) | Op::Phi | Op::Select => Flags::FAST_MATH,
        Op::Call | Op::Intrinsic(_) => Flags::FAST_MATH,
        _ => Flags::empty(),
    }
}

/// Whether the word starts an instruction, and so ends a list of attributes.
pub fn is_opcode(word: &[u8]) -> bool {
    match word {
        b"store" | b"br" | b"call" | b"tail" | b"musttail" | b"notail" | b"ret" | b"switch" | b"unreachable" => true,
        b"load" | b"alloca" | b"getelementptr" | b"icmp" | b"fcmp" | b"phi" | b"select" | b"freeze" | b"fneg" => true,
        b"extractelement" | b"insertelement" | b"shufflevector" | b"extractvalue" | b"insertvalue" | b"va_arg" => true,
        b"fence" | b"cmpxchg" | b"atomicrmw" | b"indirectbr" | b"callbr" | b"invoke" | b"resume" | b"landingpad" => {
            true
        }
        b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" | b"uselistorder" => true,
        _ => binary_op(word).is_some() || cast_op(word).is_some(),
    }
}
