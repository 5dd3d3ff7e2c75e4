//! How work is divided among threads.

use crate::Section;
use rayon::prelude::*;
use std::ops::Range;

/// How a run may spend its effort. Whether it is `parallel` never changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// Whether large jobs go to the current rayon pool.
    pub parallel: bool,
    /// For tests: small inputs are cut into pieces and go to the pool.
    pub tiny_pieces: bool,
    /// For tests: small inputs run out of budget and take the fallback paths.
    pub tiny_budgets: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { parallel: true, tiny_pieces: false, tiny_budgets: false }
    }
}

impl Tuning {
    /// On the calling thread.
    pub const SERIAL: Self = Self { parallel: false, tiny_pieces: false, tiny_budgets: false };

    /// Jobs that touch fewer instructions than this stay on the calling thread, so a small input starts no threads.
    const PARALLEL_INSTRUCTIONS: usize = 8192;

    /// The size of the pieces to cut a job into, given the size that serves in production.
    pub fn piece(self, normal: usize) -> usize {
        if self.tiny_pieces { (normal / 4096).clamp(2, 64) } else { normal }
    }

    /// Whether a job over about that many instructions goes to the pool.
    pub fn is_parallel(self, instructions: usize) -> bool {
        self.parallel && self.is_large(instructions)
    }

    fn is_large(self, instructions: usize) -> bool {
        instructions >= self.piece(Self::PARALLEL_INSTRUCTIONS)
    }

    /// For the timing of that many jobs, which together touch that many instructions.
    pub fn section(self, jobs: usize, instructions: usize) -> Section {
        Section::new(jobs > 1 && self.is_large(instructions))
    }

    /// Checks the indices below `count` in ranges, which touch that many instructions. The first error counts.
    pub fn try_ranges<E: Send>(
        self,
        instructions: usize,
        count: usize,
        check: impl Fn(Range<usize>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        const MOST_RANGES: usize = 64;
        let ranges = (instructions / self.piece(Self::PARALLEL_INSTRUCTIONS)).min(MOST_RANGES).min(count);
        if ranges < 2 {
            return check(0..count);
        }
        let ranges = (0..ranges).map(|index| index * count / ranges..(index + 1) * count / ranges).collect();
        self.map(instructions, ranges, check).into_iter().collect()
    }

    /// Searches the instruction ids below `bound` in ranges, in parallel if they are many. Finds keep their order.
    pub fn search_ranges<R: Clone + Send>(
        self,
        bound: usize,
        search: impl Fn(Range<usize>) -> Vec<R> + Sync,
    ) -> Vec<R> {
        let size = self.piece(1 << 14);
        self.map(bound, (0..bound).step_by(size).collect(), |first| search(first..bound.min(first + size))).concat()
    }

    /// Does a job on each item, in parallel if all together touch enough instructions. Results keep their order.
    pub fn map<T: Send, R: Send>(self, instructions: usize, items: Vec<T>, job: impl Fn(T) -> R + Sync) -> Vec<R> {
        let section = self.section(items.len(), instructions);
        let job = |item| section.job(|| job(item));
        if items.len() > 1 && self.is_parallel(instructions) {
            // Items differ widely in size, so any of them must be open to stealing.
            let most_in_one_task = items.len().div_ceil(256);
            items.into_par_iter().with_max_len(most_in_one_task).map(&job).collect()
        } else {
            items.into_iter().map(job).collect()
        }
    }

    /// As `map`, for a few items that each come with their instructions. No large one is left to straggle at the end.
    pub fn map_largest_first<T: Send, R: Send>(self, items: Vec<(usize, T)>, job: impl Fn(T) -> R + Sync) -> Vec<R> {
        let instructions = items.iter().map(|(size, _)| size).sum();
        let section = self.section(items.len(), instructions);
        let job = |item| section.job(|| job(item));
        if items.len() < 2 || !self.is_parallel(instructions) {
            return items.into_iter().map(|(_, item)| job(item)).collect();
        }
        let mut queue: Vec<_> = items.into_iter().enumerate().collect();
        queue.sort_by_key(|&(_, (size, _))| std::cmp::Reverse(size));
        let mut results: Vec<_> = queue.into_iter().par_bridge().map(|(at, (_, item))| (at, job(item))).collect();
        results.sort_unstable_by_key(|&(at, _)| at);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Changes a column of about one item per instruction, in parallel if it is long. The job gets a piece, and the index
    /// at which that starts.
    pub fn for_chunks<T: Send>(self, items: &mut [T], job: impl Fn(usize, &mut [T]) + Sync) {
        // A sweep is so fast that only a long one pays for waking a thread.
        let piece = self.piece(1 << 14);
        if items.len() <= 4 * piece {
            return job(0, items);
        }
        self.map(usize::MAX, items.chunks_mut(piece).enumerate().collect(), |(index, items)| job(index * piece, items));
    }

    /// Does two jobs, in parallel if together they touch enough instructions.
    pub fn join<A: Send, B: Send>(
        self,
        instructions: usize,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let section = self.section(2, instructions);
        let (first, second) = (|| section.job(first), || section.job(second));
        if self.is_parallel(instructions) { rayon::join(first, second) } else { (first(), second()) }
    }
}
