//! A list per id, built in bulk into one allocation.

use super::Id;
use std::marker::PhantomData;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buckets<I, T> {
    /// Bucket `i` is `items[starts[i]..starts[i + 1]]`.
    starts: Vec<u32>,
    items: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Buckets<I, T> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T: Copy> Buckets<I, T> {
    /// Groups the pairs by id, keeping their order within each bucket. Walks the pairs twice.
    pub fn group(bound: usize, pairs: impl Iterator<Item = (I, T)> + Clone) -> Self {
        let Some((_, filler)) = pairs.clone().next() else { return Self::default() };
        // Counts sit two places up, so that filling a bucket moves its start to where the next one's belongs.
        let mut starts = vec![0u32; bound + 2];
        pairs.clone().for_each(|(id, _)| starts[id.index() + 2] += 1);
        for at in 2..starts.len() {
            starts[at] += starts[at - 1];
        }
        Self::fill(starts, filler, pairs)
    }

    /// As `group`, in one walk, given how many pairs each id has.
    pub fn of_sizes(sizes: &[u32], filler: T, pairs: impl Iterator<Item = (I, T)>) -> Self {
        let (mut starts, mut sum) = (Vec::with_capacity(sizes.len() + 2), 0);
        starts.extend([0, 0]);
        starts.extend(sizes.iter().map(|size| {
            sum += size;
            sum
        }));
        Self::fill(starts, filler, pairs)
    }

    /// Each bucket's start is one place up.
    fn fill(mut starts: Vec<u32>, filler: T, pairs: impl Iterator<Item = (I, T)>) -> Self {
        let mut items = vec![filler; starts[starts.len() - 1] as usize];
        pairs.for_each(|(id, item)| {
            let next = &mut starts[id.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items, id: PhantomData }
    }

    /// The buckets of a run of ids, one after another.
    #[inline]
    pub fn of_range(&self, indices: std::ops::Range<usize>) -> &[T] {
        match (self.starts.get(indices.start), self.starts.get(indices.end)) {
            (Some(&start), Some(&end)) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }

    /// The id's bucket, which is empty for an id created since.
    #[inline]
    pub fn of(&self, id: I) -> &[T] {
        match self.starts.get(id.index()..id.index() + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
