//! Metadata, decorations and source locations.

use super::interner::hash_of;
use super::{Const, Pool, Symbol};
use crate::{Column, Id, entity};
use std::sync::Arc;

entity! {
    /// An interned list of notes, in the order of the input.
    pub struct Notes = "notes";
}

impl Notes {
    pub const NONE: Self = Self::at(0);
}

/// One piece of metadata or one decoration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub syntax: Symbol,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    /// Type-based alias information.
    Access(AccessTag),
    InScopes(ScopeList),
    OutsideScopes(ScopeList),
    /// The result is poison unless `low <= result < high`, wrapping around.
    Range {
        low: Const,
        high: Const,
    },
    NonNull,
    /// Any other note that makes the result poison when it does not hold.
    PoisonUnless,
    NoUndef,
    /// The loaded memory never changes.
    Invariant,
    /// On a terminator that closes a loop.
    Loop(LoopHints),
    /// One weight per successor, so it goes when they change.
    BranchWeights,
    /// The result may be computed at lower precision.
    Relaxed,
    /// The operation may not be fused or reassociated.
    NoContraction,
    /// On an access: all lanes that run it here use the same descriptors. It may always be dropped. In a module that
    /// has `NonUniform`, the writer decorates the operands of each access that lacks this.
    UniformDescriptors,
    /// It changes what the instruction computes, so only instructions that agree on it are equal.
    Identity,
    /// It is true of this instruction at this place, and may always be dropped.
    Hint,
}

impl Meaning {
    /// Whether it still holds, or is harmless, when the instruction runs where it did not before.
    pub fn survives_speculation(self) -> bool {
        use Meaning::*;
        matches!(self, Range { .. } | NonNull | PoisonUnless | Relaxed | NoContraction | Identity)
    }

    /// Whether instructions that differ in it must be kept apart.
    pub fn is_identity(self) -> bool {
        self == Self::Identity
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LoopHints {
    pub asks_to_unroll: bool,
    pub forbids_unrolling: bool,
    /// How many trips it asks to have in each one, or zero.
    pub unroll_factor: u16,
    /// The loop may be assumed to end unless it has effects.
    pub must_progress: bool,
}

impl LoopHints {
    /// Whether it asks to be unrolled, in full or by a factor.
    pub fn mentions_unrolling(self) -> bool {
        (self.asks_to_unroll || self.unroll_factor > 1) && !self.forbids_unrolling
    }
}

entity! {
    /// What one access says about the type it touches.
    pub struct AccessTag = "tag";
}

entity! {
    /// A node of the type-based alias hierarchy.
    pub struct AccessType = "access_type";
}

entity! {
    pub struct ScopeList = "scopes";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessTagData {
    /// The outermost type on the path to the access.
    pub base: AccessType,
    pub accessed: AccessType,
    /// Within `base`.
    pub offset: u64,
    pub is_immutable: bool,
}

/// Both fields only tell one from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AliasScope {
    pub domain: u32,
    pub scope: u32,
}

/// The alias metadata that notes refer to.
#[derive(Clone, Debug, Default)]
pub struct AliasFacts {
    pub tags: Column<AccessTag, AccessTagData>,
    /// Each type's members by rising offset, all with lower ids. A scalar's one member is its parent; a root has none.
    pub members: Column<AccessType, Box<[(u64, AccessType)]>>,
    /// Each sorted.
    pub scope_lists: Column<ScopeList, Box<[AliasScope]>>,
}

entity! {
    /// Where an instruction came from in the source program.
    pub struct Location = "location";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocationKind {
    /// A number below 2^31 that the reader chose.
    Source(u32),
    /// `location` in a callee, inlined at a call at `call`. `copy` tells apart calls that share a location.
    Inlined { location: Location, call: Location, copy: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct InlinedAt {
    pub location: Location,
    pub call: Location,
    pub copy: u32,
}

impl Location {
    /// Source locations are not interned, so that reading them costs nothing. Interned ones start here.
    pub(super) const FIRST_INLINED: usize = 1 << 31;

    #[inline]
    pub fn source(number: u32) -> Option<Self> {
        ((number as usize) < Self::FIRST_INLINED).then(|| Self::at(number))
    }
}

impl Pool {
    #[inline]
    pub fn intern_notes(&mut self, notes: &[Note]) -> Notes {
        let (frozen, hash) = (&self.frozen.tables.notes, hash_of(notes));
        let known = self.local.notes.search(frozen, hash, |known| **known == *notes);
        Notes::new(known.unwrap_or_else(|| self.local.notes.add(frozen, hash, notes.into())))
    }

    #[inline]
    pub fn notes(&self, notes: Notes) -> &[Note] {
        self.local.notes.get(&self.frozen.tables.notes, notes.index())
    }

    #[inline]
    pub fn retain_notes(&mut self, notes: Notes, keep: impl Fn(Meaning) -> bool) -> Notes {
        if self.notes(notes).iter().all(|note| keep(note.meaning)) {
            return notes;
        }
        let kept: Vec<Note> = self.notes(notes).iter().filter(|note| keep(note.meaning)).copied().collect();
        self.intern_notes(&kept)
    }

    /// The notes of one instruction that does the work of two: what both have, and any ban on contraction.
    pub fn merge_notes(&mut self, kept: Notes, dropped: Notes) -> Notes {
        if kept == dropped {
            return kept;
        }
        let (kept, dropped) = (self.notes(kept), self.notes(dropped));
        let is_ban = |note: &&Note| note.meaning == Meaning::NoContraction;
        let from_kept = kept.iter().filter(|note| dropped.contains(note) || is_ban(note) || note.meaning.is_identity());
        let from_dropped = dropped.iter().filter(is_ban).filter(|note| !kept.contains(note));
        let merged: Vec<Note> = from_kept.chain(from_dropped).copied().collect();
        self.intern_notes(&merged)
    }

    pub fn alias_facts(&self) -> &AliasFacts {
        &self.frozen.alias_facts
    }

    /// For a module's own pool only.
    pub fn set_alias_facts(&mut self, facts: AliasFacts) {
        self.frozen_mut().alias_facts = Arc::new(facts);
    }

    pub fn inlined_location(&mut self, location: Location, call: Location, copy: u32) -> Location {
        let index = self.local.locations.intern(&self.frozen.tables.locations, InlinedAt { location, call, copy });
        Location::new(Location::FIRST_INLINED + index)
    }

    #[inline]
    pub fn location_kind(&self, location: Location) -> LocationKind {
        let Some(index) = location.index().checked_sub(Location::FIRST_INLINED) else {
            return LocationKind::Source(location.index() as u32);
        };
        let InlinedAt { location, call, copy } = *self.local.locations.get(&self.frozen.tables.locations, index);
        LocationKind::Inlined { location, call, copy }
    }

    /// Where the code was written, whichever calls it was inlined at.
    pub fn source_location(&self, mut location: Location) -> Location {
        while let LocationKind::Inlined { location: inner, .. } = self.location_kind(location) {
            location = inner;
        }
        location
    }

    /// Every inlined location, each after those it is made of.
    pub fn inlined_locations(&self) -> impl Iterator<Item = Location> + use<> {
        let count = self.frozen.tables.locations.values.len() + self.local.locations.values.len();
        (0..count).map(|index| Location::new(Location::FIRST_INLINED + index))
    }
}
