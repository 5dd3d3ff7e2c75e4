//! Addresses: zero offsets, comparisons, differences, and loads from constant memory.

use super::bytes::reinterpret;
use super::rules::{Answer, Answer::*, rules};
use crate::facts::follows;
use crate::facts::{Lens, Plain, View};
use kernmill_engine::{
    AddressSpace, Attributes, Block, CastOp, Const, ConstKind, Flags, Function, FunctionTraits, GlobalKind, InstData,
    IntPredicate, Linkage, Meaning, Op, Pool, Type, TypeKind, Value,
};

/// How many offsets are looked through.
const DEPTH: usize = 4;
/// In bytes.
const LARGEST_FOLDED: u64 = 512;

/// The constant that a load of that type gives, if the address is in memory that never changes.
pub fn fold_load(function: &mut Function, address: Value, ty: Type) -> Option<Value> {
    fold_load_at(function, address, 0, ty)
}

/// As `fold_load`, that many bytes past the address.
pub fn fold_load_at(function: &mut Function, address: Value, offset: u64, ty: Type) -> Option<Value> {
    let value = load(function, &Plain, address, offset, ty)?;
    super::fit(function, value, ty)
}

#[inline]
pub(super) fn load(function: &mut Function, view: &impl View, address: Value, past: u64, ty: Type) -> Option<Value> {
    let lens = Lens::new(function, view);
    let object = lens.object(address);
    let contents = constant_contents(lens.pool(), object.as_const()?)?;
    let place = lens.place(address);
    let offset = match lens.pool().const_kind(contents) {
        // Every place holds the same, and a load from elsewhere is undefined behaviour.
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison if !lens.pool().target().has_typed_memory => 0,
        // Where memory is untyped, the text spells out a constant at each of its uses.
        _ if !lens.pool().target().has_typed_memory && lens.pool().layout(ty)?.size() > LARGEST_FOLDED => return None,
        _ => past.checked_add_signed(place.offset).filter(|_| place.base == object)?,
    };
    reinterpret(&mut function.pool, contents, offset, ty).map(Value::from)
}

fn constant_contents(pool: &Pool, object: Const) -> Option<Const> {
    match *pool.const_kind(object) {
        ConstKind::Table(contents) => Some(contents),
        ConstKind::Global(global) => {
            let data = pool.global(global);
            let is_constant =
                data.kind == GlobalKind::Variable && data.facts.attributes.contains(Attributes::NOT_WRITTEN);
            data.initializer.filter(|_| is_constant && data.linkage.is_definitive())
        }
        _ => None,
    }
}

/// An address as a base and a constant number of bytes.
#[derive(Clone, Copy)]
struct Place {
    base: Value,
    offset: i64,
    /// Every step stays inside the base's object.
    is_in_bounds: bool,
}

/// The bytes that an `Offset` over `ty` adds with constant indices.
fn offset_by(pool: &Pool, mut ty: Type, indices: impl IntoIterator<Item = Value>) -> Option<i64> {
    let mut indices = indices.into_iter().map(|index| pool.as_int(index)?.to_i64());
    let scaled = |index: i64, stride: u64| index.checked_mul(stride.try_into().ok()?);
    let mut sum = scaled(indices.next().unwrap_or(Some(0))?, pool.layout(ty)?.stride)?;
    for index in indices {
        let index = index?;
        sum = sum.checked_add(match pool.type_kind(ty) {
            TypeKind::Struct { .. } => scaled(1, pool.part_offset(ty, index as u64)?)?,
            _ => scaled(index, pool.part_stride(ty)?)?,
        })?;
        ty = pool.part_type(ty, index as u64)?;
    }
    Some(sum)
}

