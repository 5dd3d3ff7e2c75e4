//! `spread-volatile-semantics`: marks the built-ins that may change while an invocation runs, as Vulkan demands.
//!
//! Under the Vulkan memory model their loads get the mark, and otherwise the variables that are loaded.

use super::{Known, edit_spirv, in_order, module_pass};
use crate::edit::unused_globals::edit_pool;
use crate::{Pass, WholeModule, system};
use kernmill_engine::spirv::{
    BuiltIn, Decorated, Decoration, ExecutionModel, Interface, MemoryAccess, MemoryModel, Operand,
};
use kernmill_engine::{Attributes, Flags, Function, Global, Inst, Op};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub const PASS: Pass =
    module_pass("spread-volatile-semantics", "Mark the built-ins that may change as volatile", &[], || system(spread));

fn spread(module: WholeModule) {
    edit_spirv(module, |shared, functions, job| {
        let changing = changing_built_ins(shared.pool.interface());
        if changing.is_empty() {
            return Ok(());
        }
        let marks_loads = shared.pool.interface().memory_model == MemoryModel::Vulkan as u32;
        let mut loaded = BTreeSet::new();
        for function in functions.iter_mut() {
            let mut roots = Known::new(&changing);
            for inst in in_order(function) {
                let Some(variable) = roots.of_first_operand(function, inst) else { continue };
                match function.op(inst) {
                    Op::AccessChain | Op::Copy => roots.insert(inst, variable),
                    Op::Load if marks_loads => mark_load(function, inst),
                    Op::Load => function.set_flags(inst, function.flags(inst) | Flags::ORDERED),
                    _ => {}
                }
                if !matches!(function.op(inst), Op::AccessChain | Op::Copy) {
                    loaded.insert(variable);
                }
            }
        }
        job.count("variables", loaded.len());
        edit_pool(shared, functions, job, |pool| {
            for variable in loaded {
                pool.globals_mut()[variable].facts.attributes -= Attributes::NOT_WRITTEN;
                if !marks_loads {
                    pool.interface_mut().decorate(variable, Decorated::new(Decoration::Volatile, &[]));
                }
            }
        });
        Ok(())
    });
}

fn mark_load(function: &mut Function, load: Inst) {
    let mut operands = function.memory_operands(load);
    match operands.first_mut() {
        Some(Operand::Literal(mask)) => *mask |= MemoryAccess::VOLATILE.bits(),
        _ => operands.push(Operand::Literal(MemoryAccess::VOLATILE.bits())),
    }
    function.set_memory_operands(load, &operands);
}

/// Each is its own root. One entry point that needs the mark is enough, since it does the others no harm.
fn changing_built_ins(interface: &Interface) -> FxHashMap<Global, Global> {
    let mut changing = FxHashMap::default();
    for entry in &interface.entry_points {
        for &variable in &entry.variables {
            let built_in = interface.decoration(variable, Decoration::BuiltIn).and_then(Decorated::literal);
            if let Some(built_in) = built_in.and_then(BuiltIn::from_u32)
                && ExecutionModel::from_u32(entry.stage).is_some_and(|stage| may_change(built_in, stage, interface))
            {
                changing.insert(variable, variable);
            }
        }
    }
    changing
}

fn may_change(built_in: BuiltIn, stage: ExecutionModel, interface: &Interface) -> bool {
    use {BuiltIn::*, ExecutionModel::*};
    match built_in {
        HelperInvocation => stage == Fragment && interface.version >= 0x1_0600,
        RayTmaxKHR => stage == IntersectionKHR,
        // An invocation that calls another shader may come back in another subgroup.
        SMIDNV
        | WarpIDNV
        | SubgroupSize
        | SubgroupLocalInvocationId
        | SubgroupEqMask
        | SubgroupGeMask
        | SubgroupGtMask
        | SubgroupLeMask
        | SubgroupLtMask => {
            matches!(stage, RayGenerationKHR | IntersectionKHR | ClosestHitKHR | MissKHR | CallableKHR)
        }
        _ => false,
    }
}
