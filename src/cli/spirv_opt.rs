//! `kernmill spirv-opt`: the command line of `spirv-opt`, whose flags act in the order given.
//! Those that choose passes are the library's; here are the ones about files and limits.

use crate::opt::stats;
use crate::threads::Threads;
use crate::{WrongCall, files};
use anyhow::{Result, bail};
use kernmill::{Format, Module, Optimizer, PassReport};
use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const HELP: &str = "\
Usage: kernmill spirv-opt [FLAG...] [IN] -o OUT

Optimizes a SPIR-V module, taking the flags of spirv-opt. IN is - or absent for standard input, and OUT is - for
standard output. Among the flags are -O, -Os, -Oconfig=FILE, --legalize-hlsl, --target-env=ENV, --strip-debug and
--preserve-bindings; docs/spirv-opt.md lists all. A flag whose effect kernmill lacks is refused.

It does not validate its input as spirv-val does.";

/// Each environment with the greatest minor version of SPIR-V 1 that it takes.
const ENVIRONMENTS: [(&str, u32); 8] = [
    ("spv1.0 vulkan1.0 opengl4.0 opengl4.1 opengl4.2 opengl4.3 opengl4.5", 0),
    ("opencl1.2 opencl1.2embedded opencl2.0 opencl2.0embedded opencl2.1 opencl2.1embedded", 0),
    ("spv1.1", 1),
    ("spv1.2 opencl2.2 opencl2.2embedded", 2),
    ("spv1.3 vulkan1.1", 3),
    ("spv1.4 vulkan1.1spv1.4", 4),
    ("spv1.5 vulkan1.2", 5),
    ("spv1.6 vulkan1.3 vulkan1.4", 6),
];

struct Call {
    optimizer: Optimizer,
    input: Option<PathBuf>,
    output: Option<PathBuf>,
    environment: Option<(String, u32)>,
    max_id_bound: u32,
    reports_time: bool,
    prints_all: bool,
    /// What to print instead of optimizing.
    answer: Option<String>,
}

pub fn run(arguments: Vec<OsString>) -> Result<()> {
    let mut call = Call::parse(arguments)?;
    if let Some(answer) = call.answer {
        return files::print(|out| writeln!(out, "{answer}"));
    }
    let output = call.output.ok_or_else(|| WrongCall::of("-o is required"))?;
    let input = call.input.unwrap_or_else(|| "-".into());
    let (clock, in_input) = (stats::Clock::start(), |error| files::error_in(&input, error));
    let bytes = files::read_module(&input)?;
    let (threading, version) = (Threads::default().start(bytes.len())?, header_word(&bytes, 1));
    let mut module = Module::parse_in_place(bytes, threading).map_err(in_input)?;
    let Some(version) = version.filter(|_| module.format() == Format::Spirv) else {
        return Err(files::fault_in(&input, "this is not SPIR-V; for LLVM IR, use kernmill opt"));
    };
    let minor = version >> 8 & 0xff;
    if let Some((name, most)) = call.environment.filter(|&(_, most)| minor > most) {
        return Err(files::fault_in(&input, format!("this is SPIR-V 1.{minor}, and {name} takes at most 1.{most}")));
    }
    let (read, size) = (clock.lap(), module.instruction_count());
    let reports = match call.prints_all {
        true => run_and_print(&call.optimizer, &mut module, &input)?,
        false => call.optimizer.run(&mut module).map_err(in_input)?,
    };
    let optimized = clock.lap();
    let bytes = module.to_bytes().map_err(in_input)?;
    if call.reports_time {
        files::report(stats::table(size, &reports, [read, optimized, clock.lap()]));
    }
    if let Some(bound) = header_word(&bytes, 3).filter(|&bound| bound > call.max_id_bound) {
        bail!(
            "{}: the result needs an id bound of {bound}, past --max-id-bound={}",
            files::input_name(&input),
            call.max_id_bound
        );
    }
    std::mem::forget(module);
    files::write(&output, &[bytes])
}

