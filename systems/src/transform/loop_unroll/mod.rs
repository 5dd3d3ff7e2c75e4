//! The pass `loop-unroll`: a loop that asks for it and has an exit with a constant count is unrolled in full.
//!
//! A round unrolls loops that do not overlap, inner ones first, each at a cost in proportion to its copies. Copies are
//! folded as they are made, so an inner loop whose count depended on an outer counter has a constant one in the next
//! round. Analyses are built once a round, and never per loop.

mod copy;
mod region;

use super::loop_deletion::Escapes;
use super::{lcssa, unreachable};
use crate::analysis::scev::{self, CountedExit, MaxValues, ScalarEvolution};
use crate::analysis::{Dominators, Loop, Loops};
use crate::{Functions, Job, OptionSpec, Pass, Uses, system};
use copy::Copier;
use kernmill_engine::{Budget, Function, IdSet, MAX_INSTRUCTIONS};
use region::{Obstacle, Region, Surveyor};

const MAX_SIZE: OptionSpec = OptionSpec::number("max-size", 32_768);

pub const PASS: Pass = Pass {
    name: "loop-unroll",
    summary: "Unroll in full the loops that ask for it and have a constant count",
    options: &[MAX_SIZE, scev::MAX_VALUES],
    system: || system(unroll_loops),
};

/// A nest loses a level each round.
const MOST_ROUNDS: usize = 16;
/// All the copies in one function may have this many times its instructions, and as many as two loops may besides.
const GROWTH: usize = 32;
/// More would soon take a module past the ids that SPIR-V has. A `max-size` above the default raises it.
const MOST_GROWTH: usize = 1 << 21;

/// A loop that will be unrolled.
struct Plan {
    l: Loop,
    region: Region,
    counted: CountedExit,
}

fn unroll_loops(functions: Functions<(Uses<Dominators>, Uses<Loops>)>) {
    let (max_size, max_values) = (functions.options().number(MAX_SIZE.name), MaxValues::of(functions.options()));
    functions.for_each(|function, (mut dominators, mut loops), job| {
        let growth = (function.inst_count() * GROWTH).min(MOST_GROWTH).saturating_add(max_size.saturating_mul(2));
        let mut budget = job.tuning.budget(growth.min(MAX_INSTRUCTIONS / 4));
        for round in 0.. {
            job.work(function.block_count());
            if !function.blocks().any(|block| function.loop_hints(block, [block]).asks_to_unroll) {
                return;
            }
            if round == MOST_ROUNDS {
                return job.count("out-of-rounds", 1);
            }
            let dominators = dominators.get(function, job.tuning);
            let loops = loops.get(function, dominators);
            let mut scev = ScalarEvolution::new(function, dominators, loops, max_values, job.tuning);
            let (plans, too_large) = choose(&mut scev, max_size, &mut budget, job);
            scev.finish(job);
            if !unroll(function, dominators, loops, &plans, job) {
                return job.count("too-large", too_large);
            }
        }
    });
}

/// The plans in preorder, and how many loops only their size kept out.
fn choose(scev: &mut ScalarEvolution<'_>, max_size: usize, budget: &mut Budget, job: &mut Job) -> (Vec<Plan>, usize) {
    let (function, loops) = (scev.function(), scev.loops());
    let mut surveyor = Surveyor::new(function, scev.dominators(), loops, job.tuning);
    let max_fan = function.pool.target().max_fan;
    let (mut plans, mut too_large, mut waiting) = (Vec::new(), 0, IdSet::<Loop>::default());
    for l in loops.all().rev() {
        let hints = function.loop_hints(loops.header(l), loops.latches(function, l));
        if !waiting.contains(l)
            && hints.asks_to_unroll
            && !hints.forbids_unrolling
            && let Some(counted) = scev.counts(l).counted_exit
        {
            let copies = usize::try_from(counted.count).unwrap_or(usize::MAX).saturating_add(1);
            match surveyor.survey(l, max_size / copies) {
                Ok(region) if region.exits.len() * copies <= max_fan && budget.spend(region.size * copies) => {
                    surveyor.claim(&region);
                    plans.push(Plan { l, region, counted });
                    waiting.insert(l);
                }
                Ok(_) | Err(Obstacle::Size) => too_large += 1,
                Err(Obstacle::Shape) => {}
            }
        }
        if let Some(parent) = loops.parent(l).filter(|_| waiting.contains(l)) {
            waiting.insert(parent);
        }
    }
    job.work(surveyor.steps);
    plans.reverse();
    (plans, too_large)
}

/// Tells whether any loop was unrolled.
fn unroll(function: &mut Function, dominators: &Dominators, loops: &Loops, plans: &[Plan], job: &mut Job) -> bool {
    // Values that leave by several ways need phis wherever those ways meet.
    let branching: IdSet<Loop> =
        plans.iter().filter(|plan| plan.region.only_target().is_none()).map(|plan| plan.l).collect();
    if branching.count() > 0 {
        lcssa::close_loops(function, dominators, loops, |l| branching.contains(l), job);
    }
    let (mut copier, mut escapes, mut unrolled) = (Copier::default(), Escapes::default(), 0);
    for Plan { region, counted, .. } in plans {
        let escaping = region.escaping(function, &mut escapes);
        if escaping.is_empty() || region.only_target().is_some() {
            copier.unroll(function, region, *counted, &escaping);
            unrolled += 1;
        }
    }
    if unrolled > 0 {
        unreachable::prune(function);
    }
    job.work(copier.steps);
    job.count("unrolled-loops", unrolled);
    unrolled > 0
}
