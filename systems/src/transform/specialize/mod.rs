//! Specialization: giving specializable constants their values, and the passes `freeze-spec-const` and
//! `fold-spec-const`.
//!
//! It only changes constants and array lengths, so that it may run on a module that is not verified yet, and it
//! leaves what follows in the bodies to the pipeline. Declarations that only the writer sees, such as a workgroup
//! size, follow through `OutputPlan::specialized`. An expression whose value is not defined stays an expression.

mod literals;
mod resolve;
mod values;
mod variant;
mod variants;

pub use values::{ScalarType, SpecValue};
pub(crate) use variant::Leftovers;
pub(crate) use variants::Variants;

use crate::edit::unused_globals::edit_pool;
use crate::{Job, Pass, Scope, WholeModule, system};
use kernmill_engine::spirv::Decoration;
use kernmill_engine::{Const, ConstKind, Function, Module, Pool, Shared, Tuning, ids};
use resolve::Resolution;
use rustc_hash::FxHashMap;
use std::fmt;

pub const FREEZE_PASS: Pass = Pass {
    name: "freeze-spec-const",
    summary: "Give every specialization constant its default value",
    options: &[],
    scope: Scope::Module,
    system: || system(freeze_constants),
};

pub const FOLD_PASS: Pass = Pass {
    name: "fold-spec-const",
    summary: "Evaluate the constant expressions that depend on no specialization constant",
    options: &[],
    scope: Scope::Module,
    system: || system(fold_expressions),
};

/// A constant that users can set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    pub id: u32,
    pub ty: ScalarType,
    /// As text that `SpecValue::Text` takes.
    pub default: String,
    pub default_bits: u64,
}

impl fmt::Display for SpecConstant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} = {}", self.id, self.ty, self.default)
    }
}

/// What becomes of the constants that are given no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Others {
    StaySpecializable,
    TakeDefaults,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpecProblem {
    #[error("no specialization constant has the id {0}")]
    UnknownId(u32),
    #[error("`{value}` is not a value of specialization constant {id}, whose type is {ty}")]
    BadValue { id: u32, value: SpecValue, ty: ScalarType },
    #[error("these specialization values give an array the length {0}, and the least is 1")]
    BadLength(String),
    #[error("these specialization values give the workgroup a size of 0, and the least is 1")]
    EmptyWorkgroup,
}

/// The module means what it did before.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}; {}", list(.constants))]
pub struct SpecError {
    pub problem: SpecProblem,
    pub constants: Vec<SpecConstant>,
}

fn list(constants: &[SpecConstant]) -> String {
    match constants {
        [] => "the module has no specialization constants".into(),
        _ => constants.iter().fold("the module's constants are:".into(), |text, one| format!("{text}\n  {one}")),
    }
}

/// The constants that can still be set, by rising id.
pub fn constants(module: &Module) -> Vec<SpecConstant> {
    describe(module.pool(), &open_constants(&module.shared))
}

/// Freezes the constants with these ids, and folds what follows. Of two values for one id the later counts.
pub fn apply(
    module: &mut Module,
    values: &[(u32, SpecValue)],
    others: Others,
    tuning: Tuning,
) -> Result<(), SpecError> {
    let mut functions: Vec<_> = module.functions.iter_mut().collect();
    specialize(&mut module.shared, &mut functions, values, others, tuning).map(drop)
}

/// Changes the defaults of the constants with these ids, which stay specializable. One list of defaults often serves
/// many shaders, so an id that no constant has is passed over.
pub fn set_defaults(module: &mut Module, values: &[(u32, SpecValue)], tuning: Tuning) -> Result<(), SpecError> {
    let open = open_constants(&module.shared);
    let is_known = |id: u32| open.binary_search_by_key(&Some(id), |constant| constant.id).is_ok();
    let values: Vec<_> = values.iter().filter(|(id, _)| is_known(*id)).cloned().collect();
    let chosen = module.shared.edit_pool(module.functions.iter_mut().collect(), tuning, |pool| {
        choose(pool, &open, &values).map_err(|problem| SpecError { problem, constants: describe(pool, &open) })
    })?;
    let defaults = &mut module.shared.output.defaults;
    defaults.retain(|(constant, _)| !chosen.contains_key(constant));
    defaults.extend(chosen);
    defaults.sort_unstable();
    Ok(())
}

