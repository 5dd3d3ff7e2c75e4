//! Where lanes that a divergent branch has parted meet again.
//!
//! Each successor of the branch gets a label, and labels flow forward until one is left. A block that two labels reach is
//! a join, and starts a label of its own. All that a block dominates has its label, so a label goes from a block straight
//! to that block's dominance frontier, and nested code costs nothing.
//!
//! A search stays in one trip of one loop. If one label goes round and another leaves, lanes leave on different trips.
//! The loop is then itself a divergent branch in the loop around it, with its exits as successors.

use crate::analysis::{Dominators, Frontiers, Loop, Loops};
use kernmill_engine::{Block, Buckets, Function, Meter, Scratch};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy, Debug)]
pub(super) enum Finding {
    Join(Block),
    DivergentExit(Loop),
    /// Lanes are at different places in an irreducible cycle.
    Unordered(Loop),
}

/// The lanes that came the same way. Successors count from 0, and joins go on from there.
type Label = u32;

pub(super) struct Joins<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    loops: &'a Loops,
    /// Built for the first divergent branch.
    index: Option<Index<'a>>,
    labels: Scratch<Block, Label>,
    /// The ranks of the labelled blocks that have not passed their label on.
    open: BinaryHeap<Reverse<usize>>,
    frontier: Vec<Block>,
}

struct Index<'a> {
    frontiers: Frontiers<'a>,
    /// For each loop, the sorted places of its exits' sources in the dominator tree's preorder.
    exit_sources: Buckets<Loop, usize>,
}

/// One search.
struct Trip {
    within: Option<Loop>,
    /// The block that parted the lanes.
    origin: Block,
    next_label: Label,
    going_round: Option<Label>,
    leaving: Option<Label>,
    several_leave: bool,
}

impl Trip {
    fn new_label(&mut self) -> Label {
        self.next_label += 1;
        self.next_label - 1
    }

    fn leave(&mut self, label: Label) {
        self.several_leave |= *self.leaving.get_or_insert(label) != label;
    }
}

impl<'a> Joins<'a> {
    pub fn new(function: &'a Function, dominators: &'a Dominators, loops: &'a Loops) -> Self {
        let (labels, open, frontier) = Default::default();
        Self { function, dominators, loops, index: None, labels, open, frontier }
    }

    pub fn of_branch(&mut self, block: Block, meter: &mut Meter, findings: &mut Vec<Finding>) {
        let mut targets: Vec<Block> = self.function.successors(block).iter().map(|edge| edge.block).collect();
        targets.sort_unstable();
        targets.dedup();
        if targets.len() > 1 && self.dominators.is_reachable(block) {
            self.search(self.loops.innermost(block), block, &targets, meter, findings);
        }
    }

    pub fn of_loop(&mut self, l: Loop, meter: &mut Meter, findings: &mut Vec<Finding>) {
        // In a cycle with no one header, the lanes that left may come back while others are still there.
        if let Some(cycle) = self.loops.parent(l).and_then(|parent| self.irreducible_nest(parent, meter)) {
            let is_reducible = self.loops.is_reducible(l);
            findings.push(if is_reducible { Finding::Join(self.loops.header(l)) } else { Finding::Unordered(cycle) });
        }
        let Some(exits) = self.loops.exits(l) else { return meter.exhaust() };
        let targets: Vec<Block> = exits.iter().map(|exit| exit.to).collect();
        self.search(self.loops.parent(l), self.loops.header(l), &targets, meter, findings);
    }

    fn search(
        &mut self,
        within: Option<Loop>,
        origin: Block,
        targets: &[Block],
        meter: &mut Meter,
        findings: &mut Vec<Finding>,
    ) {
        if !meter.spend(targets.len()) {
            return;
        }
        let mut trip = Trip { within, origin, next_label: 0, going_round: None, leaving: None, several_leave: false };
        self.labels.clear();
        self.open.clear();
        for &target in targets {
            let label = trip.new_label();
            self.arrive(&mut trip, target, label, meter, findings);
        }
        while let Some(Reverse(rank)) = self.open.pop() {
            let is_reconverged = self.open.is_empty() && trip.going_round.is_none() && trip.leaving.is_none();
            if is_reconverged || !meter.spend(1) {
                return;
            }
            self.pass_on(&mut trip, self.dominators.order()[rank], meter, findings);
        }
        if let Some(l) = within
            && trip.leaving.is_some()
            && (trip.several_leave || trip.leaving != trip.going_round)
        {
            findings.push(Finding::DivergentExit(l));
        }
    }

