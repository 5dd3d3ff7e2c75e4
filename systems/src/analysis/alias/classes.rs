//! Classes of provably disjoint memory, which let a search pass over most accesses without looking at them.
//!
//! An access is filed under a few classes, and a location is looked up under a few. Whatever may touch the location is
//! filed under one of those. An object that stands apart has a class per aligned cell of four bytes, one for accesses
//! at other offsets, and one for all its accesses. So has the parameter that is stored to most, though it may overlap
//! others: a kernel often works on one buffer without saying that it is the only one.

use super::objects::Object;
use super::{Aliases, MemoryLocation, Origin, Touch};
use kernmill_engine::{Column, Effects, Function, Id, Inst, SpaceKind, entity};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

entity! {
    pub struct Class = "class";
}

pub type ClassList = SmallVec<[Class; 8]>;

impl Class {
    /// Every access that a pointer of unknown origin may meet, those to the favourite apart.
    const ESCAPED: Self = Self::at(0);
    /// Those of them that are not to an object that stands apart.
    const STRAY: Self = Self::at(1);
    /// Those of the strays that may reach what belongs to one invocation.
    const PRIVATE_STRAY: Self = Self::at(2);

    fn all_of(object: Object) -> Self {
        Self::new(3 + 2 * object.index())
    }

    fn scattered_in(object: Object) -> Self {
        Self::new(4 + 2 * object.index())
    }
}

#[derive(Clone, Debug)]
pub struct Classes {
    favourite: Option<Object>,
    /// Objects that were found later have no classes of their own.
    object_bound: usize,
    cells: FxHashMap<(Object, i64), Class>,
}

impl Classes {
    const CELL: i64 = 4;
    const LARGEST_IN_CELLS: i64 = 16;

    pub fn new<'a>(aliases: &Aliases, written: impl Iterator<Item = &'a MemoryLocation>) -> Self {
        let mut counts: Column<Object, u32> = Column::filled(aliases.objects.len(), 0);
        written.for_each(|location| counts[aliases.bases[location.base].object] += 1);
        let parameters = counts.ids().filter(|&object| aliases.objects[object].origin == Origin::Parameter);
        let favourite = parameters.max_by_key(|&object| counts[object]);
        Self { favourite, object_bound: counts.len(), cells: FxHashMap::default() }
    }

    /// One more than the greatest class so far.
    pub fn bound(&self) -> usize {
        self.first_cell().index() + self.cells.len()
    }

    #[inline]
    fn first_cell(&self) -> Class {
        Class::all_of(Object::new(self.object_bound))
    }

    /// The location's object, if that has classes of its own.
    #[inline]
    fn owner(&self, aliases: &Aliases, location: &MemoryLocation) -> Option<Object> {
        let object = aliases.bases[location.base].object;
        let has_classes = aliases.objects[object].stands_apart || Some(object) == self.favourite;
        (has_classes && object.index() < self.object_bound).then_some(object)
    }

    #[inline]
    fn cells(aliases: &Aliases, location: &MemoryLocation) -> Option<Range<i64>> {
        let start = aliases.offset_in_object(location).filter(|_| location.size <= Self::LARGEST_IN_CELLS)?;
        Some(start.div_euclid(Self::CELL)..(start + location.size + Self::CELL - 1).div_euclid(Self::CELL))
    }

    /// Tells the classes under which an access to the location belongs.
    #[inline]
    pub fn file(&mut self, aliases: &Aliases, location: &MemoryLocation, mut under: impl FnMut(Class)) {
        let Some(object) = self.owner(aliases, location) else {
            let space = aliases.space(location);
            return file_stray(space == SpaceKind::Generic || space.is_private(), under);
        };
        under(Class::all_of(object));
        if aliases.escapes(location) && Some(object) != self.favourite {
            under(Class::ESCAPED);
        }
        let Some(cells) = Self::cells(aliases, location) else { return under(Class::scattered_in(object)) };
        for cell in cells {
            let next = Class::new(self.bound());
            under(*self.cells.entry((object, cell)).or_insert(next));
        }
    }

    /// As `file`, for an instruction that only `Aliases::touches` can judge, and that does not return twice.
    pub fn file_effects(
        &mut self,
        function: &Function,
        aliases: &Aliases,
        inst: Inst,
        touch: Touch,
        mut under: impl FnMut(Class),
    ) {
        let effects = function.effects(inst) & touch.effects();
        let reaches_private = effects.intersects(Effects::READS_PRIVATE | Effects::WRITES_PRIVATE);
        if reaches_private || effects.intersects(Effects::READS_SHARED | Effects::WRITES_SHARED) {
            file_stray(reaches_private, &mut under);
        }
        let result = aliases.pointers.get(inst.into()).filter(|_| touch == Touch::Write);
        for argument in aliases.arguments(function, inst, touch).chain(result.map(|r| Some(r.anywhere_in_object()))) {
            match argument {
                Some(argument) => self.file(aliases, &argument, &mut under),
                None => file_stray(true, &mut under),
            }
        }
    }

    /// The classes that hold every access which may touch the location, once all accesses are filed.
    #[inline]
    pub fn look_up(&self, aliases: &Aliases, location: &MemoryLocation) -> ClassList {
        let mut classes = ClassList::new();
        let (owner, origin) = (self.owner(aliases, location), aliases.origin(location));
        if owner.is_none() || owner == self.favourite {
            classes.push(Class::ESCAPED);
        } else if aliases.escapes(location) || origin == Origin::Exclusive {
            classes.push(if aliases.space(location).is_private() { Class::PRIVATE_STRAY } else { Class::STRAY });
        }
        if owner != self.favourite && matches!(origin, Origin::Parameter | Origin::Global | Origin::Unknown) {
            classes.extend(self.favourite.map(Class::all_of));
        }
        match (owner, Self::cells(aliases, location)) {
            (Some(object), Some(cells)) => {
                classes.push(Class::scattered_in(object));
                classes.extend(cells.filter_map(|cell| self.cells.get(&(object, cell)).copied()));
            }
            (Some(object), None) => classes.push(Class::all_of(object)),
            (None, _) => {}
        }
        classes
    }

    /// Whether every access of the class, which `look_up` gave for the location, certainly overlaps it.
    #[inline]
    pub fn is_exact(&self, class: Class, location: &MemoryLocation) -> bool {
        class >= self.first_cell() && (location.offset | location.size) % Self::CELL == 0
    }
}

fn file_stray(reaches_private: bool, under: impl FnMut(Class)) {
    [Class::ESCAPED, Class::STRAY].into_iter().chain(reaches_private.then_some(Class::PRIVATE_STRAY)).for_each(under);
}
