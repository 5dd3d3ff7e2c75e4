//! A whole program.

use crate::{Const, Format, Function, Pool, Tuning};
use bevy_ecs::resource::Resource;
use std::any::Any;
use std::sync::Arc;

/// The most instructions that a function may have, which leaves room in 31 bits for what passes add.
pub const MAX_INSTRUCTIONS: usize = 1 << 28;

#[derive(Clone, Debug)]
pub struct Module {
    pub shared: Shared,
    /// The bodies, in the order of the input.
    pub functions: Vec<Function>,
}

/// Everything in a module but its bodies.
#[derive(Clone, Debug, Default, Resource)]
pub struct Shared {
    /// It holds the interface too. Frozen whenever functions hold forks of it. Change it through `edit_pool`.
    pub pool: Pool,
    /// What the reader keeps for the writer of the same format, or `None` for a module that was built in memory.
    pub syntax: Option<Arc<dyn Any + Send + Sync>>,
    pub output: OutputPlan,
}

/// What passes ask of the writer, about declarations that only the writer can see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputPlan {
    /// Leave out the types, constants, names and decorations that nothing written needs.
    pub prunes_declarations: bool,
    /// While pruning, keep every specializable constant that has an id.
    pub keeps_specializable: bool,
    /// Leave out the names of local values, source text, lines and debug records.
    pub strips_debug: bool,
    /// Leave out the extended instructions that declare themselves to have no meaning.
    pub strips_nonsemantic: bool,
    /// Constants that depended on specialization, each with the value that it now has. No body uses the former.
    pub specialized: Vec<(Const, Const)>,
    /// Specializable constants, each with a new default.
    pub defaults: Vec<(Const, Const)>,
    /// Write specializable arrays of data as constant ones.
    pub freezes_constant_data: bool,
    pub finishing: Finishing,
}

bitflags::bitflags! {
    /// What the SPIR-V writer does to the finished module.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Finishing: u8 {
        const FLATTEN_GROUPS = 1;
        const UNIFY_CONSTANTS = 1 << 1;
        const REMOVE_DUPLICATES = 1 << 2;
        const FIX_FORWARD_REFERENCES = 1 << 3;
        const TRIM_CAPABILITIES = 1 << 4;
        const CANONICALIZE_IDS = 1 << 5;
    }
}

impl Module {
    /// Takes functions that hold forks of `pool`.
    pub fn new(pool: Pool, functions: Vec<Function>) -> Self {
        Self { shared: Shared { pool, ..Shared::default() }, functions }
    }

    pub fn pool(&self) -> &Pool {
        &self.shared.pool
    }

    pub fn format(&self) -> Format {
        self.pool().target().format
    }

    /// Instructions in all bodies, without parameters and debug records.
    pub fn inst_count(&self) -> usize {
        self.functions.iter().map(Function::inst_count).sum()
    }

    pub fn function_named(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name() == name)
    }

    /// Moves what each function interned into the module's pool, so that an id means the same in all of them.
    pub fn merge_pools(&mut self, tuning: Tuning) {
        self.shared.edit_pool(self.functions.iter_mut().collect(), tuning, |_| {});
    }
}

impl Shared {
    /// Merges the forks of all the module's functions in the order given, lets `edit` change the pool, and gives each
    /// function a fork of the result. Ids that were local to a function change.
    pub fn edit_pool<R>(
        &mut self,
        mut functions: Vec<&mut Function>,
        tuning: Tuning,
        edit: impl FnOnce(&mut Pool) -> R,
    ) -> R {
        // With no fork left, the frozen part changes in place.
        let stand_in = Pool::default();
        let mut renumbered = Vec::new();
        for function in &mut functions {
            if function.pool.has_local_entries() {
                let fork = std::mem::replace(&mut function.pool, stand_in.fork());
                renumbered.push((self.pool.absorb(&fork), &mut **function));
            } else {
                function.pool.follow(&stand_in);
            }
        }
        let size = renumbered.iter().map(|(_, function)| function.inst_bound()).sum();
        tuning.map(size, renumbered, |(moved, function)| function.renumber_pooled(&moved));
        let result = edit(&mut self.pool);
        self.pool.freeze();
        for function in functions {
            function.pool.follow(&self.pool);
        }
        result
    }
}
