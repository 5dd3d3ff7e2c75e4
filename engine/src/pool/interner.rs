//! A table that gives each distinct value one index, and that can continue a frozen one.

use hashbrown::HashTable;
use std::hash::{BuildHasher, Hash};

pub(super) fn hash_of(key: &(impl Hash + ?Sized)) -> u32 {
    rustc_hash::FxBuildHasher.hash_one(key) as u32
}

/// The table takes its tag from the high bits and its bucket from the low ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[derive(Clone, Debug)]
pub(super) struct Interner<T> {
    pub values: Vec<T>,
    /// The index and hash of each value.
    lookup: HashTable<(u32, u32)>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), lookup: HashTable::new() }
    }
}

impl<T> Interner<T> {
    #[inline]
    fn find(&self, hash: u32, matches: &impl Fn(&T) -> bool) -> Option<usize> {
        let is_it = |&(index, stored): &(u32, u32)| stored == hash && matches(&self.values[index as usize]);
        self.lookup.find(spread(hash), is_it).map(|&(index, _)| index as usize)
    }

    /// The value with that index, where `self` continues `frozen`.
    #[inline]
    pub fn get<'a>(&'a self, frozen: &'a Self, index: usize) -> &'a T {
        frozen.values.get(index).unwrap_or_else(|| &self.values[index - frozen.values.len()])
    }

    #[inline]
    pub fn search(&self, frozen: &Self, hash: u32, matches: impl Fn(&T) -> bool) -> Option<usize> {
        frozen.find(hash, &matches).or_else(|| Some(frozen.values.len() + self.find(hash, &matches)?))
    }

    /// Adds a value that `search` did not find.
    pub fn add(&mut self, frozen: &Self, hash: u32, value: T) -> usize {
        self.lookup.insert_unique(spread(hash), (self.values.len() as u32, hash), |&(_, hash)| spread(hash));
        self.values.push(value);
        frozen.values.len() + self.values.len() - 1
    }

    #[inline]
    pub fn intern(&mut self, frozen: &Self, value: T) -> usize
    where
        T: Hash + Eq,
    {
        let hash = hash_of(&value);
        self.search(frozen, hash, |known| *known == value).unwrap_or_else(|| self.add(frozen, hash, value))
    }

    /// Takes in a table that continued this one. No index changes.
    pub fn append(&mut self, mut rest: Self) {
        let offset = self.values.len() as u32;
        rest.lookup.iter_mut().for_each(|(index, _)| *index += offset);
        // The smaller table goes into the larger.
        if rest.lookup.len() > self.lookup.len() {
            std::mem::swap(&mut self.lookup, &mut rest.lookup);
        }
        self.lookup.reserve(rest.lookup.len(), |&(_, hash)| spread(hash));
        for (index, hash) in rest.lookup {
            self.lookup.insert_unique(spread(hash), (index, hash), |&(_, hash)| spread(hash));
        }
        self.values.append(&mut rest.values);
    }
}
