//! Types. Open brackets and named types that wait for their definitions share one explicit stack.

use super::parser::Parser;
use crate::llvm::lexer::{Error, Lexer, Parsed, Span, is_word_byte, quoted};
use crate::llvm::{keywords, template};
use kernmill_engine::{AddressSpace, ArrayLength, FloatKind, Pool, Type, TypeKind, TypeTraits};
use smallvec::SmallVec;

/// The widest integer that LLVM has.
const MAX_INT_BITS: u64 = 1 << 23;

/// Types that every module's pool starts with, so that reading them costs no lookup.
#[derive(Clone, Copy, Debug)]
pub struct Common {
    i8: Type,
    i16: Type,
    i64: Type,
    float: Type,
    double: Type,
    pub pointer: Type,
    pub token: Type,
    pub metadata: Type,
}

impl Default for Common {
    fn default() -> Self {
        let ty = Type::VOID;
        Self { i8: ty, i16: ty, i64: ty, float: ty, double: ty, pointer: ty, token: ty, metadata: ty }
    }
}

impl Common {
    pub fn new(pool: &mut Pool) -> Self {
        Self {
            i8: pool.int_type(8),
            i16: pool.int_type(16),
            i64: pool.int_type(64),
            float: pool.intern_type(TypeKind::Float(FloatKind::Single)),
            double: pool.intern_type(TypeKind::Float(FloatKind::Double)),
            pointer: pool.pointer_type(AddressSpace(0), Type::VOID),
            token: opaque_type(pool, b"token"),
            metadata: opaque_type(pool, b"metadata"),
        }
    }
}

fn opaque_type(pool: &mut Pool, spelling: &[u8]) -> Type {
    let is_token = matches!(spelling, b"token" | b"metadata" | b"label");
    let traits = if is_token { TypeTraits::TOKEN } else { TypeTraits::empty() };
    let syntax = pool.intern_symbol(spelling);
    pool.intern_type(TypeKind::Opaque { syntax, traits })
}

#[derive(Clone, Copy, Debug)]
pub enum Definition {
    Unread(Span),
    Open,
    Read(Type),
}

/// A type that waits for a part. `first` is where its parts so far start.
enum Open<'a> {
    Array(u64),
    Vector { lanes: u32, scalable: bool },
    Struct { first: usize, packed: bool },
    Function { first: usize, result: Type },
    Named { index: usize, name: Span, resume: Lexer<'a> },
}

#[derive(Default)]
struct Stack<'a> {
    open: SmallVec<[Open<'a>; 4]>,
    parts: SmallVec<[Type; 8]>,
}

impl Stack<'_> {
    fn take_parts(&mut self, first: usize) -> Box<[Type]> {
        let parts = self.parts[first..].into();
        self.parts.truncate(first);
        parts
    }
}

