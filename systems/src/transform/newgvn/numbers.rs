//! Each value's number, and what an operand's number is at the place that uses it.

use super::classes::Class;
use super::facts::{Claim, Facts, Site};
use super::order::{Order, Rank};
use super::touched::Readers;
use crate::analysis::Dominators;
use crate::facts::View;
use crate::simplify::UnchangedDepth;
use kernmill_engine::{Block, Column, ConstKind, Function, Id, Inst, Op, Value, ids};
use std::cell::RefCell;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    /// A constant, or a node of no higher rank. For a store, the state of memory after it.
    pub number: Value,
    pub rank: Rank,
    /// `None` for a node that equals no other, and for one that was simplified to its number.
    pub class: Option<Class>,
    /// Whether facts may give some use of it another number.
    pub is_tested: bool,
    /// Judged by the numbers of its operands.
    pub unchanged_depth: UnchangedDepth,
}

const _: () = assert!(size_of::<Node>() == 16);

impl Node {
    pub fn unvisited(function: &Function, order: &Order, facts: &Facts) -> Column<Inst, Self> {
        let rank = order.nodes().next_id();
        let alone = |inst: Inst| Self {
            number: inst.into(),
            rank,
            class: None,
            is_tested: false,
            unchanged_depth: UnchangedDepth::FULL,
        };
        let mut nodes: Column<Inst, Self> = ids(order.node_bound()).map(alone).collect();
        order.nodes().iter().for_each(|(rank, &node)| nodes[node].rank = rank);
        // These get no number, which is when the others are marked.
        let terminators = order.blocks().iter().map(|&block| function.terminator(block));
        function.params().chain(terminators).for_each(|inst| nodes[inst].is_tested = facts.is_equated(inst.into()));
        nodes
    }
}

pub(super) struct Numbers<'a> {
    pub order: &'a Order,
    pub facts: &'a Facts,
    pub dominators: &'a Dominators,
    pub nodes: Column<Inst, Node>,
    /// The ranks whose numbers may still change: those of the cycle that is being solved.
    pub open: Range<usize>,
    /// The node that is being evaluated.
    pub reader: Rank,
    pub readers: RefCell<Readers>,
}

impl<'a> Numbers<'a> {
    pub fn new(nodes: Column<Inst, Node>, order: &'a Order, facts: &'a Facts, dominators: &'a Dominators) -> Self {
        let reader = order.nodes().next_id();
        Self { order, facts, dominators, nodes, open: 0..0, reader, readers: RefCell::default() }
    }

    /// The value's number. If that changes, the node that is being evaluated is evaluated again.
    #[inline]
    pub fn of(&self, value: impl Into<Value>) -> Value {
        self.read(value.into()).0
    }

    /// As `of`, and whether facts may refine it.
    #[inline(always)]
    pub fn read(&self, value: Value) -> (Value, bool) {
        let Some(inst) = value.as_inst() else { return (value, false) };
        let node = &self.nodes[inst];
        if self.is_open(node.rank) {
            self.note_reader(node.rank);
        }
        (node.number, node.is_tested)
    }

    #[inline(never)]
    fn note_reader(&self, read: Rank) {
        self.readers.borrow_mut().add(read, self.reader);
    }

    /// Whether facts may refine a node with that number. If its only use is the test, there is no use to refine.
    #[inline]
    pub fn is_tested(&self, function: &Function, node: Inst, number: Value) -> bool {
        if number == node.into() {
            self.facts.is_equated(number) && function.use_count(node) > 1
        } else {
            !number.is_const() && (self.facts.is_equated(node.into()) || self.facts.is_equated(number))
        }
    }

    #[inline]
    pub fn is_open(&self, rank: Rank) -> bool {
        self.open.contains(&rank.index())
    }

    /// Constants rank before all else.
    #[inline]
    pub fn rank(&self, value: impl Into<Value>) -> Option<Rank> {
        value.into().as_inst().map(|inst| self.nodes[inst].rank)
    }

