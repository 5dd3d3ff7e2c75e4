//! A fast, data-parallel optimizer for SPIR-V and LLVM IR.

#![warn(missing_docs)]

mod error;
mod module;
mod optimizer;

pub use error::{Error, ErrorKind};
pub use module::{Format, Module, Threading};
pub use optimizer::{Optimizer, PassReport};
