//! The fixed point. Acyclic code is visited once, and each cycle is swept until nothing in it is touched.
//!
//! A change touches only nodes of higher rank, the phis at the head of a cycle excepted. So every sweep leaves exactly
//! what a visit to all nodes with an empty table would, and a class is always led by its lowest member.

use super::classes::{Class, Classes};
use super::evaluate::Outcome;
use super::memory::Memory;
use super::numbers::{Node, Numbers};
use super::order::{EdgeId, Rank};
use super::touched::{Followers, Touched};
use crate::Job;
use crate::simplify::{Memo, UnchangedDepth};
use kernmill_engine::{Block, Edge, Function, Id, IdSet, Inst, Meter, Op, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How many more full visits a cycle may cost, after its first, before its optimistic solution is given up.
const MOST_VISITS: usize = 16;

/// How often a phi at the head of a cycle may change its number before it counts as equal to nothing.
const MOST_CHANGES: u8 = 12;

pub(super) struct Solver<'a> {
    pub function: &'a mut Function,
    pub numbers: Numbers<'a>,
    pub classes: Classes,
    pub memory: Memory<'a>,
    /// Blocks and edges only ever become live.
    pub live_blocks: IdSet<Block>,
    pub live_edges: IdSet<EdgeId>,
    /// The blocks that an edge closing a cycle leads to.
    pub cycle_heads: IdSet<Block>,
    /// The phis that are no longer assumed to equal anything.
    pub pinned: IdSet<Inst>,
    /// The numbers of the operands of the node that is being evaluated.
    pub operands: Vec<Value>,
    pub memo: &'a Memo,
    /// Of the node that is being evaluated.
    pub unchanged_depth: UnchangedDepth,
    pub meter: Meter,
    touched: Touched,
    /// The end of the latest cycle to have had its first sweep, which visits all that is live and so needs no touching.
    ranks_visited: usize,
    /// By leader, for the classes that the open cycle leads. No other class can lose its leader.
    followers: FxHashMap<Inst, Followers>,
    /// By rank in the open cycle.
    changes: Vec<u8>,
}

impl<'a> Solver<'a> {
    pub fn new(
        function: &'a mut Function,
        numbers: Numbers<'a>,
        memory: Memory<'a>,
        memo: &'a Memo,
        job: &Job,
    ) -> Self {
        let (touched, cycle_heads) = match numbers.order.cycles() {
            [] => Default::default(),
            _ => (Touched::new(numbers.nodes.len()), IdSet::new(function.block_bound())),
        };
        Self {
            classes: Classes::new(numbers.order.node_bound(), function.inst_count()),
            live_blocks: IdSet::new(function.block_bound()),
            live_edges: IdSet::new(function.block_bound() * 2),
            function,
            numbers,
            memory,
            cycle_heads,
            pinned: IdSet::default(),
            operands: Vec::with_capacity(16),
            memo,
            unchanged_depth: UnchangedDepth::FULL,
            meter: job.meter.fork(),
            touched,
            ranks_visited: 0,
            followers: FxHashMap::default(),
            changes: Vec::new(),
        }
    }

    pub fn solve(&mut self, job: &mut Job) {
        let order = self.numbers.order;
        self.live_blocks.insert(Block::ENTRY);
        let mut done = 0;
        for cycle in order.cycles() {
            self.visit_once(&order.blocks()[done..cycle.start]);
            let blocks = &order.blocks()[cycle.clone()];
            if !self.solve_cycle(blocks) {
                self.solve_pessimistically(blocks);
            }
            done = cycle.end;
        }
        self.visit_once(&order.blocks()[done..]);
        job.count("phis-pinned", self.pinned.count());
    }

    fn visit_once(&mut self, blocks: &[Block]) {
        let order = self.numbers.order;
        for &block in blocks {
            if self.live_blocks.contains(block) {
                order.nodes_in(order.ranks(block)).iter().for_each(|&node| self.visit(node));
            }
        }
    }

    fn ranks_of(&self, blocks: &[Block]) -> Range<usize> {
        self.numbers.order.ranks(blocks[0]).start..self.numbers.order.ranks(blocks[blocks.len() - 1]).end
    }

    /// Tells whether the budget lasted.
    fn solve_cycle(&mut self, blocks: &[Block]) -> bool {
        let (order, ranks) = (self.numbers.order, self.ranks_of(blocks));
        let mut size = 0;
        for &block in blocks {
            size += order.weight(block);
            if order.latches(self.function, block).next().is_some() {
                self.cycle_heads.insert(block);
            }
        }
        self.numbers.readers.get_mut().reset(ranks.clone());
        self.changes.clear();
        self.changes.resize(ranks.len(), 0);
        self.numbers.open = ranks.clone();
        self.visit_once(blocks);
        self.ranks_visited = ranks.end;
        let is_solved = self.sweep(ranks.start, MOST_VISITS * size);
        self.numbers.open = 0..0;
        // Clearing costs by capacity, and the next cycle may be small.
        self.followers.clear();
        self.followers.shrink_to(64);
        is_solved
    }

