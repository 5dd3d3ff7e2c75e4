//! Spells the declarations that the input does not have, and those of it that passes changed.

use super::declarations::{Declarations, close};
use super::sites::Site;
use crate::WriteError;
use crate::spirv::grammar::{CONSTANT_DATA, Code, SPEC_CONSTANT_DATA, Set, SetKind};
use crate::spirv::syntax::{DebugCode, Decl, Keep, extended};
use crate::spirv::word::{Role, Word, string_words};
use kernmill_engine::{ArrayLength, Const, ConstKind, FloatKind, Global, GlobalKind, Id, Int, Pool, Type, TypeKind};
use spirv::FPEncoding;

fn begin(out: &mut Vec<Word>, code: Code, operands: impl IntoIterator<Item = Word>) {
    out.push(Word::literal(code as u32));
    out.extend(operands);
}

fn unspellable(what: impl std::fmt::Debug) -> WriteError {
    WriteError(format!("SPIR-V cannot declare {what:?}"))
}

/// The words of a number. A narrow one is extended as its type is signed.
pub(super) fn literal_words(pool: &Pool, ty: Type, bits: &Int) -> impl Iterator<Item = Word> + use<> {
    let is_signed = matches!(pool.type_kind(ty), TypeKind::Int { signed: true, .. });
    let value = if is_signed { bits.to_i64().map(i64::cast_unsigned) } else { bits.to_u64() }.unwrap_or(0);
    [value as u32, (value >> 32) as u32].map(Word::literal).into_iter().take(if bits.width() > 32 { 2 } else { 1 })
}

