//! The values that are live at the start and at the end of each block.
//!
//! SSA form needs no fixed point. One backward sweep without the edges that close loops finds the uses that lie ahead.
//! What is then live at a loop's header is live all through that loop, which a second sweep adds. An edge into the side
//! of an irreducible cycle counts as leading to its header.
//!
//! A phi uses its input at the end of the predecessor, and is not live at the start of its own block.

mod sets;

use super::{Analysis, Cached, Dominators, Loop, LoopLevels, Loops};
use kernmill_engine::{Block, Column, Function, Id, IdSet, Inst, Meter, Op, Tuning, Value};
use sets::{Set, Sets, Sums};

#[derive(Clone, Debug)]
pub struct Liveness {
    /// The values that are live outside their own block, which are the members of the sets.
    values: Vec<Inst>,
    members: Column<Inst, Option<u32>>,
    sets: Sets,
    at_starts: Column<Block, Set>,
    at_ends: Column<Block, Set>,
}

impl Liveness {
    pub fn new(function: &Function, dominators: &Dominators, loops: &Loops, meter: &Meter) -> Self {
        let values = values_that_leave_their_block(function, dominators);
        let mut members = Column::filled(function.inst_bound(), None);
        for (&value, member) in values.iter().zip(0..) {
            members[value] = Some(member);
        }
        let empty = Column::filled(function.block_bound(), None);
        let sets = Sets::new(values.len());
        let mut liveness = Self { values, members, sets, at_starts: empty.clone(), at_ends: empty };
        liveness.find_uses_ahead(function, dominators, loops);
        liveness.carry_round_loops(loops);
        meter.fork().count(function.inst_count() + liveness.sets.size());
        liveness.sets.finish();
        liveness
    }

    fn find_uses_ahead(&mut self, function: &Function, dominators: &Dominators, loops: &Loops) {
        let (levels, mut changes) = (LoopLevels::new(loops), Vec::new());
        let member = |members: &Column<Inst, Option<u32>>, value: Value| members[value.as_inst()?];
        for (rank, &block) in dominators.order().iter().enumerate().rev() {
            let mut live = None;
            for edge in function.successors(block) {
                if dominators.rank(edge.block) > rank {
                    let entered = levels.outermost_entered(block, edge.block);
                    live = self.sets.union(live, self.at_starts[entered.map_or(edge.block, |l| loops.header(l))]);
                }
                let inputs = function.phis(edge.block).map(|phi| function.operand(phi, edge.slot()));
                changes.extend(inputs.filter_map(|input| Some((member(&self.members, input)?, true))));
            }
            self.at_ends[block] = self.apply(live, &mut changes);

            for inst in function.insts(block) {
                if let Some(member) = self.members[inst] {
                    changes.push((member, false));
                }
                if function.op(inst) == Op::Phi {
                    continue;
                }
                for used in function.operands(inst) {
                    if let Some(used) = used.as_inst()
                        && let Some(member) = self.members[used]
                        && function.block_of(used) != block
                    {
                        changes.push((member, true));
                    }
                }
            }
            if block == Block::ENTRY {
                changes.extend(function.params().filter_map(|param| Some((self.members[param]?, false))));
            }
            self.at_starts[block] = self.apply(self.at_ends[block], &mut changes);
        }
    }

    fn apply(&mut self, set: Set, changes: &mut Vec<(u32, bool)>) -> Set {
        changes.sort_unstable();
        let changed = self.sets.changed(set, changes);
        changes.clear();
        changed
    }

    fn carry_round_loops(&mut self, loops: &Loops) {
        let mut throughout: Column<Loop, Set> = Column::with_capacity(loops.len());
        for l in loops.all() {
            let outer = loops.parent(l).and_then(|parent| throughout[parent]);
            let live = self.sets.union(self.at_starts[loops.header(l)], outer);
            throughout.push(live);
            for &block in loops.own_blocks(l) {
                self.at_starts[block] = self.sets.union(live, self.at_starts[block]);
                self.at_ends[block] = self.sets.union(live, self.at_ends[block]);
            }
        }
    }

    #[inline]
    pub fn is_live_in(&self, value: Inst, block: Block) -> bool {
        self.holds(self.at_starts.get(block).copied().flatten(), value)
    }

    #[inline]
    pub fn is_live_out(&self, value: Inst, block: Block) -> bool {
        self.holds(self.at_ends.get(block).copied().flatten(), value)
    }

    #[inline]
    fn holds(&self, set: Set, value: Inst) -> bool {
        self.members.get(value).copied().flatten().is_some_and(|member| self.sets.contains(set, member))
    }

    /// In the order of their definitions. It costs a step for each.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = Inst> + use<'_> {
        self.list(self.at_starts[block])
    }

    pub fn live_out(&self, block: Block) -> impl Iterator<Item = Inst> + use<'_> {
        self.list(self.at_ends[block])
    }

    fn list(&self, set: Set) -> impl Iterator<Item = Inst> + use<'_> {
        self.sets.members(set).map(|member| self.values[member])
    }

    /// The values that are live just after the instruction, with its own result, by rising id.
    pub fn live_after(&self, function: &Function, inst: Inst) -> Vec<Inst> {
        let block = function.block_of(inst);
        let mut live: IdSet<Inst> = self.live_out(block).collect();
        // The phis of a block all take their values at once.
        for later in function.insts_backward(block).take_while(|&later| later != inst && function.op(later) != Op::Phi)
        {
            live.remove(later);
            for used in function.operands(later).filter_map(Value::as_inst) {
                live.insert(used);
            }
        }
        live.iter().collect()
    }

    /// For each block, the sum of the weights of the values that are live at its end.
    pub(super) fn weigh_ends<W>(&self, weight: impl Fn(Inst) -> W) -> Column<Block, W>
    where
        W: Copy + Default + std::ops::Add<Output = W>,
    {
        let mut sums = Sums::new(&self.sets, self.values.iter().map(|&value| weight(value)).collect());
        self.at_ends.values().iter().map(|&set| sums.of(set)).collect()
    }
}

/// In reverse post-order, so that values which are live together are near each other.
fn values_that_leave_their_block(function: &Function, dominators: &Dominators) -> Vec<Inst> {
    let mut leaves = IdSet::new(function.inst_bound());
    for user in function.all_insts() {
        let home = (function.op(user) != Op::Phi).then(|| function.block_of(user));
        for used in function.operands(user).filter_map(Value::as_inst) {
            if Some(function.block_of(used)) != home {
                leaves.insert(used);
            }
        }
    }
    let mut values = Vec::with_capacity(leaves.count());
    values.extend(function.params().filter(|&param| leaves.contains(param)));
    for &block in dominators.order() {
        for inst in function.insts_with_debug(block) {
            if leaves.contains(inst) {
                values.push(inst);
            }
        }
    }
    values
}

impl Analysis for Liveness {
    const NAME: &str = "liveness";
    const READS_INSTS: bool = true;

    fn is_accurate(&self, function: &Function) -> bool {
        let dominators = Dominators::new(function, Tuning::default());
        let fresh = Self::new(function, &dominators, &Loops::new(function, &dominators), &Meter::default());
        let weigh = |liveness: &Self| liveness.weigh_ends(|value| value.index() as u64);
        weigh(self) == weigh(&fresh)
    }
}

impl Cached<Liveness> {
    pub fn get(&mut self, function: &Function, dominators: &Dominators, loops: &Loops, meter: &Meter) -> &Liveness {
        self.get_or_build(function, || Liveness::new(function, dominators, loops, meter))
    }
}
