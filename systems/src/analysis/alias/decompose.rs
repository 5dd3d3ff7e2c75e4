//! Taking pointers apart.
//!
//! A base is a frame plus variable terms, and a frame is an address from which distances can be measured: an object's
//! start, or any pointer into it whose own offset is not known.

use super::Aliases;
use super::index::Linear;
use super::location::{Base, MemoryLocation, UNBOUNDED, gcd};
use super::objects::Object;
use crate::facts::greatest_value;
use kernmill_engine::{
    AddressStep, CastOp, Column, Const, ConstKind, Flags, Function, Id, Inst, Op, SpaceKind, Type, TypeKind, Value,
    ValueKind, entity,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub(super) struct BaseData {
    pub object: Object,
    pub frame: Base,
    /// The base that this one adds a term to.
    pub parent: Option<Base>,
    /// The root pointer or the index that it adds, unless that is a constant.
    pub value: Option<Inst>,
    pub space: SpaceKind,
    pub depth: u8,
}

/// What a base adds to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Term {
    Scaled {
        value: Value,
        is_unsigned: bool,
        scale: i64,
    },
    /// A step of unknown length from that offset, which starts a frame: an index into the type, or a cast to it.
    Unmeasured {
        offset: i64,
        index: Option<Value>,
        ty: Type,
        descends: bool,
    },
}

entity! {
    struct Pointer = "pointer";
}

#[derive(Clone, Debug, Default)]
pub(super) struct Pointers {
    addresses: Column<Pointer, MemoryLocation>,
    of_insts: Column<Inst, Option<Pointer>>,
    of_constants: FxHashMap<Const, Pointer>,
    sums: FxHashMap<(Base, Term), Base>,
}

impl Pointers {
    pub fn new(function: &Function, expected: usize) -> Self {
        let of_insts = Column::filled(function.inst_bound(), None);
        Self { addresses: Column::with_capacity(expected), of_insts, ..Self::default() }
    }

    #[inline]
    pub fn get(&self, value: Value) -> Option<MemoryLocation> {
        let pointer = match value.kind() {
            ValueKind::Inst(inst) => (*self.of_insts.get(inst)?)?,
            ValueKind::Const(constant) => *self.of_constants.get(&constant)?,
        };
        Some(self.addresses[pointer])
    }

    pub fn forget(&mut self, inst: Inst) {
        self.of_insts.get_mut(inst).map(Option::take);
    }

    #[inline]
    fn set(&mut self, function: &Function, value: Value, address: MemoryLocation) -> MemoryLocation {
        let pointer = self.addresses.push(address);
        match value.kind() {
            ValueKind::Inst(inst) => {
                if inst.index() >= self.of_insts.len() {
                    self.of_insts.grow(function.inst_bound(), None);
                }
                self.of_insts[inst] = Some(pointer);
            }
            ValueKind::Const(constant) => _ = self.of_constants.insert(constant, pointer),
        }
        address
    }
}

/// The pointer that this one is computed from, if it stays in the same object.
#[inline]
pub(super) fn derived_from(function: &Function, pointer: Value) -> Option<Value> {
    let keeps_object =
        |op| matches!(op, Op::Offset | Op::AccessChain | Op::Copy | Op::Cast(CastOp::Bitcast | CastOp::AddressSpace));
    let source = match pointer.kind() {
        ValueKind::Inst(inst) => keeps_object(function.op(inst)).then(|| function.operand(inst, 0))?,
        ValueKind::Const(constant) => match function.pool.const_kind(constant) {
            ConstKind::Expression { op, operands, .. } if keeps_object(*op) => (*operands.first()?).into(),
            _ => return None,
        },
    };
    let is_pointer = |value| function.pool.address_space(function.type_of(value)).is_some();
    let stays_pointer = || function.type_of(pointer) == function.type_of(source) || is_pointer(source);
    (is_pointer(pointer) && stays_pointer()).then_some(source)
}

pub(super) fn space_of(function: &Function, pointer: Value) -> SpaceKind {
    let space = function.pool.address_space(function.type_of(pointer));
    space.map_or(SpaceKind::Generic, |space| function.pool.target().space_kind(space))
}

impl Aliases {
    /// Longer sums start a frame, so that a walk over a base's terms is short.
    const MOST_TERMS: u8 = 8;

    #[inline]
    pub(super) fn decompose(&mut self, function: &Function, pointer: Value) -> MemoryLocation {
        self.pointers.get(pointer).unwrap_or_else(|| self.decompose_chain(function, pointer))
    }

