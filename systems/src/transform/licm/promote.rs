//! Keeping a location in a value while a loop runs: one load before it, and one store at each exit.
//!
//! The loop must reach the location only through plain loads and stores of one type, and must store to it on every
//! path to an exit, so that no path gains a store.

use super::Motion;
use super::hoist::{Hoists, Site};
use super::nest::Nest;
use super::registers::{Growth, Registers};
use super::traffic::Traffic;
use super::weigh::LOAD_WORK;
use crate::Job;
use crate::analysis::Words;
use crate::analysis::alias::{Base, Origin, Overlap};
use crate::analysis::memory::{Access, MemorySsa};
use crate::analysis::{Cached, Dominators, Exit, Loop, Loops};
use crate::edit::ssa::SsaBatch;
use crate::facts::words_of;
use crate::facts::{depends_on_lanes, may_add_load};
use kernmill_engine::{
    Block, Flags, Function, FunctionTraits, IdSet, Inst, InstData, Meaning, Meter, Op, Place, Type, Value,
};
use rustc_hash::FxHashSet;

/// Each exit gets a store.
const MOST_EXITS: usize = 8;
/// How many loops around a store are tried, from the inside out.
const MOST_LOOPS: usize = 8;

struct Promotion {
    through: Loop,
    /// The store whose address and alignment the new accesses take.
    model: Inst,
    /// The loads and stores that go, in the order of each block.
    members: Vec<Inst>,
    needs_first_value: bool,
}

pub(super) struct Promotions(Vec<Promotion>);

struct Planner<'p, 'a> {
    function: &'p Function,
    memory: &'p MemorySsa,
    nest: &'p Nest<'p>,
    traffic: &'p mut Traffic<'a>,
    hoists: &'p Hoists,
    /// The addresses, as base and offset, that a loop is known to share with some other access.
    refused: FxHashSet<(Loop, Base, i64)>,
    /// For the members of all attempts together.
    budget: Meter,
    taken: IdSet<Inst>,
}

impl Planner<'_, '_> {
    fn outermost(&mut self, store: Site) -> Option<Promotion> {
        let (function, loops) = (self.function, self.nest.loops);
        let address_depth = self.hoists.depth_of(function, self.nest, store.home, function.operand(store.inst, 0));
        // Lanes that left on different trips run the store at an exit together.
        if depends_on_lanes(function, store.inst) {
            return None;
        }
        let mut best = None;
        for l in loops.enclosing(store.home).take(MOST_LOOPS).take_while(|&l| loops.depth(l) > address_depth) {
            let Some(exits) = loops.exits(l).filter(|exits| self.can_store_at(l, exits)) else { continue };
            let is_sure = store.is_sure_in(loops.depth(l));
            let precedes_exits =
                exits.iter().all(|exit| self.nest.dominators.dominates(function.block_of(store.inst), exit.from));
            if !is_sure && !precedes_exits {
                continue;
            }
            let Some(members) = self.members(l, store.inst) else { break };
            let needs_first_value = !precedes_exits || members.iter().any(|&member| function.op(member) == Op::Load);
            if !needs_first_value || may_add_load(function, self.memory.aliases(), store.inst, is_sure) {
                best = Some(Promotion { through: l, model: store.inst, members, needs_first_value });
            }
        }
        best
    }

    fn can_store_at(&self, l: Loop, exits: &[Exit]) -> bool {
        let function = self.function;
        // A block on a construct's break would take away what makes that branch legal.
        let has_room = |exit: &Exit| {
            function.op(function.terminator(exit.from)).is_plain_branch()
                && (!function.pool.target().is_structured || is_dedicated(function, self.nest.loops, l, exit.to))
        };
        self.nest.can_leave(l) && (1..=MOST_EXITS).contains(&exits.len()) && exits.iter().all(has_room)
    }

    fn members(&mut self, l: Loop, store: Inst) -> Option<Vec<Inst>> {
        let (function, memory) = (self.function, self.memory);
        let (location, ty) = (memory.location(memory.access_of(store)?)?, accessed_type(function, store)?);
        let ends_with_function = memory.aliases().origin(location) == Origin::Local;
        if !function.pool.can_phi(ty) || (!ends_with_function && self.traffic.contents(function, memory, l).may_leave) {
            return None;
        }
        let (aliases, address) = (memory.aliases(), (l, location.base, location.offset));
        if self.refused.contains(&address) {
            return None;
        }
        let is_member = |access: Access| {
            let Some((inst, own)) = memory.inst(access).zip(memory.location(access)) else { return false };
            self.budget.spend(1)
                && accessed_type(function, inst) == Some(ty)
                && aliases.overlap(function, own, location) == Overlap::Must
                // A load of what it claims to be constant is hoisted whatever the loop stores.
                && !aliases.is_constant(function, own)
                && !self.taken.contains(inst)
        };
        let Some(members) = self.traffic.users_of(function, memory, l, location, is_member) else {
            self.refused.insert(address);
            return None;
        };
        members.into_iter().map(|access| memory.inst(access)).collect()
    }
}

/// Of a plain load or store.
fn accessed_type(function: &Function, inst: Inst) -> Option<Type> {
    match function.op(inst) {
        _ if function.flags(inst).intersects(Flags::NOT_SIMPLE) => None,
        Op::Load => Some(function.ty(inst)),
        Op::Store => Some(function.type_of(function.operand(inst, 1))),
        _ => None,
    }
}

fn is_dedicated(function: &Function, loops: &Loops, l: Loop, exit: Block) -> bool {
    function.predecessors(exit).iter().all(|edge| loops.contains(l, edge.block))
}

