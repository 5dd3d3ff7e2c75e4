//! The metadata attached to instructions.

use super::parser::Parser;
use crate::llvm::lexer::{Lexer, Parsed, Span};
use crate::llvm::metadata::{Node, int_operand, location_at, string_operand};
use crate::llvm::template;
use kernmill_engine::{Id, InstData, Location, LoopHints, Meaning, Note, Notes, Symbol, Type};
use smallvec::SmallVec;

impl<'a> Parser<'a> {
    /// Takes a node's number or a node written in place.
    #[inline]
    pub fn metadata(&mut self) -> Parsed<Span> {
        let start = self.lexer;
        match start.node_id_at(start.at) {
            Some((id, end)) if self.syntax.nodes.contains(id) => self.lexer.finish_token(end),
            _ if start.peek() == b'!' && start.byte(start.at + 1).is_ascii_digit() => {
                return Err(start.error(format!("{} is not defined", start.next_token_quoted())));
            }
            _ => self.lexer.skip_metadata()?,
        }
        Ok(self.lexer.span_from(start.at))
    }

    #[inline]
    pub fn location(&mut self) -> Parsed<Location> {
        let start = self.lexer;
        match start.node_id_at(start.at) {
            Some((id, end)) if self.syntax.nodes.contains(id) => {
                self.lexer.finish_token(end);
                Ok(Location::new(id.0 as usize))
            }
            _ => self.metadata().map(|_| location_at(start)),
        }
    }

    /// Takes the attachments after an instruction, from the first comma on. Most have at most a location and a tag.
    #[inline]
    pub fn attachments(&mut self, data: &mut InstData) -> Parsed<()> {
        if self.lexer.eat_up_to(", !dbg !") {
            data.location = Some(self.location()?);
        }
        let mut ahead = self.lexer;
        if ahead.eat_up_to(", !tbaa !")
            && let Some((tag, end)) = ahead.node_id_at(ahead.at)
        {
            ahead.finish_token(end);
            if ahead.peek() != b',' {
                match self.caches.tags.get(tag) {
                    Some(notes) => (self.lexer, data.notes) = (ahead, notes),
                    None => self.any_attachments(data).map(|()| self.caches.tags.insert(tag, data.notes))?,
                }
            }
        }
        if self.lexer.peek() == b',' { self.any_attachments(data) } else { Ok(()) }
    }

    fn any_attachments(&mut self, data: &mut InstData) -> Parsed<()> {
        let mut others = None;
        while self.lexer.eat_byte(b',') {
            if self.lexer.eat("!dbg") {
                data.location = Some(self.location()?);
                continue;
            }
            let start = self.lexer;
            if !self.lexer.eat("!tbaa") && (self.lexer.skip_token()? != b'!' || start.peek_node_id().is_some()) {
                return Err(start.expected("a metadata attachment"));
            }
            self.metadata()?;
            others = Some(self.lexer.span_from(others.map_or(start.at, |span: Span| span.start as usize)));
        }
        if let Some(span) = others {
            let (text, context) = (span.of(self.text), (data.ty, data.op.is_terminator()));
            data.notes = match self.caches.notes.get(text, context) {
                Some(notes) => notes,
                None => {
                    self.read_notes(span, context).inspect(|&notes| self.caches.notes.insert(text, context, notes))?
                }
            };
        }
        Ok(())
    }

    #[inline(never)]
    fn read_notes(&mut self, span: Span, (ty, is_terminator): (Type, bool)) -> Parsed<Notes> {
        let (mut lexer, mut text) = (Lexer::within(self.text, span), Vec::new());
        let mut notes: SmallVec<[Note; 4]> = SmallVec::new();
        self.pin(span)?;
        while !lexer.is_done() {
            let start = lexer.at;
            lexer.skip_token()?;
            let (kind, operand) = (lexer.text_from(start), lexer);
            lexer.skip_metadata()?;
            if kind != b"!dbg" {
                text.clear();
                template::append(&mut text, lexer.text_from(start));
                let meaning = self.meaning(kind, operand, ty, is_terminator).unwrap_or(Meaning::Hint);
                notes.push(Note { syntax: self.pool.intern_symbol(&text), meaning });
            }
            lexer.eat_byte(b',');
        }
        Ok(self.pool.intern_notes(&notes))
    }

