//! Structured control flow: each header's construct, and the roles that this gives other blocks.

use super::Function;
use crate::{Block, Id, LoopHints, Meaning, Symbol};

/// `control` is the syntax of the construct's hints, and is empty for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    Selection { merge: Block, control: Symbol },
    Loop { merge: Block, continue_target: Block, control: Symbol, hints: LoopHints },
}

impl Construct {
    pub fn selection(merge: Block) -> Self {
        Self::Selection { merge, control: Symbol::EMPTY }
    }

    pub fn plain_loop(merge: Block, continue_target: Block) -> Self {
        Self::Loop { merge, continue_target, control: Symbol::EMPTY, hints: LoopHints::default() }
    }

    #[inline]
    pub fn merge(self) -> Block {
        let (Self::Selection { merge, .. } | Self::Loop { merge, .. }) = self;
        merge
    }

    #[inline]
    pub fn continue_target(self) -> Option<Block> {
        match self {
            Self::Loop { continue_target, .. } => Some(continue_target),
            Self::Selection { .. } => None,
        }
    }

    #[inline]
    pub fn is_loop(self) -> bool {
        matches!(self, Self::Loop { .. })
    }

    pub fn map_blocks(mut self, mut map: impl FnMut(Block) -> Block) -> Self {
        match &mut self {
            Self::Selection { merge, .. } => *merge = map(*merge),
            Self::Loop { merge, continue_target, .. } => {
                (*merge, *continue_target) = (map(*merge), map(*continue_target))
            }
        }
        self
    }

    pub fn control_mut(&mut self) -> &mut Symbol {
        let (Self::Selection { control, .. } | Self::Loop { control, .. }) = self;
        control
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Structure {
    pub construct: Option<Construct>,
    merge_of: Option<Block>,
    /// Never the block itself.
    continue_of: Option<Block>,
}

impl Structure {
    pub fn map_blocks(self, map: impl Fn(Block) -> Block + Copy) -> Self {
        Self {
            construct: self.construct.map(|construct| construct.map_blocks(map)),
            merge_of: self.merge_of.map(map),
            continue_of: self.continue_of.map(map),
        }
    }
}

impl Function {
    /// The construct that the block heads.
    #[inline]
    pub fn construct(&self, header: Block) -> Option<Construct> {
        self.structure.get(header)?.construct
    }

    /// The header whose construct merges at the block.
    #[inline]
    pub fn merge_of(&self, block: Block) -> Option<Block> {
        self.structure.get(block)?.merge_of
    }

    /// The header of the loop whose continue target the block is. A loop of one block is its own continue target, and
    /// may be that of the loop around it too, which is then the answer.
    #[inline]
    pub fn continue_of(&self, block: Block) -> Option<Block> {
        let Structure { construct, continue_of, .. } = self.structure.get(block)?;
        continue_of.or(construct.and_then(Construct::continue_target).filter(|&target| target == block))
    }

    /// Whether a construct names the block, so that it must stay even if nothing reaches it.
    #[inline]
    pub fn is_construct_target(&self, block: Block) -> bool {
        self.merge_of(block).is_some() || self.continue_of(block).is_some()
    }

    /// A block merges one construct at most, so to hand a merge on, clear the old header's construct first.
    pub fn set_construct(&mut self, header: Block, construct: Option<Construct>) {
        let old = self.construct(header);
        if old == construct {
            return;
        }
        self.structure.grow(self.blocks.len(), Structure::default());
        for (construct, role) in [(old, None), (construct, Some(header))] {
            let Some(construct) = construct else { continue };
            self.structure[construct.merge()].merge_of = role;
            if let Some(continue_target) = construct.continue_target().filter(|&target| target != header) {
                self.structure[continue_target].continue_of = role;
            }
        }
        self.structure[header].construct = construct;
        self.revision.cfg += 1;
    }

    /// Whether the selection that the block heads asks to lose its branch, or to keep it.
    pub fn flatten_hint(&self, header: Block) -> Option<bool> {
        let Construct::Selection { control, .. } = self.construct(header)? else { return None };
        let mask = crate::spirv::word::template(self.pool.symbol(control)).next()?.value();
        Some(mask == spirv::SelectionControl::FLATTEN.bits())
    }

    /// What the input says about the loop with that header: on its construct, or on a branch back to it.
    pub fn loop_hints(&self, header: Block, latches: impl IntoIterator<Item = Block>) -> LoopHints {
        if let Some(Construct::Loop { hints, .. }) = self.construct(header) {
            return hints;
        }
        let hints_on = |latch| {
            self.meanings(self.terminator(latch)).find_map(|meaning| match meaning {
                Meaning::Loop(hints) => Some(hints),
                _ => None,
            })
        };
        // Latches that disagree belong to loops that merely share a header, so only a ban holds for all of them.
        let each = latches.into_iter().map(|latch| hints_on(latch).unwrap_or_default());
        let shared = each.reduce(|a, b| LoopHints {
            asks_to_unroll: a.asks_to_unroll && b.asks_to_unroll,
            forbids_unrolling: a.forbids_unrolling || b.forbids_unrolling,
            unroll_factor: a.unroll_factor.min(b.unroll_factor),
            must_progress: a.must_progress && b.must_progress,
        });
        shared.unwrap_or_default()
    }

    /// The successors in the structural graph: the merge, the continue target, and then the real ones from the last.
    #[inline]
    pub fn structural_successor(&self, block: Block, index: usize) -> Option<Block> {
        let declared = match self.construct(block) {
            Some(construct) if index == 0 => return Some(construct.merge()),
            Some(Construct::Loop { continue_target, .. }) if index == 1 => return Some(continue_target),
            Some(construct) => 1 + usize::from(construct.is_loop()),
            None => 0,
        };
        self.successors(block).iter().rev().nth(index - declared).map(|edge| edge.block)
    }

    pub(super) fn split_construct(&mut self, head: Block, tail: Block) {
        match self.construct(head) {
            Some(selection @ Construct::Selection { .. }) => {
                self.set_construct(head, None);
                self.set_construct(tail, Some(selection));
            }
            Some(construct) if construct.continue_target() == Some(head) => {
                self.set_construct(head, Some(construct.map_blocks(|block| if block == head { tail } else { block })));
            }
            _ => {}
        }
    }

    pub(super) fn merge_constructs(&mut self, head: Block, tail: Block) {
        if self.structure.len() <= tail.index() {
            return;
        }
        if self.merge_of(tail) == Some(head) {
            self.set_construct(head, None);
        }
        if let Some(construct) = self.construct(tail) {
            debug_assert!(self.construct(head).is_none(), "two headers are merged");
            self.set_construct(tail, None);
            self.set_construct(head, Some(construct));
        }
        for header in [self.merge_of(tail), self.continue_of(tail)].into_iter().flatten() {
            let renamed =
                self.construct(header).map(|c| c.map_blocks(|block| if block == tail { head } else { block }));
            self.set_construct(header, renamed);
        }
    }
}
