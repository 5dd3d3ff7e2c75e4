//! Rules of SPIR-V and of the next tool that no pass knows, and that take edits to keep.
//!
//! They apply to the functions that passes changed. Each step reads the function as it is, and copies it only for its
//! first edit, so the module stays as it was.

mod constants;
mod non_uniform;
mod signs;
mod tables;
mod views;

use crate::spirv::syntax::Syntax;
use kernmill_engine::{Function, Id, Inst, Module, Op, Pool, Tuning};
use std::borrow::Cow;

/// The instructions with such an opcode for which `is_found` holds, by rising id. A large function is searched in parallel.
fn search(
    function: &Function,
    tuning: Tuning,
    may_be: impl Fn(Op) -> bool + Sync,
    is_found: impl Fn(Inst) -> bool + Sync,
) -> Vec<Inst> {
    tuning.search_ranges(function.inst_bound(), |range| {
        range.map(Inst::new).filter(|&inst| may_be(function.op(inst)) && is_found(inst)).collect()
    })
}

/// Returns the functions to write, and a pool that has all that they name.
pub(super) fn prepare<'a>(module: &'a Module, syntax: &Syntax, tuning: Tuning) -> (Pool, Vec<Cow<'a, Function>>) {
    let is_edited = |function: &Function| syntax.pristine_body(function).is_none();
    if !module.functions.iter().any(is_edited) {
        return (module.pool().clone(), module.functions.iter().map(Cow::Borrowed).collect());
    }
    let computed = constants::Computed::find(module.pool(), syntax);
    // A kernel may have no signed type. A module that was built without one uses signed opcodes on purpose.
    let has_signs = !syntax.is_kernel && (Syntax::of(module).is_some() || signs::has_signed_types(module.pool()));
    let prepare_one = |function: &'a Function| {
        let mut function = Cow::Borrowed(function);
        if !is_edited(&function) {
            return function;
        }
        if syntax.has_read_only_locals {
            tables::keep_unwritten(&mut function);
        }
        if let Some(computed) = &computed {
            computed.build_in(&mut function);
        }
        if function.pool.target().has_notional_layout {
            constants::bound_indices(&mut function, tuning);
        }
        if has_signs {
            signs::separate(&mut function, syntax, tuning);
        }
        if syntax.has_non_uniform {
            non_uniform::decorate(&mut function);
        }
        views::remove(&mut function);
        function
    };
    let mut functions = tuning.map(module.inst_count(), module.functions.iter().collect(), prepare_one);

    let mut copies = Vec::new();
    for function in &mut functions {
        if let Cow::Owned(copy) = function {
            copy.settle_with(tuning);
            copies.push(copy);
        }
    }
    let mut shared = module.shared.clone();
    shared.edit_pool(copies, tuning, |_| {});
    (shared.pool, functions)
}
