//! How the CPU time of `kernmill opt -O` grows on each scene, in both formats, with and without debug information.
//!
//! Work counters only see the steps that a pass reports. This sees all of them, in reading and writing too.

#[path = "support/command.rs"]
#[expect(dead_code, reason = "other benchmarks use the rest")]
mod command;

use anyhow::{Result, ensure};
use clap::Parser;
use command::{format_name, grouped, kernmill, measure, scene_names, write_scene};
use kernmill_scenes::{Dialect, SCENES};
use std::path::Path;
use std::time::Duration;

/// The second size is this many times the first.
const FACTOR: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Parser)]
struct Arguments {
    /// [default: all]
    #[arg(long, value_delimiter = ',', value_parser = scene_names())]
    scenes: Vec<String>,
    /// The smaller size, in instructions
    #[arg(long, default_value_t = 100_000)]
    size: usize,
    /// The best of this many runs counts
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Fail if the time grows by more than this; 4 is linear and 16 is quadratic
    #[arg(long, default_value_t = 8.0)]
    limit: f64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let is_chosen = |name: &&str| arguments.scenes.is_empty() || arguments.scenes.iter().any(|chosen| chosen == name);
    let sizes = [arguments.size, arguments.size * FACTOR].map(grouped);
    println!("CPU time on one thread at {} instructions, and as a multiple of that at {}.\n", sizes[1], sizes[0]);
    let [first, second] = Dialect::ALL.map(format_name);
    println!("| Scene | {first} | With debug information | {second} | With debug information |\n|---|---|---|---|---|");

    let mut faults = Vec::new();
    for scene in SCENES.iter().map(|scene| scene.name).filter(is_chosen) {
        let mut row = format!("| `{scene}` |");
        for dialect in Dialect::ALL {
            for has_debug_info in [false, true] {
                let case = Case { scene, dialect, has_debug_info };
                let cell = case.cell(&arguments).unwrap_or_else(|error| {
                    let debug = if has_debug_info { " with debug information" } else { "" };
                    faults.push(format!("{scene} in {}{debug}: {error}", format_name(dialect)));
                    "failed".into()
                });
                row += &format!(" {cell} |");
            }
        }
        println!("{row}");
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

struct Case {
    scene: &'static str,
    dialect: Dialect,
    has_debug_info: bool,
}

impl Case {
    fn cell(&self, arguments: &Arguments) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let small = self.time(arguments.size, arguments.runs, folder.path())?;
        let large = self.time(arguments.size * FACTOR, arguments.runs, folder.path())?;
        let (Some(small), Some(large)) = (small, large) else { return Ok("too large".into()) };
        let growth = large.div_duration_f64(small);
        let cell = format!("{} ms, ×{growth:.1}", large.as_millis());
        ensure!(growth <= arguments.limit, cell);
        Ok(cell)
    }

    /// `None` if the format cannot hold the scene at that size.
    fn time(&self, size: usize, runs: usize, folder: &Path) -> Result<Option<Duration>> {
        let Some(path) = write_scene(self.scene, size, self.dialect, folder) else { return Ok(None) };
        if self.has_debug_info {
            std::fs::write(&path, kernmill_testkit::with_debug_info(&std::fs::read(&path)?))?;
        }
        let mut command = kernmill();
        command.args(["opt", "-O", "--threads=1"]).arg(&path).arg("-o").arg(path.with_extension("out"));
        let mut best = Duration::MAX;
        for _ in 0..runs.max(1) {
            let Some(usage) = measure(&mut command, TIMEOUT)? else { anyhow::bail!("it took over {TIMEOUT:?}") };
            best = best.min(usage.cpu);
        }
        Ok(Some(best))
    }
}
