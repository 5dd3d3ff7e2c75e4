//! Checks of a function that need no analysis. Dominance is checked where the dominator tree lives.

mod structure;
mod types;

pub use structure::{verify_structure, verify_structure_with};
pub use types::{verify_types, verify_types_with};

use crate::{Block, Inst};

/// Why a function is not valid, and where. A format turns the place into a line or a word offset.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub site: Site,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Function,
    Block(Block),
    Inst(Inst),
}

impl Fault {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self { site: Site::Function, message: message.into() }
    }

    #[cold]
    pub fn at(inst: Inst, message: impl Into<String>) -> Self {
        Self { site: Site::Inst(inst), message: message.into() }
    }

    #[cold]
    pub fn in_block(block: Block, message: impl Into<String>) -> Self {
        Self { site: Site::Block(block), message: message.into() }
    }
}
