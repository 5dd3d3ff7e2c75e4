//! Mending the address spaces of pointers whose base was replaced.

use kernmill_engine::{Function, InstData, Op};

/// Gives each pointer the space of the one that it is derived from.
pub(crate) fn propagate_spaces(function: &mut Function) {
    for block in function.structural_order() {
        let mut cursor = function.cursor(block);
        while let Some(inst) = cursor.next(function) {
            if !matches!(function.op(inst), Op::AccessChain | Op::Offset | Op::Copy) {
                continue;
            }
            let (base, data) = (function.type_of(function.operand(inst, 0)), function.data(inst));
            if let Some((space, pointee)) = function.pool.address_space(base).zip(function.pool.pointee(data.ty))
                && function.pool.address_space(data.ty) != Some(space)
            {
                let ty = function.pool.pointer_type(space, pointee);
                function.rewrite(inst, InstData { ty, ..data }, &function.operand_list(inst));
            }
        }
    }
}
