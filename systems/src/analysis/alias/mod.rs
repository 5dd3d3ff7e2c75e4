//! Alias analysis: whether two accesses may touch the same bytes.
//!
//! Each pointer is taken apart once, into an object, an interned sum of variable terms and a constant offset, so a
//! query compares a few ids and numbers. Answers compare addresses within one trip of any cycle; to compare between
//! trips, pass one side through `across_trips` first.
//!
//! An object that escapes anywhere counts as escaped everywhere, and terms that two addresses share do not cancel
//! unless all do.

mod classes;
mod decompose;
mod index;
mod location;
mod metadata;
mod objects;
mod update;

pub use classes::{Class, ClassList, Classes};
pub use location::{Base, MemoryLocation, Overlap};
pub use objects::Origin;

use decompose::{BaseData, Pointers};
use kernmill_engine::{
    Attributes, Column, Effects, Flags, Function, Inst, Intrinsic, Meaning, Notes, Op, SpaceKind, Type, Value,
};
use location::Precision;
use objects::{Object, ObjectData};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
}

impl Touch {
    fn effects(self) -> Effects {
        match self {
            Self::Read => Effects::READS,
            Self::Write => Effects::WRITES,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Aliases {
    pointers: Pointers,
    bases: Column<Base, BaseData>,
    objects: Column<Object, ObjectData>,
    /// The descriptor sets and bindings of the objects so far.
    bindings: FxHashSet<(u32, u32)>,
    /// Instructions with lower ids have been searched for escapes.
    surveyed: usize,
    /// Each instruction that lets a function's own object escape, with that object.
    leaks: Vec<(Inst, Value)>,
    declares_scopes: bool,
}

impl Aliases {
    pub fn new(function: &Function) -> Self {
        // On real programs about every fourth instruction is a pointer, and every other pointer an object.
        let (pointers, objects) = (function.inst_count() / 3 + 4, (function.inst_count() / 6 + 4).min(1 << 10));
        let mut aliases = Self {
            pointers: Pointers::new(function, pointers),
            bases: Column::with_capacity(objects),
            objects: Column::with_capacity(objects),
            ..Self::default()
        };
        aliases.catch_up(function);
        aliases
    }

    /// That many bytes at the pointer, or any number from there on.
    pub fn locate(&mut self, function: &Function, pointer: Value, size: Option<u64>) -> MemoryLocation {
        self.catch_up(function);
        self.decompose(function, pointer).sized(size)
    }

    /// What a load reads, or what a store, a memory intrinsic or a lifetime marker writes.
    /// `None` for any other instruction, and for one that is volatile or orders other accesses.
    #[inline]
    pub fn location_of(&self, function: &Function, inst: Inst) -> Option<MemoryLocation> {
        self.operand_location(function, inst, 0)
    }

    /// What a copy reads.
    pub fn source_of(&self, function: &Function, inst: Inst) -> Option<MemoryLocation> {
        is_copy(function.op(inst)).then(|| self.operand_location(function, inst, 1))?
    }

    #[inline]
    fn operand_location(&self, function: &Function, inst: Inst, index: usize) -> Option<MemoryLocation> {
        use Intrinsic::*;
        if function.flags(inst).intersects(Flags::VOLATILE | Flags::ORDERED) {
            return None;
        }
        let pool = &function.pool;
        let size_of = |ty: Type| pool.layout(ty).map(|layout| layout.size());
        let address = || self.pointers.get(function.operand(inst, index));
        let size = match function.op(inst) {
            Op::Load => size_of(function.ty(inst)),
            Op::Store => size_of(function.type_of(function.operand(inst, 1))),
            Op::Intrinsic(MemCopy | MemMove | MemSet) => pool.as_u64(function.operand(inst, 2)),
            Op::Intrinsic(CopyMemory) => {
                pool.pointee(function.type_of(function.operand(inst, index))).and_then(size_of)
            }
            Op::Intrinsic(LifetimeStart | LifetimeEnd) => return Some(address()?.anywhere_in_object()),
            _ => return None,
        };
        Some(MemoryLocation { notes: function.notes(inst), ..address()?.sized(size) })
    }

    #[inline]
    fn object_of(&self, location: &MemoryLocation) -> &ObjectData {
        &self.objects[self.bases[location.base].object]
    }

    /// The variable, parameter or other pointer that the location is based on.
    pub fn object(&self, location: &MemoryLocation) -> Value {
        self.object_of(location).value
    }

    pub fn origin(&self, location: &MemoryLocation) -> Origin {
        self.object_of(location).origin
    }

    pub fn space(&self, location: &MemoryLocation) -> SpaceKind {
        self.bases[location.base].space
    }

    /// Whether code outside the function, or a pointer of unknown origin, may reach the object.
    #[inline]
    pub fn escapes(&self, location: &MemoryLocation) -> bool {
        let object = self.object_of(location);
        object.escapes && (location.may_have_escaped || !object.origin.belongs_to_call())
    }

    /// Each instruction that lets an object of the function's own escape, with that `object`.
    pub fn leaks(&self) -> &[(Inst, Value)] {
        &self.leaks
    }

    pub fn is_returned(&self, location: &MemoryLocation) -> bool {
        self.object_of(location).is_returned
    }

    /// The offset of the location in its object, if that is a constant.
    #[inline]
    pub fn offset_in_object(&self, location: &MemoryLocation) -> Option<i64> {
        (location.is_exact() && self.object_of(location).root == location.base).then_some(location.offset)
    }

    /// Whether `outer` is all of the object that `inner` lies in.
    pub fn fills_object_of(&self, outer: &MemoryLocation, inner: &MemoryLocation) -> bool {
        let object = self.object_of(outer);
        self.bases[outer.base].object == self.bases[inner.base].object
            && self.offset_in_object(outer) == Some(0)
            && object.size.zip(outer.size()).is_some_and(|(whole, size)| size >= whole)
    }

    /// As `is_dereferenceable`, but it needs no survey of the function, so `Aliases::default()` will do for it.
    pub fn may_load_anywhere(&mut self, function: &Function, inst: Inst) -> bool {
        self.decompose(function, function.operand(inst, 0));
        self.is_dereferenceable(function, inst)
    }

    /// Whether the address of a load or store may be read wherever it is defined: it is aligned and lies within an
    /// object that is always there.
    pub fn is_dereferenceable(&self, function: &Function, inst: Inst) -> bool {
        let Some(location) = self.location_of(function, inst) else { return false };
        let ty = function.type_of(if function.op(inst) == Op::Store { function.operand(inst, 1) } else { inst.into() });
        let natural = || function.pool.layout(ty).map_or(1, |layout| layout.alignment);
        let (object, alignment) = (self.object_of(&location), function.flags(inst).alignment().unwrap_or_else(natural));
        let offset = self.offset_in_object(&location).and_then(|offset| u64::try_from(offset).ok());
        offset.zip(location.size()).is_some_and(|(offset, size)| {
            offset + size <= object.dereferenceable && object.alignment >= alignment && offset.is_multiple_of(alignment)
        })
    }

    /// Whether nothing writes the location while the function runs.
    #[inline]
    pub fn is_constant(&self, function: &Function, location: &MemoryLocation) -> bool {
        let promises_it = |meaning| match meaning {
            Meaning::Access(tag) => function.pool.alias_facts().tags[tag].is_immutable,
            _ => meaning == Meaning::Invariant,
        };
        let object = self.object_of(location);
        let is_promised = || function.pool.notes(location.notes).iter().any(|note| promises_it(note.meaning));
        object.is_constant
            || self.space(location) == SpaceKind::Input
            || (location.notes != Notes::NONE
                && !matches!(object.origin, Origin::Local | Origin::Allocation)
                // Behind a seam may be either of those.
                && !object.value.as_inst().is_some_and(|inst| function.is_seam(inst))
                && is_promised())
    }

    #[inline]
    pub fn overlap(&self, function: &Function, first: &MemoryLocation, second: &MemoryLocation) -> Overlap {
        match first.overlap_by_offsets(second) {
            Some(overlap) => overlap,
            None if self.are_disjoint(function, first, second) => Overlap::No,
            None => Overlap::May,
        }
    }

    #[inline]
    pub fn may_overlap(&self, function: &Function, first: &MemoryLocation, second: &MemoryLocation) -> bool {
        self.overlap(function, first, second) != Overlap::No
    }

    fn are_disjoint(&self, function: &Function, first: &MemoryLocation, second: &MemoryLocation) -> bool {
        let (ours, theirs) = (&self.bases[first.base], &self.bases[second.base]);
        let by_address = if ours.object == theirs.object {
            ours.frame == theirs.frame && first.misses_in_frame(second)
        } else {
            let (our_object, their_object) = (&self.objects[ours.object], &self.objects[theirs.object]);
            let is_specific = ours.space != SpaceKind::Generic && theirs.space != SpaceKind::Generic;
            (is_specific && ours.space != theirs.space)
                || our_object.is_hidden_from(their_object, self.escapes(first))
                || their_object.is_hidden_from(our_object, self.escapes(second))
                || our_object.is_other_global_than(function, their_object)
                || our_object.is_too_small_for(second)
                || their_object.is_too_small_for(first)
        };
        let trusts_scopes = first.trusts_scopes && second.trusts_scopes;
        by_address || metadata::are_disjoint(&function.pool, first.notes, second.notes, trusts_scopes)
    }

    /// The location as it may be compared with accesses on other trips of a cycle, in which only the instructions that
    /// `is_fixed` accepts keep their values.
    pub fn across_trips(&self, location: &MemoryLocation, is_fixed: impl Fn(Inst) -> bool) -> MemoryLocation {
        let frame = self.bases[location.base].frame;
        let mut precision = location.precision;
        let mut reached = Precision::InFrame;
        for base in std::iter::successors(Some(location.base), |&base| self.bases[base].parent) {
            if base == frame {
                reached = Precision::InObject;
            }
            if self.bases[base].value.is_some_and(|value| !is_fixed(value)) {
                precision = precision.max(reached);
            }
        }
        MemoryLocation { precision, ..*location }
    }

    /// Whether some alias scopes begin anew each time their declaration runs, and so say nothing across trips.
    pub fn declares_scopes(&self) -> bool {
        self.declares_scopes
    }

    /// Whether the instruction may read or write the location, judged by its effects and its pointer operands.
    /// For an instruction that has a `location_of`, comparing with that says more.
    pub fn touches(&self, function: &Function, inst: Inst, location: &MemoryLocation, touch: Touch) -> bool {
        let (effects, object) = (function.effects(inst), self.object_of(location));
        if effects.contains(Effects::RETURNS_TWICE) || (touch == Touch::Write && object.value == inst.into()) {
            return true;
        }
        let is_out_of_scope = !effects.contains(Effects::ORDERED)
            && location.trusts_scopes
            && metadata::are_disjoint(&function.pool, function.notes(inst), location.notes, true);
        if is_out_of_scope {
            return false;
        }
        // Other lanes get the same exclusive pointer, and a barrier shows what they wrote.
        let meets_lanes = effects.intersects(Effects::ORDERED | Effects::LANE_DEPENDENT);
        let escapes = self.escapes(location);
        let is_reachable = match object.origin {
            Origin::Exclusive => escapes || meets_lanes,
            Origin::Local => escapes && !function.flags(inst).intersects(Flags::TAIL | Flags::MUST_TAIL),
            _ => escapes,
        };
        let shared = Effects::READS_SHARED | Effects::WRITES_SHARED;
        let private = Effects::READS_PRIVATE | Effects::WRITES_PRIVATE;
        let reaching = match self.space(location) {
            SpaceKind::Generic => shared | private,
            space if space.is_private() => private,
            _ => shared,
        };
        (is_reachable && effects.intersects(reaching & touch.effects()))
            || (effects.intersects(touch.effects()) && has_too_many_operands(function, inst))
            || self
                .arguments(function, inst, touch)
                .any(|argument| argument.is_none_or(|argument| self.may_overlap(function, &argument, location)))
    }

    /// The objects that the instruction reads or writes through its operands; `None` for one that is not known.
    pub fn arguments<'a>(
        &'a self,
        function: &'a Function,
        inst: Inst,
        touch: Touch,
    ) -> impl Iterator<Item = Option<MemoryLocation>> + 'a {
        let through_operands = Effects::READS_ARGUMENTS | Effects::WRITES_ARGUMENTS;
        let does_it = function.effects(inst).intersects(through_operands & touch.effects());
        let facts = &function.payload_data(inst).arguments;
        let is_touched = move |index: usize| match (facts.get(index), touch) {
            (Some(facts), _) if facts.by_value.is_some() => touch == Touch::Read,
            (Some(facts), Touch::Read) => !facts.attributes.contains(Attributes::NOT_READ),
            (Some(facts), Touch::Write) => !facts.attributes.contains(Attributes::NOT_WRITTEN),
            (None, _) => true,
        };
        passed_operands(function, inst)
            .take_while(move |_| does_it)
            .filter(move |&(index, value)| is_touched(index) && holds_pointers(function, function.type_of(value)))
            .map(|(_, value)| Some(self.pointers.get(value)?.anywhere_in_object()))
    }
}

/// Whether going through its operands for each query would cost too much, so that it counts as touching anything.
pub(super) fn has_too_many_operands(function: &Function, inst: Inst) -> bool {
    function.operand_count(inst) > 64
}

pub(crate) fn is_copy(op: Op) -> bool {
    matches!(op, Op::Intrinsic(Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::CopyMemory))
}

/// The operands with their indices, without a callee.
fn passed_operands(function: &Function, inst: Inst) -> impl Iterator<Item = (usize, Value)> + '_ {
    let has_callee = matches!(function.op(inst), Op::Call | Op::Invoke);
    function.operands(inst).enumerate().take(function.operand_count(inst).saturating_sub(usize::from(has_callee)))
}

/// A pointer or a vector of pointers.
#[inline]
fn holds_pointers(function: &Function, ty: Type) -> bool {
    ty != Type::I32 && function.pool.address_space(function.pool.scalar_of(ty)).is_some()
}
