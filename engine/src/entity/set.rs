//! Dense sets and worklists of ids.

use super::Id;
use bitvec::vec::BitVec;
use std::marker::PhantomData;

const WORD: usize = usize::BITS as usize;

/// One bit per id. It grows on demand, and works on raw words, which is about ten times faster than bit proxies.
#[derive(Clone, Debug)]
pub struct IdSet<I> {
    /// Always a whole number of words long.
    bits: BitVec,
    id: PhantomData<I>,
}

impl<I> Default for IdSet<I> {
    fn default() -> Self {
        Self { bits: BitVec::new(), id: PhantomData }
    }
}

impl<I: Id> IdSet<I> {
    /// An empty set with room for the first `bound` ids.
    pub fn new(bound: usize) -> Self {
        Self { bits: BitVec::from_vec(vec![0; bound.div_ceil(WORD)]), id: PhantomData }
    }

    #[inline]
    pub fn contains(&self, id: I) -> bool {
        self.bits.as_raw_slice().get(id.index() / WORD).is_some_and(|word| word >> (id.index() % WORD) & 1 != 0)
    }

    /// Adds the id, and tells whether it was absent.
    #[inline]
    pub fn insert(&mut self, id: I) -> bool {
        let Some(word) = self.bits.as_raw_mut_slice().get_mut(id.index() / WORD) else { return self.insert_beyond(id) };
        let bit = 1 << (id.index() % WORD);
        let was_absent = *word & bit == 0;
        *word |= bit;
        was_absent
    }

    /// Removes the id, and tells whether it was present.
    #[inline]
    pub fn remove(&mut self, id: I) -> bool {
        let was_present = self.contains(id);
        if was_present {
            self.bits.as_raw_mut_slice()[id.index() / WORD] &= !(1 << (id.index() % WORD));
        }
        was_present
    }

    #[cold]
    fn insert_beyond(&mut self, id: I) -> bool {
        let mut words = std::mem::take(&mut self.bits).into_vec();
        words.resize((id.index() / WORD + 1).max(words.len() * 2).max(8), 0);
        self.bits = BitVec::from_vec(words);
        self.insert(id)
    }

    /// The lowest member whose index lies in the range. Costs one step per word passed.
    #[inline]
    pub fn first_in(&self, range: std::ops::Range<usize>) -> Option<I> {
        let words = self.bits.as_raw_slice();
        let mut at = range.start / WORD;
        let mut word = words.get(at)? & (usize::MAX << (range.start % WORD));
        while word == 0 && (at + 1) * WORD < range.end {
            at += 1;
            word = *words.get(at)?;
        }
        let index = at * WORD + word.trailing_zeros() as usize;
        (word != 0 && index < range.end).then(|| I::new(index))
    }

    pub fn iter(&self) -> impl Iterator<Item = I> + '_ {
        self.bits.as_raw_slice().iter().enumerate().flat_map(|(at, &word)| {
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|&word| word != 0).map(move |word| I::new(at * WORD + word.trailing_zeros() as usize))
        })
    }

    pub fn count(&self) -> usize {
        self.bits.as_raw_slice().iter().map(|word| word.count_ones() as usize).sum()
    }
}

impl<I: Id> FromIterator<I> for IdSet<I> {
    fn from_iter<Ids: IntoIterator<Item = I>>(ids: Ids) -> Self {
        let mut set = Self::default();
        for id in ids {
            set.insert(id);
        }
        set
    }
}

/// A stack of ids that holds each at most once at a time.
#[derive(Clone, Debug)]
pub struct Worklist<I> {
    stack: Vec<I>,
    queued: IdSet<I>,
}

impl<I> Default for Worklist<I> {
    fn default() -> Self {
        Self { stack: Vec::new(), queued: IdSet::default() }
    }
}

impl<I: Id> Worklist<I> {
    /// An empty list with room for the first `bound` ids.
    pub fn new(bound: usize) -> Self {
        Self { stack: Vec::with_capacity(bound), queued: IdSet::new(bound) }
    }

    #[inline]
    pub fn push(&mut self, id: I) {
        if self.queued.insert(id) {
            self.stack.push(id);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<I> {
        let id = self.stack.pop()?;
        self.queued.remove(id);
        Some(id)
    }

    pub fn is_empty(&self) -> bool {
        self.stack.is_empty()
    }
}

impl<I: Id> Extend<I> for Worklist<I> {
    fn extend<Ids: IntoIterator<Item = I>>(&mut self, ids: Ids) {
        ids.into_iter().for_each(|id| self.push(id));
    }
}
