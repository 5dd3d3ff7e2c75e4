//! What passes do to code. Passes import this, and never one another.

mod convert;
mod escapes;
pub(crate) mod idle_loops;
pub(crate) mod loop_closing;
pub(crate) mod preheaders;
pub(crate) mod promote;
pub(crate) mod records;
pub mod ssa;
pub(crate) mod switches;
pub mod unreachable;
pub(crate) mod unused_globals;
mod views;

pub(crate) use escapes::Escapes;
pub(crate) use views::{add_view, repair_types};
