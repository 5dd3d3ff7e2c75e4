//! Values of every type. `depth` is how much further an expression may nest.

use super::{Generator, Parameter};
use crate::builder::WORD;
use kernmill_engine::{
    BinaryOp, CastOp, Const, ConstKind, Flags, FloatPredicate, Int, IntPredicate, Intrinsic, Op, Type, TypeKind,
    UnaryOp, Value,
};

/// The most statements that calls may add to one run of a function.
const MAX_COST: usize = 3000;

impl Generator {
    pub fn constant(&mut self, ty: Type) -> Const {
        if self.b.pool.float_kind(ty).is_some() {
            let value = self.b.pick(&[0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 0.1, 3.75f32]);
            return self.float(ty, value);
        }
        if self.part_count(ty) > 0 {
            let parts: Vec<Const> = (0..self.part_count(ty)).map(|at| self.constant(self.part_type(ty, at))).collect();
            return self.b.pool.composite(ty, &parts);
        }
        let value = match self.b.below(8) {
            0 => self.b.pick(&[-1, 255, 1 << 31, (1 << 31) - 1, 1 << 16]),
            1 => self.b.rng.i64(..),
            _ => self.b.rng.i64(0..8),
        };
        self.b.pool.int(ty, value)
    }

    fn float(&mut self, ty: Type, value: f32) -> Const {
        self.b.pool.intern_const(ty, ConstKind::Float(Int::new(32, value.to_bits().into())))
    }

    /// A word that is often one computed before, and at times the same on every trip of a loop.
    pub fn expression(&mut self) -> Value {
        let recent = &self.scope.expressions[self.scope.expressions.len().saturating_sub(4)..];
        let seed = if !recent.is_empty() && self.b.one_in(3) { self.b.pick(recent) } else { self.b.rng.u64(..) };
        self.scope.expressions.push(seed);
        let outer = std::mem::replace(&mut self.b.rng, fastrand::Rng::with_seed(seed));
        self.scope.reads_only_fixed = self.b.one_in(5);
        let value = self.word(2);
        (self.b.rng, self.scope.reads_only_fixed) = (outer, false);
        value
    }

    pub fn word(&mut self, depth: u32) -> Value {
        match if depth == 0 { self.b.below(6) } else { self.b.below(24) } {
            0 => self.constant(WORD).into(),
            1 => self.buffer_word(depth),
            2..6 => {
                let place = self.readable_scalar(depth);
                let value = self.b.load(place);
                self.word_from(value)
            }
            6..13 => self.arithmetic(WORD, depth - 1),
            13 => self.identity(depth - 1),
            14 => self.division(depth - 1),
            15 => self.promise(depth - 1),
            16 => self.intrinsic_call(depth - 1),
            17 => {
                let (condition, yes, no) = (self.condition(depth - 1), self.word(depth - 1), self.word(depth - 1));
                self.b.select(condition, yes, no)
            }
            18 => {
                let condition = self.condition(depth - 1);
                self.choose(condition, |generator| generator.word(depth - 1), |generator| generator.word(0))
            }
            19 | 20 if !self.helpers.is_empty() && !self.scope.variables.is_empty() => {
                let helper = self.b.below(self.helpers.len());
                let result = self.call(helper, depth - 1).unwrap_or_else(|| self.word(depth - 1));
                self.word_from(result)
            }
            _ => {
                let ty = self.any_type();
                let value = self.value(ty, depth - 1);
                self.word_from(value)
            }
        }
    }

