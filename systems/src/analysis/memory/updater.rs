//! Keeping MemorySSA up to date through edits of its function.
//!
//! Edits are noted as they come and repaired together. The repair floods forward from the blocks whose last definition
//! or whose predecessors changed, as far as the next definition: only in that region can the state at a block's start
//! differ. All states that enter the region are known, since each block records its own. With those as the
//! definitions, the SSA updater's `Renamer` finds the state at each start. Its phis are minimal, so they are exactly
//! those of a fresh build.
//!
//! A batch costs the region, plus the instructions near a block's only edit or else all of that block's. One that
//! removes edges also searches the whole graph once, for what is no longer reached.

use super::{Access, AccessKind, MemorySsa, States};
use crate::analysis::alias::Aliases;
use crate::edit::ssa::PhiGraph;
use kernmill_engine::{Block, Edge, Function, IdSet, Inst, Meter, ids};
use rustc_hash::FxHashSet;
use std::iter::successors;

#[derive(Clone, Copy, Debug)]
enum Edit {
    Arrival(Inst),
    /// Of the definition that followed that state.
    Departure {
        after: Access,
    },
    Other,
}

/// One batch of edits. Tell it of each after making it in the function, and then `finish`. Until then the analysis
/// describes the function as it was, with removed accesses as tombstones.
#[derive(Debug, Default)]
#[must_use = "the edits take effect in `finish`"]
pub struct Updater {
    /// Blocks whose list of accesses changed.
    edited: Vec<(Block, Edit)>,
    /// Blocks whose list of predecessors changed.
    rewired: Vec<Block>,
    /// Whether a phi may have become trivial.
    may_lose_phis: bool,
    has_lost_edges: bool,
    has_new_addresses: bool,
    /// Instructions whose operands changed.
    changed: Vec<Inst>,
}

impl Updater {
    /// Follows a new instruction of any kind, and returns its access if it touches memory.
    pub fn inserted(&mut self, function: &Function, memory: &mut MemorySsa, inst: Inst) -> Option<Access> {
        memory.aliases.catch_up(function);
        memory.of_insts.grow(function.inst_bound(), None);
        let access = memory.access_of(inst).or_else(|| memory.add_access(function, inst))?;
        self.edited.push((function.block_of(inst), Edit::Arrival(inst)));
        Some(access)
    }

    /// Follows the removal of an instruction of any kind, also as part of a removed block.
    pub fn removed(&mut self, memory: &mut MemorySsa, inst: Inst) {
        let Some(access) = memory.of_insts.get_mut(inst).and_then(Option::take) else { return };
        self.leave_block(memory, access);
        memory.bury(access);
    }

    /// Follows an instruction of any kind to its new place.
    pub fn moved(&mut self, function: &Function, memory: &mut MemorySsa, inst: Inst) {
        let Some(access) = memory.access_of(inst) else { return };
        self.leave_block(memory, access);
        self.edited.push((function.block_of(inst), Edit::Arrival(inst)));
        // Moving may have cost it its notes.
        memory.locations[access] = memory.aliases.location_of(function, inst);
    }

    fn leave_block(&mut self, memory: &MemorySsa, access: Access) {
        if memory.kind(access) == AccessKind::Def {
            self.edited.push((memory.block(access), Edit::Departure { after: memory.defining(access) }));
            self.may_lose_phis = true;
        }
    }

    /// Follows `Function::split_block`, which made `tail`, or `Function::split_edge`.
    pub fn split(&mut self, function: &Function, tail: Block) {
        let halves = function.predecessors(tail).iter().map(|edge| edge.block).chain([tail]);
        self.edited.extend(halves.map(|block| (block, Edit::Other)));
        self.rewired.extend(function.successors(tail).iter().map(|edge| edge.block).chain([tail]));
    }

    /// Follows `Function::merge_into_predecessor`, which returned `head`.
    pub fn merged(&mut self, function: &Function, head: Block) {
        self.edited.push((head, Edit::Other));
        self.rewired.extend(function.successors(head).iter().map(|edge| edge.block));
    }

    /// Follows the leading of some edges into `target` through a new block, as into a preheader.
    pub fn funnelled(&mut self, through: Block, target: Block) {
        self.rewired.extend([through, target]);
        self.may_lose_phis = true;
    }

    /// Follows a new edge into the block. New blocks need no other notice than that of their edges.
    pub fn edge_added(&mut self, to: Block) {
        self.rewired.push(to);
    }

    /// Follows the removal of an edge into the block.
    pub fn edge_removed(&mut self, to: Block) {
        self.rewired.push(to);
        (self.has_lost_edges, self.may_lose_phis) = (true, true);
    }

    /// For a pass that has replaced values all over the function. The batch then takes every address apart again, and
    /// needs neither `operand_changed` nor `replacing`.
    pub fn addresses_changed(&mut self) {
        self.has_new_addresses = true;
    }

    /// Follows a changed operand of an instruction of any kind.
    pub fn operand_changed(&mut self, inst: Inst) {
        self.changed.push(inst);
    }

