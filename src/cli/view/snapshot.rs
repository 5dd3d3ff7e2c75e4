//! One function after each pass, as the page's script takes it.

use crate::analyze::gpu::Lanes;
use crate::analyze::{Subject, memory};
use kernmill_engine::{Block, Function, Global, Inst, Module, Revision, Tuning, Type};
use kernmill_formats::SourceLine;
use kernmill_systems::Options;
use kernmill_systems::analysis::Dominators;
use kernmill_systems::analysis::memory::WALK_LIMIT;
use serde::Serialize;
use std::collections::HashMap;

/// The part of a long function that goes into the page.
#[derive(Clone, Copy)]
pub struct Window {
    pub lines: usize,
    pub percent: usize,
}

#[derive(Serialize)]
pub struct History {
    name: String,
    /// For each step, an index into `snapshots`, or `None` once the function is gone.
    at_steps: Vec<Option<usize>>,
    snapshots: Vec<Snapshot>,
    #[serde(skip)]
    global: Global,
    #[serde(skip)]
    last_revision: Option<Revision>,
}

#[derive(Serialize)]
struct Snapshot {
    instructions: usize,
    /// The instructions before the window, and in it.
    skipped: usize,
    shown: usize,
    /// The most vector words in the whole function.
    peak: u32,
    blocks: Vec<BlockRow>,
}

#[derive(Serialize)]
struct BlockRow {
    name: String,
    idom: Option<String>,
    successors: Vec<String>,
    /// Its memory phi.
    memory: Option<String>,
    lines: Vec<LineRow>,
}

#[derive(Serialize)]
struct LineRow {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<String>,
    /// An index into `Sources::lines`.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<usize>,
    /// Whether lanes may get different results, or go different ways.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    diverges: bool,
    /// The vector, divergent and uniform words that are live after it.
    words: [u32; 3],
}

/// The lines of the source program, each held once.
pub struct Sources {
    pub lines: Vec<String>,
    indices: HashMap<SourceLine, usize>,
    embedded: HashMap<SourceLine, String>,
}

impl Sources {
    pub fn new(module: &Module) -> Self {
        Self { lines: Vec::new(), indices: HashMap::new(), embedded: kernmill_formats::embedded_lines(module) }
    }

    fn index_of(&mut self, module: &Module, function: &Function, inst: Inst) -> Option<usize> {
        let found = kernmill_formats::source_line(module, function.location(inst)?)?;
        Some(*self.indices.entry(found).or_insert_with_key(|found| {
            let text = self.embedded.get(found).map_or("", |text| text);
            self.lines.push(clip(&format!("{}:{}  {text}", found.file, found.line)));
            self.lines.len() - 1
        }))
    }
}

/// A wide phi or switch is cut short, so that a line's size is bounded too.
fn clip(text: &str) -> String {
    const LONGEST: usize = 400;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{} …", &text[..end]),
        None => text.into(),
    }
}

impl History {
    pub fn new(function: &Function) -> Self {
        let (name, global) = (function.name().into_owned(), function.global());
        Self { name, at_steps: Vec::new(), snapshots: Vec::new(), global, last_revision: None }
    }

    pub fn record(&mut self, module: &Module, window: Window, sources: &mut Sources, tuning: Tuning) {
        let function = module.functions.iter().find(|function| function.global() == self.global);
        if let Some(function) = function.filter(|function| self.last_revision != Some(function.revision())) {
            self.last_revision = Some(function.revision());
            self.snapshots.push(Snapshot::new(module, function, window, sources, tuning));
        }
        self.at_steps.push(function.map(|_| self.snapshots.len() - 1));
    }
}

impl Snapshot {
    fn new(module: &Module, function: &Function, window: Window, sources: &mut Sources, tuning: Tuning) -> Self {
        const MOST_EDGES: usize = 64;
        let (dominators, listing) = (&Dominators::new(function, tuning), &kernmill_formats::list(module, function));
        let (options, lanes) = (&Options::defaults(&[WALK_LIMIT]), Lanes::new(function, dominators));
        let accesses = memory::Report::new(&Subject { function, dominators, listing, options, module_resources: None });
        let access = |row: &Option<memory::Row>| row.as_ref().map(|row| clip(&row.to_string()));
        let name = |block: Block| listing.block_names[block].clone();

        let instructions = function.inst_count();
        let skipped = (instructions * window.percent / 100).min(instructions.saturating_sub(window.lines));
        let layout = function.layout();
        let all = layout.iter().flat_map(|&block| function.insts(block));
        let shown: Vec<_> = all.skip(skipped).take(window.lines).collect();
        let mut line_row = |inst: Inst| {
            let (words, block) = (lanes.pressure.after(inst), function.block_of(inst));
            let parts_lanes =
                inst == function.terminator(block) && lanes.uniformity.is_divergent_branch(function, block);
            LineRow {
                text: clip(&listing.lines[inst].text),
                memory: access(&accesses.of_insts[inst]),
                source: sources.index_of(module, function, inst),
                diverges: parts_lanes || (function.ty(inst) != Type::VOID && lanes.uniformity.is_divergent(inst)),
                words: [words.vector, words.divergent, words.uniform],
            }
        };
        let block_row = |insts: &[Inst]| {
            let block = function.block_of(insts[0]);
            BlockRow {
                name: name(block),
                idom: dominators.idom(block).map(name),
                successors: function.successors(block).iter().take(MOST_EDGES).map(|edge| name(edge.block)).collect(),
                memory: access(&accesses.of_blocks[block]),
                lines: insts.iter().map(|&inst| line_row(inst)).collect(),
            }
        };
        let blocks = shown.chunk_by(|&a, &b| function.block_of(a) == function.block_of(b)).map(block_row).collect();
        Self { instructions, skipped, shown: shown.len(), peak: lanes.pressure.most().vector, blocks }
    }
}
