//! Replaces groups of decorations by a decoration for each target. The reader limits how many that can be.

use crate::spirv::flat::{Flat, Instruction};
use crate::spirv::grammar::Code;
use rspirv::grammar::OperandKind as Kind;
use rustc_hash::FxHashMap;

pub(super) fn flatten(flat: &mut Flat) {
    let declared = flat.insts.iter().filter(|inst| inst.is(Code::DecorationGroup));
    let mut groups: FxHashMap<u32, Vec<Instruction>> = declared.map(|group| (group.operands[0], Vec::new())).collect();
    for decoration in flat.insts.iter().filter(|inst| inst.is_decoration()) {
        if let Some(group) = groups.get_mut(&decoration.operands[0]) {
            group.push(decoration.clone());
        }
    }
    for inst in std::mem::take(&mut flat.insts) {
        let is_about_group = inst.opcode.code.is_annotation() || inst.is(Code::Name);
        let Some(group) = inst.operands.first().filter(|_| is_about_group).and_then(|id| groups.get(id)) else {
            flat.insts.push(inst);
            continue;
        };
        let width = match inst.code() {
            Some(Code::GroupDecorate) => 1,
            Some(Code::GroupMemberDecorate) => 2,
            _ => continue,
        };
        for target in inst.operands[1..].chunks(width) {
            flat.insts.extend(group.iter().map(|decoration| applied_to(target, decoration)));
        }
    }
    // Groups may repeat what single decorations may not.
    flat.remove_repeats(Instruction::is_decoration);
}

/// `target` is an id, or an id and a member.
fn applied_to(target: &[u32], decoration: &Instruction) -> Instruction {
    let code = match (decoration.opcode.code, target.len()) {
        (code, 1) => code,
        (Code::DecorateString, _) => Code::MemberDecorateString,
        (Code::DecorateId, _) => Code::MemberDecorateIdEXT,
        _ => Code::MemberDecorate,
    };
    let target = target.iter().copied().zip([Kind::IdRef, Kind::LiteralInteger]);
    Instruction::new(code, target.chain(decoration.typed_operands().skip(1)))
}
