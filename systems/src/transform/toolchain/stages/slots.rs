//! The locations and built-ins that a part of an input or output takes.

use super::super::{class_of, variables};
use kernmill_engine::spirv::{Decorated, Decoration, ExecutionModel, StorageClass};
use kernmill_engine::{Column, FloatKind, Global, Pool, Type, TypeKind, ids};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Far more than any device has. It is the size of what has no known size, and what reaches it always counts as read.
pub(super) const MOST_LOCATIONS: u32 = 4096;

pub(super) enum Cover {
    BuiltIn(u32),
    Locations(Range<u32>),
}

/// The least part of a variable that a pointer is known to stay in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    ty: Type,
    location: Option<u32>,
    built_in: Option<u32>,
    next: NextIndex,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NextIndex {
    ChoosesVertex,
    ChoosesPart,
    /// It comes after one that is not a constant.
    TellsNothing,
}

#[derive(Clone, Copy, Default)]
struct Member {
    /// The last location that it or a member before it states, and its distance from that or from the struct's start.
    stated: Option<u32>,
    offset: u32,
    built_in: Option<u32>,
}

pub(super) struct Slots<'a> {
    pool: &'a Pool,
    stage: ExecutionModel,
    /// In locations.
    sizes: Column<Type, u32>,
    members: FxHashMap<Type, Vec<Member>>,
}

/// The type of one vertex's value, if the variable is an array with an element for each vertex.
pub(super) fn per_vertex_type(pool: &Pool, variable: Global, stage: ExecutionModel) -> Option<Type> {
    let TypeKind::Array { element, .. } = *pool.type_kind(pool.global(variable).ty) else { return None };
    let (interface, is_input) = (pool.interface(), class_of(pool, variable) == Some(StorageClass::Input));
    let has = |kind: Decoration| {
        let of_members = &interface.annotations(element).decorations;
        interface.decoration(variable, kind).is_some() || of_members.iter().any(|found| found.is(kind))
    };
    let is_arrayed = match stage {
        ExecutionModel::TessellationControl => !has(Decoration::Patch),
        ExecutionModel::TessellationEvaluation | ExecutionModel::Geometry => is_input && !has(Decoration::Patch),
        _ => is_input && has(Decoration::PerVertexKHR),
    };
    is_arrayed.then_some(element)
}

impl<'a> Slots<'a> {
    pub fn new(pool: &'a Pool, stage: ExecutionModel) -> Self {
        let mut slots = Self { pool, stage, sizes: Column::default(), members: FxHashMap::default() };
        for ty in ids::<Type>(pool.type_bound()) {
            let size = match *pool.type_kind(ty) {
                TypeKind::Vector { element, lanes, .. } => {
                    let is_wide =
                        pool.int_width(element) == Some(64) || pool.float_kind(element) == Some(FloatKind::Double);
                    1 + u64::from(is_wide && lanes > 2)
                }
                TypeKind::Matrix { column: part, .. } | TypeKind::Array { element: part, .. } => {
                    pool.part_count(ty).unwrap_or(u64::MAX).saturating_mul(slots.sizes[part].into())
                }
                TypeKind::Struct { ref fields, .. } => {
                    slots.members.insert(ty, slots.lay_out(ty, fields));
                    fields.iter().map(|&field| u64::from(slots.sizes[field])).sum()
                }
                _ => 1,
            };
            slots.sizes.push(size.min(MOST_LOCATIONS.into()) as u32);
        }
        slots
    }

    fn lay_out(&self, ty: Type, fields: &[Type]) -> Vec<Member> {
        let mut members = vec![Member::default(); fields.len()];
        for found in &self.pool.interface().annotations(ty).decorations {
            let Some(member) = found.member.and_then(|index| members.get_mut(index as usize)) else { continue };
            if found.is(Decoration::Location) {
                member.stated = found.literal();
            } else if found.is(Decoration::BuiltIn) {
                member.built_in = found.literal();
            }
        }
        let (mut stated, mut offset) = (None, 0u32);
        for (member, &field) in members.iter_mut().zip(fields) {
            if member.stated.is_some() {
                (stated, offset) = (member.stated, 0);
            }
            (member.stated, member.offset) = (stated, offset);
            offset = offset.saturating_add(self.sizes[field]);
        }
        members
    }

    pub fn of_variables(&self, class: StorageClass) -> FxHashMap<Global, Slot> {
        let (pool, mut slots) = (self.pool, FxHashMap::default());
        for variable in variables(pool).into_iter().filter(|&variable| class_of(pool, variable) == Some(class)) {
            let [location, built_in] = [Decoration::Location, Decoration::BuiltIn]
                .map(|kind| pool.interface().decoration(variable, kind).and_then(Decorated::literal));
            let (ty, next) = match per_vertex_type(pool, variable, self.stage) {
                Some(element) => (element, NextIndex::ChoosesVertex),
                None => (pool.global(variable).ty, NextIndex::ChoosesPart),
            };
            slots.insert(variable, Slot { ty, location, built_in, next });
        }
        slots
    }

    /// Where one more index leads. It is `None` if it is not a constant.
    pub fn part(&self, slot: Slot, index: Option<u64>) -> Slot {
        match (slot.next, index) {
            (NextIndex::ChoosesVertex, _) => Slot { next: NextIndex::ChoosesPart, ..slot },
            (NextIndex::ChoosesPart, Some(index)) if let Some(part) = self.known_part(slot, index) => part,
            _ => Slot { next: NextIndex::TellsNothing, ..slot },
        }
    }

    fn known_part(&self, slot: Slot, index: u64) -> Option<Slot> {
        let ty = self.pool.part_type(slot.ty, index)?;
        let (start, offset, built_in) = match self.pool.type_kind(slot.ty) {
            TypeKind::Struct { .. } => {
                let member = self.members[&slot.ty][index as usize];
                (member.stated.or(slot.location), member.offset, member.built_in.or(slot.built_in))
            }
            TypeKind::Vector { .. } => {
                (slot.location, u32::from(index >= 2 && self.sizes[slot.ty] == 2), slot.built_in)
            }
            _ => (slot.location, u32::try_from(index).ok()?.checked_mul(self.sizes[ty])?, slot.built_in),
        };
        Some(Slot { ty, location: start.map(|start| start.saturating_add(offset)), built_in, ..slot })
    }

    pub fn covers(&self, slot: Slot) -> Vec<Cover> {
        let cover = |slot: Slot| match (slot.built_in, slot.location) {
            (Some(built_in), _) => Cover::BuiltIn(built_in),
            (_, Some(start)) => Cover::Locations(start..start.saturating_add(self.sizes[slot.ty])),
            (None, None) => Cover::Locations(0..MOST_LOCATIONS),
        };
        // Only the members of a block, which is outermost, can state their own places.
        match self.members.get(&slot.ty) {
            Some(members) => {
                (0..members.len() as u64).filter_map(|index| self.known_part(slot, index)).map(cover).collect()
            }
            None => vec![cover(slot)],
        }
    }
}
