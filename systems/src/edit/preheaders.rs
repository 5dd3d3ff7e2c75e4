//! Leading some of the edges into a block through a new one, as for a loop's preheader.

use crate::analysis::{Loop, Loops};
use kernmill_engine::{Block, Edge, Function, Op, PhiValues};
use smallvec::SmallVec;

/// An edge into the block at hand.
#[derive(Clone, Copy)]
pub(crate) struct Entrance {
    pub from: Block,
    pub index: usize,
    /// The innermost reducible loop that the edge came from before any was split.
    pub home: Option<Loop>,
}

pub(crate) type Entrances = SmallVec<[Entrance; 4]>;

/// A `catchswitch` is a pad and a terminator in one, so only the edges to it tell.
pub(crate) fn is_pad(function: &Function, block: Block) -> bool {
    let is_unwound_to = |edge: &Edge| function.op(function.terminator(edge.block)) == Op::Invoke && edge.slot() == 1;
    function.body(block).next().is_some_and(|first| function.op(first).is_pad())
        || function.predecessors(block).iter().any(is_unwound_to)
}

pub(crate) fn can_split(function: &Function, entrances: &[Entrance]) -> bool {
    entrances.iter().all(|entrance| function.op(function.terminator(entrance.from)) != Op::OpaqueTerminator)
}

/// The edges into the loop from outside.
fn entries_of(function: &Function, loops: &Loops, l: Loop) -> Entrances {
    let outside = function.predecessors(loops.header(l)).iter().filter(|edge| !loops.contains(l, edge.block));
    outside.map(|edge| Entrance { from: edge.block, index: edge.slot(), home: None }).collect()
}

pub fn can_have_preheader(function: &Function, loops: &Loops, l: Loop) -> bool {
    let header = loops.header(l);
    loops.is_reducible(l) && !is_pad(function, header) && can_join(function, header, &entries_of(function, loops, l))
}

/// The header's one outside predecessor, which ends in a jump. It is made if there is none, so ask `can_have_preheader`
/// first. `loops` may be out of date by preheaders that were made in this way.
pub fn preheader(function: &mut Function, loops: &Loops, l: Loop) -> Block {
    add_preheader(function, loops.header(l), &entries_of(function, loops, l))
}

/// The constructs in which a preheader takes over the header's role.
fn owners_of(function: &Function, header: Block) -> [Option<Block>; 2] {
    [function.merge_of(header), function.continue_of(header).filter(|&owner| owner != header)]
}

pub(crate) fn can_join(function: &Function, header: Block, entries: &[Entrance]) -> bool {
    let may_rejoin = !function.pool.target().reconverges_maximally
        || owners_of(function, header) != [None, None]
        || entries.iter().all(|entry| entry.from == entries[0].from);
    !entries.is_empty() && may_rejoin && can_split(function, entries)
}

pub(crate) fn add_preheader(function: &mut Function, header: Block, entries: &[Entrance]) -> Block {
    if let [only] = entries
        && function.op(function.terminator(only.from)) == Op::Jump
    {
        return only.from;
    }
    split_with_roles(function, header, entries)
}

/// As `split_entrances`. The new block becomes the merge block or continue target that `header` was.
pub(crate) fn split_with_roles(function: &mut Function, header: Block, entries: &[Entrance]) -> Block {
    let preheader = split_entrances(function, header, entries);
    for owner in owners_of(function, header).into_iter().flatten() {
        let renamed =
            function.construct(owner).map(|c| c.map_blocks(|block| if block == header { preheader } else { block }));
        function.set_construct(owner, renamed);
    }
    preheader
}

/// Leads the edges through one new block, with phis where their values differ.
pub(crate) fn split_entrances(function: &mut Function, target: Block, entrances: &[Entrance]) -> Block {
    let (first, rest) = entrances.split_first().expect("there is an edge to split");
    let middle = function.split_edge(first.from, first.index);
    if rest.is_empty() {
        return middle;
    }
    let mut onward = function.phi_values(middle, 0);
    let carried: Vec<PhiValues> =
        rest.iter().map(|entrance| function.phi_values(entrance.from, entrance.index)).collect();
    let differing: Vec<usize> =
        (0..onward.len()).filter(|&at| carried.iter().any(|values| values[at] != onward[at])).collect();
    for &at in differing.iter().rev() {
        onward[at] = function.add_phi(middle, function.type_of(onward[at]), &[onward[at]]).into();
    }
    function.set_phi_values(middle, 0, &onward);
    for (entrance, values) in rest.iter().zip(&carried) {
        debug_assert_eq!(function.successor(entrance.from, entrance.index), target);
        let values: PhiValues = differing.iter().map(|&at| values[at]).collect();
        function.redirect(entrance.from, entrance.index, middle, &values);
    }
    middle
}
