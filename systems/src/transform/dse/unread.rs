//! Whether anything can read what a write leaves.
//!
//! A search follows every path from the write, with the bytes that are still its own, until they are all overwritten or
//! their object ends. A write to an object that ends with the function needs no search if no read of its class can
//! follow, which is one comparison.

use super::is_plain_write;
use super::timeline::{Event, Moment, Timeline};
use crate::Job;
use crate::analysis::Dominators;
use crate::analysis::alias::{Class, Classes, MemoryLocation, Origin, Touch};
use crate::analysis::memory::{Access, MemorySsa};
use kernmill_engine::{
    Attributes, Block, Column, Effects, Function, FunctionTraits, Id, Inst, Intrinsic, Meter, Op, Scratch, SpaceKind,
};
use smallvec::SmallVec;

/// The parts of a location that still hold what was written. Each of the 64 stands for one byte, or for several.
type Parts = u64;

#[derive(Clone, Copy)]
struct Path {
    block: Block,
    next_event: usize,
    location: MemoryLocation,
    parts: Parts,
    has_cycled: bool,
}

/// The write that a search starts from.
struct Subject<'s> {
    function: &'s Function,
    memory: &'s MemorySsa,
    inst: Inst,
    first_leak: Moment,
}

enum Fate {
    Read,
    Ended,
    GoesOn,
}

pub(super) struct Search<'a> {
    timeline: &'a Timeline,
    dominators: &'a Dominators,
    limit: usize,
    meter: Meter,
    /// The steps that searches may still take. Each write adds some.
    credit: usize,
    last_reads: Option<(Classes, Column<Class, Option<Moment>>)>,
    /// For each block, the path that entered it last.
    entered: Scratch<Block, u32>,
    paths: Vec<Path>,
}

impl<'a> Search<'a> {
    const FIRST_CREDIT: usize = 1 << 14;
    const CREDIT_PER_WRITE: usize = 32;

    pub fn new(timeline: &'a Timeline, dominators: &'a Dominators, limit: usize, job: &Job) -> Self {
        let (credit, entered, paths) = (Self::FIRST_CREDIT, Scratch::default(), Vec::new());
        Self { timeline, dominators, limit, meter: job.meter.fork(), credit, last_reads: None, entered, paths }
    }

    pub fn is_unread(&mut self, function: &Function, memory: &MemorySsa, moment: Moment) -> bool {
        let Event { inst, access, .. } = self.timeline.events[moment];
        let written: SmallVec<[_; 2]> = match access.and_then(|access| memory.location(access)) {
            Some(&location) => smallvec::smallvec![Some(location)],
            None => memory.aliases().arguments(function, inst, Touch::Write).collect(),
        };
        self.credit += Self::CREDIT_PER_WRITE;
        written.into_iter().all(|location| {
            location.is_some_and(|location| {
                let first_leak = self.timeline.first_leak(memory.aliases().object(&location));
                let subject = Subject { function, memory, inst, first_leak };
                self.is_past_last_read(&subject, moment, &location) || self.search(&subject, moment, location)
            })
        })
    }

    fn is_past_last_read(&mut self, subject: &Subject, moment: Moment, location: &MemoryLocation) -> bool {
        let Subject { function, memory, inst, .. } = *subject;
        if !(subject.ends_on_return(location) && subject.ends_on_unwind(location)) {
            return false;
        }
        let (classes, last_reads) = self.last_reads.get_or_insert_with(|| {
            let (mut classes, mut last_reads) = (memory.classes(), Column::default());
            for (moment, access) in self.timeline.events.iter().filter_map(|(at, event)| Some((at, event.access?))) {
                memory.file(function, &mut classes, access, Touch::Read, |class| {
                    last_reads.grow(class.index() + 1, None);
                    last_reads[class] = Some(moment);
                });
            }
            self.meter.count(self.timeline.events.len());
            (classes, last_reads)
        });
        let earliest = self.timeline.earliest_after(function.block_of(inst), moment);
        let last_read = |&class: &Class| last_reads.get(class).copied().flatten();
        classes.look_up(memory.aliases(), location).iter().filter_map(last_read).all(|read| read < earliest)
    }

