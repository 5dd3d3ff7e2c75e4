//! The top-level items that define no global. They stay text, so they are only checked and searched for globals.

use super::parser::Parser;
use crate::llvm::lexer::{Lexer, Parsed, Span, is_word_byte, unescape};
use crate::llvm::names::Ident;
use crate::llvm::syntax::{Item, ItemKind};

impl Parser<'_> {
    pub fn other_item(&mut self, item: &Item) -> Parsed<()> {
        self.lexer = Lexer::within(self.text, item.span);
        let first = self.lexer.skip_token()?;
        match item.kind {
            ItemKind::Assembly => self.assembly()?,
            ItemKind::UseListOrder => self.skip_use_list_order()?,
            ItemKind::Node | ItemKind::NamedMetadata => {
                self.lexer.expect_byte(b'=')?;
                self.lexer.skip_metadata()?;
                self.pin(item.span)?;
            }
            ItemKind::Comdat => {
                self.lexer.expect_byte(b'=')?;
                self.lexer.expect("comdat")?;
                self.lexer.word();
            }
            ItemKind::Other if first != b'^' => {
                self.lexer.expect_byte(b'=')?;
                self.lexer.string()?;
            }
            _ => return Ok(()),
        }
        self.lexer.expect_end()
    }

    /// Takes what follows the keyword, up to and with the list of indices.
    pub fn skip_use_list_order(&mut self) -> Parsed<()> {
        while !(self.lexer.eat_byte(b',') && self.lexer.peek() == b'{') {
            self.lexer.skip_group()?;
        }
        self.lexer.skip_group()
    }

    /// Pins the globals that some text names.
    pub fn pin(&mut self, span: Span) -> Parsed<()> {
        if span.of(self.text).contains(&b'@') {
            let named = self.mentions(span)?;
            self.findings.pinned.extend(named);
        }
        Ok(())
    }

    /// Any word of assembly may be a global's symbol, before which some systems put `_` or `.L`.
    fn assembly(&mut self) -> Parsed<()> {
        self.lexer.expect("asm")?;
        let code = unescape(self.lexer.string()?);
        let words = code.split(|&byte| !is_word_byte(byte) || matches!(byte, b'$' | b'-'));
        let names = words.flat_map(|word| [Some(word), word.strip_prefix(b"_"), word.strip_prefix(b".L")]).flatten();
        let find = |name: &[u8]| self.syntax.global_names.get_foreign(self.text, Ident::named(0, name), name);
        self.findings.pinned.extend(names.filter(|name| !name.is_empty()).filter_map(find));
        Ok(())
    }
}
