//! Questions about depth in the loop forest, each answered by a binary search.

use super::{Loop, Loops};
use kernmill_engine::{Block, Buckets, Id, entity};

entity! {
    /// How many loops lie around a place.
    struct Depth = "depth";
}

pub struct LoopLevels<'a> {
    loops: &'a Loops,
    by_depth: Buckets<Depth, Loop>,
}

impl<'a> LoopLevels<'a> {
    pub fn new(loops: &'a Loops) -> Self {
        Self { loops, by_depth: Buckets::group(loops.len() + 1, loops.all().map(|l| (Depth::new(loops.depth(l)), l))) }
    }

    /// The loop around `l` that has that depth, from 1 to the loop's own.
    pub fn ancestor(&self, l: Loop, depth: usize) -> Loop {
        if depth == self.loops.depth(l) {
            return l;
        }
        let level = self.by_depth.of(Depth::new(depth));
        level[level.partition_point(|&other| other <= l) - 1]
    }

    /// How many loops lie around both.
    #[inline]
    pub fn shared_depth(&self, l: Loop, other: Option<Loop>) -> usize {
        let Some(other) = other else { return 0 };
        if self.loops.encloses(other, l) {
            return self.loops.depth(other);
        }
        let (mut shared, mut most) = (0, self.loops.depth(l).min(self.loops.depth(other)));
        while shared < most {
            let middle = (shared + most).div_ceil(2);
            if self.loops.encloses(self.ancestor(l, middle), other) { shared = middle } else { most = middle - 1 }
        }
        shared
    }

    /// The outermost loop that an edge enters.
    pub fn outermost_entered(&self, from: Block, to: Block) -> Option<Loop> {
        let inner = self.loops.innermost(to).filter(|&inner| !self.loops.contains(inner, from))?;
        Some(self.ancestor(inner, self.shared_depth(inner, self.loops.innermost(from)) + 1))
    }
}
