//! `kernmill opt -O` beside `opt` and `spirv-opt`, which must be on the path. It writes a page and its plot.

#[path = "../support/command.rs"]
mod command;
mod page;
mod plot;
mod tools;

use anyhow::{Context, Result};
use clap::Parser;
use command::{format_name, scene_names, write_scene};
use kernmill_scenes::Dialect;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tools::{Outcome, Runner, Tool, count_instructions};

#[derive(Parser)]
struct Arguments {
    /// Programs to compare on as well, as SPIR-V or textual LLVM IR
    files: Vec<PathBuf>,
    #[arg(long, value_delimiter = ',', value_parser = scene_names(), default_value = "straight,loops,uber,deep-loops")]
    scenes: Vec<String>,
    /// In instructions
    #[arg(long, value_delimiter = ',', default_value = "3000,10000,30000,100000,300000,1000000")]
    sizes: Vec<usize>,
    /// Seconds after which a run on a scene is stopped; that tool then skips the scene's larger sizes
    #[arg(long, default_value_t = 8)]
    timeout: u64,
    /// Seconds after which a run on a file is stopped
    #[arg(long, default_value_t = 60)]
    file_timeout: u64,
    /// The page to write; the plot goes beside it, as .svg
    #[arg(long, default_value = "docs/peers.md")]
    output: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// One input, and how each tool of its format did on it.
struct Row {
    name: String,
    instructions: usize,
    outcomes: Vec<(Tool, Outcome)>,
}

impl Row {
    fn outcome(&self, tool: Tool) -> Outcome {
        self.outcomes.iter().find(|(known, _)| *known == tool).map_or(Outcome::Skipped, |&(_, outcome)| outcome)
    }
}

/// A scene at rising sizes, or the files of one format.
struct Series {
    scene: Option<&'static kernmill_scenes::Scene>,
    dialect: Dialect,
    rows: Vec<Row>,
}

fn main() -> Result<()> {
    let (mut arguments, folder) = (Arguments::parse(), tempfile::tempdir()?);
    arguments.sizes.sort();
    let method = page::method()?;
    let files = arguments.files.iter().map(|path| Ok((path, dialect_of(path)?))).collect::<Result<Vec<_>>>()?;
    let runner = |seconds| Runner { folder: folder.path(), timeout: Duration::from_secs(seconds) };
    let mut all = Vec::new();
    for dialect in Dialect::ALL {
        for name in &arguments.scenes {
            let mut rows = Vec::new();
            for path in arguments.sizes.iter().map_while(|&size| write_scene(name, size, dialect, folder.path())) {
                rows.push(compare(name, &path, dialect, rows.last(), runner(arguments.timeout))?);
                std::fs::remove_file(path)?;
            }
            all.push(Series { scene: kernmill_scenes::scene(name), dialect, rows });
        }
        let rows = files.iter().filter(|(_, known)| *known == dialect).map(|(path, _)| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            compare(&name, path, dialect, None, runner(arguments.file_timeout))
        });
        all.push(Series { scene: None, dialect, rows: rows.collect::<Result<_>>()? });
    }
    all.retain(|series| !series.rows.is_empty());
    let plot = arguments.output.with_extension("svg");
    std::fs::write(&arguments.output, page::text(&method, &plot, &all))?;
    plot::draw(&plot, &all)?;
    println!("wrote {} and {}", arguments.output.display(), plot.display());
    Ok(())
}

fn dialect_of(path: &Path) -> Result<Dialect> {
    let mut header = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(20).read_to_end(&mut header));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(if kernmill_formats::spirv::has_magic_number(&header) { Dialect::Spirv } else { Dialect::Llvm })
}

/// A tool that did not finish the `smaller` input is not run.
fn compare(name: &str, path: &Path, dialect: Dialect, smaller: Option<&Row>, runner: Runner) -> Result<Row> {
    let instructions = count_instructions(path)?;
    eprintln!("{name}: {instructions} instructions of {}", format_name(dialect));
    let outcomes = Tool::of(dialect).iter().map(|&tool| {
        let is_due = smaller.is_none_or(|row| matches!(row.outcome(tool), Outcome::Finished { .. }));
        (tool, if is_due { runner.run(tool, path) } else { Outcome::Skipped })
    });
    Ok(Row { name: name.into(), instructions, outcomes: outcomes.collect() })
}