    fn decompose_chain(&mut self, function: &Function, mut pointer: Value) -> MemoryLocation {
        // The pointers that wait for their operand.
        let mut chain = SmallVec::<[Value; 8]>::new();
        let mut address = loop {
            // Unreachable code may define a pointer by itself. Comparing with the one halfway back finds any cycle.
            let Some(source) = derived_from(function, pointer).filter(|_| chain.get(chain.len() / 2) != Some(&pointer))
            else {
                let root = MemoryLocation::start_of(self.add_object(function, pointer));
                break self.pointers.set(function, pointer, root);
            };
            chain.push(std::mem::replace(&mut pointer, source));
            if let Some(known) = self.pointers.get(pointer) {
                break known;
            }
        };
        while let Some(derived) = chain.pop() {
            let next = self.derive(function, address, derived).unwrap_or_else(|| {
                let outer = self.bases[address.base];
                let frame = self.bases.next_id();
                self.bases.push(BaseData { frame, parent: None, value: derived.as_inst(), depth: 0, ..outer });
                MemoryLocation::start_of(frame)
            });
            address = self.pointers.set(function, derived, next);
        }
        address
    }

    /// The address of a pointer, given that of its source; `None` if only its object is known.
    fn derive(&mut self, function: &Function, mut address: MemoryLocation, pointer: Value) -> Option<MemoryLocation> {
        let (pool, ty) = (&function.pool, function.type_of(pointer));
        let address_bits = pool.target().layout.pointer(pool.address_space(ty)?).index_bits;
        let reach = 1 << (address_bits.clamp(4, 60) - 2);
        let (op, inst) = match pointer.kind() {
            ValueKind::Inst(inst) => (function.op(inst), Some(inst)),
            ValueKind::Const(constant) => match pool.const_kind(constant) {
                ConstKind::Expression { op, .. } => (*op, None),
                _ => return None,
            },
        };
        match (op, inst) {
            (Op::Offset | Op::AccessChain, Some(inst)) => {
                let mut steps_left = function.operand_count(inst) - 1;
                let cannot_wrap = function.flags(inst).intersects(Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP);
                for step in function.address_steps(inst) {
                    address = self.step(function, address, step, Arithmetic { address_bits, reach, cannot_wrap })?;
                    steps_left -= 1;
                }
                (steps_left == 0).then_some(address)
            }
            (Op::Offset, None) => address.moved(constant_distance(function, pointer)?, reach),
            (Op::Copy, _) => Some(address),
            (Op::Cast(CastOp::Bitcast), _) if !pool.target().has_typed_memory => Some(address),
            (Op::Cast(_), _) => {
                let term = Term::Unmeasured { offset: address.offset, index: None, ty, descends: false };
                let base = self.add_term(address.base, term)?;
                if self.bases[base].space == SpaceKind::Generic {
                    self.bases[base].space = space_of(function, pointer);
                }
                Some(MemoryLocation::start_of(base))
            }
            _ => None,
        }
    }

    #[inline]
    fn step(
        &mut self,
        function: &Function,
        address: MemoryLocation,
        step: AddressStep,
        arithmetic: Arithmetic,
    ) -> Option<MemoryLocation> {
        let pool = &function.pool;
        let constant = pool.as_int(step.index);
        if constant.is_some_and(|index| index.is_zero()) && !self.is_descriptor_array(function, &address, step) {
            return Some(address);
        }
        // The notional size of a type says nothing about the distance to its neighbour outside any array.
        let is_unmeasured = pool.target().has_typed_memory
            && (step.within.is_none() || self.is_descriptor_array(function, &address, step));
        let Some((stride, offset)) = step.stride_and_offset.filter(|_| !is_unmeasured) else {
            let (ty, descends) = (step.within.unwrap_or(step.part), step.within.is_some());
            let term = Term::Unmeasured { offset: address.offset, index: Some(step.index), ty, descends };
            return Some(MemoryLocation::start_of(self.add_term(address.base, term)?));
        };
        let (stride, offset) = (i64::try_from(stride).ok()?, i64::try_from(offset).ok()?);
        match constant {
            Some(index) => address.moved(index.to_i64()?.checked_mul(stride)?.checked_add(offset)?, arithmetic.reach),
            None if stride == 0 => address.moved(offset, arithmetic.reach),
            None => self.variable_step(function, address, step, u32::try_from(stride).ok()?, arithmetic),
        }
    }

