//! What follows from a type's parts. It is worked out once, when the type is interned, so no query recurses.

use super::types::TypeData;
use super::{ArrayLength, FloatKind, Pool, Symbol, Type, TypeKind, TypeTraits};
use crate::{AddressSpace, DataLayout, SpaceKind};

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The bits that hold the value, with the padding inside an aggregate.
    pub bits: u64,
    /// The distance between neighbours in an array.
    pub stride: u64,
    pub alignment: u64,
}

impl Layout {
    fn new(bits: u64, alignment: u64) -> Option<Self> {
        Some(Self { bits, stride: bits.div_ceil(8).checked_next_multiple_of(alignment)?, alignment })
    }

    /// What a load or store touches.
    #[inline]
    pub fn size(self) -> u64 {
        self.bits.div_ceil(8)
    }
}

impl Pool {
    /// `None` if the type has no size, or none that is known and fits 64 bits.
    #[inline]
    pub fn layout(&self, ty: Type) -> Option<Layout> {
        self.type_data(ty).layout
    }

    /// The bytes before one part of a composite, if that is known.
    #[inline]
    pub fn part_offset(&self, ty: Type, index: u64) -> Option<u64> {
        match self.type_kind(ty) {
            TypeKind::Struct { .. } => self.field_offsets(ty).get(usize::try_from(index).ok()?).copied(),
            _ => self.part_stride(ty)?.checked_mul(index),
        }
    }

    /// The offsets of a struct's fields, which end early if a field's size is not known.
    #[inline]
    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        &self.type_data(ty).offsets
    }

    /// The bytes between neighbouring parts of an array, matrix or vector, if that is known and whole.
    #[inline]
    pub fn part_stride(&self, ty: Type) -> Option<u64> {
        match *self.type_kind(ty) {
            TypeKind::Array { element: part, .. } | TypeKind::Matrix { column: part, .. } => {
                Some(self.layout(part)?.stride)
            }
            TypeKind::Vector { element, .. } => self.layout(element).filter(|l| l.bits % 8 == 0).map(Layout::size),
            _ => None,
        }
    }

    pub(super) fn describe_type(&self, kind: TypeKind, name: Option<Symbol>) -> TypeData {
        let mut offsets = Vec::new();
        let layout = self.lay_out(&kind, &mut offsets);
        TypeData { traits: self.traits_of(&kind), layout, offsets: offsets.into(), kind, name }
    }

    fn traits_of(&self, kind: &TypeKind) -> TypeTraits {
        let target = self.target();
        match *kind {
            TypeKind::Int { bits, .. } if !target.computes_ints_of(bits) => TypeTraits::STORAGE_ONLY,
            TypeKind::Float(FloatKind::Half) if !target.computes_half_floats => TypeTraits::STORAGE_ONLY,
            TypeKind::Pointer { space, pointee: Some(pointee) }
                if target.limited_pointer_spaces.contains(&space) && self.suits_variable_pointer(space, pointee) =>
            {
                TypeTraits::empty()
            }
            TypeKind::Pointer { space, .. } => match &target.variable_pointer_spaces {
                Some(spaces) if !spaces.contains(&space) => TypeTraits::LOGICAL_POINTER,
                _ => TypeTraits::empty(),
            },
            TypeKind::Vector { element: part, .. }
            | TypeKind::Array { element: part, .. }
            | TypeKind::Matrix { column: part, .. } => self.type_traits(part),
            TypeKind::Struct { ref fields, .. } => fields.iter().map(|&field| self.type_traits(field)).collect(),
            TypeKind::Opaque { traits, .. } => traits,
            _ => TypeTraits::empty(),
        }
    }

    /// Whether the type alone shows that a pointer to it is within the limits of `Target::limited_pointer_spaces`.
    fn suits_variable_pointer(&self, space: AddressSpace, pointee: Type) -> bool {
        if self.target().has_buffer_arrays && self.target().space_kind(space) == SpaceKind::Buffer {
            return false;
        }
        match *self.type_kind(self.scalar_of(pointee)) {
            TypeKind::Int { .. } => true,
            _ if self.target().has_matrices => false,
            TypeKind::Array { element, .. } if self.is_aggregate(element) => false,
            _ => self.layout(pointee).is_some(),
        }
    }

    fn lay_out(&self, kind: &TypeKind, offsets: &mut Vec<u64>) -> Option<Layout> {
        let target = self.target();
        let rules = &target.layout;
        match *kind {
            // Notional sizes only have to keep parts apart, so everything takes whole bytes and nothing is padded.
            TypeKind::Int { bits, .. } if target.has_notional_layout => Layout::new(bits.max(8).into(), 1),
            TypeKind::Float(kind) if target.has_notional_layout => Layout::new(kind.bits().into(), 1),
            TypeKind::Pointer { .. } | TypeKind::Opaque { .. } if target.has_notional_layout => Layout::new(64, 1),
            TypeKind::Vector { element, lanes, .. } if target.has_notional_layout => self.repeat(element, lanes.into()),
            // A boolean in typed memory has an address of its own, even in a vector.
            TypeKind::Int { bits: 1, .. } if target.has_typed_memory => Layout::new(8, 1),

            TypeKind::Int { bits, .. } => Layout::new(bits.into(), rules.int_alignment(bits)),
            TypeKind::Float(kind) => {
                let bits = kind.bits().into();
                Layout::new(bits, DataLayout::listed_or_natural(&rules.float_alignments, bits))
            }
            TypeKind::Pointer { space, .. } => {
                Layout::new(rules.pointer(space).bits.into(), rules.pointer(space).alignment)
            }
            TypeKind::Vector { element, lanes, scalable: false } => {
                let bits = self.layout(element)?.bits.checked_mul(lanes.into())?;
                Layout::new(bits, DataLayout::listed_or_natural(&rules.vector_alignments, bits))
            }
            TypeKind::Matrix { column, columns } => self.repeat(column, columns.into()),
            TypeKind::Array { element, length: ArrayLength::Fixed(length) } => self.repeat(element, length),
            TypeKind::Struct { ref fields, packed } => self.lay_out_struct(fields, packed, offsets),
            _ => None,
        }
    }

    fn repeat(&self, part: Type, count: u64) -> Option<Layout> {
        let part = self.layout(part)?;
        Layout::new(part.stride.checked_mul(count)?.checked_mul(8)?, part.alignment)
    }

    fn lay_out_struct(&self, fields: &[Type], packed: bool, offsets: &mut Vec<u64>) -> Option<Layout> {
        let (mut end, mut alignment) = (0u64, 1);
        for &field in fields {
            let Some(layout) = self.layout(field) else {
                // Without padding, a field of unknown size still starts where the one before it ends.
                offsets.extend((self.target().has_notional_layout || end == 0).then_some(end));
                return None;
            };
            let field_alignment = if packed { 1 } else { layout.alignment };
            let offset = end.checked_next_multiple_of(field_alignment)?;
            offsets.push(offset);
            end = offset.checked_add(layout.stride)?;
            alignment = alignment.max(field_alignment);
        }
        let bits = end.checked_next_multiple_of(alignment)?.checked_mul(8)?;
        Layout::new(bits, if packed { 1 } else { alignment.max(self.target().layout.aggregate_alignment) })
    }
}
