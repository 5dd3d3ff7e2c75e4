//! What branches, switches and assumptions tell about values, and where it holds.
//!
//! Facts are about the function as it stands and not about numbers, so they never change while a cycle is solved.

use super::order::{Order, Rank};
use crate::analysis::Dominators;
use crate::facts::implied_literals;
use kernmill_engine::{
    Block, Buckets, Const, ConstKind, Edge, FloatKind, FloatPredicate, Function, FunctionTraits, IdSet, Inst,
    IntPredicate, Op, Scratch, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many of a value's latest facts are tried at one place.
const MOST_TRIED: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(super) enum Claim {
    /// The other value may stand in for this one.
    Equals(Value),
    /// The value is an operand of this comparison, which is known to be true or false.
    Compared(Inst, bool),
}

/// Where a question is asked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub block: Block,
    pub rank: Rank,
}

/// A claim that holds after `since` in the blocks `start..end` of the dominator tree's preorder.
#[derive(Clone, Copy, Debug)]
struct Fact {
    start: u32,
    end: u32,
    since: Rank,
    claim: Claim,
}

type Claims = SmallVec<[(Inst, Claim); 8]>;

#[derive(Debug, Default)]
pub(super) struct Facts {
    /// Each value's facts, by where they start.
    by_value: Buckets<Inst, Fact>,
    /// What a phi's operand equals on an edge that dominates no block.
    on_edges: FxHashMap<(Inst, usize), Value>,
    equated: IdSet<Inst>,
}

impl Facts {
    pub fn new(function: &Function, dominators: &Dominators, order: &Order) -> Self {
        if function.block_count() == 1 && order.assumptions.is_empty() {
            return Self::default();
        }
        let mut facts = Self { equated: IdSet::new(function.inst_bound()), ..Self::default() };
        let (mut found, mut claims) = (Vec::with_capacity(function.block_count() * 2), Claims::new());
        let fact = |block, since, claim| {
            let blocks = dominators.tree().subtree(block);
            Fact { start: blocks.start as u32, end: blocks.end as u32, since, claim }
        };
        let mut edge_counts = Scratch::default();
        for &block in dominators.tree().preorder() {
            if let [edge] = function.predecessors(block) {
                claims_on_edge(function, edge.block, edge.slot(), &mut claims);
                found.extend(claims.drain(..).map(|(value, claim)| (value, fact(block, Rank::at(0), claim))));
            }
            if function.successors(block).len() > 1 {
                facts.note_edges_to_phis(function, block, &mut edge_counts);
            }
        }
        for &(rank, assume) in &order.assumptions {
            claims_of(function, function.operand(assume, 0), true, &mut claims);
            found.extend(claims.drain(..).map(|(value, claim)| (value, fact(function.block_of(assume), rank, claim))));
        }
        if !order.assumptions.is_empty() {
            found.sort_by_key(|(_, fact)| fact.start);
        }
        for (value, _) in found.iter().filter(|(_, fact)| matches!(fact.claim, Claim::Equals(_))) {
            facts.equated.insert(*value);
        }
        facts.by_value = Buckets::group(function.inst_bound(), found.iter().copied());
        facts
    }

    /// Parallel edges must carry equal values, so they get no facts.
    fn note_edges_to_phis(&mut self, function: &Function, from: Block, edge_counts: &mut Scratch<Block, u32>) {
        let edges = function.successors(from);
        let has_phis = |edge: &Edge| function.predecessors(edge.block).len() > 1 && function.has_phis(edge.block);
        if edges.len() > 2 {
            edge_counts.clear();
            for edge in edges {
                edge_counts.insert(edge.block, edge_counts.get(edge.block).unwrap_or(0) + 1);
            }
        }
        let is_single = |edge: &Edge| match edges {
            [first, second] => first.block != second.block,
            _ => edge_counts.get(edge.block) == Some(1),
        };
        let mut claims = Claims::new();
        for (index, edge) in edges.iter().enumerate().filter(|(_, edge)| has_phis(edge) && is_single(edge)) {
            claims_on_edge(function, from, index, &mut claims);
            for (value, claim) in claims.drain(..) {
                let Claim::Equals(other) = claim else { continue };
                for phi in function.phis(edge.block).filter(|&phi| function.operand(phi, edge.slot()) == value.into()) {
                    self.on_edges.insert((phi, edge.slot()), other);
                    self.equated.insert(value);
                }
            }
        }
    }