    fn sweep(&mut self, first: usize, budget: usize) -> bool {
        self.meter.renew(budget);
        let mut next = first;
        while let Some(rank) = self.touched.take_from(next).or_else(|| self.touched.take_from(first)) {
            self.visit(self.numbers.order.nodes()[rank]);
            next = rank.index() + 1;
            if !self.meter.spend(1) {
                while self.touched.take_from(first).is_some() {}
                return false;
            }
        }
        true
    }

    /// An unfinished optimistic solution is wrong, so all of it goes but the live edges, of which more do no harm.
    fn solve_pessimistically(&mut self, blocks: &[Block]) {
        let (order, dominators) = (self.numbers.order, self.numbers.dominators);
        for &inst in order.nodes_in(self.ranks_of(blocks)) {
            let node = &mut self.numbers.nodes[inst];
            node.number = inst.into();
            if let Some(class) = node.class.take().filter(|&class| self.classes.leader(class) == Some(inst)) {
                self.classes.set_leader(class, None);
            }
        }
        for &head in blocks.iter().filter(|&&block| self.cycle_heads.contains(block)) {
            for &phi in order.nodes_in(order.phi_ranks(head)) {
                self.pinned.insert(phi);
            }
            // Such a block may be reached only after its turn.
            if order.latches(self.function, head).any(|latch| !dominators.dominates(head, latch)) {
                self.live_blocks.insert(head);
            }
        }
        self.visit_once(blocks);
    }

    #[inline]
    fn visit(&mut self, node: Inst) {
        match self.evaluate(node) {
            Outcome::Leaves(only) => self.leave_block(node, only),
            Outcome::Unique => self.assign(node, None, node.into()),
            Outcome::Equal(number) => self.assign(node, None, number),
            Outcome::Member(class) => {
                let leader = self.join(node, class);
                self.assign(node, Some(class), leader.into());
            }
        }
    }

    /// The leader of the class once the node is in it.
    #[inline]
    fn join(&mut self, node: Inst, class: Class) -> Inst {
        if let Some(leader) = self.classes.leader(class) {
            let rank = self.numbers.nodes[leader].rank;
            if rank <= self.numbers.reader {
                return leader;
            }
            self.touched.insert(rank);
            self.revisit_followers(leader);
        }
        self.classes.set_leader(class, Some(node));
        node
    }

    #[inline]
    fn assign(&mut self, node: Inst, class: Option<Class>, number: Value) {
        let is_tested = self.numbers.is_tested(self.function, node, number);
        let new = Node { number, class, is_tested, unchanged_depth: self.unchanged_depth, rank: self.numbers.reader };
        let old = std::mem::replace(&mut self.numbers.nodes[node], new);
        if !self.numbers.open.is_empty() {
            self.spread(node, old, new);
        }
    }

    /// Tells those who relied on what the node was.
    #[inline]
    fn spread(&mut self, node: Inst, old: Node, new: Node) {
        if let Some(left) = old.class.filter(|_| old.class != new.class) {
            if self.classes.leader(left) == Some(node) {
                self.classes.set_leader(left, None);
                self.revisit_followers(node);
            } else if let Some(followers) = old.number.as_inst().and_then(|leader| self.followers.get_mut(&leader)) {
                followers.remove(old.rank);
            }
        }
        if let Some(leader) = new.number.as_inst().filter(|&leader| leader != node && new.class.is_some())
            && self.numbers.is_open(self.numbers.nodes[leader].rank)
        {
            self.followers.entry(leader).or_default().insert(new.rank);
        }
        if (old.number, old.is_tested) != (new.number, new.is_tested) {
            self.numbers.readers.get_mut().notify(new.rank, &mut self.touched);
            self.count_change(node, new.rank);
        } else if new.unchanged_depth != old.unchanged_depth {
            self.numbers.readers.get_mut().notify(new.rank, &mut self.touched);
        }
    }

    #[inline]
    fn revisit_followers(&mut self, leader: Inst) {
        if !self.followers.is_empty()
            && let Some(followers) = self.followers.remove(&leader)
        {
            followers.notify(&mut self.touched);
        }
    }

    fn count_change(&mut self, node: Inst, rank: Rank) {
        let (order, changes) = (self.numbers.order, &mut self.changes[rank.index() - self.numbers.open.start]);
        *changes = changes.saturating_add(1);
        if *changes == MOST_CHANGES
            && (order.state_block(node).is_some() || self.function.op(node) == Op::Phi)
            && self.cycle_heads.contains(order.block_of(self.function, node))
        {
            self.pinned.insert(node);
            self.touched.insert(rank);
        }
    }

    fn leave_block(&mut self, terminator: Inst, only: Option<usize>) {
        let block = self.function.block_of(terminator);
        let indices = only.map_or(0..self.function.successors(block).len(), |index| index..index + 1);
        indices.for_each(|index| self.reach(self.function.successors(block)[index]));
    }

    #[inline]
    fn reach(&mut self, edge: Edge) {
        let order = self.numbers.order;
        if !self.live_edges.insert(order.edge(edge)) {
            return;
        }
        let is_first = self.live_blocks.insert(edge.block);
        let start = order.ranks(edge.block).start;
        if self.numbers.open.contains(&start) && start <= self.ranks_visited.max(self.numbers.reader.index()) {
            self.touched.insert_all(if is_first { order.ranks(edge.block) } else { order.phi_ranks(edge.block) });
        }
    }
}
