//! What passes may build but SPIR-V has no single instruction for, so that no pass needs to know.

use super::Speller;
use crate::spirv::grammar::Code;
use crate::spirv::opcodes::plain_code;
use crate::spirv::syntax::VERSION_1_4;
use crate::spirv::word::Word;
use kernmill_engine::{
    BinaryOp, Block, CastOp, Const, Construct, Flags, FloatPredicate, Inst, IntPredicate, Intrinsic, Op, Type,
    TypeKind, UnaryOp,
};

impl Speller<'_> {
    fn is_signed(&self, ty: Type) -> bool {
        matches!(self.pool.type_kind(self.pool.scalar_of(ty)), TypeKind::Int { signed: true, .. })
    }

    /// Most instructions take either signedness. A few give only unsigned results, or want one type throughout.
    #[inline]
    pub(super) fn has_legal_signs(&self, code: Code, inst: Inst) -> bool {
        let (function, ty) = (self.function, self.function.ty(inst));
        match code {
            Code::UDiv | Code::UMod => {
                !self.is_signed(ty) && function.operands(inst).all(|v| function.type_of(v) == ty)
            }
            Code::UConvert | Code::ConvertFToU | Code::ConvertPtrToU => !self.is_signed(ty),
            _ => true,
        }
    }

    #[inline]
    pub(super) fn needs_vector_condition(&self, select: Inst) -> bool {
        let (function, ty) = (self.function, self.function.ty(select));
        self.context.interface.version < VERSION_1_4
            && self.pool.scalar_of(ty) != ty
            && function.type_of(function.operand(select, 0)) == Type::BOOL
    }

    pub(super) fn direct_cast(&self, inst: Inst, cast: CastOp) -> Option<Code> {
        let (from, to) = (self.function.type_of(self.function.operand(inst, 0)), self.function.ty(inst));
        let is_spelled_signed = self.function.flags(inst).contains(Flags::SPELLED_SIGNED);
        let code = match cast {
            CastOp::Trunc if is_spelled_signed || (self.is_signed(to) && !self.is_verbatim) => Code::SConvert,
            CastOp::Trunc => Code::UConvert,
            CastOp::FTrunc => Code::FConvert,
            CastOp::PointerToAddress => Code::ConvertPtrToU,
            _ => plain_code(Op::Cast(cast))?,
        };
        if self.is_verbatim {
            return Some(code);
        }
        let has_booleans = [from, to].into_iter().any(|ty| self.pool.scalar_of(ty) == Type::BOOL);
        if from == to {
            Some(Code::CopyObject)
        } else {
            (!has_booleans && self.has_legal_signs(code, inst)).then_some(code)
        }
    }

    /// An instruction that the IR has none for.
    fn step(&mut self, code: Code, ty: Type, operands: &[Word]) -> Word {
        let result = self.fresh();
        self.emit(code, [self.ty(ty), result].into_iter().chain(operands.iter().copied()));
        result
    }

    /// The last step, which gives the result of `inst`.
    fn conclude(&mut self, code: Code, inst: Inst, operands: &[Word]) {
        self.begin_result(code, inst);
        self.out.words.extend_from_slice(operands);
        self.end();
    }

    fn int(&mut self, ty: Type, value: i64) -> Word {
        let constant = self.out.pool.int(ty, value);
        self.value(constant.into())
    }

    fn unsigned(&mut self, ty: Type) -> Type {
        let pool = &mut self.out.pool;
        let scalar = pool.int_type(pool.int_width(pool.scalar_of(ty)).unwrap_or(32));
        pool.shaped_like(ty, scalar)
    }

    #[cold]
    pub(super) fn legalize(&mut self, inst: Inst, op: Op) {
        let is_boolean = self.function.operands(inst).next().is_some_and(|first| self.scalar_type(first) == Type::BOOL);
        match op {
            Op::Unary(UnaryOp::Neg) | Op::Intrinsic(Intrinsic::Expect) => {
                self.conclude(Code::CopyObject, inst, &[self.operand(inst, 0)])
            }
            Op::Binary(op) if is_boolean => self.boolean_arithmetic(inst, op),
            Op::Binary(BinaryOp::UDiv) => self.divide_unsigned(Code::UDiv, inst),
            Op::Binary(BinaryOp::URem) => self.divide_unsigned(Code::UMod, inst),
            Op::ICmp(predicate) if is_boolean => self.boolean_order(inst, predicate),
            Op::ICmp(predicate) if predicate.is_equality() => {
                let code = if predicate == IntPredicate::Eq { Code::PtrEqual } else { Code::PtrNotEqual };
                self.conclude(code, inst, &[self.operand(inst, 0), self.operand(inst, 1)])
            }
            Op::FCmp(predicate) => self.nan_test(inst, predicate),
            Op::Cast(cast) if is_boolean => self.cast_from_boolean(inst, cast),
            Op::Cast(CastOp::Trunc) => self.lowest_bit(inst),
            Op::Cast(CastOp::ZExt) => self.with_unsigned_result(Code::UConvert, inst, &[self.operand(inst, 0)]),
            Op::Cast(CastOp::FloatToUnsigned) => {
                self.with_unsigned_result(Code::ConvertFToU, inst, &[self.operand(inst, 0)])
            }
            Op::Cast(CastOp::PointerToInt | CastOp::PointerToAddress) => {
                self.with_unsigned_result(Code::ConvertPtrToU, inst, &[self.operand(inst, 0)])
            }
            Op::Select => {
                let ty = self.function.ty(inst);
                let lanes = vec![self.operand(inst, 0); self.pool.part_count(ty).unwrap_or(0) as usize];
                let conditions = self.out.pool.shaped_like(ty, Type::BOOL);
                let condition = self.step(Code::CompositeConstruct, conditions, &lanes);
                self.conclude(Code::Select, inst, &[condition, self.operand(inst, 1), self.operand(inst, 2)]);
            }
            Op::Intrinsic(Intrinsic::SMin) => self.choose(Code::SLessThan, inst),
            Op::Intrinsic(Intrinsic::SMax) => self.choose(Code::SGreaterThan, inst),
            Op::Intrinsic(Intrinsic::UMin) => self.choose(Code::ULessThan, inst),
            Op::Intrinsic(Intrinsic::UMax) => self.choose(Code::UGreaterThan, inst),
            _ => self.fail(&format!("SPIR-V has no instruction for {op:?} on these types")),
        }
    }

    /// Arithmetic modulo 2, in which the only divisor is one and the only shift is by zero.
    fn boolean_arithmetic(&mut self, inst: Inst, op: BinaryOp) {
        let (left, right) = (self.operand(inst, 0), self.operand(inst, 1));
        match op {
            BinaryOp::Xor | BinaryOp::Add | BinaryOp::Sub => self.conclude(Code::LogicalNotEqual, inst, &[left, right]),
            BinaryOp::Mul => self.conclude(Code::LogicalAnd, inst, &[left, right]),
            BinaryOp::URem | BinaryOp::SRem | BinaryOp::SMod => {
                self.conclude(Code::LogicalNotEqual, inst, &[left, left])
            }
            _ => self.conclude(Code::CopyObject, inst, &[left]),
        }
    }

    /// True is above false, unless it is signed.
    fn boolean_order(&mut self, inst: Inst, predicate: IntPredicate) {
        use IntPredicate::*;
        let (left, right) = (self.operand(inst, 0), self.operand(inst, 1));
        let (low, high) = if matches!(predicate, Ult | Ule | Sgt | Sge) { (left, right) } else { (right, left) };
        let not_low = self.step(Code::LogicalNot, self.function.ty(inst), &[low]);
        let code = if matches!(predicate, Ult | Ugt | Slt | Sgt) { Code::LogicalAnd } else { Code::LogicalOr };
        self.conclude(code, inst, &[not_low, high]);
    }

    fn nan_test(&mut self, inst: Inst, predicate: FloatPredicate) {
        let ty = self.function.ty(inst);
        if predicate.is_empty() || predicate.is_all() {
            let answer = self.int(ty, predicate.is_all().into());
            return self.conclude(Code::CopyObject, inst, &[answer]);
        }
        let is_unordered = predicate == FloatPredicate::UNORDERED;
        let (test, join) =
            if is_unordered { (Code::FUnordNotEqual, Code::LogicalOr) } else { (Code::FOrdEqual, Code::LogicalAnd) };
        let tests = [0, 1].map(|index| self.step(test, ty, &[self.operand(inst, index); 2]));
        self.conclude(join, inst, &tests);
    }

    fn cast_from_boolean(&mut self, inst: Inst, cast: CastOp) {
        let (ty, condition) = (self.function.ty(inst), self.operand(inst, 0));
        let if_true = if matches!(cast, CastOp::SExt | CastOp::SignedToFloat) { -1 } else { 1 };
        match cast {
            CastOp::ZExt | CastOp::SExt => {
                let operands = [condition, self.int(ty, if_true), self.int(ty, 0)];
                self.conclude(Code::Select, inst, &operands);
            }
            CastOp::UnsignedToFloat | CastOp::SignedToFloat => {
                let ints = self.out.pool.shaped_like(ty, Type::I32);
                let operands = [condition, self.int(ints, if_true), self.int(ints, 0)];
                let number = self.step(Code::Select, ints, &operands);
                self.conclude(Code::ConvertSToF, inst, &[number]);
            }
            _ => self.fail("SPIR-V has no such cast of a boolean"),
        }
    }

    fn lowest_bit(&mut self, inst: Inst) {
        let ty = self.function.type_of(self.function.operand(inst, 0));
        let one = self.int(ty, 1);
        let bit = self.step(Code::BitwiseAnd, ty, &[self.operand(inst, 0), one]);
        self.conclude(Code::IEqual, inst, &[bit, one]);
    }

    fn divide_unsigned(&mut self, code: Code, inst: Inst) {
        let unsigned = self.unsigned(self.function.ty(inst));
        let operands = [0, 1].map(|index| {
            let (ty, word) = (self.function.type_of(self.function.operand(inst, index)), self.operand(inst, index));
            if ty == unsigned { word } else { self.step(Code::Bitcast, unsigned, &[word]) }
        });
        self.with_unsigned_result(code, inst, &operands);
    }

    fn with_unsigned_result(&mut self, code: Code, inst: Inst, operands: &[Word]) {
        let unsigned = self.unsigned(self.function.ty(inst));
        if unsigned == self.function.ty(inst) {
            return self.conclude(code, inst, operands);
        }
        let result = self.step(code, unsigned, operands);
        self.conclude(Code::Bitcast, inst, &[result]);
    }

    /// A minimum or maximum in a kernel, which has no `GLSL.std.450`.
    fn choose(&mut self, comparison: Code, inst: Inst) {
        let [left, right] = [0, 1].map(|index| self.operand(inst, index));
        let conditions = self.out.pool.shaped_like(self.function.ty(inst), Type::BOOL);
        let condition = self.step(comparison, conditions, &[left, right]);
        self.conclude(Code::Select, inst, &[condition, left, right]);
    }

    /// A selection stays, since blocks inside it may leave for its merge. Its other arm becomes one that never runs.
    pub(super) fn branch_to_one_target(&mut self, block: Block) {
        let target = self.function.successor(block, 0);
        match self.function.construct(block) {
            Some(Construct::Selection { merge, .. }) if merge != target => {
                let never = self.fresh();
                self.merge(block);
                self.emit(Code::BranchConditional, [self.value(Const::TRUE.into()), self.block(target), never]);
                self.emit(Code::Label, [never]);
                return self.emit(Code::Unreachable, []);
            }
            Some(Construct::Loop { .. }) => self.merge(block),
            _ => {}
        }
        self.emit(Code::Branch, [self.block(target)]);
    }
}
