//! The instructions that matter to a write's fate, in reverse post-order, so that a search skips all others.

use super::is_plain_write;
use crate::analysis::Dominators;
use crate::analysis::memory::{Access, MemorySsa};
use kernmill_engine::{Block, Column, Effects, Function, Id, Inst, Op, Value, entity};
use rustc_hash::FxHashMap;
use std::ops::Range;

entity! {
    /// An event's place in the order.
    pub(super) struct Moment = "moment";
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub inst: Inst,
    pub access: Option<Access>,
    /// Whether it may unwind out of the function, and whether it may not return.
    pub leaves: Effects,
}

#[derive(Clone, Copy)]
struct Span {
    start: Moment,
    end: Moment,
    /// If a cycle may hold the block, a moment before which nothing follows it.
    returns_to: Option<Moment>,
}

pub(super) struct Timeline {
    pub events: Column<Moment, Event>,
    spans: Column<Block, Span>,
    writes: Vec<(Moment, Inst)>,
    /// For each object of the function's own that escapes, a moment before which it has not.
    first_leaks: FxHashMap<Value, Moment>,
}

impl Timeline {
    pub fn new(function: &Function, memory: &MemorySsa, dominators: &Dominators) -> Self {
        let empty = Span { start: Moment::at(0), end: Moment::at(0), returns_to: None };
        let mut timeline = Self {
            events: Column::with_capacity(memory.access_bound()),
            spans: Column::filled(function.block_bound(), empty),
            writes: Vec::with_capacity(memory.access_bound() / 2),
            first_leaks: FxHashMap::default(),
        };
        let leaks = memory.aliases().leaks();
        let mut leak_moments: Column<Inst, Option<Moment>> = Column::default();
        leak_moments.grow(if leaks.is_empty() { 0 } else { function.inst_bound() }, None);
        for &block in dominators.order() {
            let start = timeline.events.next_id();
            for inst in function.insts_with_debug(block) {
                if let Some(moment) = leak_moments.get_mut(inst) {
                    *moment = Some(timeline.events.next_id());
                }
                timeline.note(function, memory, inst);
            }
            timeline.spans[block] = Span { start, end: timeline.events.next_id(), returns_to: None };
        }
        timeline.find_cycles(function, dominators);
        for &(inst, object) in leaks {
            let Some(moment) = leak_moments[inst] else { continue };
            let moment = timeline.earliest_after(function.block_of(inst), moment);
            timeline.first_leaks.entry(object).and_modify(|first| *first = moment.min(*first)).or_insert(moment);
        }
        timeline
    }

    #[inline]
    fn note(&mut self, function: &Function, memory: &MemorySsa, inst: Inst) {
        let (op, access) = (function.op(inst), memory.access_of(inst));
        let leaves = match op {
            Op::Call | Op::Opaque | Op::Resume => function.effects(inst) & Effects::MAY_LEAVE,
            Op::Invoke => function.effects(inst) & Effects::MAY_NOT_RETURN,
            Op::OpaqueTerminator => Effects::MAY_LEAVE,
            _ => Effects::empty(),
        };
        if access.is_none() && leaves.is_empty() {
            return;
        }
        let moment = self.events.push(Event { inst, access, leaves });
        let is_removable = match op {
            Op::Call => only_writes_arguments(function, inst),
            _ => is_plain_write(op) && access.is_some_and(|access| memory.location(access).is_some()),
        };
        if is_removable {
            self.writes.push((moment, inst));
        }
    }

    /// Any edge that leads back from a block, or from a later one, is taken to be within its reach.
    fn find_cycles(&mut self, function: &Function, dominators: &Dominators) {
        let order = dominators.order();
        let (mut lowest_targets, mut lowest) = (vec![0; order.len()], usize::MAX);
        for (rank, &block) in order.iter().enumerate().rev() {
            let targets = function.successors(block).iter().map(|edge| dominators.rank(edge.block));
            lowest = targets.filter(|&target| target <= rank).fold(lowest, usize::min);
            lowest_targets[rank] = lowest;
        }
        for (rank, &target) in lowest_targets.iter().enumerate().filter(|&(rank, &target)| target <= rank) {
            let Span { start, returns_to, .. } = self.spans[order[target]];
            self.spans[order[rank]].returns_to = returns_to.or(Some(start));
        }
    }

    /// The writes that may go if nothing needs them, in order.
    pub fn writes(&self) -> &[(Moment, Inst)] {
        &self.writes
    }

    /// The indices of the block's events.
    #[inline]
    pub fn span(&self, block: Block) -> Range<usize> {
        self.spans[block].start.index()..self.spans[block].end.index()
    }

    /// No event before the result can run after that moment of the block.
    pub fn earliest_after(&self, block: Block, moment: Moment) -> Moment {
        self.spans[block].returns_to.unwrap_or(moment)
    }

    /// The object cannot have escaped when an event before the result runs.
    pub fn first_leak(&self, object: Value) -> Moment {
        self.first_leaks.get(&object).copied().unwrap_or(Moment::at(0))
    }
}

/// Whether the call is there only for what it writes through its arguments.
pub(super) fn only_writes_arguments(function: &Function, call: Inst) -> bool {
    let effects = function.effects(call);
    function.use_count(call) == 0
        && !function.has_bundles(call)
        && effects.contains(Effects::WRITES_ARGUMENTS)
        && !(effects - Effects::WRITES_ARGUMENTS).is_observable()
}
