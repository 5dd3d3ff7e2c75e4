//! `kernmill scene`

use crate::{WrongCall, files};
use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser};
use kernmill_engine::Tuning;
use kernmill_scenes::{Dialect, SCENES};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kernel's shape
    #[arg(value_parser = PossibleValuesParser::new(SCENES.iter().map(|s| PossibleValue::new(s.name).help(s.description))))]
    name: String,
    /// About how many instructions it has
    #[arg(long, default_value_t = 100_000)]
    size: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Where to write it, or - for standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    /// [default: spv if the output ends in .spv, and otherwise ll]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Ll,
    Spv,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let is_named_spirv = arguments.output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spv"));
    let is_spirv = arguments.format.map_or(is_named_spirv, |format| format == Format::Spv);
    let scene = kernmill_scenes::scene(&arguments.name).ok_or_else(|| WrongCall("there is no such scene".into()))?;
    let module = scene.build(arguments.size, arguments.seed, if is_spirv { Dialect::Spirv } else { Dialect::Llvm });
    let module = module.map_err(WrongCall::of)?;
    files::write(&arguments.output, &kernmill_formats::write(&module, Tuning::default())?)
}
