//! The report on MemorySSA. An access is named by its block and its instruction's index there.

use super::flow::flow_graph;
use super::{Printer, Subject, member};
use kernmill_engine::{Block, Column, Inst};
use kernmill_systems::Job;
use kernmill_systems::analysis::memory::{Access, AccessKind, MemorySsa, WALK_LIMIT, Walker};
use serde::Serialize;
use std::collections::BTreeMap;

pub(super) const MEMORY: Printer = Printer {
    name: "memory",
    options: &[WALK_LIMIT],
    text: |subject| {
        let report = Report::new(subject);
        subject.dominators.order().iter().map(|&block| report.block_text(subject, block)).collect()
    },
    json: |subject| {
        let report = Report::new(subject);
        let rows_in = |&block: &Block| {
            let others = subject.function.insts(block).filter_map(|inst| report.of_insts[inst].as_ref());
            report.of_blocks[block].iter().chain(others)
        };
        member("memory", &subject.dominators.order().iter().flat_map(rows_in).collect::<Vec<_>>())
    },
    graph: |subject| {
        let report = Report::new(subject);
        flow_graph(subject, |block| report.block_text(subject, block))
    },
};

#[derive(Clone, Serialize)]
pub struct Row {
    access: String,
    kind: &'static str,
    defining: Defining,
    #[serde(skip_serializing_if = "Option::is_none")]
    clobber: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
enum Defining {
    One(String),
    ByPredecessor(BTreeMap<String, String>),
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { access, kind, defining, clobber } = self;
        match defining {
            Defining::One(defining) => write!(f, "{access} = {kind}({defining})")?,
            Defining::ByPredecessor(states) => {
                let states: Vec<String> = states.iter().map(|(block, state)| format!("{state} from {block}")).collect();
                write!(f, "{access} = {kind}({})", states.join(", "))?;
            }
        }
        clobber.iter().try_for_each(|clobber| write!(f, ", clobber {clobber}"))
    }
}

pub struct Report {
    pub of_blocks: Column<Block, Option<Row>>,
    pub of_insts: Column<Inst, Option<Row>>,
}

impl Report {
    pub fn new(subject: &Subject) -> Self {
        let (function, order) = (subject.function, subject.dominators.order());
        let memory = MemorySsa::new(function, subject.dominators);
        let mut walker = Walker::new(subject.dominators, subject.options.number(WALK_LIMIT.name), &Job::default());
        let mut indices = Column::filled(function.inst_bound(), 0);
        order
            .iter()
            .flat_map(|&block| function.insts(block).zip(0u32..))
            .for_each(|(inst, index)| indices[inst] = index);
        let name = |access: Access| match (memory.kind(access), memory.inst(access)) {
            (AccessKind::Entry, _) => "entry".into(),
            (_, Some(inst)) => format!("{}:{}", subject.name(memory.block(access)), indices[inst]),
            (_, None) => format!("{}:phi", subject.name(memory.block(access))),
        };
        let mut report = Self {
            of_blocks: Column::filled(function.block_bound(), None),
            of_insts: Column::filled(function.inst_bound(), None),
        };
        for &block in order {
            report.of_blocks[block] = memory.phi_of(block).map(|phi| {
                let sources = function.predecessors(block).iter().map(|edge| subject.name(edge.block).into());
                let defining =
                    Defining::ByPredecessor(sources.zip(memory.phi_operands(function, phi).map(name)).collect());
                Row { access: name(phi), kind: "phi", defining, clobber: None }
            });
            for inst in function.insts(block) {
                report.of_insts[inst] = memory.access_of(inst).map(|access| Row {
                    access: name(access),
                    kind: if memory.kind(access) == AccessKind::Use { "use" } else { "def" },
                    defining: Defining::One(name(memory.defining(access))),
                    clobber: Some(name(walker.clobber(function, &memory, access))),
                });
            }
        }
        report
    }

    fn block_text(&self, subject: &Subject, block: Block) -> String {
        let remark = |row: &Option<Row>| row.as_ref().map(|row| format!("  ; {row}\n")).unwrap_or_default();
        let line = |inst| format!("{}  {}\n", remark(&self.of_insts[inst]), subject.listing.lines[inst].text);
        let lines: String = subject.function.insts(block).map(line).collect();
        format!("{}:\n{}{lines}", subject.name(block), remark(&self.of_blocks[block]))
    }
}
