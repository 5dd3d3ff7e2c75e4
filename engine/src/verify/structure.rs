//! Lists, edges, phis, constructs and use counts. A draft is built right, so these only catch a faulty pass.

use super::Fault;
use crate::{Block, Column, Function, Id, Inst, Op, Scratch, Tuning, Value, ids};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub fn verify_structure(function: &Function) -> Result<(), Fault> {
    verify_structure_with(function, Tuning::SERIAL)
}

/// As `verify_structure`, in parallel if the function is large.
pub fn verify_structure_with(function: &Function, tuning: Tuning) -> Result<(), Fault> {
    if !function.predecessors(Block::ENTRY).is_empty() {
        return Err(Fault::in_block(Block::ENTRY, "the entry block has a predecessor"));
    }
    let (size, listed) = (function.inst_count(), AtomicUsize::new(0));
    let blocks = || tuning.try_ranges(size, function.block_bound(), |ids| verify_blocks(function, ids, &listed));
    let (blocks, uses) = tuning.join(size, blocks, || verify_uses(function));
    blocks?;
    if uses? != size || listed.into_inner() != size {
        return Err(Fault::new("an instruction is in no block"));
    }
    Ok(())
}

fn verify_blocks(function: &Function, ids: Range<usize>, listed: &AtomicUsize) -> Result<(), Fault> {
    let (mut first_slots, mut count) = (Scratch::default(), 0);
    for block in ids.map(Block::new).filter(|&block| !function.is_block_removed(block)) {
        count += verify_list(function, block)?;
        verify_edges(function, block)?;
        if function.has_phis(block) {
            verify_phis(function, block, &mut first_slots)?;
        }
        verify_construct(function, block)?;
    }
    listed.fetch_add(count, Relaxed);
    Ok(())
}

/// Returns how many instructions there are.
fn verify_uses(function: &Function) -> Result<usize, Fault> {
    let (mut use_counts, mut count) = (Column::filled(function.inst_bound(), 0u32), 0);
    for inst in function.insts_where(|op| !matches!(op, Op::Removed | Op::Param)) {
        let is_use = !function.op(inst).is_debug();
        for operand in function.operands(inst) {
            match operand.as_inst() {
                Some(used) if function.is_removed(used) => return Err(Fault::at(inst, "an operand was removed")),
                Some(used) => use_counts[used] += u32::from(is_use),
                None if operand == Value::UNSET => return Err(Fault::at(inst, "an operand was never set")),
                None => {}
            }
        }
        count += usize::from(is_use);
    }
    let is_miscounted =
        |&inst: &Inst| function.use_count(inst) != use_counts[inst] as usize && !function.is_removed(inst);
    match ids(function.inst_bound()).find(is_miscounted) {
        Some(inst) => Err(Fault::at(inst, "its use count is wrong")),
        None => Ok(count),
    }
}

/// Returns how many instructions the block has.
#[inline]
fn verify_list(function: &Function, block: Block) -> Result<usize, Fault> {
    let (mut previous, mut previous_op, mut count) = (None, Op::Phi, 0);
    for inst in function.insts_with_debug(block) {
        let op = function.op(inst);
        if function.block_of(inst) != block || function.previous_with_debug(inst) != previous || op == Op::Removed {
            return Err(Fault::at(inst, "its links are wrong"));
        }
        if previous_op.is_terminator() {
            return Err(Fault::at(inst, "it follows a terminator"));
        }
        if op == Op::Phi && previous_op != Op::Phi {
            return Err(Fault::at(inst, "this phi follows another kind of instruction"));
        }
        count += usize::from(!op.is_debug());
        (previous, previous_op) = (Some(inst), op);
    }
    match previous {
        Some(last) if previous_op.is_terminator() && function.terminator(block) == last => Ok(count),
        _ => Err(Fault::in_block(block, "the block has no terminator")),
    }
}

fn verify_edges(function: &Function, block: Block) -> Result<(), Fault> {
    type Side = fn(&Function, Block) -> &[crate::Edge];
    let sides: [(Side, Side); 2] =
        [(Function::successors, Function::predecessors), (Function::predecessors, Function::successors)];
    for (near, far) in sides {
        for (index, edge) in near(function, block).iter().enumerate() {
            let back = far(function, edge.block).get(edge.slot());
            if function.is_block_removed(edge.block) || back.is_none_or(|b| b.block != block || b.slot() != index) {
                return Err(Fault::in_block(block, format!("its edge with {:?} has no other end", edge.block)));
            }
        }
    }
    Ok(())
}

fn verify_phis(function: &Function, block: Block, first_slots: &mut Scratch<Block, u32>) -> Result<(), Fault> {
    let edges = function.predecessors(block);
    if let Some(phi) = function.phis(block).find(|&phi| function.operand_count(phi) != edges.len()) {
        return Err(Fault::at(phi, "this phi does not have one operand per edge"));
    }
    if matches!(edges, [first, second] if first.block != second.block) {
        return Ok(());
    }
    first_slots.clear();
    for (slot, edge) in edges.iter().enumerate() {
        let Some(first) = first_slots.get(edge.block) else {
            first_slots.insert(edge.block, slot as u32);
            continue;
        };
        let first = first as usize;
        if let Some(phi) = function.phis(block).find(|&phi| function.operand(phi, first) != function.operand(phi, slot))
        {
            return Err(Fault::at(phi, "this phi has two different values for one predecessor"));
        }
    }
    Ok(())
}

fn verify_construct(function: &Function, header: Block) -> Result<(), Fault> {
    let Some(construct) = function.construct(header) else { return Ok(()) };
    let stands = |block: Block, role: Option<Block>| !function.is_block_removed(block) && role == Some(header);
    let merge_stands = stands(construct.merge(), function.merge_of(construct.merge()));
    let continue_stands = |target| target == header || stands(target, function.continue_of(target));
    if merge_stands && construct.continue_target().is_none_or(continue_stands) {
        Ok(())
    } else {
        Err(Fault::in_block(header, "its merge block or continue target is gone, or belongs to another construct"))
    }
}
