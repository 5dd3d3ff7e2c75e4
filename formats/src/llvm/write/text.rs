//! Text that is copied from the input, and the few things in it that may have to change.

use super::numbering::Spelling;
use super::printer::Printer;
use crate::llvm::lexer::{Lexer, Span, is_word_byte};
use crate::llvm::metadata::NodeId;
use crate::llvm::syntax::{Item, ItemKind};
use crate::llvm::window::Window;
use kernmill_engine::Global;
use memchr::memchr;
use std::collections::BTreeMap;

impl Printer<'_> {
    /// An item, but for its body and the end of its line.
    pub fn item(&mut self, item: &Item) {
        let text = self.context.text;
        match item.kind {
            ItemKind::Definition => self.function_header(item),
            ItemKind::PlainNodes => self.put(item.span.of(text)),
            _ if item.global.is_some() => self.copy_header(item.span),
            _ => self.copy(item.span.of(text)),
        }
    }

    /// Leaves out the parameters' numbers if they have gaps, so that they are counted from zero, and adds a personality
    /// that came with inlined code.
    fn function_header(&mut self, item: &Item) {
        let written = self.context.syntax.zip(item.global).map(|(syntax, global)| &syntax.globals[global]);
        let (written, has_personality) = written.map_or((&[][..], false), |it| (&it.parameters, it.has_personality));
        let mut start = item.span.start;
        let numbered = written.iter().filter(|parameter| parameter.ident.number().is_some());
        for (dense_number, parameter) in (0..).zip(numbered) {
            if parameter.ident.number() != Some(dense_number) && parameter.name.len() > 0 {
                self.copy_header(Span { start, end: parameter.name.start });
                start = parameter.name.end;
            }
        }
        let rest = Span { start, end: item.body.start };
        let personality = item.global.filter(|_| !has_personality).and_then(|it| self.pool.global(it).personality);
        let Some((personality, end)) =
            personality.and_then(|it| Some((it, place_for_personality(self.context.text, item)?)))
        else {
            return self.copy_header(rest);
        };
        self.copy_header(Span { end, ..rest });
        self.put(" personality ");
        self.ty(self.pool.const_type(personality));
        self.byte(b' ');
        self.constant(personality);
        self.copy_header(Span { start: end, ..rest });
    }

    fn copy_header(&mut self, span: Span) {
        let mut lexer = Lexer::within(self.context.text, span);
        let mut start = span.start as usize;
        while self.context.strips_debug && !lexer.is_done() {
            let end = lexer.end;
            lexer.eat_byte(b',');
            if lexer.eat("!dbg") && lexer.skip_metadata().is_ok() {
                self.copy(&lexer.text[start..end]);
                start = lexer.end;
            } else if lexer.skip_token().is_err() {
                break;
            }
        }
        self.copy(&lexer.text[start..]);
    }

    /// Copies tokens, giving unnamed globals and blocks their new numbers.
    pub fn copy(&mut self, tokens: &[u8]) {
        let context = self.context;
        let may_change = !context.global_numbers.is_empty()
            || (!context.addressed.is_empty() && context.block_addresses.find(tokens).is_some());
        if !may_change || !tokens.contains(&b'@') {
            return self.put(tokens);
        }
        let (mut lexer, mut copied) = (Lexer::new(tokens, 0), 0);
        loop {
            let (start, is_block_address) = (lexer.at, lexer.peek_word() == b"blockaddress");
            let Ok(first) = lexer.skip_token() else { return self.put(&tokens[copied..]) };
            if first == b'@'
                && let Some(global) = context.syntax.and_then(|it| it.global_named(lexer.text_from(start)))
            {
                self.put(&tokens[copied..start]);
                self.global(global);
                copied = lexer.end;
            } else if is_block_address {
                self.put(&tokens[copied..start]);
                copied = if self.block_address(&mut lexer).is_some() { lexer.end } else { start };
            }
        }
    }

    /// Takes and prints the rest of a `blockaddress`.
    fn block_address(&mut self, lexer: &mut Lexer<'_>) -> Option<()> {
        let (syntax, mut ahead) = (self.context.syntax?, *lexer);
        ahead.expect_byte(b'(').ok()?;
        let function = syntax.global_names.get_foreign(&syntax.source, ahead.ident().ok()?, ahead.text)?;
        ahead.expect_byte(b',').ok()?;
        let blocks = syntax.addressed_blocks.get(&function)?;
        let block = blocks.get_foreign(&syntax.source, ahead.ident().ok()?, ahead.text)?;
        let spelling = *self.context.addressed.get(&function)?.blocks.get(block)?;
        *lexer = ahead;
        self.put("blockaddress(");
        self.global(function);
        self.local(", %", spelling, function);
        Some(())
    }

    /// A value or a block of that function, after up to eight bytes of text that end with its sigil.
    #[inline(always)]
    pub fn local(&mut self, before: &'static str, spelling: Spelling, function: Global) {
        match spelling.number_or_offset() {
            Ok(number) => self.id(before, number),
            Err(offset) => {
                self.put(before);
                if spelling == Spelling::MISSING { self.lacks_definition(function) } else { self.name(offset) }
            }
        }
    }

    fn name(&mut self, offset: usize) {
        let (text, window) = (self.context.text, Window::at(self.context.text, offset));
        let length = window.word_places().run();
        if length < Window::BYTES && text[offset - 1] != b'"' && !window.bytes()[0].is_ascii_digit() {
            return self.put_short(window.bytes(), length);
        }
        self.long_name(offset);
    }

    #[inline(never)]
    fn long_name(&mut self, offset: usize) {
        let (is_quoted, rest) = (self.context.text[offset - 1] == b'"', &self.context.text[offset..]);
        let end = if is_quoted { memchr(b'"', rest) } else { rest.iter().position(|&byte| !is_word_byte(byte)) };
        // A label may start with a digit, but a use of it may not.
        let quote = if is_quoted || rest[0].is_ascii_digit() { "\"" } else { "" };
        self.put(quote);
        self.put(&rest[..end.unwrap_or(rest.len())]);
        self.put(quote);
    }

    /// When debug information is stripped, notes the nodes that the output names.
    pub fn note_named_nodes(&mut self) {
        if self.context.strips_debug {
            push_node_ids(&self.out, &mut self.needs.nodes);
        }
    }

    /// When debug information is stripped, prints the nodes that the rest of the output still leads to.
    pub fn reachable_nodes(&mut self) {
        let Some(syntax) = self.context.syntax.filter(|_| self.context.strips_debug) else { return };
        self.note_named_nodes();
        let (mut reached, mut waiting) = (BTreeMap::new(), std::mem::take(&mut self.needs.nodes));
        while let Some(id) = waiting.pop() {
            reached.entry(id).or_insert_with(|| {
                let contents = syntax.nodes.get(&syntax.source, id)?.span()?.of(&syntax.source);
                push_node_ids(contents, &mut waiting);
                Some(contents)
            });
        }
        for (id, contents) in reached.into_iter().filter_map(|(id, contents)| Some((id, contents?))) {
            self.byte(b'!');
            self.number(id.0);
            self.put(" = ");
            self.copy(contents);
            self.byte(b'\n');
        }
    }
}

/// Before the attachments and the body.
fn place_for_personality(text: &[u8], item: &Item) -> Option<u32> {
    let mut lexer = Lexer::within(text, Span { end: item.body.start - 1, ..item.span });
    while !lexer.is_done() && lexer.peek() != b'!' {
        lexer.skip_group().ok()?;
    }
    Some(lexer.end as u32)
}

fn push_node_ids(text: &[u8], ids: &mut Vec<NodeId>) {
    let mut lexer = Lexer::new(text, 0);
    while let Some(length) = memchr::memchr3(b'!', b'"', b';', lexer.rest()) {
        lexer.finish_token(lexer.at + length);
        ids.extend(lexer.peek_node_id());
        if lexer.skip_token().is_err() {
            return;
        }
    }
}
