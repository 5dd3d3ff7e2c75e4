//! Where each block stands among the constructs of its function.

use kernmill_engine::{Block, Column, Function};

/// SPIR-V allows 1,023 levels, and validators differ in how they count the last.
pub(super) const MAX_DEPTH: u32 = 1020;

#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// In `Nesting::order`.
    pub index: u32,
    /// How many constructs are open at the block, its own included.
    pub depth: u32,
    /// Whether a continue construct is among them.
    pub is_in_continue: bool,
    /// The header of the innermost loop that the block is in, which is never the block itself.
    pub enclosing_loop: Option<Block>,
}

pub(super) struct Nesting {
    /// Each construct is the run from its header to just before its merge.
    pub order: Vec<Block>,
    pub positions: Column<Block, Position>,
    pub depth: u32,
}

impl Nesting {
    pub fn new(function: &Function) -> Self {
        let order = function.structural_order();
        let mut positions = Column::filled(function.block_bound(), Position::default());
        // Each open construct's header, with the position of the blocks that are directly in it.
        let mut open: Vec<(Block, Position)> = Vec::new();
        let mut depth = 0;
        for (&block, index) in order.iter().zip(0..) {
            open.pop_if(|(header, _)| function.merge_of(block) == Some(*header));
            if let Some((header, inside)) = open.last_mut() {
                inside.is_in_continue |= function.continue_of(block) == Some(*header);
            }
            let mut position = Position { index, ..open.last().map(|(_, inside)| *inside).unwrap_or_default() };
            if let Some(construct) = function.construct(block) {
                position.depth += 1;
                depth = depth.max(position.depth);
                open.push((
                    block,
                    Position {
                        is_in_continue: position.is_in_continue || construct.continue_target() == Some(block),
                        enclosing_loop: if construct.is_loop() { Some(block) } else { position.enclosing_loop },
                        ..position
                    },
                ));
            }
            positions[block] = position;
        }
        Self { order, positions, depth }
    }

    pub fn index(&self, block: Block) -> usize {
        self.positions[block].index as usize
    }

    pub fn has_cycle(&self, function: &Function) -> bool {
        let leads_back = |from| function.successors(from).iter().any(|e| self.index(e.block) <= self.index(from));
        self.order.iter().any(|&block| leads_back(block))
    }
}
