//! A function as a reader or generator meets it: one instruction after another, naming what is not there yet.
//!
//! `finish` builds the lists, edges and use counts in bulk and refuses what has no valid structure, so a `Function`
//! never holds a dangling id.

use super::{BlockData, Census, Construct, Details, Edge, Function, Head, InstData, Links, Revision};
use crate::{
    Block, Column, Const, Fault, Global, Id, IdSet, Inst, MAX_INSTRUCTIONS, Name, Op, Pool, Renumbering, Scratch,
    Tuning, Type, Value,
};
use smallvec::SmallVec;
use std::hint::select_unpredictable;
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

/// A large function gets room for what passes add, so that its columns are not copied then. Pages that are never
/// touched cost nothing, but small columns share theirs.
fn room_for(insts: usize) -> usize {
    const LARGE: usize = 1 << 15;
    if insts < LARGE { insts } else { insts * 2 }
}

impl Draft {
    /// Indices of instructions and blocks from here on stand for ones that a reader has not met yet; see `resolve`.
    pub const FIRST_PENDING: u32 = 1 << 30;

    pub fn with_capacity(insts: usize) -> Self {
        let room = room_for(insts);
        Self {
            ops: Column::with_capacity(room),
            heads: Column::with_capacity(room),
            details: Column::with_capacity(room),
            operands: Vec::with_capacity(room * 2),
            blocks: Column::with_capacity(insts / 4),
            labels: Vec::with_capacity(insts / 2),
            labelled: Vec::with_capacity(insts / 4),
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

    #[inline(always)]
    pub fn push(&mut self, data: InstData, name: Option<Name>, operands: &[Value]) -> Inst {
        let first = self.next_operand();
        // There are too few for a call of `memcpy` to pay.
        operands.iter().for_each(|&operand| self.push_operand(operand));
        self.close(data, name, first)
    }

    /// Pushes a terminator with its successors, or a phi with the block of each operand.
    #[inline]
    pub fn push_labelled(&mut self, data: InstData, name: Option<Name>, operands: &[Value], labels: &[Block]) -> Inst {
        let (inst, first) = (self.push(data, name, operands), self.next_label());
        labels.iter().for_each(|&label| self.push_label(label));
        self.close_labels(inst, first);
        inst
    }

    /// For the instruction that `close` makes next.
    #[inline(always)]
    pub fn push_operand(&mut self, operand: Value) {
        self.operands.push(operand);
    }

    /// Takes back the operands that were pushed from `first` on.
    #[inline(always)]
    pub fn drop_operands(&mut self, first: usize) {
        self.operands.truncate(first);
    }

    #[inline(always)]
    pub fn push_label(&mut self, label: Block) {
        self.labels.push(label);
    }

    /// As `push`, with the operands that were pushed from `first` on.
    #[inline(always)]
    pub fn close(&mut self, data: InstData, name: Option<Name>, first: usize) -> Inst {
        let InstData { op, ty, flags, payload, notes, location } = data;
        self.heads.push(Head { ty, flags, start: first as u32, len: (self.operands.len() - first) as u32 });
        self.details.push(Details { payload, notes, location, name });
        self.ops.push(op)
    }

    /// Gives the last instruction the labels that were pushed from `first` on.
    #[inline(always)]
    pub fn close_labels(&mut self, inst: Inst, first: usize) {
        self.labelled.push((inst, (self.labels.len() - first) as u32));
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

    /// Follows the pool that absorbed the one this draft was read with.
    pub fn renumber_pooled(&mut self, moved: &Renumbering) {
        if !moved.is_identity() {
            renumber_columns(moved, &mut self.heads, &mut self.details, &mut self.operands);
            self.constructs.iter_mut().for_each(|(_, c)| *c.control_mut() = moved.symbol(*c.control_mut()));
        }
    }

    /// Completes the first operands and all labels: a pending index becomes its entry in `found`.
    pub fn resolve(&mut self, operands: usize, found: &[u32]) {
        resolve(&mut self.operands[..operands], &mut self.labels, [0, 0], found);
    }

    /// As `resolve`, for each of the pieces that were appended. Each comes with how many operands and labels it has,
    /// with the instructions and the blocks before it, by which its own indices are raised, and with its `found`.
    pub fn resolve_pieces(&mut self, pieces: Vec<([usize; 2], [u32; 2], Vec<u32>)>, tuning: Tuning) {
        let (mut operands, mut labels) = (&mut self.operands[..], &mut self.labels[..]);
        let mut jobs = Vec::with_capacity(pieces.len());
        for (counts, starts, found) in pieces {
            let (own_operands, own_labels);
            (own_operands, operands) = operands.split_at_mut(counts[0]);
            (own_labels, labels) = labels.split_at_mut(counts[1]);
            jobs.push((own_operands, own_labels, starts, found));
        }
        tuning.map(self.ops.len(), jobs, |(operands, labels, starts, found)| resolve(operands, labels, starts, &found));
    }

    /// Appends a piece of the same function that was read apart, and that may start inside a block.
    /// Its operands, labels and constructs use the ids of the whole, or wait for `resolve`.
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
        let (constants, serial) = (pool.const_bound(), Tuning { parallel: false, ..Tuning::default() });
        self.assemble(global, pool, constants, entries, serial)
    }

    /// As `finish`, for a reader whose pool is not complete yet. It has that many constants so far, and the
    /// function holds `stand_in` until the reader gives it a fork.
    pub fn assemble(
        self,
        global: Global,
        stand_in: Pool,
        constants: usize,
        entries: PhiEntries,
        tuning: Tuning,
    ) -> Result<Function, Fault> {
        if self.ops.len() > MAX_INSTRUCTIONS || self.operands.len() > MAX_INSTRUCTIONS * 4 {
            return Err(Fault::new(format!("a function may have at most {MAX_INSTRUCTIONS} instructions")));
        }
        let &(first, _) = self.blocks.get(Block::ENTRY).ok_or_else(|| Fault::new("a function body needs a block"))?;
        let size = self.ops.len();
        let (blocks, (links, uses)) = tuning.join(
            size,
            || self.check_blocks(first.index()).and_then(|()| self.build_blocks()),
            || tuning.join(size, || self.link(first.index()), || self.count_uses(constants)),
        );
        let (blocks, (use_counts, debug_records)) = (blocks?, uses?);
        let Self { ops, heads, details, operands, labels, labelled, constructs, address_taken, .. } = self;
        let mut function = Function {
            pool: stand_in,
            global,
            param_count: first.index(),
            census: Census { insts: ops.len() - first.index() - debug_records, debug_records, ..Census::default() },
            links,
            use_counts,
            ops,
            heads,
            details,
            operands,
            roomy_lists: IdSet::default(),
            forwards: Default::default(),
            blocks,
            structure: Column::default(),
            phi_orders: Vec::new(),
            revision: Revision::default(),
            log: Default::default(),
        };
        let mut sorter = PhiSorter::default();
        for (inst, sources) in with_labels(&labelled, &labels) {
            if function.op(inst) == Op::Phi {
                sorter.sort(&mut function, inst, sources, entries)?;
            }
        }
        constructs.into_iter().try_for_each(|(header, construct)| function.declare_construct(header, construct))?;
        function.revision = Revision::default();
        address_taken.into_iter().for_each(|block| function.take_address(block));
        Ok(function)
    }

    /// Each block with its name and its instructions.
    #[inline]
    fn runs(&self) -> impl Iterator<Item = (Block, Option<Name>, Range<usize>)> {
        self.blocks.iter().map(|(block, &(first, name))| {
            let next = self.blocks.get(Block::new(block.index() + 1));
            (block, name, first.index()..next.map_or(self.ops.len(), |(next, _)| next.index()))
        })
    }

    /// Blocks are short, and the end of a loop over each would be mispredicted. So this and the steps after it go over
    /// all instructions at once, and blocks are only walked to find a fault.
    fn check_blocks(&self, params: usize) -> Result<(), Fault> {
        let (ops, mut terminators, mut is_in_order) = (self.ops.values(), 0, true);
        if let Some(stray) = ops[..params].iter().position(|&op| op != Op::Param) {
            return Err(Fault::at(Inst::new(stray), "this instruction is in no block"));
        }
        let mut allows_phi = true;
        for &op in &ops[params..] {
            let (is_phi, is_terminator) = (matches!(op, Op::Phi), op.is_terminator());
            is_in_order &= (allows_phi | !is_phi) & !matches!(op, Op::Param | Op::Removed);
            terminators += usize::from(is_terminator);
            allows_phi = is_phi | is_terminator;
        }
        let is_closed = |(_, _, run): (_, _, Range<usize>)| ops[run].last().is_some_and(|op| op.is_terminator());
        if is_in_order && terminators == self.blocks.len() && self.runs().all(is_closed) {
            return Ok(());
        }
        self.runs().try_for_each(|(block, _, run)| self.check_run(block, run))
    }

    /// Phis, then other instructions, then one terminator.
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

    fn link(&self, params: usize) -> Column<Inst, Links> {
        let mut links = Column::with_capacity(room_for(self.ops.len()));
        links.grow(params, Links { block: Block::ENTRY, previous: None, next: None });
        let (mut block, mut previous) = (0, None);
        links.values_mut().extend((params..).zip(&self.ops.values()[params..]).map(|(index, op)| {
            let unless_last = |index| select_unpredictable(op.is_terminator(), None, Some(Inst::new(index)));
            let links = Links { block: Block::new(block), previous, next: unless_last(index + 1) };
            (block, previous) = (block + usize::from(op.is_terminator()), unless_last(index));
            links
        }));
        links
    }

    fn build_blocks(&self) -> Result<Column<Block, BlockData>, Fault> {
        let data = |(_, name, run): (_, _, Range<usize>)| BlockData {
            first: Some(Inst::new(run.start)),
            last: Some(Inst::new(run.end - 1)),
            name,
            ..BlockData::default()
        };
        let mut blocks: Column<Block, BlockData> = self.runs().map(data).collect();
        let mut from = Block::ENTRY;
        for (inst, targets) in with_labels(&self.labelled, &self.labels).filter(|it| self.op(it.0).is_terminator()) {
            while blocks[from].last != Some(inst) {
                from = Block::new(from.index() + 1);
            }
            for (index, &target) in targets.iter().enumerate() {
                if target == Block::ENTRY {
                    return Err(Fault::at(inst, "the entry block may not be branched to"));
                }
                let Some(BlockData { predecessors, .. }) = blocks.get_mut(target) else {
                    return Err(Fault::at(inst, "this branches to a block that is not in the function"));
                };
                predecessors.push(Edge::new(from, index));
                let edge = Edge::new(target, predecessors.len() - 1);
                blocks[from].successors.push(edge);
            }
            from = Block::new(from.index() + 1);
        }
        Ok(blocks)
    }

    /// Also returns the number of debug records.
    fn count_uses(&self, constants: usize) -> Result<(Column<Inst, u32>, usize), Fault> {
        // Constants are counted too, in one more place at the end.
        let (insts, mut counts) = (self.ops.len(), Vec::with_capacity(room_for(self.ops.len()) + 1));
        counts.resize(insts + 1, 0u32);
        let bounds = (Value::from(Inst::new(insts)), Value::from(Const::new(constants)));
        let is_defined = |value: Value| value < select_unpredictable(value.is_const(), bounds.1, bounds.0);
        // Constants are above all instructions as unsigned numbers, and below them as signed ones.
        let (mut greatest, mut greatest_signed) = (0, 0);
        for &operand in &self.operands {
            let bits = operand.to_bits();
            counts[(bits as usize - 1).min(insts)] += 1;
            greatest = greatest.max(bits);
            greatest_signed = greatest_signed.max(bits as i32);
        }
        let are_defined = greatest < bounds.1.to_bits() && (greatest_signed as u32) < bounds.0.to_bits();
        let operands = |head: &Head| &self.operands[head.start as usize..][..head.len as usize];
        let is_wrong = |(_, head): &(Inst, &Head)| !operands(head).iter().copied().all(is_defined);
        if !are_defined && let Some((inst, _)) = self.heads.iter().find(is_wrong) {
            return Err(Fault::at(inst, "an operand is not defined"));
        }
        let records = self.ops.values().iter().filter(|op| op.is_debug()).count();
        for (inst, _) in self.ops.iter().filter(|(_, op)| op.is_debug()).take(records) {
            operands(&self.heads[inst]).iter().filter_map(|it| it.as_inst()).for_each(|it| counts[it.index()] -= 1);
        }
        counts.pop();
        Ok((counts.into(), records))
    }
}

fn resolve(operands: &mut [Value], labels: &mut [Block], starts: [u32; 2], found: &[u32]) {
    let found = if found.is_empty() { &[0] } else { found };
    let resolved = |index: u32, start: u32| {
        let place = index.wrapping_sub(Draft::FIRST_PENDING) as usize;
        select_unpredictable(place < found.len(), found[place.min(found.len() - 1)], index.wrapping_add(start))
    };
    for operand in operands {
        let as_inst = Inst::at(resolved(operand.to_bits() - 1, starts[0]));
        *operand = select_unpredictable(operand.is_const(), *operand, as_inst.into());
    }
    labels.iter_mut().for_each(|label| *label = Block::at(resolved(label.index() as u32, starts[1])));
}

#[inline]
fn with_labels<'a>(labelled: &'a [(Inst, u32)], labels: &'a [Block]) -> impl Iterator<Item = (Inst, &'a [Block])> {
    labelled.iter().scan(labels, |rest, &(inst, count)| Some((inst, rest.split_off(..count as usize)?)))
}

/// Follows a pool that absorbed the one whose ids these hold. A column in which nothing changes is not read.
pub(super) fn renumber_columns(
    moved: &Renumbering,
    heads: &mut Column<Inst, Head>,
    details: &mut Column<Inst, Details>,
    operands: &mut [Value],
) {
    if !moved.keeps_types() {
        heads.values_mut().iter_mut().for_each(|head| head.ty = moved.ty(head.ty));
    }
    if !moved.keeps_constants() {
        operands.iter_mut().for_each(|operand| *operand = moved.value(*operand));
    }
    if !moved.keeps_details() {
        for details in details.values_mut() {
            details.payload = moved.payload(details.payload);
            details.notes = moved.notes(details.notes);
            details.location = details.location.map(|location| moved.location(location));
        }
    }
}

impl Function {
    /// For a reader that learns only afterwards that the block's address is taken.
    pub fn take_address(&mut self, block: Block) {
        self.blocks[block].is_address_taken = true;
    }

