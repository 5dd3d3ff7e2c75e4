//! One value per id.

use super::{Id, ids};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A vector indexed by one kind of id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column<I, T> {
    values: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Column<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for Column<I, T> {
    fn from(values: Vec<T>) -> Self {
        Self { values, id: PhantomData }
    }
}

impl<I, T> FromIterator<T> for Column<I, T> {
    fn from_iter<Values: IntoIterator<Item = T>>(values: Values) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<I: Id, T: Clone> Column<I, T> {
    pub fn filled(len: usize, value: T) -> Self {
        vec![value; len].into()
    }

    /// The values of those ids, under new ids in that order.
    pub fn gather(&self, order: &[I], capacity: usize) -> Self {
        let mut gathered = Self::with_capacity(capacity);
        gathered.values.extend(order.iter().map(|&id| self[id].clone()));
        gathered
    }

    /// Makes room for ids that were created after the column was.
    #[inline]
    pub fn grow(&mut self, len: usize, value: T) {
        if len > self.values.len() {
            self.values.resize(len, value);
        }
    }
}

impl<I: Id, T> Column<I, T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Vec::with_capacity(capacity).into()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The id that the next `push` returns.
    #[inline]
    pub fn next_id(&self) -> I {
        I::new(self.values.len())
    }

    #[inline]
    pub fn push(&mut self, value: T) -> I {
        let id = self.next_id();
        self.values.push(value);
        id
    }

    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        self.values.get(id.index())
    }

    #[inline]
    pub fn get_mut(&mut self, id: I) -> Option<&mut T> {
        self.values.get_mut(id.index())
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        ids(self.values.len())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + ExactSizeIterator {
        self.ids().zip(&self.values)
    }

    #[inline]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The vector itself, for bulk work.
    #[inline]
    pub fn values_mut(&mut self) -> &mut Vec<T> {
        &mut self.values
    }
}

impl<I: Id, T> Index<I> for Column<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Column<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.values[id.index()]
    }
}

/// A map that empties in constant time, for work done once per query, variable or loop. It grows on demand.
#[derive(Clone, Debug)]
pub struct Scratch<I, T> {
    /// Each value with the epoch it was written in. Only values of the current epoch are present.
    entries: Column<I, (u32, T)>,
    epoch: u32,
}

impl<I, T> Default for Scratch<I, T> {
    fn default() -> Self {
        Self { entries: Column::default(), epoch: 1 }
    }
}

impl<I: Id, T: Copy> Scratch<I, T> {
    #[inline]
    pub fn clear(&mut self) {
        match self.epoch.checked_add(1) {
            Some(next) => self.epoch = next,
            None => *self = Self::default(),
        }
    }

    #[inline]
    pub fn get(&self, id: I) -> Option<T> {
        self.entries.get(id).filter(|(epoch, _)| *epoch == self.epoch).map(|&(_, value)| value)
    }

    #[inline]
    pub fn contains(&self, id: I) -> bool {
        self.get(id).is_some()
    }

    /// Sets the value, and tells whether the id was absent.
    #[inline]
    pub fn insert(&mut self, id: I, value: T) -> bool {
        if id.index() >= self.entries.len() {
            self.make_room(id, value);
        }
        std::mem::replace(&mut self.entries[id], (self.epoch, value)).0 != self.epoch
    }

    /// The id's value, which starts as `absent`.
    #[inline]
    pub fn entry(&mut self, id: I, absent: T) -> &mut T {
        if id.index() >= self.entries.len() {
            self.make_room(id, absent);
        }
        let (epoch, value) = &mut self.entries[id];
        *value = if std::mem::replace(epoch, self.epoch) == self.epoch { *value } else { absent };
        value
    }

    #[cold]
    fn make_room(&mut self, id: I, filler: T) {
        self.entries.grow((id.index() + 1).next_multiple_of(64), (0, filler));
    }

    #[inline]
    pub fn remove(&mut self, id: I) {
        if let Some((epoch, _)) = self.entries.get_mut(id) {
            *epoch = 0;
        }
    }
}
