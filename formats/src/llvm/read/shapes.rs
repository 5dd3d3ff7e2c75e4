//! Reads an instruction by remembering an earlier one of the same shape.
//!
//! A shape is the text of a line without the names of its locals and the number of its `!dbg`. Over nine lines in ten
//! repeat one. The first of a shape goes through the parser, and the others only have their locals looked up.
//!
//! An instruction may go on in the next line, which its shape does not show. What follows is then no statement, and the
//! error makes the reader try again without shapes.

use super::lines::{Line, Lines};
use super::parser::Parser;
use super::scope::Local;
use crate::llvm::lexer::{Error, Lexer, Parsed};
use crate::llvm::names::Ident;
use crate::llvm::window::{Window, low_bytes};
use kernmill_engine::{Block, FunctionTraits, Id, Inst, InstData, Location, Type, Value};
use std::ops::Range;

/// Longer lines are left to the parser.
const MOST_PARTS: usize = 64;

/// The table has this many places. When it is half full all shapes are forgotten, which keeps it in the cache.
const PLACES: usize = 1 << 14;

/// How LLVM prints the second line of an `invoke`.
const CONTINUATION: &[u8; 14] = b"\n          to ";

/// Up to a window of text, which ends with the first `%`, `!dbg` or line break if it has one.
type Part = [u64; 2];

/// Starts the parts that stand for a named type or a location. No text gives it, since a part ends at its first `%`.
const NO_TEXT: u64 = u16::from_le_bytes(*b"%%") as u64;

/// What a scan found besides the parts and the locals, which it leaves in `Shapes`.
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
    Value(u8, Type),
    Label(u8),
}

struct Shape {
    hash: u64,
    data: InstData,
    parts: Range<u32>,
    slots: Range<u32>,
}

pub struct Shapes {
    /// Of the line that was scanned last. A local has an identifier here only if it is not known yet.
    line_parts: [Part; MOST_PARTS],
    line_locals: [Local; MOST_PARTS],
    line_idents: [Ident; MOST_PARTS],
    /// That line, if its shape was not known.
    missed: Option<Scanned>,
    /// An open table of indices into `known`, where `u16::MAX` is none.
    places: Box<[u16; PLACES]>,
    known: Vec<Shape>,
    parts: Vec<Part>,
    slots: Vec<Slot>,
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
    /// For bodies of that many bytes in all.
    pub fn new(bytes: usize) -> Box<Self> {
        let likely = (bytes / 256).min(PLACES / 2);
        Box::new(Self {
            line_parts: [[0; 2]; MOST_PARTS],
            line_locals: [Local::UNKNOWN; MOST_PARTS],
            line_idents: [Ident::VACANT; MOST_PARTS],
            missed: None,
            places: vec![u16::MAX; PLACES].try_into().expect("it has that length"),
            known: Vec::with_capacity(likely),
            parts: Vec::with_capacity(likely * 12),
            slots: Vec::with_capacity(likely * 4),
        })
    }

    #[inline(always)]
    fn find(&self, line: &Scanned) -> Option<&Shape> {
        let mut place = line.hash as usize;
        loop {
            let shape = self.known.get(usize::from(self.places[place % PLACES]))?;
            if shape.hash == line.hash {
                // Two shapes with one hash are too rare to look further. The second is parsed each time.
                let parts = Some(slice(&self.parts, &shape.parts)).filter(|parts| parts.len() == line.parts)?;
                let is_equal = parts.as_flattened() == self.line_parts.get(..line.parts)?.as_flattened();
                return is_equal.then_some(shape);
            }
            place = place.wrapping_add(1);
        }
    }
}

