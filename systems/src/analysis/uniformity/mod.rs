//! Which values and branches may differ between the lanes of a subgroup that run them together.
//!
//! Everything starts uniform. Divergence spreads from its `sources` in three ways:
//!
//! - from an operand to its user;
//! - from a branch to the phis of its `joins`, where lanes arrive by different edges;
//! - from a loop that lanes leave on different trips to every use, after the loop, of a value computed in it.
//!
//! Each value, branch and loop turns divergent once. The searches for joins have a budget; past it, every join and
//! every use after a loop counts as divergent.

mod control;
mod intrinsics;
mod joins;
mod sources;
mod spirv;

pub use control::divergent_control;

use super::{Analysis, Cached, Dominators, Loop, Loops, UseAfterLoop};
use joins::{Finding, Joins};
use kernmill_engine::{Block, Buckets, Function, IdSet, Inst, Meter, Tuning, Type, Value};
use sources::{Lanes, Sources};

/// What to assume of the values whose sources the analysis cannot see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caution {
    /// As `Sound`, and nothing is uniform that LLVM's back end will treat as divergent. On NVPTX that is every call.
    BackEnd,
    /// They are divergent: parameters, results of calls, and loads from a lane's own memory.
    Sound,
    /// They are uniform. What is divergent even so has a source that can be named, which suits a warning.
    Hopeful,
}

#[derive(Clone, Debug, Default)]
pub struct Uniformity {
    /// Values, and terminators that may send lanes different ways.
    divergent: IdSet<Inst>,
    divergent_loops: IdSet<Loop>,
}

impl Uniformity {
    pub fn new(function: &Function, dominators: &Dominators, loops: &Loops, caution: Caution, meter: &Meter) -> Self {
        if !function.pool.target().has_lanes {
            return Self::default();
        }
        let budget = 32 * (function.inst_count() + function.block_count()) + 4096;
        let mut spread = Spread {
            function,
            loops,
            found: Self { divergent: IdSet::new(function.inst_bound()), divergent_loops: IdSet::default() },
            always_uniform: IdSet::default(),
            users: function.users(),
            uses_after_loops: loops.uses_after(function),
            joins: Joins::new(function, dominators, loops),
            divergent_joins: IdSet::default(),
            tainted: IdSet::default(),
            pending: Vec::new(),
            findings: Vec::new(),
            meter: meter.with_budget(budget),
        };
        spread.seed(caution);
        spread.run();
        if spread.meter.ran_out() {
            spread.assume_the_worst();
            spread.run();
        }
        spread.found
    }

    #[inline]
    pub fn is_divergent(&self, value: impl Into<Value>) -> bool {
        value.into().as_inst().is_some_and(|inst| self.divergent.contains(inst))
    }

    /// Whether lanes may leave the block by different edges.
    #[inline]
    pub fn is_divergent_branch(&self, function: &Function, block: Block) -> bool {
        function.successors(block).len() > 1 && self.divergent.contains(function.terminator(block))
    }

    /// Whether lanes may leave the loop on different trips.
    pub fn is_divergent_loop(&self, l: Loop) -> bool {
        self.divergent_loops.contains(l)
    }
}

struct Spread<'a> {
    function: &'a Function,
    loops: &'a Loops,
    found: Uniformity,
    always_uniform: IdSet<Inst>,
    users: Buckets<Inst, Inst>,
    uses_after_loops: Buckets<Loop, UseAfterLoop>,
    joins: Joins<'a>,
    divergent_joins: IdSet<Block>,
    /// The irreducible cycles in which everything is divergent.
    tainted: IdSet<Loop>,
    /// Divergent instructions whose users are not told yet.
    pending: Vec<Inst>,
    findings: Vec<Finding>,
    meter: Meter,
}

