//! Verifying before, between and after passes.

use super::components::Unit;
use super::{Failure, Settings, blaming};
use crate::analysis::{Cached, Dominators};
use crate::edit::{repair_types, unreachable};
use crate::facts::needs_legalization;
use crate::verify::{verify_edited, verify_input, visit_undominated};
use kernmill_engine::{Fault, Function, FunctionTraits, Meter, Op, Tuning};

/// Refuses invalid input. If passes follow, removes unreachable code, in which a value may be defined by itself.
pub(super) fn admit(Unit { body, analyses }: &mut Unit, settings: Settings, has_passes: bool) -> Result<(), Failure> {
    if body.function.is_admitted() && !settings.verifies_each {
        return Ok(());
    }
    let verdict = blaming(&mut body.function, |function| {
        if let Err(fault) = verify_input(function, &mut analyses.dominators, settings.tuning) {
            if !has_passes || !needs_legalization(&function.pool) {
                return Err(fault);
            }
            // An HLSL front end leaves some types wrong on purpose.
            repair_types(function, &Meter::default());
            function.settle();
            verify_input(function, &mut analyses.dominators, settings.tuning)?;
        }
        if has_passes {
            let reached = analyses.dominators.get(function, settings.tuning).order().len();
            if reached < function.block_count() && !function.traits().contains(FunctionTraits::NO_OPTIMIZE) {
                unreachable::prune(function);
                function.settle();
            }
            function.admit();
        }
        Ok(())
    });
    verdict.map_err(|fault| Failure::Input { function: body.index, fault })
}

/// Holds what a pass left to all that the next one relies on.
pub(super) fn audit(
    pass: &str,
    function: &Function,
    tuning: Tuning,
    audit_analyses: impl FnOnce() -> Result<(), Fault>,
) -> Result<(), Failure> {
    let verdict = verify_edited(function, &mut Cached::default(), tuning)
        .and_then(|()| unreachable::verify_pruned(function))
        .and_then(|()| audit_analyses());
    verdict.map_err(|fault| {
        const SHORT: usize = 400;
        let listing = if function.inst_count() <= SHORT { format!("\n{function}") } else { String::new() };
        Failure::internal(Some(pass), Some(&function.name()), &format!("at {:?}, {fault}{listing}", fault.site))
    })
}

/// Verifies a function that passes have changed, so that no fault of theirs is ever written.
pub(super) fn release(Unit { body, analyses }: &mut Unit, tuning: Tuning) -> Result<(), Failure> {
    if body.function.revision() == body.given {
        return Ok(());
    }
    blaming(&mut body.function, |function| {
        if let Err(fault) = verify_edited(function, &mut analyses.dominators, tuning) {
            return Err(Failure::internal(None, Some(&function.name()), &format!("at {:?}, {fault}", fault.site)));
        }
        if function.has_debug_records() && function.pool.target().debug_records_need_dominance {
            drop_undominated_records(function, analyses.dominators.get(function, tuning));
        }
        analyses.dominators.clear();
        Ok(())
    })
}

/// Passes move code without regard to debug records, so a record may name a value that no longer dominates it.
fn drop_undominated_records(function: &mut Function, dominators: &Dominators) {
    let mut stale = Vec::new();
    let ranks = 0..dominators.order().len();
    visit_undominated(function, dominators, ranks, Op::is_debug, |record, index| stale.push((record, index)));
    for (record, index) in stale {
        let ty = function.type_of(function.operand(record, index));
        let poison = function.pool.poison(ty);
        function.set_operand(record, index, poison);
    }
    function.settle();
}
