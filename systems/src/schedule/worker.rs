//! The world in which one thread runs a stage: a stretch of the pipeline whose passes have one scope.

use super::components::{Body, Caches, IdleSteps, Repetition, Unit};
use super::params::{Current, Simplify, Units};
use super::{Analyses, Failure, Job, Pass, Scope, Settings, Step, catching, checks, table};
use bevy_ecs::prelude::*;
use bevy_ecs::system::BoxedSystem;
use kernmill_engine::{Counters, Shared};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone, Debug)]
pub struct PassStats {
    pub name: &'static str,
    /// Its share of the wall time, since passes on different functions run side by side.
    pub time: Duration,
    /// In the whole module afterwards.
    pub instructions: usize,
    pub counters: Counters,
    /// The edits, if `Step::logged_function` asked for them.
    pub log: String,
}

impl PassStats {
    /// Adds all but the size.
    pub(super) fn add_effort(&mut self, other: &Self) {
        self.time += other.time;
        self.counters.merge(&other.counters);
        self.log += &other.log;
    }
}

/// What a stage made of some functions.
#[derive(Default)]
pub(super) struct Outcome {
    pub units: Vec<Unit>,
    /// Of the steps that ran.
    pub stats: Vec<PassStats>,
    pub failure: Option<Failure>,
}

impl Outcome {
    /// The outcome of batches that together took that long. Of several failures, that of the earliest step counts.
    pub fn of_batches(mut batches: Vec<Self>, wall_time: Duration) -> Self {
        let failed = batches.iter_mut().filter(|batch| batch.failure.is_some()).min_by_key(|batch| batch.stats.len());
        let mut all = Self { failure: failed.and_then(|batch| batch.failure.take()), ..Self::default() };
        for Self { units, stats, .. } in batches {
            all.units.extend(units);
            if all.stats.is_empty() {
                all.stats = stats;
                continue;
            }
            for (sum, part) in all.stats.iter_mut().zip(stats) {
                sum.instructions += part.instructions;
                sum.add_effort(&part);
            }
        }
        let busy_time: Duration = all.stats.iter().map(|stats| stats.time).sum();
        if busy_time > wall_time {
            let share = wall_time.div_duration_f64(busy_time);
            all.stats.iter_mut().for_each(|stats| stats.time = stats.time.mul_f64(share));
        }
        all
    }
}

/// A world with the systems of the passes that it has run. It holds no function between stages.
pub(super) struct Worker {
    world: World,
    systems: Vec<(&'static Pass, BoxedSystem)>,
    steps: Arc<[Step]>,
    settings: Settings,
}

impl Worker {
    pub fn new(steps: Arc<[Step]>, settings: Settings) -> Self {
        let mut world = World::new();
        let (job, log, batch) = Default::default();
        world.insert_resource(Current { steps: steps.clone(), index: 0, job, log, batch });
        world.insert_resource(Simplify(table::simplify));
        Self { world, systems: Vec::new(), steps, settings }
    }

    /// Each function is an entity while the stage runs.
    pub fn run_on_batch(&mut self, steps: Range<usize>, units: Vec<Unit>) -> Outcome {
        let batch = self.world.spawn_batch(units.into_iter().map(|unit| (unit, IdleSteps::default()))).collect();
        self.world.resource_mut::<Current>().batch = batch;
        let mut outcome = self.run_steps(steps.clone());
        self.repeat_on_request(steps, &mut outcome);
        // From the last, so that no row has to move. The analyses go now, or a module would hold all of them at once.
        while let Some(entity) = self.world.resource_mut::<Current>().batch.pop() {
            let mut entity = self.world.entity_mut(entity);
            outcome.units.extend(entity.take::<Body>().map(|body| Unit { body, analyses: Analyses::default() }));
            entity.despawn();
        }
        outcome.units.reverse();
        // Bevy logs every removal until it is told that a frame has ended.
        self.world.clear_trackers();
        outcome
    }

