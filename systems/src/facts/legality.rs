//! What a shader front end may leave for the optimizer to remove: code that is not legal SPIR-V until it has gone.

use kernmill_engine::{Function, Inst, Op, Pool, SpaceKind, Type, TypeKind, TypeTraits, Value};

/// What the type is or contains that no variable, phi or select may hold.
pub(crate) fn illegal_content(pool: &Pool, ty: Type) -> Option<&'static str> {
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
pub(crate) fn is_illegal_address(pool: &Pool, ty: Type) -> bool {
    match *pool.type_kind(ty) {
        TypeKind::Pointer { space, pointee: Some(pointee) } => {
            illegal_content(pool, pointee).is_some()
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
        let is_bundle = pool.is_aggregate(ty) && illegal_content(pool, ty).is_some();
        ty != declared || is_bundle || is_illegal_address(pool, ty) || (is_logical && !is_whole)
    };
    illegal_content(pool, function.ty(call)).is_some() || function.operands(call).zip(parameters).any(is_illegal)
}

/// Whether the function names a variable that must become a local, which takes inlining all its users.
pub(crate) fn uses_illegal_global(function: &Function) -> bool {
    let is_illegal = |value: Value| value.is_const() && is_illegal_address(&function.pool, function.type_of(value));
    function.all_insts().any(|inst| function.operands(inst).any(is_illegal))
}
