//! A local variable that is `NonWritable` may have an initializer, and no store.
//!
//! Passes see the initializer as a store, which they move and copy like any other.

use kernmill_engine::{Attributes, Block, Column, Flags, Function, Inst, Intrinsic, Op, Place};
use spirv::Decoration;
use std::borrow::Cow;
use std::collections::BTreeMap;

pub(super) fn keep_unwritten(function: &mut Cow<Function>) {
    for (variable, writes) in writes_to_read_only(function) {
        let value = function.operand(writes[0], 1);
        let is_initializer =
            |&write: &Inst| function.op(write) == Op::Store && function.operands(write).eq([variable.into(), value]);
        if !value.is_const() || function.pool.is_undefined(value) || !writes.iter().all(is_initializer) {
            function.to_mut().retain_decorations(variable, |kind| kind != Decoration::NonWritable as u32);
            continue;
        }
        let is_in_place = function.block_of(variable) == Block::ENTRY
            && function.next_inst(variable) == Some(writes[0])
            && function.flags(writes[0]).contains(Flags::INITIALIZER);
        if is_in_place && writes.len() == 1 {
            continue;
        }
        // It never holds anything else, so it may hold this from the start.
        let function = function.to_mut();
        function.move_to(variable, Place::Start(Block::ENTRY));
        function.move_to(writes[0], Place::After(variable));
        function.set_flags(writes[0], Flags::INITIALIZER);
        for &repeat in &writes[1..] {
            function.remove(repeat);
        }
    }
}

fn writes_to_read_only(function: &Function) -> BTreeMap<Inst, Vec<Inst>> {
    let mut writes: BTreeMap<Inst, Vec<Inst>> = BTreeMap::new();
    let is_read_only = |variable: Inst| function.variable_attributes(variable.into()).contains(Attributes::READ_ONLY);
    if !function.insts_where(|op| op == Op::Alloca).any(is_read_only) {
        return writes;
    }
    let mut roots: Column<Inst, Option<Inst>> = Column::filled(function.inst_bound(), None);
    for block in function.structural_order() {
        for inst in function.insts(block) {
            let root = || roots[function.operand(inst, 0).as_inst()?];
            match function.op(inst) {
                Op::Alloca if is_read_only(inst) => roots[inst] = Some(inst),
                Op::AccessChain | Op::Copy => roots[inst] = root(),
                Op::Store | Op::Intrinsic(Intrinsic::CopyMemory) => {
                    if let Some(variable) = root() {
                        writes.entry(variable).or_default().push(inst);
                    }
                }
                _ => {}
            }
        }
    }
    writes
}
