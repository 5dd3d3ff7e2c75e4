//! Taking one large function through a stage in tiles.
//!
//! All pieces go through the stage's passes in parallel. Then they exchange what they have learned across the seams, and
//! those with news go again. If that does not come to rest, the joined function goes through the stage as a whole.

use super::components::{Body, Unit};
use super::worker::Outcome;
use super::{Analyses, Failure, Job, PassStats, Settings, Step, blaming, catching, checks, table};
use crate::tiles::{self, Piece, Plan, Tiling};
use crate::transform::{adce, legalize, sroa};
use kernmill_engine::{Counters, Function};
use std::ops::Range;
use std::time::{Duration, Instant};

/// News travels one seam in a round.
const MOST_ROUNDS: usize = 16;

/// Whether the stage would try to cut the function.
pub(super) fn is_worth_cutting(stage: &[Step], function: &Function) -> bool {
    stage.len() > 1 && stage[0].is(&tiles::PASS) && function.inst_count() / 2 >= tile_size(stage)
}

fn tile_size(stage: &[Step]) -> usize {
    stage[0].options.number(tiles::SIZE.name)
}

/// `run` takes one function through some of the pipeline's steps.
pub(super) fn run_in_tiles(
    mut unit: Unit,
    pipeline: &[Step],
    steps: Range<usize>,
    settings: Settings,
    run: &(dyn Fn(Range<usize>, Unit) -> Outcome + Sync),
) -> Outcome {
    let stage = &pipeline[steps.clone()];
    let instructions = unit.body.function.inst_count();
    let blank = |step: &Step| PassStats {
        name: step.name(),
        time: Duration::ZERO,
        instructions,
        counters: Counters::default(),
        log: String::new(),
    };
    let mut job = Job::new(settings.tuning);
    job.verifies = settings.verifies_each;
    let stats = stage.iter().map(blank).collect();
    let mut runner =
        Runner { stage, first_step: steps.start, run, job, stats, own_time: Instant::now(), has_run: false };

    let Unit { body, analyses } = &mut unit;
    let work = || blaming(&mut body.function, |function| runner.optimize(function, analyses));
    let failure = catching(Some(tiles::PASS.name), work).flatten().err();
    runner.stop_clock();
    let Runner { mut stats, job, .. } = runner;
    stats[0].counters = job.counters();
    if let Some(last) = stats.last_mut() {
        last.instructions = body.function.inst_count();
    }
    unit.analyses = Analyses::default();
    Outcome { units: vec![unit], stats, failure }
}

/// What is left to do once the tiles are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    Nothing,
    DeadCycles,
    /// Variables that the tiles could not promote have become values.
    NewValues,
    Anything,
}

struct Runner<'a> {
    /// `tile`, and the steps that follow it.
    stage: &'a [Step],
    first_step: usize,
    run: &'a (dyn Fn(Range<usize>, Unit) -> Outcome + Sync),
    /// That of `tile` itself.
    job: Job,
    stats: Vec<PassStats>,
    /// Since when no other step has run.
    own_time: Instant,
    /// The first run gives the sizes that `--stats` shows.
    has_run: bool,
}

