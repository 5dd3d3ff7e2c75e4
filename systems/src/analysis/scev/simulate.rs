//! Counting by running: a test that depends only on constants and on phis that start as constants is tried for a
//! while. This covers shifts, products and float counters, which have no closed form here.

use super::ScalarEvolution;
use crate::analysis::Loop;
use crate::facts::Literal;
use crate::simplify::{Real, fold_integers};
use kernmill_engine::{BinaryOp, CastOp, FloatPredicate, Inst, Int, Meaning, Op, UnaryOp, Value};
use smallvec::{SmallVec, smallvec};

const MOST_ITERATIONS: u64 = 128;
const MOST_INSTRUCTIONS: usize = 32;

#[derive(Clone)]
enum Number {
    Int(Int),
    Real(Real),
}

/// The instructions that a test depends on.
#[derive(Default)]
struct Slice {
    /// Each with what it gets on entry and from the back edges.
    phis: SmallVec<[(Inst, Value, Value); 4]>,
    /// Each after its operands.
    body: SmallVec<[Inst; 8]>,
}

/// The values of one iteration. One that is missing is not defined.
type State = SmallVec<[(Inst, Number); 8]>;

impl ScalarEvolution<'_> {
    /// The first iteration in which the literal does not hold.
    pub(super) fn simulate(&mut self, (condition, holds): Literal, l: Loop) -> Option<u64> {
        let slice = self.slice(condition, l)?;
        let mut state = State::new();
        for iteration in 0..if slice.phis.is_empty() { 1 } else { MOST_ITERATIONS } {
            self.meter.count(slice.body.len());
            let enter =
                |&(phi, first, next)| Some((phi, self.number(if iteration == 0 { first } else { next }, &state)?));
            state = slice.phis.iter().filter_map(enter).collect();
            for &inst in &slice.body {
                state.extend(self.run(inst, &state).map(|number| (inst, number)));
            }
            if !matches!(self.number(condition, &state)?, Number::Int(bit) if bit.is_one() == holds) {
                return Some(iteration);
            }
        }
        None
    }

    fn slice(&self, root: Value, l: Loop) -> Option<Slice> {
        let (function, mut slice) = (self.function, Slice::default());
        let (mut roots, mut path): (SmallVec<[Value; 4]>, SmallVec<[Inst; 8]>) = (smallvec![root], SmallVec::new());
        while slice.phis.len() + slice.body.len() + path.len() <= MOST_INSTRUCTIONS {
            let is_new = |&inst: &Inst| !slice.body.contains(&inst) && slice.phis.iter().all(|phi| phi.0 != inst);
            let found = match path.last() {
                Some(&user) => function.operands(user).filter_map(Value::as_inst).find(is_new),
                None if roots.is_empty() => return Some(slice),
                None => roots.pop().and_then(Value::as_inst).filter(is_new),
            };
            match found.map(|inst| (inst, function.op(inst))) {
                None => slice.body.extend(path.pop()),
                Some((phi, Op::Phi)) if function.block_of(phi) == self.loops.header(l) => {
                    let (first, next) = self.phi_inputs(phi, l).filter(|(first, _)| first.is_const())?;
                    slice.phis.push((phi, first, next));
                    roots.push(next);
                }
                Some((inst, Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) | Op::Select))
                    if !function.has_note(inst, Meaning::Identity) =>
                {
                    path.push(inst);
                }
                _ => break,
            }
        }
        None
    }

    fn number(&self, value: Value, state: &State) -> Option<Number> {
        let pool = &self.function.pool;
        match value.as_inst() {
            Some(inst) => state.iter().find(|(known, _)| *known == inst).map(|(_, number)| number.clone()),
            None if pool.float_kind(self.function.type_of(value)).is_some() => Real::of(pool, value).map(Number::Real),
            None => pool.as_int(value).filter(|int| int.width() <= 128).cloned().map(Number::Int),
        }
    }

    fn run(&self, inst: Inst, state: &State) -> Option<Number> {
        let (function, traits) = (self.function, self.function.traits());
        let operands: SmallVec<[Number; 3]> =
            function.operands(inst).map(|it| self.number(it, state)).collect::<Option<_>>()?;
        let width = || function.pool.int_width(function.ty(inst)).filter(|&width| width <= 128);
        let int = match (function.op(inst), &operands[..]) {
            (Op::Select, [Number::Int(condition), yes, no]) => {
                return Some(if condition.is_one() { yes } else { no }.clone());
            }
            (Op::Binary(op), [Number::Real(x), Number::Real(y)]) if op != BinaryOp::FRem => {
                return x.combine(op, *y, traits).filter(|result| result.value.is_finite()).map(Number::Real);
            }
            (Op::FCmp(predicate), [Number::Real(x), Number::Real(y)]) if x.is_usable(traits) && y.is_usable(traits) => {
                let outcomes = [FloatPredicate::LESS, FloatPredicate::EQUAL, FloatPredicate::GREATER];
                Int::new(1, predicate.contains(outcomes[(x.value.partial_cmp(&y.value)? as i8 + 1) as usize]).into())
            }
            (Op::Binary(op), [Number::Int(x), Number::Int(y)]) => fold_integers(op, x, y)?,
            (Op::ICmp(predicate), [Number::Int(x), Number::Int(y)]) => Int::new(1, predicate.holds(x, y).into()),
            (Op::Unary(UnaryOp::Not), [Number::Int(x)]) => x.not(),
            (Op::Unary(UnaryOp::Neg), [Number::Int(x)]) => x.neg(),
            (Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::Bitcast), [Number::Int(x)]) => x.resize(width()?),
            (Op::Cast(CastOp::SExt), [Number::Int(x)]) => x.resize_signed(width()?),
            _ => return None,
        };
        Some(Number::Int(int))
    }
}
