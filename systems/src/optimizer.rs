//! The world and the schedule that run a pipeline.

use crate::context::{Rank, Run, Seen, is_removed};
use crate::verify::{admit_input, audit_analyses, release_debug_records};
use crate::{CustomAnalyses, PassStats, Pipeline, analysis, system};
use bevy_ecs::prelude::*;
use kernmill_engine::{Fault, Function, Module, Shared, Tuning};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub tuning: Tuning,
    /// After every pass, verify each function, and compare each fresh analysis with a recomputed one.
    pub verifies_each: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The function with that index was not valid to begin with. The module is unchanged.
    #[error("{fault}")]
    Input { function: usize, fault: Fault },
    /// A pass refused the module, or under `verifies_each` left it broken.
    #[error("{pass}: {message}")]
    Pass { pass: &'static str, message: String },
}

/// Runs one pipeline on any number of modules, one after another.
pub struct Optimizer {
    world: World,
    schedule: Schedule,
    is_empty: bool,
}

impl Optimizer {
    pub fn new(pipeline: &Pipeline, settings: Settings) -> Self {
        let mut systems = vec![system(admit_input)];
        for step in &pipeline.0 {
            systems.push((step.pass.system)());
            systems.extend(settings.verifies_each.then(|| system(audit_analyses)));
        }
        systems.push(system(release_debug_records));
        let mut schedule = Schedule::default();
        let collective_conditions = Vec::new();
        let all = bevy_ecs::schedule::ScheduleConfigs::Configs {
            configs: systems,
            collective_conditions,
            metadata: Default::default(),
        };
        schedule.add_systems(all.chain_ignore_deferred());
        let mut world = World::new();
        world.insert_resource(Run {
            settings,
            steps: pipeline.0.clone(),
            current: 0,
            stats: Vec::new(),
            failure: None,
        });
        Self { world, schedule, is_empty: pipeline.0.is_empty() && !settings.verifies_each }
    }

    /// Leaves the module settled and with its pools merged, ready to be written.
    pub fn run(&mut self, module: &mut Module) -> Result<Vec<PassStats>, Failure> {
        if self.is_empty {
            return Ok(Vec::new());
        }
        self.world.insert_resource(std::mem::take(&mut module.shared));
        let ranked = module.functions.drain(..).enumerate();
        let bundles = ranked.map(|(rank, function)| {
            (Rank(rank), function, Seen::default(), CustomAnalyses::default(), analysis::empty_caches())
        });
        let entities: Vec<Entity> = self.world.spawn_batch(bundles).collect();

        self.schedule.run(&mut self.world);

        module.shared = self.world.remove_resource::<Shared>().unwrap_or_default();
        for entity in entities {
            let mut entity = self.world.entity_mut(entity);
            module.functions.extend(entity.take::<Function>().filter(|function| !is_removed(function)));
            entity.despawn();
        }
        // Bevy logs every removal until it is told that a frame has ended.
        self.world.clear_trackers();
        let mut run = self.world.resource_mut::<Run>();
        module.merge_pools(run.settings.tuning);
        run.current = 0;
        let stats = std::mem::take(&mut run.stats);
        run.failure.take().map_or(Ok(stats), Err)
    }
}
