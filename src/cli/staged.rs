//! A module for the commands that look at it between passes.

use crate::passes::Passes;
use crate::threads::Threads;
use crate::{WrongCall, files};
use anyhow::Result;
use kernmill_engine::{Module, Tuning};
use kernmill_systems::transform::specialize::{self, Others, SpecValue};
use kernmill_systems::{Failure, Optimizer, PassStats, Pipeline, Settings};
use std::path::Path;
use std::sync::Arc;

pub struct Staged<'a> {
    pub module: Module,
    pub tuning: Tuning,
    input: &'a Path,
    verifies_each: bool,
}

impl<'a> Staged<'a> {
    /// Reads and verifies the module, and freezes the constants that `--spec` names. No pass has run yet.
    pub fn read(input: &'a Path, threads: &Threads, passes: &Passes) -> Result<Self> {
        let bytes = files::read_module(input)?;
        let tuning = threads.start_tuned(bytes.len())?;
        let module =
            kernmill_formats::read(Arc::new(bytes), tuning).map_err(|error| files::read_error_in(input, error))?;
        let mut staged = Self { module, tuning, input, verifies_each: true };
        staged.run(&Pipeline::default())?;
        staged.verifies_each = passes.verify_each;
        staged.freeze(&passes.spec)?;
        Ok(staged)
    }

    pub fn run(&mut self, pipeline: &Pipeline) -> Result<Vec<PassStats>> {
        let (settings, module) =
            (Settings { tuning: self.tuning, verifies_each: self.verifies_each }, &mut self.module);
        Optimizer::new(pipeline, settings).run(module).map_err(|failure| match failure {
            Failure::Input { function, fault } => {
                files::read_error_in(self.input, kernmill_formats::locate(module, &module.functions[function], fault))
            }
            failure => files::fault_in(self.input, failure),
        })
    }

    /// Takes pairs that the optimizer has accepted.
    fn freeze(&mut self, pairs: &[String]) -> Result<(), WrongCall> {
        let value = |pair: &String| {
            let (id, text) = pair.split_once('=')?;
            Some((id.trim().parse().ok()?, SpecValue::Text(text.trim().into())))
        };
        let values: Vec<_> = pairs.iter().filter_map(value).collect();
        if values.is_empty() {
            return Ok(());
        }
        specialize::apply(&mut self.module, &values, Others::StaySpecializable, self.tuning).map_err(WrongCall::of)
    }
}
