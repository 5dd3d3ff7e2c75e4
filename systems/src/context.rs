//! What a pass's system takes as its parameter.

use crate::analysis::Cached;
use crate::stage::{Unit, Units};
use crate::{Failure, Options, Settings, Step};
use bevy_ecs::prelude::*;
use bevy_ecs::query::IterQueryData;
use bevy_ecs::system::SystemParam;
use kernmill_engine::{Counters, Function, FunctionTraits, Revision, Shared, Tuning};
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What one piece of a pass may spend, and what it reports.
#[derive(Debug, Default)]
pub struct Job {
    pub tuning: Tuning,
    pub counters: Counters,
    /// Whether the pass should check its own invariants, as under `--verify-each`, and `fail` if they do not hold.
    pub verifies: bool,
    failure: Option<String>,
}

impl Job {
    pub fn new(tuning: Tuning) -> Self {
        Self { tuning, ..Self::default() }
    }

    /// A job for a piece that runs in parallel with others. Hand it back to `join`, in a fixed order.
    pub fn fork(&self) -> Self {
        Self { verifies: self.verifies, ..Self::new(self.tuning) }
    }

    pub fn join(&mut self, piece: Self) {
        self.counters.merge(&piece.counters);
        self.failure = self.failure.take().or(piece.failure);
    }

    /// Reports steps of work, which growth tests compare between sizes.
    pub fn work(&mut self, steps: usize) {
        self.counters.add(Counters::WORK, steps);
    }

    pub fn count(&mut self, name: &'static str, amount: usize) {
        self.counters.add(name, amount);
    }

    /// Ends the run with an error once this pass is over.
    pub fn fail(&mut self, message: impl Into<String>) {
        self.failure.get_or_insert_with(|| message.into());
    }
}

#[derive(Clone, Debug)]
pub struct PassStats {
    pub name: &'static str,
    /// Its share of the wall time, since passes on different functions run side by side.
    pub time: Duration,
    /// In the whole module afterwards.
    pub instructions: usize,
    pub counters: Counters,
}

/// The state of one run of a stage's schedule.
#[derive(Resource)]
pub(crate) struct Run {
    pub settings: Settings,
    /// The whole pipeline.
    pub steps: Arc<[Step]>,
    /// The index of the step that runs now or next.
    pub current: usize,
    pub stats: Vec<PassStats>,
    pub failure: Option<Failure>,
}

impl Run {
    fn step(&self) -> &Step {
        &self.steps[self.current]
    }

    /// After a failure the remaining steps do nothing but pass.
    fn skips_step(&mut self) -> bool {
        self.current += usize::from(self.failure.is_some());
        self.failure.is_some()
    }

    fn job(&self) -> Job {
        Job { verifies: self.settings.verifies_each, ..Job::new(self.settings.tuning) }
    }

    fn record(&mut self, job: Job, started: Instant, instructions: usize) {
        let name = self.step().name();
        self.current += 1;
        self.failure = job.failure.map(|message| Failure::Pass { pass: name, message });
        self.stats.push(PassStats { name, time: started.elapsed(), instructions, counters: job.counters });
    }
}

/// A function's place in its module. Queries have no stable order, so whatever is merged goes by this.
#[derive(Component, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(pub usize);

/// A function's columns. They are boxed, since they move from one world to another between stages.
#[derive(Component)]
pub(crate) struct Body(pub Box<Function>);

/// The steps that have seen the function as it is now, each as the first of its equals in the pipeline.
#[derive(Component, Default)]
pub(crate) struct Seen {
    at: Revision,
    by: SmallVec<[u32; 4]>,
}

/// In a system's signature: the pass reads this analysis, and builds or updates it as needed.
pub type Uses<A> = &'static mut Cached<A>;

type FunctionQuery<D> = (&'static Rank, &'static mut Body, &'static mut Seen, D);

/// The parameter of a pass that changes each function on its own. `D` is `()`, one `Uses`, or a tuple of them.
#[derive(SystemParam)]
pub struct Functions<'w, 's, D: IterQueryData + 'static = ()> {
    query: Query<'w, 's, FunctionQuery<D>>,
    run: ResMut<'w, Run>,
}

impl<D: IterQueryData + 'static> Functions<'_, '_, D> {
    pub fn options(&self) -> &Options {
        &self.run.step().options
    }

    pub(crate) fn step(&self) -> &Step {
        self.run.step()
    }

    /// Runs the pass on each function of the batch, and settles it afterwards.
    ///
    /// It leaves out functions that may not be optimized, and those that this pass already saw and nothing changed since.
    pub fn for_each(self, pass: impl for<'a, 'b> Fn(&mut Function, D::Item<'a, 'b>, &mut Job)) {
        let Self { mut query, mut run } = self;
        if run.skips_step() {
            return;
        }
        let (started, mut job, mut size) = (Instant::now(), run.job(), 0);
        let step = run.steps.iter().position(|step| step == run.step()).unwrap_or(0) as u32;
        let mut batch: Vec<_> = query.iter_mut().collect();
        batch.sort_by_key(|(rank, ..)| **rank);
        for (_, mut body, mut seen, analyses) in batch {
            let function = &mut *body.0;
            let before = function.revision();
            let is_done = seen.at == before && seen.by.contains(&step);
            if !is_done && !function.traits().contains(FunctionTraits::NO_OPTIMIZE) {
                pass(function, analyses, &mut job);
                // A pass that changed something may find more to do, so only one that changed nothing is done.
                if function.revision() == before {
                    seen.note(step, before);
                }
                tidy(function, job.tuning);
            }
            size += function.inst_count();
        }
        run.record(job, started, size);
    }
}

impl Seen {
    fn note(&mut self, step: u32, revision: Revision) {
        if self.at != revision {
            *self = Self { at: revision, by: SmallVec::new() };
        }
        self.by.push(step);
    }
}

/// The parameter of a pass that looks across functions or changes globals.
#[derive(SystemParam)]
pub struct WholeModule<'w> {
    shared: ResMut<'w, Shared>,
    units: ResMut<'w, Units>,
    run: ResMut<'w, Run>,
}

impl WholeModule<'_> {
    pub fn options(&self) -> &Options {
        &self.run.step().options
    }

    /// Runs the pass on all functions in order, and settles them afterwards.
    ///
    /// Their pools are not merged; `Shared::edit_pool` does that. Marking a function's global as removed removes it.
    /// A pass that puts another body in a function's place must do it with `Function::succeed`.
    pub fn edit(self, pass: impl FnOnce(&mut Shared, &mut [&mut Function], &mut Job)) {
        let Self { mut shared, mut units, mut run } = self;
        if run.skips_step() {
            return;
        }
        let (started, mut job) = (Instant::now(), run.job());
        pass(&mut shared, &mut units.functions(), &mut job);
        units.0.retain(|Unit { body: Body(function), .. }| !function.pool.global(function.global()).is_removed);
        let mut functions = units.functions();
        let size = functions.iter().map(|function| function.inst_count()).sum();
        functions.retain(|function| !function.is_settled());
        job.tuning.map(functions.iter().map(|function| function.inst_bound()).sum(), functions, |function| {
            tidy(function, job.tuning)
        });
        run.record(job, started, size);
    }
}

fn tidy(function: &mut Function, tuning: Tuning) {
    function.settle_with(tuning);
    function.compact_if_sparse(tuning);
}
