//! Descriptors: the buffers, images and samplers that an application binds.
//!
//! An index into an array of them must be the same in all the lanes that run an access together.

use kernmill_engine::{Function, Inst, Op, Pool, SpaceKind, Type, TypeKind, TypeTraits, Value};
use smallvec::SmallVec;

/// How many definitions are looked at on the way from an access to its variables.
const MOST_STEPS: usize = 12;

/// Whether a value of the type is a descriptor, points at one, or points into a buffer.
fn is_resource(pool: &Pool, ty: Type) -> bool {
    let is_handle = |ty| pool.type_traits(ty).contains(TypeTraits::HANDLE);
    match *pool.type_kind(ty) {
        TypeKind::Pointer { space, pointee } => {
            pool.target().space_kind(space) == SpaceKind::Buffer || pointee.is_some_and(is_handle)
        }
        _ => is_handle(ty),
    }
}

/// Whether the instruction takes or gives a descriptor, or an address in a buffer.
pub(super) fn uses_resource(function: &Function, inst: Inst) -> bool {
    let pool = &function.pool;
    pool.target().has_typed_memory
        && (is_resource(pool, function.ty(inst))
            || function.operands(inst).any(|operand| is_resource(pool, function.type_of(operand))))
}

/// Whether the instruction may use a descriptor that an index other than a constant has chosen.
pub fn indexes_descriptors(function: &Function, inst: Inst) -> bool {
    if !uses_resource(function, inst) {
        return false;
    }
    let mut pending = SmallVec::<[Inst; 4]>::from_slice(&[inst]);
    for _ in 0..MOST_STEPS {
        let Some(user) = pending.pop() else { return false };
        if function.descriptor_indices(user).any(|index| !index.is_const()) {
            return true;
        }
        for source in function.operands(user).filter_map(Value::as_inst) {
            match function.op(source) {
                _ if !is_resource(&function.pool, function.ty(source)) => {}
                Op::AccessChain | Op::Offset | Op::Load | Op::Copy | Op::Cast(_) | Op::Opaque => pending.push(source),
                _ => return true,
            }
        }
    }
    true
}
