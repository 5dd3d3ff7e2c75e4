//! Loads of a struct or array of which only some members are read.

use super::Combiner;
use kernmill_engine::spirv::Decoration;
use kernmill_engine::{Flags, Function, Inst, InstData, Op, Payload, Place, Type, TypeKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A round takes off one level of nesting.
const ROUNDS: usize = 8;

/// What the extracts of one value take from it.
#[derive(Default)]
struct Reads {
    extracts: Vec<Inst>,
    /// The bytes of the different parts among them.
    bytes: u64,
}

fn size_of(function: &Function, ty: Type) -> u64 {
    function.pool.layout(ty).map_or(0, |layout| layout.size())
}

pub(super) fn has_members(function: &Function, value: Value) -> bool {
    matches!(function.pool.type_kind(function.type_of(value)), TypeKind::Struct { .. } | TypeKind::Array { .. })
}

impl Combiner<'_> {
    pub(super) fn split_loads(&mut self) {
        for _ in self.meter.rounds(ROUNDS) {
            let before = self.rewritten;
            for (load, extracts) in self.partly_read_loads() {
                self.split_load(load, &extracts);
            }
            if self.rewritten == before {
                return;
            }
        }
    }

    /// The loads that only extracts use, where these leave something unread.
    fn partly_read_loads(&mut self) -> Vec<(Inst, Vec<Inst>)> {
        let function = &*self.function;
        let (mut reads, mut seen) = (FxHashMap::<Inst, Reads>::default(), FxHashSet::default());
        let mut loads = Vec::new();
        // From the last, so that what is read of a member is mostly known before what is read of its struct.
        let is_of_members = |&extract: &Inst| has_members(function, function.operand(extract, 0));
        for extract in function.insts_where(|op| op == Op::Extract).rev().filter(is_of_members) {
            let whole = function.operand(extract, 0);
            let Some((whole, op @ (Op::Load | Op::Extract))) = function.definition(whole) else {
                continue;
            };
            self.meter.count(1);
            let size = size_of(function, function.ty(extract));
            let nested = reads.get(&extract).filter(|reads| reads.extracts.len() == function.use_count(extract));
            let bytes = nested.map_or(size, |reads| reads.bytes.min(size));
            let entry = reads.entry(whole).or_default();
            loads.extend((op == Op::Load && entry.extracts.is_empty()).then_some(whole));
            entry.extracts.push(extract);
            if seen.insert(function.operand_list(extract)) {
                entry.bytes = entry.bytes.saturating_add(bytes);
            }
        }

        let mut found = Vec::new();
        for load in loads.into_iter().rev() {
            let Reads { extracts, bytes } = reads.remove(&load).unwrap_or_default();
            // Resources are always loaded one by one.
            let is_partial = bytes < size_of(function, function.ty(load))
                || crate::facts::illegal_content(&function.pool, function.ty(load)).is_some();
            if is_partial && extracts.len() == function.use_count(load) {
                found.push((load, extracts));
            }
        }
        found
    }

    /// Loads each member that is read, at the place of the wide load.
    fn split_load(&mut self, load: Inst, extracts: &[Inst]) -> Option<()> {
        let (data, address) = (self.function.data(load), self.function.operand(load, 0));
        let space = self.function.pool.address_space(self.function.type_of(address))?;
        if data.flags.intersects(Flags::NOT_SIMPLE) || data.payload != Payload::NONE {
            return None;
        }
        let mut members: BTreeMap<u64, Vec<Inst>> = BTreeMap::new();
        for &extract in extracts {
            members.entry(self.function.pool.as_u64(self.function.operand(extract, 1))?).or_default().push(extract);
        }
        let flags = member_flags(self.function, data, members.keys().copied())?;

        for ((index, extracts), flags) in members.into_iter().zip(flags) {
            let ty = self.function.pool.part_type(data.ty, index)?;
            let (pointer, index) = (self.function.pool.pointer_type(space, ty), self.index(index));
            let chain = self.add_before(load, Op::AccessChain, pointer, &[address, index]);
            let member = self.function.insert(Place::Before(load), InstData { ty, flags, ..data }, &[chain]);
            for extract in extracts {
                let mut operands = self.function.operand_list(extract);
                operands.remove(1);
                operands[0] = member.into();
                if operands.len() == 1 {
                    self.function.replace(extract, member);
                } else {
                    self.function.set_operands(extract, &operands);
                }
            }
            self.join_chains(chain.as_inst()?);
        }
        self.function.remove_if_dead(load.into(), |_, _| {});
        self.rewritten += 1;
        Some(())
    }
}

/// The flags of the loads of those members. `None` if the load has an alignment and that of a member is not known.
fn member_flags(function: &Function, load: InstData, indices: impl Iterator<Item = u64>) -> Option<Vec<Flags>> {
    let Some(alignment) = load.flags.alignment() else { return Some(indices.map(|_| load.flags).collect()) };
    let interface = function.pool.interface();
    let stride = interface.decoration(load.ty, Decoration::ArrayStride).and_then(|stride| stride.literal());
    let placed = interface.annotations(load.ty).decorations.iter().filter(|found| found.is(Decoration::Offset));
    let offsets: FxHashMap<u64, u32> =
        placed.filter_map(|found| Some((found.member?.into(), found.literal()?))).collect();
    let aligned = |index: u64| {
        let offset =
            stride.map(|stride| index.wrapping_mul(stride.into())).or(offsets.get(&index).map(|&at| at.into()))?;
        Some(load.flags.with_alignment(1 << (alignment | offset).trailing_zeros()))
    };
    indices.map(aligned).collect()
}
