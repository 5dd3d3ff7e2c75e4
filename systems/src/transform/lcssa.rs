//! The pass `lcssa`: a value leaves its loop only through a phi in an exit block.
//!
//! Where exits meet does not depend on the value, so each loop's exits and their iterated frontier are found once. A
//! use outside the loop then takes the phi of the nearest of those blocks that dominates it. A new phi starts with the
//! value itself on every edge, and its operands are uses like any other, which also carries a value out of a whole nest.
//! Each step leads to a block deeper in the dominator tree, so this ends.
//!
//! Irreducible cycles do not count as loops. What cannot pass through a phi is left as it is.

use super::loop_simplify::nearest_loops;
use crate::analysis::{Dominators, Frontiers, Loop, Loops};
use crate::ssa::{Nearest, UseSite, inherit_lane_mark, only_input};
use crate::{Functions, Job, Pass, Uses, system};
use kernmill_engine::{Block, Column, Flags, Function, Inst, Op, Value};
use rustc_hash::FxHashMap;

pub const PASS: Pass = Pass {
    name: "lcssa",
    summary: "Let values leave loops only through phis in exit blocks",
    options: &[],
    system: || system(close_all_loops),
};

fn close_all_loops(functions: Functions<(Uses<Dominators>, Uses<Loops>)>) {
    functions.for_each(|function, (mut dominators, mut loops), job| {
        let dominators = dominators.get(function, job.tuning);
        close_loops(function, dominators, loops.get(function, dominators), |_| true, job);
    });
}

/// Closes the reducible loops that are wanted, in one sweep over the function. The CFG does not change.
pub fn close_loops(
    function: &mut Function,
    dominators: &Dominators,
    loops: &Loops,
    wanted: impl Fn(Loop) -> bool,
    job: &mut Job,
) {
    if loops.is_empty() {
        return;
    }
    let mut closer = Closer {
        dominators,
        loops,
        closed: nearest_loops(loops, |l| loops.is_reducible(l) && wanted(l)),
        frontiers: None,
        gates: Column::filled(loops.len(), None),
        phis: FxHashMap::default(),
        pending: Vec::new(),
        new_phis: 0,
        steps: function.inst_count(),
    };
    closer.find_escapes(function);
    while let Some((user, index)) = closer.pending.pop() {
        closer.close_use(function, user, index);
    }
    job.work(closer.steps + closer.frontiers.map_or(0, |frontiers| frontiers.steps()));
    job.count("phis", closer.new_phis);
}

struct Closer<'a> {
    dominators: &'a Dominators,
    loops: &'a Loops,
    /// The nearest loop around each, itself included, that is to be closed.
    closed: Column<Loop, Option<Loop>>,
    frontiers: Option<Frontiers<'a>>,
    /// Each loop's exit blocks, and the blocks where paths from them meet.
    gates: Column<Loop, Option<Nearest>>,
    /// The phi that carries a value through a gate.
    phis: FxHashMap<(Inst, Block), Inst>,
    /// Operands that may name a value from inside a loop.
    pending: Vec<(Inst, usize)>,
    new_phis: usize,
    steps: usize,
}

impl Closer<'_> {
    #[inline]
    fn loop_of(&self, function: &Function, value: Value) -> Option<(Inst, Loop)> {
        let inst = value.as_inst()?;
        Some((inst, self.closed[self.loops.innermost(function.block_of(inst))?]?))
    }

    fn find_escapes(&mut self, function: &Function) {
        for user in function.all_insts().rev() {
            let block = function.block_of(user);
            let mut takes_from_inside = false;
            for (index, operand) in function.operands(user).enumerate() {
                let Some((_, l)) = self.loop_of(function, operand) else { continue };
                if !self.loops.contains(l, UseSite::of(function, user, index).block()) {
                    self.pending.push((user, index));
                } else if !self.loops.contains(l, block) {
                    takes_from_inside = true;
                }
            }
            // An exit phi that is already there serves the other uses too.
            if takes_from_inside && let Some(Some(value)) = only_input(function, user).map(Value::as_inst) {
                self.phis.insert((value, block), user);
            }
        }
    }

    fn close_use(&mut self, function: &mut Function, user: Inst, index: usize) {
        self.steps += 1;
        let site = UseSite::of(function, user, index).block();
        let Some((value, l)) = self.loop_of(function, function.operand(user, index)) else { return };
        let is_fixed = !function.pool.can_phi(function.ty(value))
            || (function.op(value) == Op::Alloca && function.flags(value).contains(Flags::SPECIAL_SLOT))
            || function.is_fixed_operand(user, index);
        if self.loops.contains(l, site) || is_fixed {
            return;
        }
        let tree = self.dominators.tree();
        let Some(gate) = self.gates_of(function, l).above(tree, site) else { return };
        let width = function.predecessors(gate).len();
        if width > function.pool.target().max_fan {
            return;
        }
        let phi = *self.phis.entry((value, gate)).or_insert_with(|| {
            let phi = function.add_unset_phi(gate, function.ty(value));
            for slot in 0..width {
                let is_reached = tree.contains(function.predecessors(gate)[slot].block);
                let poison = (!is_reached).then(|| function.pool.poison(function.type_of(value.into())).into());
                function.set_operand(phi, slot, poison.unwrap_or(Value::from(value)));
                self.pending.push((phi, slot));
            }
            inherit_lane_mark(function, phi);
            self.new_phis += 1;
            phi
        });
        function.set_operand(user, index, phi);
        self.pending.push((user, index));
    }

    fn gates_of(&mut self, function: &Function, l: Loop) -> &Nearest {
        let Self { dominators, loops, frontiers, gates, steps, .. } = self;
        gates[l].get_or_insert_with(|| {
            let is_gate = |block| !loops.contains(l, block) && dominators.dominates(loops.header(l), block);
            let mut marked: Vec<Block> = match loops.exits(l) {
                Some(exits) => exits.iter().map(|exit| exit.to).collect(),
                None => loops.blocks(l).iter().flat_map(|&block| function.successors(block)).map(|e| e.block).collect(),
            };
            *steps += marked.len();
            marked.retain(|&block| is_gate(block));
            if marked.iter().any(|&block| block != marked[0]) {
                let frontiers = frontiers.get_or_insert_with(|| Frontiers::new(function, dominators));
                frontiers.iterated(marked.clone(), |block| {
                    marked.extend(is_gate(block).then_some(block));
                    is_gate(block)
                });
            }
            let mut nearest = Nearest::default();
            nearest.mark(dominators.tree(), &mut marked);
            nearest
        })
    }
}
