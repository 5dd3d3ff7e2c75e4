//! From instructions to expressions.

use super::expr::{Expr, Exprs, Kind, Term, Terms};
use super::{Evolution, NoWrap, Ready, ScalarEvolution, View};
use crate::facts::{Range, Sign, mask};
use kernmill_engine::{
    Attributes, BinaryOp, Block, CastOp, Flags, Function, Inst, Intrinsic, Meaning, Op, UnaryOp, Value,
};

impl ScalarEvolution<'_> {
    /// `None` makes the instruction an unknown.
    pub(super) fn recognize(&mut self, inst: Inst, view: View) -> Ready<Option<Evolution>> {
        let function = self.function;
        let expr = match (view, function.op(inst)) {
            (View::Extended(sign, width), _) => Some(self.extended(inst, sign, width)?),
            (_, Op::Phi) => return self.phi(inst, view),
            (_, Op::Copy | Op::Intrinsic(Intrinsic::Expect) | Op::Cast(CastOp::Bitcast)) => {
                return self.same_as(inst, function.operand(inst, 0), view);
            }
            (_, Op::Call | Op::Invoke) => {
                let mut arguments = function.payload_data(inst).arguments.iter().zip(function.operands(inst));
                let returned = arguments.find(|(facts, _)| facts.attributes.contains(Attributes::RETURNED));
                return returned.map_or(Ok(None), |(_, value)| self.same_as(inst, value, view));
            }
            (_, Op::Binary(op)) => return self.binary(inst, op, view),
            (_, Op::Extract) => match checked_operation(function, inst, 0) {
                Some((checked, op, _)) if self.share_loop(checked, inst) => return self.binary(checked, op, view),
                _ => None,
            },
            (_, Op::Cast(op)) => return self.cast(inst, op, view),
            (_, Op::Offset | Op::AccessChain) => return self.address(inst, view),
            (_, Op::Unary(op @ (UnaryOp::Not | UnaryOp::Neg))) => {
                let operand = self.operand(inst, 0, view)?.expr;
                Some(if op == UnaryOp::Not { self.exprs.not(operand) } else { self.exprs.neg(operand) })
            }
            (_, Op::Select) => self.select(inst, [0, 1, 2].map(|index| function.operand(inst, index)), view)?,
            (_, Op::Intrinsic(intrinsic)) => self.intrinsic(inst, intrinsic, view)?,
            _ => None,
        };
        Ok(expr.map(Evolution::from))
    }

    fn share_loop(&self, first: Inst, second: Inst) -> bool {
        self.loops.innermost(self.function.block_of(first)) == self.loops.innermost(self.function.block_of(second))
    }

    /// For a value whose type is analyzed.
    pub(super) fn width(&self, value: Value) -> u32 {
        self.width_of(self.function.type_of(value)).expect("only integers and pointers have expressions")
    }

    pub(super) fn is_pointer(&self, value: Value) -> bool {
        self.function.pool.address_space(self.function.type_of(value)).is_some()
    }

    /// The value as a constant or an unknown.
    pub(super) fn opaque(&mut self, value: Value, view: View) -> Expr {
        let (function, width) = (self.function, self.width(value));
        let expr = match function.pool.as_u64(value).or(function.pool.is_zero(value).then_some(0)) {
            Some(constant) => self.exprs.constant(width, constant),
            None => {
                let kind = if self.is_pointer(value) { Kind::Address(value) } else { Kind::Unknown(value) };
                let rank = value.as_inst().map_or(0, |inst| self.dominators.rank(function.block_of(inst)));
                let range = value.as_inst().and_then(|inst| self.evident_range(inst, width));
                self.exprs.leaf(kind, width, rank, range.unwrap_or(Range::full(width)))
            }
        };
        match view {
            View::Extended(sign, width) => self.exprs.extend(sign, expr, width),
            _ => expr,
        }
    }

    /// What the instruction tells of its result, whatever its operands are.
    fn evident_range(&self, inst: Inst, width: u32) -> Option<Range> {
        let (function, pool) = (self.function, &self.function.pool);
        let constant = || function.operands(inst).nth(1).and_then(|operand| pool.as_u64(operand));
        let limits = Sign::Signed.limits(width);
        let (least, greatest) = match function.op(inst) {
            Op::Binary(BinaryOp::And) => (0, constant()?.into()),
            Op::Binary(BinaryOp::AShr) => {
                let amount = constant().filter(|&amount| amount < width.into())?;
                (limits.least >> amount, limits.greatest >> amount)
            }
            Op::Binary(op @ (BinaryOp::SDiv | BinaryOp::SRem)) => {
                let by = Some(Sign::Signed.read(width, constant()?)).filter(|&by| by > 0)?;
                if op == BinaryOp::SDiv { (limits.least / by, limits.greatest / by) } else { (1 - by, by - 1) }
            }
            Op::Intrinsic(Intrinsic::CountOnes | Intrinsic::LeadingZeros | Intrinsic::TrailingZeros) => {
                (0, width.into())
            }
            _ => {
                return function.meanings(inst).find_map(|meaning| match meaning {
                    Meaning::Range { low, high } => {
                        Some(Range::wrapping(width, pool.as_u64(low)?, pool.as_u64(high)?.wrapping_sub(1)))
                    }
                    _ => None,
                });
            }
        };
        Some(Range::between(width, least, greatest))
    }

    pub(super) fn operand(&mut self, inst: Inst, index: usize, view: View) -> Ready<Evolution> {
        self.seen_from(self.function.operand(inst, index), view, self.function.block_of(inst))
    }

    fn both_operands(&mut self, inst: Inst, view: View) -> Ready<(Evolution, Evolution)> {
        let (left, right) = (self.operand(inst, 0, view), self.operand(inst, 1, view));
        Ok((left?, right?))
    }

    fn same_as(&mut self, inst: Inst, value: Value, view: View) -> Ready<Option<Evolution>> {
        let is_alike = self.width_of(self.function.type_of(value)) == Some(self.width(inst.into()))
            && self.is_pointer(value) == self.is_pointer(inst.into())
            && (self.function.type_of(value) == self.function.ty(inst) || !self.is_pointer(value));
        is_alike.then(|| self.seen_from(value, view, self.function.block_of(inst))).transpose()
    }

    fn binary(&mut self, inst: Inst, op: BinaryOp, view: View) -> Ready<Option<Evolution>> {
        use BinaryOp::*;
        let function = self.function;
        let width = self.width(function.operand(inst, 0));
        let constant_at = |index| function.pool.as_u64(function.operand(inst, index));
        if op.is_shift() {
            let amount = constant_at(1).filter(|&amount| amount < width.into());
            return amount.map_or(Ok(None), |amount| self.shift(inst, op, amount as u32, view));
        }
        let is_sum = op == Add || function.flags(inst).contains(Flags::DISJOINT) || (op == Xor && width == 1);
        if matches!(op, And | Or | Xor) && !is_sum && width > 1 {
            let Some((index, bits)) = (0..2).find_map(|index| Some((1 - index, constant_at(index)?))) else {
                return Ok(None);
            };
            let operand = self.operand(inst, index, view)?.expr;
            return Ok(self.masked(op, operand, bits).map(Evolution::from));
        }
        let (left, right) = self.both_operands(inst, view)?;
        let (a, b) = (left.expr, right.expr);
        let expr = match op {
            _ if is_sum => {
                let no_wrap = self.kept_by_offset(inst, left, b) | self.kept_by_offset(inst, right, a);
                return Ok(Some(Evolution { expr: self.exprs.add(a, b), no_wrap }));
            }
            Sub => {
                return Ok(Some(Evolution { expr: self.exprs.sub(a, b), no_wrap: self.kept_by_offset(inst, left, b) }));
            }
            Mul => {
                let no_wrap = self.kept_by_scaling(inst, left, b) | self.kept_by_scaling(inst, right, a);
                return Ok(Some(Evolution { expr: self.exprs.mul(a, b), no_wrap }));
            }
            And => self.exprs.extreme(Kind::Min(Sign::Unsigned), &[a, b]),
            Or => self.exprs.extreme(Kind::Max(Sign::Unsigned), &[a, b]),
            SDiv | SRem | SMod if !self.is_non_negative(inst, 0, left) || !self.is_non_negative(inst, 1, right) => {
                return Ok(None);
            }
            UDiv | SDiv => self.exprs.udiv(a, b),
            URem | SRem | SMod => self.exprs.urem(a, b),
            _ => return Ok(None),
        };
        Ok(Some(expr.into()))
    }

    fn is_non_negative(&mut self, inst: Inst, index: usize, operand: Evolution) -> bool {
        self.range_by_promise(self.function.operand(inst, index), operand).is_non_negative()
    }

    fn shift(&mut self, inst: Inst, op: BinaryOp, amount: u32, view: View) -> Ready<Option<Evolution>> {
        let (function, operand) = (self.function, self.operand(inst, 0, view)?);
        let width = self.exprs.width(operand.expr);
        let power = self.exprs.constant(width, 1 << amount);
        if op == BinaryOp::Shl {
            let no_wrap = self.kept_by_scaling(inst, operand, power);
            return Ok(Some(Evolution { expr: self.exprs.mul(operand.expr, power), no_wrap }));
        }
        if op == BinaryOp::LShr || amount == 0 || self.is_non_negative(inst, 0, operand) {
            return Ok(Some(self.exprs.udiv(operand.expr, power).into()));
        }
        // Shifting left and back extends the sign of the low bits.
        let is_shifted = |&(_, op): &(Inst, Op)| op == Op::Binary(BinaryOp::Shl);
        let Some((first, _)) = function.definition(function.operand(inst, 0)).filter(is_shifted) else {
            return Ok(None);
        };
        let further = function.pool.as_u64(function.operand(first, 1)).and_then(|left| left.checked_sub(amount.into()));
        let Some(further @ 0..64) = further else { return Ok(None) };
        let source = self.seen_from(function.operand(first, 0), view, function.block_of(inst))?.expr;
        let scaled = self.exprs.linear(1 << further, source, 0);
        let low = self.exprs.resize(Sign::Signed, scaled, width - amount);
        Ok(Some(self.exprs.extend(Sign::Signed, low, width).into()))
    }

    /// A bitwise operation with a constant, where it is arithmetic.
    fn masked(&mut self, op: BinaryOp, operand: Expr, bits: u64) -> Option<Expr> {
        let (width, zeros) = (self.exprs.width(operand), self.exprs.zeros(operand));
        let exprs = &mut self.exprs;
        match op {
            BinaryOp::And if bits == 0 => Some(exprs.constant(width, 0)),
            BinaryOp::And => {
                // Bits that are zero anyway may as well be kept.
                let bits = bits | !u64::MAX.unbounded_shl(zeros);
                let (low, kept) = (bits.trailing_zeros(), bits.count_ones());
                if bits >> low != mask(kept) {
                    return None;
                }
                let shifted = exprs.udiv_by(operand, 1 << low);
                let field = exprs.low_bits(shifted, kept);
                Some(exprs.linear(1 << low, field, 0))
            }
            _ if bits.unbounded_shr(zeros) == 0 => Some(exprs.linear(1, operand, bits as i64)),
            BinaryOp::Xor if bits == 1 << (width - 1) => Some(exprs.linear(1, operand, bits as i64)),
            BinaryOp::Xor if bits == mask(bits.count_ones()) && exprs.range(operand).greatest() <= bits => {
                Some(exprs.linear(-1, operand, bits as i64))
            }
            _ => None,
        }
    }

    fn cast(&mut self, inst: Inst, op: CastOp, view: View) -> Ready<Option<Evolution>> {
        let (function, width) = (self.function, self.width(inst.into()));
        if self.width_of(function.type_of(function.operand(inst, 0))).is_none() {
            return Ok(None);
        }
        let expr = match op {
            CastOp::ZExt | CastOp::SExt => {
                let is_signed = op == CastOp::SExt || function.flags(inst).contains(Flags::NON_NEGATIVE);
                let sign = if is_signed { Sign::Signed } else { Sign::Unsigned };
                let expr = self.resized(function.operand(inst, 0), sign, width, view, function.block_of(inst))?;
                // It stays within the narrow type's values, far from where the wide type wraps.
                let no_wrap = if op == CastOp::SExt { NoWrap::SIGNED } else { NoWrap::SIGNED | NoWrap::MIXED };
                return Ok(Some(Evolution { expr, no_wrap }));
            }
            CastOp::Trunc => self.operand(inst, 0, view)?.expr,
            CastOp::PointerToInt | CastOp::PointerToAddress if !function.pool.target().has_typed_memory => {
                let pointer = self.operand(inst, 0, view)?.expr;
                self.exprs.address_as_integer(pointer)
            }
            _ => return Ok(None),
        };
        Ok(Some(self.exprs.resize(Sign::Unsigned, expr, width).into()))
    }

    pub(super) fn resized(&mut self, value: Value, sign: Sign, width: u32, view: View, user: Block) -> Ready<Expr> {
        let widens = view == View::Plain && width > self.width(value);
        let expr = self.seen_from(value, if widens { View::Extended(sign, width) } else { view }, user)?.expr;
        Ok(self.exprs.resize(sign, expr, width))
    }

    fn extended(&mut self, inst: Inst, sign: Sign, width: u32) -> Ready<Expr> {
        let (function, view) = (self.function, View::Extended(sign, width));
        let promise = if sign == Sign::Signed { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
        let is_exact = function.flags(inst).intersects(promise | Flags::DISJOINT);
        match function.op(inst) {
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Or | BinaryOp::Sub | BinaryOp::Mul)) if is_exact => {
                let (left, right) = self.both_operands(inst, view)?;
                Ok(match op {
                    BinaryOp::Sub => self.exprs.sub(left.expr, right.expr),
                    BinaryOp::Mul => self.exprs.mul(left.expr, right.expr),
                    _ => self.exprs.add(left.expr, right.expr),
                })
            }
            Op::Binary(BinaryOp::Shl)
                if is_exact && let Some(amount @ 0..63) = function.pool.as_u64(function.operand(inst, 1)) =>
            {
                let operand = self.operand(inst, 0, view)?.expr;
                Ok(self.exprs.linear(1 << amount, operand, 0))
            }
            _ => {
                let narrow = self.ask(inst, View::Plain)?;
                let wide = self.extended_recurrence(inst, narrow, sign, width)?;
                Ok(wide.unwrap_or_else(|| self.exprs.extend(sign, narrow.expr, width)))
            }
        }
    }

    fn address(&mut self, inst: Inst, view: View) -> Ready<Option<Evolution>> {
        let (function, width) = (self.function, self.width(inst.into()));
        let is_analyzed = |value| self.width_of(function.type_of(value)).is_some();
        let steps = function.address_steps(inst).filter_map(|step| Some((step.index, step.stride_and_offset?)));
        if !function.operands(inst).all(is_analyzed) || steps.count() + 1 != function.operand_count(inst) {
            return Ok(None);
        }
        let base = self.operand(inst, 0, view);
        let terms: Terms = self.ask_each(function.address_steps(inst), |this, step| {
            let index = this.resized(step.index, Sign::Signed, width, view, function.block_of(inst))?;
            let (stride, offset) = step.stride_and_offset.unwrap_or_default();
            Ok(Term::from(this.exprs.linear(stride as i64, index, offset as i64)))
        })?;
        let (base, offset) = (base?, self.exprs.sum(width, 0, &terms));
        Ok(Some(Evolution {
            expr: self.exprs.add(base.expr, offset),
            no_wrap: self.kept_by_offset(inst, base, offset),
        }))
    }

    fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic, view: View) -> Ready<Option<Expr>> {
        use {Intrinsic::*, Sign::*};
        let width = self.width(inst.into());
        match intrinsic {
            VScale => return Ok(Some(self.exprs.leaf(Kind::VScale, width, 0, Range::wrapping(width, 1, u64::MAX)))),
            SMin | SMax | UMin | UMax | SClamp | UClamp | Abs | SSign | SAddSat | UAddSat | SSubSat | USubSat => {}
            _ => return Ok(None),
        }
        let operands = self.ask_each(0..intrinsic.arity(), |this, index| Ok(this.operand(inst, index, view)?.expr))?;
        let (exprs, x) = (&mut self.exprs, operands[0]);
        let sign = if matches!(intrinsic, UMin | UMax | UClamp) { Unsigned } else { Signed };
        let clamp = |exprs: &mut Exprs, low, high| {
            let raised = exprs.extreme(Kind::Max(sign), &[x, low]);
            exprs.extreme(Kind::Min(sign), &[raised, high])
        };
        Ok(Some(match intrinsic {
            SMin | UMin => exprs.extreme(Kind::Min(sign), &operands),
            SMax | UMax => exprs.extreme(Kind::Max(sign), &operands),
            SClamp | UClamp => clamp(exprs, operands[1], operands[2]),
            Abs => {
                let negated = exprs.neg(x);
                exprs.extreme(Kind::Max(Signed), &[x, negated])
            }
            SSign if width > 1 => {
                let (low, high) = (exprs.constant(width, u64::MAX), exprs.constant(width, 1));
                clamp(exprs, low, high)
            }
            UAddSat => {
                let room = exprs.not(operands[1]);
                let fitting = exprs.extreme(Kind::Min(Unsigned), &[x, room]);
                exprs.add(fitting, operands[1])
            }
            USubSat => {
                let taken = exprs.extreme(Kind::Min(Unsigned), &operands);
                exprs.sub(x, taken)
            }
            // The first operand is clamped to where the operation cannot overflow.
            SAddSat | SSubSat => {
                let (y, limits) = (operands[1], Signed.limits(width));
                let (below, above) =
                    (exprs.extreme_with(Kind::Min(Signed), y, 0), exprs.extreme_with(Kind::Max(Signed), y, 0));
                let (factor, for_low, for_high) =
                    if intrinsic == SAddSat { (-1, below, above) } else { (1, above, below) };
                let low = exprs.linear(factor, for_low, limits.least as i64);
                let high = exprs.linear(factor, for_high, limits.greatest as i64);
                let fitting = clamp(exprs, low, high);
                if intrinsic == SAddSat { exprs.add(fitting, y) } else { exprs.sub(fitting, y) }
            }
            _ => x,
        }))
    }
}

/// For an `Extract` of that field of an operation that reports overflow: the operation, and what it does.
pub(super) fn checked_operation(function: &Function, extract: Inst, field: u64) -> Option<(Inst, BinaryOp, Sign)> {
    let (checked, Op::Intrinsic(intrinsic)) = function.definition(function.operand(extract, 0))? else { return None };
    let (op, sign) = match intrinsic {
        Intrinsic::SAddOverflow => (BinaryOp::Add, Sign::Signed),
        Intrinsic::UAddOverflow => (BinaryOp::Add, Sign::Unsigned),
        Intrinsic::SSubOverflow => (BinaryOp::Sub, Sign::Signed),
        Intrinsic::USubOverflow => (BinaryOp::Sub, Sign::Unsigned),
        Intrinsic::SMulOverflow => (BinaryOp::Mul, Sign::Signed),
        Intrinsic::UMulOverflow => (BinaryOp::Mul, Sign::Unsigned),
        _ => return None,
    };
    (function.pool.as_u64(function.operand(extract, 1)) == Some(field)).then_some((checked, op, sign))
}
