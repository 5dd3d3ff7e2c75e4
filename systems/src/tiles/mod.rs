//! Tiles: a large function as many small ones, which the function passes take in parallel.
//!
//! A tile is a stretch of code with one way in and one way on. It is an ordinary `Function`: what comes in are its
//! parameters, and what goes on are the operands of its exit. In the skeleton that remains, a placeholder stands for it,
//! and looks like a call of which nothing is known. So no pass needs to know of tiles.
//!
//! | Module | Job |
//! |---|---|
//! | `order` | Numbering the code in a row, so that a tile is a range |
//! | `cases` | Giving a group of a switch's cases one way in and one way on, and undoing that |
//! | `cuts` | Choosing the ranges |
//! | `survey`, `plan` | What crosses each cut, and where each variable lives |
//! | `build` | Copying out the tiles and the skeleton |
//! | `seams` | Placeholders and exits, and passing constants and unused values between them |
//! | `cycles` | Telling whether dead code may hide in a loop around tiles |
//! | `join` | Putting the tiles back |
//!
//! `schedule::tiling` drives these steps.

mod build;
mod cases;
mod cuts;
mod cycles;
mod join;
mod order;
mod plan;
mod seams;
mod survey;

pub(crate) use build::cut;
pub(crate) use cases::ungroup_cases;
pub(crate) use cycles::may_have_dead_cycles;
pub(crate) use join::join;
pub(crate) use plan::Plan;
pub(crate) use seams::{exchange, verify_seams};
pub(crate) use survey::may_split_variables;

use crate::{Analyses, Functions, OptionSpec, Pass, Scope, system};
use kernmill_engine::Function;

/// About the instructions in a tile. So many fit the second-level cache with their analyses.
pub(crate) const SIZE: OptionSpec = OptionSpec::number("size", 16_384);

/// The scheduler does its work, around the passes that follow.
pub const PASS: Pass = Pass {
    name: "tile",
    summary: "Cut each large function into tiles, which the passes that follow take in parallel",
    options: &[SIZE],
    scope: Scope::Function,
    system: || system(|_: Functions| {}),
};

/// A tile or a skeleton.
pub(crate) struct Piece {
    pub function: Box<Function>,
    pub analyses: Analyses,
    /// Whether passes may find something that they did not see yet.
    pub is_dirty: bool,
    /// Whether it may run more than once in a call.
    is_in_cycle: bool,
}

impl Piece {
    pub fn new(mut function: Function) -> Self {
        function.admit();
        Self { function: Box::new(function), analyses: Analyses::default(), is_dirty: true, is_in_cycle: false }
    }
}

/// A function in pieces.
pub(crate) struct Tiling {
    pub skeleton: Piece,
    /// By the number that their placeholders give. A tile that nothing reaches any more is gone.
    pub tiles: Vec<Option<Piece>>,
    /// Constants and types below these bounds have the same id in the pools of all pieces.
    common: seams::Common,
}
