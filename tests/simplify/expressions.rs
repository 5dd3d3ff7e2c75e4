//! Random expressions over narrow types, which are small enough to try on every input.

use fastrand::Rng;
use kernmill_engine::{BinaryOp::*, Intrinsic::*, *};
use kernmill_scenes::interpreter::{self, Call, Outcome, Scalar, Stop, Val};
use kernmill_systems::{Optimizer, Settings};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Tried on all values of two 3-bit parameters, and on poison.
    Integers,
    /// Tried on all pairs of special values.
    Floats,
    /// Tried on one input whose scalars all differ.
    Composites,
}

const HALVES: [u16; 12] = [0, 0x8000, 0x3c00, 0xbc00, 0x4000, 0x3e00, 0xc100, 0x3555, 1, 0x7bff, 0x7c00, 0x7e00];

/// Checks that the pass refines each expression, and that it changes at least a tenth of them.
pub fn check(pass: &str, family: Family, seeds: Range<u64>) {
    let settings = Settings { verifies_each: true, ..Settings::default() };
    let (mut optimizer, mut changed) = (Optimizer::new(&kernmill_testkit::pipeline(pass), settings), 0);
    for seed in seeds.clone() {
        let original = Generator::new(family, seed).module();
        let mut module = original.clone();
        let outcome = optimizer.run(&mut module);
        let (before, after) = (&original.functions[0], &module.functions[0]);
        outcome.unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{before}\nbecame\n{after}"));
        assert!(after.inst_count() <= before.inst_count(), "seed {seed} grew:\n{before}\nbecame\n{after}");
        if after.revision() == before.revision() {
            continue;
        }
        changed += 1;
        for arguments in inputs(family, before) {
            let call = Call { buffer: Vec::new(), ..Call::new("f", arguments) };
            let [expected, found] = [&original, &module].map(|module| interpreter::run(module, &call));
            // The interpreter takes no side on the minimum of a NaN.
            let is_open =
                |outcome: &Outcome| family == Family::Floats && matches!(outcome.result, Err(Stop::Unsupported(_)));
            if let Some(difference) = found.difference(&expected).filter(|_| !is_open(&expected) && !is_open(&found)) {
                panic!("seed {seed} on {:?}: {difference}\n{before}\nbecame\n{after}", call.arguments);
            }
        }
    }
    assert!(changed * 10 >= seeds.count(), "only {changed} expressions were changed");
}

fn inputs(family: Family, function: &Function) -> Vec<Vec<Val>> {
    let pool = &function.pool;
    let mut scalars: Vec<Scalar> = match family {
        Family::Integers => (0..8).map(|value| Scalar::Int(Int::new(3, value))).collect(),
        Family::Floats => HALVES.map(|bits| Scalar::Float(FloatKind::Half, Int::new(16, bits.into()))).into(),
        Family::Composites => {
            let mut next = (10..).map(|value| Scalar::Int(Int::new(8, value)));
            let sizes = function.params().map(|param| pool.layout(function.ty(param)).map_or(0, Layout::size));
            return vec![sizes.map(|size| next.by_ref().take(size as usize).collect()).collect()];
        }
    };
    scalars.extend(pool.target().has_poison.then_some(Scalar::Poison));
    scalars.iter().flat_map(|x| scalars.iter().map(|y| vec![x.clone().into(), y.clone().into()])).collect()
}

struct Generator {
    family: Family,
    rng: Rng,
    pool: Pool,
    /// The types to draw from. Parameters have the first ones.
    types: Vec<Type>,
    insts: Vec<(InstData, Vec<Value>)>,
}

