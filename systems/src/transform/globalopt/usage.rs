//! What a function does with the variables that only this module can reach.

use kernmill_engine::{
    Attributes, Column, Const, Flags, Function, FunctionTraits, Global, Id, IdSet, Inst, Intrinsic, Op, Tuning, Value,
    ValueKind,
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
pub(super) fn accesses(function: &Function, variables: &Column<Const, Option<Global>>, tuning: Tuning) -> Vec<Access> {
    let mut always = Usage::empty();
    always.set(Usage::OUTSIDE_ENTRY, !function.traits().contains(FunctionTraits::ENTRY_POINT));
    if function.traits().contains(FunctionTraits::NO_OPTIMIZE) {
        always = Usage::all();
    }
    let derived = derived_addresses(function, variables);
    tuning.search_ranges(function.inst_bound(), |range| {
        let mut accesses = Vec::new();
        for user in range.map(Inst::new) {
            let op = function.op(user);
            if op.is_debug() || !(op == Op::Phi || op.may_take_address() || always == Usage::all()) {
                continue;
            }
            for (&operand, index) in function.settled_operands(user).iter().zip(0..) {
                let Some(variable) = root(operand, &derived, variables) else { continue };
                let usage = if derives_address(op, index) { always } else { always | usage_by(function, user, index) };
                accesses.push(Access { variable, user, index, usage });
            }
        }
        accesses
    })
}

#[inline]
fn root(
    value: Value,
    derived: &Column<Inst, Option<Global>>,
    variables: &Column<Const, Option<Global>>,
) -> Option<Global> {
    match value.kind() {
        ValueKind::Inst(inst) => derived[inst],
        ValueKind::Const(constant) => *variables.get(constant)?,
    }
}

/// The variable that each computed address points into.
fn derived_addresses(function: &Function, variables: &Column<Const, Option<Global>>) -> Column<Inst, Option<Global>> {
    let (mut derived, mut seen) = (Column::filled(function.inst_bound(), None), IdSet::new(function.inst_bound()));
    let mut chain = Vec::new();
    for address in function.insts_where(|op| derives_address(op, 0)) {
        // A base may have a higher id than what is computed from it.
        let mut base = Value::from(address);
        while let Some((step, op)) = function.definition(base)
            && derives_address(op, 0)
            && seen.insert(step)
        {
            chain.push(step);
            base = function.operand(step, 0);
        }
        let variable = root(base, &derived, variables);
        chain.drain(..).for_each(|step| derived[step] = variable);
    }
    derived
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
