//! The results as Markdown.

use crate::command::{format_name, grouped};
use crate::tools::{ENOUGH, LEAST_RUNS, MOST_RUNS, Outcome, Tool};
use crate::{Row, Series};
use anyhow::Result;
use kernmill_scenes::Dialect;
use std::path::Path;

/// A peer whose time rises as this power of the size, or faster, is not near-linear on a scene.
const STEEP: f64 = 1.5;

#[derive(Clone, Copy, PartialEq)]
enum Group {
    Programs,
    Scenes,
    SteepScenes,
}

impl Group {
    fn of(series: &Series) -> Self {
        let is_steep = |[small, large]: &[Row; 2], &peer: &Tool| {
            let growth = large.instructions as f64 / small.instructions as f64;
            let times = small.outcome(peer).seconds().zip(large.outcome(peer).seconds());
            times.is_some_and(|(short, long)| long / short >= growth.powf(STEEP))
        };
        let peers = &Tool::of(series.dialect)[1..];
        match series.scene {
            None => Self::Programs,
            Some(scene) if scene.is_worst_case => Self::SteepScenes,
            _ if series.rows.array_windows().any(|rows| peers.iter().any(|peer| is_steep(rows, peer))) => {
                Self::SteepScenes
            }
            _ => Self::Scenes,
        }
    }

    fn heading(self) -> String {
        match self {
            Self::Programs => "## Programs".into(),
            Self::Scenes => "## Ordinary scenes".into(),
            Self::SteepScenes => format!(
                "## Hard scenes\n\nThese are made to be worst cases, or the peer's time rose at least as size^{STEEP} \
                 between two of the sizes.\nTheir ratios depend on the size, and say nothing about ordinary programs."
            ),
        }
    }
}

/// Made before anything is timed, so that a missing peer shows at once.
pub fn method() -> Result<String> {
    let mut text = String::from("| Tool | Version | Flags |\n|---|---|---|\n");
    for tool in [Tool::Kernmill, Tool::Opt, Tool::OptOnBitcode, Tool::SpirvOpt] {
        text += &format!("| {} | {} | `{}` |\n", tool.name(), tool.version()?, tool.flags().join(" "));
    }
    let threads = std::thread::available_parallelism()?;
    Ok(format!(
        "{text}
Times are of the whole process, from file to file: the median of {LEAST_RUNS} to {MOST_RUNS} runs, as many as start within {ENOUGH:?}.
\"Spread\" is the range of the middle half of those runs. A ratio is no more exact than the spreads of its two times.
kernmill may use {threads} threads and verifies its input; the peers use one and validate nothing. Converting to and from
bitcode is not timed. \"Left\" counts the instructions in the output's function bodies. A ratio is the peer's figure over
kernmill's. After `>` stands a lower bound: the run was stopped, and that tool skipped the scene's larger sizes."
    ))
}

pub fn text(method: &str, plot: &Path, all: &[Series]) -> String {
    let plot = plot.file_name().unwrap_or_default().display();
    let mut text = format!(
        "# Beside opt and spirv-opt\n\n`cargo bench --bench peers -- FILES` writes this page. \
         [Performance](performance.md) names the hardware.\n\n![Wall time against size]({plot})\n\n{method}\n"
    );
    for group in [Group::Programs, Group::Scenes, Group::SteepScenes] {
        let tables = Dialect::ALL.map(|dialect| {
            let members = all.iter().filter(|series| series.dialect == dialect && Group::of(series) == group);
            table(dialect, &members.flat_map(|series| &series.rows).collect::<Vec<_>>(), group)
        });
        if tables.iter().any(|table| !table.is_empty()) {
            text += &format!("\n{}\n{}", group.heading(), tables.concat());
        }
    }
    text
}

fn table(dialect: Dialect, rows: &[&Row], group: Group) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut text = format!(
        "\n| {} | Instructions | Tool | Wall | Spread | CPU | Memory | Left | Ratio, wall | Ratio, CPU | Ratio, left |\n|{}\n",
        format_name(dialect),
        "---|".repeat(11)
    );
    for row in rows {
        let mut input = format!("`{}` | {}", row.name, grouped(row.instructions));
        for &(tool, outcome) in row.outcomes.iter().filter(|(_, outcome)| !matches!(outcome, Outcome::Skipped)) {
            let ratios = if tool == Tool::Kernmill { [None; 3] } else { ratios(row, tool) };
            let ratios = ratio_cells(ratios, outcome.is_lower_bound());
            text += &format!("| {input} | {} | {} | {ratios} |\n", tool.name(), outcome_cells(outcome));
            input = "|".into();
        }
    }
    for &peer in Tool::of(dialect)[1..].iter().filter(|_| group == Group::Programs) {
        let finished: Vec<_> = rows.iter().map(|row| ratios(row, peer)).filter(|[_, cpu, _]| cpu.is_some()).collect();
        let mean = |at: usize| {
            let logarithms = finished.iter().filter_map(|ratios| ratios[at]).map(f64::ln);
            (!finished.is_empty()).then(|| (logarithms.sum::<f64>() / finished.len() as f64).exp())
        };
        let (count, means) = (finished.len(), ratio_cells([0, 1, 2].map(mean), false));
        text += &format!("| Geometric mean of the {count} finished | | {} | | | | | | {means} |\n", peer.name());
    }
    text
}

/// Of wall time, CPU time and instructions left.
fn ratios(row: &Row, peer: Tool) -> [Option<f64>; 3] {
    let [theirs, ours] = [peer, Tool::Kernmill].map(|tool| match row.outcome(tool) {
        Outcome::Finished { usage, instructions_left, .. } => {
            [usage.wall.as_secs_f64(), usage.cpu.as_secs_f64(), instructions_left.max(1) as f64].map(Some)
        }
        outcome => [outcome.seconds().filter(|_| tool == peer), None, None],
    });
    [0, 1, 2].map(|at| Some(theirs[at]? / ours[at]?))
}

fn ratio_cells([wall, cpu, left]: [Option<f64>; 3], is_lower_bound: bool) -> String {
    let cell = |ratio: Option<f64>, digits: usize| ratio.map(|ratio| format!("{ratio:.digits$}")).unwrap_or_default();
    let bound = if is_lower_bound && wall.is_some() { "> " } else { "" };
    format!("{bound}{} | {} | {}", cell(wall, 1), cell(cpu, 1), cell(left, 2))
}

fn outcome_cells(outcome: Outcome) -> String {
    match outcome {
        Outcome::Finished { usage, spread, instructions_left } => {
            let [wall, cpu] = [usage.wall, usage.cpu].map(|time| match time.as_secs_f64() {
                seconds @ 1.0.. => format!("{seconds:.2} s"),
                seconds => format!("{:.1} ms", seconds * 1e3),
            });
            let (spread, megabytes) = (100.0 * spread, usage.peak_bytes / 1_000_000);
            format!("{wall} | {spread:.0}% | {cpu} | {megabytes} MB | {}", grouped(instructions_left))
        }
        Outcome::StoppedAfter(time) => format!("> {} s | | | |", time.as_secs()),
        Outcome::Failed | Outcome::Skipped => "failed | | | |".into(),
    }
}
