//! How many registers of a GPU the values that now live through each loop take.

use crate::analysis::{Loop, Loops};
use kernmill_engine::{Column, Pool, Type, TypeTraits};

/// The 32-bit words that may be added to what lives through one loop.
const WORDS_PER_LOOP: usize = 8;
/// Only loops with at most this many levels in them gain words, which bounds the sum over a nest.
const MOST_LEVELS: usize = 3;

pub(super) struct Registers {
    free_words: Column<Loop, usize>,
}

impl Registers {
    pub fn new(loops: &Loops) -> Self {
        let mut levels = Column::filled(loops.len(), 1);
        for l in loops.all().rev() {
            if let Some(parent) = loops.parent(l) {
                levels[parent] = usize::max(levels[parent], levels[l] + 1);
            }
        }
        Self { free_words: loops.all().map(|l| if levels[l] <= MOST_LEVELS { WORDS_PER_LOOP } else { 0 }).collect() }
    }

    /// Takes room for a value that lives through the loop in place of the `freed` ones, if there is enough.
    pub fn exchange(&mut self, pool: &Pool, l: Loop, taken: Type, freed: &[(Loop, Type)]) -> bool {
        let returned: usize = freed.iter().filter(|&&(other, _)| other == l).map(|&(_, ty)| words(pool, ty)).sum();
        let Some(left) = (self.free_words[l] + returned).checked_sub(words(pool, taken)) else { return false };
        self.free_words[l] = left;
        true
    }
}

fn words(pool: &Pool, ty: Type) -> usize {
    // A logical pointer is spelled out again at each access.
    if pool.type_traits(ty).contains(TypeTraits::LOGICAL_POINTER) {
        return 0;
    }
    pool.layout(ty).map_or(usize::MAX, |layout| layout.size().div_ceil(4) as usize)
}
