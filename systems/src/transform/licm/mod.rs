//! The pass `licm`: moving out of loops what is the same on every trip.
//!
//! All is planned first, in one sweep in reverse post-order that sends each instruction straight to the outermost loop
//! that it can leave. So depth costs nothing, and only the loops that something leaves get a preheader. Then locations
//! that a loop both writes and has to itself are kept in a value while it runs.
//!
//! It sinks nothing but the stores of such locations, and it leaves irreducible loops alone.

mod hoist;
mod nest;
mod promote;
mod registers;
mod traffic;
mod weigh;

use crate::analysis::memory::{MemorySsa, Updater, WALK_LIMIT};
use crate::analysis::{Dominators, Loop, Loops};
use crate::edit::preheaders::preheader;
use crate::{Functions, Job, Pass, Scope, Uses, system};
use hoist::{Hoists, Move};
use kernmill_engine::{Block, Column, Function, FunctionTraits, Id, Place};
use nest::Nest;
use promote::Promotions;
use registers::Registers;
use traffic::Traffic;

pub const PASS: Pass = Pass {
    name: "licm",
    summary: "Move loop-invariant code out of loops, and keep locations in values through them",
    options: &[WALK_LIMIT],
    scope: Scope::Function,
    system: || system(move_invariant_code),
};

fn move_invariant_code(functions: Functions<(Uses<Dominators>, Uses<Loops>, Uses<MemorySsa>)>) {
    let walk_limit = functions.options().number(WALK_LIMIT.name);
    functions.for_each(|function, (mut cached_dominators, mut loops, mut cached_memory), job| {
        let dominators = cached_dominators.get(function, job.tuning);
        let loops = loops.get(function, dominators);
        if loops.is_empty() || function.traits().contains(FunctionTraits::STRICT_FLOATS) {
            return;
        }
        let memory = cached_memory.get(function, dominators, job.tuning);
        if memory.returns_twice() {
            return;
        }
        let nest = Nest::new(function, dominators, loops);
        let mut traffic = Traffic::new(loops, walk_limit, job);
        let mut hoists = Hoists::plan(function, memory, &nest, &mut traffic);
        let may_add_words = !hoists.moves.is_empty() || !hoists.fixed_stores.is_empty();
        let mut registers = (function.pool.target().has_lanes && may_add_words)
            .then(|| Registers::new(function, dominators, loops, &job.meter));
        if let Some(registers) = &mut registers {
            weigh::weigh(function, &nest, &mut hoists, registers);
        }
        let promotions = Promotions::plan(function, memory, &nest, &mut traffic, &hoists, registers, job);
        job.work(function.inst_count());
        if hoists.moves.is_empty() && promotions.is_empty() {
            return;
        }

        let preheaders = Column::filled(loops.len(), None);
        let mut motion = Motion { function, memory, loops, updater: Updater::default(), preheaders };
        motion.hoist(&hoists, job);
        promotions.apply(&mut motion, &mut cached_dominators, job);
        motion.updater.finish(motion.function, motion.memory, &mut job.meter);
        cached_memory.restamp(function);
    });
}

/// Edits the function and tells the updater.
struct Motion<'a> {
    function: &'a mut Function,
    memory: &'a mut MemorySsa,
    /// As they were before any block was added.
    loops: &'a Loops,
    updater: Updater,
    preheaders: Column<Loop, Option<Block>>,
}

impl Motion<'_> {
    /// The block that leads only into a loop of which `Nest::can_leave` holds. It is made if there is none.
    fn preheader(&mut self, l: Loop) -> Block {
        *self.preheaders[l].get_or_insert_with(|| {
            let bound = self.function.block_bound();
            let block = preheader(self.function, self.loops, l);
            if block.index() >= bound {
                self.updater.funnelled(block, self.loops.header(l));
                if self.function.has_phis(block) {
                    self.updater.addresses_changed();
                }
            }
            block
        })
    }

    fn hoist(&mut self, hoists: &Hoists, job: &mut Job) {
        for &Move { site, out_of } in &hoists.moves {
            let block = self.preheader(out_of);
            self.function.move_to(site.inst, Place::End(block));
            if !site.is_sure_in(self.loops.depth(out_of)) {
                let flags = self.function.flags(site.inst);
                self.function.prepare_to_speculate(site.inst);
                if self.function.flags(site.inst) != flags {
                    self.updater.addresses_changed();
                }
            }
            self.updater.moved(self.function, self.memory, site.inst);
        }
        job.count("hoisted", hoists.moves.len());
    }
}
