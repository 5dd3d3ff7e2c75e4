//! What the benchmarks share.

use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The shortest of several runs. Freeing the result is not timed.
pub fn best_of<R>(runs: usize, mut job: impl FnMut() -> R) -> Duration {
    let time = |_| {
        let started = Instant::now();
        let _result = std::hint::black_box(job());
        started.elapsed()
    };
    (0..runs).map(time).min().unwrap_or_default()
}
