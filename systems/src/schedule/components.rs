//! The components of a function's entity.

use crate::analysis::memory::MemorySsa;
use crate::analysis::{Cached, Dominators, Liveness, Loops, PostDominators, Pressure, Resources, Uniformity};
use crate::simplify::Memo;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{IterQueryData, QueryData};
use kernmill_engine::{Fault, Function, Revision};
use smallvec::SmallVec;
use std::any::Any;
use std::sync::Arc;

macro_rules! analyses {
    (cached: { $($name:ident: $analysis:ty,)+ } others: { $($other:ident: $component:ty,)+ }) => {
        /// All that is kept of a function from one pass to the next.
        #[derive(Bundle, Default)]
        pub struct Analyses {
            $(pub $name: Cached<$analysis>,)+
            $(pub $other: $component,)+
        }

        $(impl Listed for Cached<$analysis> {})+
        $(impl Listed for $component {})+

        impl Analyses {
            /// Compares each analysis that counts as fresh with a new one.
            pub(super) fn audit(&self, function: &Function) -> Result<(), Fault> {
                $(self.$name.audit(function)?;)+
                Ok(())
            }
        }

        /// The cached analyses of an entity.
        #[derive(QueryData)]
        pub(super) struct Caches {
            $($name: &'static Cached<$analysis>,)+
        }

        impl CachesItem<'_, '_> {
            pub fn audit(&self, function: &Function) -> Result<(), Fault> {
                $(self.$name.audit(function)?;)+
                Ok(())
            }
        }
    };
}

// The one list of analyses. A pass that asks for any other does not compile.
analyses! {
    cached: {
        dominators: Dominators,
        post_dominators: PostDominators,
        loops: Loops,
        memory: MemorySsa,
        uniformity: Uniformity,
        liveness: Liveness,
        pressure: Pressure,
        resources: Resources,
    }
    others: {
        memo: Memo,
        custom: CustomAnalyses,
        repetition: Repetition,
    }
}

/// A component that every function has.
pub trait Listed: Component<Mutability = bevy_ecs::component::Mutable> {}

/// In a system's signature: the pass reads this analysis, and builds or updates it as needed.
pub type Uses<A> = &'static mut Cached<A>;

/// What a function pass may ask for: nothing, one listed component, or a tuple of them.
pub trait Inputs: IterQueryData + 'static {}

impl Inputs for () {}
impl<C: Listed> Inputs for &'static C {}
impl<C: Listed> Inputs for &'static mut C {}
impl<A: Inputs, B: Inputs> Inputs for (A, B) {}
impl<A: Inputs, B: Inputs, C: Inputs> Inputs for (A, B, C) {}
impl<A: Inputs, B: Inputs, C: Inputs, D: Inputs> Inputs for (A, B, C, D) {}

/// A function's columns. They are boxed, since they move from one world to another between stages.
#[derive(Component)]
pub(super) struct Body {
    pub function: Box<Function>,
    /// Its index in the module as that was given.
    pub index: usize,
    /// The revision that it came with.
    pub given: Revision,
}

/// A function with its analyses, as it goes from stage to stage.
#[derive(Bundle)]
pub(super) struct Unit {
    pub body: Body,
    pub analyses: Analyses,
}

/// The steps that found nothing to do in the function as it is now, each as the first of its equals in the pipeline.
#[derive(Component, Default)]
pub(super) struct IdleSteps {
    at: Revision,
    steps: SmallVec<[u32; 4]>,
}

impl IdleSteps {
    pub fn contains(&self, step: u32, revision: Revision) -> bool {
        self.at == revision && self.steps.contains(&step)
    }

    pub fn insert(&mut self, step: u32, revision: Revision) {
        if self.at != revision {
            *self = Self { at: revision, steps: SmallVec::new() };
        }
        self.steps.push(step);
    }
}

/// How a pass asks that the function go through the passes of its stage once more.
#[derive(Component, Default)]
pub struct Repetition {
    pub(super) is_wanted: bool,
    progress: Option<[usize; 2]>,
}

impl Repetition {
    /// Asks for another round, unless the last one left these measures as they were.
    pub fn ask_if_changed(&mut self, progress: [usize; 2]) {
        self.is_wanted = self.progress.replace(progress) != Some(progress);
    }
}

/// A function's custom analyses, one per type, each with the revision that it describes.
#[derive(Component, Default)]
pub struct CustomAnalyses(Vec<(Revision, Arc<dyn Any + Send + Sync>)>);

impl CustomAnalyses {
    pub fn fresh<A: Any + Send + Sync>(&self, function: &Function, reads_insts: bool) -> Option<Arc<A>> {
        let (then, analysis) = self.0.iter().find(|(_, analysis)| analysis.is::<A>())?;
        function.revision().is_unchanged_since(*then, reads_insts).then(|| analysis.clone().downcast().ok())?
    }

    pub fn keep<A: Any + Send + Sync>(&mut self, function: &Function, analysis: Arc<A>) {
        self.0.retain(|(_, other)| !other.is::<A>());
        self.0.push((function.revision(), analysis));
    }
}
