//! Which blocks of a nest of loops are sure to run.

use crate::analysis::{Dominators, Loop, LoopLevels, Loops};
use crate::edit::preheaders::can_have_preheader;
use kernmill_engine::{Block, Column, Edge, Effects, Function, IdSet, Inst, Op, Scratch, Value};

pub(super) struct Nest<'a> {
    pub dominators: &'a Dominators,
    pub loops: &'a Loops,
    pub levels: LoopLevels<'a>,
    with_preheaders: IdSet<Loop>,
    /// The blocks that the first trip of their innermost loop is sure to reach.
    sure_blocks: IdSet<Block>,
    /// For each loop, the depth of the outermost one that is never entered without entering it too.
    sure_depths: Column<Loop, u32>,
    /// For each loop, the last block that every trip round it passes.
    last_common_blocks: Column<Loop, Option<Block>>,
    /// For each loop, the depth of the outermost one that enters it on every trip.
    unconditional_depths: Column<Loop, u32>,
}

impl<'a> Nest<'a> {
    pub fn new(function: &Function, dominators: &'a Dominators, loops: &'a Loops) -> Self {
        let mut nest = Self {
            dominators,
            loops,
            levels: LoopLevels::new(loops),
            with_preheaders: loops.all().filter(|&l| can_have_preheader(function, loops, l)).collect(),
            sure_blocks: IdSet::new(function.block_bound()),
            sure_depths: loops.all().map(|l| loops.depth(l) as u32).collect(),
            last_common_blocks: Column::with_capacity(loops.len()),
            unconditional_depths: Column::with_capacity(loops.len()),
        };
        for l in loops.all() {
            let mut latches = loops.latches(function, l);
            let first = latches.next();
            nest.last_common_blocks
                .push(latches.fold(first, |common, latch| dominators.tree().common_ancestor(common?, latch)));
            let outer = loops.parent(l).and_then(|parent| nest.unconditional_depth(parent, loops.header(l)));
            nest.unconditional_depths.push(outer.unwrap_or(loops.depth(l)) as u32);
        }
        let mut arrivals = Scratch::default();
        for l in loops.all().filter(|&l| loops.is_reducible(l)) {
            nest.follow_first_trip(function, l, &mut arrivals);
        }
        nest
    }

    /// Goes through the loop's own blocks in order, counting the edges that are under way. A block at which all of
    /// them arrive is sure to run. It stops where a path may leave, go round, or enter an inner loop that never ends.
    fn follow_first_trip(&mut self, function: &Function, l: Loop, arrivals: &mut Scratch<Block, usize>) {
        let (loops, mut under_way) = (self.loops, 1);
        arrivals.clear();
        arrivals.insert(loops.header(l), 1);
        for &block in loops.own_blocks(l) {
            let Some(arrived) = arrivals.get(block) else { continue };
            under_way -= arrived;
            if under_way == 0 {
                self.sure_blocks.insert(block);
            }
            if function.insts_with_debug(block).any(|inst| may_leave(function, inst)) {
                return;
            }
            let targets = self.first_trip_successors(function, l, block);
            for &Edge { block: target, .. } in targets {
                let home = loops.innermost(target);
                if home != Some(l) || target == loops.header(l) {
                    let inner = loops.headed_by(target).filter(|&inner| loops.parent(inner) == Some(l));
                    if let Some(inner) = inner.filter(|_| under_way == 0 && targets.len() == 1) {
                        self.sure_depths[inner] = self.sure_depths[l];
                    }
                    return;
                }
                arrivals.insert(target, arrivals.get(target).unwrap_or(0) + 1);
                under_way += 1;
            }
        }
    }

    /// Only one, if the block compares constants with what the header's phis start as.
    fn first_trip_successors<'f>(&self, function: &'f Function, l: Loop, block: Block) -> &'f [Edge] {
        const MOST_ENTRIES: usize = 8;
        let (header, successors) = (self.loops.header(l), function.successors(block));
        let first_value = |value: Value| match function.definition(value) {
            Some((phi, Op::Phi)) if function.block_of(phi) == header && function.operand_count(phi) <= MOST_ENTRIES => {
                let entries = function.predecessors(header).iter().zip(function.operands(phi));
                let mut starts =
                    entries.filter(|(edge, _)| !self.loops.contains(l, edge.block)).map(|(_, start)| start);
                function.pool.as_int(starts.next().filter(|&first| starts.all(|start| start == first))?)
            }
            _ => function.pool.as_int(value),
        };
        let end = function.terminator(block);
        let condition = (function.op(end) == Op::Branch).then(|| function.operand(end, 0));
        let outcome = condition.and_then(|condition| match function.definition(condition) {
            Some((test, Op::ICmp(predicate))) => {
                Some(predicate.holds(first_value(function.operand(test, 0))?, first_value(function.operand(test, 1))?))
            }
            _ => first_value(condition).map(|truth| truth.is_one()),
        });
        outcome.map_or(successors, |holds| std::slice::from_ref(&successors[usize::from(!holds)]))
    }

    /// The depth of the outermost loop that is never entered without reaching the start of the block.
    pub fn sure_depth(&self, block: Block) -> Option<usize> {
        let l = self.loops.innermost(block).filter(|_| self.sure_blocks.contains(block))?;
        Some(self.sure_depths[l] as usize)
    }

    /// The depth of the outermost loop, from `home` outward, that runs the block on every trip that goes round.
    pub fn unconditional_depth(&self, home: Loop, block: Block) -> Option<usize> {
        let last = self.last_common_blocks[home]?;
        self.dominators.dominates(block, last).then(|| self.unconditional_depths[home] as usize)
    }

    /// The loops around `home`, from that depth inwards, that code can leave. Only a few that it cannot are passed over.
    pub fn choices(&self, home: Loop, depth: usize) -> impl Iterator<Item = Loop> + '_ {
        const MOST_TRIES: usize = 4;
        let around =
            (depth..=self.loops.depth(home)).take(MOST_TRIES).map(move |depth| self.levels.ancestor(home, depth));
        around.filter(|&l| self.can_leave(l))
    }

    /// Whether code can go just before the loop.
    pub fn can_leave(&self, l: Loop) -> bool {
        self.with_preheaders.contains(l)
    }
}

/// Whether control may stop at the instruction, or go on somewhere that the graph does not show.
#[inline]
pub(super) fn may_leave(function: &Function, inst: Inst) -> bool {
    match function.op(inst) {
        Op::Call | Op::Invoke | Op::Opaque | Op::Store | Op::Intrinsic(_) => {
            function.effects(inst).intersects(Effects::MAY_LEAVE)
        }
        op => op == Op::OpaqueTerminator,
    }
}
