//! Opcodes, with the operands that each takes.
//!
//! SPIR-V lets signed and unsigned types of one width mix, and lets a shift amount have any width. So a pass checks
//! that types are equal before it replaces a result by an operand.

use crate::Int;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A tombstone. It is in no block, and its id is free after compaction.
    Removed,
    /// A parameter. It counts as part of the entry block but is not in its list. Its facts are `payload.result`.
    Param,
    /// One operand per edge into the block, in the order of its predecessors. Parallel edges carry equal values.
    Phi,
    /// `[value]`. It exists to carry a note, or because the input had it.
    Copy,
    /// `[value]`
    Freeze,
    /// `[value]`
    Unary(UnaryOp),
    /// `[left, right]`. `And`, `Or` and `Xor` also serve for booleans.
    Binary(BinaryOp),
    /// `[left, right]`, integers or pointers.
    ICmp(IntPredicate),
    /// `[left, right]`
    FCmp(FloatPredicate),
    /// `[value]`
    Cast(CastOp),
    /// `[condition, if true, if false]`
    Select,

    /// `[composite, constant index...]`
    Extract,
    /// `[composite, part, constant index...]`
    Insert,
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, element, index]`
    InsertElement,
    /// `[first, second, constant mask]`. The mask is a vector of 32-bit integers, each of which may be undefined.
    Shuffle,
    /// `[part...]`. A vector may be built from shorter vectors. Only where `Target::constructs_composites`.
    Construct,

    /// `[]` or `[count]`: a local variable of `payload.ty`.
    Alloca,
    /// `[address]`
    Load,
    /// `[address, value]`
    Store,
    /// `[base, index...]`. The first index steps over whole values of `payload.ty` and the others descend into one.
    Offset,
    /// `[base, index...]`. Every index descends into the base's pointee.
    AccessChain,

    /// `[argument..., bundle operand..., callee]`. `payload.arguments` has one entry per argument.
    Call,
    /// A library function that passes understand; see each for its operands.
    Intrinsic(Intrinsic),
    /// Anything else. Its payload gives its effects and its spelling, and equal payloads mean equal operations.
    Opaque,
    /// The first instruction after the phis of a block that unwind edges reach.
    LandingPad,
    /// `catchpad` or `cleanuppad`.
    FuncletPad,
    /// A debug record. Its operands are not uses, and the ordinary iterators skip it.
    Debug(DebugKind),

    /// Successors: `[target]`.
    Jump,
    /// `[condition]`; successors: `[if true, if false]`.
    Branch,
    /// `[selector, constant...]`; successors: `[default, case...]`, so a case has the same index in both.
    Switch,
    /// `[]` or `[value]`
    Return,
    Unreachable,
    /// Operands as for `Call`; successors: `[normal, unwind]`. The result exists on the normal edge only.
    Invoke,
    /// `[exception]`
    Resume,
    /// Any other terminator: one that ends the invocation, or one whose edges must stay as they are.
    OpaqueTerminator,
}

const _: () = assert!(size_of::<Op>() == 2);

impl Op {
    #[inline]
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch | Switch | Return | Unreachable | Invoke | Resume | OpaqueTerminator)
    }

    /// A terminator that does nothing but choose a successor, so that its edges may be split and redirected.
    #[inline]
    pub fn is_plain_branch(self) -> bool {
        matches!(self, Op::Jump | Op::Branch | Op::Switch)
    }

    /// False if no operand is ever a pointer or a vector of them.
    #[inline]
    pub fn may_take_address(self) -> bool {
        use Op::*;
        !matches!(self, Removed | Param | Unary(_) | Binary(_) | FCmp(_) | Alloca | Jump | Branch | Switch)
    }

    #[inline]
    pub fn is_debug(self) -> bool {
        matches!(self, Op::Debug(_))
    }

    #[inline]
    pub fn is_pad(self) -> bool {
        matches!(self, Op::LandingPad | Op::FuncletPad)
    }

    #[inline]
    pub fn is_lifetime_marker(self) -> bool {
        matches!(self, Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Not,
    Neg,
    FNeg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    /// Takes the dividend's sign.
    SRem,
    /// Takes the divisor's sign.
    SMod,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    FMod,
}

impl BinaryOp {
    #[inline]
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::FAdd | Self::FMul)
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem | Self::FMod)
    }

    #[inline]
    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    /// An integer division or remainder.
    #[inline]
    pub fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem | Self::SMod)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntPredicate {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

impl IntPredicate {
    /// The predicate that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][self as usize]
    }

    /// The predicate that gives the opposite answer.
    pub fn negated(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Uge, Ugt, Ule, Ult, Sge, Sgt, Sle, Slt][self as usize]
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    pub fn holds(self, left: &Int, right: &Int) -> bool {
        let order = if self.is_signed() { left.cmp_signed(right) } else { left.cmp_unsigned(right) };
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Ult | Self::Slt => order.is_lt(),
            Self::Ule | Self::Sle => order.is_le(),
            Self::Ugt | Self::Sgt => order.is_gt(),
            Self::Uge | Self::Sge => order.is_ge(),
        }
    }
}

bitflags::bitflags! {
    /// The outcomes of comparing two floats for which the predicate is true.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatPredicate: u8 {
        const EQUAL = 1;
        const GREATER = 2;
        const LESS = 4;
        const UNORDERED = 8;
    }
}

impl FloatPredicate {
    pub fn swapped(self) -> Self {
        let order = Self::GREATER | Self::LESS;
        if self.contains(order) || !self.intersects(order) { self } else { self ^ order }
    }

    pub fn negated(self) -> Self {
        self.complement()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastOp {
    Trunc,
    ZExt,
    SExt,
    FTrunc,
    FExt,
    FloatToUnsigned,
    FloatToSigned,
    UnsignedToFloat,
    SignedToFloat,
    PointerToInt,
    /// The address alone, which does not let the pointer escape.
    PointerToAddress,
    IntToPointer,
    Bitcast,
    AddressSpace,
}

/// Where no operands are given, all have the shape of the result, and `arity` tells how many there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum_macros::IntoStaticStr)]
pub enum Intrinsic {
    SMin,
    SMax,
    UMin,
    UMax,
    /// `[value, low, high]`, undefined if `low > high`; likewise `UClamp` and `FClamp`.
    SClamp,
    UClamp,
    /// `[value]` or `[value, whether the signed minimum is poison]`
    Abs,
    SSign,
    SAddSat,
    UAddSat,
    SSubSat,
    USubSat,
    /// `[left, right]` to `{result, overflowed}`; likewise the next five.
    SAddOverflow,
    UAddOverflow,
    SSubOverflow,
    USubOverflow,
    SMulOverflow,
    UMulOverflow,
    CountOnes,
    /// `[value, whether zero is poison]`; likewise `TrailingZeros`.
    LeadingZeros,
    TrailingZeros,
    ByteSwap,
    BitReverse,
    FunnelLeft,
    FunnelRight,
    /// `[value, likely value]`, equal to `value`.
    Expect,
    VScale,

    FAbs,
    FSign,
    CopySign,
    Floor,
    Ceil,
    FTrunc,
    RoundEven,
    /// What a NaN or two zeros give differs between the functions that map to this; likewise `FMax`.
    FMin,
    FMax,
    FClamp,
    /// `[vector, scalar]`
    VectorTimesScalar,
    /// `[vector of booleans]`; likewise `Any`.
    All,
    Any,
    /// `[composite]`: the same contents under a type that differs only in its decorations. Of a pointer or a handle it
    /// is a view, which legalization removes; see `Function::is_view`.
    CopyLogical,

    /// `[condition]`
    Assume,
    /// `[destination, source, bytes]`; likewise `MemMove`.
    MemCopy,
    MemMove,
    /// `[destination, byte, bytes]`
    MemSet,
    /// `[destination, source]`: copies one whole pointee.
    CopyMemory,
    /// `[address]`; likewise `LifetimeEnd`.
    LifetimeStart,
    LifetimeEnd,
    /// `[]`: where the alias scopes named by its payload begin.
    ScopeDeclaration,
}

impl Intrinsic {
    /// The least number of operands.
    pub fn arity(self) -> usize {
        use Intrinsic::*;
        match self {
            VScale | ScopeDeclaration => 0,
            Abs | SSign | CountOnes | ByteSwap | BitReverse | FAbs | FSign | Floor | Ceil | FTrunc | RoundEven
            | All | Any | CopyLogical | Assume | LifetimeStart | LifetimeEnd => 1,
            SClamp | UClamp | FClamp | FunnelLeft | FunnelRight | MemCopy | MemMove | MemSet => 3,
            _ => 2,
        }
    }
}

/// A record's payload names its variable and does not depend on its kind, so a pass can turn one kind into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DebugKind {
    /// `[address, part...]`: the variable lives there.
    ///
    /// `part` is empty for the whole variable. Otherwise it is the integer constants `[bit offset, bits, index...]`,
    /// of which a writer uses the form that its format has.
    Declare,
    /// `[value, part...]`: the variable holds this from here on.
    Value,
    /// Any other record. Its operands are only kept up to date.
    Other,
}

bitflags::bitflags! {
    /// What modifies one instruction. The high bits hold the alignment.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NO_UNSIGNED_WRAP = 1;
        /// On `Offset`, LLVM's `nusw`.
        const NO_SIGNED_WRAP = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NON_NEGATIVE = 1 << 4;
        const SAME_SIGN = 1 << 5;
        const IN_BOUNDS = 1 << 6;

        const NO_NANS = 1 << 7;
        const NO_INFINITIES = 1 << 8;
        const NO_SIGNED_ZEROS = 1 << 9;
        const RECIPROCAL = 1 << 10;
        const CONTRACT = 1 << 11;
        const APPROXIMATE = 1 << 12;
        const REASSOCIATE = 1 << 13;

        const VOLATILE = 1 << 14;
        /// An access that may not be split or fed by a plain one.
        const ATOMIC = 1 << 15;
        /// An access that communicates: an atomic above `unordered`, or one to coherent or volatile memory.
        const ORDERED = 1 << 16;
        /// A store that the input wrote as its variable's initializer. Only writers care.
        const INITIALIZER = 1 << 17;
        /// An `Alloca` with a role in a calling convention, which must stay as it is.
        const SPECIAL_SLOT = 1 << 18;

        const TAIL = 1 << 19;
        const MUST_TAIL = 1 << 20;
        const NO_TAIL = 1 << 21;
        /// A truncation that the input spelled as a signed conversion. Only writers care.
        const SPELLED_SIGNED = 1 << 22;

        /// One more than the logarithm of the alignment, or zero if none is given.
        const ALIGNMENT = 0x3f << 26;

        const FAST_MATH = 0x7f << 7;
        /// The flags that promise something, and so may be dropped.
        const PROMISES = 0x3fff;
        const NOT_SIMPLE = Self::VOLATILE.bits() | Self::ATOMIC.bits() | Self::ORDERED.bits();
    }
}

impl Flags {
    const ALIGNMENT_SHIFT: u32 = Self::ALIGNMENT.bits().trailing_zeros();

    /// In bytes.
    #[inline]
    pub fn alignment(self) -> Option<u64> {
        (self.bits() >> Self::ALIGNMENT_SHIFT).checked_sub(1).map(|log| 1 << log)
    }

    /// Takes a power of two below 2^63.
    #[inline]
    pub fn with_alignment(self, bytes: u64) -> Self {
        (self - Self::ALIGNMENT) | Self::from_bits_retain((bytes.trailing_zeros() + 1) << Self::ALIGNMENT_SHIFT)
    }
}
