//! MemorySSA: all of memory as one variable in SSA form.
//!
//! Each instruction that may write is a definition and each that only reads is a use. Either names the nearest
//! definition or phi above it, whatever that touches; the `Walker` finds the one that matters. Phis stand at the
//! iterated frontier of the blocks with definitions. Each block records the state at its start and at its end, so a
//! phi needs no operand list: its operands are the states in which its predecessors end.

mod addresses;
mod definitions;
mod updater;
mod walker;

pub use updater::Updater;
pub use walker::{WALK_LIMIT, Walker};

use super::alias::{Aliases, Class, Classes, MemoryLocation, Touch, has_too_many_operands};
use super::{Analysis, Cached, Dominators, Frontiers};
use crate::edit::ssa::Renamer;
use kernmill_engine::{Block, Column, Effects, Function, IdSet, Inst, Intrinsic, Meter, Op, Tuning, Value, entity};

entity! {
    /// A definition, a use or a phi of one function's memory.
    pub struct Access = "access";
}

impl Access {
    /// The state on entry. Unreachable blocks start in it and give it to their successors.
    pub const ENTRY: Self = Self::at(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Entry,
    Use,
    Def,
    Phi,
    /// A tombstone. Until the updater has finished, other accesses may name it, and it changes nothing.
    Removed,
}

#[derive(Clone, Copy, Debug)]
struct AccessData {
    kind: AccessKind,
    inst: Option<Inst>,
    block: Block,
    defining: Access,
}

impl AccessData {
    fn new(kind: AccessKind, inst: Option<Inst>, block: Block) -> Self {
        Self { kind, inst, block, defining: Access::ENTRY }
    }
}

#[derive(Clone, Copy, Debug)]
struct States {
    start: Access,
    last_def: Option<Access>,
}

impl States {
    const EMPTY: Self = Self { start: Access::ENTRY, last_def: None };
}

#[derive(Debug)]
pub struct MemorySsa {
    accesses: Column<Access, AccessData>,
    locations: Column<Access, Option<MemoryLocation>>,
    of_insts: Column<Inst, Option<Access>>,
    states: Column<Block, States>,
    reached: IdSet<Block>,
    aliases: Aliases,
    address_users: addresses::AddressUsers,
    /// The updater's, kept from one batch to the next so that a small one allocates nothing per block.
    renamer: Option<Box<Renamer<Access>>>,
    returns_twice: bool,
    /// Counts the updates, each of which outdates what a walker has learned.
    version: u64,
}

impl MemorySsa {
    pub fn new(function: &Function, dominators: &Dominators) -> Self {
        Self::with_tuning(function, dominators, Tuning::SERIAL)
    }

    fn with_tuning(function: &Function, dominators: &Dominators, tuning: Tuning) -> Self {
        let (aliases, mut memory) =
            tuning.join(function.inst_count() / 2, || Aliases::new(function), || Self::unlocated(function, dominators));
        memory.locations.grow(memory.accesses.len(), None);
        tuning.for_chunks(memory.locations.values_mut(), |first, locations| {
            for (location, access) in locations.iter_mut().zip(&memory.accesses.values()[first..]) {
                *location = access.inst.and_then(|inst| aliases.location_of(function, inst));
            }
        });
        Self { aliases, ..memory }
    }

    /// All but the aliases and the locations.
    fn unlocated(function: &Function, dominators: &Dominators) -> Self {
        let expected = function.inst_count() / 2 + function.block_count() / 2 + 2;
        let mut memory = Self {
            accesses: Column::with_capacity(expected),
            locations: Column::default(),
            of_insts: Column::filled(function.inst_bound(), None),
            states: Column::filled(function.block_bound(), States::EMPTY),
            reached: IdSet::new(function.block_bound()),
            aliases: Aliases::default(),
            address_users: Default::default(),
            renamer: None,
            returns_twice: false,
            version: 0,
        };
        memory.accesses.push(AccessData::new(AccessKind::Entry, None, Block::ENTRY));
        dominators.order().iter().for_each(|&block| _ = memory.reached.insert(block));
        // A phi will stand between the accesses that open a block and what comes before.
        let mut openers = Vec::with_capacity(expected);
        for block in function.blocks() {
            for inst in function.insts_with_debug(block).filter(|&inst| may_touch_memory(function.op(inst))) {
                let Some(access) = memory.add_unlocated(function, inst) else { continue };
                match memory.states[block].last_def {
                    Some(last) => memory.accesses[access].defining = last,
                    None => openers.push(access),
                }
                if memory.kind(access) == AccessKind::Def {
                    memory.states[block].last_def = Some(access);
                }
            }
        }
        memory.place_phis(function, dominators);
        for access in openers {
            memory.accesses[access].defining = memory.state_at_start(memory.block(access));
        }
        memory
    }

