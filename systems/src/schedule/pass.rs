//! What a pass is.

use super::{CustomAnalyses, Job, OptionSpec, Options};
use bevy_ecs::system::{BoxedSystem, IntoSystem};
use kernmill_engine::Function;
use std::fmt;
use std::sync::Arc;

#[derive(Debug)]
pub struct Pass {
    pub name: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    pub options: &'static [OptionSpec],
    pub scope: Scope,
    /// Makes the pass's one system.
    pub system: fn() -> BoxedSystem,
}

/// What a pass needs to see at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Its system takes `Functions`.
    Function,
    /// Its system takes `WholeModule`.
    Module,
}

/// Wraps a system for `Pass::system`.
pub fn system<Marker>(system: impl IntoSystem<(), (), Marker>) -> BoxedSystem {
    Box::new(IntoSystem::into_system(system))
}

type CustomBody = dyn Fn(&mut Function, &mut CustomAnalyses, &mut Job) + Send + Sync;

/// A pass that the program embedding kernmill brings.
pub struct CustomPass {
    pub name: &'static str,
    pub run: Box<CustomBody>,
}

impl fmt::Debug for CustomPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A pass with its options.
#[derive(Clone, Debug)]
pub struct Step {
    pub pass: &'static Pass,
    pub options: Options,
    /// The function whose edits are logged, or an empty name for all.
    pub logged_function: Option<String>,
    pub(super) custom: Option<Arc<CustomPass>>,
}

impl Step {
    pub fn new(pass: &'static Pass) -> Self {
        Self { pass, options: Options::defaults(pass.options), logged_function: None, custom: None }
    }

    /// A custom pass may have any name, and is still none of the built-in ones.
    pub(super) fn is(&self, pass: &Pass) -> bool {
        self.pass.name == pass.name
    }

    pub fn name(&self) -> &'static str {
        self.custom.as_ref().map_or(self.pass.name, |custom| custom.name)
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        let identity = |step: &Self| step.custom.as_ref().map(Arc::as_ptr);
        self.name() == other.name() && self.options == other.options && identity(self) == identity(other)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name(), self.options)
    }
}
