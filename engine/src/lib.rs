//! The IR that kernmill's passes work on. `docs/architecture.md` gives the reasons for its shape.
//!
//! A [`Module`] is plain data: a [`Pool`] of all that is interned, and a [`Function`] for each body. Inside a function,
//! blocks and instructions are dense ids, and each of their components is a column indexed by that id.

mod effects;
mod entity;
mod function;
mod int;
mod meter;
mod module;
mod op;
mod pool;
pub mod spirv;
mod spread;
mod target;
mod value;
mod verify;
mod work;

pub use effects::*;
pub use entity::*;
pub use function::*;
pub use int::*;
pub use meter::*;
pub use module::*;
pub use op::*;
pub use pool::*;
pub use spread::*;
pub use target::*;
pub use value::*;
pub use verify::*;
pub use work::*;
