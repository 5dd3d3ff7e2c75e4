//! Which block is looked at when, and by which rules.
//!
//! Blocks are first visited in reverse post-order, and a change brings its neighbours back at once. A block with many
//! edges waits until no other is left, so that it is read once for a whole batch of changes around it.

use super::Rules;
use crate::Job;
use crate::analysis::alias::Aliases;
use crate::edit::unreachable;
use kernmill_engine::{Block, Column, Effects, Function, IdSet, Inst, Meter, Op, Scratch, TypeTraits, Value, Worklist};
use rustc_hash::FxHashMap;

/// A block with more edges than this on one side is wide.
pub(super) const WIDE: usize = 8;
/// The most operands that one use of a rule may add to phis.
pub(super) const MAX_PHI_GROWTH: usize = 1024;
/// The budget, per instruction and phi operand. Real programs take about two.
const STEPS_EACH: usize = 48;

pub(super) struct Simplifier<'a> {
    pub function: &'a mut Function,
    pub rules: &'a Rules,
    pub job: &'a mut Job,
    pub is_structured: bool,
    pub aliases: Aliases,
    pub meter: Meter,
    depends_on_lanes: Option<bool>,

    /// Places in the first order. Every cycle has an edge that does not lead to a higher rank.
    pub ranks: Column<Block, u32>,
    /// Includes the targets of all such edges.
    pub headers: IdSet<Block>,
    narrow: Worklist<Block>,
    wide: Worklist<Block>,

    /// Blocks whose phis were looked at since their edges last changed.
    pub clean: IdSet<Block>,
    /// Blocks that took in others.
    pub grown: IdSet<Block>,
    /// Grown blocks that wait to be merged into their predecessor.
    pub unmerged: Vec<Block>,
    /// Empty blocks that were visited ahead of their turn, which happens once to each.
    pub visited_early: IdSet<Block>,
    /// Blocks that define a convergence token, which must be the first convergent operation of its block.
    pub token_blocks: IdSet<Block>,
    /// Dead ends and idle pads whose predecessors were told.
    pub announced: IdSet<Block>,
    /// Long conditions that made no switch. Joining branches adds to them, and the search need not enter them again.
    pub mixed_conditions: IdSet<Inst>,
    /// Blocks that lost an edge or a role in a construct during the current rule.
    pub suspects: Vec<Block>,
    /// Values that lost a use during the current rule.
    pub orphans: Vec<Value>,
    /// Where an edge between two wide blocks was last found.
    pub edge_hints: FxHashMap<(Block, Block), usize>,
    /// For one rule at a time.
    pub marks: Scratch<Block, usize>,
    pub has_cut_edges: bool,
    /// Whether a value became a constant, which conditions anywhere may use.
    pub has_new_constants: bool,
}

fn blocks_with_tokens(function: &Function) -> IdSet<Block> {
    let mut blocks = IdSet::default();
    // Constructs do the job of convergence tokens.
    if function.pool.target().is_structured {
        return blocks;
    }
    for call in function.insts_where(|op| matches!(op, Op::Call | Op::Opaque)) {
        if function.pool.type_traits(function.ty(call)).contains(TypeTraits::TOKEN)
            && function.effects(call).contains(Effects::LANE_DEPENDENT)
        {
            blocks.insert(function.block_of(call));
        }
    }
    blocks
}

impl<'a> Simplifier<'a> {
    pub fn new(function: &'a mut Function, rules: &'a Rules, job: &'a mut Job, phi_operands: usize) -> Self {
        let size = function.inst_count() + phi_operands + 64;
        Self {
            is_structured: function.pool.target().is_structured,
            meter: job.meter.with_budget(size * STEPS_EACH),
            aliases: Aliases::default(),
            depends_on_lanes: None,
            ranks: Column::default(),
            headers: IdSet::default(),
            narrow: Worklist::new(function.block_bound()),
            wide: Worklist::default(),
            clean: IdSet::default(),
            grown: IdSet::default(),
            unmerged: Vec::new(),
            visited_early: IdSet::default(),
            token_blocks: blocks_with_tokens(function),
            announced: IdSet::default(),
            mixed_conditions: IdSet::default(),
            suspects: Vec::new(),
            orphans: Vec::new(),
            edge_hints: FxHashMap::default(),
            marks: Scratch::default(),
            has_cut_edges: false,
            has_new_constants: false,
            function,
            rules,
            job,
        }
    }

    pub fn run(mut self) {
        self.queue_all();
        while !self.meter.ran_out() {
            if let Some(block) = self.narrow.pop().or_else(|| self.wide.pop()) {
                self.visit(block);
            } else if !self.unmerged.is_empty() {
                self.merge_waiting_chains();
            } else if std::mem::take(&mut self.has_new_constants) {
                self.queue_constant_branches();
            } else if !self.is_structured && self.prune() {
                self.queue_all();
            } else {
                break;
            }
        }
        self.prune();
    }

    /// Removes the dead cycles that `remove_dead_cycle` missed, and gives loops that lost their back edge a stub.
    fn prune(&mut self) -> bool {
        if !std::mem::take(&mut self.has_cut_edges) {
            return false;
        }
        self.spend(self.function.block_bound());
        unreachable::prune(self.function) > 0
    }

