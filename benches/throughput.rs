//! Instructions a second for reading, each analysis, each pass, `-O` and writing, on one thread and on all.

#[path = "support/command.rs"]
mod command;
mod support;

use anyhow::{Context, Result};
use clap::Parser;
use command::{Usage, format_name, grouped, kernmill, measure, scene_names, write_scene};
use kernmill_engine::{Function, Meter, Module, Tuning};
use kernmill_scenes::Dialect;
use kernmill_systems::analysis::memory::{MemorySsa, WALK_LIMIT, Walker};
use kernmill_systems::analysis::scev::{self, MaxValues, ScalarEvolution};
use kernmill_systems::analysis::{Dominators, Frontiers, Loops, PostDominators, alias::Aliases};
use kernmill_systems::transform::toolchain;
use kernmill_systems::{Job, Optimizer, Options, PASSES, Pipeline, Settings, Step};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use support::best_of;

#[derive(Parser)]
struct Arguments {
    #[arg(long, value_delimiter = ',', value_parser = scene_names(), default_value = "nest,uber")]
    scenes: Vec<String>,
    /// In instructions
    #[arg(long, value_delimiter = ',', default_value = "10000,100000,1000000,10000000")]
    sizes: Vec<usize>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Whether each of the two figures in a cell is measured in parallel.
const PARALLEL: [bool; 2] = [false, true];

/// A scene in one format and at one size.
struct Input {
    path: PathBuf,
    size: usize,
    command: [Usage; 2],
}

fn main() -> Result<()> {
    let (arguments, folder) = (Arguments::parse(), tempfile::tempdir()?);
    // The commands all run first, while this process is too small to spoil their figures for memory.
    let mut tables = Vec::new();
    for (scene, dialect) in arguments.scenes.iter().flat_map(|scene| Dialect::ALL.map(|dialect| (scene, dialect))) {
        let mut inputs = Vec::new();
        for &size in &arguments.sizes {
            let Some(path) = write_scene(scene, size, dialect, folder.path()) else { continue };
            let [alone, together] = PARALLEL.map(|parallel| run_command(&path, size, parallel));
            inputs.push(Input { path, size, command: [alone?, together?] });
        }
        tables.push((format!("`{scene}` in {}", format_name(dialect)), inputs));
    }
    rayon::ThreadPoolBuilder::new().use_current_thread().build_global()?;
    println!("Millions of instructions a second, on one thread / on {}.", rayon::current_num_threads());
    println!("Each step counts the instructions that it is given. The analyses see the scene after `mem2reg`.");
    tables.iter().try_for_each(|(title, inputs)| print_table(title, inputs))
}

/// Small inputs are run more often, and the best run counts.
fn runs(size: usize) -> usize {
    (500_000 / size.max(1)).clamp(1, 9)
}

fn run_command(path: &Path, size: usize, parallel: bool) -> Result<Usage> {
    let mut command = kernmill();
    command.args(["opt", "-O"]).arg(path).arg("-o").arg(path.with_extension("out"));
    command.args((!parallel).then_some("--threads=1"));
    let usages = (0..runs(size)).map(|_| measure(&mut command, Duration::MAX)).collect::<Result<Vec<_>>>()?;
    usages.into_iter().flatten().min_by_key(|usage| usage.wall).context("the command did not end")
}

fn print_table(title: &str, inputs: &[Input]) -> Result<()> {
    let mut columns = Vec::new();
    for input in inputs {
        let source = Arc::new(std::fs::read(&input.path)?);
        let [alone, together] = PARALLEL.map(|parallel| {
            let tuning = Tuning { parallel, ..Tuning::default() };
            let runs = (0..runs(input.size)).map(|_| time_steps(&source, tuning)).collect::<Result<Vec<_>>>()?;
            runs.into_iter().reduce(Steps::faster).context("nothing was run")
        });
        columns.push(cells(input, [alone?, together?]));
    }
    let sizes: String = inputs.iter().map(|input| format!(" {} |", grouped(input.size))).collect();
    println!("\n| {title} |{sizes}\n|---|{}", "---|".repeat(inputs.len()));
    for (row, (name, _)) in columns.first().into_iter().flatten().enumerate() {
        println!("| {name} |{}", columns.iter().map(|column| format!(" {} |", column[row].1)).collect::<String>());
    }
    Ok(())
}

/// Each with the name of its row.
fn cells(input: &Input, [alone, together]: [Steps; 2]) -> Vec<(String, String)> {
    let cell = |name: &str, [first, second]: [f64; 2]| (name.into(), format!("{first:.1} / {second:.1}"));
    let given = alone.0[0].instructions;
    // Passes share the wall time of their tiles, so a second figure would say nothing about each.
    let steps = alone.0.iter().zip(&together.0).map(|(a, b)| match &*a.name {
        "Reading" | "All of `-O`" | "Writing" => cell(&a.name, [a.rate(), b.rate()]),
        name => (name.into(), format!("{:.1}", a.rate())),
    });
    let command = [
        cell("The whole command", input.command.map(|usage| rate(given, usage.wall))),
        cell("The same by CPU time", input.command.map(|usage| rate(given, usage.cpu))),
        cell("Its peak memory, in MB", input.command.map(|usage| usage.peak_bytes as f64 / 1e6)),
    ];
    steps.chain(command).collect()
}

fn rate(instructions: usize, time: Duration) -> f64 {
    instructions as f64 / time.as_secs_f64() / 1e6
}

struct Timed {
    name: String,
    instructions: usize,
    time: Duration,
}

impl Timed {
    fn rate(&self) -> f64 {
        rate(self.instructions, self.time)
    }
}

#[derive(Default)]
struct Steps(Vec<Timed>);

impl Steps {
    /// A pass that runs twice has one row.
    fn add(&mut self, name: &str, instructions: usize, time: Duration) {
        match self.0.iter_mut().find(|step| step.name == name) {
            Some(step) => (step.instructions, step.time) = (step.instructions + instructions, step.time + time),
            None => self.0.push(Timed { name: name.into(), instructions, time }),
        }
    }

