//! The instructions that need a payload.
//!
//! An opaque instruction's template is its opcode and the words after its result, with a hole for each value. That of
//! a load, store or copy is its memory operands. That of a variable's debug record is its type, set, variable,
//! expression and indexes.

use super::Refusal;
use super::body::{Translator, exactly};
use super::globals::restrictions_of;
use super::outline::{is_constant, is_extended};
use super::plain::{Form, form_of};
use super::scan::is_terminator;
use crate::spirv::grammar::{Code, Opcode, SetKind, TOO_SHORT, classify, is_id};
use crate::spirv::opcodes::glsl_intrinsic;
use crate::spirv::syntax::{DebugCode, Def, extended};
use crate::spirv::word::{InputId, Role, Word};
use kernmill_engine::spirv::effects::{self, Arguments, communicates};
use kernmill_engine::{
    Attributes, DebugKind, Effects, Flags, InstData, Op, Payload, PayloadData, Pool, Symbol, Type, TypeKind,
    TypeTraits, ValueFacts,
};
use rspirv::grammar::OperandKind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{Decoration, GlslStd450Op};

type Template = SmallVec<[Word; 16]>;

/// An instruction's first word, its number in the GLSL set or zero, and its type.
type ArithmeticKey = (u32, u32, Type);

/// Spares building a payload that was met before.
#[derive(Default)]
pub(super) struct Payloads {
    bytes: Vec<u8>,
    kinds: Vec<OperandKind>,
    opaque: FxHashMap<(Symbol, Effects, Arguments), Payload>,
    calls: FxHashMap<Type, Payload>,
    /// Of the local variables that have no decoration and hold no resource, by their pointer type.
    pub variables: FxHashMap<Type, Payload>,
    /// Of the opaque instructions on numbers alone, by `arithmetic_key`.
    pub arithmetic: FxHashMap<ArithmeticKey, Payload>,
}

impl Payloads {
    pub fn symbol(&mut self, pool: &mut Pool, words: impl IntoIterator<Item = Word>) -> Symbol {
        self.bytes.clear();
        words.into_iter().for_each(|word| word.push_to(&mut self.bytes));
        pool.intern_symbol(&self.bytes)
    }
}

fn facts(attributes: Attributes) -> ValueFacts {
    ValueFacts { attributes, ..ValueFacts::default() }
}

