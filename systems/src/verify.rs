//! Verifying a function: the engine's checks, and those that need dominators.

use crate::analysis::{Cached, Dominators};
use kernmill_engine::{Block, Fault, Function, IdSet, Inst, Op, Tuning, verify_structure, verify_types};

/// Checks all that analyses and passes rely on in a function that was just read.
pub fn verify_input(function: &Function, dominators: &mut Cached<Dominators>, tuning: Tuning) -> Result<(), Fault> {
    let dominance = || verify_dominance(function, dominators.get(function, tuning));
    let types = || verify_types(function).and_then(|()| crate::analysis::verify_constructs(function));
    let (types, dominance) = tuning.join(function.inst_count(), types, dominance);
    types.and(dominance)
}

/// As `verify_input`, with what only an edit can break.
pub(crate) fn verify_edited(
    function: &Function,
    dominators: &mut Cached<Dominators>,
    tuning: Tuning,
) -> Result<(), Fault> {
    verify_structure(function)?;
    verify_input(function, dominators, tuning)
}

fn verify_dominance(function: &Function, dominators: &Dominators) -> Result<(), Fault> {
    let mut first_bad = None;
    visit_undominated(function, dominators, |op| !op.is_debug(), |inst, _| first_bad = first_bad.or(Some(inst)));
    first_bad.map_or(Ok(()), |inst| Err(Fault::at(inst, "an operand is not defined on every path to this use")))
}

/// Tells `found` of each operand, of the reachable instructions wanted, that its definition does not dominate.
pub(crate) fn visit_undominated(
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
