//! Where phis may be needed: the iterated frontier of each variable's definitions, cut off where it is surely dead.
//!
//! A load keeps its variable alive only below the nearest definition that dominates it. So the search is made once for
//! each outermost such definition, and never leaves its subtree: a counter of an inner loop gets no phi in outer ones.

use super::Variable;
use super::survey::Survey;
use crate::Job;
use crate::analysis::{Dominators, Frontiers, Tree};
use kernmill_engine::{Block, Function, Scratch};

pub(super) fn place_phis(
    function: &Function,
    dominators: &Dominators,
    survey: &Survey,
    job: &mut Job,
) -> Vec<(Block, Variable)> {
    if function.block_count() == 1 {
        return Vec::new();
    }
    let tree = dominators.tree();
    let mut searches: Vec<(Block, Variable, &[Block])> = Vec::new();
    let mut roots = Roots::default();
    let mut liveness = Liveness { function, dominators, marks: Scratch::default(), pending: Vec::new(), steps: 0 };
    for (variable, _) in survey.variables.iter().filter(|(_, facts)| facts.is_promotable) {
        let (defining, exposing) = (survey.defining_blocks.of(variable), survey.exposing_blocks.of(variable));
        if let Some(roots) = roots.find(tree, defining, exposing) {
            let below = |&first: &usize| {
                let count = defining[first..].partition_point(|&block| tree.is_ancestor(defining[first], block));
                (count > 1).then(|| (defining[first], variable, &defining[first..first + count]))
            };
            searches.extend(roots.iter().filter_map(below));
        } else if let ([first, ..], [.., last]) = (defining, defining) {
            // The variable may still be set on every path, as one is that both arms of a branch assign.
            let ends = [*last, exposing[0], exposing[exposing.len() - 1]];
            let root = ends.into_iter().try_fold(*first, |a, b| tree.common_ancestor(a, b));
            let root = root.filter(|&root| root != Block::ENTRY && liveness.is_dead_on_entry(root, defining, exposing));
            searches.push((root.unwrap_or(Block::ENTRY), variable, defining));
        }
    }
    job.work(liveness.steps);
    let mut sites = Vec::new();
    if !searches.is_empty() {
        searches.sort_by_key(|&(root, ..)| tree.subtree(root).start);
        let mut frontiers = Frontiers::new(function, dominators);
        for (root, variable, defining) in searches {
            frontiers.iterated_below(root, defining.iter().copied(), |block| sites.push((block, variable)));
        }
        job.work(frontiers.steps());
    }
    sites
}

/// Both hold indices of defining blocks.
#[derive(Default)]
struct Roots {
    found: Vec<usize>,
    /// The definitions that dominate the place that the merge of the two lists has reached.
    open: Vec<usize>,
}

impl Roots {
    /// The outermost of the definitions that are nearest above some load, or `None` if a load has none above it.
    /// Both lists are in preorder.
    fn find(&mut self, tree: &Tree, defining: &[Block], exposing: &[Block]) -> Option<&[usize]> {
        self.found.clear();
        self.open.clear();
        let close =
            |open: &mut Vec<usize>, block| while open.pop_if(|at| !tree.is_ancestor(defining[*at], block)).is_some() {};
        let mut next = 0;
        for &load in exposing {
            while defining.get(next).is_some_and(|&block| tree.subtree(block).start < tree.subtree(load).start) {
                close(&mut self.open, defining[next]);
                self.open.push(next);
                next += 1;
            }
            close(&mut self.open, load);
            let nearest = *self.open.last()?;
            while self.found.pop_if(|root| *root >= nearest).is_some() {}
            if self.found.last().is_none_or(|&root| !tree.is_ancestor(defining[root], load)) {
                self.found.push(nearest);
            }
        }
        Some(&self.found)
    }
}

struct Liveness<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    /// The blocks that define the variable, and those that the search has reached.
    marks: Scratch<Block, ()>,
    pending: Vec<Block>,
    steps: usize,
}

impl Liveness<'_> {
    /// Searches back from the loads to the definitions. It gives up on a long live range, whose phis are then placed
    /// everywhere and pruned later.
    fn is_dead_on_entry(&mut self, root: Block, defining: &[Block], exposing: &[Block]) -> bool {
        const STEPS_PER_ACCESS: usize = 32;
        let limit = self.steps + STEPS_PER_ACCESS * (defining.len() + exposing.len());
        self.marks.clear();
        defining.iter().for_each(|&block| _ = self.marks.insert(block, ()));
        self.pending.clear();
        self.pending.extend(exposing);
        while let Some(block) = self.pending.pop() {
            let sources = self.function.predecessors(block);
            self.steps += sources.len().min(limit - self.steps + 1);
            if block == root || self.steps > limit {
                return false;
            }
            let sources = sources.iter().map(|edge| edge.block).filter(|&source| self.dominators.is_reachable(source));
            self.pending.extend(sources.filter(|&source| self.marks.insert(source, ())));
        }
        true
    }
}
