//! The blocks that unrolling a loop copies, and whether they can be copied.
//!
//! In structured code they are the loop's whole construct, with the blocks that only lead out of it.

use crate::analysis::{Constructs, Dominators, Exit, Loop, Loops};
use crate::edit::Escapes;
use crate::edit::preheaders::{Entrance, Entrances, can_split, is_pad, split_with_roles};
use kernmill_engine::{Block, Construct, Effects, Function, IdSet, Inst, Meter, Op, Scratch, Type, TypeTraits, Value};
use std::cell::OnceCell;

pub struct Region {
    /// In structural reverse post-order, so the header is the first and each construct is contiguous.
    pub blocks: Vec<Block>,
    pub exits: Vec<Exit>,
    pub construct: Option<Construct>,
    /// Instructions, without debug records.
    pub size: usize,
}

impl Region {
    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    /// The block that all exits lead to.
    pub fn only_target(&self) -> Option<Block> {
        let target = self.exits.first()?.to;
        self.exits.iter().all(|exit| exit.to == target).then_some(target)
    }

    /// If other edges enter the block that all exits lead to, gives the exits a block of their own, so that the SSA
    /// updater need not search behind those edges for each value. Tells whether it did.
    pub fn dedicate_exit(&self, function: &mut Function) -> bool {
        let Some(target) = self.only_target() else { return false };
        let entrance = |exit: &Exit| Entrance { from: exit.from, index: exit.index as usize, home: None };
        let exits: Entrances = self.exits.iter().map(entrance).collect();
        if function.predecessors(target).len() == exits.len()
            || is_pad(function, target)
            || !can_split(function, &exits)
        {
            return false;
        }
        split_with_roles(function, target, &exits);
        true
    }

    /// The values that are used outside, other than by a phi on an exit.
    pub fn escaping(&self, function: &Function, escapes: &mut Escapes) -> Vec<Inst> {
        let carried = self.exits.iter().flat_map(|exit| function.phi_values(exit.from, exit.index as usize));
        escapes.find(function, &self.blocks, &carried.collect::<Vec<Value>>())
    }
}

pub enum Obstacle {
    Size,
    Shape,
}

pub struct Surveyor<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    loops: &'a Loops,
    constructs: OnceCell<Constructs>,
    /// The blocks of regions that will be unrolled.
    claimed: IdSet<Block>,
    /// The blocks of the region at hand.
    members: Scratch<Block, ()>,
    escapes: Escapes,
    /// A nest whose loops all fail is surveyed once for each.
    meter: Meter,
}

impl<'a> Surveyor<'a> {
    pub fn new(function: &'a Function, dominators: &'a Dominators, loops: &'a Loops, meter: &Meter) -> Self {
        Self {
            function,
            dominators,
            loops,
            constructs: OnceCell::new(),
            claimed: IdSet::default(),
            members: Scratch::default(),
            escapes: Escapes::default(),
            meter: meter.with_budget(64 * function.inst_count()),
        }
    }

    /// The loop's region, if so many copies can be made of it. They are charged to `growth`.
    pub fn claim(&mut self, l: Loop, copies: usize, max_size: usize, growth: &mut Meter) -> Result<Region, Obstacle> {
        let region = self.survey(l, max_size / copies)?;
        let new_edges = region.exits.len().saturating_mul(copies);
        let exit_operands: usize = region.exits.iter().map(|exit| self.function.phis(exit.to).count()).sum();
        let cost = (region.size + exit_operands / 8).saturating_mul(copies);
        if new_edges > self.function.pool.target().max_fan || !growth.spend(cost) {
            return Err(Obstacle::Size);
        }
        for &block in &region.blocks {
            self.claimed.insert(block);
        }
        Ok(region)
    }

