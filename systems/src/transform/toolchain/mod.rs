//! The passes that shader toolchains ask for by name, a module each. They change what a SPIR-V module asks of its host
//! or its driver, so `-O` runs none of them. All leave LLVM IR as it is.

pub mod bindings;
pub mod call_arguments;
pub mod combine_samplers;
pub mod descriptor_switch;
pub mod finishing;
pub mod inline_bans;
pub mod invalid_opcodes;
pub mod memory_model;
pub mod precision;
pub mod robust_access;
pub mod split_descriptors;
pub mod split_samplers;
pub mod stages;
pub mod volatile;

use crate::edit::unused_globals::edit_pool;
use crate::{Job, OptionSpec, Pass, Scope, WholeModule};
use bevy_ecs::system::BoxedSystem;
use kernmill_engine::spirv::{Entity, StorageClass};
use kernmill_engine::{Format, Function, Global, GlobalKind, Inst, Pool, Shared, Type, Value};
use rustc_hash::FxHashMap;

/// The error says why the module cannot be changed as asked.
type Outcome = Result<(), String>;

const fn module_pass(
    name: &'static str,
    summary: &'static str,
    options: &'static [OptionSpec],
    system: fn() -> BoxedSystem,
) -> Pass {
    Pass { name, summary, options, scope: Scope::Module, system }
}

/// Runs the pass on a SPIR-V module, with its pools merged.
fn edit_spirv(module: WholeModule, pass: impl FnOnce(&mut Shared, &mut [&mut Function], &mut Job) -> Outcome) {
    module.edit(|shared, functions, job| {
        if shared.pool.target().format != Format::Spirv {
            return;
        }
        edit_pool(shared, functions, job, |_| {});
        job.work(functions.iter().map(|function| function.inst_count()).sum());
        if let Err(message) = pass(shared, functions, job) {
            job.fail(message);
        }
    });
}

fn storage_class(pool: &Pool, pointer: Type) -> Option<StorageClass> {
    StorageClass::from_u32(pool.address_space(pointer)?.0)
}

fn class_of(pool: &Pool, variable: Global) -> Option<StorageClass> {
    storage_class(pool, pool.global(variable).address_type)
}

/// The global variables that are not removed.
fn variables(pool: &Pool) -> Vec<Global> {
    let present = pool.globals().iter().filter(|(_, data)| data.kind == GlobalKind::Variable && !data.is_removed);
    present.map(|(global, _)| global).collect()
}

/// Every instruction but debug records. Each comes after its operands, unless it is a phi.
fn in_order(function: &Function) -> Vec<Inst> {
    function.layout().into_iter().flat_map(|block| function.insts(block)).collect()
}

/// Names a variable or function in a message.
fn quoted(pool: &Pool, global: Global) -> String {
    format!("`{}`", pool.global_name(global).escape_debug())
}

/// Gives a copy of a variable that variable's name with more at its end, if it has one.
fn extend_name(pool: &mut Pool, copy: Global, suffix: &[u8]) {
    if let Some(name) = pool.interface().name(Entity::Global(copy), None).map(|name| [name, suffix].concat()) {
        pool.globals_mut()[copy].name = pool.intern_symbol(&name);
        pool.interface_mut().set_name(copy, None, &name);
    }
}

/// Removes the variables for which `split` makes parts, and lets entry points list those in their place.
fn split_variables(pool: &mut Pool, split: impl FnOnce(&mut Pool) -> FxHashMap<Global, Vec<Global>>) {
    // Out of the way, or each copy of a variable would search their lists.
    let mut entry_points = std::mem::take(&mut pool.interface_mut().entry_points);
    let parts = split(pool);
    for entry in &mut entry_points {
        let parts_of = |whole| parts.get(whole).map_or(std::slice::from_ref(whole), Vec::as_slice);
        entry.variables = entry.variables.iter().flat_map(parts_of).copied().collect();
    }
    pool.interface_mut().entry_points = entry_points;
    for &whole in parts.keys() {
        pool.globals_mut()[whole].is_removed = true;
    }
}

/// What a pass knows of some variables, and of the values that it has derived from them in one function.
struct Known<'a, T> {
    of_variables: &'a FxHashMap<Global, T>,
    of_insts: FxHashMap<Inst, T>,
}

impl<'a, T: Copy> Known<'a, T> {
    fn new(of_variables: &'a FxHashMap<Global, T>) -> Self {
        Self { of_variables, of_insts: FxHashMap::default() }
    }

    fn get(&self, function: &Function, value: Value) -> Option<T> {
        match value.as_inst() {
            Some(inst) => self.of_insts.get(&inst).copied(),
            None => self.of_variables.get(&function.pool.as_global(value)?).copied(),
        }
    }

    /// Of an instruction's first operand, such as its address or its base.
    fn of_first_operand(&self, function: &Function, inst: Inst) -> Option<T> {
        self.get(function, function.operands(inst).next()?)
    }

    fn insert(&mut self, inst: Inst, fact: T) {
        self.of_insts.insert(inst, fact);
    }
}
