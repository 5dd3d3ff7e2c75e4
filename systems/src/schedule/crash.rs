//! How a run fails. A fault of kernmill's own, a panic too, becomes an error that says whose it is.

use kernmill_engine::{Fault, Function, Location};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The function with that index was not valid to begin with, and is unchanged.
    #[error("{fault}")]
    Input { function: usize, fault: Fault },
    /// A pass refused the module.
    #[error("{pass}: {message}")]
    Pass { pass: &'static str, message: String, location: Option<Location> },
    /// kernmill panicked, or broke the module.
    #[error("{0}")]
    Internal(String),
}

impl Failure {
    pub(super) fn internal(pass: Option<&str>, function: Option<&str>, cause: &str) -> Self {
        let mut message = String::from("internal error");
        if let Some(pass) = pass {
            message += &format!(" of `{pass}`");
        }
        if let Some(function) = function {
            message += &format!(" in function `{}`", function.escape_debug());
        }
        message += &format!(": {cause}\nThis is a fault in kernmill, not in the input.");
        Self::Internal(message + " `--verify-each` stops at the first pass that leaves the module broken.")
    }
}

/// A panic on its way out of the work on one function.
struct Blamed {
    function: String,
    panic: Box<dyn Any + Send>,
}

/// Does work on a function, so that the error for a panic in it names the function.
pub fn blaming<R>(function: &mut Function, work: impl FnOnce(&mut Function) -> R) -> R {
    match catch_unwind(AssertUnwindSafe(|| work(function))) {
        Ok(result) => result,
        Err(panic) if panic.is::<Blamed>() => resume_unwind(panic),
        Err(panic) => resume_unwind(Box::new(Blamed { function: function.name().into_owned(), panic })),
    }
}

/// Turns a panic into a failure. Whatever the work was changing is then only fit to be dropped.
pub fn catching<R>(pass: Option<&str>, work: impl FnOnce() -> R) -> Result<R, Failure> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let (function, panic) = match panic.downcast::<Blamed>() {
            Ok(blamed) => (Some(blamed.function), blamed.panic),
            Err(panic) => (None, panic),
        };
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Failure::internal(pass, function.as_deref(), text.unwrap_or("a panic"))
    })
}
