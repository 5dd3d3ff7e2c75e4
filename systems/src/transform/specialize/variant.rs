//! One variant of an optimized function, made in a single walk.
//!
//! The walk copies the blocks that the constants leave alive, and never looks at the others. It folds only instructions
//! that get a new constant, drops the selections that are decided, and merges the blocks that these separated.

use super::resolve::Resolution;
use crate::Job;
use crate::analysis::Dominators;
use crate::edit::{switches, unreachable};
use crate::facts::Plain;
use crate::simplify::simplify;
use kernmill_engine::{
    Block, Column, Construct, Function, FunctionTraits, IdSet, Inst, InstData, Notes, Op, Place, Pool, Tuning, Type,
    Value, ValueKind, ids,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What passes may find in a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leftovers {
    Nothing,
    /// Constructs that are no longer needed.
    ControlFlow,
    /// A loop to unroll or an array to split, and so anything.
    Anything,
}

/// What is known of a function before any value is.
pub(crate) struct Template {
    /// The reachable blocks in reverse post-order.
    order: Vec<Block>,
    ranks: Column<Block, u32>,
    dominators: Dominators,
    /// The blocks of loops that ask to be unrolled.
    in_hinted_loop: IdSet<Block>,
    /// The targets of back edges.
    loop_headers: IdSet<Block>,
}

impl Template {
    /// `None` if the walk cannot make the function's variants. It needs each cycle to be entered at one block.
    pub fn new(function: &Function, tuning: Tuning) -> Option<Self> {
        if function.traits().contains(FunctionTraits::NO_OPTIMIZE) {
            return None;
        }
        let dominators = Dominators::new(function, tuning);
        let mut order = function.structural_order();
        order.retain(|&block| dominators.is_reachable(block));
        let mut ranks = Column::filled(function.block_bound(), u32::MAX);
        order.iter().zip(0..).for_each(|(&block, rank)| ranks[block] = rank);

        let (mut in_hinted_loop, mut loop_headers, mut hinted_until) = (IdSet::default(), IdSet::default(), None);
        for &block in &order {
            let sources = function.predecessors(block).iter().map(|edge| edge.block);
            for latch in sources.filter(|&source| dominators.is_reachable(source) && ranks[source] >= ranks[block]) {
                if !dominators.dominates(block, latch) {
                    return None;
                }
                loop_headers.insert(block);
                if function.loop_hints(block, [latch]).mentions_unrolling() {
                    hinted_until = hinted_until.max(Some(ranks[latch]));
                }
            }
            if Some(ranks[block]) <= hinted_until {
                in_hinted_loop.insert(block);
            }
        }
        Some(Self { order, ranks, dominators, in_hinted_loop, loop_headers })
    }

    /// `pool` is the variant's, which holds the constants of `resolution`.
    pub(super) fn instantiate(
        &self,
        original: &Function,
        pool: Pool,
        resolution: &Resolution,
        job: &mut Job,
    ) -> (Function, Leftovers) {
        let mut walk = Walk {
            template: self,
            original,
            resolution,
            variant: original.without_body(pool),
            values: Column::filled(original.inst_bound(), Value::UNSET),
            blocks: Column::filled(original.block_bound(), None),
            arrivals: Column::filled(original.block_bound(), SmallVec::new()),
            origins: Column::filled(1, Block::ENTRY),
            declared: Vec::new(),
            loop_phis: Vec::new(),
            addresses: FxHashMap::default(),
            operands: Vec::new(),
            leftovers: Leftovers::Nothing,
        };
        walk.variant.reserve(original.inst_count(), 2 * original.inst_count());
        original.params().for_each(|param| walk.values[param] = param.into());
        walk.copy_block(Block::ENTRY, Block::ENTRY);
        for &block in &self.order[1..] {
            if !walk.arrivals[block].is_empty() {
                let copy = walk.enter(block);
                walk.copy_block(block, copy);
            }
        }
        walk.finish(job)
    }
}

/// An edge that is taken.
#[derive(Clone, Copy)]
struct Arrival {
    /// Its index among the original target's predecessors.
    slot: u32,
    /// The source of a jump that is not made yet, since its target may be appended to that block instead.
    open_source: Option<Block>,
}

struct Walk<'a> {
    template: &'a Template,
    original: &'a Function,
    resolution: &'a Resolution,
    variant: Function,
    /// By the original's ids.
    values: Column<Inst, Value>,
    blocks: Column<Block, Option<Block>>,
    arrivals: Column<Block, SmallVec<[Arrival; 2]>>,
    /// For each block of the variant, the original that it starts with.
    origins: Column<Block, Block>,
    /// The original blocks that copied constructs name.
    declared: Vec<Block>,
    /// Each original with its copy.
    loop_phis: Vec<(Inst, Inst)>,
    /// The latest address with these constant operands.
    addresses: FxHashMap<(Type, SmallVec<[Value; 4]>), Inst>,
    operands: Vec<Value>,
    leftovers: Leftovers,
}

