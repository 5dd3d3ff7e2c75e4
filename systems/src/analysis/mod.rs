//! Analyses, each a component of its function that is rebuilt on demand when what it was built from has changed.

pub mod alias;
mod constructs;
mod dominators;
mod frontiers;
mod levels;
mod liveness;
mod loops;
pub mod memory;
mod post_dominators;
mod pressure;
mod resources;
pub mod scev;
mod tree;
mod uniformity;

pub use constructs::{Constructs, MAX_CONSTRUCT_DEPTH, Region, RegionData, RegionKind, verify_constructs};
pub use dominators::{Dominators, Flow};
pub(crate) use dominators::{Node, Solver};
pub use frontiers::Frontiers;
pub use levels::LoopLevels;
pub use liveness::Liveness;
pub use loops::{Exit, Loop, Loops, UseAfterLoop};
pub use post_dominators::PostDominators;
pub use pressure::{Pressure, Words};
pub use resources::{EntryPoint, ModuleResources, Resource, ResourceKind, Resources, Root, Usage, entry_points};
pub use tree::Tree;
pub use uniformity::{Caution, Uniformity, divergent_control};

use bevy_ecs::prelude::*;
use kernmill_engine::{Fault, Function, Revision};

pub trait Analysis: Send + Sync + 'static {
    const NAME: &str;
    /// Whether it depends on instructions too, or only on the CFG.
    const READS_INSTS: bool;

    /// Whether it says what one built now would. Only `--verify-each` asks.
    fn is_accurate(&self, function: &Function) -> bool;
}

/// An analysis with the revision of the function that it describes.
#[derive(Component, Debug)]
pub struct Cached<A: Analysis>(Option<Box<(Revision, A)>>);

impl<A: Analysis> Default for Cached<A> {
    fn default() -> Self {
        Self(None)
    }
}

impl<A: Analysis> Cached<A> {
    pub fn fresh(&self, function: &Function) -> Option<&A> {
        let (then, analysis) = &**self.0.as_ref()?;
        function.revision().is_unchanged_since(*then, A::READS_INSTS).then_some(analysis)
    }

    /// The result does not borrow the function, so a pass may keep reading it while it edits.
    pub fn get_or_build(&mut self, function: &Function, build: impl FnOnce() -> A) -> &mut A {
        if self.fresh(function).is_none() {
            self.0 = None;
        }
        &mut self.0.get_or_insert_with(|| Box::new((function.revision(), build()))).1
    }

    /// Declares that the analysis was kept up to date through all edits since `get_or_build`.
    pub fn restamp(&mut self, function: &Function) {
        if let Some(built) = &mut self.0 {
            built.0 = function.revision();
        }
    }

    /// Frees it.
    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub(crate) fn audit(&self, function: &Function) -> Result<(), Fault> {
        match self.fresh(function) {
            Some(analysis) if !analysis.is_accurate(function) => {
                Err(Fault::new(format!("the {} is marked fresh but is out of date", A::NAME)))
            }
            _ => Ok(()),
        }
    }
}
