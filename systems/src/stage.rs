//! A stretch of the pipeline whose passes have one scope, and the world in which it runs.

use crate::analysis::{Cached, Dominators, passing_caches};
use crate::context::{Body, Rank, Run, Seen};
use crate::simplify::Memo;
use crate::verify::{admit_input, audit_batch, audit_module};
use crate::{CustomAnalyses, Failure, PassStats, Scope, Settings, Step, system};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleConfigs;
use kernmill_engine::{Function, Shared};
use std::ops::Range;
use std::sync::Arc;

/// A function with the components that go with it from stage to stage.
#[derive(Bundle)]
pub(crate) struct Unit {
    pub rank: Rank,
    pub body: Body,
    pub dominators: Cached<Dominators>,
}

/// All the functions in order, for the passes that see the whole module.
#[derive(Resource)]
pub(crate) struct Units(pub Vec<Unit>);

impl Units {
    pub fn functions(&mut self) -> Vec<&mut Function> {
        self.0.iter_mut().map(|unit| &mut *unit.body.0).collect()
    }
}

#[derive(Debug)]
pub(crate) struct Stage {
    pub scope: Scope,
    /// Its place among the stages.
    index: usize,
    steps: Range<usize>,
}

impl Stage {
    /// The first stage has the scope of a function, since it verifies the input. It may have no steps.
    pub fn cut(steps: &[Step]) -> Vec<Self> {
        let mut stages = vec![Self { scope: Scope::Function, index: 0, steps: 0..0 }];
        for (at, step) in steps.iter().enumerate() {
            let index = stages.len();
            let open = &mut stages[index - 1];
            if open.scope == step.pass.scope {
                open.steps.end += 1;
            } else {
                stages.push(Self { scope: step.pass.scope, index, steps: at..at + 1 });
            }
        }
        stages
    }

    fn schedule(&self, run: &Run) -> Schedule {
        let mut configs = Vec::from_iter((self.index == 0).then(|| system(admit_input)));
        for step in &run.steps[self.steps.clone()] {
            configs.push((step.pass.system)());
            configs.extend(run.settings.verifies_each.then(|| match self.scope {
                Scope::Function => system(audit_batch),
                Scope::Module => system(audit_module),
            }));
        }
        let all = ScheduleConfigs::Configs { configs, collective_conditions: Vec::new(), metadata: Default::default() };
        let mut schedule = Schedule::default();
        schedule.add_systems(all.chain_ignore_deferred());
        schedule
    }
}

/// What a stage made of some functions.
pub(crate) struct Outcome {
    pub units: Vec<Unit>,
    /// Of the steps that ran.
    pub stats: Vec<PassStats>,
    pub failure: Option<Failure>,
}

/// A world for one thread, with the schedules of the stages that it has run. It holds no function between runs.
pub(crate) struct Worker {
    world: World,
    schedules: Vec<Option<Schedule>>,
}

impl Worker {
    pub fn new(steps: Arc<[Step]>, settings: Settings) -> Self {
        let mut world = World::new();
        world.insert_resource(Run { settings, steps, current: 0, stats: Vec::new(), failure: None });
        Self { world, schedules: Vec::new() }
    }

    /// Each function is an entity while the stage runs.
    pub fn run_on_batch(&mut self, stage: &Stage, units: Vec<Unit>) -> Outcome {
        let bundles = units
            .into_iter()
            .map(|unit| (unit, Seen::default(), CustomAnalyses::default(), Memo::default(), passing_caches()));
        let entities: Vec<Entity> = self.world.spawn_batch(bundles).collect();
        self.run_schedule(stage);
        // Dominators are worth keeping only from the verifier to the first passes.
        let keeps_dominators = stage.steps.is_empty();
        // From the last, so that no row has to move.
        let leaving = entities.into_iter().rev().filter_map(|entity| {
            let mut entity = self.world.entity_mut(entity);
            let unit = entity.take::<Unit>();
            entity.despawn();
            unit.map(|unit| if keeps_dominators { unit } else { Unit { dominators: Cached::default(), ..unit } })
        });
        let mut units: Vec<Unit> = leaving.collect();
        units.reverse();
        self.finish(units)
    }

    pub fn run_on_module(&mut self, stage: &Stage, units: Vec<Unit>, shared: &mut Shared) -> Outcome {
        self.world.insert_resource(std::mem::take(shared));
        self.world.insert_resource(Units(units));
        self.run_schedule(stage);
        *shared = self.world.remove_resource().unwrap_or_default();
        let units = self.world.remove_resource().map_or_else(Vec::new, |Units(units)| units);
        self.finish(units)
    }

    fn run_schedule(&mut self, stage: &Stage) {
        let Self { world, schedules } = self;
        schedules.resize_with(schedules.len().max(stage.index + 1), || None);
        world.resource_mut::<Run>().current = stage.steps.start;
        schedules[stage.index].get_or_insert_with(|| stage.schedule(world.resource())).run(world);
    }

    fn finish(&mut self, units: Vec<Unit>) -> Outcome {
        // Bevy logs every removal until it is told that a frame has ended.
        self.world.clear_trackers();
        let mut run = self.world.resource_mut::<Run>();
        Outcome { units, stats: std::mem::take(&mut run.stats), failure: run.failure.take() }
    }
}
