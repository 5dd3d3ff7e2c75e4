//! The first iteration in which one comparison fails.
//!
//! A solution may rest on a promise not to wrap, which binds only while the loop runs. It is then the solution in whole
//! numbers, so it is never less than the count of another exit that is taken first. Reasoning of the form "otherwise
//! the loop would not end" is used only for a loop's one way out.

use super::algebra::inverse;
use super::expr::{Expr, Kind};
use super::guards::{Comparison, Facts};
use super::recurrence::Affine;
use super::{Evolution, NoWrap, ScalarEvolution};
use crate::analysis::Loop;
use crate::facts::{Bounds, Sign, mask};
use kernmill_engine::IntPredicate::{self, *};

#[derive(Clone, Copy, Debug)]
pub(super) enum Solution {
    Never,
    Exactly { count: Expr, at_most: u64 },
    AtMost(u64),
}

pub(super) struct Setting {
    pub l: Loop,
    /// What holds on entry.
    pub facts: Facts,
    /// Whether the loop's branches make just this one test.
    pub is_only_test: bool,
}

/// A counter that moves toward a limit. Both are seen in the direction of travel, so that the counter rises.
struct Approach {
    sign: Sign,
    rises: bool,
    is_inclusive: bool,
    start: Expr,
    /// The size of a step, as an unsigned number that is not zero.
    stride: Expr,
    limit: Expr,
}

