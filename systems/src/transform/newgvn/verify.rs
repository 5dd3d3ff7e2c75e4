//! The check of a solution: one plain visit to every live node must change nothing.

use super::classes::Class;
use super::evaluate::Outcome;
use super::solve::Solver;
use kernmill_engine::Inst;
use rustc_hash::FxHashMap;

impl Solver<'_> {
    pub fn verify(&mut self) -> Result<(), String> {
        let (order, mut lowest_members) = (self.numbers.order, FxHashMap::default());
        for &block in order.blocks() {
            if !self.live_blocks.contains(block) {
                continue;
            }
            for &node in order.nodes_in(order.ranks(block)) {
                let fault =
                    |solver: &Self, text| format!("in `{}`, {node:?} in {block:?} {text}", solver.function.name());
                self.verify_node(node, &mut lowest_members).map_err(|text| fault(self, text))?;
            }
        }
        Ok(())
    }

    fn verify_node(&mut self, inst: Inst, lowest_members: &mut FxHashMap<Class, Inst>) -> Result<(), &'static str> {
        let node = self.numbers.nodes[inst];
        let (class, number) = match self.evaluate(inst) {
            Outcome::Unique => (None, inst.into()),
            Outcome::Equal(number) => (None, number),
            Outcome::Member(class) => (Some(class), (*lowest_members.entry(class).or_insert(inst)).into()),
            Outcome::Leaves(only) => {
                let edges = self.function.successors(self.function.block_of(inst));
                let taken = only.map_or(edges, |index| &edges[index..=index]);
                let is_live = |&edge| self.live_edges.contains(self.numbers.order.edge(edge));
                let arrives = taken.iter().all(|edge| is_live(edge) && self.live_blocks.contains(edge.block));
                return if arrives { Ok(()) } else { Err("takes an edge that is not live") };
            }
        };
        if class != node.class || (class.is_none() && number != node.number) {
            Err("has not reached a fixed point")
        } else if number != node.number || class.is_some_and(|class| self.classes.leader(class) != number.as_inst()) {
            Err("is in a class that its lowest member does not lead")
        } else if self.numbers.rank(number) > Some(node.rank) || self.numbers.of(number) != number {
            Err("has a number that is not a leader before it")
        } else {
            Ok(())
        }
    }
}
