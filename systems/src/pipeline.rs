//! Passes, and lists of them.

use crate::custom::{self, CustomPass};
use crate::table::{OPTIMIZE, PASSES};
use crate::{OptionSpec, Options, ParseError};
use bevy_ecs::schedule::{IntoScheduleConfigs, ScheduleConfigs};
use bevy_ecs::system::ScheduleSystem;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

#[derive(Debug)]
pub struct Pass {
    pub name: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    pub options: &'static [OptionSpec],
    pub scope: Scope,
    /// Makes the pass's one system.
    pub system: fn() -> ScheduleConfigs<ScheduleSystem>,
}

/// What a pass needs to see at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Its system calls `Functions::for_each` once.
    Function,
    /// Its system calls `WholeModule::edit` once.
    Module,
}

/// Wraps a system for `Pass::system`.
pub fn system<Marker>(system: impl IntoScheduleConfigs<ScheduleSystem, Marker>) -> ScheduleConfigs<ScheduleSystem> {
    system.into_configs()
}

/// A pass with its options.
#[derive(Clone, Debug)]
pub struct Step {
    pub pass: &'static Pass,
    pub options: Options,
    pub(crate) custom: Option<Arc<CustomPass>>,
}

impl Step {
    pub fn new(pass: &'static Pass) -> Self {
        Self { pass, options: Options::defaults(pass.options), custom: None }
    }

    pub fn custom(pass: CustomPass) -> Self {
        Self { custom: Some(Arc::new(pass)), ..Self::new(&custom::PASS) }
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

impl FromStr for Step {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, options) = Options::split(text)?;
        let Some(pass) = PASSES.iter().find(|pass| pass.name == name) else {
            let known: Vec<&str> = PASSES.iter().map(|pass| pass.name).collect();
            return Err(ParseError(format!("there is no pass `{name}`; the passes are {}", known.join(", "))));
        };
        Ok(Self { pass, options: Options::parse(name, pass.options, options)?, custom: None })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name(), self.options)
    }
}

/// Steps in order. It prints as text that parses back to itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pipeline(pub Vec<Step>);

impl Pipeline {
    /// What `-O` runs.
    pub fn optimize() -> Self {
        Self(OPTIMIZE.iter().map(|step| step.parse().expect("the table names its own passes")).collect())
    }
}

impl FromStr for Pipeline {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.split(',').filter(|step| !step.trim().is_empty()).map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Step::to_string).collect::<Vec<_>>().join(","))
    }
}
