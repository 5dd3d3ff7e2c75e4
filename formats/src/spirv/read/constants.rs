//! Constant declarations. Several may give one constant; the first plain one then stands for it.

use super::common::Operands;
use super::notes::is_redefined;
use super::{Reader, Refusal};
use crate::spirv::grammar::Code;
use crate::spirv::syntax::{Decl, Def, Keep};
use crate::spirv::word::InputId;
use kernmill_engine::{Const, ConstKind, Flags, Id, Int, Op, Payload, PayloadData, Type, TypeKind};
use smallvec::SmallVec;
use spirv::Decoration;

impl Reader<'_> {
    pub(super) fn declare_constant(&mut self, decl: Decl, id: InputId, words: &[u32]) -> Result<(), Refusal> {
        let (code, ty) = (self.syntax.decls[decl].code, self.syntax.ty(words[1])?);
        if matches!(self.pool.type_kind(ty), TypeKind::Void | TypeKind::Function { .. }) && code != Code::AsmINTEL {
            return Err("no constant can have this type".into());
        }
        let known = if self.is_continued(decl) { None } else { self.known_constant(code, ty, id, words)? };
        let constant = known.unwrap_or_else(|| self.opaque_constant(decl, ty, id));
        let kind = self.pool.const_kind(constant);
        let is_specializable = matches!(kind, ConstKind::Specializable { .. } | ConstKind::Expression { .. })
            || kind.children().iter().any(|&child| self.facts.specializable.contains(child));
        // Where a constant is required, such as for a struct's index, some spellings of a value will not do.
        let is_unusual = match code {
            Code::ConstantNull => *kind != ConstKind::Zero,
            Code::SpecConstantComposite | Code::SpecConstantCompositeReplicateEXT => true,
            _ => self.syntax.is_decorated(id),
        };
        if is_specializable {
            self.facts.specializable.insert(constant);
        }
        if self.syntax.decoration(id, Decoration::BuiltIn).is_some() {
            self.syntax.decls[decl].keep = Keep::Always;
        }
        if self.syntax.const_ids.get(constant).is_none_or(Option::is_none) && (is_specializable || !is_unusual) {
            self.register_constant(constant, id, decl);
        } else {
            self.syntax.defs[id] = Def::Repeat(constant, decl);
        }
        Ok(())
    }

    pub(super) fn register_constant(&mut self, constant: Const, id: InputId, decl: Decl) {
        self.syntax.const_ids.grow((constant.index() + 1).next_multiple_of(64), None);
        self.syntax.const_ids[constant] = Some(id);
        self.syntax.defs[id] = Def::Const(constant, decl);
    }

    /// `None` if the IR cannot tell its value.
    fn known_constant(&mut self, code: Code, ty: Type, id: InputId, words: &[u32]) -> Result<Option<Const>, Refusal> {
        use Code::*;
        let value = match code {
            Undef => Some(self.pool.undef(ty)),
            ConstantNull => Some(self.pool.zero(ty)),
            ConstantTrue | ConstantFalse | SpecConstantTrue | SpecConstantFalse if ty == Type::BOOL => {
                Some(Const::of_bool(matches!(code, ConstantTrue | SpecConstantTrue)))
            }
            ConstantTrue | ConstantFalse | SpecConstantTrue | SpecConstantFalse => {
                return Err("its type must be OpTypeBool".into());
            }
            Constant | SpecConstant => self.number(ty, &words[3..])?,
            ConstantComposite | SpecConstantComposite => self.composite(ty, &words[3..])?,
            ConstantCompositeReplicateEXT | SpecConstantCompositeReplicateEXT => {
                let element = self.syntax.constant(words[3])?;
                let is_vector =
                    self.pool.scalar_of(ty) != ty && self.pool.scalar_of(ty) == self.pool.const_type(element);
                is_vector.then(|| self.pool.splat(ty, element))
            }
            SpecConstantOp => self.expression(ty, id, words)?,
            _ => None,
        };
        Ok(match value {
            Some(default) if matches!(code, SpecConstant | SpecConstantTrue | SpecConstantFalse) => {
                let (index, id) = (id.index() as u32, self.syntax.decoration_value(id, Decoration::SpecId));
                Some(self.pool.intern_const(ty, ConstKind::Specializable { index, id, default }))
            }
            _ => value,
        })
    }

    fn number(&mut self, ty: Type, literal: &[u32]) -> Result<Option<Const>, Refusal> {
        let kind = match *self.pool.type_kind(ty) {
            TypeKind::Int { bits, .. } if bits > 1 => ConstKind::Int(literal_bits(bits, literal)?),
            TypeKind::Float(kind) => ConstKind::Float(literal_bits(kind.bits(), literal)?),
            TypeKind::Opaque { .. } => return Ok(None),
            _ => return Err("its type must be a number".into()),
        };
        Ok(Some(self.pool.intern_const(ty, kind)))
    }

    fn composite(&mut self, ty: Type, ids: &[u32]) -> Result<Option<Const>, Refusal> {
        let is_opaque = matches!(self.pool.type_kind(ty), TypeKind::Opaque { .. });
        if is_opaque {
            return Ok(None);
        }
        let mut parts = SmallVec::<[Const; 4]>::with_capacity(ids.len());
        for &id in ids {
            parts.push(self.syntax.constant(id)?);
        }
        let Some(count) = self.pool.part_count(ty) else {
            return if self.pool.is_aggregate(ty) { Ok(None) } else { Err("its type must be a composite".into()) };
        };
        let fits = |(index, &part): (u64, &Const)| self.pool.part_type(ty, index) == Some(self.pool.const_type(part));
        if count != parts.len() as u64 || !(0..).zip(&parts).all(fits) {
            return Err("its parts do not match its type".into());
        }
        Ok(Some(self.pool.composite(ty, &parts)))
    }

    fn expression(&mut self, ty: Type, id: InputId, words: &[u32]) -> Result<Option<Const>, Refusal> {
        let Some(opcode) = self.binary.grammar.opcode(words[3]) else { return Ok(None) };
        let mut operands = Operands::new(&self.syntax, &self.facts, &mut self.pool);
        // An operand may be a function, which is not known yet.
        let Ok(Some((op, flags))) = operands.common(opcode.code, ty, words, 4) else { return Ok(None) };
        if is_redefined(&self.syntax, id, op) {
            return Ok(None);
        }
        let operands = operands.values.iter().filter_map(|value| value.as_const()).collect();
        Ok(Some(self.pool.intern_const(ty, ConstKind::Expression { op, flags, payload: Payload::NONE, operands })))
    }

    /// A constant that equals no other.
    fn opaque_constant(&mut self, decl: Decl, ty: Type, id: InputId) -> Const {
        let named = self.syntax.words(decl)[3..].iter().filter_map(|word| word.as_input());
        let operands = named.filter_map(|id| self.syntax.defs[id].constant()).collect();
        let syntax = self.symbol_for(id);
        let payload = self.pool.intern_payload(PayloadData { syntax, ..PayloadData::default() });
        self.pool.intern_const(ty, ConstKind::Expression { op: Op::Opaque, flags: Flags::empty(), payload, operands })
    }
}

#[inline]
pub(super) fn literal_bits(width: u32, literal: &[u32]) -> Result<Int, Refusal> {
    match *literal {
        [low] if width <= 32 => Ok(Int::new(width, u64::from(low) & (u64::MAX >> (64 - width)))),
        [low, high] if width == 64 => Ok(Int::new(width, u64::from(high) << 32 | u64::from(low))),
        _ => Err("the literal does not have the width of its type".into()),
    }
}
