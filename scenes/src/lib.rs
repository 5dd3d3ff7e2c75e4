//! Seeded programs to optimize, and the interpreter that tells whether they still do the same.

pub mod interpreter;

pub use interpreter::{Call, Observer, Outcome, Stop, Val};