impl Runner<'_> {
    fn optimize(&mut self, function: &mut Function, analyses: &mut Analyses) -> Result<(), Failure> {
        let all_steps = 1..self.stage.len();
        let Some(plan) = self.plan(function, analyses) else {
            return self.run_whole(function, std::mem::take(analyses), all_steps);
        };
        *analyses = Analyses::default();
        let mut rest = self.run_tiled(function, plan, analyses)?;
        if rest == Rest::NewValues
            && let Some(plan) = self.plan(function, analyses)
        {
            rest = self.run_tiled(function, plan, analyses)?;
        }
        let steps = match (rest, self.stage.iter().rposition(|step| step.is(&adce::PASS))) {
            (Rest::Nothing, _) | (Rest::DeadCycles, None) => return Ok(()),
            (Rest::DeadCycles, Some(step)) => step..step + 1,
            (Rest::NewValues | Rest::Anything, _) => all_steps,
        };
        self.job.count("steps-on-the-whole", steps.len());
        self.run_whole(function, std::mem::take(analyses), steps)
    }

    fn run_tiled(&mut self, function: &mut Function, plan: Plan, analyses: &mut Analyses) -> Result<Rest, Failure> {
        let (size, lends_variables) = (function.inst_count(), plan.lends_variables(function));
        let mut tiling = tiles::cut(function, &plan, &mut self.job, |tile, job| {
            promote(&mut tile.function, &mut tile.analyses, job);
        });
        // The pieces need the memory.
        drop(plan);
        function.succeed(function.stub());

        // Constants in the skeleton reach the tiles before these run, and tiles that they cut off never do.
        tiles::exchange(&mut tiling, self.job.tuning);
        let Piece { function: skeleton, analyses: skeleton_analyses, .. } = &mut tiling.skeleton;
        table::simplify(skeleton, skeleton_analyses, &mut self.job);
        tiles::exchange(&mut tiling, self.job.tuning);
        self.audit_pieces(&tiling)?;
        let is_at_rest = self.run_rounds(&mut tiling, size)?;

        let may_have_dead_cycles = is_at_rest && tiles::may_have_dead_cycles(&tiling, self.job.tuning);
        let (joined, has_dead_ends) = tiles::join(tiling, &mut self.job);
        function.succeed(*joined);
        self.audit(function)?;
        Ok(if !is_at_rest || has_dead_ends {
            Rest::Anything
        } else if lends_variables && tiles::may_split_variables(function) && promote(function, analyses, &mut self.job)
        {
            Rest::NewValues
        } else if may_have_dead_cycles {
            Rest::DeadCycles
        } else {
            Rest::Nothing
        })
    }

    /// A function that is not legal stays whole, so that legalization never depends on where a cut fell.
    fn plan(&mut self, function: &mut Function, analyses: &mut Analyses) -> Option<Plan> {
        let (size, job) = (tile_size(self.stage), &mut self.job);
        if legalize::is_legal(function, job) {
            let plan = Plan::new(function, size, job.tuning)?;
            if !plan.wants_promotion && !plan.has_wide_seams {
                return Some(plan);
            }
            tiles::ungroup_cases(function);
        }
        promote(function, analyses, job);
        let plan = legalize::is_legal(function, job).then(|| Plan::new(function, size, job.tuning))??;
        if plan.has_wide_seams {
            tiles::ungroup_cases(function);
            return None;
        }
        Some(plan)
    }

    /// Tells whether no piece has news left. Later rounds may together take as many instructions as the first.
    fn run_rounds(&mut self, tiling: &mut Tiling, size: usize) -> Result<bool, Failure> {
        let mut budget = size;
        for round in 0..MOST_ROUNDS {
            let pieces = tiling.tiles.iter_mut().flatten().chain([&mut tiling.skeleton]);
            let dirty: Vec<&mut Piece> = pieces.filter(|piece| piece.is_dirty).collect();
            if dirty.is_empty() {
                return Ok(true);
            }
            if round > 0 {
                let Some(left) = budget.checked_sub(dirty.iter().map(|it| it.function.inst_count()).sum()) else {
                    break;
                };
                budget = left;
                self.job.count("repeated-pieces", dirty.len());
            }
            self.run_pieces(dirty, 1..self.stage.len())?;
            tiles::exchange(tiling, self.job.tuning);
            self.audit_pieces(tiling)?;
        }
        Ok(false)
    }

    fn run_whole(&mut self, function: &mut Function, analyses: Analyses, steps: Range<usize>) -> Result<(), Failure> {
        let stub = function.stub();
        let mut whole = Piece::new(std::mem::replace(function, stub));
        whole.analyses = analyses;
        let verdict = self.run_pieces(vec![&mut whole], steps);
        *function = *whole.function;
        verdict
    }

    fn run_pieces(&mut self, pieces: Vec<&mut Piece>, steps: Range<usize>) -> Result<(), Failure> {
        self.stop_clock();
        let (run, in_pipeline) = (self.run, self.first_step + steps.start..self.first_step + steps.end);
        let jobs = pieces.into_iter().map(|piece| (piece.function.inst_count(), piece)).collect();
        let outcomes = self.job.tuning.map_largest_first(jobs, |piece| {
            let stub = Box::new(piece.function.stub());
            let function = std::mem::replace(&mut piece.function, stub);
            let body = Body { given: function.revision(), function, index: 0 };
            let mut outcome = run(in_pipeline.clone(), Unit { body, analyses: std::mem::take(&mut piece.analyses) });
            if let Some(unit) = outcome.units.pop() {
                (piece.function, piece.is_dirty) = (unit.body.function, false);
            }
            outcome
        });
        let outcome = Outcome::of_batches(outcomes, self.own_time.elapsed());
        self.own_time = Instant::now();
        let is_first = !std::mem::replace(&mut self.has_run, true);
        for (sum, part) in self.stats[steps].iter_mut().zip(outcome.stats) {
            sum.instructions = if is_first { part.instructions } else { sum.instructions };
            sum.add_effort(&part);
        }
        outcome.failure.map_or(Ok(()), Err)
    }

    fn stop_clock(&mut self) {
        self.stats[0].time += std::mem::replace(&mut self.own_time, Instant::now()).elapsed();
    }

    fn audit_pieces(&self, tiling: &Tiling) -> Result<(), Failure> {
        if !self.job.verifies {
            return Ok(());
        }
        let skeleton = &tiling.skeleton.function;
        tiling.tiles.iter().flatten().try_for_each(|tile| self.audit(&tile.function))?;
        checks::audit(tiles::PASS.name, skeleton, self.job.tuning, || tiles::verify_seams(tiling))
    }

    fn audit(&self, function: &Function) -> Result<(), Failure> {
        if self.job.verifies { checks::audit(tiles::PASS.name, function, self.job.tuning, || Ok(())) } else { Ok(()) }
    }
}

/// Tells whether any variable was split or promoted.
fn promote(function: &mut Function, analyses: &mut Analyses, job: &mut Job) -> bool {
    let before = function.revision();
    sroa::split_and_promote(function, &mut analyses.dominators, job);
    function.settle_with(job.tuning);
    function.revision() != before
}