impl Promotions {
    pub fn plan(
        function: &Function,
        memory: &MemorySsa,
        nest: &Nest,
        traffic: &mut Traffic,
        hoists: &Hoists,
        mut registers: Option<Registers>,
        job: &mut Job,
    ) -> Self {
        // A coroutine's frame may be gone at the exit that a suspension takes.
        if hoists.fixed_stores.is_empty() || function.traits().contains(FunctionTraits::COROUTINE) {
            return Self(Vec::new());
        }
        let budget = job.meter.with_budget(2 * MOST_LOOPS * memory.access_bound() + 1024);
        let (refused, taken) = (FxHashSet::default(), IdSet::default());
        let mut planner = Planner { function, memory, nest, traffic, hoists, refused, budget, taken };
        let (mut promotions, mut widest_join) = (Vec::new(), None);
        let mut phis = job.meter.for_phis(function);
        for &store in &hoists.fixed_stores {
            if planner.taken.contains(store.inst) {
                continue;
            }
            let Some(promotion) = planner.outermost(store) else { continue };
            let words = words_of(&function.pool, function.type_of(function.operand(store.inst, 1)));
            let growth = Growth::of(Words { divergent: words, vector: words, uniform: 0 });
            if registers.as_mut().is_some_and(|it| !it.take(promotion.through, growth, 2 * LOAD_WORK)) {
                continue;
            }
            // It counts as if every block of its loop were a join.
            let widths = function.blocks().map(|block| function.predecessors(block).len());
            let widest_join = *widest_join.get_or_insert_with(|| widths.max().unwrap_or(0));
            if widest_join > function.pool.target().max_phi_inputs
                || !phis.spend_on_phi(nest.loops.blocks(promotion.through).len() + widest_join)
            {
                break;
            }
            for &member in &promotion.members {
                planner.taken.insert(member);
            }
            promotions.push(promotion);
        }
        Self(promotions)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(mut self, motion: &mut Motion, dominators: &mut Cached<Dominators>, job: &mut Job) {
        if self.is_empty() {
            return;
        }
        // The forest does not know the blocks on exit edges, so all preheaders come first.
        self.0.iter().for_each(|promotion| _ = motion.preheader(promotion.through));
        let mut rewrite = Rewrite { batch: SsaBatch::default(), added: Vec::new(), stand_ins: Vec::new() };
        self.0.iter_mut().for_each(|promotion| rewrite.promote(motion, promotion));
        rewrite.batch.repair(motion.function, dominators.get(motion.function, job.tuning), &job.meter);
        for stand_in in rewrite.stand_ins {
            motion.function.replace(stand_in, motion.function.operand(stand_in, 0));
        }
        rewrite.added.into_iter().for_each(|inst| _ = motion.updater.inserted(motion.function, motion.memory, inst));
        motion.updater.addresses_changed();
        job.count("promoted", self.0.len());
    }
}

struct Rewrite {
    batch: SsaBatch,
    added: Vec<Inst>,
    /// Loads that have become copies of a value which is not known yet.
    stand_ins: Vec<Inst>,
}

impl Rewrite {
    fn promote(&mut self, motion: &mut Motion, promotion: &mut Promotion) {
        let Promotion { through, model, ref mut members, needs_first_value } = *promotion;
        let (preheader, function) = (motion.preheader(through), &mut *motion.function);
        let (address, ty) = (function.operand(model, 0), function.type_of(function.operand(model, 1)));
        let (variable, unknown) = (self.batch.add_variable(ty), Value::from(function.pool.poison(ty)));
        let mut notes =
            function.pool.retain_notes(function.notes(model), |meaning| matches!(meaning, Meaning::Access(_)));
        for &member in members.iter() {
            notes = function.pool.merge_notes(notes, function.notes(member));
        }
        let store = InstData { notes, flags: function.flags(model) - Flags::INITIALIZER, ..function.data(model) };

        let mut first_value = unknown;
        if needs_first_value {
            let data =
                InstData { notes, ..InstData::new(Op::Load, ty).with_flags(store.flags).located(store.location) };
            let load = function.insert(Place::End(preheader), data, &[address]);
            self.added.push(load);
            first_value = load.into();
        }
        self.batch.define(variable, preheader, first_value);

        members.sort_by_key(|&member| function.block_of(member));
        let mut last_stored = None;
        for &member in members.iter() {
            let block = function.block_of(member);
            motion.updater.removed(motion.memory, member);
            match (function.op(member), last_stored) {
                (Op::Store, _) => {
                    last_stored = Some((block, function.operand(member, 1)));
                    self.batch.define(variable, block, function.operand(member, 1));
                    function.remove(member);
                }
                (_, Some((stored_in, value))) if stored_in == block => _ = function.replace(member, value),
                _ => {
                    let copy = InstData { notes: function.notes(member), ..InstData::new(Op::Copy, ty) };
                    function.rewrite(member, copy, &[unknown]);
                    self.batch.add_use(variable, member, 0);
                    self.stand_ins.push(member);
                }
            }
        }

        for block in exit_blocks(motion, through) {
            let store = motion.function.insert(Place::Start(block), store, &[address, unknown]);
            self.batch.add_use(variable, store, 1);
            self.added.push(store);
        }
    }
}

/// The blocks that only the loop leads to, and through one of which every path leaves it. Some may be new.
fn exit_blocks(motion: &mut Motion, l: Loop) -> Vec<Block> {
    let mut blocks = Vec::new();
    for &Exit { from, index, .. } in motion.loops.exits(l).unwrap_or_default() {
        let mut block = motion.function.successor(from, index as usize);
        if !is_dedicated(motion.function, motion.loops, l, block) {
            block = motion.function.split_edge(from, index as usize);
            motion.updater.split(motion.function, block);
        }
        blocks.extend(Some(block).filter(|block| !blocks.contains(block)));
    }
    blocks
}
