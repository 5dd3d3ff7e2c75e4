//! `kernmill report`

mod findings;
mod missed;
mod origins;
mod summary;
mod text;
mod warnings;

use crate::files;
use crate::passes::Passes;
use crate::staged::Staged;
use crate::threads::Threads;
use anyhow::Result;
use kernmill_engine::{Counters, Global, IdSet, Module};
use kernmill_systems::analysis::{EntryPoint, ModuleResources, Resource, Root, Usage, entry_points};
use kernmill_systems::{PassStats, Pipeline};
use origins::{Origins, Trail};
use serde::Serialize;
use std::path::PathBuf;
use summary::{Entry, Summarizer, Surveyed};

#[derive(clap::Args)]
pub struct Arguments {
    /// SPIR-V or textual LLVM IR, or - for standard input
    input: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How many of the worst to show in each list
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: u16,
    /// Report on the module as it is [default: after -O, or after the passes given]
    #[arg(long, conflicts_with_all = ["optimize", "passes", "legalize_hlsl"])]
    as_is: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    passes: Passes,
}

#[derive(Serialize)]
struct Report {
    entry_points: Vec<Entry>,
    #[serde(serialize_with = "summary::serialize_resources")]
    unused_bindings: Vec<Resource>,
    out_of_budget: Vec<BudgetRow>,
}

#[derive(Serialize)]
struct BudgetRow {
    pass: &'static str,
    times: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let passes = if arguments.as_is { arguments.passes.clone() } else { arguments.passes.or_standard() };
    let pipeline: Pipeline = passes.optimizer()?.pipeline().parse()?;
    let mut staged = Staged::read(&arguments.input, &arguments.threads, &passes)?;
    let origins = Origins::number(&mut staged.module);
    let stats = staged.run(&pipeline)?;
    let trails: Vec<Trail> = staged.module.functions.iter_mut().map(Trail::take).collect();

    let (module, tuning, top) = (&staged.module, staged.tuning, usize::from(arguments.top));
    let resources = ModuleResources::of(module, tuning);
    let entries = choose_entries(module, &resources, top);
    let reached: IdSet<Global> = entries.iter().flat_map(|entry| resources.reached_from(entry.function)).collect();
    let functions = module.functions.iter().zip(&trails).filter(|(function, _)| reached.contains(function.global()));
    let surveyed = tuning.map(module.inst_count(), functions.collect(), |(function, trail)| {
        let (peak, findings) = findings::survey(function, tuning);
        (function.global(), Surveyed { function, trail, peak, findings, listing: Default::default() })
    });
    let unused_bindings = unused_bindings(&origins.input, module, &resources, &entries);
    let summarizer =
        Summarizer { module, origins: &origins, resources: &resources, surveyed: surveyed.into_iter().collect(), top };
    let entry_points = entries.into_iter().map(|entry| summarizer.entry(entry)).collect();
    let report = Report { entry_points, unused_bindings, out_of_budget: budget_rows(&stats) };
    files::print(|out| match arguments.json {
        true => serde_json::to_writer_pretty(&mut *out, &report).map_err(Into::into).and_then(|()| writeln!(out)),
        false => text::write(out, &report, top),
    })
}

/// In a module without entry points, the largest functions that nothing calls stand for them.
fn choose_entries(module: &Module, resources: &ModuleResources, top: usize) -> Vec<EntryPoint> {
    let declared = entry_points(module.pool());
    if !declared.is_empty() {
        return declared;
    }
    let mut functions: Vec<_> = module.functions.iter().collect();
    functions
        .sort_by_key(|function| (resources.is_called(function.global()), std::cmp::Reverse(function.inst_count())));
    let roots = functions.iter().filter(|function| !resources.is_called(function.global())).count();
    let chosen = functions.into_iter().take(roots.clamp(1, top.max(1)));
    chosen.map(|it| EntryPoint { name: it.name().into(), stage: "Function".into(), function: it.global() }).collect()
}

fn unused_bindings(
    input: &Module,
    module: &Module,
    resources: &ModuleResources,
    entries: &[EntryPoint],
) -> Vec<Resource> {
    let mut used = std::collections::BTreeSet::new();
    for root in entries.iter().flat_map(|entry| resources.used_by(module.pool(), entry.function).into_keys()) {
        if let Root::Global(variable) = root {
            used.extend(module.pool().global(variable).binding);
        }
    }
    let unused = input.pool().globals().iter().filter(|(_, data)| data.binding.is_some_and(|it| !used.contains(&it)));
    let mut unused: Vec<_> =
        unused.filter_map(|(it, _)| Resource::of_variable(input.pool(), it, Usage::empty())).collect();
    unused.sort();
    unused
}

fn budget_rows(stats: &[PassStats]) -> Vec<BudgetRow> {
    let rows =
        stats.iter().map(|it| BudgetRow { pass: it.name, times: it.counters.get(Counters::OUT_OF_BUDGET) as usize });
    rows.filter(|row| row.times > 0).collect()
}
