//! Two forms of switch that are valid SPIR-V, but that the tools after an optimizer refuse. A pass may use them while
//! it works, and ends with `make_portable`.
//!
//! - FXC rejects a switch that has only a default. It becomes a loop that runs once. If that loop would capture a
//!   `break` or `continue` of a loop around it, the switch gets a case that is never taken instead.
//! - naga reads a branch without a merge block, directly in a case, as a fall-through. It gets a merge block.

use crate::Job;
use crate::analysis::{Constructs, Region, RegionKind};
use kernmill_engine::{Block, Construct, Function, IdSet, InstData, Op, Type};

/// The function must be pruned, and stays so.
pub(crate) fn make_portable(function: &mut Function, job: &mut Job) {
    let has_switch = |block| function.op(function.terminator(block)) == Op::Switch;
    if !function.pool.target().requires_constructs || !function.blocks().any(has_switch) {
        return;
    }
    let tree = Constructs::new(function);
    job.work(function.block_count());
    let exiting = regions_with_loop_exits(function, &tree);
    for &block in tree.order() {
        let region = tree.inside(block);
        if tree[region].kind == RegionKind::Switch && function.successors(block).len() == 1 {
            if exiting.contains(region) {
                add_dead_case(function, block, tree[region].innermost_continue.is_some());
            } else {
                turn_into_loop(function, block);
            }
        } else if let Some(index) = edge_that_needs_merge(function, &tree, block) {
            let next = function.successor(block, index);
            let can_be_merge = function.predecessors(next).len() == 1 && !function.is_construct_target(next);
            let merge = if can_be_merge { next } else { function.split_edge(block, index) };
            function.set_construct(block, Some(Construct::selection(merge)));
        }
    }
}

/// The regions that hold a `break` or `continue` of the innermost loop around them.
fn regions_with_loop_exits(function: &Function, tree: &Constructs) -> IdSet<Region> {
    let mut exiting = IdSet::default();
    for &block in tree.order() {
        if function.successors(block).iter().any(|edge| tree.is_loop_exit(function, block, edge.block)) {
            exiting.insert(tree.inside(block));
        }
    }
    for region in tree.regions().rev() {
        if exiting.contains(region)
            && tree[region].kind != RegionKind::Loop
            && let Some(parent) = tree[region].parent
        {
            exiting.insert(parent);
        }
    }
    exiting
}

fn turn_into_loop(function: &mut Function, block: Block) {
    debug_assert_eq!(function.successors(block).len(), 1);
    let merge = function.construct(block).expect("a switch has a construct").merge();
    function.set_construct(block, None);
    function.keep_only_successor(block, 0);
    let (header, latch) = (function.split_edge(block, 0), function.add_block());
    function.jump(latch, header, &[]);
    function.set_construct(header, Some(Construct::plain_loop(merge, latch)));
}

/// No path may end inside a continue construct, so there the new case shares the default's block.
fn add_dead_case(function: &mut Function, block: Block, is_in_continue: bool) {
    let [zero, one] = [0, 1].map(|value| function.pool.index(value));
    function.set_operand(function.terminator(block), 0, zero);
    if is_in_continue {
        return function.add_case(block, one.into(), function.successor(block, 0), &function.phi_values(block, 0));
    }
    let dead_end = function.add_block();
    function.terminate(dead_end, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
    function.add_case(block, one.into(), dead_end, &[]);
}

/// If the block ends in a branch that naga would misread: the edge on which its merge block belongs.
fn edge_that_needs_merge(function: &Function, tree: &Constructs, block: Block) -> Option<usize> {
    if function.op(function.terminator(block)) != Op::Branch || function.construct(block).is_some() {
        return None;
    }
    let region = tree[tree.inside(block)];
    // A switch that has just become a loop has no construct at its old header.
    let switch_merge = function.construct(region.innermost_switch?)?.merge();
    let targets = [0, 1].map(|index| function.successor(block, index));
    let leaves_loop = targets.iter().position(|&target| tree.is_loop_exit(function, block, target));
    let leaves_switch = targets.iter().position(|&target| target == switch_merge);
    let is_misread = matches!(region.kind, RegionKind::Case(_)) || (leaves_loop.is_some() && leaves_switch.is_some());
    let exit = leaves_loop.or(leaves_switch)?;
    (is_misread && targets[0] != targets[1]).then_some(1 - exit)
}