impl ScalarEvolution<'_> {
    /// Solves a comparison that holds as long as the loop goes on.
    pub(super) fn solve_test(&mut self, test: Comparison, setting: &Setting) -> Option<Solution> {
        let test = if self.is_invariant(test.left.expr, setting.l) { test.swapped() } else { test };
        let Comparison { predicate, left, right } = self.narrowed(test, &setting.facts).unwrap_or(test);
        let (width, facts) = (self.exprs.width(left.expr), &setting.facts);
        if self.proves(predicate, left.expr, right.expr, facts) {
            return Some(Solution::Never);
        }
        let counter = self.affine(left.expr, setting.l);
        let rival = self.affine(right.expr, setting.l);
        let (first, other) = (counter.map_or(left.expr, |it| it.start), rival.map_or(right.expr, |it| it.start));
        if self.proves(predicate.negated(), first, other, facts) {
            return Some(Solution::Exactly { count: self.exprs.constant(width, 0), at_most: 0 });
        }
        if predicate.is_equality() {
            let gap = self.exprs.sub(left.expr, right.expr);
            let gap = self.affine(gap, setting.l)?;
            let cannot_lap = !left.no_wrap.is_empty() && self.is_invariant(right.expr, setting.l);
            let count = match predicate {
                Eq => self.until_unequal(gap, facts)?,
                _ => return self.until_zero(gap, cannot_lap, setting),
            };
            return Some(self.exactly(count, facts));
        }
        match (counter, rival) {
            (Some(counter), Some(rival)) => {
                self.until_met(predicate, [counter, rival], left.no_wrap & right.no_wrap, setting)
            }
            (Some(counter), None) => self.until_past(predicate, counter, left.no_wrap, right.expr, setting),
            (None, Some(rival)) => self.until_past(predicate.swapped(), rival, right.no_wrap, left.expr, setting),
            (None, None) => None,
        }
    }

    fn exactly(&mut self, count: Expr, facts: &Facts) -> Solution {
        Solution::Exactly { count, at_most: self.range_under(count, facts).greatest() }
    }

    /// Compares an extended value in its own width, if the other side fits that.
    fn narrowed(&mut self, test: Comparison, facts: &Facts) -> Option<Comparison> {
        let Kind::Extend(sign) = self.exprs.kind(test.left.expr) else { return None };
        let narrow = self.exprs.terms(test.left.expr)[0].expr;
        let width = self.exprs.width(narrow);
        if !sign.limits(width).contains(self.range_under(test.right.expr, facts).bounds(sign)) {
            return None;
        }
        let predicate = match (sign, test.predicate) {
            (Sign::Unsigned, Slt) => Ult,
            (Sign::Unsigned, Sle) => Ule,
            (Sign::Unsigned, Sgt) => Ugt,
            (Sign::Unsigned, Sge) => Uge,
            (_, predicate) => predicate,
        };
        let right = Evolution::from(self.exprs.resize(sign, test.right.expr, width));
        Some(Comparison { predicate, left: narrow.into(), right })
    }

    fn until_unequal(&mut self, gap: Affine, facts: &Facts) -> Option<Expr> {
        let moves = !self.range_under(gap.step, facts).contains(0);
        let starts_unequal = self.exprs.extreme_with(Kind::Min(Sign::Unsigned), gap.start, 1);
        moves.then(|| self.exprs.linear(-1, starts_unequal, 1))
    }

    fn until_zero(&mut self, gap: Affine, cannot_lap: bool, setting: &Setting) -> Option<Solution> {
        let (width, facts) = (self.exprs.width(gap.start), &setting.facts);
        let steps = self.range_under(gap.step, facts).bounds(Sign::Signed);
        let falls = steps.greatest < 0;
        let distance = if falls { gap.start } else { self.exprs.neg(gap.start) };
        let stride = if falls { self.exprs.neg(gap.step) } else { gap.step };
        let constant = self.exprs.as_constant(stride);
        let twos = constant.map(u64::trailing_zeros);
        let divides = twos.is_some_and(|twos| self.exprs.zeros(distance) >= twos);
        if let Some((distance, stride)) = self.exprs.as_constant(distance).zip(constant)
            && (!divides || (cannot_lap && distance % stride != 0))
        {
            return Some(Solution::Never);
        }
        let is_settled =
            divides && (constant.is_some_and(u64::is_power_of_two) || self.exprs.as_constant(distance).is_some());
        // A counter that cannot wrap and has no other way out must hit its end on the first pass.
        if !is_settled && cannot_lap && (falls || steps.least > 0) && self.is_only_way_out(setting) {
            let count = self.exprs.udiv(distance, stride);
            return Some(self.exactly(count, facts));
        }
        let (stride, twos) = constant.zip(twos).filter(|_| divides || self.must_end_here(setting))?;
        let steps = self.exprs.udiv_by(distance, 1 << twos);
        let count = self.exprs.linear(inverse(stride >> twos) as i64, steps, 0);
        let count = self.exprs.low_bits(count, width - twos);
        Some(self.exactly(count, facts))
    }

    /// Two counters that cannot wrap close their distance as one would with the difference of their steps.
    fn until_met(
        &mut self,
        predicate: IntPredicate,
        sides: [Affine; 2],
        both: NoWrap,
        setting: &Setting,
    ) -> Option<Solution> {
        let [counter, rival] = sides;
        let (width, exact) =
            (self.exprs.width(counter.start), if predicate.is_signed() { NoWrap::SIGNED } else { NoWrap::MIXED });
        let read = |step| self.exprs.as_constant(step).map(|step| Sign::Signed.read(width, step));
        let (closing, rises) = (read(counter.step)? - read(rival.step)?, matches!(predicate, Ult | Slt));
        let stride = u64::try_from(if rises { closing } else { -closing }).ok().filter(|&stride| stride > 0)?;
        if !both.contains(exact) || !matches!(predicate, Ult | Slt | Ugt | Sgt) {
            return None;
        }
        let (sign, stride) = (Sign::of(predicate), self.exprs.constant(width, stride));
        let approach = Approach { sign, rises, is_inclusive: false, start: counter.start, stride, limit: rival.start };
        let count = self.steps_to_limit(&approach, mask(width), &setting.facts);
        Some(self.exactly(count, &setting.facts))
    }

    fn until_past(
        &mut self,
        predicate: IntPredicate,
        Affine { start, step }: Affine,
        no_wrap: NoWrap,
        limit: Expr,
        setting: &Setting,
    ) -> Option<Solution> {
        let (sign, width, facts) = (Sign::of(predicate), self.exprs.width(start), &setting.facts);
        let (rises, is_inclusive) =
            (matches!(predicate, Ult | Ule | Slt | Sle), matches!(predicate, Ule | Uge | Sle | Sge));
        let stays_positive =
            no_wrap.contains(NoWrap::SIGNED) && [start, step].iter().all(|&it| self.exprs.range(it).is_non_negative());
        let only_rises = sign == Sign::Unsigned && rises && (no_wrap.contains(NoWrap::UNSIGNED) || stays_positive);
        let is_promised =
            only_rises || no_wrap.contains(if sign == Sign::Signed { NoWrap::SIGNED } else { NoWrap::MIXED });
        let forward = |bounds: Bounds| if rises { bounds } else { bounds.negated() };

        let mut stride = if rises { step } else { self.exprs.neg(step) };
        let mut strides =
            forward(self.range_under(step, facts).bounds(if only_rises { Sign::Unsigned } else { Sign::Signed }));
        if strides.least < 1 {
            // A counter that stands still or goes the wrong way would never end the loop, so it fails the first test.
            if !is_promised || strides.greatest < 1 || !self.must_end_here(setting) {
                return None;
            }
            (stride, strides.least) = (self.exprs.extreme_with(Kind::Max(Sign::Unsigned), stride, 1), 1);
        }
        let starts = forward(self.range_under(start, facts).bounds(sign));
        let end = forward(self.range_under(limit, facts).bounds(sign)).greatest + i128::from(is_inclusive);
        let (edge, distance) = (forward(sign.limits(width)).greatest, (end - starts.least).max(0));
        let lead = if rises { self.exprs.difference(limit, start) } else { self.exprs.difference(start, limit) };
        let distance = lead.map_or(distance, |lead| distance.min(i128::from(lead) + i128::from(is_inclusive)));
        let most = (distance + strides.least - 1) / strides.least;
        let is_regular = starts.least == starts.greatest && strides.least == strides.greatest;
        let farthest = if is_regular { starts.least + most * strides.least } else { end + strides.greatest - 1 };

        // With a stride that is a power of two, a counter that jumps over the limit once does so on every lap.
        let is_fixed = self.is_invariant(limit, setting.l);
        let repeats_its_lap = is_fixed && self.exprs.as_constant(stride).is_some_and(u64::is_power_of_two);
        if farthest > edge && !is_promised && !(repeats_its_lap && self.must_end_here(setting)) {
            return None;
        }
        let at_most = u64::try_from(most).unwrap_or(u64::MAX);
        let mut approach = Approach { sign, rises, is_inclusive, start, stride, limit };
        if is_fixed && end > edge && !self.is_only_way_out(setting) {
            if width == 64 {
                return u64::try_from(most).ok().map(Solution::AtMost);
            }
            let [start, limit] = [start, limit].map(|expr| self.exprs.extend(sign, expr, 64));
            let stride = self.exprs.extend(Sign::Unsigned, stride, 64);
            approach = Approach {
                sign: if width == 63 && rises { sign } else { Sign::Signed },
                start,
                stride,
                limit,
                ..approach
            };
        }
        if !is_fixed {
            return u64::try_from(most).ok().map(Solution::AtMost);
        }
        let count = self.steps_to_limit(&approach, u64::try_from(distance).unwrap_or(u64::MAX), facts);
        Some(Solution::Exactly { count, at_most: at_most.min(self.range_under(count, facts).greatest()) })
    }

    /// The steps until the counter is past the limit, one beyond which does not wrap.
    fn steps_to_limit(&mut self, approach: &Approach, greatest_distance: u64, facts: &Facts) -> Expr {
        let &Approach { sign, rises, is_inclusive, start, stride, limit } = approach;
        let (width, at_most) = (self.exprs.width(start), if sign == Sign::Signed { Sle } else { Ule });
        let mut end = self.exprs.linear(1, limit, i64::from(is_inclusive) * if rises { 1 } else { -1 });
        let is_ahead =
            |this: &mut Self, end| this.proves(if rises { at_most } else { at_most.swapped() }, start, end, facts);
        if !(is_ahead(self, limit) || (is_inclusive && is_ahead(self, end))) {
            end = self.exprs.extreme(if rises { Kind::Max(sign) } else { Kind::Min(sign) }, &[start, end]);
        }
        let distance = if rises { self.exprs.sub(end, start) } else { self.exprs.sub(start, end) };
        let (distances, strides) = (self.range_under(distance, facts), self.range_under(stride, facts));
        let exprs = &mut self.exprs;
        let padded = distances.greatest().min(greatest_distance).checked_add(strides.greatest().saturating_sub(1));
        if padded.is_some_and(|padded| padded <= mask(width)) {
            let padded = exprs.sum(width, u64::MAX, &[distance.into(), stride.into()]);
            return exprs.udiv(padded, stride);
        }
        // Rounds up without overflow: the first step apart, and then whole strides.
        let first = match distances.contains(0) {
            true => exprs.extreme_with(Kind::Min(Sign::Unsigned), distance, 1),
            false => exprs.constant(width, 1),
        };
        let rest = exprs.sub(distance, first);
        let others = exprs.udiv(rest, stride);
        exprs.add(others, first)
    }
}
