//! Reading and writing some bytes of a value as another type, as memory would.

use super::editor::Editor;
use crate::facts::is_never_poison;
use kernmill_engine::{BinaryOp, CastOp, Inst, Int, Op, Pool, Type, TypeKind, Value};

/// The integer type with the bits of a scalar or vector that may be turned into one and back.
pub(super) fn as_bits_type(pool: &mut Pool, ty: Type) -> Option<Type> {
    let bits = pool.layout(ty)?.bits;
    let is_plain = match *pool.type_kind(ty) {
        TypeKind::Int { .. } | TypeKind::Float(_) => true,
        TypeKind::Pointer { space, .. } => !pool.target().layout.non_integral_spaces.contains(&space),
        TypeKind::Vector { element, .. } => pool.address_space(element).is_none() && pool.part_stride(ty).is_some(),
        _ => false,
    };
    is_plain.then(|| u32::try_from(bits).ok()).flatten().map(|bits| pool.int_type(bits))
}

/// Whether a `part` at that offset is exactly one lane of `vector`.
pub(super) fn is_lane_of(pool: &Pool, vector: Type, offset: u64, part: Type) -> bool {
    let stride = pool.part_stride(vector).filter(|_| pool.scalar_of(vector) != vector);
    stride.is_some_and(|stride| {
        offset.is_multiple_of(stride) && pool.layout(part).is_some_and(|part| part.bits == stride * 8)
    })
}

/// Adds instructions before `at`.
pub(super) struct Converter<'a, 'b> {
    pub editor: &'a mut Editor<'b>,
    pub at: Inst,
}

impl Converter<'_, '_> {
    fn pool(&mut self) -> &mut Pool {
        &mut self.editor.function.pool
    }

    fn type_of(&self, value: Value) -> Type {
        self.editor.function.type_of(value)
    }

    fn size_of(&self, ty: Type) -> u64 {
        self.editor.function.pool.layout(ty).map_or(0, |layout| layout.size())
    }

    fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.editor.compute(self.at, Op::Cast(op), ty, &[value]) }
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Int) -> Value {
        let ty = self.type_of(left);
        let right = self.pool().wide_int(ty, right).into();
        self.editor.compute(self.at, Op::Binary(op), ty, &[left, right])
    }

    fn resize(&mut self, value: Value, ty: Type) -> Value {
        let pool = &self.editor.function.pool;
        let grows = pool.int_width(self.type_of(value)) < pool.int_width(ty);
        self.cast(if grows { CastOp::ZExt } else { CastOp::Trunc }, value, ty)
    }

    /// The value as another type that touches the same bytes.
    pub fn convert(&mut self, value: Value, ty: Type) -> Value {
        let from = self.type_of(value);
        let (Some(from_bits), Some(to_bits)) = (as_bits_type(self.pool(), from), as_bits_type(self.pool(), ty)) else {
            return value;
        };
        let [from_pointer, to_pointer] = [from, ty].map(|ty| self.pool().address_space(ty).is_some());
        if from == ty || (from_bits == to_bits && !from_pointer && !to_pointer) {
            return self.cast(CastOp::Bitcast, value, ty);
        }
        let bits = self.cast(if from_pointer { CastOp::PointerToInt } else { CastOp::Bitcast }, value, from_bits);
        let bits = self.resize(bits, to_bits);
        self.cast(if to_pointer { CastOp::IntToPointer } else { CastOp::Bitcast }, bits, ty)
    }

    /// The lane of `whole` that starts at the offset, with its type, if `whole` is a vector.
    fn lane(&mut self, whole: Type, offset: u64) -> Option<(Value, Type)> {
        let (element, stride) = (self.pool().scalar_of(whole), self.pool().part_stride(whole)?);
        Some((self.editor.index(offset / stride), element))
    }

    /// The width of the integer `whole`, and how far up in it a part lies.
    fn shift(&mut self, whole: Type, offset: u64, part: Type) -> (u32, u32) {
        let (size, is_big_endian) = (self.size_of(whole), self.pool().target().layout.is_big_endian);
        let below = if is_big_endian { size - self.size_of(part) - offset } else { offset };
        (size as u32 * 8, below as u32 * 8)
    }

    /// What a load of `ty` at the offset gives. Unless it takes all of `whole`, that is an integer or it takes one lane.
    pub fn read(&mut self, whole: Value, offset: u64, ty: Type) -> Value {
        let whole_type = self.type_of(whole);
        let part = if self.size_of(ty) == self.size_of(whole_type) {
            whole
        } else if let Some((lane, element)) = self.lane(whole_type, offset) {
            self.editor.compute(self.at, Op::ExtractElement, element, &[whole, lane])
        } else {
            let (width, shift) = self.shift(whole_type, offset, ty);
            self.binary(BinaryOp::LShr, whole, Int::new(width, shift.into()))
        };
        self.convert(part, ty)
    }

    /// What a value of type `whole` is after a store at the offset. `old` is asked for only if some of it is left.
    pub fn write(&mut self, whole: Type, offset: u64, value: Value, old: impl FnOnce(&mut Self) -> Value) -> Value {
        let ty = self.type_of(value);
        if self.size_of(ty) == self.size_of(whole) {
            return self.convert(value, whole);
        }
        let old = old(self);
        if let Some((lane, element)) = self.lane(whole, offset) {
            let value = self.convert(value, element);
            return self.editor.compute(self.at, Op::InsertElement, whole, &[old, value, lane]);
        }
        // In memory, poison in some bytes does not spoil the others.
        let (old, value) = (self.frozen(old), self.frozen(value));
        let (width, shift) = self.shift(whole, offset, ty);
        let mask = Int::all_ones(self.size_of(ty) as u32 * 8).resize(width).shl(shift);
        let widened = self.convert(value, whole);
        let placed = self.binary(BinaryOp::Shl, widened, Int::new(width, shift.into()));
        let kept = self.binary(BinaryOp::And, old, mask.not());
        self.editor.compute(self.at, Op::Binary(BinaryOp::Or), whole, &[kept, placed])
    }

    fn frozen(&mut self, value: Value) -> Value {
        let is_safe = is_never_poison(self.editor.function, value);
        if is_safe { value } else { self.editor.compute(self.at, Op::Freeze, self.type_of(value), &[value]) }
    }

    /// An integer of `size` bytes that are all `byte`.
    pub fn repeated(&mut self, byte: Value, size: u64) -> Value {
        let width = size as u32 * 8;
        let ty = self.pool().int_type(width);
        let ones = Int::all_ones(width).udiv(&Int::new(width, 0xff)).expect("the divisor is not zero");
        let widened = self.resize(byte, ty);
        self.binary(BinaryOp::Mul, widened, ones)
    }
}
