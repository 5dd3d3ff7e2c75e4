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

pub(super) use body::Speller;

use super::MAX_BOUND;
use super::grammar::{Code, Grammar};
use super::syntax::Syntax;
use super::word::{InputId, Role, Word};
use crate::relay::relay;
use crate::{Sink, WriteError};
use declarations::{Declarations, Outline};
use kernmill_engine::spirv::Interface;
use kernmill_engine::{
    AddressSpace, Finishing, Function, IdSet, Inst, Module, OutputPlan, Pool, Renumbering, Tuning, ids,
};
use numbers::Numbers;
use sites::Sites;
use std::borrow::Cow;

/// Instructions in a piece.
const PIECE: usize = 1 << 13;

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

enum Span<'a> {
    Whole(Placed<'a>),
    Part { of: Placed<'a>, insts: Vec<Inst>, is_first: bool, is_last: bool },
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
    let (mut pool, prepared) = prepare::prepare(module, syntax, tuning);
    let is_buffer_address = |ty| pool.address_space(ty) == Some(BUFFER_ADDRESSES);
    let has_buffer_addresses = ids(pool.type_bound()).any(is_buffer_address);
    let context = Context {
        interface,
        sites: Sites::of(syntax, &pool),
        has_buffer_addresses,
        ..Context::without_sites(module, syntax)
    };
    let (functions, locals) = place(&prepared)?;
    let size = module.inst_count();
    pool.freeze();
    let mut pieces = tuning.map(size, cut(&functions, &context, size, tuning), |spans| spell(&context, &pool, spans));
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

/// Groups small functions and splits large ones.
fn cut<'a>(functions: &[Placed<'a>], context: &Context, total: usize, tuning: Tuning) -> Vec<Vec<Span<'a>>> {
    if !(tuning.is_parallel(total) && (tuning.tiny_pieces || rayon::current_num_threads() > 1)) {
        return vec![functions.iter().copied().map(Span::Whole).collect()];
    }
    // Lines and sampled images are remembered from one instruction to the next, but never past a block.
    let cuts_blocks = context.syntax.markers.is_empty() && !context.has_sampled_images;
    let (size, mut pieces, mut current, mut filled) = (tuning.piece(PIECE), Vec::new(), Vec::new(), 0);
    for &of in functions {
        if of.function.inst_count() <= size {
            current.push(Span::Whole(of));
            filled += of.function.inst_count();
        } else {
            let (mut insts, mut is_first) = (Vec::with_capacity(size), true);
            for inst in insts_in_order(of.function) {
                if insts.len() >= size && (cuts_blocks || of.function.previous_with_debug(inst).is_none()) {
                    let insts = std::mem::replace(&mut insts, Vec::with_capacity(size));
                    current.push(Span::Part { of, insts, is_first: std::mem::take(&mut is_first), is_last: false });
                    pieces.push(std::mem::take(&mut current));
                }
                insts.push(inst);
            }
            filled = insts.len();
            current.push(Span::Part { of, insts, is_first, is_last: true });
        }
        if filled >= size {
            pieces.push(std::mem::take(&mut current));
            filled = 0;
        }
    }
    pieces.push(current);
    pieces
}

fn insts_in_order(function: &Function) -> impl Iterator<Item = Inst> + '_ {
    function.layout().into_iter().flat_map(|block| function.insts_with_debug(block))
}

fn spell(context: &Context, pool: &Pool, spans: Vec<Span>) -> Piece {
    let size = |span: &Span| match span {
        Span::Whole(of) => of.function.inst_count(),
        Span::Part { insts, .. } => insts.len(),
    };
    let mut piece = Piece::new(pool, spans.iter().map(size).sum());
    for span in spans {
        match span {
            Span::Whole(of) => Speller::new(context, &mut piece, of).run(insts_in_order(of.function), true, true),
            Span::Part { of, insts, is_first, is_last } => {
                Speller::new(context, &mut piece, of).run(insts.into_iter(), is_first, is_last)
            }
        }
    }
    piece.find_needs();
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
            results: Vec::with_capacity(insts),
            renamed: Vec::new(),
            error: None,
        }
    }

    fn find_needs(&mut self) {
        // No id is zero, so other words can pass for one that was seen, and only news takes a branch.
        let mut seen: IdSet<InputId> = [InputId::at(0)].into_iter().collect();
        let mut words = self.words.iter();
        while let Some(&word) = words.find(|word| {
            let is_input = word.role == Role::Input;
            !seen.contains(InputId::at(word.value() * u32::from(is_input))) | (word.role.is_declared() & !is_input)
        }) {
            word.as_input().into_iter().for_each(|id| _ = seen.insert(id));
            self.needs.push(word);
        }
    }

    fn renumber_pooled(&mut self, moved: &Renumbering) {
        for word in self.words.iter_mut().chain(&mut self.needs) {
            match word.role {
                Role::Type => *word = Word::of(Role::Type, moved.ty(word.id())),
                Role::Const => *word = Word::of(Role::Const, moved.constant(word.id())),
                _ => {}
            }
        }
    }
}
