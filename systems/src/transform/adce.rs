//! `adce`: assumes that everything is dead until an effect is found to need it, so dead phi cycles go too.
//!
//! A branch is needed if it decides whether a needed block runs, which is that block's post-dominance frontier. One
//! that is not becomes a jump to its post-dominator. Loops stay, since they may never end; `loop-deletion` removes
//! those that do. In structured flow only a selection that always comes to its merge can go.

use crate::analysis::{Dominators, Frontiers, PostDominators};
use crate::edit::unreachable;
use crate::{Functions, Job, Pass, Scope, Uses, system};
use kernmill_engine::{Block, Construct, Function, IdSet, Inst, Op};

pub const PASS: Pass = Pass {
    name: "adce",
    summary: "Remove instructions and branches that no effect needs",
    options: &[],
    scope: Scope::Function,
    system: || system(remove_dead_code),
};

fn remove_dead_code(functions: Functions<(Uses<Dominators>, Uses<PostDominators>)>) {
    functions.for_each(|function, (mut dominators, mut post_dominators), job| {
        let mut liveness = Liveness::of_effects(function);
        let mut dead_branches = Vec::new();
        // Most branches are plainly needed, and then no post-dominators are.
        if function.blocks().any(|block| liveness.is_undecided(block)) {
            let dominators = dominators.get(function, job.tuning);
            let post_dominators = post_dominators.get(function, dominators);
            liveness.add_control_dependences(dominators, post_dominators, job);
            let undecided = function.blocks().filter(|&block| liveness.is_undecided(block));
            dead_branches.extend(undecided.filter_map(|block| Some((block, post_dominators.ipdom(block)?))));
        }
        let live = liveness.insts;
        sweep(function, &live, &dead_branches, job);
    });
}

struct Liveness<'a> {
    function: &'a Function,
    insts: IdSet<Inst>,
    /// The blocks of which it matters whether they run.
    blocks: IdSet<Block>,
    /// The blocks with a live phi, for which it matters how they are entered.
    joins: IdSet<Block>,
    pending: Vec<Inst>,
    /// Live blocks whose control dependences are still to be marked.
    pending_blocks: Vec<Block>,
}

impl<'a> Liveness<'a> {
    fn of_effects(function: &'a Function) -> Self {
        let mut liveness = Self {
            function,
            insts: IdSet::new(function.inst_bound()),
            blocks: IdSet::new(function.block_bound()),
            joins: IdSet::new(function.block_bound()),
            pending: Vec::with_capacity(32),
            pending_blocks: Vec::with_capacity(function.block_count()),
        };
        for inst in function.all_insts() {
            let is_root = match function.op(inst) {
                Op::Jump => function.is_address_taken(function.block_of(inst)),
                Op::Branch | Op::Switch => !may_be_removed(function, function.block_of(inst)),
                op => op.is_terminator() || op.is_pad() || function.is_observable(inst),
            };
            if is_root {
                liveness.mark(inst);
                liveness.propagate();
            }
        }
        liveness
    }

    fn is_undecided(&self, block: Block) -> bool {
        let end = self.function.terminator(block);
        matches!(self.function.op(end), Op::Branch | Op::Switch) && !self.insts.contains(end)
    }

    #[inline]
    fn mark(&mut self, inst: Inst) {
        if self.insts.insert(inst) {
            self.pending.push(inst);
        }
    }

    #[inline]
    fn mark_block(&mut self, block: Block) {
        if !self.blocks.insert(block) {
            return;
        }
        self.pending_blocks.push(block);
        // A block with one way in depends on that edge, if its source has others.
        if let [edge] = self.function.predecessors(block)
            && self.function.successors(edge.block).len() > 1
        {
            self.mark(self.function.terminator(edge.block));
        }
    }

    #[inline]
    fn propagate(&mut self) {
        let function = self.function;
        while let Some(inst) = self.pending.pop() {
            function.operands(inst).filter_map(|value| value.as_inst()).for_each(|used| self.mark(used));
            let block = function.block_of(inst);
            self.mark_block(block);
            if function.op(inst) == Op::Phi && self.joins.insert(block) {
                function.predecessors(block).iter().for_each(|edge| self.mark_block(edge.block));
            }
        }
    }

    fn add_control_dependences(&mut self, dominators: &Dominators, post_dominators: &PostDominators, job: &mut Job) {
        let function = self.function;
        for (rank, &block) in dominators.order().iter().enumerate() {
            let closes_loop = function.successors(block).iter().any(|edge| dominators.rank(edge.block) <= rank);
            let next = post_dominators.ipdom(block);
            let strays = function.construct(block).is_some_and(|construct| next != Some(construct.merge()));
            if closes_loop || (self.is_undecided(block) && (next.is_none() || strays)) {
                self.mark(function.terminator(block));
            }
        }
        post_dominators.roots().iter().for_each(|&root| self.mark(function.terminator(root)));
        self.propagate();
        let mut frontiers = Frontiers::reversed(function, post_dominators, &job.meter);
        while let Some(block) = self.pending_blocks.pop() {
            frontiers.take(block, |deciding| self.mark(function.terminator(deciding)));
            self.propagate();
        }
        job.work(function.block_count());
    }
}

/// Whether the block's branch may become a jump if nothing needs it.
fn may_be_removed(function: &Function, block: Block) -> bool {
    let is_selection = matches!(function.construct(block), Some(Construct::Selection { .. }));
    (is_selection || !function.pool.target().is_structured) && !function.is_address_taken(block)
}

fn sweep(function: &mut Function, live: &IdSet<Inst>, dead_branches: &[(Block, Block)], job: &mut Job) {
    job.work(function.inst_count());
    let is_dead = |&inst: &Inst| !live.contains(inst) && !function.op(inst).is_terminator();
    let dead: Vec<Inst> = function.all_insts().filter(is_dead).collect();
    dead.iter().for_each(|&inst| function.remove(inst));
    for &(block, next) in dead_branches {
        function.set_construct(block, None);
        // If a phi is left in the post-dominator, every edge leads straight there.
        let direct = function.successors(block).iter().position(|edge| edge.block == next);
        function.keep_only_successor(block, direct.unwrap_or(0));
        if direct.is_none() && !function.has_phis(next) {
            function.redirect(block, 0, next, &[]);
        }
    }
    if !dead_branches.is_empty() {
        unreachable::prune(function);
    }
    job.count("instructions", dead.len());
    job.count("branches", dead_branches.len());
}