    fn place_phis(&mut self, function: &Function, dominators: &Dominators) {
        let later_blocks = &dominators.order()[1..];
        let mut defining = later_blocks.iter().copied().filter(|&b| self.states[b].last_def.is_some()).peekable();
        let mut joins = IdSet::default();
        if defining.peek().is_some() {
            Frontiers::new(function, dominators, &Meter::default()).iterated(defining, |block| joins.insert(block));
        }
        for &block in later_blocks {
            self.states[block].start = match dominators.idom(block) {
                Some(above) if !joins.contains(block) => self.state_at_end(above),
                _ => self.accesses.push(AccessData::new(AccessKind::Phi, None, block)),
            };
        }
    }

    fn add_phi(&mut self, block: Block) -> Access {
        self.locations.push(None);
        self.accesses.push(AccessData::new(AccessKind::Phi, None, block))
    }

    /// Gives the instruction an access that is not linked yet, if it touches memory.
    fn add_access(&mut self, function: &Function, inst: Inst) -> Option<Access> {
        let access = self.add_unlocated(function, inst)?;
        self.locations.push(self.aliases.location_of(function, inst));
        Some(access)
    }

    #[inline]
    fn add_unlocated(&mut self, function: &Function, inst: Inst) -> Option<Access> {
        if !may_touch_memory(function.op(inst)) {
            return None;
        }
        let effects = function.effects(inst);
        let kind = match effects.intersects(Effects::WRITES | Effects::ORDERED | Effects::RETURNS_TWICE) {
            true => AccessKind::Def,
            false => effects.reads().then_some(AccessKind::Use)?,
        };
        self.returns_twice |= effects.contains(Effects::RETURNS_TWICE);
        let data = AccessData::new(kind, Some(inst), function.block_of(inst));
        let access = self.accesses.push(data);
        self.of_insts[inst] = Some(access);
        Some(access)
    }

    /// One more than the greatest access id.
    pub fn access_bound(&self) -> usize {
        self.accesses.len()
    }

    /// Every use, definition and phi, by rising id.
    pub fn accesses(&self) -> impl DoubleEndedIterator<Item = Access> + Clone + '_ {
        self.accesses.ids().filter(|&access| !matches!(self.kind(access), AccessKind::Entry | AccessKind::Removed))
    }

    #[inline]
    pub fn access_of(&self, inst: Inst) -> Option<Access> {
        *self.of_insts.get(inst)?
    }

    #[inline]
    pub fn phi_of(&self, block: Block) -> Option<Access> {
        let start = self.state_at_start(block);
        (self.kind(start) == AccessKind::Phi && self.block(start) == block).then_some(start)
    }

    #[inline]
    pub fn kind(&self, access: Access) -> AccessKind {
        self.accesses[access].kind
    }

    /// Of a use or a definition.
    #[inline]
    pub fn inst(&self, access: Access) -> Option<Inst> {
        self.accesses[access].inst
    }

    #[inline]
    pub fn block(&self, access: Access) -> Block {
        self.accesses[access].block
    }

    /// The state that a use or a definition starts from.
    #[inline]
    pub fn defining(&self, access: Access) -> Access {
        self.accesses[access].defining
    }

    /// The block's phi, if it has one.
    #[inline]
    pub fn state_at_start(&self, block: Block) -> Access {
        self.states.get(block).map_or(Access::ENTRY, |states| states.start)
    }

    /// What the block gives its successors.
    #[inline]
    pub fn state_at_end(&self, block: Block) -> Access {
        match self.reached.contains(block) {
            true => self.states[block].last_def.unwrap_or(self.states[block].start),
            false => Access::ENTRY,
        }
    }