    #[inline]
    pub fn site(&self, function: &Function, inst: Inst) -> Site {
        Site { block: function.block_of(inst), rank: self.nodes[inst].rank }
    }

    /// The number of a value that an instruction other than a phi uses, given what is known there.
    #[inline]
    pub fn used_by(&self, function: &Function, value: Value, user: Inst) -> Value {
        match self.read(value) {
            (number, false) => number,
            (number, true) => self.refine(function, value, number, self.site(function, user)),
        }
    }

    /// The number of a phi's operand, given what is known on its edge.
    #[inline]
    pub fn entering(&self, function: &Function, phi: Inst, slot: usize) -> Value {
        let value = function.settled_operands(phi)[slot];
        if let (number, false) = self.read(value) {
            return number;
        }
        let number = self.leaving(function, value, function.predecessors(function.block_of(phi))[slot].block);
        self.facts.on_edge(phi, slot).map_or(number, |other| self.lower(function, number, other))
    }

    /// The value's number, given what is known at the end of the block.
    pub fn leaving(&self, function: &Function, value: Value, block: Block) -> Value {
        self.refine(function, value, self.of(value), Site { block, rank: self.order.last_rank(block) })
    }

    #[inline(never)]
    fn refine(&self, function: &Function, value: Value, number: Value, site: Site) -> Value {
        self.claims(value, number, site).fold(number, |best, claim| match claim {
            Claim::Equals(other) => self.lower(function, best, other),
            Claim::Compared(..) => best,
        })
    }

    /// What is known at the site about a value or its leader.
    #[inline]
    pub fn claims(&self, value: Value, number: Value, site: Site) -> impl Iterator<Item = Claim> + '_ {
        let leader = if number == value { Value::UNSET } else { number };
        self.facts.about(self.dominators, value, site).chain(self.facts.about(self.dominators, leader, site))
    }

    fn lower(&self, function: &Function, number: Value, equal: Value) -> Value {
        let other = self.of(equal);
        let is_definite = matches!(
            function.pool.kind_of(other),
            None | Some(ConstKind::Int(_) | ConstKind::Float(_) | ConstKind::Zero)
        );
        if is_definite && self.rank(other) < self.rank(number) { other } else { number }
    }

    /// Whether the node has run whenever the instruction `user` runs, along any edges, live or not.
    #[inline]
    pub fn dominates(&self, function: &Function, node: Inst, user: Inst) -> bool {
        let (above, below) = (self.order.block_of(function, node), function.block_of(user));
        self.nodes[node].rank < self.nodes[user].rank && self.dominators.dominates(above, below)
    }

    /// Whether the value could take the instruction's place. A terminator's result exists on its first edge only.
    #[inline]
    pub fn is_available(&self, function: &Function, value: Value, user: Inst) -> bool {
        let Some((inst, op)) = function.definition(value) else { return true };
        if !op.is_terminator() {
            return self.dominates(function, inst, user);
        }
        function.successors(function.block_of(inst)).first().is_some_and(|edge| {
            function.predecessors(edge.block).len() == 1
                && self.dominators.dominates(edge.block, function.block_of(user))
        })
    }
}

/// A leader stands for members with other flags, and for each use of an undef alike, so neither can be relied on.
impl View for Numbers<'_> {
    /// What lies ahead is shown as it stands, so that only phis depend on later numbers.
    #[inline]
    fn operand(&self, function: &Function, inst: Inst, index: usize) -> Value {
        let value = function.settled_operands(inst)[index];
        if value.is_const() || self.nodes[inst].rank > self.reader {
            value
        } else if function.op(inst) != Op::Phi {
            self.used_by(function, value, inst)
        } else if self.rank(value) < Some(self.reader) {
            self.of(value)
        } else {
            value
        }
    }

    fn trusts_flags(&self) -> bool {
        false
    }

    fn trusts_undef(&self) -> bool {
        false
    }
}