    /// As `renumber_pooled`, for a reader: it does not count as an edit.
    pub fn renumber_pristine(&mut self, moved: &Renumbering) {
        debug_assert!(self.is_pristine());
        self.renumber_pooled(moved);
        (self.revision, self.census.settled_at) = Default::default();
    }

    fn declare_construct(&mut self, header: Block, construct: Construct) -> Result<(), Fault> {
        let (merge, continue_target) = (construct.merge(), construct.continue_target());
        let is_absent = |block: Block| block == Block::ENTRY || block.index() >= self.block_bound();
        let is_taken =
            |target: Block| target != header && self.continue_of(target).is_some_and(|other| other != target);
        let problem = if is_absent(merge) || continue_target.is_some_and(is_absent) {
            "its merge block or continue target is the entry block, or is not in the function"
        } else if merge == header || continue_target == Some(merge) {
            "its merge block is also its header or its continue target"
        } else if self.construct(header).is_some() {
            "its block already has one"
        } else if self.merge_of(merge).is_some() || continue_target.is_some_and(is_taken) {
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
        let mismatch = || Fault::at(phi, "the blocks of this phi are not the predecessors of its block");
        let block = function.block_of(phi);
        let (edges, given) = (function.predecessors(block), function.stored_operands(phi));
        if let ([first, second], [_, _]) = (edges, given)
            && first.block != second.block
            && sources == [first.block, second.block]
        {
            return Ok(());
        }
        let distinct = self.index(function, block);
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
        let range = function.operand_range(phi);
        sorted.iter().filter_map(|value| value.as_inst()).for_each(|used| function.use_counts[used] += 1);
        let given = function.operands[range.clone()].iter();
        given.filter_map(|value| value.as_inst()).for_each(|used| function.use_counts[used] -= 1);
        if sorted.len() == range.len() {
            function.operands[range].copy_from_slice(&sorted);
        } else {
            function.operands[range].fill(Value::UNSET);
            let head = &mut function.heads[phi];
            (head.start, head.len) = (function.operands.len() as u32, sorted.len() as u32);
            function.operands.extend(sorted);
        }
        function.phi_orders.push((phi, slots));
        Ok(())
    }
}
