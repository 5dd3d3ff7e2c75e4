//! On a GPU: weighing the live range of each hoisted value against the work that it saves.
//!
//! An expression is weighed as a whole, where its result is used in the loop. Its inner values take no register once it
//! is hoisted, and they stay with it if it stays.

use super::hoist::{Hoists, Move};
use super::nest::Nest;
use super::registers::{Growth, Registers};
use crate::facts::price_of;
use kernmill_engine::{Function, Inst, Op, Value};
use rustc_hash::FxHashMap;

/// What a load saves, in simple operations.
pub(super) const LOAD_WORK: usize = 4;

#[derive(Clone, Copy, Default)]
struct Candidate {
    /// Its one user, if that may leave the same loop.
    owner: Option<Inst>,
    /// The work of the expression that it ends.
    work: usize,
    /// The most work that its users can take out of the loop only if it leaves too.
    work_after: usize,
    /// What no longer lives through the loop once that expression has left.
    freed: Growth,
    /// How many of its uses have left.
    uses_gone: usize,
}

fn work_of(function: &Function, inst: Inst) -> usize {
    match function.op(inst) {
        Op::Load => LOAD_WORK,
        Op::Construct | Op::Shuffle | Op::Insert => 0,
        _ => price_of(function, inst) * function.pool.part_count(function.ty(inst)).unwrap_or(1).min(16) as usize,
    }
}

/// Takes back the moves that the registers do not allow, or lets them leave fewer loops.
pub(super) fn weigh(function: &Function, nest: &Nest, hoists: &mut Hoists, registers: &mut Registers) {
    let mut moves = std::mem::take(&mut hoists.moves);
    let mut candidates = find_candidates(function, hoists, &moves);
    for &Move { site, out_of } in &moves {
        let (inst, mut candidate) = (site.inst, candidates[&site.inst]);
        let mut depth = nest.loops.depth(out_of);
        for value in function.operands(inst) {
            depth = depth.max(hoists.depth_of(function, nest, site.home, value) + 1);
            let Some(operand) = value.as_inst() else { continue };
            let other = candidates.get(&operand).copied().unwrap_or_default();
            if other.owner.is_some() {
                (candidate.work, candidate.freed) = (candidate.work + other.work, candidate.freed.plus(other.freed));
            } else if other.uses_gone + 1 == function.use_count(operand) {
                candidate.freed = candidate.freed.plus(registers.growth_by(function, operand));
            }
        }
        let (growth, work) =
            (registers.growth_by(function, inst).minus(candidate.freed), candidate.work + candidate.work_after);
        let choice =
            nest.choices(site.home, depth).find(|&l| candidate.owner.is_some() || registers.take(l, growth, work));
        hoists.left[inst] = choice;
        candidates.insert(inst, candidate);
        for operand in function.operands(inst).filter_map(Value::as_inst).filter(|_| choice.is_some()) {
            candidates.entry(operand).or_default().uses_gone += 1;
        }
    }
    for step in moves.iter_mut().rev() {
        let (inst, home) = (step.site.inst, step.site.home);
        if let Some(owner) = candidates[&inst].owner.filter(|_| hoists.left[inst].is_some()) {
            hoists.left[inst] = hoists.left[owner].filter(|&l| nest.loops.encloses(l, home));
        }
        step.out_of = hoists.left[inst].unwrap_or(step.out_of);
    }
    moves.retain(|step| hoists.left[step.site.inst].is_some());
    hoists.moves = moves;
}

fn find_candidates(function: &Function, hoists: &Hoists, moves: &[Move]) -> FxHashMap<Inst, Candidate> {
    let mut candidates: FxHashMap<Inst, Candidate> = FxHashMap::default();
    for &Move { site, out_of } in moves.iter().rev() {
        let candidate = candidates.entry(site.inst).or_default();
        candidate.work = work_of(function, site.inst);
        let enabled = candidate.work + candidate.work_after;
        for operand in function.operands(site.inst).filter_map(Value::as_inst) {
            if hoists.left[operand] == Some(out_of) {
                let operand_of = candidates.entry(operand).or_default();
                operand_of.work_after = operand_of.work_after.max(enabled);
                operand_of.owner = (function.use_count(operand) == 1).then_some(site.inst);
            }
        }
    }
    candidates
}
