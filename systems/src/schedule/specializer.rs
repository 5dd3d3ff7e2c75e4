//! Making many variants of one shader.

use super::{Failure, Job, Optimizer, Pipeline, Settings, Step, catching, checks, table};
use crate::transform::specialize::{Leftovers, SpecError, SpecValue, Variants};
use kernmill_engine::Module;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// An optimized module, with all that its variants have in common.
pub struct Specializer {
    variants: Variants,
    settings: Settings,
    /// One for each kind of `Leftovers`.
    follow_ups: [FollowUp; 3],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VariantError {
    #[error(transparent)]
    Values(#[from] SpecError),
    #[error(transparent)]
    Failure(#[from] Failure),
}

struct FollowUp {
    pipeline: Pipeline,
    /// One is made whenever a thread finds none.
    idle: Mutex<Vec<Optimizer>>,
}

impl Specializer {
    /// The module has been through `pipeline`. A variant goes through those of its passes that may find more.
    pub fn new(mut module: Module, pipeline: &Pipeline, settings: Settings) -> Result<Self, Failure> {
        // The walk relies on a verified function without unreachable code.
        if !module.functions.iter().all(|function| function.is_admitted()) {
            let admission = Pipeline(vec![Step::new(&crate::transform::adce::PASS)]);
            Optimizer::new(&admission, settings).run(&mut module)?;
        }
        let follow_up = |names: &[&str]| {
            let is_wanted = |step: &&Step| names.contains(&step.pass.name) || table::PRUNING.contains(&step.pass.name);
            FollowUp {
                pipeline: Pipeline(pipeline.0.iter().filter(is_wanted).cloned().collect()),
                idle: Mutex::default(),
            }
        };
        let function_passes: Vec<&str> = table::TILE_PASSES.iter().map(|pass| pass.name).collect();
        let follow_ups = [&[], &["instsimplify", "simplifycfg"][..], &function_passes].map(follow_up);
        Ok(Self { variants: catching(None, || Variants::new(module, settings.tuning))?, settings, follow_ups })
    }

    pub fn module(&self) -> &Module {
        self.variants.module()
    }

    /// The constants that are given no value take their defaults.
    pub fn variant(&self, values: &[(u32, SpecValue)]) -> Result<Module, VariantError> {
        let (tuning, name) = (self.settings.tuning, "specialize");
        let (mut module, leftovers) = catching(Some(name), || self.variants.make(values, &mut Job::new(tuning)))??;
        if self.settings.verifies_each {
            module.functions.iter().try_for_each(|function| checks::audit(name, function, tuning, || Ok(())))?;
        }
        let follow_up = &self.follow_ups[match leftovers {
            Leftovers::Nothing => 0,
            Leftovers::ControlFlow => 1,
            Leftovers::Anything => 2,
        }];
        let idle = follow_up.idle().pop();
        let mut optimizer = idle.unwrap_or_else(|| Optimizer::new(&follow_up.pipeline, self.settings));
        optimizer.run(&mut module)?;
        follow_up.idle().push(optimizer);
        Ok(module)
    }
}

impl FollowUp {
    fn idle(&self) -> MutexGuard<'_, Vec<Optimizer>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
