//! Reports on control flow. Text is flat rather than indented by depth, so that its size stays linear.

use super::{Graph, Printer, Subject, member};
use kernmill_engine::Block;
use kernmill_systems::analysis::{Loop, Loops, PostDominators, Tree};
use serde::Serialize;

pub const RPO: Printer = Printer {
    name: "rpo",
    options: &[],
    text: |subject| subject.dominators.order().iter().map(|&block| format!("  {}\n", subject.name(block))).collect(),
    json: |subject| member("rpo", &names(subject, subject.dominators.order().iter().copied())),
    graph: |subject| {
        flow_graph(subject, |block| format!("{}: {}", subject.dominators.rank(block), subject.name(block)))
    },
};

pub const DOM: Printer = Printer {
    name: "dom",
    options: &[],
    text: |subject| tree_text(subject, subject.dominators.tree(), "idom"),
    json: |subject| {
        #[derive(Serialize)]
        struct Row<'a> {
            block: &'a str,
            idom: Option<&'a str>,
        }
        let rows = tree_rows(subject, subject.dominators.tree());
        member("dom", &rows.map(|(block, idom)| Row { block, idom }).collect::<Vec<_>>())
    },
    graph: |subject| tree_graph(subject, subject.dominators.tree()),
};

pub const POSTDOM: Printer = Printer {
    name: "postdom",
    options: &[],
    text: |subject| tree_text(subject, post_dominators(subject).tree(), "ipdom"),
    json: |subject| {
        #[derive(Serialize)]
        struct Row<'a> {
            block: &'a str,
            ipdom: Option<&'a str>,
        }
        let post_dominators = post_dominators(subject);
        let rows = tree_rows(subject, post_dominators.tree());
        member("postdom", &rows.map(|(block, ipdom)| Row { block, ipdom }).collect::<Vec<_>>())
    },
    graph: |subject| tree_graph(subject, post_dominators(subject).tree()),
};

pub const LOOPS: Printer = Printer {
    name: "loops",
    options: &[],
    text: |subject| loop_rows(subject).iter().map(LoopRow::text).collect(),
    json: |subject| member("loops", &loop_rows(subject)),
    graph: |subject| {
        let rows = loop_rows(subject);
        let label = |row: &LoopRow| row.blocks.iter().flat_map(|block| [block, "\n"]).collect();
        Graph {
            nodes: rows.iter().map(|row| (row.header.into(), label(row))).collect(),
            edges: rows.iter().filter_map(|row| Some((row.parent?.into(), row.header.into()))).collect(),
        }
    },
};

fn names<'a>(subject: &'a Subject, blocks: impl Iterator<Item = Block>) -> Vec<&'a str> {
    blocks.map(|block| subject.name(block)).collect()
}

/// The reachable blocks and their edges.
pub fn flow_graph(subject: &Subject, label: impl Fn(Block) -> String) -> Graph {
    let mut graph = Graph::default();
    for &block in subject.dominators.order() {
        graph.nodes.push((subject.name(block).into(), label(block)));
        let targets = subject.function.successors(block).iter().map(|edge| subject.name(edge.block));
        graph.edges.extend(targets.map(|target| (subject.name(block).into(), target.into())));
    }
    graph
}

fn post_dominators(subject: &Subject) -> PostDominators {
    PostDominators::new(subject.function, subject.dominators)
}

/// Each block with its parent.
fn tree_rows<'a>(subject: &'a Subject, tree: &Tree) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
    let order = subject.dominators.order().iter();
    order.map(|&block| (subject.name(block), tree.parent(block).map(|parent| subject.name(parent))))
}

fn tree_text(subject: &Subject, tree: &Tree, relation: &str) -> String {
    let line = |(block, parent)| match parent {
        Some(parent) => format!("  {block}: {relation} {parent}\n"),
        None => format!("  {block}: root\n"),
    };
    tree_rows(subject, tree).map(line).collect()
}

fn tree_graph(subject: &Subject, tree: &Tree) -> Graph {
    Graph {
        nodes: tree_rows(subject, tree).map(|(block, _)| (block.into(), block.into())).collect(),
        edges: tree_rows(subject, tree).filter_map(|(block, parent)| Some((parent?.into(), block.into()))).collect(),
    }
}

#[derive(Serialize)]
struct LoopRow<'a> {
    header: &'a str,
    parent: Option<&'a str>,
    depth: usize,
    reducible: bool,
    latches: Vec<&'a str>,
    /// Those that are in no inner loop.
    blocks: Vec<&'a str>,
}

impl LoopRow<'_> {
    fn text(&self) -> String {
        let within = self.parent.map(|parent| format!(", in {parent}")).unwrap_or_default();
        let kind = if self.reducible { "" } else { ", irreducible" };
        let (latches, blocks) = (self.latches.join(" "), self.blocks.join(" "));
        format!("  {}: depth {}{within}{kind}; latches {latches}; own blocks {blocks}\n", self.header, self.depth)
    }
}

fn loop_rows<'a>(subject: &'a Subject) -> Vec<LoopRow<'a>> {
    let loops = Loops::new(subject.function, subject.dominators);
    let row = |l: Loop| LoopRow {
        header: subject.name(loops.header(l)),
        parent: loops.parent(l).map(|parent| subject.name(loops.header(parent))),
        depth: loops.depth(l),
        reducible: loops.is_reducible(l),
        latches: names(subject, loops.latches(subject.function, l)),
        blocks: names(subject, loops.own_blocks(l).iter().copied()),
    };
    loops.all().map(row).collect()
}
