//! What kernmill's tests share. Everything here panics with an explanation when it finds a fault.

mod assemble;
mod debug_info;
mod files;
mod properties;

pub use assemble::{assemble, instructions_named};
pub use debug_info::with_debug_info;
pub use files::{file_inputs, hold_to, run_files};
pub use properties::{check_program, grows_linearly, preserves_behaviour};

use kernmill_engine::{Counters, Module, Pool, Tuning};
use kernmill_formats::Format;
use kernmill_systems::{Optimizer, Pipeline, Settings};
use std::sync::Arc;

/// Small inputs are cut into pieces and take the parallel paths.
pub const TINY_PIECES: Tuning = Tuning { parallel: true, tiny_pieces: true, tiny_budgets: false };
/// Small inputs run out of budget and take the fallback paths.
pub const TINY_BUDGETS: Tuning = Tuning { parallel: true, tiny_pieces: false, tiny_budgets: true };

/// Reads LLVM IR, or SPIR-V assembly if the text declares a capability.
pub fn parse(text: &str) -> Module {
    read(if text.contains("OpCapability") { assemble(text) } else { text.into() })
}

pub fn read(bytes: Vec<u8>) -> Module {
    kernmill_formats::read(Arc::new(bytes), Tuning::default()).unwrap_or_else(|error| panic!("{error}"))
}

pub fn edit_pool<R>(module: &mut Module, edit: impl FnOnce(&mut Pool) -> R) -> R {
    module.shared.edit_pool(module.functions.iter_mut().collect(), Tuning::default(), edit)
}

pub fn write(module: &Module) -> Vec<u8> {
    kernmill_formats::write(module, Tuning::default()).unwrap_or_else(|error| panic!("{error}")).concat()
}

/// What would be written: LLVM IR as it is, and of SPIR-V a listing of each function after reading it back.
pub fn text(module: &Module) -> String {
    if module.format() == Format::Llvm {
        return String::from_utf8_lossy(&write(module)).into_owned();
    }
    let (module, mut text) = (read(write(module)), String::new());
    for function in &module.functions {
        let listing = kernmill_formats::list(&module, function);
        text += &format!("function {}\n", function.name());
        for block in function.blocks() {
            text += &format!("{}:\n", listing.block_names[block]);
            text.extend(function.insts_with_debug(block).map(|inst| format!("  {}\n", listing.lines[inst].text)));
        }
    }
    text
}

/// `O` stands for the pipeline of `-O`.
pub fn pipeline(passes: &str) -> Pipeline {
    if passes == "O" { Pipeline::optimize() } else { passes.parse().unwrap_or_else(|error| panic!("{error}")) }
}

/// Runs the passes, verifying after each, and returns the sum of their counters.
pub fn optimize(module: &mut Module, passes: &str) -> Counters {
    optimize_tuned(module, passes, Tuning::default())
}

pub fn optimize_tuned(module: &mut Module, passes: &str, tuning: Tuning) -> Counters {
    try_optimize(module, passes, Settings { tuning, verifies_each: true }).unwrap_or_else(|error| panic!("{error}"))
}

fn try_optimize(module: &mut Module, passes: &str, settings: Settings) -> Result<Counters, String> {
    let stats = Optimizer::new(&pipeline(passes), settings).run(module).map_err(|error| error.to_string())?;
    let mut counters = Counters::default();
    stats.iter().for_each(|pass| counters.merge(&pass.counters));
    Ok(counters)
}

/// Runs the job, and all that it gives to rayon, on threads with the 256 KiB stack that kernmill promises is enough.
pub fn on_small_stack<R: Send>(job: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(256 << 10).build();
    pool.expect("threads start").install(job)
}
