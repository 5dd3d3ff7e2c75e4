//! Running passes.

use crate::{Error, ErrorKind, Module};
use kernmill_systems::{Failure, PassStats, Pipeline, Settings};
use std::time::Duration;

/// A list of passes, to be run on any number of modules. Keep one per thread: it holds on to its schedule.
pub struct Optimizer {
    pipeline: Pipeline,
    verifies_each: bool,
    /// Built by the first run, and again when what it was built for has changed.
    scheduled: Option<(Settings, kernmill_systems::Optimizer)>,
}

impl Default for Optimizer {
    fn default() -> Self {
        Self::new()
    }
}

impl Optimizer {
    /// The passes of `-O`.
    pub fn new() -> Self {
        Self { pipeline: Pipeline::optimize(), verifies_each: false, scheduled: None }
    }

    /// The passes listed, as in `mem2reg,simplifycfg<no-keep-loops>,adce`. An empty list runs none.
    pub fn with_passes(passes: &str) -> Result<Self, Error> {
        Ok(Self { pipeline: passes.parse().map_err(Error::usage)?, verifies_each: false, scheduled: None })
    }

    /// Whether to verify the module, and every analysis that is kept, after each pass.
    pub fn verify_each(&mut self, verifies: bool) -> &mut Self {
        self.verifies_each = verifies;
        self
    }

    /// The passes with all their options, as text that [`with_passes`](Self::with_passes) takes.
    pub fn pipeline(&self) -> String {
        self.pipeline.to_string()
    }

    /// Runs the passes, and reports on each. Input that is not valid is refused and left unchanged.
    pub fn run(&mut self, module: &mut Module) -> Result<Vec<PassReport>, Error> {
        let settings = Settings { tuning: module.threading.tuning(), verifies_each: self.verifies_each };
        self.scheduled.take_if(|(built_for, _)| *built_for != settings);
        let schedule = || (settings, kernmill_systems::Optimizer::new(&self.pipeline, settings));
        match self.scheduled.get_or_insert_with(schedule).1.run(&mut module.ir) {
            Ok(stats) => Ok(stats.into_iter().map(PassReport).collect()),
            Err(Failure::Input { function, fault }) => {
                Err(Error::input(kernmill_formats::locate(&module.ir, &module.ir.functions[function], fault)))
            }
            Err(failure) => Err(Error::new(ErrorKind::Pass, failure)),
        }
    }
}

/// What one pass did.
#[derive(Clone, Debug)]
pub struct PassReport(PassStats);

impl PassReport {
    /// The pass's name.
    pub fn name(&self) -> &str {
        self.0.name
    }

    /// Wall time, with that of the analyses it needed.
    pub fn time(&self) -> Duration {
        self.0.time
    }

    /// The module's instructions afterwards.
    pub fn instructions(&self) -> usize {
        self.0.instructions
    }

    /// Steps of work, changes made and budgets used up. The names are for people, and may change between releases.
    pub fn counters(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.counters.iter().map(|(name, count)| (name as &str, count))
    }
}
