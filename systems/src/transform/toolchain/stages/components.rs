//! The passes that shrink the inputs and outputs themselves to what the shader uses.

use super::super::{class_of, edit_spirv, module_pass, variables};
use super::only_stage;
use super::slots::per_vertex_type;
use crate::edit::unused_globals::edit_pool;
use crate::{OptionSpec, Pass, WholeModule, system};
use kernmill_engine::spirv::{ExecutionModel, StorageClass};
use kernmill_engine::{ArrayLength, Function, Global, IdSet, Inst, Op, Pool, Type, TypeKind};
use std::collections::BTreeMap;

pub const INPUTS_PASS: Pass = module_pass(
    "dead-input-components",
    "Cut unused elements and members from the end of inputs",
    &[OptionSpec::switch("all-stages", false)],
    || {
        system(|module: WholeModule| {
            let all_stages = module.options().switch("all-stages");
            shrink(module, StorageClass::Input, all_stages)
        })
    },
);

pub const OUTPUTS_PASS: Pass =
    module_pass("dead-output-components", "Cut unused elements and members from the end of outputs", &[], || {
        system(|module: WholeModule| shrink(module, StorageClass::Output, true))
    });

pub const UNUSED_OUTPUTS_PASS: Pass =
    module_pass("remove-unused-outputs", "Remove the outputs that no code names", &[], || system(remove_unused));

/// An array or struct that may lose its last parts.
struct Candidate {
    ty: Type,
    /// Whether the variable is an array of it, with an element for each vertex.
    is_arrayed: bool,
    /// How many of its first parts are needed.
    used: u64,
}

fn shrink(module: WholeModule, class: StorageClass, all_stages: bool) {
    use ExecutionModel::*;
    edit_spirv(module, |shared, functions, job| {
        let mut candidates = match only_stage(shared.pool.interface()) {
            Some(Vertex) => find_candidates(&shared.pool, class, Vertex),
            Some(stage @ (TessellationControl | TessellationEvaluation | Geometry | Fragment)) if all_stages => {
                find_candidates(&shared.pool, class, stage)
            }
            _ => return Ok(()),
        };
        for function in functions.iter() {
            for (inst, index, variable) in variable_uses(function) {
                let Some(candidate) = candidates.get_mut(&variable) else { continue };
                let is_base = function.op(inst) == Op::AccessChain && index == 0;
                let part = function.operands(inst).nth(1 + usize::from(candidate.is_arrayed)).filter(|_| is_base);
                let part = part.and_then(|part| function.pool.as_u64(part)).unwrap_or(u64::MAX);
                candidate.used = candidate.used.max(part.saturating_add(1));
            }
        }
        candidates.retain(|_, candidate| Some(candidate.used) < shared.pool.part_count(candidate.ty));
        job.count("shrunk", candidates.len());
        edit_pool(shared, functions, job, |pool| {
            candidates.iter().for_each(|(&variable, candidate)| retype(pool, variable, candidate))
        });
        for function in functions {
            for (inst, index, variable) in variable_uses(function) {
                if candidates.contains_key(&variable) {
                    let address = function.pool.address_of(variable);
                    function.set_operand(inst, index, address);
                }
            }
        }
        Ok(())
    });
}

/// Each operand that is the address of a global.
fn variable_uses(function: &Function) -> Vec<(Inst, usize, Global)> {
    let mut uses = Vec::new();
    for inst in function.all_insts() {
        for (index, operand) in function.operands(inst).enumerate() {
            uses.extend(function.pool.as_global(operand).map(|global| (inst, index, global)));
        }
    }
    uses
}

fn find_candidates(pool: &Pool, class: StorageClass, stage: ExecutionModel) -> BTreeMap<Global, Candidate> {
    // Between two shaders, an array must keep the length that the other gives it.
    let faces_host = matches!(
        (stage, class),
        (ExecutionModel::Vertex, StorageClass::Input) | (ExecutionModel::Fragment, StorageClass::Output)
    );
    let mut candidates = BTreeMap::new();
    for variable in variables(pool).into_iter().filter(|&variable| class_of(pool, variable) == Some(class)) {
        let (data, element) = (pool.global(variable), per_vertex_type(pool, variable, stage));
        let ty = element.unwrap_or(data.ty);
        let may_shrink = match pool.type_kind(ty) {
            TypeKind::Array { .. } => faces_host,
            kind => matches!(kind, TypeKind::Struct { .. }),
        };
        if may_shrink && data.initializer.is_none() && pool.pointee(data.address_type).is_some() {
            candidates.insert(variable, Candidate { ty, is_arrayed: element.is_some(), used: 1 });
        }
    }
    candidates
}

fn retype(pool: &mut Pool, variable: Global, &Candidate { ty, is_arrayed, used }: &Candidate) {
    let kind = match *pool.type_kind(ty) {
        TypeKind::Struct { ref fields, packed } => TypeKind::Struct { fields: fields[..used as usize].into(), packed },
        TypeKind::Array { element, .. } => TypeKind::Array { element, length: ArrayLength::Fixed(used) },
        _ => return,
    };
    let (mut shrunk, whole) = (pool.copy_type(ty, kind), pool.global(variable).ty);
    if is_arrayed && let TypeKind::Array { length, .. } = *pool.type_kind(whole) {
        shrunk = pool.copy_type(whole, TypeKind::Array { element: shrunk, length });
    }
    pool.retype_variable(variable, shrunk);
}

fn remove_unused(module: WholeModule) {
    edit_spirv(module, |shared, functions, job| {
        let uses = functions.iter().flat_map(|function| variable_uses(function));
        let used: IdSet<Global> = uses.map(|(_, _, variable)| variable).collect();
        edit_pool(shared, functions, job, |pool| {
            for variable in variables(pool) {
                let data = pool.global(variable);
                let is_idle = !used.contains(variable) && data.initializer.is_none() && data.linkage.is_discardable();
                if is_idle && class_of(pool, variable) == Some(StorageClass::Output) {
                    pool.globals_mut()[variable].is_removed = true;
                }
            }
        });
        Ok(())
    });
}
