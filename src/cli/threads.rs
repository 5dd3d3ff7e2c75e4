//! The `--threads` option.

use anyhow::{Context, Result};
use kernmill::Threading;
use kernmill_engine::Tuning;
use std::num::NonZeroUsize;

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Threads {
    /// The most threads to use; the output is the same for any number [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    /// Below this many bytes of input, starting a thread costs more than it saves.
    const WORTHWHILE: usize = 128 << 10;

    /// Beyond this many, there is at most one thread for each core. Idle workers search each other's queues, so that
    /// thousands of them leave no time for the work.
    const ALWAYS_ALLOWED: usize = 64;

    /// Starts the global pool if the input is large enough. Call it once.
    pub fn start(self, input_bytes: usize) -> Result<Threading> {
        if input_bytes >= Self::WORTHWHILE {
            crate::allocator::prepare_for_long_run();
        }
        let mut count = self.threads.map_or(0, NonZeroUsize::get);
        if count == 1 || input_bytes < Self::WORTHWHILE {
            return Ok(Threading::Caller);
        }
        if count > Self::ALWAYS_ALLOWED {
            let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
            count = count.min(cores.max(Self::ALWAYS_ALLOWED));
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
