//! `globaldce`: removes the functions and variables that nothing needs, and asks the writer to leave out the types,
//! constants, names and decorations that only they needed.
//!
//! An entry point keeps the inputs and outputs that it lists even if it does not use them, since stages are matched by them.

mod strip;

pub use strip::{STRIP_DEBUG_PASS, STRIP_NONSEMANTIC_PASS, STRIP_REFLECT_PASS};

use crate::edit::unused_globals::remove_all_but;
use crate::{OptionSpec, Pass, Scope, WholeModule, system};
use kernmill_engine::{GlobalData, GlobalKind, Linkage, Pool, SpaceKind};

pub const PASS: Pass = Pass {
    name: "globaldce",
    summary: "Remove unused functions, variables and declarations",
    options: &[
        OptionSpec::switch("preserve-bindings", false),
        OptionSpec::switch("preserve-interface", false),
        OptionSpec::switch("preserve-spec-constants", false),
    ],
    scope: Scope::Module,
    system: || system(remove_unused_globals),
};

fn remove_unused_globals(module: WholeModule) {
    let [keeps_bindings, keeps_interface, keeps_specializable] =
        ["preserve-bindings", "preserve-interface", "preserve-spec-constants"]
            .map(|name| module.options().switch(name));
    module.edit(|shared, functions, job| {
        remove_all_but(shared, functions, job, |pool, data| {
            let may_go = data.linkage.is_discardable() || data.linkage == Linkage::Imported;
            !may_go || (keeps_bindings && data.binding.is_some()) || (keeps_interface && is_interface(pool, data))
        });
        shared.output.prunes_declarations = true;
        shared.output.keeps_specializable |= keeps_specializable;
    });
}

/// Whether the host or another stage sees the variable.
fn is_interface(pool: &Pool, data: &GlobalData) -> bool {
    let Some(space) = pool.address_space(data.address_type).filter(|_| data.kind == GlobalKind::Variable) else {
        return false;
    };
    match pool.target().space_kind(space) {
        SpaceKind::Input | SpaceKind::Output | SpaceKind::Buffer => true,
        // Payloads and hit attributes are shared with other stages.
        SpaceKind::Workgroup => {
            pool.target().has_typed_memory && space != kernmill_engine::spirv::StorageClass::Workgroup.into()
        }
        _ => false,
    }
}
