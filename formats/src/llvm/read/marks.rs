//! Where lines end, and where names start and end, as one bit for each byte of a body.
//!
//! A search that looks at the text must wait for the search before it to end, which takes some thirty cycles. The bits
//! are made in one sweep that waits for nothing, and a search in them takes a third of that.

use crate::llvm::lexer::Span;
use crate::llvm::names::Ident;
use crate::llvm::window::{Window, leading_digits};

/// How far past the body searches may go, in windows.
const SPARE: usize = 8;

#[derive(Default)]
pub struct Marks {
    start: usize,
    /// Each `%`, line break, and `!` that may start `!dbg`.
    stops: Vec<[u8; 2]>,
    /// The bytes that are no part of a word.
    gaps: Vec<[u8; 2]>,
}

impl Marks {
    pub fn cover(&mut self, text: &[u8], body: Span) {
        let (start, windows) = (body.start as usize, body.len().div_ceil(Window::BYTES));
        self.start = start;
        for bits in [&mut self.stops, &mut self.gaps] {
            bits.resize(windows, [0; 2]);
            bits.extend([[0; 2]; SPARE]);
        }
        for (index, (stops, gaps)) in self.stops[..windows].iter_mut().zip(&mut self.gaps).enumerate() {
            let at = start + index * Window::BYTES;
            let (window, ahead) = (Window::at(text, at), Window::at(text, at + 3));
            let locations = window.places_of(b'!').and(ahead.places_of(b'g'));
            *stops = window.places_of(b'%').or(window.places_of(b'\n')).or(locations).to_bytes();
            *gaps = window.word_places().to_bytes().map(|bits| !bits);
        }
    }

    /// The distance from `at` to the next marked byte, or `Window::BYTES` if it is that or more.
    #[inline(always)]
    fn distance(&self, bits: &[[u8; 2]], at: usize) -> usize {
        let at = (at - self.start) as u32 as usize;
        let near = bits.as_flattened().get(at / 8..at / 8 + 4).and_then(<[u8]>::as_array);
        (near.map_or(0, |&bytes| u32::from_le_bytes(bytes)) >> (at % 8) | 1 << Window::BYTES).trailing_zeros() as usize
    }

    #[inline(always)]
    pub fn to_stop(&self, at: usize) -> usize {
        self.distance(&self.stops, at)
    }

    /// As `Lexer::short_ident_at`.
    #[inline(always)]
    pub fn short_ident_at(&self, text: &[u8], start: usize) -> Option<(Ident, usize)> {
        let (length, window) = (self.distance(&self.gaps, start), Window::at(text, start));
        if window.bytes()[0].is_ascii_digit() {
            let (count, number) = leading_digits(text, start);
            return (count == length && length < 8).then(|| (Ident::numbered(number), start + length));
        }
        (1..Window::BYTES).contains(&length).then(|| (Ident::in_window(start, window, length), start + length))
    }
}