impl<V: View> Lens<'_, V> {
    #[inline]
    pub(super) fn address(self, data: InstData, operands: &[Value]) -> Option<Answer> {
        let (&base, indices) = operands.split_first()?;
        if self.has_poison() && operands.iter().any(|&operand| self.is_poison(operand)) {
            return Some(Poison);
        }
        if !indices.iter().all(|index| index.is_const()) || self.function.type_of(base) != data.ty {
            return None;
        }
        if data.op == Op::AccessChain || self.pool().target().has_typed_memory {
            let goes_nowhere = data.op == Op::Offset && matches!(*indices, [index] if self.pool().is_zero(index));
            return (indices.is_empty() || goes_nowhere).then_some(Same(base));
        }
        if indices.iter().all(|&index| self.pool().is_zero(index)) {
            return Some(Same(base));
        }
        let (inner, offset, _) = (indices.len() == 1).then(|| self.constant_step(base))??;
        let own = offset_by(self.pool(), self.pool().payload(data.payload).ty?, indices.iter().copied())?;
        (own.checked_neg() == Some(offset)).then_some(Same(inner))
    }

    /// The address that an offset starts from.
    #[inline]
    fn origin(self, address: Value) -> Option<Value> {
        match self.function.definition(address) {
            Some((inst, Op::Offset | Op::AccessChain)) => Some(self.operand(inst, 0)),
            Some(_) => None,
            None => match self.pool().kind_of(address)? {
                ConstKind::Expression { op: Op::Offset, operands, .. } => operands.first().map(|&base| base.into()),
                _ => None,
            },
        }
    }

    #[inline]
    fn object(self, address: Value) -> Value {
        std::iter::successors(Some(address), |&address| self.origin(address)).take(DEPTH + 1).last().unwrap_or(address)
    }

    /// The base, the bytes and the flags of an offset by constants.
    fn constant_step(self, address: Value) -> Option<(Value, i64, Flags)> {
        let (base, pool) = (self.origin(address)?, self.pool());
        let Some(inst) = address.as_inst() else {
            let ConstKind::Expression { flags, payload, operands, .. } = pool.kind_of(address)? else { return None };
            let indices = operands[1..].iter().map(|&index| index.into());
            return Some((base, offset_by(pool, pool.payload(*payload).ty?, indices)?, *flags));
        };
        let indices = (1..self.function.operand_count(inst)).map(|index| self.operand(inst, index));
        let ty = self.function.indexed_type(inst)?;
        let offset = match self.function.op(inst) {
            Op::Offset => offset_by(pool, ty, indices)?,
            _ => offset_by(pool, ty, std::iter::once(Const::FALSE.into()).chain(indices))?,
        };
        Some((base, offset, if self.view.trusts_flags() { self.function.flags(inst) } else { Flags::empty() }))
    }

    /// Sums stay within 31 bits, so that none wraps at the width of an index.
    fn place(self, address: Value) -> Place {
        let mut place = Place { base: address, offset: 0, is_in_bounds: true };
        let is_wide = self.index_bits(address).is_some_and(|bits| bits >= 32);
        for _ in 0..if is_wide { DEPTH } else { 0 } {
            let Some((base, step, flags)) = self.constant_step(place.base) else { break };
            let Some(offset) = place.offset.checked_add(step).filter(|sum| sum.unsigned_abs() < 1 << 30) else { break };
            place = Place { base, offset, is_in_bounds: place.is_in_bounds && flags.contains(Flags::IN_BOUNDS) };
        }
        place
    }

    fn space(self, address: Value) -> Option<AddressSpace> {
        self.pool().address_space(self.function.type_of(address))
    }

    fn index_bits(self, address: Value) -> Option<u32> {
        Some(self.pool().target().layout.pointer(self.space(address)?).index_bits)
    }

    /// The difference of two addresses, as integers, that are constant offsets from one base.
    #[inline]
    pub(super) fn address_gap(self, x: Value, y: Value) -> Option<i64> {
        let (a, b) = (self.cast_source(x, CastOp::PointerToInt)?, self.cast_source(y, CastOp::PointerToInt)?);
        let is_narrow = self.width(x)? <= self.index_bits(a)? && !self.pool().target().has_typed_memory;
        let (a, b) = (self.place(a), self.place(b));
        (is_narrow && a.base == b.base).then_some(a.offset - b.offset)
    }

    pub(super) fn decide_pointers(self, predicate: IntPredicate, x: Value, y: Value) -> Option<bool> {
        if predicate.is_signed() || self.pool().target().has_typed_memory {
            return None;
        }
        if self.pool().is_zero(y) {
            return follows(if self.is_non_null(x) { IntPredicate::Ugt } else { IntPredicate::Uge }, predicate);
        }
        let (a, b) = (self.place(x), self.place(y));
        let fact = rules! {
            (a.base == b.base && a.offset == b.offset) => IntPredicate::Eq,
            (a.base == b.base && a.is_in_bounds && b.is_in_bounds && a.offset < b.offset) => IntPredicate::Ult,
            (a.base == b.base && a.is_in_bounds && b.is_in_bounds) => IntPredicate::Ugt,
            (a.base == b.base || self.are_apart(a, b)) => IntPredicate::Ne,
        }?;
        follows(fact, predicate)
    }

    /// Whether both are inside different objects, one of them a local. Two globals may have been merged into one.
    fn are_apart(self, a: Place, b: Place) -> bool {
        let is_inside = |place: Place| {
            self.object_size(place.base).is_some_and(|size| u64::try_from(place.offset).is_ok_and(|at| at < size))
        };
        !(a.base.is_const() && b.base.is_const()) && is_inside(a) && is_inside(b)
    }

    fn object_size(self, object: Value) -> Option<u64> {
        let ty = match self.function.definition(object) {
            Some((local, Op::Alloca)) if self.function.operand_count(local) == 0 => {
                // Only those of the entry block exist for as long as the function runs.
                (self.function.block_of(local) == Block::ENTRY).then(|| self.function.allocated_type(local))?
            }
            _ => {
                let data = self.pool().global(self.pool().as_global(object)?);
                (data.kind == GlobalKind::Variable && data.linkage.is_definitive()).then_some(data.ty)?
            }
        };
        Some(self.pool().layout(ty)?.size())
    }

    fn is_non_null(self, mut address: Value) -> bool {
        let null_is_invalid = self.space(address) == Some(AddressSpace::default())
            && !self.function.traits().contains(FunctionTraits::NULL_IS_VALID);
        for _ in 0..DEPTH {
            let is_in_bounds = match self.pool().kind_of(address) {
                Some(ConstKind::Expression { flags, .. }) => flags.contains(Flags::IN_BOUNDS),
                _ => self.promises(address, Flags::IN_BOUNDS),
            };
            match self.origin(address) {
                Some(base) if null_is_invalid && is_in_bounds => address = base,
                _ => break,
            }
        }
        let Some((inst, op)) = self.function.definition(address) else {
            if let Some(ConstKind::Expression { op: Op::Cast(CastOp::IntToPointer), operands, .. }) =
                self.pool().kind_of(address)
            {
                let bits = operands.first().and_then(|&bits| self.pool().as_int(bits));
                return null_is_invalid
                    && bits.zip(self.index_bits(address)).is_some_and(|(bits, width)| !bits.resize(width).is_zero());
            }
            let data = self.pool().as_global(address).map(|global| self.pool().global(global));
            let exists = |kind, linkage| kind != GlobalKind::Alias && !matches!(linkage, Linkage::Interposable { .. });
            return null_is_invalid && data.is_some_and(|data| exists(data.kind, data.linkage));
        };
        let is_declared = || {
            let facts = self.function.payload_data(inst).result;
            facts.attributes.contains(Attributes::NON_NULL) || (null_is_invalid && facts.dereferenceable > 0)
        };
        match op {
            Op::Alloca => null_is_invalid,
            Op::Param | Op::Call | Op::Invoke => is_declared(),
            Op::Load => self.view.trusts_flags() && self.function.has_note(inst, Meaning::NonNull),
            _ => false,
        }
    }
}
