//! Writing out a loop's iterations one after another.
//!
//! Only the blocks that an iteration reaches are copied, and instructions and branches are folded on the way. The
//! header stays, empty, as the way in, so whatever named it is still right.
//!
//! In structured code, the breaks and continues that folding leaves need constructs to leave. Breaks get a loop that
//! runs once, around all iterations. An iteration with a continue gets a switch around it that has only a default,
//! which `make_portable` later gives another form.

use super::region::Region;
use crate::analysis::scev::CountedExit;
use crate::edit::ssa::SsaUpdater;
use crate::edit::switches::head_switch;
use crate::facts::{Plain, edge_for_constant};
use crate::simplify::simplify;
use kernmill_engine::{
    Block, Const, Construct, Edge, Function, Inst, InstData, Meaning, Meter, Notes, Op, PhiValues, Place, Scratch,
    Type, Value,
};
use smallvec::SmallVec;

/// The block that a copy was made from, and the one edge that it kept if its branch was folded.
#[derive(Clone, Copy)]
struct Origin {
    block: Block,
    taken: Option<usize>,
}

/// The tables that serve one loop after another.
#[derive(Default)]
pub struct Copier {
    /// Each block's index in its region.
    positions: Scratch<Block, usize>,
    /// What each instruction is in the latest iteration that reached it.
    values: Scratch<Inst, Value>,
    /// Each block's copy in the current iteration. That of the header is where the next iteration starts.
    copies: Scratch<Block, Block>,
    origins: Scratch<Block, Origin>,
    updater: SsaUpdater,
    meter: Meter,
}

/// The state of unrolling one loop.
struct Unrolling<'a> {
    function: &'a mut Function,
    tables: &'a mut Copier,
    region: &'a Region,
    counted: CountedExit,
    /// The header's own phis, from the last. Those that merge several entries to the loop are added beside them.
    header_phis: SmallVec<[Inst; 8]>,
    /// The values that are used after the loop.
    escaping: &'a [Inst],
    /// Each copied block that leaves the loop, with its copies of those values.
    exit_values: Vec<(Block, PhiValues)>,
    /// Every new block, each after its forward predecessors.
    made: Vec<Block>,
    /// Whether a break needs a construct around all iterations.
    has_break: bool,
    iteration: Iteration,
}

#[derive(Default)]
struct Iteration {
    number: u64,
    /// The merge block of each copied construct around the current block.
    open: Vec<Block>,
    /// The phis of inner loops' headers, each with what stands in for its copy.
    cyclic_phis: Vec<(Inst, Inst)>,
    has_continue: bool,
    breaks_before_continue_target: bool,
}

impl Copier {
    pub fn new(meter: &Meter) -> Self {
        let mut copier = Self { meter: meter.fork(), ..Self::default() };
        *copier.updater.meter() = meter.fork();
        copier
    }

    /// Values may escape only if all exits lead to one block. Blocks may be left that nothing reaches.
    pub fn unroll(&mut self, function: &mut Function, region: &Region, counted: CountedExit, escaping: &[Inst]) {
        debug_assert!(escaping.is_empty() || region.only_target().is_some());
        self.positions.clear();
        self.values.clear();
        for (position, &block) in region.blocks.iter().enumerate() {
            self.positions.insert(block, position);
        }
        let exit_block = region.exits.first().map(|exit| function.successor(exit.from, exit.index as usize));
        let mut unrolling = Unrolling {
            header_phis: phis_from_last(function, region.header()),
            function,
            tables: self,
            region,
            counted,
            escaping,
            exit_values: Vec::new(),
            made: Vec::new(),
            has_break: false,
            iteration: Iteration::default(),
        };
        let first = unrolling.copy_iterations();
        unrolling.replace_original(first);
        if let Some(exit_block) = exit_block {
            unrolling.repair_escaping(exit_block);
        }
        unrolling.merge_chains();
    }
}

/// New phis go before the others, so this is the order in which to copy them.
fn phis_from_last(function: &Function, block: Block) -> SmallVec<[Inst; 8]> {
    let mut phis: SmallVec<[Inst; 8]> = function.phis(block).collect();
    phis.reverse();
    phis
}

