//! What a shader front end may leave for the optimizer to remove: code that is not legal SPIR-V until it has gone.

use kernmill_engine::spirv::{Capability, StorageClass};
use kernmill_engine::{Function, Inst, Intrinsic, Op, Pool, SpaceKind, Type, TypeKind, TypeTraits, Value};

/// Whether the module is a shader, whose pointers and resources are not ordinary values.
pub(crate) fn needs_legalization(pool: &Pool) -> bool {
    pool.target().has_notional_layout
}

/// The storage class of a pointer type.
pub(crate) fn storage_class(pool: &Pool, pointer: Type) -> Option<StorageClass> {
    StorageClass::from_u32(pool.address_space(pointer)?.0)
}

/// What the type is or contains that no variable, phi or select may hold.
#[inline]
pub(crate) fn illegal_content(pool: &Pool, ty: Type) -> Option<&'static str> {
    let traits = pool.type_traits(ty);
    if !traits.intersects(TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER) || !needs_legalization(pool) {
        return None;
    }
    if traits.contains(TypeTraits::HANDLE) {
        let is_value = pool.interface().has_capability(Capability::BindlessTextureNV);
        return (!is_value).then_some("an image, sampler or other resource");
    }
    (!is_variable_pointer(pool, ty)).then_some("a pointer")
}

/// Whether a capability lets the input choose between pointers of this type.
fn is_variable_pointer(pool: &Pool, ty: Type) -> bool {
    let Some(space) = pool.address_space(ty) else { return false };
    pool.target().limited_pointer_spaces.contains(&space)
        || (space == StorageClass::StorageBuffer.into()
            && pool.interface().has_capability(Capability::VariablePointersStorageBuffer))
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

/// Whether the instruction is a variable, phi or select that holds a resource or a pointer.
#[inline]
pub(crate) fn is_illegal_holder(function: &Function, inst: Inst) -> bool {
    match function.op(inst) {
        Op::Alloca => is_illegal_address(&function.pool, function.ty(inst)),
        Op::Phi | Op::Select => illegal_content(&function.pool, function.ty(inst)).is_some(),
        _ => false,
    }
}

/// The pointer or resource that the value is a view of. `edit::views` tells what views are for.
#[inline]
pub(crate) fn viewed(function: &Function, value: Value) -> Option<Value> {
    let (inst, Op::Intrinsic(Intrinsic::CopyLogical)) = function.definition(value)? else { return None };
    function.is_view(inst).then(|| function.operand(inst, 0))
}

/// Whether no function may take a value of the type.
fn is_illegal_parameter(pool: &Pool, ty: Type) -> bool {
    is_illegal_address(pool, ty) || (pool.is_aggregate(ty) && illegal_content(pool, ty).is_some())
}

/// Whether no function may return a value of the type. A lone image or sampler may be returned.
fn is_illegal_result(pool: &Pool, ty: Type) -> bool {
    illegal_content(pool, ty).is_some() && !matches!(pool.type_kind(ty), TypeKind::Opaque { .. })
}

/// Whether the function takes, returns or has a variable of something that it may not.
pub(crate) fn holds_illegal_values(function: &Function) -> bool {
    let pool = &function.pool;
    is_illegal_result(pool, function.result_type())
        || function.params().any(|param| is_illegal_parameter(pool, function.ty(param)))
        || function.insts_where(|op| op == Op::Alloca).any(|variable| is_illegal_holder(function, variable))
}

/// Whether the module is legal only once this call is inlined.
pub(crate) fn is_illegal_call(function: &Function, call: Inst) -> bool {
    let (pool, payload) = (&function.pool, function.payload_data(call));
    let Some(TypeKind::Function { parameters, .. }) = payload.ty.map(|ty| pool.type_kind(ty)) else { return false };
    let is_illegal = |(argument, &declared): (Value, &Type)| {
        function.type_of(argument) != declared || is_illegal_argument(function, argument)
    };
    is_illegal_result(pool, function.ty(call)) || function.operands(call).zip(parameters).any(is_illegal)
}

fn is_illegal_argument(function: &Function, argument: Value) -> bool {
    let (pool, ty) = (&function.pool, function.type_of(argument));
    if is_illegal_parameter(pool, ty) || viewed(function, argument).is_some() {
        return true;
    }
    if illegal_content(pool, ty).is_none() {
        return false;
    }
    match storage_class(pool, ty) {
        None | Some(StorageClass::UniformConstant | StorageClass::TileImageEXT) => false,
        // These may be passed whole, but no part of them.
        Some(
            StorageClass::Function | StorageClass::Private | StorageClass::Workgroup | StorageClass::AtomicCounter,
        ) => function.definition(argument).is_some_and(|(_, op)| !matches!(op, Op::Alloca | Op::Param)),
        Some(_) => true,
    }
}

/// Whether the function names a variable that must become a local, which takes inlining all its users.
pub(crate) fn uses_illegal_global(function: &Function) -> bool {
    let is_illegal = |value: Value| value.is_const() && is_illegal_address(&function.pool, function.type_of(value));
    function.all_insts().any(|inst| function.operands(inst).any(is_illegal))
}
