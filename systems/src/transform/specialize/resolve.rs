//! What follows from chosen values: other constants, array lengths, initializers and operands.

use super::SpecProblem;
use crate::simplify::fold_expression;
use kernmill_engine::spirv::Decoration;
use kernmill_engine::{
    ArrayLength, Column, Const, ConstKind, Function, Op, Pool, Shared, Tuning, Type, TypeKind, Value, ids,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What each constant that the pool had at first is now.
pub(super) struct Resolution(Column<Const, Const>);

impl Resolution {
    /// A constant's parts come before it, so one sweep finds everything.
    fn new(pool: &mut Pool, chosen: &FxHashMap<Const, Const>) -> Self {
        let mut resolution = Self(ids(pool.const_bound()).collect());
        for constant in resolution.0.ids() {
            let value = match pool.const_kind(constant) {
                ConstKind::Specializable { .. } => chosen.get(&constant).copied(),
                kind if kind.children().is_empty() => None,
                _ => resolution.rebuild(pool, constant),
            };
            resolution.0[constant] = value.unwrap_or(constant);
        }
        resolution
    }

    fn rebuild(&self, pool: &mut Pool, constant: Const) -> Option<Const> {
        let (ty, kind) = (pool.const_type(constant), pool.const_kind(constant));
        let is_expression = matches!(kind, ConstKind::Expression { .. });
        if !is_expression && kind.children().iter().all(|&part| self.of(part) == part) {
            return None;
        }
        let parts: SmallVec<[Const; 4]> = kind.children().iter().map(|&part| self.of(part)).collect();
        match *kind {
            ConstKind::Expression { op, .. } => fold_expression(pool, op, ty, &parts),
            ConstKind::Splat(_) => Some(pool.splat(ty, parts[0])),
            ConstKind::Table(_) => Some(pool.intern_const(ty, ConstKind::Table(parts[0]))),
            _ => Some(pool.composite(ty, &parts)),
        }
    }

    #[inline]
    pub fn of(&self, constant: Const) -> Const {
        self.0.get(constant).copied().unwrap_or(constant)
    }

    fn changes(&self) -> impl Iterator<Item = (Const, Const)> {
        self.0.iter().map(|(old, &new)| (old, new)).filter(|(old, new)| old != new)
    }

    /// The changes to a value that depends on specialization no more. The declarations of the others stay right, as
    /// those that they are made of change.
    fn settled(&self, pool: &Pool) -> Vec<(Const, Const)> {
        let mut is_open: Column<Const, bool> = Column::with_capacity(pool.const_bound());
        for constant in ids(pool.const_bound()) {
            is_open.push(match pool.const_kind(constant) {
                ConstKind::Specializable { .. } | ConstKind::Expression { .. } => true,
                kind => kind.children().iter().any(|&part| is_open[part]),
            });
        }
        self.changes().filter(|&(_, new)| !is_open[new]).collect()
    }

    fn fixed_arrays(&self, pool: &Pool) -> Result<Vec<(Type, TypeKind)>, SpecProblem> {
        let mut arrays = Vec::new();
        for ty in ids(pool.type_bound()) {
            if let TypeKind::Array { element, length: ArrayLength::Specializable(length) } = *pool.type_kind(ty)
                && let Some(int) = pool.as_int(self.of(length))
            {
                let is_signed = matches!(pool.type_kind(pool.const_type(length)), TypeKind::Int { signed: true, .. });
                let length = int.to_u64().filter(|&length| length > 0 && !(is_signed && int.is_negative()));
                let length = ArrayLength::Fixed(length.ok_or_else(|| SpecProblem::BadLength(int.to_string()))?);
                arrays.extend(pool.type_name(ty).map(|_| (ty, TypeKind::Array { element, length })));
            }
        }
        Ok(arrays)
    }

    fn check_workgroup_sizes(&self, pool: &Pool) -> Result<(), SpecProblem> {
        for size in pool.interface().workgroup_sizes() {
            let dimensions = match pool.const_kind(size) {
                ConstKind::Composite(_) | ConstKind::Splat(_) => pool.const_kind(size).children(),
                _ => std::slice::from_ref(&size),
            };
            if dimensions.iter().any(|&old| self.of(old) != old && pool.is_zero(self.of(old))) {
                return Err(SpecProblem::EmptyWorkgroup);
            }
        }
        Ok(())
    }

    fn apply_to_globals(&self, pool: &mut Pool) {
        for (frozen, _) in self.changes() {
            if pool.interface().decoration(frozen, Decoration::SpecId).is_some() {
                pool.interface_mut().undecorate(frozen, Decoration::SpecId);
            }
        }
        for global in pool.globals().ids() {
            if let Some(old) = pool.global(global).initializer.filter(|&old| self.of(old) != old) {
                pool.globals_mut()[global].initializer = Some(self.of(old));
            }
        }
    }

    pub fn apply_to_body(&self, function: &mut Function) {
        for inst in ids(function.inst_bound()) {
            // Cases must differ, and only a module that is not valid has specializable ones.
            let count = if function.op(inst) == Op::Switch { 1 } else { usize::MAX };
            for index in 0..function.operand_count(inst).min(count) {
                if let Some(old) = function.operand(inst, index).as_const().filter(|&old| self.of(old) != old) {
                    function.set_operand(inst, index, Value::from(self.of(old)));
                }
            }
        }
    }
}

/// Gives the specializable constants that `choose` names their values, throughout the module.
pub(super) fn substitute(
    shared: &mut Shared,
    functions: &mut [&mut Function],
    tuning: Tuning,
    choose: impl FnOnce(&mut Pool) -> Result<FxHashMap<Const, Const>, SpecProblem>,
) -> Result<Resolution, SpecProblem> {
    let earlier = shared.output.specialized.clone();
    let resolution =
        shared.edit_pool(functions.iter_mut().map(|function| &mut **function).collect(), tuning, |pool| {
            let mut chosen = choose(pool)?;
            chosen.extend(earlier);
            let resolution = Resolution::new(pool, &chosen);
            resolution.check_workgroup_sizes(pool)?;
            let arrays = resolution.fixed_arrays(pool)?;
            if !arrays.is_empty() {
                pool.redefine_types(arrays);
            }
            resolution.apply_to_globals(pool);
            Ok(resolution)
        })?;
    if resolution.changes().next().is_some() {
        shared.output.specialized = resolution.settled(&shared.pool);
        shared.output.defaults.retain(|&(constant, _)| resolution.of(constant) == constant);
        let size = functions.iter().map(|function| function.inst_count()).sum();
        tuning.map(size, functions.iter_mut().collect(), |function| resolution.apply_to_body(function));
    }
    Ok(resolution)
}
