//! The loop forest, irreducible cycles included.
//!
//! A header's loop is its strongly connected component among the blocks that do not come before it in reverse
//! post-order. For a reducible graph these are the natural loops. One backward sweep with union-find builds them: an
//! edge is attached to whatever loop holds its target when the sweep reaches its source, so no edge is looked at again
//! for each loop that it enters.

use super::{Analysis, Cached, Dominators};
use kernmill_engine::{Block, Buckets, Column, Function, Id, Inst, Tuning, entity};
use std::ops::Range;

entity! {
    /// Loops are numbered in preorder: outer before inner, and siblings by their headers' order.
    pub struct Loop = "loop";
}

/// An edge that leaves a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub from: Block,
    /// Among the successors of `from`.
    pub index: u32,
    pub to: Block,
}

#[derive(Clone, Debug, PartialEq)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// One past the last loop nested in it.
    end: u32,
    is_reducible: bool,
    has_unlisted_exits: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loops {
    loops: Column<Loop, LoopData>,
    innermost: Column<Block, Option<Loop>>,
    own_blocks: Buckets<Loop, Block>,
    exits: Buckets<Loop, Exit>,
}

impl Loops {
    /// An edge is listed as an exit of at most this many loops, or the lists could have quadratic size.
    const MAX_EXIT_DEPTH: usize = 32;

    pub fn new(function: &Function, dominators: &Dominators) -> Self {
        let order = dominators.order();
        let closes_cycle = |(rank, &block): (usize, &Block)| {
            function.successors(block).iter().any(|edge| dominators.rank(edge.block) <= rank)
        };
        if !order.iter().enumerate().any(closes_cycle) {
            return Self::default();
        }
        let nesting = Nesting::find(function, dominators);
        let mut loops = Self { innermost: Column::filled(function.block_bound(), None), ..Self::default() };
        loops.number(&nesting, order);
        loops.own_blocks =
            Buckets::group(loops.loops.len(), order.iter().filter_map(|&b| Some((loops.innermost[b]?, b))));
        loops.list_exits(function);
        loops
    }

    fn number(&mut self, nesting: &Nesting, order: &[Block]) {
        let count = nesting.headers.len();
        let mut sizes: Column<Block, u32> = Column::filled(self.innermost.len(), 1);
        for &(header, _) in &nesting.headers {
            if let Some(outer) = nesting.enclosing[header] {
                sizes[outer] += sizes[header];
            }
        }
        let blank = LoopData {
            header: Block::ENTRY,
            parent: None,
            depth: 0,
            end: 0,
            is_reducible: true,
            has_unlisted_exits: false,
        };
        self.loops = Column::filled(count, blank.clone());
        // While loops are numbered, `end` is the next free number inside each.
        let mut next_outermost = 0;
        for &(header, is_reducible) in nesting.headers.iter().rev() {
            let parent = nesting.enclosing[header].and_then(|outer| self.innermost[outer]);
            let next = parent.map_or(&mut next_outermost, |parent| &mut self.loops[parent].end);
            let id = std::mem::replace(next, *next + sizes[header]);
            let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
            self.loops[Loop::at(id)] = LoopData { header, parent, depth, end: id + 1, is_reducible, ..blank };
            self.innermost[header] = Some(Loop::at(id));
        }
        for &block in order {
            if self.innermost[block].is_none() {
                self.innermost[block] = nesting.enclosing[block].and_then(|header| self.innermost[header]);
            }
        }
    }

