//! Seeded programs to optimize, and the interpreter that tells whether they still do the same.
//!
//! Every program has a function `kernel` that works on a buffer of 256 words: its one parameter in LLVM IR, and the
//! storage buffer at set 0, binding 0 in SPIR-V.

mod builder;
mod catalog;
pub mod interpreter;
mod random;
#[cfg(test)]
mod tests;

pub use catalog::{MAX_SCENE_INSTRUCTIONS, SCENES, Scene, TooLarge, scene};
pub use interpreter::{Call, Observer, Outcome, Stop, Val};
pub use random::{random_cfg_program, random_graph, random_program};

use kernmill_engine::Target;

/// The format that a generated module is fit to be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Llvm,
    Spirv,
}

impl Dialect {
    pub const ALL: [Self; 2] = [Self::Llvm, Self::Spirv];

    pub fn target(self) -> Target {
        match self {
            Self::Llvm => Target::default(),
            Self::Spirv => Target::shader(),
        }
    }
}
