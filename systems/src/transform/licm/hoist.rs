//! Choosing what goes before which loop.
//!
//! An instruction leaves the loops that define none of its operands and write nothing that it reads. One that may trap
//! leaves only the loops that are sure to run it, unless it may run in vain.
//!
//! On a GPU a value that is live through a loop holds a register of every lane, and spilling one costs more than most
//! arithmetic. So there, code leaves only the loops that run it on every trip, and `weigh` has the last word.

use super::nest::{Nest, may_leave};
use super::traffic::Traffic;
use crate::analysis::Loop;
use crate::analysis::memory::MemorySsa;
use crate::facts::{may_move, may_run_in_vain};
use kernmill_engine::{Column, Function, Inst, Op, Value};

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub site: Site,
    pub out_of: Loop,
}

/// A place in a loop.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub inst: Inst,
    pub home: Loop,
    /// The depth of the outermost loop that is never entered without running it.
    pub sure_depth: Option<usize>,
}

impl Site {
    pub fn is_sure_in(&self, depth: usize) -> bool {
        self.sure_depth.is_some_and(|sure| sure <= depth)
    }
}

pub(super) struct Hoists {
    /// Each after those of its operands.
    pub moves: Vec<Move>,
    /// The stores whose address is fixed in some loop around them.
    pub fixed_stores: Vec<Site>,
    /// The outermost loop that each instruction leaves.
    pub left: Column<Inst, Option<Loop>>,
}

impl Hoists {
    pub fn plan(function: &Function, memory: &MemorySsa, nest: &Nest, traffic: &mut Traffic) -> Self {
        let left = Column::filled(function.inst_bound(), None);
        let mut hoists = Self { moves: Vec::new(), fixed_stores: Vec::new(), left };
        for &block in nest.dominators.order() {
            let Some(home) = nest.loops.innermost(block) else { continue };
            let mut sure_depth = nest.sure_depth(block);
            if function.pool.target().has_lanes && nest.unconditional_depth(home, block).is_none() {
                continue;
            }
            for inst in function.insts(block) {
                let (site, op) = (Site { inst, home, sure_depth }, function.op(inst));
                if op == Op::Store {
                    let is_fixed =
                        hoists.depth_of(function, nest, home, function.operand(inst, 0)) < nest.loops.depth(home);
                    hoists.fixed_stores.extend(is_fixed.then_some(site));
                } else if op != Op::Phi && !op.is_terminator() {
                    hoists.consider(function, memory, nest, traffic, site);
                }
                sure_depth = sure_depth.filter(|_| !may_leave(function, inst));
            }
        }
        hoists
    }

    /// How many of the loops around `home` will hold the value's definition.
    #[inline]
    pub fn depth_of(&self, function: &Function, nest: &Nest, home: Loop, value: Value) -> usize {
        let Some(inst) = value.as_inst() else { return 0 };
        let defined_in =
            self.left[inst].map_or_else(|| nest.loops.innermost(function.block_of(inst)), |l| nest.loops.parent(l));
        nest.levels.shared_depth(home, defined_in)
    }

    #[inline]
    fn consider(&mut self, function: &Function, memory: &MemorySsa, nest: &Nest, traffic: &mut Traffic, site: Site) {
        let (Site { inst, home, .. }, mut depth) = (site, 0);
        let own_depth = nest.loops.depth(home);
        for operand in function.operands(inst) {
            depth = depth.max(self.depth_of(function, nest, home, operand));
            if depth == own_depth {
                return;
            }
        }
        if !may_move(function, inst) {
            return;
        }
        if function.pool.target().has_lanes {
            depth =
                depth.max(nest.unconditional_depth(home, function.block_of(inst)).map_or(own_depth, |outer| outer - 1));
        }
        if !may_run_in_vain(function, inst, || memory.aliases().is_dereferenceable(function, inst)) {
            depth = depth.max(site.sure_depth.map_or(own_depth, |sure| sure - 1));
        }
        if function.effects(inst).reads() && depth < own_depth {
            depth =
                depth.max(traffic.disturbed_depth(function, memory, nest, inst, nest.levels.ancestor(home, depth + 1)));
        }
        if let Some(out_of) = nest.choices(home, depth + 1).next() {
            self.left[inst] = Some(out_of);
            self.moves.push(Move { site, out_of });
        }
    }
}
