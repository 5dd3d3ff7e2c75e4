//! Reads tokens straight from the bytes. There is no token type: the parser asks for what it expects.
//!
//! A lexer always rests on the first byte of a token, because taking one also takes the space and comments after it.

use super::names::Ident;
use super::window::{Window, find, leading_digits};
use crate::{Position, ReadError};
use memchr::{memchr, memmem, memrchr};
use smallvec::SmallVec;
use std::borrow::Cow;

/// A range of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end.max(start) as u32 }
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }
}

/// Boxed, so that results fit in registers.
#[derive(Debug)]
pub struct Error(Box<(usize, String)>);

pub type Parsed<T> = Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self(Box::new((at, message.into())))
    }

    pub fn located_in(self, text: &[u8]) -> ReadError {
        let (at, message) = *self.0;
        ReadError::new(position(text, at), message)
    }
}

pub fn position(text: &[u8], at: usize) -> Position {
    const CONTEXT: usize = 60;
    let (before, after) = text.split_at(at.min(text.len()));
    let line = memchr::memchr_iter(b'\n', before).count() + 1;
    let before = &before[memrchr(b'\n', before).map_or(0, |newline| newline + 1)..];
    let before = String::from_utf8_lossy(before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before));
    let after = String::from_utf8_lossy(after[..memchr(b'\n', after).unwrap_or(after.len())].trim_ascii_end());
    let column = before.chars().count();
    let shown = before.chars().skip(column.saturating_sub(CONTEXT)).chain(after.chars().take(CONTEXT));
    let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
    Position::Text { line, column: column + 1, excerpt, caret: column.min(CONTEXT) }
}

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

const WORD: u8 = 1;
const TRIVIA: u8 = 2;
const COLON: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-' => WORD,
            b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/' => TRIVIA,
            b':' => COLON,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
pub fn is_word_byte(byte: u8) -> bool {
    CLASSES[byte as usize] == WORD
}

/// The bytes that a string or a quoted name stands for.
pub fn unescape(mut raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', raw).is_none() {
        return Cow::Borrowed(raw);
    }
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(raw.len());
    while let Some(&first) = raw.first() {
        let (byte, taken) = match *raw {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => digit(high).zip(digit(low)).map_or((first, 1), |(h, l)| ((h * 16 + l) as u8, 3)),
            _ => (first, 1),
        };
        bytes.push(byte);
        raw = &raw[taken..];
    }
    Cow::Owned(bytes)
}

/// Input as a message quotes it.
pub fn quoted(text: &[u8]) -> String {
    let shown = String::from_utf8_lossy(&text[..text.len().min(60)]).replace(char::is_control, "?");
    format!("`{shown}{}`", if text.len() > 60 { "..." } else { "" })
}

