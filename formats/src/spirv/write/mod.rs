//! From IR to words, in three steps.
//!
//! Bodies are spelled first, in pieces, with ids that only say what they stand for. `declarations` then finds all that
//! those need and puts it in order. Last, ids are numbered in the order of their definitions, which no cut changes.

mod body;
mod debug;
mod declarations;
mod finish;
mod head;
mod inst;
mod legalize;
mod made;
mod numbers;
mod prepare;
mod scene;
mod sites;
mod spans;

pub(super) use body::Speller;

use super::MAX_BOUND;
use super::grammar::{Code, Grammar};
use super::syntax::Syntax;
use super::word::{InputId, Role, Word};
use crate::relay::relay;
use crate::{Sink, WriteError};
use declarations::{Declarations, Outline};
use kernmill_engine::spirv::Interface;
use kernmill_engine::{AddressSpace, Finishing, Function, Module, OutputPlan, Pool, Renumbering, Tuning, ids};
use numbers::Numbers;
use sites::Sites;
use spans::{Span, cut};
use std::borrow::Cow;

/// Words that are encoded in one job, into a buffer that stays in the cache until it is written.
const ENCODED_WORDS: usize = 1 << 15;

const BUFFER_ADDRESSES: AddressSpace = AddressSpace(spirv::StorageClass::PhysicalStorageBuffer as u32);

/// What every step reads.
pub(super) struct Context<'a> {
    pub syntax: &'a Syntax,
    interface: &'a Interface,
    plan: &'a OutputPlan,
    has_sampled_images: bool,
    sites: Sites,
    /// Whether any pointer is the address of a buffer.
    has_buffer_addresses: bool,
}

impl<'a> Context<'a> {
    /// Enough to spell instructions without their locations.
    pub fn without_sites(module: &'a Module, syntax: &'a Syntax) -> Self {
        let interface = module.pool().interface();
        let has_sampled_images = interface.opaque_types.values().any(|declared| declared.is(Code::TypeSampledImage));
        Self {
            syntax,
            interface,
            has_sampled_images,
            plan: &module.shared.output,
            sites: Sites::default(),
            has_buffer_addresses: true,
        }
    }
}

/// A run of instructions as words.
pub(super) struct Piece {
    /// A fork, for the types and constants that legalizing needs.
    pub pool: Pool,
    pub words: Vec<Word>,
    /// The decorations of instructions that are not written as the input had them.
    pub decorations: Vec<Word>,
    /// The declarations that `words` name, as they first come. Found here, since pieces are spelled in parallel.
    needs: Vec<Word>,
    /// Where each function of the input starts, here and there.
    functions: Vec<(usize, u32)>,
    /// Each result in turn. The value of a `Role::Fresh` is its index here.
    results: Vec<Word>,
    renamed: Vec<RenamedId>,
    error: Option<String>,
}

/// A result that takes over the names of an id of the input.
#[derive(Clone, Copy)]
struct RenamedId {
    of: InputId,
    result: Word,
    takes_decorations: bool,
}

/// A function with the first of the `Role::Local` values that its instructions and then its blocks have.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub function: &'a Function,
    pub first_local: usize,
}

pub fn write(module: &Module, tuning: Tuning, sink: Sink<'_>) -> Result<(), WriteError> {
    let keeps_groups =
        Syntax::of(module).is_none_or(|syntax| head::are_groups_intact(syntax, module.pool().interface()));
    let steps =
        module.shared.output.finishing | if keeps_groups { Finishing::empty() } else { Finishing::FLATTEN_GROUPS };
    if steps.is_empty() {
        return write_unfinished(module, keeps_groups, tuning, sink);
    }
    let mut bytes = Vec::new();
    write_unfinished(module, keeps_groups, tuning, &mut |piece| {
        bytes.extend_from_slice(&piece);
        Ok(())
    })?;
    sink(finish::finish(&bytes, steps)?.into())
}

fn write_unfinished(module: &Module, keeps_groups: bool, tuning: Tuning, sink: Sink<'_>) -> Result<(), WriteError> {
    let invented;
    let (syntax, interface) = match Syntax::of(module) {
        Some(syntax) => (syntax, module.pool().interface()),
        None => {
            invented = (Syntax::default(), scene::interface_for(module));
            (&invented.0, &invented.1)
        }
    };
    let size = module.inst_count();
    let ((mut pool, prepared), mut layouts) = tuning.join(
        size,
        || prepare::prepare(module, syntax, tuning),
        || tuning.map(size, module.functions.iter().collect(), Function::layout),
    );
    // Preparing edits no edges, but it may compact a function.
    for ((layout, prepared), original) in layouts.iter_mut().zip(&prepared).zip(&module.functions) {
        if prepared.revision().cfg != original.revision().cfg {
            *layout = prepared.layout();
        }
    }
    let is_buffer_address = |ty| pool.address_space(ty) == Some(BUFFER_ADDRESSES);
    let has_buffer_addresses = ids(pool.type_bound()).any(is_buffer_address);
    let context = Context {
        interface,
        sites: Sites::of(syntax, &pool),
        has_buffer_addresses,
        ..Context::without_sites(module, syntax)
    };
    let (functions, locals) = place(&prepared)?;
    pool.freeze();
    let spans = cut(&functions, &layouts, &context, size, tuning);
    let mut pieces = tuning.map(size, spans, |spans| spell(&context, &pool, spans));
    for piece in &mut pieces {
        piece.error.take().map_or(Ok(()), |message| Err(WriteError(message)))?;
        if piece.pool.has_local_entries() {
            piece.renumber_pooled(&pool.absorb(&piece.pool));
        }
    }
    let mut declarations = Declarations::new(&context, pool, keeps_groups);
    declarations.find_needed(module, &pieces)?;
    let mut outline = declarations.arrange(module)?;
    let numbers = Numbers::new(std::mem::take(&mut outline.numbers), outline.bound, locals, &pieces)?;
    let header = [spirv::MAGIC_NUMBER, interface.version, syntax.generator, numbers.bound, 0].map(Word::literal);
    let runs = in_file_order(&header, &outline, &pieces, &numbers.first_fresh);
    let encode = |_: &mut (), (words, first)| numbers.encode(words, first, syntax.is_big_endian);
    let runs = runs.into_iter().flat_map(|(words, first)| words.chunks(ENCODED_WORDS).map(move |words| (words, first)));
    relay(tuning, size, runs.collect(), drop, encode, |bytes| sink(bytes?.into()))
}

