//! Reads all bodies in parallel: small ones in batches, and a large one in pieces.

use super::link::{self, Links};
use super::parser::{Parser, Sightings};
use super::{BYTES_PER_INSTRUCTION, body, job_size};
use crate::llvm::lexer::{Error, Parsed, Span};
use crate::llvm::names::{Ident, NameTable};
use crate::llvm::syntax::Syntax;
use kernmill_engine::{Block, Draft, Function, Global, Id, PhiEntries, Pool, Renumbering, Tuning};
use rustc_hash::FxHashMap;

/// A function's body, or one of the pieces that it was cut into.
#[derive(Clone, Copy)]
struct Task {
    function: Global,
    span: Span,
    pieces: usize,
}

struct Part {
    function: Global,
    draft: Draft,
    /// The label of each block.
    labels: Vec<Option<Ident>>,
    /// `None` for a whole function.
    links: Option<Links>,
}

struct Batch {
    parts: Vec<Part>,
    pool: Pool,
    sightings: Sightings,
}

/// Every body, in the ids of the jobs that read them.
pub struct Drafts(Vec<Batch>);

/// Without `may_cut`, an error is the first one in the input.
pub fn read_drafts(syntax: &Syntax, pool: &Pool, may_cut: bool, tuning: Tuning) -> Parsed<Drafts> {
    let batches = tuning
        .map(size_of_bodies(syntax), plan(syntax, may_cut, tuning), |tasks| read_batch(syntax, pool.fork(), tasks));
    batches.into_iter().collect::<Parsed<_>>().map(Drafts)
}

fn size_of_bodies(syntax: &Syntax) -> usize {
    syntax.globals.values().iter().map(|global| global.body.len()).sum::<usize>() / BYTES_PER_INSTRUCTION
}

impl Drafts {
    /// Absorbs the jobs' pools and makes the functions. `seen` is what reading the headers found.
    pub fn finish(
        self,
        syntax: &mut Syntax,
        pool: &mut Pool,
        mut seen: Sightings,
        tuning: Tuning,
    ) -> Parsed<Vec<Function>> {
        let (mut moves, mut parts) = (Vec::new(), Vec::new());
        for Batch { parts: read, pool: fork, sightings } in self.0 {
            let moved = pool.absorb(&fork);
            seen.merge(sightings, &moved);
            parts.extend(read.into_iter().map(|part| (part, moves.len())));
            moves.push(moved);
        }
        pool.freeze();
        seen.mark_globals(pool);
        let mut by_function: Vec<Vec<(Part, &Renumbering)>> = Vec::new();
        for (part, batch) in parts {
            match by_function.last_mut().filter(|last| last[0].0.function == part.function) {
                Some(last) => last.push((part, &moves[batch])),
                None => by_function.push(vec![(part, &moves[batch])]),
            }
        }
        syntax.addressed_blocks = take_addresses(&syntax.source, &mut by_function, &seen)?;
        syntax.has_splats = seen.has_splats;
        let functions = tuning.map(size_of_bodies(syntax), by_function, |parts| finish(syntax, pool, parts, tuning));
        functions.into_iter().collect()
    }
}

fn plan(syntax: &Syntax, may_cut: bool, tuning: Tuning) -> Vec<Vec<Task>> {
    let size = job_size(syntax.source.len(), tuning);
    let (mut batches, mut room): (Vec<Vec<Task>>, usize) = (Vec::new(), 0);
    for (function, global) in syntax.globals.iter().filter(|(_, global)| global.body.start > 0) {
        let is_large = may_cut && global.body.len() > size * 2;
        let spans = if is_large { &body::cut(&syntax.source, global.body, size)[..] } else { &[global.body] };
        for &span in spans {
            if span.len() >= room {
                batches.push(Vec::new());
                room = size;
            }
            room = room.saturating_sub(span.len());
            batches.last_mut().expect("no task fits before the first batch").push(Task {
                function,
                span,
                pieces: spans.len(),
            });
        }
    }
    batches
}

fn read_batch(syntax: &Syntax, pool: Pool, tasks: Vec<Task>) -> Parsed<Batch> {
    let mut parser = Parser::new(syntax, pool);
    let mut parts = Vec::with_capacity(tasks.len());
    for Task { function, span, pieces } in tasks {
        parser.begin_body(function, span)?;
        parser.statements()?;
        let (scope, mut draft) = (&parser.scope, std::mem::take(&mut parser.draft));
        let links = (pieces > 1).then(|| Links::new(scope, span, pieces));
        if links.is_none() {
            scope.resolve_whole(parser.text, &mut draft)?;
        }
        let label = |id| scope.uncounted.binary_search(id).is_err().then(|| scope.locals[*id].ident);
        parts.push(Part { function, draft, labels: scope.blocks.iter().map(label).collect(), links });
    }
    Ok(Batch { parts, pool: parser.pool, sightings: parser.sightings })
}

/// Finds and marks the blocks that `blockaddress` names.
fn take_addresses(
    text: &[u8],
    by_function: &mut [Vec<(Part, &Renumbering)>],
    seen: &Sightings,
) -> Parsed<FxHashMap<Global, NameTable<Block>>> {
    let mut addressed: FxHashMap<Global, NameTable<Block>> = FxHashMap::default();
    for &(function, label, at) in &seen.block_addresses {
        let no_block = || Error::new(at, "the function has no such block");
        let index = by_function.binary_search_by_key(&function, |parts| parts[0].0.function).map_err(|_| no_block())?;
        let parts = &mut by_function[index];
        let blocks = addressed.entry(function).or_insert_with(|| {
            let mut blocks = NameTable::default();
            for (index, label) in parts.iter().flat_map(|(part, _)| &part.labels).enumerate() {
                label.map(|label| blocks.insert(text, label, Block::new(index)));
            }
            blocks
        });
        parts[0].0.draft.take_address(blocks.get(text, label).ok_or_else(no_block)?);
    }
    Ok(addressed)
}

fn finish(syntax: &Syntax, pool: &Pool, mut parts: Vec<(Part, &Renumbering)>, tuning: Tuning) -> Parsed<Function> {
    let function = parts[0].0.function;
    let draft = if let [(Part { draft, links: None, .. }, moved)] = &mut *parts {
        draft.renumber_pooled(moved);
        std::mem::take(draft)
    } else {
        let piece = |(Part { draft, links, .. }, moved)| Some(link::Piece { draft, links: links?, moved });
        let linked = link::link(&syntax.source, parts.into_iter().filter_map(piece).collect(), tuning);
        linked.ok_or_else(|| Error::new(syntax.globals[function].name.start as usize, "its pieces do not fit"))?
    };
    draft.finish(function, pool.fork(), PhiEntries::PerEdge).map_err(|fault| {
        match Parser::new(syntax, pool.fork()).find(function, fault.site) {
            Ok(at) => Error::new(at, fault.message),
            Err(error) => error,
        }
    })
}
