//! `globalopt`: simplifies the variables that only this module can reach, and all of whose accesses are known.
//!
//! One that is never read loses its stores. One that is never written is marked so, which lets its loads fold. A private
//! one that only entry points name becomes a local of each: an invocation runs one entry point once, so both live
//! equally long.

mod usage;

use crate::edit::unused_globals::{edit_pool, remove_unused_functions};
use crate::{Job, Pass, Scope, WholeModule, system};
use kernmill_engine::{
    Attributes, Block, Column, Const, ConstFilter, ConstKind, Flags, Function, Global, GlobalData, GlobalKind, Inst,
    InstData, Linkage, Op, Place, Pool, Shared, SpaceKind, Type, TypeKind, TypeTraits, ids,
};
use rustc_hash::FxHashMap;
use usage::{Access, Usage};

pub const PASS: Pass = Pass {
    name: "globalopt",
    summary: "Make private variables local, and find those that are never read or never written",
    options: &[],
    scope: Scope::Module,
    system: || system(optimize_globals),
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Unchanged,
    NeverRead,
    NeverWritten,
    Local,
}

fn optimize_globals(module: WholeModule) {
    module.edit(|shared, functions, job| {
        if shared.pool.globals().values().iter().any(|data| is_candidate(&shared.pool, data)) {
            optimize(shared, functions, job);
        }
    });
}

fn optimize(shared: &mut Shared, functions: &mut [&mut Function], job: &mut Job) {
    if functions.len() > 1 && shared.pool.target().inlines_by_default {
        remove_unused_functions(shared, functions, job);
    } else {
        edit_pool(shared, functions, job, |_| {});
    }
    let pool = &shared.pool;
    let variables = candidates(pool);
    let filter = ConstFilter::new(pool.const_bound(), |constant, _| variables[constant].is_some());
    let present: Vec<&mut Function> =
        functions.iter_mut().map(|f| &mut **f).filter(|f| !pool.global(f.global()).is_removed).collect();
    let size = present.iter().map(|function| function.inst_count()).sum();
    job.work(size + variables.len());
    let mut surveyed = job.tuning.map(size, present, |function| {
        let names_one = function.operands_among(&filter).next().is_some();
        (if names_one { usage::accesses(function, &variables, job.tuning) } else { Vec::new() }, function)
    });

    let mut usages: Column<Global, Option<Usage>> = Column::filled(pool.globals().len(), None);
    for access in surveyed.iter().flat_map(|(accesses, _)| accesses) {
        *usages[access.variable].get_or_insert_default() |= access.usage;
    }
    let fate_of = |(global, usage): (Global, &Option<Usage>)| usage.map_or(Fate::Unchanged, |u| fate(pool, global, u));
    let fates: Column<Global, Fate> = usages.iter().map(fate_of).collect();
    surveyed.iter_mut().for_each(|(accesses, function)| apply(function, accesses, &fates));

    for (name, counted) in
        [("never-read", Fate::NeverRead), ("never-written", Fate::NeverWritten), ("local", Fate::Local)]
    {
        job.count(name, fates.values().iter().filter(|&&fate| fate == counted).count());
    }
    edit_pool(shared, functions, job, |pool| {
        for (data, &fate) in pool.globals_mut().values_mut().iter_mut().zip(fates.values()) {
            data.is_removed |= fate == Fate::Local;
            if fate == Fate::NeverWritten {
                data.facts.attributes |= Attributes::NOT_WRITTEN;
            }
        }
    });
}

fn is_private(pool: &Pool, data: &GlobalData) -> bool {
    pool.address_space(data.address_type).is_some_and(|space| pool.target().space_kind(space) == SpaceKind::Private)
}

fn is_candidate(pool: &Pool, data: &GlobalData) -> bool {
    // Where memory is typed, a variable's space tells who else sees it. Elsewhere its linkage does.
    let is_own = if pool.target().has_typed_memory { is_private(pool, data) } else { data.initializer.is_some() };
    let is_settled = data.is_removed || data.is_pinned || data.facts.attributes.contains(Attributes::NOT_WRITTEN);
    data.kind == GlobalKind::Variable && data.linkage == Linkage::Internal && is_own && !is_settled
}

