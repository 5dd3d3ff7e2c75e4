//! The syntax of a payload: an instruction's text on one line, with control characters as holes.

use super::lexer::Lexer;
use super::window::{Places, Window};

/// The next operand, without its type.
pub const VALUE: u8 = 1;
/// The next operand, with its type.
pub const TYPED_VALUE: u8 = 2;
/// The last operand.
pub const CALLEE: u8 = 3;
/// The next successor.
pub const LABEL: u8 = 4;
/// The alignment and the dereferenceable bytes that the payload gives the next operand.
pub const FACTS: u8 = 5;
/// `noundef`, as long as no pass has moved the instruction to where it may not hold.
pub const NO_UNDEF: u8 = 6;
/// Where a `#dbg_assign` stops being a `#dbg_value`.
pub const ASSIGNMENT: u8 = 7;
/// The instruction's source location.
pub const LOCATION: u8 = 8;

#[inline(always)]
pub fn holes_in(window: Window) -> Places {
    window.places_within(0, LOCATION)
}

/// Appends whole tokens of the input, without comments and control characters.
#[inline]
pub fn append(template: &mut Vec<u8>, tokens: &[u8]) {
    if tokens.iter().fold(true, |plain, &byte| plain & (byte >= b' ') & (byte != b';') & (byte != b'/')) {
        template.extend_from_slice(tokens);
    } else {
        append_tidied(template, tokens);
    }
}

/// As `append`, with one space wherever the input had any.
pub fn append_tidied(template: &mut Vec<u8>, tokens: &[u8]) {
    let mut lexer = Lexer::new(tokens, 0);
    while !lexer.is_done() {
        let start = lexer.at;
        if lexer.skip_token().is_err() {
            return;
        }
        for &byte in lexer.text_from(start) {
            if byte < b' ' { escape(template, byte) } else { template.push(byte) }
        }
        if lexer.at > lexer.end && !lexer.is_done() {
            template.push(b' ');
        }
    }
}

/// Appends a byte as a string spells those that are not printable.
pub fn escape(out: &mut Vec<u8>, byte: u8) {
    let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
    out.extend_from_slice(&[b'\\', digit(byte >> 4), digit(byte & 15)]);
}
