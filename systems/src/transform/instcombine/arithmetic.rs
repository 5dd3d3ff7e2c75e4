//! Two operations that one can do. Integers wrap, so a rewrite drops the promises that they do not.

use super::Combiner;
use crate::facts::Plain;
use crate::simplify::simplify;
use kernmill_engine::{
    BinaryOp, BinaryOp::*, CastOp, Flags, FloatPredicate, Inst, InstData, Int, Intrinsic, Meaning, Notes, Op, Payload,
    Place, UnaryOp, Value,
};

/// `offset + x`, or `offset - x` if `is_negated`.
struct Linear {
    x: Value,
    is_negated: bool,
    offset: Int,
}

impl Combiner<'_> {
    pub(super) fn combine_arithmetic(&mut self, inst: Inst) -> Option<()> {
        let function = &*self.function;
        let op = function.op(inst);
        if !matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Cast(_) | Op::Select)
            || function.has_note(inst, Meaning::Identity)
        {
            return None;
        }
        match op {
            Op::Unary(UnaryOp::FNeg) => self.negate_product(inst),
            Op::Binary(op) if op.is_float() => self.combine_floats(inst, op),
            Op::Unary(UnaryOp::Not) | Op::Binary(Xor) if let Some(done) = self.negate_comparison(inst) => Some(done),
            // At lower precision a value in between may be all that fits.
            Op::Binary(op) if !self.function.has_note(inst, Meaning::Relaxed) => self.combine_integers(inst, op),
            Op::Cast(op) => self.combine_casts(inst, op),
            Op::Select => self.combine_select(inst),
            _ => None,
        }
    }

    fn combine_integers(&mut self, inst: Inst, op: BinaryOp) -> Option<()> {
        let (lens, ty) = (self.lens(), self.function.ty(inst));
        let [left, right] =
            if op.is_commutative() { lens.commuted(inst.into(), op) } else { lens.binary(inst.into(), op) }?;
        if matches!(op, Add | Sub) {
            let sums = (left.is_const() || right.is_const()).then(|| self.combine_sums(inst));
            return sums.flatten().or_else(|| self.absorb_negation(inst, op, left, right));
        }
        let outer = lens.pool().splat_int(right.as_const().filter(|_| lens.op(left) == Some(Op::Binary(op)))?)?;
        let [x, inner] = if op.is_commutative() { lens.commuted(left, op) } else { lens.binary(left, op) }?;
        let (inner, width) = (lens.pool().splat_int(inner)?, lens.width(inst.into())?);
        let constant = match op {
            Mul => inner.mul(&outer),
            And => inner.and(&outer),
            Or => inner.or(&outer),
            Xor => inner.xor(&outer),
            Shl | LShr | AShr => {
                Int::new(width, inner.to_u64()?.checked_add(outer.to_u64()?).filter(|&sum| sum < width.into())?)
            }
            UDiv if inner.leading_zeros() + outer.leading_zeros() >= width => inner.mul(&outer),
            _ => return None,
        };
        let constant = self.function.pool.wide_int(ty, constant);
        self.rewrite(inst, Op::Binary(op), &[x, constant.into()])
    }

    fn linear(&self, value: Value) -> Option<Linear> {
        let lens = self.lens();
        let (inst, Op::Binary(op @ (Add | Sub))) = self.function.definition(value)? else { return None };
        let (left, right) = (lens.operand(inst, 0), lens.operand(inst, 1));
        match lens.pool().splat_int(right) {
            Some(offset) => {
                Some(Linear { x: left, is_negated: false, offset: if op == Sub { offset.neg() } else { offset } })
            }
            None => Some(Linear { x: right, is_negated: op == Sub, offset: lens.pool().splat_int(left)? }),
        }
    }

    fn combine_sums(&mut self, inst: Inst) -> Option<()> {
        let outer = self.linear(inst.into())?;
        let inner = self.linear(outer.x)?;
        let offset = if outer.is_negated { outer.offset.sub(&inner.offset) } else { outer.offset.add(&inner.offset) };
        // Two steps in one direction that do not wrap are one that does not, which loop analysis wants to know.
        let is_sum = |value| {
            self.lens().op(value) == Some(Op::Binary(Add)) && self.lens().promises(value, Flags::NO_SIGNED_WRAP)
        };
        let has_one_sign = [&outer.offset, &inner.offset].iter().all(|step| step.is_negative() == offset.is_negative());
        let flags =
            if is_sum(inst.into()) && is_sum(outer.x) && has_one_sign { Flags::NO_SIGNED_WRAP } else { Flags::empty() };
        let offset = self.function.pool.wide_int(self.function.ty(inst), offset).into();
        match outer.is_negated == inner.is_negated {
            true => self.rewrite_with(inst, Op::Binary(Add), flags, &[inner.x, offset]),
            false => self.rewrite(inst, Op::Binary(Sub), &[offset, inner.x]),
        }
    }

    fn rewrite_with(&mut self, inst: Inst, op: Op, flags: Flags, operands: &[Value]) -> Option<()> {
        self.rewrite_as(inst, InstData { op, flags, payload: Payload::NONE, ..self.function.data(inst) }, operands)
    }

    fn absorb_negation(&mut self, inst: Inst, op: BinaryOp, left: Value, right: Value) -> Option<()> {
        match self.lens().negated(right) {
            Some(y) => self.rewrite(inst, Op::Binary(if op == Add { Sub } else { Add }), &[left, y]),
            None => {
                let x = self.lens().negated(left).filter(|_| op == Add)?;
                self.rewrite(inst, Op::Binary(Sub), &[right, x])
            }
        }
    }

    /// Moving a sign changes no bit but a NaN's sign, in any rounding mode that there is.
    fn combine_floats(&mut self, inst: Inst, op: BinaryOp) -> Option<()> {
        let (lens, flags) = (self.lens(), self.function.flags(inst));
        let [left, right] = lens.binary(inst.into(), op)?;
        let (op, operands) = match (op, lens.float_negated(left), lens.float_negated(right)) {
            (FAdd, _, Some(y)) => (Op::Binary(FSub), [left, y]),
            (FAdd, Some(x), _) => (Op::Binary(FSub), [right, x]),
            (FSub, _, Some(y)) => (Op::Binary(FAdd), [left, y]),
            (FMul | FDiv, Some(x), Some(y)) => (Op::Binary(op), [x, y]),
            (FMul | FDiv, Some(x), _) if right.is_const() => (Op::Binary(op), [x, self.opposite(right)?]),
            (FMul | FDiv, _, Some(y)) if left.is_const() => (Op::Binary(op), [self.opposite(left)?, y]),
            (FMul, ..) if let Some(y) = self.splatted(right) => {
                (Op::Intrinsic(Intrinsic::VectorTimesScalar), [left, y])
            }
            (FMul, ..) if let Some(x) = self.splatted(left) => {
                (Op::Intrinsic(Intrinsic::VectorTimesScalar), [right, x])
            }
            _ => return None,
        };
        self.rewrite_with(inst, op, flags, &operands)
    }

    /// `-(x * c)` is `x * -c`.
    fn negate_product(&mut self, inst: Inst) -> Option<()> {
        let product = self.lens().float_negated(inst.into())?;
        let (product, op @ (Op::Binary(FMul | FDiv) | Op::Intrinsic(Intrinsic::VectorTimesScalar))) =
            self.sole_definition(product)?
        else {
            return None;
        };
        let mut operands: [Value; 2] = self.lens().operands_of(product.into(), op)?;
        let constant = operands.iter_mut().find(|operand| operand.is_const())?;
        *constant = self.opposite(*constant)?;
        self.absorb_user(product, self.function.data(product), &operands, inst)
    }

    fn opposite(&mut self, constant: Value) -> Option<Value> {
        let ty = self.function.type_of(constant);
        simplify(self.function, InstData::new(Op::Unary(UnaryOp::FNeg), ty), &[constant], &Plain)
    }

    /// The scalar in every lane of a constructed vector.
    fn splatted(&self, vector: Value) -> Option<Value> {
        let (construct, Op::Construct) = self.function.definition(vector)? else { return None };
        let scalar = self.function.operand(construct, 0);
        let is_scalar = self.function.pool.float_kind(self.function.type_of(scalar)).is_some();
        (is_scalar && self.function.operands(construct).all(|piece| piece == scalar)).then_some(scalar)
    }

    /// Changes an instruction, where it is, so that it gives what its only user did.
    fn absorb_user(&mut self, inst: Inst, data: InstData, operands: &[Value], user: Inst) -> Option<()> {
        // A debug record of the old result must not show the new one.
        let changed = self.function.insert(Place::Before(inst), data, operands);
        self.replace(user, changed.into()).or_else(|| {
            self.function.remove(changed);
            None
        })
    }

    fn negate_comparison(&mut self, inst: Inst) -> Option<()> {
        let (comparison, op) = self.sole_definition(self.lens().inverted(inst.into())?)?;
        let order = FloatPredicate::LESS | FloatPredicate::EQUAL | FloatPredicate::GREATER;
        let op = match op {
            Op::ICmp(predicate) => Op::ICmp(predicate.negated()),
            Op::FCmp(predicate) if predicate.intersects(order) && !predicate.contains(order) => {
                Op::FCmp(predicate.negated())
            }
            _ => return None,
        };
        let is_of_numbers = self.lens().width(self.function.operand(comparison, 0)) != Some(1);
        let data = InstData { op, payload: Payload::NONE, ..self.function.data(comparison) };
        is_of_numbers.then(|| self.absorb_user(comparison, data, &self.function.operand_list(comparison), inst))?
    }

    fn combine_select(&mut self, inst: Inst) -> Option<()> {
        let [condition, yes, no] = self.lens().operands_of(inst.into(), Op::Select)?;
        let arm = |value, index: usize| match self.lens().operands_of::<3>(value, Op::Select) {
            Some(inner) if inner[0] == condition => inner[index],
            _ => value,
        };
        let operands = match self.lens().inverted(condition) {
            Some(opposite) if self.function.notes(inst) == Notes::NONE => [opposite, no, yes],
            _ => [condition, arm(yes, 1), arm(no, 2)],
        };
        self.rewrite_as(inst, self.function.data(inst), &operands)
    }

    fn combine_casts(&mut self, inst: Inst, op: CastOp) -> Option<()> {
        use CastOp::*;
        let (lens, value) = (self.lens(), self.function.operand(inst, 0));
        let (inner, Op::Cast(inner_op)) = self.function.definition(value)? else { return None };
        let (source, data) = (lens.operand(inner, 0), self.function.data(inst));
        let is_computed = |value| lens.pool().type_traits(self.function.type_of(value)).is_empty();
        let is_number =
            |value| lens.pool().address_space(lens.pool().scalar_of(self.function.type_of(value))).is_none();
        let is_wider = lens.width(source) > lens.width(inst.into());
        let skips = match (inner_op, op) {
            _ if !is_computed(source) || self.function.notes(inner) != Notes::NONE => false,
            (Bitcast, Bitcast) => is_number(source) && is_number(inst.into()),
            (ZExt, ZExt) | (SExt, SExt) | (Trunc, Trunc) => true,
            (ZExt | SExt, Trunc) => is_wider,
            (ZExt, UnsignedToFloat) | (SExt, SignedToFloat) => true,
            _ => false,
        };
        skips.then(|| self.rewrite_as(inst, data.with_flags(data.flags - Flags::PROMISES), &[source]))?
    }

    /// An index may have either signedness. Arithmetic keeps its casts, since some readers take an operation's sign
    /// from its operands.
    pub(super) fn skip_casts_of_indices(&mut self, chain: Inst) -> Option<()> {
        let mut operands = self.function.operand_list(chain);
        for index in &mut operands[1..] {
            let Some(source) = self.lens().cast_source(*index, CastOp::Bitcast) else { continue };
            // Drivers differ in how they widen a narrow index.
            let is_wide = self.function.pool.int_width(self.function.type_of(source)) >= Some(32);
            if is_wide && !self.function.meanings(index.as_inst()?).any(Meaning::is_identity) {
                *index = source;
            }
        }
        self.rewrite_as(chain, self.function.data(chain), &operands)
    }
}
