//! Editing blocks and edges. Each edit keeps both ends of an edge and the phis in step.
//!
//! An edge is named by its source and its index among that block's successors. Removing an edge moves its target's last
//! predecessor into the gap, so slots that a pass holds go stale; successor indices do not.

use super::{BlockData, Edge, Function, InstData};
use crate::{Block, Inst, Meaning, Op, Type, Value};
use smallvec::SmallVec;

/// What an edge gives the phis of its target, in their order.
pub type PhiValues = SmallVec<[Value; 8]>;

impl Function {
    /// Adds a block with nothing in it. It needs a terminator before the pass ends.
    pub fn add_block(&mut self) -> Block {
        self.revision.cfg += 1;
        self.census.has_added_blocks = true;
        self.blocks.push(BlockData::default())
    }

    /// What an edge that is never taken gives the phis of the block.
    pub fn poison_phi_values(&mut self, block: Block) -> PhiValues {
        let types: Vec<_> = self.phis(block).map(|phi| self.ty(phi)).collect();
        types.into_iter().map(|ty| self.pool.poison(ty).into()).collect()
    }

    /// What one edge gives the phis of its target.
    pub fn phi_values(&self, from: Block, index: usize) -> PhiValues {
        let edge = self.successors(from)[index];
        let mut values = PhiValues::new();
        for phi in self.phis(edge.block) {
            values.push(self.operand(phi, edge.slot()));
        }
        values
    }

    pub fn set_phi_values(&mut self, from: Block, index: usize, values: &[Value]) {
        let edge = self.successors(from)[index];
        let mut phis = self.cursor(edge.block);
        for &value in values {
            let phi = phis.next(self).filter(|&phi| self.op(phi) == Op::Phi).expect("one value per phi");
            self.set_operand(phi, edge.slot(), value);
        }
    }

    /// Ends a block that has no terminator. The new edges give `Value::UNSET` to phis until `set_phi_values`.
    pub fn terminate(&mut self, block: Block, data: InstData, operands: &[Value], targets: &[Block]) -> Inst {
        debug_assert!(data.op.is_terminator() && self.successors(block).is_empty());
        let terminator = self.create(data, operands);
        self.link(terminator, block, self.blocks[block].last);
        for (index, &target) in targets.iter().enumerate() {
            let edge = self.enter(block, index, target, &[]);
            self.blocks[block].successors.push(edge);
        }
        self.revision.cfg += 1;
        terminator
    }

    /// Ends a block that has no terminator with a jump that gives `values` to the target's phis.
    pub fn jump(&mut self, block: Block, target: Block, values: &[Value]) -> Inst {
        let jump = self.terminate(block, InstData::new(Op::Jump, Type::VOID), &[], &[target]);
        self.set_phi_values(block, 0, values);
        jump
    }

    /// Removes the block's terminator and its edges. Its construct stays.
    pub fn remove_terminator(&mut self, block: Block) {
        for index in (0..self.successors(block).len()).rev() {
            self.leave(block, index);
        }
        self.blocks[block].successors.clear();
        self.remove(self.terminator(block));
        self.revision.cfg += 1;
    }

    /// Ends the block in `Unreachable` instead.
    pub fn make_unreachable(&mut self, block: Block) {
        let location = self.location(self.terminator(block));
        self.remove_terminator(block);
        self.terminate(block, InstData::new(Op::Unreachable, Type::VOID).located(location), &[], &[]);
    }

    /// Turns the terminator into a jump along one of its edges, and removes the others. A loop note stays.
    pub fn keep_only_successor(&mut self, block: Block, index: usize) {
        self.retain_successors(block, |other| other == index);
        let terminator = self.terminator(block);
        let notes = self.pool.retain_notes(self.notes(terminator), |meaning| matches!(meaning, Meaning::Loop(_)));
        let jump = InstData { notes, location: self.location(terminator), ..InstData::new(Op::Jump, Type::VOID) };
        self.rewrite(terminator, jump, &[]);
    }

