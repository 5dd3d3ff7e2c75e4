//! `kernmill opt`

mod batch;
pub mod stats;

use crate::passes::{self, Passes};
use crate::threads::Threads;
use crate::{WrongCall, files};
use anyhow::Result;
use kernmill::{Module, Optimizer, PassReport, Threading};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_long_help = passes::list())]
pub struct Arguments {
    /// SPIR-V or textual LLVM IR, or - for standard input
    #[arg(value_name = "IN", required_unless_present = "print_pipeline")]
    inputs: Vec<PathBuf>,
    /// Where to write the result, in the input's format; it may be the input, or - for standard output
    #[arg(short, value_name = "OUT", required_unless_present_any = ["print_pipeline", "out_dir"])]
    output: Option<PathBuf>,
    /// Optimize all inputs in parallel, and write each under its own name in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// Print the pipeline with all its options, and do nothing else
    #[arg(long)]
    print_pipeline: bool,
    /// Print time, instructions and work counters for each pass on standard error
    #[arg(long)]
    stats: bool,
    /// Print each edit that one pass makes, in one function or in all, on standard error
    #[arg(long, value_name = "PASS[:FUNCTION]", conflicts_with = "out_dir")]
    log_edits: Option<String>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    passes: Passes,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut optimizer = arguments.passes.optimizer()?;
    if let Some(choice) = &arguments.log_edits {
        let (pass, function) = choice.split_once(':').map_or((&**choice, None), |(pass, name)| (pass, Some(name)));
        optimizer.log_edits(pass, function).map_err(WrongCall::of)?;
    }
    if arguments.print_pipeline {
        return files::print(|out| writeln!(out, "{}", optimizer.pipeline()));
    }
    match (&arguments.inputs[..], &arguments.output, &arguments.out_dir) {
        (_, _, Some(folder)) => batch::run(arguments, folder, &optimizer),
        ([input], Some(output), _) => {
            let done = optimize_file(input, output, &mut optimizer, |size| arguments.threads.start(size))?;
            if arguments.stats {
                files::report(done.stats());
            }
            // The process is about to end, which frees all of it at once.
            std::mem::forget((done, optimizer));
            Ok(())
        }
        _ => Err(WrongCall::of("-o takes one input; for several, use --out-dir").into()),
    }
}

struct Done {
    input_size: usize,
    reports: Vec<PassReport>,
    laps: [stats::Lap; 3],
    /// Handed on, so that the caller decides whether it is worth freeing.
    _module: Module,
}

impl Done {
    fn stats(&self) -> String {
        stats::table(self.input_size, &self.reports, self.laps)
    }
}

fn optimize_file(
    input: &Path,
    output: &Path,
    optimizer: &mut Optimizer,
    threading_for: impl FnOnce(usize) -> Result<Threading>,
) -> Result<Done> {
    let (clock, in_input) = (stats::Clock::start(), |error| files::error_in(input, error));
    let bytes = files::read_module(input)?;
    let threading = threading_for(bytes.len())?;
    let mut module = Module::parse_in_place(bytes, threading).map_err(in_input)?;
    let (read, size) = (clock.lap(), module.instruction_count());
    let reports = optimizer.run(&mut module).map_err(in_input)?;
    let optimized = clock.lap();
    for report in reports.iter().filter(|report| !report.edits().is_empty()) {
        files::report(report.edits().trim_end());
    }
    files::write_module(output, &module)?;
    Ok(Done { input_size: size, reports, laps: [read, optimized, clock.lap()], _module: module })
}