/// For each constant, the variable whose address it is, if nothing but instructions names that.
fn candidates(pool: &Pool) -> Column<Const, Option<Global>> {
    let mut is_open: Column<Global, bool> =
        pool.globals().values().iter().map(|data| is_candidate(pool, data)).collect();
    let present = || pool.globals().values().iter().filter(|data| !data.is_removed);
    let parts = ids(pool.const_bound()).flat_map(|constant| pool.const_kind(constant).children()).copied();
    let held = parts.chain(present().filter_map(|data| data.initializer)).filter_map(|part| pool.as_global(part));
    held.chain(present().flat_map(|data| &data.keeps_alive).copied()).for_each(|global| is_open[global] = false);
    let variable = |constant| match *pool.const_kind(constant) {
        ConstKind::Global(global) if is_open[global] => Some(global),
        _ => None,
    };
    ids(pool.const_bound()).map(variable).collect()
}

fn fate(pool: &Pool, global: Global, usage: Usage) -> Fate {
    let data = pool.global(global);
    let may_be_local =
        !usage.contains(Usage::OUTSIDE_ENTRY) && is_private(pool, data) && !holds_addresses(pool, data.ty);
    match usage {
        _ if usage.contains(Usage::UNKNOWN) => Fate::Unchanged,
        _ if !usage.contains(Usage::WRITTEN) && data.initializer.is_some() => Fate::NeverWritten,
        _ if may_be_local => Fate::Local,
        _ if !usage.contains(Usage::READ) => Fate::NeverRead,
        _ => Fate::Unchanged,
    }
}

/// Such a variable is declared with what its pointers may alias, which a local would lose.
fn holds_addresses(pool: &Pool, mut ty: Type) -> bool {
    while let TypeKind::Array { element, .. } = *pool.type_kind(ty) {
        ty = element;
    }
    pool.address_space(ty).is_some() && !pool.type_traits(ty).contains(TypeTraits::LOGICAL_POINTER)
}

fn apply(function: &mut Function, accesses: &[Access], fates: &Column<Global, Fate>) {
    let mut locals = FxHashMap::default();
    for &Access { variable, user, index, usage } in accesses {
        if function.is_removed(user) {
            continue;
        }
        match fates[variable] {
            Fate::NeverRead if usage.contains(Usage::WRITTEN) => function.remove(user),
            Fate::Local => {
                if function.operand(user, index as usize).is_const() {
                    let local = *locals.entry(variable).or_insert_with(|| add_local(function, variable));
                    function.set_operand(user, index as usize, local);
                }
                if usage::derives_address(function.op(user), index) {
                    make_local(function, user);
                }
            }
            _ => {}
        }
    }
}

/// Gives an address the space of local variables.
fn make_local(function: &mut Function, address: Inst) {
    let data = function.data(address);
    if let Some(pointee) = function.pool.pointee(data.ty) {
        let ty = function.pool.pointer_type(function.pool.target().layout.local_space, pointee);
        function.rewrite(address, InstData { ty, ..data }, &function.operand_list(address));
    }
}

fn add_local(function: &mut Function, variable: Global) -> Inst {
    let pool = &mut function.pool;
    let GlobalData { ty, initializer, name, .. } = *pool.global(variable);
    let data = InstData::new(Op::Alloca, pool.pointer_type(pool.target().layout.local_space, ty));
    let syntax = if crate::facts::illegal_content(pool, ty).is_some() { name } else { Default::default() };
    let data = data.with_payload(pool.intern_payload(kernmill_engine::PayloadData {
        syntax,
        ty: Some(ty),
        ..Default::default()
    }));
    let local = function.insert(Place::Start(Block::ENTRY), data, &[]);
    if let Some(value) = initializer {
        let store = InstData::new(Op::Store, Type::VOID).with_flags(Flags::INITIALIZER);
        function.insert(Place::After(local), store, &[local.into(), value.into()]);
    }
    local
}
