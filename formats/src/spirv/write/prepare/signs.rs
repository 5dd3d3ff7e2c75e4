//! Keeps signed and unsigned integers apart.
//!
//! SPIR-V takes an operation's sign from its opcode, and so passes mix the types freely. Tools that translate it to a
//! language take the sign from the types. So each operation gets operands and a result of one sign, which is the
//! opcode's if it has one, with bitcasts around it. An opcode that the input itself uses otherwise is left alone.

use crate::spirv::grammar::Code;
use crate::spirv::opcodes::{GLSL, PLAIN};
use crate::spirv::syntax::{Def, Syntax, extended};
use crate::spirv::word::InputId;
use kernmill_engine::{
    BinaryOp, Block, CastOp, ConstKind, Function, Inst, InstData, IntPredicate, Intrinsic, Op, Place, Pool, Tuning,
    Type, TypeKind, Value, ids,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;

/// Which integers of an operation must agree in sign.
#[derive(Clone, Copy)]
struct Rule {
    /// Whether they must be signed, if the opcode says.
    signed: Option<bool>,
    /// How many of the first operands.
    operands: usize,
    includes_result: bool,
}

#[inline(always)]
fn rule_of(op: Op) -> Option<Rule> {
    use {BinaryOp::*, Intrinsic::*};
    let (signed, operands, includes_result) = match op {
        Op::Unary(_) | Op::Binary(Shl) | Op::Intrinsic(CountOnes | BitReverse) => (None, 1, true),
        Op::Binary(Add | Sub | Mul | And | Or | Xor) => (None, 2, true),
        Op::Binary(SDiv | SRem | SMod) | Op::Intrinsic(SMin | SMax) => (Some(true), 2, true),
        Op::Binary(UDiv | URem) | Op::Intrinsic(UMin | UMax) => (Some(false), 2, true),
        Op::Binary(AShr) | Op::Cast(CastOp::SExt) | Op::Intrinsic(Abs | SSign) => (Some(true), 1, true),
        Op::Binary(LShr) | Op::Cast(CastOp::ZExt) => (Some(false), 1, true),
        Op::Intrinsic(SClamp) => (Some(true), 3, true),
        Op::Intrinsic(UClamp) => (Some(false), 3, true),
        Op::ICmp(predicate) => ((!predicate.is_equality()).then_some(predicate.is_signed()), 2, false),
        Op::Cast(CastOp::SignedToFloat) => (Some(true), 1, false),
        Op::Cast(CastOp::UnsignedToFloat) => (Some(false), 1, false),
        Op::Cast(CastOp::FloatToSigned) => (Some(true), 0, true),
        Op::Cast(CastOp::FloatToUnsigned) => (Some(false), 0, true),
        _ => return None,
    };
    Some(Rule { signed, operands, includes_result })
}

/// Whether the type is signed, if it is an integer or a vector of them.
#[inline]
fn sign_of(pool: &Pool, ty: Type) -> Option<bool> {
    match *pool.type_kind(pool.scalar_of(ty)) {
        TypeKind::Int { bits: 2.., signed } => Some(signed),
        _ => None,
    }
}

impl Rule {
    #[inline]
    fn is_broken(self, pool: &Pool, result: Type, operands: impl Iterator<Item = Type>) -> bool {
        // Booleans, floats and pointers have no sign to get wrong.
        let mut wanted = self.signed;
        let mut differs = |ty| sign_of(pool, ty).map(|sign| *wanted.get_or_insert(sign) != sign);
        let Some(mut is_broken) = (if self.includes_result { differs(result) } else { Some(false) }) else {
            return false;
        };
        for ty in operands.take(self.operands) {
            let Some(is_other) = differs(ty) else { return false };
            is_broken |= is_other;
        }
        is_broken
    }
}

pub(super) fn has_signed_types(pool: &Pool) -> bool {
    ids(pool.type_bound()).any(|ty| sign_of(pool, ty) == Some(true))
}

/// One for all the comparisons that passes turn into each other.
fn family_of(op: Op) -> Op {
    match op {
        Op::ICmp(predicate) if predicate.is_equality() => Op::ICmp(IntPredicate::Eq),
        Op::ICmp(predicate) if predicate.is_signed() => Op::ICmp(IntPredicate::Slt),
        Op::ICmp(_) => Op::ICmp(IntPredicate::Ult),
        _ => op,
    }
}

/// The families of operations whose rule the input breaks with more than a constant.
fn mixed_by_input(pool: &Pool, syntax: &Syntax) -> Vec<Op> {
    // The operations that have a rule, by opcode and by the number of a GLSL function.
    let (mut by_opcode, mut by_number) = ([None; 256], [None; 256]);
    for &(code, op) in PLAIN.iter().filter(|&&(_, op)| rule_of(op).is_some()) {
        by_opcode[code as usize] = Some(op);
    }
    GLSL.iter().for_each(|&(number, intrinsic)| by_number[number as usize] = Some(Op::Intrinsic(intrinsic)));
    let mut mixed = Vec::new();
    for words in syntax.source_insts(0..syntax.inst_offsets.len()) {
        let code = words[0] & 0xffff;
        let (op, first) = if code == Code::ExtInst as u32 && syntax.glsl == Some(InputId::at(words[extended::SET])) {
            (by_number.get(words[extended::NUMBER] as usize), extended::OPERANDS)
        } else {
            (by_opcode.get(code as usize), 3)
        };
        let Some(&Some(op)) = op else { continue };
        let (Some(rule), Def::Type(result, _)) = (rule_of(op), syntax.def(words[1])) else { continue };
        let computed = words.iter().skip(first).take(rule.operands).filter_map(|&id| match syntax.def(id) {
            Def::Inst(_, ty) => Some(ty),
            _ => None,
        });
        if rule.is_broken(pool, result, computed) && !mixed.contains(&family_of(op)) {
            mixed.push(family_of(op));
        }
    }
    mixed
}

pub(super) fn separate(function: &mut Cow<Function>, syntax: &Syntax, tuning: Tuning) {
    let is_mixed = |function: &Function, inst: Inst| {
        let operands = function.operands(inst).map(|operand| function.type_of(operand));
        rule_of(function.op(inst)).is_some_and(|rule| rule.is_broken(&function.pool, function.ty(inst), operands))
    };
    let mut mixed = super::search(function, tuning, |op| rule_of(op).is_some(), |inst| is_mixed(function, inst));
    if mixed.is_empty() {
        return;
    }
    let allowed = || syntax.mixing_signs.get_or_init(|| mixed_by_input(&function.pool, syntax));
    // A constant changes its sign at no cost.
    mixed.retain(|&inst| {
        let is_free = function.operands(inst).any(Value::is_const)
            && rule_of(function.op(inst)).is_some_and(|rule| {
                let computed = function.operands(inst).take(rule.operands).filter(|operand| !operand.is_const());
                !rule.is_broken(&function.pool, function.ty(inst), computed.map(|operand| function.type_of(operand)))
            });
        is_free || !allowed().contains(&family_of(function.op(inst)))
    });
    if mixed.is_empty() {
        return;
    }
    let mut casts = Casts { function: function.to_mut(), made: FxHashMap::default(), anchors: FxHashMap::default() };
    let mut replaced = Vec::new();
    for inst in mixed {
        replaced.extend(casts.function.operands(inst));
        casts.separate(inst);
    }
    // A bitcast whose users all took its operand is left over.
    for value in replaced {
        if let Some((cast, Op::Cast(CastOp::Bitcast))) = casts.function.definition(value)
            && casts.function.use_count(cast) == 0
        {
            casts.function.remove(cast);
        }
    }
}

struct Casts<'a> {
    function: &'a mut Function,
    /// Each value that has a bitcast to the other sign.
    made: FxHashMap<Value, Value>,
    /// The first bitcast after the phis of each block.
    anchors: FxHashMap<Block, Inst>,
}

