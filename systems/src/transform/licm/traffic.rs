//! What each loop reads and writes, worked out once for the whole forest.
//!
//! Accesses are numbered loop by loop in preorder, so those of a loop and all loops in it are one range. Each class of
//! memory has a roaring set of the numbers that write it and one of those that read it. What a loop writes is then a
//! range of each set, and no set is copied from an inner loop to an outer one.

use super::nest::{Nest, may_leave};
use crate::Job;
use crate::analysis::alias::{Class, Classes, MemoryLocation, Touch};
use crate::analysis::memory::{Access, AccessKind, MemorySsa};
use crate::analysis::{Loop, Loops};
use kernmill_engine::{Column, Function, Id, Inst, Intrinsic, Meter, Op};
use roaring::RoaringBitmap;
use smallvec::SmallVec;
use std::ops::Range;

/// Of a loop with all loops in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    pub may_leave: bool,
    declares_scopes: bool,
}

struct Tables {
    classes: Classes,
    accesses: Vec<Access>,
    /// For each loop index, the first number in that loop or a later one.
    starts: Vec<u32>,
    contents: Column<Loop, Contents>,
    definitions: RoaringBitmap,
    writers: Column<Class, RoaringBitmap>,
    readers: Column<Class, RoaringBitmap>,
}

impl Tables {
    fn new(function: &Function, memory: &MemorySsa, loops: &Loops) -> Self {
        let mut tables = Self {
            classes: memory.classes(),
            accesses: Vec::new(),
            starts: vec![0],
            contents: Column::filled(loops.len(), Contents::default()),
            definitions: RoaringBitmap::new(),
            writers: Column::default(),
            readers: Column::default(),
        };
        for l in loops.all() {
            for inst in loops.own_blocks(l).iter().flat_map(|&block| function.insts_with_debug(block)) {
                let contents = &mut tables.contents[l];
                contents.may_leave |= may_leave(function, inst);
                contents.declares_scopes |= function.op(inst) == Op::Intrinsic(Intrinsic::ScopeDeclaration);
                if let Some(access) = memory.access_of(inst) {
                    tables.add(function, memory, access);
                }
            }
            tables.starts.push(tables.accesses.len() as u32);
        }
        for (l, parent) in loops.all().rev().filter_map(|l| Some((l, loops.parent(l)?))) {
            let inner = tables.contents[l];
            tables.contents[parent].may_leave |= inner.may_leave;
            tables.contents[parent].declares_scopes |= inner.declares_scopes;
        }
        tables
    }

    fn add(&mut self, function: &Function, memory: &MemorySsa, access: Access) {
        let number = self.accesses.len() as u32;
        self.accesses.push(access);
        // An access may be filed under one class twice, and pushing refuses the second time.
        let append = |set: &mut RoaringBitmap| _ = set.try_push(number);
        if memory.kind(access) == AccessKind::Def {
            append(&mut self.definitions);
        }
        for (sets, touch) in [(&mut self.writers, Touch::Write), (&mut self.readers, Touch::Read)] {
            memory.file(function, &mut self.classes, access, touch, |class| {
                sets.grow(class.index() + 1, RoaringBitmap::new());
                append(&mut sets[class]);
            });
        }
    }

    fn range(&self, loops: &Loops, l: Loop) -> Range<u32> {
        let Range { start, end } = loops.nest(l);
        self.starts[start]..self.starts[end]
    }

    /// The location as it may be compared with accesses on any trip of a loop in which its address is fixed.
    fn across(&self, l: Loop, location: &MemoryLocation) -> MemoryLocation {
        if self.contents[l].declares_scopes { location.without_scopes() } else { *location }
    }
}

pub(super) struct Traffic<'a> {
    loops: &'a Loops,
    /// Built when the first question comes.
    tables: Option<Tables>,
    limit: usize,
    meter: Meter,
}

impl<'a> Traffic<'a> {
    pub fn new(loops: &'a Loops, limit: usize, job: &Job) -> Self {
        Self { loops, tables: None, limit, meter: job.meter.fork() }
    }

    pub fn contents(&mut self, function: &Function, memory: &MemorySsa, l: Loop) -> Contents {
        self.tables.get_or_insert_with(|| Tables::new(function, memory, self.loops)).contents[l]
    }

    /// The depth of the innermost loop around the reader that may write what it reads, or zero if `outermost` does
    /// not. The reader's operands must be fixed in `outermost`.
    pub fn disturbed_depth(
        &mut self,
        function: &Function,
        memory: &MemorySsa,
        nest: &Nest,
        reader: Inst,
        outermost: Loop,
    ) -> usize {
        let (loops, aliases) = (self.loops, memory.aliases());
        let (Some(access), Some(home)) = (memory.access_of(reader), loops.innermost(function.block_of(reader))) else {
            return 0;
        };
        if memory.location(access).is_some_and(|location| aliases.is_constant(function, location)) {
            return 0;
        }
        let tables = &*self.tables.get_or_insert_with(|| Tables::new(function, memory, loops));
        let location = memory.location(access).map(|location| tables.across(outermost, location));
        let sets: SmallVec<[&RoaringBitmap; 8]> = match &location {
            Some(location) => {
                tables.classes.look_up(aliases, location).iter().filter_map(|&c| tables.writers.get(c)).collect()
            }
            None => smallvec::smallvec![&tables.definitions],
        };
        self.meter.renew(self.limit);
        let mut disturbs = |&writer: &Access| {
            !self.meter.spend(1)
                || match &location {
                    Some(location) => memory.touches(function, writer, location, Touch::Write),
                    None => memory.disturbs(function, writer, reader, !tables.contents[outermost].declares_scopes),
                }
        };
        // The nearer a writer's number is, on either side, the more loops it shares with the reader.
        let (all, own) = (tables.range(loops, outermost), tables.range(loops, home));
        let (at, mut depth) = (|number: u32| tables.accesses[number as usize], 0);
        for set in sets {
            let after = set.range(own.start..all.end).map(at).find(&mut disturbs);
            let before = set.range(all.start..own.start).rev().map(at).find(&mut disturbs);
            let shared = |writer| nest.levels.shared_depth(home, loops.innermost(memory.block(writer)));
            depth = after.into_iter().chain(before).map(shared).fold(depth, usize::max);
        }
        depth
    }

    /// Every access of the loop that may touch the location, in order, if `accepts` all of them.
    /// Only those that do not touch it count against the limit.
    pub fn users_of(
        &mut self,
        function: &Function,
        memory: &MemorySsa,
        l: Loop,
        location: &MemoryLocation,
        mut accepts: impl FnMut(Access) -> bool,
    ) -> Option<Vec<Access>> {
        let tables = &*self.tables.get_or_insert_with(|| Tables::new(function, memory, self.loops));
        let (location, range) = (tables.across(l, location), tables.range(self.loops, l));
        let mut numbers = Vec::new();
        self.meter.renew(self.limit);
        for class in tables.classes.look_up(memory.aliases(), &location) {
            for (sets, touch) in [(&tables.writers, Touch::Write), (&tables.readers, Touch::Read)] {
                for number in sets.get(class).into_iter().flat_map(|set| set.range(range.clone())) {
                    let access = tables.accesses[number as usize];
                    if memory.touches(function, access, &location, touch) {
                        numbers.push(accepts(access).then_some(number)?);
                    } else if !self.meter.spend(1) {
                        return None;
                    }
                }
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        Some(numbers.into_iter().map(|number| tables.accesses[number as usize]).collect())
    }
}