impl Spread<'_> {
    fn seed(&mut self, caution: Caution) {
        let (function, mut sources) = (self.function, Sources::new(self.function, caution));
        for inst in function.params().chain(function.all_insts()) {
            match sources.lanes_of(inst) {
                Lanes::Differ => self.mark(inst),
                Lanes::Agree => _ = self.always_uniform.insert(inst),
                Lanes::FollowOperands => {}
            }
        }
        self.meter.count(function.inst_count());
    }

    #[inline]
    fn mark(&mut self, inst: Inst) {
        if !self.always_uniform.contains(inst) && self.found.divergent.insert(inst) {
            self.pending.push(inst);
        }
    }

    fn run(&mut self) {
        loop {
            if let Some(inst) = self.pending.pop() {
                for at in 0..self.users.of(inst).len() {
                    self.mark(self.users.of(inst)[at]);
                }
                let block = self.function.block_of(inst);
                if self.function.op(inst).is_terminator() && self.function.successors(block).len() > 1 {
                    self.joins.of_branch(block, &mut self.meter, &mut self.findings);
                }
                continue;
            }
            match self.findings.pop() {
                Some(Finding::Join(block)) => self.mark_join(block),
                Some(Finding::DivergentExit(l)) => self.mark_loop(l),
                Some(Finding::Unordered(l)) => self.taint(l),
                None => return,
            }
        }
    }

    fn mark_join(&mut self, block: Block) {
        if !self.divergent_joins.insert(block) {
            return;
        }
        let function = self.function;
        for phi in function.phis(block) {
            // An undefined input may be taken for the others.
            let mut inputs = function.operands(phi).filter(|&it| it != phi.into() && !function.pool.is_undefined(it));
            let first = inputs.next();
            if inputs.any(|input| Some(input) != first) {
                self.mark(phi);
            }
        }
    }

    fn mark_loop(&mut self, l: Loop) {
        if !self.found.divergent_loops.insert(l) {
            return;
        }
        let count = self.uses_after_loops.of_range(self.loops.nest(l)).len();
        for at in 0..if self.meter.spend(count) { count } else { 0 } {
            let user = self.uses_after_loops.of_range(self.loops.nest(l))[at].user;
            if !self.loops.contains(l, self.function.block_of(user)) {
                self.mark(user);
            }
        }
        self.joins.of_loop(l, &mut self.meter, &mut self.findings);
    }

    /// Lanes are at different places in the cycle, which has no one header that could bring them into step.
    fn taint(&mut self, l: Loop) {
        if !self.tainted.insert(l) || !self.meter.spend(self.loops.blocks(l).len()) {
            return;
        }
        for &block in self.loops.blocks(l) {
            self.taint_block(block);
        }
        self.mark_loop(l);
    }

    fn taint_block(&mut self, block: Block) {
        let function = self.function;
        for inst in function.insts(block).filter(|&inst| function.ty(inst) != Type::VOID) {
            self.meter.count(1);
            self.mark(inst);
        }
    }

    fn assume_the_worst(&mut self) {
        for block in self.function.blocks() {
            self.mark_join(block);
        }
        let mut in_irreducible_cycle = IdSet::default();
        for l in self.loops.all() {
            self.found.divergent_loops.insert(l);
            for at in 0..self.uses_after_loops.of(l).len() {
                self.mark(self.uses_after_loops.of(l)[at].user);
            }
            if !self.loops.is_reducible(l) || self.loops.parent(l).is_some_and(|it| in_irreducible_cycle.contains(it)) {
                in_irreducible_cycle.insert(l);
                for &block in self.loops.own_blocks(l) {
                    self.taint_block(block);
                }
            }
        }
    }
}

impl Analysis for Uniformity {
    const NAME: &str = "uniformity";
    const READS_INSTS: bool = true;

    fn is_accurate(&self, function: &Function) -> bool {
        let dominators = Dominators::new(function, Tuning::default());
        let fresh =
            Self::new(function, &dominators, &Loops::new(function, &dominators), Caution::Sound, &Meter::default());
        // One that ran out of a smaller budget calls more values divergent.
        fresh.divergent.iter().all(|inst| self.divergent.contains(inst))
    }
}

impl Cached<Uniformity> {
    pub fn get(&mut self, function: &Function, dominators: &Dominators, loops: &Loops, meter: &Meter) -> &Uniformity {
        self.get_or_build(function, || Uniformity::new(function, dominators, loops, Caution::Sound, meter))
    }
}
