//! Groups of a wide switch's cases.
//!
//! Cases in a row have many ways in, so they cannot be a tile. A group therefore gets a switch of its own on the same
//! selector, with a block in which its cases join. `ungroup_cases` takes both away again.

use super::cuts::Sizes;
use super::order::Order;
use kernmill_engine::{Block, Construct, Function, Inst, InstData, Op, PhiValues, Type, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

struct Group {
    header: Block,
    ranks: Range<usize>,
    /// The header's edges into it.
    entries: Vec<usize>,
    /// Where it leads, unless it leaves the function on every path.
    join: Option<Block>,
}

/// If it made groups, returns all the blocks in an order in which each group is still in one piece.
pub(super) fn group_cases(function: &mut Function, order: &Order, sizes: Sizes) -> Option<Vec<Block>> {
    let mut groups = Vec::new();
    for switch in function.insts_where(|op| op == Op::Switch) {
        find_groups(function, order, function.block_of(switch), sizes, &mut groups);
    }
    groups.retain(|group| order.weight(group.ranks.clone()) >= sizes.least);
    groups.sort_by_key(|group| group.ranks.start);
    let (mut blocks, mut done) = (Vec::with_capacity(order.blocks.len() + 2 * groups.len()), 0);
    for group in &groups {
        let Some(join) = group.join.filter(|_| group.ranks.start >= done) else { continue };
        let members = &order.blocks[group.ranks.clone()];
        let (first, last) = make_group(function, group, members, join);
        blocks.extend(&order.blocks[done..group.ranks.start]);
        blocks.extend([&[first], members, &[last]].into_iter().flatten());
        done = group.ranks.end;
    }
    blocks.extend(&order.blocks[done..]);
    (done > 0).then_some(blocks)
}

fn find_groups(function: &Function, order: &Order, header: Block, sizes: Sizes, groups: &mut Vec<Group>) {
    let merge = function.construct(header).map(Construct::merge);
    if function.pool.target().is_structured && merge.is_none() {
        return;
    }
    // A case is taken to reach to the next target. Index 0 stands for those that only end a case.
    let targets = function.successors(header).iter().map(|edge| order.rank(edge.block));
    let mut entries: Vec<(usize, usize)> = targets.zip(0..).chain(merge.map(|merge| (order.rank(merge), 0))).collect();
    entries.retain(|&(rank, _)| rank > order.rank(header));
    entries.sort_unstable();
    let Some((&(first, _), &(last, _))) = entries.first().zip(entries.last()) else { return };
    if order.weight(first..last) <= sizes.most {
        return;
    }

    let cases: Vec<_> = entries.chunk_by(|a, b| a.0 == b.0).collect();
    for (case, next) in cases.iter().zip(&cases[1..]) {
        let ranks = case[0].0..next[0].0;
        if case[0].1 == 0 || order.weight(ranks.clone()) >= 2 * sizes.wanted {
            continue;
        }
        let Some(join) = join_of(function, order, header, ranks.clone()) else { continue };
        if merge.is_some() && join.is_some() && join != merge {
            continue;
        }
        let entries = case.iter().map(|&(_, index)| index);
        match groups.last_mut() {
            Some(group)
                if (group.header, group.ranks.end) == (header, ranks.start)
                    && group.join.zip(join).is_none_or(|(a, b)| a == b)
                    && order.weight(group.ranks.clone()) < sizes.wanted =>
            {
                (group.ranks.end, group.join) = (ranks.end, group.join.or(join));
                group.entries.extend(entries);
            }
            _ => groups.push(Group { header, ranks, entries: entries.collect(), join }),
        }
    }
}

/// The one block that the case leads on to, if any. `None` if it has other ways in or on.
fn join_of(function: &Function, order: &Order, header: Block, ranks: Range<usize>) -> Option<Option<Block>> {
    let first = order.blocks[ranks.start];
    if function.has_phis(first) || function.is_construct_target(first) {
        return None;
    }
    let is_inside = |block| ranks.contains(&order.rank(block));
    let mut join = None;
    for &block in &order.blocks[ranks.clone()] {
        let is_entry = |from| from == header && block == first;
        if !function.predecessors(block).iter().all(|edge| is_inside(edge.block) || is_entry(edge.block))
            || function.construct(block).is_some_and(|construct| !is_inside(construct.merge()))
        {
            return None;
        }
        for edge in function.successors(block).iter().filter(|edge| !is_inside(edge.block)) {
            let is_plain = function.op(function.terminator(block)).is_plain_branch();
            if !is_plain || order.rank(edge.block) < ranks.end || *join.get_or_insert(edge.block) != edge.block {
                return None;
            }
        }
    }
    Some(join)
}

/// Returns the group's own switch block and its own join.
fn make_group(function: &mut Function, group: &Group, members: &[Block], join: Block) -> (Block, Block) {
    let (first, last, outer) = (function.add_block(), function.add_block(), function.terminator(group.header));

    // The first case serves as the default, which nothing else takes.
    let (mut operands, mut targets) = (vec![function.operand(outer, 0)], vec![members[0]]);
    for &index in &group.entries {
        let target = function.successor(group.header, index);
        if target != members[0] {
            operands.push(function.operand(outer, index));
            targets.push(target);
        }
        function.redirect(group.header, index, first, &[]);
    }
    let switch = InstData::new(Op::Switch, Type::VOID).located(function.location(outer));
    function.terminate(first, switch, &operands, &targets);
    if function.pool.target().is_structured {
        function.set_construct(first, Some(Construct::selection(last)));
    }

    let mut carried: Vec<PhiValues> = Vec::new();
    for &block in members {
        for index in 0..function.successors(block).len() {
            if function.successor(block, index) == join {
                carried.push(function.phi_values(block, index));
                function.redirect(block, index, last, &[]);
            }
        }
    }
    let mut joined = PhiValues::new();
    for (at, phi) in function.phis(join).collect::<Vec<_>>().into_iter().enumerate() {
        let operands: Vec<Value> = carried.iter().map(|values| values[at]).collect();
        let inner = function.add_phi(last, function.ty(phi), &operands);
        function.set_notes(inner, function.notes(phi));
        joined.push(inner.into());
    }
    function.jump(last, join, &joined);
    (first, last)
}

/// Merges each switch into the one before it, where both have the same selector and nothing lies between them.
pub(crate) fn ungroup_cases(function: &mut Function) {
    let switches: Vec<Inst> = function.insts_where(|op| op == Op::Switch).collect();
    // The input's own switches may share a target with thousands of others, and those of groups never do.
    let mut budget = 8 * function.inst_count();
    for switch in switches {
        let block = function.block_of(switch);
        let mut targets: Vec<Block> = function.successors(block).iter().map(|edge| edge.block).collect();
        targets.sort_unstable();
        targets.dedup();
        let edges = targets.iter().map(|&target| function.predecessors(target).len()).sum();
        let Some((header, left)) = outer_header(function, switch).zip(budget.checked_sub(edges)) else { continue };
        budget = left;
        let is_apart = |&target: &Block| function.predecessors(target).iter().all(|edge| edge.block != header);
        if !targets.iter().all(is_apart) || !are_all_reached(function, header, switch, &targets) {
            continue;
        }
        match (function.construct(header), function.construct(block)) {
            (None, None) => {}
            (Some(outer), Some(inner)) if may_skip_join(function, block, &targets, inner.merge(), outer.merge()) => {
                function.set_construct(block, None);
                skip_join(function, block, inner.merge());
            }
            _ => continue,
        }
        let cases: FxHashMap<Value, usize> = function.operands(switch).zip(0..).skip(1).collect();
        let outer = function.terminator(header);
        while let Some(&edge) = function.predecessors(block).last() {
            let index = cases.get(&function.operand(outer, edge.slot())).copied().unwrap_or(0);
            function.redirect(
                header,
                edge.slot(),
                function.successor(block, index),
                &function.phi_values(block, index),
            );
        }
        function.remove_block(block);
    }
    function.settle();
}

/// The block whose cases alone lead to the switch, with the same selector.
fn outer_header(function: &Function, switch: Inst) -> Option<Block> {
    let block = function.block_of(switch);
    let entries = function.predecessors(block);
    let header = entries.first()?.block;
    let outer = function.terminator(header);
    let is_nested = function.previous_inst(switch).is_none()
        && header != block
        && !function.is_construct_target(block)
        && !function.is_address_taken(block)
        && function.op(outer) == Op::Switch
        && function.operand(outer, 0) == function.operand(switch, 0)
        && entries.iter().all(|edge| edge.block == header && edge.slot() > 0);
    is_nested.then_some(header)
}

/// Whether some case of the header leads on to each of the switch's sorted targets.
fn are_all_reached(function: &Function, header: Block, switch: Inst, targets: &[Block]) -> bool {
    let (block, outer) = (function.block_of(switch), function.terminator(header));
    let cases: FxHashMap<Value, usize> = function.operands(switch).zip(0..).skip(1).collect();
    let target_of = |slot| function.successor(block, cases.get(&function.operand(outer, slot)).copied().unwrap_or(0));
    let mut reached: Vec<Block> = function.predecessors(block).iter().map(|edge| target_of(edge.slot())).collect();
    reached.sort_unstable();
    reached.dedup();
    reached == targets
}

/// Whether the cases of the switch in `block` can lead straight to `merge`, for which `join` only gathers values.
fn may_skip_join(function: &Function, block: Block, targets: &[Block], join: Block, merge: Block) -> bool {
    let jump = function.terminator(join);
    if function.body(join).next() != Some(jump) || function.op(jump) != Op::Jump {
        return false;
    }
    let fan = function.predecessors(join).len() + function.predecessors(merge).len();
    if function.successor(join, 0) != merge || function.predecessors(join).is_empty() {
        return false;
    }
    let is_own_phi = |value: &&Value| value.as_inst().is_some_and(|inst| function.block_of(inst) == join);
    let passed_on = function.phi_values(join, 0).iter().filter(is_own_phi).count();
    // A case that another falls into must be listed right after that one, which the outer switch may not do.
    let is_entered_once = |target: Block| {
        let others = function.predecessors(target).iter().filter(|edge| edge.block != block).count();
        target == join || others == usize::from(function.construct(target).is_some_and(Construct::is_loop))
    };
    fan <= function.pool.target().max_fan
        && passed_on == function.phis(join).map(|phi| function.use_count(phi)).sum()
        && targets.iter().copied().all(is_entered_once)
}

fn skip_join(function: &mut Function, block: Block, join: Block) {
    let (merge, passed_on) = (function.successor(join, 0), function.phi_values(join, 0));
    let mut empty_case = None;
    while let Some(&edge) = function.predecessors(join).last() {
        let slot = function.predecessors(join).len() - 1;
        let on_edge = |&value: &Value| match value.as_inst() {
            Some(phi) if function.block_of(phi) == join => function.operand(phi, slot),
            _ => value,
        };
        let values: PhiValues = passed_on.iter().map(on_edge).collect();
        if edge.block != block {
            function.redirect(edge.block, edge.slot(), merge, &values);
            continue;
        }
        // The outer switch may give the merge block other values.
        let case = *empty_case.get_or_insert_with(|| {
            let case = function.add_block();
            function.jump(case, merge, &values);
            case
        });
        function.redirect(block, edge.slot(), case, &[]);
    }
    function.remove_block(join);
}
