//! Turning local variables that are only loaded and stored into SSA values.
//!
//! One sweep finds every access, phis are placed per variable at a cost that follows their number, and one walk of the
//! dominator tree renames all variables. Phis that turn out unused or trivial are then removed, so the result is pruned
//! without computing liveness per variable.

mod demote;
mod placement;
mod rename;
mod survey;

pub(crate) use demote::demote_resources;

use crate::Job;
use crate::analysis::{Cached, Dominators};
use kernmill_engine::{Block, DebugKind, Flags, Function, Inst, InstData, Op, Type, entity};

entity! {
    struct Variable = "variable";
}

/// Returns how many variables went. Promoting one that held another's address can free that one, so it repeats.
pub fn promote(function: &mut Function, dominators: &mut Cached<Dominators>, job: &mut Job) -> usize {
    promote_all(function, dominators, false, job)
}

/// As `promote`, and makes phis even of resources and pointers. The caller must end with `demote_resources`.
pub(crate) fn promote_resources(function: &mut Function, dominators: &mut Cached<Dominators>, job: &mut Job) {
    promote_all(function, dominators, true, job);
}

fn promote_all(
    function: &mut Function,
    dominators: &mut Cached<Dominators>,
    joins_resources: bool,
    job: &mut Job,
) -> usize {
    // Each round costs the whole function, so a longer chain of pointers to locals is followed only this far.
    const ROUNDS: usize = 8;
    let mut total = 0;
    for _ in job.meter.rounds(ROUNDS) {
        let Some(mut survey) = survey::Survey::of_candidates(function) else { break };
        survey.joins_resources = joins_resources;
        let dominators = dominators.get(function, job.tuning);
        if !survey.find_accesses(function, dominators, job) {
            break;
        }
        let sites = placement::place_phis(function, dominators, &mut survey, job);
        let promoted = rename::rename(function, dominators, &survey, &sites, job);
        total += promoted;
        if promoted == 0 || !survey.may_have_freed_others(function) {
            break;
        }
    }
    job.count("promoted", total);
    total
}

/// The entry block's variables of one element, by rising id.
pub fn candidates(function: &Function) -> Vec<Inst> {
    let is_variable = |&inst: &Inst| function.op(inst) == Op::Alloca && is_candidate(function, inst);
    let mut variables: Vec<Inst> = function.insts_with_debug(Block::ENTRY).filter(is_variable).collect();
    // They stand in a few runs, which a stable sort finds.
    variables.sort();
    variables
}

pub fn is_candidate(function: &Function, alloca: Inst) -> bool {
    let is_single = function.operands(alloca).all(|count| function.pool.as_u64(count) == Some(1));
    function.block_of(alloca) == Block::ENTRY && is_single && !function.flags(alloca).contains(Flags::SPECIAL_SLOT)
}

/// For a variable that goes without a trace: the debugger should still know it, as one without a value.
pub fn forget_declaration(function: &mut Function, declaration: Inst) {
    let mut operands = function.operand_list(declaration);
    operands[0] = function.pool.poison(Type::I32).into();
    function.rewrite(
        declaration,
        InstData { op: Op::Debug(DebugKind::Value), ..function.data(declaration) },
        &operands,
    );
}
