//! Making variants of a shader at pipeline creation.

use crate::specialization::spec_error;
use crate::{Error, ErrorKind, Module, Optimizer, SpecConstant, SpecValue, Threading};
use kernmill_systems::VariantError;
use kernmill_systems::transform::specialize;
use std::fmt;

/// A shader that is optimized once, and from which any number of threads then make variants.
///
/// A variant is a copy of only the code that its constants leave alive, folded on the way. Passes run again only where
/// the constants allow more, such as the count of a loop that asks to be unrolled.
///
/// ```
/// use kernmill::{Error, Module, Optimizer, Specializer};
///
/// fn variants(words: &[u32]) -> Result<[Vec<u32>; 2], Error> {
///     let specializer = Specializer::new(Module::from_words(words)?, &mut Optimizer::new())?;
///     let with_shadows = specializer.variant([(0, true.into()), (1, 0.5.into())])?.to_words()?;
///     let without = specializer.variant([(0, false.into())])?.to_words()?;
///     Ok([with_shadows, without])
/// }
/// ```
pub struct Specializer(kernmill_systems::Specializer);

impl fmt::Debug for Specializer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Specializer").field(&self.spec_constants()).finish()
    }
}

impl Specializer {
    /// Runs the optimizer on the module. Its options, such as preserved bindings, hold for the variants too.
    pub fn new(mut module: Module, optimizer: &mut Optimizer) -> Result<Self, Error> {
        optimizer.run(&mut module)?;
        let (pipeline, settings) = optimizer.plan_for(Threading::Caller);
        let specializer = kernmill_systems::Specializer::new(module.ir, pipeline, settings);
        specializer.map(Self).map_err(|failure| Error::new(ErrorKind::Pass, failure))
    }

    /// The constants that a variant can set, by rising id.
    pub fn spec_constants(&self) -> Vec<SpecConstant> {
        specialize::constants(self.0.module()).into_iter().map(SpecConstant).collect()
    }

    /// The optimized module in which these constants have these values, and the others their defaults.
    /// All the work is done on the calling thread.
    pub fn variant(&self, values: impl IntoIterator<Item = (u32, SpecValue)>) -> Result<Module, Error> {
        let values: Vec<_> = values.into_iter().map(|(id, value)| (id, value.0)).collect();
        match self.0.variant(&values) {
            Ok(ir) => Ok(Module::new(ir, Threading::Caller)),
            Err(VariantError::Values(error)) => Err(spec_error(error)),
            Err(VariantError::Failure(failure)) => Err(Error::new(ErrorKind::Pass, failure)),
        }
    }
}
