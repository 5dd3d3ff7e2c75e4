//! `kernmill view`: one page with the code after each pass as JSON, and the script that draws it.

mod snapshot;

use crate::analyze::choose_functions;
use crate::passes::Passes;
use crate::threads::Threads;
use crate::{WrongCall, files};
use anyhow::Result;
use kernmill_engine::{Module, Tuning};
use kernmill_systems::transform::specialize::{self, Others, SpecValue};
use kernmill_systems::{Failure, Optimizer, Pipeline, Settings};
use serde::Serialize;
use snapshot::{History, Window};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Arguments {
    /// SPIR-V or textual LLVM IR, or - for standard input
    input: PathBuf,
    /// Where to write the page, or - for standard output
    #[arg(short, value_name = "PAGE")]
    output: PathBuf,
    /// Only this function [default: the 12 largest]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The most lines of one function after one pass that the page holds
    #[arg(long, value_name = "N", default_value_t = 4000)]
    lines: usize,
    /// Where those lines start in a longer function, in percent of it
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    at: u8,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    passes: Passes,
}

#[derive(Serialize)]
struct Page {
    title: String,
    /// The first is the input.
    steps: Vec<StepRow>,
    functions: Vec<History>,
}

#[derive(Serialize)]
struct StepRow {
    name: &'static str,
    milliseconds: f64,
    instructions: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    const FUNCTIONS: usize = 12;
    let pipeline: Pipeline = arguments.passes.optimizer()?.pipeline().parse()?;
    let bytes = files::read_module(&arguments.input)?;
    let tuning = arguments.threads.start_tuned(bytes.len())?;
    let mut module = kernmill_formats::read(Arc::new(bytes), tuning)
        .map_err(|error| files::read_error_in(&arguments.input, error))?;
    run_passes(arguments, &mut module, &Pipeline::default(), Settings { tuning, verifies_each: true })?;
    freeze(&mut module, &arguments.passes.spec, tuning)?;

    let mut chosen = choose_functions(&module.functions, arguments.function.as_deref())?;
    let is_entry =
        |function: &kernmill_engine::Function| function.traits().contains(kernmill_engine::FunctionTraits::ENTRY_POINT);
    chosen.sort_by_key(|function| std::cmp::Reverse((is_entry(function), function.inst_count())));
    let mut page = Page {
        title: files::input_name(&arguments.input),
        steps: vec![StepRow { name: "input", milliseconds: 0.0, instructions: module.inst_count() }],
        functions: chosen.into_iter().take(FUNCTIONS).map(History::new).collect(),
    };
    let window = Window { lines: arguments.lines.max(1), percent: arguments.at.into() };
    page.functions.iter_mut().for_each(|history| history.record(&module, window, tuning));
    for step in pipeline.0 {
        let settings = Settings { tuning, verifies_each: arguments.passes.verify_each };
        for stats in run_passes(arguments, &mut module, &Pipeline(vec![step]), settings)? {
            page.steps.push(StepRow {
                name: stats.name,
                milliseconds: stats.time.as_secs_f64() * 1e3,
                instructions: stats.instructions,
            });
        }
        page.functions.iter_mut().for_each(|history| history.record(&module, window, tuning));
    }
    files::write(&arguments.output, &[page.to_html()?.into_bytes()])
}

fn run_passes(
    arguments: &Arguments,
    module: &mut Module,
    pipeline: &Pipeline,
    settings: Settings,
) -> Result<Vec<kernmill_systems::PassStats>> {
    Optimizer::new(pipeline, settings).run(module).map_err(|failure| match failure {
        Failure::Input { function, fault } => {
            files::read_error_in(&arguments.input, kernmill_formats::locate(module, &module.functions[function], fault))
        }
        failure => files::fault_in(&arguments.input, failure),
    })
}

/// Takes pairs that the optimizer has accepted.
fn freeze(module: &mut Module, pairs: &[String], tuning: Tuning) -> Result<(), WrongCall> {
    let value = |pair: &String| {
        pair.split_once('=').and_then(|(id, text)| Some((id.trim().parse().ok()?, SpecValue::Text(text.trim().into()))))
    };
    let values: Vec<_> = pairs.iter().filter_map(value).collect();
    if values.is_empty() {
        Ok(())
    } else {
        specialize::apply(module, &values, Others::StaySpecializable, tuning).map_err(WrongCall::of)
    }
}

impl Page {
    fn to_html(&self) -> Result<String> {
        // With no `<` in the data, no name can end its script element. The script puts names only into text nodes.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let (style, script) = (include_str!("page.css"), include_str!("page.js"));
        Ok(format!(include_str!("page.html"), style = style, data = data, script = script))
    }
}