    /// Removes cases of a switch, by their index from 1, and keeps the order of the rest.
    pub fn retain_cases(&mut self, block: Block, keep: impl Fn(usize) -> bool) {
        let switch = self.terminator(block);
        let keep = |index| index == 0 || keep(index);
        let operands: Vec<Value> =
            self.operands(switch).enumerate().filter(|(i, _)| keep(*i)).map(|(_, v)| v).collect();
        self.retain_successors(block, keep);
        self.set_operands(switch, &operands);
        self.retain_notes(switch, |meaning| meaning != Meaning::BranchWeights);
    }

    /// Adds a last case to the block's switch.
    pub fn add_case(&mut self, block: Block, constant: Value, target: Block, values: &[Value]) {
        let switch = self.terminator(block);
        let edge = self.enter(block, self.successors(block).len(), target, values);
        self.blocks[block].successors.push(edge);
        self.push_operand(switch, constant);
        self.retain_notes(switch, |meaning| meaning != Meaning::BranchWeights);
    }

    /// Points one edge at another block, whose phis get `values`.
    pub fn redirect(&mut self, from: Block, index: usize, to: Block, values: &[Value]) {
        self.leave(from, index);
        self.blocks[from].successors[index] = self.enter(from, index, to, values);
    }

    /// Exchanges two successors, without touching the terminator's operands.
    pub fn swap_successors(&mut self, block: Block, first: usize, second: usize) {
        self.blocks[block].successors.swap(first, second);
        self.announce(block, first);
        self.announce(block, second);
        self.retain_notes(self.terminator(block), |meaning| meaning != Meaning::BranchWeights);
    }

