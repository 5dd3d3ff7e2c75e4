//! The pass `instsimplify`: replaces each instruction that the simplifier knows the value of, and each phi that has
//! only one, and removes what that leaves dead.
//!
//! One sweep in reverse post-order sees every operand before its user, but for those that come round a loop. Phis
//! are therefore looked at again afterwards, and a change there spreads through a worklist. Cycles of phis that all
//! hold one value are left to `newgvn`, and what a branch on a constant cuts off is left to `simplifycfg`.

use crate::analysis::Dominators;
use crate::simplify::{Memo, Sweep, is_never_poison, simplify_inst};
use crate::{Functions, Job, Pass, Scope, Uses, system};
use kernmill_engine::{Block, ConstKind, Function, IdSet, Inst, Op, Tuning, Value, Worklist};

pub const PASS: Pass = Pass {
    name: "instsimplify",
    summary: "Replace instructions by constants and by values that exist already",
    options: &[],
    scope: Scope::Function,
    system: || system(simplify_instructions),
};

/// The worklist knows only the users that a value had to begin with. A further sweep finds those that it inherited.
const SWEEPS: usize = 3;

fn simplify_instructions(functions: Functions<(Uses<Dominators>, &'static mut Memo)>) {
    functions.for_each(|function, (mut dominators, mut memo), job| {
        simplify_function(function, dominators.get(function, job.tuning), &mut memo, job);
    });
}

pub fn simplify_function(function: &mut Function, dominators: &Dominators, memo: &mut Memo, job: &mut Job) {
    // A survey would also ask about all the code that such branches cut off.
    if Memo::pays_to_survey(function, job.tuning)
        && function.blocks().all(|block| taken_successor(function, block).is_none())
    {
        memo.survey(function, job.tuning);
    }
    let mut pass = Simplifier { function, dominators, tuning: job.tuning, replaced: 0, out_of_budget: 0, steps: 0 };
    for _ in 0..SWEEPS {
        let before = pass.replaced;
        let phis = pass.sweep(memo.sweep(pass.function));
        if pass.replaced == before || !pass.revisit(phis) {
            break;
        }
    }
    job.work(pass.steps);
    job.count("replaced", pass.replaced);
    job.count("out-of-budget", pass.out_of_budget);
}

/// Where the block leads, if it branches on a constant.
#[inline]
fn taken_successor(function: &Function, block: Block) -> Option<Block> {
    let branch = Some(function.terminator(block)).filter(|&end| function.op(end) == Op::Branch)?;
    let is_false = function.pool.as_int(function.operand(branch, 0))?.is_zero();
    Some(function.successor(block, is_false.into()))
}

struct Simplifier<'a> {
    function: &'a mut Function,
    dominators: &'a Dominators,
    tuning: Tuning,
    replaced: usize,
    out_of_budget: usize,
    steps: usize,
}

impl Simplifier<'_> {
    /// Returns the phis that stay.
    fn sweep(&mut self, mut sweep: Sweep) -> Vec<Inst> {
        let (mut phis, mut live) = (Vec::new(), IdSet::new(self.function.block_bound()));
        live.insert(Block::ENTRY);
        for &block in self.dominators.order() {
            if !live.contains(block) {
                continue;
            }
            let mut cursor = self.function.cursor(block);
            while let Some(inst) = cursor.next(self.function) {
                if !self.visit(inst, |function| sweep.simplify(function, inst)) && self.function.op(inst) == Op::Phi {
                    sweep.pass_phi(self.function, inst);
                    phis.push(inst);
                }
            }
            match taken_successor(self.function, block) {
                Some(next) => _ = live.insert(next),
                None => self.function.successors(block).iter().for_each(|edge| _ = live.insert(edge.block)),
            }
        }
        phis
    }

    /// Tells whether the instruction was replaced.
    #[inline]
    fn visit(&mut self, inst: Inst, simplify: impl FnOnce(&mut Function) -> Option<Value>) -> bool {
        self.steps += 1;
        if self.function.use_count(inst) == 0 {
            if self.function.is_trivially_dead(inst) {
                self.function.remove_if_dead(inst.into(), |_, _| {});
            }
            return false;
        }
        let simpler = if self.function.op(inst) == Op::Phi { self.only_value(inst) } else { simplify(self.function) };
        let Some(value) = simpler else { return false };
        replace_and_prune(self.function, inst, value);
        self.replaced += 1;
        true
    }

    /// Looks at the phis again, and at the users of all that changes. Tells whether anything did.
    fn revisit(&mut self, mut phis: Vec<Inst>) -> bool {
        self.steps += phis.len();
        phis.retain(|&phi| !self.function.is_removed(phi) && self.only_value(phi).is_some());
        if phis.is_empty() {
            return false;
        }
        let (users, mut worklist) = (self.function.users(), Worklist::default());
        // A wide instruction would be read again for each of its operands.
        let mut budget = self.tuning.budget(16 * self.function.inst_count());
        worklist.extend(phis);
        while let Some(inst) = worklist.pop() {
            if !self.function.is_removed(inst)
                && budget.spend(self.function.operand_count(inst))
                && self.visit(inst, |function| simplify_inst(function, inst))
            {
                worklist.extend(users.of(inst).iter().copied());
            }
        }
        self.out_of_budget += usize::from(budget.ran_out());
        true
    }

    /// The one value that a phi has, apart from itself and from undefined ones.
    fn only_value(&mut self, phi: Inst) -> Option<Value> {
        let function = &mut *self.function;
        let (mut only, mut has_undef, mut has_poison) = (None, false, false);
        for operand in function.operands(phi).filter(|&operand| operand != phi.into()) {
            match function.pool.kind_of(operand) {
                Some(ConstKind::Undef) => has_undef = true,
                Some(ConstKind::Poison) => has_poison = true,
                _ if *only.get_or_insert(operand) != operand => return None,
                _ => {}
            }
        }
        let ty = function.ty(phi);
        let Some(value) = only else {
            return Some(if has_undef { function.pool.undef(ty) } else { function.pool.poison(ty) }.into());
        };
        if let Some(definition) = value.as_inst().filter(|_| has_undef || has_poison) {
            let (from, to) = (function.block_of(definition), function.block_of(phi));
            // The result of an invoke does not exist in all the blocks that its own dominates.
            let is_available =
                from != to && !function.op(definition).is_terminator() && self.dominators.dominates(from, to);
            if !is_available {
                return None;
            }
        }
        ((!has_undef || is_never_poison(function, value)) && !function.would_lose_mark(phi, value)).then_some(value)
    }
}

/// Replaces the instruction, and removes what only it used.
pub(crate) fn replace_and_prune(function: &mut Function, inst: Inst, value: Value) {
    let operands = function.operand_list(inst);
    function.replace(inst, value);
    for operand in operands {
        function.remove_if_dead(operand, |_, _| {});
    }
}
