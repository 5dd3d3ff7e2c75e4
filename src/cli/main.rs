//! The `kernmill` command.

mod allocator;
mod analyze;
mod files;
mod opt;
mod passes;
mod report;
mod scene;
mod spirv_opt;
mod staged;
mod threads;
mod view;

use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// A fast, data-parallel optimizer for SPIR-V and LLVM IR
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 on success, 1 for bad input or a failed write, 2 for a wrong call.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Optimize a module
    Opt(opt::Arguments),
    /// Print an analysis of each function
    Analyze(analyze::Arguments),
    /// Tell what each entry point uses, where it diverges, what holds its registers, and what -O could not do
    Report(report::Arguments),
    /// Write a generated kernel
    Scene(scene::Arguments),
    /// Write a web page that shows the code before and after each pass
    View(view::Arguments),
    /// Take the flags of spirv-opt; the same happens when the program is called through a link of that name
    #[command(disable_help_flag = true)]
    SpirvOpt {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Print the script with which a shell completes this command
    Completions { shell: clap_complete::Shell },
}

/// The command was called wrongly, whatever its input holds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

impl WrongCall {
    fn of(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "kernmill", &mut script);
    files::print(|out| out.write_all(&script))
}

fn main() -> ExitCode {
    // The next pass wants what this one freed. Given back to the system, it would have to be zeroed again.
    const NEVER: std::ffi::c_long = -1;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, NEVER);
    let mut words = std::env::args_os();
    let is_stand_in =
        words.next().is_some_and(|program| Path::new(&program).file_stem().is_some_and(|name| name == "spirv-opt"));
    let command =
        if is_stand_in { Command::SpirvOpt { arguments: words.collect() } } else { Arguments::parse().command };
    // Programs that run spirv-opt look for this, and pass over a message that lacks the line.
    let prefix = if matches!(command, Command::SpirvOpt { .. }) { "error: line 0" } else { "kernmill" };
    let outcome = match command {
        Command::Opt(arguments) => opt::run(&arguments),
        Command::Analyze(arguments) => analyze::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Scene(arguments) => scene::run(&arguments),
        Command::View(arguments) => view::run(&arguments),
        Command::SpirvOpt { arguments } => spirv_opt::run(arguments),
        Command::Completions { shell } => print_completions(shell),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    files::report(format_args!("{prefix}: {error:#}"));
    ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
}
