//! The pass `instcombine`: the rewrites that need a new or a changed instruction, which the simplifier never makes.
//!
//! A forward sweep lets each instruction skip the ones that its operands came through. Then the parts of composites
//! that nothing reads are found, and a backward sweep builds each composite in as few instructions as it can. Last,
//! loads are narrowed to what is read of them. No other rewrite adds instructions, and none changes a float result.

mod addresses;
mod aggregates;
mod arithmetic;
mod chains;
mod demand;
mod extracts;
mod loads;
mod vectors;

use crate::analysis::Dominators;
use crate::facts::{Lens, Plain};
use crate::simplify::{Memo, Sweep, has_rules};
use crate::{Functions, Job, Pass, Scope, Uses, system};
use chains::Chains;
use demand::Demand;
use kernmill_engine::{Block, Function, IdSet, Inst, InstData, Meter, Op, Payload, Place, Type, TypeKind, Value};

pub const PASS: Pass = Pass {
    name: "instcombine",
    summary: "Fold chains of composite, address and arithmetic instructions, and drop unused components",
    options: &[],
    scope: Scope::Function,
    system: || system(combine_instructions),
};

/// How often one instruction is rewritten in one visit.
const REWRITES: usize = 4;

fn combine_instructions(functions: Functions<(Uses<Dominators>, &'static mut Memo)>) {
    functions.for_each(|function, (mut dominators, mut memo), job| {
        combine_function(function, dominators.get(function, job.tuning).order(), &mut memo, job);
    });
}

fn combine_function(function: &mut Function, order: &[Block], memo: &mut Memo, job: &mut Job) {
    let mut pass = Combiner { function, chains: Chains::default(), rewritten: 0, meter: job.meter.fork() };
    pass.sweep_forward(order, memo, Visits::All);
    let before = pass.rewritten;
    if pass.function.insts_where(builds_composite).next().is_some() {
        pass.rebuild_composites(order);
    }
    if pass.rewritten > before {
        pass.chains = Chains::default();
        pass.sweep_forward(order, memo, Visits::Changed);
    }
    pass.narrow_loads();
    job.count("rewritten", pass.rewritten);
}

fn builds_composite(op: Op) -> bool {
    matches!(op, Op::Insert | Op::InsertElement | Op::Shuffle | Op::Construct)
}

/// The instructions on which a sweep tries its rules.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visits {
    All,
    /// Those near a change since the last sweep.
    Changed,
}

struct Combiner<'a> {
    function: &'a mut Function,
    chains: Chains,
    rewritten: usize,
    meter: Meter,
}

impl Combiner<'_> {
    fn lens(&self) -> Lens<'_, Plain> {
        Lens::plain(self.function)
    }

    fn sweep_forward(&mut self, order: &[Block], memo: &mut Memo, visits: Visits) {
        let mut sweep = memo.sweep(self.function);
        for &block in order {
            let mut cursor = self.function.cursor(block);
            while let Some(inst) = cursor.next(self.function) {
                self.meter.count(1);
                match self.function.op(inst) {
                    Op::Phi => sweep.pass_phi(self.function, inst),
                    Op::Store => self.drop_undefined_store(inst),
                    op if has_rules(op) => self.visit(inst, &mut sweep, visits),
                    _ => {}
                }
            }
        }
    }

    fn visit(&mut self, inst: Inst, sweep: &mut Sweep, visits: Visits) {
        if self.function.use_count(inst) == 0 {
            self.forget_order_of_built_in(inst);
            return self.function.remove_if_dead(inst.into(), |_, _| {});
        }
        for rewrites in 0..REWRITES {
            if let Some(value) = sweep.simplify(self.function, inst) {
                self.replace(inst, value);
                return;
            }
            if visits == Visits::Changed && rewrites == 0 && sweep.is_unchanged(inst) && !self.is_sole_extract(inst) {
                return;
            }
            if self.combine(inst).is_none() || self.function.is_removed(inst) {
                return;
            }
        }
    }

    /// Such an extract may take over its operand's work, which the memo cannot tell since it knows no use counts.
    fn is_sole_extract(&self, inst: Inst) -> bool {
        self.function.op(inst) == Op::Extract && self.sole_definition(self.function.operand(inst, 0)).is_some()
    }

    /// `Some` if it changed anything, as for each rule.
    fn combine(&mut self, inst: Inst) -> Option<()> {
        match self.function.op(inst) {
            Op::Extract | Op::ExtractElement => self.shorten_extract(inst),
            Op::InsertElement => self.fix_index(inst),
            Op::AccessChain => self.join_chains(inst).or_else(|| self.skip_casts_of_indices(inst)),
            _ => self.combine_arithmetic(inst),
        }
    }

    fn rebuild_composites(&mut self, order: &[Block]) {
        let (demand, builders) = Demand::with_builders(self.function, order, &mut self.meter);
        for &inst in builders.iter().rev() {
            self.drop_unread_parts(inst, demand.of(inst));
        }
        let mut walked = IdSet::default();
        for &inst in &builders {
            self.meter.count(1);
            match self.function.pool.type_kind(self.function.ty(inst)) {
                _ if self.function.is_removed(inst) || walked.contains(inst) => None,
                TypeKind::Vector { .. } => self.regroup(inst, demand.of(inst)),
                _ => self.collapse_inserts(inst, &mut walked),
            };
        }
    }

    /// The instruction that gives the value, if nothing else uses it.
    fn sole_definition(&self, value: Value) -> Option<(Inst, Op)> {
        self.function.definition(value).filter(|&(inst, _)| self.function.use_count(inst) == 1)
    }

    fn replace(&mut self, inst: Inst, value: Value) -> Option<()> {
        if value == inst.into() {
            return None;
        }
        self.function.replace_and_prune(inst, value);
        self.rewritten += 1;
        Some(())
    }

    /// Makes the instruction another operation, which keeps its notes and no flags.
    fn rewrite(&mut self, inst: Inst, op: Op, operands: &[Value]) -> Option<()> {
        let data = InstData { op, flags: Default::default(), payload: Payload::NONE, ..self.function.data(inst) };
        self.rewrite_as(inst, data, operands)
    }

    fn rewrite_as(&mut self, inst: Inst, data: InstData, operands: &[Value]) -> Option<()> {
        if data.op == self.function.op(inst) && self.function.operands(inst).eq(operands.iter().copied()) {
            return None;
        }
        let old = self.function.operand_list(inst);
        self.function.rewrite(inst, data, operands);
        for operand in old {
            self.function.remove_if_dead(operand, |_, _| {});
        }
        self.rewritten += 1;
        Some(())
    }

    /// Adds an instruction before `user`, with its location.
    fn add_before(&mut self, user: Inst, op: Op, ty: Type, operands: &[Value]) -> Value {
        let data = InstData::new(op, ty).located(self.function.location(user));
        self.function.insert(Place::Before(user), data, operands).into()
    }

    fn index(&mut self, index: u64) -> Value {
        self.function.pool.index(index as u32).into()
    }
}
