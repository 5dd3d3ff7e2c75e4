//! A short way for the commonest instructions, when nothing about them is special.
//!
//! It never refuses one. Whatever it does not take goes the general way, which gives the same or names the fault.

use super::body::Translator;
use super::common::operand_count;
use crate::spirv::descriptors::is_descriptor;
use crate::spirv::grammar::Code;
use crate::spirv::opcodes::{float_predicate, logical_op, plain_op};
use crate::spirv::syntax::Def;
use crate::spirv::word::InputId;
use kernmill_engine::{Draft, Id, Inst, InstData, Location, Name, Op, Type, Value};
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Other,
    Load,
    Store,
    /// A type, a result and two values.
    Pair(Op),
}

/// By opcode. All that are plain have low ones.
pub(super) struct Forms([Form; 256]);

impl Forms {
    pub fn get() -> &'static Self {
        static FORMS: LazyLock<Forms> = LazyLock::new(|| Forms(std::array::from_fn(Forms::work_out)));
        &FORMS
    }

    fn work_out(opcode: usize) -> Form {
        let op = |code| plain_op(code).or_else(|| logical_op(code)).or_else(|| float_predicate(code).map(Op::FCmp));
        match Code::from_u32(opcode as u32) {
            Some(Code::Load) => Form::Load,
            Some(Code::Store) => Form::Store,
            code => code.and_then(op).filter(|&op| operand_count(op) == Some(2)).map_or(Form::Other, Form::Pair),
        }
    }

    /// Takes an instruction's first word.
    #[inline(always)]
    pub fn of(&self, word: u32) -> Form {
        self.0.get(word as usize & 0xffff).copied().unwrap_or(Form::Other)
    }
}

impl Translator<'_> {
    /// Adds the instruction at that offset if it is plain.
    #[inline(always)]
    pub(super) fn push_plain(&self, at: usize, location: Option<Location>, draft: &mut Draft) -> Option<()> {
        let [first, words @ ..] = self.binary.words.get(at..)?.first_chunk::<5>()?.map(u32::from_le_bytes);
        let (facts, pool) = (self.operands.facts, &*self.operands.pool);
        let is_plain_access = |address: u32, pointer: Type, ty: Type| {
            pool.pointee(pointer) == Some(ty)
                && !(self.syntax.has_non_uniform && (is_descriptor(pool, pointer) || is_descriptor(pool, ty)))
                && !(facts.ordered.exists && facts.ordered.pointers.contains(InputId::at(address)))
        };
        let result = |ty: u32, id: u32| match self.syntax.def(ty) {
            Def::Type(ty, _) if !self.syntax.has_attachments.contains(InputId::at(id)) => Some((ty, Name::at(id))),
            _ => None,
        };
        let mut push =
            |op, ty, name, values: &[Value]| _ = draft.push(InstData::new(op, ty).located(location), name, values);
        match (self.forms.of(first), first >> 16, words) {
            (Form::Load, 4, [ty, id, from, _]) => {
                let ((ty, name), (address, pointer)) = (result(ty, id)?, self.typed_value(from)?);
                is_plain_access(from, pointer, ty).then(|| push(Op::Load, ty, Some(name), &[address]))
            }
            (Form::Store, 3, [to, value, ..]) if !facts.has_rounding_decorations => {
                let ((address, pointer), (value, ty)) = (self.typed_value(to)?, self.typed_value(value)?);
                is_plain_access(to, pointer, ty).then(|| push(Op::Store, Type::VOID, None, &[address, value]))
            }
            (Form::Pair(op), 5, [ty, id, left, right]) if !facts.has_opaque_numbers => {
                let ((ty, name), values) = (result(ty, id)?, [self.typed_value(left)?.0, self.typed_value(right)?.0]);
                push(op, ty, Some(name), &values);
                Some(())
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn typed_value(&self, id: u32) -> Option<(Value, Type)> {
        let insts = &self.operands.insts;
        match self.syntax.def(id) {
            Def::Inst(index, ty) if insts.contains(&(index as usize)) => {
                Some((Inst::new(index as usize - insts.start).into(), ty))
            }
            Def::Const(constant, _) => Some((constant.into(), self.operands.pool.const_type(constant))),
            _ => None,
        }
    }
}
