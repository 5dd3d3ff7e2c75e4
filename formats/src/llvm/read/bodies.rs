//! Reads all bodies in parallel: small ones in batches, and a large one in pieces.

use super::lines::Lines;
use super::link::{Linker, Piece};
use super::parser::{Findings, Parser};
use super::shapes::Shapes;
use super::{BYTES_PER_INSTRUCTION, Mode, body};
use crate::llvm::lexer::{Error, Parsed, Span};
use crate::llvm::names::NameTable;
use crate::llvm::syntax::Syntax;
use crate::relay::relay_interning;
use kernmill_engine::{Block, Function, Global, IdSet, PhiEntries, Pool, Renumbering, Tuning};
use rustc_hash::FxHashMap;
use std::borrow::{Borrow, BorrowMut};
use std::collections::hash_map::Entry;

/// What a job makes of this much text still fits the second cache when it is taken.
const JOB_BYTES: usize = 1 << 17;

/// A function's body, or one of the pieces that it was cut into.
#[derive(Clone, Copy)]
struct Task {
    function: Global,
    span: Span,
    pieces: usize,
    /// Whether a `blockaddress` is known to name one of its blocks.
    is_addressed: bool,
}

#[expect(clippy::large_enum_variant, reason = "nearly all are whole")]
enum Part {
    Whole(Function),
    Piece(Task, Box<Piece>),
}

struct Worker<'a> {
    parser: Parser<'a>,
    shapes: Option<(Lines<'a>, Box<Shapes>)>,
    /// What its functions hold until the module's pool is complete.
    stand_in: Pool,
}

impl Borrow<Pool> for Worker<'_> {
    fn borrow(&self) -> &Pool {
        &self.parser.pool
    }
}

impl BorrowMut<Pool> for Worker<'_> {
    fn borrow_mut(&mut self) -> &mut Pool {
        &mut self.parser.pool
    }
}

/// What the jobs have read so far, in the ids of the module.
struct Bodies {
    functions: Vec<Function>,
    /// The functions that were cut.
    linked: Vec<(Global, Linker)>,
    seen: Findings,
}

/// `seen` is what reading the headers found.
pub fn read_bodies(
    syntax: &mut Syntax,
    pool: &mut Pool,
    seen: Findings,
    mode: Mode,
    tuning: Tuning,
) -> Parsed<Vec<Function>> {
    let bytes = syntax.globals.values().iter().map(|global| global.body.len()).sum::<usize>();
    let (size, jobs) = (bytes / BYTES_PER_INSTRUCTION, plan(syntax, &seen, bytes, mode, tuning));
    let functions = Vec::with_capacity(jobs.iter().flatten().filter(|task| task.pieces == 1).count() + 1);
    let mut bodies = Bodies { functions, linked: Vec::new(), seen };
    let start = |fork| Worker {
        parser: Parser::new(syntax, fork),
        shapes: (mode == Mode::Quick).then(|| (Lines::new(&syntax.source), Shapes::new(bytes))),
        stand_in: Pool::default(),
    };
    relay_interning(tuning, size, jobs, pool, start, Worker::read, |job, moved| bodies.take(job, moved))?;

    let Bodies { mut functions, linked, mut seen } = bodies;
    let assemble = |(function, linker): (Global, Linker)| {
        let draft = linker.finish(&syntax.source, tuning).ok_or_else(misfit)?;
        let assembled = draft.assemble(function, Pool::default(), pool.const_bound(), PhiEntries::PerEdge, tuning);
        assembled.map_err(|_| misfit())
    };
    tuning.map(size, linked, assemble).into_iter().try_for_each(|function| function.map(|it| functions.push(it)))?;
    if !functions.is_sorted_by_key(Function::global) {
        functions.sort_by_cached_key(Function::global);
    }
    pool.freeze();
    seen.mark_globals(pool);
    syntax.addressed_blocks = take_addresses(syntax, pool, &mut functions, &mut seen)?;
    syntax.has_splats = seen.has_splats;
    functions.iter_mut().for_each(|function| function.pool.follow(pool));
    Ok(functions)
}

fn misfit() -> Error {
    Error::new(0, "the pieces of a function do not fit together")
}