    fn faster(mut self, other: Self) -> Self {
        self.0.iter_mut().zip(other.0).for_each(|(step, other)| step.time = step.time.min(other.time));
        self
    }

    /// Adds a row for each pass, and returns the time of the whole run.
    fn run(&mut self, pipeline: &Pipeline, module: &mut Module, tuning: Tuning) -> Result<Duration> {
        let (mut given, started) = (module.inst_count(), Instant::now());
        let passes = Optimizer::new(pipeline, Settings { tuning, verifies_each: false }).run(module)?;
        let time = started.elapsed();
        for pass in passes {
            self.add(&format!("`{}`", pass.name), std::mem::replace(&mut given, pass.instructions), pass.time);
        }
        Ok(time)
    }
}

fn time_steps(source: &Arc<Vec<u8>>, tuning: Tuning) -> Result<Steps> {
    let (mut steps, started) = (Steps::default(), Instant::now());
    let mut module = kernmill_formats::read(source.clone(), tuning)?;
    let (given, optimize) = (module.inst_count(), Pipeline::optimize());
    steps.add("Reading", given, started.elapsed());

    let mut optimized = module.clone();
    let time = steps.run(&optimize, &mut optimized, tuning)?;
    steps.add("All of `-O`", given, time);
    let time = best_of(1, || kernmill_formats::write(&optimized, tuning).expect("a scene can be written"));
    steps.add("Writing", optimized.inst_count(), time);
    drop(optimized);

    steps.run(&"mem2reg".parse()?, &mut module, tuning)?;
    time_analyses(&module, tuning, &mut steps);
    let has_run = |name| name == "mem2reg" || optimize.0.iter().any(|step| step.name() == name);
    // Those for toolchains come last, and are about interfaces that scenes lack.
    let general = PASSES.iter().take_while(|pass| pass.name != toolchain::finishing::CANONICALIZE_PASS.name);
    let others = general.filter(|pass| !has_run(pass.name)).map(Step::new);
    steps.run(&Pipeline(others.collect()), &mut module, tuning)?;
    Ok(steps)
}

/// Functions are analyzed one after another, so a gain from threads is one within a function.
fn time_analyses(module: &Module, tuning: Tuning, steps: &mut Steps) {
    let walk_limit = Options::defaults(&[WALK_LIMIT]).number(WALK_LIMIT.name);
    let max_values = MaxValues::of(&Options::defaults(scev::OPTIONS));
    for function in &module.functions {
        let mut clock = Clock { steps, function };
        let dominators = &clock.time("Dominators", || Dominators::new(function, tuning));
        clock.time("Post-dominators", || PostDominators::new(function, dominators));
        clock.time("Iterated frontier of all blocks", || {
            Frontiers::new(function, dominators, &Meter::default()).iterated(function.blocks(), |_| true)
        });
        let loops = &clock.time("Loops", || Loops::new(function, dominators));
        clock.time("Alias analysis", || Aliases::new(function));
        let memory = &clock.time("MemorySSA", || MemorySsa::new(function, dominators));
        clock.time("Clobber of every access", || {
            let mut walker = Walker::new(dominators, walk_limit, &Job::new(tuning));
            memory.accesses().for_each(|access| _ = black_box(walker.clobber(function, memory, access)));
        });
        clock.time("Evolution of every value and loop", || {
            let mut evolution = ScalarEvolution::new(function, dominators, loops, max_values, &Job::new(tuning));
            for &block in dominators.order() {
                function.insts(block).for_each(|inst| _ = black_box(evolution.expression(inst.into(), block)));
            }
            loops.all().for_each(|l| _ = black_box(evolution.counts(l)));
        });
    }
}

struct Clock<'a> {
    steps: &'a mut Steps,
    function: &'a Function,
}

impl Clock<'_> {
    fn time<R>(&mut self, name: &str, job: impl FnOnce() -> R) -> R {
        let started = Instant::now();
        let result = black_box(job());
        self.steps.add(name, self.function.inst_count(), started.elapsed());
        result
    }
}
