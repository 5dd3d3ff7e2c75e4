//! The `--threads` option.

use anyhow::{Context, Result};
use kernmill::Threading;
use kernmill_engine::Tuning;
use std::num::NonZeroU16;

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Threads {
    /// Threads to use; the output is the same for any number [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
}

impl Threads {
    /// Below this many bytes of input, starting a thread costs more than it saves.
    const WORTHWHILE: usize = 128 << 10;

    /// Starts the global pool if the input is large enough. Call it once.
    pub fn start(self, input_bytes: usize) -> Result<Threading> {
        let count = self.threads.map_or(0, |count| count.get().into());
        if count == 1 || input_bytes < Self::WORTHWHILE {
            return Ok(Threading::Caller);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread();
        pool.build_global().context("cannot start threads")?;
        Ok(Threading::Pool)
    }

    /// As `start`, for work on the inner crates.
    pub fn start_tuned(self, input_bytes: usize) -> Result<Tuning> {
        Ok(Tuning { parallel: self.start(input_bytes)? == Threading::Pool, ..Tuning::default() })
    }
}