impl Parser<'_> {
    /// Takes labels and instructions of known shapes, as long as they are spaced as LLVM prints them.
    pub fn known_lines(&mut self, lines: &Lines<'_>, shapes: &mut Shapes) -> Parsed<()> {
        shapes.missed = None;
        if self.pool.global(self.function).traits.contains(FunctionTraits::HAS_DEBUG_INFO) {
            self.take_known_lines::<true>(lines, shapes)
        } else {
            self.take_known_lines::<false>(lines, shapes)
        }
    }

    #[inline(never)]
    fn take_known_lines<const HAS_LOCATIONS: bool>(&mut self, lines: &Lines<'_>, shapes: &mut Shapes) -> Parsed<()> {
        while !self.lexer.is_done() {
            let (at, line) = (self.lexer.at, lines.at(self.lexer.at));
            if !self.is_in_block {
                let Some((ident, end)) = line.short_ident(0).filter(|&(_, end)| line.byte(end) == b':') else { break };
                self.begin_block(Some(ident), at)?;
                self.lexer.finish_line(at + end + 1, line.chunk(end + 1));
                continue;
            }
            let (result, start) = match line.byte(0) {
                b'%' => match line.ident(1) {
                    Some((ident, end)) if line.has(end, b" = ") => (Some(ident), end + 3),
                    _ => break,
                },
                // No two debug records are alike.
                b'#' => break,
                _ => (None, 0),
            };
            let Some(scanned) = self.scan::<HAS_LOCATIONS>(line, start, shapes) else { break };
            let Some(shape) = shapes.find(&scanned) else {
                shapes.missed = Some(scanned);
                break;
            };
            let firsts = [self.draft.next_operand(), self.draft.next_label()];
            for &slot in slice(&shapes.slots, &shape.slots) {
                match slot {
                    Slot::Constant(constant) => self.draft.push_operand(constant),
                    Slot::Value(local, ty) => {
                        let index = self.use_scanned(shapes, local, Some(ty), at)?;
                        self.draft.push_operand(Inst::at(index).into());
                    }
                    Slot::Label(local) => {
                        let index = self.use_scanned(shapes, local, None, at)?;
                        self.draft.push_label(Block::at(index));
                    }
                }
            }
            self.close_instruction(shape.data.located(scanned.location), result, at, firsts)?;
            self.lexer.finish_line(scanned.end, line.chunk(scanned.end - at));
        }
        Ok(())
    }

    /// As `use_local`, for one of the line's locals.
    #[inline(always)]
    fn use_scanned(&mut self, shapes: &Shapes, local: u8, ty: Option<Type>, at: usize) -> Parsed<u32> {
        let place = usize::from(local) % MOST_PARTS;
        let known = shapes.line_locals[place];
        if known.ty == ty && (ty.is_some() || known != Local::UNKNOWN) {
            Ok(known.index)
        } else if known == Local::UNKNOWN {
            self.use_new_local(shapes.line_idents[place], ty, at)
        } else {
            Err(Error::new(at, "a local has another type"))
        }
    }

    /// Cuts a line into parts from `start` on, and looks up its locals. `None` if it has no shape.
    #[inline(always)]
    fn scan<const HAS_LOCATIONS: bool>(&self, line: Line<'_>, start: usize, shapes: &mut Shapes) -> Option<Scanned> {
        let (mut at, mut parts, mut locals, mut location, mut hash) = (start, 0, 0, None, 0xa076_1d64_78bd_642f);
        let mut add = |part: Part| {
            *shapes.line_parts.get_mut(parts)? = part;
            (parts, hash) = (parts + 1, mix(hash, part));
            Some(())
        };
        loop {
            let (window, [low, high]) = (line.window(at), line.halves(at));
            let mut stops = window.places_of(b'%').or(window.places_of(b'\n'));
            if HAS_LOCATIONS {
                stops = stops.or(window.places_of(b'!').and(line.window(at + 3).places_of(b'g')));
            }
            if stops.is_empty() {
                add([low, high])?;
                at += Window::BYTES;
                continue;
            }
            let mask = low_bytes(stops.first() + 1);
            add([low & mask as u64, high & (mask >> 64) as u64])?;
            at += stops.first();
            match line.byte(at) {
                b'%' => {
                    let ident;
                    (ident, at) = line.ident(at + 1)?;
                    let local = self.scope.get(self.text, ident);
                    if local == Local::UNKNOWN {
                        if let Some(index) = ident.name().and_then(|_| self.tables.type_names.get(self.text, ident)) {
                            add([NO_TEXT, u64::from(index) + 1])?;
                            continue;
                        }
                        shapes.line_idents[locals % MOST_PARTS] = ident;
                    }
                    shapes.line_locals[locals % MOST_PARTS] = local;
                    locals += 1;
                }
                b'\n' if line.byte(at + 3) == b' ' && line.has(at, CONTINUATION) => at += CONTINUATION.len(),
                b'\n' => break,
                _ if HAS_LOCATIONS && location.is_none() && line.has(at, b"!dbg ") => {
                    let whole = Lexer { text: self.text, ..self.lexer };
                    let (id, end) =
                        whole.node_id_at(line.start + at + 5).filter(|it| self.syntax.nodes.contains(it.0))?;
                    add([NO_TEXT, 0])?;
                    (location, at) = (Some(Location::new(id.0 as usize)), end - line.start);
                }
                _ => return None,
            }
        }
        let (start, end) = (line.start + start, line.start + at);
        (at < Line::REACH && end <= self.lexer.text.len()).then_some(Scanned {
            start,
            end,
            parts,
            locals,
            location,
            hash,
        })
    }

    /// Remembers the instruction that was just parsed from `start` on, if it was all of the line that was missed.
    pub fn remember(&mut self, shapes: &mut Shapes, start: usize, data: InstData) {
        let Some(line) = shapes.missed.filter(|line| line.start == start && line.location == data.location) else {
            return;
        };
        if !self.text.get(self.lexer.end..line.end).is_some_and(|rest| rest.trim_ascii().is_empty()) {
            return;
        }
        if shapes.known.len() >= PLACES / 2 {
            shapes.places.fill(u16::MAX);
            shapes.known.clear();
            shapes.parts.clear();
            shapes.slots.clear();
        }
        let (first_part, first_slot) = (shapes.parts.len() as u32, shapes.slots.len());
        for (local, &ident) in shapes.line_locals[..line.locals].iter_mut().zip(&shapes.line_idents) {
            if *local == Local::UNKNOWN {
                *local = self.scope.get(self.text, ident);
            }
        }
        if self.match_locals(&shapes.line_locals[..line.locals], &mut shapes.slots).is_none() {
            return shapes.slots.truncate(first_slot);
        }
        let mut place = line.hash as usize % PLACES;
        while shapes.places[place] != u16::MAX {
            place = (place + 1) % PLACES;
        }
        shapes.places[place] = shapes.known.len() as u16;
        shapes.parts.extend_from_slice(&shapes.line_parts[..line.parts]);
        let (parts, slots) = (first_part..shapes.parts.len() as u32, first_slot as u32..shapes.slots.len() as u32);
        shapes.known.push(Shape { hash: line.hash, data, parts, slots });
    }

    /// Adds a slot for each operand and label. Fails unless each local of the line is exactly one of them: one that is
    /// named twice does not show which place is which, and a `%` in a string is no local.
    fn match_locals(&self, locals: &[Local], slots: &mut Vec<Slot>) -> Option<()> {
        let (mut matched, mut count) = (0u64, 0);
        let mut claim = |index: usize, is_value: bool| {
            let place = locals.iter().position(|it| it.index as usize == index && it.ty.is_some() == is_value)?;
            let is_first = matched >> place & 1 == 0;
            (matched, count) = (matched | 1 << place, count + 1);
            is_first.then_some(locals[place].ty.map_or(Slot::Label(place as u8), |ty| Slot::Value(place as u8, ty)))
        };
        for &operand in &self.operands {
            slots.push(operand.as_inst().map_or(Some(Slot::Constant(operand)), |inst| claim(inst.index(), true))?);
        }
        for &label in &self.labels {
            slots.push(claim(label.index(), false)?);
        }
        (count == locals.len()).then_some(())
    }
}
