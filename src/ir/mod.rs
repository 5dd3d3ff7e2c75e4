//! Looking at functions, building them and changing them.
//!
//! A [`Function`] is a read-only view with every analysis, and an [`Editor`] adds edits to it. Both formats look the
//! same here. [`Block`], [`Inst`] and [`Value`] are small ids that hold for one view; a method that is given an id of
//! another function may panic, as indexing does.
//!
//! ```
//! use kernmill::ir::{BinaryOp, Predicate, Type};
//! use kernmill::{Module, Optimizer};
//!
//! // Builds `max(x + 1, 10)` with a variable, and leaves it to the passes to make that SSA.
//! let int = Type::Int(32);
//! let mut module = Module::build("at_least_ten", &[int], int, |f| {
//!     let (entry, raise, done) = (f.entry(), f.add_block(), f.add_block());
//!     let (x, one, ten, result) = (f.parameter(0), f.int(int, 1), f.int(int, 10), f.variable(int));
//!     let next = f.binary(entry, BinaryOp::Add, x, one);
//!     f.store(entry, result, next);
//!     let is_low = f.compare(entry, Predicate::Slt, next, ten);
//!     f.branch(entry, is_low, raise, done);
//!     f.store(raise, result, ten);
//!     f.jump(raise, done);
//!     let value = f.load(done, int, result);
//!     f.ret(done, Some(value.into()));
//! })?;
//!
//! let f = module.function("at_least_ten")?;
//! assert!(f.blocks().all(|block| f.dominates(f.entry(), block)));
//! drop(f);
//! Optimizer::new().run(&mut module)?;
//! assert!(module.to_text()?.contains("select"));
//! # Ok::<(), kernmill::Error>(())
//! ```

mod analyses;
mod custom;
mod directory;
mod editor;
mod entry;
mod function;
mod interface;
mod kinds;
mod lanes;
mod memory;
mod opcodes;
mod ssa;

pub use analyses::Evolution;
pub use custom::{Analysis, Column, Key};
pub(crate) use directory::Directory;
pub use editor::{Editor, Place};
pub use function::Function;
pub use interface::{EntryPoint, Resource, ResourceKind};
pub use kinds::{Block, Inst, Type, Value};
pub use lanes::Words;
pub use memory::{Access, Memory};
pub use opcodes::{BinaryOp, CastOp, Opcode, Predicate, UnaryOp};
pub use ssa::SsaUpdater;
