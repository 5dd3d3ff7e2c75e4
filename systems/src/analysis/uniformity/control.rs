//! The blocks that only some of the lanes may run.

use super::Uniformity;
use crate::analysis::{Dominators, PostDominators};
use kernmill_engine::{Block, Column, Function};

/// For each block that lies between a divergent branch and the block where all its paths meet: the outermost such branch.
pub fn divergent_control(
    function: &Function,
    dominators: &Dominators,
    post_dominators: &PostDominators,
    uniformity: &Uniformity,
) -> Column<Block, Option<Block>> {
    let mut causes = Column::filled(function.block_bound(), None);
    let mut pending = Vec::new();
    for &branch in dominators.order() {
        let targets = function.successors(branch);
        let has_choice = targets.iter().any(|edge| edge.block != targets[0].block);
        // A branch in another's region has its own region there too.
        if causes[branch].is_some() || !has_choice || !uniformity.is_divergent_branch(function, branch) {
            continue;
        }
        let end = post_dominators.ipdom(branch);
        pending.extend(targets.iter().map(|edge| edge.block));
        while let Some(block) = pending.pop() {
            if end.is_some_and(|end| post_dominators.post_dominates(block, end)) {
                continue;
            }
            match causes[block] {
                None => {
                    causes[block] = Some(branch);
                    pending.extend(function.successors(block).iter().map(|edge| edge.block));
                }
                // All that the other branch rules is marked, so go on from its end.
                Some(other) if other != branch => pending.extend(post_dominators.ipdom(other)),
                Some(_) => {}
            }
        }
    }
    causes
}
