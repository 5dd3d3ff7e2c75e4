//! Where phis may be needed: the iterated frontier of each variable's definitions, cut off where it is surely dead.

use super::Variable;
use super::survey::Survey;
use crate::Job;
use crate::analysis::{Dominators, Frontiers};
use kernmill_engine::{Block, Function, Scratch};

pub(super) fn place_phis(
    function: &Function,
    dominators: &Dominators,
    survey: &Survey,
    job: &mut Job,
) -> Vec<(Block, Variable)> {
    let mut searches = Vec::new();
    let mut liveness = Liveness { function, dominators, marks: Scratch::default(), pending: Vec::new(), steps: 0 };
    for (variable, facts) in survey.variables.iter().filter(|(_, facts)| facts.is_promotable) {
        let (defining, exposing) = (survey.defining_blocks.of(variable), survey.exposing_blocks.of(variable));
        let Some((first, last)) = facts.span.filter(|_| !defining.is_empty() && !exposing.is_empty()) else { continue };
        let root = dominators.tree().common_ancestor(first, last).unwrap_or(Block::ENTRY);
        let is_defined_first = root == first && facts.starts_with_definition;
        if is_defined_first && defining.len() == 1 {
            continue;
        }
        // Unless the value on entry to `root` is read, the variable is dead at every block outside its subtree.
        let is_confined =
            root != Block::ENTRY && (is_defined_first || liveness.is_dead_on_entry(root, defining, exposing));
        searches.push((if is_confined { root } else { Block::ENTRY }, variable));
    }
    job.work(liveness.steps);
    let mut sites = Vec::new();
    if !searches.is_empty() {
        searches.sort_by_key(|&(root, _)| dominators.tree().subtree(root).start);
        let mut frontiers = Frontiers::new(function, dominators);
        for (root, variable) in searches {
            let defining = survey.defining_blocks.of(variable).iter().copied();
            frontiers.iterated_below(root, defining, |block| sites.push((block, variable)));
        }
        job.work(frontiers.steps());
    }
    sites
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