#[derive(Clone, Copy, Debug)]
pub struct Lexer<'a> {
    pub text: &'a [u8],
    /// Where the next token starts.
    pub at: usize,
    /// Where the last token ended.
    pub end: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Self {
        let mut lexer = Self { text, at, end: at };
        lexer.finish_token(at);
        lexer
    }

    /// A lexer that sees nothing after the span.
    pub fn within(text: &'a [u8], span: Span) -> Self {
        Self::new(&text[..span.end as usize], span.start as usize)
    }

    /// Zero past the end.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The tokens taken since `start`.
    #[inline]
    pub fn span_from(&self, start: usize) -> Span {
        Span::new(start, self.end)
    }

    #[inline]
    pub fn text_from(&self, start: usize) -> &'a [u8] {
        self.span_from(start).of(self.text)
    }

    /// Ends a token before `end` and moves to the next.
    #[inline(always)]
    pub fn finish_token(&mut self, end: usize) {
        (self.end, self.at) = (end, end);
        if let Some(&[first, second]) = self.text.get(end..).and_then(<[u8]>::first_chunk) {
            let is_space = first == b' ';
            self.at += usize::from(is_space);
            if CLASSES[usize::from(if is_space { second } else { first })] != TRIVIA {
                return;
            }
        }
        self.skip_trivia();
    }

    /// As `finish_token`, for the last of a line, given the bytes from there on. LLVM indents an instruction by two
    /// spaces, and leaves a blank line before a label.
    #[inline(always)]
    pub fn finish_line(&mut self, end: usize, following: [u8; 4]) {
        let is_token = |byte: u8| CLASSES[usize::from(byte)] != TRIVIA;
        match u32::from_le_bytes(following) {
            bits if bits << 8 == u32::from_le_bytes(*b"\0\n  ") && is_token(following[3]) => self.at = end + 3,
            bits if bits as u16 == u16::from_le_bytes(*b"\n\n") && is_token(following[2]) => self.at = end + 2,
            _ => {
                self.at = end;
                self.skip_trivia();
            }
        }
        self.end = end;
    }

    #[inline(never)]
    fn skip_trivia(&mut self) {
        let mut at = self.at;
        loop {
            match self.byte(at) {
                b' ' | b'\t' | b'\r' | b'\n' => {
                    at = find(self.text, at + 1, |window| window.places_of(b' ').or(window.places_of(b'\n')).others())
                }
                b';' => {
                    at = find(self.text, at, |window| window.places_of(b'\n'));
                    if self.text.get(at..at + 3) == Some(b"\n  ") {
                        at += 3;
                    }
                }
                b'/' if self.byte(at + 1) == b'*' => match memmem::find(&self.text[at + 2..], b"*/") {
                    Some(length) => at += length + 4,
                    None => break,
                },
                _ => break,
            }
        }
        self.at = at;
    }

    #[inline(always)]
    pub fn eat_byte(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == byte;
        if is_there {
            self.finish_token(self.at + 1);
        }
        is_there
    }

    #[inline(always)]
    pub fn expect_byte(&mut self, byte: u8) -> Parsed<()> {
        if self.eat_byte(byte) { Ok(()) } else { Err(self.expected_token(&[byte])) }
    }

    /// Takes the keyword, unless it only starts a longer word or is a label.
    #[inline(always)]
    pub fn eat(&mut self, keyword: &str) -> bool {
        let end = self.at + keyword.len();
        let is_there = self.text.get(self.at..end) == Some(keyword.as_bytes())
            && CLASSES[self.byte(end) as usize] & (WORD | COLON) == 0;
        if is_there {
            self.finish_token(end);
        }
        is_there
    }

    #[inline(always)]
    pub fn expect(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat(keyword) { Ok(()) } else { Err(self.expected_token(keyword.as_bytes())) }
    }

    /// A shortcut for several tokens spaced as LLVM prints them. It takes all but the last byte of `expected`, which must
    /// start a token.
    #[inline(always)]
    pub fn eat_up_to(&mut self, expected: &str) -> bool {
        let is_there = self.rest().starts_with(expected.as_bytes());
        if is_there {
            self.at += expected.len() - 1;
            self.end = self.at - 1;
        }
        is_there
    }

    /// Takes a comma, unless it leads to a metadata attachment.
    #[inline(always)]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let is_there = ahead.eat_byte(b',') && ahead.peek() != b'!';
        if is_there {
            *self = ahead;
        }
        is_there
    }

    #[inline(always)]
    fn word_end(&self, mut at: usize) -> usize {
        loop {
            let length = Window::at(self.text, at).word_places().run();
            at += length;
            if length < Window::BYTES {
                return at;
            }
        }
    }

    /// Empty if no word is next.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        self.text.get(self.at..self.word_end(self.at)).unwrap_or_default()
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.finish_token(self.at + word.len());
        word
    }

    /// The value of the digits from `at` on and where they end, if there are any and they fit.
    #[inline(always)]
    pub fn digits(&self, at: usize) -> Option<(u64, usize)> {
        match leading_digits(self.text, at) {
            (0, _) => None,
            (count @ ..8, value) => Some((value.into(), at + count)),
            _ => self.many_digits(at),
        }
    }

    fn many_digits(&self, at: usize) -> Option<(u64, usize)> {
        let (mut value, mut end) = (0u64, at);
        while let digit @ 0..10 = self.byte(end).wrapping_sub(b'0') {
            value = value.checked_mul(10)?.checked_add(digit.into())?;
            end += 1;
        }
        Some((value, end))
    }

    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        let number = self.digits(self.at).and_then(|(value, end)| Some((T::try_from(value).ok()?, end)));
        let Some((value, end)) = number else {
            let is_number = self.peek().is_ascii_digit();
            return Err(if is_number { self.error("this number is too large") } else { self.expected("a number") });
        };
        self.finish_token(end);
        Ok(value)
    }

    /// What stands between the quotes, with its escapes.
    pub fn string(&mut self) -> Parsed<&'a [u8]> {
        let [b'"', rest @ ..] = self.rest() else { return Err(self.expected("a string")) };
        let length = find(rest, 0, |window| window.places_of(b'"'));
        if length == rest.len() {
            return Err(self.error("this string never ends"));
        }
        self.finish_token(self.at + length + 2);
        Ok(&rest[..length])
    }

    /// The name or number after a sigil such as `%`.
    #[inline(always)]
    pub fn ident(&mut self) -> Parsed<Ident> {
        let Some((ident, end)) = self.short_ident_at(self.at + 1) else { return self.longer_ident() };
        self.finish_token(end);
        Ok(ident)
    }

    /// As `ident`, where something is defined. There an empty name such as `@""` is the same as none.
    #[inline]
    pub fn defined_ident(&mut self) -> Parsed<Option<Ident>> {
        if self.text.get(self.at + 1..self.at + 3) != Some(b"\"\"") {
            return self.ident().map(Some);
        }
        self.finish_token(self.at + 3);
        Ok(None)
    }

    /// The identifier that starts there and its end, if it fits a window and has no quotes.
    #[inline(always)]
    pub fn short_ident_at(&self, start: usize) -> Option<(Ident, usize)> {
        if self.byte(start).is_ascii_digit() {
            let (count, number) = leading_digits(self.text, start);
            return (count < 8).then(|| (Ident::numbered(number), start + count));
        }
        let window = Window::at(self.text, start);
        let length = window.word_places().run();
        (1..Window::BYTES).contains(&length).then(|| (Ident::in_window(start, window, length), start + length))
    }

    #[inline(never)]
    pub fn longer_ident(&mut self) -> Parsed<Ident> {
        let start = self.at + 1;
        let (ident, end) = match self.digits(start) {
            Some((number, end)) if number < u32::MAX.into() => (Ident::numbered(number as u32), end),
            None if is_word_byte(self.byte(start)) => {
                let end = self.word_end(start);
                (Ident::named(start, &self.text[start..end]), end)
            }
            _ => return self.quoted_ident(start),
        };
        self.finish_token(end);
        Ok(ident)
    }

    #[inline(never)]
    pub fn quoted_ident(&mut self, quote: usize) -> Parsed<Ident> {
        self.at = quote;
        match self.peek() {
            b'0'..=b'9' => Err(self.error("this number is too large")),
            b'"' if self.byte(quote + 1) != b'"' => Ok(Ident::quoted(quote + 1, self.string()?)),
            _ => Err(self.expected("a name")),
        }
    }

    /// Takes any one token, and returns its first byte.
    pub fn skip_token(&mut self) -> Parsed<u8> {
        let first = self.peek();
        match first {
            _ if self.is_done() => return Err(self.expected("more")),
            b'"' => _ = self.string()?,
            b'%' | b'@' | b'!' | b'$' if self.byte(self.at + 1) == b'"' => {
                self.at += 1;
                self.string()?;
            }
            b'!' => {
                let rest = self.rest()[1..].iter().take_while(|&&byte| is_word_byte(byte) || byte == b'\\');
                self.finish_token(self.at + 1 + rest.count());
            }
            b'%' | b'@' | b'#' | b'^' => self.finish_token(self.word_end(self.at + 1)),
            _ => self.finish_token(self.word_end(self.at).max(self.at + 1)),
        }
        Ok(first)
    }

    /// Takes one token, or a bracket with everything up to its partner.
    pub fn skip_group(&mut self) -> Parsed<()> {
        // Most parentheses hold only a few words.
        if self.peek() == b'(' {
            let is_plain = |window: Window| window.word_places().or(window.places_of(b' ')).or(window.places_of(b','));
            let end = find(self.text, self.at + 1, |window| is_plain(window).others());
            if self.byte(end) == b')' {
                self.finish_token(end + 1);
                return Ok(());
            }
        }
        let (start, mut closers) = (self.at, SmallVec::<[u8; 16]>::new());
        loop {
            if self.is_done() && !closers.is_empty() {
                return Err(Error::new(start, "this bracket is never closed"));
            }
            let at = self.at;
            match self.skip_token()? {
                b'(' => closers.push(b')'),
                b'[' => closers.push(b']'),
                b'{' => closers.push(b'}'),
                b'<' => closers.push(b'>'),
                found @ (b')' | b']' | b'}' | b'>') if closers.pop().is_some_and(|due| due != found) => {
                    return Err(Error::new(at, "this bracket does not match the one that is open"));
                }
                _ => {}
            }
            if closers.is_empty() {
                return Ok(());
            }
        }
    }

    /// Whether the next token is the first on its line.
    pub fn starts_line(&self) -> bool {
        self.text.get(self.end..self.at).is_some_and(|trivia| trivia.contains(&b'\n'))
    }

    pub fn expect_end(&self) -> Parsed<()> {
        if self.is_done() { Ok(()) } else { Err(self.expected("a new definition or declaration")) }
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.at, message)
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Error {
        self.expected(&quoted(token))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        if self.is_done() {
            return Error::new(self.end, format!("expected {what}, found nothing more"));
        }
        self.error(format!("expected {what}, found {}", self.next_token_quoted()))
    }

    #[cold]
    pub fn next_token_quoted(&self) -> String {
        if !self.is_done() && !self.peek().is_ascii_graphic() {
            let character = self.rest().utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
            let name = character
                .map_or_else(|| format!("the byte {:#04X}", self.peek()), |it| format!("U+{:04X}", u32::from(it)));
            return format!("{name}, which can only stand in a string or a comment");
        }
        let mut ahead = *self;
        quoted(if ahead.skip_token().is_ok() { ahead.text_from(self.at) } else { self.rest() })
    }
}
