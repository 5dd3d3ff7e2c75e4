//! Opcodes, as the public API shows them.

use kernmill_engine::{self as engine, FloatPredicate, Op};

/// What an instruction does, with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Opcode {
    /// A parameter of the function.
    Parameter,
    /// One operand per predecessor of its block, in their order.
    Phi,
    /// `[left, right]`
    Binary(BinaryOp),
    /// `[left, right]`, integers or pointers.
    Compare(Predicate),
    /// `[condition, if true, if false]`
    Select,
    /// The address of a local variable.
    Variable,
    /// `[base, index...]`: `getelementptr` or an access chain.
    Address,
    /// `[address]`
    Load,
    /// `[address, value]`
    Store,
    /// `[argument..., callee]`
    Call,
    /// Has one successor.
    Jump,
    /// `[condition]`, with the successors for true and for false.
    Branch,
    /// `[selector, case value...]`, with the default and then each case as successors.
    Switch,
    /// `[]` or `[value]`
    Return,
    /// Control never comes here.
    Unreachable,
    /// `[value]`
    Unary(UnaryOp),
    /// `[value]`
    Cast(CastOp),
    /// `[left, right]`, floats. Each field tells whether it is true in that case.
    FloatCompare {
        /// The left is less.
        less: bool,
        /// They are equal.
        equal: bool,
        /// The left is greater.
        greater: bool,
        /// One is a NaN.
        unordered: bool,
    },
    /// `[value]`, unchanged.
    Copy,
    /// `[value]`, with any value in the place of undef or poison.
    Freeze,
    /// `[composite, index...]`. Only a vector's one index may be other than a constant.
    Extract,
    /// `[composite, part, index...]`, with indices as for `Extract`.
    Insert,
    /// `[first, second, mask]`
    Shuffle,
    /// `[part...]`
    Construct,
    /// As `Call`, with the successors for a return and for an exception.
    Invoke,
    /// A library function that is the same in both formats, such as `SMin`, `Floor` or `MemCopy`.
    Intrinsic(&'static str),
    /// Any other instruction, by its name in its format: `atomicrmw`, or `ImageFetch` for `OpImageFetch`. An extended
    /// instruction has the name that it has in its set, such as `Sqrt`.
    Native(&'static str),
    /// An extended instruction of a set that is not known.
    Other,
}

impl Opcode {
    pub(super) fn of(function: &engine::Function, inst: engine::Inst) -> Self {
        match function.op(inst) {
            Op::Param => Self::Parameter,
            Op::Phi => Self::Phi,
            Op::Binary(op) => BinaryOp::of(op).map_or(Self::Other, Self::Binary),
            Op::ICmp(predicate) => Predicate::of(predicate).map_or(Self::Other, Self::Compare),
            Op::Select => Self::Select,
            Op::Alloca => Self::Variable,
            Op::Offset | Op::AccessChain => Self::Address,
            Op::Load => Self::Load,
            Op::Store => Self::Store,
            Op::Call => Self::Call,
            Op::Jump => Self::Jump,
            Op::Branch => Self::Branch,
            Op::Switch => Self::Switch,
            Op::Return => Self::Return,
            Op::Unreachable => Self::Unreachable,
            Op::Unary(op) => UnaryOp::of(op).map_or(Self::Other, Self::Unary),
            Op::Cast(op) => CastOp::of(op).map_or(Self::Other, Self::Cast),
            Op::FCmp(holds) => Self::FloatCompare {
                less: holds.contains(FloatPredicate::LESS),
                equal: holds.contains(FloatPredicate::EQUAL),
                greater: holds.contains(FloatPredicate::GREATER),
                unordered: holds.contains(FloatPredicate::UNORDERED),
            },
            Op::Copy => Self::Copy,
            Op::Freeze => Self::Freeze,
            Op::Extract | Op::ExtractElement => Self::Extract,
            Op::Insert | Op::InsertElement => Self::Insert,
            Op::Shuffle => Self::Shuffle,
            Op::Construct => Self::Construct,
            Op::Invoke => Self::Invoke,
            Op::Intrinsic(intrinsic) => Self::Intrinsic(intrinsic.into()),
            Op::Resume => Self::Native("resume"),
            _ => native_name(function, inst).map_or(Self::Other, Self::Native),
        }
    }
}

fn native_name(function: &engine::Function, inst: engine::Inst) -> Option<&'static str> {
    const LLVM: &str = "fence atomicrmw cmpxchg va_arg indirectbr callbr landingpad catchpad cleanuppad catchswitch catchret cleanupret";
    match function.operation(inst) {
        Some(operation) => operation.name(&function.pool),
        None => {
            let syntax = function.pool.symbol(function.payload_data(inst).syntax).trim_ascii_start();
            LLVM.split(' ').find(|name| syntax.starts_with(name.as_bytes()))
        }
    }
}

