//! Taking a module through the stages of a pipeline.
//!
//! Passes that change each function on its own take a batch of functions through all of them before the next batch. So a
//! function stays in the cache from one pass to the next, its analyses are soon freed, and no pass waits for another.

use super::components::{Body, Unit};
use super::worker::{Outcome, Worker};
use super::{Analyses, Failure, PassStats, Pipeline, Scope, Settings, Step, catching, checks, table, tiling};
use crate::tiles;
use kernmill_engine::{Function, Module, Shared};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Runs one pipeline on any number of modules, one after another.
pub struct Optimizer {
    steps: Arc<[Step]>,
    settings: Settings,
    /// One is made whenever a batch finds none.
    idle_workers: Mutex<Vec<Worker>>,
}

impl Optimizer {
    /// About the instructions in a batch.
    const BATCH: usize = 4096;

    pub fn new(pipeline: &Pipeline, settings: Settings) -> Self {
        Self { steps: pipeline.0.as_slice().into(), settings, idle_workers: Mutex::default() }
    }

    /// Leaves the module verified, settled and with its pools merged, ready to be written.
    pub fn run(&mut self, module: &mut Module) -> Result<Vec<PassStats>, Failure> {
        if self.steps.is_empty() && !self.settings.verifies_each {
            return Ok(Vec::new());
        }
        let unit = |(index, function): (usize, Function)| Unit {
            body: Body { given: function.revision(), function: Box::new(function), index },
            analyses: Analyses::default(),
        };
        let mut units = module.functions.drain(..).enumerate().map(unit).collect();
        let result = self.run_stages(&mut units, &mut module.shared);
        module.functions.extend(units.into_iter().map(|unit| *unit.body.function));
        if !matches!(result, Err(Failure::Internal(_))) {
            module.merge_pools(self.settings.tuning);
        }
        result
    }

    fn run_stages(&self, units: &mut Vec<Unit>, shared: &mut Shared) -> Result<Vec<PassStats>, Failure> {
        self.check_each(units, |unit| checks::admit(unit, self.settings, !self.steps.is_empty()))?;
        let mut stats = Vec::with_capacity(self.steps.len());
        while stats.len() < self.steps.len() {
            let stage = next_stage(&self.steps[stats.len()..]);
            // Each tile gets a copy of what its function has interned, which should be little.
            if units
                .iter()
                .map(|unit| &unit.body.function)
                .any(|function| tiling::is_worth_cutting(stage, function) && function.pool.has_local_entries())
            {
                let functions = units.iter_mut().map(|unit| &mut *unit.body.function).collect();
                shared.edit_pool(functions, self.settings.tuning, |_| {});
            }
            let (steps, given) = (stats.len()..stats.len() + stage.len(), std::mem::take(units));
            let outcome = match stage[0].pass.scope {
                Scope::Function => self.run_in_batches(steps, given),
                Scope::Module => self.with_worker(|worker| worker.run_on_module(steps, given, shared)),
            };
            *units = outcome.units;
            if let Some(failure) = outcome.failure {
                return Err(failure);
            }
            stats.extend(outcome.stats);
        }
        self.check_each(units, |unit| checks::release(unit, self.settings.tuning))?;
        Ok(stats)
    }

    /// Of several failures, that of the first function counts.
    fn check_each(
        &self,
        units: &mut [Unit],
        check: impl Fn(&mut Unit) -> Result<(), Failure> + Sync,
    ) -> Result<(), Failure> {
        let size = units.iter().map(|unit| unit.body.function.inst_count()).sum();
        let verdicts =
            self.settings.tuning.map(size, units.iter_mut().collect(), |unit| catching(None, || check(unit))?);
        verdicts.into_iter().collect()
    }

    fn run_in_batches(&self, steps: Range<usize>, units: Vec<Unit>) -> Outcome {
        let (started, tuning) = (Instant::now(), self.settings.tuning);
        let is_large = |unit: &Unit| tiling::is_worth_cutting(&self.steps[steps.clone()], &unit.body.function);
        // A module without functions still has a report for each pass.
        let mut batches: Vec<(usize, Vec<Unit>)> = vec![(0, Vec::new())];
        for unit in units {
            let size = unit.body.function.inst_count();
            let may_share = |other: &Unit| !is_large(other) && !is_large(&unit);
            match batches.last_mut() {
                Some((so_far, batch))
                    if batch.first().is_none_or(|it| may_share(it) && *so_far + size <= tuning.piece(Self::BATCH)) =>
                {
                    *so_far += size;
                    batch.push(unit);
                }
                _ => batches.push((size, vec![unit])),
            }
        }
        let run_batch = |steps, batch| self.with_worker(|worker| worker.run_on_batch(steps, batch));
        let run_alone = |steps, unit| run_batch(steps, vec![unit]);
        let outcomes = tuning.map_largest_first(batches, |mut batch| match batch.pop_if(|unit| is_large(unit)) {
            Some(unit) => tiling::run_in_tiles(unit, &self.steps, steps.clone(), self.settings, &run_alone),
            None => run_batch(steps.clone(), batch),
        });
        Outcome::of_batches(outcomes, started.elapsed())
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

/// The first steps that have one scope. `tile` starts a stage, which lasts while the passes can work on tiles.
fn next_stage(steps: &[Step]) -> &[Step] {
    let (first, rest) = (&steps[0], &steps[1..]);
    let belongs = |step: &&Step| {
        if first.is(&tiles::PASS) {
            table::TILE_PASSES.iter().any(|pass| step.is(pass))
        } else {
            step.pass.scope == first.pass.scope && !step.is(&tiles::PASS)
        }
    };
    &steps[..1 + rest.iter().take_while(belongs).count()]
}
