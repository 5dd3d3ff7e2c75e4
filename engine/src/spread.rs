//! Measuring the time during which more than one job could run.
//!
//! It does not depend on how many threads there are. Jobs that start together end, given enough threads, when the one
//! with the longest serial part does. That one is alone for as long as it outlasts the second longest.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

thread_local! {
    /// So far in the job that this thread runs.
    static SPREAD: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// A running total for the calling thread, with the jobs that it handed out.
pub fn time_in_parallel() -> Duration {
    SPREAD.get()
}

/// Jobs that could run side by side. The thread that starts them drops this when all are done.
pub struct Section {
    /// `None` if the jobs are too small to be handed out.
    started: Option<Instant>,
    /// Of the jobs' serial parts, in nanoseconds.
    longest: AtomicU64,
    second_longest: AtomicU64,
    in_turn: AtomicU64,
}

impl Section {
    pub fn new(could_spread: bool) -> Self {
        let [longest, second_longest, in_turn] = Default::default();
        Self { started: could_spread.then(Instant::now), longest, second_longest, in_turn }
    }

    #[inline]
    pub fn job<R>(&self, job: impl FnOnce() -> R) -> R {
        let timer = self.started.map(|_| Timer::start());
        let result = job();
        if let Some(serial) = timer.map(Timer::stop) {
            self.second_longest.fetch_max(self.longest.fetch_max(serial, Relaxed).min(serial), Relaxed);
        }
        result
    }

    /// A step of which only one runs at a time. All of it counts as serial, though jobs may run beside it.
    pub fn in_turn<R>(&self, step: impl FnOnce() -> R) -> R {
        let timer = self.started.map(|_| Timer::start());
        let result = step();
        self.in_turn.fetch_add(timer.map_or(0, Timer::stop), Relaxed);
        result
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        if let Some(started) = self.started {
            let alone = *self.longest.get_mut() - *self.second_longest.get_mut() + *self.in_turn.get_mut();
            SPREAD.set(SPREAD.get() + started.elapsed().saturating_sub(Duration::from_nanos(alone)));
        }
    }
}

struct Timer {
    started: Instant,
    /// That of the job which this thread ran before, and which waits for this one or has lent it the thread.
    outer_spread: Duration,
}

impl Timer {
    fn start() -> Self {
        Self { started: Instant::now(), outer_spread: SPREAD.take() }
    }

    /// The serial nanoseconds.
    fn stop(self) -> u64 {
        self.started.elapsed().saturating_sub(SPREAD.replace(self.outer_spread)).as_nanos() as u64
    }
}
