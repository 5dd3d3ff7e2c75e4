//! The reader and writer of SPIR-V binaries. `docs/spirv.md` tells what they keep and what they change.
//!
//! Bodies and the interface become IR. All else stays in a `Syntax` as words whose ids are marked, beside the types,
//! constants and globals that it declares. The writer spells bodies in such words too, follows the marks to find what
//! must be declared, and only then gives out numbers.

mod assembly;
mod descriptors;
mod flat;
mod list;
mod opcodes;
mod read;
mod sources;
mod syntax;
mod write;

pub use assembly::disassemble;
use kernmill_engine::spirv::{MAX_BOUND, grammar, word};
pub use list::list;
pub(crate) use read::{locate, read};
pub(crate) use sources::{embedded_sources, source_line};
pub(crate) use write::write;

/// Whether the bytes start as a SPIR-V module does, in either byte order.
pub fn has_magic_number(bytes: &[u8]) -> bool {
    [::spirv::MAGIC_NUMBER.to_le_bytes(), ::spirv::MAGIC_NUMBER.to_be_bytes()]
        .iter()
        .any(|magic| bytes.starts_with(magic))
}