    fn survey(&mut self, l: Loop, max_size: usize) -> Result<Region, Obstacle> {
        let (function, mut region) = (self.function, self.gather(l, max_size)?);
        for &from in &region.blocks {
            let edges =
                function.successors(from).iter().zip(0..).filter(|(edge, _)| !self.members.contains(edge.block));
            region.exits.extend(edges.map(|(edge, index)| Exit { from, index, to: edge.block }));
        }
        let is_sound = region.blocks[1..].iter().all(|&block| self.is_enclosed(block, region.header()))
            && !function.insts(region.header()).any(|inst| function.op(inst).is_pad())
            && !self.has_stranded_continue(&region)
            && region
                .escaping(function, &mut self.escapes)
                .iter()
                .all(|&inst| function.pool.can_phi(function.ty(inst)));
        if is_sound { Ok(region) } else { Err(Obstacle::Shape) }
    }

    fn gather(&mut self, l: Loop, max_size: usize) -> Result<Region, Obstacle> {
        let (function, loops) = (self.function, self.loops);
        let header = loops.header(l);
        let construct = function.construct(header);
        if construct.is_some_and(Construct::is_loop) != function.pool.target().is_structured {
            return Err(Obstacle::Shape);
        }
        let is_inside = |block| construct.map_or_else(|| loops.contains(l, block), |it| it.merge() != block);
        let mut region = Region { blocks: Vec::new(), exits: Vec::new(), construct, size: 0 };
        self.members.clear();
        self.members.insert(header, ());
        let mut path = vec![(header, 0)];
        while let Some((block, index)) = path.last_mut() {
            if *index == 0 {
                region.size += self.size_of(*block)?;
                if region.size > max_size {
                    return Err(Obstacle::Size);
                }
            }
            let next = function.structural_successor(*block, *index);
            *index += 1;
            match next {
                Some(next) if is_inside(next) && self.members.insert(next, ()) => path.push((next, 0)),
                Some(_) => {}
                None => {
                    region.blocks.push(*block);
                    path.pop();
                }
            }
        }
        region.blocks.reverse();
        Ok(region)
    }

    fn size_of(&mut self, block: Block) -> Result<usize, Obstacle> {
        let function = self.function;
        if self.claimed.contains(block) || function.is_address_taken(block) {
            return Err(Obstacle::Shape);
        }
        let mut size = 0;
        for inst in function.insts(block) {
            if !self.meter.spend(1) {
                return Err(Obstacle::Size);
            }
            if !can_copy(function, inst) {
                return Err(Obstacle::Shape);
            }
            size += function.weight(inst);
        }
        Ok(size)
    }

    /// In a copy, a `continue` is a break from a switch around the iteration. It cannot be that inside another switch,
    /// or if the continue target already is a merge block.
    fn has_stranded_continue(&self, region: &Region) -> bool {
        let (function, header) = (self.function, region.header());
        let Some(target) = region.construct.and_then(Construct::continue_target) else { return false };
        let tree = self.constructs.get_or_init(|| Constructs::new(function));
        let is_in_switch = |from: Block| tree[tree.inside(from)].innermost_switch.is_some();
        let continues_in_switch = function.predecessors(target).iter().any(|edge| is_in_switch(edge.block));
        target != header && (function.merge_of(target).is_some() || continues_in_switch)
    }

    /// Whether only the region leads to the block or names it, and any cycle that it heads is entered only there.
    fn is_enclosed(&self, block: Block, header: Block) -> bool {
        let (function, dominators) = (self.function, self.dominators);
        let sources = function.predecessors(block).iter().map(|edge| edge.block);
        let namers = [function.merge_of(block), function.continue_of(block)].into_iter().flatten();
        sources.chain(namers).all(|other| self.members.contains(other))
            && (dominators.dominates(header, block) || !dominators.is_reachable(block))
            && self.loops.headed_by(block).is_none_or(|inner| self.loops.is_reducible(inner))
    }
}

fn can_copy(function: &Function, inst: Inst) -> bool {
    let is_token = |ty: Type| function.pool.type_traits(ty).contains(TypeTraits::TOKEN);
    match function.op(inst) {
        Op::FuncletPad => false,
        Op::OpaqueTerminator => function.successors(function.block_of(inst)).is_empty(),
        Op::Call | Op::Invoke | Op::Opaque => {
            !function.effects(inst).intersects(Effects::NO_DUPLICATE | Effects::RETURNS_TWICE)
                && !is_token(function.ty(inst))
                && !function.operands(inst).any(|operand| is_token(function.type_of(operand)))
        }
        _ => true,
    }
}
