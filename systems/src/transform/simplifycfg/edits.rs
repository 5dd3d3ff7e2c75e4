//! The edits that rules are made of. Each notes what may have died, and `clean_up` removes that after the rule.

use super::worklist::{Simplifier, WIDE};
use crate::facts::Plain;
use crate::simplify::simplify;
use kernmill_engine::{Block, DebugKind, Function, Inst, InstData, Meaning, Notes, Op, PhiValues, Place, Type, Value};
use smallvec::SmallVec;

/// Whether the block has nothing but phis before its terminator.
#[inline]
pub(super) fn is_empty(function: &Function, block: Block) -> bool {
    function.previous_inst(function.terminator(block)).is_none_or(|previous| function.op(previous) == Op::Phi)
}

#[inline]
pub(super) fn ends_in(function: &Function, block: Block, op: Op) -> bool {
    function.op(function.terminator(block)) == op
}

/// An empty block that only leads on, and that nothing names.
#[inline]
pub(super) fn is_passage(function: &Function, block: Block) -> bool {
    ends_in(function, block, Op::Jump) && is_empty(function, block) && is_anonymous(function, block)
}

/// Whether only edges name the block, and it heads no construct.
#[inline]
pub(super) fn is_anonymous(function: &Function, block: Block) -> bool {
    block != Block::ENTRY
        && !function.is_address_taken(block)
        && !function.is_construct_target(block)
        && function.construct(block).is_none()
}

/// The instructions between the phis and the terminator, from the last.
#[inline]
pub(super) fn inner_insts(function: &Function, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
    function.insts_backward(block).skip(1).take_while(|&inst| function.op(inst) != Op::Phi)
}

/// What a value at the start of the block is, for one way into it.
#[inline]
pub(super) fn incoming(function: &Function, value: Value, block: Block, slot: usize) -> Value {
    match function.definition(value) {
        Some((phi, Op::Phi)) if function.block_of(phi) == block => function.operand(phi, slot),
        _ => value,
    }
}

pub(super) fn is_loop_note(meaning: Meaning) -> bool {
    matches!(meaning, Meaning::Loop(_))
}

