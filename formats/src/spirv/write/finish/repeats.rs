//! Keeps the first of several declarations that say the same and have the same decorations.

use crate::spirv::flat::{Flat, Instruction};
use crate::spirv::grammar::{Code, is_id};
use rspirv::grammar::OperandKind as Kind;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Merges constants. With `merges_all`, also types, imports, capabilities, extensions and decorations.
pub(super) fn merge(flat: &mut Flat, merges_all: bool) {
    let kept = find_first_twins(flat, merges_all);
    flat.insts.retain(|inst| {
        let is_annotation = inst.is_decoration() || inst.is(Code::Name) || inst.is(Code::MemberName);
        let subject = if is_annotation { Some(inst.operands[0]) } else { inst.result() };
        subject.is_none_or(|id| kept[id as usize] == id)
    });
    flat.rename(&kept);
    if !merges_all {
        return;
    }
    flat.remove_repeats(|inst| inst.is_decoration() || inst.is(Code::Capability) || inst.is(Code::Extension));
    mend_logical_copies(flat);
}

fn is_constant(inst: &Instruction) -> bool {
    use Code::*;
    // Two specialization constants with one default are still set apart.
    let is_derived = matches!(inst.code(), Some(SpecConstantOp | SpecConstantComposite));
    is_derived || (inst.opcode.name.starts_with("Constant") && !inst.is(ConstantPipeStorage))
}

/// For each id, the one that stands for it.
fn find_first_twins(flat: &Flat, merges_all: bool) -> Vec<u32> {
    let mut decorations: FxHashMap<u32, BTreeSet<&[u32]>> = FxHashMap::default();
    // What a group, a forward declaration or a continuation says is not part of the key, so these equal no other.
    let mut unique: FxHashSet<u32> = FxHashSet::default();
    let mut previous = None;
    for inst in &flat.insts {
        match inst.code() {
            _ if inst.is_decoration() => {
                _ = decorations.entry(inst.operands[0]).or_default().insert(&inst.operands[1..])
            }
            Some(Code::GroupDecorate | Code::GroupMemberDecorate | Code::TypeForwardPointer) => {
                unique.extend(inst.typed_operands().filter(|&(_, kind)| is_id(kind)).map(|(id, _)| id))
            }
            _ if inst.opcode.name.ends_with("ContinuedINTEL") => unique.extend(previous),
            _ => previous = inst.result(),
        }
    }

    let mut kept: Vec<u32> = (0..flat.bound).collect();
    let mut first = FxHashMap::default();
    for inst in flat.insts.iter().take_while(|inst| !inst.is(Code::Function)) {
        let may_merge =
            is_constant(inst) || (merges_all && (inst.opcode.code.is_type() || inst.is(Code::ExtInstImport)));
        let Some(id) = inst.result().filter(|id| may_merge && !unique.contains(id)) else { continue };
        let operands = inst.typed_operands().filter(|&(_, kind)| kind != Kind::IdResult);
        let operands: Vec<u32> =
            operands.map(|(word, kind)| if is_id(kind) { kept[word as usize] } else { word }).collect();
        kept[id as usize] = *first.entry((inst.number, operands, decorations.get(&id))).or_insert(id);
    }
    kept
}

/// `OpCopyLogical` needs two different types.
fn mend_logical_copies(flat: &mut Flat) {
    let mut types = vec![0; flat.bound as usize];
    for inst in flat.insts.iter().filter(|inst| inst.opcode.has_type) {
        types[inst.operands[1] as usize] = inst.operands[0];
    }
    for inst in &mut flat.insts {
        if inst.is(Code::CopyLogical) && types[inst.operands[2] as usize] == inst.operands[0] {
            *inst = Instruction::new(Code::CopyObject, inst.typed_operands());
        }
    }
}
