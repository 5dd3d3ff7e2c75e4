//! A forest of blocks, numbered in preorder so that ancestry is an interval test.

use kernmill_engine::{Block, Column};
use std::ops::Range;
use std::sync::OnceLock;

#[derive(Clone, Debug, Default)]
pub struct Tree {
    parents: Column<Block, Option<Block>>,
    /// Each block's index in `preorder` and the size of its subtree, which is zero for a block that is not in the tree.
    spans: Column<Block, (u32, u32)>,
    preorder: Vec<Block>,
    /// Each block's depth, and an ancestor such that any other is a logarithmic number of hops away.
    ladders: OnceLock<Column<Block, (u32, Block)>>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.preorder == other.preorder && self.preorder.iter().all(|&block| self.parent(block) == other.parent(block))
    }
}

impl Tree {
    /// `order` lists the members, each after its parent. Children keep that order.
    pub(super) fn new(parents: Column<Block, Option<Block>>, order: &[Block]) -> Self {
        let mut spans = Column::filled(parents.len(), (0, 0));
        // Going backwards, a block's first field is for now the size of all its later siblings' subtrees.
        let mut all_roots = 0;
        for &block in order.iter().rev() {
            let size = spans[block].1 + 1;
            let siblings = parents[block].map_or(&mut all_roots, |parent| &mut spans[parent].1);
            let later = std::mem::replace(siblings, *siblings + size);
            spans[block] = (later, size);
        }
        let mut preorder = vec![Block::ENTRY; order.len()];
        for &block in order {
            let end = parents[block].map_or(all_roots, |parent| spans[parent].0 + spans[parent].1);
            let (later, size) = spans[block];
            spans[block].0 = end - later - size;
            preorder[spans[block].0 as usize] = block;
        }
        Self { parents, spans, preorder, ladders: OnceLock::new() }
    }

    #[inline]
    fn span(&self, block: Block) -> (u32, u32) {
        self.spans.get(block).copied().unwrap_or((0, 0))
    }

    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.span(block).1 > 0
    }

    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        *self.parents.get(block)?
    }

    /// Whether `above` is `below` or one of its ancestors. False if either is not in the tree.
    #[inline]
    pub fn is_ancestor(&self, above: Block, below: Block) -> bool {
        let ((start, size), (index, below_size)) = (self.span(above), self.span(below));
        index.wrapping_sub(start) < size && below_size > 0
    }

    /// Every block before its children.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The indices in `preorder` of the block, which comes first, and of its descendants.
    #[inline]
    pub fn subtree(&self, block: Block) -> Range<usize> {
        let (start, size) = self.span(block);
        start as usize..(start + size) as usize
    }

    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let Range { start, end } = self.subtree(block);
        let at = move |index: usize| (index < end).then(|| self.preorder[index]);
        std::iter::successors(at(start + 1), move |&child| at(self.subtree(child).end))
    }

    fn ladders(&self) -> &Column<Block, (u32, Block)> {
        self.ladders.get_or_init(|| {
            let mut ladders = Column::filled(self.parents.len(), (0, Block::ENTRY));
            for &block in &self.preorder {
                ladders[block] =
                    self.parent(block).map_or((0, block), |parent| next_rung(parent, |above| ladders[above]));
            }
            ladders
        })
    }

    /// Zero for a root.
    pub fn depth(&self, block: Block) -> usize {
        self.ladders()[block].0 as usize
    }

    /// The highest block on the unbroken run from `block` up for which `holds` is true, in logarithmic time.
    /// It must be false for all above that run.
    pub fn highest_ancestor(&self, mut block: Block, holds: impl Fn(Block) -> bool) -> Block {
        while let Some(parent) = self.parent(block).filter(|&parent| holds(parent)) {
            let far = self.ladders()[block].1;
            block = if holds(far) { far } else { parent };
        }
        block
    }

    /// The nearest block that is an ancestor of both.
    pub fn common_ancestor(&self, first: Block, second: Block) -> Option<Block> {
        if self.is_ancestor(first, second) {
            return Some(first);
        }
        self.parent(self.highest_ancestor(first, |block| !self.is_ancestor(block, second)))
    }
}

/// The depth and jump pointer of a child of `parent`. Jumps have the lengths of a skew-binary number's digits.
#[inline]
pub(super) fn next_rung<Node: Copy>(parent: Node, rung_of: impl Fn(Node) -> (u32, Node)) -> (u32, Node) {
    let (depth, jump) = rung_of(parent);
    let (jump_depth, farther) = rung_of(jump);
    (depth + 1, if depth - jump_depth == jump_depth - rung_of(farther).0 { farther } else { parent })
}
