//! The `kernmill` command.

mod analyze;
mod files;
mod opt;
mod scene;
mod threads;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Write a generated kernel
    Scene(scene::Arguments),
}

/// The command was called wrongly, whatever its input holds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Opt(arguments) => opt::run(&arguments),
        Command::Analyze(arguments) => analyze::run(&arguments),
        Command::Scene(arguments) => scene::run(&arguments),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    files::report(format_args!("kernmill: {error:#}"));
    let is_usage =
        error.downcast_ref::<kernmill::Error>().is_some_and(|error| error.kind() == kernmill::ErrorKind::Usage);
    ExitCode::from(if is_usage || error.is::<WrongCall>() { 2 } else { 1 })
}