    /// Comes before the replacement of a value, while its users can still be told from those of its replacement.
    pub fn replacing(&mut self, function: &Function, memory: &mut MemorySsa, inst: Inst) {
        memory.address_users.catch_up(function);
        self.changed.extend(memory.address_users.users_of(inst));
    }

    /// Applies the batch.
    pub fn finish(mut self, function: &Function, memory: &mut MemorySsa, meter: &mut Meter) {
        memory.version += 1;
        memory.states.grow(function.block_bound(), States::EMPTY);
        self.refresh_addresses(function, memory, meter);
        self.refresh_reach(function, memory, meter);
        self.edited.sort_by_key(|&(block, _)| block);
        self.edited.retain(|&(block, _)| !function.is_block_removed(block));
        let mut seeds = std::mem::take(&mut self.rewired);
        for edits in self.edited.chunk_by(|first, second| first.0 == second.0) {
            let (block, edit) = edits[0];
            let before = memory.states[block].last_def;
            let passed = match edit {
                _ if edits.len() > 1 => memory.relink(function, block),
                Edit::Arrival(inst) if function.block_of(inst) == block => memory.link(function, inst),
                Edit::Departure { after } => memory.rename_after(
                    function,
                    block,
                    Some(after).filter(|&after| after != memory.state_at_start(block)),
                ),
                _ => memory.relink(function, block),
            };
            meter.count(passed);
            if memory.states[block].last_def != before {
                seeds.extend(function.successors(block).iter().map(|edge| edge.block));
            }
        }
        memory.rename_from(function, seeds, self.may_lose_phis, meter);
    }

    fn refresh_addresses(&mut self, function: &Function, memory: &mut MemorySsa, meter: &mut Meter) {
        if self.has_new_addresses {
            memory.aliases = Aliases::new(function);
            memory.address_users = Default::default();
            for access in memory.accesses.ids() {
                memory.locations[access] =
                    memory.inst(access).and_then(|inst| memory.aliases.location_of(function, inst));
            }
            return meter.count(function.inst_count());
        }
        if self.changed.is_empty() {
            memory.aliases.catch_up(function);
        } else {
            let affected = memory.address_users.affected_by(function, std::mem::take(&mut self.changed), meter);
            memory.aliases.survey_again(function, &affected);
            for inst in affected {
                if let Some(access) = memory.access_of(inst) {
                    memory.locations[access] = memory.aliases.location_of(function, inst);
                }
            }
        }
    }

    /// Finds the blocks that are now reached or no longer so, and counts their edges as changed.
    fn refresh_reach(&mut self, function: &Function, memory: &mut MemorySsa, meter: &mut Meter) {
        let targets = |block| function.successors(block).iter().map(|edge| edge.block);
        if !self.has_lost_edges {
            let is_entered =
                |block| function.predecessors(block).iter().any(|edge| memory.reached.contains(edge.block));
            let mut unreached: Vec<Block> =
                self.rewired.iter().copied().filter(|&b| !memory.reached.contains(b)).collect();
            unreached.sort_unstable();
            unreached.dedup();
            unreached.retain(|&block| is_entered(block));
            let gained = reach(function, &mut memory.reached, unreached);
            self.rewired.extend(gained.iter().flat_map(|&block| targets(block)));
            return meter.count(gained.len());
        }
        let before = std::mem::take(&mut memory.reached);
        reach(function, &mut memory.reached, vec![Block::ENTRY]);
        for block in
            ids(function.block_bound()).filter(|&block| before.contains(block) != memory.reached.contains(block))
        {
            self.rewired.extend(targets(block).chain([block]));
        }
        meter.count(function.block_bound());
    }
}

/// Adds what the blocks lead to, and returns those that are new.
fn reach(function: &Function, reached: &mut IdSet<Block>, mut found: Vec<Block>) -> Vec<Block> {
    found.retain(|&block| reached.insert(block));
    let mut next = 0;
    while let Some(&block) = found.get(next) {
        found.extend(function.successors(block).iter().map(|edge| edge.block).filter(|&to| reached.insert(to)));
        next += 1;
    }
    found
}

impl MemorySsa {
    fn bury(&mut self, access: Access) {
        (self.accesses[access].kind, self.accesses[access].inst) = (AccessKind::Removed, None);
        self.locations[access] = None;
    }

    /// Chains the block's accesses in their present order, and returns the instructions passed.
    fn relink(&mut self, function: &Function, block: Block) -> usize {
        let (States { start, .. }, mut last_def, mut passed) = (self.states[block], None, 0);
        for inst in function.insts(block) {
            passed += 1;
            let Some(access) = self.access_of(inst) else { continue };
            let data = &mut self.accesses[access];
            (data.block, data.defining) = (block, last_def.unwrap_or(start));
            if data.kind == AccessKind::Def {
                last_def = Some(access);
            }
        }
        self.states[block].last_def = last_def;
        passed
    }

