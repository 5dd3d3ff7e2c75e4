//! kernmill's analyses and passes, each a Bevy system, and the optimizer that schedules them.
//!
//! | Layer | Holds |
//! |---|---|
//! | `facts` | What is known of a value or an instruction, each rule once |
//! | `analysis` | What is known of a whole function |
//! | `simplify` | The existing value that an operation equals |
//! | `edit` | What several passes do to code |
//! | `transform` | The passes. None imports another |
//! | `schedule` | Pipelines, and running them |
//!
//! Between passes every function is settled and valid, and has no unreachable block but the stubs that pruning
//! leaves. A pass may rely on that, and must restore it.

pub mod analysis;
pub mod edit;
pub mod facts;
mod schedule;
pub mod simplify;
mod tiles;
pub mod transform;
mod verify;

pub use schedule::*;
pub use verify::verify_input;