    fn list_exits(&mut self, function: &Function) {
        let mut exits = Vec::new();
        // For each loop, the least and greatest loop number that its unlisted edges lead to; outside counts as beyond all.
        let mut far_targets: Column<Loop, (usize, usize)> = self.all().map(|l| (l.index(), l.index())).collect();
        for inner in self.all() {
            for &from in self.own_blocks(inner) {
                for (edge, index) in function.successors(from).iter().zip(0..) {
                    let mut left = self.enclosing(inner).take_while(|&l| !self.contains(l, edge.block));
                    exits.extend(
                        left.by_ref().take(Self::MAX_EXIT_DEPTH).map(|l| (l, Exit { from, index, to: edge.block })),
                    );
                    if let Some(unlisted) = left.next() {
                        let target = self.innermost(edge.block).map_or(usize::MAX, Loop::index);
                        far_targets[unlisted] =
                            (far_targets[unlisted].0.min(target), far_targets[unlisted].1.max(target));
                    }
                }
            }
        }
        for l in self.all().rev() {
            let (least, greatest) = far_targets[l];
            self.loops[l].has_unlisted_exits = least < l.index() || greatest >= self.loops[l].end as usize;
            if let Some(parent) = self.parent(l) {
                far_targets[parent] = (far_targets[parent].0.min(least), far_targets[parent].1.max(greatest));
            }
        }
        self.exits = Buckets::group(self.loops.len(), exits.iter().copied());
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    pub fn len(&self) -> usize {
        self.loops.len()
    }

    /// Outer loops first; reversed, inner loops first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + Clone + use<> {
        self.loops.ids()
    }

    #[inline]
    pub fn header(&self, l: Loop) -> Block {
        self.loops[l].header
    }

    #[inline]
    pub fn parent(&self, l: Loop) -> Option<Loop> {
        self.loops[l].parent
    }

    /// The loop and those around it, from the inside out.
    pub fn enclosing(&self, l: Loop) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(Some(l), |&l| self.parent(l))
    }

    /// For each loop, the nearest one around it that is wanted, itself included.
    pub fn nearest(&self, wanted: impl Fn(Loop) -> bool) -> Column<Loop, Option<Loop>> {
        let mut nearest: Column<Loop, Option<Loop>> = Column::with_capacity(self.len());
        for l in self.all() {
            nearest.push(if wanted(l) { Some(l) } else { self.parent(l).and_then(|parent| nearest[parent]) });
        }
        nearest
    }

    pub fn children(&self, l: Loop) -> impl Iterator<Item = Loop> + '_ {
        let end = self.nest(l).end;
        let at = move |index: usize| (index < end).then(|| Loop::new(index));
        std::iter::successors(at(l.index() + 1), move |&child| at(self.nest(child).end))
    }

    /// The indices of the loop and of all loops nested in it.
    #[inline]
    pub fn nest(&self, l: Loop) -> Range<usize> {
        l.index()..self.loops[l].end as usize
    }

    /// One for an outermost loop.
    #[inline]
    pub fn depth(&self, l: Loop) -> usize {
        self.loops[l].depth as usize
    }

    /// Whether it is entered only at its header, which then dominates it. Cycles inside it may still be irreducible.
    #[inline]
    pub fn is_reducible(&self, l: Loop) -> bool {
        self.loops[l].is_reducible
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        *self.innermost.get(block)?
    }

    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&l| self.header(l) == block)
    }

    /// Whether `inner` is `outer` or is nested in it.
    #[inline]
    pub fn encloses(&self, outer: Loop, inner: Loop) -> bool {
        self.nest(outer).contains(&inner.index())
    }

    #[inline]
    pub fn contains(&self, l: Loop, block: Block) -> bool {
        self.innermost(block).is_some_and(|inner| self.encloses(l, inner))
    }

    /// The blocks that are in no inner loop, in reverse post-order, so the header is the first.
    #[inline]
    pub fn own_blocks(&self, l: Loop) -> &[Block] {
        self.own_blocks.of(l)
    }

    /// Its own blocks and then those of each inner loop. Walking this for every loop of a nest is quadratic.
    #[inline]
    pub fn blocks(&self, l: Loop) -> &[Block] {
        self.own_blocks.of_range(self.nest(l))
    }

    /// Every edge that leaves the loop, or `None` if one of them starts more than 32 loops deep in it.
    pub fn exits(&self, l: Loop) -> Option<&[Exit]> {
        (!self.loops[l].has_unlisted_exits).then(|| self.exits.of(l))
    }

    /// The source of each edge back to the header.
    pub fn latches<'a>(&'a self, function: &'a Function, l: Loop) -> impl Iterator<Item = Block> + Clone + 'a {
        function
            .predecessors(self.header(l))
            .iter()
            .map(|edge| edge.block)
            .filter(move |&block| self.contains(l, block))
    }
}

