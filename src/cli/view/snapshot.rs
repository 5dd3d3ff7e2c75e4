//! One function after each pass, as the page's script takes it.

use crate::analyze::{Subject, memory};
use kernmill_engine::{Block, Function, Global, Module, Revision, Tuning};
use kernmill_systems::Options;
use kernmill_systems::analysis::Dominators;
use kernmill_systems::analysis::memory::WALK_LIMIT;
use serde::Serialize;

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
    blocks: Vec<BlockRow>,
}

#[derive(Serialize)]
struct BlockRow {
    name: String,
    idom: Option<String>,
    successors: Vec<String>,
    /// Its memory phi.
    memory: Option<String>,
    /// Each instruction's text and memory access.
    lines: Vec<(String, Option<String>)>,
}

impl History {
    pub fn new(function: &Function) -> Self {
        let (name, global) = (function.name().into_owned(), function.global());
        Self { name, at_steps: Vec::new(), snapshots: Vec::new(), global, last_revision: None }
    }

    pub fn record(&mut self, module: &Module, window: Window, tuning: Tuning) {
        let function = module.functions.iter().find(|function| function.global() == self.global);
        if let Some(function) = function.filter(|function| self.last_revision != Some(function.revision())) {
            self.last_revision = Some(function.revision());
            self.snapshots.push(Snapshot::new(module, function, window, tuning));
        }
        self.at_steps.push(function.map(|_| self.snapshots.len() - 1));
    }
}

impl Snapshot {
    fn new(module: &Module, function: &Function, window: Window, tuning: Tuning) -> Self {
        // A wide phi or switch is cut short, so that a line's size is bounded too.
        const LONGEST: usize = 400;
        const MOST_EDGES: usize = 64;
        let clip = |text: &str| match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{} …", &text[..end]),
            None => text.into(),
        };
        let (dominators, listing) = (&Dominators::new(function, tuning), &kernmill_formats::list(module, function));
        let accesses =
            memory::Report::new(&Subject { function, dominators, listing, options: &Options::defaults(&[WALK_LIMIT]) });
        let access = |row: &Option<memory::Row>| row.as_ref().map(|row| clip(&row.to_string()));
        let name = |block: Block| listing.block_names[block].clone();

        let instructions = function.inst_count();
        let skipped = (instructions * window.percent / 100).min(instructions.saturating_sub(window.lines));
        let layout = function.layout();
        let all = layout.iter().flat_map(|&block| function.insts(block));
        let shown: Vec<_> = all.skip(skipped).take(window.lines).collect();
        let block_row = |insts: &[kernmill_engine::Inst]| {
            let block = function.block_of(insts[0]);
            BlockRow {
                name: name(block),
                idom: dominators.idom(block).map(name),
                successors: function.successors(block).iter().take(MOST_EDGES).map(|edge| name(edge.block)).collect(),
                memory: access(&accesses.of_blocks[block]),
                lines: insts
                    .iter()
                    .map(|&inst| (clip(&listing.lines[inst].text), access(&accesses.of_insts[inst])))
                    .collect(),
            }
        };
        let blocks = shown.chunk_by(|&a, &b| function.block_of(a) == function.block_of(b)).map(block_row).collect();
        Self { instructions, skipped, shown: shown.len(), blocks }
    }
}
