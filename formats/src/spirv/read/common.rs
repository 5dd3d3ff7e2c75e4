//! The operations that the IR has opcodes for, as instructions and as constant expressions.
//!
//! An operation that is valid but that the IR's opcode does not cover, such as a sum of cooperative matrices, is left
//! to be opaque. One whose types are simply wrong keeps its opcode, so that the verifier names it.

use super::{Facts, Refusal};
use crate::spirv::grammar::{Code, TOO_LONG, TOO_SHORT};
use crate::spirv::opcodes::{float_predicate, logical_op, plain_op};
use crate::spirv::syntax::{Def, Syntax};
use crate::spirv::word::InputId;
use kernmill_engine::{CastOp, Const, Flags, Id, Inst, Intrinsic, Op, Pool, Type, TypeKind, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// The operands of the instruction at hand.
pub(super) struct Operands<'a> {
    pub syntax: &'a Syntax,
    pub facts: &'a Facts,
    pub pool: &'a mut Pool,
    /// The instructions of the function at hand.
    pub insts: Range<usize>,
    pub values: Vec<Value>,
    /// The positions of the words that named a `Def::Repeat`.
    pub repeats: Vec<(u32, InputId)>,
    small_indices: [Option<Const>; 16],
}

impl<'a> Operands<'a> {
    pub fn new(syntax: &'a Syntax, facts: &'a Facts, pool: &'a mut Pool) -> Self {
        Self { syntax, facts, pool, insts: 0..0, values: Vec::new(), repeats: Vec::new(), small_indices: [None; 16] }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.repeats.clear();
    }

    /// Adds the value that a word names.
    #[inline(always)]
    pub fn take(&mut self, words: &[u32], position: usize) -> Result<(), Refusal> {
        let id = *words.get(position).ok_or(TOO_SHORT)?;
        let value = match self.syntax.def(id) {
            Def::Inst(index, _) if self.insts.contains(&(index as usize)) => {
                Inst::new(index as usize - self.insts.start).into()
            }
            Def::Const(constant, _) => constant.into(),
            Def::Repeat(constant, _) => {
                self.repeats.push((position as u32, InputId::at(id)));
                constant.into()
            }
            _ => return Err(self.syntax.is_not(id, "a value of this function or of the module")),
        };
        self.values.push(value);
        Ok(())
    }

    #[inline]
    pub fn take_from(&mut self, words: &[u32], first: usize) -> Result<(), Refusal> {
        (first..words.len()).try_for_each(|position| self.take(words, position))
    }

    /// The type of the value that an id names, or void if it names none.
    #[inline]
    pub fn type_of(&self, id: u32) -> Type {
        match self.syntax.def(id) {
            Def::Inst(_, ty) => ty,
            def => def.constant().map_or(Type::VOID, |constant| self.pool.const_type(constant)),
        }
    }

    #[inline]
    pub fn index(&mut self, index: u32) -> Const {
        match self.small_indices.get_mut(index as usize) {
            Some(known) => *known.get_or_insert_with(|| self.pool.index(index)),
            None => self.pool.index(index),
        }
    }

    /// Takes the operands from word `first` on, unless the IR has no opcode for the operation.
    #[inline]
    pub fn common(
        &mut self,
        code: Code,
        ty: Type,
        words: &[u32],
        first: usize,
    ) -> Result<Option<(Op, Flags)>, Refusal> {
        let op = match code {
            Code::CompositeExtract => return self.part(Op::Extract, words, first, 1),
            Code::CompositeInsert => return self.part(Op::Insert, words, first, 2),
            Code::VectorShuffle => return self.shuffle(ty, words, first),
            Code::InBoundsAccessChain => Some(Op::AccessChain),
            _ => plain_op(code).or_else(|| logical_op(code)).or_else(|| float_predicate(code as u32).map(Op::FCmp)),
        };
        let Some(op) = op else { return Ok(None) };
        let operands = &words[first..];
        match operand_count(op) {
            Some(count) if operands.len() > count => return Err(TOO_LONG.into()),
            Some(count) if operands.len() < count => return Err(TOO_SHORT.into()),
            _ => {}
        }
        self.take_from(words, first)?;
        if self.facts.has_opaque_numbers && self.meets_opaque_number(op, ty, operands) {
            return Ok(None);
        }
        Ok(match op {
            Op::Cast(cast) => self.cast(cast, self.type_of(operands[0]), ty),
            Op::AccessChain if code == Code::InBoundsAccessChain => Some((op, Flags::IN_BOUNDS)),
            Op::Intrinsic(Intrinsic::CountOnes) if self.bits(self.type_of(operands[0])) != self.bits(ty) => None,
            _ => Some((op, Flags::empty())),
        })
    }

