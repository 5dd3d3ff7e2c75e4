//! Walks over instructions. All skip debug records unless their name says otherwise.

use super::Function;
use crate::{Block, Buckets, Const, ConstFilter, Id, Inst, Op};
use std::iter::successors;

/// Walks a block while it is edited. Any instruction may be removed meanwhile, but only the current one moved.
/// Instructions inserted right after the current one are not visited.
#[derive(Clone, Copy, Debug)]
pub struct Cursor(Option<Inst>);

impl Cursor {
    #[inline]
    pub fn next(&mut self, function: &Function) -> Option<Inst> {
        loop {
            let inst = self.next_with_debug(function)?;
            if !function.op(inst).is_debug() {
                return Some(inst);
            }
        }
    }

    #[inline]
    pub fn next_with_debug(&mut self, function: &Function) -> Option<Inst> {
        loop {
            // A tombstone keeps its links, so the walk finds its way back into the list.
            let inst = self.0?;
            self.0 = function.links[inst].next;
            if !function.is_removed(inst) {
                return Some(inst);
            }
        }
    }
}

impl Function {
    #[inline]
    pub fn cursor(&self, block: Block) -> Cursor {
        Cursor(self.blocks[block].first)
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        self.insts_with_debug(block).filter(|&inst| !self.op(inst).is_debug())
    }

    #[inline]
    pub fn insts_with_debug(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        successors(self.blocks[block].first, |&inst| self.links[inst].next)
    }

    /// From the terminator up.
    #[inline]
    pub fn insts_backward(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        successors(self.blocks[block].last, |&inst| self.links[inst].previous).filter(|&inst| !self.op(inst).is_debug())
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        self.insts_with_debug(block).take_while(|&inst| self.op(inst) == Op::Phi)
    }

    #[inline]
    pub fn has_phis(&self, block: Block) -> bool {
        self.blocks[block].first.is_some_and(|inst| self.op(inst) == Op::Phi)
    }

    /// The instructions after the phis, the terminator included. Passing the phis costs a step each.
    #[inline]
    pub fn body(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        self.insts(block).skip_while(|&inst| self.op(inst) == Op::Phi)
    }

    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        Cursor(self.links[inst].next).next(self)
    }

    #[inline]
    pub fn previous_inst(&self, inst: Inst) -> Option<Inst> {
        successors(self.links[inst].previous, |&inst| self.links[inst].previous).find(|&inst| !self.op(inst).is_debug())
    }

    /// The neighbour in the list, which may be a debug record.
    #[inline]
    pub fn next_with_debug(&self, inst: Inst) -> Option<Inst> {
        self.links[inst].next
    }

    /// The neighbour in the list, which may be a debug record.
    #[inline]
    pub fn previous_with_debug(&self, inst: Inst) -> Option<Inst> {
        self.links[inst].previous
    }

    /// Every instruction in a block, by rising id. The fastest walk, for when order does not matter.
    #[inline]
    pub fn all_insts(&self) -> impl DoubleEndedIterator<Item = Inst> + Clone + '_ {
        self.insts_where(|op| !matches!(op, Op::Removed | Op::Param | Op::Debug(_)))
    }

    /// Every phi, at a step for each block rather than for each instruction.
    #[inline]
    pub fn all_phis(&self) -> impl Iterator<Item = Inst> + '_ {
        self.blocks().flat_map(|block| self.phis(block))
    }

    /// Every id with such an opcode, rising. It reads only the two-byte opcode column.
    #[inline]
    pub fn insts_where<'a>(
        &'a self,
        wanted: impl Fn(Op) -> bool + Clone + 'a,
    ) -> impl DoubleEndedIterator<Item = Inst> + Clone + 'a {
        self.ops.values().iter().enumerate().filter(move |(_, op)| wanted(**op)).map(|(index, _)| Inst::new(index))
    }

    /// Each operand, outside debug records, that is one of these constants. In no order, and only once settled.
    pub fn operands_among<'a>(&'a self, wanted: &'a ConstFilter) -> impl Iterator<Item = Const> + 'a {
        debug_assert!(self.is_settled());
        // One sweep over all lists costs a fraction of a walk from instruction to instruction.
        let (all, insts) =
            if self.has_debug_records() { (&[][..], Some(self.all_insts())) } else { (&self.operands[..], None) };
        let lists = insts.into_iter().flatten().map(|inst| self.stored_operands(inst)).chain([all]);
        lists.flatten().filter(|&&operand| wanted.contains(operand)).filter_map(|operand| operand.as_const())
    }

    /// The users of each instruction as they are now, once per operand and by rising id.
    pub fn users(&self) -> Buckets<Inst, Inst> {
        let uses_by = |user| self.operands(user).filter_map(move |value| Some((value.as_inst()?, user)));
        Buckets::of_sizes(self.use_counts.values(), Inst::at(0), self.all_insts().flat_map(uses_by))
    }
}
