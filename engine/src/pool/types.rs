//! Interned types.

use super::interner::hash_of;
use super::{Const, Layout, Pool, Symbol};
use crate::{AddressSpace, Id, SpaceKind, entity};

entity! {
    /// Two types are the same exactly if their ids are.
    pub struct Type = "type";
}

impl Type {
    pub const VOID: Self = Self::at(0);
    pub const BOOL: Self = Self::at(1);
    /// The type of literal indices. It is not signed.
    pub const I32: Self = Self::at(2);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    /// A boolean has one bit. Being signed changes no operation, but makes a different type.
    Int {
        bits: u32,
        signed: bool,
    },
    Float(FloatKind),
    Pointer {
        space: AddressSpace,
        pointee: Option<Type>,
    },
    /// A scalable vector has a multiple of `lanes` that is not known.
    Vector {
        element: Type,
        lanes: u32,
        scalable: bool,
    },
    Matrix {
        column: Type,
        columns: u32,
    },
    Array {
        element: Type,
        length: ArrayLength,
    },
    Struct {
        fields: Box<[Type]>,
        packed: bool,
    },
    Function {
        result: Type,
        parameters: Box<[Type]>,
        variadic: bool,
    },
    /// Any other type, spelled by its format.
    Opaque {
        syntax: Symbol,
        traits: TypeTraits,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    Half,
    BFloat,
    Single,
    Double,
    X87,
    Quad,
    DoubleDouble,
    E4M3,
    E5M2,
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::E4M3 | Self::E5M2 => 8,
            Self::Half | Self::BFloat => 16,
            Self::Single => 32,
            Self::Double => 64,
            Self::X87 => 80,
            Self::Quad | Self::DoubleDouble => 128,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArrayLength {
    Fixed(u64),
    /// Given by a constant of the module's own pool whose value is not known before specialization.
    Specializable(Const),
    Runtime,
}

bitflags::bitflags! {
    /// Limits on values of a type. A composite has those of its parts.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct TypeTraits: u8 {
        /// An image, sampler or the like. It passes through no phi or select, and no local may be left holding one.
        const HANDLE = 1;
        /// A pointer with the same limits as a handle.
        const LOGICAL_POINTER = 1 << 1;
        /// It passes through no phi or select, and has no undefined value.
        const TOKEN = 1 << 2;
        /// It can only be loaded, stored, copied and converted: no phi, select, extraction or constant.
        const STORAGE_ONLY = 1 << 3;
        /// One value spread over many lanes, as a cooperative matrix is. It passes through no select.
        const LANE_SPREAD = 1 << 4;

        const NO_PHI = 0xf;
    }
}

#[derive(Clone, Debug)]
pub(super) struct TypeData {
    pub kind: TypeKind,
    pub name: Option<Symbol>,
    pub traits: TypeTraits,
    pub layout: Option<Layout>,
    /// Of a struct's fields, as far as they are known.
    pub offsets: Box<[u64]>,
}

impl Pool {
    #[inline]
    pub(super) fn type_data(&self, ty: Type) -> &TypeData {
        self.local.types.get(&self.frozen.tables.types, ty.index())
    }

    /// One more than the greatest type id. A type's parts have lower ids than it has, a pointee excepted.
    pub fn type_bound(&self) -> usize {
        self.frozen.tables.types.values.len() + self.local.types.values.len()
    }

    /// The one unnamed type of this kind.
    pub fn intern_type(&mut self, kind: TypeKind) -> Type {
        let hash = hash_of(&kind);
        let is_it = |known: &TypeData| known.name.is_none() && known.kind == kind;
        let known = self.local.types.search(&self.frozen.tables.types, hash, is_it);
        known.map_or_else(|| self.add_type(hash, kind, None), Type::new)
    }

    /// The type of that name, which differs from every other. `kind` counts only when the name is new.
    pub fn intern_named_type(&mut self, name: Symbol, kind: TypeKind) -> Type {
        self.named_type(name).unwrap_or_else(|| self.add_type(hash_of(&name), kind, Some(name)))
    }

    pub fn named_type(&self, name: Symbol) -> Option<Type> {
        self.local.types.search(&self.frozen.tables.types, hash_of(&name), |ty| ty.name == Some(name)).map(Type::new)
    }

    fn add_type(&mut self, hash: u32, kind: TypeKind, name: Option<Symbol>) -> Type {
        let data = self.describe_type(kind, name);
        Type::new(self.local.types.add(&self.frozen.tables.types, hash, data))
    }

    /// Changes named types, to close a cycle through a pointer or to fix an array's length, and lays out all types
    /// again. For a module's own pool only.
    pub fn redefine_types(&mut self, changes: impl IntoIterator<Item = (Type, TypeKind)>) {
        self.freeze();
        for (ty, kind) in changes {
            assert!(self.type_name(ty).is_some(), "only a named type can be redefined");
            self.frozen_mut().tables.types.values[ty.index()].kind = kind;
        }
        for index in 0..self.type_bound() {
            let TypeData { kind, name, .. } = self.type_data(Type::new(index));
            let data = self.describe_type(kind.clone(), *name);
            self.frozen_mut().tables.types.values[index] = data;
        }
    }

