//! Types.

use super::printer::Printer;
use crate::llvm::keywords::float_keyword;
use crate::llvm::lexer::{is_word_byte, quoted};
use kernmill_engine::{AddressSpace, ArrayLength, Pool, Type, TypeKind, ids};
use smallvec::{SmallVec, smallvec};
use std::io::Write;

enum Step {
    Type(Type),
    Text(&'static str),
}

impl Printer<'_> {
    #[inline(always)]
    pub fn ty(&mut self, ty: Type) {
        if !self.repeat(self.spellings.types.get(ty)) {
            self.new_type(ty);
        }
    }

    #[inline(never)]
    fn new_type(&mut self, ty: Type) {
        let start = self.out.len();
        if spell_type(self.pool, ty, &mut self.out).is_none() {
            self.cannot_spell(self.pool.type_kind(ty));
        }
        let span = self.remember(start);
        self.spellings.types.set(ty, span);
    }

    /// Defines the structs that were given names in memory.
    pub fn made_types(&mut self) {
        let pool = self.pool;
        for ty in ids(pool.type_bound()).filter(|&ty| is_made_struct(pool, ty)) {
            let mut steps = SmallVec::new();
            self.ty(ty);
            self.put(" = type ");
            if open_type(pool, ty, &mut self.out, &mut steps)
                .and_then(|()| spell_steps(pool, steps, &mut self.out))
                .is_none()
            {
                self.cannot_spell(pool.type_kind(ty));
            }
            self.byte(b'\n');
        }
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
    spell_steps(pool, smallvec![Step::Type(ty)], out)
}

/// Whether it is a struct that was given a name in memory. The input's own have a sigil in theirs.
fn is_made_struct(pool: &Pool, ty: Type) -> bool {
    let is_word =
        |name: &[u8]| name.first().is_some_and(u8::is_ascii_alphabetic) && name.iter().copied().all(is_word_byte);
    pool.type_name(ty).is_some_and(|name| is_word(pool.symbol(name)))
        && matches!(pool.type_kind(ty), TypeKind::Struct { .. })
}

fn spell_steps(pool: &Pool, mut steps: SmallVec<[Step; 8]>, out: &mut Vec<u8>) -> Option<()> {
    while let Some(step) = steps.pop() {
        match step {
            Step::Text(text) => out.extend_from_slice(text.as_bytes()),
            Step::Type(ty) => match pool.type_name(ty).map(|name| pool.symbol(name)) {
                Some(name @ [b'%', ..]) => out.extend_from_slice(name),
                Some(name) if is_made_struct(pool, ty) => out.extend([b"%", name].concat()),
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
