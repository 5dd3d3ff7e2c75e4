//! The pass `indvars`: what scalar evolution knows of a loop's values replaces computing them.
//!
//! - A comparison that ranges and guards decide becomes a constant.
//! - After a loop, a value that is then a constant or an earlier value is replaced by it.
//! - A loop that only computes values with closed forms is replaced by those.
//!
//! Only the last adds instructions. Counters are not widened, merged or rewritten.

mod counters;
mod expand;

use crate::analysis::scev::{self, Expr, Exprs, Kind, MaxValues, ScalarEvolution};
use crate::analysis::{Dominators, Loop, Loops, UseAfterLoop};
use crate::edit::idle_loops::{find_idle_loops, in_rounds};
use crate::{Functions, Job, Pass, Scope, Uses, system};
use counters::{Step, comes_from_counter};
use expand::ClosedForms;
use kernmill_engine::{Const, Function, Id, IdSet, Inst, Op};

pub const PASS: Pass = Pass {
    name: "indvars",
    summary: "Replace what loops compute by closed forms, and fold comparisons of their counters",
    options: scev::OPTIONS,
    scope: Scope::Function,
    system: || system(simplify_induction),
};

fn simplify_induction(functions: Functions<(Uses<Dominators>, Uses<Loops>)>) {
    in_rounds(functions, run_round);
}

/// Tells whether another round may find more.
fn run_round(function: &mut Function, dominators: &Dominators, loops: &Loops, max: MaxValues, job: &mut Job) -> bool {
    let mut scev = ScalarEvolution::new(function, dominators, loops, max, job);
    let idle = find_idle_loops(&mut scev, job, ClosedForms::find);
    let doomed: IdSet<Loop> = idle.loops.iter().flat_map(|(idle, _)| loops.nest(idle.l)).map(Loop::new).collect();
    let mut findings = Findings::default();
    let uses_after = loops.uses_after(function);
    job.work(function.inst_count());
    for l in loops.all().filter(|&l| !doomed.contains(l) && loops.is_reducible(l)) {
        findings.decide_comparisons(&mut scev, l);
        findings.find_exit_values(&mut scev, l, uses_after.of(l));
    }
    let mut exprs = scev.exprs;
    findings.replace_exit_values(function, &exprs, job);
    for (idle, forms) in &idle.loops {
        forms.replace_loop(function, loops, *idle, &mut exprs);
    }
    job.count("folded-comparisons", findings.decided.len());
    for (compare, holds) in findings.decided {
        function.replace(compare, Const::of_bool(holds));
    }
    idle.finish(function, job)
}

/// What can be replaced in loops that stay.
#[derive(Default)]
struct Findings {
    decided: Vec<(Inst, bool)>,
    /// Each a constant or an unknown.
    exit_values: Vec<(UseAfterLoop, Expr)>,
}

impl Findings {
    fn decide_comparisons(&mut self, scev: &mut ScalarEvolution<'_>, l: Loop) {
        let (function, loops) = (scev.function(), scev.loops());
        // The only test of a loop comes out both ways, unless it ends the first iteration.
        let only_test = match loops.exits(l) {
            Some([exit]) => function.operands(function.terminator(exit.from)).next(),
            _ => None,
        };
        for &block in loops.own_blocks(l) {
            for inst in function.insts_with_debug(block) {
                let is_worth_asking = matches!(function.op(inst), Op::ICmp(_))
                    && only_test != Some(inst.into())
                    && function.operands(inst).any(|side| comes_from_counter(function, loops, side, Step::Any));
                if is_worth_asking && let Some(holds) = scev.decide(inst) {
                    self.decided.push((inst, holds));
                }
            }
        }
    }

    fn find_exit_values(&mut self, scev: &mut ScalarEvolution<'_>, l: Loop, uses: &[UseAfterLoop]) {
        let (function, loops) = (scev.function(), scev.loops());
        let mut uses = uses.to_vec();
        uses.sort_by_key(|site| site.value);
        for uses in uses.chunk_by(|first, second| first.value == second.value) {
            let inst = uses[0].value;
            let is_integer = function.pool.int_width(function.ty(inst)).is_some();
            // After a count that is no constant, only a counter with a constant step can end at a value that exists.
            if is_integer
                && comes_from_counter(function, loops, inst.into(), Step::Any)
                && let Some(count) = scev.counts(l).exact
                && (scev.exprs.as_constant(count).is_some()
                    || comes_from_counter(function, loops, inst.into(), Step::Constant))
                && let Some(last) = scev.exit_value(inst, l)
                && matches!(scev.exprs.kind(last), Kind::Constant(_) | Kind::Unknown(_))
            {
                self.exit_values.extend(uses.iter().map(|&site| (site, last)));
            }
        }
    }

    fn replace_exit_values(&self, function: &mut Function, exprs: &Exprs, job: &mut Job) {
        for &(UseAfterLoop { value: inst, user, index }, last) in &self.exit_values {
            let replacement = match exprs.kind(last) {
                Kind::Constant(value) => function.pool.int(function.ty(inst), value as i64).into(),
                Kind::Unknown(value) => value,
                _ => continue,
            };
            if function.type_of(replacement) == function.ty(inst) {
                function.set_operand(user, index as usize, replacement);
                job.count("exit-values", 1);
            }
        }
    }
}
