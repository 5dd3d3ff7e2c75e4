//! Reverse post-order and the dominator tree, from one depth-first search.
//!
//! The search takes each block's successors from the last to the first, so that the order follows the source. A large
//! function is solved in pieces, in parallel, with exactly the same result.

mod pieces;
mod semi_nca;

pub(crate) use semi_nca::{Node, Solver};

use super::{Analysis, Cached, Tree};
use kernmill_engine::{Block, Column, Function, Id, Tuning};

/// The order and the immediate dominators, before they are indexed for queries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flow {
    /// The reachable blocks in reverse post-order.
    pub order: Vec<Block>,
    pub idoms: Column<Block, Option<Block>>,
}

impl Flow {
    pub fn of(function: &Function, tuning: Tuning) -> Self {
        Self::in_pieces(function, tuning).unwrap_or_else(|| Self::whole(function))
    }

    /// On one thread.
    pub fn whole(function: &Function) -> Self {
        if function.block_bound() == 1 {
            return Self { order: vec![Block::ENTRY], idoms: Column::filled(1, None) };
        }
        let mut solver = Solver::default();
        let block_of = |node: Node| Block::new(node.index());
        solver.solve(function.block_bound(), |node, index, _| {
            function.successors(block_of(node)).iter().rev().nth(index).map(|edge| Some(Node::new(edge.block.index())))
        });
        let mut idoms = Column::filled(function.block_bound(), None);
        solver.idoms().for_each(|(node, idom)| idoms[block_of(node)] = Some(block_of(idom)));
        Self { order: solver.postorder().iter().rev().map(|&node| block_of(node)).collect(), idoms }
    }
}

/// Blocks that are unreachable, or were added since, dominate nothing and are dominated by nothing.
#[derive(Clone, Debug)]
pub struct Dominators {
    order: Vec<Block>,
    ranks: Column<Block, u32>,
    tree: Tree,
}

impl Dominators {
    pub fn new(function: &Function, tuning: Tuning) -> Self {
        let Flow { order, idoms } = Flow::of(function, tuning);
        let rank_blocks = || {
            let mut ranks = Column::filled(function.block_bound(), u32::MAX);
            order.iter().zip(0..).for_each(|(&block, rank)| ranks[block] = rank);
            ranks
        };
        let (tree, ranks) = tuning.join(order.len() / 8, || Tree::new(idoms, &order), rank_blocks);
        Self { order, ranks, tree }
    }

    /// The reachable blocks in reverse post-order: only an edge that closes a cycle leads to an earlier block.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's index in `order`. An unreachable block ranks after all others.
    #[inline]
    pub fn rank(&self, block: Block) -> usize {
        self.ranks.get(block).map_or(u32::MAX, |&rank| rank) as usize
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.tree.contains(block)
    }

    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.tree.parent(block)
    }

    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.tree.is_ancestor(above, below)
    }

    #[inline]
    pub fn strictly_dominates(&self, above: Block, below: Block) -> bool {
        above != below && self.dominates(above, below)
    }

    /// Children are in reverse post-order, so the tree's preorder also has every block after its forward predecessors.
    #[inline]
    pub fn tree(&self) -> &Tree {
        &self.tree
    }
}

impl Analysis for Dominators {
    const NAME: &str = "dominator tree";
    const READS_INSTS: bool = false;

    fn is_accurate(&self, function: &Function) -> bool {
        let Flow { order, idoms } = Flow::whole(function);
        order == self.order && order.iter().all(|&block| idoms[block] == self.idom(block))
    }
}

impl Cached<Dominators> {
    pub fn get(&mut self, function: &Function, tuning: Tuning) -> &Dominators {
        self.get_or_build(function, || Dominators::new(function, tuning))
    }
}
