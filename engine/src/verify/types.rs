//! Operand counts and types. Passes rely on exactly what is checked here, so it runs on all input that they see.
//!
//! It is no full validator: it lets through what no pass could trip over, such as mixed signedness.

use super::Fault;
use crate::{
    BinaryOp, CastOp, Const, ConstKind, DebugKind, Edge, Function, Id, Inst, Intrinsic, Op, Pool, Tuning, Type,
    TypeKind, UnaryOp, Value,
};
use smallvec::SmallVec;
use std::ops::Range;

pub fn verify_types(function: &Function) -> Result<(), Fault> {
    verify_types_with(function, Tuning::SERIAL)
}

/// As `verify_types`, in parallel if the function is large.
pub fn verify_types_with(function: &Function, tuning: Tuning) -> Result<(), Fault> {
    let declared = match function.pool.type_kind(function.pool.global(function.global()).ty) {
        TypeKind::Function { parameters, .. } => parameters,
        _ => return Err(Fault::new("its type is not a function type")),
    };
    let is_tile = function.size_of_whole().is_some();
    if !is_tile && !function.params().map(|param| function.ty(param)).eq(declared.iter().copied()) {
        return Err(Fault::new("its parameters do not match its type"));
    }
    tuning.try_ranges(function.inst_count(), function.inst_bound(), |ids| verify_range(function, ids))
}

fn verify_range(function: &Function, ids: Range<usize>) -> Result<(), Fault> {
    let checker = Checker { function, pool: &function.pool };
    let mut types = SmallVec::<[Type; 16]>::new();
    for inst in ids.map(Inst::new) {
        let ty = |index| function.type_of(function.operand(inst, index));
        // The commonest instructions get copies of `check` that are made for their opcode, and need no loop.
        let verdict = match (function.op(inst), function.operand_count(inst)) {
            (Op::Removed | Op::Param, _) => continue,
            (Op::Load, 1) => checker.check(inst, Op::Load, &[ty(0)]),
            (Op::Store, 2) => checker.check(inst, Op::Store, &[ty(0), ty(1)]),
            (Op::Binary(op), 2) => checker.check(inst, Op::Binary(op), &[ty(0), ty(1)]),
            (Op::ICmp(predicate), 2) => checker.check(inst, Op::ICmp(predicate), &[ty(0), ty(1)]),
            (Op::Cast(op), 1) => checker.check(inst, Op::Cast(op), &[ty(0)]),
            (Op::Jump, 0) => checker.check(inst, Op::Jump, &[]),
            (Op::Branch, 1) => checker.check(inst, Op::Branch, &[ty(0)]),
            (op, _) => {
                types.clear();
                types.extend(function.operands(inst).map(|operand| function.type_of(operand)));
                checker.check(inst, op, &types)
            }
        };
        verdict.map_err(|message| explain(function, inst, message))?;
    }
    Ok(())
}

/// Adds the types to a message about them.
#[cold]
fn explain(function: &Function, inst: Inst, message: &str) -> Fault {
    const SHOWN: usize = 8;
    if message != MISMATCH {
        return Fault::at(inst, message);
    }
    let quoted = |ty| format!("`{}`", function.pool.type_text(ty));
    let mut operands: Vec<String> =
        function.operands(inst).take(SHOWN).map(|value| quoted(function.type_of(value))).collect();
    operands.extend((function.operand_count(inst) > SHOWN).then(|| "...".into()));
    let result = match function.op(inst) {
        Op::Return => format!("the function returns {}", quoted(function.result_type())),
        _ => format!("it gives {}", quoted(function.ty(inst))),
    };
    let operands = if operands.is_empty() { "nothing".into() } else { operands.join(", ") };
    Fault::at(inst, format!("{message}: it takes {operands}, and {result}"))
}

type Verdict = Result<(), &'static str>;

#[inline]
fn require(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Int(u32),
    Float(u32),
    Pointer,
    Other,
}

/// A type as arithmetic sees it: no signedness, and `lanes` is `None` for a scalar.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    class: Class,
    lanes: Option<(u32, bool)>,
}

