//! Loop-closed SSA form: a value leaves its loop only through a phi in an exit block.
//!
//! A block outside a loop whose immediate dominator is inside it is on the boundary: an exit block, or one where
//! paths from several exits meet. A use outside the loop takes the phi of the one boundary block that dominates it, so unlike the SSA updater
//! this never walks the blocks in between. A new phi starts with the value itself on every edge, and its operands are
//! uses like any other, which also carries a value out of a whole nest. A phi's block lies deeper in the dominator tree
//! than its value's, so this ends.
//!
//! Irreducible cycles do not count as loops. What cannot pass through a phi is left as it is.

use crate::analysis::{Dominators, Loop, Loops};
use crate::edit::ssa::{UseSite, only_input};
use crate::{Job, OptionSpec};
use kernmill_engine::{Block, Column, Flags, Function, IdSet, Inst, Op, Value};
use rustc_hash::FxHashMap;

/// How many of a block's phis are tried before a new one is made.
pub const PHI_SEARCH_LIMIT: OptionSpec = OptionSpec::number("phi-search-limit", DEFAULT_SEARCH_LIMIT);
pub const DEFAULT_SEARCH_LIMIT: usize = 80;

/// Closes the reducible loops that are wanted, in one sweep over the function. The CFG does not change.
pub fn close_loops(
    function: &mut Function,
    dominators: &Dominators,
    loops: &Loops,
    wanted: impl Fn(Loop) -> bool,
    search_limit: usize,
    job: &mut Job,
) {
    Closer::new(dominators, loops, wanted, search_limit).run(function, job);
}

fn may_take_phi(function: &Function, user: Inst, index: usize, value: Inst) -> bool {
    let is_special = function.op(value) == Op::Alloca && function.flags(value).contains(Flags::SPECIAL_SLOT);
    function.pool.can_phi(function.ty(value)) && !is_special && !function.is_fixed_operand(user, index)
}

struct Closer<'a> {
    dominators: &'a Dominators,
    loops: &'a Loops,
    search_limit: usize,
    /// The nearest loop around each, itself included, that is to be closed.
    closed: Column<Loop, Option<Loop>>,
    /// The phi that carries a value through a boundary block.
    phis: FxHashMap<(Inst, Block), Inst>,
    /// The boundary blocks whose own phis are among those.
    searched: IdSet<Block>,
    /// The operands of new phis.
    pending: Vec<(Inst, usize)>,
}

impl<'a> Closer<'a> {
    fn new(dominators: &'a Dominators, loops: &'a Loops, wanted: impl Fn(Loop) -> bool, search_limit: usize) -> Self {
        Self {
            dominators,
            loops,
            search_limit,
            closed: loops.nearest(|l| loops.is_reducible(l) && wanted(l)),
            phis: FxHashMap::default(),
            searched: IdSet::default(),
            pending: Vec::new(),
        }
    }

    fn run(mut self, function: &mut Function, job: &mut Job) {
        if self.closed.values().iter().all(Option::is_none) {
            return;
        }
        let size = function.inst_count();
        let mut escapes = Vec::new();
        for user in function.all_insts() {
            for index in 0..function.operand_count(user) {
                let Some((value, _, site)) = self.escape(function, user, index) else { continue };
                if self.dominators.is_reachable(site) && may_take_phi(function, user, index, value) {
                    escapes.push((value, self.dominators.tree().subtree(site).start, user, index));
                }
            }
        }
        escapes.sort_unstable();
        // In preorder, a use goes on from the phis that the last one passed, and does not climb the whole nest again.
        let mut passed: Vec<Inst> = Vec::new();
        for uses in escapes.chunk_by(|a, b| a.0 == b.0) {
            passed.clear();
            for &(_, _, user, index) in uses {
                let site = UseSite::of(function, user, index).block();
                while passed.pop_if(|phi| !self.dominators.dominates(function.block_of(*phi), site)).is_some() {}
                if let Some(&phi) = passed.last() {
                    function.set_operand(user, index, phi);
                }
                while let Some(phi) = self.leave_one_loop(function, user, index) {
                    passed.push(phi);
                    job.work(1);
                }
            }
        }
        while let Some((phi, slot)) = self.pending.pop() {
            while self.leave_one_loop(function, phi, slot).is_some() {
                job.work(1);
            }
        }
        job.work(size);
        job.count("phis", function.inst_count() - size);
    }

    /// If the operand is read outside its value's loop: the value, the loop, and the block that reads it.
    #[inline]
    fn escape(&self, function: &Function, user: Inst, index: usize) -> Option<(Inst, Loop, Block)> {
        let value = function.operand(user, index).as_inst()?;
        let l = self.closed[self.loops.innermost(function.block_of(value))?]?;
        let site = UseSite::of(function, user, index).block();
        (!self.loops.contains(l, site)).then_some((value, l, site))
    }

    /// Takes an operand out of one loop, and returns the phi that it names now.
    fn leave_one_loop(&mut self, function: &mut Function, user: Inst, index: usize) -> Option<Inst> {
        let (value, l, site) = self.escape(function, user, index)?;
        let header = self.loops.header(l);
        let is_after_loop = |block| !self.loops.contains(l, block) && self.dominators.dominates(header, block);
        let boundary = is_after_loop(site).then(|| self.dominators.tree().highest_ancestor(site, is_after_loop))?;
        if function.predecessors(boundary).len() > function.pool.target().max_fan {
            return None;
        }
        let phi = self.phi_for(function, value, boundary);
        function.set_operand(user, index, phi);
        Some(phi)
    }

    fn phi_for(&mut self, function: &mut Function, value: Inst, boundary: Block) -> Inst {
        if self.searched.insert(boundary) {
            let carried = |phi| only_input(function, phi)?.as_inst();
            let known = function.phis(boundary).take(self.search_limit);
            self.phis.extend(known.filter_map(|phi| Some(((carried(phi)?, boundary), phi))));
        }
        *self.phis.entry((value, boundary)).or_insert_with(|| {
            let ty = function.ty(value);
            let phi = function.add_unset_phi(boundary, ty);
            for slot in 0..function.operand_count(phi) {
                let is_reached = self.dominators.is_reachable(function.predecessors(boundary)[slot].block);
                let input: Value = if is_reached { value.into() } else { function.pool.poison(ty).into() };
                function.set_operand(phi, slot, input);
                self.pending.push((phi, slot));
            }
            phi
        })
    }
}
