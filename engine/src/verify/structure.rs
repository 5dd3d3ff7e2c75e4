//! Lists, edges, phis, constructs and use counts. A draft is built right, so these only catch a faulty pass.

use super::Fault;
use crate::{Block, Column, Function, Inst, Op, Scratch, Value};

pub fn verify_structure(function: &Function) -> Result<(), Fault> {
    let mut use_counts = Column::filled(function.inst_bound(), 0);
    let mut first_slots = Scratch::default();
    let mut listed = 0;
    if !function.predecessors(Block::ENTRY).is_empty() {
        return Err(Fault::in_block(Block::ENTRY, "the entry block has a predecessor"));
    }
    for block in function.blocks() {
        listed += verify_list(function, block, &mut use_counts)?;
        verify_edges(function, block)?;
        verify_phis(function, block, &mut first_slots)?;
        verify_construct(function, block)?;
    }
    if listed != function.inst_count() || listed != function.all_insts().count() {
        return Err(Fault::new("an instruction is in no block"));
    }
    let miscounted = function.params().chain(function.all_insts()).find(|&i| function.use_count(i) != use_counts[i]);
    miscounted.map_or(Ok(()), |inst| Err(Fault::at(inst, "its use count is wrong")))
}

/// Counts the uses that the block makes, and returns how many instructions it has.
fn verify_list(function: &Function, block: Block, use_counts: &mut Column<Inst, usize>) -> Result<usize, Fault> {
    let (mut previous, mut count): (Option<Inst>, usize) = (None, 0);
    for inst in function.insts_with_debug(block) {
        let (op, previous_op) = (function.op(inst), previous.map(|previous| function.op(previous)));
        if function.block_of(inst) != block || function.previous_with_debug(inst) != previous || op == Op::Removed {
            return Err(Fault::at(inst, "its links are wrong"));
        }
        if previous_op.is_some_and(Op::is_terminator) {
            return Err(Fault::at(inst, "it follows a terminator"));
        }
        if op == Op::Phi && previous_op.is_some_and(|op| op != Op::Phi) {
            return Err(Fault::at(inst, "this phi follows another kind of instruction"));
        }
        for operand in function.operands(inst) {
            match operand.as_inst() {
                _ if operand == Value::UNSET => return Err(Fault::at(inst, "an operand was never set")),
                Some(used) if function.is_removed(used) => return Err(Fault::at(inst, "an operand was removed")),
                Some(used) if !op.is_debug() => use_counts[used] += 1,
                _ => {}
            }
        }
        count += usize::from(!op.is_debug());
        previous = Some(inst);
    }
    match previous {
        Some(last) if function.op(last).is_terminator() && function.terminator(block) == last => Ok(count),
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

fn verify_phis(function: &Function, block: Block, first_slots: &mut Scratch<Block, usize>) -> Result<(), Fault> {
    let edges = function.predecessors(block);
    if let Some(phi) = function.phis(block).find(|&phi| function.operand_count(phi) != edges.len()) {
        return Err(Fault::at(phi, "this phi does not have one operand per edge"));
    }
    first_slots.clear();
    for (slot, edge) in edges.iter().enumerate().filter(|_| function.has_phis(block)) {
        let Some(first) = first_slots.get(edge.block) else {
            first_slots.insert(edge.block, slot);
            continue;
        };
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
