//! The last definition of each class of memory, at any point.
//!
//! A class is a variable of its own in SSA form: its definitions, and the phis at their iterated frontier. With accesses
//! numbered in the preorder of the dominator tree, the one that reaches a point is a step function of that number.
//! A class gets its steps when it is first asked about, so all together cost what promoting as many variables would.

use super::{Access, MemorySsa};
use crate::analysis::alias::{Class, Classes, Touch};
use crate::analysis::{Dominators, Frontiers, Tree};
use kernmill_engine::{Block, Buckets, Column, Function, Meter};

/// An access's place in the order.
type Position = u32;

#[derive(Clone, Copy)]
enum Steps {
    Unbuilt,
    /// Its phis did not fit the budget, so every access counts as one of its own.
    Refused,
    /// A range of `steps`, and the step that was found last, since queries mostly come in order.
    Built {
        start: u32,
        end: u32,
        recent: u32,
    },
}

pub(super) struct LastDefinitions<'a> {
    pub classes: Classes,
    tree: &'a Tree,
    frontiers: Frontiers<'a>,
    positions: Column<Access, Position>,
    /// For each preorder index, the first position in that block or a later one.
    block_starts: Vec<Position>,
    /// In order.
    definitions: Buckets<Class, Access>,
    of_classes: Column<Class, Steps>,
    /// From each position on, that access is the last.
    steps: Vec<(Position, Access)>,
    members: Vec<(Position, Access)>,
    /// The members that dominate the current one, each with the position at which that ends.
    open: Vec<(Position, Access)>,
    phi_budget: Meter,
}

impl<'a> LastDefinitions<'a> {
    /// Each store in a deep nest gives its class a phi at every level.
    const PHIS_PER_ACCESS: usize = 8;

    pub fn new(function: &Function, memory: &MemorySsa, dominators: &'a Dominators, meter: &Meter) -> Self {
        let (tree, mut classes) = (dominators.tree(), memory.classes());
        let mut positions = Column::filled(memory.access_bound(), 0);
        let mut block_starts = Vec::with_capacity(tree.preorder().len() + 1);
        let (mut filed, mut backward, mut next) = (Vec::new(), Vec::new(), 1);
        for &block in tree.preorder() {
            block_starts.push(next);
            let (start, end) = (memory.state_at_start(block), memory.state_at_end(block));
            let chain = std::iter::successors(Some(end), |&access| Some(memory.defining(access)));
            backward.extend(chain.take_while(|&access| access != start).chain(memory.phi_of(block)));
            while let Some(access) = backward.pop() {
                positions[access] = next;
                next += 1;
                memory.file(function, &mut classes, access, Touch::Write, |class| filed.push((class, access)));
            }
        }
        block_starts.push(next);
        meter.fork().count(positions.len());
        Self {
            tree,
            frontiers: Frontiers::new(function, dominators, meter),
            positions,
            block_starts,
            definitions: Buckets::group(classes.bound(), filed.iter().copied()),
            of_classes: Column::filled(classes.bound(), Steps::Unbuilt),
            classes,
            steps: Vec::new(),
            members: Vec::new(),
            open: Vec::new(),
            phi_budget: meter.with_budget(Self::PHIS_PER_ACCESS * memory.access_bound() + 4096),
        }
    }

    #[inline]
    pub fn is_written(&self, class: Class) -> bool {
        !self.definitions.of(class).is_empty()
    }

    /// The nearest access at or above `state` that is a definition or phi of one of the classes. Also tells the class,
    /// if it is known to be such.
    #[inline]
    pub fn nearest(&mut self, memory: &MemorySsa, classes: &[Class], state: Access) -> (Access, Option<Class>) {
        let (position, mut best) = (self.positions[state], (Access::ENTRY, None));
        for &class in classes {
            let Some(last) = self.last(memory, class, position) else { return (state, None) };
            if self.positions[last] >= self.positions[best.0] {
                best = (last, Some(class));
            }
        }
        best
    }

    #[inline]
    fn last(&mut self, memory: &MemorySsa, class: Class, position: Position) -> Option<Access> {
        if matches!(self.of_classes[class], Steps::Unbuilt) {
            self.of_classes[class] = self.build(memory, class);
        }
        let Steps::Built { start, end, recent } = &mut self.of_classes[class] else { return None };
        let steps = &self.steps[*start as usize..*end as usize];
        let has_begun = |&(from, _): &(Position, Access)| from <= position;
        let near = (*recent as usize).saturating_sub(2)..steps.len().min(*recent as usize + 8);
        let is_near = has_begun(&steps[near.start]) && !steps.get(near.end).is_some_and(has_begun);
        let range = if is_near { near } else { 0..steps.len() };
        let found = range.start + steps[range].partition_point(has_begun) - 1;
        *recent = found as u32;
        Some(steps[found].1)
    }

    fn build(&mut self, memory: &MemorySsa, class: Class) -> Steps {
        let definitions = self.definitions.of(class);
        if self.phi_budget.ran_out()
            && !definitions.iter().all(|&access| self.frontiers.is_empty_for(memory.block(access)))
        {
            return Steps::Refused;
        }
        self.members.clear();
        self.frontiers.iterated(definitions.iter().map(|&access| memory.block(access)), |block: Block| {
            self.members.extend(memory.phi_of(block).map(|phi| (self.positions[phi], phi)));
            self.phi_budget.spend(1)
        });
        if self.phi_budget.ran_out() && !self.members.is_empty() {
            return Steps::Refused;
        }
        self.members.extend(definitions.iter().map(|&access| (self.positions[access], access)));
        self.members.sort_unstable();

        let start = self.steps.len() as u32;
        self.steps.push((0, Access::ENTRY));
        self.open.clear();
        let past_all = (Position::MAX, Access::ENTRY);
        for &(position, access) in self.members.iter().chain([&past_all]) {
            while let Some((end, _)) = self.open.pop_if(|(end, _)| *end <= position) {
                self.steps.push((end, self.open.last().map_or(Access::ENTRY, |&(_, outer)| outer)));
            }
            let end = self.block_starts[self.tree.subtree(memory.block(access)).end];
            // A member hides one that ends with it.
            self.open.pop_if(|(outer_end, _)| *outer_end == end);
            self.open.push((end, access));
            self.steps.push((position, access));
        }
        Steps::Built { start, end: self.steps.len() as u32, recent: 0 }
    }
}
