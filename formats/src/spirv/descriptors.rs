//! Which instructions need `NonUniform` on an operand, and which values lead to that operand.
//!
//! The decoration does not exist in the IR, so no pass can lose it. The reader states the opposite: it notes
//! `Meaning::UniformDescriptors` on each access that the input does not mark. The writer decorates the operands of
//! every access without that note, if they are chosen at run time. A pass that drops the note, or builds an access
//! anew, thus costs at most a decoration that was not needed.

use kernmill_engine::{Intrinsic, Op, Pool, Type, TypeTraits};
use spirv::StorageClass;

/// Whether a value of the type stands for a descriptor, or points at or into one.
#[inline]
pub fn is_descriptor(pool: &Pool, ty: Type) -> bool {
    use StorageClass::*;
    match pool.address_space(ty) {
        Some(space) => matches!(
            StorageClass::from_u32(space.0),
            Some(UniformConstant | Uniform | StorageBuffer | Image | AtomicCounter)
        ),
        None => pool.type_traits(ty).contains(TypeTraits::HANDLE),
    }
}

/// Whether an instruction uses its descriptor operands or hands them out of sight, rather than deriving its result.
#[inline]
pub fn consumes_descriptors(pool: &Pool, op: Op, result: Type) -> bool {
    match op {
        Op::Store | Op::Intrinsic(Intrinsic::CopyMemory) | Op::Call | Op::Return => true,
        Op::Load | Op::Opaque | Op::OpaqueTerminator => !is_descriptor(pool, result),
        _ => false,
    }
}
