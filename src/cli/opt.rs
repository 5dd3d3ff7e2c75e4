//! `kernmill opt`

use crate::threads::Threads;
use crate::{WrongCall, files};
use anyhow::Result;
use kernmill::{Module, Optimizer, PassReport};
use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

#[derive(clap::Args)]
#[command(after_long_help = pass_list())]
pub struct Arguments {
    /// SPIR-V or textual LLVM IR, or - for standard input
    #[arg(required_unless_present = "print_pipeline")]
    input: Option<PathBuf>,
    /// Where to write the result, in the input's format; it may be the input, or - for standard output
    #[arg(short, value_name = "OUT", required_unless_present = "print_pipeline")]
    output: Option<PathBuf>,
    /// Run the standard pipeline
    #[arg(short = 'O', conflicts_with = "passes")]
    optimize: bool,
    /// Run these passes, as in 'mem2reg,simplifycfg<no-keep-loops>'
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// Print the pipeline with all its options, and do nothing else
    #[arg(long)]
    print_pipeline: bool,
    /// Verify the module and its analyses after every pass
    #[arg(long)]
    verify_each: bool,
    /// Print time, instructions and work counters for each pass on standard error
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    threads: Threads,
}

fn pass_list() -> String {
    let row = |pass: &kernmill_systems::Pass| format!("\n  {:18} {}", pass.name, pass.summary);
    kernmill_systems::PASSES.iter().map(row).fold("Passes:".into(), |list, row| list + &row)
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut optimizer = match &arguments.passes {
        None if arguments.optimize => Optimizer::new(),
        passes => Optimizer::with_passes(passes.as_deref().unwrap_or_default())?,
    };
    optimizer.verify_each(arguments.verify_each);
    if arguments.print_pipeline {
        return files::print(|out| writeln!(out, "{}", optimizer.pipeline()));
    }
    let (Some(input), Some(output)) = (&arguments.input, &arguments.output) else {
        return Err(WrongCall("an input and an output are needed".into()).into());
    };
    let in_input = |error| files::fault_in(input, error);

    let started = Instant::now();
    let bytes = files::read(input)?;
    let threading = arguments.threads.start(bytes.len())?;
    let mut module = Module::parse_with(bytes, threading).map_err(in_input)?;
    let (read, size) = (started.elapsed(), module.instruction_count());
    let reports = optimizer.run(&mut module).map_err(in_input)?;
    let optimized = started.elapsed();
    let chunks = module.to_chunks().map_err(in_input)?;
    files::write(output, &chunks)?;
    if arguments.stats {
        files::report(stats_table(size, &reports, [read, optimized, started.elapsed()]));
    }
    // The process is about to end, which frees all of it at once.
    std::mem::forget((module, chunks, optimizer));
    Ok(())
}

/// Takes the times at which reading, the passes and writing ended.
fn stats_table(size: usize, reports: &[PassReport], [read, optimized, written]: [Duration; 3]) -> String {
    let mut table = format!("{:18} {:>10} {:>12}  counters", "step", "ms", "instructions");
    let mut row = |name: &str, time: Duration, size: usize, counters: String| {
        _ = write!(table, "\n{name:18} {:10.3} {size:12}{counters}", time.as_secs_f64() * 1e3);
    };
    let in_passes: Duration = reports.iter().map(PassReport::time).sum();
    let final_size = reports.last().map_or(size, PassReport::instructions);
    row("read", read, size, String::new());
    row("verify, schedule", (optimized - read).saturating_sub(in_passes), size, String::new());
    for report in reports {
        let counters = report.counters().map(|(name, count)| format!("  {name}={count}")).collect();
        row(report.name(), report.time(), report.instructions(), counters);
    }
    row("write", written - optimized, final_size, String::new());
    row("total", written, final_size, String::new());
    table
}
