//! Dense sets and worklists of ids.

use super::Id;
use bitvec::array::BitArray;
use std::marker::PhantomData;

const WORD: usize = usize::BITS as usize;

/// One bit per id. It grows on demand, and works on raw words, which is about ten times faster than bit proxies.
#[derive(Clone, Debug)]
pub struct IdSet<I> {
    /// Not a `BitVec`, whose length in words has to be decoded at each access.
    words: Vec<BitArray<usize>>,
    id: PhantomData<I>,
}

impl<I> Default for IdSet<I> {
    fn default() -> Self {
        Self { words: Vec::new(), id: PhantomData }
    }
}

impl<I: Id> IdSet<I> {
    /// An empty set with room for the first `bound` ids.
    pub fn new(bound: usize) -> Self {
        Self { words: vec![BitArray::ZERO; bound.div_ceil(WORD)], id: PhantomData }
    }

    #[inline]
    pub fn contains(&self, id: I) -> bool {
        self.words.get(id.index() / WORD).is_some_and(|word| word.data >> (id.index() % WORD) & 1 != 0)
    }

    /// Adds the id, and tells whether it was absent.
    #[inline]
    pub fn insert(&mut self, id: I) -> bool {
        let Some(word) = self.words.get_mut(id.index() / WORD) else { return self.insert_beyond(id) };
        let bit = 1 << (id.index() % WORD);
        let was_absent = word.data & bit == 0;
        word.data |= bit;
        was_absent
    }

    /// Removes the id, and tells whether it was present.
    #[inline]
    pub fn remove(&mut self, id: I) -> bool {
        let was_present = self.contains(id);
        if was_present {
            self.words[id.index() / WORD].data &= !(1 << (id.index() % WORD));
        }
        was_present
    }

    #[cold]
    fn insert_beyond(&mut self, id: I) -> bool {
        self.words.resize((id.index() / WORD + 1).max(self.words.len() * 2).max(8), BitArray::ZERO);
        self.insert(id)
    }

    /// The lowest member whose index lies in the range. Costs one step per word passed.
    #[inline]
    pub fn first_in(&self, range: std::ops::Range<usize>) -> Option<I> {
        let mut at = range.start / WORD;
        let mut word = self.words.get(at)?.data & (usize::MAX << (range.start % WORD));
        while word == 0 && (at + 1) * WORD < range.end {
            at += 1;
            word = self.words.get(at)?.data;
        }
        let index = at * WORD + word.trailing_zeros() as usize;
        (word != 0 && index < range.end).then(|| I::new(index))
    }

    pub fn iter(&self) -> impl Iterator<Item = I> + '_ {
        self.words.iter().enumerate().flat_map(|(at, word)| {
            let rest = std::iter::successors(Some(word.data), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|&word| word != 0).map(move |word| I::new(at * WORD + word.trailing_zeros() as usize))
        })
    }

    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.data.count_ones() as usize).sum()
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
