//! A function as a reader or generator meets it: one instruction after another, naming what is not there yet.
//!
//! `finish` builds the lists, edges and use counts in bulk and refuses what has no valid structure, so a `Function`
//! never holds a dangling id.

use super::{BlockData, Census, Construct, Details, Edge, Function, Head, InstData, Links, Revision};
use crate::{
    Block, Column, Fault, Global, Id, IdSet, Inst, MAX_INSTRUCTIONS, Name, Op, Pool, Renumbering, Scratch, Type, Value,
};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Draft {
    ops: Column<Inst, Op>,
    heads: Column<Inst, Head>,
    details: Column<Inst, Details>,
    operands: Vec<Value>,
    /// Each block's first instruction and its name.
    blocks: Column<Block, (Inst, Option<Name>)>,
    /// The successors of terminators and the incoming blocks of phis, in the order of their instructions.
    labels: Vec<Block>,
    /// Each instruction that has labels, with their number.
    labelled: Vec<(Inst, u32)>,
    constructs: Vec<(Block, Construct)>,
    address_taken: Vec<Block>,
}

/// How a format lists a phi's entries when one predecessor has several edges to the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhiEntries {
    PerEdge,
    PerPredecessor,
}

impl Draft {
    pub fn with_capacity(insts: usize) -> Self {
        Self {
            ops: Column::with_capacity(insts),
            heads: Column::with_capacity(insts),
            details: Column::with_capacity(insts),
            operands: Vec::with_capacity(insts * 2),
            ..Self::default()
        }
    }

    /// The id that the next instruction gets.
    #[inline]
    pub fn next_inst(&self) -> Inst {
        self.ops.next_id()
    }

    #[inline]
    pub fn next_block(&self) -> Block {
        self.blocks.next_id()
    }

    /// Where the next instruction's operands start in `operands_mut`.
    #[inline]
    pub fn next_operand(&self) -> usize {
        self.operands.len()
    }

    /// Where the next instruction's labels start in `labels_mut`.
    #[inline]
    pub fn next_label(&self) -> usize {
        self.labels.len()
    }

    /// Starts a block. Parameters are pushed before the first one.
    #[inline]
    pub fn begin_block(&mut self, name: Option<Name>) -> Block {
        self.blocks.push((self.next_inst(), name))
    }

    #[inline]
    pub fn push(&mut self, data: InstData, name: Option<Name>, operands: &[Value]) -> Inst {
        let InstData { op, ty, flags, payload, notes, location } = data;
        self.heads.push(Head { ty, flags, start: self.operands.len() as u32, len: operands.len() as u32 });
        self.details.push(Details { payload, notes, location, name });
        self.operands.extend_from_slice(operands);
        self.ops.push(op)
    }

    /// Pushes a terminator with its successors, or a phi with the block of each operand.
    #[inline]
    pub fn push_labelled(&mut self, data: InstData, name: Option<Name>, operands: &[Value], labels: &[Block]) -> Inst {
        let inst = self.push(data, name, operands);
        self.labelled.push((inst, labels.len() as u32));
        self.labels.extend_from_slice(labels);
        inst
    }

    pub fn set_construct(&mut self, header: Block, construct: Construct) {
        self.constructs.push((header, construct));
    }