    /// Whether the value is anywhere claimed to equal another.
    #[inline]
    pub fn is_equated(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.equated.contains(inst))
    }

    pub fn on_edge(&self, phi: Inst, slot: usize) -> Option<Value> {
        self.on_edges.get(&(phi, slot)).copied()
    }

    /// What is known about the value at a site, the nearest first.
    #[inline]
    pub fn about(&self, dominators: &Dominators, value: Value, site: Site) -> impl Iterator<Item = Claim> + '_ {
        let all = value.as_inst().map_or(&[][..], |inst| self.by_value.of(inst));
        let here = if all.is_empty() { 0 } else { dominators.tree().subtree(site.block).start as u32 };
        let begun = &all[..all.partition_point(|fact| fact.start <= here)];
        let holds = move |fact: &&Fact| here < fact.end && fact.since < site.rank;
        begun.iter().rev().take(MOST_TRIED).filter(holds).map(|fact| fact.claim)
    }
}

fn claims_on_edge(function: &Function, from: Block, index: usize, claims: &mut Claims) {
    let terminator = function.terminator(from);
    match function.op(terminator) {
        Op::Branch => claims_of(function, function.operand(terminator, 0), index == 0, claims),
        Op::Switch if index > 0 => {
            claim_equal(function, function.operand(terminator, 0), function.operand(terminator, index), claims);
        }
        _ => {}
    }
}

fn claims_of(function: &Function, condition: Value, holds: bool, claims: &mut Claims) {
    implied_literals(function, (condition, holds), |(part, holds), _| {
        let Some((inst, op)) = function.definition(part) else { return };
        claims.push((inst, Claim::Equals(Const::of_bool(holds).into())));
        if let (Op::ICmp(_) | Op::FCmp(_), &[left, right]) = (op, function.settled_operands(inst)) {
            claims.extend(left.as_inst().or(right.as_inst()).map(|value| (value, Claim::Compared(inst, holds))));
            if means_equal(op, holds) {
                claim_equal(function, left, right, claims);
                claim_equal(function, right, left, claims);
            }
        }
    });
}

fn means_equal(comparison: Op, holds: bool) -> bool {
    match comparison {
        Op::ICmp(predicate) => predicate == if holds { IntPredicate::Eq } else { IntPredicate::Ne },
        Op::FCmp(predicate) => predicate == if holds { FloatPredicate::EQUAL } else { FloatPredicate::EQUAL.negated() },
        _ => false,
    }
}

fn claim_equal(function: &Function, value: Value, other: Value, claims: &mut Claims) {
    if let Some(inst) = value.as_inst()
        && may_stand_in(function, other, inst)
    {
        claims.push((inst, Claim::Equals(other)));
    }
}

/// Whether comparing equal makes the two the same. Equal pointers may reach different objects, and zeros have two signs.
fn may_stand_in(function: &Function, other: Value, inst: Inst) -> bool {
    let (pool, ty) = (&function.pool, function.ty(inst));
    let is_exact = !function.traits().intersects(FunctionTraits::STRICT_FLOATS | FunctionTraits::FLUSHES_DENORMALS);
    function.type_of(other) == ty
        && pool.type_traits(ty).is_empty()
        && match pool.kind_of(other) {
            Some(ConstKind::Int(_) | ConstKind::Zero) => true,
            Some(ConstKind::Float(bits)) => {
                let has_one_form = !matches!(pool.float_kind(ty), Some(FloatKind::X87 | FloatKind::DoubleDouble));
                is_exact && has_one_form && !bits.is_zero() && !bits.is_signed_min()
            }
            Some(_) => false,
            // A shader compares a value with one lane's copy of it just in order to use the copy.
            None => pool.int_width(ty).is_some() && !pool.target().has_lanes,
        }
}
