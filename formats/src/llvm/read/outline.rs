//! Finds the top-level items without parsing them.
//!
//! All that a scan must know at a line's start is how many braces are open. So chunks are scanned in parallel from a
//! guess, and one whose guess turns out wrong is scanned again. Inside braces only braces, strings and comments matter.
//!
//! The quick mode takes a global's line without looking into it, and ends a body at the first brace that starts a line.
//! Where that is wrong, the item or the body does not parse.

use super::Mode;
use crate::llvm::lexer::{BYTE_ORDER_MARK, Error, Lexer, Parsed, Span};
use crate::llvm::metadata::{NodeEntry, NodeId, Nodes};
use crate::llvm::syntax::{Item, ItemKind};
use kernmill_engine::Tuning;
use memchr::{memchr, memchr_iter, memchr3, memrchr};

const CHUNK_BYTES: usize = 1 << 18;

/// Stands for the depth in a body whose braces are not counted.
const IN_BODY: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct State {
    at: usize,
    depth: usize,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Start(ItemKind),
    /// The end of the last token so far.
    End,
    Open,
    Close,
}

struct Scan<'a> {
    lexer: Lexer<'a>,
    mode: Mode,
    depth: usize,
    limit: usize,
    events: Vec<(Event, usize)>,
    nodes: Vec<NodeEntry>,
    /// The next slash from some earlier place on, or the limit.
    slash: Option<usize>,
}

