//! What a shader front end may leave for the optimizer to remove, and the pass `legalize-check`, which fails if any of
//! it is still there.
//!
//! Removing it is the work of `inline`, `globalopt`, `sroa` and the passes that fold branches and unroll loops.

use crate::{Functions, Pass, Scope, system};
use kernmill_engine::{Function, Inst, InstData, Op, Pool, SpaceKind, Type, TypeKind, TypeTraits, Value};

pub const PASS: Pass = Pass {
    name: "legalize-check",
    summary: "Fail if a variable, phi or select still holds an image, sampler or logical pointer",
    options: &[],
    scope: Scope::Function,
    system: || system(check_legality),
};

fn check_legality(functions: Functions) {
    functions.for_each(|function, (), job| {
        job.work(function.inst_count());
        if let Some(fault) = function.all_insts().find_map(|inst| fault_of(function, inst)) {
            job.fail(format!("function `{}` cannot be legalized: {fault}", function.name()));
        }
    });
}

fn fault_of(function: &Function, inst: Inst) -> Option<String> {
    let pool = &function.pool;
    match function.op(inst) {
        Op::Alloca => Some(format!("a local variable still holds {}", describe(pool, function.allocated_type(inst))?)),
        Op::Phi | Op::Select => {
            let held = describe(pool, function.ty(inst))?;
            Some(format!("{held} is chosen by a condition that is not known before the shader runs"))
        }
        _ => function.operands(inst).find_map(|operand| {
            let global = pool.as_global(operand).filter(|_| is_illegal_address(pool, function.type_of(operand)))?;
            let held = describe(pool, pool.global(global).ty)?;
            Some(format!("the private variable `{}` still holds {held}", pool.global_name(global)))
        }),
    }
}

/// What the type is or contains that no variable, phi or select may hold.
fn describe(pool: &Pool, ty: Type) -> Option<&'static str> {
    let traits = pool.type_traits(ty);
    if traits.contains(TypeTraits::HANDLE) {
        Some("an image, sampler or other resource")
    } else if pool.address_space(ty).is_some_and(|space| pool.target().limited_pointer_spaces.contains(&space)) {
        None
    } else {
        traits.contains(TypeTraits::LOGICAL_POINTER).then_some("a pointer")
    }
}

/// Whether it points to an invocation's own memory, and at something that this may not hold.
fn is_illegal_address(pool: &Pool, ty: Type) -> bool {
    match *pool.type_kind(ty) {
        TypeKind::Pointer { space, pointee: Some(pointee) } => {
            describe(pool, pointee).is_some()
                && matches!(pool.target().space_kind(space), SpaceKind::Local | SpaceKind::Private)
        }
        _ => false,
    }
}

/// Whether the module is legal only once this call is inlined.
pub(crate) fn is_illegal_call(function: &Function, call: Inst) -> bool {
    let (pool, payload) = (&function.pool, function.payload_data(call));
    let Some(TypeKind::Function { parameters, .. }) = payload.ty.map(|ty| pool.type_kind(ty)) else { return false };
    let is_illegal = |(argument, &declared): (Value, &Type)| {
        let ty = function.type_of(argument);
        let is_whole = function.definition(argument).is_none_or(|(_, op)| matches!(op, Op::Alloca | Op::Param));
        let is_logical = pool.type_traits(ty).contains(TypeTraits::LOGICAL_POINTER);
        let is_bundle = pool.is_aggregate(ty) && describe(pool, ty).is_some();
        ty != declared || is_bundle || is_illegal_address(pool, ty) || (is_logical && !is_whole)
    };
    describe(pool, function.ty(call)).is_some() || function.operands(call).zip(parameters).any(is_illegal)
}

/// Whether the function names a variable that must become a local, which takes inlining all its users.
pub(crate) fn uses_illegal_global(function: &Function) -> bool {
    let is_illegal = |value: Value| value.is_const() && is_illegal_address(&function.pool, function.type_of(value));
    function.all_insts().any(|inst| function.operands(inst).any(is_illegal))
}

/// Gives each pointer the space of the one that it is derived from.
pub(crate) fn propagate_spaces(function: &mut Function) {
    for block in function.structural_order() {
        let mut cursor = function.cursor(block);
        while let Some(inst) = cursor.next(function) {
            if !matches!(function.op(inst), Op::AccessChain | Op::Offset | Op::Copy) {
                continue;
            }
            let (base, data) = (function.type_of(function.operand(inst, 0)), function.data(inst));
            if let Some((space, pointee)) = function.pool.address_space(base).zip(function.pool.pointee(data.ty))
                && function.pool.address_space(data.ty) != Some(space)
            {
                let ty = function.pool.pointer_type(space, pointee);
                function.rewrite(inst, InstData { ty, ..data }, &function.operand_list(inst));
            }
        }
    }
}
