//! Post-dominators: the dominators of the reversed graph, from a virtual exit that follows every root.

use super::{Analysis, Cached, Dominators, Node, Solver, Tree};
use kernmill_engine::{Block, Column, Function, Id, IdSet, Tuning};

/// Covers the reachable blocks.
#[derive(Clone, Debug, PartialEq)]
pub struct PostDominators {
    roots: Vec<Block>,
    tree: Tree,
}

impl PostDominators {
    pub fn new(function: &Function, dominators: &Dominators) -> Self {
        let roots = find_roots(function, dominators);
        let node_of = |block: Block| Node::new(block.index() + 1);
        let block_of = |node: Node| node.index().checked_sub(1).map(Block::new);
        let mut solver = Solver::default();
        solver.solve(function.block_bound() + 1, |node, index, _| match block_of(node) {
            None => roots.get(index).map(|&root| Some(node_of(root))),
            Some(block) => {
                let source = function.predecessors(block).get(index)?.block;
                Some(dominators.is_reachable(source).then(|| node_of(source)))
            }
        });
        let (mut parents, mut order) =
            (Column::filled(function.block_bound(), None), Vec::with_capacity(dominators.order().len()));
        for (node, idom) in solver.idoms() {
            let block = Block::new(node.index() - 1);
            parents[block] = block_of(idom);
            order.push(block);
        }
        Self { roots, tree: Tree::new(parents, &order) }
    }

    /// The blocks without successors, and one block of each endless loop.
    pub fn roots(&self) -> &[Block] {
        &self.roots
    }

    /// `None` if only the virtual exit post-dominates the block.
    pub fn ipdom(&self, block: Block) -> Option<Block> {
        self.tree.parent(block)
    }

    pub fn post_dominates(&self, later: Block, earlier: Block) -> bool {
        self.tree.is_ancestor(later, earlier)
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }
}

fn find_roots(function: &Function, dominators: &Dominators) -> Vec<Block> {
    let order = dominators.order();
    let mut roots: Vec<Block> = order.iter().copied().filter(|&block| function.successors(block).is_empty()).collect();
    let mut leads_out: IdSet<Block> = roots.iter().copied().collect();
    let (mut pending, mut candidates) = (roots.clone(), order.iter().rev());
    loop {
        while let Some(block) = pending.pop() {
            pending.extend(function.predecessors(block).iter().map(|edge| edge.block).filter(|&b| leads_out.insert(b)));
        }
        // The last block in the order that leads nowhere yet is as deep in its endless loop as any.
        let Some(&root) = candidates.find(|&&block| leads_out.insert(block)) else { return roots };
        roots.push(root);
        pending.push(root);
    }
}

impl Analysis for PostDominators {
    const NAME: &str = "post-dominator tree";
    const READS_INSTS: bool = false;

    fn is_accurate(&self, function: &Function) -> bool {
        *self == Self::new(function, &Dominators::new(function, Tuning::default()))
    }
}

impl Cached<PostDominators> {
    pub fn get(&mut self, function: &Function, dominators: &Dominators) -> &PostDominators {
        self.get_or_build(function, || PostDominators::new(function, dominators))
    }
}
