//! What a pass's system takes as its parameter.

use super::components::{Body, IdleSteps, Inputs, Unit};
use super::{Analyses, Job, Options, Step, blaming};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use kernmill_engine::{Function, FunctionTraits, Shared, Tuning};
use std::sync::Arc;

/// The step that runs now. The worker sets it up, and reads it afterwards.
#[derive(Resource)]
pub(super) struct Current {
    pub steps: Arc<[Step]>,
    pub index: usize,
    pub job: Job,
    pub log: String,
    /// The functions of the batch, in the module's order.
    pub batch: Vec<Entity>,
}

/// The parameter of a pass that changes each function on its own. `D` is `()`, one `Uses`, or a tuple of them.
#[derive(SystemParam)]
pub struct Functions<'w, 's, D: Inputs = ()> {
    query: Query<'w, 's, (&'static mut Body, &'static mut IdleSteps, D)>,
    current: ResMut<'w, Current>,
}

impl<D: Inputs> Functions<'_, '_, D> {
    pub fn options(&self) -> &Options {
        &self.step().options
    }

    pub(super) fn step(&self) -> &Step {
        &self.current.steps[self.current.index]
    }

    /// Runs the pass on each function of the batch, and settles it afterwards.
    ///
    /// It leaves out functions that may not be optimized, and those that this pass already saw and nothing changed since.
    pub fn for_each(self, pass: impl for<'a, 'b> Fn(&mut Function, D::Item<'a, 'b>, &mut Job)) {
        let Self { mut query, current } = self;
        let Current { steps, index, job, log, batch } = current.into_inner();
        let step = &steps[*index];
        let first_equal = steps.iter().position(|other| other == step).unwrap_or(*index) as u32;
        for &entity in batch.iter() {
            let (mut body, mut idle, analyses) = query.get_mut(entity).expect("a function has all listed components");
            let before = body.function.revision();
            if idle.contains(first_equal, before) || body.function.traits().contains(FunctionTraits::NO_OPTIMIZE) {
                continue;
            }
            let run = |function: &mut Function| {
                start_log(step, function);
                pass(function, analyses, job);
                end_log(function, log);
                // A pass that changed something may find more to do, so only one that changed nothing is done.
                if function.revision() == before {
                    idle.insert(first_equal, before);
                }
                tidy(function, job.tuning);
            };
            // A panic in a custom pass is its author's, who gets it as it is.
            if step.custom.is_some() { run(&mut body.function) } else { blaming(&mut body.function, run) }
        }
    }
}

/// All the functions in order, for the passes that see the whole module.
#[derive(Resource)]
pub(super) struct Units(pub Vec<Unit>);

/// Runs the cheap function passes on one function, and leaves it settled.
#[derive(Clone, Copy, Resource)]
pub struct Simplify(pub fn(&mut Function, &mut Analyses, &mut Job));

/// The parameter of a pass that looks across functions or changes globals.
#[derive(SystemParam)]
pub struct WholeModule<'w> {
    shared: ResMut<'w, Shared>,
    units: ResMut<'w, Units>,
    current: ResMut<'w, Current>,
    simplify: Res<'w, Simplify>,
}

impl WholeModule<'_> {
    pub fn options(&self) -> &Options {
        &self.current.steps[self.current.index].options
    }

    /// For a pass that gains by simplifying a function in the middle of its own work.
    pub fn simplify(&self) -> Simplify {
        *self.simplify
    }

    /// Before `edit`: a step that may make new functions, which go after the others. It must settle what it changes.
    pub fn add_functions(&mut self, make: impl FnOnce(&mut Shared, &mut [&mut Function], &mut Job) -> Vec<Function>) {
        let mut functions: Vec<_> = self.units.0.iter_mut().map(|unit| &mut *unit.body.function).collect();
        for mut function in make(&mut self.shared, &mut functions, &mut self.current.job) {
            function.admit();
            let body = Body { given: function.revision(), function: Box::new(function), index: self.units.0.len() };
            self.units.0.push(Unit { body, analyses: Analyses::default() });
        }
    }

    /// Runs the pass on all functions in order, and settles them afterwards.
    ///
    /// Their pools are not merged; `Shared::edit_pool` does that. Marking a function's global as removed removes it.
    /// A pass that puts another body in a function's place must do it with `Function::succeed`.
    pub fn edit(self, pass: impl FnOnce(&mut Shared, &mut [&mut Function], &mut Job)) {
        self.edit_with_analyses(|shared, functions, _, job| pass(shared, functions, job));
    }

    /// As `edit`, with each function's analyses at the same index.
    pub fn edit_with_analyses(
        self,
        pass: impl FnOnce(&mut Shared, &mut [&mut Function], &mut [&mut Analyses], &mut Job),
    ) {
        let Self { mut shared, mut units, current, .. } = self;
        let Current { steps, index, job, log, .. } = current.into_inner();
        let (mut functions, mut analyses): (Vec<_>, Vec<_>) =
            units.0.iter_mut().map(|unit| (&mut *unit.body.function, &mut unit.analyses)).unzip();
        for function in &mut functions {
            start_log(&steps[*index], function);
        }
        pass(&mut shared, &mut functions, &mut analyses, job);
        for function in &mut functions {
            end_log(function, log);
        }

        let is_removed = |function: &Function| function.pool.global(function.global()).is_removed;
        functions.retain(|function| !function.is_settled() && !is_removed(function));
        let (size, tuning) = (functions.iter().map(|function| function.inst_bound()).sum(), job.tuning);
        tuning.map(size, functions, |function| blaming(function, |function| tidy(function, tuning)));
        units.0.retain(|unit| !is_removed(&unit.body.function));
    }
}

fn tidy(function: &mut Function, tuning: Tuning) {
    function.settle_with(tuning);
    function.compact_if_sparse(tuning);
}

fn start_log(step: &Step, function: &mut Function) {
    if step.logged_function.as_ref().is_some_and(|name| name.is_empty() || function.name() == name.as_str()) {
        function.start_edit_log();
    }
}

fn end_log(function: &mut Function, log: &mut String) {
    if let Some(edits) = function.take_edit_log().filter(|edits| !edits.is_empty()) {
        *log += &format!("function {}\n{edits}", function.name().escape_debug());
    }
}
