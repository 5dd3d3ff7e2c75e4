//! Types as messages show them.

use super::{ArrayLength, Pool, Type, TypeKind};
use crate::Format;
use crate::spirv::grammar::Grammar;
use crate::spirv::{Code, Dim, Entity, ImageFormat, Operand, Operation, StorageClass};

/// How far a type is spelled out, and how many members of a struct.
const DEPTH: usize = 4;
const MEMBERS: usize = 6;

impl Pool {
    /// Such as `Uniform pointer to struct Lamp {f32, f32}`.
    pub fn type_text(&self, ty: Type) -> String {
        self.spell(ty, DEPTH)
    }

    fn spell(&self, ty: Type, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return "...".into() };
        let is_spirv = self.target().format == Format::Spirv;
        match *self.type_kind(ty) {
            TypeKind::Void => "void".into(),
            TypeKind::Int { bits: 1, .. } if is_spirv => "bool".into(),
            TypeKind::Int { bits, signed } => format!("{}{bits}", if is_spirv && !signed { 'u' } else { 'i' }),
            TypeKind::Float(kind) => format!("f{}", kind.bits()),
            TypeKind::Pointer { space, pointee } => {
                let class = StorageClass::from_u32(space.0).filter(|_| is_spirv);
                let pointer = class.map_or("pointer".into(), |class| format!("{class:?} pointer"));
                pointee.map_or(pointer.clone(), |pointee| format!("{pointer} to {}", self.spell(pointee, depth)))
            }
            TypeKind::Vector { element: part, lanes: count, .. }
            | TypeKind::Matrix { column: part, columns: count } => {
                format!("<{count} x {}>", self.spell(part, depth))
            }
            TypeKind::Array { element, length: ArrayLength::Fixed(length) } => {
                format!("[{length} x {}]", self.spell(element, depth))
            }
            TypeKind::Array { element, .. } => format!("[{}]", self.spell(element, depth)),
            TypeKind::Struct { ref fields, .. } => {
                let mut members: Vec<String> =
                    fields.iter().take(MEMBERS).map(|&field| self.spell(field, depth)).collect();
                members.extend((fields.len() > MEMBERS).then(|| "...".into()));
                let name = self.interface().name(ty, None).map(String::from_utf8_lossy);
                let name = name.map_or(String::new(), |name| format!("{} ", name.escape_debug()));
                format!("struct {name}{{{}}}", members.join(", "))
            }
            TypeKind::Function { result, ref parameters, .. } => {
                let parameters: Vec<String> =
                    parameters.iter().take(MEMBERS).map(|&ty| self.spell(ty, depth)).collect();
                format!("function ({}) to {}", parameters.join(", "), self.spell(result, depth))
            }
            TypeKind::Opaque { syntax, .. } => match self.type_operation(ty) {
                Some(declaration) => self.spell_declaration(declaration, depth),
                None => String::from_utf8_lossy(self.symbol(syntax)).escape_debug().to_string(),
            },
        }
    }

    fn spell_declaration(&self, declaration: &Operation, depth: usize) -> String {
        let mut text = Grammar::get().name(declaration.opcode);
        for (index, operand) in declaration.operands.iter().enumerate() {
            let is_image = declaration.is(Code::TypeImage);
            let word = match *operand {
                Operand::Entity(Entity::Type(part)) => Some(self.spell(part, depth)),
                Operand::Literal(dim) if is_image && index == 1 => Dim::from_u32(dim).map(|dim| format!("{dim:?}")),
                Operand::Literal(format) if is_image && index == 6 => {
                    ImageFormat::from_u32(format).map(|format| format!("{format:?}"))
                }
                _ => operand.literal().map(|literal| literal.to_string()),
            };
            text += &format!(" {}", word.as_deref().unwrap_or("_"));
        }
        text
    }
}