    fn meaning(&mut self, kind: &[u8], operand: Lexer<'a>, ty: Type, is_terminator: bool) -> Option<Meaning> {
        let (alias, node) = (&self.tables.alias, self.syntax.nodes.resolve(self.text, operand)?);
        Some(match kind {
            b"!tbaa" => Meaning::Access(*alias.tags.get(&operand.peek_node_id()?)?),
            b"!alias.scope" => Meaning::InScopes(*alias.scope_lists.get(&operand.peek_node_id()?)?),
            b"!noalias" => Meaning::OutsideScopes(*alias.scope_lists.get(&operand.peek_node_id()?)?),
            b"!range" => self.range_node(node, ty).unwrap_or(Meaning::PoisonUnless),
            b"!nonnull" => Meaning::NonNull,
            b"!align" | b"!nofpclass" => Meaning::PoisonUnless,
            b"!noundef" => Meaning::NoUndef,
            b"!invariant.load" => Meaning::Invariant,
            b"!llvm.loop" if is_terminator => Meaning::Loop(self.loop_hints(node)),
            b"!prof" if is_terminator => Meaning::BranchWeights,
            b"!mmra" | b"!coro.outside.frame" | b"!llvm.preserve.access.index" => Meaning::Identity,
            _ => return None,
        })
    }

    /// Only of a scalar, and only a single range.
    fn range_node(&mut self, node: Node<'a>, ty: Type) -> Option<Meaning> {
        let [mut low, mut high] = *node.operand_list() else { return None };
        let is_typed = |bound: &mut Lexer<'_>| names_int_type(bound.word(), self.pool.int_width(ty));
        (is_typed(&mut low) && is_typed(&mut high)).then(|| self.range_between(low, high, ty))?
    }

    /// A note without syntax for the operands of a `range` attribute, which is itself written back as text.
    #[inline]
    pub fn range_attribute(&mut self, operands: Span, ty: Type) -> Notes {
        if operands.len() == 0 { Notes::NONE } else { self.range_note(operands, ty).unwrap_or(Notes::NONE) }
    }

    fn range_note(&mut self, operands: Span, ty: Type) -> Option<Notes> {
        let mut low = Lexer::within(self.text, operands);
        (low.eat_byte(b'(') && names_int_type(low.word(), self.pool.int_width(ty))).then_some(())?;
        let mut high = low;
        (high.skip_token().is_ok() && high.eat_byte(b',')).then_some(())?;
        let meaning = self.range_between(low, high, ty)?;
        Some(self.pool.intern_notes(&[Note { syntax: Symbol::EMPTY, meaning }]))
    }

    fn range_between(&mut self, low: Lexer<'a>, high: Lexer<'a>, ty: Type) -> Option<Meaning> {
        let resume = self.lexer;
        let [low, high] = [low, high].map(|bound| {
            self.lexer = bound;
            self.constant(ty).ok().filter(|&constant| self.pool.as_int(constant).is_some())
        });
        self.lexer = resume;
        Some(Meaning::Range { low: low?, high: high? }).filter(|_| low != high)
    }

    fn loop_hints(&self, node: Node<'a>) -> LoopHints {
        let mut hints = LoopHints::default();
        let properties = node.operands().skip(1).filter_map(|operand| self.syntax.nodes.resolve(self.text, operand));
        for mut operands in properties.filter(|property| property.kind().is_empty()).map(Node::operands) {
            match operands.next().and_then(string_operand).unwrap_or_default() {
                b"llvm.loop.mustprogress" => hints.must_progress = true,
                b"llvm.loop.unroll.full" | b"llvm.loop.unroll.enable" => hints.asks_to_unroll = true,
                b"llvm.loop.unroll.disable" | b"llvm.loop.disable_nonforced" => hints.forbids_unrolling = true,
                b"llvm.loop.unroll.count" => {
                    let factor = operands.next().and_then(int_operand).unwrap_or(0);
                    hints.forbids_unrolling |= factor == 1;
                    hints.unroll_factor = factor.try_into().unwrap_or(u16::MAX);
                }
                _ => {}
            }
        }
        hints
    }
}

fn names_int_type(word: &[u8], width: Option<u32>) -> bool {
    word.starts_with(b"i") && Lexer::new(word, 0).digits(1).is_some_and(|(bits, _)| width.map(u64::from) == Some(bits))
}
