//! Remembering where the simplifier found nothing, so that a later pass need not ask again.
//!
//! The memo holds a hash of the operands that each instruction had then. So no edit has to tell it anything, and a stale
//! or colliding entry can only cost a simplification.

use super::parts::is_about_parts;
use super::{answer, simplify_inst};
use crate::facts::{KNOWN_BITS_DEPTH, Lens, decided_by_branch};
use bevy_ecs::component::Component;
use kernmill_engine::{Column, Function, Id, Inst, Op, Tuning, Value};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;

/// How many levels of definitions, from an instruction up, have the operands that the memo knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnchangedDepth(u8);

impl UnchangedDepth {
    pub const NONE: Self = Self(0);
    /// All the levels that the rules for a memoized operation look at. Any other instruction has this too.
    pub const FULL: Self = Self(KNOWN_BITS_DEPTH as u8 + 1);

    /// Of a memoized instruction, given whether the memo knows it and the depths of its operands.
    #[inline]
    pub fn of(function: &Function, op: Op, is_known: bool, mut operands: impl Iterator<Item = (Inst, Self)>) -> Self {
        if !is_about_parts(op) {
            let below = |least: Self, (_, Self(levels))| least.min(Self(levels + 1));
            return if is_known { operands.fold(Self::FULL, below) } else { Self::NONE };
        }
        // A part is followed through any number of composites, but through nothing else. Other operations look no
        // further than the composite that is their operand.
        if !is_known {
            Self(Self::FULL.0 - 2)
        } else if operands.any(|(used, depth)| depth != Self::FULL && is_about_parts(function.op(used))) {
            Self(Self::FULL.0 - 1)
        } else {
            Self::FULL
        }
    }

    /// Rules look only at a phi's own operands.
    #[inline]
    pub fn of_phi(is_known: bool) -> Self {
        if is_known { Self::FULL } else { Self::NONE }
    }
}

#[derive(Component, Debug, Default)]
pub struct Memo {
    hashes: Column<Inst, Option<NonZeroU32>>,
}

#[inline]
fn hash_operands(operands: impl Iterator<Item = Value>) -> Option<NonZeroU32> {
    let mut hasher = FxHasher::default();
    operands.for_each(|operand| operand.hash(&mut hasher));
    Some(NonZeroU32::MIN | hasher.finish() as u32)
}

/// The rules for the other operations are trivial, or read memory.
#[inline]
pub fn is_memoized(op: Op) -> bool {
    use Op::*;
    matches!(op, Unary(_) | Binary(_) | ICmp(_) | FCmp(_) | Cast(_) | Select | Offset | AccessChain)
        || is_about_parts(op)
}

impl Memo {
    /// Whether the instruction had these operands when nothing was found for it.
    #[inline]
    pub fn knows(&self, inst: Inst, operands: impl Iterator<Item = Value>) -> bool {
        self.hashes.get(inst).is_some_and(|&hash| hash == hash_operands(operands))
    }

    pub fn pays_to_survey(function: &Function, tuning: Tuning) -> bool {
        function.inst_count() >= tuning.piece(1 << 16)
    }

    /// Asks about all instructions in parallel, unless some are known already. Most are left as they are, so the sweep
    /// that follows has little more to do than to read the memo.
    pub fn survey(&mut self, function: &Function, tuning: Tuning) {
        if !self.hashes.is_empty() {
            return;
        }
        self.hashes.grow(function.inst_bound(), None);
        tuning.for_chunks(self.hashes.values_mut(), |first, hashes| {
            for (inst, hash) in (first..).map(Inst::new).zip(hashes) {
                let (op, operands) = (function.op(inst), function.settled_operands(inst));
                let has_no_answer = || {
                    !operands.iter().all(|operand| operand.is_const())
                        && answer(Lens::plain(function), function.data(inst), operands).is_none()
                };
                if op == Op::Phi || (is_memoized(op) && !is_about_parts(op) && has_no_answer()) {
                    *hash = hash_operands(operands.iter().copied());
                }
            }
        });
    }

    pub fn sweep(&mut self, function: &Function) -> Sweep<'_> {
        self.hashes.grow(function.inst_bound(), None);
        Sweep { depths: Column::filled(self.hashes.len(), UnchangedDepth::FULL), memo: self }
    }
}

/// One visit to a function's instructions, definitions first.
pub struct Sweep<'a> {
    memo: &'a mut Memo,
    depths: Column<Inst, UnchangedDepth>,
}

impl Sweep<'_> {
    #[inline]
    pub fn pass_phi(&mut self, function: &Function, phi: Inst) {
        if let Some(known) = self.memo.hashes.get_mut(phi) {
            let hash = hash_operands(function.operands(phi));
            self.depths[phi] = UnchangedDepth::of_phi(std::mem::replace(known, hash) == hash);
        }
    }

    /// After `simplify`: whether all that rules look at is as an earlier sweep left it.
    #[inline]
    pub fn is_unchanged(&self, inst: Inst) -> bool {
        self.depths.get(inst) == Some(&UnchangedDepth::FULL)
    }

    /// As `simplify_inst`.
    #[inline]
    pub fn simplify(&mut self, function: &mut Function, inst: Inst) -> Option<Value> {
        if !is_memoized(function.op(inst)) || inst.index() >= self.depths.len() {
            return simplify_inst(function, inst);
        }
        let hash = hash_operands(function.operands(inst));
        let is_known = std::mem::replace(&mut self.memo.hashes[inst], hash) == hash;
        let with_depth = |used| (used, self.depths.get(used).copied().unwrap_or(UnchangedDepth::NONE));
        let definitions = function.operands(inst).filter_map(Value::as_inst).map(with_depth);
        self.depths[inst] = UnchangedDepth::of(function, function.op(inst), is_known, definitions);
        if self.depths[inst] == UnchangedDepth::FULL {
            decided_by_branch(function, inst)
        } else {
            simplify_inst(function, inst)
        }
    }
}