impl Generator {
    fn new(family: Family, seed: u64) -> Self {
        let is_shader = seed.is_multiple_of(3) || (family == Family::Composites && seed % 3 == 1);
        let shader = Target { int_widths: None, computes_half_floats: true, ..Target::shader() };
        let mut pool = Pool::new(if is_shader { shader } else { Target::default() });
        let [narrow, wide, byte] = [3, 5, 8].map(|bits| pool.int_type(bits));
        let signed = pool.intern_type(TypeKind::Int { bits: 3, signed: is_shader });
        let [half, single] = [FloatKind::Half, FloatKind::Single].map(|kind| pool.intern_type(TypeKind::Float(kind)));
        let [two, three, four] = [2, 3, 4].map(|lanes| pool.vector_type(byte, lanes));
        let pair = pool.intern_type(TypeKind::Struct { fields: [two, byte].into(), packed: true });
        let pairs = pool.intern_type(TypeKind::Array { element: pair, length: ArrayLength::Fixed(2) });
        let types = match family {
            Family::Integers => vec![narrow, narrow, narrow, signed, wide, Type::BOOL],
            Family::Floats => vec![half, half, half, single],
            Family::Composites if is_shader => vec![byte, two, three, four, four, pair, pairs],
            Family::Composites => vec![byte, two, four, four, pair, pairs],
        };
        let params = if family == Family::Composites { &types } else { &types[..2] };
        let insts = params.iter().map(|&ty| (InstData::new(Op::Param, ty), Vec::new())).collect();
        Self { family, rng: Rng::with_seed(seed), pool, types, insts }
    }

    fn module(mut self) -> Module {
        let parameters: Box<[Type]> = self.insts.iter().map(|(data, _)| data.ty).collect();
        let (count, mut ty) = (parameters.len(), self.any_type());
        if self.family != Family::Composites && self.rng.bool() {
            ty = Type::BOOL;
        }
        let depth = self.rng.u32(1..5) + 2 * u32::from(self.family == Family::Composites);
        let result = self.instruction(ty, depth);
        let ty = self.pool.intern_type(TypeKind::Function { result: ty, parameters, variadic: false });
        let (name, address) = (self.pool.intern_symbol(b"f"), self.pool.pointer_type(AddressSpace(0), ty));
        let global = self.pool.globals_mut().push(GlobalData::new(name, GlobalKind::Function, ty, address));
        self.pool.freeze();
        let mut draft = Draft::default();
        for (index, (data, operands)) in self.insts.iter().enumerate() {
            if index == count {
                draft.begin_block(None);
            }
            draft.push(*data, None, operands);
        }
        draft.push_labelled(InstData::new(Op::Return, Type::VOID), None, &[result], &[]);
        let function = draft.finish(global, self.pool.fork(), PhiEntries::PerEdge).expect("a well-formed body");
        Module::new(self.pool, vec![function])
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn any_type(&mut self) -> Type {
        self.types[self.rng.usize(..self.types.len())]
    }

    fn type_where(&mut self, wanted: impl Fn(&Pool, Type) -> bool) -> Option<Type> {
        self.rng.choice(self.types.iter().copied().filter(|&ty| wanted(&self.pool, ty)).collect::<Vec<_>>())
    }

    /// Often a value that exists already, as most rules need one to occur twice.
    fn value(&mut self, ty: Type, depth: u32) -> Value {
        let known: Vec<Inst> =
            ids(self.insts.len()).filter(|inst: &Inst| self.insts[inst.index()].0.ty == ty).collect();
        match (self.rng.u8(..10), self.rng.choice(known)) {
            (0..5, _) if depth > 0 => self.instruction(ty, depth),
            (0..8, Some(inst)) if depth > 0 || self.rng.bool() || self.family == Family::Composites => inst.into(),
            _ => self.constant(ty).into(),
        }
    }

    fn constant(&mut self, ty: Type) -> Const {
        let may_be_undefined = self.pool.target().has_poison || self.family == Family::Composites;
        if may_be_undefined && self.rng.u8(..) < if self.family == Family::Composites { 60 } else { 6 } {
            return self.pool.poison(ty);
        }
        match (self.pool.float_kind(ty), self.pool.part_count(ty)) {
            (Some(FloatKind::Half), _) => {
                let bits = Int::new(16, self.pick(&HALVES).into());
                self.pool.intern_const(ty, ConstKind::Float(bits))
            }
            (Some(_), _) => {
                let bits = self.pick(&[0.0f32, -0.0, 1.0, -2.5, 0.1, 65519.99, 1e-40, 3e38]).to_bits();
                self.pool.intern_const(ty, ConstKind::Float(Int::new(32, bits.into())))
            }
            (_, Some(count)) => {
                let parts: Vec<Const> = (0..count).map(|index| self.constant(self.part(ty, index))).collect();
                self.pool.composite(ty, &parts)
            }
            _ => {
                let value = if self.rng.bool() { self.rng.i64(-1..3) } else { self.rng.i64(..) };
                self.pool.int(ty, value)
            }
        }
    }

    fn part(&self, ty: Type, index: u64) -> Type {
        self.pool.part_type(ty, index).expect("a part")
    }

    fn instruction(&mut self, ty: Type, depth: u32) -> Value {
        let (op, types, literals) = loop {
            let shape = match self.family {
                Family::Composites => self.composite_operation(ty),
                _ if self.pool.float_kind(ty).is_some() => {
                    self.float_operation(ty).map(|(op, types)| (op, types, vec![]))
                }
                _ => self.integer_operation(ty).map(|(op, types)| (op, types, vec![])),
            };
            if let Some(shape) = shape {
                break shape;
            }
        };
        let operands = types.into_iter().map(|ty| self.value(ty, depth - 1)).chain(literals).collect();
        let allowed = match op {
            Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc) => {
                Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP
            }
            Op::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
            Op::Binary(FAdd | FSub | FMul | FDiv) | Op::FCmp(_) => Flags::NO_NANS,
            _ => Flags::empty(),
        };
        let is_flagged = self.pool.target().has_poison && self.rng.bool();
        let flags = if is_flagged { allowed & Flags::from_bits_retain(self.rng.u32(..)) } else { Flags::empty() };
        self.insts.push((InstData::new(op, ty).with_flags(flags), operands));
        Inst::new(self.insts.len() - 1).into()
    }

