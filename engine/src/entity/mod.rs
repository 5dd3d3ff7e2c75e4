//! Dense, typed ids and the containers indexed by them.

mod buckets;
mod column;
mod set;

pub use buckets::Buckets;
pub use column::{Column, Scratch};
pub use set::{IdSet, Worklist};

/// A dense 32-bit id. `Option<Id>` is four bytes too.
pub trait Id: Copy + Ord + std::hash::Hash + std::fmt::Debug + Send + Sync {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// The first `count` ids of a kind.
pub fn ids<I: Id>(count: usize) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I> {
    (0..count).map(I::new)
}

/// Declares an id type and the prefix it prints with.
#[macro_export]
macro_rules! entity {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident = $prefix:literal;) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(::std::num::NonZeroU32);

        impl $name {
            #[inline]
            $visibility const fn at(index: u32) -> Self {
                Self(::std::num::NonZeroU32::MIN.saturating_add(index))
            }
        }

        impl $crate::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(index < u32::MAX as usize);
                Self::at(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl ::std::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, concat!($prefix, "{}"), $crate::Id::index(*self))
            }
        }
    };
}
