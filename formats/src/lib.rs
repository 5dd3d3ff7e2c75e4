//! Readers and writers for SPIR-V and textual LLVM IR. All file syntax lives in this crate.

mod error;
mod listing;
pub mod llvm;
mod relay;
mod sources;
pub mod spirv;

pub use error::{Position, ReadError, WriteError};
pub use kernmill_engine::Format;
pub use listing::{Line, Listing};
pub use sources::{SourceLine, embedded_lines, source_line};

use kernmill_engine::{Fault, Function, Module, Tuning};
use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

/// The bytes of a file, in whatever holds them. A module keeps them, for the parts that it writes back unchanged.
pub type Source = Arc<dyn Deref<Target = [u8]> + Send + Sync>;

/// A written file in the pieces that were made in parallel, to spare joining them.
pub type Pieces = Vec<Vec<u8>>;

/// Takes the pieces of a file in order, as they are made.
pub type Sink<'a> = &'a mut (dyn FnMut(Cow<'_, [u8]>) -> Result<(), WriteError> + Send);

/// The longest input. Offsets leave a bit of 32 free.
pub const MAX_BYTES: usize = (1 << 31) - 16;

/// Refuses an input by its size alone.
pub fn check_size(bytes: u64) -> Result<(), ReadError> {
    let refusal = || ReadError::new(Position::File, "an input of 2 GiB or more is not supported");
    if bytes <= MAX_BYTES as u64 { Ok(()) } else { Err(refusal()) }
}

/// A `Source` as a module holds it.
#[derive(Clone)]
struct Input(Source);

impl Default for Input {
    fn default() -> Self {
        Self(Arc::new(Vec::new()))
    }
}

impl Deref for Input {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

/// Reads either format, telling them apart by content.
pub fn read(source: Source, tuning: Tuning) -> Result<Module, ReadError> {
    const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
    let source = Input(source);
    check_size(source.len() as u64)?;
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
    let mut pieces = Vec::new();
    let mut keep = |piece: Cow<'_, [u8]>| {
        pieces.extend((!piece.is_empty()).then(|| piece.into_owned()));
        Ok(())
    };
    stream(module, tuning, &mut keep).map(|()| pieces)
}

/// As `write`, without holding all of the output at once. After an error the sink may have a part of it.
pub fn stream(module: &Module, tuning: Tuning, sink: Sink<'_>) -> Result<(), WriteError> {
    match module.format() {
        Format::Llvm => llvm::write(module, tuning, sink),
        Format::Spirv => spirv::write(module, tuning, sink),
    }
}

/// Points at the place in the input of a fault in one of the module's functions, which must be pristine.
pub fn locate(module: &Module, function: &Function, fault: Fault) -> ReadError {
    let position = match module.format() {
        Format::Llvm => llvm::locate(module, function, fault.site),
        Format::Spirv => spirv::locate(module, function, fault.site),
    };
    ReadError::new(position, fault.message)
}

/// One of the module's functions as people read it. The module's pools must be merged and the function settled.
pub fn list(module: &Module, function: &Function) -> Listing {
    match module.format() {
        Format::Llvm => llvm::list(module, function),
        Format::Spirv => spirv::list(module, function),
    }
}
