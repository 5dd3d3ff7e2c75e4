//! Counting, limiting and reporting work.

use crate::{Function, Tuning};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Debug, Default)]
struct Totals {
    steps: AtomicUsize,
    out_of_budget: AtomicUsize,
}

/// Counts steps of work, and may hold them to a budget. Steps and not time, so that no result depends on the machine.
///
/// A meter adds its counts to those of the one that it was forked from when it is dropped, so none goes unreported.
#[derive(Debug)]
pub struct Meter {
    totals: Arc<Totals>,
    has_tiny_budgets: bool,
    steps: usize,
    /// What `steps` may reach.
    limit: usize,
    ran_out: bool,
    out_of_budget: usize,
}

impl Default for Meter {
    fn default() -> Self {
        Self::new(Tuning::default())
    }
}

impl Meter {
    pub fn new(tuning: Tuning) -> Self {
        Self::unlimited(Arc::default(), tuning.tiny_budgets)
    }

    fn unlimited(totals: Arc<Totals>, has_tiny_budgets: bool) -> Self {
        Self { totals, has_tiny_budgets, steps: 0, limit: usize::MAX, ran_out: false, out_of_budget: 0 }
    }

    /// A meter without a budget, for a part of the same job.
    pub fn fork(&self) -> Self {
        Self::unlimited(self.totals.clone(), self.has_tiny_budgets)
    }

    /// A fork that may spend that many steps.
    pub fn with_budget(&self, steps: usize) -> Self {
        let mut meter = self.fork();
        meter.renew(steps);
        meter
    }

    /// A fork for `spend_on_phi`. SSA form can be quadratic in size, so whatever adds phis in bulk asks this first.
    /// The phis that the function has count against it, so that running a pass again does not renew the budget.
    pub fn for_phis(&self, function: &Function) -> Self {
        /// A nest of loops 200 deep needs 7.
        const PER_INSTRUCTION: usize = 32;
        let (mut phis, mut spent) = (0, 0);
        for phi in function.all_phis() {
            phis += 1;
            spent += Self::phi_cost(function.operand_count(phi));
        }
        let size = function.inst_count() - phis + function.block_count();
        // A phi costs at least 4, so these fill three quarters of the free ids. Ordinary code needs under 2 for each
        // instruction, and frees more ids than that takes.
        let nameable = function.pool.target().max_ids.saturating_sub(size).saturating_mul(3).max(2 * size);
        self.with_budget((PER_INSTRUCTION * size + (1 << 16)).min(nameable).saturating_sub(spent))
    }

    fn phi_cost(operands: usize) -> usize {
        2 + operands
    }

    /// As `spend`, for one phi.
    #[inline]
    #[must_use]
    pub fn spend_on_phi(&mut self, operands: usize) -> bool {
        self.spend(Self::phi_cost(operands))
    }

    /// For a loop that repeats a sweep until nothing changes. Asking for one more round than this is running out.
    pub fn rounds(&self, most: usize) -> impl Iterator<Item = usize> + use<> {
        let mut meter = self.fork();
        (0..).take_while(move |&round| round < most || meter.give_up())
    }

    /// Starts a new budget, as for the next query.
    #[inline]
    pub fn renew(&mut self, steps: usize) {
        self.limit = self.steps.saturating_add(if self.has_tiny_budgets { steps / 64 } else { steps });
        self.ran_out = false;
    }

    /// Counts steps that were taken in any case. They use the budget up, which the next `spend` finds.
    #[inline]
    pub fn count(&mut self, steps: usize) {
        self.steps += steps;
    }

    /// Counts the steps if the budget has them. Once it has not, it refuses any until it is renewed.
    #[inline]
    #[must_use]
    pub fn spend(&mut self, steps: usize) -> bool {
        if self.steps.saturating_add(steps) > self.limit || self.ran_out {
            return self.run_out();
        }
        self.steps += steps;
        true
    }

    /// Runs out at once, for work that is known to be too much.
    pub fn exhaust(&mut self) {
        self.run_out();
    }

    #[cold]
    fn run_out(&mut self) -> bool {
        self.out_of_budget += usize::from(!self.ran_out);
        self.ran_out = true;
        false
    }

    /// Reports that a limit which is no number of steps was reached. Always false, so that a test can end with it.
    #[cold]
    pub fn give_up(&mut self) -> bool {
        self.out_of_budget += 1;
        false
    }

    #[inline]
    pub fn ran_out(&self) -> bool {
        self.ran_out
    }

    /// The steps that this meter has counted, without those of its forks.
    #[inline]
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Adds the counts of this meter, and of all forks that were dropped.
    pub fn report(&self, counters: &mut Counters) {
        counters.add(Counters::WORK, self.steps + self.totals.steps.load(Relaxed));
        counters.add(Counters::OUT_OF_BUDGET, self.out_of_budget + self.totals.out_of_budget.load(Relaxed));
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.steps > 0 {
            self.totals.steps.fetch_add(self.steps, Relaxed);
        }
        if self.out_of_budget > 0 {
            self.totals.out_of_budget.fetch_add(self.out_of_budget, Relaxed);
        }
    }
}

/// Named counts for `--stats` and for growth tests. Count in a local inside hot loops, and add it once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(Vec<(&'static str, u64)>);

impl Counters {
    /// The counter in which a pass reports its steps. Growth tests compare it between sizes.
    pub const WORK: &str = "work";
    /// How often a budget ran out, so that the result is right but less optimized.
    pub const OUT_OF_BUDGET: &str = "out-of-budget";

    #[inline]
    pub fn add(&mut self, name: &'static str, amount: usize) {
        if amount == 0 {
            return;
        }
        // A name nearly always comes from one literal, so its address finds it.
        let by_address = self.0.iter().position(|&(known, _)| std::ptr::eq(known, name));
        match by_address.or_else(|| self.0.iter().position(|&(known, _)| known == name)) {
            Some(at) => self.0[at].1 += amount as u64,
            None => self.0.push((name, amount as u64)),
        }
    }

    pub fn get(&self, name: &str) -> u64 {
        self.iter().find(|(known, _)| *known == name).map_or(0, |(_, total)| total)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + '_ {
        self.0.iter().copied()
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.add(name, amount as usize));
    }
}