impl Translator<'_> {
    fn spelled(&mut self, words: impl IntoIterator<Item = Word>) -> Payload {
        let syntax = self.payloads.symbol(self.operands.pool, words);
        self.operands.pool.intern_payload(PayloadData { syntax, ..PayloadData::default() })
    }

    /// An id that a template may hold.
    #[inline(always)]
    fn declared(&self, id: u32) -> Result<Word, Refusal> {
        let word = match self.syntax.def(id) {
            Def::Type(ty, _) => Some(Word::of(Role::Type, ty)),
            Def::Const(constant, _) => Some(Word::of(Role::Const, constant)),
            _ if self.syntax.glsl == Some(InputId::at(id)) => Some(Word::GLSL),
            def => def.decl().map(|_| InputId::at(id).into()),
        };
        word.ok_or_else(|| self.syntax.is_not(id, "declared outside functions"))
    }

    fn classify(&mut self, opcode: &Opcode, words: &[u32]) -> Result<(), Refusal> {
        let set = words.get(extended::SET).filter(|_| is_extended(opcode.code)).and_then(|&id| self.syntax.set(id));
        Ok(classify(opcode, words, set, &mut self.payloads.kinds)?)
    }

    /// Each word from `first` on with the kind that `classify` found.
    fn kinds<'w>(&self, words: &'w [u32], first: usize) -> impl Iterator<Item = (u32, OperandKind)> + use<'w, '_> {
        words[first..].iter().copied().zip(self.payloads.kinds[first - 1..].iter().copied())
    }

    pub(super) fn memory_operands(
        &mut self,
        opcode: &Opcode,
        words: &[u32],
        first: usize,
        data: &mut InstData,
    ) -> Result<(), Refusal> {
        self.classify(opcode, words)?;
        if self.kinds(words, first).any(|(word, kind)| kind == OperandKind::MemoryAccess && communicates(word)) {
            data.flags |= Flags::ORDERED;
        }
        let mark = |(word, kind)| if is_id(kind) { self.declared(word) } else { Ok(Word::literal(word)) };
        let template: Template = self.kinds(words, first).map(mark).collect::<Result<_, _>>()?;
        data.payload = self.spelled(template);
        Ok(())
    }

    /// An `OpUndef` in a body is a copy of the constant, whose payload tells it from an `OpCopyObject`.
    pub(super) fn undefined(&mut self, ty: Type, words: &[u32]) -> Result<InstData, Refusal> {
        exactly(words, 3)?;
        self.operands.values.push(self.operands.pool.undef(ty).into());
        Ok(InstData::new(Op::Copy, ty).with_payload(self.spelled([Word::literal(Code::Undef as u32)])))
    }

    pub(super) fn parameter(&mut self, ty: Type, words: &[u32]) -> Result<InstData, Refusal> {
        exactly(words, 3)?;
        let mut data = InstData::new(Op::Param, ty);
        let is_aliased = self.operands.facts.environment.aliases_freely
            || self.syntax.decoration(InputId::at(words[2]), Decoration::Aliased).is_some();
        let pool = &mut *self.operands.pool;
        let mut attributes = restrictions_of(self.syntax, InputId::at(words[2]));
        attributes.set(Attributes::ALIASED, is_aliased);
        if let Some(pointee) = pool.pointee(ty) {
            attributes |= self.operands.facts.restrictions.get(&pointee).copied().unwrap_or_default();
        }
        if !attributes.is_empty() && pool.address_space(ty).is_some() {
            data.payload = pool.intern_payload(PayloadData { result: facts(attributes), ..PayloadData::default() });
        }
        Ok(data)
    }

    pub(super) fn call(&mut self, ty: Type, words: &[u32]) -> Result<InstData, Refusal> {
        self.operands.take_from(words, 4)?;
        self.operands.take(words, 3)?;
        let (signature, pool) = (self.operands.type_of(words[3]), &mut *self.operands.pool);
        let is_global = self.operands.values.last().is_some_and(|&callee| pool.as_global(callee).is_some());
        match pool.type_kind(signature) {
            TypeKind::Function { parameters, .. } if is_global => exactly(words, 4 + parameters.len())?,
            _ => return Err(self.syntax.is_not(words[3], "a function")),
        }
        let payload = *self
            .payloads
            .calls
            .entry(signature)
            .or_insert_with(|| call_payload(pool, signature, self.operands.facts.passes_pointers_on));
        Ok(InstData::new(Op::Call, ty).with_payload(payload))
    }

    /// An extended instruction, unless it is opaque.
    pub(super) fn extended(&mut self, opcode: &Opcode, ty: Type, words: &[u32]) -> Result<Option<InstData>, Refusal> {
        let (&number, set) = (words.get(extended::NUMBER).ok_or(TOO_SHORT)?, words[extended::SET]);
        let kind = self.syntax.set(set).ok_or_else(|| self.syntax.is_not(set, "an imported set"))?.kind;
        if opcode.code != Code::ExtInst {
            return Ok(None);
        }
        if kind.is_debug() {
            return self.variable_record(kind, words);
        }
        let is_number = !matches!(self.operands.pool.type_kind(ty), TypeKind::Opaque { .. });
        let function =
            GlslStd450Op::from_u32(number).filter(|_| self.syntax.glsl == Some(InputId::at(set)) && is_number);
        let Some(intrinsic) = function.and_then(glsl_intrinsic) else { return Ok(None) };
        exactly(words, extended::OPERANDS + intrinsic.arity())?;
        self.operands.take_from(words, extended::OPERANDS)?;
        Ok(Some(InstData::new(Op::Intrinsic(intrinsic), ty)))
    }

    fn variable_record(&mut self, set: SetKind, words: &[u32]) -> Result<Option<InstData>, Refusal> {
        let kind = match DebugCode::from_u32(words[extended::NUMBER]) {
            Some(DebugCode::DebugDeclare) => DebugKind::Declare,
            Some(DebugCode::DebugValue) => DebugKind::Value,
            _ => return Ok(None),
        };
        let &[variable, value, ref rest @ ..] = &words[extended::OPERANDS..] else { return Ok(None) };
        let named = [words[extended::TYPE], words[extended::SET], variable].into_iter().chain(rest.iter().copied());
        let mut template = Template::new();
        let are_declared = { named }.all(|id| self.declared(id).map(|word| template.push(word)).is_ok());
        let is_value = self.operands.type_of(value) != Type::VOID;
        if !are_declared || !is_value || rest.is_empty() || set == SetKind::EarlyDebug {
            return Ok(None);
        }
        self.operands.take(words, extended::OPERANDS + 1)?;
        Ok(Some(InstData::new(Op::Debug(kind), Type::VOID).with_payload(self.spelled(template.iter().copied()))))
    }

    pub(super) fn opaque(&mut self, opcode: &Opcode, ty: Type, words: &[u32]) -> Result<InstData, Refusal> {
        let code = opcode.code;
        if code.is_annotation() || (is_constant(code) && !matches!(code, Code::ConstantSampler | Code::AsmINTEL)) {
            return Err("this instruction cannot be in a function".into());
        }
        self.operands.clear();
        self.classify(opcode, words)?;
        let mut template = Template::from_slice(&[Word::literal(words[0] & 0xffff)]);
        let mut value_ids: SmallVec<[u32; 8]> = SmallVec::new();
        for (position, &word) in words.iter().enumerate().skip(opcode.first_operand()) {
            template.push(match self.syntax.def(word) {
                _ if !is_id(self.payloads.kinds[position - 1]) => Word::literal(word),
                Def::Inst(..) | Def::Const(..) | Def::Repeat(..) => {
                    self.operands.take(words, position)?;
                    value_ids.push(word);
                    Word::HOLE
                }
                _ => self.declared(word)?,
            });
        }
        let set = is_extended(code).then(|| self.syntax.set(words[extended::SET])).flatten();
        if set.is_some_and(|set| set.kind.is_debug()) {
            return Ok(InstData::new(Op::Debug(DebugKind::Other), ty).with_payload(self.spelled(template)));
        }
        let behaviour = set
            .map_or_else(|| effects::of_opcode(opcode), |set| effects::of_extended(set.kind, words[extended::NUMBER]));
        let ordered = &self.operands.facts.ordered;
        let is_ordered = (behaviour.accesses_image && ordered.has_images())
            || value_ids.iter().any(|&id| ordered.pointers.contains(InputId::at(id)));
        let values = value_ids.iter().zip(&self.operands.values);
        let values = values.map(|(&id, value)| (self.operands.type_of(id), value.is_const()));
        let (mut effects, arguments) =
            behaviour.apply(self.operands.pool, ty, values, self.kinds(words, 1), is_ordered);
        // Another entry point may have made all outputs shared memory.
        if matches!(code, Code::EmitVertex | Code::EmitStreamVertex) && self.operands.facts.environment.shares_outputs {
            effects |= effects::SHARED;
        }
        // An instruction that may do anything may also follow the pointers inside its operands.
        let hides_pointers = |&id: &u32| {
            let (pool, ty) = (&*self.operands.pool, self.operands.type_of(id));
            let is_castable = pool.target().variable_pointer_spaces.is_none();
            self.operands.facts.holding_pointers.contains(pool.pointee(ty).filter(|_| !is_castable).unwrap_or(ty))
        };
        if effects.contains(effects::ANYTHING - effects::PRIVATE - effects::ARGUMENTS)
            && value_ids.iter().any(hides_pointers)
        {
            effects |= effects::PRIVATE;
        }
        let arithmetic = self.arithmetic_key(words, ty).filter(|(_, ids)| {
            opcode.has_result
                && ids.len() == value_ids.len()
                && ids.iter().all(|&id| is_number(self.operands.pool, self.operands.type_of(id)))
        });
        let pool = &mut *self.operands.pool;
        let syntax = self.payloads.symbol(pool, template.iter().copied());
        let payload =
            *self.payloads.opaque.entry((syntax, effects, arguments)).or_insert_with_key(|(.., arguments)| {
                let arguments = arguments.iter().copied().map(facts).collect();
                pool.intern_payload(PayloadData { syntax, effects, arguments, ..PayloadData::default() })
            });
        self.payloads.arithmetic.extend(arithmetic.map(|(key, _)| (key, payload)));
        Ok(InstData::new(if is_terminator(code) { Op::OpaqueTerminator } else { Op::Opaque }, ty).with_payload(payload))
    }

    /// All that decides the payload of an instruction that gives a `ty`, if the remaining words are all numbers.
    #[inline(always)]
    pub(super) fn arithmetic_key<'w>(&self, words: &'w [u32], ty: Type) -> Option<(ArithmeticKey, &'w [u32])> {
        match *words {
            [first, _, _, ref ids @ ..] if matches!(form_of(first), Form::Arithmetic) => Some(((first, 0, ty), ids)),
            [first, _, _, set, number, ref ids @ ..]
                if matches!(form_of(first), Form::Extended) && self.syntax.glsl == Some(InputId::at(set)) =>
            {
                Some(((first, number, ty), ids))
            }
            _ => None,
        }
    }
}

#[inline(always)]
pub(super) fn is_number(pool: &Pool, ty: Type) -> bool {
    use TypeKind::*;
    matches!(pool.type_kind(ty), Int { .. } | Float(_) | Vector { .. } | Matrix { .. })
}

fn call_payload(pool: &mut Pool, signature: Type, may_capture: bool) -> Payload {
    let mut logical = Attributes::WHOLE_VARIABLE;
    logical.set(Attributes::NO_CAPTURE, !may_capture);
    let argument = |&ty: &Type| {
        let is_logical = pool.address_space(ty).is_some() && pool.type_traits(ty).contains(TypeTraits::LOGICAL_POINTER);
        facts(if is_logical { logical } else { Attributes::empty() })
    };
    let arguments = match pool.type_kind(signature) {
        TypeKind::Function { parameters, .. } => parameters.iter().map(argument).collect(),
        _ => Box::default(),
    };
    let effects = Effects::UNKNOWN | Effects::LANE_DEPENDENT | Effects::ORDERED;
    pool.intern_payload(PayloadData { ty: Some(signature), effects, arguments, ..PayloadData::default() })
}