    fn integer_operation(&mut self, ty: Type) -> Option<(Op, Vec<Type>)> {
        use IntPredicate::*;
        let (other, width) = (self.any_type(), self.pool.int_width(ty)?);
        let logic = Op::Binary(self.pick(&[And, Or, Xor]));
        Some(match (self.rng.u8(..16), self.pool.int_width(other)) {
            (0..8, None) if width == 1 => {
                (Op::FCmp(FloatPredicate::from_bits_truncate(self.rng.u8(..))), vec![other; 2])
            }
            (0..8, _) if width == 1 => {
                (Op::ICmp(self.pick(&[Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge])), vec![other; 2])
            }
            (_, None) if width > 1 => {
                (Op::Cast(self.pick(&[CastOp::FloatToSigned, CastOp::FloatToUnsigned])), vec![other])
            }
            (0..3, _) => (Op::Binary(self.pick(&[Add, Sub])), vec![ty; 2]),
            (3..7, _) => (Op::Binary(self.pick(&[Mul, UDiv, SDiv, URem, SRem, SMod, Shl, LShr, AShr])), vec![ty; 2]),
            (7, _) => {
                let intrinsic = self.pick(&[
                    SMin,
                    SMax,
                    UMin,
                    UMax,
                    Abs,
                    SSign,
                    SAddSat,
                    UAddSat,
                    SSubSat,
                    USubSat,
                    CountOnes,
                    BitReverse,
                    FunnelLeft,
                    FunnelRight,
                    SClamp,
                    UClamp,
                ]);
                (Op::Intrinsic(intrinsic), vec![ty; intrinsic.arity()])
            }
            (8, _) => (Op::Unary(self.pick(&[UnaryOp::Not, UnaryOp::Neg])), vec![ty]),
            (9..12, _) => (logic, vec![ty; 2]),
            (12..14, _) => (Op::Select, vec![Type::BOOL, ty, ty]),
            (_, from) => match from?.cmp(&width) {
                std::cmp::Ordering::Less => (Op::Cast(self.pick(&[CastOp::ZExt, CastOp::SExt])), vec![other]),
                std::cmp::Ordering::Equal => (Op::Cast(CastOp::Bitcast), vec![other]),
                std::cmp::Ordering::Greater => (Op::Cast(CastOp::Trunc), vec![other]),
            },
        })
    }