/// Declares a public enum whose variants are some of those of one of the engine's.
macro_rules! mirror {
    ($(#[$attribute:meta])* $name:ident of $inner:ident { $($variant:ident: $doc:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $doc] $variant,)*
        }

        impl $name {
            fn of(inner: engine::$inner) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|known| known.inner() == inner)
            }

            pub(super) fn inner(self) -> engine::$inner {
                match self {
                    $(Self::$variant => engine::$inner::$variant,)*
                }
            }
        }
    };
}

mirror! {
    /// Arithmetic on two values of one type. Integers wrap.
    BinaryOp of BinaryOp {
        Add: "Integer sum.",
        Sub: "Integer difference.",
        Mul: "Integer product.",
        UDiv: "Unsigned quotient.",
        SDiv: "Signed quotient.",
        URem: "Unsigned remainder.",
        SRem: "Signed remainder, with the dividend's sign.",
        Shl: "Shift left.",
        LShr: "Shift right, filling with zeros.",
        AShr: "Shift right, filling with the sign.",
        And: "Bitwise or logical and.",
        Or: "Bitwise or logical or.",
        Xor: "Bitwise or logical exclusive or.",
        FAdd: "Float sum.",
        FSub: "Float difference.",
        FMul: "Float product.",
        FDiv: "Float quotient.",
        SMod: "Signed remainder, with the divisor's sign. Only SPIR-V has it.",
        FRem: "Float remainder, with the dividend's sign.",
        FMod: "Float remainder, with the divisor's sign. Only SPIR-V has it.",
    }
}

mirror! {
    /// Arithmetic on one value.
    UnaryOp of UnaryOp {
        Not: "Bitwise or logical complement.",
        Neg: "Integer negation.",
        FNeg: "Float negation.",
    }
}

mirror! {
    /// A conversion to another type.
    CastOp of CastOp {
        Trunc: "To a narrower integer.",
        ZExt: "To a wider integer, filling with zeros.",
        SExt: "To a wider integer, filling with the sign.",
        FTrunc: "To a narrower float.",
        FExt: "To a wider float.",
        FloatToUnsigned: "From a float to an unsigned integer.",
        FloatToSigned: "From a float to a signed integer.",
        UnsignedToFloat: "From an unsigned integer to a float.",
        SignedToFloat: "From a signed integer to a float.",
        PointerToInt: "From a pointer to an integer.",
        PointerToAddress: "From a pointer to its address alone.",
        IntToPointer: "From an integer to a pointer.",
        Bitcast: "The same bits as another type.",
        AddressSpace: "To a pointer in another address space.",
    }
}

mirror! {
    /// How two integers or pointers are compared.
    Predicate of IntPredicate {
        Eq: "Equal.",
        Ne: "Not equal.",
        Ult: "Unsigned less.",
        Ule: "Unsigned less or equal.",
        Ugt: "Unsigned greater.",
        Uge: "Unsigned greater or equal.",
        Slt: "Signed less.",
        Sle: "Signed less or equal.",
        Sgt: "Signed greater.",
        Sge: "Signed greater or equal.",
    }
}
