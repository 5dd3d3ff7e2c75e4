//! The nearest dominator of a block among a few marked ones, by binary search.

use crate::analysis::Tree;
use kernmill_engine::Block;
use smallvec::SmallVec;

#[derive(Clone, Debug, Default)]
pub(super) struct Nearest {
    /// Each run of the tree's preorder that has one answer, by its first index.
    runs: Vec<(usize, Option<Block>)>,
}

impl Nearest {
    /// Sorts the marked blocks, which must be in the tree and may repeat.
    pub fn mark(&mut self, tree: &Tree, marked: &mut [Block]) {
        marked.sort_unstable_by_key(|&block| tree.subtree(block).start);
        self.runs.clear();
        let mut open: SmallVec<[Block; 8]> = SmallVec::new();
        for next in marked.iter().copied().map(Some).chain([None]) {
            while let Some(&last) = open.last().filter(|&&last| next.is_none_or(|next| !tree.is_ancestor(last, next))) {
                open.pop();
                self.runs.push((tree.subtree(last).end, open.last().copied()));
            }
            open.extend(next);
            self.runs.extend(next.map(|block| (tree.subtree(block).start, next)));
        }
    }

    /// The block itself if it is marked.
    #[inline]
    pub fn above(&self, tree: &Tree, block: Block) -> Option<Block> {
        let index = tree.contains(block).then(|| tree.subtree(block).start)?;
        self.runs[..self.runs.partition_point(|&(start, _)| start <= index)].last()?.1
    }
}
