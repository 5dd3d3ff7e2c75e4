//! What a host pays that links the library: parsing, a new optimizer, `-O` and writing, on the calling thread.

use anyhow::{Context, Result};
use clap::Parser;
use kernmill::{Module, Optimizer, Threading};
use std::path::PathBuf;
use std::time::{Duration, Instant};

#[derive(Parser)]
struct Arguments {
    /// SPIR-V or textual LLVM IR
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[arg(long, default_value_t = 21)]
    runs: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// With the instructions of the input.
fn time_once(bytes: &[u8]) -> Result<(Duration, usize)> {
    let started = Instant::now();
    let mut module = Module::parse_with(bytes, Threading::Caller)?;
    let size = module.instruction_count();
    Optimizer::new().run(&mut module)?;
    std::hint::black_box(module.to_bytes()?);
    drop(module);
    Ok((started.elapsed(), size))
}

// There is no global allocator here, since a host has the system's.
fn main() -> Result<()> {
    let arguments = Arguments::parse();
    println!("| File | Instructions | Median | Spread | For each instruction |\n|---|---|---|---|---|");
    for path in &arguments.files {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut runs = (0..arguments.runs.max(1)).map(|_| time_once(&bytes)).collect::<Result<Vec<_>>>()?;
        runs.sort();
        let [low, (median, size), high] = [1, 2, 3].map(|quarter| runs[runs.len() * quarter / 4]);
        let spread = 100.0 * (high.0 - low.0).div_duration_f64(median);
        let (name, each) = (path.file_name().unwrap_or_default().display(), median.as_nanos() / size.max(1) as u128);
        println!("| `{name}` | {size} | {:.2} ms | {spread:.0}% | {each} ns |", median.as_secs_f64() * 1e3);
    }
    Ok(())
}
