//! Writing a result. A file is replaced only once all of it is written.

use super::signals::Deferral;
use super::{is_standard, print};
use anyhow::{Context, Result};
use kernmill::Module;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub fn write(path: &Path, chunks: &[Vec<u8>]) -> Result<()> {
    let write_chunks = |out: &mut dyn Write| chunks.iter().try_for_each(|chunk| out.write_all(chunk));
    if is_standard(path) {
        return print(write_chunks);
    }
    let outcome = || match Destination::of(path)? {
        Destination::Stream(mut stream) => Ok(write_chunks(&mut stream)?),
        Destination::File(path, old) => replace(&path, old.as_ref(), |out| Ok(write_chunks(out)?)),
    };
    outcome().with_context(|| format!("cannot write {}", path.display()))
}

/// A file takes the text as it is made. A stream cannot take anything back, so it gets the text once that is whole.
pub fn write_module(path: &Path, module: &Module) -> Result<()> {
    if is_standard(path) {
        return write(path, &[module.to_bytes().context("cannot write the result")?]);
    }
    let outcome = || match Destination::of(path)? {
        Destination::Stream(mut stream) => Ok(stream.write_all(&module.to_bytes()?)?),
        Destination::File(path, old) => replace(&path, old.as_ref(), |out| Ok(module.write_to(out)?)),
    };
    outcome().with_context(|| format!("cannot write {}", path.display()))
}

enum Destination {
    /// A device, a pipe, or a descriptor that this process was given.
    Stream(File),
    /// A path that is no link, and the file that is there now.
    File(PathBuf, Option<Metadata>),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        const MAX_LINKS: usize = 40;
        // Links are followed one at a time, since the last may dangle and any may name a descriptor.
        let mut target = path.to_owned();
        for _ in 0..MAX_LINKS {
            if let Some(stream) = open_descriptor(&target)? {
                return Ok(Self::Stream(stream));
            }
            let Ok(next) = fs::read_link(&target) else { break };
            target.pop();
            target.push(next);
        }
        match fs::metadata(path) {
            Ok(old) if old.is_file() => Ok(Self::File(target, Some(old))),
            Ok(_) => File::create(path).map(Self::Stream),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::File(target, None)),
            Err(error) => Err(error),
        }
    }
}

/// For a path such as `/dev/fd/3`. Opening it by name would start at the beginning of a file that the shell has
/// written to, so the descriptor is duplicated instead.
#[cfg(unix)]
fn open_descriptor(path: &Path) -> io::Result<Option<File>> {
    use std::os::fd::{BorrowedFd, RawFd};

    let number = path.file_name().and_then(|name| name.to_str()?.parse::<RawFd>().ok());
    let (Some(number @ 0..), Some(folder)) = (number, path.parent()) else { return Ok(None) };
    let Ok(folder) = fs::canonicalize(Path::new(".").join(folder)) else { return Ok(None) };
    let is_folder = |name: &&str| fs::canonicalize(name).is_ok_and(|own| own == folder);
    if !["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"].iter().any(is_folder) {
        // The position of another process's descriptor cannot be shared, but what it wrote can be kept.
        let is_foreign = folder.starts_with("/proc") && folder.ends_with("fd");
        return is_foreign.then(|| File::options().append(true).open(path)).transpose();
    }
    fs::symlink_metadata(path)?;
    #[expect(unsafe_code, reason = "the standard library has no safe way from a number to a descriptor")]
    // SAFETY: The descriptor is open, since the folder lists it. This process closes none that it inherited.
    let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
    Ok(Some(descriptor.try_clone_to_owned()?.into()))
}

#[cfg(not(unix))]
fn open_descriptor(_: &Path) -> io::Result<Option<File>> {
    Ok(None)
}

/// Fills a temporary file beside `path` and renames it.
fn replace(
    path: &Path,
    old: Option<&Metadata>,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    // It is dropped last, so a signal ends the process only when the temporary file is gone.
    let deferral = Deferral::begin()?;
    let folder = path.parent().unwrap_or(path);
    let temporary = tempfile::Builder::new().prefix(".kernmill").make_in(folder, |path| create(path, old))?;
    let file = temporary.as_file();
    let mut out = BufWriter::with_capacity(1 << 15, Interruptible { file, deferral: &deferral });
    fill(&mut out)?;
    out.flush()?;
    drop(out);
    if let Some(old) = old {
        copy_permissions(old, file)?;
    }
    deferral.check()?;
    temporary.persist(path).map_err(io::Error::from)?;
    Ok(())
}

/// A new output has the permissions of any new file. One that replaces another is private until it is whole.
fn create(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    if let Some(old) = old {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
        options.mode(old.mode() & 0o600);
    }
    #[cfg(not(unix))]
    let _ = old;
    options.open(path)
}

#[cfg(unix)]
fn copy_permissions(old: &Metadata, file: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    // Only root can give a file away. What the old group was allowed is not for another group.
    let keeps_group =
        fchown(file, Some(old.uid()), Some(old.gid())).is_ok() || fchown(file, None, Some(old.gid())).is_ok();
    let mode = if keeps_group { old.mode() } else { old.mode() & (!0o070 | (old.mode() & 0o007) << 3) };
    file.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn copy_permissions(old: &Metadata, file: &File) -> io::Result<()> {
    file.set_permissions(old.permissions())
}

/// A file whose writes fail once a signal has come.
struct Interruptible<'a> {
    file: &'a File,
    deferral: &'a Deferral,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.deferral.check()?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
