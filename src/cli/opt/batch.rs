//! Many files at once.

use super::{Arguments, optimize_file};
use crate::{WrongCall, files};
use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use kernmill::{Optimizer, Threading};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// A file that fails is reported and does not stop the others.
pub(super) fn run(arguments: &Arguments, folder: &Path, optimizer: &Optimizer) -> Result<()> {
    let jobs = pair_with_outputs(&arguments.inputs, folder)?;
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let threading = arguments.threads.start(usize::MAX)?;
    // It draws only on a terminal.
    let progress = ProgressBar::new(jobs.len() as u64);
    let has_failed = |optimizer: &mut Optimizer, (input, output): &(&Path, PathBuf)| {
        let outcome = optimize_file(input, output, optimizer, |_| Ok(threading));
        match &outcome {
            Ok(done) if arguments.stats => {
                progress.suspend(|| files::report(format_args!("{}\n{}", input.display(), done.stats())))
            }
            Ok(_) => {}
            Err(error) => progress.suspend(|| files::report(format_args!("kernmill: {error:#}"))),
        }
        progress.inc(1);
        usize::from(outcome.is_err())
    };
    let failures: usize = if threading == Threading::Pool {
        jobs.par_iter().map_init(|| optimizer.clone(), has_failed).sum()
    } else {
        let mut optimizer = optimizer.clone();
        jobs.iter().map(|job| has_failed(&mut optimizer, job)).sum()
    };
    progress.finish_and_clear();
    if failures > 0 {
        bail!("{failures} of {} files failed", jobs.len());
    }
    Ok(())
}

fn pair_with_outputs<'a>(inputs: &'a [PathBuf], folder: &Path) -> Result<Vec<(&'a Path, PathBuf)>, WrongCall> {
    let mut owners = HashMap::new();
    let pair = |input: &'a PathBuf| {
        let name = input.file_name().filter(|&name| name != "-");
        let name =
            name.ok_or_else(|| WrongCall(format!("--out-dir needs files with names, not {}", input.display())))?;
        match owners.insert(name, input) {
            Some(other) => {
                Err(WrongCall(format!("{} and {} would be written to the same file", other.display(), input.display())))
            }
            None => Ok((input.as_path(), folder.join(name))),
        }
    };
    inputs.iter().map(pair).collect()
}