impl Walk<'_> {
    #[inline]
    fn value(&self, original: Value) -> Value {
        match original.kind() {
            ValueKind::Inst(inst) => self.values[inst],
            ValueKind::Const(constant) => self.resolution.of(constant).into(),
        }
    }

    fn block(&mut self, original: Block) -> Block {
        *self.blocks[original].get_or_insert_with(|| {
            let block = self.variant.add_block();
            self.origins.push(original);
            self.variant.set_block_name(block, self.original.block_name(original));
            block
        })
    }

    fn leave(&mut self, leftovers: Leftovers) {
        self.leftovers = self.leftovers.max(leftovers);
    }

    /// Gives the phis their values, and returns the block in which the copy goes on.
    fn enter(&mut self, block: Block) -> Block {
        let (original, mut arrivals) = (self.original, std::mem::take(&mut self.arrivals[block]));
        let is_header =
            self.template.loop_headers.contains(block) || original.construct(block).is_some_and(Construct::is_loop);
        let copy = match *arrivals {
            [Arrival { open_source: Some(source), .. }]
                if self.blocks[block].is_none() && !is_header && self.variant.construct(source).is_none() =>
            {
                source
            }
            _ => {
                // The edges that exist already come first among the predecessors.
                arrivals.sort_by_key(|arrival| arrival.open_source.is_some());
                let copy = self.block(block);
                for arrival in &arrivals {
                    let Some(source) = arrival.open_source else { continue };
                    let jump = original.terminator(original.predecessors(block)[arrival.slot as usize].block);
                    let data = InstData::new(Op::Jump, Type::VOID).located(original.location(jump));
                    self.variant.terminate(source, data, &[], &[copy]);
                }
                copy
            }
        };
        if self.template.loop_headers.contains(block) {
            self.open_loop_phis(block, copy, arrivals[0].slot as usize);
            self.arrivals[block] = arrivals;
            return copy;
        }
        for phi in original.phis(block) {
            self.gather_incoming(phi, &arrivals);
            self.values[phi] = match self.operands[..] {
                [first, ref rest @ ..] if rest.iter().all(|&value| value == first) => first,
                _ => self.copy_inst(phi, original.data(phi), copy).into(),
            };
        }
        copy
    }

    #[inline]
    fn gather_incoming(&mut self, phi: Inst, arrivals: &[Arrival]) {
        let incoming = self.original.settled_operands(phi);
        self.operands.clear();
        for arrival in arrivals {
            self.operands.push(self.value(incoming[arrival.slot as usize]));
        }
    }

    /// Until the back edges are there, these are opaque. Folding would otherwise take each for its first value.
    fn open_loop_phis(&mut self, header: Block, copy: Block, entry_slot: usize) {
        let original = self.original;
        for phi in original.phis(header) {
            let start = original.operand(phi, entry_slot);
            if self.value(start).is_const() && self.value(start) != start {
                self.note_new_constant(phi);
            }
            let made = self.variant.insert(Place::End(copy), InstData::new(Op::Opaque, original.ty(phi)), &[]);
            self.variant.set_name(made, original.inst_name(phi));
            self.values[phi] = made.into();
            self.loop_phis.push((phi, made));
        }
    }

    fn copy_block(&mut self, block: Block, copy: Block) {
        let original = self.original;
        for inst in original.insts_with_debug(block) {
            let data = original.data(inst);
            if data.op == Op::Phi {
                continue;
            }
            let mut has_new_constant = false;
            self.operands.clear();
            for &operand in original.settled_operands(inst) {
                let mut value = self.value(operand);
                // Only a debug record can name a value that was not copied.
                if value == Value::UNSET {
                    value = self.variant.pool.poison(original.type_of(operand)).into();
                }
                has_new_constant |= value != operand && value.is_const();
                self.operands.push(value);
            }
            if data.op.is_terminator() {
                return self.copy_terminator(block, copy, has_new_constant);
            }
            if has_new_constant && !data.op.is_debug() {
                self.note_new_constant(inst);
                if let Some(value) = simplify(&mut self.variant, data, &self.operands, &Plain) {
                    self.values[inst] = value;
                    continue;
                }
            }
            self.values[inst] = self.copy_inst(inst, data, copy).into();
        }
    }

    #[inline]
    fn copy_inst(&mut self, inst: Inst, data: InstData, copy: Block) -> Inst {
        // Blocks that were apart are now one, and would repeat these.
        let is_fixed_address = data.op == Op::AccessChain
            && data.notes == Notes::NONE
            && self.operands.iter().all(|operand| operand.is_const());
        let key = is_fixed_address.then(|| (data.ty, SmallVec::from_slice(&self.operands)));
        if let Some(&earlier) = key.as_ref().and_then(|key| self.addresses.get(key))
            && let home = self.variant.block_of(earlier)
            && (home == copy || self.template.dominators.dominates(self.origins[home], self.original.block_of(inst)))
            && self.variant.flags(earlier) == data.flags
        {
            return earlier;
        }
        let made = self.variant.insert(Place::End(copy), data, &self.operands);
        self.variant.set_name(made, self.original.inst_name(inst));
        self.addresses.extend(key.map(|key| (key, made)));
        made
    }

    fn note_new_constant(&mut self, inst: Inst) {
        let original = self.original;
        let is_local = |value| matches!(original.definition(value), Some((_, Op::Alloca)));
        let may_decide = match original.op(inst) {
            Op::AccessChain => is_local(original.operand(inst, 0)),
            Op::Phi | Op::ICmp(_) | Op::Binary(_) => self.template.in_hinted_loop.contains(original.block_of(inst)),
            _ => false,
        };
        if may_decide {
            self.leave(Leftovers::Anything);
        }
    }

    fn copy_terminator(&mut self, block: Block, copy: Block, has_new_constant: bool) {
        let (original, end) = (self.original, self.original.terminator(block));
        let (mut data, mut construct) = (original.data(end), original.construct(block));
        let mut edges = 0..original.successors(block).len();
        let taken = match data.op {
            Op::Branch | Op::Switch if has_new_constant => self.taken_edge(block),
            _ => None,
        };
        if let Some(taken) = taken {
            edges = taken..taken + 1;
            if data.op == Op::Switch && construct.is_some() {
                // Breaks may need it.
                self.operands.truncate(1);
                data.notes = Notes::NONE;
                self.leave(Leftovers::ControlFlow);
            } else {
                self.operands.clear();
                data = InstData::new(Op::Jump, Type::VOID).located(data.location);
                construct = construct.filter(|construct| construct.is_loop());
            }
        }
        if let Some(construct) = construct {
            self.declared.extend([Some(construct.merge()), construct.continue_target()].into_iter().flatten());
            let construct = construct.map_blocks(|target| self.block(target));
            self.variant.set_construct(copy, Some(construct));
        }

        let edges = &original.successors(block)[edges];
        let is_back = |target: Block| self.template.ranks[target] <= self.template.ranks[block];
        if let (Op::Jump, [edge]) = (data.op, edges)
            && !is_back(edge.block)
        {
            return self.arrivals[edge.block].push(Arrival { slot: edge.slot() as u32, open_source: Some(copy) });
        }
        let targets: SmallVec<[Block; 2]> = edges.iter().map(|edge| self.block(edge.block)).collect();
        self.variant.terminate(copy, data, &self.operands, &targets);
        for edge in edges {
            self.arrivals[edge.block].push(Arrival { slot: edge.slot() as u32, open_source: None });
        }
    }

    /// The edge that the block's branch now takes, if the others can simply go.
    fn taken_edge(&mut self, block: Block) -> Option<usize> {
        let original = self.original;
        let constant = self.operands[0].as_const()?;
        self.variant.pool.as_int(constant)?;
        let taken = match original.op(original.terminator(block)) {
            Op::Branch => usize::from(self.variant.pool.is_zero(constant)),
            _ => self.operands.iter().skip(1).position(|&case| case == constant.into()).map_or(0, |case| case + 1),
        };
        let is_bare_branch = |source: Block| {
            original.op(original.terminator(source)) == Op::Branch && original.construct(source).is_none()
        };
        let is_left_early = match original.construct(block) {
            Some(Construct::Selection { merge, .. }) if original.op(original.terminator(block)) == Op::Branch => {
                original.predecessors(merge).iter().any(|edge| is_bare_branch(edge.block))
            }
            _ => false,
        };
        let is_latch =
            original.successors(block).iter().any(|it| self.template.ranks[it.block] <= self.template.ranks[block]);
        if is_left_early || is_latch {
            self.leave(Leftovers::ControlFlow);
            return None;
        }
        Some(taken)
    }

    fn finish(mut self, job: &mut Job) -> (Function, Leftovers) {
        let (loop_phis, arrivals) = (std::mem::take(&mut self.loop_phis), std::mem::take(&mut self.arrivals));
        for &(phi, made) in &loop_phis {
            self.gather_incoming(phi, &arrivals[self.original.block_of(phi)]);
            self.variant.rewrite(made, self.original.data(phi), &self.operands);
        }
        let mut has_stubs = false;
        for original in std::mem::take(&mut self.declared) {
            let block = self.block(original);
            if self.variant.insts_with_debug(block).next().is_none() {
                self.variant.terminate(block, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
                has_stubs = true;
                if self.template.ranks[original] != u32::MAX {
                    self.leave(Leftovers::ControlFlow);
                }
            }
        }
        let Self { mut variant, leftovers, .. } = self;
        if has_stubs {
            unreachable::prune(&mut variant);
        }
        for (_, phi) in loop_phis {
            let mut inputs = variant.operands(phi).filter(|&input| input != phi.into());
            let only = inputs.next().filter(|&first| inputs.all(|input| input == first));
            drop(inputs);
            if let Some(only) = only {
                variant.replace(phi, only);
            }
        }
        for inst in ids::<Inst>(variant.inst_bound()).rev() {
            variant.remove_if_dead(inst.into(), |_, _| {});
        }
        switches::make_portable(&mut variant, job);
        variant.settle();
        variant.admit();
        (variant, leftovers)
    }
}
