//! Selects, and phis that are no loop's header.

use super::expr::{Expr, Kind};
use super::{Evolution, Ready, ScalarEvolution, View};
use crate::facts::Sign;
use kernmill_engine::{Edge, Inst, IntPredicate, Op, Type, Value};
use smallvec::SmallVec;

/// A wider phi is not searched for one expression.
const MOST_INPUTS: usize = 8;

impl ScalarEvolution<'_> {
    pub(super) fn merging_phi(&mut self, phi: Inst, view: View) -> Ready<Option<Evolution>> {
        let (function, block) = (self.function, self.function.block_of(phi));
        let is_live = |(edge, _): &(&Edge, Value)| self.dominators.is_reachable(edge.block);
        let live = function.predecessors(block).iter().zip(function.operands(phi)).filter(is_live);
        let inputs: SmallVec<[Value; MOST_INPUTS]> = live.map(|(_, value)| value).collect();
        let Some(&first) = inputs.first() else { return Ok(None) };
        if inputs.iter().all(|&input| input == first) {
            return self.seen_from(first, view, block).map(Some);
        }
        // Asking for inputs that cannot be alike would spread over the whole function.
        let op_of = |value| function.definition(value).map(|(_, op)| op).filter(|&op| op != Op::Phi);
        if inputs.len() <= MOST_INPUTS
            && op_of(first).is_some()
            && inputs.iter().all(|&input| op_of(input) == op_of(first))
        {
            let inputs = self.ask_each(inputs, |this, input| this.seen_from(input, view, block))?;
            if inputs.iter().all(|input| input.expr == inputs[0].expr) {
                return Ok(Some(inputs[0].expr.into()));
            }
        }
        let Some(operands) = self.as_select(phi) else { return Ok(None) };
        let exists_here = |this: &Self, expr| this.dominators.dominates(this.home(expr), block);
        Ok(self.select(phi, operands, view)?.filter(|&expr| exists_here(self, expr)).map(Evolution::from))
    }

    /// The operands of the select that a phi after the two arms of a branch stands for.
    fn as_select(&self, phi: Inst) -> Option<[Value; 3]> {
        let (function, block) = (self.function, self.function.block_of(phi));
        let fork = self.dominators.idom(block)?;
        let (branch, edges) = (function.terminator(fork), function.predecessors(block));
        if function.op(branch) != Op::Branch || edges.len() != 2 {
            return None;
        }
        let input_by = |arm: usize| {
            let start = function.successor(fork, arm);
            let follows_arm = |edge: &Edge| match edge.block == fork {
                true => edge.slot() == arm,
                false => function.predecessors(start).len() == 1 && self.dominators.dominates(start, edge.block),
            };
            edges.iter().position(follows_arm).map(|slot| function.operand(phi, slot))
        };
        Some([function.operand(branch, 0), input_by(0)?, input_by(1)?])
    }

    pub(super) fn select(&mut self, inst: Inst, operands: [Value; 3], view: View) -> Ready<Option<Expr>> {
        let (function, [condition, yes, no]) = (self.function, operands);
        let (block, constant) = (function.block_of(inst), |value: Value| function.pool.as_u64(value));
        let expr_of = |this: &mut Self, value| Ok(this.seen_from(value, view, block)?.expr);
        if let Some(holds) = constant(condition) {
            return expr_of(self, if holds == 1 { yes } else { no }).map(Some);
        }
        if let (Some(yes), Some(no)) = (constant(yes), constant(no)) {
            let holds = expr_of(self, condition)?;
            let holds = self.exprs.extend(Sign::Unsigned, holds, self.width(inst.into()));
            return Ok(Some(self.exprs.linear(yes.wrapping_sub(no) as i64, holds, no as i64)));
        }
        if function.ty(inst) == Type::BOOL
            && let Some(fixed) = constant(no).or(constant(yes))
        {
            // It is `fixed` unless the condition picks the other arm and that arm differs.
            let picks_yes = constant(no).is_some();
            let both = self.ask_each([condition, if picks_yes { yes } else { no }], expr_of)?;
            let (picks, differs) =
                (self.exprs.linear(1, both[0], (!picks_yes).into()), self.exprs.linear(1, both[1], fixed as i64));
            let flips = self.exprs.sequential_min(&[picks, differs]);
            return Ok(Some(self.exprs.linear(1, flips, fixed as i64)));
        }
        let Some((compare, Op::ICmp(predicate))) = function.definition(condition) else { return Ok(None) };
        let (left, right) = (function.operand(compare, 0), function.operand(compare, 1));
        let width = self.width(inst.into());
        let fits = function.pool.int_width(function.type_of(left)).is_some_and(|compared| compared <= width);
        if !fits || self.is_pointer(yes) || !self.are_related([left, right], [yes, no]) {
            return Ok(None);
        }
        let arms = self.ask_each([yes, no], expr_of);
        let sides =
            self.ask_each([left, right], |this, side| this.resized(side, Sign::of(predicate), width, view, block))?;
        let arms = arms?;
        Ok(self.choice(predicate, [sides[0], sides[1]], [arms[0], arms[1]]))
    }

    /// Whether a compared value and an arm are the same value or are made from one. Otherwise asking is not worth it.
    fn are_related(&self, compared: [Value; 2], arms: [Value; 2]) -> bool {
        let function = self.function;
        let with_sources = |values: [Value; 2]| -> SmallVec<[Value; 6]> {
            let is_simple = |(_, op): &(Inst, Op)| matches!(op, Op::Binary(_) | Op::Cast(_) | Op::Intrinsic(_));
            let simple = values.into_iter().filter_map(|value| function.definition(value).filter(is_simple));
            simple.flat_map(|(inst, _)| function.operands(inst).take(2)).chain(values).collect()
        };
        let arms = with_sources(arms);
        with_sources(compared).iter().any(|value| !value.is_const() && arms.contains(value))
    }

    /// `left predicate right ? yes : no` as a minimum or maximum plus what both arms add to it.
    fn choice(&mut self, predicate: IntPredicate, [left, right]: [Expr; 2], [yes, no]: [Expr; 2]) -> Option<Expr> {
        use IntPredicate::*;
        let (exprs, sign) = (&mut self.exprs, Sign::of(predicate));
        let (larger, smaller) = match predicate {
            Eq => return self.choice_at_zero(left, right, yes, no),
            Ne => return self.choice_at_zero(left, right, no, yes),
            Ugt | Uge | Sgt | Sge => (left, right),
            Ult | Ule | Slt | Sle => (right, left),
        };
        let readings = [(Kind::Max(sign), larger, smaller), (Kind::Min(sign), smaller, larger)];
        readings.into_iter().find_map(|(kind, if_so, if_not)| {
            let added = exprs.sub(yes, if_so);
            let extreme = (added == exprs.sub(no, if_not)).then(|| exprs.extreme(kind, &[left, right]))?;
            Some(exprs.add(extreme, added))
        })
    }

    fn choice_at_zero(&mut self, tested: Expr, zero: Expr, if_zero: Expr, otherwise: Expr) -> Option<Expr> {
        let exprs = &mut self.exprs;
        exprs.as_constant(zero).filter(|&value| value == 0)?;
        let is_minimum = exprs.kind(otherwise) == Kind::Min(Sign::Unsigned);
        let mut others = exprs.operands(otherwise);
        if if_zero == zero && is_minimum && others.contains(&tested) {
            others.insert(0, tested);
            return Some(exprs.sequential_min(&others));
        }
        let added = exprs.sub(otherwise, tested);
        let floor = exprs.difference(if_zero, added).filter(|&floor| floor <= 1)?;
        let raised = exprs.extreme_with(Kind::Max(Sign::Unsigned), tested, floor);
        Some(exprs.add(raised, added))
    }
}
