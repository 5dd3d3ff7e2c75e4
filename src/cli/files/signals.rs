//! Holds back the signals that end the process while a temporary file exists. It starts no thread.

use signal_hook::consts::signal::*;
use signal_hook::{flag, low_level};
use std::ffi::c_int;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

#[cfg(unix)]
const SIGNALS: &[c_int] = &[SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGXFSZ];
#[cfg(not(unix))]
const SIGNALS: &[c_int] = &[SIGINT, SIGTERM];

#[derive(Default)]
struct State {
    deferrals: Mutex<usize>,
    /// Whether there is no deferral, so that a signal takes effect at once.
    is_idle: Arc<AtomicBool>,
    /// The signal that has come, or zero.
    pending: Arc<AtomicUsize>,
}

static STATE: LazyLock<State> = LazyLock::new(|| {
    let state = State::default();
    for &signal in SIGNALS.iter().filter(|&&signal| !is_ignored(signal)) {
        flag::register_usize(signal, state.pending.clone(), signal as usize).expect("it can be caught");
        flag::register_conditional_default(signal, state.is_idle.clone()).expect("it has a known default");
    }
    state
});

/// A signal that the caller ignores, as `nohup` does, stays ignored.
#[cfg(unix)]
#[expect(unsafe_code, reason = "only the C library can tell")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: All zeros are a valid `sigaction`. With a null action, the call only writes the current one to `old`.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old) == 0 && old.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}

/// While any exists, a signal is only noted. It takes effect when the last is dropped.
pub struct Deferral(&'static State);

impl Deferral {
    pub fn begin() -> io::Result<Self> {
        let deferral = Self(&STATE);
        let mut deferrals = STATE.deferrals.lock().unwrap_or_else(PoisonError::into_inner);
        *deferrals += 1;
        STATE.is_idle.store(false, SeqCst);
        drop(deferrals);
        deferral.check()?;
        Ok(deferral)
    }

    /// Fails if a signal has come. The kind is not `Interrupted`, after which writers try again.
    pub fn check(&self) -> io::Result<()> {
        if self.0.pending.load(SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        let mut deferrals = self.0.deferrals.lock().unwrap_or_else(PoisonError::into_inner);
        *deferrals -= 1;
        if *deferrals > 0 {
            return;
        }
        self.0.is_idle.store(true, SeqCst);
        if let signal @ 1.. = self.0.pending.load(SeqCst) {
            _ = low_level::emulate_default_handler(signal as c_int);
        }
    }
}