pub fn outline(text: &[u8], mode: Mode, tuning: Tuning) -> Parsed<(Vec<Item>, Nodes)> {
    let first = Lexer::new(text, if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    let mut state = State { at: first.at, depth: 0 };
    let chunks = chunks(text, state, mode, tuning.piece(CHUNK_BYTES));
    let guessed = tuning.map(text.len() / super::BYTES_PER_INSTRUCTION, chunks, |(guess, limit)| {
        (guess, limit, Scan::run(text, mode, guess, limit))
    });
    let (mut items, mut nodes) = (Vec::new(), Vec::new());
    items.reserve(guessed.iter().flat_map(|(_, _, scan)| scan).map(|scan| scan.events.len() / 2).sum());
    nodes.reserve(guessed.iter().flat_map(|(_, _, scan)| scan).map(|scan| scan.nodes.len()).sum());
    for (guess, limit, scan) in guessed {
        let mut scan = if guess == state { scan? } else { Scan::run(text, mode, state, limit)? };
        state = State { at: scan.lexer.at, depth: scan.depth };
        nodes.append(&mut scan.nodes);
        scan.events
            .iter()
            .try_for_each(|&(event, at)| record(&mut items, event, at).ok_or_else(|| not_an_item(first)))?;
    }
    match items.last() {
        Some(last) if state.depth > 0 => Err(Error::new(last.body.start as usize - 1, "this brace is never closed")),
        _ => Ok((items, Nodes::new(nodes)?)),
    }
}

fn not_an_item(first: Lexer<'_>) -> Error {
    let expected = "LLVM IR such as `define`, `declare` or `@name =`, or a SPIR-V binary";
    first.expected(expected)
}

fn record(items: &mut Vec<Item>, event: Event, at: usize) -> Option<()> {
    match event {
        Event::Start(kind) => items.push(Item { kind, span: Span::new(at, at), body: Span::default(), global: None }),
        Event::End => items.last_mut()?.span.end = at as u32,
        Event::Open => items.last_mut()?.body = Span::new(at + 1, at + 1),
        Event::Close => items.last_mut()?.body.end = at as u32,
    }
    Some(())
}

/// Each chunk's guessed state and its limit. Chunks start at the first token of a line.
fn chunks(text: &[u8], mut state: State, mode: Mode, size: usize) -> Vec<(State, usize)> {
    let mut chunks = Vec::new();
    while let Some(length) = text.get(state.at + size..).and_then(|rest| memchr(b'\n', rest)) {
        let next = Lexer::new(text, state.at + size + length);
        let starts_item = match next.peek() {
            b'!' | b'@' | b'$' | b'%' => text[next.at - 1] == b'\n',
            _ => matches!(next.peek_word(), b"define" | b"declare" | b"attributes"),
        };
        chunks.push((state, next.at));
        let depth_of_body = if mode == Mode::Quick { IN_BODY } else { 1 };
        state = State { at: next.at, depth: if starts_item { 0 } else { depth_of_body } };
    }
    chunks.push((state, text.len()));
    chunks
}

impl<'a> Scan<'a> {
    fn run(text: &'a [u8], mode: Mode, State { at, depth }: State, limit: usize) -> Parsed<Self> {
        let lexer = Lexer { text, at, end: 0 };
        let mut scan = Self { lexer, mode, depth, limit, events: Vec::new(), nodes: Vec::new(), slash: None };
        while scan.lexer.at < limit {
            match scan.depth {
                0 => scan.take_token()?,
                IN_BODY => scan.skip_body(),
                _ => scan.skip_braces()?,
            }
        }
        scan.end_item(scan.lexer);
        Ok(scan)
    }

    fn end_item(&mut self, lexer: Lexer<'_>) {
        if lexer.end > 0 {
            self.events.push((Event::End, lexer.end));
        }
    }

    fn take_token(&mut self) -> Parsed<()> {
        let before = self.lexer;
        if (before.peek() == b'!' && self.take_plain_nodes()) || (self.mode == Mode::Quick && self.take_line()) {
            return Ok(());
        }
        let first = self.lexer.skip_token()?;
        let kind = match (first, self.lexer.peek()) {
            (b'{', _) => {
                self.events.push((Event::Open, before.at));
                self.depth = 1;
                return Ok(());
            }
            (b'}', _) => return Err(before.error("this brace closes nothing")),
            (_, b':') => return Ok(()),
            (b'@', b'=') => ItemKind::Variable,
            (b'%', b'=') => ItemKind::Type,
            (b'$', b'=') => ItemKind::Comdat,
            (b'^', b'=') => ItemKind::Other,
            (b'!', b'=') if before.byte(before.at + 1).is_ascii_digit() => {
                let too_large = || before.error(format!("a node's number must be below {}", NodeId::BOUND));
                let id = before.peek_node_id().ok_or_else(too_large)?;
                self.nodes.push(NodeEntry::new(before.text, id, Lexer::new(before.text, self.lexer.at + 1).at, false));
                ItemKind::Node
            }
            (b'!', b'=') => ItemKind::NamedMetadata,
            _ => match (self.lexer.text_from(before.at), self.lexer.peek()) {
                (b"define", _) => ItemKind::Definition,
                (b"declare", _) => ItemKind::Declaration,
                (b"attributes", b'#') => ItemKind::Attributes,
                (b"target", b't' | b'd') => ItemKind::Target,
                (b"module", b'a') => ItemKind::Assembly,
                (b"source_filename", _) => ItemKind::Other,
                (b"uselistorder" | b"uselistorder_bb", _) => ItemKind::UseListOrder,
                _ => return Ok(()),
            },
        };
        self.end_item(before);
        self.events.push((Event::Start(kind), before.at));
        Ok(())
    }

    /// Takes a line that starts a global or a type, unless it may have a comment.
    fn take_line(&mut self) -> bool {
        let (Lexer { text, at, .. }, rest) = (self.lexer, self.lexer.rest());
        let kind = match rest {
            _ if at > 0 && text[at - 1] != b'\n' => return false,
            [b'@', ..] => ItemKind::Variable,
            [b'%', ..] => ItemKind::Type,
            [b'd', ..] if rest.starts_with(b"define ") => ItemKind::Definition,
            [b'd', ..] if rest.starts_with(b"declare ") => ItemKind::Declaration,
            _ => return false,
        };
        let Some(length) = memchr3(b'\n', b';', b'/', rest).filter(|&length| rest[length] == b'\n') else {
            return false;
        };
        let end = at + rest[..length].trim_ascii_end().len();
        let opens_brace = text[end - 1] == b'{';
        if opens_brace != (kind == ItemKind::Definition) {
            return false;
        }
        self.end_item(self.lexer);
        self.events.push((Event::Start(kind), at));
        if opens_brace {
            self.events.push((Event::Open, end - 1));
            self.depth = IN_BODY;
        }
        self.lexer.finish_token(end);
        true
    }

    /// Goes on past the first closing brace that starts a line, or to the limit.
    fn skip_body(&mut self) {
        let (text, at) = (self.lexer.text, self.lexer.at);
        let starts_line = |&brace: &usize| text[..brace].iter().rfind(|&&byte| byte != b' ') == Some(&b'\n');
        let Some(brace) = memchr_iter(b'}', &text[at..self.limit]).map(|length| at + length).find(starts_line) else {
            self.lexer.at = self.limit;
            return;
        };
        self.events.push((Event::Close, brace));
        self.depth = 0;
        self.lexer.finish_token(brace + 1);
    }

    /// The node defined at `at` as LLVM prints it, and where its contents start.
    #[inline(always)]
    fn node_head(&self, at: usize) -> Option<(NodeId, usize)> {
        let (id, end) = self.lexer.node_id_at(at)?;
        matches!(self.lexer.text.get(end..end + 4)?, b" = !" | b" = d").then_some((id, end + 3))
    }

    /// Takes nodes a line at a time while the next line is a node too. Most of a file with debug information is this.
    fn take_plain_nodes(&mut self) -> bool {
        let (before, text) = (self.lexer, self.lexer.text);
        let (mut at, mut head) = (before.at, self.node_head(before.at));
        while let Some((id, contents)) = head.filter(|_| at < self.limit) {
            let stop = memchr3(b'\n', b'=', b'@', &text[contents..]).map(|length| contents + length);
            let Some(newline) = stop.filter(|&stop| text[stop] == b'\n') else { break };
            head = self.node_head(newline + 1);
            if head.is_some() {
                self.nodes.push(NodeEntry::new(text, id, contents, true));
                at = newline + 1;
            }
        }
        if at > before.at {
            self.end_item(before);
            self.events.push((Event::Start(ItemKind::PlainNodes), before.at));
            self.lexer = Lexer { text, at, end: text[..at].trim_ascii_end().len() };
        }
        at > before.at
    }

    /// Goes on until the braces are closed or the limit is reached.
    fn skip_braces(&mut self) -> Parsed<()> {
        let (text, limit) = (self.lexer.text, self.limit);
        let mut next_mark = None;
        while self.depth > 0 && self.lexer.at < limit {
            let at = self.lexer.at;
            let find = |known: Option<usize>, search: fn(&[u8]) -> Option<usize>| {
                known.filter(|&known| known >= at).or_else(|| search(&text[at..limit]).map(|length| at + length))
            };
            let mark = *next_mark.insert(find(next_mark, |rest| memchr3(b'{', b'}', b'"', rest)).unwrap_or(limit));
            let slash = *self.slash.insert(find(self.slash, |rest| memchr(b'/', rest)).unwrap_or(limit));
            let hit = mark.min(slash);
            let line = memrchr(b'\n', &text[at..hit]).map_or(at, |length| at + length);
            let comment = memchr(b';', &text[line..hit]).map(|length| line + length);
            self.lexer = Lexer { end: self.lexer.end, ..Lexer::new(text, comment.unwrap_or(hit)) };
            if self.lexer.at == hit && hit < limit {
                match self.lexer.skip_token()? {
                    b'{' => self.depth += 1,
                    b'}' => self.depth -= 1,
                    _ => {}
                }
            }
        }
        if self.depth == 0 {
            self.events.push((Event::Close, self.lexer.end - 1));
        }
        Ok(())
    }
}