    pub fn take_address(&mut self, block: Block) {
        self.address_taken.push(block);
    }

    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.ops[inst]
    }

    #[inline]
    pub fn ty(&self, inst: Inst) -> Type {
        self.heads[inst].ty
    }

    /// All operands, for filling in forward references.
    #[inline]
    pub fn operands_mut(&mut self) -> &mut [Value] {
        &mut self.operands
    }

    /// All labels, for filling in forward references.
    #[inline]
    pub fn labels_mut(&mut self) -> &mut [Block] {
        &mut self.labels
    }

    pub fn constructs_mut(&mut self) -> &mut [(Block, Construct)] {
        &mut self.constructs
    }

    /// Follows the pool that absorbed the one this draft was read with.
    pub fn renumber_pooled(&mut self, moved: &Renumbering) {
        if !moved.is_identity() {
            super::compact::renumber_columns(moved, &mut self.heads, &mut self.details, &mut self.operands);
            self.constructs.iter_mut().for_each(|(_, c)| *c.control_mut() = moved.symbol(*c.control_mut()));
        }
    }

    /// Appends a piece of the same function that was read apart, and that may start inside a block.
    /// Its operands, labels and constructs must already use the ids of the whole.
    pub fn append(&mut self, mut piece: Self) {
        let (insts, operands) = (self.ops.len(), self.operands.len() as u32);
        let shifted = |inst: Inst| Inst::new(inst.index() + insts);
        self.ops.values_mut().append(piece.ops.values_mut());
        self.heads.values_mut().extend(piece.heads.values().iter().map(|&h| Head { start: h.start + operands, ..h }));
        self.details.values_mut().append(piece.details.values_mut());
        self.operands.append(&mut piece.operands);
        self.blocks.values_mut().extend(piece.blocks.values().iter().map(|&(first, name)| (shifted(first), name)));
        self.labels.append(&mut piece.labels);
        self.labelled.extend(piece.labelled.iter().map(|&(inst, count)| (shifted(inst), count)));
        self.constructs.append(&mut piece.constructs);
        self.address_taken.append(&mut piece.address_taken);
    }

    /// Takes a fork of the pool in which the draft's ids are valid. Types and dominance are checked later.
    pub fn finish(self, global: Global, pool: Pool, entries: PhiEntries) -> Result<Function, Fault> {
        let Self { ops, heads, details, operands, blocks, labels, labelled, constructs, address_taken } = self;
        if ops.len() > MAX_INSTRUCTIONS || operands.len() > MAX_INSTRUCTIONS * 4 {
            return Err(Fault::new(format!("a function may have at most {MAX_INSTRUCTIONS} instructions")));
        }
        let &(first, _) = blocks.get(Block::ENTRY).ok_or_else(|| Fault::new("a function body needs a block"))?;
        let mut function = Function {
            pool,
            global,
            param_count: first.index(),
            links: Column::with_capacity(ops.len()),
            use_counts: Column::filled(ops.len(), 0),
            ops,
            heads,
            details,
            operands,
            roomy_lists: IdSet::default(),
            forwards: Default::default(),
            blocks: Column::with_capacity(blocks.len()),
            structure: Column::default(),
            phi_orders: Vec::new(),
            census: Census::default(),
            revision: Revision::default(),
        };
        function.build_blocks(&blocks)?;
        let with_labels = || {
            labelled.iter().scan(&labels[..], |rest, &(inst, count)| Some((inst, rest.split_off(..count as usize)?)))
        };
        let mut sorter = PhiSorter::default();
        with_labels().try_for_each(|(inst, targets)| function.build_edges(inst, targets))?;
        with_labels().try_for_each(|(inst, sources)| sorter.sort(&mut function, inst, sources, entries))?;
        function.count_uses()?;
        constructs.into_iter().try_for_each(|(header, construct)| function.declare_construct(header, construct))?;
        for block in address_taken {
            function.blocks[block].is_address_taken = true;
        }
        function.revision = Revision::default();
        Ok(function)
    }
}

impl Function {
    fn build_blocks(&mut self, starts: &Column<Block, (Inst, Option<Name>)>) -> Result<(), Fault> {
        if let Some(stray) = self.params().find(|&inst| self.op(inst) != Op::Param) {
            return Err(Fault::at(stray, "this instruction is in no block"));
        }
        self.links.grow(self.param_count, Links { block: Block::ENTRY, previous: None, next: None });
        for (block, &(first, name)) in starts.iter() {
            let end = starts.get(Block::new(block.index() + 1)).map_or(self.ops.len(), |(next, _)| next.index());
            self.check_run(block, first.index()..end)?;
            let mut data = BlockData { name, ..BlockData::default() };
            data.link_run(block, first.index()..end, &mut self.links);
            self.blocks.push(data);
        }
        Ok(())
    }

    /// Phis, then other instructions, then one terminator.
    #[inline]
    fn check_run(&self, block: Block, run: Range<usize>) -> Result<(), Fault> {
        let Some((last, rest)) = self.ops.values()[run.clone()].split_last() else {
            return Err(Fault::in_block(block, "this block has no instructions"));
        };
        let phis = rest.iter().take_while(|&&op| op == Op::Phi).count();
        let is_misplaced = |op: &Op| op.is_terminator() || matches!(op, Op::Phi | Op::Param | Op::Removed);
        match rest[phis..].iter().position(is_misplaced).map(|at| Inst::new(run.start + phis + at)) {
            Some(inst) if self.op(inst).is_terminator() => Err(Fault::at(inst, "a terminator must end its block")),
            Some(inst) => Err(Fault::at(inst, "a phi or parameter must come before other instructions")),
            None if last.is_terminator() => Ok(()),
            None => Err(Fault::at(Inst::new(run.end - 1), "the block ends without a terminator")),
        }
    }

    #[inline]
    fn build_edges(&mut self, inst: Inst, targets: &[Block]) -> Result<(), Fault> {
        if !self.op(inst).is_terminator() {
            return Ok(());
        }
        let from = self.block_of(inst);
        for (index, &target) in targets.iter().enumerate() {
            if target == Block::ENTRY {
                return Err(Fault::at(inst, "the entry block may not be branched to"));
            }
            let Some(BlockData { predecessors, .. }) = self.blocks.get_mut(target) else {
                return Err(Fault::at(inst, "this branches to a block that is not in the function"));
            };
            predecessors.push(Edge::new(from, index));
            let edge = Edge::new(target, predecessors.len() - 1);
            self.blocks[from].successors.push(edge);
        }
        Ok(())
    }

