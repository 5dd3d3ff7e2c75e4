//! The instructions that passes only carry along: atomics, `va_arg`, `indirectbr`, and those that handle exceptions.
//!
//! Each is read by its grammar, and the input's own text between the operands becomes its template.

use super::instructions::ordering;
use super::parser::Parser;
use crate::llvm::lexer::{Lexer, Parsed};
use crate::llvm::template::{self, LABEL, TYPED_VALUE, VALUE};
use kernmill_engine::{Effects, InstData, Op, PayloadData, Symbol, Type, TypeKind};

const ATOMIC: Effects = Effects::MEMORY.union(Effects::ORDERED).union(Effects::MAY_TRAP);
const FUNCLET: Effects = Effects::UNKNOWN.union(Effects::NO_DUPLICATE).union(Effects::NO_MERGE);

/// Where the text starts that is not in the template yet.
pub struct Copied(pub usize);

impl Parser<'_> {
    pub fn tidied_symbol(&mut self, tokens: &[u8]) -> Symbol {
        let mut text = Vec::new();
        template::append_tidied(&mut text, tokens);
        self.pool.intern_symbol(&text)
    }

    /// Adds the tokens taken since the last hole to the template.
    pub fn flush(&mut self, copied: &mut Copied) {
        let tokens = self.lexer.text_from(copied.0);
        if tokens.first().is_some_and(|&first| first <= b' ' || matches!(first, b';' | b'/')) {
            self.template.push(b' ');
        }
        template::append_tidied(&mut self.template, tokens);
        copied.0 = self.lexer.end;
    }

    /// Makes a hole in the template for what `take` takes.
    pub fn hole<T>(&mut self, copied: &mut Copied, hole: u8, take: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.flush(copied);
        if self.lexer.at > self.lexer.end || self.template.last().is_some_and(u8::is_ascii_alphanumeric) {
            self.template.push(b' ');
        }
        self.template.push(hole);
        take(self).inspect(|_| copied.0 = self.lexer.end)
    }

    pub fn typed_hole(&mut self, copied: &mut Copied) -> Parsed<Type> {
        self.hole(copied, TYPED_VALUE, Self::typed_operand)
    }

    pub fn label_hole(&mut self, copied: &mut Copied) -> Parsed<()> {
        self.hole(copied, LABEL, Self::label)
    }

    /// Takes a list between brackets or parentheses.
    pub fn list(&mut self, [open, close]: &[u8; 2], mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.lexer.expect_byte(*open)?;
        let mut has_more = self.lexer.peek() != *close;
        while has_more {
            item(self)?;
            has_more = self.lexer.eat_byte(b',');
        }
        self.lexer.expect_byte(*close)
    }

    pub fn opaque_instruction(&mut self, word: &[u8], at: usize) -> Parsed<InstData> {
        let copied = &mut Copied(at);
        self.template.clear();
        let (op, ty, effects) = match word {
            b"fence" => (Op::Opaque, ordering(&mut self.lexer).map(|_| Type::VOID)?, ATOMIC),
            b"atomicrmw" | b"cmpxchg" => (Op::Opaque, self.atomic_update(copied, word == b"cmpxchg")?, ATOMIC),
            b"va_arg" => {
                self.typed_hole(copied)?;
                self.comma()?;
                (Op::Opaque, self.value_type()?, Effects::MEMORY | Effects::MAY_TRAP)
            }
            b"indirectbr" => {
                self.typed_hole(copied)?;
                self.comma()?;
                self.list(b"[]", |parser| parser.label_hole(copied))?;
                (Op::OpaqueTerminator, Type::VOID, Effects::NO_DUPLICATE)
            }
            b"landingpad" => (Op::LandingPad, self.landing_pad(copied)?, Effects::empty()),
            b"catchpad" | b"cleanuppad" => (Op::FuncletPad, self.funclet_pad(copied)?, FUNCLET),
            b"catchswitch" | b"catchret" | b"cleanupret" => {
                (Op::OpaqueTerminator, self.funclet_exit(copied, word)?, FUNCLET)
            }
            _ => return Err(Lexer::new(self.lexer.text, at).expected("an instruction")),
        };
        self.flush(copied);
        let syntax = self.pool.intern_symbol(&self.template);
        let payload = self.pool.intern_payload(PayloadData { syntax, effects, ..PayloadData::default() });
        Ok(InstData::new(op, ty).with_payload(payload))
    }

    fn atomic_update(&mut self, copied: &mut Copied, compares: bool) -> Parsed<Type> {
        while self.is_before_type() {
            self.lexer.skip_token()?;
        }
        let mut ty = self.typed_hole(copied)?;
        for _ in 0..=usize::from(compares) {
            self.comma()?;
            ty = self.typed_hole(copied)?;
        }
        for _ in 0..=usize::from(compares) {
            ordering(&mut self.lexer)?;
        }
        if self.lexer.eat_operand_comma() {
            self.lexer.expect("align")?;
            self.alignment()?;
        }
        let with_success = || TypeKind::Struct { fields: [ty, Type::BOOL].into(), packed: false };
        Ok(if compares { self.pool.intern_type(with_success()) } else { ty })
    }

    fn landing_pad(&mut self, copied: &mut Copied) -> Parsed<Type> {
        let ty = self.value_type()?;
        self.lexer.eat("cleanup");
        while self.lexer.eat("catch") || self.lexer.eat("filter") {
            self.typed_hole(copied)?;
        }
        Ok(ty)
    }

    fn parent_pad(&mut self, copied: &mut Copied, keyword: &str) -> Parsed<Type> {
        let token = self.tables.common.token;
        self.lexer.expect(keyword)?;
        self.hole(copied, VALUE, |parser| parser.operand(token)).map(|()| token)
    }

    fn funclet_pad(&mut self, copied: &mut Copied) -> Parsed<Type> {
        let token = self.parent_pad(copied, "within")?;
        self.list(b"[]", |parser| {
            if parser.lexer.eat("metadata") {
                parser.lexer.skip_metadata()
            } else {
                parser.typed_hole(copied).map(drop)
            }
        })?;
        Ok(token)
    }

    fn funclet_exit(&mut self, copied: &mut Copied, word: &[u8]) -> Parsed<Type> {
        let is_switch = word == b"catchswitch";
        let token = self.parent_pad(copied, if is_switch { "within" } else { "from" })?;
        if is_switch {
            self.list(b"[]", |parser| parser.label_hole(copied))?;
        }
        self.lexer.expect(if word == b"catchret" { "to" } else { "unwind" })?;
        if self.lexer.eat("to") {
            self.lexer.expect("caller")?
        } else {
            self.label_hole(copied)?
        }
        Ok(if is_switch { token } else { Type::VOID })
    }
}
