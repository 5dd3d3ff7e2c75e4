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

#[cfg(test)]
mod tests {
    use super::super::{Facts, Memo, Memory, MemorySsa, Node, Numbers, Order, Solver, Walker};
    use crate::Job;
    use crate::analysis::{Dominators, Loops};
    use kernmill_engine::{
        BinaryOp, Draft, Function, GlobalData, GlobalKind, Inst, InstData, Op, PhiEntries, Pool, Symbol, Target, Type,
    };

    /// `x * x + x * x`, with its two products.
    fn twin_products() -> (Function, [Inst; 2]) {
        let mut pool = Pool::new(Target::default());
        let global =
            pool.globals_mut().push(GlobalData::new(Symbol::EMPTY, GlobalKind::Function, Type::VOID, Type::VOID));
        let (mut draft, data) = (Draft::default(), |op| InstData::new(op, Type::I32));
        let x = draft.push(data(Op::Param), None, &[]).into();
        draft.begin_block(None);
        let twins = [(); 2].map(|()| draft.push(data(Op::Binary(BinaryOp::Mul)), None, &[x, x]));
        let sum = draft.push(data(Op::Binary(BinaryOp::Add)), None, &twins.map(Into::into));
        draft.push(InstData::new(Op::Return, Type::VOID), None, &[sum.into()]);
        (draft.finish(global, pool, PhiEntries::PerEdge).unwrap(), twins)
    }

    fn verify_after(damage: impl FnOnce(&mut Solver, [Inst; 2])) -> Result<(), String> {
        let ((mut function, twins), mut job) = (twin_products(), Job::default());
        let dominators = Dominators::new(&function, job.tuning);
        let mut ssa = MemorySsa::new(&function, &dominators);
        let order = Order::new(&function, &dominators, &Loops::default());
        let facts = Facts::new(&function, &dominators, &order);
        let numbers = Numbers::new(Node::unvisited(&function, &order, &facts), &order, &facts, &dominators);
        let (memory, memo) = (Memory::new(&mut ssa, Walker::new(&dominators, 0, &job)), Memo::default());
        let mut solver = Solver::new(&mut function, numbers, memory, &memo, &job);
        solver.solve(&mut job);
        damage(&mut solver, twins);
        solver.verify()
    }

    #[test]
    fn only_a_fixed_point_led_by_its_lowest_members_passes() {
        assert_eq!(verify_after(|_, _| {}), Ok(()));
        let led_from_behind = verify_after(|solver, [first, second]| {
            solver.classes.set_leader(solver.numbers.nodes[first].class.unwrap(), Some(second));
        });
        assert!(led_from_behind.unwrap_err().contains("lowest member"));
        let unfinished = verify_after(|solver, [_, second]| solver.numbers.nodes[second].class = None);
        assert!(unfinished.unwrap_err().contains("fixed point"));
    }
}
