//! Where each block stands among the constructs of its function.

use kernmill_engine::{Block, Column, Function};

/// SPIR-V allows 1,023 levels, and validators differ in how they count the last.
pub(super) const MAX_DEPTH: u32 = 1020;

#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    /// In `Nesting::order`.
    pub position: u32,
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
    pub spots: Column<Block, Spot>,
    pub depth: u32,
}

impl Nesting {
    pub fn new(function: &Function) -> Self {
        let order = function.structural_order();
        let mut spots = Column::filled(function.block_bound(), Spot::default());
        // Each open construct's header, with the spot of the blocks that are directly in it.
        let mut open: Vec<(Block, Spot)> = Vec::new();
        let mut depth = 0;
        for (&block, position) in order.iter().zip(0..) {
            open.pop_if(|(header, _)| function.merge_of(block) == Some(*header));
            if let Some((header, inside)) = open.last_mut() {
                inside.is_in_continue |= function.continue_of(block) == Some(*header);
            }
            let mut spot = Spot { position, ..open.last().map(|(_, inside)| *inside).unwrap_or_default() };
            if let Some(construct) = function.construct(block) {
                spot.depth += 1;
                depth = depth.max(spot.depth);
                open.push((
                    block,
                    Spot {
                        is_in_continue: spot.is_in_continue || construct.continue_target() == Some(block),
                        enclosing_loop: if construct.is_loop() { Some(block) } else { spot.enclosing_loop },
                        ..spot
                    },
                ));
            }
            spots[block] = spot;
        }
        Self { order, spots, depth }
    }

    pub fn position(&self, block: Block) -> usize {
        self.spots[block].position as usize
    }

    pub fn has_cycle(&self, function: &Function) -> bool {
        let leads_back = |from| function.successors(from).iter().any(|e| self.position(e.block) <= self.position(from));
        self.order.iter().any(|&block| leads_back(block))
    }
}
