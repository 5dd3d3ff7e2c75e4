//! What a function does with the variables that only this module can reach.

use kernmill_engine::{
    Attributes, Column, Const, Flags, Function, FunctionTraits, Global, Inst, Intrinsic, Op, Value, ValueKind,
};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Usage: u8 {
        const READ = 1;
        const WRITTEN = 1 << 1;
        /// A function that is no entry point names it.
        const OUTSIDE_ENTRY = 1 << 2;
        /// Its address goes where it is not followed, or an access is volatile.
        const UNKNOWN = 1 << 3;
    }
}

/// One operand that is an address in a variable.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub variable: Global,
    pub user: Inst,
    pub index: u32,
    pub usage: Usage,
}

/// `variables` gives the variable of each constant that is of interest.
pub(super) fn accesses(function: &Function, variables: &Column<Const, Option<Global>>) -> Vec<Access> {
    let named = |value: Value| *variables.get(value.as_const()?)?;
    let mut always = Usage::empty();
    always.set(Usage::OUTSIDE_ENTRY, !function.traits().contains(FunctionTraits::ENTRY_POINT));
    let (mut derived, mut accesses) = (Column::filled(function.inst_bound(), None), Vec::new());
    let mut visit = |user: Inst, always: Usage| {
        for (&operand, index) in function.settled_operands(user).iter().zip(0..) {
            let root = match operand.kind() {
                ValueKind::Inst(inst) => derived[inst],
                ValueKind::Const(_) => named(operand),
            };
            let Some(variable) = root else { continue };
            let derives = derives_address(function.op(user), index);
            if derives {
                derived[user] = root;
            }
            let usage = if derives { always } else { always | usage_by(function, user, index) };
            accesses.push(Access { variable, user, index, usage });
        }
    };
    if function.traits().contains(FunctionTraits::NO_OPTIMIZE) {
        function.all_insts().for_each(|inst| visit(inst, Usage::all()));
    } else {
        // Only a phi can come before the address that it uses.
        let mut phis = Vec::new();
        for block in function.structural_order() {
            for inst in function.insts_with_debug(block) {
                match function.op(inst) {
                    Op::Phi => phis.push(inst),
                    Op::Debug(_) => {}
                    op if op.may_take_address() => visit(inst, always),
                    _ => {}
                }
            }
        }
        phis.into_iter().for_each(|phi| visit(phi, always));
    }
    accesses
}

/// Whether the result is an address in the same variable as that operand.
pub(super) fn derives_address(op: Op, index: u32) -> bool {
    index == 0 && matches!(op, Op::AccessChain | Op::Offset | Op::Copy)
}

fn usage_by(function: &Function, user: Inst, index: u32) -> Usage {
    use Intrinsic::{CopyMemory, MemCopy, MemMove, MemSet};
    let is_borrowed = || {
        let facts = function.payload_data(user).arguments.get(index as usize);
        facts.is_some_and(|facts| facts.attributes.contains(Attributes::NO_CAPTURE))
    };
    match (function.op(user), index) {
        _ if function.flags(user).intersects(Flags::NOT_SIMPLE) => Usage::all(),
        (Op::Load, _) | (Op::Intrinsic(CopyMemory | MemCopy | MemMove), 1) => Usage::READ,
        (Op::Store | Op::Intrinsic(CopyMemory | MemCopy | MemMove | MemSet), 0) => Usage::WRITTEN,
        // An atomic writes the image, and only reads the variable that holds it.
        (Op::Opaque, 0) if function.opcode(user) == Some(kernmill_engine::spirv::Code::ImageTexelPointer) => {
            Usage::READ
        }
        (Op::Opaque, _) if is_borrowed() => Usage::READ | Usage::WRITTEN,
        _ => Usage::all(),
    }
}
