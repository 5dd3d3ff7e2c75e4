//! The order in which blocks are written.

use super::Function;
use crate::{Block, IdSet};

impl Function {
    /// Every block: in the input's order while that is still a good one, and otherwise in `structural_order`
    /// followed by those that it does not reach.
    pub fn layout(&self) -> Vec<Block> {
        let is_outdated =
            if self.pool.target().is_structured { self.revision.cfg > 0 } else { self.census.has_added_blocks };
        if !is_outdated {
            let mut order = Vec::with_capacity(self.block_count());
            order.extend(self.blocks());
            return order;
        }
        let mut order = self.structural_order();
        if order.len() < self.block_count() {
            let placed: IdSet<Block> = order.iter().copied().collect();
            order.extend(self.blocks().filter(|&block| !placed.contains(block)));
        }
        order
    }

    /// The blocks that edges and constructs lead to, in reverse post-order. Each construct is contiguous in it: the
    /// header, the body, the continue construct, and then comes the merge.
    pub fn structural_order(&self) -> Vec<Block> {
        if self.block_bound() == 1 {
            return vec![Block::ENTRY];
        }
        let mut order = Vec::with_capacity(self.block_count());
        let mut seen = IdSet::new(self.block_bound());
        seen.insert(Block::ENTRY);
        let mut path = Vec::with_capacity(self.block_count());
        path.push((Block::ENTRY, 0u32));
        while let Some((block, index)) = path.last_mut() {
            match self.structural_successor(*block, *index as usize) {
                Some(next) => {
                    *index += 1;
                    if seen.insert(next) {
                        path.push((next, 0));
                    }
                }
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }
}
