//! Giving specialization constants their values.

use crate::{Error, ErrorKind, Module};
use kernmill_systems::transform::specialize::{self, Others, SpecError};

/// A value for a specialization constant. It converts from booleans, numbers, and text such as `"true"` or `"-1.5"`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecValue(pub(crate) specialize::SpecValue);

impl SpecValue {
    /// The constant's bits, as a Vulkan specialization entry holds them.
    pub fn from_bits(bits: u64) -> Self {
        Self(specialize::SpecValue::Bits(bits))
    }
}

macro_rules! from_text {
    ($($ty:ty),*) => {$(
        impl From<$ty> for SpecValue {
            fn from(value: $ty) -> Self {
                Self(specialize::SpecValue::Text(value.to_string()))
            }
        }
    )*};
}

from_text!(bool, i32, u32, i64, u64, f32, f64, &str);

/// A specialization constant that can still be set. It prints with its type and default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant(pub(crate) specialize::SpecConstant);

impl SpecConstant {
    /// Its `SpecId`.
    pub fn id(&self) -> u32 {
        self.0.id
    }

    /// The value that it has unless it is given one.
    pub fn default_value(&self) -> SpecValue {
        SpecValue::from_bits(self.default_bits())
    }

    /// The bits of that value.
    pub fn default_bits(&self) -> u64 {
        self.0.default_bits
    }
}

impl std::fmt::Display for SpecConstant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Module {
    /// The specialization constants that can still be set, by rising id. LLVM IR has none.
    pub fn spec_constants(&self) -> Vec<SpecConstant> {
        specialize::constants(&self.ir).into_iter().map(SpecConstant).collect()
    }

    /// Freezes the constants with these ids, and folds the constants, array lengths and workgroup sizes that follow.
    /// The others stay specializable. Run an [`Optimizer`](crate::Optimizer) afterwards to remove what became dead.
    ///
    /// For many variants in which every constant is frozen, a [`Specializer`](crate::Specializer) is faster.
    ///
    /// ```
    /// use kernmill::{Error, Module, Optimizer};
    ///
    /// fn variant(shader: &Module, optimizer: &mut Optimizer, shadows: bool) -> Result<Vec<u32>, Error> {
    ///     let mut variant = shader.clone();
    ///     variant.specialize([(0, shadows.into()), (1, 0.5.into())])?;
    ///     optimizer.run(&mut variant)?;
    ///     variant.to_words()
    /// }
    /// ```
    pub fn specialize(&mut self, values: impl IntoIterator<Item = (u32, SpecValue)>) -> Result<(), Error> {
        let values: Vec<_> = values.into_iter().map(|(id, value)| (id, value.0)).collect();
        specialize::apply(&mut self.ir, &values, Others::StaySpecializable, self.threading.tuning()).map_err(spec_error)
    }

    pub(crate) fn set_spec_defaults(&mut self, values: &[(u32, SpecValue)]) -> Result<(), Error> {
        let values: Vec<_> = values.iter().map(|(id, value)| (*id, value.0.clone())).collect();
        specialize::set_defaults(&mut self.ir, &values, self.threading.tuning()).map_err(spec_error)
    }
}

pub(crate) fn spec_error(error: SpecError) -> Error {
    Error::new(ErrorKind::Usage, error)
}
