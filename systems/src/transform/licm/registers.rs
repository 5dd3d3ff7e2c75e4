//! How many more registers of a GPU the values that live through each loop may take.
//!
//! A shader is given registers for its peak. So a loop that stays below the peak has the difference for nothing, and
//! only the few words that raise the peak need to pay for themselves.

use crate::analysis::{Caution, Dominators, Liveness, Loop, Loops, Pressure, Uniformity, Words};
use kernmill_engine::{Column, Function, Inst, Meter};

/// The peak may rise by this many vector words, and by one more for every `PEAK_PER_SPARE_WORD` that it has.
const SPARE_WORDS: i64 = 1;
const PEAK_PER_SPARE_WORD: i64 = 24;
/// The operations that each trip must save for each word that raises the peak.
const WORK_PER_WORD: i64 = 2;
/// The scalar words that each loop may gain. A subgroup has about a hundred.
const SCALAR_WORDS: i64 = 8;
/// Only loops with at most this many levels in them gain words, which bounds the sum over a nest.
const MOST_LEVELS: usize = 3;

/// A change in what lives through a loop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Growth {
    vector: i64,
    scalar: i64,
}

impl Growth {
    pub fn of(words: Words) -> Self {
        Self {
            vector: words.vector.into(),
            scalar: i64::from(words.divergent + words.uniform) - i64::from(words.vector),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { vector: self.vector + other.vector, scalar: self.scalar + other.scalar }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { vector: self.vector - other.vector, scalar: self.scalar - other.scalar }
    }
}

#[derive(Clone, Copy, Default)]
struct Room {
    levels: usize,
    gained: Growth,
    /// The most vector words that the loops inside have gained, along any one path of the nest.
    gained_inside: i64,
}

pub(super) struct Registers<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    loops: &'a Loops,
    uniformity: Uniformity,
    /// Built when a loop is first to gain vector words.
    pressure: Option<Pressure>,
    meter: Meter,
    rooms: Column<Loop, Room>,
}

impl<'a> Registers<'a> {
    pub fn new(function: &'a Function, dominators: &'a Dominators, loops: &'a Loops, meter: &Meter) -> Self {
        let uniformity = Uniformity::new(function, dominators, loops, Caution::Sound, meter);
        let mut rooms = Column::filled(loops.len(), Room { levels: 1, ..Room::default() });
        for (l, parent) in loops.all().rev().filter_map(|l| Some((l, loops.parent(l)?))) {
            rooms[parent].levels = rooms[parent].levels.max(rooms[l].levels + 1);
        }
        Self { function, dominators, loops, uniformity, pressure: None, meter: meter.fork(), rooms }
    }

    pub fn growth_by(&self, function: &Function, value: Inst) -> Growth {
        Growth::of(Words::of(function, &self.uniformity, value))
    }

    /// Takes room in the loop, if it has that and the work that each trip saves is worth it.
    pub fn take(&mut self, l: Loop, growth: Growth, work: usize) -> bool {
        let room = self.rooms[l];
        if room.levels > MOST_LEVELS {
            return growth.vector <= 0 && growth.scalar <= 0;
        }
        if room.gained.scalar + growth.scalar > SCALAR_WORDS || !self.affords(l, growth.vector, work) {
            return false;
        }
        let nest = || self.loops.enclosing(l).take(MOST_LEVELS);
        self.rooms[l].gained = room.gained.plus(growth);
        for (inner, outer) in nest().zip(nest().skip(1)) {
            let path = self.rooms[inner].gained.vector + self.rooms[inner].gained_inside;
            self.rooms[outer].gained_inside = self.rooms[outer].gained_inside.max(path);
        }
        true
    }

    /// Whether the loop stays below the peak with that many more vector words, or the work pays for raising it.
    fn affords(&mut self, l: Loop, words: i64, work: usize) -> bool {
        if words <= 0 {
            return true;
        }
        let Self { function, dominators, loops, .. } = *self;
        let pressure = self.pressure.get_or_insert_with(|| {
            let liveness = Liveness::new(function, dominators, loops, &self.meter);
            Pressure::new(function, dominators, loops, &self.uniformity, &liveness)
        });
        let around: i64 = loops.enclosing(l).take(MOST_LEVELS).map(|outer| self.rooms[outer].gained.vector).sum();
        let peak = i64::from(pressure.most().vector);
        let excess = i64::from(pressure.most_in(l).vector) + self.rooms[l].gained_inside + around + words - peak;
        excess <= 0 || (excess <= SPARE_WORDS + peak / PEAK_PER_SPARE_WORD && work as i64 >= WORK_PER_WORD * words)
    }
}
