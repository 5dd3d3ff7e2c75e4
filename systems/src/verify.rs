//! Verifying a function: the engine's checks, and those that need dominators.

use crate::analysis::{Cached, Dominators, verify_constructs};
use kernmill_engine::{Block, Fault, Function, IdSet, Inst, Op, Tuning, verify_structure_with, verify_types_with};
use std::ops::Range;

/// Checks all that analyses and passes rely on in a function that was just read.
pub fn verify_input(function: &Function, dominators: &mut Cached<Dominators>, tuning: Tuning) -> Result<(), Fault> {
    let size = function.inst_count();
    let dominance = || verify_dominance(function, dominators.get(function, tuning), tuning);
    let others = || tuning.join(size, || verify_types_with(function, tuning), || verify_constructs(function));
    let (dominance, (types, constructs)) = tuning.join(size, dominance, others);
    types.and(constructs).and(dominance)
}

/// As `verify_input`, with what only an edit can break.
pub(crate) fn verify_edited(
    function: &Function,
    dominators: &mut Cached<Dominators>,
    tuning: Tuning,
) -> Result<(), Fault> {
    verify_structure_with(function, tuning)?;
    verify_input(function, dominators, tuning)
}

fn verify_dominance(function: &Function, dominators: &Dominators, tuning: Tuning) -> Result<(), Fault> {
    tuning.try_ranges(function.inst_count(), dominators.order().len(), |ranks| {
        let mut first_bad = None;
        let found = |inst, _| first_bad = first_bad.or(Some(inst));
        visit_undominated(function, dominators, ranks, |op| !op.is_debug(), found);
        first_bad.map_or(Ok(()), |inst| Err(Fault::at(inst, "an operand is not defined on every path to this use")))
    })
}

/// Tells `found` of each operand that its definition does not dominate, in the instructions wanted of those blocks.
pub(crate) fn visit_undominated(
    function: &Function,
    dominators: &Dominators,
    ranks: Range<usize>,
    wanted: impl Fn(Op) -> bool,
    mut found: impl FnMut(Inst, usize),
) {
    let mut passed = IdSet::new(function.inst_bound());
    function.params().for_each(|param| _ = passed.insert(param));
    // An invoke's result exists from its normal successor on.
    let reaches = |definition: Inst, block: Block| match (function.op(definition), function.block_of(definition)) {
        (Op::Invoke, home) => {
            let normal = function.successors(home).first().map(|edge| edge.block);
            dominators.strictly_dominates(home, block)
                && normal.is_some_and(|normal| dominators.dominates(normal, block))
        }
        (_, home) => home == Block::ENTRY || dominators.dominates(home, block),
    };
    for &block in &dominators.order()[ranks] {
        for inst in function.insts_with_debug(block) {
            let op = function.op(inst);
            let operands = if wanted(op) { function.settled_operands(inst) } else { &[] };
            for (index, operand) in operands.iter().enumerate() {
                let Some(definition) = operand.as_inst() else { continue };
                let is_available = if op == Op::Phi {
                    let edge = function.predecessors(block)[index];
                    let is_own_edge = function.block_of(definition) == edge.block && edge.slot() == 0;
                    is_own_edge || !dominators.is_reachable(edge.block) || reaches(definition, edge.block)
                } else if function.block_of(definition) == block {
                    passed.contains(definition)
                } else {
                    reaches(definition, block)
                };
                if !is_available {
                    found(inst, index);
                }
            }
            passed.insert(inst);
        }
    }
}