impl Casts<'_> {
    fn sign(&self, value: Value) -> Option<bool> {
        sign_of(&self.function.pool, self.function.type_of(value))
    }

    fn separate(&mut self, inst: Inst) {
        let (data, mut operands) = (self.function.data(inst), self.function.operand_list(inst));
        let Some(rule) = rule_of(data.op) else { return };
        let signed = rule.signed.unwrap_or_else(|| self.cheaper_sign(inst, rule));
        for operand in &mut operands[..rule.operands] {
            if self.sign(*operand) != Some(signed) {
                *operand = self.with_other_sign(*operand);
            }
        }
        if !rule.includes_result || self.sign(inst.into()) == Some(signed) {
            return self.function.set_operands(inst, &operands);
        }
        let ty = self.other_type(data.ty);
        let computed = self.function.insert(Place::Before(inst), InstData { ty, ..data }, &operands);
        let cast = InstData::new(Op::Cast(CastOp::Bitcast), data.ty).located(data.location);
        self.function.rewrite(inst, cast, &[computed.into()]);
    }

    /// The sign that takes fewer new bitcasts.
    fn cheaper_sign(&self, inst: Inst, rule: Rule) -> bool {
        let operands: SmallVec<[Value; 3]> = self.function.operands(inst).take(rule.operands).collect();
        let cost = |signed: bool| {
            let needs_cast = |&&value: &&Value| {
                self.sign(value) != Some(signed) && !value.is_const() && self.existing_cast(value).is_none()
            };
            let result = rule.includes_result && self.sign(inst.into()) != Some(signed);
            // Of two equal ways, the one that keeps the result leaves no cast for its users to undo.
            2 * operands.iter().filter(needs_cast).count() + 3 * usize::from(result)
        };
        cost(true) < cost(false)
    }

    fn other_type(&mut self, ty: Type) -> Type {
        let pool = &mut self.function.pool;
        let TypeKind::Int { bits, signed } = *pool.type_kind(pool.scalar_of(ty)) else { return ty };
        let scalar = pool.intern_type(TypeKind::Int { bits, signed: !signed });
        pool.shaped_like(ty, scalar)
    }

    fn existing_cast(&self, value: Value) -> Option<Value> {
        let (function, pool) = (&*self.function, &self.function.pool);
        if let Some((cast, Op::Cast(CastOp::Bitcast))) = function.definition(value) {
            let source = function.operand(cast, 0);
            let width = |value| pool.int_width(pool.scalar_of(function.type_of(value)));
            if width(source) == width(value) && self.sign(source) != self.sign(value) {
                return Some(source);
            }
        }
        self.made.get(&value).copied()
    }

    fn with_other_sign(&mut self, value: Value) -> Value {
        if let Some(existing) = self.existing_cast(value) {
            return existing;
        }
        let ty = self.other_type(self.function.type_of(value));
        if let Some(constant) = self.constant_as(value, ty) {
            return constant;
        }
        let data = InstData::new(Op::Cast(CastOp::Bitcast), ty);
        let cast = match self.function.definition(value) {
            // Finding the end of the phis costs a step for each, so it is done once.
            Some((phi, Op::Phi)) => {
                let block = self.function.block_of(phi);
                let place = self.anchors.get(&block).map_or(Place::Start(block), |&anchor| Place::After(anchor));
                let cast = self.function.insert(place, data, &[value]);
                self.anchors.entry(block).or_insert(cast);
                cast
            }
            Some((inst, _)) => self.function.insert(Place::After(inst), data, &[value]),
            None => self.function.insert(Place::Start(Block::ENTRY), data, &[value]),
        };
        self.made.insert(value, cast.into());
        cast.into()
    }

    /// The same bits as a constant of that type, if they are known.
    fn constant_as(&mut self, value: Value, ty: Type) -> Option<Value> {
        let pool = &mut self.function.pool;
        let constant = match pool.kind_of(value)?.clone() {
            ConstKind::Undef => pool.undef(ty),
            ConstKind::Composite(lanes) => {
                let scalar = pool.scalar_of(ty);
                let mut retyped = Vec::with_capacity(lanes.len());
                for lane in lanes {
                    retyped.push(pool.wide_int(scalar, pool.as_int(lane)?.clone()));
                }
                pool.composite(ty, &retyped)
            }
            _ => pool.wide_int(ty, pool.splat_int(value)?),
        };
        Some(constant.into())
    }
}
