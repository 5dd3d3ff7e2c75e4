//! What passes that are about SPIR-V itself read and edit.
//!
//! | To read or change | Use |
//! |---|---|
//! | Capabilities, extensions, the memory model, entry points and their modes | The fields of [`Interface`] |
//! | Names and decorations of globals, types, members and constants | The methods of [`Interface`] |
//! | Global variables | `Pool::{add_variable, copy_variable, retype_variable, set_binding}`, `GlobalData::is_removed` |
//! | Structs, arrays and pointers that have decorations | `Pool::{distinct_type, copy_type}` |
//! | Images, samplers and other opaque types | `Pool::{opaque_type, type_operation}` |
//! | Image operations, atomics, extended instructions | `Function::{opcode, operation, insert_operation, set_operation}` |
//! | The memory operands of a load, store or copy | `Function::{memory_operands, set_memory_operands}` |
//! | Decorations of instructions | `Function::{decorations, decorate, retain_decorations}` |
//!
//! Any pass can read `Pool::interface`. The methods that change it are for a module's own pool, so a module pass
//! calls them within `Shared::edit_pool`.
//!
//! The reader derives facts from the interface once: a variable's attributes, and which accesses are ordered. A pass
//! that adds `Volatile` or removes `NonWritable` updates those too.

mod decorations;
pub mod effects;
pub mod grammar;
mod interface;
mod operation;
pub mod word;

pub use decorations::meaning_of;
pub use grammar::Code;
pub use interface::*;
pub use operation::{Operand, Operation, opaque_traits};
pub use rspirv::grammar::OperandKind;
pub use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, Dim, ExecutionMode, ExecutionModel, GlslStd450Op, ImageFormat,
    ImageOperands, MemoryAccess, MemoryModel, MemorySemantics, Scope, StorageClass,
};

/// The greatest id bound that every consumer must accept, and so the greatest that is read or written.
pub const MAX_BOUND: u32 = 0x3f_ffff;

impl From<StorageClass> for crate::AddressSpace {
    fn from(class: StorageClass) -> Self {
        Self(class as u32)
    }
}
