//! Input and output, where `-` is the standard stream.

use anyhow::{Context, Result};
use kernmill::Module;
use kernmill_formats::{MAX_BYTES, check_size};
use std::fmt::Display;
use std::fs::{self, File};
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

/// Says what is wrong with an input. A line and column follow the name directly, as editors expect.
pub fn fault_in(path: &Path, fault: impl Display) -> anyhow::Error {
    let fault = fault.to_string();
    let gap = if fault.starts_with(|first: char| first.is_ascii_digit()) { "" } else { " " };
    anyhow::anyhow!("{}:{gap}{fault}", input_name(path))
}

/// As `fault_in`. A value that does not suit the input makes it a wrong call.
pub fn error_in(path: &Path, error: kernmill::Error) -> anyhow::Error {
    let fault = fault_in(path, &error);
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
    Some(read(path)?).filter(|bytes| !bytes.is_empty()).ok_or_else(|| fault_in(path, "it is empty"))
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
    // SAFETY: The bytes must not change while they are mapped. This process never writes into a regular file by its
    // name: it puts a new one in its place. That no other process does is a condition that `docs/command.md` states.
    Ok(Contents::Mapped(unsafe { memmap2::Mmap::map(&file) }?))
}

/// One that never ends is cut off past the limit.
fn read_stream(stream: impl Read, likely_size: usize) -> Result<Contents> {
    let mut bytes = Vec::with_capacity(likely_size + 1);
    check_size(stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(Contents::Read(bytes))
}

/// A file is replaced only once all of it is written.
pub fn write(path: &Path, chunks: &[Vec<u8>]) -> Result<()> {
    let write_chunks = |out: &mut dyn Write| chunks.iter().try_for_each(|chunk| out.write_all(chunk));
    if is_standard(path) { print(write_chunks) } else { write_file(path, |out| Ok(write_chunks(out)?)) }
}

/// As `write`. A file takes the text as it is made; anything else cannot be taken back, and gets it once it is whole.
pub fn write_module(path: &Path, module: &Module) -> Result<()> {
    if is_standard(path) || fs::metadata(path).is_ok_and(|old| !old.is_file()) {
        return write(path, &[module.to_bytes().context("cannot write the result")?]);
    }
    write_file(path, |out| Ok(module.write_to(out)?))
}

fn write_file(path: &Path, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 15, file);
        fill(&mut out).and_then(|()| Ok(out.flush()?))
    };
    let outcome = || match fs::metadata(path) {
        // A device or a pipe cannot be replaced.
        Ok(old) if !old.is_file() => fill(&File::create(path)?),
        Ok(old) => replace(&fs::canonicalize(path)?, Some(old.permissions()), fill),
        Err(_) => replace(path, None, fill),
    };
    outcome().with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, permissions: Option<fs::Permissions>, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    // Made by `File`, it gets the permissions of any new file rather than those of a private one.
    let fresh = tempfile::Builder::new().prefix(".kernmill").make_in(folder, |path| File::create_new(path))?;
    fill(fresh.as_file())?;
    permissions.map_or(Ok(()), |permissions| fresh.as_file().set_permissions(permissions))?;
    Ok(fresh.persist(path).map(drop).map_err(io::Error::from)?)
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
