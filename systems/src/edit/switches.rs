//! Two forms of switch that are valid SPIR-V, but that the tools after an optimizer refuse. A pass may use them while
//! it works, and ends with `make_portable`.
//!
//! - FXC rejects a switch that has only a default. It becomes a loop that runs once. If that loop would capture a
//!   `break` or `continue` of a loop around it, the switch gets a case that is never taken instead.
//! - naga reads a branch without a merge block, directly in a case, as a fall-through. It gets a merge block.

use super::ssa::{UseSite, repair_bypassed, uses};
use crate::Job;
use crate::analysis::{Constructs, Region, RegionKind};
use kernmill_engine::{Block, Column, Construct, Function, IdSet, InstData, Op, PhiValues, Type};

/// The function must be pruned, and stays so.
pub(crate) fn make_portable(function: &mut Function, job: &mut Job) {
    let has_switch = |block| function.op(function.terminator(block)) == Op::Switch;
    if !function.pool.target().requires_constructs || !function.blocks().any(has_switch) {
        return;
    }
    let tree = Constructs::new(function);
    job.work(function.block_count());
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
    // Where one of two cases holds several breaks and the other none, SPIRV-Cross declares variables out of scope.
    let has_several_breaks = function.predecessors(merge).len() > 1;
    // No path may end inside a continue construct.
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
    let types: Vec<Type> = function.phis(merge).map(|phi| function.ty(phi)).collect();
    let values: PhiValues = types.into_iter().map(|ty| function.pool.poison(ty).into()).collect();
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
