//! Passes and analyses that the program embedding kernmill brings.

use crate::{Functions, Job, Pass, Scope, system};
use bevy_ecs::component::Component;
use kernmill_engine::{Function, Revision};
use std::any::Any;
use std::fmt;
use std::sync::Arc;

type Body = dyn Fn(&mut Function, &mut CustomAnalyses, &mut Job) + Send + Sync;

pub struct CustomPass {
    pub name: &'static str,
    pub run: Box<Body>,
}

impl fmt::Debug for CustomPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub(crate) static PASS: Pass =
    Pass { name: "custom", summary: "", options: &[], scope: Scope::Function, system: || system(run_custom_pass) };

fn run_custom_pass(functions: Functions<&'static mut CustomAnalyses>) {
    let pass = functions.step().custom.clone().expect("only a custom step has this system");
    functions.for_each(|function, mut analyses, job| (pass.run)(function, &mut analyses, job));
}

/// A function's custom analyses, one per type, each with the revision that it describes.
#[derive(Component, Default)]
pub struct CustomAnalyses(Vec<(Revision, Arc<dyn Any + Send + Sync>)>);

impl CustomAnalyses {
    pub fn fresh<A: Any + Send + Sync>(&self, function: &Function, reads_insts: bool) -> Option<Arc<A>> {
        let (then, analysis) = self.0.iter().find(|(_, analysis)| analysis.is::<A>())?;
        function.revision().is_unchanged_since(*then, reads_insts).then(|| analysis.clone().downcast().ok())?
    }

    pub fn keep<A: Any + Send + Sync>(&mut self, function: &Function, analysis: Arc<A>) {
        self.0.retain(|(_, other)| !other.is::<A>());
        self.0.push((function.revision(), analysis));
    }
}
