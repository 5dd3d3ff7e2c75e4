//! An index of long chains of inserts, so that an extract finds the one that it reads without walking the chain.
//!
//! A chain is indexed only once a walk along it proved long, and each insert is indexed once.

use crate::simplify::Part;
use kernmill_engine::{Column, Function, Inst, Meter, Op, Value, entity};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

entity! {
    /// A part of the values of one chain.
    struct Node = "node";
}

/// Inserts by their position in the chain, rising.
type History = SmallVec<[(u32, Inst); 1]>;

#[derive(Default)]
struct NodeData {
    /// The inserts of exactly this part.
    exact: History,
    /// Those, and the inserts of its own parts.
    within: History,
}

#[derive(Clone, Copy)]
struct Link {
    /// Stands for the chain, and for its whole value.
    root: Node,
    position: u32,
    /// What the chain's first insert went into.
    base: Value,
    is_last: bool,
}

#[derive(Default)]
pub(super) struct Chains {
    links: FxHashMap<Inst, Link>,
    nodes: Column<Node, NodeData>,
    children: FxHashMap<(Node, u64), Node>,
}

impl Chains {
    /// The last insert up to `part.of` that touches the part, or else what the chain started from.
    pub fn last_writer(&mut self, function: &Function, part: &Part, meter: &mut Meter) -> Option<Value> {
        let link = self.link(function, part.of, meter)?;
        let latest =
            |history: &History| history[..history.partition_point(|&(at, _)| at <= link.position)].last().copied();
        let (mut node, mut writer) = (link.root, None);
        for (depth, &index) in part.path.iter().enumerate().rev() {
            let Some(&child) = self.children.get(&(node, index)) else { break };
            node = child;
            writer = writer.max(latest(if depth == 0 { &self.nodes[node].within } else { &self.nodes[node].exact }));
        }
        let value = function.resolve(writer.map_or(link.base, |(_, insert)| insert.into()));
        value.as_inst().is_none_or(|inst| !function.is_removed(inst)).then_some(value)
    }

    fn link(&mut self, function: &Function, last: Value, meter: &mut Meter) -> Option<Link> {
        let (mut new, mut base) = (Vec::new(), last);
        while let Some((insert, Op::Insert)) = function.definition(base)
            && !self.links.contains_key(&insert)
        {
            new.push(insert);
            base = function.operand(insert, 0);
        }
        meter.count(new.len());
        if !new.is_empty() {
            let mut link = match base.as_inst().and_then(|inst| self.links.get_mut(&inst)).filter(|link| link.is_last) {
                Some(link) => std::mem::replace(link, Link { is_last: false, ..*link }),
                None => Link { root: self.nodes.push(NodeData::default()), position: 0, base, is_last: true },
            };
            for &insert in new.iter().rev() {
                link = Link { position: link.position + 1, is_last: last == insert.into(), ..link };
                self.add(function, insert, link);
            }
        }
        self.links.get(&last.as_inst()?).copied()
    }

    fn add(&mut self, function: &Function, insert: Inst, link: Link) {
        let mut node = link.root;
        for index in function.operands(insert).skip(2).filter_map(|index| function.pool.as_u64(index)) {
            node = *self.children.entry((node, index)).or_insert_with(|| self.nodes.push(NodeData::default()));
            self.nodes[node].within.push((link.position, insert));
        }
        self.nodes[node].exact.push((link.position, insert));
        self.links.insert(insert, link);
    }
}
