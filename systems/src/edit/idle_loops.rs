//! Finding and removing idle loops: those that have no effect, are known to end, and lead to one place.
//!
//! A loop is known to end if it has a greatest count or must make progress, and so does each loop in it.

use super::{Escapes, unreachable};
use crate::analysis::scev::{MaxValues, ScalarEvolution};
use crate::analysis::{Dominators, Exit, Loop, Loops};
use crate::{Functions, Job, Uses};
use kernmill_engine::{Block, Column, Function, Id, Inst, Meter, Value};

/// Removing a loop can free those around and before it, so the search is repeated this often at most.
const MOST_ROUNDS: usize = 4;

/// How many operands after a loop are looked at before the loop is.
const OPERANDS_AFTER_EXIT: usize = 32;

/// Runs a round on each function that has loops, and again while that tells that another may find more.
pub(crate) fn in_rounds(
    functions: Functions<(Uses<Dominators>, Uses<Loops>)>,
    round: impl Fn(&mut Function, &Dominators, &Loops, MaxValues, &mut Job) -> bool,
) {
    let max_values = MaxValues::of(functions.options());
    functions.for_each(|function, (mut dominators, mut loops), job| {
        for _ in job.meter.rounds(MOST_ROUNDS) {
            if function.block_count() == 1 {
                return;
            }
            let dominators = dominators.get(function, job.tuning);
            let loops = loops.get(function, dominators);
            if loops.is_empty() || !round(function, dominators, loops, max_values, job) {
                return;
            }
        }
    });
}

/// A loop that has no effect and ends, and all of whose exits are like this one.
#[derive(Clone, Copy)]
pub(crate) struct IdleLoop {
    pub l: Loop,
    exit: Exit,
}

pub(crate) struct IdleLoops<T> {
    /// In preorder. None is inside another.
    pub loops: Vec<(IdleLoop, T)>,
    /// The results that alone keep some loop alive, each with the number of its uses.
    live_outs: Vec<(Inst, usize)>,
    /// Whether one of `loops` is inside a loop.
    has_inner_loops: bool,
}

