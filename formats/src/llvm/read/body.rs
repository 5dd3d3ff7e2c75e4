//! The statements of a body: labels, instructions and debug records.

use super::lines::Lines;
use super::parser::Parser;
use super::shapes::Shapes;
use crate::llvm::lexer::{Error, Lexer, Parsed, Span};
use crate::llvm::names::{Ident, NameTable};
use crate::llvm::syntax::Parameter;
use kernmill_engine::{Block, Draft, Global, Id, InstData, Op, PayloadData, Site, Type, TypeKind};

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
        let intern = || self.pool.intern_payload(PayloadData { result, ..PayloadData::default() });
        data.with_payload(self.caches.parameters.get_or(result, intern))
    }

    pub fn statements(&mut self, shapes: Option<&mut (Lines<'_>, Box<Shapes>)>) -> Parsed<()> {
        let Some((lines, shapes)) = shapes else {
            while !self.lexer.is_done() {
                self.statement(None)?;
            }
            return Ok(());
        };
        loop {
            self.known_lines(lines, shapes)?;
            if self.lexer.is_done() {
                return Ok(());
            }
            self.statement(Some(shapes))?;
        }
    }

    /// Reads a body again for the label of each block.
    pub fn labels_of(&mut self, function: Global) -> Parsed<NameTable<Block>> {
        self.begin_body(function, self.syntax.globals[function].body)?;
        self.statements(None).map(|()| self.labels())
    }

    /// Of the whole body that was just read.
    pub fn labels(&self) -> NameTable<Block> {
        let mut blocks = NameTable::default();
        for (ident, label) in self.scope.defined().filter(|(_, local)| local.ty.is_none()) {
            blocks.insert(self.text, ident, Block::at(label.index));
        }
        blocks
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
            self.statement(None)?;
        }
    }

    /// With `shapes`, it is the one at which `known_lines` stopped.
    fn statement(&mut self, shapes: Option<&mut Shapes>) -> Parsed<()> {
        let at = self.lexer.at;
        let mut result = None;
        match self.lexer.peek() {
            b'%' => {
                result = self.lexer.defined_ident()?;
                self.lexer.expect_byte(b'=')?;
            }
            b'"' if self.lexer.rest().starts_with(b"\"\"") => {
                self.lexer.string()?;
                self.lexer.expect_byte(b':')?;
                return self.begin_block(None, at);
            }
            b'"' => {
                let ident = self.lexer.quoted_ident(at)?;
                return self.labelled_block(ident, at);
            }
            _ => {
                let mut ahead = self.lexer;
                match ahead.word() {
                    word @ [_, ..] if ahead.peek() == b':' => {
                        let ident = label_ident(self.lexer, word);
                        self.lexer = ahead;
                        return self.labelled_block(ident, at);
                    }
                    b"uselistorder" => {
                        self.lexer = ahead;
                        return self.skip_use_list_order();
                    }
                    _ => {}
                }
            }
        }
        if !self.is_in_block {
            self.begin_block(None, at)?;
        }
        self.operands.clear();
        self.labels.clear();
        let (frame_users, opcode_at, word) = (self.findings.frame_users.len(), self.lexer.at, self.lexer.word());
        let mut data = self.instruction(word, opcode_at)?;
        if self.lexer.peek() == b',' {
            self.attachments(&mut data)?;
        }
        // That a call looks at its frame must be noted for each function.
        if let Some(shapes) = shapes.filter(|_| self.findings.frame_users.len() == frame_users) {
            self.remember(shapes, opcode_at, data);
        }
        self.push(data, result, at)
    }

    #[inline(always)]
    fn push(&mut self, data: InstData, result: Option<Ident>, at: usize) -> Parsed<()> {
        let first_operand = self.draft.next_operand();
        self.operands.iter().for_each(|&operand| self.draft.push_operand(operand));
        let first_label = self.draft.next_label();
        self.labels.iter().for_each(|&label| self.draft.push_label(label));
        self.close_instruction(data, result, at, [first_operand, first_label])
    }

    /// Ends an instruction whose operands and labels are in the draft, from `firsts` on.
    #[inline(always)]
    pub fn close_instruction(
        &mut self,
        data: InstData,
        result: Option<Ident>,
        at: usize,
        [first_operand, first_label]: [usize; 2],
    ) -> Parsed<()> {
        let inst = self.draft.close(data, result.and_then(Ident::name), first_operand);
        if data.op.is_terminator() || matches!(data.op, Op::Phi) {
            self.is_in_block = !data.op.is_terminator();
            self.draft.close_labels(inst, first_label);
        }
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

    pub fn begin_block(&mut self, ident: Option<Ident>, at: usize) -> Parsed<()> {
        let block = self.draft.begin_block(ident.and_then(Ident::name));
        self.define(ident, None, block.index(), at)?;
        self.is_in_block = true;
        Ok(())
    }
}

/// For a lexer that rests on the word before a colon.
#[inline]
fn label_ident(lexer: Lexer<'_>, word: &[u8]) -> Ident {
    let (at, end) = (lexer.at, lexer.at + word.len());
    if let Some((ident, _)) = lexer.short_ident_at(at).filter(|it| it.1 == end) {
        return ident;
    }
    let number = lexer.digits(at).filter(|it| it.1 == end).and_then(|(number, _)| u32::try_from(number).ok());
    number.map_or_else(|| Ident::named(at, word), Ident::numbered)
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