    fn search(&mut self, subject: &Subject, moment: Moment, location: MemoryLocation) -> bool {
        let (block, before) = (subject.function.block_of(subject.inst), self.meter.steps());
        self.meter.renew(self.limit.min(self.credit));
        let parts = parts_within(&location, 0, i64::MAX, Rounding::Outward);
        self.entered.clear();
        self.paths.clear();
        self.paths.push(Path { block, next_event: moment.index() + 1, location, parts, has_cycled: false });
        let is_unread = self.follow_paths(subject);
        self.credit = self.credit.saturating_sub(self.meter.steps() - before);
        is_unread
    }

    fn follow_paths(&mut self, subject: &Subject) -> bool {
        let (mut next, mut is_ever_ended) = (0, false);
        while let Some(mut path) = self.paths.get(next).copied() {
            next += 1;
            match self.run_to_end(subject, &mut path) {
                Fate::Read => return false,
                Fate::Ended => is_ever_ended = true,
                Fate::GoesOn => {
                    let successors = subject.function.successors(path.block);
                    if !self.meter.spend(successors.len()) {
                        return false;
                    }
                    successors.iter().for_each(|edge| self.enter(subject, path, edge.block));
                }
            }
        }
        // A write before an endless loop or an abort stays, for whoever watches the memory.
        is_ever_ended || subject.ends_on_return(&self.paths[0].location)
    }

    fn run_to_end(&mut self, subject: &Subject, path: &mut Path) -> Fate {
        for moment in (path.next_event..self.timeline.span(path.block).end).map(Moment::new) {
            if !self.meter.spend(1) {
                return Fate::Read;
            }
            match subject.pass(moment, self.timeline.events[moment], path) {
                Fate::GoesOn => {}
                fate => return fate,
            }
        }
        match subject.function.op(subject.function.terminator(path.block)) {
            Op::Return if subject.ends_on_return(&path.location) => Fate::Ended,
            Op::Return => Fate::Read,
            _ => Fate::GoesOn,
        }
    }

    fn enter(&mut self, subject: &Subject, mut path: Path, block: Block) {
        let aliases = subject.memory.aliases();
        if self.dominators.rank(block) <= self.dominators.rank(path.block) {
            let is_fixed = |inst| self.dominators.strictly_dominates(subject.function.block_of(inst), block);
            let location = aliases.across_trips(&path.location, is_fixed);
            path.location = if aliases.declares_scopes() { location.without_scopes() } else { location };
            path.has_cycled = true;
        }
        let earlier = self.entered.get(block).map(|index| &self.paths[index as usize]);
        match earlier.filter(|earlier| earlier.location == path.location && earlier.has_cycled >= path.has_cycled) {
            Some(earlier) if path.parts & !earlier.parts == 0 => return,
            Some(earlier) => path.parts |= earlier.parts,
            None => {}
        }
        self.entered.insert(block, self.paths.len() as u32);
        self.paths.push(Path { block, next_event: self.timeline.span(block).start, ..path });
    }
}

