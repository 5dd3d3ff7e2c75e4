//! Cutting what a load reads out of a stored value of another type.

use kernmill_engine::{BinaryOp, CastOp, Function, Inst, InstData, Meaning, Op, Place, Pool, Type, TypeKind, Value};
use smallvec::SmallVec;

/// How deep a composite is looked into.
const MOST_INDICES: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Piece {
    /// Low bits of an integer that are shifted out first.
    shift: u64,
    op: Op,
    indices: SmallVec<[u32; 4]>,
    ty: Type,
}

impl Piece {
    /// How to get the value of type `ty` that lies at that offset in one of type `whole`.
    pub fn find(pool: &Pool, whole: Type, offset: u64, ty: Type) -> Option<Self> {
        if !pool.type_traits(whole).is_empty() {
            return None;
        }
        let is_typed = pool.target().has_typed_memory;
        Self::part(pool, whole, offset, ty).or_else(|| Self::bits(pool, whole, offset, ty).filter(|_| !is_typed))
    }

    fn part(pool: &Pool, whole: Type, mut offset: u64, ty: Type) -> Option<Self> {
        let (mut part, mut indices, mut op) = (whole, SmallVec::new(), Op::Extract);
        while offset > 0 || part != ty {
            let index = match pool.type_kind(part) {
                TypeKind::Struct { .. } => {
                    pool.field_offsets(part).partition_point(|&start| start <= offset).checked_sub(1)? as u64
                }
                _ => offset.checked_div(pool.part_stride(part)?)?,
            };
            // Where memory is untyped, only vectors have elements and only aggregates have parts.
            if !pool.is_aggregate(part) && !pool.target().has_typed_memory {
                op = indices.is_empty().then_some(Op::ExtractElement)?;
            }
            if index >= pool.part_count(part)? || indices.len() == MOST_INDICES {
                return None;
            }
            offset -= pool.part_offset(part, index)?;
            part = pool.part_type(part, index)?;
            indices.push(index.try_into().ok()?);
        }
        Some(Self { shift: 0, op, indices, ty })
    }

    fn bits(pool: &Pool, whole: Type, offset: u64, ty: Type) -> Option<Self> {
        let bits_of = |ty: Type| {
            let scalar = pool.scalar_of(ty);
            let lane = pool.int_width(scalar).or(pool.float_kind(scalar).map(|kind| kind.bits()))?;
            pool.layout(ty).filter(|_| lane % 8 == 0).map(|layout| layout.bits)
        };
        let above = bits_of(whole)?.checked_sub(offset.checked_mul(8)? + bits_of(ty)?)?;
        let op = match (offset, above) {
            (0, 0) => CastOp::Bitcast,
            _ => pool.int_width(whole).and(pool.int_width(ty)).map(|_| CastOp::Trunc)?,
        };
        let shift = if pool.target().layout.is_big_endian { above } else { offset * 8 };
        Some(Self { shift, op: Op::Cast(op), indices: SmallVec::new(), ty })
    }

    /// The one operation on `whole` that gives the piece, if one does. Its operands are left in `operands`.
    pub fn as_one_operation(
        &self,
        function: &mut Function,
        whole: Value,
        operands: &mut Vec<Value>,
    ) -> Option<InstData> {
        (self.shift == 0).then(|| self.last_operation(function, whole, operands))
    }

    fn last_operation(&self, function: &mut Function, whole: Value, operands: &mut Vec<Value>) -> InstData {
        operands.clear();
        operands.push(whole);
        operands.extend(self.indices.iter().map(|&index| Value::from(function.pool.index(index))));
        InstData::new(self.op, self.ty)
    }

    /// Turns the load into this piece of `whole`.
    pub fn rewrite(&self, function: &mut Function, load: Inst, mut whole: Value) {
        let (location, mut operands) = (function.location(load), Vec::new());
        if self.shift > 0 {
            let ty = function.type_of(whole);
            let amount = function.pool.int(ty, self.shift as i64).into();
            let shift = InstData::new(Op::Binary(BinaryOp::LShr), ty).located(location);
            whole = function.insert(Place::Before(load), shift, &[whole, amount]).into();
        }
        let notes = function.pool.retain_notes(function.notes(load), |meaning| meaning == Meaning::Relaxed);
        let data = InstData { notes, location, ..self.last_operation(function, whole, &mut operands) };
        function.rewrite(load, data, &operands);
    }
}
