//! Expressions as text, in LLVM's notation. A large subexpression gets a label and is printed once.

use super::expr::{Expr, Kind, Term};
use super::{MaxValues, NoWrap, ScalarEvolution, View};
use crate::analysis::{Dominators, Loop, Loops};
use crate::facts::Sign;
use crate::{Job, Options};
use kernmill_engine::{Block, Function, Inst, Value};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

/// An operand with more values than this is printed as a label.
const LARGEST_INLINE: usize = 24;

/// How to name things, sigil included.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub value: &'a dyn Fn(Value) -> String,
    pub block: &'a dyn Fn(Block) -> String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Each integer and pointer instruction that can be reached, with its blocks in reverse post-order.
    pub values: Vec<ValueReport>,
    pub loops: Vec<LoopReport>,
    /// What the labels `#0`, `#1` and so on stand for.
    pub shared: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueReport {
    pub inst: Inst,
    pub expression: String,
    pub unsigned: RangeInclusive<u64>,
    pub signed: RangeInclusive<i64>,
    /// Once the innermost loop around it has ended.
    pub at_exit: Option<String>,
}

/// A count that is a constant is an unsigned decimal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopReport {
    pub header: Block,
    pub backedge_taken: Option<String>,
    pub symbolic_max: Option<String>,
    pub constant_max: Option<u64>,
}

pub fn report(function: &Function, options: &Options, names: Names<'_>, job: &Job) -> Report {
    let dominators = Dominators::new(function, job.tuning);
    let loops = Loops::new(function, &dominators);
    let scev = ScalarEvolution::new(function, &dominators, &loops, MaxValues::of(options), job);
    let mut printer = Printer { scev, names, labels: FxHashMap::default(), labelled: Vec::new() };
    let insts = dominators.order().iter().flat_map(|&block| function.insts(block));
    let values = insts.filter_map(|inst| printer.value(inst)).collect();
    let loops = loops.all().map(|l| printer.counts(l)).collect();
    let mut shared = Vec::new();
    while let Some(&expr) = printer.labelled.get(shared.len()) {
        shared.push(printer.spell(expr, NoWrap::empty()));
    }
    Report { values, loops, shared }
}

struct Printer<'a> {
    scev: ScalarEvolution<'a>,
    names: Names<'a>,
    labels: FxHashMap<Expr, usize>,
    labelled: Vec<Expr>,
}

enum Piece {
    Text(std::borrow::Cow<'static, str>),
    Operand(Expr),
}

fn text(text: impl Into<std::borrow::Cow<'static, str>>) -> Piece {
    Piece::Text(text.into())
}

/// The items between brackets, with the separator between them.
fn list(
    open: &'static str,
    items: impl IntoIterator<Item = Vec<Piece>>,
    separator: &'static str,
    close: Piece,
) -> Vec<Piece> {
    let separators = std::iter::once(open).chain(std::iter::repeat(separator));
    separators.zip(items).flat_map(|(before, item)| std::iter::once(text(before)).chain(item)).chain([close]).collect()
}

fn each(operands: &[Expr]) -> impl Iterator<Item = Vec<Piece>> {
    operands.iter().map(|&operand| vec![Piece::Operand(operand)])
}

impl Printer<'_> {
    fn value(&mut self, inst: Inst) -> Option<ValueReport> {
        let range = self.scev.range(inst)?;
        let evolution = self.scev.solve(|scev| scev.ask(inst, View::Plain));
        let (unsigned, signed) = (range.bounds(Sign::Unsigned), range.bounds(Sign::Signed));
        let innermost = self.scev.loops.innermost(self.scev.function.block_of(inst));
        let at_exit = innermost.and_then(|l| self.scev.exit_value(inst, l));
        Some(ValueReport {
            inst,
            expression: self.spell_or_label(evolution.expr, evolution.no_wrap),
            unsigned: unsigned.least as u64..=unsigned.greatest as u64,
            signed: signed.least as i64..=signed.greatest as i64,
            at_exit: at_exit.map(|last| self.spell_or_label(last, NoWrap::empty())),
        })
    }

    fn counts(&mut self, l: Loop) -> LoopReport {
        let (counts, header) = (self.scev.counts(l), self.scev.loops.header(l));
        let mut spell = |count| match self.scev.exprs.as_constant(count) {
            Some(constant) => constant.to_string(),
            None => self.spell(count, NoWrap::empty()),
        };
        let (backedge_taken, symbolic_max) = (counts.exact.map(&mut spell), counts.symbolic_max.map(&mut spell));
        LoopReport { header, backedge_taken, symbolic_max, constant_max: counts.constant_max }
    }

    fn spell_or_label(&mut self, expr: Expr, no_wrap: NoWrap) -> String {
        self.label(expr).unwrap_or_else(|| self.spell(expr, no_wrap))
    }