    fn queue_all(&mut self) {
        let mut order = self.function.structural_order();
        if order.len() < self.function.block_count() {
            unreachable::prune(self.function);
            order = self.function.structural_order();
        }
        self.ranks = Column::filled(self.function.block_bound(), u32::MAX);
        order.iter().zip(0..).for_each(|(&block, rank)| self.ranks[block] = rank);
        self.clean = IdSet::default();
        for &block in order.iter().rev() {
            self.narrow.push(block);
            for edge in self.function.successors(block) {
                if self.is_back_edge(block, edge.block) {
                    self.headers.insert(edge.block);
                }
            }
        }
        self.spend(order.len());
    }

    fn queue_constant_branches(&mut self) {
        for block in self.function.blocks().rev() {
            if self.may_have_constant_condition(block) {
                self.narrow.push(block);
            }
        }
        self.spend(self.function.block_bound());
    }

    #[inline]
    pub fn queue(&mut self, block: Block) {
        let is_wide = self.function.successors(block).len().max(self.function.predecessors(block).len()) > WIDE;
        if is_wide { &mut self.wide } else { &mut self.narrow }.push(block);
    }

    /// Queues the block, and the predecessors that may see an arm or a dead end in it now.
    pub fn queue_with_predecessors(&mut self, block: Block) {
        if self.function.predecessors(block).len() <= WIDE {
            self.queue_predecessors(block);
        }
        self.queue(block);
    }

    pub fn queue_predecessors(&mut self, block: Block) {
        for slot in 0..self.function.predecessors(block).len() {
            self.queue(self.function.predecessors(block)[slot].block);
        }
    }

    fn visit(&mut self, block: Block) {
        let mut has_changed = false;
        while !self.function.is_block_removed(block) && self.apply_one_rule(block) {
            self.clean_up();
            has_changed = true;
        }
        if has_changed && !self.function.is_block_removed(block) {
            for index in (0..self.function.successors(block).len()).rev() {
                self.queue(self.function.successor(block, index));
            }
            self.queue_predecessors(block);
        }
    }

    fn apply_one_rule(&mut self, block: Block) -> bool {
        let (entries, exits) = (self.function.predecessors(block).len(), self.function.successors(block).len());
        if !self.spend(1 + entries + exits) {
            return false;
        }
        if entries == 0 && block != Block::ENTRY {
            return self.remove_dead_block(block);
        }
        if self.headers.contains(block) && self.review_header(block) {
            return true;
        }
        if self.function.has_phis(block) && self.clean.insert(block) && self.simplify_phis(block) {
            return true;
        }
        if (self.is_structured && self.dissolve_constructs_at(block)) || (self.rules.sinks && self.sink_common(block)) {
            return true;
        }
        self.announce_idle_pad(block);
        match self.function.op(self.function.terminator(block)) {
            Op::Jump => self.merge_successors(block) || self.avoid_dead_end(block) || self.forward_empty(block),
            Op::Branch => self.simplify_branch(block),
            Op::Switch => self.simplify_switch(block),
            Op::Invoke => self.invoke_to_call(block),
            Op::Unreachable => self.trim_dead_end(block),
            _ => false,
        }
    }

    fn simplify_branch(&mut self, block: Block) -> bool {
        self.fold_decided(block)
            || self.avoid_dead_end(block)
            || self.hoist_common(block)
            || self.thread(block)
            || self.absorb_equality_tests(block)
            || self.flatten(block)
            || self.join_with_successor(block)
            || self.disjunction_to_switch(block)
    }

    fn simplify_switch(&mut self, block: Block) -> bool {
        self.fold_decided(block)
            || self.remove_needless_cases(block)
            || self.hoist_common(block)
            || self.thread(block)
            || self.absorb_equality_tests(block)
            || self.switch_to_branch(block)
            || self.switch_to_selects(block)
            || (self.rules.makes_tables && self.switch_to_tables(block))
            || (self.rules.forwards_selectors && self.forward_selector(block))
            || self.share_equal_arms(block)
    }

    /// Counts the steps, and tells whether the budget had them. A rule that has begun to edit finishes regardless.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> bool {
        self.meter.spend(steps)
    }

    /// Counts one use of a rule. Always true, so that a rule can end with it.
    pub fn did(&mut self, rule: &'static str) -> bool {
        self.job.count(rule, 1);
        true
    }

    #[inline]
    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        from == to || self.ranks[to] < self.ranks[from]
    }

    /// Without constructs, where lanes rejoin follows from the graph's shape. Such a function keeps its joins and loops.
    pub fn depends_on_lanes(&mut self) -> bool {
        let function = &*self.function;
        *self.depends_on_lanes.get_or_insert_with(|| {
            let mut candidates = function.insts_where(|op| matches!(op, Op::Call | Op::Invoke | Op::Opaque));
            candidates.any(|inst| function.effects(inst).contains(Effects::LANE_DEPENDENT))
        })
    }
}
