//! What one boolean tells of another.

use super::compare::follows;
use super::lens::{Lens, View};
use super::range::Range;
use kernmill_engine::{BinaryOp, Const, FloatPredicate, Function, Inst, Op, Type, Value};

/// How many `and`, `or` and `not` are looked through, on both sides together.
const DEPTH: u32 = 3;

/// The value of a comparison that follows from the only edge into its block.
#[inline]
pub(super) fn decided_by_branch(function: &Function, inst: Inst) -> Option<Value> {
    if !matches!(function.op(inst), Op::ICmp(_)) || function.ty(inst) != Type::BOOL {
        return None;
    }
    let [edge] = function.predecessors(function.block_of(inst)) else { return None };
    let branch = function.terminator(edge.block);
    let condition = (function.op(branch) == Op::Branch).then(|| function.operand(branch, 0))?;
    let holds = Lens::plain(function).implies(condition, edge.slot() == 0, inst.into())?;
    Some(Const::of_bool(holds).into())
}

impl<V: View> Lens<'_, V> {
    /// What `other` is, unless it is poison, given that `condition` is `holds`. Both are scalars.
    pub(super) fn implies(self, condition: Value, holds: bool, other: Value) -> Option<bool> {
        self.implies_within(condition, holds, other, DEPTH)
    }

    fn implies_within(self, condition: Value, holds: bool, other: Value, depth: u32) -> Option<bool> {
        if condition == other && !self.pool().is_undefined(other) {
            return Some(holds);
        }
        match (self.op(condition), self.op(other)) {
            (Some(Op::ICmp(_)), Some(Op::ICmp(_))) => return self.integers_imply(condition, holds, other),
            (Some(Op::FCmp(fact)), Some(Op::FCmp(asked))) => {
                return self.floats_imply((fact, condition), holds, (asked, other));
            }
            _ => {}
        }
        let depth = depth.checked_sub(1)?;
        if let Some(opposite) = self.inverted(condition) {
            return self.implies_within(opposite, !holds, other, depth);
        }
        if let Some(opposite) = self.inverted(other) {
            return self.implies_within(condition, holds, opposite, depth).map(|value| !value);
        }
        let from_parts = self
            .junction(condition, holds)
            .and_then(|parts| parts.into_iter().find_map(|part| self.implies_within(part, holds, other, depth)));
        from_parts.or_else(|| {
            let (all, parts) = [true, false].into_iter().find_map(|all| Some((all, self.junction(other, all)?)))?;
            match parts.map(|part| self.implies_within(condition, holds, part, depth)) {
                values if values.contains(&Some(!all)) => Some(!all),
                values => (values == [Some(all); 2]).then_some(all),
            }
        })
    }

    /// Two booleans such that the value is `all` exactly if both are: those of an `and` for true, of an `or` for false.
    fn junction(self, value: Value, all: bool) -> Option<[Value; 2]> {
        let Some([condition, yes, no]) = self.operands_of(value, Op::Select) else {
            return self.binary(value, if all { BinaryOp::And } else { BinaryOp::Or });
        };
        let (second, shortcut) = if all { (yes, no) } else { (no, yes) };
        (shortcut == Const::of_bool(!all).into()).then_some([condition, second])
    }

    fn integers_imply(self, condition: Value, holds: bool, other: Value) -> Option<bool> {
        let ((fact, x, y), (asked, a, b)) = (self.comparison(condition)?, self.comparison(other)?);
        let fact = if holds { fact } else { fact.negated() };
        if (x, y) == (b, a) {
            return follows(fact, asked.swapped());
        }
        if (x, y) == (a, b)
            && let Some(value) = follows(fact, asked)
        {
            return Some(value);
        }
        let (fact_bound, asked_bound) = (self.unsigned(y)?, self.unsigned(b)?);
        let ((x_base, x_offset), (a_base, a_offset)) = (self.split_sum(x), self.split_sum(a));
        let gap = match () {
            _ if x_base == a_base => a_offset - x_offset,
            _ if x == a_base => a_offset,
            _ => (x_base == a).then_some(-x_offset)?,
        };
        Range::satisfying(self.mask(x)?, fact, fact_bound)?.plus(gap as u64).decides(asked, asked_bound)
    }

    fn floats_imply(
        self,
        (fact, condition): (FloatPredicate, Value),
        holds: bool,
        (asked, other): (FloatPredicate, Value),
    ) -> Option<bool> {
        let ([x, y], [a, b]) =
            (self.operands_of(condition, Op::FCmp(fact))?, self.operands_of(other, Op::FCmp(asked))?);
        let fact = if holds { fact } else { fact.negated() };
        let asked = if (x, y) == (a, b) { asked } else { ((x, y) == (b, a)).then(|| asked.swapped())? };
        if asked.contains(fact) { Some(true) } else { (!asked.intersects(fact)).then_some(false) }
    }
}
