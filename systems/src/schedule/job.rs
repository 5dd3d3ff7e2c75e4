//! What a pass may spend, and what it reports.

use kernmill_engine::{Counters, Location, Meter, Tuning};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub tuning: Tuning,
    /// After every pass, verify each function, and compare each fresh analysis with a recomputed one.
    pub verifies_each: bool,
}

/// One pass's work on some functions.
#[derive(Debug, Default)]
pub struct Job {
    pub tuning: Tuning,
    pub meter: Meter,
    /// Whether the pass should check its own invariants, as under `--verify-each`, and `fail` if they do not hold.
    pub verifies: bool,
    changes: Counters,
    failure: Option<(String, Option<Location>)>,
}

impl Job {
    pub fn new(tuning: Tuning) -> Self {
        Self { tuning, meter: Meter::new(tuning), verifies: false, changes: Counters::default(), failure: None }
    }

    /// A job for a piece that runs in parallel with others. Hand it back to `join`, in a fixed order.
    pub fn fork(&self) -> Self {
        Self { meter: self.meter.fork(), changes: Counters::default(), failure: None, ..*self }
    }

    pub fn join(&mut self, piece: Self) {
        self.changes.merge(&piece.changes);
        self.failure = self.failure.take().or(piece.failure);
    }

    pub fn work(&mut self, steps: usize) {
        self.meter.count(steps);
    }

    /// Counts changes of one kind, for `--stats`.
    pub fn count(&mut self, name: &'static str, amount: usize) {
        self.changes.add(name, amount);
    }

    /// The work and the changes so far.
    pub fn counters(&self) -> Counters {
        let mut counters = Counters::default();
        self.meter.report(&mut counters);
        counters.merge(&self.changes);
        counters
    }

    /// Ends the run with an error once this pass is over.
    pub fn fail(&mut self, message: impl Into<String>) {
        self.fail_at(None, message);
    }

    /// As `fail`, with the place in the source program, which must not be an inlined location.
    pub fn fail_at(&mut self, location: Option<Location>, message: impl Into<String>) {
        self.failure.get_or_insert_with(|| (message.into(), location));
    }

    pub(super) fn take_failure(&mut self) -> Option<(String, Option<Location>)> {
        self.failure.take()
    }
}
