//! Reads an instruction by remembering an earlier one of the same shape.
//!
//! A shape is the text of a line without the names of its locals and the number of its `!dbg`. Over nine lines in ten
//! repeat one. The first of a shape goes through the parser, and the others only have their locals looked up.
//!
//! An instruction may go on in the next line, which its shape does not show. What follows is then no statement, and the
//! error makes the reader try again without shapes.

use super::marks::Marks;
use super::parser::Parser;
use super::scope::Local;
use crate::llvm::lexer::{Lexer, Parsed};
use crate::llvm::names::Ident;
use crate::llvm::window::Window;
use hashbrown::HashTable;
use kernmill_engine::{Block, Id, Inst, InstData, Location, Type, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// Longer lines are left to the parser.
const MOST_PARTS: usize = 64;

/// When there are this many, all are forgotten, which keeps the table in the cache.
const MOST_SHAPES: usize = 7 << 10;

/// How LLVM prints the second line of an `invoke`.
const CONTINUATION: &[u8] = b"\n          to ";

/// Up to a window of text, which ends with the first `%`, `!dbg` or line break if it has one.
type Part = [u64; 2];

/// Starts the parts that stand for a named type or a location. No text gives it, since a part ends at its first `%`.
const NO_TEXT: u64 = u16::from_le_bytes(*b"%%") as u64;

/// The line that was scanned last.
struct Line {
    parts: [Part; MOST_PARTS + 1],
    locals: [Ident; MOST_PARTS],
}

/// What a scan found besides the `Line`.
#[derive(Clone, Copy)]
struct Scanned {
    start: usize,
    end: usize,
    parts: usize,
    locals: usize,
    location: Option<Location>,
    hash: u64,
}

/// Where an operand or a label comes from. Locals are counted within the line.
#[derive(Clone, Copy)]
enum Slot {
    Constant(Value),
    /// Without a type it is a label.
    Local(u8, Option<Type>),
}

struct Shape {
    hash: u64,
    data: InstData,
    parts: Range<u32>,
    slots: Range<u32>,
}

pub struct Shapes {
    /// Of the body at hand.
    pub marks: Marks,
    line: Line,
    /// The line, if its shape was not known.
    missed: Option<Scanned>,
    known: HashTable<Shape>,
    parts: Vec<Part>,
    slots: Vec<Slot>,
}

impl Default for Shapes {
    fn default() -> Self {
        Self {
            line: Line { parts: [[0; 2]; MOST_PARTS + 1], locals: [Ident::VACANT; MOST_PARTS] },
            missed: None,
            marks: Marks::default(),
            known: HashTable::new(),
            parts: Vec::new(),
            slots: Vec::new(),
        }
    }
}

#[inline(always)]
fn mix(hash: u64, [low, high]: Part) -> u64 {
    let product = u128::from(low ^ hash) * u128::from(high ^ 0xe703_7ed1_a0b4_28db);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

impl Shapes {
    #[inline(always)]
    fn find(&self, scanned: Scanned) -> Option<&Shape> {
        let parts = &self.line.parts[..scanned.parts];
        self.known.find(scanned.hash, |shape| {
            let known = slice(&self.parts, &shape.parts);
            known.len() == parts.len() && known.iter().zip(parts).all(|(known, part)| known == part)
        })
    }
}

impl Parser<'_> {
    /// Takes labels and instructions of known shapes, as long as they are spaced as LLVM prints them.
    #[inline(never)]
    pub fn known_lines(&mut self, shapes: &mut Shapes) -> Parsed<()> {
        shapes.missed = None;
        // It sees past the end of the body, so that windows there are whole.
        let whole = Lexer { text: self.text, ..self.lexer };
        while !self.lexer.is_done() {
            let at = self.lexer.at;
            let (result, start) = match whole.byte(at) {
                b'%' => match shapes.marks.short_ident_at(self.text, at + 1) {
                    Some((ident, end)) if whole.text.get(end..end + 3) == Some(b" = ") => (Some(ident), end + 3),
                    _ => match longer_result(whole, at) {
                        Some((ident, start)) => (Some(ident), start),
                        None => break,
                    },
                },
                _ if !self.is_in_block => {
                    let label = shapes.marks.short_ident_at(self.text, at).filter(|&(_, end)| whole.byte(end) == b':');
                    let Some((ident, end)) = label else { break };
                    self.begin_block(Some(ident), at)?;
                    self.lexer.finish_line(end + 1);
                    continue;
                }
                // No two debug records are alike.
                b'#' => break,
                _ => (None, at),
            };
            let Some(line) = self.scan(whole, start, shapes).filter(|_| self.is_in_block) else { break };
            let Some(shape) = shapes.find(line) else {
                shapes.missed = Some(line);
                break;
            };
            let firsts = [self.draft.next_operand(), self.draft.next_label()];
            for &slot in slice(&shapes.slots, &shape.slots) {
                match slot {
                    Slot::Constant(constant) => self.draft.push_operand(constant),
                    Slot::Local(local, ty) => {
                        let index = self.use_local(shapes.line.locals[usize::from(local) % MOST_PARTS], ty, at)?;
                        match ty {
                            Some(_) => self.draft.push_operand(Inst::at(index).into()),
                            None => self.draft.push_label(Block::at(index)),
                        }
                    }
                }
            }
            self.lexer.finish_line(line.end);
            self.close_instruction(shape.data.located(line.location), result, at, firsts)?;
        }
        Ok(())
    }

    /// Cuts the rest of a line into parts. `None` if it has no shape.
    #[inline(always)]
    fn scan(&self, whole: Lexer<'_>, start: usize, shapes: &mut Shapes) -> Option<Scanned> {
        let (text, line, mut at) = (whole.text, &mut shapes.line, start);
        let mut found = Scanned { start, end: 0, parts: 0, locals: 0, location: None, hash: 0xa076_1d64_78bd_642f };
        while found.parts < MOST_PARTS {
            let mut add = |part: Part| {
                line.parts[found.parts] = part;
                (found.parts, found.hash) = (found.parts + 1, mix(found.hash, part));
            };
            let length = shapes.marks.to_stop(at);
            let part = Window::at(text, at).start((length + 1).min(Window::BYTES));
            add([part as u64, (part >> 64) as u64]);
            if length == Window::BYTES {
                at += Window::BYTES;
                continue;
            }
            at += length;
            at = match text[at] {
                b'%' => {
                    let (ident, end) =
                        shapes.marks.short_ident_at(self.text, at + 1).or_else(|| longer_ident(whole, at))?;
                    let types = Some(&self.tables.type_names).filter(|it| ident.name().is_some() && !it.is_empty());
                    match types.and_then(|types| types.get(text, ident)) {
                        Some(index) => add([NO_TEXT, u64::from(index) + 1]),
                        None => {
                            line.locals[found.locals % MOST_PARTS] = ident;
                            found.locals += 1;
                        }
                    }
                    end
                }
                b'\n' if text[at..].starts_with(CONTINUATION) => at + CONTINUATION.len(),
                b'\n' => return (at <= self.lexer.text.len()).then_some(Scanned { end: at, ..found }),
                _ => {
                    (found.location.is_none() && text[at..].starts_with(b"!dbg ")).then_some(())?;
                    let (id, end) = whole.node_id_at(at + 5).filter(|&(id, _)| self.syntax.nodes.contains(id))?;
                    add([NO_TEXT, 0]);
                    found.location = Some(Location::new(id.0 as usize));
                    end
                }
            };
        }
        None
    }

    /// Remembers the instruction that was just parsed from `start` on, if it was all of the line that was missed.
    pub fn remember(&mut self, shapes: &mut Shapes, start: usize, data: InstData) {
        let Some(scanned) = shapes.missed.filter(|line| line.start == start && line.location == data.location) else {
            return;
        };
        if !self.text.get(self.lexer.end..scanned.end).is_some_and(|rest| rest.trim_ascii().is_empty()) {
            return;
        }
        let Shapes { line, known, parts, slots, .. } = shapes;
        if known.len() >= MOST_SHAPES {
            known.clear();
            parts.clear();
            slots.clear();
        }
        let (first_part, first_slot) = (parts.len() as u32, slots.len());
        if self.match_locals(&line.locals[..scanned.locals], slots).is_none() {
            return slots.truncate(first_slot);
        }
        parts.extend_from_slice(&line.parts[..scanned.parts]);
        let (parts, slots) = (first_part..parts.len() as u32, first_slot as u32..slots.len() as u32);
        known.insert_unique(scanned.hash, Shape { hash: scanned.hash, data, parts, slots }, |shape| shape.hash);
    }

    /// Adds a slot for each operand and label. Fails unless each local of the line is exactly one of them: one that is
    /// named twice does not show which place is which, and a `%` in a string is no local.
    fn match_locals(&mut self, idents: &[Ident], slots: &mut Vec<Slot>) -> Option<()> {
        let locals: SmallVec<[Local; 8]> = idents.iter().map(|&ident| *self.scope.entry(self.text, ident)).collect();
        let mut matched = 0u64;
        let mut claim = |index: usize, is_value: bool| {
            let place = locals.iter().position(|it| it.index as usize == index && it.ty.is_some() == is_value)?;
            let is_first = matched >> place & 1 == 0;
            matched |= 1 << place;
            is_first.then_some(Slot::Local(place as u8, locals[place].ty))
        };
        for &operand in &self.operands {
            slots.push(operand.as_inst().map_or(Some(Slot::Constant(operand)), |inst| claim(inst.index(), true))?);
        }
        for &label in &self.labels {
            slots.push(claim(label.index(), false)?);
        }
        (matched.count_ones() as usize == locals.len()).then_some(())
    }
}

/// The name that is defined at `at`, and where its instruction starts.
#[inline(never)]
fn longer_result(whole: Lexer<'_>, at: usize) -> Option<(Ident, usize)> {
    let mut lexer = Lexer { at, ..whole };
    let ident = lexer.longer_ident().ok()?;
    lexer.eat_byte(b'=').then_some((ident, lexer.at))
}

#[inline(never)]
fn longer_ident(whole: Lexer<'_>, at: usize) -> Option<(Ident, usize)> {
    let mut lexer = Lexer { at, ..whole };
    Some((lexer.longer_ident().ok()?, lexer.end))
}
