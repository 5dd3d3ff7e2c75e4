//! `fix-func-call-param`: a pointer argument must be a whole variable, so a part of one is copied in and out of a
//! local. That is what HLSL means by such an argument.

use super::{edit_spirv, in_order, module_pass};
use crate::{Pass, WholeModule, system};
use kernmill_engine::{
    Attributes, Block, Flags, Function, IdSet, Inst, InstData, Op, Place, SpaceKind, Type, TypeKind, Value,
};
use rustc_hash::FxHashMap;

pub const PASS: Pass =
    module_pass("fix-func-call-param", "Pass a part of a variable through a local", &[], || system(fix_arguments));

fn fix_arguments(module: WholeModule) {
    edit_spirv(module, |_, functions, job| {
        for function in functions {
            let mut read_only: IdSet<Inst> = IdSet::default();
            for inst in in_order(function) {
                match function.op(inst) {
                    Op::AccessChain | Op::Copy if is_read_only(function, function.operand(inst, 0), &read_only) => {
                        read_only.insert(inst);
                    }
                    Op::Call => job.count("copied", copy_arguments(function, inst, &read_only)),
                    _ => {}
                }
            }
        }
        Ok(())
    });
}

fn is_read_only(function: &Function, pointer: Value, known: &IdSet<Inst>) -> bool {
    let pool = &function.pool;
    let space = pool.address_space(function.type_of(pointer));
    space.is_some_and(|space| pool.target().space_kind(space) == SpaceKind::Input)
        || function.variable_attributes(pointer).contains(Attributes::NOT_WRITTEN)
        || pointer.as_inst().is_some_and(|inst| known.contains(inst))
}

/// Returns how many locals that took.
fn copy_arguments(function: &mut Function, call: Inst, read_only: &IdSet<Inst>) -> usize {
    let signature = function.payload_data(call).ty.map(|ty| function.pool.type_kind(ty).clone());
    let Some(TypeKind::Function { parameters, .. }) = signature else { return 0 };
    let location = function.location(call);
    let mut locals: FxHashMap<Inst, Inst> = FxHashMap::default();
    for (index, &parameter) in parameters.iter().enumerate() {
        let Some((part, Op::AccessChain)) = function.definition(function.operand(call, index)) else { continue };
        let pool = &function.pool;
        let takes_local = pool.address_space(parameter) == Some(pool.target().layout.local_space);
        let Some(held) = pool.pointee(function.ty(part)).filter(|&held| pool.pointee(parameter) == Some(held)) else {
            continue;
        };
        if !takes_local || pool.layout(held).is_none() {
            continue;
        }
        // Memory that others can see may be coherent or volatile.
        let space = pool.address_space(function.ty(part)).unwrap_or_default();
        let is_shared = !pool.target().space_kind(space).is_private() && !read_only.contains(part);
        let flags = if is_shared { Flags::ORDERED } else { Flags::empty() };
        let local = *locals.entry(part).or_insert_with(|| {
            let variable = InstData::new(Op::Alloca, parameter).with_payload(function.pool.type_payload(held));
            let local = function.insert(Place::Start(Block::ENTRY), variable, &[]);
            let load = InstData::new(Op::Load, held).located(location);
            let store = InstData::new(Op::Store, Type::VOID).located(location);
            let given = function.insert(Place::Before(call), load.with_flags(flags), &[part.into()]);
            function.insert(Place::Before(call), store, &[local.into(), given.into()]);
            if !read_only.contains(part) {
                let left = function.insert(Place::After(call), load, &[local.into()]);
                function.insert(Place::After(left), store.with_flags(flags), &[part.into(), left.into()]);
            }
            local
        });
        function.set_operand(call, index, local);
    }
    locals.len()
}
