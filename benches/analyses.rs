//! The time of each analysis that knows a GPU, as a share of the time of `-O`, on every scene.
//!
//! They run after `inline` and `sroa`, when values are live across blocks. The scenes of LLVM IR are analyzed as GPU
//! code in which every load diverges; in those of SPIR-V only what stays in local memory does.

use anyhow::{Result, ensure};
use clap::Parser;
use kernmill_engine::{Meter, Module, Tuning};
use kernmill_scenes::{Dialect, SCENES};
use kernmill_systems::analysis::{Caution, Dominators, Liveness, Loops, ModuleResources, Pressure, Uniformity};
use kernmill_systems::{Optimizer, Pipeline, Settings};
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TUNING: Tuning = Tuning::SERIAL;

#[derive(Parser)]
struct Arguments {
    /// In instructions
    #[arg(long, default_value_t = 1_000_000)]
    size: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let size = Arguments::parse().size;
    println!(
        "| Scene | Format | `-O`, ms | Uniformity | Liveness | Pressure | Resources |\n|---|---|---|---|---|---|---|"
    );
    let mut slower = Vec::new();
    for (scene, dialect) in SCENES.iter().flat_map(|scene| Dialect::ALL.map(|dialect| (scene, dialect))) {
        let Ok(mut module) = scene.build(size, 1, dialect) else { continue };
        let (mut optimized, mut whole) = (module.clone(), Duration::ZERO);
        timed(&mut whole, || run(&Pipeline::optimize(), &mut optimized))?;
        drop(optimized);
        run(&"inline,sroa".parse()?, &mut module)?;
        let shares = time_analyses(&mut module).map(|time| time.as_secs_f64() / whole.as_secs_f64());
        let cells = shares.map(|share| format!("{:.0}%", 100.0 * share)).join(" | ");
        println!("| `{}` | {dialect:?} | {} | {cells} |", scene.name, whole.as_millis());
        slower.extend(shares.iter().any(|&share| share >= 1.0).then_some(scene.name));
    }
    ensure!(slower.is_empty(), "an analysis takes longer than -O on {}", slower.join(", "));
    Ok(())
}

fn run(pipeline: &Pipeline, module: &mut Module) -> Result<()> {
    Optimizer::new(pipeline, Settings { tuning: TUNING, verifies_each: false }).run(module)?;
    Ok(())
}

fn timed<R>(total: &mut Duration, job: impl FnOnce() -> R) -> R {
    let started = Instant::now();
    let result = std::hint::black_box(job());
    *total += started.elapsed();
    result
}

fn time_analyses(module: &mut Module) -> [Duration; 4] {
    module.shared.edit_pool(module.functions.iter_mut().collect(), TUNING, |pool| pool.target_mut().has_lanes = true);
    let (mut times, meter) = ([Duration::ZERO; 4], &Meter::default());
    for function in &module.functions {
        let dominators = &Dominators::new(function, TUNING);
        let loops = &Loops::new(function, dominators);
        let uniformity = timed(&mut times[0], || Uniformity::new(function, dominators, loops, Caution::Sound, meter));
        let liveness = timed(&mut times[1], || Liveness::new(function, dominators, loops, meter));
        timed(&mut times[2], || Pressure::new(function, dominators, loops, &uniformity, &liveness));
    }
    timed(&mut times[3], || ModuleResources::of(module, TUNING));
    times
}
