//! kernmill's analyses and passes, each a Bevy system, and the optimizer that schedules them.
//!
//! Between passes every function is settled and valid, and has no unreachable block but the stubs that
//! `edit::unreachable` leaves. A pass may rely on that, and must restore it.

pub mod analysis;
mod context;
mod custom;
pub mod edit;
mod optimizer;
mod options;
mod pipeline;
pub mod simplify;
mod stage;
mod table;
pub mod transform;
mod verify;

pub use context::{Functions, Job, PassStats, Uses, WholeModule};
pub use custom::{CustomAnalyses, CustomPass};
pub use optimizer::{Failure, Optimizer, Settings};
pub use options::{OptionKind, OptionSpec, Options, ParseError};
pub use pipeline::{Pass, Pipeline, Scope, Step, system};
pub use table::PASSES;
pub use verify::verify_input;