    fn float_operation(&mut self, ty: Type) -> Option<(Op, Vec<Type>)> {
        let (other, integer) = (self.any_type(), self.pool.int_type(14));
        Some(match self.rng.u8(..12) {
            0..5 => (Op::Binary(self.pick(&[FAdd, FSub, FMul, FDiv])), vec![ty; 2]),
            5..7 => (Op::Unary(UnaryOp::FNeg), vec![ty]),
            7..9 => {
                let intrinsic = self.pick(&[FAbs, FSign, Floor, Ceil, FTrunc, RoundEven, FMin, FMax]);
                (Op::Intrinsic(intrinsic), vec![ty; intrinsic.arity()])
            }
            9 => (Op::Cast(self.pick(&[CastOp::SignedToFloat, CastOp::UnsignedToFloat])), vec![integer]),
            _ if other == ty => return None,
            _ => (Op::Cast(if other == self.types[0] { CastOp::FExt } else { CastOp::FTrunc }), vec![other]),
        })
    }

    /// The opcode, the types of its operands, and the literals after them.
    fn composite_operation(&mut self, ty: Type) -> Option<(Op, Vec<Type>, Vec<Value>)> {
        let is_vector = |pool: &Pool, ty| pool.scalar_of(ty) != ty;
        let (is_shader, count) = (self.pool.target().constructs_composites, self.pool.part_count(ty));
        match self.rng.u8(..10) {
            0..3 => {
                let whole = self.any_type();
                let (_, path) = self.path(whole).filter(|(part, _)| *part == ty)?;
                let is_lane = !is_shader && is_vector(&self.pool, whole);
                Some((if is_lane { Op::ExtractElement } else { Op::Extract }, vec![whole], path))
            }
            3..6 => {
                let (part, path) = self.path(ty)?;
                let is_lane = is_vector(&self.pool, ty) && (!is_shader || self.rng.u8(..8) == 0);
                Some((if is_lane { Op::InsertElement } else { Op::Insert }, vec![ty, part], path))
            }
            6 if is_vector(&self.pool, ty) => {
                let first = self.type_where(is_vector)?;
                let second = if is_shader { self.type_where(is_vector)? } else { first };
                let choices = self.pool.part_count(first)? + self.pool.part_count(second)?;
                let start = self.rng.u64(..choices);
                let mut lane = |lane| if self.rng.bool() { (start + lane) % choices } else { self.rng.u64(..choices) };
                let mask: Vec<Const> = (0..count?).map(|at| self.pool.index(lane(at) as u32)).collect();
                let mask_type = self.pool.vector_type(Type::I32, mask.len() as u32);
                Some((Op::Shuffle, vec![first, second], vec![self.pool.composite(mask_type, &mask).into()]))
            }
            7 | 8 if is_shader => {
                let mut parts: Vec<Type> = (0..count?).map(|index| self.part(ty, index)).collect();
                if is_vector(&self.pool, ty) && parts.len() > 2 && self.rng.bool() {
                    let at = self.rng.usize(..parts.len() - 1);
                    parts.splice(at..at + 2, [self.types[1]]);
                }
                Some((Op::Construct, parts, vec![]))
            }
            9 if !self.pool.is_aggregate(ty) => Some((Op::Binary(self.pick(&[Add, Sub, Mul])), vec![ty; 2], vec![])),
            _ => None,
        }
    }

    /// A part of the type, and the indices that lead to it.
    fn path(&mut self, mut ty: Type) -> Option<(Type, Vec<Value>)> {
        let mut path = Vec::new();
        loop {
            let index = self.rng.u64(..self.pool.part_count(ty)?);
            path.push(self.pool.index(index as u32).into());
            ty = self.part(ty, index);
            let may_descend = self.pool.is_aggregate(ty) || self.pool.target().constructs_composites;
            if self.pool.part_count(ty).is_none() || !may_descend || self.rng.bool() {
                return Some((ty, path));
            }
        }
    }
}
