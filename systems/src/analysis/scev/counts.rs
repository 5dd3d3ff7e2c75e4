//! How many back edges a loop takes, from the exits that every iteration passes.

use super::equations::{Setting, Solution};
use super::expr::{Expr, Operands};
use super::guards::Comparison;
use super::{Evolution, NoWrap, Ready, ScalarEvolution, View};
use crate::analysis::{Exit, Loop};
use crate::facts::{Literal, Sign, conjuncts, constant_edge};
use kernmill_engine::{BinaryOp, Column, Effects, FunctionTraits, IntPredicate, Op};
use smallvec::SmallVec;

/// Only so many of a loop's tests are solved. With more, its exact count is not known.
const MOST_TESTS: usize = 32;

/// Numbers of back edges taken, from entering the loop to leaving it by an edge. Each is unsigned, in its own width.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub exact: Option<Expr>,
    pub symbolic_max: Option<Expr>,
    pub constant_max: Option<u64>,
    /// Of the exits that have a constant count, the one with the least.
    pub counted_exit: Option<CountedExit>,
    /// The exit that gives `constant_max`.
    pub bounding_exit: Option<CountedExit>,
}

/// An exit that is taken after that many back edges, if the loop gets that far.
#[derive(Clone, Copy, Debug)]
pub struct CountedExit {
    pub exit: Exit,
    pub count: u64,
    /// Whether it is known not to be taken sooner.
    pub is_exact: bool,
}

/// What a loop, with those inside it, does besides computing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Conduct {
    /// An iteration may never end, or may end otherwise than by an edge.
    may_stall: bool,
    /// It may do what the world outside can watch, so it may run forever even if it must make progress.
    interacts: bool,
}

/// What must hold for the loop not to leave by an exit.
#[derive(Clone, Copy)]
struct Test {
    exit: Exit,
    /// `None` for a switch.
    literal: Option<Literal>,
    is_whole_condition: bool,
}

