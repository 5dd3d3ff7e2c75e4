//! Types as flat lists of scalars.

use super::{Scalar, Stop, Val};
use kernmill_engine::{Pool, Type, TypeKind};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// The most parts, at all levels together, that a value may have.
const MAX_PARTS: u64 = 1 << 22;

#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub ty: Type,
    pub bits: u32,
    /// In bytes from the start of the whole. `None` for lanes that are packed into bits.
    pub offset: Option<u64>,
}

/// The width of a scalar type.
pub(super) fn scalar_bits(pool: &Pool, ty: Type) -> Option<u32> {
    match *pool.type_kind(ty) {
        TypeKind::Int { bits, .. } => Some(bits),
        TypeKind::Float(kind) => Some(kind.bits()),
        TypeKind::Pointer { .. } => pool.layout(ty).map(|layout| layout.bits as u32),
        _ => None,
    }
}

pub(super) fn leaves(pool: &Pool, ty: Type) -> Result<SmallVec<[Leaf; 4]>, Stop> {
    let mut leaves = SmallVec::new();
    let mut pending: SmallVec<[(Type, Option<u64>); 4]> = smallvec![(ty, Some(0))];
    let mut parts = 0u64;
    while let Some((ty, offset)) = pending.pop() {
        if let Some(bits) = scalar_bits(pool, ty) {
            leaves.push(Leaf { ty, bits, offset });
        } else if ty != Type::VOID {
            let count = pool.part_count(ty).ok_or(Stop::Unsupported("values of this type"))?;
            parts = parts.saturating_add(count);
            if parts > MAX_PARTS {
                return Err(Stop::Unsupported("values this large"));
            }
            let offset_of = |index| offset?.checked_add(pool.part_offset(ty, index)?);
            pending.extend((0..count).rev().filter_map(|index| Some((pool.part_type(ty, index)?, offset_of(index)))));
        }
    }
    Ok(leaves)
}

pub(super) fn filled(pool: &Pool, ty: Type, mut scalar: impl FnMut(Leaf) -> Scalar) -> Result<Val, Stop> {
    Ok(leaves(pool, ty)?.into_iter().map(&mut scalar).collect::<Val>().typed(ty))
}

/// Which scalars of a composite make up the part that the indices lead to.
pub(super) fn part_range(pool: &Pool, composite: Type, indices: &[Val]) -> Result<Range<usize>, Stop> {
    let count = |ty| leaves(pool, ty).map(|leaves| leaves.len());
    let (mut ty, mut start) = (composite, 0);
    for index in indices {
        let index = index.decisive_int()?.to_u64().filter(|&index| pool.part_count(ty).is_some_and(|n| index < n));
        let (index, part) =
            index.and_then(|i| Some((i as usize, pool.part_type(ty, i)?))).ok_or(Stop::Unsupported("this index"))?;
        start += match pool.type_kind(ty) {
            TypeKind::Struct { fields, .. } => fields[..index].iter().map(|&f| count(f)).sum::<Result<usize, _>>()?,
            _ => index * count(part)?,
        };
        ty = part;
    }
    Ok(start..start + count(ty)?)
}
