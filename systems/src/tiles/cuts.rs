//! Where to cut.
//!
//! With the blocks in a row, an edge passes over the blocks between its ends, and a construct counts as an edge to its
//! merge block. If the same edges pass over two blocks, then the code from inside the one to inside the other has one
//! way in and one way on. Such blocks form a run, and runs nest. A run is cut into tiles from its start. Where the step
//! to its next block is too large for a tile, the runs inside that step are cut instead.

use super::order::Order;
use kernmill_engine::{Construct, Function, Op};
use std::ops::Range;

/// Passes on a tile do not know how deep it lies, so they need room below SPIR-V's limit of 1,023.
const MOST_DEPTH: i32 = 960;

/// The sizes that a tile may have, in instructions.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub least: usize,
    pub wanted: usize,
    pub most: usize,
}

impl Sizes {
    pub fn around(wanted: usize) -> Self {
        let wanted = wanted.max(1);
        Self { least: wanted.div_ceil(8), wanted, most: wanted.saturating_mul(3) }
    }
}

/// The code of one tile. It starts and ends inside a block, after the phis.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub positions: Range<usize>,
    pub first_rank: usize,
    pub last_rank: usize,
    pub weight: usize,
    /// Whether it may run more than once in a call.
    pub is_in_cycle: bool,
}

#[derive(Clone, Copy, Default)]
struct Site {
    /// The rank of the next block of its run.
    next: Option<u32>,
    may_cut: bool,
    is_in_cycle: bool,
}

/// How many of each end or begin to pass over a block.
#[derive(Clone, Copy, Default)]
struct Change {
    edges: i32,
    back_edges: i32,
    constructs: i32,
    bans: i32,
}

/// An edge that passes over the block at hand, or did so and is not yet on top.
struct OpenEdge {
    last_rank: usize,
    /// The last block for which this was the latest open edge, and how many were open there.
    seen: Option<(usize, i32)>,
}

/// In the order of the code.
pub(super) fn find_spans(function: &Function, order: &Order, sizes: Sizes) -> Vec<Span> {
    let Some(sites) = find_runs(function, order) else { return Vec::new() };
    let mut cutter = Cutter { function, order, sites: &sites, sizes, spans: Vec::new() };
    let mut rank = 0;
    while rank < sites.len() {
        if sites[rank].may_cut {
            rank = cutter.cut_run(rank);
        }
        rank += 1;
    }
    cutter.spans
}

/// Edges that opened before the latest open one can only close. So that edge and their number identify all of them.
fn find_runs(function: &Function, order: &Order) -> Option<Vec<Site>> {
    let count = order.blocks.len();
    let (mut sites, mut changes) = (vec![Site::default(); count], vec![Change::default(); count + 1]);
    let (mut open, mut now) = (vec![OpenEdge { last_rank: count, seen: None }], Change::default());
    for (rank, &block) in order.blocks.iter().enumerate() {
        if function.is_address_taken(block) {
            return None;
        }
        for edge in function.predecessors(block) {
            let latch = order.rank(edge.block);
            if latch >= rank {
                // The loop must stay whole if it is to be unrolled.
                let bans = i32::from(function.loop_hints(block, [edge.block]).mentions_unrolling());
                add_over(&mut changes, rank..latch + 1, Change { edges: 1, back_edges: 1, constructs: 0, bans });
                open.push(OpenEdge { last_rank: latch, seen: None });
            }
        }
        now.add(changes[rank], 1);
        if now.constructs > MOST_DEPTH {
            return None;
        }
        while open.pop_if(|edge| edge.last_rank < rank).is_some() {}

        // A loop's header declares it after its phis and before its branch, so nothing may come between those.
        let construct = function.construct(block);
        sites[rank].may_cut = now.bans == 0 && !construct.is_some_and(Construct::is_loop);
        sites[rank].is_in_cycle = now.back_edges > 0;
        if sites[rank].may_cut
            && let Some((previous, edges)) = open.last_mut()?.seen.replace((rank, now.edges))
            && edges == now.edges
        {
            sites[previous].next = Some(rank as u32);
        }

        let declared = construct.into_iter().flat_map(|it| [Some(it.merge()), it.continue_target()]).flatten();
        for target in declared.chain(function.successors(block).iter().map(|edge| edge.block)) {
            let target = order.rank(target);
            if target > rank + 1 {
                add_over(&mut changes, rank + 1..target, Change { edges: 1, ..Change::default() });
                open.push(OpenEdge { last_rank: target - 1, seen: None });
            }
        }
        let Some(construct) = construct else { continue };
        let merge = order.rank(construct.merge());
        if merge <= rank {
            return None;
        }
        add_over(&mut changes, rank + 1..merge, Change { constructs: 1, ..Change::default() });
        // No path may end in a continue construct, and passes on a tile would not know that.
        if let Some(target) = construct.continue_target() {
            let first = order.rank(target).clamp(rank + 1, merge);
            add_over(&mut changes, first..merge, Change { bans: 1, ..Change::default() });
        }
    }
    Some(sites)
}

