//! The pass `loop-unroll`: a loop that asks for it, and has a constant count or a small bound, is unrolled in full.
//!
//! A round unrolls loops that do not overlap, inner ones first, each at a cost in proportion to its copies. Copies are
//! folded as they are made, so an inner loop whose count depended on an outer counter has a constant one in the next
//! round. Analyses are built once a round, and never per loop.

mod copy;
mod nested_counts;
mod region;

use crate::analysis::scev::{self, CountedExit, MaxValues, ScalarEvolution};
use crate::analysis::{Dominators, Loop, Loops};
use crate::edit::loop_closing::{DEFAULT_SEARCH_LIMIT, close_loops};
use crate::edit::{Escapes, records, switches, unreachable};
use crate::{Functions, Job, OptionSpec, Pass, Scope, Uses, system};
use copy::Copier;
use kernmill_engine::{Function, IdSet, MAX_INSTRUCTIONS, Meter};
use nested_counts::may_become_counted;
use region::{Obstacle, Region, Surveyor};

const MAX_SIZE: OptionSpec = OptionSpec::number("max-size", 32_768);
const PARTIAL_NESTS: OptionSpec = OptionSpec::switch("partial-nests", false);

pub const PASS: Pass = Pass {
    name: "loop-unroll",
    summary: "Unroll in full the loops that ask for it and have a constant count or a small bound",
    options: &[MAX_SIZE, PARTIAL_NESTS, scev::MAX_VALUES],
    scope: Scope::Function,
    system: || system(unroll_loops),
};

/// A nest loses a level each round.
const MOST_ROUNDS: usize = 16;
/// Where only a bound is known, each copy keeps its test and the later ones may never run.
const MOST_BOUNDED_TRIPS: u64 = 16;
/// All the copies in one function may have this many times its instructions, and as many as two loops may besides.
const GROWTH: usize = 32;
/// More would soon take a module past the ids that SPIR-V has. A `max-size` above the default raises it.
const MOST_GROWTH: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Rules {
    /// The most instructions in all the copies of one loop.
    max_size: usize,
    /// Whether a loop is unrolled around one that asks for it too but stays, as one with a specializable count does.
    /// That multiplies the loops, where leaving the nest lets a later run or the driver unroll all of it.
    unrolls_partial_nests: bool,
}

/// A loop that will be unrolled.
struct Plan {
    l: Loop,
    region: Region,
    counted: CountedExit,
}

fn unroll_loops(functions: Functions<(Uses<Dominators>, Uses<Loops>)>) {
    let (max_size, max_values) = (functions.options().number(MAX_SIZE.name), MaxValues::of(functions.options()));
    let rules = Rules { max_size, unrolls_partial_nests: functions.options().switch(PARTIAL_NESTS.name) };
    functions.for_each(|function, (mut dominators, mut loops), job| {
        // A tile has its share of what the whole function may grow by.
        let whole = function.size_of_whole().unwrap_or(function.inst_count()).max(1);
        let share = (function.inst_count() as u64 * MOST_GROWTH as u64 / whole as u64) as usize;
        let growth = (function.inst_count() * GROWTH).min(share).saturating_add(max_size.saturating_mul(2));
        let mut budget = job.meter.with_budget(growth.min(MAX_INSTRUCTIONS / 4));
        let mut rounds = job.meter.rounds(MOST_ROUNDS);
        loop {
            job.work(function.block_count());
            if !function.blocks().any(|block| function.loop_hints(block, [block]).mentions_unrolling())
                || rounds.next().is_none()
            {
                return;
            }
            let dominators = dominators.get(function, job.tuning);
            let loops = loops.get(function, dominators);
            let mut scev = ScalarEvolution::new(function, dominators, loops, max_values, job);
            let (plans, too_large) = choose(&mut scev, rules, &mut budget, job);
            if !unroll(function, dominators, loops, &plans, job) {
                return job.count("too-large", too_large);
            }
        }
    });
}