    /// One per predecessor of the phi's block.
    pub fn phi_operands<'a>(
        &'a self,
        function: &'a Function,
        phi: Access,
    ) -> impl ExactSizeIterator<Item = Access> + Clone + 'a {
        function.predecessors(self.block(phi)).iter().map(|edge| self.state_at_end(edge.block))
    }

    /// See `Aliases::location_of`.
    #[inline]
    pub fn location(&self, access: Access) -> Option<&MemoryLocation> {
        self.locations[access].as_ref()
    }

    /// What a copy reads.
    pub fn source(&self, function: &Function, access: Access) -> Option<MemoryLocation> {
        self.aliases.source_of(function, self.inst(access)?)
    }

    #[inline]
    pub fn aliases(&self) -> &Aliases {
        &self.aliases
    }

    /// That many bytes at any pointer of the function, or any number from there on.
    pub fn locate(&mut self, function: &Function, pointer: Value, size: Option<u64>) -> MemoryLocation {
        self.aliases.locate(function, pointer, size)
    }

    /// Whether a call may return a second time, along an edge that the graph does not show.
    pub fn returns_twice(&self) -> bool {
        self.returns_twice
    }

    /// Whether a use or definition may read, or may write, a byte of the location.
    #[inline]
    pub fn touches(&self, function: &Function, access: Access, location: &MemoryLocation, touch: Touch) -> bool {
        match self.footprint(function, access, touch) {
            Footprint::Nothing => false,
            Footprint::At(own) => self.aliases.may_overlap(function, &own, location),
            Footprint::EffectsOf(inst) => self.aliases.touches(function, inst, location, touch),
        }
    }

    /// Whether a definition may write what an instruction with no one location reads.
    pub fn disturbs(&self, function: &Function, access: Access, reader: Inst, trusts_scopes: bool) -> bool {
        let (Some(writer), aliases) = (self.inst(access), self.aliases()) else { return false };
        if let Some(&written) = self.location(access) {
            let written = if trusts_scopes { written } else { written.without_scopes() };
            return aliases.touches(function, reader, &written, Touch::Read);
        }
        let (reads, writes) = (function.effects(reader), function.effects(writer));
        let is_written = |read: Option<MemoryLocation>| {
            read.is_none_or(|read| aliases.touches(function, writer, &read, Touch::Write))
        };
        writes.intersects(Effects::ORDERED | Effects::RETURNS_TWICE)
            || (reads.contains(Effects::READS_HIDDEN) && writes.contains(Effects::WRITES_HIDDEN))
            || (reads.intersects(Effects::READS_SHARED | Effects::READS_PRIVATE)
                && writes.intersects(Effects::WRITES - Effects::WRITES_HIDDEN))
            || has_too_many_operands(function, reader)
            || aliases.arguments(function, reader, Touch::Read).any(is_written)
    }

    /// Tells the classes under which what the access reads, or writes, belongs.
    #[inline]
    pub fn file(
        &self,
        function: &Function,
        classes: &mut Classes,
        access: Access,
        touch: Touch,
        under: impl FnMut(Class),
    ) {
        match self.footprint(function, access, touch) {
            Footprint::Nothing => {}
            Footprint::At(own) => classes.file(&self.aliases, &own, under),
            Footprint::EffectsOf(inst) => classes.file_effects(function, &self.aliases, inst, touch, under),
        }
    }

    /// Classes under which no access is filed yet.
    pub fn classes(&self) -> Classes {
        let definitions = self.accesses.ids().filter(|&access| self.kind(access) == AccessKind::Def);
        Classes::new(&self.aliases, definitions.filter_map(|access| self.location(access)))
    }

    #[inline]
    fn footprint(&self, function: &Function, access: Access, touch: Touch) -> Footprint {
        let AccessData { kind, inst: Some(inst), .. } = self.accesses[access] else { return Footprint::Nothing };
        match (self.location(access), kind, touch) {
            (_, AccessKind::Use, Touch::Write) => Footprint::Nothing,
            (None, ..) => Footprint::EffectsOf(inst),
            (Some(_), AccessKind::Def, Touch::Read) => {
                self.aliases.source_of(function, inst).map_or(Footprint::Nothing, Footprint::At)
            }
            (Some(own), ..) => Footprint::At(*own),
        }
    }

    /// Whether both give each instruction and each block the same kind of access in the same state.
    pub fn has_shape_of(&self, other: &Self, function: &Function) -> bool {
        let name = |memory: &Self, access| (memory.kind(access), memory.inst(access), memory.block(access));
        let row =
            |memory: &Self, inst| memory.access_of(inst).map(|a| (name(memory, a), name(memory, memory.defining(a))));
        let ends = |memory: &Self, block| {
            (name(memory, memory.state_at_start(block)), name(memory, memory.state_at_end(block)))
        };
        self.accesses().count() == other.accesses().count()
            && function.all_insts().all(|inst| row(self, inst) == row(other, inst))
            && function.blocks().all(|block| ends(self, block) == ends(other, block))
    }
}

#[inline]
fn may_touch_memory(op: Op) -> bool {
    match op {
        Op::Intrinsic(intrinsic) => !matches!(intrinsic, Intrinsic::Assume | Intrinsic::ScopeDeclaration),
        _ => matches!(op, Op::Load | Op::Store | Op::Call | Op::Invoke | Op::Opaque | Op::OpaqueTerminator),
    }
}

/// What one access reads, or what it writes.
enum Footprint {
    Nothing,
    At(MemoryLocation),
    EffectsOf(Inst),
}

impl Analysis for MemorySsa {
    const NAME: &str = "MemorySSA";
    const READS_INSTS: bool = true;

    fn is_accurate(&self, function: &Function) -> bool {
        let fresh = Self::new(function, &Dominators::new(function, Tuning::default()));
        let extent = |memory: &Self, inst| memory.location(memory.access_of(inst)?).map(|at| (at.offset, at.size()));
        self.has_shape_of(&fresh, function) && function.all_insts().all(|i| extent(self, i) == extent(&fresh, i))
    }
}

impl Cached<MemorySsa> {
    pub fn get(&mut self, function: &Function, dominators: &Dominators, tuning: Tuning) -> &mut MemorySsa {
        self.get_or_build(function, || MemorySsa::with_tuning(function, dominators, tuning))
    }
}
