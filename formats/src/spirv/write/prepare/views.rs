//! A view of a pointer or handle has no instruction in SPIR-V. Where one is left, the module is not legalized yet,
//! and is written with the mismatch that its front end gave it.

use kernmill_engine::{Function, Inst, Intrinsic, Op};
use std::borrow::Cow;

pub(super) fn remove(function: &mut Cow<Function>) {
    let copies = function.insts_where(|op| op == Op::Intrinsic(Intrinsic::CopyLogical));
    let views: Vec<Inst> = copies.filter(|&copy| function.is_view(copy)).collect();
    if views.is_empty() {
        return;
    }
    let function = function.to_mut();
    for block in function.structural_order() {
        let mut cursor = function.cursor(block);
        while let Some(inst) = cursor.next(function) {
            for index in 0..function.operand_count(inst) {
                while let Some(view) = function.operand(inst, index).as_inst().filter(|&used| function.is_view(used)) {
                    function.set_operand(inst, index, function.operand(view, 0));
                }
            }
        }
    }
    for view in views {
        function.remove(view);
    }
}
