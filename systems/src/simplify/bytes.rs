//! Constants as the bytes that memory holds. Padding and undefined parts read as zero, which refines them.

use kernmill_engine::{Const, ConstKind, Int, Pool, Type, TypeKind};
use smallvec::SmallVec;

/// The most bytes that are taken apart and put together again.
const MOST_BYTES: u64 = 128;

/// How deep a constant is looked into.
const DEPTH: usize = 32;

/// What a load of `ty` gives at that offset in memory that holds the constant, if it lies inside and is known.
pub fn reinterpret(pool: &mut Pool, constant: Const, offset: u64, ty: Type) -> Option<Const> {
    let size = pool.layout(ty)?.size();
    let (mut part, mut offset) = (constant, offset);
    if offset.checked_add(size)? > pool.layout(pool.const_type(constant))?.size() {
        return None;
    }
    for _ in 0..DEPTH {
        if offset == 0 && pool.const_type(part) == ty {
            return Some(part);
        }
        match part_holding(pool, part, offset, size) {
            Some(inner) => (part, offset) = inner,
            None => break,
        }
    }
    if pool.target().has_typed_memory { None } else { from_bytes(pool, part, offset, ty) }
}

/// The one part that holds all those bytes, and their offset in it.
fn part_holding(pool: &mut Pool, constant: Const, offset: u64, size: u64) -> Option<(Const, u64)> {
    let ty = pool.const_type(constant);
    let index = match pool.type_kind(ty) {
        TypeKind::Struct { .. } => {
            pool.field_offsets(ty).partition_point(|&start| start <= offset).checked_sub(1)? as u64
        }
        _ => offset.checked_div(pool.part_stride(ty)?)?,
    };
    let inner = offset - pool.part_offset(ty, index)?;
    let fits = inner + size <= pool.layout(pool.part_type(ty, index)?)?.size();
    Some((fits.then(|| pool.const_part(constant, index))??, inner))
}

/// A number, a vector of numbers or a null pointer, made of the constant's bytes from that offset on.
pub(super) fn from_bytes(pool: &mut Pool, constant: Const, offset: u64, ty: Type) -> Option<Const> {
    let scalar = pool.scalar_of(ty);
    let is_plain =
        matches!(pool.type_kind(scalar), TypeKind::Int { .. } | TypeKind::Float(_) | TypeKind::Pointer { .. });
    match pool.const_kind(constant) {
        ConstKind::Zero if is_plain || pool.is_aggregate(ty) => return Some(pool.zero(ty)),
        ConstKind::Undef => return Some(pool.undef(ty)),
        ConstKind::Poison => return Some(pool.poison(ty)),
        _ => {}
    }
    let size = pool.layout(ty).map(|layout| layout.size()).filter(|&size| is_plain && size <= MOST_BYTES)?;
    let bytes: SmallVec<[u8; 16]> = (0..size).map(|at| byte_at(pool, constant, offset + at)).collect::<Option<_>>()?;
    let lane_bits = pool.layout(scalar).map(|layout| layout.bits).filter(|bits| bits % 8 == 0 && *bits > 0)?;
    let lanes: SmallVec<[Const; 4]> =
        bytes.chunks(lane_bits as usize / 8).map(|bytes| scalar_from(pool, scalar, bytes)).collect::<Option<_>>()?;
    if scalar == ty { lanes.first().copied() } else { Some(pool.composite(ty, &lanes)) }
}

fn scalar_from(pool: &mut Pool, ty: Type, bytes: &[u8]) -> Option<Const> {
    let width = bytes.len() as u32 * 8;
    let append = |bits: Int, &byte: &u8| bits.shl(8).or(&Int::new(width, byte.into()));
    let bits = match pool.target().layout.is_big_endian {
        true => bytes.iter().fold(Int::zero(width), append),
        false => bytes.iter().rfold(Int::zero(width), append),
    };
    match *pool.type_kind(ty) {
        TypeKind::Int { bits: own, .. } if own == width => Some(pool.wide_int(ty, bits)),
        TypeKind::Float(_) if width <= 64 => Some(pool.intern_const(ty, ConstKind::Float(bits))),
        TypeKind::Pointer { .. } if bits.is_zero() && !pool.target().has_typed_memory => Some(pool.zero(ty)),
        _ => None,
    }
}

fn byte_at(pool: &mut Pool, mut constant: Const, mut offset: u64) -> Option<u8> {
    for _ in 0..DEPTH {
        let bits = match pool.const_kind(constant) {
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => return Some(0),
            ConstKind::Bytes(bytes) => return bytes.get(usize::try_from(offset).ok()?).copied(),
            ConstKind::Int(bits) if bits.width() % 8 == 0 => bits,
            ConstKind::Float(bits) if bits.width() <= 64 => bits,
            ConstKind::Composite(_) | ConstKind::Splat(_) => {
                let is_struct = matches!(pool.type_kind(pool.const_type(constant)), TypeKind::Struct { .. });
                match part_holding(pool, constant, offset, 1) {
                    Some(inner) => (constant, offset) = inner,
                    None => return is_struct.then_some(0),
                }
                continue;
            }
            _ => return None,
        };
        let from_end = u64::from(bits.width() / 8).checked_sub(offset + 1)?;
        let position = if pool.target().layout.is_big_endian { from_end } else { offset };
        return bits.lshr(position as u32 * 8).resize(8).to_u64().map(|byte| byte as u8);
    }
    None
}
