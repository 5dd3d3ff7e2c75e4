//! Making a switch smaller, or something simpler.

use super::edits::{ends_in, is_passage};
use super::exits::is_dead_end;
use super::flatten::is_hinted;
use super::worklist::Simplifier;
use crate::facts::Plain;
use crate::simplify::simplify;
use kernmill_engine::{
    BinaryOp, Block, CastOp, Const, Construct, Function, Inst, InstData, IntPredicate, Op, PhiValues, Type,
};
use rustc_hash::FxHashMap;

/// The most cases that are each checked against what is known of the selector.
const MAX_CHECKED_CASES: usize = 64;

/// Where an edge comes to, past a block that does nothing, and with which values.
pub(super) fn outcome(function: &Function, block: Block, index: usize) -> (Block, PhiValues) {
    let target = function.successor(block, index);
    if is_passage(function, target) && !function.has_phis(target) {
        (function.successor(target, 0), function.phi_values(target, 0))
    } else {
        (target, function.phi_values(block, index))
    }
}

fn equality() -> InstData {
    InstData::new(Op::ICmp(IntPredicate::Eq), Type::BOOL)
}

impl Simplifier<'_> {
    /// Removes the cases that do what the default does, or that cannot be taken. Lowers the size.
    pub fn remove_needless_cases(&mut self, block: Block) -> bool {
        let (function, edges) = (&*self.function, self.function.successors(block));
        let default = edges[0].block;
        // A case that falls through, or is fallen into, must keep its place.
        if self.is_structured {
            let is_merge = function.merge_of(default) == Some(block);
            let kept: Vec<bool> = edges.iter().map(|edge| !is_merge || edge.block != default).collect();
            return self.keep_cases(block, &kept);
        }
        if is_dead_end(function, default) && edges[1..].iter().all(|edge| edge.block == edges[1].block) {
            return self.take_edge(block, 1);
        }
        let mut kept: Vec<bool> =
            edges.iter().map(|edge| edge.block != default && !is_dead_end(function, edge.block)).collect();
        self.rule_out_cases(block, &mut kept);
        self.keep_cases(block, &kept)
    }

    fn keep_cases(&mut self, block: Block, kept: &[bool]) -> bool {
        let removed = kept[1..].iter().filter(|&&is_kept| !is_kept).count();
        if removed > 0 {
            self.retain_cases(block, |index| kept[index]);
            self.job.count("removed-cases", removed);
        }
        removed > 0
    }

    /// Clears the cases that the selector's own operation rules out.
    fn rule_out_cases(&mut self, block: Block, kept: &mut [bool]) {
        let (end, selector) = (self.function.terminator(block), self.tested(block));
        let is_narrowed = self.function.definition(selector).is_some_and(|(_, op)| {
            use BinaryOp::*;
            matches!(op, Op::Binary(And | Or | Shl | LShr | URem) | Op::Cast(CastOp::ZExt | CastOp::SExt))
        });
        if is_narrowed && kept.len() <= MAX_CHECKED_CASES {
            for (index, is_kept) in kept.iter_mut().enumerate().skip(1) {
                let operands = [selector, self.function.operand(end, index)];
                *is_kept &= simplify(self.function, equality(), &operands, &Plain) != Some(Const::FALSE.into());
            }
        }
    }

    /// For a switch with one case, or on a select between two constants. Lowers the size.
    pub fn switch_to_branch(&mut self, block: Block) -> bool {
        let (end, selector) = (self.function.terminator(block), self.tested(block));
        let (condition, indices) = match self.function.definition(selector) {
            _ if self.is_structured => return false,
            Some((select, Op::Select))
                if self.function.operands(select).skip(1).all(|side| self.function.pool.as_int(side).is_some()) =>
            {
                let edge_for = |side| self.edge_for_constant(block, self.function.operand(select, side)).unwrap_or(0);
                let indices = [1, 2].map(edge_for);
                (self.function.operand(select, 0), indices)
            }
            _ if self.function.operand_count(end) == 2 => {
                (self.emit(block, equality(), &[selector, self.function.operand(end, 1)]), [1, 0])
            }
            _ => return false,
        };
        let [yes, no] =
            indices.map(|index| (self.function.successor(block, index), self.function.phi_values(block, index)));
        self.replace_terminator(block, Op::Branch, &[condition], &[(yes.0, &yes.1), (no.0, &no.1)]);
        self.did("switches-to-branches")
    }

    /// For a switch with two cases at most that only chooses one value. Lowers the blocks with several successors.
    pub fn switch_to_selects(&mut self, block: Block) -> bool {
        let (function, count) = (&*self.function, self.function.successors(block).len());
        if !(2..=3).contains(&count) || is_hinted(function, block) {
            return false;
        }
        let first = usize::from(!self.is_structured && is_dead_end(function, function.successor(block, 0)));
        let outcomes: Vec<(Block, PhiValues)> = (first..count).map(|index| outcome(function, block, index)).collect();
        let (join, mut values) = outcomes[0].clone();
        let is_own_merge = function.construct(block).map(Construct::merge).is_none_or(|merge| merge == join);
        if !is_own_merge || outcomes.iter().any(|outcome| outcome.0 != join) {
            return false;
        }
        let differs = |&(at, _): &(usize, Inst)| outcomes.iter().any(|outcome| outcome.1[at] != values[at]);
        let differing: Vec<(usize, Inst)> = function.phis(join).enumerate().filter(differs).collect();
        let [(at, phi)] = differing[..] else { return false };
        if !function.pool.can_select(function.ty(phi)) || function.predecessors(join).len() > outcomes.len() {
            return false;
        }
        for (index, (_, chosen)) in (first..).zip(&outcomes).skip(1) {
            let case = self.function.operand(self.function.terminator(block), index);
            let matches = self.emit(block, equality(), &[self.tested(block), case]);
            values[at] = self.choose(block, phi, [matches, chosen[at], values[at]]);
        }
        self.jump_instead(block, join, &values);
        self.did("flattened-branches")
    }

    /// Lets cases share an empty arm if theirs lead to the same place with the same values. Lowers the blocks.
    pub fn share_equal_arms(&mut self, block: Block) -> bool {
        let (mut first_arms, mut has_changed) = (FxHashMap::default(), false);
        self.marks.clear();
        for index in 0..self.function.successors(block).len() {
            let (function, arm) = (&*self.function, self.function.successor(block, index));
            if !is_passage(function, arm) || function.has_phis(arm) || !self.marks.insert(arm, 0) {
                continue;
            }
            let (join, values) = outcome(function, block, index);
            let is_plain =
                if self.is_structured { function.merge_of(join) == Some(block) } else { !self.is_back_edge(arm, join) };
            if !is_plain
                || function.predecessors(arm).iter().any(|edge| edge.block != block)
                || !self.spend(values.len())
            {
                continue;
            }
            let first = *first_arms.entry((join, values)).or_insert(arm);
            while let Some(&edge) = self.function.predecessors(arm).last().filter(|_| first != arm) {
                self.redirect(block, edge.slot(), first, &[]);
                has_changed = true;
            }
        }
        has_changed && self.did("shared-arms")
    }

    /// Where a case gives a phi its own constant, gives it the selector, so that arms become equal. Lowers the constant
    /// operands of phis.
    pub fn forward_selector(&mut self, block: Block) -> bool {
        let (end, selector, mut has_changed) = (self.function.terminator(block), self.tested(block), false);
        self.marks.clear();
        for edge in self.function.successors(block) {
            self.marks.insert(edge.block, self.marks.get(edge.block).unwrap_or(0) + 1);
        }
        for index in (1..self.function.operand_count(end)).filter(|_| !selector.is_const()) {
            let (function, target) = (&*self.function, self.function.successor(block, index));
            let is_own_arm = function.predecessors(target).len() == 1 && ends_in(function, target, Op::Jump);
            let (from, side) = if is_own_arm { (target, 0) } else { (block, index) };
            let (case, mut values) = (function.operand(end, index), function.phi_values(from, side));
            if self.marks.get(target) == Some(1) && self.spend(values.len()) && values.contains(&case) {
                values.iter_mut().filter(|value| **value == case).for_each(|value| *value = selector);
                self.function.set_phi_values(from, side, &values);
                self.note_edge(from, self.function.successor(from, side));
                has_changed = true;
            }
        }
        has_changed && self.did("forwarded-selectors")
    }
}