impl Shape {
    fn is_int(self) -> bool {
        matches!(self.class, Class::Int(_))
    }

    fn is_float(self) -> bool {
        matches!(self.class, Class::Float(_))
    }

    fn is_scalar_int(self) -> bool {
        self.is_int() && self.lanes.is_none()
    }

    fn of_bools(self) -> Self {
        Self { class: Class::Int(1), ..self }
    }
}

struct Checker<'a> {
    function: &'a Function,
    pool: &'a Pool,
}

const MISMATCH: &str = "the types of this instruction and its operands do not fit together";

impl Checker<'_> {
    #[inline]
    fn shape(&self, ty: Type) -> Shape {
        let (scalar, lanes) = match self.pool.type_kind(ty) {
            &TypeKind::Vector { element, lanes, scalable } => (self.pool.type_kind(element), Some((lanes, scalable))),
            scalar => (scalar, None),
        };
        let class = match *scalar {
            TypeKind::Int { bits, .. } => Class::Int(bits),
            TypeKind::Float(kind) => Class::Float(kind.bits()),
            TypeKind::Pointer { .. } => Class::Pointer,
            _ => Class::Other,
        };
        Shape { class, lanes }
    }

    #[inline]
    fn has_shape_of(&self, a: Type, b: Type) -> bool {
        a == b || (self.shape(a).is_int() && self.shape(a) == self.shape(b))
    }

    #[inline]
    fn is_pointer(&self, ty: Type) -> bool {
        self.pool.address_space(ty).is_some()
    }

    #[inline(always)]
    fn check(&self, inst: Inst, op: Op, types: &[Type]) -> Verdict {
        let (function, result) = (self.function, self.function.ty(inst));
        if op.is_terminator() {
            return self.check_terminator(inst, op, types);
        }
        let fits = match (op, types) {
            (Op::Load, &[address]) => self.is_pointer(address) && result != Type::VOID,
            (Op::Store, &[address, value]) => self.is_pointer(address) && value != Type::VOID && result == Type::VOID,
            (Op::Phi, _) => result != Type::VOID && types.iter().all(|&ty| ty == result),
            (Op::Copy | Op::Freeze, &[value]) => value == result && result != Type::VOID,
            (Op::Unary(op), &[value]) => {
                let shape = self.shape(result);
                self.has_shape_of(value, result) && if op == UnaryOp::FNeg { shape.is_float() } else { shape.is_int() }
            }
            (Op::Binary(op), &[left, right]) => self.fits_binary(op, result, left, right),
            (Op::ICmp(_) | Op::FCmp(_), &[left, right]) => {
                let shape = self.shape(left);
                let compares = shape.class != Class::Other && shape.is_float() == matches!(op, Op::FCmp(_));
                compares && self.has_shape_of(left, right) && self.shape(result) == shape.of_bools()
            }
            (Op::Cast(op), &[value]) => self.fits_cast(op, self.shape(value), self.shape(result)),
            (Op::Select, &[condition, yes, no]) => {
                let chooses = condition == Type::BOOL || self.shape(condition) == self.shape(result).of_bools();
                chooses && yes == result && no == result && result != Type::VOID
            }
            (Op::Extract, &[composite, _, ..]) => self.part_at(inst, composite, 1) == Some(result),
            (Op::Insert, &[composite, part, _, ..]) => {
                composite == result && self.part_at(inst, result, 2) == Some(part)
            }
            (Op::ExtractElement, &[vector, index]) => self.fits_element(vector, result, index),
            (Op::InsertElement, &[vector, element, index]) => {
                vector == result && self.fits_element(vector, element, index)
            }
            (Op::Shuffle, &[first, second, mask]) => self.fits_shuffle(inst, [first, second], mask),
            (Op::Construct, _) => self.fits_construct(result, types),
            (Op::Alloca, [] | [_]) => {
                let held = function.payload_data(inst).ty;
                let is_held = held.is_some() && self.pool.pointee(result).is_none_or(|pointee| held == Some(pointee));
                self.is_pointer(result) && is_held && types.iter().all(|&count| self.shape(count).is_scalar_int())
            }
            (Op::Offset | Op::AccessChain, &[base, ref indices @ ..]) => self.fits_address(inst, base, indices),
            (Op::Call, _) => self.fits_call(inst, types),
            (Op::Intrinsic(intrinsic), _) => self.fits_intrinsic(intrinsic, result, types),
            (Op::Debug(DebugKind::Declare | DebugKind::Value), _) => !types.is_empty(),
            (Op::LandingPad | Op::FuncletPad, _) => {
                let is_first = function.previous_inst(inst).is_none_or(|previous| function.op(previous) == Op::Phi);
                require(is_first, "a pad must come first in its block, after the phis")?;
                let unwinds = |edge: &Edge| match function.op(function.terminator(edge.block)) {
                    Op::Invoke => edge.slot() == 1,
                    other => other == Op::OpaqueTerminator,
                };
                let mut edges = function.predecessors(function.block_of(inst)).iter();
                return require(edges.all(unwinds), "only unwinding may reach a pad");
            }
            (Op::Opaque | Op::Debug(_), _) => true,
            _ => return Err("this instruction has the wrong number of operands"),
        };
        require(fits, MISMATCH)
    }

    #[inline(always)]
    fn check_terminator(&self, inst: Inst, op: Op, types: &[Type]) -> Verdict {
        let (function, block) = (self.function, self.function.block_of(inst));
        let (fits, successors) = match (op, types) {
            (Op::Jump, []) => (true, 1),
            (Op::Branch, &[condition]) => (condition == Type::BOOL, 2),
            (Op::Switch, &[selector, ref cases @ ..]) => {
                require(self.shape(selector).is_scalar_int() && cases.iter().all(|&ty| ty == selector), MISMATCH)?;
                let mut constants: SmallVec<[Value; 16]> = function.operands(inst).skip(1).collect();
                require(constants.iter().all(|&case| self.pool.as_int(case).is_some()), "a case is not a constant")?;
                constants.sort_unstable();
                require(constants.windows(2).all(|pair| pair[0] != pair[1]), "two cases have the same value")?;
                (true, types.len())
            }
            (Op::Return, []) => (function.result_type() == Type::VOID, 0),
            (Op::Return, &[value]) => (function.result_type() == value && value != Type::VOID, 0),
            (Op::Unreachable, []) | (Op::Resume, [_]) => (true, 0),
            (Op::Invoke, _) => (self.fits_call(inst, types), 2),
            (Op::OpaqueTerminator, _) => (true, function.successors(block).len()),
            _ => return Err("this terminator has the wrong number of operands"),
        };
        require(fits, MISMATCH)?;
        require(function.successors(block).len() == successors, "this terminator has the wrong number of targets")?;
        let ends_construct = match function.construct(block) {
            Some(construct) if construct.is_loop() => matches!(op, Op::Jump | Op::Branch),
            Some(_) => matches!(op, Op::Branch | Op::Switch),
            None => true,
        };
        require(ends_construct, "this terminator cannot end the header of its construct")
    }

    #[inline]
    fn fits_binary(&self, op: BinaryOp, result: Type, left: Type, right: Type) -> bool {
        let shape = self.shape(result);
        let right_fits = self.has_shape_of(right, result)
            || (op.is_shift() && self.shape(right).is_int() && self.shape(right).lanes == shape.lanes);
        right_fits && self.has_shape_of(left, result) && if op.is_float() { shape.is_float() } else { shape.is_int() }
    }

    fn fits_cast(&self, op: CastOp, from: Shape, to: Shape) -> bool {
        use {CastOp::*, Class::*};
        let total_bits = |shape: Shape| match shape.class {
            Int(bits) | Float(bits) => Some(u64::from(bits) * shape.lanes.map_or(1, |(lanes, _)| u64::from(lanes))),
            _ => None,
        };
        let classes_fit = match (op, from.class, to.class) {
            (Bitcast, ..) => return total_bits(from).zip(total_bits(to)).is_none_or(|(from, to)| from == to),
            (Trunc, Int(from), Int(to)) => from > to,
            (ZExt | SExt, Int(from), Int(to)) => from < to,
            (FTrunc, Float(from), Float(to)) => from >= to,
            (FExt, Float(from), Float(to)) => from <= to,
            (FloatToUnsigned | FloatToSigned, Float(_), Int(_))
            | (UnsignedToFloat | SignedToFloat, Int(_), Float(_)) => true,
            (PointerToInt | PointerToAddress, Pointer, Int(_)) | (IntToPointer, Int(_), Pointer) => true,
            (AddressSpace, Pointer, Pointer) => true,
            _ => false,
        };
        classes_fit && from.lanes == to.lanes
    }

    /// The type that the constant indices from operand `first` on lead to.
    fn part_at(&self, inst: Inst, composite: Type, first: usize) -> Option<Type> {
        self.function.operands(inst).skip(first).try_fold(composite, |ty, index| {
            let index = self.pool.as_u64(index).filter(|&i| self.pool.part_count(ty).is_none_or(|count| i < count))?;
            self.pool.part_type(ty, index)
        })
    }

    fn fits_element(&self, vector: Type, element: Type, index: Type) -> bool {
        vector != element && self.pool.scalar_of(vector) == element && self.shape(index).is_scalar_int()
    }

    fn fits_shuffle(&self, inst: Inst, sources: [Type; 2], mask: Type) -> bool {
        let result = self.function.ty(inst);
        let lanes_of = |ty| self.shape(ty).lanes.map_or(0, |(lanes, _)| u64::from(lanes));
        let is_source = |&ty: &Type| lanes_of(ty) > 0 && self.pool.scalar_of(ty) == self.pool.scalar_of(result);
        let choices: u64 = sources.map(lanes_of).iter().sum();
        let is_lane =
            |&lane: &Const| self.pool.is_undefined(lane) || self.pool.as_u64(lane).is_some_and(|i| i < choices);
        let mask_is_known = match self.pool.kind_of(self.function.operand(inst, 2)) {
            Some(ConstKind::Zero | ConstKind::Undef | ConstKind::Poison) => true,
            Some(kind @ (ConstKind::Splat(_) | ConstKind::Composite(_))) => kind.children().iter().all(is_lane),
            _ => false,
        };
        let mask_shape = Shape { class: Class::Int(32), lanes: self.shape(result).lanes };
        mask_is_known && lanes_of(result) > 0 && self.shape(mask) == mask_shape && sources.iter().all(is_source)
    }

    fn fits_construct(&self, result: Type, parts: &[Type]) -> bool {
        if let TypeKind::Vector { element, lanes, .. } = *self.pool.type_kind(result) {
            let given: u64 = parts.iter().map(|&part| self.pool.part_count(part).unwrap_or(1)).sum();
            return given == u64::from(lanes) && parts.iter().all(|&part| self.pool.scalar_of(part) == element);
        }
        self.pool.is_aggregate(result)
            && self.pool.part_count(result).is_none_or(|count| count == parts.len() as u64)
            && (0..).zip(parts).all(|(index, &part)| self.pool.part_type(result, index) == Some(part))
    }

    fn fits_address(&self, inst: Inst, base: Type, indices: &[Type]) -> bool {
        let (function, result) = (self.function, self.function.ty(inst));
        let (mut reached, mut has_lanes) = (function.indexed_type(inst), self.shape(base).lanes.is_some());
        let first_descending = usize::from(function.op(inst) == Op::Offset);
        for (step, &index) in indices.iter().enumerate() {
            let shape = self.shape(index);
            has_lanes |= shape.lanes.is_some();
            reached = reached.filter(|_| shape.is_int()).and_then(|ty| match self.pool.type_kind(ty) {
                _ if step < first_descending => Some(ty),
                TypeKind::Struct { .. } => {
                    let field = function.operand(inst, step + 1);
                    self.pool.part_type(ty, self.pool.as_u64(field).or_else(|| self.pool.splat_int(field)?.to_u64())?)
                }
                _ => self.pool.part_type(ty, 0),
            });
        }
        let space = |ty| self.pool.address_space(self.pool.scalar_of(ty));
        reached.is_some()
            && space(base).is_some_and(|from| base == result || space(result) == Some(from))
            && self.pool.pointee(result).is_none_or(|pointee| reached == Some(pointee))
            && self.shape(result).lanes.is_some() == has_lanes
    }

    fn fits_call(&self, inst: Inst, types: &[Type]) -> bool {
        let payload = self.function.payload_data(inst);
        let Some(TypeKind::Function { result, parameters, variadic }) = payload.ty.map(|ty| self.pool.type_kind(ty))
        else {
            return false;
        };
        let count = payload.arguments.len();
        *result == self.function.ty(inst)
            && count < types.len()
            && (count == parameters.len() || *variadic)
            && count >= parameters.len()
            && types.iter().zip(parameters).all(|(&given, &declared)| self.fits_parameter(given, declared))
    }

    /// HLSL front ends pass pointers whose space is not the parameter's, and rely on inlining to mend that.
    fn fits_parameter(&self, given: Type, declared: Type) -> bool {
        given == declared
            || (self.pool.pointee(given).is_some() && self.pool.pointee(given) == self.pool.pointee(declared))
    }

    fn fits_intrinsic(&self, intrinsic: Intrinsic, result: Type, types: &[Type]) -> bool {
        use Intrinsic::*;
        let shape = self.shape(result);
        let all_like_result = |types: &[Type]| types.iter().all(|&ty| self.has_shape_of(ty, result));
        let is_int = |ty| self.shape(ty).is_scalar_int();
        match (intrinsic, types) {
            (Abs | LeadingZeros | TrailingZeros, &[value, Type::BOOL]) => shape.is_int() && all_like_result(&[value]),
            _ if types.len() != intrinsic.arity() => false,
            (
                SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow,
                &[left, right],
            ) => {
                let is_pair = |fields: &[Type]| matches!(*fields, [sum, flag] if sum == left && self.shape(flag) == self.shape(left).of_bools());
                let gives_pair =
                    matches!(self.pool.type_kind(result), TypeKind::Struct { fields, .. } if is_pair(fields));
                left == right && self.shape(left).is_int() && gives_pair
            }
            (FAbs | FSign | CopySign | Floor | Ceil | FTrunc | RoundEven | FMin | FMax | FClamp, _) => {
                shape.is_float() && all_like_result(types)
            }
            (VectorTimesScalar, &[vector, scalar]) => {
                shape.is_float() && vector == result && vector != scalar && self.pool.scalar_of(vector) == scalar
            }
            (All | Any, &[votes]) => result == Type::BOOL && votes != result && self.pool.scalar_of(votes) == result,
            (CopyLogical, &[value]) => [value, result].into_iter().all(|ty| {
                self.pool.is_aggregate(ty)
                    || self.is_pointer(ty)
                    || self.pool.type_traits(ty).contains(crate::TypeTraits::HANDLE)
            }),
            (Assume, &[condition]) => condition == Type::BOOL && result == Type::VOID,
            (MemCopy | MemMove, &[to, from, bytes]) => {
                self.is_pointer(to) && self.is_pointer(from) && is_int(bytes) && result == Type::VOID
            }
            (MemSet, &[to, byte, bytes]) => {
                self.is_pointer(to) && self.pool.int_width(byte) == Some(8) && is_int(bytes) && result == Type::VOID
            }
            (CopyMemory, _) => types.iter().all(|&ty| self.pool.pointee(ty).is_some()) && result == Type::VOID,
            (LifetimeStart | LifetimeEnd | ScopeDeclaration, _) => {
                types.iter().all(|&ty| self.is_pointer(ty)) && result == Type::VOID
            }
            (LeadingZeros | TrailingZeros, _) => false,
            _ => shape.is_int() && all_like_result(types),
        }
    }
}