impl Unrolling<'_> {
    fn is_inside(&self, block: Block) -> bool {
        self.tables.positions.contains(block)
    }

    fn mapped(&self, value: Value) -> Value {
        value.as_inst().and_then(|inst| self.tables.values.get(inst)).map_or(value, |it| self.function.resolve(it))
    }

    /// Gives the uses after the loop the value of whichever copy was left.
    fn repair_escaping(&mut self, exit_block: Block) {
        let (function, updater) = (&mut *self.function, &mut self.tables.updater);
        for (index, &inst) in self.escaping.iter().enumerate() {
            updater.reset(function.ty(inst));
            for (copy, values) in &self.exit_values {
                updater.define(*copy, function.resolve(values[index]));
            }
            let value = updater.value_at_start(function, exit_block);
            function.replace_uses(inst, value);
        }
    }

    /// Gives the header's phis their values for the first iteration. Where entries differ, that is a new phi.
    fn enter_loop(&mut self) {
        let header = self.region.header();
        let edges = self.function.predecessors(header);
        let is_entry: SmallVec<[bool; 4]> = edges.iter().map(|edge| !self.is_inside(edge.block)).collect();
        let first_entry = is_entry.iter().position(|&is_entry| is_entry).expect("a loop has an entry");
        for phi in self.header_phis.clone() {
            // Back edges are about to go, so until then any entry's value will do for them.
            let operand = |slot: usize| self.function.operand(phi, if is_entry[slot] { slot } else { first_entry });
            let operands: PhiValues = (0..is_entry.len()).map(operand).collect();
            let value = self.copy_phi(phi, header, &operands);
            self.tables.values.insert(phi, value);
        }
    }

    /// Returns the block where the first iteration starts.
    fn copy_iterations(&mut self) -> Block {
        let header = self.region.header();
        self.enter_loop();
        let first = self.function.add_block();
        let mut entry = first;
        for number in 0..=self.counted.count {
            self.iteration = Iteration { number, ..Iteration::default() };
            self.copy_iteration(entry);
            let Some(next) = self.tables.copies.get(header) else { return first };
            entry = next;
            if number < self.counted.count {
                self.copy_phis(&self.header_phis.clone(), entry);
            }
        }
        self.end_unreachably(entry);
        first
    }

    /// `entry` holds the iteration's phis, and heads the switch around it if it needs one.
    fn copy_iteration(&mut self, entry: Block) {
        let (header, start) = (self.region.header(), self.function.add_block());
        self.tables.copies.clear();
        self.function.jump(entry, start, &[]);
        self.made.push(entry);
        self.copy_body(header, start);
        for (position, &block) in self.region.blocks.iter().enumerate().skip(1) {
            self.iteration.open.pop_if(|merge| *merge == block);
            let Some(copy) = self.tables.copies.get(block) else { continue };
            if self.function.predecessors(copy).is_empty() {
                self.end_unreachably(copy);
                continue;
            }
            let closes_cycle = |source| self.tables.positions.get(source).is_some_and(|from| from >= position);
            if self.function.predecessors(block).iter().any(|edge| closes_cycle(edge.block)) {
                self.begin_cyclic_phis(block, copy);
            } else {
                self.copy_phis(&phis_from_last(self.function, block), copy);
            }
            self.copy_body(block, copy);
        }
        self.tables.meter.count(self.region.blocks.len());
        self.finish_cyclic_phis();
        let continue_target = self.region.construct.and_then(Construct::continue_target);
        if let Some(end) = continue_target.and_then(|target| self.tables.copies.get(target))
            && self.iteration.has_continue
        {
            head_switch(self.function, entry, end);
            self.has_break |= self.iteration.breaks_before_continue_target;
        }
    }

    fn end_unreachably(&mut self, block: Block) {
        self.function.terminate(block, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
    }

    /// What the phi gets on each edge into the copy of its block.
    fn incoming(&self, phi: Inst, copy: Block) -> PhiValues {
        let on_edge = |edge: &Edge| {
            let origin = self.tables.origins.get(edge.block).expect("only copies lead to a copy");
            let slot = self.function.successors(origin.block)[origin.taken.unwrap_or(edge.slot())].slot();
            self.mapped(self.function.operand(phi, slot))
        };
        self.function.predecessors(copy).iter().map(on_edge).collect()
    }

    /// The header's phis may name each other, so all are read before any changes.
    fn copy_phis(&mut self, phis: &[Inst], copy: Block) {
        let read: SmallVec<[PhiValues; 4]> = phis.iter().map(|&phi| self.incoming(phi, copy)).collect();
        for (&phi, operands) in phis.iter().zip(&read) {
            let value = self.copy_phi(phi, copy, operands);
            self.tables.values.insert(phi, value);
        }
    }

    /// The one value that the operands have, or else a new phi.
    fn copy_phi(&mut self, phi: Inst, copy: Block, operands: &[Value]) -> Value {
        self.tables.meter.count(operands.len());
        let first = operands[0];
        if operands.iter().all(|&other| other == first) {
            return first;
        }
        self.add_phi_like(phi, copy, operands)
    }

    /// A phi that lacks its back edge would mislead folding, so something opaque stands in for it.
    fn begin_cyclic_phis(&mut self, block: Block, copy: Block) {
        for phi in phis_from_last(self.function, block) {
            let stand_in =
                self.function.insert(Place::End(copy), InstData::new(Op::Opaque, self.function.ty(phi)), &[]);
            self.tables.values.insert(phi, stand_in.into());
            self.iteration.cyclic_phis.push((phi, stand_in));
        }
    }

    fn finish_cyclic_phis(&mut self) {
        for (phi, stand_in) in std::mem::take(&mut self.iteration.cyclic_phis) {
            let copy = self.function.block_of(stand_in);
            let new = self.add_phi_like(phi, copy, &self.incoming(phi, copy));
            self.function.replace(stand_in, new);
        }
    }

    fn add_phi_like(&mut self, phi: Inst, block: Block, operands: &[Value]) -> Value {
        let new = self.function.add_phi(block, self.function.ty(phi), operands);
        self.function.rewrite(new, self.function.data(phi), operands);
        new.into()
    }

    /// Copies what follows the phis.
    fn copy_body(&mut self, block: Block, copy: Block) {
        self.made.push(copy);
        let mut cursor = self.function.cursor(block);
        while let Some(inst) = cursor.next_with_debug(self.function) {
            let mut data = self.function.data(inst);
            if data.op == Op::Phi {
                continue;
            }
            self.tables.meter.count(usize::from(!data.op.is_debug()));
            if data.notes != Notes::NONE {
                // A scope that begins in the loop holds within one iteration only.
                let is_scope = |meaning| matches!(meaning, Meaning::InScopes(_) | Meaning::OutsideScopes(_));
                data.notes = self.function.pool.retain_notes(data.notes, |meaning| !is_scope(meaning));
            }
            let operands: SmallVec<[Value; 4]> = self.function.operands(inst).map(|value| self.mapped(value)).collect();
            let value = if data.op.is_terminator() {
                self.copy_terminator(block, copy, data, operands).into()
            } else {
                simplify(self.function, data, &operands, &Plain)
                    .unwrap_or_else(|| self.function.insert(Place::End(copy), data, &operands).into())
            };
            self.tables.values.insert(inst, value);
        }
    }

    fn copy_terminator(
        &mut self,
        block: Block,
        copy: Block,
        mut data: InstData,
        mut operands: SmallVec<[Value; 4]>,
    ) -> Inst {
        let header = self.region.header();
        if let Some(condition) = self.counted_condition(block) {
            operands[0] = condition.into();
        }
        let taken = operands
            .first()
            .and_then(|&tested| edge_for_constant(self.function, block, tested))
            .filter(|_| self.may_fold(block));
        let mut construct = self.function.construct(block).filter(|_| block != header);
        let repeats = self.function.successors(block).iter().any(|edge| edge.block == header);
        data.notes = self.function.pool.retain_notes(data.notes, |meaning| match meaning {
            Meaning::Loop(_) => !repeats,
            _ => taken.is_none(),
        });
        match (taken, construct) {
            (None, _) => {}
            (Some(_), Some(_)) if data.op == Op::Switch => operands.truncate(1),
            (Some(_), _) => {
                construct = construct.filter(|construct| construct.is_loop());
                data = InstData { notes: data.notes, ..InstData::new(Op::Jump, Type::VOID).located(data.location) };
                operands.clear();
            }
        }
        if let Some(construct) = construct {
            self.iteration.open.push(construct.merge());
            let copied = construct.map_blocks(|target| if target == block { copy } else { self.copy_of(target) });
            self.function.set_construct(copy, Some(copied));
        }
        let edges = taken.map_or(0..self.function.successors(block).len(), |index| index..index + 1);
        let targets: SmallVec<[Block; 2]> = edges.clone().map(|index| self.follow(block, index, data.op)).collect();
        let terminator = self.function.terminate(copy, data, &operands, &targets);
        self.tables.values.insert(self.function.terminator(block), terminator.into());
        self.tables.origins.insert(copy, Origin { block, taken });
        let mut leaves_loop = false;
        for (new_index, index) in edges.enumerate() {
            if !self.is_inside(self.function.successor(block, index)) {
                let values: PhiValues =
                    self.function.phi_values(block, index).iter().map(|&it| self.mapped(it)).collect();
                self.function.set_phi_values(copy, new_index, &values);
                leaves_loop = true;
            }
        }
        if leaves_loop {
            self.exit_values.push((copy, self.escaping.iter().map(|&inst| self.mapped(inst.into())).collect()));
        }
        terminator
    }

    /// What the count says of the block's branch in this iteration, where folding might not find it.
    fn counted_condition(&self, block: Block) -> Option<Const> {
        let CountedExit { exit, count, is_exact } = self.counted;
        let leaves = self.iteration.number == count;
        let is_known = exit.from == block
            && self.function.op(self.function.terminator(block)) == Op::Branch
            && (leaves || is_exact);
        is_known.then(|| Const::of_bool(leaves == (exit.index == 0)))
    }

    /// An inner construct keeps its back edge, and a selection stays if an unmerged branch needs it to leave.
    fn may_fold(&self, block: Block) -> bool {
        let function = &*self.function;
        let op_of = |block| function.op(function.terminator(block));
        let closes_inner_loop = |target: Block| {
            let is_earlier = self.tables.positions.get(target) <= self.tables.positions.get(block);
            target != self.region.header()
                && self.is_inside(target)
                && is_earlier
                && function.construct(target).is_some()
        };
        match function.construct(block) {
            _ if function.successors(block).iter().any(|edge| closes_inner_loop(edge.block)) => false,
            Some(Construct::Selection { merge, .. }) if op_of(block) == Op::Branch => {
                function.predecessors(merge).iter().all(|edge| edge.block == block || op_of(edge.block) == Op::Jump)
            }
            _ => true,
        }
    }

    fn copy_of(&mut self, block: Block) -> Block {
        self.tables.copies.get(block).unwrap_or_else(|| {
            let copy = self.function.add_block();
            self.tables.copies.insert(block, copy);
            copy
        })
    }

    /// Where the copy of an edge leads. Notes what constructs it will need.
    fn follow(&mut self, block: Block, index: usize, op: Op) -> Block {
        let target = self.function.successor(block, index);
        let continue_target = self.region.construct.and_then(Construct::continue_target);
        let is_in_line = op == Op::Jump && self.iteration.open.is_empty();
        if self.is_inside(target) {
            self.iteration.has_continue |=
                !is_in_line && continue_target == Some(target) && target != self.region.header();
            return self.copy_of(target);
        }
        if let Some(continue_target) = continue_target {
            let position = |block| self.tables.positions.get(block);
            self.iteration.breaks_before_continue_target |= position(block) < position(continue_target);
            self.has_break |= !is_in_line;
        }
        target
    }

    /// Removes the loop, and lets its header lead to the copies.
    fn replace_original(&mut self, first: Block) {
        let (function, header) = (&mut *self.function, self.region.header());
        let location = function.location(function.terminator(header));
        let merge = function.construct(header).map(Construct::merge);
        self.region.blocks.iter().for_each(|&block| function.set_construct(block, None));
        function.remove_terminator(header);
        self.region.blocks[1..].iter().for_each(|&block| function.remove_block(block));
        // The phis that were made for the first iteration have no copies, and stay.
        let mut cursor = function.cursor(header);
        while let Some(inst) = cursor.next_with_debug(function) {
            if self.tables.values.contains(inst) {
                function.remove(inst);
            }
        }
        let jump = function.jump(header, first, &[]);
        function.set_location(jump, location);
        if let Some(merge) = merge.filter(|_| self.has_break) {
            let stub = self.function.add_block();
            self.end_unreachably(stub);
            self.function.set_construct(header, Some(Construct::plain_loop(merge, stub)));
        }
    }

    fn merge_chains(&mut self) {
        let function = &mut *self.function;
        for &block in &self.made {
            let &[edge] = function.predecessors(block) else { continue };
            let is_free = function.construct(edge.block).is_none()
                && !function.is_construct_target(block)
                && !function.construct(block).is_some_and(Construct::is_loop)
                && !function.has_phis(block);
            if is_free && function.op(function.terminator(edge.block)) == Op::Jump {
                function.merge_into_predecessor(block);
            }
        }
    }
}
