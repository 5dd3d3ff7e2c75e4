//! Scalar evolution: integers and addresses as expressions of loop iterations, and how often each loop repeats.
//!
//! An expression equals its value whenever that value is not poison. Nothing is worked out until it is asked for. A
//! question that needs other answers puts them on a stack and is asked again once they are there. Budgets apart, no answer
//! depends on what else is under way, because no question can lead back to itself:
//!
//! - A value depends on its operands, and on the counts of loops that have ended before it.
//! - A header phi depends on the `Local` view of what comes round the back edge, in which all phis of that header are
//!   unknowns, and then on those phis as recurrences of a lower degree.
//! - A count depends on values in its loop and before it, and none of those depends on that count.
//!
//! Loops need no preheader, single latch or closed form. Left undone: integers wider than 64 bits, irreducible loops,
//! and phis that grow by what an inner loop computes.

mod algebra;
mod choices;
mod counts;
mod equations;
mod expr;
mod guards;
mod recognize;
mod recurrence;
mod report;
mod simulate;

pub use counts::{CountedExit, Counts};
pub use expr::{Expr, Exprs, Kind, Term};
pub use recurrence::is_constant_step;
pub use report::{LoopReport, Names, Report, ValueReport, report};

use super::{Dominators, Loop, Loops};
use crate::facts::Sign;
use crate::{Job, OptionSpec, Options};
use kernmill_engine::{Block, Buckets, Column, Function, Inst, Meter, Op, Type, Value};
use rustc_hash::FxHashMap;

pub const MAX_VALUES: OptionSpec = OptionSpec::number("max-values", 100);
pub const OPTIONS: &[OptionSpec] = &[MAX_VALUES];

/// Once a question has met this many expressions that are too large, the arithmetic still under way is unknown.
const MOST_OVERSIZED: usize = 64;

/// The most values in one expression. A value whose expression would have more is an unknown.
#[derive(Clone, Copy, Debug)]
pub struct MaxValues(pub usize);

impl MaxValues {
    pub fn of(options: &Options) -> Self {
        Self(options.number(MAX_VALUES.name))
    }
}

bitflags::bitflags! {
    /// The readings in which an affine recurrence has not wrapped, as long as its value has never been poison.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    struct NoWrap: u8 {
        const SIGNED = 1;
        const UNSIGNED = 1 << 1;
        /// An unsigned value with a signed step, as an address has.
        const MIXED = 1 << 2;
    }
}

/// What is known of one value. The flags belong to it, and not to other values with the same expression.
#[derive(Clone, Copy, Debug)]
struct Evolution {
    expr: Expr,
    no_wrap: NoWrap,
}

impl From<Expr> for Evolution {
    fn from(expr: Expr) -> Self {
        Self { expr, no_wrap: NoWrap::empty() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum View {
    Plain,
    /// Within one iteration of the innermost loop around it, whose header phis are unknowns.
    Local,
    /// Extended to that width, which passes through operations that promise not to wrap.
    Extended(Sign, u32),
    /// A header phi as a recurrence of at most this degree.
    Degree(u8),
}

#[derive(Clone, Copy, Debug)]
enum Question {
    Value(Inst, View),
    Counts(Loop),
}

/// The answer needs others, which are now on the stack.
struct Pending;

type Ready<T> = Result<T, Pending>;

pub struct ScalarEvolution<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    loops: &'a Loops,
    max_values: usize,
    pub exprs: Exprs,
    values: FxHashMap<(Inst, View), Evolution>,
    counts: FxHashMap<Loop, Counts>,
    /// Empty until a count depends on it.
    conduct: Column<Loop, counts::Conduct>,
    /// The conditions that each block assumes, once a guard was looked for.
    assumptions: Option<Buckets<Block, Value>>,
    questions: Vec<Question>,
    /// How many expressions grew too large since the stack was last empty.
    oversized: usize,
    meter: Meter,
}

impl<'a> ScalarEvolution<'a> {
    pub fn new(
        function: &'a Function,
        dominators: &'a Dominators,
        loops: &'a Loops,
        MaxValues(max_values): MaxValues,
        job: &Job,
    ) -> Self {
        Self {
            function,
            dominators,
            loops,
            max_values: if job.tuning.tiny_budgets { max_values.min(4) } else { max_values },
            exprs: Exprs::default(),
            values: FxHashMap::default(),
            counts: FxHashMap::default(),
            conduct: Column::default(),
            assumptions: None,
            questions: Vec::new(),
            oversized: 0,
            meter: job.meter.fork(),
        }
    }

    pub fn function(&self) -> &'a Function {
        self.function
    }

    pub fn dominators(&self) -> &'a Dominators {
        self.dominators
    }