    /// Puts a new block on one edge. No phi changes.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let middle = self.add_block();
        let onward = std::mem::replace(&mut self.blocks[from].successors[index], Edge::new(middle, 0));
        let jump = self.create(InstData::new(Op::Jump, Type::VOID).located(self.location(self.terminator(from))), &[]);
        self.link(jump, middle, None);
        self.blocks[middle].predecessors.push(Edge::new(from, index));
        self.blocks[middle].successors.push(onward);
        self.announce(middle, 0);
        middle
    }

    /// Moves `first` and all after it into a new block, to which the old one jumps. Costs a step per moved instruction,
    /// so split a block at several places from the last to the first.
    ///
    /// A selection moves with the terminator; a loop stays with the phis.
    pub fn split_block(&mut self, first: Inst) -> Block {
        let (head, tail) = (self.block_of(first), self.add_block());
        let before = self.links[first].previous.take();
        self.blocks[tail].first = Some(first);
        self.blocks[tail].last = std::mem::replace(&mut self.blocks[head].last, before);
        match before {
            Some(before) => self.links[before].next = None,
            None => self.blocks[head].first = None,
        }
        self.claim(first, tail);
        self.take_successors(head, tail);
        self.terminate(head, InstData::new(Op::Jump, Type::VOID).located(self.location(first)), &[], &[tail]);
        self.split_construct(head, tail);
        tail
    }

    /// Appends the block to its only predecessor, which must have no other successor, and removes it. Costs a step per
    /// instruction of `block`, so merge a chain from its head.
    ///
    /// The predecessor takes over the block's construct and its roles in others; the caller checks that this is legal.
    pub fn merge_into_predecessor(&mut self, block: Block) -> Block {
        let head = self.predecessors(block)[0].block;
        debug_assert!(self.predecessors(block).len() == 1 && self.successors(head).len() == 1 && head != block);
        while let Some(phi) = self.blocks[block].first.filter(|&inst| self.op(inst) == Op::Phi) {
            self.replace(phi, self.operand(phi, 0));
        }
        self.remove_terminator(head);
        let first = self.blocks[block].first.take().expect("the block has a terminator");
        let last = self.blocks[block].last.take();
        let before = std::mem::replace(&mut self.blocks[head].last, last);
        self.links[first].previous = before;
        match before {
            Some(before) => self.links[before].next = Some(first),
            None => self.blocks[head].first = Some(first),
        }
        self.claim(first, head);
        self.take_successors(block, head);
        self.merge_constructs(head, block);
        self.remove_block(block);
        head
    }

    /// Removes the block's instructions and the edges that leave it. It needs a terminator before the pass ends.
    pub fn clear_block(&mut self, block: Block) {
        if !self.successors(block).is_empty() {
            self.remove_terminator(block);
        }
        while let Some(inst) = self.blocks[block].last {
            self.remove(inst);
        }
    }

    /// Removes the block, its instructions, its construct and the edges that leave it.
    /// Edges into it and users of its values must go too before the pass ends.
    pub fn remove_block(&mut self, block: Block) {
        debug_assert!(block != Block::ENTRY && !self.is_address_taken(block) && !self.is_block_removed(block));
        self.clear_block(block);
        self.set_construct(block, None);
        self.blocks[block].is_removed = true;
        self.census.removed_blocks += 1;
        self.revision.cfg += 1;
    }

    /// Adds the target's end of an edge, and returns the source's. Phis beyond `values` get `Value::UNSET`.
    fn enter(&mut self, from: Block, index: usize, to: Block, values: &[Value]) -> Edge {
        debug_assert!(to != Block::ENTRY && !self.is_block_removed(to));
        let (mut phis, mut values) = (self.cursor(to), values.iter());
        while let Some(phi) = phis.next_with_debug(self).filter(|&inst| self.op(inst) == Op::Phi) {
            self.push_operand(phi, values.next().copied().unwrap_or(Value::UNSET));
        }
        self.blocks[to].predecessors.push(Edge::new(from, index));
        self.log_edge("add", from, to);
        self.revision.cfg += 1;
        Edge::new(to, self.predecessors(to).len() - 1)
    }

    /// Removes the target's end of an edge.
    fn leave(&mut self, from: Block, index: usize) {
        let edge = self.successors(from)[index];
        let mut phis = self.cursor(edge.block);
        while let Some(phi) = phis.next_with_debug(self).filter(|&inst| self.op(inst) == Op::Phi) {
            self.swap_remove_operand(phi, edge.slot());
        }
        self.blocks[edge.block].predecessors.swap_remove(edge.slot());
        self.log_edge("remove", from, edge.block);
        if let Some(&moved) = self.predecessors(edge.block).get(edge.slot()) {
            self.blocks[moved.block].successors[moved.slot()] = edge;
        }
        self.revision.cfg += 1;
    }

    /// Tells an edge's target where the edge now starts.
    fn announce(&mut self, from: Block, index: usize) {
        let edge = self.successors(from)[index];
        self.blocks[edge.block].predecessors[edge.slot()] = Edge::new(from, index);
        self.revision.cfg += 1;
    }

    fn retain_successors(&mut self, block: Block, keep: impl Fn(usize) -> bool) {
        let count = self.successors(block).len();
        (0..count).rev().filter(|&index| !keep(index)).for_each(|index| self.leave(block, index));
        let all = std::mem::take(&mut self.blocks[block].successors);
        self.blocks[block].successors.extend((0..count).filter(|&index| keep(index)).map(|index| all[index]));
        (0..self.successors(block).len()).for_each(|index| self.announce(block, index));
    }

    fn take_successors(&mut self, from: Block, to: Block) {
        self.blocks[to].successors = std::mem::take(&mut self.blocks[from].successors);
        (0..self.successors(to).len()).for_each(|index| self.announce(to, index));
    }

    /// Records that `first` and all after it are in `block`.
    fn claim(&mut self, first: Inst, block: Block) {
        let mut next = Some(first);
        while let Some(inst) = next {
            self.links[inst].block = block;
            next = self.links[inst].next;
        }
        self.revision.insts += 1;
    }
}
