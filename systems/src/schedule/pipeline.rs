//! Lists of passes, and their text.

use super::table::{LEGALIZE, OPTIMIZE, PASSES};
use super::{CustomAnalyses, CustomPass, Functions, Options, ParseError, Pass, Scope, Step, system};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

static CUSTOM: Pass =
    Pass { name: "custom", summary: "", options: &[], scope: Scope::Function, system: || system(run_custom_pass) };

fn run_custom_pass(functions: Functions<&'static mut CustomAnalyses>) {
    let pass = functions.step().custom.clone().expect("only a custom step has this system");
    functions.for_each(|function, mut analyses, job| (pass.run)(function, &mut analyses, job));
}

impl Step {
    pub fn custom(pass: CustomPass) -> Self {
        Self { custom: Some(Arc::new(pass)), ..Self::new(&CUSTOM) }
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
        Ok(Self { options: Options::parse(name, pass.options, options)?, ..Self::new(pass) })
    }
}

/// Steps in order. It prints as text that parses back to itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pipeline(pub Vec<Step>);

impl Pipeline {
    /// What `-O` runs.
    pub fn optimize() -> Self {
        Self::of_table(OPTIMIZE)
    }

    /// What `--legalize-hlsl` runs, with the option `legalize` still to be set.
    pub fn legalize() -> Self {
        Self::of_table(&[OPTIMIZE, LEGALIZE].concat())
    }

    fn of_table(steps: &[&str]) -> Self {
        Self(steps.iter().map(|step| step.parse().expect("the table names its own passes")).collect())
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