    fn is_opaque(&self, ty: Type) -> bool {
        matches!(self.pool.type_kind(ty), TypeKind::Opaque { .. })
    }

    fn meets_opaque_number(&self, op: Op, ty: Type, operands: &[u32]) -> bool {
        match op {
            Op::Copy => false,
            Op::Construct => self.is_opaque(ty),
            Op::AccessChain => {
                let indices = self.values.iter().skip(1).map(|&index| self.pool.as_u64(index).unwrap_or(0));
                let pointee = operands.first().and_then(|&base| self.pool.pointee(self.type_of(base)));
                pointee.is_some_and(|pointee| self.enters_opaque(pointee, indices))
            }
            _ => self.is_opaque(ty) || operands.iter().any(|&id| self.is_opaque(self.type_of(id))),
        }
    }

    fn enters_opaque(&self, mut ty: Type, indices: impl Iterator<Item = u64>) -> bool {
        for index in indices {
            match self.pool.part_type(ty, index) {
                Some(part) => ty = part,
                None => return self.is_opaque(ty),
            }
        }
        false
    }

    fn bits(&self, ty: Type) -> Option<u32> {
        let scalar = self.pool.scalar_of(ty);
        self.pool.int_width(scalar).or_else(|| self.pool.float_kind(scalar).map(|kind| kind.bits()))
    }

    fn cast(&self, cast: CastOp, from: Type, to: Type) -> Option<(Op, Flags)> {
        let (from, to) = (self.bits(from), self.bits(to));
        let (cast, flags) = match cast {
            CastOp::ZExt | CastOp::SExt if from == to => return None,
            CastOp::ZExt if from > to => (CastOp::Trunc, Flags::empty()),
            CastOp::SExt if from > to => (CastOp::Trunc, Flags::SPELLED_SIGNED),
            CastOp::FExt if from > to => (CastOp::FTrunc, Flags::empty()),
            // Offsets are notional, so they must not be compared between two views of one pointer.
            CastOp::Bitcast if from.is_none() || to.is_none() => return None,
            _ => (cast, Flags::empty()),
        };
        Some((Op::Cast(cast), flags))
    }

    /// An extraction or insertion, which has `count` values before its indices. The composite is the last of them.
    fn part(&mut self, op: Op, words: &[u32], first: usize, count: usize) -> Result<Option<(Op, Flags)>, Refusal> {
        (first..first + count).rev().try_for_each(|position| self.take(words, position))?;
        let indices = &words[first + count..];
        let composite = || self.type_of(words[first + count - 1]);
        let wide_indices = indices.iter().map(|&index| index.into());
        if indices.is_empty() || (self.facts.has_opaque_numbers && self.enters_opaque(composite(), wide_indices)) {
            return Ok(None);
        }
        for &index in indices {
            let index = self.index(index);
            self.values.push(index.into());
        }
        Ok(Some((op, Flags::empty())))
    }

    fn shuffle(&mut self, ty: Type, words: &[u32], first: usize) -> Result<Option<(Op, Flags)>, Refusal> {
        (first..first + 2).try_for_each(|position| self.take(words, position))?;
        if self.facts.has_opaque_numbers && self.meets_opaque_number(Op::Shuffle, ty, &words[first..first + 2]) {
            return Ok(None);
        }
        let lanes = &words[first + 2..];
        if lanes.is_empty() {
            return Err(TOO_SHORT.into());
        }
        let lane = |&lane: &u32| if lane == u32::MAX { self.pool.undef(Type::I32) } else { self.index(lane) };
        let lanes: SmallVec<[Const; 4]> = lanes.iter().map(lane).collect();
        let mask_type = self.pool.vector_type(Type::I32, lanes.len() as u32);
        self.values.push(self.pool.composite(mask_type, &lanes).into());
        Ok(Some((Op::Shuffle, Flags::empty())))
    }
}

#[inline]
fn operand_count(op: Op) -> Option<usize> {
    match op {
        Op::Copy | Op::Unary(_) | Op::Cast(_) => Some(1),
        Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::ExtractElement => Some(2),
        Op::Select | Op::InsertElement => Some(3),
        Op::Intrinsic(intrinsic) => Some(intrinsic.arity()),
        _ => None,
    }
}
