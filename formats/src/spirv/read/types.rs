//! Type declarations. Each becomes a type of its own: the unnamed one of its kind if it is the first plain
//! declaration of that, and otherwise one that is named after its id.

use super::outline::is_continuation;
use super::{Reader, Refusal};
use crate::spirv::grammar::Code;
use crate::spirv::syntax::{Decl, Def};
use crate::spirv::word::InputId;
use kernmill_engine::spirv::opaque_traits;
use kernmill_engine::{AddressSpace, ArrayLength, FloatKind, Id, Symbol, Type, TypeKind, TypeTraits};
use spirv::{Decoration, FPEncoding};

/// No instruction could list more.
const MAX_LANES: u32 = u16::MAX as u32;

impl Reader<'_> {
    pub(super) fn declare_type(&mut self, decl: Decl, id: InputId, words: &[u32]) -> Result<(), Refusal> {
        let code = self.syntax.decls[decl].code;
        let kind = match self.type_kind(code, &words[2..])? {
            Some(TypeKind::Struct { fields, .. }) if !self.is_continued(decl) => {
                TypeKind::Struct { fields, packed: self.syntax.decoration(id, Decoration::CPacked).is_some() }
            }
            Some(kind) if !self.is_continued(decl) => kind,
            _ => self.opaque_type(code, id),
        };
        if let Def::Type(ahead, _) = self.syntax.defs[id] {
            return self.finish_pointer(ahead, &kind);
        }
        // Only these may be declared twice, so any other must serve passes even if it is decorated.
        let can_repeat = matches!(kind, TypeKind::Struct { .. } | TypeKind::Array { .. } | TypeKind::Pointer { .. });
        if let TypeKind::Pointer { pointee: Some(held), .. } | TypeKind::Function { result: held, .. } = kind {
            self.facts.passes_pointers_on |= self.pool.type_traits(held).contains(TypeTraits::LOGICAL_POINTER);
        }
        let needs_name = (can_repeat && self.syntax.is_decorated(id))
            || matches!(kind, TypeKind::Array { length: ArrayLength::Specializable(_), .. });
        let unnamed = (!needs_name).then(|| self.pool.intern_type(kind.clone()));
        let ty = unnamed.filter(|&ty| self.syntax.type_id(ty).is_none()).unwrap_or_else(|| {
            let name = self.symbol_for(id);
            self.pool.intern_named_type(name, kind)
        });
        self.register_type(ty, id, decl);
        self.note_ordered_members(ty, id);
        self.note_block(ty, id);
        self.note_restrictions(ty, id);
        self.note_pointers(ty, decl);
        Ok(())
    }

    /// Goes by the declaration, since a vector of pointers is opaque to the IR.
    fn note_pointers(&mut self, ty: Type, decl: Decl) {
        let holding = &mut self.facts.holding_pointers;
        let mut parts = self.syntax.words(decl)[2..].iter().filter_map(|word| word.as_input());
        let has_pointer =
            parts.any(|part| matches!(self.syntax.defs[part], Def::Type(part, _) if holding.contains(part)));
        if has_pointer || self.pool.address_space(ty).is_some() {
            holding.insert(ty);
        }
    }

    fn register_type(&mut self, ty: Type, id: InputId, decl: Decl) {
        self.syntax.type_ids.grow(ty.index() + 1, None);
        self.syntax.type_ids[ty] = Some(id);
        self.syntax.defs[id] = Def::Type(ty, decl);
    }

    pub(super) fn symbol_for(&mut self, id: InputId) -> Symbol {
        self.pool.intern_symbol(itoa::Buffer::new().format(id.index()).as_bytes())
    }

    pub(super) fn is_continued(&self, decl: Decl) -> bool {
        self.syntax.decls.get(Decl::new(decl.index() + 1)).is_some_and(|next| is_continuation(next.code))
    }

    /// `None` if the IR has no such kind.
    fn type_kind(&self, code: Code, operands: &[u32]) -> Result<Option<TypeKind>, Refusal> {
        let parts = |ids: &[u32]| ids.iter().map(|&id| self.part(id)).collect::<Result<Box<[Type]>, _>>();
        Ok(Some(match (code, operands) {
            (Code::TypeVoid, _) => TypeKind::Void,
            (Code::TypeBool, _) => TypeKind::Int { bits: 1, signed: false },
            (Code::TypeInt, &[bits @ (8 | 16 | 32 | 64), signed]) => TypeKind::Int { bits, signed: signed != 0 },
            (Code::TypeFloat, _) => return Ok(float_kind(operands).map(TypeKind::Float)),
            (Code::TypeVector, &[element, lanes]) => return self.vector(self.syntax.ty(element)?, lanes),
            (Code::TypeMatrix, &[column, columns]) => {
                let column = self.syntax.ty(column)?;
                if self.pool.scalar_of(column) == column || !(2..=MAX_LANES).contains(&columns) {
                    return Err("a matrix needs two or more columns that are vectors".into());
                }
                TypeKind::Matrix { column, columns }
            }
            (Code::TypeArray, &[element, length]) => {
                TypeKind::Array { element: self.part(element)?, length: self.array_length(length)? }
            }
            (Code::TypeRuntimeArray, &[element]) => {
                TypeKind::Array { element: self.part(element)?, length: ArrayLength::Runtime }
            }
            (Code::TypeStruct, fields) => TypeKind::Struct { fields: parts(fields)?, packed: false },
            (Code::TypePointer, &[class, pointee]) => {
                TypeKind::Pointer { space: AddressSpace(class), pointee: Some(self.syntax.ty(pointee)?) }
            }
            (Code::TypeUntypedPointerKHR, &[class]) => TypeKind::Pointer { space: AddressSpace(class), pointee: None },
            (Code::TypeFunction, &[result, ref parameters @ ..]) => {
                TypeKind::Function { result: self.syntax.ty(result)?, parameters: parts(parameters)?, variadic: false }
            }
            _ => return Ok(None),
        }))
    }

    /// A type that values can have.
    fn part(&self, id: u32) -> Result<Type, Refusal> {
        let ty = self.syntax.ty(id)?;
        match self.pool.type_kind(ty) {
            TypeKind::Void | TypeKind::Function { .. } => Err(format!("no value can have the type %{id}")),
            _ => Ok(ty),
        }
    }

    fn vector(&self, element: Type, lanes: u32) -> Result<Option<TypeKind>, Refusal> {
        match self.pool.type_kind(element) {
            _ if !(2..=MAX_LANES).contains(&lanes) => Err(format!("a vector cannot have {lanes} components")),
            TypeKind::Int { .. } | TypeKind::Float(_) => Ok(Some(TypeKind::Vector { element, lanes, scalable: false })),
            TypeKind::Pointer { .. } | TypeKind::Opaque { .. } => Ok(None),
            _ => Err("the components of a vector must be scalars".into()),
        }
    }

    fn array_length(&self, id: u32) -> Result<ArrayLength, Refusal> {
        let length = self.syntax.constant(id)?;
        match self.pool.as_u64(length) {
            Some(0) => Err("an array's length must be at least 1".into()),
            Some(length) => Ok(ArrayLength::Fixed(length)),
            None if self.facts.specializable.contains(length) => Ok(ArrayLength::Specializable(length)),
            None => Err("an array's length must be an integer constant".into()),
        }
    }

    fn opaque_type(&mut self, code: Code, id: InputId) -> TypeKind {
        let traits = opaque_traits(code);
        self.facts.has_opaque_numbers |= traits == TypeTraits::LANE_SPREAD;
        TypeKind::Opaque { syntax: self.symbol_for(id), traits }
    }

    pub(super) fn declare_pointer_ahead(&mut self, words: &[u32]) -> Result<(), Refusal> {
        let id = InputId::at(words[1]);
        let is_pointer =
            |decl: Decl| matches!(self.syntax.decls[decl].code, Code::TypePointer | Code::TypeUntypedPointerKHR);
        match self.syntax.defs[id] {
            Def::Other(decl) if is_pointer(decl) => {
                let name = self.symbol_for(id);
                let ty = self
                    .pool
                    .intern_named_type(name, TypeKind::Pointer { space: AddressSpace(words[2]), pointee: None });
                self.register_type(ty, id, decl);
                self.facts.holding_pointers.insert(ty);
                Ok(())
            }
            Def::Type(_, decl) if is_pointer(decl) => Ok(()),
            _ => Err(self.syntax.is_not(words[1], "a pointer type")),
        }
    }

    fn finish_pointer(&mut self, ahead: Type, kind: &TypeKind) -> Result<(), Refusal> {
        match *kind {
            TypeKind::Pointer { space, pointee } if self.pool.address_space(ahead) == Some(space) => {
                self.facts.pointees.extend(pointee.map(|pointee| (ahead, pointee)));
                Ok(())
            }
            _ => Err("its storage class is not the one that was declared ahead".into()),
        }
    }

    /// Gives the pointers that were declared ahead their pointees.
    pub(super) fn close_pointers(&mut self) {
        let closed = |(&ty, &pointee): (&Type, &Type)| {
            Some((ty, TypeKind::Pointer { space: self.pool.address_space(ty)?, pointee: Some(pointee) }))
        };
        let changes: Vec<_> = self.facts.pointees.iter().filter_map(closed).collect();
        if !changes.is_empty() {
            self.pool.redefine_types(changes);
        }
    }
}

fn float_kind(operands: &[u32]) -> Option<FloatKind> {
    match *operands {
        [16] => Some(FloatKind::Half),
        [32] => Some(FloatKind::Single),
        [64] => Some(FloatKind::Double),
        [bits, encoding] => match (bits, FPEncoding::from_u32(encoding)?) {
            (16, FPEncoding::BFloat16KHR) => Some(FloatKind::BFloat),
            (8, FPEncoding::Float8E4M3EXT) => Some(FloatKind::E4M3),
            (8, FPEncoding::Float8E5M2EXT) => Some(FloatKind::E5M2),
            _ => None,
        },
        _ => None,
    }
}
