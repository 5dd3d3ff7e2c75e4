//! Constants. Aggregates and expressions that wait for an operand are kept on an explicit stack.

use super::floats::float_bits;
use super::parser::Parser;
use crate::llvm::lexer::{Error, Lexer, Parsed, Span, is_word_byte, unescape};
use crate::llvm::{keywords, template};
use kernmill_engine::{CastOp, Const, ConstKind, Flags, Global, Int, Op, Payload, PayloadData, Type, TypeKind};
use smallvec::SmallVec;

enum Form {
    /// With the brackets that close it.
    Composite(&'static [u8]),
    Splat,
    Cast(CastOp),
    Offset(Flags, Payload),
}

struct Open {
    form: Form,
    ty: Type,
    /// Where it starts in the input, and where its operands so far start on the stack.
    at: usize,
    first: usize,
}

/// A negative constant costs memory for its whole width, and a long literal takes quadratic time.
const WIDEST_FULL_CONSTANT: u32 = 1 << 16;

const MISFIT: &str = "this constant does not fit its type";

/// Whether the word starts a constant, and so ends a list of attributes.
pub fn starts_constant(word: &[u8]) -> bool {
    match word {
        b"true" | b"false" | b"null" | b"none" | b"undef" | b"poison" | b"zeroinitializer" | b"c" | b"splat" => true,
        b"asm" | b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth" | b"getelementptr" => true,
        [b'u' | b's' | b'f', b'0', b'x', ..] => true,
        _ => is_expression(word),
    }
}

fn is_expression(word: &[u8]) -> bool {
    matches!(word, b"icmp" | b"fcmp" | b"select" | b"fneg" | b"extractelement" | b"insertelement" | b"shufflevector")
        || keywords::binary_op(word).is_some()
        || keywords::cast_op(word).is_some()
}

impl Parser<'_> {
    #[inline]
    pub fn constant(&mut self, ty: Type) -> Parsed<Const> {
        match self.small_int(ty) {
            Some(constant) => Ok(constant),
            None if self.lexer.peek() == b'@' => self.global_address(ty),
            None => self.nested_constant(ty),
        }
    }

    pub fn typed_constant(&mut self) -> Parsed<Const> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    #[inline(always)]
    fn small_int(&mut self, ty: Type) -> Option<Const> {
        let is_negative = self.lexer.peek() == b'-';
        let (magnitude, end) = self.lexer.digits(self.lexer.at + usize::from(is_negative))?;
        let magnitude = i64::try_from(magnitude).ok().filter(|_| !is_word_byte(self.lexer.byte(end)))?;
        self.pool.int_width(ty).filter(|&bits| bits <= WIDEST_FULL_CONSTANT || !is_negative)?;
        self.lexer.finish_token(end);
        Some(self.int(ty, if is_negative { -magnitude } else { magnitude }))
    }

    #[inline(always)]
    pub fn int(&mut self, ty: Type, value: i64) -> Const {
        self.caches.ints.get_or((ty, value), || self.pool.int(ty, value))
    }

    pub fn global(&mut self) -> Parsed<Global> {
        let start = self.lexer;
        if start.peek() != b'@' {
            return Err(start.expected("the name of a global"));
        }
        let found = self.syntax.global_names.get(self.text, self.lexer.ident()?);
        found.ok_or_else(|| start.error(format!("{} is not defined", start.next_token_quoted())))
    }

    fn global_address(&mut self, ty: Type) -> Parsed<Const> {
        let at = self.lexer.at;
        let global = self.global()?;
        match self.tables.symbols.get(global) {
            Some(symbol) if self.pool.const_type(symbol.address) == ty => Ok(symbol.address),
            Some(_) => Err(wrong_address_type(at)),
            None => {
                self.findings.unchecked_addresses.push((global, ty, at));
                Ok(self.pool.intern_const(ty, ConstKind::Global(global)))
            }
        }
    }

