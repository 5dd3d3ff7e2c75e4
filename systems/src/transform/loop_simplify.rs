//! The pass `loop-simplify`: each reducible loop gets a preheader, one latch, and exit blocks that only it leads to.
//!
//! All three put a new block in front of an old one, and the choice depends only on the loops of that block's
//! predecessors. So one sweep over the blocks does it, and the forest is never updated.
//!
//! It leaves alone the edges that cannot be split: those into a pad and those of an opaque terminator. A construct's
//! break may have to lead straight to the merge block, so on a structured target an exit block may stay shared.

use crate::analysis::{Dominators, Loops};
use crate::edit::preheaders::{Entrance, Entrances, add_preheader, can_join, can_split, is_pad, split_entrances};
use crate::{Functions, Job, Pass, Scope, Uses, system};
use kernmill_engine::{Block, Construct, Edge, Function, Meaning, Notes, Op, ids};
use smallvec::SmallVec;

pub const PASS: Pass = Pass {
    name: "loop-simplify",
    summary: "Give each loop a preheader, one latch and its own exit blocks",
    options: &[],
    scope: Scope::Function,
    system: || system(simplify_all_loops),
};

fn simplify_all_loops(functions: Functions<(Uses<Dominators>, Uses<Loops>)>) {
    functions.for_each(|function, (mut dominators, mut loops), job| {
        let dominators = dominators.get(function, job.tuning);
        simplify_loops(function, loops.get(function, dominators), job);
    });
}

/// Tells whether it added a block, which leaves `loops` and the dominators out of date.
pub fn simplify_loops(function: &mut Function, loops: &Loops, job: &mut Job) -> bool {
    if loops.is_empty() {
        return false;
    }
    let reducible = loops.nearest(|l| loops.is_reducible(l));
    let bound = function.block_bound();
    for block in ids::<Block>(bound) {
        job.work(1 + function.predecessors(block).len());
        if function.predecessors(block).len() < 2 {
            continue;
        }
        let loop_of = |block| reducible[loops.innermost(block)?];
        let entrance = |&edge: &Edge| Entrance { from: edge.block, index: edge.slot(), home: loop_of(edge.block) };
        let mut entrances: Entrances = function.predecessors(block).iter().map(entrance).collect();
        let is_mixed = entrances.iter().any(|entrance| entrance.home != entrances[0].home);
        if !is_mixed || is_pad(function, block) {
            continue;
        }
        entrances.sort_by_key(|entrance| entrance.home);
        let entrances = dedicate_exits(function, loops, block, &entrances);
        if let Some(l) = loops.headed_by(block).filter(|&l| loops.is_reducible(l)) {
            let is_latch = |entrance: &Entrance| entrance.home.is_some_and(|home| loops.encloses(l, home));
            let (latches, entries): (Entrances, Entrances) = entrances.into_iter().partition(is_latch);
            if can_join(function, block, &entries) {
                add_preheader(function, block, &entries);
            }
            if latches.len() > 1 && !function.pool.target().is_structured && can_split(function, &latches) {
                let latch = split_entrances(function, block, &latches);
                hand_on_loop_note(function, loops, &latches, latch);
            }
        }
    }
    job.count("blocks", function.block_bound() - bound);
    function.block_bound() > bound
}

/// Gives the edges from each loop that does not hold `block` an exit block of their own. Returns the edges that enter
/// `block` afterwards.
fn dedicate_exits(function: &mut Function, loops: &Loops, block: Block, entrances: &[Entrance]) -> Entrances {
    let mut remaining = Entrances::new();
    for group in entrances.chunk_by(|a, b| a.home == b.home) {
        let home = group[0].home;
        let is_exit = home.is_some_and(|home| !loops.contains(home, block));
        if !is_exit || !can_split(function, group) {
            remaining.extend_from_slice(group);
        } else if !function.pool.target().is_structured {
            let exit = split_entrances(function, block, group);
            if loops.headed_by(block).zip(home).is_some_and(|(l, home)| loops.encloses(l, home)) {
                hand_on_loop_note(function, loops, group, exit);
            }
            remaining.push(Entrance { from: exit, index: 0, home });
        } else if group.iter().all(|entrance| is_selected_break(function, entrance.from, block)) {
            remaining.extend(group.iter().map(|old| Entrance {
                from: function.split_edge(old.from, old.index),
                index: 0,
                home,
            }));
        } else {
            remaining.extend_from_slice(group);
        }
    }
    remaining
}

/// Whether the edge is an arm of a selection, so that a block on it is simply part of that arm.
fn is_selected_break(function: &Function, from: Block, to: Block) -> bool {
    matches!(function.construct(from), Some(Construct::Selection { .. }))
        && function.op(function.terminator(from)) == Op::Branch
        && function.merge_of(to).is_some()
}

/// Moves the loop's note to its new latch, if the old latches agree on it and close no other loop.
fn hand_on_loop_note(function: &mut Function, loops: &Loops, old: &[Entrance], latch: Block) {
    let is_about_loop = |meaning| matches!(meaning, Meaning::Loop(_));
    let mut sources: SmallVec<[Block; 4]> = old.iter().map(|entrance| entrance.from).collect();
    sources.sort_unstable();
    sources.dedup();
    let mut shared = None;
    for &from in &sources {
        let notes = function.pool.retain_notes(function.notes(function.terminator(from)), is_about_loop);
        let is_back_edge = |edge: &Edge| loops.headed_by(edge.block).is_some_and(|l| loops.contains(l, from));
        if notes == Notes::NONE
            || *shared.get_or_insert(notes) != notes
            || function.successors(from).iter().any(is_back_edge)
        {
            return;
        }
    }
    for from in sources {
        function.retain_notes(function.terminator(from), |meaning| !is_about_loop(meaning));
    }
    function.set_notes(function.terminator(latch), shared.unwrap_or(Notes::NONE));
}