    /// Different elements of an array of resources may be bound to the same memory.
    #[inline]
    fn is_descriptor_array(&self, function: &Function, address: &MemoryLocation, step: AddressStep) -> bool {
        let (pool, root) = (&function.pool, self.object_of(address).value);
        let dimensions = pool.descriptor_dimensions(function.type_of(root));
        if dimensions == 0 {
            return false;
        }
        // The step is in one of the arrays around the descriptor, and not in an array inside it.
        let element = |ty: &Type| match *pool.type_kind(*ty) {
            TypeKind::Array { element, .. } => Some(element),
            _ => None,
        };
        let levels = std::iter::successors(pool.pointee(function.type_of(root)), element);
        levels.take(dimensions).any(|ty| Some(ty) == step.within)
    }

    fn variable_step(
        &mut self,
        function: &Function,
        address: MemoryLocation,
        step: AddressStep,
        stride: u32,
        Arithmetic { address_bits, reach, cannot_wrap }: Arithmetic,
    ) -> Option<MemoryLocation> {
        let (pool, stride) = (&function.pool, i64::from(stride));
        let is_typed = pool.target().has_typed_memory;
        let Linear { value, is_unsigned, factor, constant, multiple } = Linear::of(function, step.index, address_bits);
        let base = self.add_term(address.base, Term::Scaled { value, is_unsigned, scale: factor * stride })?;
        let offset = address.moved(constant * stride, reach)?.offset;

        let last_part = || i64::try_from(pool.part_count(step.within?)?.checked_sub(1)?).ok();
        let greatest = greatest_value(function, step.index).and_then(|greatest| i64::try_from(greatest).ok());
        let last = greatest.into_iter().chain(is_typed.then(last_part).flatten()).min();
        let high =
            last.and_then(|last| last.checked_mul(stride)?.checked_add(address.high)).filter(|&high| high < reach);
        let low = if high.is_some() || is_typed { address.low } else { -UNBOUNDED };
        // Wrapping keeps only the factors that divide the size of the address space.
        let period = stride * multiple;
        let period = u32::try_from(period)
            .ok()
            .filter(|_| cannot_wrap || is_typed)
            .unwrap_or_else(|| 1 << period.trailing_zeros().min(reach.ilog2()).min(u32::BITS - 1));
        let stride = match address.stride {
            earlier if cannot_wrap || is_typed => gcd(earlier, period),
            earlier => 1 << (earlier | period).trailing_zeros(),
        };
        Some(MemoryLocation { base, offset, low, high: high.unwrap_or(UNBOUNDED), stride, ..address })
    }

    fn add_term(&mut self, parent: Base, term: Term) -> Option<Base> {
        let outer = self.bases[parent];
        (outer.depth < Self::MOST_TERMS).then(|| {
            *self.pointers.sums.entry((parent, term)).or_insert_with(|| {
                let (frame, value) = match term {
                    Term::Scaled { value, .. } => (outer.frame, value.as_inst()),
                    Term::Unmeasured { index, .. } => (self.bases.next_id(), index.and_then(Value::as_inst)),
                };
                self.bases.push(BaseData { frame, parent: Some(parent), value, depth: outer.depth + 1, ..outer })
            })
        })
    }
}

/// How one instruction computes its address.
#[derive(Clone, Copy)]
struct Arithmetic {
    address_bits: u32,
    /// Distances below this compare as plain numbers, however addresses wrap.
    reach: i64,
    cannot_wrap: bool,
}

impl MemoryLocation {
    #[inline]
    fn moved(self, distance: i64, reach: i64) -> Option<Self> {
        let within_reach = |from: i64| from.checked_add(distance).filter(|to| (-reach..reach).contains(to));
        let bound = |from: i64| if from.abs() == UNBOUNDED { Some(from) } else { within_reach(from) };
        Some(Self { offset: within_reach(self.offset)?, low: bound(self.low)?, high: bound(self.high)?, ..self })
    }
}

/// The bytes that a constant `Offset` adds.
fn constant_distance(function: &Function, pointer: Value) -> Option<i64> {
    let pool = &function.pool;
    let ConstKind::Expression { payload, operands, .. } = pool.kind_of(pointer)? else { return None };
    let mut indices = operands.iter().skip(1).map(|&index| pool.as_int(index)?.to_i64());
    let mut ty = pool.payload(*payload).ty?;
    let mut distance = indices.next()??.checked_mul(pool.layout(ty)?.stride.try_into().ok()?)?;
    for index in indices {
        let index = u64::try_from(index?).ok()?;
        distance = distance.checked_add(pool.part_offset(ty, index)?.try_into().ok()?)?;
        ty = pool.part_type(ty, index)?;
    }
    Some(distance)
}
