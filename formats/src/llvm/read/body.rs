//! The statements of a body: labels, instructions and debug records.

use super::parser::Parser;
use crate::llvm::lexer::{Error, Lexer, Parsed, Span};
use crate::llvm::names::Ident;
use crate::llvm::syntax::Parameter;
use kernmill_engine::{Draft, Global, Id, InstData, Op, PayloadData, Site, Type, TypeKind};

impl Parser<'_> {
    /// Starts on a function's body, or on a piece of it.
    pub fn begin_body(&mut self, function: Global, span: Span) -> Parsed<()> {
        let syntax = &self.syntax.globals[function];
        let is_start = span.start == syntax.body.start;
        self.function = function;
        self.lexer = Lexer::within(self.text, span);
        // Fresh memory costs more than counting does, so the columns are sized by the lines.
        let lines = memchr::memchr_iter(b'\n', span.of(self.text)).count().min(span.len() / 8);
        let statements = lines + if is_start { syntax.parameters.len() } else { 0 };
        self.draft = Draft::with_capacity(statements);
        self.scope.reset(span.len(), statements, if is_start { 0 } else { first_number(self.lexer) }, is_start);
        self.is_in_block = !is_start;
        if is_start {
            for (index, &Parameter { ident, name, range }) in syntax.parameters.iter().enumerate() {
                let mut data = self.parameter(index);
                data.notes = self.range_attribute(range, data.ty);
                let inst = self.draft.push(data, ident.name(), &[]);
                self.define(Some(ident), Some(data.ty), inst.index(), name.start as usize)?;
            }
        }
        Ok(())
    }

    fn parameter(&mut self, index: usize) -> InstData {
        let TypeKind::Function { parameters, .. } = self.pool.type_kind(self.pool.global(self.function).ty) else {
            unreachable!("a definition has a function type")
        };
        let data = InstData::new(Op::Param, parameters[index]);
        let result = self.pool.payload(self.tables.symbols[self.function].signature).arguments[index];
        data.with_payload(self.pool.intern_payload(PayloadData { result, ..PayloadData::default() }))
    }

    pub fn statements(&mut self) -> Parsed<()> {
        while !self.lexer.is_done() {
            self.statement()?;
        }
        Ok(())
    }

    /// Reads a body again, up to the statement that makes the site.
    pub fn find(&mut self, function: Global, site: Site) -> Parsed<usize> {
        let syntax = &self.syntax.globals[function];
        self.begin_body(function, syntax.body)?;
        let mut at = syntax.name.start as usize;
        loop {
            let is_made = match site {
                Site::Function => true,
                Site::Block(block) => block < self.draft.next_block(),
                Site::Inst(inst) => inst < self.draft.next_inst(),
            };
            if is_made || self.lexer.is_done() {
                return Ok(at);
            }
            at = self.lexer.at;
            self.statement()?;
        }
    }

    #[inline(always)]
    fn statement(&mut self) -> Parsed<()> {
        let at = self.lexer.at;
        let mut result = None;
        match self.lexer.peek() {
            b'%' => {
                result = Some(self.lexer.ident()?);
                self.lexer.expect_byte(b'=')?;
            }
            b'"' => {
                let ident = self.lexer.quoted_ident(at)?;
                return self.labelled_block(ident, at);
            }
            _ => {}
        }
        let start = self.lexer;
        let word = self.lexer.word();
        if result.is_none() {
            if self.lexer.peek() == b':' && !word.is_empty() {
                let number = start.digits(at).filter(|&(_, end)| end == at + word.len());
                let number = number.and_then(|(number, _)| u32::try_from(number).ok());
                return self.labelled_block(number.map_or_else(|| Ident::named(at, word), Ident::numbered), at);
            }
            if word == b"uselistorder" {
                return self.skip_use_list_order();
            }
        }
        if !self.is_in_block {
            self.begin_block(None, at)?;
        }
        self.operands.clear();
        self.labels.clear();
        let mut data = self.instruction(word, start.at)?;
        if self.lexer.peek() == b',' {
            self.attachments(&mut data)?;
        }
        self.push(data, result, at)
    }

    #[inline(always)]
    fn push(&mut self, data: InstData, result: Option<Ident>, at: usize) -> Parsed<()> {
        let (name, is_terminator) = (result.and_then(Ident::name), data.op.is_terminator());
        let inst = if is_terminator || data.op == Op::Phi {
            self.is_in_block = !is_terminator;
            self.draft.push_labelled(data, name, &self.operands, &self.labels)
        } else {
            self.draft.push(data, name, &self.operands)
        };
        if data.ty != Type::VOID {
            self.define(result, Some(data.ty), inst.index(), at)?;
        } else if result.is_some() {
            return Err(Error::new(at, "this instruction has no result to name"));
        }
        Ok(())
    }

    fn labelled_block(&mut self, ident: Ident, at: usize) -> Parsed<()> {
        self.lexer.expect_byte(b':')?;
        self.begin_block(Some(ident), at)
    }

    fn begin_block(&mut self, ident: Option<Ident>, at: usize) -> Parsed<()> {
        let block = self.draft.begin_block(ident.and_then(Ident::name));
        let local = self.define(ident, None, block.index(), at)?;
        self.scope.blocks.push(local);
        self.is_in_block = true;
        Ok(())
    }
}

/// The first number that the next few lines define, where a piece's dense numbers start. Any answer is correct.
fn first_number(lexer: Lexer<'_>) -> u32 {
    let mut lines = lexer.rest().split(|&byte| byte == b'\n').take(32).map(<[u8]>::trim_ascii_start);
    let number = lines.find_map(|line| Lexer::new(line, 0).digits(usize::from(line.starts_with(b"%"))));
    number.map_or(0, |(number, _)| number as u32)
}

/// Cuts a body into pieces of about that size, at lines that seem to start a statement.
pub fn cut(text: &[u8], body: Span, size: usize) -> Vec<Span> {
    let (mut pieces, mut start) = (Vec::new(), body.start as usize);
    let text = &text[..body.end as usize];
    let mut from = start + size;
    while let Some(length) = text.get(from + size / 2..).and(text.get(from..)).and_then(|it| memchr::memchr(b'\n', it))
    {
        let mut lexer = Lexer::new(text, from + length);
        from = lexer.at;
        let starts_statement = lexer.eat("store")
            || lexer.eat("call")
            || lexer.skip_token().is_ok_and(|first| lexer.peek() == if first == b'%' { b'=' } else { b':' });
        if starts_statement {
            pieces.push(Span::new(start, from));
            (start, from) = (from, from + size);
        }
    }
    pieces.push(Span::new(start, text.len()));
    pieces
}
