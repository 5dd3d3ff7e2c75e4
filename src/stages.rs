//! Linking the stages of a graphics pipeline.

use crate::{Error, ErrorKind, Module};
use kernmill_systems::analysis::Cached;
use kernmill_systems::transform::toolchain::stages::{self, Live};
use kernmill_systems::verify_input;
use std::collections::BTreeSet;

/// What a shader reads of the stage before it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveInputs {
    /// The locations of which some component is read.
    pub locations: BTreeSet<u32>,
    /// Those of `PointSize`, `ClipDistance` and `CullDistance` that are read, by their numbers in SPIR-V. Every other
    /// built-in counts as read.
    pub built_ins: BTreeSet<u32>,
}

impl Module {
    /// The inputs that a tessellation, geometry or fragment shader reads. Optimize it first, since any read counts.
    ///
    /// ```
    /// use kernmill::{Error, Module, Optimizer};
    ///
    /// fn link(vertex: &mut Module, fragment: &Module) -> Result<(), Error> {
    ///     vertex.remove_dead_output_stores(&fragment.live_inputs()?)?;
    ///     Optimizer::new().run(vertex).map(drop)
    /// }
    /// ```
    pub fn live_inputs(&self) -> Result<LiveInputs, Error> {
        self.verify_functions()?;
        let Live { locations, built_ins } = Error::catching(|| stages::live_inputs(&self.ir).map_err(wrong_stage))?;
        Ok(LiveInputs { locations, built_ins })
    }

    /// Removes the stores of a vertex, tessellation or geometry shader to outputs that the next stage does not read.
    /// Those that the shader reads back, or that transform feedback captures, stay.
    pub fn remove_dead_output_stores(&mut self, live: &LiveInputs) -> Result<(), Error> {
        self.verify_functions()?;
        let live = Live { locations: live.locations.clone(), built_ins: live.built_ins.clone() };
        Error::catching(|| stages::remove_dead_stores(self.ir_mut(), live).map_err(wrong_stage))
    }

    fn verify_functions(&self) -> Result<(), Error> {
        for function in self.ir.functions.iter().filter(|function| !function.is_admitted()) {
            verify_input(function, &mut Cached::default(), self.threading.tuning())
                .map_err(|fault| Error::input(kernmill_formats::locate(&self.ir, function, fault)))?;
        }
        Ok(())
    }
}

fn wrong_stage(message: String) -> Error {
    Error::new(ErrorKind::Usage, message)
}
