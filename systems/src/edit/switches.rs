//! Forms of switch that are valid SPIR-V, but that the tools after an optimizer refuse. A pass may use them while
//! it works, and ends with `make_portable`.
//!
//! - FXC rejects a switch that has only a default. It becomes a loop that runs once. If that loop would capture a
//!   `break` or `continue` of a loop around it, the switch gets a case that is never taken instead.
//! - naga reads a branch without a merge block, directly in a case, as a fall-through. It gets a merge block.
//! - SPIRV-Cross declares variables out of scope if a switch has several cases and several breaks, all in one case.
//!   That case gets a construct of its own to leave.

use super::ssa::{UseSite, repair_bypassed, uses};
use crate::Job;
use crate::analysis::{Constructs, MAX_CONSTRUCT_DEPTH, Region, RegionKind};
use kernmill_engine::{Block, Column, Construct, Edge, Function, IdSet, InstData, Op, Type};
use rustc_hash::FxHashSet;

/// The function must be pruned, and stays so.
pub(crate) fn make_portable(function: &mut Function, job: &mut Job) {
    let has_switch = |block| function.op(function.terminator(block)) == Op::Switch;
    if !function.pool.target().requires_constructs || !function.blocks().any(has_switch) {
        return;
    }
    let mut tree = Constructs::new(function);
    job.work(function.block_count());
    if gather_breaks(function, &tree) {
        tree = Constructs::new(function);
    }
    let exiting = regions_with_loop_exits(function, &tree);
    let is_bare = |function: &Function, block| {
        tree[tree.inside(block)].kind == RegionKind::Switch && function.successors(block).len() == 1
    };
    let stays = |&block: &Block| is_bare(function, block) && exiting.contains(tree.inside(block));
    let pinned = if tree.order().iter().any(stays) { pinned_switches(function, &tree) } else { IdSet::default() };
    let mut has_bypass = false;
    for &block in tree.order() {
        let region = tree.inside(block);
        if is_bare(function, block) {
            if exiting.contains(region) {
                has_bypass |= add_dead_case(function, &tree, block, pinned.contains(region));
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
    if has_bypass {
        repair_bypassed(function, job);
    }
}

/// Puts a switch with only a default into each case that holds all of several breaks. Tells whether there was one.
fn gather_breaks(function: &mut Function, tree: &Constructs) -> bool {
    let with_case = |&header: &Block| Some((header, case_with_all_breaks(function, tree, header)?));
    let found: Vec<(Block, Block)> = tree.order().iter().filter_map(with_case).collect();
    // Each adds a level, and they may lie in one another.
    if found.is_empty() || 2 * tree.max_depth() > MAX_CONSTRUCT_DEPTH {
        return false;
    }
    // From the last, since a split moves a later header's switch to a new block.
    for &(header, case) in found.iter().rev() {
        let construct = function.construct(header).expect("a switch has a construct");
        let [onward, _] = [construct.merge(), case].map(|block| {
            let first = function.body(block).next().expect("it has a terminator");
            function.split_block(first)
        });
        function.set_construct(header, Some(construct.map_blocks(|_| onward)));
        head_switch(function, case, construct.merge());
    }
    true
}

fn case_with_all_breaks(function: &Function, tree: &Constructs, header: Block) -> Option<Block> {
    if tree[tree.inside(header)].kind != RegionKind::Switch {
        return None;
    }
    let merge = function.construct(header)?.merge();
    let (breaks, cases) = (function.predecessors(merge), || function.successors(header).iter().map(|edge| edge.block));
    if breaks.len() < 2 || function.continue_of(merge).is_some() {
        return None;
    }
    let first_break = tree.position(breaks[0].block);
    let case = cases().filter(|&case| tree.position(case) <= first_break).max_by_key(|&case| tree.position(case))?;
    let later = cases().chain([merge]).map(|block| tree.position(block));
    let within = tree.position(case)..later.filter(|&position| position > first_break).min()?;
    let is_within = |edge: &Edge| within.contains(&tree.position(edge.block));
    if !breaks.iter().all(is_within) || function.construct(case).is_some_and(Construct::is_loop) {
        return None;
    }
    let others: FxHashSet<Block> = cases().filter(|&other| other != case).collect();
    let falls_through = others.iter().any(|&other| function.predecessors(other).iter().any(is_within));
    (!others.is_empty() && !falls_through).then_some(case)
}

/// Turns the block's jump into a switch that has only a default.
pub(crate) fn head_switch(function: &mut Function, block: Block, merge: Block) {
    let (jump, zero) = (function.terminator(block), function.pool.index(0));
    let switch = InstData::new(Op::Switch, Type::VOID).located(function.location(jump));
    function.rewrite(jump, switch, &[zero.into()]);
    function.set_construct(block, Some(Construct::selection(merge)));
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

/// The switches that no edge may pass by, since a value leaves them that cannot be undefined in a phi.
fn pinned_switches(function: &Function, tree: &Constructs) -> IdSet<Region> {
    let mut last_use: Column<Region, usize> = Column::filled(tree.regions().count(), 0);
    for (user, index, value) in uses(function) {
        let Some(region) = tree.around(function.block_of(value)) else { continue };
        if !can_be_undefined(function, function.ty(value)) || function.is_fixed_operand(user, index) {
            last_use[region] = last_use[region].max(tree.position(UseSite::of(function, user, index).block()));
        }
    }
    let mut pinned = IdSet::default();
    for region in tree.regions().rev() {
        let Some(parent) = tree[region].parent else { continue };
        last_use[parent] = last_use[parent].max(last_use[region]);
        if tree[region].kind == RegionKind::Switch {
            let merge = function.construct(tree[region].header).expect("a switch has a construct").merge();
            let takes_undefined = function.phis(merge).all(|phi| can_be_undefined(function, function.ty(phi)));
            if last_use[region] >= tree.position(merge) || !takes_undefined {
                pinned.insert(region);
            }
        }
    }
    pinned
}

fn can_be_undefined(function: &Function, ty: Type) -> bool {
    function.pool.can_phi(ty) && function.pool.pointee(ty).is_none()
}

/// Tells whether the new case passes by the default, so that values need phis.
fn add_dead_case(function: &mut Function, tree: &Constructs, block: Block, is_pinned: bool) -> bool {
    let [zero, one] = [0, 1].map(|value| function.pool.index(value));
    function.set_operand(function.terminator(block), 0, zero);
    let merge = function.construct(block).expect("a switch has a construct").merge();
    let has_several_breaks = function.predecessors(merge).len() > 1;
    // A dead end would leave several breaks all in one case, and no path may end inside a continue construct.
    if !has_several_breaks && tree[tree.inside(block)].innermost_continue.is_none() {
        let dead_end = function.add_block();
        function.terminate(dead_end, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
        function.add_case(block, one.into(), dead_end, &[]);
        return false;
    }
    if is_pinned || !has_several_breaks {
        function.add_case(block, one.into(), function.successor(block, 0), &function.phi_values(block, 0));
        return false;
    }
    let values = function.poison_phi_values(merge);
    function.add_case(block, one.into(), merge, &values);
    true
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
