//! Dominance frontiers on demand, at a cost that follows the answer and not the function.
//!
//! The frontier of `x` is the targets of the edges that start in its subtree and end at a block whose immediate
//! dominator lies above `x`. With edges sorted by the preorder of their source, the first condition is a range. Each
//! edge's key is the preorder index of the previous source with the same target, or else of the target's immediate
//! dominator. So the keys below the range's start mark each frontier block exactly once, and a tree of minima finds them.

use super::{Dominators, PostDominators, Tree};
use kernmill_engine::{Block, Column, Edge, Function, Meter, Scratch};
use smallvec::SmallVec;

const FAN: usize = 16;
const HIDDEN: u32 = u32::MAX;

pub struct Frontiers<'a> {
    tree: &'a Tree,
    /// For each preorder index, the first edge whose source has it or a later one.
    first_edges: Vec<u32>,
    targets: Vec<Block>,
    /// The keys, and above them the minimum of each `FAN` entries. Indices in keys count from 1; 0 is a virtual root.
    levels: SmallVec<[Vec<u32>; 4]>,
    /// Edges whose keys are hidden for now, with those keys.
    hidden: Vec<(usize, u32)>,
    /// For `iterated`: whether a block is in the result, as opposed to only being a definition.
    marks: Scratch<Block, bool>,
    pending: Vec<Block>,
    meter: Meter,
}

impl<'a> Frontiers<'a> {
    /// Where values from different definitions meet.
    pub fn new(function: &Function, dominators: &'a Dominators, meter: &Meter) -> Self {
        Self::over(function, dominators.tree(), Function::successors, meter)
    }

    /// The frontier of a block is then the branches that decide whether it runs.
    pub fn reversed(function: &Function, post_dominators: &'a PostDominators, meter: &Meter) -> Self {
        Self::over(function, post_dominators.tree(), Function::predecessors, meter)
    }

    fn over(function: &Function, tree: &'a Tree, edges: impl Fn(&Function, Block) -> &[Edge], meter: &Meter) -> Self {
        let mut last_keys = Column::filled(function.block_bound(), 0);
        let blocks = tree.preorder().len();
        let (mut first_edges, mut targets, mut keys) =
            (Vec::with_capacity(blocks + 1), Vec::with_capacity(blocks), Vec::with_capacity(blocks));
        for (&source, key) in tree.preorder().iter().zip(1..) {
            first_edges.push(targets.len() as u32);
            for &Edge { block: target, .. } in edges(function, source) {
                let above = tree.parent(target);
                if above == Some(source) || !tree.contains(target) {
                    continue;
                }
                let previous = std::mem::replace(&mut last_keys[target], key);
                keys.push(previous.max(above.map_or(0, |above| tree.subtree(above).start as u32 + 1)));
                targets.push(target);
            }
        }
        first_edges.push(targets.len() as u32);
        let levels = std::iter::successors(Some(keys), |below: &Vec<u32>| {
            (below.len() > FAN).then(|| below.chunks(FAN).map(least).collect())
        });
        let levels = levels.collect();
        Self {
            tree,
            first_edges,
            targets,
            levels,
            hidden: Vec::new(),
            marks: Scratch::default(),
            pending: Vec::with_capacity(32),
            meter: meter.fork(),
        }
    }

    /// The iterated frontier of the definitions: where phis belong. Each block is told to `keep` once, and one that
    /// it refuses counts as not found, so that the search does not go on from there.
    pub fn iterated(&mut self, definitions: impl IntoIterator<Item = Block>, keep: impl FnMut(Block) -> bool) {
        self.search(None, definitions, keep);
    }

    /// As `iterated`, but only among the blocks below `root`, which dominates the definitions.
    ///
    /// Edges found to leave its subtree are dropped for good, so that a deep nest is not searched again for each of
    /// its variables. Hence these calls come after all others, and with their roots in preorder.
    pub fn iterated_below(
        &mut self,
        root: Block,
        definitions: impl IntoIterator<Item = Block>,
        keep: impl FnMut(Block) -> bool,
    ) {
        self.search(Some(root), definitions, keep);
    }

