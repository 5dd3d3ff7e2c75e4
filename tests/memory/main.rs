//! Alias analysis, MemorySSA, and the passes on them.

mod alias;
mod passes;
mod programs;
mod updater;
mod walker;