fn freeze_constants(module: WholeModule) {
    module.edit(|shared, functions, job| {
        let result = specialize(shared, functions, &[], Others::TakeDefaults, job.tuning);
        report(job, result);
        // What still has an id is an array of data, which the IR does not see into.
        shared.output.freezes_constant_data = true;
        edit_pool(shared, functions, job, |pool| {
            for (_, annotations) in pool.interface_mut().annotated_mut() {
                annotations.decorations.retain(|decoration| !decoration.is(Decoration::SpecId));
            }
        });
    });
}

fn fold_expressions(module: WholeModule) {
    module.edit(|shared, functions, job| {
        let result = resolve::substitute(shared, functions, job.tuning, |_| Ok(FxHashMap::default()));
        report(job, result);
    });
}

fn report(job: &mut Job, result: Result<Resolution, impl ToString>) {
    if let Err(error) = result {
        job.fail(error.to_string());
    }
}

fn specialize(
    shared: &mut Shared,
    functions: &mut [&mut Function],
    values: &[(u32, SpecValue)],
    others: Others,
    tuning: Tuning,
) -> Result<Resolution, SpecError> {
    let open = open_constants(shared);
    let result = resolve::substitute(shared, functions, tuning, |pool| {
        let mut chosen = choose(pool, &open, values)?;
        // Nobody can set a constant that has no id.
        for constant in open.iter().filter(|constant| others == Others::TakeDefaults || constant.id.is_none()) {
            chosen.entry(constant.constant).or_insert(constant.default);
        }
        Ok(chosen)
    });
    result.map_err(|problem| SpecError { problem, constants: describe(&shared.pool, &open) })
}

/// A specializable constant that is not frozen.
struct Open {
    constant: Const,
    id: Option<u32>,
    default: Const,
}

/// Sorted by id.
fn open_constants(shared: &Shared) -> Vec<Open> {
    let [frozen, defaults] = [&shared.output.specialized, &shared.output.defaults]
        .map(|pairs| pairs.iter().copied().collect::<FxHashMap<Const, Const>>());
    let open = |constant| match *shared.pool.const_kind(constant) {
        ConstKind::Specializable { id, default, .. } if !frozen.contains_key(&constant) => {
            Some(Open { constant, id, default: defaults.get(&constant).copied().unwrap_or(default) })
        }
        _ => None,
    };
    let mut open: Vec<Open> = ids(shared.pool.const_bound()).filter_map(open).collect();
    open.sort_by_key(|constant| constant.id);
    open
}

fn describe(pool: &Pool, open: &[Open]) -> Vec<SpecConstant> {
    let describe = |constant: &Open| {
        let ty = ScalarType::of(pool, constant.constant)?;
        let (default, default_bits) = values::describe(pool, ty, constant.default)?;
        Some(SpecConstant { id: constant.id?, ty, default, default_bits })
    };
    open.iter().filter_map(describe).collect()
}

/// The constant that each value stands for. Several constants may share an id.
fn choose(pool: &mut Pool, open: &[Open], values: &[(u32, SpecValue)]) -> Result<FxHashMap<Const, Const>, SpecProblem> {
    let mut chosen = FxHashMap::default();
    for &(id, ref value) in values {
        let with_id = |past: fn(_, _) -> bool| open.partition_point(|constant| past(constant.id, Some(id)));
        let named = &open[with_id(|a, b| a < b)..with_id(|a, b| a <= b)];
        if named.is_empty() {
            return Err(SpecProblem::UnknownId(id));
        }
        for &Open { constant, .. } in named {
            let ty = ScalarType::of(pool, constant).ok_or(SpecProblem::UnknownId(id))?;
            let parsed = values::intern(pool, pool.const_type(constant), ty, value);
            chosen.insert(constant, parsed.ok_or_else(|| SpecProblem::BadValue { id, value: value.clone(), ty })?);
        }
    }
    Ok(chosen)
}
