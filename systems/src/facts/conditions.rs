//! What one boolean tells of another.

use super::{Lens, Range, View};
use kernmill_engine::{BinaryOp, Const, FloatPredicate, Function, Inst, IntPredicate, Op, Type, Value};
use smallvec::SmallVec;

/// How many `and`, `or` and `not` are looked through, on both sides together.
const DEPTH: u32 = 3;
/// How many instructions of one condition are taken apart.
const MOST_SPLITS: usize = 12;

/// The value of a comparison that follows from the only edge into its block.
#[inline]
pub(crate) fn decided_by_branch(function: &Function, inst: Inst) -> Option<Value> {
    if !matches!(function.op(inst), Op::ICmp(_)) || function.ty(inst) != Type::BOOL {
        return None;
    }
    let [edge] = function.predecessors(function.block_of(inst)) else { return None };
    let branch = function.terminator(edge.block);
    let condition = (function.op(branch) == Op::Branch).then(|| function.operand(branch, 0))?;
    let holds = Lens::plain(function).implies(condition, edge.slot() == 0, inst.into())?;
    Some(Const::of_bool(holds).into())
}

/// What the boolean `other` is, unless it is poison, given that the boolean `condition` is `holds`.
pub fn implies(function: &Function, condition: Value, holds: bool, other: Value) -> Option<bool> {
    Lens::plain(function).implies(condition, holds, other)
}

/// A boolean, and the value that it is said to have.
pub type Literal = (Value, bool);

/// Takes a condition apart through `not`, and through `and` and `or` however they are written. Tells `visit` of the
/// literal and of each that follows from it, in the order in which they are evaluated, and whether that one is whole.
#[inline]
pub fn implied_literals(function: &Function, literal: Literal, mut visit: impl FnMut(Literal, bool)) {
    let (lens, mut pending) = (Lens::plain(function), SmallVec::<[Literal; 4]>::from_slice(&[literal]));
    let mut splits = 0;
    while let Some((value, holds)) = pending.pop() {
        let before = pending.len();
        if splits < MOST_SPLITS {
            if let Some(opposite) = lens.inverted(value) {
                pending.push((opposite, !holds));
            } else if let Some([first, second]) = lens.junction(value, holds) {
                pending.extend([(second, holds), (first, holds)]);
            } else if let Some(parts) = lens.junction(value, !holds) {
                // One part at least has that value. If either is a constant, it is known which.
                for (fixed, other) in [(parts[0], parts[1]), (parts[1], parts[0])] {
                    if let Some(bit) = lens.unsigned(fixed) {
                        pending.push((if (bit == 1) == holds { fixed } else { other }, holds));
                        break;
                    }
                }
            }
        }
        splits += usize::from(pending.len() > before);
        visit((value, holds), pending.len() == before);
    }
}

/// Literals that all hold exactly if the given one does.
pub fn conjuncts(function: &Function, literal: Literal) -> SmallVec<[Literal; 2]> {
    let mut found = SmallVec::new();
    implied_literals(function, literal, |part, is_whole| found.extend(is_whole.then_some(part)));
    found
}

bitflags::bitflags! {
    /// How two integers can relate: equal, or unequal with a signed and an unsigned order.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Orders: u8 {
        const EQUAL = 1;
        const BOTH_LESS = 2;
        const BOTH_GREATER = 4;
        const ONLY_SIGNED_LESS = 8;
        const ONLY_UNSIGNED_LESS = 16;
    }
}

impl Orders {
    /// The relations under which the predicate holds.
    pub fn of(predicate: IntPredicate) -> Self {
        use IntPredicate::*;
        match predicate {
            Eq => Self::EQUAL,
            Ult => Self::BOTH_LESS | Self::ONLY_UNSIGNED_LESS,
            Ugt => Self::BOTH_GREATER | Self::ONLY_SIGNED_LESS,
            Slt => Self::BOTH_LESS | Self::ONLY_SIGNED_LESS,
            Sgt => Self::BOTH_GREATER | Self::ONLY_UNSIGNED_LESS,
            Ne | Uge | Ule | Sge | Sle => Self::of(predicate.negated()).complement(),
        }
    }
}

/// What `asked` gives for two values of which `fact` holds, if that follows.
pub(crate) fn follows(fact: IntPredicate, asked: IntPredicate) -> Option<bool> {
    let (fact, asked) = (Orders::of(fact), Orders::of(asked));
    if asked.contains(fact) { Some(true) } else { (!asked.intersects(fact)).then_some(false) }
}

impl<V: View> Lens<'_, V> {
    /// What `other` is, unless it is poison, given that `condition` is `holds`. Both are scalars.
    pub(crate) fn implies(self, condition: Value, holds: bool, other: Value) -> Option<bool> {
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
    pub(crate) fn junction(self, value: Value, all: bool) -> Option<[Value; 2]> {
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
        Range::exactly(self.mask(x)?.count_ones(), fact_bound)
            .allowed_by(fact)
            .shifted(gap as u64)
            .decides(asked, asked_bound)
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
