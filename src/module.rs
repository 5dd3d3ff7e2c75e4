//! Reading and writing modules.

use crate::{Error, ErrorKind};
use kernmill_engine::Tuning;
use std::io;
use std::ops::Deref;
use std::sync::Arc;

/// The language of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Textual LLVM IR.
    Llvm,
    /// Binary SPIR-V.
    Spirv,
}

/// Where work is done. The result is the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Threading {
    /// Large jobs go to the current rayon pool: the one that the call is installed in, or else the global one.
    /// A small module starts no thread.
    #[default]
    Pool,
    /// Everything runs on the calling thread.
    Caller,
}

impl Threading {
    pub(crate) fn tuning(self) -> Tuning {
        Tuning { parallel: self == Self::Pool, ..Tuning::default() }
    }
}

/// A parsed program. It is `Send` and `Sync`, and clones share all but their function bodies.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) ir: kernmill_engine::Module,
    pub(crate) threading: Threading,
    pub(crate) directory: crate::ir::Directory,
}

impl Module {
    pub(crate) fn new(ir: kernmill_engine::Module, threading: Threading) -> Self {
        Self { ir, threading, directory: Default::default() }
    }

    /// For a change that may add, remove or rename functions.
    pub(crate) fn ir_mut(&mut self) -> &mut kernmill_engine::Module {
        self.directory = Default::default();
        &mut self.ir
    }
    /// Reads SPIR-V or LLVM IR, telling them apart by content.
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Self::parse_with(bytes, Threading::default())
    }

    /// As [`parse`](Self::parse). The threading also holds for all that is later done with the module.
    pub fn parse_with(bytes: impl Into<Vec<u8>>, threading: Threading) -> Result<Self, Error> {
        Self::parse_in_place(bytes.into(), threading)
    }

    /// As [`parse_with`](Self::parse_with), without a copy. The module keeps whatever holds the bytes, such as a mapped file.
    pub fn parse_in_place(
        bytes: impl Deref<Target = [u8]> + Send + Sync + 'static,
        threading: Threading,
    ) -> Result<Self, Error> {
        let ir = Error::catching(|| kernmill_formats::read(Arc::new(bytes), threading.tuning()).map_err(Error::input))?;
        Ok(Self::new(ir, threading))
    }

    /// Reads SPIR-V from words, in either byte order.
    pub fn from_words(words: &[u32]) -> Result<Self, Error> {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        if !kernmill_formats::spirv::has_magic_number(&bytes) {
            return Err(Error::new(ErrorKind::Input, "the words do not start with SPIR-V's magic number"));
        }
        Self::parse(bytes)
    }

    /// Changes where all later work on the module is done.
    pub fn set_threading(&mut self, threading: Threading) {
        self.threading = threading;
    }

    /// The format that it was read from, and will be written in.
    pub fn format(&self) -> Format {
        match self.ir.format() {
            kernmill_formats::Format::Llvm => Format::Llvm,
            kernmill_formats::Format::Spirv => Format::Spirv,
        }
    }

    /// The instructions in all function bodies, without labels, merge instructions and debug records.
    pub fn instruction_count(&self) -> usize {
        self.ir.inst_count()
    }

    /// The module as a file.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        Ok(Error::catching(|| kernmill_formats::write(&self.ir, self.threading.tuning()).map_err(Error::output))?
            .concat())
    }

    /// A SPIR-V module as words in the machine's byte order.
    pub fn to_words(&self) -> Result<Vec<u32>, Error> {
        let bytes = self.to_bytes_of(Format::Spirv)?;
        let is_big_endian = bytes.starts_with(&[0x07]);
        let word = |&word| if is_big_endian { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) };
        Ok(bytes.as_chunks().0.iter().map(word).collect())
    }

    /// An LLVM module as text.
    pub fn to_text(&self) -> Result<String, Error> {
        String::from_utf8(self.to_bytes_of(Format::Llvm)?).map_err(|error| Error::new(ErrorKind::Output, error))
    }

    fn to_bytes_of(&self, format: Format) -> Result<Vec<u8>, Error> {
        if self.format() != format {
            return Err(Error::new(ErrorKind::Usage, format!("the module is {:?}, not {format:?}", self.format())));
        }
        self.to_bytes()
    }

    /// Writes the file as it is made, which is faster than holding all of it. After an error, a part may be written.
    pub fn write_to(&self, mut out: impl io::Write + Send) -> Result<(), Error> {
        let failed = |error: io::Error| kernmill_formats::WriteError(error.to_string());
        let mut sink = |piece: std::borrow::Cow<[u8]>| out.write_all(&piece).map_err(failed);
        Error::catching(|| {
            kernmill_formats::stream(&self.ir, self.threading.tuning(), &mut sink).map_err(Error::output)
        })
    }
}