/// The plans in preorder, and how many loops only their size kept out.
fn choose(scev: &mut ScalarEvolution<'_>, rules: Rules, budget: &mut Meter, job: &Job) -> (Vec<Plan>, usize) {
    let (function, loops) = (scev.function(), scev.loops());
    let hinted: IdSet<Loop> = loops.all().filter(|&l| asks_for_full_unrolling(scev, l)).collect();
    let mut surveyor = Surveyor::new(function, scev.dominators(), loops, &job.meter);
    // A loop waits for a later round if one inside it is unrolled in this one, or for good if one inside is stuck.
    let (mut plans, mut too_large, mut waiting) = (Vec::new(), 0, IdSet::<Loop>::default());
    for l in loops.all().rev() {
        let is_due = hinted.contains(l) && !waiting.contains(l);
        let holds_up_parent = match is_due.then(|| last_exit(scev, l)) {
            None => waiting.contains(l),
            Some(None) => !rules.unrolls_partial_nests && !may_become_counted(function, loops, l, &hinted),
            Some(Some(counted)) => {
                let copies = usize::try_from(counted.count).unwrap_or(usize::MAX).saturating_add(1);
                let region = surveyor.claim(l, copies, rules.max_size, budget);
                too_large += usize::from(matches!(region, Err(Obstacle::Size)));
                let is_planned = region.is_ok();
                plans.extend(region.ok().map(|region| Plan { l, region, counted }));
                is_planned || !rules.unrolls_partial_nests
            }
        };
        if let Some(parent) = loops.parent(l).filter(|_| holds_up_parent) {
            waiting.insert(parent);
        }
    }
    plans.reverse();
    (plans, too_large)
}

/// A factor asks for it too, if it covers every trip.
fn asks_for_full_unrolling(scev: &mut ScalarEvolution<'_>, l: Loop) -> bool {
    let (function, loops) = (scev.function(), scev.loops());
    let hints = function.loop_hints(loops.header(l), loops.latches(function, l));
    let is_covered = |CountedExit { exit, count, .. }| {
        let tests_last = loops.latches(function, l).any(|latch| latch == exit.from);
        count.saturating_add(tests_last.into()) <= hints.unroll_factor.into()
    };
    hints.mentions_unrolling() && (hints.asks_to_unroll || last_exit(scev, l).is_some_and(is_covered))
}

/// The exit that the last copy takes.
fn last_exit(scev: &mut ScalarEvolution<'_>, l: Loop) -> Option<CountedExit> {
    let counts = scev.counts(l);
    counts.counted_exit.or(counts.bounding_exit.filter(|bound| bound.count <= MOST_BOUNDED_TRIPS))
}

/// Tells whether any loop was unrolled.
fn unroll(function: &mut Function, dominators: &Dominators, loops: &Loops, plans: &[Plan], job: &mut Job) -> bool {
    // Values that leave by several ways need phis wherever those ways meet.
    let branching: IdSet<Loop> =
        plans.iter().filter(|plan| plan.region.only_target().is_none()).map(|plan| plan.l).collect();
    if branching.count() > 0 {
        close_loops(function, dominators, loops, |l| branching.contains(l), DEFAULT_SEARCH_LIMIT, job);
    }
    let (mut copier, mut escapes, mut unrolled) = (Copier::new(&job.meter), Escapes::default(), 0);
    for Plan { region, counted, .. } in plans {
        let mut escaping = region.escaping(function, &mut escapes);
        if !escaping.is_empty() && region.dedicate_exit(function) {
            // What the exits gave to phis now passes through the new block, and so escapes too.
            escaping = region.escaping(function, &mut escapes);
        }
        if escaping.is_empty() || region.only_target().is_some() {
            records::shed_excess(function, &region.blocks, job);
            copier.unroll(function, region, *counted, &escaping);
            unrolled += 1;
        }
    }
    if unrolled > 0 {
        unreachable::prune(function);
        switches::make_portable(function, job);
    }
    job.count("unrolled-loops", unrolled);
    unrolled > 0
}