    #[inline(never)]
    fn nested_constant(&mut self, mut ty: Type) -> Parsed<Const> {
        let mut open: SmallVec<[Open; 4]> = SmallVec::new();
        let mut parts: SmallVec<[Const; 16]> = SmallVec::new();
        loop {
            let at = self.lexer.at;
            if let Some(form) = self.open_constant()? {
                open.push(Open { form, ty, at, first: parts.len() });
            } else {
                let mut complete = self.simple_constant(ty)?;
                loop {
                    let Some(innermost) = open.last() else { return Ok(complete) };
                    parts.push(complete);
                    if self.lexer.eat_byte(b',') {
                        break;
                    }
                    complete = self.close_constant(innermost, &parts[innermost.first..])?;
                    parts.truncate(innermost.first);
                    open.pop();
                }
            }
            ty = self.ty()?;
        }
    }

    /// Takes the start of a constant that has operands, up to the type of the first.
    #[inline]
    fn open_constant(&mut self) -> Parsed<Option<Form>> {
        let start = self.lexer;
        let form = match start.peek() {
            b'[' if self.lexer.eat_byte(b'[') => Form::Composite(b"]"),
            b'{' if self.lexer.eat_byte(b'{') => Form::Composite(b"}"),
            b'<' if self.lexer.eat_byte(b'<') => self.packed_struct_or_vector(),
            b's' if self.lexer.eat("splat") => self.lexer.expect_byte(b'(').map(|()| Form::Splat)?,
            b'g' if self.lexer.eat("getelementptr") => match self.open_offset()? {
                Some(form) => form,
                None => return Ok(self.rewind(start)),
            },
            b'a'..=b'z' => match keywords::cast_op(start.peek_word()) {
                Some(op) => {
                    self.lexer.word();
                    self.lexer.expect_byte(b'(').map(|()| Form::Cast(op))?
                }
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(if matches!(self.lexer.peek(), b']' | b'}') { self.rewind(start) } else { Some(form) })
    }

    fn packed_struct_or_vector(&mut self) -> Form {
        Form::Composite(if self.lexer.eat_byte(b'{') { b"}>" } else { b">" })
    }

    fn rewind(&mut self, to: Lexer<'_>) -> Option<Form> {
        (self.lexer.at, self.lexer.end) = (to.at, to.end);
        None
    }

    /// `None` for an expression with `inrange` in either of its spellings, which is kept as text.
    fn open_offset(&mut self) -> Parsed<Option<Form>> {
        let flags = self.flags(Op::Offset);
        if self.lexer.peek() != b'(' {
            return Ok(None);
        }
        self.lexer.expect_byte(b'(')?;
        let ty = self.ty()?;
        self.lexer.expect_byte(b',')?;
        // Only an address in a global's table has the old spelling, so a look at plain operands finds it.
        let mut ahead = self.lexer;
        while !matches!(ahead.peek(), b')' | b'g' | b'[' | b'{' | b'<') && !ahead.is_done() {
            if ahead.eat("inrange") {
                return Ok(None);
            }
            ahead.skip_token()?;
        }
        Ok(Some(Form::Offset(flags, self.type_payload(ty))))
    }

    fn close_constant(&mut self, open: &Open, parts: &[Const]) -> Parsed<Const> {
        let (ty, misfit) = (open.ty, || Error::new(open.at, MISFIT));
        let expression = |op, flags, payload| ConstKind::Expression { op, flags, payload, operands: parts.into() };
        let kind = match (&open.form, parts) {
            (Form::Composite(closers), _) => {
                closers.iter().try_for_each(|&closer| self.lexer.expect_byte(closer))?;
                return self.composite(ty, closers, parts).ok_or_else(misfit);
            }
            (Form::Splat, &[element]) if ty != self.pool.scalar_of(ty) => {
                self.lexer.expect_byte(b')')?;
                self.findings.has_splats = true;
                let fits = self.pool.scalar_of(ty) == self.pool.const_type(element);
                return if fits { Ok(self.pool.splat(ty, element)) } else { Err(misfit()) };
            }
            (&Form::Cast(op), &[_]) => {
                self.lexer.expect("to")?;
                (self.ty()? == ty).then(|| expression(Op::Cast(op), Flags::empty(), Payload::NONE))
            }
            (&Form::Offset(flags, payload), &[base, ref indices @ ..]) => {
                let scalar = |constant| self.pool.scalar_of(self.pool.const_type(constant));
                let fits = scalar(base) == self.pool.scalar_of(ty)
                    && self.pool.address_space(scalar(base)).is_some()
                    && indices.iter().all(|&index| self.pool.int_width(scalar(index)).is_some());
                fits.then(|| expression(Op::Offset, flags, payload))
            }
            _ => None,
        };
        self.lexer.expect_byte(b')')?;
        Ok(self.pool.intern_const(ty, kind.ok_or_else(misfit)?))
    }

    fn composite(&mut self, ty: Type, closers: &[u8], parts: &[Const]) -> Option<Const> {
        let pool = &mut self.pool;
        let expected: &[u8] = match pool.type_kind(ty) {
            TypeKind::Array { .. } => b"]",
            TypeKind::Vector { .. } => b">",
            TypeKind::Struct { packed: false, .. } => b"}",
            _ => b"}>",
        };
        let fits = closers == expected
            && pool.part_count(ty) == Some(parts.len() as u64)
            && (0..).zip(parts).all(|(index, &part)| pool.part_type(ty, index) == Some(pool.const_type(part)));
        fits.then(|| pool.composite(ty, parts))
    }

    /// A constant that has no operands, or whose operands stay text.
    fn simple_constant(&mut self, ty: Type) -> Parsed<Const> {
        if let Some(constant) = self.small_int(ty) {
            return Ok(constant);
        }
        let start = self.lexer;
        let is_value = !matches!(self.pool.type_kind(ty), TypeKind::Void | TypeKind::Function { .. });
        let (literal, bits) = (start.peek_word(), self.pool.int_width(ty).unwrap_or_default());
        if literal.len() > WIDEST_FULL_CONSTANT as usize / 3
            || (bits > WIDEST_FULL_CONSTANT && matches!(literal, [b'-' | b's', ..]))
        {
            return Err(
                start.error(format!("constants that fill more than {WIDEST_FULL_CONSTANT} bits are not supported"))
            );
        }
        let constant = match start.peek() {
            b'@' => return self.global_address(ty),
            b'0'..=b'9' | b'-' | b'+' => self.number_constant(ty),
            b'f' if literal.starts_with(b"f0x") => self.number_constant(ty),
            b'[' | b'{' | b'<' => {
                self.lexer.skip_group()?;
                let is_empty = self.pool.part_count(ty) == Some(0);
                is_empty.then(|| if start.peek() == b'[' { self.pool.poison(ty) } else { self.pool.zero(ty) })
            }
            _ => match self.lexer.word() {
                b"true" => (ty == Type::BOOL).then_some(Const::TRUE),
                b"false" => (ty == Type::BOOL).then_some(Const::FALSE),
                b"null" => self.pool.address_space(ty).map(|_| self.pool.zero(ty)),
                b"none" => (ty == self.tables.common.token).then(|| self.pool.zero(ty)),
                b"zeroinitializer" => Some(self.pool.zero(ty)),
                b"undef" => Some(self.pool.undef(ty)),
                b"poison" => Some(self.pool.poison(ty)),
                b"c" => self.bytes(ty)?,
                [sign @ (b'u' | b's'), b'0', b'x', digits @ ..] => self.hexadecimal_int(ty, *sign == b's', digits),
                word if starts_constant(word) => Some(self.opaque_constant(ty, word, start.at)?),
                _ => return Err(start.expected("a value")),
            },
        };
        constant.filter(|_| is_value).ok_or_else(|| start.error(MISFIT))
    }

    fn bytes(&mut self, ty: Type) -> Parsed<Option<Const>> {
        let bytes = unescape(self.lexer.string()?);
        let holds_bytes = self.pool.part_type(ty, 0).and_then(|part| self.pool.int_width(part)) == Some(8);
        let is_array = matches!(self.pool.type_kind(ty), TypeKind::Array { .. });
        let fits = is_array && holds_bytes && self.pool.part_count(ty) == Some(bytes.len() as u64);
        let kind = if bytes.iter().all(|&byte| byte == 0) { ConstKind::Zero } else { ConstKind::Bytes(bytes.into()) };
        Ok(fits.then(|| self.pool.intern_const(ty, kind)))
    }

    /// A signed literal is as wide as its highest one, which is then its sign.
    fn hexadecimal_int(&mut self, ty: Type, is_signed: bool, digits: &[u8]) -> Option<Const> {
        let width = self.pool.int_width(ty)?;
        let literal = Int::parse(u32::try_from(digits.len() * 4).ok()?.max(1), digits, 16)?;
        let literal = literal.resize((literal.width() - literal.leading_zeros()).max(1));
        Some(self.pool.wide_int(ty, if is_signed { literal.resize_signed(width) } else { literal.resize(width) }))
    }

    fn number_constant(&mut self, ty: Type) -> Option<Const> {
        let rest = self.lexer.rest();
        let mut length = rest.iter().take_while(|&&byte| is_word_byte(byte) || byte == b'+').count();
        if rest[..length].ends_with(b"nan") && rest.get(length) == Some(&b'(') {
            length += memchr::memchr(b')', &rest[length..])? + 1;
        }
        let literal = Some(&rest[..length]).filter(|_| length <= WIDEST_FULL_CONSTANT as usize / 3)?;
        self.lexer.finish_token(self.lexer.at + literal.len());
        let kind = match *self.pool.type_kind(ty) {
            TypeKind::Int { bits, .. } if !literal.contains(&b'_') => ConstKind::Int(Int::parse(bits, literal, 10)?),
            TypeKind::Float(kind) => {
                ConstKind::Float(Int::from_u128(kind.bits(), float_bits(kind, str::from_utf8(literal).ok()?)?))
            }
            _ => return None,
        };
        Some(self.pool.intern_const(ty, kind))
    }

    /// Takes the rest of a constant that passes need not look into.
    fn opaque_constant(&mut self, ty: Type, keyword: &[u8], start: usize) -> Parsed<Const> {
        if matches!(keyword, b"dso_local_equivalent" | b"no_cfi") {
            self.global()?;
        } else {
            while self.lexer.peek().is_ascii_lowercase() {
                if self.lexer.word() == b"inrange" {
                    self.lexer.skip_group()?;
                }
            }
            if keyword == b"asm" {
                self.lexer.string()?;
                self.lexer.expect_byte(b',')?;
                self.lexer.string()?;
            } else if self.lexer.peek() == b'(' {
                self.lexer.skip_group()?;
            } else {
                return Err(self.lexer.expected("`(`"));
            }
        }
        self.text_constant(ty, self.lexer.span_from(start))
    }

    /// A constant that is written back as it stands. Its operands only keep the globals that it names alive.
    pub fn text_constant(&mut self, ty: Type, span: Span) -> Parsed<Const> {
        let pointer = self.tables.common.pointer;
        let mut operands = Vec::new();
        for global in self.mentions(span)? {
            let known = self.tables.symbols.get(global).map(|symbol| symbol.address);
            operands.push(known.unwrap_or_else(|| self.pool.intern_const(pointer, ConstKind::Global(global))));
        }
        let mut text = Vec::new();
        template::append_tidied(&mut text, span.of(self.text));
        let syntax = self.pool.intern_symbol(&text);
        let payload = self.pool.intern_payload(PayloadData { syntax, ..PayloadData::default() });
        let kind = ConstKind::Expression { op: Op::Opaque, flags: Flags::empty(), payload, operands: operands.into() };
        Ok(self.pool.intern_const(ty, kind))
    }

    /// The globals that some text names. The blocks that it names are noted.
    pub fn mentions(&mut self, span: Span) -> Parsed<Vec<Global>> {
        let resume = std::mem::replace(&mut self.lexer, Lexer::within(self.text, span));
        let mut globals = Vec::new();
        while !self.lexer.is_done() {
            if self.lexer.eat("blockaddress") {
                self.lexer.expect_byte(b'(')?;
                let function = self.global()?;
                self.lexer.expect_byte(b',')?;
                let at = self.lexer.at;
                let label = self.local_ident()?;
                self.findings.block_addresses.push((function, label, at));
                globals.push(function);
            } else if self.lexer.peek() == b'@' {
                globals.push(self.global()?);
            } else {
                self.lexer.skip_token()?;
            }
        }
        self.lexer = resume;
        Ok(globals)
    }
}

pub fn wrong_address_type(at: usize) -> Error {
    Error::new(at, "this global's address has another type than the one given here")
}