/// Each run of words, with the first fresh id of its piece.
fn in_file_order<'a>(
    header: &'a [Word],
    outline: &'a Outline,
    pieces: &'a [Piece],
    first_fresh: &[u32],
) -> Vec<(&'a [Word], u32)> {
    let mut runs = vec![(header, 0), (&outline.head, 0)];
    runs.extend(pieces.iter().zip(first_fresh).map(|(piece, &first)| (&piece.decorations[..], first)));
    runs.push((&outline.types, 0));
    let mut tail = outline.tail.iter().peekable();
    for (piece, &first) in pieces.iter().zip(first_fresh) {
        let mut done = 0;
        for &(start, function) in &piece.functions {
            while let Some((_, between)) = tail.next_if(|&&(offset, _)| offset < function) {
                runs.extend([(&piece.words[done..start], first), (between, 0)]);
                done = start;
            }
        }
        runs.push((&piece.words[done..], first));
    }
    runs.extend(tail.map(|(_, words)| (&words[..], 0)));
    runs.retain(|(words, _)| !words.is_empty());
    runs
}

/// Takes the instruction's first word.
#[cold]
fn too_long(first: Word) -> String {
    format!("an {} would have more than the 65535 words that SPIR-V allows", Grammar::get().name(first.value()))
}

fn too_many_ids() -> WriteError {
    WriteError(format!("the module needs more than the {MAX_BOUND} ids that SPIR-V allows"))
}

/// Also returns how many local values there are.
fn place<'a>(functions: &'a [Cow<Function>]) -> Result<(Vec<Placed<'a>>, usize), WriteError> {
    let mut locals = 0;
    let place = |function: &'a Cow<Function>| {
        let placed = Placed { function, first_local: locals };
        locals += function.inst_bound() + function.block_bound();
        placed
    };
    let placed = functions.iter().map(place).collect();
    if u32::try_from(locals).is_ok() { Ok((placed, locals)) } else { Err(too_many_ids()) }
}

fn spell(context: &Context, pool: &Pool, spans: Vec<Span>) -> Piece {
    // Lines and scopes take more words than the instructions between them.
    let room = if context.syntax.markers.is_empty() { 1 } else { 4 };
    let mut piece = Piece::new(pool, spans.iter().map(|span| span.insts * room).sum());
    for span in &spans {
        Speller::new(context, &mut piece, span.of).run(span);
    }
    piece.find_needs(context.syntax.defs.len());
    piece
}

impl Piece {
    pub fn new(pool: &Pool, insts: usize) -> Self {
        Self {
            pool: pool.fork(),
            words: Vec::with_capacity(insts * 6),
            decorations: Vec::new(),
            needs: Vec::new(),
            functions: Vec::new(),
            results: Vec::with_capacity(insts * 2),
            renamed: Vec::new(),
            error: None,
        }
    }

    /// Takes the input's id bound.
    fn find_needs(&mut self, bound: usize) {
        // Only news takes a branch. Other words count as two ids past the bound: one that was seen, and one that never is.
        let (old, new) = (bound as u32, bound as u32 + 1);
        let mut rules = [(0, old); Role::COUNT];
        rules[..Role::DECLARED].fill((0, new));
        rules[Role::Input as usize] = (u32::MAX, 0);
        let mut seen = vec![0u64; (bound + 2).div_ceil(64)];
        seen[bound / 64] = 1 << (bound % 64);
        for &word in &self.words {
            let (mask, stand_in) = rules[word.role as usize];
            let id = word.value() & mask | stand_in;
            let bits = &mut seen[id as usize / 64];
            if *bits >> (id % 64) & 1 == 0 {
                *bits |= u64::from(id != new) << (id % 64);
                self.needs.push(word);
            }
        }
    }

    fn renumber_pooled(&mut self, moved: &Renumbering) {
        if moved.is_identity() {
            return;
        }
        for word in self.words.iter_mut().chain(&mut self.needs) {
            match word.role {
                Role::Type => *word = Word::of(Role::Type, moved.ty(word.id())),
                Role::Const => *word = Word::of(Role::Const, moved.constant(word.id())),
                _ => {}
            }
        }
    }
}
