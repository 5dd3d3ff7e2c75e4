//! Renumbering: of instructions and blocks to close the gaps that tombstones leave, and of what is pooled.

use super::draft::renumber_columns;
use super::{BlockData, Function, Head, Links};
use crate::{Block, Column, Id, IdSet, Inst, InstData, Op, Renumbering, Tuning, Value};

impl Function {
    /// Compacts if a third of the ids are tombstones. Debug records do not count, so that they change no pass's choices.
    pub fn compact_if_sparse(&mut self, tuning: Tuning) {
        // Below this the columns fit the first cache either way.
        const WORTHWHILE: usize = 256;
        if self.census.removed_insts > (self.census.insts / 2).max(WORTHWHILE) {
            self.compact_with(tuning);
        }
    }

    /// Numbers the instructions densely in the order of `layout`. Blocks are numbered in that order too if most are
    /// tombstones; otherwise they keep their ids, so that analyses of the CFG stay fresh.
    pub fn compact(&mut self) {
        self.compact_with(Tuning::SERIAL);
    }

    /// Makes a parameter, which `set_params` must then put in its place.
    pub fn add_param(&mut self, data: InstData) -> Inst {
        debug_assert_eq!(data.op, Op::Param);
        let param = self.create(data, &[]);
        self.census.insts -= 1;
        param
    }

    /// Gives the function these parameters, and compacts it. Those that it loses must have no users.
    pub fn set_params(&mut self, params: &[Inst]) {
        let kept: IdSet<Inst> = params.iter().copied().collect();
        for lost in self.params().filter(|&param| !kept.contains(param)) {
            self.ops[lost] = Op::Removed;
        }
        self.revision.insts += 1;
        self.compact_after(params.to_vec(), Tuning::SERIAL);
    }

    fn compact_with(&mut self, tuning: Tuning) {
        self.compact_after(self.params().collect(), tuning);
    }

    fn compact_after(&mut self, params: Vec<Inst>, tuning: Tuning) {
        self.settle();
        let layout = self.layout();
        self.param_count = params.len();
        self.compact_insts(params, &layout, tuning);
        if self.census.removed_blocks > layout.len() && !layout.iter().any(|&block| self.is_address_taken(block)) {
            self.compact_blocks(&layout);
        }
        self.census.settled_at = self.revision;
    }

    fn compact_insts(&mut self, params: Vec<Inst>, layout: &[Block], tuning: Tuning) {
        let count = self.param_count + self.census.insts + self.census.debug_records;
        let mut order: Vec<Inst> = Vec::with_capacity(count);
        // Without room to spare, the next new instruction would copy every column.
        let room = count + count / 8;
        let mut links = Column::with_capacity(room);
        order.extend(params);
        links.grow(order.len(), Links { block: Block::ENTRY, previous: None, next: None });
        for &block in layout {
            let start = order.len();
            order.extend(self.insts_with_debug(block));
            self.blocks[block].link_run(block, start..order.len(), &mut links);
        }
        let gather_operands = || {
            let mut new_ids: Column<Inst, Value> = Column::filled(self.inst_bound(), Value::UNSET);
            order.iter().enumerate().for_each(|(index, &inst)| new_ids[inst] = Inst::new(index).into());
            let mut operands = Vec::with_capacity(room * 2);
            let move_operands = |&inst: &Inst| {
                let start = operands.len() as u32;
                operands
                    .extend(self.stored_operands(inst).iter().map(|&v| v.as_inst().map_or(v, |used| new_ids[used])));
                Head { start, ..self.heads[inst] }
            };
            let mut heads = Column::with_capacity(room);
            heads.values_mut().extend(order.iter().map(move_operands));
            (heads, operands)
        };
        let gather_rest =
            || (self.ops.gather(&order, room), self.details.gather(&order, room), self.use_counts.gather(&order, room));
        ((self.heads, self.operands), (self.ops, self.details, self.use_counts)) =
            tuning.join(count / 4, gather_operands, gather_rest);
        self.links = links;
        self.roomy_lists = IdSet::default();
        self.phi_orders = Vec::new();
        self.census.removed_insts = 0;
        self.revision.insts += 1;
    }

    fn compact_blocks(&mut self, layout: &[Block]) {
        let mut new_ids = Column::filled(self.block_bound(), Block::ENTRY);
        for (index, &block) in layout.iter().enumerate() {
            new_ids[block] = Block::new(index);
        }
        let constructs: Vec<_> = layout.iter().filter_map(|&block| Some((block, self.construct(block)?))).collect();
        let mut old = std::mem::take(&mut self.blocks);
        self.blocks = layout.iter().map(|&block| std::mem::take(&mut old[block])).collect();
        for data in self.blocks.values_mut() {
            data.predecessors.iter_mut().chain(&mut data.successors).for_each(|edge| edge.block = new_ids[edge.block]);
        }
        self.links.values_mut().iter_mut().for_each(|links| links.block = new_ids[links.block]);
        self.structure = Column::default();
        for (header, construct) in constructs {
            self.set_construct(new_ids[header], Some(construct.map_blocks(|block| new_ids[block])));
        }
        self.census.removed_blocks = 0;
        self.census.has_added_blocks = false;
        self.revision.cfg += 1;
    }

    /// Follows the pool that absorbed this function's fork.
    pub fn renumber_pooled(&mut self, moved: &Renumbering) {
        if moved.is_identity() {
            return;
        }
        self.settle();
        renumber_columns(moved, &mut self.heads, &mut self.details, &mut self.operands);
        for construct in self.structure.values_mut().iter_mut().filter_map(|structure| structure.construct.as_mut()) {
            *construct.control_mut() = moved.symbol(*construct.control_mut());
        }
        self.revision.insts += 1;
        self.census.settled_at = self.revision;
    }
}

impl BlockData {
    /// Makes a run of ids the block's list, and appends their links.
    #[inline]
    pub(super) fn link_run(&mut self, block: Block, run: std::ops::Range<usize>, links: &mut Column<Inst, Links>) {
        let within = |index: usize| run.contains(&index).then(|| Inst::new(index));
        (self.first, self.last) = (within(run.start), within(run.end.wrapping_sub(1)));
        let link = |index: usize| Links { block, previous: within(index.wrapping_sub(1)), next: within(index + 1) };
        links.values_mut().extend(run.clone().map(link));
    }
}