    fn count_uses(&mut self) -> Result<(), Fault> {
        let constants = self.pool.const_bound();
        for (inst, &op) in self.ops.iter() {
            let is_use = !op.is_debug();
            for &operand in &self.operands[self.operand_range(inst)] {
                match operand.as_inst().and_then(|used| self.use_counts.get_mut(used)) {
                    Some(count) => *count += u32::from(is_use),
                    None if operand.as_const().is_some_and(|constant| constant.index() < constants) => {}
                    None => return Err(Fault::at(inst, "an operand is not defined")),
                }
            }
            self.census.debug_records += usize::from(!is_use);
        }
        self.census.insts = self.ops.len() - self.param_count - self.census.debug_records;
        Ok(())
    }

    fn declare_construct(&mut self, header: Block, construct: Construct) -> Result<(), Fault> {
        let (merge, continue_target) = (construct.merge(), construct.continue_target());
        let is_absent = |block: Block| block == Block::ENTRY || block.index() >= self.block_bound();
        let problem = if is_absent(merge) || continue_target.is_some_and(is_absent) {
            "its merge block or continue target is the entry block, or is not in the function"
        } else if merge == header || continue_target == Some(merge) {
            "its merge block is also its header or its continue target"
        } else if self.construct(header).is_some() {
            "its block already has one"
        } else if self.merge_of(merge).is_some() || continue_target.is_some_and(|b| self.continue_of(b).is_some()) {
            "another construct has the same merge block or continue target"
        } else {
            self.set_construct(header, Some(construct));
            return Ok(());
        };
        Err(Fault::at(self.terminator(header), format!("this construct is not valid: {problem}")))
    }
}

/// Brings the entries of phis into the order of their block's predecessors.
#[derive(Default)]
struct PhiSorter {
    /// The block that `first_slots` describes, and how many distinct predecessors it has.
    indexed: Option<(Block, usize)>,
    first_slots: Scratch<Block, u32>,
    values: Vec<Option<Value>>,
}

impl PhiSorter {
    fn index(&mut self, function: &Function, block: Block) -> usize {
        if self.indexed.is_none_or(|(indexed, _)| indexed != block) {
            self.first_slots.clear();
            let edges = function.predecessors(block).iter().enumerate().rev();
            let distinct = edges.filter(|(slot, edge)| self.first_slots.insert(edge.block, *slot as u32)).count();
            self.indexed = Some((block, distinct));
        }
        self.indexed.map_or(0, |(_, distinct)| distinct)
    }

    fn sort(
        &mut self,
        function: &mut Function,
        phi: Inst,
        sources: &[Block],
        entries: PhiEntries,
    ) -> Result<(), Fault> {
        if function.op(phi) != Op::Phi {
            return Ok(());
        }
        let mismatch = || Fault::at(phi, "the blocks of this phi are not the predecessors of its block");
        let block = function.block_of(phi);
        let distinct = self.index(function, block);
        let (edges, given) = (function.predecessors(block), function.stored_operands(phi));
        let expected = if entries == PhiEntries::PerEdge { edges.len() } else { distinct };
        if sources.len() != expected || given.len() != expected {
            return Err(mismatch());
        }
        if distinct == edges.len() && edges.iter().map(|edge| &edge.block).eq(sources) {
            return Ok(());
        }
        let slots: SmallVec<[u32; 4]> =
            sources.iter().map(|&source| self.first_slots.get(source)).collect::<Option<_>>().ok_or_else(mismatch)?;
        self.values.clear();
        self.values.resize(edges.len(), None);
        for (&slot, &value) in slots.iter().zip(given) {
            if self.values[slot as usize].replace(value).is_some_and(|other| other != value) {
                return Err(Fault::at(phi, "this phi has two different values for one predecessor"));
            }
        }
        let value_on = |edge: &Edge| self.values[self.first_slots.get(edge.block)? as usize];
        let sorted: SmallVec<[Value; 8]> = edges.iter().map(value_on).collect::<Option<_>>().ok_or_else(mismatch)?;
        if sorted.len() == given.len() {
            let range = function.operand_range(phi);
            function.operands[range].copy_from_slice(&sorted);
        } else {
            let head = &mut function.heads[phi];
            (head.start, head.len) = (function.operands.len() as u32, sorted.len() as u32);
            function.operands.extend(sorted);
        }
        function.phi_orders.push((phi, slots));
        Ok(())
    }
}
