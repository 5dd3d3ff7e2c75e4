//! Textual LLVM IR. `docs/llvm.md` tells what is kept, what is dropped, and the limits.
//!
//! Function bodies always go through the IR. Everything else stays text: the reader notes where each top-level item
//! lies and parses only what passes ask about, and the writer copies the items that are still wanted.

mod intrinsics;
mod keywords;
mod lexer;
mod metadata;
mod names;
mod read;
mod sources;
mod syntax;
mod template;
mod window;
mod write;

pub use read::locate;
pub(crate) use read::read;
pub(crate) use sources::source_line;
pub(crate) use write::{list, write};
