//! A short way for the commonest instructions, when nothing about them is special.
//!
//! It never refuses one. Whatever it does not take goes the general way, which gives the same or names the fault.

use super::body::Translator;
use super::opaque::is_number;
use crate::spirv::descriptors::is_descriptor;
use crate::spirv::grammar::Code;
use crate::spirv::opcodes::{LOGICAL, PLAIN, float_predicate};
use crate::spirv::syntax::Def;
use crate::spirv::word::InputId;
use kernmill_engine::{Draft, Id, Inst, InstData, Intrinsic, Location, Name, Op, Type, Value};

/// All but the first three have a type and a result.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// The scan has to look at it.
    Special,
    Jump,
    Store,
    Load,
    Variable,
    Extract,
    /// One of the IR's opcodes with two values.
    Pair(Op),
    /// One with any number of values.
    List(Op),
    /// Opaque, and as a rule on numbers alone.
    Arithmetic,
    Extended,
    /// It goes the general way, but the scan only has to number it.
    Other,
}

/// By opcode. All that are not special have low ones.
static FORMS: [Form; 256] = {
    let (mut forms, mut index) = ([Form::Special; 256], 0);
    while index < PLAIN.len() + LOGICAL.len() {
        let (code, op) = if index < PLAIN.len() { PLAIN[index] } else { LOGICAL[index - PLAIN.len()] };
        if (code as usize) < forms.len() {
            forms[code as usize] = match op {
                Op::Binary(_) | Op::ICmp(_) | Op::ExtractElement => Form::Pair(op),
                Op::Intrinsic(Intrinsic::VectorTimesScalar) => Form::Pair(op),
                Op::Construct | Op::AccessChain => Form::List(op),
                Op::Select => Form::Special,
                _ => Form::Other,
            };
        }
        index += 1;
    }
    let mut code = 0;
    while code < forms.len() {
        if let Some(predicate) = float_predicate(code as u32) {
            forms[code] = Form::Pair(Op::FCmp(predicate));
        } else if code >= Code::MatrixTimesScalar as usize && code <= Code::Dot as usize {
            forms[code] = Form::Arithmetic;
        }
        code += 1;
    }
    forms[Code::Branch as usize] = Form::Jump;
    forms[Code::Store as usize] = Form::Store;
    forms[Code::Load as usize] = Form::Load;
    forms[Code::Variable as usize] = Form::Variable;
    forms[Code::CompositeExtract as usize] = Form::Extract;
    forms[Code::ExtInst as usize] = Form::Extended;
    forms[Code::CompositeInsert as usize] = Form::Other;
    forms[Code::VectorShuffle as usize] = Form::Other;
    forms[Code::FunctionCall as usize] = Form::Other;
    forms[Code::Phi as usize] = Form::Other;
    forms
};

/// Takes an instruction's first word.
#[inline(always)]
pub(super) fn form_of(word: u32) -> Form {
    FORMS.get(word as usize & 0xffff).copied().unwrap_or(Form::Special)
}

impl Translator<'_> {
    /// Adds the instruction if it is plain.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, words: &[u32], location: Option<Location>, draft: &mut Draft) -> Option<()> {
        let (form, first) = (form_of(*words.first()?), draft.next_operand());
        let (data, name) = match (form, words) {
            (Form::Store, &[_, to, value]) if !self.operands.facts.has_rounding_decorations => {
                let ((address, pointer), (value, ty)) = (self.typed_value(to)?, self.typed_value(value)?);
                self.is_plain_access(to, pointer, ty).then_some(())?;
                draft.push_operand(address);
                draft.push_operand(value);
                (InstData::new(Op::Store, Type::VOID), None)
            }
            (Form::Jump, &[_, label]) => {
                let data = InstData::new(Op::Jump, Type::VOID).located(location);
                draft.push_labelled(data, None, &[], &[self.block(label).ok()?]);
                return Some(());
            }
            (Form::Special | Form::Other | Form::Jump | Form::Store, _) => return None,
            (_, &[_, ty, id, ..]) if !self.syntax.is_decorated(InputId::at(id)) => {
                let Def::Type(ty, _) = self.syntax.def(ty) else { return None };
                let Some(data) = self.plain_result(form, ty, words, draft) else {
                    draft.drop_operands(first);
                    return None;
                };
                (data, Some(Name::at(id)))
            }
            _ => return None,
        };
        draft.close(data.located(location), name, first);
        Some(())
    }

    /// Pushes the operands of an instruction that has a result.
    #[inline(always)]
    fn plain_result(&mut self, form: Form, ty: Type, words: &[u32], draft: &mut Draft) -> Option<InstData> {
        let sees_all_numbers = !self.operands.facts.has_opaque_numbers;
        match (form, &words[3..]) {
            (Form::Load, &[from]) => {
                let (address, pointer) = self.typed_value(from)?;
                draft.push_operand(address);
                self.is_plain_access(from, pointer, ty).then(|| InstData::new(Op::Load, ty))
            }
            (Form::Pair(op), &[left, right]) => {
                let (left, right) = (self.typed_value(left)?, self.typed_value(right)?);
                draft.push_operand(left.0);
                draft.push_operand(right.0);
                let are_numbers = || [ty, left.1, right.1].iter().all(|&ty| is_number(self.operands.pool, ty));
                (sees_all_numbers || are_numbers()).then(|| InstData::new(op, ty))
            }
            (Form::List(op), ids) if sees_all_numbers => {
                for &id in ids {
                    draft.push_operand(self.typed_value(id)?.0);
                }
                Some(InstData::new(op, ty))
            }
            (Form::Extract, &[composite, index]) if sees_all_numbers => {
                draft.push_operand(self.typed_value(composite)?.0);
                draft.push_operand(self.operands.index(index).into());
                Some(InstData::new(Op::Extract, ty))
            }
            (Form::Variable, &[space]) if space == self.operands.pool.target().layout.local_space.0 => {
                Some(InstData::new(Op::Alloca, ty).with_payload(*self.payloads.variables.get(&ty)?))
            }
            (Form::Arithmetic | Form::Extended, _) => {
                let (key, ids) = self.arithmetic_key(words, ty)?;
                let payload = *self.payloads.arithmetic.get(&key)?;
                for &id in ids {
                    draft.push_operand(self.typed_value(id).filter(|&(_, ty)| is_number(self.operands.pool, ty))?.0);
                }
                Some(InstData::new(Op::Opaque, ty).with_payload(payload))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn is_plain_access(&self, address: u32, pointer: Type, ty: Type) -> bool {
        let (ordered, pool) = (&self.operands.facts.ordered, &*self.operands.pool);
        pool.pointee(pointer) == Some(ty)
            && !(self.syntax.has_non_uniform && (is_descriptor(pool, pointer) || is_descriptor(pool, ty)))
            && !(ordered.exists && ordered.pointers.contains(InputId::at(address)))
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
