//! Conditions as comparisons of expressions, and what the branches and assumptions before a block prove there.

use super::expr::{Expr, Exprs, Kind, range_from};
use super::recognize::checked_operation;
use super::{Evolution, Ready, ScalarEvolution, View};
use crate::analysis::Dominators;
use crate::facts::{Literal, Range, Sign, implied_literals, mask};
use kernmill_engine::{BinaryOp, Block, Buckets, Const, Edge, Function, Inst, IntPredicate, Intrinsic, Op, Value};
use smallvec::SmallVec;

/// How many dominators are searched for guards, and how many guards are used.
const FARTHEST_GUARD: usize = 24;
const MOST_GUARDS: usize = 8;
#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub predicate: IntPredicate,
    pub left: Evolution,
    pub right: Evolution,
}

impl Comparison {
    pub fn swapped(self) -> Self {
        Self { predicate: self.predicate.swapped(), left: self.right, right: self.left }
    }
}

/// What is known at one place.
#[derive(Debug, Default)]
pub(super) struct Facts {
    /// Each in both directions.
    comparisons: SmallVec<[Comparison; 4]>,
    /// Subexpressions with ranges that are narrower than their own.
    ranges: SmallVec<[(Expr, Range); 4]>,
}

impl ScalarEvolution<'_> {
    /// What a comparison with a recurrence gives wherever it is not poison, if ranges and guards decide that.
    pub fn decide(&mut self, compare: Inst) -> Option<bool> {
        let (function, block) = (self.function, self.function.block_of(compare));
        function.pool.int_width(function.ty(compare))?;
        let Comparison { predicate, left, right } =
            self.solve(|this| this.comparison((compare.into(), true), block))?;
        let (mut facts, mut recurs) = (Facts::default(), false);
        for (value, side) in function.operands(compare).zip([left, right]) {
            recurs |= self.bound_iterations(value, side, &mut facts);
        }
        facts.comparisons = recurs.then(|| self.solve(|this| this.guards(block)))?.comparisons;
        let ranges = [left, right].map(|side| self.range_under(side.expr, &facts));
        let proves = |predicate| {
            self.proves_by_shape(predicate, left.expr, right.expr, &facts)
                || self.proves_by_ranges(predicate, [left.expr, right.expr], ranges)
        };
        if proves(predicate) { Some(true) } else { proves(predicate.negated()).then_some(false) }
    }

    /// What an integer or pointer can be where it is defined, given how long its loops run.
    pub fn range(&mut self, inst: Inst) -> Option<Range> {
        self.width_of(self.function.ty(inst))?;
        let (evolution, mut facts) = (self.solve(|this| this.ask(inst, View::Plain)), Facts::default());
        self.bound_iterations(inst.into(), evolution, &mut facts);
        Some(self.range_under(evolution.expr, &facts))
    }

    /// Tells whether the value has any iterations. This asks for counts, so no value or count may depend on it.
    fn bound_iterations(&mut self, value: Value, evolution: Evolution, facts: &mut Facts) -> bool {
        facts.ranges.push((evolution.expr, self.range_by_promise(value, evolution)));
        let mut iterations: SmallVec<[_; 4]> = SmallVec::new();
        let note = |exprs: &mut Exprs, expr, _: &[()]| {
            if let Kind::Iteration { of, degree } = exprs.kind(expr) {
                iterations.push((expr, of, degree));
            }
            Some(())
        };
        self.exprs.fold(evolution.expr, |_, _| true, note);
        iterations.sort_by(|a, b| self.exprs.compare(a.0, b.0));
        iterations.dedup();
        for &(expr, l, degree) in &iterations {
            let choose = |most: u64| {
                (1..=i128::from(degree))
                    .try_fold(1i128, |ways, k| Some(ways.checked_mul(i128::from(most) + 1 - k)? / k))
            };
            let greatest = self.counts(l).constant_max.and_then(choose);
            facts.ranges.extend(greatest.map(|greatest| (expr, Range::between(self.exprs.width(expr), 0, greatest))));
        }
        !iterations.is_empty()
    }

    /// The literal as a comparison, as a user in that block sees it.
    pub(super) fn comparison(&mut self, (value, holds): Literal, user: Block) -> Ready<Option<Comparison>> {
        let function = self.function;
        let found = match function.definition(value) {
            Some((inst, Op::ICmp(predicate))) => {
                self.compared(predicate, [function.operand(inst, 0), function.operand(inst, 1)], user)?
            }
            Some((inst, Op::Extract)) => self.overflow_test(inst, user)?,
            _ => self.compared(IntPredicate::Ne, [value, Const::FALSE.into()], user)?,
        };
        Ok(found.map(|found| if holds { found } else { Comparison { predicate: found.predicate.negated(), ..found } }))
    }

    pub(super) fn compared(
        &mut self,
        predicate: IntPredicate,
        sides: [Value; 2],
        user: Block,
    ) -> Ready<Option<Comparison>> {
        // Where memory is typed, offsets are notional and say nothing of addresses.
        let is_pointer = self.is_pointer(sides[0]);
        let is_notional = is_pointer && self.function.pool.target().has_typed_memory;
        if is_notional || self.width_of(self.function.type_of(sides[0])).is_none() {
            return Ok(None);
        }
        let sides = self.ask_each(sides, |this, side| {
            let side = this.seen_from(side, View::Plain, user)?;
            Ok(if is_pointer { Evolution { expr: this.exprs.address_as_integer(side.expr), ..side } } else { side })
        })?;
        Ok(Some(Comparison { predicate, left: sides[0], right: sides[1] }))
    }

    /// An operation with a constant overflows exactly if its other operand is past some limit.
    fn overflow_test(&mut self, extract: Inst, user: Block) -> Ready<Option<Comparison>> {
        use IntPredicate::*;
        let Some((checked, op, sign)) = checked_operation(self.function, extract, 1) else { return Ok(None) };
        let sides = [0, 1].map(|index| self.function.operand(checked, index));
        let Some(Comparison { left, right, .. }) = self.compared(Eq, sides, user)? else { return Ok(None) };
        let width = self.exprs.width(left.expr);
        let Some(constant) = self.exprs.as_constant(right.expr).map(|bits| sign.read(width, bits)) else {
            return Ok(None);
        };
        let (limits, added) = (sign.limits(width), if op == BinaryOp::Sub { -constant } else { constant });
        let (predicate, limit) = match (op, sign) {
            (BinaryOp::Mul, Sign::Unsigned) if constant > 0 => (Ugt, limits.greatest / constant),
            (BinaryOp::Mul, _) => return Ok(None),
            (_, Sign::Unsigned) if added < 0 => (Ult, limits.least - added),
            (_, Sign::Signed) if added < 0 => (Slt, limits.least - added),
            (_, Sign::Unsigned) => (Ugt, limits.greatest - added),
            (_, Sign::Signed) => (Sgt, limits.greatest - added),
        };
        Ok(Some(Comparison { predicate, left, right: self.exprs.constant(width, limit as u64).into() }))
    }

    pub(super) fn guards(&mut self, block: Block) -> Ready<Facts> {
        let (function, loops, dominators) = (self.function, self.loops, self.dominators);
        let above = std::iter::successors(Some(block), |&block| dominators.idom(block)).take(FARTHEST_GUARD);
        let assumptions = self.assumptions.get_or_insert_with(|| {
            let assumes = function.insts_where(|op| op == Op::Intrinsic(Intrinsic::Assume));
            Buckets::group(function.block_bound(), assumes.map(|it| (function.block_of(it), function.operand(it, 0))))
        });
        let mut literals = SmallVec::<[(Literal, Block); MOST_GUARDS]>::new();
        let mut note = |literal, at| {
            if literals.len() == MOST_GUARDS || loops.innermost(at).is_some_and(|l| !loops.contains(l, block)) {
                return;
            }
            implied_literals(function, literal, |part, is_whole| {
                let compares = matches!(function.definition(part.0), Some((_, Op::ICmp(_))));
                if is_whole && compares && literals.len() < MOST_GUARDS {
                    literals.push((part, at));
                }
            });
        };
        for at in above {
            if at != block {
                assumptions.of(at).iter().take(MOST_GUARDS).for_each(|&condition| note((condition, true), at));
            }
            if let Some(edge) = only_way_in(function, dominators, at)
                && function.op(function.terminator(edge.block)) == Op::Branch
            {
                note((function.operand(function.terminator(edge.block), 0), edge.slot() == 0), edge.block);
            }
        }
        let found = self.ask_each(literals, |this, (literal, at)| this.comparison(literal, at))?;
        let mut facts = Facts::default();
        for guard in found.iter().flatten() {
            facts.comparisons.push(*guard);
            facts.comparisons.push(guard.swapped());
        }
        Ok(facts)
    }

    pub(super) fn range_under(&mut self, root: Expr, facts: &Facts) -> Range {
        let narrow = |exprs: &mut Exprs, expr, operands: &[Range]| {
            let mut range = exprs.range(expr);
            if exprs.as_constant(expr).is_some() {
                return Some(range);
            }
            if !operands.is_empty() {
                range =
                    range.meet(range_from(exprs.kind(expr), exprs.width(expr), exprs.terms(expr), |at| operands[at]));
            }
            range = facts.ranges.iter().filter(|(of, _)| *of == expr).fold(range, |range, known| range.meet(known.1));
            // What is unequal only helps at the ends of a range, so it comes last.
            for wants_unequal in [false, true] {
                for guard in
                    facts.comparisons.iter().filter(|guard| (guard.predicate == IntPredicate::Ne) == wants_unequal)
                {
                    if let Some(offset) = exprs.difference(expr, guard.left.expr) {
                        range = range.meet(exprs.range(guard.right.expr).allowed_by(guard.predicate).shifted(offset));
                    }
                }
            }
            Some(range)
        };
        self.exprs.fold(root, |_, _| true, narrow).expect("every expression has a range")
    }

    pub(super) fn proves(&mut self, predicate: IntPredicate, left: Expr, right: Expr, facts: &Facts) -> bool {
        self.proves_by_shape(predicate, left, right, facts) || {
            let ranges = [left, right].map(|side| self.range_under(side, facts));
            self.proves_by_ranges(predicate, [left, right], ranges)
        }
    }

    fn proves_by_shape(&self, predicate: IntPredicate, left: Expr, right: Expr, facts: &Facts) -> bool {
        use IntPredicate::*;
        let (predicate, left, right) = match predicate {
            Ugt | Uge | Sgt | Sge => (predicate.swapped(), right, left),
            _ => (predicate, left, right),
        };
        let (exprs, sign) = (&self.exprs, Sign::of(predicate));
        let is_among = |kind, extreme, operand: Expr| {
            exprs.kind(extreme) == kind && exprs.terms(extreme).contains(&operand.into())
        };
        let by_structure = match (predicate, exprs.difference(left, right)) {
            (Eq | Ule | Sle, Some(0)) | (Ne, Some(1..)) => true,
            (Ule | Sle, _) => is_among(Kind::Min(sign), left, right) || is_among(Kind::Max(sign), right, left),
            _ => false,
        };
        let by_guard = |guard: &Comparison| {
            let offsets = exprs.difference(left, guard.left.expr).zip(exprs.difference(guard.right.expr, right));
            match (guard.predicate, predicate, offsets) {
                (known, _, Some((0, 0))) if known == predicate => true,
                (Eq, Ule | Sle, Some((0, 0))) => true,
                (Ult, Ule, Some((0, 0 | 1) | (1, 0))) | (Slt, Sle, Some((0, 0 | 1) | (1, 0))) => true,
                (Ult | Slt | Ugt | Sgt | Ne, Ne, Some((up, down))) => {
                    up.wrapping_add(down) & mask(exprs.width(left)) == 0
                }
                _ => false,
            }
        };
        by_structure || facts.comparisons.iter().any(by_guard)
    }

    fn proves_by_ranges(&self, predicate: IntPredicate, sides: [Expr; 2], ranges: [Range; 2]) -> bool {
        use IntPredicate::*;
        let (predicate, [left, right], [ours, theirs]) = match predicate {
            Ugt | Uge | Sgt | Sge => (predicate.swapped(), [sides[1], sides[0]], [ranges[1], ranges[0]]),
            _ => (predicate, sides, ranges),
        };
        let (sign, width, lead) = (Sign::of(predicate), self.exprs.width(left), self.exprs.difference(right, left));
        let has_room = |lead: u64| ours.bounds(sign).greatest + i128::from(lead) <= sign.limits(width).greatest;
        let is_behind = !predicate.is_equality() && lead.is_some_and(|lead| lead > 0 && has_room(lead));
        is_behind || ours.always(predicate, theirs)
    }
}

/// The one edge by which control comes to the block from outside what the block dominates.
fn only_way_in(function: &Function, dominators: &Dominators, block: Block) -> Option<Edge> {
    let edges = Some(function.predecessors(block)).filter(|edges| edges.len() <= 4)?;
    let mut entering = edges.iter().filter(|edge| !dominators.dominates(block, edge.block));
    entering.next().copied().filter(|edge| entering.next().is_none() && dominators.is_reachable(edge.block))
}
