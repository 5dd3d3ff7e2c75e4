//! A view of the text from the start of a line, whose reads need no check of their bounds.

use crate::llvm::lexer::Lexer;
use crate::llvm::names::Ident;
use crate::llvm::window::{Window, digits_in};

type Bytes = [u8; Line::REACH + Window::BYTES];

/// A text, with a copy of its end that zeros follow.
pub struct Lines<'a> {
    text: &'a [u8],
    tail_start: usize,
    tail: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let tail_start = text.len().saturating_sub(size_of::<Bytes>());
        Self { text, tail_start, tail: [&text[tail_start..], &[0; size_of::<Bytes>()]].concat() }
    }

    #[inline(always)]
    pub fn at(&self, start: usize) -> Line<'_> {
        let in_tail = || self.tail[start - self.tail_start..].first_chunk().expect("zeros follow the tail");
        Line { text: self.text, start, bytes: self.text[start..].first_chunk().unwrap_or_else(in_tail) }
    }
}

/// Offsets count from `start`. One that is `REACH` or more wraps around, so what was read there must not be used.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    text: &'a [u8],
    pub start: usize,
    bytes: &'a Bytes,
}

impl Line<'_> {
    pub const REACH: usize = 1 << 10;

    #[inline(always)]
    pub fn chunk<const N: usize>(self, offset: usize) -> [u8; N] {
        *self.bytes[offset % Self::REACH..].first_chunk().expect("no chunk is longer than a window")
    }

    #[inline(always)]
    pub fn byte(self, offset: usize) -> u8 {
        self.bytes[offset % Self::REACH]
    }

    #[inline(always)]
    pub fn has<const N: usize>(self, offset: usize, expected: &[u8; N]) -> bool {
        self.chunk(offset) == *expected
    }

    #[inline(always)]
    pub fn window(self, offset: usize) -> Window {
        Window::of(self.chunk(offset))
    }

    /// The window as two numbers.
    #[inline(always)]
    pub fn halves(self, offset: usize) -> [u64; 2] {
        let bits = u128::from_le_bytes(self.chunk(offset));
        [bits as u64, (bits >> 64) as u64]
    }

    /// As `Lexer::short_ident_at`.
    #[inline(always)]
    pub fn short_ident(self, offset: usize) -> Option<(Ident, usize)> {
        if self.byte(offset).is_ascii_digit() {
            let (count, number) = digits_in(self.chunk(offset));
            return (count < 8).then(|| (Ident::numbered(number), offset + count));
        }
        let window = self.window(offset);
        let length = window.word_places().run();
        let is_short = (1..Window::BYTES).contains(&length) && offset < Self::REACH;
        is_short.then(|| (Ident::in_window(self.start + offset, window, length), offset + length))
    }

    /// Any identifier that follows a sigil, and its end.
    #[inline(always)]
    pub fn ident(self, offset: usize) -> Option<(Ident, usize)> {
        match self.short_ident(offset) {
            None => longer_ident(self.text, self.start + offset - 1).map(|(ident, end)| (ident, end - self.start)),
            short => short,
        }
    }
}

#[cold]
#[inline(never)]
fn longer_ident(text: &[u8], at: usize) -> Option<(Ident, usize)> {
    let mut lexer = Lexer { text, at, end: at };
    Some((lexer.longer_ident().ok()?, lexer.end))
}