impl ScalarEvolution<'_> {
    pub(super) fn count(&mut self, l: Loop) -> Ready<Counts> {
        let (tests, mut is_complete) = self.tests(l);
        if let ([test], true) = (&tests[..], is_complete)
            && let Some(counts) = self.count_constants(*test, l)
        {
            return Ok(counts);
        }
        let comparisons = self.ask_each(&tests, |this, &test| this.test_as_comparison(test))?;
        let facts = if comparisons.iter().any(Option::is_some) {
            self.guards(self.loops.header(l))?
        } else {
            Default::default()
        };
        let setting = Setting { l, facts, is_only_test: is_complete && tests.len() == 1 };
        let (mut counts, mut known) = (Counts::default(), Operands::new());
        for (test, comparison) in tests.iter().zip(comparisons) {
            let solved = comparison.and_then(|comparison| self.solve_test(comparison, &setting));
            let solved = self.in_whole_numbers(*test, comparison, &setting)?.or(solved);
            let at_most = match self.or_simulated(solved, test.literal, l) {
                Some(Solution::Never) => continue,
                Some(Solution::Exactly { count, at_most }) if self.is_within_budget(count) => {
                    let is_least = |&count: &u64| counts.counted_exit.is_none_or(|other| count < other.count);
                    if let Some(count) = self.exprs.as_constant(count).filter(is_least) {
                        counts.counted_exit =
                            Some(CountedExit { exit: test.exit, count, is_exact: test.is_whole_condition });
                    }
                    known.push(count);
                    Some(at_most)
                }
                Some(Solution::Exactly { at_most, .. } | Solution::AtMost(at_most)) => {
                    is_complete = false;
                    Some(at_most)
                }
                None => {
                    is_complete = false;
                    None
                }
            };
            if let Some(count) = at_most.filter(|&count| counts.constant_max.is_none_or(|other| count < other)) {
                counts.constant_max = Some(count);
                counts.bounding_exit = Some(CountedExit { exit: test.exit, count, is_exact: false });
            }
        }
        if let Some(width) = known.iter().map(|&count| self.exprs.width(count)).max() {
            let widened: Operands =
                known.iter().map(|&count| self.exprs.extend(Sign::Unsigned, count, width)).collect();
            counts.symbolic_max = Some(self.exprs.sequential_min(&widened));
            counts.exact = counts.symbolic_max.filter(|_| is_complete);
        }
        if counts.constant_max == Some(0) && counts.exact.is_none() {
            counts.exact = Some(self.exprs.constant(32, 0));
            counts.symbolic_max = counts.exact;
        }
        Ok(counts)
    }

    /// Most loops in shaders count up from one constant to another, which takes no guards and no algebra.
    fn count_constants(&mut self, Test { exit, literal, is_whole_condition }: Test, l: Loop) -> Option<Counts> {
        use IntPredicate::*;
        let (function, (condition, holds)) = (self.function, literal.filter(|_| is_whole_condition)?);
        let (compare, Op::ICmp(predicate)) = function.definition(condition)? else { return None };
        let (phi, Op::Phi) = function.definition(function.operand(compare, 0))? else { return None };
        let (first, next) = (function.block_of(phi) == self.loops.header(l)).then(|| self.phi_inputs(phi, l))??;
        let (add, Op::Binary(BinaryOp::Add)) = function.definition(next)? else { return None };
        let predicate = if holds { predicate } else { predicate.negated() };
        let (sign, width) = (Sign::of(predicate), self.width_of(function.ty(phi))?);
        let read = |value| Some(sign.read(width, function.pool.as_u64(value)?));
        let (start, last) = (read(first)?, read(function.operand(compare, 1))?);
        let step = read(function.operand(add, 1)).filter(|&step| step > 0 && function.operand(add, 0) == phi.into())?;
        let end = match predicate {
            Ult | Slt => last,
            Ule | Sle => last + 1,
            _ => return None,
        };
        let count = ((end - start).max(0) + step - 1) / step;
        let count = (start + count * step <= sign.limits(width).greatest).then_some(count as u64)?;
        let (exact, counted_exit) =
            (Some(self.exprs.constant(width, count)), Some(CountedExit { exit, count, is_exact: true }));
        Some(Counts {
            exact,
            symbolic_max: exact,
            constant_max: Some(count),
            counted_exit,
            bounding_exit: counted_exit,
        })
    }

    /// From `x` up to `x + 3` is three steps only if the sum does not wrap, which shows when both sides are extended.
    fn in_whole_numbers(
        &mut self,
        test: Test,
        narrow: Option<Comparison>,
        setting: &Setting,
    ) -> Ready<Option<Solution>> {
        let (Some(Comparison { predicate, left, right }), Some((condition, _))) = (narrow, test.literal) else {
            return Ok(None);
        };
        let Some((compare, Op::ICmp(_))) = self.function.definition(condition) else { return Ok(None) };
        let [ours, theirs] =
            [left, right].map(|side| self.affine(side.expr, setting.l).map_or(side.expr, |it| it.start));
        let is_window = self.exprs.as_constant(ours).is_none() && self.exprs.difference(ours, theirs).is_some();
        if !is_window
            || predicate.is_equality()
            || self.exprs.width(ours) > 32
            || self.is_pointer(self.function.operand(compare, 0))
        {
            return Ok(None);
        }
        let extend = |this: &mut Self, side| this.resized(side, Sign::of(predicate), 64, View::Plain, test.exit.from);
        let no_wrap = if predicate.is_signed() { NoWrap::SIGNED } else { NoWrap::MIXED };
        let sides = self.ask_each(self.function.operands(compare), extend)?;
        let [left, right] = [sides[0], sides[1]].map(|expr| Evolution { expr, no_wrap });
        let solved = self.solve_test(Comparison { predicate, left, right }, setting);
        Ok(solved
            .filter(|it| matches!(*it, Solution::Exactly { count, .. } if self.exprs.as_constant(count).is_some())))
    }

    fn or_simulated(&mut self, solved: Option<Solution>, literal: Option<Literal>, l: Loop) -> Option<Solution> {
        if matches!(solved, Some(Solution::Never | Solution::Exactly { .. })) {
            return solved;
        }
        let Some(count) = literal.and_then(|literal| self.simulate(literal, l)) else { return solved };
        Some(Solution::Exactly { count: self.exprs.constant(32, count), at_most: count })
    }

    /// The tests that every iteration makes, in their order, and whether the loop has no others.
    fn tests(&mut self, l: Loop) -> (SmallVec<[Test; 4]>, bool) {
        let (function, dominators) = (self.function, self.dominators);
        let mut tests = SmallVec::new();
        let Some(exits) = self.loops.exits(l).filter(|_| self.loops.is_reducible(l)) else { return (tests, false) };
        let mut latches = self.loops.latches(function, l);
        let first = latches.next();
        let last_shared = latches.fold(first, |shared, latch| dominators.tree().common_ancestor(shared?, latch));
        self.meter.count(exits.len());
        let mut is_complete = true;
        for &exit in exits {
            let terminator = function.terminator(exit.from);
            let is_passed = last_shared.is_some_and(|block| dominators.dominates(exit.from, block));
            match function.op(terminator) {
                Op::Branch if constant_edge(function, exit.from).is_some_and(|taken| taken != exit.index as usize) => {}
                Op::Branch if is_passed && tests.len() < MOST_TESTS => {
                    let literals = conjuncts(function, (function.operand(terminator, 0), exit.index == 1));
                    let is_whole_condition = literals.len() == 1;
                    tests.extend(literals.into_iter().map(|it| Test { exit, literal: Some(it), is_whole_condition }));
                }
                Op::Switch if is_passed && tests.len() < MOST_TESTS => {
                    tests.push(Test { exit, literal: None, is_whole_condition: true });
                }
                _ => is_complete = false,
            }
        }
        tests.sort_by_key(|test| dominators.rank(test.exit.from));
        (tests, is_complete)
    }

    fn test_as_comparison(&mut self, Test { exit, literal, .. }: Test) -> Ready<Option<Comparison>> {
        let (function, switch) = (self.function, self.function.terminator(exit.from));
        let (predicate, case) = match (literal, exit.index) {
            (Some(literal), _) => return self.comparison(literal, exit.from),
            (None, 0) if function.operand_count(switch) == 2 => (IntPredicate::Eq, 1),
            (None, 0) => return Ok(None),
            (None, case) => (IntPredicate::Ne, case as usize),
        };
        self.compared(predicate, [function.operand(switch, 0), function.operand(switch, case)], exit.from)
    }

    /// Whether the input allows assuming that the loop ends unless it has effects.
    pub fn must_progress(&self, l: Loop) -> bool {
        let hints = || self.function.loop_hints(self.loops.header(l), self.loops.latches(self.function, l));
        self.function.traits().contains(FunctionTraits::MUST_PROGRESS) || hints().must_progress
    }

    /// Whether the loop goes on for as long as the test holds.
    pub(super) fn is_only_way_out(&mut self, setting: &Setting) -> bool {
        setting.is_only_test && !self.conduct(setting.l).may_stall
    }

    /// Whether the test may be assumed to fail some time.
    pub(super) fn must_end_here(&mut self, setting: &Setting) -> bool {
        self.must_progress(setting.l) && self.is_only_way_out(setting) && !self.conduct(setting.l).interacts
    }

    fn conduct(&mut self, l: Loop) -> Conduct {
        if self.conduct.is_empty() {
            self.conduct = self.survey_conduct();
            self.meter.count(self.function.inst_count());
        }
        self.conduct[l]
    }

    fn survey_conduct(&self) -> Column<Loop, Conduct> {
        let (function, loops) = (self.function, self.loops);
        let mut all = Column::filled(loops.len(), Conduct::default());
        for l in loops.all().rev() {
            for inst in loops.own_blocks(l).iter().flat_map(|&block| function.insts(block)) {
                let effects = function.effects(inst);
                let is_plain = matches!(function.op(inst), Op::Store | Op::Intrinsic(_));
                all[l].may_stall |= effects.intersects(Effects::MAY_LEAVE | Effects::RETURNS_TWICE);
                all[l].interacts |= effects.contains(Effects::ORDERED) || (effects.writes() && !is_plain);
            }
            if let Some(parent) = loops.parent(l) {
                let Conduct { may_stall, interacts } = all[l];
                all[parent].may_stall |= may_stall || interacts || !loops.is_reducible(l) || !self.must_progress(l);
                all[parent].interacts |= interacts;
            }
        }
        all
    }
}
