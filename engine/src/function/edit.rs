//! Adding, changing, moving and removing instructions. Terminators come and go through the edits in `cfg`.

use super::{Details, Function, Head, InstData, Links};
use crate::{Block, Flags, Inst, Location, Meaning, Notes, Op, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Before(Inst),
    /// For a phi or a parameter, the first place where other instructions may stand.
    After(Inst),
    /// After the block's phis and its pad, if it has any. Finding that costs a step per phi.
    Start(Block),
    /// Before the block's terminator, or last if it has none yet.
    End(Block),
}

impl Function {
    /// Makes room for that many more instructions, so that each column is copied at most once while they are added.
    pub fn reserve(&mut self, insts: usize, operands: usize) {
        self.ops.values_mut().reserve(insts);
        self.heads.values_mut().reserve(insts);
        self.details.values_mut().reserve(insts);
        self.links.values_mut().reserve(insts);
        self.use_counts.values_mut().reserve(insts);
        self.operands.reserve(operands);
    }

    #[inline]
    pub fn insert(&mut self, place: Place, data: InstData, operands: &[Value]) -> Inst {
        let (block, previous) = self.locate(place);
        debug_assert!(!self.is_block_removed(block), "{block:?} is gone");
        let inst = self.create(data, operands);
        self.link(inst, block, previous);
        inst
    }

    /// Adds a phi before the block's others, with one operand per predecessor. Operands may be `Value::UNSET` for now.
    pub fn add_phi(&mut self, block: Block, ty: Type, operands: &[Value]) -> Inst {
        debug_assert_eq!(operands.len(), self.predecessors(block).len());
        let phi = self.create(InstData::new(Op::Phi, ty), operands);
        self.link(phi, block, None);
        phi
    }

    /// Adds a phi whose operands are all `Value::UNSET`.
    pub fn add_unset_phi(&mut self, block: Block, ty: Type) -> Inst {
        let phi = self.create(InstData::new(Op::Phi, ty), &[]);
        let count = self.predecessors(block).len();
        self.heads[phi].len = count as u32;
        self.operands.resize(self.operands.len() + count, Value::UNSET);
        self.link(phi, block, None);
        phi
    }

    #[inline]
    pub(super) fn create(&mut self, data: InstData, operands: &[Value]) -> Inst {
        let InstData { op, ty, flags, payload, notes, location } = data;
        let inst = self.ops.push(op);
        self.heads.push(Head { ty, flags, start: 0, len: 0 });
        self.details.push(Details { payload, notes, location, name: None });
        self.links.push(Links { block: Block::ENTRY, previous: None, next: None });
        self.use_counts.push(0);
        self.append_operands(inst, operands);
        *if op.is_debug() { &mut self.census.debug_records } else { &mut self.census.insts } += 1;
        inst
    }

    /// Gives the instruction a new list at the end of the operands.
    #[inline]
    fn append_operands(&mut self, inst: Inst, operands: &[Value]) {
        let head = &mut self.heads[inst];
        (head.start, head.len) = (self.operands.len() as u32, operands.len() as u32);
        let is_use = !self.op(inst).is_debug();
        for &operand in operands {
            let operand = self.resolve(operand);
            self.operands.push(operand);
            if is_use {
                self.count_use(operand, 1);
            }
        }
    }

    #[inline]
    pub(super) fn count_use(&mut self, value: Value, change: i32) {
        if let Some(inst) = self.resolve(value).as_inst() {
            self.use_counts[inst] = self.use_counts[inst].wrapping_add_signed(change);
        }
    }

    #[inline]
    fn release_operands(&mut self, inst: Inst) {
        let change = if self.op(inst).is_debug() { 0 } else { -1 };
        for at in self.operand_range(inst) {
            let operand = std::mem::replace(&mut self.operands[at], Value::UNSET);
            self.count_use(operand, change);
        }
        self.heads[inst].len = 0;
    }