impl Declarations<'_> {
    /// Appends nothing for a function, which its body declares.
    pub(super) fn spell_made(&mut self, word: Word, out: &mut Vec<Word>) -> Result<(), WriteError> {
        let start = out.len();
        match word.role {
            Role::Type => self.spell_type(word.id(), out)?,
            Role::Const => self.spell_constant(word.id(), word, out)?,
            Role::Global if self.pool.global(word.id()).kind == GlobalKind::Function => return Ok(()),
            Role::Global => self.spell_variable(word.id(), out),
            Role::Site => self.spell_site(word.id(), out),
            _ if word == Word::GLSL => {
                begin(out, Code::ExtInstImport, [word].into_iter().chain(string_words(Set::GLSL_NAME.as_bytes())))
            }
            _ => {
                let model = self.syntax.words(self.debug_model.ok_or_else(|| unspellable(word))?);
                let number = Word::literal(DebugCode::DebugInfoNone as u32);
                begin(out, Code::ExtInst, [model[extended::TYPE], word, model[extended::SET], number]);
            }
        }
        close(&mut out[start..])
    }

    /// Appends the declaration if passes changed its value, and tells whether they did.
    pub(super) fn respell(&mut self, decl: Decl, out: &mut Vec<Word>) -> Result<bool, WriteError> {
        let (declaration, words) = (self.syntax.decls[decl], self.syntax.words(decl));
        let Some((id, constant)) = declaration.result.and_then(|id| Some((id, self.syntax.defs[id].constant()?)))
        else {
            return Ok(false);
        };
        if let (Keep::UnlessRemoved(global), Code::Variable) = (declaration.keep, declaration.code) {
            let data = self.pool.global(global);
            let initializer = words.get(4).and_then(|word| self.syntax.def(word.value()).constant());
            let is_changed = data.initializer != initializer || self.syntax.type_word(data.address_type) != words[1];
            return Ok(is_changed.then(|| self.spell_variable(global, out)).is_some());
        }
        if self.context.plan.freezes_constant_data && words[0].opcode() == u32::from(SPEC_CONSTANT_DATA) {
            out.push(Word::literal(CONSTANT_DATA.into()));
            out.extend(&words[1..]);
            return Ok(true);
        }
        if let Some(&value) = self.specialized.get(&constant) {
            return self.spell_constant(value, id.into(), out).map(|()| true);
        }
        let Some(&default) = self.defaults.get(&constant) else { return Ok(false) };
        self.spell_specializable(default, id.into(), out).map(|()| true)
    }

    fn spell_specializable(&mut self, default: Const, id: Word, out: &mut Vec<Word>) -> Result<(), WriteError> {
        if !matches!(self.pool.const_kind(default), ConstKind::Int(_) | ConstKind::Float(_)) {
            return Err(unspellable(self.pool.const_kind(default)));
        }
        let start = out.len();
        self.spell_constant(default, id, out)?;
        out[start] = Word::literal(match default {
            Const::TRUE => Code::SpecConstantTrue,
            Const::FALSE => Code::SpecConstantFalse,
            _ => Code::SpecConstant,
        } as u32);
        Ok(())
    }

    fn const_word(&self, constant: Const) -> Word {
        self.syntax.const_word(&self.pool, constant)
    }

    fn spell_type(&mut self, ty: Type, out: &mut Vec<Word>) -> Result<(), WriteError> {
        let (syntax, id) = (self.syntax, Word::of(Role::Type, ty));
        let (part, literal) = (|&part: &Type| syntax.type_word(part), Word::literal);
        match self.pool.type_kind(ty).clone() {
            TypeKind::Void => begin(out, Code::TypeVoid, [id]),
            TypeKind::Int { bits: 1, .. } => begin(out, Code::TypeBool, [id]),
            TypeKind::Int { bits: bits @ (8 | 16 | 32 | 64), signed } => {
                begin(out, Code::TypeInt, [id, literal(bits), literal(signed.into())])
            }
            TypeKind::Float(kind) => {
                begin(out, Code::TypeFloat, [id, literal(kind.bits())]);
                match kind {
                    FloatKind::Half | FloatKind::Single | FloatKind::Double => {}
                    FloatKind::BFloat => out.push(literal(FPEncoding::BFloat16KHR as u32)),
                    FloatKind::E4M3 => out.push(literal(FPEncoding::Float8E4M3EXT as u32)),
                    FloatKind::E5M2 => out.push(literal(FPEncoding::Float8E5M2EXT as u32)),
                    _ => return Err(unspellable(kind)),
                }
            }
            TypeKind::Pointer { space, pointee: Some(pointee) } => {
                begin(out, Code::TypePointer, [id, literal(space.0), part(&pointee)])
            }
            TypeKind::Pointer { space, pointee: None } => {
                begin(out, Code::TypeUntypedPointerKHR, [id, literal(space.0)])
            }
            TypeKind::Opaque { .. } if let Some(declared) = self.context.interface.opaque_types.get(&ty) => {
                out.extend([literal(declared.opcode), id]);
                out.extend(self.operand_words(&declared.operands));
            }
            TypeKind::Vector { element, lanes, scalable: false } => {
                begin(out, Code::TypeVector, [id, part(&element), literal(lanes)])
            }
            TypeKind::Matrix { column, columns } => begin(out, Code::TypeMatrix, [id, part(&column), literal(columns)]),
            TypeKind::Array { element, length: ArrayLength::Runtime } => {
                begin(out, Code::TypeRuntimeArray, [id, part(&element)])
            }
            TypeKind::Array { element, length: ArrayLength::Specializable(length) } => {
                begin(out, Code::TypeArray, [id, part(&element), self.const_word(length)])
            }
            TypeKind::Array { element, length: ArrayLength::Fixed(length @ 1..=0xffff_ffff) } => {
                let length = self.pool.index(length as u32);
                begin(out, Code::TypeArray, [id, part(&element), self.const_word(length)]);
            }
            TypeKind::Struct { fields, .. } => {
                begin(out, Code::TypeStruct, [id].into_iter().chain(fields.iter().map(part)))
            }
            TypeKind::Function { result, parameters, .. } => {
                begin(out, Code::TypeFunction, [id, part(&result)].into_iter().chain(parameters.iter().map(part)))
            }
            kind => return Err(unspellable(kind)),
        }
        Ok(())
    }

    fn spell_constant(&mut self, constant: Const, id: Word, out: &mut Vec<Word>) -> Result<(), WriteError> {
        let ty = self.pool.const_type(constant);
        let head = [self.syntax.type_word(ty), id];
        match self.pool.const_kind(constant) {
            _ if constant == Const::TRUE => begin(out, Code::ConstantTrue, head),
            _ if constant == Const::FALSE => begin(out, Code::ConstantFalse, head),
            ConstKind::Int(bits) | ConstKind::Float(bits) => {
                begin(out, Code::Constant, head.into_iter().chain(literal_words(&self.pool, ty, bits)))
            }
            ConstKind::Specializable { default, .. } => {
                self.spell_specializable(*self.defaults.get(&constant).unwrap_or(default), id, out)?
            }
            ConstKind::Zero => begin(out, Code::ConstantNull, head),
            ConstKind::Undef | ConstKind::Poison => begin(out, Code::Undef, head),
            ConstKind::Splat(_) | ConstKind::Composite(_) | ConstKind::Bytes(_) => {
                let is_specializable = self.is_specializable(constant);
                begin(out, if is_specializable { Code::SpecConstantComposite } else { Code::ConstantComposite }, head);
                for index in 0..self.pool.part_count(ty).unwrap_or(0) {
                    let part = self.pool.const_part(constant, index).ok_or_else(|| unspellable(constant))?;
                    out.push(self.const_word(part));
                }
            }
            kind => return Err(unspellable(kind)),
        }
        Ok(())
    }

    /// Children have lower ids, so one sweep serves all questions.
    fn is_specializable(&mut self, constant: Const) -> bool {
        let (found, seen) = &mut self.specializable;
        for next in (*seen..=constant.index()).map(Const::new) {
            let declared = self.syntax.const_ids.get(next).and_then(|&id| self.syntax.defs[id?].decl());
            let is_specializable = match declared {
                Some(_) if self.specialized.contains_key(&next) => false,
                Some(decl) => crate::spirv::grammar::is_specialization(self.syntax.decls[decl].code),
                None if matches!(self.pool.const_kind(next), ConstKind::Specializable { .. }) => true,
                None => self.pool.const_kind(next).children().iter().any(|&child| found.contains(child)),
            };
            if is_specializable {
                found.insert(next);
            }
        }
        *seen = (*seen).max(constant.index() + 1);
        found.contains(constant)
    }

    fn spell_variable(&self, global: Global, out: &mut Vec<Word>) {
        let data = self.pool.global(global);
        let class = Word::literal(self.pool.address_space(data.address_type).unwrap_or_default().0);
        begin(out, Code::Variable, [self.syntax.type_word(data.address_type), self.syntax.global_word(global), class]);
        out.extend(
            data.initializer.filter(|&value| !self.pool.is_undefined(value)).map(|value| self.const_word(value)),
        );
    }

    fn spell_site(&mut self, site: Site, out: &mut Vec<Word>) {
        let call = self.context.sites.calls[site];
        let model = self.syntax.text_at(call.model);
        let takes_ids =
            self.syntax.set(model[extended::SET].value()).is_some_and(|set| set.kind == SetKind::ShaderDebug);
        let line = (takes_ids && call.line.role == Role::Literal).then(|| self.pool.index(call.line.value()));
        let line = line.map_or(call.line, |line| self.const_word(line));
        let number = Word::literal(DebugCode::DebugInlinedAt as u32);
        begin(out, Code::ExtInst, [model[extended::TYPE], Word::of(Role::Site, site), model[extended::SET], number]);
        out.extend([line, call.scope].into_iter().chain(call.outer));
    }
}