    pub fn int_type(&mut self, bits: u32) -> Type {
        self.intern_type(TypeKind::Int { bits, signed: false })
    }

    pub fn vector_type(&mut self, element: Type, lanes: u32) -> Type {
        self.intern_type(TypeKind::Vector { element, lanes, scalable: false })
    }

    /// The type of a pointer to `pointee`, which names it only where memory is typed.
    pub fn pointer_type(&mut self, space: AddressSpace, pointee: Type) -> Type {
        let pointee = self.target().has_typed_memory.then_some(pointee);
        self.intern_type(TypeKind::Pointer { space, pointee })
    }

    /// `scalar`, or a vector of it if `shape` is a vector.
    pub fn shaped_like(&mut self, shape: Type, scalar: Type) -> Type {
        match *self.type_kind(shape) {
            TypeKind::Vector { lanes, scalable, .. } => {
                self.intern_type(TypeKind::Vector { element: scalar, lanes, scalable })
            }
            _ => scalar,
        }
    }

    #[inline]
    pub fn type_kind(&self, ty: Type) -> &TypeKind {
        &self.type_data(ty).kind
    }

    pub fn type_name(&self, ty: Type) -> Option<Symbol> {
        self.type_data(ty).name
    }

    #[inline]
    pub fn type_traits(&self, ty: Type) -> TypeTraits {
        self.type_data(ty).traits
    }

    #[inline]
    pub fn can_phi(&self, ty: Type) -> bool {
        !self.type_traits(ty).intersects(TypeTraits::NO_PHI)
    }

    /// Whether one boolean may choose between two values of the type.
    pub fn can_select(&self, ty: Type) -> bool {
        self.type_traits(ty).is_empty() && (self.target().selects_aggregates || !self.is_aggregate(ty))
    }

    /// A struct, array or matrix.
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self.type_kind(ty), TypeKind::Struct { .. } | TypeKind::Array { .. } | TypeKind::Matrix { .. })
    }

    /// How many levels of arrays of descriptors a pointer of this type points at. Two elements of such an array may be
    /// the same memory, one may be unbound, and an index into it must be uniform where it is used.
    pub fn descriptor_dimensions(&self, pointer: Type) -> usize {
        let TypeKind::Pointer { space, pointee: Some(mut element) } = *self.type_kind(pointer) else { return 0 };
        let mut dimensions = 0;
        while let TypeKind::Array { element: inner, .. } = *self.type_kind(element) {
            element = inner;
            dimensions += 1;
        }
        let is_descriptor = match self.target().space_kind(space) {
            _ if dimensions == 0 => false,
            SpaceKind::Buffer => self.interface().is_block(element),
            SpaceKind::Input => self.type_traits(element).contains(TypeTraits::HANDLE),
            _ => false,
        };
        if is_descriptor { dimensions } else { 0 }
    }

    /// A vector's element, or else the type itself.
    #[inline]
    pub fn scalar_of(&self, ty: Type) -> Type {
        match *self.type_kind(ty) {
            TypeKind::Vector { element, .. } => element,
            _ => ty,
        }
    }

    /// The width of a scalar integer type.
    #[inline]
    pub fn int_width(&self, ty: Type) -> Option<u32> {
        match *self.type_kind(ty) {
            TypeKind::Int { bits, .. } => Some(bits),
            _ => None,
        }
    }

    /// The format of a scalar float type.
    #[inline]
    pub fn float_kind(&self, ty: Type) -> Option<FloatKind> {
        match *self.type_kind(ty) {
            TypeKind::Float(kind) => Some(kind),
            _ => None,
        }
    }

    /// The space of a scalar pointer type.
    #[inline]
    pub fn address_space(&self, ty: Type) -> Option<AddressSpace> {
        match *self.type_kind(ty) {
            TypeKind::Pointer { space, .. } => Some(space),
            _ => None,
        }
    }

    #[inline]
    pub fn pointee(&self, ty: Type) -> Option<Type> {
        match *self.type_kind(ty) {
            TypeKind::Pointer { pointee, .. } => pointee,
            _ => None,
        }
    }

    /// How many parts a composite type has, if that is known.
    #[inline]
    pub fn part_count(&self, ty: Type) -> Option<u64> {
        match *self.type_kind(ty) {
            TypeKind::Vector { lanes: count, scalable: false, .. } | TypeKind::Matrix { columns: count, .. } => {
                Some(count.into())
            }
            TypeKind::Array { length: ArrayLength::Fixed(length), .. } => Some(length),
            TypeKind::Struct { ref fields, .. } => Some(fields.len() as u64),
            _ => None,
        }
    }

    /// The type of one part of a composite. The index matters, and is checked, only for a struct.
    #[inline]
    pub fn part_type(&self, ty: Type, index: u64) -> Option<Type> {
        match *self.type_kind(ty) {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => Some(element),
            TypeKind::Matrix { column, .. } => Some(column),
            TypeKind::Struct { ref fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        }
    }
}
