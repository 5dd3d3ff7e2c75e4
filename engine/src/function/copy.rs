//! Copying one function's whole body into another.
//!
//! The copy takes a range of new ids, in the order of the old ones. So each column is appended in one sweep, and an
//! operand, a link or an edge is translated by an addition.

use super::{BlockData, Details, Edge, Function, Head, InstData, Links, Place};
use crate::{Block, Id, Inst, Op, Pool, Value};
use smallvec::SmallVec;

/// Where the instructions and blocks of a body went.
#[derive(Clone, Copy, Debug)]
pub struct Copied {
    /// It wraps if the source has more parameters than the function had ids.
    inst_shift: usize,
    block_shift: usize,
    entry: Block,
}

impl Copied {
    /// Of any instruction but a parameter.
    #[inline]
    pub fn inst(self, original: Inst) -> Inst {
        Inst::new(original.index().wrapping_add(self.inst_shift))
    }

    #[inline]
    pub fn block(self, original: Block) -> Block {
        if original == Block::ENTRY { self.entry } else { Block::new(original.index() + self.block_shift) }
    }
}

impl Function {
    /// Copies a settled body whose pooled ids mean the same here, with `arguments` for its parameters. Its entry block's
    /// instructions go to `place`, and its other blocks are new.
    ///
    /// `adapt` may change each instruction into another of its sort. Unless `place` ends a block without a terminator,
    /// the source must be one block, and `adapt` must make an ordinary instruction of its terminator.
    pub fn copy_body(
        &mut self,
        source: &Function,
        arguments: &[Value],
        place: Place,
        adapt: impl FnMut(&mut Pool, Inst, InstData) -> InstData,
    ) -> Copied {
        debug_assert!(source.forwards.is_empty() && arguments.len() == source.param_count);
        let ((entry, previous), first) = (self.locate(place), self.inst_bound());
        let copied =
            Copied { inst_shift: first.wrapping_sub(source.param_count), block_shift: self.block_bound() - 1, entry };
        self.copy_data(source, adapt);
        self.copy_operands(source, arguments, copied);
        self.copy_lists(source, previous, copied);
        if source.block_bound() > 1 {
            self.copy_blocks(source, copied);
        }
        self.census.insts += source.census.insts;
        self.census.debug_records += source.census.debug_records;
        self.census.removed_insts += source.census.removed_insts;
        self.revision.insts += 1;
        self.log_placed_since(first);
        copied
    }

    fn copy_data(&mut self, source: &Function, mut adapt: impl FnMut(&mut Pool, Inst, InstData) -> InstData) {
        let (params, first, first_operand) = (source.param_count, self.inst_bound(), self.operands.len() as u32);
        self.ops.values_mut().extend_from_slice(&source.ops.values()[params..]);
        self.heads.values_mut().extend_from_slice(&source.heads.values()[params..]);
        self.details.values_mut().extend_from_slice(&source.details.values()[params..]);
        let rows = self.heads.values_mut()[first..].iter_mut().zip(&mut self.details.values_mut()[first..]);
        for (index, (op, (head, details))) in self.ops.values_mut()[first..].iter_mut().zip(rows).enumerate() {
            head.start += first_operand;
            details.name = None;
            if *op == Op::Removed {
                continue;
            }
            let Details { payload, notes, location, .. } = *details;
            let old = InstData { op: *op, ty: head.ty, flags: head.flags, payload, notes, location };
            let new = adapt(&mut self.pool, Inst::new(params + index), old);
            *op = new.op;
            *head = Head { ty: new.ty, flags: new.flags, ..*head };
            *details = Details { payload: new.payload, notes: new.notes, location: new.location, name: None };
        }
    }

    fn copy_operands(&mut self, source: &Function, arguments: &[Value], copied: Copied) {
        self.use_counts.values_mut().extend_from_slice(&source.use_counts.values()[source.param_count..]);
        for (param, &argument) in source.params().zip(arguments) {
            self.count_use(argument, source.use_counts[param] as i32);
        }
        self.operands.extend(source.operands.iter().map(|&operand| match operand.as_inst() {
            Some(inst) => arguments.get(inst.index()).copied().unwrap_or_else(|| copied.inst(inst).into()),
            None => operand,
        }));
    }

    /// Links the entry block's instructions after `previous`.
    fn copy_lists(&mut self, source: &Function, previous: Option<Inst>, copied: Copied) {
        self.links.values_mut().extend(source.links.values()[source.param_count..].iter().map(|links| Links {
            block: copied.block(links.block),
            previous: links.previous.map(|inst| copied.inst(inst)),
            next: links.next.map(|inst| copied.inst(inst)),
        }));
        let first = copied.inst(source.blocks[Block::ENTRY].first.expect("a block has a terminator"));
        let last = copied.inst(source.terminator(Block::ENTRY));
        let next = match previous {
            Some(previous) => self.links[previous].next.replace(first),
            None => self.blocks[copied.entry].first.replace(first),
        };
        match next {
            Some(next) => self.links[next].previous = Some(last),
            None => self.blocks[copied.entry].last = Some(last),
        }
        self.links[first].previous = previous;
        self.links[last].next = next;
    }

    fn copy_blocks(&mut self, source: &Function, copied: Copied) {
        let copy_edges = |edges: &[Edge]| {
            let mut edges = SmallVec::<[Edge; 2]>::from_slice(edges);
            for edge in &mut edges {
                edge.block = copied.block(edge.block);
            }
            edges
        };
        self.blocks[copied.entry].successors.extend(copy_edges(source.successors(Block::ENTRY)));
        self.blocks.values_mut().extend(source.blocks.values()[1..].iter().map(|data| BlockData {
            predecessors: copy_edges(&data.predecessors),
            successors: copy_edges(&data.successors),
            first: data.first.map(|inst| copied.inst(inst)),
            last: data.last.map(|inst| copied.inst(inst)),
            is_removed: data.is_removed,
            ..BlockData::default()
        }));
        for header in source.structure.ids() {
            if let Some(construct) = source.construct(header) {
                self.set_construct(copied.block(header), Some(construct.map_blocks(|block| copied.block(block))));
            }
        }
        self.census.removed_blocks += source.census.removed_blocks;
        self.census.has_added_blocks = true;
        self.revision.cfg += 1;
    }
}
