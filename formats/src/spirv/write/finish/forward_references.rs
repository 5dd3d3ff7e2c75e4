//! A non-semantic instruction is an `OpExtInstWithForwardRefsKHR` exactly if it names something that comes later.

use crate::spirv::flat::{Flat, Instruction};
use crate::spirv::grammar::{Code, is_id};
use rspirv::grammar::OperandKind as Kind;

const EXTENSION: &str = "SPV_KHR_relaxed_extended_instruction";

pub(super) fn choose_opcodes(flat: &mut Flat) {
    let mut is_defined = vec![false; flat.bound as usize];
    let mut needs_extension = false;
    for inst in &mut flat.insts {
        if inst.is_extended() && flat.sets[&inst.operands[2]].kind.is_nonsemantic() {
            let is_later = |(id, kind): (u32, Kind)| is_id(kind) && kind != Kind::IdResult && !is_defined[id as usize];
            let looks_ahead = inst.typed_operands().any(is_later);
            let code = if looks_ahead { Code::ExtInstWithForwardRefsKHR } else { Code::ExtInst };
            *inst = Instruction::new(code, inst.typed_operands());
        }
        needs_extension |= inst.is(Code::ExtInstWithForwardRefsKHR);
        if let Some(result) = inst.result() {
            is_defined[result as usize] = true;
        }
    }
    flat.insts.retain(|inst| !(inst.is(Code::Extension) && inst.text(0) == EXTENSION));
    if needs_extension {
        let follows = |inst: &Instruction| inst.is(Code::ExtInstImport);
        let place = flat.insts.iter().position(follows).expect("an extended instruction has a set");
        flat.insts.insert(place, Instruction::extension(EXTENSION));
    }
}
