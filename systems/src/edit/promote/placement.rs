//! Where phis may be needed: the iterated frontier of each variable's definitions, cut off where it is surely dead.
//!
//! A load keeps its variable alive only below the nearest definition that dominates it. So the search is made once for
//! each outermost such definition, and never leaves its subtree: a counter of an inner loop gets no phi in outer ones.
//! Nor does it go past the last block from which a load can be reached.
//!
//! Many variables that are live across many joins have an SSA form of quadratic size. So phis have a budget, and a
//! variable that needs one after that stays in memory.

use super::Variable;
use super::survey::Survey;
use crate::Job;
use crate::analysis::{Dominators, Frontiers, Tree};
use kernmill_engine::{Block, Column, Function, IdSet, Meter, Scratch};

/// Also takes back `is_promotable` from the variables that the budget does not cover.
pub(super) fn place_phis(
    function: &Function,
    dominators: &Dominators,
    survey: &mut Survey,
    job: &mut Job,
) -> Vec<(Block, Variable)> {
    if function.block_count() == 1 {
        return Vec::new();
    }
    let tree = dominators.tree();
    let mut searches: Vec<(Block, Variable, &[Block])> = Vec::new();
    let mut roots = Roots::default();
    let mut liveness =
        Liveness { function, dominators, marks: Scratch::default(), pending: Vec::new(), meter: job.meter.fork() };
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
    if searches.is_empty() {
        return Vec::new();
    }
    searches.sort_by_key(|&(root, ..)| tree.subtree(root).start);
    let (mut frontiers, horizons) = (Frontiers::new(function, dominators, &job.meter), horizons(function, dominators));
    let last_load = |variable| survey.exposing_blocks.of(variable).iter().map(|&block| dominators.rank(block)).max();
    let last_live: Column<Variable, u32> =
        survey.variables.ids().map(|variable| last_load(variable).map_or(0, |rank| horizons[rank])).collect();
    let mut budget = job.meter.for_phis(function);
    let (mut sites, mut refused) = (Vec::with_capacity(searches.len() * 2), IdSet::default());
    for (root, variable, defining) in searches {
        // A variable that holds a handle must go at any cost, or the module is not legal.
        let may_stay = survey.variables[variable].ty.is_none_or(|ty| function.pool.can_phi(ty));
        if may_stay && budget.ran_out() {
            if !defining.iter().all(|&block| frontiers.is_empty_for(block)) {
                refused.insert(variable);
            }
            continue;
        }
        frontiers.iterated_below(root, defining.iter().copied(), |block| {
            let may_be_live = dominators.rank(block) <= last_live[variable] as usize;
            if may_be_live {
                let inputs = function.predecessors(block).len();
                _ = budget.spend_on_phi(inputs);
                if may_stay && inputs > function.pool.target().max_phi_inputs {
                    refused.insert(variable);
                }
                sites.push((block, variable));
            }
            may_be_live
        });
    }
    if refused.count() > 0 {
        job.count("left-in-memory", refused.count());
        refused.iter().for_each(|variable| survey.variables[variable].is_promotable = false);
        sites.retain(|&(_, variable)| !refused.contains(variable));
    }
    sites
}

/// For each rank in reverse post-order, one beyond which no block leads to that rank or a lower one.
fn horizons(function: &Function, dominators: &Dominators) -> Vec<u32> {
    let mut farthest = 0;
    let widen = |(rank, &block): (usize, &Block)| {
        let sources = function.predecessors(block).iter().map(|edge| dominators.rank(edge.block));
        farthest = sources.filter(|&source| source < dominators.order().len()).fold(farthest.max(rank), usize::max);
        farthest as u32
    };
    let mut horizons: Vec<u32> = dominators.order().iter().enumerate().map(widen).collect();
    (0..horizons.len()).rev().for_each(|rank| horizons[rank] = horizons[horizons[rank] as usize]);
    horizons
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
    meter: Meter,
}

impl Liveness<'_> {
    /// Searches back from the loads to the definitions. It gives up on a long live range, whose phis are then placed
    /// everywhere and pruned later.
    fn is_dead_on_entry(&mut self, root: Block, defining: &[Block], exposing: &[Block]) -> bool {
        const STEPS_PER_ACCESS: usize = 32;
        // This is no budget: giving up costs time later, and changes no result.
        let limit = self.meter.steps() + STEPS_PER_ACCESS * (defining.len() + exposing.len());
        self.marks.clear();
        defining.iter().for_each(|&block| _ = self.marks.insert(block, ()));
        self.pending.clear();
        self.pending.extend(exposing);
        while let Some(block) = self.pending.pop() {
            let sources = self.function.predecessors(block);
            self.meter.count(sources.len().min(limit - self.meter.steps() + 1));
            if block == root || self.meter.steps() > limit {
                return false;
            }
            let sources = sources.iter().map(|edge| edge.block).filter(|&source| self.dominators.is_reachable(source));
            self.pending.extend(sources.filter(|&source| self.marks.insert(source, ())));
        }
        true
    }
}
