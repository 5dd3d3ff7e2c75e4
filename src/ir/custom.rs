//! Analyses of one's own.

use super::{Block, Function, Inst};
use kernmill_engine::Id;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// An analysis of your own. As with the built-in ones, the result is kept with its function from pass to pass, and is
/// computed again only after an edit that can affect it.
///
/// ```
/// use kernmill::ir::{Analysis, Block, Column, Function};
///
/// /// How many loops hold each block.
/// struct Depths(Column<Block, usize>);
///
/// impl Analysis for Depths {
///     const READS_INSTRUCTIONS: bool = false;
///
///     fn compute(f: &Function<'_>) -> Self {
///         let mut depths = f.column(0);
///         f.blocks().for_each(|block| depths[block] = f.enclosing_loops(block).count());
///         Self(depths)
///     }
/// }
///
/// let module = kernmill::Module::parse("define void @f() {\n br label %l\nl:\n br label %l\n}")?;
/// let f = module.function("f")?;
/// assert_eq!(f.blocks().map(|block| f.analysis::<Depths>().0[block]).collect::<Vec<_>>(), [0, 1]);
/// # Ok::<(), kernmill::Error>(())
/// ```
pub trait Analysis: Send + Sync + Sized + 'static {
    /// Whether it looks at instructions. If it only looks at blocks and edges, other edits leave it fresh.
    const READS_INSTRUCTIONS: bool = true;

    /// Computes it. It may ask for other analyses, but not for itself.
    fn compute(function: &Function<'_>) -> Self;
}

impl Function<'_> {
    /// The result of an analysis of your own, computed now unless it is still fresh.
    pub fn analysis<A: Analysis>(&self) -> Arc<A> {
        let kept = self.custom.borrow().fresh(self.ir(), A::READS_INSTRUCTIONS);
        kept.unwrap_or_else(|| {
            let analysis = Arc::new(A::compute(self));
            self.custom.borrow_mut().keep(self.ir(), analysis.clone());
            analysis
        })
    }

    /// A column that holds `value` for every block or every instruction, also for those that are added later.
    pub fn column<K: Key, T: Clone>(&self, value: T) -> Column<K, T> {
        Column { values: vec![value.clone(); K::bound(self)], default: value, key: PhantomData }
    }
}

/// One value per [`Block`] or per [`Inst`], stored densely.
#[derive(Clone, Debug)]
pub struct Column<K, T> {
    values: Vec<T>,
    default: T,
    key: PhantomData<K>,
}

impl<K: Key, T> Index<K> for Column<K, T> {
    type Output = T;

    fn index(&self, key: K) -> &T {
        self.values.get(key.row()).unwrap_or(&self.default)
    }
}

impl<K: Key, T: Clone> IndexMut<K> for Column<K, T> {
    fn index_mut(&mut self, key: K) -> &mut T {
        if key.row() >= self.values.len() {
            self.values.resize(key.row() + 1, self.default.clone());
        }
        &mut self.values[key.row()]
    }
}

/// What a [`Column`] can be indexed by: [`Block`] or [`Inst`].
pub trait Key: sealed::Dense {}

impl Key for Block {}
impl Key for Inst {}

mod sealed {
    use super::*;

    pub trait Dense: Copy {
        fn row(self) -> usize;
        fn bound(function: &Function<'_>) -> usize;
    }

    impl Dense for Block {
        fn row(self) -> usize {
            self.0.index()
        }

        fn bound(function: &Function<'_>) -> usize {
            function.ir().block_bound()
        }
    }

    impl Dense for Inst {
        fn row(self) -> usize {
            self.0.index()
        }

        fn bound(function: &Function<'_>) -> usize {
            function.ir().inst_bound()
        }
    }
}
