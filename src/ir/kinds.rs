//! Ids and types, as the public API shows them.

use kernmill_engine::{self as engine, FloatKind, Pool, TypeKind};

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
