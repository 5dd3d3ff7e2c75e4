//! The systems that stand before, between and after passes, and the check of dominance.

use crate::Failure;
use crate::analysis::{AllCaches, Cached, Dominators};
use crate::context::{Body, Rank, Run};
use crate::edit::unreachable;
use crate::stage::{Unit, Units};
use bevy_ecs::prelude::*;
use kernmill_engine::{
    Block, Fault, Function, FunctionTraits, IdSet, Inst, Op, Tuning, Value, verify_structure, verify_types,
};

/// Checks all that analyses and passes rely on in a function that was just read.
pub fn verify_input(function: &Function, dominators: &mut Cached<Dominators>, tuning: Tuning) -> Result<(), Fault> {
    let dominance = || verify_dominance(function, dominators.get(function, tuning));
    let (types, dominance) = tuning.join(function.inst_count(), || verify_types(function), dominance);
    types.and(dominance)
}

fn verify_dominance(function: &Function, dominators: &Dominators) -> Result<(), Fault> {
    let mut first_bad = None;
    visit_undominated(function, dominators, |op| !op.is_debug(), |inst, _| first_bad = first_bad.or(Some(inst)));
    first_bad.map_or(Ok(()), |inst| Err(Fault::at(inst, "an operand is not defined on every path to this use")))
}

/// Tells `found` of each operand, of the reachable instructions wanted, that its definition does not dominate.
fn visit_undominated(
    function: &Function,
    dominators: &Dominators,
    wanted: impl Fn(Op) -> bool,
    mut found: impl FnMut(Inst, usize),
) {
    let mut passed = IdSet::new(function.inst_bound());
    function.params().for_each(|param| _ = passed.insert(param));
    // An invoke's result exists from its normal successor on.
    let reaches = |definition: Inst, block: Block| match function.op(definition) {
        Op::Invoke => {
            let home = function.block_of(definition);
            let normal = function.successors(home).first().map(|edge| edge.block);
            dominators.strictly_dominates(home, block)
                && normal.is_some_and(|normal| dominators.dominates(normal, block))
        }
        _ => dominators.dominates(function.block_of(definition), block),
    };
    for &block in dominators.order() {
        for inst in function.insts_with_debug(block) {
            let op = function.op(inst);
            let operands = if wanted(op) { function.settled_operands(inst) } else { &[] };
            for (index, definition) in operands.iter().enumerate().filter_map(|(i, v)| Some((i, v.as_inst()?))) {
                let is_available = if op == Op::Phi {
                    let edge = function.predecessors(block)[index];
                    let is_own_edge = function.block_of(definition) == edge.block && edge.slot() == 0;
                    is_own_edge || !dominators.is_reachable(edge.block) || reaches(definition, edge.block)
                } else {
                    passed.contains(definition)
                        && (function.block_of(definition) == block || reaches(definition, block))
                };
                if !is_available {
                    found(inst, index);
                }
            }
            passed.insert(inst);
        }
    }
}

type WithDominators<'w, 's> = Query<'w, 's, (&'static Rank, &'static mut Body, &'static mut Cached<Dominators>)>;

/// Refuses invalid input, and removes unreachable code, in which a value may be defined by itself.
pub(crate) fn admit_input(mut query: WithDominators, mut run: ResMut<Run>) {
    let tuning = run.settings.tuning;
    let mut batch: Vec<_> = query.iter_mut().collect();
    batch.sort_by_key(|(rank, ..)| **rank);
    for (&Rank(rank), mut body, mut dominators) in batch {
        let function = &mut *body.0;
        if function.is_admitted() && !run.settings.verifies_each {
            continue;
        }
        if let Err(fault) = verify_input(function, &mut dominators, tuning) {
            run.failure = Some(Failure::Input { function: rank, fault });
            return;
        }
        if run.steps.is_empty() {
            continue;
        }
        let has_unreachable = dominators.get(function, tuning).order().len() < function.block_count();
        if has_unreachable && !function.traits().contains(FunctionTraits::NO_OPTIMIZE) {
            unreachable::prune(function);
            function.settle();
        }
        function.admit();
    }
}

pub(crate) fn audit_batch(query: Query<(&Rank, &Body, AllCaches)>, mut run: ResMut<Run>) {
    let mut batch: Vec<_> = query.iter().collect();
    batch.sort_by_key(|(rank, ..)| **rank);
    batch.into_iter().for_each(|(_, body, caches)| audit(&body.0, || caches.audit(&body.0), &mut run));
}

pub(crate) fn audit_module(units: Res<Units>, mut run: ResMut<Run>) {
    for Unit { body, dominators, .. } in &units.0 {
        audit(&body.0, || dominators.audit(&body.0), &mut run);
    }
}

/// Holds what the last pass left to all that the next one relies on.
fn audit(function: &Function, audit_analyses: impl FnOnce() -> Result<(), Fault>, run: &mut Run) {
    let Some(pass) = run.stats.last().map(|stats| stats.name).filter(|_| run.failure.is_none()) else { return };
    let verdict = verify_structure(function)
        .and_then(|()| verify_input(function, &mut Cached::default(), run.settings.tuning))
        .and_then(|()| unreachable::verify_pruned(function))
        .and_then(|()| audit_analyses());
    if let Err(fault) = verdict {
        const SHORT: usize = 400;
        let listing = if function.inst_count() <= SHORT { format!("\n{function}") } else { String::new() };
        let message = format!("internal error in {} at {:?}: {fault}{listing}", function.name(), fault.site);
        run.failure = Some(Failure::Pass { pass, message });
    }
}

/// Passes move code without regard to debug records. Where the format needs a record's value to dominate it, one that
/// no longer does is dropped here.
pub(crate) fn release_debug_records(units: &mut [Unit], tuning: Tuning) {
    for Unit { body: Body(function), dominators, .. } in units {
        if !function.has_debug_records() || !function.pool.target().is_structured || function.is_pristine() {
            continue;
        }
        let mut stale = Vec::new();
        visit_undominated(function, dominators.get(function, tuning), Op::is_debug, |record, at| {
            stale.push((record, at))
        });
        for (record, index) in stale {
            let ty = function.type_of(function.operand(record, index));
            let poison = Value::from(function.pool.poison(ty));
            function.set_operand(record, index, poison);
        }
        function.settle();
    }
}
