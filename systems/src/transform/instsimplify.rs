//! The pass `instsimplify`: replaces each instruction that the simplifier knows the value of, and each phi that has
//! only one, and removes what that leaves dead.
//!
//! One sweep in reverse post-order sees every operand before its user, but for those that come round a loop. Phis
//! are therefore looked at again afterwards, and a change there spreads through a worklist. Cycles of phis that all
//! hold one value are left to `newgvn`, and what a branch on a constant cuts off is left to `simplifycfg`.

use crate::analysis::Dominators;
use crate::facts::{constant_edge, fold_phi};
use crate::simplify::{Memo, Sweep, simplify_inst};
use crate::{Functions, Job, Pass, Scope, Uses, system};
use kernmill_engine::{Block, Function, IdSet, Inst, Meter, Op, Value, Worklist};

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
        && function.blocks().all(|block| constant_edge(function, block).is_none())
    {
        memo.survey(function, job.tuning);
    }
    let mut pass = Simplifier { function, dominators, meter: job.meter.fork(), replaced: 0 };
    for _ in job.meter.rounds(SWEEPS) {
        let before = pass.replaced;
        let phis = pass.sweep(memo.sweep(pass.function));
        if pass.replaced == before || !pass.revisit(phis) {
            break;
        }
    }
    job.count("replaced", pass.replaced);
}

struct Simplifier<'a> {
    function: &'a mut Function,
    dominators: &'a Dominators,
    meter: Meter,
    replaced: usize,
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
            match constant_edge(self.function, block) {
                Some(index) => _ = live.insert(self.function.successor(block, index)),
                None => self.function.successors(block).iter().for_each(|edge| _ = live.insert(edge.block)),
            }
        }
        phis
    }

    /// Tells whether the instruction was replaced.
    #[inline]
    fn visit(&mut self, inst: Inst, simplify: impl FnOnce(&mut Function) -> Option<Value>) -> bool {
        self.meter.count(1);
        if self.function.use_count(inst) == 0 {
            if self.function.is_trivially_dead(inst) {
                self.function.remove_if_dead(inst.into(), |_, _| {});
            }
            return false;
        }
        let simpler = if self.function.op(inst) == Op::Phi { self.only_value(inst) } else { simplify(self.function) };
        let Some(value) = simpler else { return false };
        self.function.replace_and_prune(inst, value);
        self.replaced += 1;
        true
    }

    /// Looks at the phis again, and at the users of all that changes. Tells whether anything did.
    fn revisit(&mut self, mut phis: Vec<Inst>) -> bool {
        self.meter.count(phis.len());
        phis.retain(|&phi| !self.function.is_removed(phi) && self.only_value(phi).is_some());
        if phis.is_empty() {
            return false;
        }
        let (users, mut worklist) = (self.function.users(), Worklist::default());
        // A wide instruction would be read again for each of its operands.
        let mut budget = self.meter.with_budget(16 * self.function.inst_count());
        worklist.extend(phis);
        while let Some(inst) = worklist.pop() {
            if !self.function.is_removed(inst)
                && budget.spend(self.function.operand_count(inst))
                && self.visit(inst, |function| simplify_inst(function, inst))
            {
                worklist.extend(users.of(inst).iter().copied());
            }
        }
        true
    }

    fn only_value(&self, phi: Inst) -> Option<Value> {
        fold_phi(self.function, self.dominators, phi)
    }
}