fn plan(syntax: &Syntax, seen: &Findings, bytes: usize, mode: Mode, tuning: Tuning) -> Vec<Vec<Task>> {
    let addressed: IdSet<Global> = seen.block_addresses.iter().map(|&(function, ..)| function).collect();
    let size = tuning.piece(JOB_BYTES);
    // Joining pieces costs more than reading a function whole, so only one that would hold up the others is cut.
    let largest = tuning.piece((bytes / 32).clamp(JOB_BYTES * 2, JOB_BYTES * 16));
    let (mut batches, mut room): (Vec<Vec<Task>>, usize) = (Vec::new(), 0);
    for (function, global) in syntax.globals.iter().filter(|(_, global)| global.body.start > 0) {
        let is_addressed = addressed.contains(function);
        let is_large = mode == Mode::Quick && global.body.len() > largest && !is_addressed;
        let spans = if is_large { &body::cut(&syntax.source, global.body, size)[..] } else { &[global.body] };
        for &span in spans {
            if span.len() >= room {
                batches.push(Vec::new());
                room = size;
            }
            room = room.saturating_sub(span.len());
            let batch = batches.last_mut().expect("no task fits before the first batch");
            batch.push(Task { function, span, pieces: spans.len(), is_addressed });
        }
    }
    batches
}

impl Worker<'_> {
    fn read(&mut self, tasks: Vec<Task>) -> Parsed<(Vec<Part>, Findings)> {
        let mut parts = Vec::with_capacity(tasks.len());
        for task in tasks {
            parts.push(self.read_part(task)?);
        }
        Ok((parts, std::mem::take(&mut self.parser.findings)))
    }

    fn read_part(&mut self, task: Task) -> Parsed<Part> {
        let parser = &mut self.parser;
        parser.begin_body(task.function, task.span)?;
        parser.statements(self.shapes.as_mut())?;
        let mut draft = std::mem::take(&mut parser.draft);
        if task.pieces > 1 {
            return Ok(Part::Piece(task, Box::new(Piece::new(&parser.scope, draft, task.pieces))));
        }
        if task.is_addressed {
            let labels = parser.labels();
            parser.findings.labels.push((task.function, labels));
        }
        parser.scope.resolve_whole(parser.text, &mut draft)?;
        let (constants, serial) = (parser.pool.const_bound(), Tuning { parallel: false, ..Tuning::default() });
        match draft.assemble(task.function, self.stand_in.fork(), constants, PhiEntries::PerEdge, serial) {
            Ok(function) => Ok(Part::Whole(function)),
            Err(fault) => Err(Error::new(parser.find(task.function, fault.site)?, fault.message)),
        }
    }
}

impl Bodies {
    fn take(&mut self, (parts, findings): (Vec<Part>, Findings), moved: &Renumbering) -> Parsed<()> {
        self.seen.merge(findings, moved);
        for part in parts {
            match part {
                Part::Whole(mut function) => {
                    function.renumber_pristine(moved);
                    self.functions.push(function);
                }
                Part::Piece(task, piece) => self.link(task, *piece, moved).ok_or_else(misfit)?,
            }
        }
        Ok(())
    }

    fn link(&mut self, task: Task, piece: Piece, moved: &Renumbering) -> Option<()> {
        if self.linked.last().is_none_or(|(function, _)| *function != task.function) {
            self.linked.push((task.function, Linker::new(&piece, task.pieces)));
        }
        self.linked.last_mut()?.1.add(piece, moved)
    }
}

/// Finds and marks the blocks that `blockaddress` names. A function that only bodies name so is read again for its labels.
fn take_addresses(
    syntax: &Syntax,
    pool: &Pool,
    functions: &mut [Function],
    seen: &mut Findings,
) -> Parsed<FxHashMap<Global, NameTable<Block>>> {
    let (mut addressed, mut parser) = (FxHashMap::from_iter(seen.labels.drain(..)), None);
    for &(function, label, at) in &seen.block_addresses {
        let no_block = || Error::new(at, "the function has no such block");
        let index = functions.binary_search_by_key(&function, Function::global).map_err(|_| no_block())?;
        let blocks = match addressed.entry(function) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(parser.get_or_insert_with(|| Parser::new(syntax, pool.fork())).labels_of(function)?)
            }
        };
        functions[index].take_address(blocks.get(&syntax.source, label).ok_or_else(no_block)?);
    }
    Ok(addressed)
}
