//! Input and output, where `-` is the standard stream.

use anyhow::{Context, Result};
use kernmill::Threading;
use rayon::prelude::*;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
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

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = if is_standard(path) {
        io::stdin().read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    outcome.map(|_| bytes).with_context(|| format!("cannot read {}", input_name(path)))
}

/// As `read`, and starts the threads, which for a large file help to read it.
pub fn read_with(path: &Path, start: impl FnOnce(usize) -> Result<Threading>) -> Result<(Vec<u8>, Threading)> {
    // Most of the time goes to first touching the buffer's pages, and this is the size of a huge one.
    const PIECE: usize = 2 << 20;
    let file = fs::metadata(path).ok().filter(|file| file.is_file() && !is_standard(path));
    let Some(size) = file.map(|file| file.len() as usize).filter(|&size| size > PIECE && size <= u32::MAX as usize)
    else {
        let bytes = read(path)?;
        let threading = start(bytes.len())?;
        return Ok((bytes, threading));
    };
    let threading = start(size)?;
    if threading != Threading::Pool {
        return Ok((read(path)?, threading));
    }
    let mut bytes = vec![0; size];
    let outcome = bytes.par_chunks_mut(PIECE).enumerate().try_for_each(|(index, piece)| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start((index * PIECE) as u64))?;
        file.read_exact(piece)
    });
    outcome.map(|()| (bytes, threading)).with_context(|| format!("cannot read {}", path.display()))
}

/// A file is replaced only once all of it is written.
pub fn write(path: &Path, chunks: &[Vec<u8>]) -> Result<()> {
    let outcome = match fs::metadata(path) {
        _ if is_standard(path) => return print(|out| chunks.iter().try_for_each(|chunk| out.write_all(chunk))),
        // A device or a pipe cannot be replaced.
        Ok(old) if !old.is_file() => File::create(path).and_then(|file| write_chunks(&file, chunks)),
        Ok(old) => fs::canonicalize(path).and_then(|target| replace(&target, chunks, Some(old.permissions()))),
        Err(_) => replace(path, chunks, None),
    };
    outcome.with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, chunks: &[Vec<u8>], permissions: Option<fs::Permissions>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // Made by `File`, it gets the permissions of any new file rather than those of a private one.
    let fresh = tempfile::Builder::new().prefix(".kernmill").make_in(folder, |path| File::create_new(path))?;
    write_chunks(fresh.as_file(), chunks)?;
    permissions.map_or(Ok(()), |permissions| fresh.as_file().set_permissions(permissions))?;
    Ok(fresh.persist(path).map(drop)?)
}

fn write_chunks(file: &File, chunks: &[Vec<u8>]) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 15, file);
    chunks.iter().try_for_each(|chunk| out.write_all(chunk))?;
    out.flush()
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
