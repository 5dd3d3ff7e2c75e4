//! Memory: separate objects of bytes, each byte with the step that last wrote it.

use super::shape::{Leaf, leaves};
use super::value::{Bits, low_word};
use super::{Object, Pointer, Scalar, Stop, Val};
use kernmill_engine::{Column, Global, Id, Int, Pool, Type};
use std::ops::Range;

pub(super) const BUFFER: Object = Object::at(0);
const MAX_OBJECT_BYTES: u64 = 1 << 24;

/// The globals follow the buffer.
pub(super) fn object_of(global: Global) -> Object {
    Object::new(global.index() + 1)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Byte {
    /// A bit that is set in `undefined` is clear in `ones`.
    Data {
        ones: u8,
        undefined: u8,
    },
    /// One byte of a pointer, counted from its least significant.
    Pointer(Pointer, u8),
    Poison,
}

impl Byte {
    pub(super) const UNDEF: Self = Self::Data { ones: 0, undefined: u8::MAX };

    pub fn new(ones: u8) -> Self {
        Self::Data { ones, undefined: 0 }
    }

    pub fn known(self) -> Option<u8> {
        match self {
            Self::Data { ones, undefined: 0 } => Some(ones),
            _ => None,
        }
    }

    pub fn is_defined(self) -> bool {
        matches!(self, Self::Data { undefined: 0, .. } | Self::Pointer(..))
    }

    pub fn refines(&self, original: &Self) -> bool {
        match (*self, *original) {
            (_, Self::Poison) | (Self::Pointer(..), Self::UNDEF) => true,
            (Self::Data { ones, undefined }, Self::Data { ones: old, undefined: free }) => {
                ((ones ^ old) | undefined) & !free == 0
            }
            (Self::Pointer(new, at), Self::Pointer(old, old_at)) => new.resembles(old) && at == old_at,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Writable,
    ReadOnly,
    /// Between the end of its lifetime and the next start, when it reads as poison.
    Ended,
    Freed,
}

pub(super) struct Allocation {
    pub bytes: Vec<Byte>,
    /// Zero for a byte that no instruction wrote.
    written_at: Vec<u64>,
    pub state: State,
}

#[derive(Default)]
pub(super) struct Memory {
    pub objects: Column<Object, Allocation>,
}

pub(super) fn undefined_bytes(size: u64) -> Result<Vec<Byte>, Stop> {
    if size > MAX_OBJECT_BYTES {
        Err(Stop::Unsupported("objects this large"))
    } else {
        Ok(vec![Byte::UNDEF; size as usize])
    }
}

impl Memory {
    pub fn allocate(&mut self, bytes: Vec<Byte>, state: State) -> Object {
        self.objects.push(Allocation { written_at: vec![0; bytes.len()], bytes, state })
    }

    /// Gives an object its size and first contents.
    pub fn fill(&mut self, object: Object, bytes: Vec<Byte>) {
        self.objects[object].written_at = vec![0; bytes.len()];
        self.objects[object].bytes = bytes;
    }

    pub fn free(&mut self, object: Object) {
        self.objects[object] = Allocation { bytes: Vec::new(), written_at: Vec::new(), state: State::Freed };
    }

    pub fn size(&self, object: Object) -> u64 {
        self.objects.get(object).map_or(0, |allocation| allocation.bytes.len() as u64)
    }

    fn locate(&self, at: Pointer, size: u64) -> Result<(Object, Range<usize>), Stop> {
        match (at.object, at.offset.checked_add(size)) {
            (Some(object), Some(end)) if end <= self.size(object) && object.index() < self.objects.len() => {
                Ok((object, at.offset as usize..end as usize))
            }
            _ => Err(Stop::Undefined("an access outside a live object")),
        }
    }

    /// The bytes, and the step that wrote each.
    pub fn read(&self, at: Pointer, size: u64) -> Result<(&[Byte], &[u64]), Stop> {
        let (object, range) = self.locate(at, size)?;
        Ok((&self.objects[object].bytes[range.clone()], &self.objects[object].written_at[range]))
    }

    pub fn write(&mut self, at: Pointer, bytes: &[Byte], step: u64) -> Result<(), Stop> {
        let (object, range) = self.locate(at, bytes.len() as u64)?;
        let allocation = &mut self.objects[object];
        if allocation.state != State::Writable {
            return Err(Stop::Undefined("a write to memory that is constant or whose lifetime has ended"));
        }
        allocation.bytes[range.clone()].copy_from_slice(bytes);
        allocation.written_at[range].fill(step);
        Ok(())
    }

    /// Starts or ends an object's lifetime, either of which loses its contents.
    pub fn set_alive(&mut self, object: Object, is_alive: bool, step: u64) {
        if let Some(allocation) = self.objects.get_mut(object).filter(|known| known.state != State::Freed) {
            allocation.bytes.fill(if is_alive { Byte::UNDEF } else { Byte::Poison });
            allocation.written_at.fill(step);
            allocation.state = if is_alive { State::Writable } else { State::Ended };
        }
    }
}

pub(super) fn size_of_type(pool: &Pool, ty: Type) -> Result<u64, Stop> {
    pool.layout(ty).map(|layout| layout.size()).ok_or(Stop::Unsupported("memory of unknown size"))
}

/// Where each byte of a scalar lies, from the least significant.
fn byte_places(pool: &Pool, leaf: Leaf) -> Result<impl Iterator<Item = (u32, usize)> + Clone, Stop> {
    let start = leaf.offset.ok_or(Stop::Unsupported("lanes that are packed into bits"))? as usize;
    let (count, is_big_endian) = (leaf.bits.div_ceil(8), pool.target().layout.is_big_endian);
    Ok((0..count).map(move |byte| (byte, start + if is_big_endian { count - 1 - byte } else { byte } as usize)))
}

/// Padding is undefined.
pub(super) fn encode(pool: &Pool, ty: Type, value: &Val) -> Result<Vec<Byte>, Stop> {
    let mut bytes = undefined_bytes(size_of_type(pool, ty)?)?;
    for (leaf, scalar) in leaves(pool, ty)?.into_iter().zip(value.scalars()) {
        let bits = scalar.bits(leaf.bits);
        for (byte, place) in byte_places(pool, leaf)? {
            let cut = |bits: &Int| low_word(&bits.lshr(byte * 8)) as u8;
            bytes[place] = match (scalar, &bits) {
                (&Scalar::Pointer(pointer), _) if pointer.object.is_some() => Byte::Pointer(pointer, byte as u8),
                (_, Some(bits)) => Byte::Data { ones: cut(&bits.ones), undefined: cut(&bits.undefined) },
                (_, None) => Byte::Poison,
            };
        }
    }
    Ok(bytes)
}

pub(super) fn decode(pool: &Pool, ty: Type, bytes: &[Byte]) -> Result<Val, Stop> {
    leaves(pool, ty)?.into_iter().map(|leaf| decode_scalar(pool, leaf, bytes)).collect()
}

fn decode_scalar(pool: &Pool, leaf: Leaf, bytes: &[Byte]) -> Result<Scalar, Stop> {
    let own = byte_places(pool, leaf)?.map(|(byte, place)| (byte, bytes[place]));
    if let Some((_, Byte::Pointer(pointer, _))) = own.clone().next()
        && pool.address_space(leaf.ty).is_some()
        && own.clone().all(|(index, byte)| byte == Byte::Pointer(pointer, index as u8))
    {
        return Ok(Scalar::Pointer(pointer));
    }
    let mut bits = Bits::known(Int::zero(leaf.bits));
    for (index, byte) in own {
        let (ones, undefined) = match byte {
            Byte::Data { ones, undefined } => (ones, undefined),
            Byte::Pointer(pointer, at) => (pointer.address().unbounded_shr(u32::from(at) * 8) as u8, 0),
            Byte::Poison => return Ok(Scalar::Poison),
        };
        let placed = |byte: u8| Int::new(leaf.bits, byte.into()).shl(index * 8);
        bits = Bits { ones: bits.ones.or(&placed(ones)), undefined: bits.undefined.or(&placed(undefined)) };
    }
    Ok(bits.into_type(pool, leaf.ty))
}
