//! Merging a block into its only predecessor, and bypassing an empty one. Both lower the blocks.

use super::edits::{ends_in, is_loop_note, is_passage};
use super::worklist::{MAX_PHI_GROWTH, Simplifier, WIDE};
use kernmill_engine::{Block, Note, Notes, Op, Value};
use smallvec::{SmallVec, smallvec};

/// A block that took in others moves at once only up to this size. A longer one waits, or a chain that becomes
/// mergeable from its far end would be moved once for each of its blocks.
const SHORT: usize = 32;

impl Simplifier<'_> {
    /// Appends the whole chain of blocks that only this one leads to.
    pub fn merge_successors(&mut self, head: Block) -> bool {
        self.merge_chain(head, false)
    }

    pub fn merge_waiting_chains(&mut self) {
        for mut head in std::mem::take(&mut self.unmerged) {
            while let [edge] = *self.function.predecessors(head)
                && self.mergeable_successor(edge.block).is_some()
                && self.spend(1)
            {
                head = edge.block;
            }
            if !self.function.is_block_removed(head) && self.merge_chain(head, true) {
                self.clean_up();
                self.queue_with_predecessors(head);
            }
        }
    }

    fn merge_chain(&mut self, head: Block, moves_long_blocks: bool) -> bool {
        let mut merged = 0;
        while let Some(next) = self.mergeable_successor(head) {
            if self.grown.contains(next) {
                let size = self.function.insts(next).take(if moves_long_blocks { usize::MAX } else { SHORT }).count();
                self.spend(size);
                if size == SHORT && !moves_long_blocks {
                    self.unmerged.push(next);
                    break;
                }
            }
            if self.function.has_phis(next) {
                self.simplify_phis(next);
            }
            self.function.merge_into_predecessor(next);
            self.spend(1 + self.function.successors(head).len());
            merged += 1;
        }
        if merged > 0 {
            self.grown.insert(head);
            self.job.count("merged-blocks", merged);
        }
        merged > 0
    }

    fn mergeable_successor(&mut self, head: Block) -> Option<Block> {
        let function = &*self.function;
        let next = ends_in(function, head, Op::Jump).then(|| function.successor(head, 0))?;
        let is_alone = function.predecessors(next).len() == 1 && !self.is_back_edge(head, next);
        let is_free = is_alone && !function.is_address_taken(next) && !self.token_blocks.contains(next);
        (is_free && (!self.is_structured || self.constructs_allow_merge(head, next))).then_some(next)
    }

    pub fn forward_empty(&mut self, block: Block) -> bool {
        if !is_passage(self.function, block) {
            return false;
        }
        // Nested joins go from the outermost, so that each edge moves once.
        let mut chain: SmallVec<[Block; 2]> = smallvec![block];
        let mut next = self.function.successor(block, 0);
        let is_wide = self.function.predecessors(block).len() > WIDE;
        while is_wide && next != block && is_passage(self.function, next) && self.visited_early.insert(next) {
            chain.push(next);
            next = self.function.successor(next, 0);
        }
        let mut has_changed = false;
        for &passage in chain.iter().rev() {
            if !self.function.is_block_removed(passage)
                && is_passage(self.function, passage)
                && self.may_bypass(passage)
            {
                self.bypass(passage);
                self.clean_up();
                has_changed = true;
            }
        }
        has_changed
    }

    fn may_bypass(&mut self, block: Block) -> bool {
        let (target, entries) = (self.function.successor(block, 0), self.function.predecessors(block).len());
        if target == block || entries == 0 || (self.is_structured && !self.constructs_allow_bypass(block, target)) {
            return false;
        }
        let shapes_loop = entries > 1 && (self.headers.contains(block) || self.headers.contains(target));
        if (shapes_loop && (self.rules.keeps_loops || self.depends_on_lanes())) || !self.phis_allow_bypass(block) {
            return false;
        }
        self.marks.clear();
        (0..entries).all(|slot| {
            let from = self.function.predecessors(block)[slot].block;
            !self.marks.insert(from, 0)
                || (!ends_in(self.function, from, Op::OpaqueTerminator)
                    && !self.would_confuse_loops(from, block, target)
                    && self.may_link(from, target, &self.values_through(block, slot, 0)))
        })
    }

    /// Whether only the target's phis use the block's, and do not grow too much.
    fn phis_allow_bypass(&mut self, block: Block) -> bool {
        let (function, values) = (&*self.function, self.function.phi_values(block, 0));
        let is_own = |value: &&Value| value.as_inst().is_some_and(|inst| function.block_of(inst) == block);
        let passed_on = values.iter().filter(is_own).count();
        let (phis, uses) = function.phis(block).fold((0, 0), |(n, uses), phi| (n + 1, uses + function.use_count(phi)));
        let entries = function.predecessors(block).len();
        let width = function.predecessors(function.successor(block, 0)).len() + entries;
        let fits = (entries - 1) * values.len().saturating_sub(phis) <= MAX_PHI_GROWTH
            && (values.is_empty() || width <= function.pool.target().max_fan);
        self.spend(values.len() + phis) && uses == passed_on && fits
    }

    /// A loop note stands on a terminator, so one that closed two loops would speak for both.
    fn would_confuse_loops(&mut self, from: Block, block: Block, target: Block) -> bool {
        if !self.is_back_edge(block, target) {
            return false;
        }
        let (theirs, ours) = (self.loop_note(from), self.loop_note(block));
        let edges = self.function.successors(from);
        let closes_other = || edges.iter().any(|edge| edge.block != target && self.is_back_edge(from, edge.block));
        let (is_confused, cost) = (theirs != ours && (theirs != Notes::NONE || closes_other()), edges.len());
        !self.spend(cost) || is_confused
    }

    fn bypass(&mut self, block: Block) {
        let target = self.function.successor(block, 0);
        let note = if self.is_back_edge(block, target) { self.loop_note(block) } else { Notes::NONE };
        self.rescue_declarations(block, self.function.predecessors(block)[0].block);
        while let Some(&edge) = self.function.predecessors(block).last() {
            let values = self.values_through(block, self.function.predecessors(block).len() - 1, 0);
            self.redirect(edge.block, edge.slot(), target, &values);
            self.give_loop_note(edge.block, note);
            // A structured target does not allow two equal targets, so this cannot wait for the budget.
            let is_doubled = ends_in(self.function, edge.block, Op::Branch)
                && self.function.successor(edge.block, 1 - edge.slot()) == target;
            if is_doubled {
                self.take_edge(edge.block, 0);
            }
        }
        self.did("forwarded-blocks");
    }

    pub fn give_loop_note(&mut self, block: Block, note: Notes) {
        let (end, pool) = (self.function.terminator(block), &self.function.pool);
        if note != Notes::NONE {
            let others = pool.notes(self.function.notes(end)).iter().filter(|note| !is_loop_note(note.meaning));
            let all: Vec<Note> = others.chain(pool.notes(note)).copied().collect();
            let notes = self.function.pool.intern_notes(&all);
            self.function.set_notes(end, notes);
        }
    }
}
