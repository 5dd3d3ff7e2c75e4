//! `remove-unused-interface-variables`: each entry point lists only the variables that its call tree names.
//!
//! A listed vertex input needs an attribute, and a listed `SampleId` makes a fragment shader run for each sample.

use crate::edit::unused_globals::edit_pool;
use crate::facts::storage_class;
use crate::{Job, OptionSpec, Pass, Scope, WholeModule, system};
use kernmill_engine::spirv::StorageClass;
use kernmill_engine::{Column, ConstFilter, ConstKind, Function, Global, GlobalKind, IdSet, Pool, Scratch, ids};

pub const INTERFACE_PASS: Pass = Pass {
    name: "remove-unused-interface-variables",
    summary: "Take the variables that an entry point does not use off its list",
    options: &[OptionSpec::switch("only-inputs", false), OptionSpec::switch("preserve-interface", false)],
    scope: Scope::Module,
    system: || system(remove_unused_variables),
};

fn remove_unused_variables(module: WholeModule) {
    let only_inputs = module.options().switch("only-inputs");
    if module.options().switch("preserve-interface") {
        return;
    }
    module.edit(|shared, functions, job| {
        // An initializer writes an output.
        let may_go = |pool: &Pool, variable: Global| {
            let data = pool.global(variable);
            let class = storage_class(pool, data.address_type);
            let is_written = class == Some(StorageClass::Output) && data.initializer.is_some();
            !data.is_removed && !data.is_pinned && !is_written && (!only_inputs || class == Some(StorageClass::Input))
        };
        let mut listed = shared.pool.interface().entry_points.iter().flat_map(|entry| &entry.variables);
        if !listed.any(|&variable| may_go(&shared.pool, variable)) {
            return;
        }
        edit_pool(shared, functions, job, |_| {});
        let pool = &shared.pool;
        let mut uses = Uses::new(pool, functions, job);
        let mut budget = job.meter.with_budget(64 * uses.size + (1 << 16));

        let mut shortened = Vec::new();
        for (index, entry) in pool.interface().entry_points.iter().enumerate() {
            if !budget.spend(uses.search(pool, entry.function)) {
                break;
            }
            let mut variables = entry.variables.clone();
            variables.retain(|&variable| uses.is_used(variable) || !may_go(pool, variable));
            if variables.len() < entry.variables.len() {
                job.count("unlisted", entry.variables.len() - variables.len());
                shortened.push((index, variables));
            }
        }
        if !shortened.is_empty() {
            edit_pool(shared, functions, job, |pool| {
                for (index, variables) in shortened {
                    pool.interface_mut().entry_points[index].variables = variables;
                }
            });
        }
    });
}

struct Uses {
    /// The variables and functions that each function names.
    named: Column<Global, Vec<Global>>,
    /// The globals whose address is part of a constant or is an initializer. Any entry point may reach them.
    held: IdSet<Global>,
    reached: Scratch<Global, ()>,
    size: usize,
}

impl Uses {
    fn new(pool: &Pool, functions: &mut [&mut Function], job: &mut Job) -> Self {
        let is_followed = |global: Global| {
            let data = pool.global(global);
            data.kind == GlobalKind::Function || storage_class(pool, data.address_type).is_some()
        };
        let addresses = ConstFilter::new(
            pool.const_bound(),
            |constant, _| matches!(*pool.const_kind(constant), ConstKind::Global(global) if is_followed(global)),
        );
        let size: usize = functions.iter().map(|function| function.inst_count()).sum();
        job.work(size + pool.const_bound());

        let mut named: Column<Global, Vec<Global>> = Column::filled(pool.globals().len(), Vec::new());
        let mut seen = Scratch::default();
        for function in functions {
            function.settle();
            seen.clear();
            let globals = function.operands_among(&addresses).filter_map(|constant| pool.as_global(constant));
            named[function.global()] = globals.filter(|&global| seen.insert(global, ())).collect();
        }
        let parts = ids(pool.const_bound()).flat_map(|constant| pool.const_kind(constant).children()).copied();
        let initializers = pool.globals().values().iter().filter_map(|data| data.initializer);
        let held = parts.chain(initializers).filter_map(|constant| pool.as_global(constant)).collect();
        Self { named, held, reached: Scratch::default(), size }
    }

    /// Finds what one entry point uses, and returns the steps that this took.
    fn search(&mut self, pool: &Pool, entry: Global) -> usize {
        self.reached.clear();
        let mut pending: Vec<Global> = self.held.iter().chain([entry]).collect();
        let mut steps = 0;
        while let Some(global) = pending.pop() {
            steps += 1;
            if self.reached.insert(global, ()) {
                pending.extend(self.named[global].iter().chain(&pool.global(global).keeps_alive));
            }
        }
        steps
    }

    fn is_used(&self, variable: Global) -> bool {
        self.reached.contains(variable)
    }
}
