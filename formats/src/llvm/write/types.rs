//! Types.

use super::printer::Printer;
use crate::llvm::keywords::float_keyword;
use crate::llvm::lexer::{Span, quoted};
use kernmill_engine::{AddressSpace, ArrayLength, Id, Pool, Type, TypeKind};
use smallvec::{SmallVec, smallvec};
use std::io::Write;

enum Step {
    Type(Type),
    Text(&'static str),
}

impl Printer<'_> {
    #[inline(always)]
    pub fn ty(&mut self, ty: Type) {
        match self.types.get(ty) {
            Some(&span) if span.end > 0 => self.repeat(span),
            _ => self.new_type(ty),
        }
    }

    #[inline(never)]
    fn new_type(&mut self, ty: Type) {
        let start = self.out.len();
        if spell_type(self.pool, ty, &mut self.out).is_none() {
            self.cannot_spell(self.pool.type_kind(ty));
        }
        self.types.grow(ty.index() + 1, Span::default());
        self.types[ty] = self.printed_since(start);
    }

    /// With a space before it, and nothing for the default.
    pub fn address_space(&mut self, pointer: Type) {
        if let Some(AddressSpace(space @ 1..)) = self.pool.address_space(pointer) {
            self.put(" addrspace(");
            self.number(space);
            self.byte(b')');
        }
    }
}

/// A type as a message quotes it.
pub fn quoted_type(pool: &Pool, ty: Type) -> String {
    let mut text = Vec::new();
    spell_type(pool, ty, &mut text);
    quoted(&text)
}

/// `None` if LLVM has no such type.
pub fn spell_type(pool: &Pool, ty: Type, out: &mut Vec<u8>) -> Option<()> {
    let mut steps: SmallVec<[Step; 8]> = smallvec![Step::Type(ty)];
    while let Some(step) = steps.pop() {
        match step {
            Step::Text(text) => out.extend_from_slice(text.as_bytes()),
            Step::Type(ty) => match pool.type_name(ty).map(|name| pool.symbol(name)) {
                Some(name @ [b'%', ..]) => out.extend_from_slice(name),
                _ => open_type(pool, ty, out, &mut steps)?,
            },
        }
    }
    Some(())
}

/// Prints what comes before the type's first part, and pushes the rest in reverse.
fn open_type(pool: &Pool, ty: Type, out: &mut Vec<u8>, steps: &mut SmallVec<[Step; 8]>) -> Option<()> {
    let mut push_list = |open, parts: &[Type], close| {
        steps.push(Step::Text(close));
        for (index, &part) in parts.iter().enumerate().rev() {
            steps.extend([Step::Type(part), Step::Text(if index > 0 { ", " } else { "" })]);
        }
        steps.push(Step::Text(open));
    };
    match *pool.type_kind(ty) {
        TypeKind::Void => out.extend_from_slice(b"void"),
        TypeKind::Int { bits, .. } => write!(out, "i{bits}").ok()?,
        TypeKind::Float(kind) => out.extend_from_slice(float_keyword(kind)?),
        TypeKind::Pointer { space: AddressSpace(0), .. } => out.extend_from_slice(b"ptr"),
        TypeKind::Pointer { space, .. } => write!(out, "ptr addrspace({})", space.0).ok()?,
        TypeKind::Vector { element, lanes, scalable } => {
            write!(out, "<{}{lanes} x ", if scalable { "vscale x " } else { "" }).ok()?;
            push_list("", &[element], ">");
        }
        TypeKind::Array { element, length: ArrayLength::Fixed(length) } => {
            write!(out, "[{length} x ").ok()?;
            push_list("", &[element], "]");
        }
        TypeKind::Struct { ref fields, packed } => match (packed, fields.is_empty()) {
            (false, false) => push_list("{ ", fields, " }"),
            (true, false) => push_list("<{ ", fields, " }>"),
            (false, true) => out.extend_from_slice(b"{}"),
            (true, true) => out.extend_from_slice(b"<{}>"),
        },
        TypeKind::Function { result, ref parameters, variadic } => {
            let rest = if parameters.is_empty() { "...)" } else { ", ...)" };
            push_list(" (", parameters, if variadic { rest } else { ")" });
            steps.push(Step::Type(result));
        }
        TypeKind::Opaque { syntax, .. } => out.extend_from_slice(pool.symbol(syntax)),
        TypeKind::Array { .. } | TypeKind::Matrix { .. } => return None,
    }
    Some(())
}
