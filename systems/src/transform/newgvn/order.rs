//! The order in which values are numbered: a reverse post-order in which each cycle of the CFG is contiguous.

use crate::analysis::{Dominators, Loop, Loops};
use kernmill_engine::{Block, Buckets, Column, Edge, Effects, Function, Id, Inst, Intrinsic, Op, entity};
use std::ops::Range;

entity! {
    /// A place in the order. Whatever dominates an instruction ranks lower.
    pub struct Rank = "rank";
}

entity! {
    /// An edge of the CFG. Those into one block are consecutive.
    pub struct EdgeId = "edge";
}

/// A block's ranks: its memory phi and its phis from `start`, and the rest from `body`.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    body: u32,
    end: u32,
    first_edge: u32,
    weight: u32,
}

/// Ids past the function's last stand for the state of memory at the start of each block, so that a memory phi is
/// numbered as any other phi is. The state after a write goes by the id of the instruction that writes.
#[derive(Debug, Default)]
pub(super) struct Order {
    inst_bound: usize,
    nodes: Column<Rank, Inst>,
    spans: Column<Block, Span>,
    blocks: Vec<Block>,
    /// The runs of `blocks` that are strongly connected.
    cycles: Vec<Range<usize>>,
    /// The instructions after which fewer lanes may be active.
    lane_changes: Vec<Rank>,
    pub assumptions: Vec<(Rank, Inst)>,
}

impl Order {
    pub fn new(function: &Function, dominators: &Dominators, loops: &Loops) -> Self {
        let mut order = Self {
            inst_bound: function.inst_bound(),
            nodes: Column::with_capacity(function.params().len() + function.inst_count() + function.block_count()),
            spans: Column::filled(function.block_bound(), Span::default()),
            ..Self::default()
        };
        order.list_blocks(dominators, loops);
        order.nodes.values_mut().extend(function.params());
        order.nodes.push(order.state_node(Block::ENTRY));
        let mut edges = 0;
        for index in 0..order.blocks.len() {
            let block = order.blocks[index];
            order.spans[block] = Span { first_edge: edges, ..order.rank_block(function, block) };
            edges += function.predecessors(block).len() as u32;
        }
        order
    }

    /// Components that are sorted by their first block in reverse post-order are in topological order.
    fn list_blocks(&mut self, dominators: &Dominators, loops: &Loops) {
        if loops.is_empty() {
            return self.blocks.extend_from_slice(dominators.order());
        }
        let mut outermost: Column<Loop, Loop> = Column::with_capacity(loops.len());
        for inner in loops.all() {
            outermost.push(loops.parent(inner).map_or(inner, |parent| outermost[parent]));
        }
        let cycle_of = |block: Block| Some(outermost[loops.innermost(block)?]);
        let members = Buckets::group(loops.len(), dominators.order().iter().filter_map(|&b| Some((cycle_of(b)?, b))));
        self.blocks.reserve(dominators.order().len());
        for &block in dominators.order() {
            match cycle_of(block) {
                None => self.blocks.push(block),
                Some(cycle) if loops.header(cycle) == block => {
                    self.cycles.push(self.blocks.len()..self.blocks.len() + members.of(cycle).len());
                    self.blocks.extend(members.of(cycle));
                }
                Some(_) => {}
            }
        }
    }

    fn rank_block(&mut self, function: &Function, block: Block) -> Span {
        let start = self.nodes.len() as u32;
        if function.predecessors(block).len() > 1 {
            self.nodes.push(self.state_node(block));
        }
        let mut body = self.nodes.len() as u32;
        let mut weight = 1 + function.predecessors(block).len() as u32;
        for inst in function.insts(block) {
            let rank = self.nodes.push(inst);
            weight += 1 + function.operand_count(inst) as u32;
            match function.op(inst) {
                Op::Phi => body += 1,
                Op::Intrinsic(Intrinsic::Assume) => self.assumptions.push((rank, inst)),
                Op::Call | Op::Opaque if function.effects(inst).contains(Effects::MAY_NOT_RETURN) => {
                    self.lane_changes.push(rank);
                }
                _ => {}
            }
        }
        Span { start, body, end: self.nodes.len() as u32, first_edge: 0, weight }
    }

    pub fn nodes(&self) -> &Column<Rank, Inst> {
        &self.nodes
    }

    /// One more than the greatest id of a node.
    pub fn node_bound(&self) -> usize {
        self.inst_bound + self.spans.len()
    }

    #[inline]
    pub fn state_node(&self, block: Block) -> Inst {
        Inst::new(self.inst_bound + block.index())
    }

    /// The block whose first state of memory the node stands for, if it is no instruction.
    #[inline]
    pub fn state_block(&self, node: Inst) -> Option<Block> {
        node.index().checked_sub(self.inst_bound).map(Block::new)
    }

    #[inline]
    pub fn block_of(&self, function: &Function, node: Inst) -> Block {
        self.state_block(node).unwrap_or_else(|| function.block_of(node))
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn cycles(&self) -> &[Range<usize>] {
        &self.cycles
    }

    #[inline]
    pub fn ranks(&self, block: Block) -> Range<usize> {
        self.spans[block].start as usize..self.spans[block].end as usize
    }

    #[inline]
    pub fn phi_ranks(&self, block: Block) -> Range<usize> {
        self.spans[block].start as usize..self.spans[block].body as usize
    }

    /// About the steps of one visit to the block.
    pub fn weight(&self, block: Block) -> usize {
        self.spans[block].weight as usize
    }

    #[inline]
    pub fn nodes_in(&self, ranks: Range<usize>) -> &[Inst] {
        &self.nodes.values()[ranks]
    }

    #[inline]
    pub fn last_rank(&self, block: Block) -> Rank {
        Rank::at(self.spans[block].end - 1)
    }

    #[inline]
    pub fn edge_into(&self, block: Block, slot: usize) -> EdgeId {
        EdgeId::new(self.spans[block].first_edge as usize + slot)
    }

    #[inline]
    pub fn edge(&self, successor: Edge) -> EdgeId {
        self.edge_into(successor.block, successor.slot())
    }

    /// The blocks whose edges into this one close a cycle.
    pub fn latches<'a>(&'a self, function: &'a Function, block: Block) -> impl Iterator<Item = Block> + 'a {
        let sources = function.predecessors(block).iter().map(|edge| edge.block);
        sources.filter(move |&source| self.spans[source].end >= self.spans[block].end)
    }

    /// The instruction that ends the stretch of the block in which the same lanes are active as at `rank`.
    pub fn end_of_lanes(&self, block: Block, rank: Rank) -> Inst {
        let next = self.lane_changes.get(self.lane_changes.partition_point(|&change| change < rank));
        self.nodes[next.map_or(self.last_rank(block), |&next| next.min(self.last_rank(block)))]
    }
}
