//! From numbers to edits, in one walk of the dominator tree.
//!
//! A leader need not dominate its class. So each number has a representative: the latest value with that number to have stayed.
//! In preorder, a representative that does not dominate the current block dominates no later one either.

use super::pieces::Piece;
use super::solve::Solver;
use crate::Job;
use crate::edit::unreachable::prune;
use crate::facts::constant_edge;
use crate::facts::is_cheaper_to_repeat;
use kernmill_engine::{Block, Const, Function, Inst, Intrinsic, Op, Value, ids};
use rustc_hash::FxHashMap;

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Operands that a test has shown to be constant.
    constants: Vec<(Inst, usize, Value)>,
    /// Each instruction that is kept with one that it must not promise more than, in the order in which to weaken them.
    weakenings: Vec<(Inst, Inst)>,
    /// Each load with the store that it reads a piece of.
    pieces: Vec<(Inst, Inst, Piece)>,
    replacements: Vec<(Inst, Value)>,
    /// Stores that change nothing, and assumptions that tell nothing.
    idle: Vec<Inst>,
    /// Blocks that may end in a branch on a constant.
    decided: Vec<Block>,
    /// Whether a value now reaches users that it does not dominate, through a phi or through memory.
    crosses_branches: bool,
    /// By leader, where that is not the leader itself.
    representatives: FxHashMap<Inst, Inst>,
}

impl Solver<'_> {
    pub fn plan(mut self) -> Plan {
        let (order, mut plan) = (self.numbers.order, Plan::default());
        for &block in
            self.numbers.dominators.tree().preorder().iter().filter(|&&block| self.live_blocks.contains(block))
        {
            for &inst in order.nodes_in(order.ranks(block)).iter().filter(|&&node| order.state_block(node).is_none()) {
                if self.numbers.nodes[inst].number == inst.into() || !self.plan_removal(inst, &mut plan) {
                    self.plan_operands(inst, &mut plan);
                }
            }
            if self.function.successors(block).iter().any(|&edge| !self.live_edges.contains(order.edge(edge))) {
                plan.decided.push(block);
            }
        }
        if plan.crosses_branches {
            self.plan_even_promises(&mut plan);
        }
        plan.pieces.extend(self.memory.pieces.drain().map(|(load, (store, piece))| (load, store, piece)));
        plan.pieces.sort_unstable_by_key(|&(load, ..)| self.numbers.nodes[load].rank);
        plan
    }

    /// Tells whether the instruction goes.
    fn plan_removal(&self, inst: Inst, plan: &mut Plan) -> bool {
        let (function, node) = (&*self.function, self.numbers.nodes[inst]);
        plan.crosses_branches |= self.memory.fed_sideways.contains(inst);
        if function.op(inst) == Op::Store {
            plan.idle.extend(node.class.is_none().then_some(inst));
            return node.class.is_none();
        }
        let Some(leader) = node.number.as_inst() else {
            plan.replacements.push((inst, node.number));
            return true;
        };
        let is_available = |&representative: &Inst| {
            self.numbers.is_available(function, representative.into(), inst)
                && (function.block_of(representative) == function.block_of(inst)
                    || !is_cheaper_to_repeat(function, inst))
        };
        let Some(representative) = Some(leader)
            .filter(is_available)
            .or_else(|| plan.representatives.get(&leader).copied().filter(is_available))
        else {
            if node.class.is_some() || may_stand_for_class(function, inst) {
                plan.representatives.insert(leader, inst);
            }
            return false;
        };
        let is_bridge = representative != leader && self.numbers.nodes[representative].class.is_none();
        plan.crosses_branches |= is_bridge;
        plan.weakenings.extend((is_bridge || node.class.is_some()).then_some((representative, inst)));
        plan.replacements.push((inst, representative.into()));
        true
    }

    #[inline]
    fn plan_operands(&self, inst: Inst, plan: &mut Plan) {
        let (function, numbers, op) = (&*self.function, &self.numbers, self.function.op(inst));
        for (index, &value) in function.settled_operands(inst).iter().enumerate() {
            if value.as_inst().is_none_or(|used| !numbers.nodes[used].is_tested) {
                continue;
            }
            let number = match op {
                // Parallel edges must change together, live or not.
                Op::Phi if !self.live_blocks.contains(function.predecessors(function.block_of(inst))[index].block) => {
                    continue;
                }
                Op::Phi => numbers.entering(function, inst, index),
                _ => numbers.used_by(function, value, inst),
            };
            if number.is_const() && !function.is_fixed_operand(inst, index) {
                plan.constants.push((inst, index, number));
            }
        }
        if op == Op::Intrinsic(Intrinsic::Assume)
            && let &[condition] = function.settled_operands(inst)
            && numbers.used_by(function, condition, inst) == Const::TRUE.into()
        {
            plan.idle.push(inst);
        }
    }

    /// Makes all members of each class promise only what every one of them did.
    fn plan_even_promises(&self, plan: &mut Plan) {
        let followers = self.numbers.order.nodes().values().iter().filter_map(|&inst| {
            let node = self.numbers.nodes[inst];
            node.class.and(node.number.as_inst()).filter(|&leader| leader != inst).map(|leader| (leader, inst))
        });
        plan.weakenings.extend(followers.clone().chain(followers.map(|(leader, inst)| (inst, leader))));
    }
}

/// A phi or a load gives exactly what some member of the class gave. A logical pointer may not come from either.
fn may_stand_for_class(function: &Function, inst: Inst) -> bool {
    matches!(function.op(inst), Op::Phi | Op::Load) && function.pool.pointee(function.ty(inst)).is_none()
}

impl Plan {
    pub fn apply(self, function: &mut Function, job: &mut Job) {
        self.weakenings.iter().for_each(|&(kept, dropped)| function.weaken_to(kept, dropped));
        self.constants.iter().for_each(|&(inst, index, constant)| function.set_operand(inst, index, constant));
        for (load, store, piece) in &self.pieces {
            piece.rewrite(function, *load, function.operand(*store, 1));
        }
        for &(inst, value) in &self.replacements {
            function.replace(inst, value);
        }
        self.idle.iter().for_each(|&inst| function.remove(inst));
        // Folding a header's branch takes a new construct for the breaks in it, which is left to `simplifycfg`.
        if !function.pool.target().is_structured {
            job.count("branches-folded", fold_branches(function, &self.decided));
        }
        let mut deleted = 0;
        for inst in ids::<Inst>(function.inst_bound()) {
            if function.use_count(inst) == 0 && function.is_trivially_dead(inst) {
                function.remove_if_dead(inst.into(), |_, _| deleted += 1);
            }
        }
        job.count("values-replaced", self.replacements.len());
        job.count("operands-made-constant", self.constants.len());
        job.count("loads-cut-from-stores", self.pieces.len());
        job.count("idle-instructions-removed", self.idle.len());
        job.count("dead-instructions-removed", deleted);
    }
}

fn fold_branches(function: &mut Function, blocks: &[Block]) -> usize {
    let mut folded = 0;
    for &block in blocks {
        if let Some(index) = constant_edge(function, block) {
            function.keep_only_successor(block, index);
            folded += 1;
        }
    }
    if folded > 0 {
        prune(function);
    }
    folded
}
