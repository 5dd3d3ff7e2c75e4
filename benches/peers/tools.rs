//! How each optimizer is called and timed.

use crate::command::{Usage, kernmill, measure, output_of};
use anyhow::{Context, Result};
use kernmill_scenes::Dialect;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// The passes of LLVM that do what `-O` does.
const OPT_PASSES: &str = "-passes=always-inline,globaldce,function(sroa,simplifycfg,instsimplify,newgvn,loop-mssa(licm),dse,adce,simplifycfg)";
/// The second flag stops the verifier that would otherwise run on loading a module with debug information.
const OPT_UNVERIFIED: [&str; 2] = ["-disable-verify", "-disable-auto-upgrade-debug-info"];

pub const LEAST_RUNS: usize = 3;
pub const MOST_RUNS: usize = 21;
/// Past the least, no further run starts once the runs of a tool on an input have taken this long.
pub const ENOUGH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Kernmill,
    Opt,
    OptOnBitcode,
    SpirvOpt,
}

impl Tool {
    /// kernmill comes first.
    pub fn of(dialect: Dialect) -> &'static [Self] {
        match dialect {
            Dialect::Llvm => &[Self::Kernmill, Self::Opt, Self::OptOnBitcode],
            Dialect::Spirv => &[Self::Kernmill, Self::SpirvOpt],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kernmill => "kernmill",
            Self::Opt => "opt",
            Self::OptOnBitcode => "opt on bitcode",
            Self::SpirvOpt => "spirv-opt",
        }
    }

    fn program(self) -> Command {
        match self {
            Self::Kernmill => kernmill(),
            Self::Opt | Self::OptOnBitcode => Command::new("opt"),
            Self::SpirvOpt => Command::new("spirv-opt"),
        }
    }

    pub fn flags(self) -> Vec<&'static str> {
        match self {
            Self::Kernmill => vec!["opt", "-O"],
            Self::Opt => [&["-S"], &Self::OptOnBitcode.flags()[..]].concat(),
            Self::OptOnBitcode => [&OPT_UNVERIFIED[..], &[OPT_PASSES]].concat(),
            Self::SpirvOpt => vec!["-O", "--skip-validation"],
        }
    }

    pub fn version(self) -> Result<String> {
        let text = output_of(self.program().arg("--version"))?;
        let line = text.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()));
        Ok(line.with_context(|| format!("{} does not tell its version", self.name()))?.trim().into())
    }
}

#[derive(Clone, Copy)]
pub enum Outcome {
    /// The median run. The spread is the range of the middle half of all runs, as a share of that.
    Finished {
        usage: Usage,
        spread: f64,
        instructions_left: usize,
    },
    StoppedAfter(Duration),
    Failed,
    Skipped,
}

impl Outcome {
    /// Wall time, or a lower bound on it.
    pub fn seconds(self) -> Option<f64> {
        match self {
            Self::Finished { usage: Usage { wall, .. }, .. } | Self::StoppedAfter(wall) => Some(wall.as_secs_f64()),
            Self::Failed | Self::Skipped => None,
        }
    }

    pub fn is_lower_bound(self) -> bool {
        matches!(self, Self::StoppedAfter(_))
    }
}

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    /// For outputs and conversions.
    pub folder: &'a Path,
    pub timeout: Duration,
}

impl Runner<'_> {
    pub fn run(self, tool: Tool, input: &Path) -> Outcome {
        self.try_run(tool, input).inspect_err(|error| eprintln!("{error:#}")).unwrap_or(Outcome::Failed)
    }

    fn try_run(self, tool: Tool, input: &Path) -> Result<Outcome> {
        let (converted, output) = (self.folder.join("converted"), self.folder.join("output"));
        let convert = |from: &Path, flags: &[&str]| {
            output_of(tool.program().args(OPT_UNVERIFIED).args(flags).arg(from).arg("-o").arg(&converted))
                .map(|_| converted.as_path())
        };
        let input = if tool == Tool::OptOnBitcode { convert(input, &[])? } else { input };
        let mut command = tool.program();
        command.args(tool.flags()).arg(input).arg("-o").arg(&output);
        let mut runs: Vec<Usage> = Vec::new();
        let has_time = |runs: &[Usage]| runs.iter().map(|usage| usage.wall).sum::<Duration>() < ENOUGH;
        while runs.len() < LEAST_RUNS || (runs.len() < MOST_RUNS && has_time(&runs)) {
            let Some(usage) = measure(&mut command, self.timeout)? else {
                return Ok(Outcome::StoppedAfter(self.timeout));
            };
            runs.push(usage);
        }
        runs.sort_by_key(|usage| usage.wall);
        let [low, usage, high] = [1, 2, 3].map(|quarter| runs[runs.len() * quarter / 4]);
        let spread = (high.wall - low.wall).div_duration_f64(usage.wall);
        let output = if tool == Tool::OptOnBitcode { convert(&output, &["-S"])? } else { &output };
        Ok(Outcome::Finished { usage, spread, instructions_left: count_instructions(output)? })
    }
}

/// Those in function bodies. Another process reads the file, so that this one stays small.
pub fn count_instructions(path: &Path) -> Result<usize> {
    let mut command = kernmill();
    command.args(["opt", "--passes=", "--stats", "-o", "-"]).arg(path).stdout(std::process::Stdio::null());
    let stats = output_of(&mut command)?;
    let count = stats.lines().find_map(|line| line.strip_prefix("read ")?.split_whitespace().nth(1)?.parse().ok());
    count.with_context(|| format!("these statistics have no count of instructions:\n{stats}"))
}
