//! Header phis as recurrences, what keeps them from wrapping, and their values after a loop.

use super::expr::{Expr, Exprs, Kind, Operands, Term, Terms};
use super::{Evolution, NoWrap, Ready, ScalarEvolution, View};
use crate::analysis::Loop;
use crate::facts::{Range, Sign};
use kernmill_engine::{BinaryOp, Block, CastOp, Flags, Function, Inst, IntPredicate, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

/// The highest degree of a header phi.
const HIGHEST_DEGREE: u8 = 8;
/// The most instructions that are searched for the way from a back edge's value to a phi.
const LONGEST_SEARCH: usize = 256;
/// A value that has left more loops than this is an unknown.
const MOST_LOOPS_LEFT: usize = 8;

/// `{start,+,step}`, both of them invariant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Affine {
    pub start: Expr,
    pub step: Expr,
}

/// Whether `next` is the phi plus a constant that is not zero.
pub fn is_constant_step(function: &Function, phi: Inst, next: Value) -> bool {
    let Some((step, Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Offset)) = function.definition(next) else {
        return false;
    };
    function.operand_count(step) == 2
        && function.operand(step, 0) == phi.into()
        && function.pool.as_int(function.operand(step, 1)).is_some_and(|by| !by.is_zero())
}

impl ScalarEvolution<'_> {
    /// False for a phi at the loop's head that is plainly no recurrence. It builds no expression.
    pub fn may_have_closed_form(&self, inst: Inst, l: Loop) -> bool {
        let is_header_phi = self.function.op(inst) == Op::Phi && self.function.block_of(inst) == self.loops.header(l);
        !is_header_phi
            || self.phi_inputs(inst, l).is_some_and(|(first, next)| first == next || self.may_advance(next, l))
    }

    /// The value as a user in that block sees it. In the `Local` view, the user is in the loop in question.
    pub(super) fn seen_from(&mut self, value: Value, view: View, user: Block) -> Ready<Evolution> {
        let Some(inst) = value.as_inst() else { return Ok(self.opaque(value, view).into()) };
        let (loops, block) = (self.loops, self.function.block_of(inst));
        if loops.innermost(block) == loops.innermost(user) {
            return self.ask(inst, view);
        }
        if view == View::Local && loops.innermost(user).is_some_and(|l| loops.contains(l, block)) {
            return Ok(self.opaque(value, view).into());
        }
        let view = if view == View::Local { View::Plain } else { view };
        let mut evolution = self.ask(inst, view)?;
        for _ in 0..MOST_LOOPS_LEFT {
            let varies_in = loops.innermost(self.home(evolution.expr));
            let Some(left) = varies_in.filter(|&l| !loops.contains(l, user)) else { return Ok(evolution) };
            let Some(last) = self.after_loop(evolution.expr, left)? else { break };
            evolution = last.into();
        }
        Ok(self.opaque(value, view).into())
    }

    /// The expression in the loop's last iteration, if that is invariant.
    pub(super) fn after_loop(&mut self, expr: Expr, l: Loop) -> Ready<Option<Expr>> {
        if self.is_invariant(expr, l) {
            return Ok(Some(expr));
        }
        let is_iteration = |exprs: &Exprs, leaf| matches!(exprs.kind(leaf), Kind::Iteration { of, .. } if of == l);
        if !self.varying_leaves(expr, l).iter().all(|&leaf| is_iteration(&self.exprs, leaf)) {
            return Ok(None);
        }
        let Some(count) = self.ask_counts(l)?.exact else { return Ok(None) };
        let last = self.substitute(expr, l, |exprs, leaf| match exprs.kind(leaf) {
            Kind::Iteration { degree, .. } => exprs.binomial(count, degree, exprs.width(leaf)),
            _ => None,
        });
        Ok(last.filter(|&last| self.is_within_budget(last)))
    }

    fn varying_leaves(&mut self, expr: Expr, l: Loop) -> Operands {
        let mut leaves = Operands::new();
        self.substitute(expr, l, |_, leaf| {
            leaves.push(leaf);
            Some(leaf)
        });
        leaves
    }

    /// Replaces each leaf that varies in the loop.
    fn substitute(
        &mut self,
        root: Expr,
        l: Loop,
        mut replace: impl FnMut(&mut Exprs, Expr) -> Option<Expr>,
    ) -> Option<Expr> {
        let (loops, order) = (self.loops, self.dominators.order());
        let varies = |exprs: &Exprs, expr| loops.contains(l, order[exprs.rank(expr)]);
        self.exprs.fold(root, varies, |exprs, expr, operands| match operands {
            [] if varies(exprs, expr) => replace(exprs, expr),
            _ => Some(exprs.rebuild(expr, operands)),
        })
    }

    pub(super) fn phi(&mut self, phi: Inst, view: View) -> Ready<Option<Evolution>> {
        match (self.loops.headed_by(self.function.block_of(phi)), view) {
            (None, _) => self.merging_phi(phi, view),
            (Some(l), View::Plain) => self.recurrence(phi, l, HIGHEST_DEGREE),
            (Some(l), View::Degree(degree)) => self.recurrence(phi, l, degree),
            _ => Ok(None),
        }
    }

    /// What a header phi gets on entry and from the back edges, if each is one value.
    pub(super) fn phi_inputs(&self, phi: Inst, l: Loop) -> Option<(Value, Value)> {
        let edges = self.function.predecessors(self.loops.header(l));
        let mut inputs = [None, None];
        for (edge, value) in edges.iter().zip(self.function.operands(phi)) {
            let input = &mut inputs[usize::from(self.loops.contains(l, edge.block))];
            if self.dominators.is_reachable(edge.block) && input.replace(value).is_some_and(|other| other != value) {
                return None;
            }
        }
        inputs[0].zip(inputs[1]).filter(|_| self.loops.is_reducible(l))
    }

    /// Whether the value may be a header phi of the loop plus something. Most are not, and this tells so without
    /// building an expression.
    fn may_advance(&self, value: Value, l: Loop) -> bool {
        use {BinaryOp::*, CastOp::*};
        let function = self.function;
        let mut pending: SmallVec<[Value; 8]> = smallvec![value];
        for _ in 0..LONGEST_SEARCH {
            let Some(value) = pending.pop() else { return false };
            let Some((inst, op)) = function.definition(value) else { continue };
            match op {
                _ if self.loops.innermost(function.block_of(inst)) != Some(l) => {}
                Op::Phi if function.block_of(inst) == self.loops.header(l) => return true,
                Op::Binary(Add | Sub) | Op::Intrinsic(_) => pending.extend(function.operands(inst).take(2)),
                Op::Binary(Or | Xor)
                    if function.flags(inst).contains(Flags::DISJOINT) || function.ty(inst) == Type::BOOL =>
                {
                    pending.extend(function.operands(inst));
                }
                Op::Cast(Trunc | ZExt | SExt | Bitcast) | Op::Copy | Op::Extract | Op::Offset | Op::Phi => {
                    pending.push(function.operand(inst, 0));
                }
                _ => {}
            }
        }
        true
    }

    fn recurrence(&mut self, phi: Inst, l: Loop, degree: u8) -> Ready<Option<Evolution>> {
        let header = self.loops.header(l);
        let Some((first, next)) = self.phi_inputs(phi, l) else { return Ok(None) };
        if first == next {
            return Ok(Some(self.seen_from(first, View::Plain, header)?.expr.into()));
        }
        if degree == 0 || !self.may_advance(next, l) {
            return Ok(None);
        }
        let (next_expr, itself) =
            (self.seen_from(next, View::Local, header)?.expr, self.opaque(phi.into(), View::Local));
        let is_follower = !self.varying_leaves(next_expr, l).contains(&itself);
        let step = if is_follower { next_expr } else { self.exprs.sub(next_expr, itself) };
        let Some(steps) = self.in_iterations(step, itself, l, degree - 1)? else { return Ok(None) };
        let start = self.seen_from(first, View::Plain, header)?.expr;
        if is_follower {
            // It is one iteration behind another recurrence, and starts where that one would have been.
            let follows = matches!(steps[..], [ahead, step] if self.exprs.sub(ahead, step) == start);
            return Ok(follows.then(|| self.recurrence_of(l, start, &steps[1..]).into()));
        }
        let no_wrap = if let [step] = steps[..] { self.promised_by_step(phi, next, step) } else { NoWrap::empty() };
        Ok(Some(Evolution { expr: self.recurrence_of(l, start, &steps), no_wrap }))
    }

    /// The coefficients of a `Local` expression that varies only by other recurrences of the loop.
    fn in_iterations(&mut self, local: Expr, phi: Expr, l: Loop, degree: u8) -> Ready<Option<Operands>> {
        let (function, header) = (self.function, self.loops.header(l));
        let as_other_phi = |exprs: &Exprs, leaf: Expr| match exprs.kind(leaf) {
            Kind::Unknown(value) | Kind::Address(value) if leaf != phi => {
                value.as_inst().filter(|&inst| function.op(inst) == Op::Phi && function.block_of(inst) == header)
            }
            _ => None,
        };
        let leaves = self.varying_leaves(local, l);
        let others: Option<SmallVec<[Inst; 4]>> = leaves.iter().map(|&leaf| as_other_phi(&self.exprs, leaf)).collect();
        let Some(others) = others else { return Ok(None) };
        let mut known = self.ask_each(others, |this, other| this.ask(other, View::Degree(degree)))?.into_iter();
        // The walk meets the leaves in the same order again.
        let resolved = self.substitute(local, l, |_, _| known.next().map(|other| other.expr));
        Ok(resolved.and_then(|resolved| self.coefficients(resolved, l)))
    }

    fn recurrence_of(&mut self, l: Loop, start: Expr, steps: &[Expr]) -> Expr {
        let (width, rank) = (self.exprs.width(start), self.dominators.rank(self.loops.header(l)));
        let mut terms: Terms = smallvec![start.into()];
        for (&step, degree) in steps.iter().zip(1..) {
            let iteration = self.exprs.leaf(Kind::Iteration { of: l, degree }, width, rank, Range::full(width));
            terms.push(self.exprs.mul(step, iteration).into());
        }
        self.exprs.sum(width, 0, &terms)
    }

    /// The expression as `{a,+,b,+,...}` with invariant coefficients, and the terms that do not fit into that.
    pub(super) fn split(&mut self, expr: Expr, l: Loop) -> (Operands, Terms) {
        let (width, (constant, terms)) = (self.exprs.width(expr), self.exprs.as_sum(expr));
        let (mut by_degree, mut rest): (SmallVec<[Terms; 2]>, _) = (smallvec![Terms::new()], Terms::new());
        for term in terms {
            let mut atoms = self.exprs.factors(term.expr);
            let iteration = self.exprs.find_iteration(&atoms, l);
            if let Some((at, _)) = iteration {
                atoms.remove(at);
            }
            if !atoms.iter().all(|&atom| self.is_invariant(atom, l)) {
                rest.push(term);
                continue;
            }
            let degree = iteration.map_or(0, |(_, degree)| usize::from(degree));
            by_degree.resize(by_degree.len().max(degree + 1), Terms::new());
            let expr = if degree == 0 { term.expr } else { self.exprs.monomial(width, &atoms) };
            by_degree[degree].push(Term { expr, ..term });
        }
        let constants = std::iter::once(constant).chain(std::iter::repeat(0));
        (
            by_degree.iter().zip(constants).map(|(terms, constant)| self.exprs.sum(width, constant, terms)).collect(),
            rest,
        )
    }

    fn coefficients(&mut self, expr: Expr, l: Loop) -> Option<Operands> {
        if self.is_invariant(expr, l) {
            return Some(smallvec![expr]);
        }
        let (coefficients, rest) = self.split(expr, l);
        rest.is_empty().then_some(coefficients)
    }

    pub(super) fn affine(&mut self, expr: Expr, l: Loop) -> Option<Affine> {
        match self.coefficients(expr, l)?[..] {
            [start, step] => Some(Affine { start, step }),
            _ => None,
        }
    }

    /// The readings in which the instruction's promises make its result exact.
    fn promises(&self, inst: Inst) -> NoWrap {
        let (flags, mut no_wrap) = (self.function.flags(inst), NoWrap::empty());
        if flags.intersects(Flags::NO_UNSIGNED_WRAP | Flags::DISJOINT) {
            no_wrap |= NoWrap::UNSIGNED;
        }
        if flags.intersects(Flags::NO_SIGNED_WRAP | Flags::DISJOINT | Flags::IN_BOUNDS) {
            no_wrap |= if self.is_pointer(inst.into()) { NoWrap::MIXED } else { NoWrap::SIGNED };
        }
        no_wrap
    }

    /// Poison goes round the loop, so a phi that is not poison has never wrapped in a way that its step rules out.
    fn promised_by_step(&self, phi: Inst, next: Value, step: Expr) -> NoWrap {
        let function = self.function;
        let Some((inst, op @ (Op::Binary(_) | Op::Offset))) = function.definition(next) else { return NoWrap::empty() };
        let (promised, width) = (self.promises(inst), self.exprs.width(step));
        let steps = self.exprs.range(step).bounds(Sign::Signed);
        match op {
            Op::Binary(BinaryOp::Add | BinaryOp::Or) | Op::Offset
                if function.operands(inst).any(|v| v == phi.into()) =>
            {
                promised
            }
            // The step is the negated operand, which is exact unless it is the signed minimum.
            Op::Binary(BinaryOp::Sub) if function.operand(inst, 0) == phi.into() => {
                let mut no_wrap = NoWrap::empty();
                no_wrap.set(
                    NoWrap::SIGNED,
                    promised.contains(NoWrap::SIGNED) && steps.least > Sign::Signed.limits(width).least,
                );
                no_wrap.set(NoWrap::MIXED, promised.contains(NoWrap::UNSIGNED) && steps.greatest <= 0);
                no_wrap
            }
            _ if self.exact_signed_offset(next, phi).is_some_and(|sum| steps.least == sum) => NoWrap::SIGNED,
            _ => NoWrap::empty(),
        }
    }

    /// The sum of the constants that a short chain of additions without signed wrap puts on the phi.
    fn exact_signed_offset(&self, mut value: Value, phi: Inst) -> Option<i128> {
        let (function, mut sum) = (self.function, 0);
        for _ in 0..8 {
            match function.definition(value)? {
                (inst, _) if inst == phi => return Some(sum),
                (inst, Op::Binary(BinaryOp::Add)) if function.flags(inst).contains(Flags::NO_SIGNED_WRAP) => {
                    sum += i128::from(function.pool.as_int(function.operand(inst, 1))?.to_i64()?);
                    value = function.operand(inst, 0);
                }
                _ => break,
            }
        }
        None
    }

    /// What still holds of a recurrence once the instruction has moved it by `offset`.
    pub(super) fn kept_by_offset(&self, inst: Inst, moved: Evolution, offset: Expr) -> NoWrap {
        let is_fixed = self.loops.innermost(self.home(moved.expr)).is_some_and(|l| self.is_invariant(offset, l));
        let (promised, unsigned) = (self.promises(inst), NoWrap::UNSIGNED | NoWrap::MIXED);
        let promised = if promised.intersects(unsigned) { promised | unsigned } else { promised };
        if is_fixed { moved.no_wrap & promised } else { NoWrap::empty() }
    }

    /// What still holds of a recurrence once the instruction has multiplied it. The new step must be exact too.
    pub(super) fn kept_by_scaling(&mut self, inst: Inst, scaled: Evolution, by: Expr) -> NoWrap {
        let mut kept = scaled.no_wrap & self.promises(inst);
        let varies_in = self.loops.innermost(self.home(scaled.expr)).filter(|_| !kept.is_empty());
        let step = varies_in.and_then(|l| self.affine(scaled.expr, l)).and_then(|it| self.exprs.as_constant(it.step));
        let (Some(step), Some(by), width) = (step, self.exprs.as_constant(by), self.exprs.width(by)) else {
            return NoWrap::empty();
        };
        for (flag, sign) in [(NoWrap::SIGNED, Sign::Signed), (NoWrap::UNSIGNED, Sign::Unsigned)] {
            let exact = sign.read(width, step).checked_mul(sign.read(width, by));
            if exact != Some(sign.read(width, step.wrapping_mul(by))) || by == 1 << (width - 1) {
                kept.remove(flag);
            }
        }
        kept
    }

    /// The recurrence of a header phi in its own loop, for which no-wrap flags hold with no further condition.
    fn as_counter(&mut self, value: Value, evolution: Evolution) -> Option<(Inst, Loop, Affine)> {
        let (phi, _) =
            self.function.definition(value).filter(|(_, op)| *op == Op::Phi && !evolution.no_wrap.is_empty())?;
        let l = self.loops.headed_by(self.function.block_of(phi))?;
        Some((phi, l, self.affine(evolution.expr, l)?))
    }

    /// The value's range, given that a counter which cannot wrap stays on one side of its start.
    pub(super) fn range_by_promise(&mut self, value: Value, evolution: Evolution) -> Range {
        let mut range = self.exprs.range(evolution.expr);
        let Some((_, _, Affine { start, step })) = self.as_counter(value, evolution) else { return range };
        let steps = self.exprs.range(step).bounds(Sign::Signed);
        for (flag, holds, predicate) in [
            (NoWrap::SIGNED, steps.least >= 0, IntPredicate::Sge),
            (NoWrap::SIGNED, steps.greatest <= 0, IntPredicate::Sle),
            (NoWrap::UNSIGNED, true, IntPredicate::Uge),
            (NoWrap::MIXED, steps.greatest <= 0, IntPredicate::Ule),
        ] {
            if holds && evolution.no_wrap.contains(flag) {
                range = range.meet(self.exprs.range(start).allowed_by(predicate));
            }
        }
        range
    }

    /// A counter that cannot wrap is the same recurrence in a wider type.
    pub(super) fn extended_recurrence(
        &mut self,
        inst: Inst,
        narrow: Evolution,
        sign: Sign,
        width: u32,
    ) -> Ready<Option<Expr>> {
        let Some((phi, l, Affine { step, .. })) = self.as_counter(inst.into(), narrow) else { return Ok(None) };
        let has = |flag| narrow.no_wrap.contains(flag);
        let (sign, step_sign) = match sign {
            Sign::Unsigned if has(NoWrap::UNSIGNED) => (sign, Sign::Unsigned),
            Sign::Unsigned if has(NoWrap::MIXED) => (sign, Sign::Signed),
            Sign::Unsigned if !self.range_by_promise(inst.into(), narrow).is_non_negative() => return Ok(None),
            _ if has(NoWrap::SIGNED) => (Sign::Signed, Sign::Signed),
            _ => return Ok(None),
        };
        let Some((first, _)) = self.phi_inputs(phi, l) else { return Ok(None) };
        let start = self.resized(first, sign, width, View::Plain, self.loops.header(l))?;
        let step = self.exprs.extend(step_sign, step, width);
        Ok(Some(self.recurrence_of(l, start, &[step])))
    }
}
