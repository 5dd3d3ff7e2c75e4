//! The threads of one call. None outlasts it, so a host may fork or exit at any time between calls, and calls on
//! different threads never wait for each other.

use kernmill::{Error, Threading};
use std::num::NonZeroUsize;

/// With less of the input than this for each thread, starting one costs more than it saves.
const BYTES_PER_THREAD: usize = 64 << 10;

/// Does a job on a module of that many bytes, and tells it whether it has a pool.
pub(crate) fn run<R: Send>(
    allowed: Threading,
    bytes: usize,
    mut job: impl FnMut(Threading) -> Result<R, Error> + Send,
) -> Result<R, Error> {
    let mut count = bytes / BYTES_PER_THREAD;
    if count > 1 {
        count = count.min(std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
    }
    if count < 2 || allowed == Threading::Caller {
        return job(Threading::Caller);
    }
    let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
    match builder.build_scoped(|thread| thread.run(), |pool| pool.install(|| job(Threading::Pool))) {
        Ok(result) => result,
        // The process may start no more threads, and the result is the same without them.
        Err(_) => job(Threading::Caller),
    }
}