    /// The block, and the instruction after which one goes.
    #[inline]
    pub(super) fn locate(&self, place: Place) -> (Block, Option<Inst>) {
        match place {
            Place::Before(inst) => (self.block_of(inst), self.links[inst].previous),
            Place::After(inst) if self.op(inst) == Op::Param => (Block::ENTRY, None),
            Place::After(inst) if self.op(inst) == Op::Phi => self.locate_start(self.block_of(inst)),
            Place::After(inst) => (self.block_of(inst), Some(inst)),
            Place::Start(block) => self.locate_start(block),
            Place::End(block) => match self.blocks[block].last {
                Some(last) if self.op(last).is_terminator() => (block, self.links[last].previous),
                last => (block, last),
            },
        }
    }

    fn locate_start(&self, block: Block) -> (Block, Option<Inst>) {
        (block, self.insts_with_debug(block).take_while(|&i| self.op(i) == Op::Phi || self.op(i).is_pad()).last())
    }

    #[inline]
    pub(super) fn link(&mut self, inst: Inst, block: Block, previous: Option<Inst>) {
        let next = match previous {
            Some(previous) => self.links[previous].next.replace(inst),
            None => self.blocks[block].first.replace(inst),
        };
        match next {
            Some(next) => self.links[next].previous = Some(inst),
            None => self.blocks[block].last = Some(inst),
        }
        self.links[inst] = Links { block, previous, next };
        self.revision.insts += 1;
        self.log_inst("place", inst);
    }

