//! Ids, opcodes and types, as the public API shows them.

use kernmill_engine::{self as engine, FloatKind, Op, Pool, TypeKind};

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(pub(super) engine::Block);

/// An instruction or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(pub(super) engine::Inst);

/// An operand: the result of an [`Inst`], or a constant. The address of a global is a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(super) engine::Value);

impl Value {
    /// The instruction that gives it, unless it is a constant.
    pub fn as_inst(self) -> Option<Inst> {
        self.0.as_inst().map(Inst)
    }
}

impl From<Inst> for Value {
    fn from(inst: Inst) -> Self {
        Self(inst.0.into())
    }
}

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
    /// Anything else.
    Other,
}

impl Opcode {
    pub(super) fn of(op: Op) -> Self {
        match op {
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
            _ => Self::Other,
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

/// The type of a value, as far as this API tells types apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// No value.
    Void,
    /// True or false.
    Bool,
    /// An integer of that many bits: any in LLVM IR, an unsigned one in SPIR-V.
    Int(u32),
    /// A signed integer of SPIR-V.
    SignedInt(u32),
    /// An IEEE float of 16, 32 or 64 bits.
    Float(u32),
    /// Any pointer. Only in LLVM IR can it be given to make something, and then it is `ptr`.
    Pointer,
    /// Any other type. It cannot be given to make something.
    Other,
}

const FLOATS: [FloatKind; 3] = [FloatKind::Half, FloatKind::Single, FloatKind::Double];

impl Type {
    pub(super) fn of(pool: &Pool, ty: engine::Type) -> Self {
        match *pool.type_kind(ty) {
            TypeKind::Void => Self::Void,
            TypeKind::Int { bits: 1, .. } => Self::Bool,
            TypeKind::Int { bits, signed: false } => Self::Int(bits),
            TypeKind::Int { bits, signed: true } => Self::SignedInt(bits),
            TypeKind::Float(kind) if FLOATS.contains(&kind) => Self::Float(kind.bits()),
            TypeKind::Pointer { .. } => Self::Pointer,
            _ => Self::Other,
        }
    }

    pub(super) fn intern(self, pool: &mut Pool) -> Result<engine::Type, String> {
        const WIDEST: u32 = 1 << 23;
        let target = pool.target();
        let kind = match self {
            Self::Void => Some(TypeKind::Void),
            Self::Bool => Some(TypeKind::Int { bits: 1, signed: false }),
            Self::Int(bits) | Self::SignedInt(bits) => {
                let signed = self == Self::SignedInt(bits) && target.has_typed_memory;
                ((1..=WIDEST).contains(&bits) && target.computes_ints_of(bits))
                    .then_some(TypeKind::Int { bits, signed })
            }
            Self::Float(bits) => FLOATS.into_iter().find(|kind| kind.bits() == bits).map(TypeKind::Float),
            Self::Pointer if !target.has_typed_memory => {
                Some(TypeKind::Pointer { space: Default::default(), pointee: None })
            }
            Self::Pointer | Self::Other => None,
        };
        kind.map(|kind| pool.intern_type(kind))
            .ok_or_else(|| format!("the type {self:?} cannot be made in this module"))
    }
}