    pub fn loops(&self) -> &'a Loops {
        self.loops
    }

    /// The expression of an integer or pointer as a user in that block sees it, so after any loops that it has left.
    pub fn expression(&mut self, value: Value, user: Block) -> Option<Expr> {
        self.width_of(self.function.type_of(value))?;
        Some(self.solve(|this| this.seen_from(value, View::Plain, user)).expr)
    }

    /// What a value is in the last iteration of a loop around it, if that depends on nothing inside the loop.
    pub fn exit_value(&mut self, inst: Inst, l: Loop) -> Option<Expr> {
        let expr = self.expression(inst.into(), self.loops.header(l))?;
        self.solve(|this| this.after_loop(expr, l))
    }

    pub fn counts(&mut self, l: Loop) -> Counts {
        self.solve(|this| this.ask_counts(l))
    }

    fn solve<T>(&mut self, ask: impl Fn(&mut Self) -> Ready<T>) -> T {
        loop {
            if let Ok(answer) = ask(self) {
                self.questions.clear();
                self.oversized = 0;
                return answer;
            }
            while let Some(&question) = self.questions.last() {
                let below = self.questions.len() - 1;
                if self.answer(question).is_ok() {
                    self.questions.truncate(below);
                }
            }
        }
    }

    fn answer(&mut self, question: Question) -> Ready<()> {
        self.meter.count(1);
        match question {
            Question::Value(inst, view) if !self.values.contains_key(&(inst, view)) => {
                let is_hopeless = self.oversized > MOST_OVERSIZED && matches!(self.function.op(inst), Op::Binary(_));
                let found = if is_hopeless { None } else { self.recognize(inst, view)? };
                let found = found.filter(|found| self.is_within_budget(found.expr));
                let evolution = found.unwrap_or_else(|| self.opaque(inst.into(), view).into());
                self.values.insert((inst, view), evolution);
            }
            Question::Counts(l) if !self.counts.contains_key(&l) => {
                let counts = self.count(l)?;
                self.counts.insert(l, counts);
            }
            _ => {}
        }
        Ok(())
    }

    fn is_within_budget(&mut self, expr: Expr) -> bool {
        let fits = self.exprs.size(expr) <= self.max_values;
        self.oversized += usize::from(!fits);
        fits || self.meter.give_up()
    }

    fn ask(&mut self, inst: Inst, view: View) -> Ready<Evolution> {
        let known = self.values.get(&(inst, view)).copied();
        known.ok_or_else(|| self.defer(Question::Value(inst, view)))
    }

    fn ask_counts(&mut self, l: Loop) -> Ready<Counts> {
        let known = self.counts.get(&l).copied();
        known.ok_or_else(|| self.defer(Question::Counts(l)))
    }

    fn defer(&mut self, question: Question) -> Pending {
        self.questions.push(question);
        Pending
    }

    /// Asks for all at once, so that the asker starts over only once.
    fn ask_each<I, T>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        ask: impl Fn(&mut Self, I) -> Ready<T>,
    ) -> Ready<smallvec::SmallVec<[T; 4]>> {
        let (mut answers, mut is_pending) = (smallvec::SmallVec::new(), false);
        items.into_iter().for_each(|item| match ask(self, item) {
            Ok(answer) => answers.push(answer),
            Err(Pending) => is_pending = true,
        });
        if is_pending { Err(Pending) } else { Ok(answers) }
    }

    /// The width in which values of the type are analyzed, if they are.
    fn width_of(&self, ty: Type) -> Option<u32> {
        let (pool, layout) = (&self.function.pool, &self.function.pool.target().layout);
        let pointer_width = || {
            let space = pool.address_space(ty).filter(|space| !layout.non_integral_spaces.contains(space))?;
            Some(layout.pointer(space)).filter(|pointer| pointer.bits == pointer.index_bits).map(|pointer| pointer.bits)
        };
        pool.int_width(ty).or_else(pointer_width).filter(|width| (1..=64).contains(width))
    }

    /// The block from which on all the leaves of the expression exist.
    fn home(&self, expr: Expr) -> Block {
        self.dominators.order()[self.exprs.rank(expr)]
    }

    /// For an expression that is available in the loop.
    fn is_invariant(&self, expr: Expr, l: Loop) -> bool {
        !self.loops.contains(l, self.home(expr))
    }
}