    /// Runs the stage again on the functions for which a pass asked that, until none does.
    fn repeat_on_request(&mut self, steps: Range<usize>, outcome: &mut Outcome) {
        const MOST_ROUNDS: usize = 32;
        for _ in 1..MOST_ROUNDS {
            let batch = std::mem::take(&mut self.world.resource_mut::<Current>().batch);
            let is_wanted = |entity: &Entity| {
                self.world
                    .get_mut::<Repetition>(*entity)
                    .is_some_and(|mut repetition| std::mem::take(&mut repetition.is_wanted))
            };
            let wanted: Vec<Entity> = batch.iter().copied().filter(is_wanted).collect();
            let is_over = wanted.is_empty() || outcome.failure.is_some();
            self.world.resource_mut::<Current>().batch = wanted;
            let round = (!is_over).then(|| self.run_steps(steps.clone()));
            self.world.resource_mut::<Current>().batch = batch;
            let Some(round) = round else { return };

            for (sum, part) in outcome.stats.iter_mut().zip(round.stats) {
                sum.add_effort(&part);
            }
            if let Some(last) = outcome.stats.last_mut() {
                last.instructions = self.instructions(Scope::Function);
            }
            outcome.failure = round.failure;
        }
    }

    pub fn run_on_module(&mut self, steps: Range<usize>, units: Vec<Unit>, shared: &mut Shared) -> Outcome {
        self.world.insert_resource(std::mem::take(shared));
        self.world.insert_resource(Units(units));
        let mut outcome = self.run_steps(steps);
        *shared = self.world.remove_resource().unwrap_or_default();
        outcome.units = self.world.remove_resource().map_or_else(Vec::new, |Units(units)| units);
        self.world.clear_trackers();
        outcome
    }

    fn run_steps(&mut self, steps: Range<usize>) -> Outcome {
        let mut outcome = Outcome::default();
        for index in steps {
            match self.run_step(index) {
                Ok(stats) => outcome.stats.push(stats),
                Err(failure) => {
                    outcome.failure = Some(failure);
                    break;
                }
            }
        }
        outcome
    }

    fn run_step(&mut self, index: usize) -> Result<PassStats, Failure> {
        let Step { pass, ref custom, .. } = self.steps[index];
        let (name, is_custom, started) = (self.steps[index].name(), custom.is_some(), Instant::now());
        let mut current = self.world.resource_mut::<Current>();
        current.index = index;
        current.job = Job::new(self.settings.tuning);
        current.job.verifies = self.settings.verifies_each;

        if is_custom {
            self.run_system(pass);
        } else {
            catching(Some(name), || self.run_system(pass))?;
        }

        let (time, current) = (started.elapsed(), self.world.resource_mut::<Current>().into_inner());
        if let Some((message, location)) = current.job.take_failure() {
            return Err(Failure::Pass { pass: name, message, location });
        }
        let (counters, log) = (current.job.counters(), std::mem::take(&mut current.log));
        if self.settings.verifies_each {
            catching(Some(name), || self.audit(name, pass.scope))??;
        }
        Ok(PassStats { name, time, instructions: self.instructions(pass.scope), counters, log })
    }

    fn run_system(&mut self, pass: &'static Pass) {
        let known = self.systems.iter().position(|&(other, _)| std::ptr::eq(other, pass));
        let at = known.unwrap_or_else(|| {
            let mut system = (pass.system)();
            system.initialize(&mut self.world);
            self.systems.push((pass, system));
            self.systems.len() - 1
        });
        self.systems[at].1.run((), &mut self.world).expect("a pass takes the parameter of its scope");
    }

    fn instructions(&self, scope: Scope) -> usize {
        let size = |body: &Body| body.function.inst_count();
        match scope {
            Scope::Module => self.world.resource::<Units>().0.iter().map(|unit| size(&unit.body)).sum(),
            Scope::Function => {
                let batch = &self.world.resource::<Current>().batch;
                batch.iter().filter_map(|&entity| self.world.get(entity)).map(size).sum()
            }
        }
    }

    fn audit(&mut self, pass: &str, scope: Scope) -> Result<(), Failure> {
        let tuning = self.settings.tuning;
        if scope == Scope::Module {
            for Unit { body, analyses } in &self.world.resource::<Units>().0 {
                checks::audit(pass, &body.function, tuning, || analyses.audit(&body.function))?;
            }
            return Ok(());
        }
        let mut query = self.world.query::<(&Body, Caches)>();
        for &entity in &self.world.resource::<Current>().batch {
            let (body, caches) = query.get(&self.world, entity).expect("a function has all listed components");
            checks::audit(pass, &body.function, tuning, || caches.audit(&body.function))?;
        }
        Ok(())
    }
}