    fn label(&mut self, expr: Expr) -> Option<String> {
        (self.scev.exprs.size(expr) > LARGEST_INLINE).then(|| {
            let label = self.labels.entry(expr).or_insert_with(|| {
                self.labelled.push(expr);
                self.labelled.len() - 1
            });
            format!("#{label}")
        })
    }

    fn spell(&mut self, root: Expr, no_wrap: NoWrap) -> String {
        let (mut spelled, mut pending) = (String::new(), self.pieces(root, no_wrap));
        pending.reverse();
        while let Some(piece) = pending.pop() {
            match piece {
                Piece::Text(text) => spelled.push_str(&text),
                Piece::Operand(expr) => match self.label(expr) {
                    Some(label) => spelled.push_str(&label),
                    None => pending.extend(self.pieces(expr, NoWrap::empty()).into_iter().rev()),
                },
            }
        }
        spelled
    }

    fn pieces(&mut self, expr: Expr, no_wrap: NoWrap) -> Vec<Piece> {
        if let Some(pieces) = self.recurrence(expr, no_wrap) {
            return pieces;
        }
        let exprs = &self.scev.exprs;
        let (width, operands) = (exprs.width(expr), exprs.operands(expr));
        let cast = |from: String| vec![text(from), Piece::Operand(operands[0]), text(format!(" to i{width})"))];
        let int_cast = |name| cast(format!("({name} i{} ", exprs.width(operands[0])));
        let infix = |separator| list("(", each(&operands), separator, text(")"));
        match exprs.kind(expr) {
            Kind::Constant(value) => vec![constant(width, value)],
            Kind::Unknown(value) | Kind::Address(value) => vec![text((self.names.value)(value))],
            Kind::VScale => vec![text("vscale")],
            Kind::Truncate => int_cast("trunc"),
            Kind::Extend(Sign::Unsigned) => int_cast("zext"),
            Kind::Extend(Sign::Signed) => int_cast("sext"),
            Kind::PointerToInt => cast("(ptrtoint ptr ".into()),
            Kind::Sum(offset) => {
                let offset = (offset != 0).then(|| vec![constant(width, offset)]);
                sum(offset.into_iter().chain(exprs.terms(expr).iter().map(|&term| self.term(term))).collect())
            }
            Kind::Product => infix(" * "),
            Kind::UDiv => infix(" /u "),
            Kind::URem => infix(" urem "),
            Kind::Min(Sign::Unsigned) => infix(" umin "),
            Kind::Min(Sign::Signed) => infix(" smin "),
            Kind::Max(Sign::Unsigned) => infix(" umax "),
            Kind::Max(Sign::Signed) => infix(" smax "),
            Kind::SequentialMin => infix(" umin_seq "),
            Kind::Iteration { .. } => unreachable!("an iteration is a recurrence"),
        }
    }

    fn term(&self, Term { factor, expr }: Term) -> Vec<Piece> {
        let exprs = &self.scev.exprs;
        if factor == 1 {
            return vec![Piece::Operand(expr)];
        }
        let factors = exprs.factors(expr);
        list("(", std::iter::once(vec![constant(exprs.width(expr), factor)]).chain(each(&factors)), " * ", text(")"))
    }

    /// Gathers the terms with iterations of the innermost loop that has any.
    fn recurrence(&mut self, expr: Expr, no_wrap: NoWrap) -> Option<Vec<Piece>> {
        let exprs = &self.scev.exprs;
        let atoms = exprs.as_sum(expr).1.into_iter().flat_map(|term| exprs.factors(term.expr));
        let innermost = atoms.filter_map(|atom| match exprs.kind(atom) {
            Kind::Iteration { of, .. } => Some(of),
            _ => None,
        });
        let l = innermost.max()?;
        let (coefficients, rest) = Some(self.scev.split(expr, l)).filter(|(coefficients, _)| coefficients.len() > 1)?;
        let flags = [(NoWrap::UNSIGNED, "<nuw>"), (NoWrap::SIGNED, "<nsw>"), (NoWrap::MIXED, "<nw>")];
        let holds = |flag| if flag == NoWrap::MIXED { no_wrap == flag } else { no_wrap.contains(flag) };
        let is_affine = coefficients.len() == 2 && rest.is_empty();
        let flags: String = flags.iter().filter(|(flag, _)| is_affine && holds(*flag)).map(|(_, name)| *name).collect();
        let close = text(format!("}}{flags}<{}>", (self.names.block)(self.scev.loops.header(l))));
        let recurrence = list("{", each(&coefficients), ",+,", close);
        Some(sum(rest.iter().map(|&term| self.term(term)).chain([recurrence]).collect()))
    }
}

fn constant(width: u32, value: u64) -> Piece {
    text(if width == 1 { (value == 1).to_string() } else { Sign::Signed.read(width, value).to_string() })
}

fn sum(mut terms: Vec<Vec<Piece>>) -> Vec<Piece> {
    if terms.len() == 1 { terms.remove(0) } else { list("(", terms, " + ", text(")")) }
}