impl Subject<'_> {
    /// What one event does to the bytes of a path.
    #[inline]
    fn pass(&self, moment: Moment, event: Event, path: &mut Path) -> Fate {
        if event.inst == self.inst || self.function.is_removed(event.inst) {
            return Fate::GoesOn;
        }
        let location = if moment < self.first_leak { path.location.before_any_leak() } else { path.location };
        let is_read = event.access.is_some_and(|access| self.reads(access, &location, path.parts));
        if is_read || (!event.leaves.is_empty() && self.outlives(event.leaves, &location)) {
            return Fate::Read;
        }
        let Some(written) = event.access.and_then(|access| self.memory.location(access)) else { return Fate::GoesOn };
        path.parts &= !self.overwritten(event.inst, written, path);
        if path.parts == 0 { Fate::Ended } else { Fate::GoesOn }
    }

    fn reads(&self, access: Access, location: &MemoryLocation, parts: Parts) -> bool {
        self.memory.touches(self.function, access, location, Touch::Read) && {
            let read = self.memory.source(self.function, access).or(self.memory.location(access).copied());
            let run = read.and_then(|read| read.offset_from(location).zip(read.size()));
            run.is_none_or(|(start, size)| {
                parts & parts_within(location, start, start + size as i64, Rounding::Outward) != 0
            })
        }
    }

    fn overwritten(&self, inst: Inst, written: &MemoryLocation, path: &Path) -> Parts {
        let (function, aliases, location) = (self.function, self.memory.aliases(), &path.location);
        let op = function.op(inst);
        // A variable that is made in a loop is many objects.
        let is_one_object = || {
            let object = aliases.object(location);
            aliases.object(written) == object && object.as_inst().is_none_or(|o| function.block_of(o) == Block::ENTRY)
        };
        let is_whole = match op {
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {
                let marked = function.operand(inst, 0);
                let is_variable = matches!(function.definition(marked), Some((_, Op::Alloca)));
                is_variable && is_one_object()
            }
            _ if !is_plain_write(op) => return 0,
            _ => aliases.fills_object_of(written, location) && is_one_object(),
        };
        match (written.offset_from(location), written.size()) {
            _ if is_whole => Parts::MAX,
            (Some(start), Some(size)) => parts_within(location, start, start + size as i64, Rounding::Inward),
            (Some(0), None) if !path.has_cycled && have_same_length(function, self.inst, inst) => Parts::MAX,
            _ => 0,
        }
    }

    /// Whether the bytes can be seen after control leaves in one of those ways.
    fn outlives(&self, leaves: Effects, location: &MemoryLocation) -> bool {
        // A device keeps what an ended or demoted invocation wrote. A program that goes on elsewhere does so through a
        // call that reads all that escapes, but that need not include what an exclusive parameter points at.
        let aliases = self.memory.aliases();
        let is_kept = aliases.space(location) != SpaceKind::Generic || aliases.origin(location) == Origin::Exclusive;
        (leaves.contains(Effects::MAY_UNWIND) || is_kept) && !self.ends_on_unwind(location)
    }

    fn ends_on_return(&self, location: &MemoryLocation) -> bool {
        let is_returned = self.memory.aliases().is_returned(location);
        self.ends(location, Attributes::DEAD_ON_RETURN)
            && !(is_returned && self.memory.aliases().origin(location) == Origin::Allocation)
    }

    fn ends_on_unwind(&self, location: &MemoryLocation) -> bool {
        self.ends(location, Attributes::DEAD_ON_UNWIND)
    }

    /// Whether the object ends when the function is left in the way for which a parameter would have that attribute.
    fn ends(&self, location: &MemoryLocation, attribute: Attributes) -> bool {
        let (function, aliases) = (self.function, self.memory.aliases());
        match aliases.origin(location) {
            Origin::Local | Origin::Copied => true,
            Origin::Allocation => !aliases.escapes(location),
            Origin::Parameter | Origin::Exclusive => {
                let parameter = aliases.object(location).as_inst();
                parameter
                    .is_some_and(|parameter| function.payload_data(parameter).result.attributes.contains(attribute))
            }
            Origin::Global | Origin::Unknown => {
                aliases.space(location) == SpaceKind::Private && function.traits().contains(FunctionTraits::ENTRY_POINT)
            }
        }
    }
}

/// Whether two writes of a size that is not known have the same.
fn have_same_length(function: &Function, first: Inst, second: Inst) -> bool {
    use Intrinsic::*;
    let stored_type = |store| function.type_of(function.operand(store, 1));
    match (function.op(first), function.op(second)) {
        (Op::Store, Op::Store) => stored_type(first) == stored_type(second),
        (Op::Intrinsic(MemSet | MemCopy | MemMove), Op::Intrinsic(MemSet | MemCopy | MemMove)) => {
            function.operand(first, 2) == function.operand(second, 2)
        }
        _ => false,
    }
}

enum Rounding {
    /// To the parts that lie wholly in the run.
    Inward,
    /// To the parts that it touches.
    Outward,
}

/// The parts of the location in a run of bytes counted from its start. One of unknown size is a single part.
#[inline]
fn parts_within(location: &MemoryLocation, start: i64, end: i64, rounding: Rounding) -> Parts {
    let Some(size) = location.size().filter(|&size| size > 0) else {
        return Parts::from(matches!(rounding, Rounding::Outward));
    };
    let part = size.div_ceil(Parts::BITS.into());
    let (start, end) = (start.clamp(0, size as i64) as u64, end.clamp(0, size as i64) as u64);
    let (first, past_last) = match rounding {
        Rounding::Inward if end < size => (start.div_ceil(part), end / part),
        Rounding::Inward => (start.div_ceil(part), end.div_ceil(part)),
        Rounding::Outward => (start / part, end.div_ceil(part)),
    };
    let below = |count: u64| Parts::MAX.unbounded_shr(Parts::BITS - count as u32);
    below(past_last) & !below(first)
}