/// Prints the module before each pass, and after the last.
fn run_and_print(optimizer: &Optimizer, module: &mut Module, input: &Path) -> Result<Vec<PassReport>> {
    let in_input = |error| files::error_in(input, error);
    let print = |title: &str, module: &Module| -> Result<()> {
        let text = kernmill_formats::spirv::disassemble(&module.to_bytes().map_err(in_input)?)?;
        files::report(format_args!("; {title}\n{text}"));
        Ok(())
    };
    let mut reports = Vec::new();
    for mut pass in optimizer.split() {
        if !pass.pipeline().is_empty() {
            print(&format!("IR before pass {}", pass.pipeline()), module)?;
        }
        reports.extend(pass.run(module).map_err(in_input)?);
    }
    print("IR after last pass", module)?;
    Ok(reports)
}

fn header_word(bytes: &[u8], index: usize) -> Option<u32> {
    let word = *bytes.as_chunks().0.get(index)?;
    Some(if bytes[0] == 0x07 { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) })
}

impl Call {
    fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut call = Self {
            optimizer: Optimizer::empty(),
            input: None,
            output: None,
            environment: None,
            max_id_bound: u32::MAX,
            reports_time: false,
            prints_all: false,
            answer: None,
        };
        let mut words = VecDeque::from(arguments);
        while let Some(word) = words.pop_front() {
            match word.to_str().and_then(|flag| flag.strip_prefix("-Oconfig=")) {
                Some(path) => {
                    let mut listed = configured_flags(Path::new(path))?;
                    while let Some(word) = listed.pop_front() {
                        call.take(word, &mut listed)?;
                    }
                }
                None => call.take(word, &mut words)?,
            }
        }
        Ok(call)
    }

    /// Takes one word, and from `rest` the value of a flag that was given without `=`.
    fn take(&mut self, word: OsString, rest: &mut VecDeque<OsString>) -> Result<(), WrongCall> {
        let Some(flag) = word.to_str().filter(|flag| flag.starts_with('-') && *flag != "-") else {
            let earlier = self.input.replace(word.into());
            return earlier.map_or(Ok(()), |_| Err(WrongCall::of("more than one input is given")));
        };
        let (name, given) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value.into())));
        let value = || given.or_else(|| rest.pop_front()).ok_or_else(|| WrongCall(format!("{name} needs a value")));
        match name {
            "-h" | "--help" => self.answer = Some(HELP.into()),
            "--version" => {
                self.answer = Some(format!("kernmill {} (standing in for spirv-opt)", env!("CARGO_PKG_VERSION")))
            }
            "-o" => self.output = Some(value()?.into()),
            "-Oconfig" => return Err(WrongCall::of("-Oconfig=FILE needs a file, and may not be used inside one")),
            "--target-env" => self.environment = Some(environment(&value()?.to_string_lossy())?),
            "--max-id-bound" => {
                let bound = value()?.to_string_lossy().parse();
                self.max_id_bound = bound.map_err(|_| WrongCall::of("--max-id-bound needs a 32-bit number"))?;
            }
            _ if flag == "--time-report" => self.reports_time = true,
            _ if flag == "--print-all" => self.prints_all = true,
            "--set-spec-const-default-value" | "--spec" | "--convert-to-sampled-image" => {
                self.optimizer.add_flag(&format!("{name}={}", value()?.display())).map_err(WrongCall::of)?;
            }
            _ => _ = self.optimizer.add_flag(flag).map_err(WrongCall::of)?,
        }
        Ok(())
    }
}

fn environment(name: &str) -> Result<(String, u32), WrongCall> {
    let all = || ENVIRONMENTS.into_iter().flat_map(|(names, minor)| names.split(' ').map(move |known| (known, minor)));
    all().find(|&(known, _)| known == name).map(|(_, minor)| (name.into(), minor)).ok_or_else(|| {
        let known: Vec<&str> = all().map(|(known, _)| known).collect();
        WrongCall(format!("there is no target environment `{name}`; the environments are {}", known.join(", ")))
    })
}

/// Flags apart by white space, with quotes and `#` comments as in a shell.
fn configured_flags(path: &Path) -> Result<VecDeque<OsString>> {
    let bytes = files::read(path)?;
    let text = String::from_utf8_lossy(&bytes).replace(['\r', '\u{feff}'], " ");
    let words = shlex::split(&text).ok_or_else(|| files::fault_in(path, "a quote is not closed"))?;
    Ok(words.into_iter().map(OsString::from).collect())
}