    /// Tells `found` of each block in the frontier of one.
    pub fn of(&mut self, block: Block, mut found: impl FnMut(Block)) {
        let mut from = 0;
        while let Some(edge) = self.next_edge(block, from) {
            from = edge + 1;
            found(self.targets[edge]);
        }
    }

    /// Whether the block's frontier is empty, at the cost of one search however large it is.
    pub fn is_empty_for(&mut self, block: Block) -> bool {
        self.next_edge(block, 0).is_none()
    }

    #[inline]
    fn search(
        &mut self,
        root: Option<Block>,
        definitions: impl IntoIterator<Item = Block>,
        mut keep: impl FnMut(Block) -> bool,
    ) {
        // Nested loops have frontiers of quadratic total size. Hiding the edges of long ones keeps a query linear.
        const SHORT: usize = 8;
        self.marks.clear();
        self.pending.extend(definitions.into_iter().filter(|&block| self.marks.insert(block, false)));
        while let Some(block) = self.pending.pop() {
            let (mut from, mut found) = (0, 0);
            while let Some(edge) = self.next_edge(block, from) {
                (from, found) = (edge + 1, found + 1);
                let target = self.targets[edge];
                if root.is_some_and(|root| root == target || !self.tree.is_ancestor(root, target)) {
                    self.hide(edge);
                    continue;
                }
                if found > SHORT {
                    let key = self.hide(edge);
                    self.hidden.push((edge, key));
                }
                let mark = self.marks.get(target);
                if mark != Some(true) {
                    self.marks.insert(target, true);
                    if keep(target) && mark.is_none() {
                        self.pending.push(target);
                    }
                }
            }
        }
        self.show_all();
    }

    /// Tells `found` of the block's frontier, but leaves out edges that earlier calls used, so that all calls together
    /// take linear time. Every block of the frontier has been told by this call or an earlier one.
    pub fn take(&mut self, block: Block, mut found: impl FnMut(Block)) {
        let mut from = 0;
        while let Some(edge) = self.next_edge(block, from) {
            from = edge + 1;
            self.hide(edge);
            found(self.targets[edge]);
        }
    }

    /// The first edge at or after `from` that marks a block of the frontier.
    #[inline]
    fn next_edge(&mut self, block: Block, from: usize) -> Option<usize> {
        self.meter.count(1);
        let subtree = self.tree.subtree(block);
        let (limit, end) = (subtree.start as u32, self.first_edges[subtree.end] as usize);
        let (mut level, mut at) = (0, from.max(self.first_edges[subtree.start] as usize));
        // Scan to the end of a group and go up, until an entry is low enough; then follow it down.
        while at << (level * FAN.ilog2() as usize) < end {
            let keys = &self.levels[level];
            let group_end =
                (at + 1).next_multiple_of(FAN).min(keys.len()).min(if level == 0 { end } else { usize::MAX });
            match keys[at..group_end].iter().position(|&key| key <= limit) {
                Some(offset) if level == 0 => return Some(at + offset),
                Some(offset) => (level, at) = (level - 1, (at + offset) * FAN),
                None if level + 1 == self.levels.len() => break,
                None => (level, at) = (level + 1, at / FAN + 1),
            }
        }
        None
    }

    /// Returns the key that the edge had.
    fn hide(&mut self, edge: usize) -> u32 {
        let old = std::mem::replace(&mut self.levels[0][edge], HIDDEN);
        let mut at = edge;
        for level in 1..self.levels.len() {
            at /= FAN;
            let below = &self.levels[level - 1];
            let key = least(&below[at * FAN..below.len().min((at + 1) * FAN)]);
            if std::mem::replace(&mut self.levels[level][at], key) == key {
                break;
            }
        }
        old
    }

    fn show_all(&mut self) {
        for (mut at, key) in self.hidden.drain(..) {
            for keys in &mut self.levels {
                keys[at] = keys[at].min(key);
                at /= FAN;
            }
        }
    }
}

fn least(keys: &[u32]) -> u32 {
    keys.iter().copied().min().unwrap_or(HIDDEN)
}