    #[inline]
    fn unlink(&mut self, inst: Inst) {
        let Links { block, previous, next } = self.links[inst];
        match previous {
            Some(previous) => self.links[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.links[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
        self.revision.insts += 1;
    }

    /// Leaves a tombstone. Any users must go too before the pass ends; debug records need no care.
    #[inline]
    pub fn remove(&mut self, inst: Inst) {
        debug_assert!(!matches!(self.op(inst), Op::Removed | Op::Param), "{inst:?} is in no block");
        debug_assert!(!self.op(inst).is_terminator() || self.successors(self.block_of(inst)).is_empty());
        self.log_inst("remove", inst);
        self.unlink(inst);
        self.release_operands(inst);
        if self.op(inst).is_debug() {
            self.census.debug_records -= 1;
        } else {
            self.census.insts -= 1;
            self.census.removed_insts += 1;
        }
        self.ops[inst] = Op::Removed;
    }

    /// Removes the instruction if it is trivially dead, and then all that this leaves so. Tells `removing` of each.
    #[inline]
    pub fn remove_if_dead(&mut self, value: Value, mut removing: impl FnMut(&Function, Inst)) {
        if let Some(unused) = self.resolve(value).as_inst().filter(|&inst| self.use_count(inst) == 0) {
            self.remove_dead_from(unused, &mut removing);
        }
    }

    fn remove_dead_from(&mut self, first: Inst, removing: &mut impl FnMut(&Function, Inst)) {
        let mut suspects = smallvec::SmallVec::<[Inst; 8]>::new();
        suspects.push(first);
        while let Some(inst) = suspects.pop() {
            if self.is_trivially_dead(inst) {
                self.operands(inst).filter_map(Value::as_inst).for_each(|used| suspects.push(used));
                removing(self, inst);
                self.remove(inst);
            }
        }
    }

    /// Replaces the instruction, and removes what only it used.
    pub fn replace_and_prune(&mut self, inst: Inst, value: Value) {
        let operands = self.operand_list(inst);
        self.replace(inst, value);
        for operand in operands {
            self.remove_if_dead(operand, |_, _| {});
        }
    }

    /// Moves an instruction that is not a terminator. A phi needs the same predecessors in its new block.
    pub fn move_to(&mut self, inst: Inst, place: Place) {
        debug_assert!(!self.is_removed(inst) && !self.op(inst).is_terminator(), "{inst:?} cannot move");
        self.unlink(inst);
        let (block, previous) = self.locate(place);
        self.link(inst, block, previous.filter(|_| self.op(inst) != Op::Phi));
    }

    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: impl Into<Value>) {
        let (value, range) = (self.resolve(value.into()), self.operand_range(inst));
        let old = std::mem::replace(&mut self.operands[range][index], value);
        if !self.op(inst).is_debug() {
            self.count_use(old, -1);
            self.count_use(value, 1);
        }
        self.revision.insts += 1;
        self.log_inst("change", inst);
    }

    pub fn set_operands(&mut self, inst: Inst, operands: &[Value]) {
        if operands.len() == self.operand_count(inst) {
            operands.iter().enumerate().for_each(|(index, &value)| self.set_operand(inst, index, value));
        } else {
            self.release_operands(inst);
            self.append_operands(inst, operands);
            self.roomy_lists.remove(inst);
            self.revision.insts += 1;
            self.log_inst("change", inst);
        }
    }

    /// Turns the instruction into another of the same sort (phi, debug record, terminator with as many successors, or
    /// none of these). It keeps its id, place, name and users.
    pub fn rewrite(&mut self, inst: Inst, data: InstData, operands: &[Value]) {
        debug_assert_eq!(self.op(inst).is_debug(), data.op.is_debug());
        self.set_operands(inst, operands);
        self.ops[inst] = data.op;
        self.heads[inst].ty = data.ty;
        self.details[inst] =
            Details { payload: data.payload, notes: data.notes, location: data.location, name: self.inst_name(inst) };
        self.set_flags(inst, data.flags);
    }

    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.heads[inst].flags = flags;
        self.revision.insts += 1;
        self.log_inst("change", inst);
    }

    pub fn set_notes(&mut self, inst: Inst, notes: Notes) {
        self.details[inst].notes = notes;
        self.revision.insts += 1;
    }

    pub fn set_location(&mut self, inst: Inst, location: Option<Location>) {
        self.details[inst].location = location;
        self.revision.insts += 1;
    }

    /// Hands a name on, which leaves `from` without one.
    pub fn move_name(&mut self, from: Inst, to: Inst) {
        self.details[to].name = self.details[from].name.take();
    }

    pub fn retain_notes(&mut self, inst: Inst, keep: impl Fn(Meaning) -> bool) {
        let notes = self.pool.retain_notes(self.notes(inst), keep);
        if notes != self.notes(inst) {
            self.set_notes(inst, notes);
        }
    }

    /// Lets `kept` do the work of its twin `dropped` too, by promising only what both did.
    pub fn weaken_to(&mut self, kept: Inst, dropped: Inst) {
        let (ours, theirs) = (self.flags(kept), self.flags(dropped));
        let flags = ours - (Flags::PROMISES - theirs);
        if flags != ours {
            self.set_flags(kept, flags);
        }
        let notes = self.pool.merge_notes(self.notes(kept), self.notes(dropped));
        if notes != self.notes(kept) {
            self.set_notes(kept, notes);
        }
    }

    /// Drops what would be undefined behaviour if the instruction ran where it did not before.
    pub fn prepare_to_speculate(&mut self, inst: Inst) {
        self.retain_notes(inst, Meaning::survives_speculation);
        if !self.pool.target().has_poison && self.flags(inst).intersects(Flags::PROMISES) {
            self.set_flags(inst, self.flags(inst) - (Flags::PROMISES - Flags::IN_BOUNDS));
        }
    }

    /// Adds one operand in amortized constant time.
    pub(super) fn push_operand(&mut self, inst: Inst, value: Value) {
        let range = self.operand_range(inst);
        let len = range.len();
        if self.roomy_lists.insert(inst) || len == 0 || len.is_power_of_two() {
            let start = self.operands.len();
            self.operands.extend_from_within(range.clone());
            self.operands[range].fill(Value::UNSET);
            self.operands.resize(start + (len + 1).next_power_of_two(), Value::UNSET);
            self.heads[inst].start = start as u32;
        }
        self.heads[inst].len += 1;
        self.operands[self.heads[inst].start as usize + len] = Value::UNSET;
        self.set_operand(inst, len, value);
    }

    pub(super) fn swap_remove_operand(&mut self, inst: Inst, index: usize) {
        let range = self.operand_range(inst);
        self.count_use(self.operands[range.start + index], -1);
        self.operands[range.start + index] = self.operands[range.end - 1];
        self.operands[range.end - 1] = Value::UNSET;
        self.heads[inst].len -= 1;
        self.revision.insts += 1;
    }
}