    /// Gives the block another state at its start, in place of any phi, and returns the instructions passed.
    fn restart(&mut self, function: &Function, block: Block, start: Access) -> usize {
        if self.states[block].start == start {
            return 0;
        }
        if let Some(phi) = self.phi_of(block) {
            self.bury(phi);
        }
        self.states[block].start = start;
        self.rename_after(function, block, None)
    }

    /// Links the one access of its block that is not linked, and returns the instructions passed.
    fn link(&mut self, function: &Function, inst: Inst) -> usize {
        let Some(access) = self.access_of(inst) else { return 0 };
        let (block, mut passed) = (function.block_of(inst), 1);
        let earlier = successors(function.previous_inst(inst), |&inst| function.previous_inst(inst));
        let state = match earlier.inspect(|_| passed += 1).find_map(|inst| self.access_of(inst)) {
            Some(previous) if self.kind(previous) == AccessKind::Def => previous,
            Some(previous) => self.defining(previous),
            None => self.states[block].start,
        };
        (self.accesses[access].block, self.accesses[access].defining) = (block, state);
        passed + if self.kind(access) == AccessKind::Def { self.rename_after(function, block, Some(access)) } else { 0 }
    }

    /// Gives one of the block's definitions, or else the state at its start, to the accesses up to the next
    /// definition. Returns the instructions passed.
    fn rename_after(&mut self, function: &Function, block: Block, own_def: Option<Access>) -> usize {
        let state = own_def.unwrap_or(self.states[block].start);
        let first = match own_def.and_then(|def| self.inst(def)) {
            Some(inst) => function.next_inst(inst),
            None => function.insts(block).next(),
        };
        let mut passed = 0;
        for inst in successors(first, |&inst| function.next_inst(inst)) {
            passed += 1;
            let Some(access) = self.access_of(inst) else { continue };
            self.accesses[access].defining = state;
            if self.kind(access) == AccessKind::Def {
                return passed;
            }
        }
        self.states[block].last_def = own_def;
        passed
    }

    /// Finds the states at the start of the seeds and of all blocks that those flow on to.
    fn rename_from(&mut self, function: &Function, mut pending: Vec<Block>, may_lose_phis: bool, meter: &mut Meter) {
        let (mut region, mut members) = (Vec::new(), FxHashSet::default());
        while let Some(block) = pending.pop() {
            if function.is_block_removed(block) || !self.reached.contains(block) {
                meter.count(self.restart(function, block, Access::ENTRY));
                continue;
            }
            // More definitions and more edges never make a phi trivial.
            let keeps_phi = !may_lose_phis && self.phi_of(block).is_some();
            if keeps_phi || block == Block::ENTRY || !members.insert(block) {
                continue;
            }
            region.push(block);
            if self.states[block].last_def.is_none() {
                pending.extend(function.successors(block).iter().map(|edge| edge.block));
            }
        }

        let mut renamer = self.renamer.take().unwrap_or_default();
        renamer.reset();
        for edge in region.iter().flat_map(|&block| function.predecessors(block)) {
            let only_passes_on = members.contains(&edge.block) && self.states[edge.block].last_def.is_none();
            if !only_passes_on && self.reached.contains(edge.block) {
                renamer.define(edge.block, self.state_at_end(edge.block));
            }
        }
        let steps_before = renamer.meter.steps();
        for block in region {
            let start = renamer.value_at_start(&mut MemoryPhis { function, memory: self }, block);
            meter.count(self.restart(function, block, start));
        }
        meter.count(renamer.meter.steps() - steps_before);
        self.renamer = Some(renamer);
    }
}

/// MemorySSA as the renamer sees it. A block has one phi at most, and its operands are implied by the blocks before it.
struct MemoryPhis<'a> {
    function: &'a Function,
    memory: &'a mut MemorySsa,
}

impl PhiGraph for MemoryPhis<'_> {
    type Value = Access;

    fn predecessors(&self, block: Block) -> &[Edge] {
        self.function.predecessors(block)
    }

    fn is_dead(&self, block: Block) -> bool {
        !self.memory.reached.contains(block)
    }

    fn undefined(&mut self) -> Access {
        Access::ENTRY
    }

    fn add_phi(&mut self, block: Block) -> Access {
        self.memory.phi_of(block).unwrap_or_else(|| self.memory.add_phi(block))
    }

    fn set_phi_operand(&mut self, _: Access, _: usize, _: Access) {}

    /// `add_phi` keeps a block's phi whatever its operands were, so there is nothing to match.
    fn phis(&self, _: Block) -> impl Iterator<Item = Access> {
        std::iter::empty()
    }

    fn phi_operand(&self, phi: Access, slot: usize) -> Access {
        self.memory.state_at_end(self.function.predecessors(self.memory.block(phi))[slot].block)
    }

    fn phi_block(&self, state: Access) -> Option<Block> {
        (self.memory.kind(state) == AccessKind::Phi).then(|| self.memory.block(state))
    }
}
