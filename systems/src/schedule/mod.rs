//! Passes, their options, pipelines of them, and the running of a pipeline.
//!
//! Each module uses only those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `options`, `job`, `components` | What a pass is given: its options, its meter and counters, a function's analyses |
//! | `pass` | What a pass is, and a step: a pass with its options |
//! | `crash` | Turning a fault of kernmill's into an error that names the function |
//! | `params` | The parameters of a pass's system |
//! | `table`, `pipeline` | All the passes, the order of `-O`, and pipelines as text |
//! | `checks` | Verifying before, between and after passes |
//! | `worker`, `tiling`, `optimizer` | Worlds, one large function in tiles, and stages and batches |
//! | `specializer` | Variants of one module, and the passes that follow up on each |

mod checks;
mod components;
mod crash;
mod job;
mod optimizer;
mod options;
mod params;
mod pass;
mod pipeline;
mod specializer;
mod table;
mod tiling;
mod worker;

pub use components::{Analyses, CustomAnalyses, Repetition, Uses};
pub use crash::{Failure, blaming, catching};
pub use job::{Job, Settings};
pub use optimizer::Optimizer;
pub use options::{OptionKind, OptionSpec, Options, ParseError};
pub use params::{Functions, Simplify, WholeModule};
pub use pass::{CustomPass, Pass, Scope, Step, system};
pub use pipeline::Pipeline;
pub use specializer::{Specializer, VariantError};
pub use table::PASSES;
pub use worker::PassStats;
