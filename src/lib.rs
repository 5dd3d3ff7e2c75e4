//! A fast, data-parallel optimizer for SPIR-V and LLVM IR.
//!
//! ```
//! let text = "define i32 @f(i32 %x) {\n %same = add i32 %x, 0\n ret i32 %same\n}";
//! let optimized = kernmill::optimize_llvm(text)?;
//! assert!(optimized.contains("ret i32 %x"));
//! # Ok::<(), kernmill::Error>(())
//! ```
//!
//! [`optimize_spirv`] does the same for words. For more control, parse a [`Module`] and run an [`Optimizer`] on it.
//! A [`Specializer`] makes many variants of one shader. To query analyses, build a function or write a pass, see [`ir`].
//!
//! The library has no global state and chooses no allocator. Large jobs go to the caller's rayon pool unless
//! [`Threading`] says otherwise. Without the default feature `cli` it leaves out the command's dependencies.

#![warn(missing_docs)]

mod error;
mod flags;
pub mod ir;
mod module;
mod optimizer;
mod specialization;
mod specializer;
mod stages;

pub use error::{Error, ErrorKind};
pub use module::{Format, Module, Threading};
pub use optimizer::{Optimizer, PassReport};
pub use specialization::{SpecConstant, SpecValue};
pub use specializer::Specializer;
pub use stages::LiveInputs;

/// Runs the passes of `-O` on a SPIR-V module.
pub fn optimize_spirv(words: &[u32]) -> Result<Vec<u32>, Error> {
    let mut module = Module::from_words(words)?;
    Optimizer::new().run(&mut module)?;
    module.to_words()
}

/// Runs the passes of `-O` on textual LLVM IR.
pub fn optimize_llvm(text: &str) -> Result<String, Error> {
    let mut module = Module::parse(text)?;
    Optimizer::new().run(&mut module)?;
    module.to_text()
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
