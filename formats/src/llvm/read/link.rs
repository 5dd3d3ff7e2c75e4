//! Joins the pieces of a function that were read apart.
//!
//! Names are divided among shards by their hashes. Each shard matches the uses and definitions of all pieces on its
//! own, in a table small enough for the cache.

use super::BYTES_PER_INSTRUCTION;
use super::scope::{self, Local, LocalId, Scope};
use crate::llvm::lexer::Span;
use crate::llvm::names::{Ident, NameTable};
use kernmill_engine::{Buckets, Draft, Id, Renumbering, Tuning, Type, entity, ids};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

entity! {
    struct Shard = "shard";
}

/// A local with the index of its piece.
type PieceLocal = (usize, (LocalId, Local));

/// The two kinds of ids that a piece counts from zero.
#[derive(Clone, Copy, Default)]
struct Counts {
    insts: u32,
    blocks: u32,
}

impl Counts {
    fn of(self, local: &Local) -> u32 {
        if local.ty.is_some() { self.insts } else { self.blocks }
    }
}

/// What other pieces need to know of one.
pub struct Links {
    shards: usize,
    locals: Buckets<Shard, (LocalId, Local)>,
    /// The index of each local within the whole function.
    resolved: Vec<AtomicU32>,
    uncounted: Vec<(LocalId, Local)>,
    /// The first number that it defines, and the one after the last.
    numbers: (Option<u32>, Option<u32>),
    bytes: usize,
}

impl Links {
    pub fn new(scope: &Scope, span: Span, pieces: usize) -> Self {
        let shards = pieces.next_power_of_two().min(256);
        let counted = scope.locals.iter().filter(|(id, _)| scope.uncounted.binary_search(id).is_err());
        let counted: Vec<_> = counted.map(|(id, _)| id).collect();
        let sharded = counted.iter().map(|&id| (shard_of(scope.locals[id].ident, shards), (id, scope.locals[id])));
        Self {
            shards,
            locals: Buckets::group(shards, sharded),
            resolved: scope.locals.ids().map(|_| AtomicU32::new(0)).collect(),
            uncounted: scope.uncounted.iter().map(|&id| (id, scope.locals[id])).collect(),
            numbers: (scope.first_written_number, scope.next_number),
            bytes: span.len(),
        }
    }
}

fn shard_of(ident: Ident, shards: usize) -> Shard {
    // Tables look at the lowest bits and the highest.
    Shard::new((ident.hash() >> 17) as usize & (shards - 1))
}

pub struct Piece<'a> {
    pub draft: Draft,
    pub links: Links,
    pub moved: &'a Renumbering,
}

/// `None` if the pieces do not fit together; reading the function whole then tells why.
pub fn link(text: &[u8], mut pieces: Vec<Piece<'_>>, tuning: Tuning) -> Option<Draft> {
    let size = pieces.iter().map(|piece| piece.links.bytes).sum::<usize>() / BYTES_PER_INSTRUCTION;
    let shards = pieces.first()?.links.shards;
    let late = count_unnamed(&mut pieces, shards)?;
    let starts: Vec<Counts> = (pieces.iter())
        .scan(Counts::default(), |next, Piece { draft, .. }| {
            let (insts, blocks) = (draft.next_inst().index() as u32, draft.next_block().index() as u32);
            Some(std::mem::replace(next, Counts { insts: next.insts + insts, blocks: next.blocks + blocks }))
        })
        .collect();
    let matched = tuning.map(size, ids(shards).collect(), |shard| {
        let counted =
            pieces.iter().enumerate().flat_map(|(at, it)| it.links.locals.of(shard).iter().map(move |l| (at, l)));
        match_names(text, &pieces, &starts, counted.chain(late.of(shard).iter().map(|(at, local)| (*at, local))))
    });
    matched.into_iter().collect::<Option<()>>()?;
    let drafts = tuning.map(size, pieces.into_iter().zip(starts).collect(), |(mut piece, start)| {
        let index_of = |local: LocalId| piece.links.resolved[local.index()].load(Relaxed) as usize;
        scope::resolve_labels(&mut piece.draft, index_of);
        scope::resolve_operands(&mut piece.draft, start.insts as usize, index_of);
        piece.draft.renumber_pooled(piece.moved);
        piece.draft
    });
    let mut whole = Draft::with_capacity(drafts.iter().map(|draft| draft.next_inst().index()).sum());
    drafts.into_iter().for_each(|draft| whole.append(draft));
    Some(whole)
}

/// Numbers what each piece met before it knew the count, and checks that numbers rise from piece to piece.
fn count_unnamed(pieces: &mut [Piece<'_>], shards: usize) -> Option<Buckets<Shard, PieceLocal>> {
    let (mut next, mut late) = (0u32, Vec::new());
    for (at, Piece { links, .. }) in pieces.iter().enumerate() {
        for &(id, local) in &links.uncounted {
            let ident = Ident::numbered(next);
            late.push((shard_of(ident, shards), (at, (id, Local { ident, ..local }))));
            next = next.checked_add(1)?;
        }
        links.numbers.0.is_none_or(|first| first >= next).then_some(())?;
        next = links.numbers.1.unwrap_or(next);
    }
    Some(Buckets::group(shards, late.iter().copied()))
}

/// Takes the locals of one shard, each with the index of its piece.
fn match_names<'a>(
    text: &[u8],
    pieces: &[Piece<'_>],
    starts: &[Counts],
    locals: impl Iterator<Item = (usize, &'a (LocalId, Local))> + Clone,
) -> Option<()> {
    let type_of = |at: usize, local: &Local| local.ty.map(|ty| pieces[at].moved.ty(ty));
    let mut defined: NameTable<(Option<Type>, u32)> = NameTable::with_capacity(locals.clone().count());
    let mut undefined = Vec::new();
    for (at, (id, local)) in locals {
        if local.index == Local::UNDEFINED {
            undefined.push((at, id, local));
            continue;
        }
        let index = starts[at].of(local) + local.index;
        defined.insert(text, local.ident, (type_of(at, local), index)).then_some(())?;
        pieces[at].links.resolved[id.index()].store(index, Relaxed);
    }
    for (at, id, local) in undefined {
        let (_, index) = defined.get(text, local.ident).filter(|&(ty, _)| ty == type_of(at, local))?;
        pieces[at].links.resolved[id.index()].store(index, Relaxed);
    }
    Some(())
}