/// `replace` gets the values that a loop gives to the rest of the function, and says how to do without them.
pub(crate) fn find_idle_loops<T>(
    scev: &mut ScalarEvolution<'_>,
    job: &mut Job,
    mut replace: impl FnMut(&mut ScalarEvolution<'_>, Loop, &[Inst]) -> Option<T>,
) -> IdleLoops<T> {
    let (function, loops) = (scev.function(), scev.loops());
    let mut search = Search::new(function, loops, &job.meter);
    let mut found = IdleLoops { loops: Vec::new(), live_outs: Vec::new(), has_inner_loops: false };
    let mut next = 0;
    while next < loops.len() {
        let l = Loop::new(next);
        next += 1;
        let Some((exit, size)) = search.candidate(function, loops, l) else { continue };
        let mut attempt = |escaping: Vec<Inst>| {
            let replacement = replace(scev, l, &escaping);
            if replacement.is_none() {
                found.live_outs.extend(escaping.iter().map(|&inst| (inst, function.use_count(inst))));
            }
            replacement
        };
        // Most loops stay for a value that is used right after them, which spares searching a large one.
        if size > job.tuning.piece(OPERANDS_AFTER_EXIT) && attempt(used_on_exit(function, loops, l, exit)).is_none() {
            continue;
        }
        let Some(replacement) = search.escaping(function, loops.blocks(l), size).and_then(attempt) else { continue };
        if loops.nest(l).map(Loop::new).all(|l| scev.must_progress(l) || scev.counts(l).constant_max.is_some()) {
            found.loops.push((IdleLoop { l, exit }, replacement));
            found.has_inner_loops |= loops.parent(l).is_some();
            next = loops.nest(l).end;
        }
    }
    job.work(function.block_count());
    found
}

struct Search {
    /// The instructions of each loop and those in it, or `None` if one of them must run.
    idle_sizes: Column<Loop, Option<usize>>,
    escapes: Escapes,
    /// Each loop of a nest is searched with all that is in it.
    meter: Meter,
}

impl Search {
    fn new(function: &Function, loops: &Loops, meter: &Meter) -> Self {
        let mut idle_sizes = Column::filled(loops.len(), Some(0));
        for l in loops.all().rev() {
            let own: Option<usize> = loops.own_blocks(l).iter().map(|&block| idle_size(function, block)).sum();
            idle_sizes[l] = match (idle_sizes[l], own) {
                (Some(inner), Some(own)) if loops.is_reducible(l) => Some(inner + own),
                _ => None,
            };
            if let Some(parent) = loops.parent(l) {
                idle_sizes[parent] = idle_sizes[parent].zip(idle_sizes[l]).map(|(others, size)| others + size);
            }
        }
        Self { idle_sizes, escapes: Escapes::default(), meter: meter.with_budget(16 * function.inst_count()) }
    }

    /// The exit and the size of a loop that only its results could be keeping.
    fn candidate(&mut self, function: &Function, loops: &Loops, l: Loop) -> Option<(Exit, usize)> {
        let size = self.idle_sizes[l]?;
        let (&exit, others) = loops.exits(l)?.split_first()?;
        let values_on = |exit: &Exit| function.phi_values(exit.from, exit.index as usize);
        if self.meter.ran_out() {
            return None;
        }
        let values = values_on(&exit);
        if !self.meter.spend((others.len() + 1) * (values.len() + 1)) {
            return None;
        }
        // Blocks between an exit and the merge may need the construct to break from.
        let merges_there = function.construct(loops.header(l)).is_none_or(|construct| construct.merge() == exit.to);
        let is_alike = |other: &Exit| other.to == exit.to && values_on(other) == values;
        (merges_there && others.iter().all(is_alike)).then_some((exit, size))
    }

    fn escaping(&mut self, function: &Function, blocks: &[Block], size: usize) -> Option<Vec<Inst>> {
        self.meter.spend(size).then(|| self.escapes.find(function, blocks, &[]))
    }
}

/// The values of the loop among the first operands after it.
fn used_on_exit(function: &Function, loops: &Loops, l: Loop, exit: Exit) -> Vec<Inst> {
    let operands = function
        .insts(exit.to)
        .take(OPERANDS_AFTER_EXIT)
        .flat_map(|inst| function.operands(inst))
        .take(OPERANDS_AFTER_EXIT);
    operands.filter_map(Value::as_inst).filter(|&used| loops.contains(l, function.block_of(used))).collect()
}

/// How many instructions the block has, unless one of them must run.
fn idle_size(function: &Function, block: Block) -> Option<usize> {
    if function.is_address_taken(block) || !function.op(function.terminator(block)).is_plain_branch() {
        return None;
    }
    let mut size = 0;
    for inst in function.insts(block) {
        if function.is_observable(inst) || function.op(inst).is_pad() {
            return None;
        }
        size += 1;
    }
    Some(size)
}

impl IdleLoop {
    /// Leaves of the loop an empty header that jumps to the exit. Its other blocks can no longer be reached.
    pub fn remove(self, function: &mut Function, loops: &Loops) {
        let header = loops.header(self.l);
        let values = function.phi_values(self.exit.from, self.exit.index as usize);
        let location = function.location(function.terminator(header));
        function.set_construct(header, None);
        function.clear_block(header);
        let jump = function.jump(header, self.exit.to, &values);
        function.set_location(jump, location);
    }
}

impl<T> IdleLoops<T> {
    /// Sweeps up after the loops were removed, and tells whether another round may find more.
    pub fn finish(&self, function: &mut Function, job: &mut Job) -> bool {
        if self.loops.is_empty() {
            return false;
        }
        unreachable::prune(function);
        job.count("deleted-loops", self.loops.len());
        let is_released = |&(inst, uses): &(Inst, usize)| function.use_count(inst) < uses;
        self.live_outs.iter().any(|held| self.has_inner_loops || is_released(held))
    }
}