    fn arrive(&mut self, trip: &mut Trip, target: Block, label: Label, meter: &mut Meter, findings: &mut Vec<Finding>) {
        let loops = self.loops;
        if let Some(l) = trip.within {
            if !loops.contains(l, target) {
                return trip.leave(label);
            }
            if target == loops.header(l) {
                if *trip.going_round.get_or_insert(label) != label {
                    trip.going_round = Some(trip.new_label());
                    findings.push(self.join(trip, target, meter));
                }
                return;
            }
        }
        // An inner cycle counts as one block, its header, wherever it is entered.
        let inner = self.cycle_entered(trip, target, meter);
        let block = inner.map_or(target, |inner| loops.header(inner));
        match self.labels.get(block) {
            None => {
                self.labels.insert(block, label);
                self.open.push(Reverse(self.dominators.rank(block)));
            }
            Some(other) if other != label => {
                self.labels.insert(block, trip.new_label());
                findings.push(self.join(trip, block, meter));
                findings.extend(inner.filter(|&inner| !loops.is_reducible(inner)).map(Finding::Unordered));
            }
            Some(_) => {}
        }
    }

    /// Where a cycle has no one header, only what the branch dominates is sure to be reached in the same trip.
    fn join(&self, trip: &Trip, block: Block, meter: &mut Meter) -> Finding {
        let within = trip.within.filter(|_| !self.dominators.strictly_dominates(trip.origin, block));
        within.and_then(|l| self.irreducible_nest(l, meter)).map_or(Finding::Join(block), Finding::Unordered)
    }

    /// The outermost of the irreducible cycles that follow one another from this one outwards.
    fn irreducible_nest(&self, l: Loop, meter: &mut Meter) -> Option<Loop> {
        self.loops.enclosing(l).take_while(|&l| !self.loops.is_reducible(l) && meter.spend(1)).last()
    }

    /// The outermost loop around the block that the trip's own loop holds.
    fn cycle_entered(&self, trip: &Trip, block: Block, meter: &mut Meter) -> Option<Loop> {
        let around = self.loops.enclosing(self.loops.innermost(block)?);
        around.take_while(|&l| Some(l) != trip.within && meter.spend(1)).last()
    }

    fn pass_on(&mut self, trip: &mut Trip, block: Block, meter: &mut Meter, findings: &mut Vec<Finding>) {
        let (function, dominators, loops) = (self.function, self.dominators, self.loops);
        let Some(label) = self.labels.get(block) else { return };
        let mut frontier = std::mem::take(&mut self.frontier);
        if let Some(cycle) = loops.headed_by(block).filter(|&cycle| !loops.is_reducible(cycle)) {
            match loops.exits(cycle) {
                Some(exits) => frontier.extend(exits.iter().map(|exit| exit.to)),
                None => meter.exhaust(),
            }
        } else {
            let index = self.index.get_or_insert_with(|| Index::new(function, dominators, loops, meter));
            index.frontiers.of(block, |target| frontier.push(target));
            frontier.retain(|&target| target != block);
            if let Some(l) = trip.within {
                let (sources, below) = (index.exit_sources.of(l), dominators.tree().subtree(block));
                let first = sources.partition_point(|&source| source < below.start);
                if loops.exits(l).is_none() || sources.get(first).is_some_and(|source| below.contains(source)) {
                    trip.leave(label);
                }
            }
        }
        meter.count(frontier.len());
        for target in frontier.drain(..) {
            self.arrive(trip, target, label, meter, findings);
        }
        self.frontier = frontier;
    }
}

impl<'a> Index<'a> {
    fn new(function: &Function, dominators: &'a Dominators, loops: &Loops, meter: &Meter) -> Self {
        let mut sources = Vec::new();
        for l in loops.all() {
            let exits = loops.exits(l).unwrap_or_default();
            sources.extend(exits.iter().map(|exit| (l, dominators.tree().subtree(exit.from).start)));
        }
        sources.sort_unstable();
        let exit_sources = Buckets::group(loops.len(), sources.iter().copied());
        Self { frontiers: Frontiers::new(function, dominators, meter), exit_sources }
    }
}