fn add_over(changes: &mut [Change], ranks: Range<usize>, change: Change) {
    changes[ranks.start].add(change, 1);
    changes[ranks.end].add(change, -1);
}

impl Change {
    #[inline]
    fn add(&mut self, other: Self, sign: i32) {
        self.edges += sign * other.edges;
        self.back_edges += sign * other.back_edges;
        self.constructs += sign * other.constructs;
        self.bans += sign * other.bans;
    }
}

/// A place to cut, with the instructions from the start of its run.
#[derive(Clone, Copy)]
struct Point {
    rank: usize,
    position: usize,
    weight: usize,
}

struct Cutter<'a> {
    function: &'a Function,
    order: &'a Order,
    sites: &'a [Site],
    sizes: Sizes,
    spans: Vec<Span>,
}

impl Cutter<'_> {
    /// Returns the rank at which the run ends, or takes a step that is too large.
    fn cut_run(&mut self, mut rank: usize) -> usize {
        let (function, order) = (self.function, self.order);
        let longest_statement = (self.sizes.wanted / 64).max(2);
        let mut start = Point { rank, position: self.after_phis(rank), weight: 0 };
        let (mut end, mut weight) = (start, 0);
        loop {
            // Few values live past a store, since it ends a statement. A tail call must stay with its return.
            for position in end.position..order.start(rank + 1) - 1 {
                let op = function.op(order.insts[position]);
                weight += usize::from(!op.is_debug());
                let is_overdue = weight - end.weight > longest_statement;
                if op == Op::Store || (is_overdue && !matches!(op, Op::Call | Op::Cast(_) | Op::Debug(_))) {
                    end = Point { rank, position: position + 1, weight };
                    self.cut_if_full(&mut start, end);
                }
            }
            let Some(next) = self.sites[rank].next.map(|next| next as usize) else { break };
            let step = order.weight(rank + 1..next) + 1;
            if step > self.sizes.most {
                break;
            }
            (rank, weight) = (next, weight + step);
            end = Point { rank, position: self.after_phis(rank), weight };
            self.cut_if_full(&mut start, end);
        }

        let rest = end.weight - start.weight;
        if rest >= self.sizes.least {
            self.add_span(start, end);
        } else if let Some(last) = self.spans.last_mut().filter(|_| start.weight > 0) {
            (last.positions.end, last.last_rank, last.weight) = (end.position, end.rank, last.weight + rest);
        }
        rank
    }

    #[inline]
    fn cut_if_full(&mut self, start: &mut Point, end: Point) {
        if end.weight - start.weight >= self.sizes.wanted {
            self.add_span(std::mem::replace(start, end), end);
        }
    }

    fn add_span(&mut self, start: Point, end: Point) {
        self.spans.push(Span {
            positions: start.position..end.position,
            first_rank: start.rank,
            last_rank: end.rank,
            weight: end.weight - start.weight,
            is_in_cycle: self.sites[start.rank].is_in_cycle,
        });
    }

    /// And after the pad, if there is one.
    fn after_phis(&self, rank: usize) -> usize {
        let mut after = self.order.start(rank);
        for position in self.order.start(rank)..self.order.start(rank + 1) {
            match self.function.op(self.order.insts[position]) {
                Op::Phi | Op::LandingPad | Op::FuncletPad => after = position + 1,
                Op::Debug(_) => {}
                _ => break,
            }
        }
        after
    }
}
