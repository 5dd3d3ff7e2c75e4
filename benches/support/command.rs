//! Running and measuring other processes.

use anyhow::{Context, Result, ensure};
use kernmill_scenes::Dialect;
use std::io::read_to_string;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
    /// Linux counts the parent's peak as the child's start, so measure only from a process that has stayed small.
    pub peak_bytes: u64,
}

/// What the command used, or `None` if it had to be stopped. A command that fails gives its messages as the error.
pub fn measure(command: &mut Command, timeout: Duration) -> Result<Option<Usage>> {
    let started = Instant::now();
    let mut child = command.stderr(Stdio::piped()).spawn().with_context(|| format!("cannot run {command:?}"))?;
    // The pipe closes when the child ends, so there is no need to poll.
    let (pipe, (sender, receiver)) = (child.stderr.take().expect("it is piped"), mpsc::channel());
    std::thread::spawn(move || sender.send(read_to_string(pipe).unwrap_or_default()));
    let Ok(messages) = receiver.recv_timeout(timeout) else {
        child.kill()?;
        child.wait()?;
        return Ok(None);
    };
    let wait4::ResUse { status, rusage } = child.wait4()?;
    let wall = started.elapsed();
    ensure!(status.success(), "{command:?} ended with {status}: {messages}");
    Ok(Some(Usage { wall, cpu: rusage.utime + rusage.stime, peak_bytes: rusage.maxrss }))
}

pub fn kernmill() -> Command {
    Command::new(env!("CARGO_BIN_EXE_kernmill"))
}

/// All that the command prints.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{}", text.trim());
    Ok(text)
}

pub fn format_name(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Llvm => "LLVM IR",
        Dialect::Spirv => "SPIR-V",
    }
}

/// Writes the scene to a file in the folder. It gives `None`, and says why, if the format cannot hold that size.
pub fn write_scene(name: &str, size: usize, dialect: Dialect, folder: &Path) -> Option<PathBuf> {
    let path = folder.join(format!("{name}-{size}.{}", if dialect == Dialect::Llvm { "ll" } else { "spv" }));
    let written = output_of(kernmill().args(["scene", name, "--size", &size.to_string(), "-o"]).arg(&path));
    written.inspect_err(|error| eprintln!("leaving out {name} at {size}: {error}")).ok().map(|_| path)
}

pub fn scene_names() -> clap::builder::PossibleValuesParser {
    kernmill_scenes::SCENES.iter().map(|scene| scene.name).into()
}

/// With commas between thousands.
pub fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