    /// A diamond with a phi.
    pub fn choose(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Self) -> Value,
        no: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let selection = self.b.open_if_else(condition);
        let yes = (yes(self), self.b.current());
        self.b.open_else(selection);
        let no = (no(self), self.b.current());
        self.b.close_if(selection);
        self.b.phi(&[yes, no])
    }

    pub fn value(&mut self, ty: Type, depth: u32) -> Value {
        if ty == WORD {
            return self.word(depth);
        }
        if self.b.one_in(2)
            && let Some(place) = self.readable_of(ty, depth)
        {
            return self.b.load(place);
        }
        match self.b.pool.type_kind(ty).clone() {
            _ if self.b.one_in(6) => self.constant(ty).into(),
            _ if ty == Type::BOOL => self.comparison(depth),
            TypeKind::Int { .. } | TypeKind::Float(_) | TypeKind::Vector { .. } if depth > 0 && self.b.one_in(2) => {
                self.arithmetic(ty, depth - 1)
            }
            TypeKind::Int { .. } | TypeKind::Float(_) => {
                let word = self.word(depth);
                self.word_as(ty, word)
            }
            _ => self.composite(ty, depth),
        }
    }

    fn composite(&mut self, ty: Type, depth: u32) -> Value {
        let count = self.part_count(ty);
        if depth == 0 || self.b.one_in(3) {
            let parts: Vec<Value> = (0..count).map(|index| self.value(self.part_type(ty, index), 0)).collect();
            return self.b.construct(ty, &parts);
        }
        let (whole, index) = (self.value(ty, depth - 1), self.b.below(count));
        let is_vector = !self.b.pool.is_aggregate(ty);
        if is_vector && self.b.one_in(2) {
            let lanes: Vec<usize> = (0..count).map(|_| self.b.below(2 * count)).collect();
            let lanes: Vec<Const> = lanes.into_iter().map(|lane| self.b.pool.index(lane as u32)).collect();
            let mask_type = self.b.pool.vector_type(WORD, count as u32);
            let (other, mask) = (self.value(ty, depth - 1), self.b.pool.composite(mask_type, &lanes));
            return self.b.emit(Op::Shuffle, ty, &[whole, other, mask.into()]);
        }
        let part = self.value(self.part_type(ty, index), depth - 1);
        if is_vector && self.b.one_in(3) {
            let index = self.index_below(count, 0);
            return self.b.emit(Op::InsertElement, ty, &[whole, part, index]);
        }
        self.b.insert(whole, part, index)
    }

    pub fn word_as(&mut self, ty: Type, word: Value) -> Value {
        let op = match self.b.pool.int_width(ty) {
            _ if ty == WORD => return word,
            Some(..32) => CastOp::Trunc,
            Some(32) => CastOp::Bitcast,
            Some(_) => self.b.pick(&[CastOp::ZExt, CastOp::SExt]),
            None => {
                let small = self.b.binary_with(BinaryOp::And, word, 255);
                return self.b.cast(CastOp::UnsignedToFloat, ty, small);
            }
        };
        self.b.cast(op, ty, word)
    }

    /// A word that depends on a scalar, or on one part of a composite.
    pub fn word_from(&mut self, mut value: Value) -> Value {
        while let count @ 1.. = self.part_count(self.b.type_of(value)) {
            if count == 1 && !self.b.pool.is_aggregate(self.b.type_of(value)) && self.b.one_in(2) {
                value = self.b.cast(CastOp::Bitcast, self.part_type(self.b.type_of(value), 0), value);
                break;
            }
            let index = self.b.below(count);
            value = self.b.extract(value, index);
        }
        let ty = self.b.type_of(value);
        let op = match self.b.pool.int_width(ty) {
            _ if ty == WORD => return value,
            _ if ty == Type::VOID => return self.b.word(0),
            Some(1) if !self.b.is_llvm() => {
                let (one, zero) = (self.b.word(1), self.b.word(0));
                return self.b.select(value, one, zero);
            }
            Some(..32) => self.b.pick(&[CastOp::ZExt, CastOp::SExt]),
            Some(32) => CastOp::Bitcast,
            Some(_) => {
                let high = self.b.binary_with(BinaryOp::LShr, value, 29);
                value = self.b.binary(BinaryOp::Add, value, high);
                CastOp::Trunc
            }
            None => return self.word_from_float(value),
        };
        self.b.cast(op, WORD, value)
    }

    /// The bits, except that NaNs, whose bits are not fixed, count as one.
    fn word_from_float(&mut self, value: Value) -> Value {
        let ty = self.b.type_of(value);
        let (magnitude, limit) = (self.b.intrinsic(Intrinsic::FAbs, ty, &[value]), self.float(ty, 1e9));
        let is_small = self.b.emit(Op::FCmp(FloatPredicate::LESS), Type::BOOL, &[magnitude, limit.into()]);
        let small = self.b.select(is_small, value, limit.into());
        let op = self.b.pick(&[CastOp::Bitcast, CastOp::Bitcast, CastOp::FloatToSigned]);
        self.b.cast(op, WORD, small)
    }

    fn arithmetic(&mut self, ty: Type, depth: u32) -> Value {
        use BinaryOp::*;
        let left = self.value(ty, depth);
        let mut right = if self.b.one_in(3) { self.constant(ty).into() } else { self.value(ty, depth) };
        let Some(width) = self.b.pool.int_width(self.b.pool.scalar_of(ty)) else {
            let op = self.b.pick(&[FAdd, FSub, FMul]);
            let left = if self.b.one_in(6) { self.b.emit(Op::Unary(UnaryOp::FNeg), ty, &[left]) } else { left };
            return self.b.binary(op, left, right);
        };
        let op = self.b.pick(&[Add, Add, Add, Sub, Sub, Mul, And, Or, Xor, Xor, Shl, LShr, AShr]);
        if op.is_shift() {
            right = self.b.binary_with(And, right, i64::from(width) - 1);
        }
        self.b.binary(op, left, right)
    }

    /// Something that algebra makes simpler, or only looks as if it would.
    fn identity(&mut self, depth: u32) -> Value {
        use BinaryOp::*;
        let (x, y) = (self.word(depth), self.word(0));
        let [first, second] = [(); 2].map(|()| self.b.pick(&[Add, Sub, Xor, And, Or, Mul]));
        match self.b.below(5) {
            0 => self.b.binary(first, x, x),
            1 => {
                let special = self.b.pick(&[0, 1, -1]);
                self.b.binary_with(first, x, special)
            }
            2 => {
                let (forward, backward) = (self.b.binary(first, x, y), self.b.binary(first, y, x));
                self.b.binary(second, forward, backward)
            }
            3 if !self.b.is_llvm() => {
                // SPIR-V lets the signedness of a result differ from that of its operands.
                let signed = self.b.pool.intern_type(TypeKind::Int { bits: 32, signed: true });
                let op = self.b.pick(&[UnaryOp::Not, UnaryOp::Neg]);
                let inner = self.b.emit(Op::Unary(op), signed, &[x]);
                self.b.emit(Op::Binary(second), WORD, &[inner, y])
            }
            _ => {
                let (inner, again) = (self.b.binary(first, x, y), self.b.pick(&[x, y]));
                self.b.binary(second, inner, again)
            }
        }
    }

    /// A division that is defined only where it stands.
    fn division(&mut self, depth: u32) -> Value {
        use BinaryOp::*;
        // Vulkan leaves the signed remainder of a negative number undefined.
        let op = self.b.pick(if self.b.is_llvm() { &[UDiv, URem, SDiv, SRem] } else { &[UDiv, URem, SDiv] });
        let dividend = self.word(depth);
        if self.b.one_in(3) {
            let divisor = self.b.pick(&[1, 2, 3, 8, 10]);
            return self.b.binary_with(op, dividend, divisor);
        }
        let any = self.word(0);
        let divisor = self.b.binary_with(And, any, 3);
        let is_safe = self.b.compare_with(IntPredicate::Ne, divisor, 0);
        self.choose(is_safe, |generator| generator.b.binary(op, dividend, divisor), |_| dividend)
    }

    /// An operation whose promise holds only where its result is chosen, beside the same one without the promise.
    fn promise(&mut self, depth: u32) -> Value {
        let (x, op) = (self.word(depth), self.b.pick(&[BinaryOp::Add, BinaryOp::Mul]));
        let (is_small, operand) = (self.b.compare_with(IntPredicate::Ult, x, 100), self.b.word(1 << 20));
        let flags = self.b.pick(&[Flags::NO_SIGNED_WRAP, Flags::NO_UNSIGNED_WRAP]);
        let promised = self.b.promising(op, flags, x, operand);
        let (chosen, plain) = (self.b.select(is_small, promised, x), self.b.binary(op, x, operand));
        self.b.binary(BinaryOp::Xor, chosen, plain)
    }

    fn intrinsic_call(&mut self, depth: u32) -> Value {
        use Intrinsic::*;
        let common = [SMin, SMax, UMin, UMax, CountOnes, BitReverse];
        let llvm = [UAddSat, SSubSat, USubSat, ByteSwap, FunnelLeft, UMin, SMax];
        let intrinsic = if self.b.is_llvm() && self.b.one_in(2) { self.b.pick(&llvm) } else { self.b.pick(&common) };
        let operands: Vec<Value> = (0..intrinsic.arity()).map(|_| self.word(depth)).collect();
        match self.imports {
            Some(imports) if self.b.one_in(2) => self.b.call(imports.pure, &operands[..1]),
            _ => self.b.intrinsic(intrinsic, WORD, &operands),
        }
    }

    /// Calls a helper, if it is cheap enough and there is something for its pointers to point to.
    pub fn call(&mut self, helper: usize, depth: u32) -> Option<Value> {
        let helper = self.helpers[helper].clone();
        self.scope.cost = Some(self.scope.cost + helper.cost * self.scope.repeats).filter(|&cost| cost < MAX_COST)?;
        let argument = |parameter: &Parameter| match *parameter {
            Parameter::Value(ty) => Some(self.value(ty, depth)),
            Parameter::PointerTo(ty) if self.b.is_llvm() => self.writable_of(ty).map(|place| place.pointer),
            Parameter::PointerTo(ty) => {
                let mut variables = self.scope.variables.iter();
                variables.rfind(|known| known.ty == ty && !known.pointer.is_const()).map(|known| known.pointer)
            }
        };
        let arguments: Vec<Value> = helper.parameters.iter().map(argument).collect::<Option<_>>()?;
        Some(self.b.call(helper.global, &arguments))
    }
}
