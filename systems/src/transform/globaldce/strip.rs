//! The passes that remove what does not change what a module does.

use crate::edit::unused_globals::edit_pool;
use crate::{Pass, Scope, WholeModule, system};
use kernmill_engine::spirv::{Decoration, Interface, Operand, Operation};
use kernmill_engine::{Function, Inst, Op, ids};

pub const STRIP_DEBUG_PASS: Pass = Pass {
    name: "strip-debug",
    summary: "Remove names, source text, lines and debug records",
    options: &[],
    scope: Scope::Module,
    system: || system(strip_debug),
};

pub const STRIP_NONSEMANTIC_PASS: Pass = Pass {
    name: "strip-nonsemantic",
    summary: "Remove the instructions of non-semantic extended sets",
    options: &[],
    scope: Scope::Module,
    system: || system(strip_nonsemantic),
};

pub const STRIP_REFLECT_PASS: Pass = Pass {
    name: "strip-reflect",
    summary: "Remove the decorations that only serve reflection",
    options: &[],
    scope: Scope::Module,
    system: || system(strip_reflection),
};

fn strip_debug(module: WholeModule) {
    module.edit(|shared, functions, job| {
        shared.output.strips_debug = true;
        for function in functions.iter_mut().filter(|function| function.has_debug_records()) {
            let records: Vec<_> = function.insts_where(Op::is_debug).collect();
            records.iter().for_each(|&record| function.remove(record));
            job.count("records", records.len());
        }
        edit_pool(shared, functions, job, |pool| {
            pool.interface_mut().annotated_mut().for_each(|(_, annotations)| annotations.names.clear());
        });
    });
}

fn strip_nonsemantic(module: WholeModule) {
    module.edit(|shared, functions, job| {
        shared.output.strips_nonsemantic = true;
        functions.iter_mut().for_each(|function| remove_nonsemantic(function));
        edit_pool(shared, functions, job, |pool| pool.interface_mut().remove_extension("SPV_KHR_non_semantic_info"));
    });
}

/// Only another of its kind may use such an instruction, so each is unused once the later ones are gone.
fn remove_nonsemantic(function: &mut Function) {
    let insts: Vec<Inst> = function.layout().into_iter().flat_map(|block| function.insts(block)).collect();
    for inst in insts.into_iter().rev() {
        let is_nonsemantic =
            |operation: Operation| operation.set(&function.pool).is_some_and(|set| set.kind.is_nonsemantic());
        if function.use_count(inst) == 0 && function.operation(inst).is_some_and(is_nonsemantic) {
            function.remove(inst);
        }
    }
}

fn strip_reflection(module: WholeModule) {
    module.edit(|shared, functions, job| {
        for function in functions.iter_mut() {
            for inst in ids(function.inst_bound()) {
                if !function.is_removed(inst) {
                    function.retain_decorations(inst, |kind| !serves_reflection(kind));
                }
            }
        }
        edit_pool(shared, functions, job, |pool| remove_reflection(pool.interface_mut()));
    });
}

fn serves_reflection(kind: u32) -> bool {
    use Decoration::*;
    matches!(Decoration::from_u32(kind), Some(UserSemantic | UserTypeGOOGLE | CounterBuffer))
}

fn remove_reflection(interface: &mut Interface) {
    let mut keeps_text = false;
    for (_, annotations) in interface.annotated_mut() {
        annotations.decorations.retain(|decoration| !serves_reflection(decoration.kind));
        keeps_text |= annotations.decorations.iter().any(|kept| matches!(kept.operands[..], [Operand::Text(_), ..]));
    }
    interface.remove_extension("SPV_GOOGLE_hlsl_functionality1");
    interface.remove_extension("SPV_GOOGLE_user_type");
    if !keeps_text {
        interface.remove_extension("SPV_GOOGLE_decorate_string");
    }
}
