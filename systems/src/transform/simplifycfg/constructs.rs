//! What structured control flow allows, and the rules that remove constructs.
//!
//! A construct's spine is the path from its header that steps over nested constructs and ignores their exits. Only a
//! loop or a switch can be left from off its spine. So once a construct has one way in, and all edges to its merge start
//! on its spine, it is needed only from the first block that may choose such an edge.

use super::edits::ends_in;
use super::worklist::Simplifier;
use crate::facts::depends_on_lanes;
use kernmill_engine::{Block, Construct, Effects, Function, InstData, Op, Type};

/// Whether an edge from a spine to this block leaves a construct. A loop of one block is its own continue target.
fn is_exit(function: &Function, target: Block) -> bool {
    function.merge_of(target).is_some() || function.continue_of(target).is_some_and(|header| header != target)
}

/// A branch that is valid only because one of its targets is an exit.
fn is_bare_branch(function: &Function, block: Block) -> bool {
    ends_in(function, block, Op::Branch) && function.construct(block).is_none()
}

fn edges_to(function: &Function, block: Block, target: Block) -> usize {
    function.successors(block).iter().filter(|edge| edge.block == target).count()
}

impl Simplifier<'_> {
    /// Makes the block take only this edge, if constructs allow it. Lowers the blocks with several successors.
    pub fn take_edge(&mut self, block: Block, index: usize) -> bool {
        let target = self.function.successor(block, index);
        if self.is_structured && ends_in(self.function, block, Op::Branch) {
            let other = self.function.successor(block, 1 - index);
            if other != target && self.is_back_edge(block, other) && !self.open_loop(other) {
                return false;
            }
        }
        match self.function.construct(block) {
            Some(_) if ends_in(self.function, block, Op::Switch) => return self.keep_only_default(block, index),
            Some(Construct::Selection { .. }) => {
                self.keep_only_edge(block, index);
                self.lift_selection(block);
            }
            _ => self.keep_only_edge(block, index),
        }
        self.did("folded-branches")
    }

    /// Breaks may still need the switch. If it cannot be dissolved, `make_portable` gives it another form.
    fn keep_only_default(&mut self, block: Block, index: usize) -> bool {
        let end = self.function.terminator(block);
        if self.function.successors(block).len() == 1 && self.tested(block).is_const() {
            return false;
        }
        self.function.swap_successors(block, 0, index);
        self.retain_cases(block, |_| false);
        self.release_operands(end);
        let zero = self.function.pool.zero(self.function.type_of(self.tested(block)));
        self.function.set_operand(end, 0, zero);
        self.did("folded-branches")
    }

    /// Prepares a loop to lose its back edge, by taking its continue construct's blocks out of that role.
    fn open_loop(&mut self, header: Block) -> bool {
        let function = &*self.function;
        let Some(Construct::Loop { merge, continue_target, .. }) = function.construct(header) else { return false };
        let needs_no_role = |from: Block| match function.construct(from) {
            Some(Construct::Selection { .. }) => true,
            _ => ends_in(function, from, Op::Jump) || edges_to(function, from, merge) > 0,
        };
        let new_merge = match *function.predecessors(continue_target) {
            _ if continue_target == header => merge,
            // With no break, every continue can become one.
            _ if function.predecessors(merge).len() == 1 && function.merge_of(continue_target).is_none() => {
                continue_target
            }
            [only] if needs_no_role(only.block) => merge,
            _ => return false,
        };
        let stub = self.add_block(merge);
        self.function.terminate(stub, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
        self.drop_construct(header);
        self.function.set_construct(header, Some(Construct::plain_loop(new_merge, stub)));
        self.queue(header);
        true
    }

    /// The next block of a spine, which passes through `opened` as if no construct merged there.
    fn next_on_spine(&mut self, block: Block, is_header: bool, opened: Option<Block>) -> Option<Block> {
        self.spend(1);
        let function = &*self.function;
        let stays_inside = |&target: &Block| Some(target) == opened || !is_exit(function, target);
        let next = match function.construct(block) {
            Some(nested) if !is_header => nested.merge(),
            _ => function.successors(block).iter().map(|edge| edge.block).find(stays_inside)?,
        };
        (self.ranks[next] > self.ranks[block]).then_some(next)
    }

    /// Removes a selection of which one arm at most stays inside. A branch that leaves it early takes it over.
    fn lift_selection(&mut self, header: Block) {
        let Some(merge) = self.function.construct(header).map(Construct::merge) else { return };
        let edges = self.function.predecessors(merge);
        let is_left_early = edges.iter().any(|edge| is_bare_branch(self.function, edge.block));
        self.spend(edges.len());
        let mut next = if is_left_early { self.next_on_spine(header, true, None) } else { None };
        while let Some(block) = next {
            if is_bare_branch(self.function, block) && edges_to(self.function, block, merge) > 0 {
                break;
            }
            next = self.next_on_spine(block, false, None);
        }
        self.hand_over(header, next);
    }

    /// Removes the header's construct. Its merge block becomes that of a selection at `new_header`, if there is one.
    fn hand_over(&mut self, header: Block, new_header: Option<Block>) {
        let merge = self.function.construct(header).map(Construct::merge);
        self.drop_construct(header);
        self.queue(header);
        if let Some(new_header) = new_header {
            self.drop_construct(new_header);
            self.function.set_construct(new_header, merge.map(Construct::selection));
            self.queue(new_header);
        }
    }

    /// Tries the constructs in which the block has a role. Lowers the size, or the distance if a selection moves on.
    pub fn dissolve_constructs_at(&mut self, block: Block) -> bool {
        (self.function.construct(block).is_some() && self.dissolve(block))
            || self.function.merge_of(block).is_some_and(|header| self.dissolve(header))
    }

    fn dissolve(&mut self, header: Block) -> bool {
        let function = &*self.function;
        let Some(construct) = function.construct(header) else { return false };
        let (merge, edges) = (construct.merge(), function.successors(header));
        let runs_once = match construct.continue_target() {
            Some(target) => target != header && function.predecessors(target).is_empty(),
            None if ends_in(function, header, Op::Switch) => edges.len() == 1,
            None => {
                let breaks = edges.iter().any(|edge| edge.block != merge && is_exit(function, edge.block));
                if breaks {
                    self.lift_selection(header);
                }
                return breaks && self.did("dissolved-constructs");
            }
        };
        if !runs_once {
            return false;
        }
        let Some(new_header) = self.find_new_header(header, merge) else { return false };
        if ends_in(self.function, header, Op::Switch) {
            self.keep_only_edge(header, 0);
        }
        self.hand_over(header, new_header);
        self.did("dissolved-constructs")
    }

    /// For a loop or switch that runs once: the branch whose selection can take its place, or `Some(None)` if none is
    /// needed. `None` if a break needs the construct itself.
    fn find_new_header(&mut self, header: Block, merge: Block) -> Option<Option<Block>> {
        let breaks = self.function.predecessors(merge).len();
        if breaks == 0 {
            return Some(None);
        }
        let mut block = header;
        loop {
            let nested = self.function.construct(block).filter(|_| block != header);
            let is_branch = ends_in(self.function, block, Op::Branch);
            match nested {
                None if edges_to(self.function, block, merge) == 0 => {}
                None if is_branch => return (self.breaks_after(block, merge, None) == breaks).then_some(Some(block)),
                None => return (breaks == 1).then_some(None),
                Some(Construct::Selection { merge: inner, .. })
                    if is_branch && self.breaks_after(block, merge, None) > 0 =>
                {
                    let holds_all = self.joins_nothing(block) && self.breaks_after(block, merge, Some(inner)) == breaks;
                    return holds_all.then_some(Some(block));
                }
                Some(_) => {}
            }
            block = self.next_on_spine(block, block == header, None).filter(|_| self.spend(0))?;
        }
    }

    /// Whether the selection's merge would be just as valid as a plain block of one arm.
    fn joins_nothing(&self, header: Block) -> bool {
        self.function.construct(header).is_some_and(|selection| match *self.function.predecessors(selection.merge()) {
            [] => true,
            [only] => only.block == header || ends_in(self.function, only.block, Op::Jump),
            _ => false,
        })
    }

    /// Counts the edges to `merge` from the branch and from the spines of its two arms, which may run together.
    fn breaks_after(&mut self, branch: Block, merge: Block, opened: Option<Block>) -> usize {
        let mut count = edges_to(self.function, branch, merge);
        self.marks.clear();
        for index in 0..2 {
            let arm = self.function.successor(branch, index);
            let mut next = (Some(arm) == opened || !is_exit(self.function, arm)).then_some(arm);
            while let Some(block) = next
                && self.marks.insert(block, 0)
            {
                if self.function.construct(block).is_none() {
                    count += edges_to(self.function, block, merge);
                }
                next = self.next_on_spine(block, false, opened);
            }
        }
        count
    }

    /// Whether `next`, which only `head` jumps to, may be appended to it.
    pub fn constructs_allow_merge(&mut self, head: Block, next: Block) -> bool {
        let function = &*self.function;
        let (is_header, is_target) = (function.construct(head).is_some(), function.is_construct_target(next));
        if function.construct(next).is_some_and(|construct| is_header || construct.is_loop()) {
            return false;
        }
        let can_end_header = ends_in(function, next, Op::Jump) || ends_in(function, next, Op::Branch);
        if !is_target {
            return !is_header || can_end_header;
        }
        let is_whole_loop =
            function.continue_of(next) == Some(head) && can_end_header && edges_to(function, next, head) > 0;
        let is_case = || function.predecessors(head).iter().any(|edge| ends_in(function, edge.block, Op::Switch));
        if function.is_construct_target(head) || (is_header && !is_whole_loop) || is_case() {
            return false;
        }
        // Lanes rejoin before the head now. A call in a continue construct may be impossible to inline.
        let is_continue = function.continue_of(next).is_some();
        let must_stay = |inst| {
            depends_on_lanes(function, inst)
                || function.effects(inst).intersects(Effects::ORDERED | Effects::MAY_NOT_RETURN)
                || (is_continue && function.op(inst) == Op::Call)
        };
        let stays = function.insts(head).any(must_stay);
        self.spend(function.insts(head).count()) && !stays
    }

    /// Whether the edges into an empty block that has no role may lead to its target instead.
    pub fn constructs_allow_bypass(&self, block: Block, target: Block) -> bool {
        let (function, edges) = (&*self.function, self.function.predecessors(block));
        let from = edges[0].block;
        if edges.iter().any(|edge| edge.block != from) || self.is_back_edge(block, target) {
            return false;
        }
        if ends_in(function, from, Op::Switch) {
            return function.merge_of(target) == Some(from);
        }
        let enters_loop =
            function.construct(target).is_some_and(Construct::is_loop) && function.predecessors(target).len() == 2;
        is_exit(function, target) || enters_loop
    }
}
