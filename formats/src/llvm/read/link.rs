//! Joins the pieces of a function that were read apart.
//!
//! Drafts are appended as they come. Names are divided among shards by their hashes, and at the end each shard matches
//! the uses and definitions of all pieces on its own, in a table small enough for the cache.

use super::scope::{Local, Scope};
use crate::llvm::names::{Ident, PackedIdent};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use kernmill_engine::{Buckets, Draft, Id, Inst, Renumbering, Tuning, Type, entity, ids};

entity! {
    struct Shard = "shard";
}

fn shards_for(pieces: usize) -> usize {
    pieces.div_ceil(8).next_power_of_two().min(256)
}

#[inline]
fn shard_of(name: PackedIdent, shards: usize) -> Shard {
    // Tables look at the lowest bits and the highest.
    Shard::new((name.hash() >> 17) as usize & (shards - 1))
}

/// How many instructions and how many blocks come before a piece.
type Starts = [u32; 2];

/// An instruction or a block, by its index. The lowest bit tells which.
#[derive(Clone, Copy)]
struct Definition(u32);

impl Definition {
    fn of(local: Local) -> Self {
        Self(local.index << 1 | u32::from(local.ty.is_none()))
    }

    fn is_block(self) -> bool {
        self.0 & 1 != 0
    }

    fn index(self) -> u32 {
        self.0 >> 1
    }

    fn after(self, starts: Starts) -> Self {
        Self(self.0 + (starts[usize::from(self.is_block())] << 1))
    }
}

/// What the other pieces need to know of one.
struct Links {
    exports: Buckets<Shard, (PackedIdent, Definition)>,
    /// What it uses and does not define, each with its place in `pending`.
    imports: Buckets<Shard, (PackedIdent, u32)>,
    /// The type of each local that was used before its definition, and its index if the piece defines it.
    pending: Vec<(Option<Type>, Option<u32>)>,
}

/// A draft whose ids count from its own start.
pub struct Piece {
    draft: Draft,
    links: Links,
    /// What it defined before it knew which number was next.
    uncounted: Vec<Local>,
    /// The first number that it defines, and the one after the last.
    numbers: (Option<u32>, Option<u32>),
}

impl Piece {
    pub fn new(scope: &Scope, draft: Draft, pieces: usize) -> Self {
        let (shards, mut defined) = (shards_for(pieces), Vec::with_capacity(draft.next_inst().index()));
        scope.defined().for_each(|(ident, local)| defined.push((ident.packed(), Definition::of(local))));
        let undefined = (0..).zip(&scope.pending).filter(|(_, local)| local.index.is_none());
        let undefined = undefined.map(|(place, local)| (local.ident.packed(), place));
        let links = Links {
            exports: Buckets::group(shards, defined.iter().map(|&it| (shard_of(it.0, shards), it))),
            imports: Buckets::group(shards, undefined.map(|it| (shard_of(it.0, shards), it))),
            pending: scope.pending.iter().map(|local| (local.ty, local.index)).collect(),
        };
        let numbers = (scope.first_written_number, scope.next_number);
        Self { draft, links, uncounted: scope.uncounted.clone(), numbers }
    }
}

/// A piece that is part of the whole draft.
struct Appended {
    links: Links,
    starts: Starts,
    /// Of its operands and its labels.
    counts: [usize; 2],
}

/// The pieces so far. Its methods give `None` if they do not fit together; reading the function whole then tells why.
pub struct Linker {
    whole: Draft,
    pieces: Vec<Appended>,
    shards: usize,
    /// The `uncounted` of all pieces, with their numbers.
    counted: Vec<(PackedIdent, Definition)>,
    next_number: u32,
}

impl Linker {
    /// Makes room for that many pieces like the first.
    pub fn new(first: &Piece, pieces: usize) -> Self {
        let whole = Draft::with_capacity(first.draft.next_inst().index() * pieces * 9 / 8);
        Self { whole, pieces: Vec::new(), shards: shards_for(pieces), counted: Vec::new(), next_number: 0 }
    }

    pub fn add(&mut self, piece: Piece, moved: &Renumbering) -> Option<()> {
        let (Piece { mut draft, mut links, uncounted, numbers }, whole) = (piece, &mut self.whole);
        let starts = [whole.next_inst().index() as u32, whole.next_block().index() as u32];
        for local in uncounted {
            self.counted.push((Ident::numbered(self.next_number).packed(), Definition::of(local).after(starts)));
            self.next_number = self.next_number.checked_add(1)?;
        }
        numbers.0.is_none_or(|first| first >= self.next_number).then_some(())?;
        self.next_number = numbers.1.unwrap_or(self.next_number);
        draft.renumber_pooled(moved);
        links.pending.iter_mut().for_each(|(ty, _)| *ty = ty.map(|ty| moved.ty(ty)));
        self.pieces.push(Appended { links, starts, counts: [draft.next_operand(), draft.next_label()] });
        whole.append(draft);
        Some(())
    }

    pub fn finish(mut self, text: &[u8], tuning: Tuning) -> Option<Draft> {
        let counted = Buckets::group(self.shards, self.counted.iter().map(|&it| (shard_of(it.0, self.shards), it)));
        let (size, shards) = (self.whole.next_inst().index(), ids(self.shards).collect());
        let matched = tuning.map(size, shards, |shard| self.match_names(text, shard, counted.of(shard)));
        let own = |piece: &Appended| {
            let start = |ty: Option<Type>| piece.starts[usize::from(ty.is_none())];
            piece.links.pending.iter().map(|&(ty, index)| start(ty) + index.unwrap_or(0)).collect()
        };
        let mut indices: Vec<Vec<u32>> = tuning.map(size, self.pieces.iter().collect(), own);
        for found in matched {
            found?.into_iter().for_each(|[piece, place, index]| indices[piece as usize][place as usize] = index);
        }
        let pieces = self.pieces.iter().zip(indices).map(|(piece, found)| (piece.counts, piece.starts, found));
        self.whole.resolve_pieces(pieces.collect(), tuning);
        Some(self.whole)
    }

    /// For each import of the shard: its piece, its place in `pending`, and the index of its definition.
    fn match_names(&self, text: &[u8], shard: Shard, counted: &[(PackedIdent, Definition)]) -> Option<Vec<[u32; 3]>> {
        let exports = self.pieces.iter().map(|piece| (piece.links.exports.of(shard), piece.starts));
        let exports = exports.chain([(counted, [0, 0])]);
        let mut defined: HashTable<(&PackedIdent, Definition)> =
            HashTable::with_capacity(exports.clone().map(|(list, _)| list.len()).sum::<usize>() * 3 / 2);
        for (list, starts) in exports {
            for (name, definition) in list {
                match defined.entry(name.hash(), |known| known.0.is(*name, text), |known| known.0.hash()) {
                    Entry::Occupied(_) => return None,
                    Entry::Vacant(place) => _ = place.insert((name, definition.after(starts))),
                }
            }
        }
        let mut found = Vec::new();
        for (piece, Appended { links, .. }) in (0..).zip(&self.pieces) {
            for &(name, place) in links.imports.of(shard) {
                let &(_, definition) = defined.find(name.hash(), |known| known.0.is(name, text))?;
                let ty = (!definition.is_block()).then(|| self.whole.ty(Inst::at(definition.index())));
                (ty == links.pending[place as usize].0).then(|| found.push([piece, place, definition.index()]))?;
            }
        }
        Some(found)
    }
}
