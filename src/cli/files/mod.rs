//! Input and output, where `-` is the standard stream.

mod output;
mod signals;

pub use output::{write, write_module};

use anyhow::{Context, Result};
use kernmill_formats::{MAX_BYTES, Position, ReadError, check_size};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Deref;
use std::path::Path;

fn is_standard(path: &Path) -> bool {
    path == "-"
}

/// How messages name an input.
pub fn input_name(path: &Path) -> String {
    if is_standard(path) { "standard input".into() } else { path.display().to_string() }
}

/// Says what is wrong with an input as a whole.
pub fn fault_in(path: &Path, fault: impl Display) -> anyhow::Error {
    describe(path, fault, false)
}

/// Says what is wrong at a place in an input.
pub fn read_error_in(path: &Path, error: ReadError) -> anyhow::Error {
    describe(path, &error, matches!(error.position, Position::Text { .. }))
}

/// A line and a column follow the name directly, as editors expect. Nothing else may.
fn describe(path: &Path, fault: impl Display, starts_with_line: bool) -> anyhow::Error {
    anyhow::anyhow!("{}:{}{fault}", input_name(path), if starts_with_line { "" } else { " " })
}

/// As `read_error_in`. A value that does not suit the input makes it a wrong call.
pub fn error_in(path: &Path, error: kernmill::Error) -> anyhow::Error {
    let fault = describe(path, &error, error.line_and_column().is_some());
    if error.kind() == kernmill::ErrorKind::Usage { crate::WrongCall::of(fault).into() } else { fault }
}

/// The bytes of an input.
pub enum Contents {
    Read(Vec<u8>),
    Mapped(memmap2::Mmap),
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

pub fn read(path: &Path) -> Result<Contents> {
    let outcome = if is_standard(path) { read_stream(io::stdin(), 0) } else { read_file(path) };
    outcome.with_context(|| format!("cannot read {}", input_name(path)))
}

/// An empty file would pass as LLVM IR, but is what a compiler that failed leaves behind.
pub fn read_module(path: &Path) -> Result<Contents> {
    let bytes = read(path)?;
    if bytes.is_empty() { Err(fault_in(path, "it is empty")) } else { Ok(bytes) }
}

fn read_file(path: &Path) -> Result<Contents> {
    // From this size on, fresh memory and a copy cost more than a mapping does.
    const WORTH_MAPPING: u64 = 1 << 18;
    let file = File::open(path)?;
    let size = file.metadata().map(|about| if about.is_file() { about.len() } else { 0 })?;
    check_size(size)?;
    // Windows cannot replace a file that is mapped, and the output may be the input.
    if size < WORTH_MAPPING || cfg!(windows) {
        return read_stream(file, size as usize);
    }
    #[expect(unsafe_code, reason = "a copy takes 18 MB of fresh memory for SQLite, a fifth of all")]
    // SAFETY: The bytes must not change while they are mapped. This process writes into an existing file only
    // after its last look at the input. That no other process does is a condition that `docs/command.md` states.
    Ok(Contents::Mapped(unsafe { memmap2::Mmap::map(&file) }?))
}

/// One that never ends is cut off past the limit.
fn read_stream(stream: impl Read, likely_size: usize) -> Result<Contents> {
    let mut bytes = Vec::with_capacity(likely_size + 1);
    check_size(stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(Contents::Read(bytes))
}

/// Lends buffered standard output. Unlike `println!`, a closed pipe is an error and not a panic.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).context("cannot write standard output")
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub fn report(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}