impl Simplifier<'_> {
    pub fn clean_up(&mut self) {
        while let Some(block) = self.suspects.pop() {
            if self.function.is_block_removed(block) {
                continue;
            }
            match *self.function.predecessors(block) {
                [] if block != Block::ENTRY => _ = self.remove_dead_block(block),
                [only] => self.queue(only.block),
                _ => {}
            }
            self.clean.remove(block);
            self.queue(block);
        }
        let mut lightened: SmallVec<[Block; 4]> = SmallVec::new();
        while let Some(value) = self.orphans.pop() {
            self.function.remove_if_dead(value, |function, inst| lightened.push(function.block_of(inst)));
        }
        lightened.dedup();
        lightened.into_iter().for_each(|block| self.queue_with_predecessors(block));
    }

    /// Call this before the instruction loses its operands.
    pub fn release_operands(&mut self, inst: Inst) {
        self.orphans.extend(self.function.operands(inst).filter(|operand| !operand.is_const()));
    }

    /// Call this before the edge goes.
    pub fn release_edge(&mut self, from: Block, index: usize) {
        let (function, before) = (&*self.function, self.orphans.len());
        let edge = function.successors(from)[index];
        self.orphans.extend(function.phis(edge.block).map(|phi| function.operand(phi, edge.slot())));
        self.suspects.push(edge.block);
        self.has_cut_edges = true;
        self.spend(1 + self.orphans.len() - before);
    }

    pub fn replace(&mut self, inst: Inst, value: Value) {
        self.release_operands(inst);
        self.has_new_constants |= value.is_const();
        self.function.replace(inst, value);
    }

    /// Call this for each new edge.
    pub fn note_edge(&mut self, from: Block, to: Block) {
        if self.is_back_edge(from, to) {
            self.headers.insert(to);
        }
        self.clean.remove(to);
        self.queue(to);
    }

    pub fn redirect(&mut self, from: Block, index: usize, to: Block, values: &[Value]) {
        self.release_edge(from, index);
        self.function.redirect(from, index, to, values);
        self.spend(values.len());
        self.note_edge(from, to);
        self.queue_with_predecessors(from);
    }

    /// A block that needs a terminator, and that ranks with `near`.
    pub fn add_block(&mut self, near: Block) -> Block {
        let block = self.function.add_block();
        self.ranks.push(self.ranks[near]);
        block
    }

    pub fn remove_terminator(&mut self, block: Block) {
        let end = self.function.terminator(block);
        (0..self.function.successors(block).len()).for_each(|index| self.release_edge(block, index));
        self.release_operands(end);
        self.function.remove_terminator(block);
    }

    /// Gives the block another terminator, with the old one's location and loop note.
    pub fn replace_terminator(&mut self, block: Block, op: Op, operands: &[Value], edges: &[(Block, &[Value])]) {
        let location = self.function.location(self.function.terminator(block));
        let closes_loop = edges.iter().any(|&(target, _)| self.is_back_edge(block, target));
        let notes = if closes_loop { self.loop_note(block) } else { Notes::NONE };
        self.remove_terminator(block);
        let targets: SmallVec<[Block; 4]> = edges.iter().map(|&(target, _)| target).collect();
        self.function.terminate(
            block,
            InstData { notes, location, ..InstData::new(op, Type::VOID) },
            operands,
            &targets,
        );
        for (index, &(target, values)) in edges.iter().enumerate() {
            self.function.set_phi_values(block, index, values);
            self.spend(values.len());
            self.note_edge(block, target);
        }
    }

    /// Makes the terminator a jump along one of its edges, whatever constructs say.
    pub fn keep_only_edge(&mut self, block: Block, index: usize) {
        let end = self.function.terminator(block);
        let others = (0..self.function.successors(block).len()).filter(|&other| other != index);
        others.for_each(|other| self.release_edge(block, other));
        self.release_operands(end);
        self.function.keep_only_successor(block, index);
        if !self.is_back_edge(block, self.function.successor(block, 0)) {
            self.function.set_notes(end, Notes::NONE);
        }
    }

    pub fn retain_cases(&mut self, block: Block, keep: impl Fn(usize) -> bool) {
        let doomed = (1..self.function.successors(block).len()).filter(|&index| !keep(index));
        doomed.for_each(|index| self.release_edge(block, index));
        self.function.retain_cases(block, keep);
    }

    pub fn loop_note(&mut self, block: Block) -> Notes {
        self.function.pool.retain_notes(self.function.notes(self.function.terminator(block)), is_loop_note)
    }

    /// Adds an operation at the end of the block, unless it simplifies.
    pub fn emit(&mut self, block: Block, data: InstData, operands: &[Value]) -> Value {
        let data = data.located(self.function.location(self.function.terminator(block)));
        let simpler = simplify(self.function, data, operands, &Plain);
        let value = simpler.unwrap_or_else(|| self.function.insert(Place::End(block), data, operands).into());
        self.orphans.push(value);
        self.orphans.extend_from_slice(operands);
        value
    }

    /// The index of some edge between the two. Parallel edges carry equal values, so any will do.
    fn find_edge(&mut self, from: Block, to: Block) -> Option<usize> {
        let (out, into) = (self.function.successors(from), self.function.predecessors(to));
        let is_wide = out.len().min(into.len()) > WIDE;
        let hint = if is_wide { self.edge_hints.get(&(from, to)).copied() } else { None };
        if hint.is_some_and(|index| out.get(index).is_some_and(|edge| edge.block == to)) {
            return hint;
        }
        let cost = out.len().min(into.len());
        let found = if out.len() <= into.len() {
            out.iter().position(|edge| edge.block == to)
        } else {
            into.iter().find(|edge| edge.block == from).map(|edge| edge.slot())
        };
        self.edge_hints.extend(found.filter(|_| is_wide).map(|index| ((from, to), index)));
        self.spend(cost);
        found
    }

    /// Whether one more edge between the two may carry these values.
    pub fn may_link(&mut self, from: Block, to: Block, values: &[Value]) -> bool {
        values.is_empty()
            || (self.function.predecessors(to).len() < self.function.pool.target().max_fan
                && self.find_edge(from, to).is_none_or(|index| *self.function.phi_values(from, index) == *values))
    }

    /// What a block's edge gives its target, if the block is entered by that slot.
    pub fn values_through(&self, block: Block, slot: usize, index: usize) -> PhiValues {
        let mut values = self.function.phi_values(block, index);
        values.iter_mut().for_each(|value| *value = incoming(self.function, *value, block, slot));
        values
    }

    /// Keeps the variables that a block declares, before it is bypassed.
    pub fn rescue_declarations(&mut self, block: Block, destination: Block) {
        let mut cursor = self.function.cursor(block);
        while let Some(inst) = cursor.next_with_debug(self.function).filter(|_| self.function.has_debug_records()) {
            if self.function.op(inst) == Op::Debug(DebugKind::Declare) {
                self.function.move_to(inst, Place::End(destination));
            }
        }
    }

    /// Lowers the blocks. One that must stay is emptied; if it stood for a back edge, the last pruning restores that.
    pub fn remove_dead_block(&mut self, block: Block) -> bool {
        self.drop_construct(block);
        let function = &*self.function;
        let stays = function.is_address_taken(block) || function.is_construct_target(block);
        let is_bare = function.previous_inst(function.terminator(block)).is_none();
        let feeds_nothing = ends_in(function, block, Op::Unreachable)
            || (ends_in(function, block, Op::Jump) && {
                let target = function.successor(block, 0);
                self.is_back_edge(block, target) && !function.has_phis(target)
            });
        if stays && is_bare && feeds_nothing {
            return false;
        }
        self.cut_off(block);
        let mut cursor = self.function.cursor(block);
        while let Some(inst) = cursor.next_with_debug(self.function) {
            self.discard(inst);
        }
        if stays {
            self.function.terminate(block, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
        } else {
            self.function.remove_block(block);
        }
        self.did("removed-blocks")
    }

    /// Removes the terminator of a block that never runs.
    fn cut_off(&mut self, block: Block) {
        self.poison_uses(self.function.terminator(block));
        self.remove_terminator(block);
    }

    /// Removes an instruction that never runs. Its users never run either, but may be found later.
    pub fn discard(&mut self, inst: Inst) {
        if !self.function.op(inst).is_debug() {
            self.release_operands(inst);
            self.poison_uses(inst);
        }
        self.function.remove(inst);
    }

    pub fn poison_uses(&mut self, inst: Inst) {
        if self.function.use_count(inst) > 0 {
            let poison = self.function.pool.poison(self.function.ty(inst));
            self.function.replace_uses(inst, poison);
        }
    }

    /// Notices that a loop has lost its last back edge, or its last entry.
    pub fn review_header(&mut self, header: Block) -> bool {
        let edges = self.function.predecessors(header);
        let back_edges = edges.iter().filter(|edge| self.is_back_edge(edge.block, header)).count();
        if back_edges == edges.len() {
            return self.remove_dead_cycle(header);
        }
        if back_edges == 0 {
            self.headers.remove(header);
        }
        false
    }

    /// Lowers the blocks. If a backward search from the header stays behind it, then nothing that it finds is reached.
    fn remove_dead_cycle(&mut self, header: Block) -> bool {
        let (mut members, mut searched) = (vec![header], 0);
        self.marks.clear();
        self.marks.insert(header, 0);
        while let Some(&block) = members.get(searched) {
            if self.ranks[block] < self.ranks[header] || !self.spend(self.function.predecessors(block).len()) {
                return false;
            }
            let sources = self.function.predecessors(block).iter().map(|edge| edge.block);
            members.extend(sources.filter(|&source| self.marks.insert(source, 0)));
            searched += 1;
        }
        for block in members {
            self.drop_construct(block);
            self.cut_off(block);
            self.function.terminate(block, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
            self.suspects.push(block);
        }
        true
    }

    pub fn drop_construct(&mut self, header: Block) {
        if let Some(construct) = self.function.construct(header) {
            self.function.set_construct(header, None);
            self.suspects.extend([construct.merge()].into_iter().chain(construct.continue_target()));
            self.has_cut_edges = true;
        }
    }
}
