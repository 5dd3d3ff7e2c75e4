//! Interned constants. Each value has one form, so two constants of a type are equal if their ids are.

use super::{Global, Payload, Pool, Type, TypeKind};
use crate::{Flags, Id, Int, Op, Value, entity};

entity! {
    pub struct Const = "const";
}

impl Const {
    pub const FALSE: Self = Self::at(0);
    pub const TRUE: Self = Self::at(1);

    pub fn of_bool(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstKind {
    Int(Int),
    /// The bits of a float, in its own format.
    Float(Int),
    /// A null pointer, or a composite or opaque value that is zero throughout.
    Zero,
    Undef,
    Poison,
    /// A vector with one value, which is not zero, undef or poison, in every lane.
    Splat(Const),
    /// One constant per part. Made by `Pool::composite`, which prefers the forms above.
    Composite(Box<[Const]>),
    /// An array of bytes, not all zero, that the input gave as a string.
    Bytes(Box<[u8]>),
    /// The address of a global.
    Global(Global),
    /// The address of read-only memory that holds this constant. The writer makes up a global for it.
    Table(Const),
    /// A value that is chosen later. `index` tells it from all others, and `id` is what users call it.
    Specializable {
        index: u32,
        id: Option<u32>,
        default: Const,
    },
    /// An operation on constants, with operands as for the instruction. Its value counts as unknown, and passes never
    /// make one. `Op::Opaque` stands for any other constant, such as inline assembly or a block's address.
    Expression {
        op: Op,
        flags: Flags,
        payload: Payload,
        operands: Box<[Const]>,
    },
}

impl ConstKind {
    /// The constants that this one is made of.
    pub fn children(&self) -> &[Const] {
        match self {
            Self::Splat(child) | Self::Table(child) | Self::Specializable { default: child, .. } => {
                std::slice::from_ref(child)
            }
            Self::Composite(children) | Self::Expression { operands: children, .. } => children,
            _ => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Const] {
        match self {
            Self::Splat(child) | Self::Table(child) | Self::Specializable { default: child, .. } => {
                std::slice::from_mut(child)
            }
            Self::Composite(children) | Self::Expression { operands: children, .. } => children,
            _ => &mut [],
        }
    }
}

impl Pool {
    /// One more than the greatest constant id. A constant's children have lower ids than it has.
    pub fn const_bound(&self) -> usize {
        self.frozen.tables.constants.values.len() + self.local.constants.values.len()
    }

    /// Takes the kind as it is. `int`, `zero`, `splat` and `composite` find the one form of a value.
    #[inline]
    pub fn intern_const(&mut self, ty: Type, kind: ConstKind) -> Const {
        Const::new(self.local.constants.intern(&self.frozen.tables.constants, (ty, kind)))
    }

    #[inline]
    pub fn const_type(&self, constant: Const) -> Type {
        self.local.constants.get(&self.frozen.tables.constants, constant.index()).0
    }

    #[inline]
    pub fn const_kind(&self, constant: Const) -> &ConstKind {
        &self.local.constants.get(&self.frozen.tables.constants, constant.index()).1
    }

    /// A constant of an integer type, or that in every lane of a vector of integers.
    pub fn int(&mut self, ty: Type, value: i64) -> Const {
        let width = self.int_width(self.scalar_of(ty)).expect("an integer constant needs an integer type");
        self.wide_int(ty, Int::signed(width, value))
    }

    /// As `int`, for a value that has the type's width.
    pub fn wide_int(&mut self, ty: Type, value: Int) -> Const {
        let scalar = self.scalar_of(ty);
        debug_assert_eq!(self.int_width(scalar), Some(value.width()));
        let constant = self.intern_const(scalar, ConstKind::Int(value));
        if scalar == ty { constant } else { self.splat(ty, constant) }
    }

    /// A literal index, as `Extract`, `Insert` and shuffle masks take them.
    pub fn index(&mut self, index: u32) -> Const {
        self.intern_const(Type::I32, ConstKind::Int(Int::new(32, index.into())))
    }

    pub fn zero(&mut self, ty: Type) -> Const {
        let kind = match *self.type_kind(ty) {
            TypeKind::Int { bits, .. } => ConstKind::Int(Int::zero(bits)),
            TypeKind::Float(kind) => ConstKind::Float(Int::zero(kind.bits())),
            _ => ConstKind::Zero,
        };
        self.intern_const(ty, kind)
    }

    pub fn undef(&mut self, ty: Type) -> Const {
        self.intern_const(ty, ConstKind::Undef)
    }

    /// Poison, or undef where the target has no poison.
    pub fn poison(&mut self, ty: Type) -> Const {
        self.intern_const(ty, if self.target().has_poison { ConstKind::Poison } else { ConstKind::Undef })
    }

    pub fn address_of(&mut self, global: Global) -> Const {
        self.intern_const(self.global(global).address_type, ConstKind::Global(global))
    }

    pub fn splat(&mut self, vector: Type, element: Const) -> Const {
        let kind = match self.const_kind(element) {
            ConstKind::Undef => ConstKind::Undef,
            ConstKind::Poison => ConstKind::Poison,
            _ if self.is_zero(element) => ConstKind::Zero,
            _ => ConstKind::Splat(element),
        };
        self.intern_const(vector, kind)
    }

    /// A composite with one constant per part.
    pub fn composite(&mut self, ty: Type, parts: &[Const]) -> Const {
        let all_are = |kind: ConstKind| parts.iter().all(|&part| *self.const_kind(part) == kind);
        let is_vector = matches!(self.type_kind(ty), TypeKind::Vector { .. });
        let kind = match parts {
            _ if parts.iter().all(|&part| self.is_zero(part)) => ConstKind::Zero,
            _ if all_are(ConstKind::Undef) => ConstKind::Undef,
            _ if all_are(ConstKind::Poison) => ConstKind::Poison,
            [first, rest @ ..] if is_vector && rest.iter().all(|part| part == first) => ConstKind::Splat(*first),
            _ => ConstKind::Composite(parts.into()),
        };
        self.intern_const(ty, kind)
    }

    /// One part of a composite constant, if it has that part and its value is known.
    pub fn const_part(&mut self, composite: Const, index: u64) -> Option<Const> {
        let ty = self.const_type(composite);
        let part = self.part_type(ty, index).filter(|_| self.part_count(ty).is_none_or(|count| index < count))?;
        match self.const_kind(composite) {
            ConstKind::Zero => Some(self.zero(part)),
            ConstKind::Undef => Some(self.undef(part)),
            ConstKind::Poison => Some(self.poison(part)),
            ConstKind::Splat(element) => Some(*element),
            ConstKind::Composite(parts) => parts.get(index as usize).copied(),
            ConstKind::Bytes(bytes) => {
                let byte = *bytes.get(index as usize)?;
                Some(self.int(part, byte.into()))
            }
            _ => None,
        }
    }

    /// The kind of a value that is a constant.
    #[inline]
    pub fn kind_of(&self, value: impl Into<Value>) -> Option<&ConstKind> {
        value.into().as_const().map(|constant| self.const_kind(constant))
    }

    /// The value of a scalar integer constant.
    #[inline]
    pub fn as_int(&self, value: impl Into<Value>) -> Option<&Int> {
        match self.kind_of(value)? {
            ConstKind::Int(int) => Some(int),
            _ => None,
        }
    }

    /// The unsigned value of a scalar integer constant, if it fits.
    #[inline]
    pub fn as_u64(&self, value: impl Into<Value>) -> Option<u64> {
        self.as_int(value)?.to_u64()
    }

    /// The value of an integer constant, or of every lane of a constant vector.
    #[inline]
    pub fn splat_int(&self, value: impl Into<Value>) -> Option<Int> {
        let constant = value.into().as_const()?;
        match self.const_kind(constant) {
            ConstKind::Int(int) => Some(int.clone()),
            ConstKind::Splat(element) => self.as_int(*element).cloned(),
            ConstKind::Zero => self.int_width(self.scalar_of(self.const_type(constant))).map(Int::zero),
            _ => None,
        }
    }

    #[inline]
    pub fn as_global(&self, value: impl Into<Value>) -> Option<Global> {
        match self.kind_of(value)? {
            ConstKind::Global(global) => Some(*global),
            _ => None,
        }
    }

    /// Whether every bit is known to be zero.
    #[inline]
    pub fn is_zero(&self, value: impl Into<Value>) -> bool {
        match self.kind_of(value) {
            Some(ConstKind::Int(bits) | ConstKind::Float(bits)) => bits.is_zero(),
            kind => kind == Some(&ConstKind::Zero),
        }
    }

    /// Whether the value is undef or poison as a whole.
    #[inline]
    pub fn is_undefined(&self, value: impl Into<Value>) -> bool {
        matches!(self.kind_of(value), Some(ConstKind::Undef | ConstKind::Poison))
    }
}