pub fn starts_type(word: &[u8]) -> bool {
    match word {
        [b'i', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => true,
        b"void" | b"ptr" | b"token" | b"metadata" | b"label" | b"target" | b"x86_amx" | b"x86_mmx" => true,
        _ => keywords::float_kind(word).is_some(),
    }
}

impl<'a> Parser<'a> {
    #[inline]
    pub fn ty(&mut self) -> Parsed<Type> {
        let Some(ty) = self.common_type() else { return self.nested_type(None) };
        if self.has_type_suffix() { self.nested_type(Some(ty)) } else { Ok(ty) }
    }

    #[inline(always)]
    fn has_type_suffix(&self) -> bool {
        match self.lexer.peek() {
            b'(' | b'*' => true,
            b'a' => { self.lexer }.eat("addrspace"),
            _ => false,
        }
    }

    #[inline(always)]
    fn common_type(&mut self) -> Option<Type> {
        let (common, rest) = (&self.tables.common, self.lexer.rest());
        let (ty, length) = match rest.first_chunk()? {
            b"ptr" => (common.pointer, 3),
            b"i32" => (Type::I32, 3),
            b"i64" => (common.i64, 3),
            b"i16" => (common.i16, 3),
            [b'i', b'8', _] => (common.i8, 2),
            [b'i', b'1', _] => (Type::BOOL, 2),
            b"flo" if rest.starts_with(b"float") => (common.float, 5),
            b"dou" if rest.starts_with(b"double") => (common.double, 6),
            b"voi" if rest.starts_with(b"void") => (Type::VOID, 4),
            _ => return None,
        };
        let end = self.lexer.at + length;
        if is_word_byte(self.lexer.byte(end)) {
            return None;
        }
        self.lexer.finish_token(end);
        Some(ty)
    }

    #[inline(never)]
    fn nested_type(&mut self, first: Option<Type>) -> Parsed<Type> {
        self.finish_type(&mut Stack::default(), first)
    }

    /// Reads the named type with that index, and those it needs.
    pub fn define_type(&mut self, index: usize) -> Parsed<Type> {
        let mut stack = Stack::default();
        let first = self.enter_named_type(&mut stack, index, 0)?;
        self.finish_type(&mut stack, first)
    }

    fn finish_type(&mut self, stack: &mut Stack<'a>, mut complete: Option<Type>) -> Parsed<Type> {
        loop {
            complete = match complete {
                None => self.open_type(stack)?,
                Some(ty) if self.has_type_suffix() => self.type_suffix(stack, ty)?,
                Some(ty) => match stack.open.pop() {
                    Some(open) => self.add_part(stack, open, ty)?,
                    None => return Ok(ty),
                },
            };
        }
    }

    /// Takes a type without parts, or the start of one with parts.
    #[inline]
    fn open_type(&mut self, stack: &mut Stack<'a>) -> Parsed<Option<Type>> {
        if let Some(ty) = self.common_type() {
            return Ok(Some(ty));
        }
        let start = self.lexer;
        let open = if self.lexer.eat_byte(b'[') {
            Open::Array(self.count()?)
        } else if self.lexer.eat_byte(b'<') && self.lexer.peek() != b'{' {
            let scalable = self.lexer.eat("vscale") && self.lexer.eat("x");
            let lanes = self.count()?.try_into().ok().filter(|&lanes| lanes > 0);
            Open::Vector { lanes: lanes.ok_or_else(|| start.error("a vector needs 1 to 2^32-1 lanes"))?, scalable }
        } else if self.lexer.eat_byte(b'{') {
            let (first, packed) = (stack.parts.len(), start.peek() == b'<');
            if self.lexer.peek() == b'}' {
                return self.close_struct(stack, first, packed).map(Some);
            }
            Open::Struct { first, packed }
        } else if self.lexer.peek() == b'%' {
            let ident = self.lexer.ident()?;
            let unknown = || start.error(format!("the type {} is not defined", start.next_token_quoted()));
            let index = self.tables.type_names.get(self.text, ident).ok_or_else(unknown)?;
            return match self.tables.named_types.get(index as usize) {
                Some(&ty) => Ok(Some(ty)),
                // What a typed pointer points to does not matter, and may be the type that holds it.
                None if matches!(self.lexer.peek(), b'*' | b'a') => Ok(Some(self.tables.common.i8)),
                None => self.enter_named_type(stack, index as usize, start.at),
            };
        } else {
            return self.keyword_type().map(Some);
        };
        stack.open.push(open);
        Ok(None)
    }

    #[inline]
    fn count(&mut self) -> Parsed<u64> {
        let count = self.lexer.number()?;
        self.lexer.expect("x").map(|()| count)
    }

    fn keyword_type(&mut self) -> Parsed<Type> {
        let start = self.lexer;
        let word = self.lexer.word();
        if let Some(kind) = keywords::float_kind(word) {
            return Ok(self.pool.intern_type(TypeKind::Float(kind)));
        }
        match word {
            _ if !starts_type(word) => Err(start.expected("a type")),
            [b'i', ..] => match start.digits(start.at + 1) {
                Some((bits @ 1..=MAX_INT_BITS, _)) => Ok(self.pool.int_type(bits as u32)),
                _ => Err(start.error(format!("an integer has 1 to {MAX_INT_BITS} bits"))),
            },
            b"target" if self.lexer.peek() == b'(' => {
                let group = self.lexer.at;
                self.lexer.skip_group()?;
                let mut spelling = word.to_vec();
                template::append_tidied(&mut spelling, self.lexer.text_from(group));
                Ok(opaque_type(&mut self.pool, &respace(&spelling)))
            }
            b"target" => Err(self.lexer.expected("`(`")),
            _ => Ok(opaque_type(&mut self.pool, word)),
        }
    }

    fn enter_named_type(&mut self, stack: &mut Stack<'a>, index: usize, at: usize) -> Parsed<Option<Type>> {
        let span = match self.definitions[index] {
            Definition::Read(ty) => return Ok(Some(ty)),
            Definition::Open => return Err(Error::new(at, "this type contains itself")),
            Definition::Unread(span) => span,
        };
        self.definitions[index] = Definition::Open;
        let resume = std::mem::replace(&mut self.lexer, Lexer::within(self.text, span));
        self.lexer.skip_token()?;
        stack.open.push(Open::Named { index, name: self.lexer.span_from(span.start as usize), resume });
        self.lexer.expect_byte(b'=')?;
        self.lexer.expect("type")?;
        Ok(self.lexer.eat("opaque").then(|| opaque_type(&mut self.pool, b"opaque")))
    }

    /// Takes an address space, a star, or the start of a list of parameters.
    fn type_suffix(&mut self, stack: &mut Stack<'a>, ty: Type) -> Parsed<Option<Type>> {
        if self.lexer.eat_byte(b'(') {
            return self.next_parameter(stack, stack.parts.len(), ty, true);
        }
        let space = self.address_space()?;
        // A typed pointer is read as `ptr`, as LLVM does. Only `ptr addrspace(1)` has no star.
        if !self.lexer.eat_byte(b'*') && ty != self.tables.common.pointer {
            return Err(self.lexer.expected("`*`"));
        }
        Ok(Some(self.pointer_type(space.unwrap_or_default())))
    }

    pub fn pointer_type(&mut self, space: AddressSpace) -> Type {
        match space {
            AddressSpace(0) => self.tables.common.pointer,
            // No vector has zero lanes or holds void, so the keys are free.
            _ => self.caches.vectors.get_or((Type::VOID, space.0), || self.pool.pointer_type(space, Type::VOID)),
        }
    }

    #[inline]
    pub fn address_space(&mut self) -> Parsed<Option<AddressSpace>> {
        if !self.lexer.eat("addrspace") {
            return Ok(None);
        }
        self.lexer.expect_byte(b'(')?;
        let start = self.lexer;
        let space = match (start.peek() == b'"').then(|| self.lexer.string()).transpose()? {
            None => AddressSpace(self.lexer.number()?),
            Some(b"A") => self.pool.target().layout.local_space,
            Some(b"G") => self.tables.spaces.globals,
            Some(b"P") => self.tables.spaces.program,
            Some(name) => return Err(start.error(format!("{} is not an address space", quoted(name)))),
        };
        self.lexer.expect_byte(b')').map(|()| Some(space))
    }

    #[inline]
    fn add_part(&mut self, stack: &mut Stack<'a>, open: Open<'a>, part: Type) -> Parsed<Option<Type>> {
        let kind = self.pool.type_kind(part);
        let is_scalar = matches!(kind, TypeKind::Int { .. } | TypeKind::Float(_) | TypeKind::Pointer { .. });
        let fits = match open {
            Open::Vector { .. } => is_scalar || matches!(kind, TypeKind::Opaque { .. }),
            Open::Named { .. } => true,
            _ => !matches!(kind, TypeKind::Void | TypeKind::Function { .. }),
        };
        if !fits {
            return Err(Error::new(self.lexer.end.saturating_sub(1), "this type cannot be a part of that one"));
        }
        let (pool, element) = (&mut self.pool, part);
        Ok(Some(match open {
            Open::Array(count) => {
                self.lexer.expect_byte(b']')?;
                let length = ArrayLength::Fixed(count);
                self.caches.arrays.get_or((element, count), || pool.intern_type(TypeKind::Array { element, length }))
            }
            Open::Vector { lanes, scalable } => {
                self.lexer.expect_byte(b'>')?;
                let mut intern = || pool.intern_type(TypeKind::Vector { element, lanes, scalable });
                if scalable { intern() } else { self.caches.vectors.get_or((element, lanes), intern) }
            }
            Open::Struct { first, packed } => {
                stack.parts.push(part);
                if self.lexer.eat_byte(b',') {
                    stack.open.push(open);
                    return Ok(None);
                }
                self.close_struct(stack, first, packed)?
            }
            Open::Function { first, result } => {
                stack.parts.push(part);
                return self.next_parameter(stack, first, result, false);
            }
            Open::Named { index, name, resume } => {
                self.lexer.expect_end()?;
                self.lexer = resume;
                let ty = self.name_type(name, part);
                self.definitions[index] = Definition::Read(ty);
                ty
            }
        }))
    }

    /// Only a struct becomes a type of its own. Any other name is an abbreviation.
    fn name_type(&mut self, name: Span, body: Type) -> Type {
        let kind = self.pool.type_kind(body);
        let is_struct = match *kind {
            TypeKind::Opaque { syntax, .. } => self.pool.symbol(syntax) == b"opaque",
            _ => matches!(kind, TypeKind::Struct { .. }),
        };
        if !is_struct || self.pool.type_name(body).is_some() {
            return body;
        }
        let kind = kind.clone();
        let name = self.pool.intern_symbol(name.of(self.text));
        self.pool.intern_named_type(name, kind)
    }

    fn close_struct(&mut self, stack: &mut Stack<'a>, first: usize, packed: bool) -> Parsed<Type> {
        self.lexer.expect_byte(b'}')?;
        if packed {
            self.lexer.expect_byte(b'>')?;
        }
        Ok(self.pool.intern_type(TypeKind::Struct { fields: stack.take_parts(first), packed }))
    }

    fn next_parameter(
        &mut self,
        stack: &mut Stack<'a>,
        first: usize,
        result: Type,
        is_first: bool,
    ) -> Parsed<Option<Type>> {
        let has_more = if is_first { self.lexer.peek() != b')' } else { self.lexer.eat_byte(b',') };
        let variadic = has_more && self.lexer.eat("...");
        if has_more && !variadic {
            stack.open.push(Open::Function { first, result });
            return Ok(None);
        }
        self.lexer.expect_byte(b')')?;
        let parameters = stack.take_parts(first);
        Ok(Some(self.pool.intern_type(TypeKind::Function { result, parameters, variadic })))
    }
}

/// The tokens with a space after each comma and between words, so that equal types get equal spellings.
fn respace(tokens: &[u8]) -> Vec<u8> {
    let (mut lexer, mut spelling) = (Lexer::new(tokens, 0), Vec::new());
    loop {
        let start = lexer.at;
        let Ok(first) = lexer.skip_token() else { return spelling };
        spelling.extend_from_slice(lexer.text_from(start));
        if first == b',' || (is_word_byte(first) && is_word_byte(lexer.peek())) {
            spelling.push(b' ');
        }
    }
}
