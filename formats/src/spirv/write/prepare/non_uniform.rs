//! Spells `NonUniform`, on all the way from a descriptor's index to each access that does not promise a uniform one.

use crate::spirv::descriptors::{consumes_descriptors, is_descriptor};
use crate::spirv::grammar::Code;
use kernmill_engine::{Buckets, Function, IdSet, Inst, Meaning, Op, Value};
use spirv::Decoration;
use std::borrow::Cow;

pub(super) fn decorate(function: &mut Cow<Function>) {
    for inst in varying_descriptors(function) {
        function.to_mut().decorate(inst, Decoration::NonUniform, &[]);
    }
}

fn descriptor_operands(function: &Function, inst: Inst) -> impl Iterator<Item = Inst> + '_ {
    function
        .operands(inst)
        .filter_map(Value::as_inst)
        .filter(|&operand| is_descriptor(&function.pool, function.ty(operand)))
}

fn varying_descriptors(function: &Function) -> Vec<Inst> {
    // Go back from the accesses to all that their descriptors are derived from.
    let (mut needed, mut pending, mut flows) = (IdSet::default(), Vec::new(), Vec::new());
    for inst in function.all_insts() {
        if consumes_descriptors(&function.pool, function.op(inst), function.ty(inst))
            && !function.has_note(inst, Meaning::UniformDescriptors)
        {
            pending.extend(descriptor_operands(function, inst).filter(|&operand| needed.insert(operand)));
        }
    }
    let mut varying = Vec::new();
    while let Some(inst) = pending.pop() {
        varying.extend(chooses_at_run_time(function, inst).then_some(inst));
        for operand in descriptor_operands(function, inst) {
            flows.push((operand, inst));
            pending.extend(needed.insert(operand).then_some(operand));
        }
    }

    // Go forward again from those that choose.
    let users = Buckets::group(function.inst_bound(), flows.iter().copied());
    let mut is_varying: IdSet<Inst> = varying.iter().copied().collect();
    pending.extend(&varying);
    while let Some(inst) = pending.pop() {
        varying.extend(function.descriptor_indices(inst).filter_map(Value::as_inst));
        for &user in users.of(inst).iter().filter(|&&user| is_varying.insert(user)) {
            varying.push(user);
            pending.push(user);
        }
    }
    varying
}

/// Whether the result may differ between lanes even if its descriptor operands do not.
fn chooses_at_run_time(function: &Function, inst: Inst) -> bool {
    match function.op(inst) {
        Op::AccessChain => function.descriptor_indices(inst).any(|index| !index.is_const()),
        Op::Opaque if function.opcode(inst) == Some(Code::ImageTexelPointer) => false,
        Op::Param | Op::Call | Op::Phi | Op::Select => true,
        // A load of a handle from a variable is among these.
        _ => function.operands(inst).any(|operand| {
            let ty = function.type_of(operand);
            !is_descriptor(&function.pool, ty) && (!operand.is_const() || function.pool.address_space(ty).is_some())
        }),
    }
}
