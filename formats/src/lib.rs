//! Readers and writers for SPIR-V and textual LLVM IR. All file syntax lives in this crate.

mod error;
mod listing;
pub mod llvm;
pub mod spirv;

pub use error::{Position, ReadError, WriteError};
pub use listing::{Line, Listing};

use kernmill_engine::{Fault, Function, Module, Tuning};
use std::sync::Arc;

/// The bytes of a file. A module keeps them, for the parts that it writes back unchanged.
pub type Source = Arc<Vec<u8>>;

/// A written file in the pieces that were made in parallel, to spare joining them.
pub type Pieces = Vec<Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Llvm,
    Spirv,
}

impl Format {
    /// The format that can express the module.
    pub fn of(module: &Module) -> Self {
        if module.pool().target().is_structured { Self::Spirv } else { Self::Llvm }
    }
}

/// Reads either format, telling them apart by content.
pub fn read(source: Source, tuning: Tuning) -> Result<Module, ReadError> {
    const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
    if spirv::has_magic_number(&source) {
        spirv::read(source, tuning)
    } else if BITCODE.iter().any(|magic| source.starts_with(magic)) {
        Err(ReadError::new(Position::File, "this is LLVM bitcode; turn it into text with llvm-dis"))
    } else if is_spirv_assembly(&source) {
        Err(ReadError::new(Position::File, "this is SPIR-V assembly; turn it into a binary with spirv-as"))
    } else {
        llvm::read(source, tuning)
    }
}

/// Whether the first line that is no comment holds a SPIR-V opcode, such as `OpCapability` or `%1 = OpTypeVoid`.
fn is_spirv_assembly(text: &[u8]) -> bool {
    let mut lines = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).split(|&byte| byte == b'\n');
    let Some(line) = lines.find(|line| line.trim_ascii().first().is_some_and(|&first| first != b';')) else {
        return false;
    };
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let opcode = words.find(|word| !word.starts_with(b"%") && *word != b"=");
    opcode.is_some_and(|word| matches!(word, [b'O', b'p', b'A'..=b'Z', ..]))
}

/// Writes the module in its own format. Its pools must be merged and its functions settled.
pub fn write(module: &Module, tuning: Tuning) -> Result<Pieces, WriteError> {
    match Format::of(module) {
        Format::Llvm => llvm::write(module, tuning),
        Format::Spirv => spirv::write(module, tuning),
    }
}

/// Points at the place in the input of a fault in one of the module's functions, which must be pristine.
pub fn locate(module: &Module, function: &Function, fault: Fault) -> ReadError {
    let position = match Format::of(module) {
        Format::Llvm => llvm::locate(module, function, fault.site),
        Format::Spirv => spirv::locate(module, function, fault.site),
    };
    ReadError::new(position, fault.message)
}

/// One of the module's functions as people read it. The module's pools must be merged and the function settled.
pub fn list(module: &Module, function: &Function) -> Listing {
    match Format::of(module) {
        Format::Llvm => llvm::list(module, function),
        Format::Spirv => spirv::list(module, function),
    }
}