/// The forest by headers, before loops have numbers.
struct Nesting {
    /// Each with whether its loop is reducible, from the last in the order to the first.
    headers: Vec<(Block, bool)>,
    /// The header of the innermost loop around each block, a header's own loop apart.
    enclosing: Column<Block, Option<Block>>,
}

entity! {
    struct Link = "link";
}

impl Nesting {
    fn find(function: &Function, dominators: &Dominators) -> Self {
        let bound = function.block_bound();
        let mut nesting = Self { headers: Vec::new(), enclosing: Column::filled(bound, None) };
        // Union-find: each block leads to the header of the outermost loop found around it so far.
        let mut outermost: Column<Block, Block> = kernmill_engine::ids(bound).collect();
        // The sources of the forward edges into each block or finished loop, as linked lists.
        let mut last_links: Column<Block, Option<Link>> = Column::filled(bound, None);
        let mut links: Column<Link, (Block, Option<Link>)> = Column::with_capacity(bound);
        // The lowest rank that has an edge into each block or finished loop.
        let mut lowest_sources: Column<Block, u32> = Column::filled(bound, u32::MAX);
        let mut pending = Vec::new();
        for (rank, &block) in dominators.order().iter().enumerate().rev() {
            for edge in function.successors(block).iter().filter(|edge| dominators.rank(edge.block) > rank) {
                let previous = last_links[find(&mut outermost, edge.block)].replace(links.next_id());
                links.push((block, previous));
            }
            for edge in function.predecessors(block).iter().filter(|edge| dominators.is_reachable(edge.block)) {
                let source = dominators.rank(edge.block);
                lowest_sources[block] = lowest_sources[block].min(source as u32);
                pending.extend((source >= rank).then_some(edge.block));
            }
            if pending.is_empty() {
                continue;
            }
            let mut lowest_side_entry = u32::MAX;
            while let Some(member) = pending.pop() {
                let member = find(&mut outermost, member);
                if member != block {
                    (outermost[member], nesting.enclosing[member]) = (block, Some(block));
                    lowest_side_entry = lowest_side_entry.min(lowest_sources[member]);
                    pending.extend(
                        std::iter::successors(last_links[member], |&link| links[link].1).map(|link| links[link].0),
                    );
                }
            }
            lowest_sources[block] = lowest_sources[block].min(lowest_side_entry);
            nesting.headers.push((block, lowest_side_entry as usize >= rank));
        }
        nesting
    }
}

/// The representative, halving the path to it.
fn find(leaders: &mut Column<Block, Block>, mut block: Block) -> Block {
    while leaders[block] != block {
        leaders[block] = leaders[leaders[block]];
        block = leaders[block];
    }
    block
}

/// An operand whose value comes from a loop that its user is not in.
#[derive(Clone, Copy, Debug)]
pub struct UseAfterLoop {
    pub value: Inst,
    pub user: Inst,
    pub index: u32,
}

impl Loops {
    /// The uses outside a value's innermost loop, by that loop. It reads the whole function.
    pub fn uses_after(&self, function: &Function) -> Buckets<Loop, UseAfterLoop> {
        if self.is_empty() {
            return Buckets::default();
        }
        let mut uses = Vec::new();
        for user in function.all_insts() {
            let block = function.block_of(user);
            for (index, operand) in function.operands(user).enumerate() {
                if let Some(value) = operand.as_inst()
                    && function.block_of(value) != block
                    && let Some(home) = self.innermost(function.block_of(value))
                    && !self.contains(home, block)
                {
                    uses.push((home, UseAfterLoop { value, user, index: index as u32 }));
                }
            }
        }
        Buckets::group(self.len(), uses.iter().copied())
    }
}

impl Analysis for Loops {
    const NAME: &str = "loop forest";
    const READS_INSTS: bool = false;

    fn is_accurate(&self, function: &Function) -> bool {
        *self == Self::new(function, &Dominators::new(function, Tuning::default()))
    }
}

impl Cached<Loops> {
    pub fn get(&mut self, function: &Function, dominators: &Dominators) -> &Loops {
        self.get_or_build(function, || Loops::new(function, dominators))
    }
}
