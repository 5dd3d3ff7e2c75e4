//! Taking a module through the stages of a pipeline.
//!
//! Passes that change each function on its own take a batch of functions through all of them before the next batch. So a
//! function stays in the cache from one pass to the next, its analyses are soon freed, and no pass waits for another.

use crate::analysis::Cached;
use crate::context::{Body, Rank};
use crate::stage::{Outcome, Stage, Unit, Worker};
use crate::verify::release_debug_records;
use crate::{PassStats, Pipeline, Scope, Step};
use kernmill_engine::{Fault, Module, Tuning};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub tuning: Tuning,
    /// After every pass, verify each function, and compare each fresh analysis with a recomputed one.
    pub verifies_each: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The function with that index was not valid to begin with, and is unchanged.
    #[error("{fault}")]
    Input { function: usize, fault: Fault },
    /// A pass refused the module, or under `verifies_each` left it broken.
    #[error("{pass}: {message}")]
    Pass { pass: &'static str, message: String },
}

/// Runs one pipeline on any number of modules, one after another.
pub struct Optimizer {
    steps: Arc<[Step]>,
    settings: Settings,
    stages: Vec<Stage>,
    /// One is made whenever a batch finds none.
    idle_workers: Mutex<Vec<Worker>>,
}

impl Optimizer {
    /// About the instructions in a batch.
    const BATCH: usize = 4096;

    pub fn new(pipeline: &Pipeline, settings: Settings) -> Self {
        let has_work = !pipeline.0.is_empty() || settings.verifies_each;
        let stages = if has_work { Stage::cut(&pipeline.0) } else { Vec::new() };
        Self { steps: pipeline.0.as_slice().into(), settings, stages, idle_workers: Mutex::default() }
    }

    /// Leaves the module settled and with its pools merged, ready to be written.
    pub fn run(&mut self, module: &mut Module) -> Result<Vec<PassStats>, Failure> {
        if self.stages.is_empty() {
            return Ok(Vec::new());
        }
        let unit =
            |(rank, function)| Unit { rank: Rank(rank), body: Body(Box::new(function)), dominators: Cached::default() };
        let units = module.functions.drain(..).enumerate().map(unit).collect();
        let mut all = Outcome { units, stats: Vec::new(), failure: None };
        for stage in &self.stages {
            let Outcome { units, stats, failure } = match stage.scope {
                Scope::Function => self.run_in_batches(stage, all.units),
                Scope::Module => self.with_worker(|worker| worker.run_on_module(stage, all.units, &mut module.shared)),
            };
            (all.units, all.failure) = (units, failure);
            all.stats.extend(stats);
            if all.failure.is_some() {
                break;
            }
        }
        if all.failure.is_none() {
            release_debug_records(&mut all.units, self.settings.tuning);
        }
        module.functions.extend(all.units.into_iter().map(|unit| *unit.body.0));
        module.merge_pools(self.settings.tuning);
        all.failure.map_or(Ok(all.stats), Err)
    }

    fn run_in_batches(&self, stage: &Stage, units: Vec<Unit>) -> Outcome {
        let (started, tuning) = (Instant::now(), self.settings.tuning);
        // A module without functions still has a report for each pass.
        let mut batches = vec![(0, Vec::new())];
        for unit in units {
            let size = unit.body.0.inst_count();
            match batches.last_mut().filter(|(so_far, _)| *so_far == 0 || so_far + size <= tuning.piece(Self::BATCH)) {
                Some((so_far, batch)) => {
                    *so_far += size;
                    batch.push(unit);
                }
                None => batches.push((size, vec![unit])),
            }
        }
        let outcomes =
            tuning.map_largest_first(batches, |batch| self.with_worker(|worker| worker.run_on_batch(stage, batch)));
        join(outcomes, started.elapsed())
    }

    fn with_worker<R>(&self, job: impl FnOnce(&mut Worker) -> R) -> R {
        let idle = self.idle_workers().pop();
        let mut worker = idle.unwrap_or_else(|| Worker::new(self.steps.clone(), self.settings));
        let result = job(&mut worker);
        self.idle_workers().push(worker);
        result
    }

    fn idle_workers(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.idle_workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The outcome of all batches, which together took that long. Of several failures, that of the earliest step counts.
fn join(mut batches: Vec<Outcome>, wall_time: Duration) -> Outcome {
    let failed = batches.iter_mut().filter(|batch| batch.failure.is_some()).min_by_key(|batch| batch.stats.len());
    let mut all =
        Outcome { units: Vec::new(), stats: Vec::new(), failure: failed.and_then(|batch| batch.failure.take()) };
    for Outcome { units, stats, .. } in batches {
        all.units.extend(units);
        if all.stats.is_empty() {
            all.stats = stats;
            continue;
        }
        for (sum, part) in all.stats.iter_mut().zip(stats) {
            sum.time += part.time;
            sum.instructions += part.instructions;
            sum.counters.merge(&part.counters);
        }
    }
    let busy_time: Duration = all.stats.iter().map(|stats| stats.time).sum();
    if busy_time > wall_time {
        all.stats.iter_mut().for_each(|stats| stats.time = stats.time.mul_f64(wall_time.div_duration_f64(busy_time)));
    }
    all
}
