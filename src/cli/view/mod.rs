//! `kernmill view`: one page with the code after each pass as JSON, and the script that draws it.

mod snapshot;

use crate::analyze::choose_functions;
use crate::files;
use crate::passes::Passes;
use crate::staged::Staged;
use crate::threads::Threads;
use anyhow::Result;
use kernmill_engine::{Function, FunctionTraits, Global, Module, Tuning};
use kernmill_systems::Pipeline;
use kernmill_systems::analysis::ModuleResources;
use serde::Serialize;
use snapshot::{History, Sources, Window};
use std::collections::HashMap;
use std::path::PathBuf;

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
    /// The lines of the source program that snapshots refer to.
    sources: Vec<String>,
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
    let mut staged = Staged::read(&arguments.input, &arguments.threads, &arguments.passes)?;
    let mut chosen = choose_functions(&staged.module.functions, arguments.function.as_deref())?;
    sort_by_interest(&mut chosen, &staged.module, staged.tuning);
    let mut functions: Vec<History> = chosen.into_iter().take(FUNCTIONS).map(History::new).collect();
    let mut steps = vec![StepRow { name: "input", milliseconds: 0.0, instructions: staged.module.inst_count() }];

    let (window, mut sources) =
        (Window { lines: arguments.lines.max(1), percent: arguments.at.into() }, Sources::new(&staged.module));
    let mut record = |staged: &Staged| {
        functions.iter_mut().for_each(|history| history.record(&staged.module, window, &mut sources, staged.tuning));
    };
    record(&staged);
    for step in pipeline.0 {
        for stats in staged.run(&Pipeline(vec![step]))? {
            let milliseconds = stats.time.as_secs_f64() * 1e3;
            steps.push(StepRow { name: stats.name, milliseconds, instructions: stats.instructions });
        }
        record(&staged);
    }
    let page = Page { title: files::input_name(&arguments.input), steps, functions, sources: sources.lines };
    files::write(&arguments.output, &[page.to_html()?.into_bytes()])
}

/// Entry points come first, each as large as all that it calls. Then the other functions come by size.
fn sort_by_interest(functions: &mut [&Function], module: &Module, tuning: Tuning) {
    let calls = ModuleResources::of(module, tuning);
    let sizes: HashMap<Global, usize> = module.functions.iter().map(|it| (it.global(), it.inst_count())).collect();
    functions.sort_by_cached_key(|function| {
        let is_entry = function.traits().intersects(FunctionTraits::ENTRY_POINT | FunctionTraits::KERNEL);
        let parts = if is_entry { calls.reached_from(function.global()) } else { vec![function.global()] };
        std::cmp::Reverse((is_entry, parts.iter().map(|part| sizes[part]).sum::<usize>()))
    });
}

impl Page {
    fn to_html(&self) -> Result<String> {
        // With no `<` in the data, no name can end its script element. The script puts names only into text nodes.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let (style, script) = (include_str!("page.css"), include_str!("page.js"));
        Ok(format!(include_str!("page.html"), style = style, data = data, script = script))
    }
}
