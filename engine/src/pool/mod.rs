//! All that functions share: the target, the globals, the interface, and all that is interned.
//!
//! A pool is a frozen part behind an `Arc` and a local part that continues its numbering. Each function has a fork of
//! its module's pool, so parallel passes write nothing in common. Forks are absorbed in function order, which makes
//! every id the same on any number of threads.

mod constants;
mod globals;
mod interface;
mod interner;
mod layout;
mod merge;
mod notes;
mod payloads;
mod type_text;
mod types;

pub use constants::{Const, ConstKind};
pub use globals::{FunctionTraits, Global, GlobalData, GlobalKind, InlineTerms, Linkage};
pub use layout::Layout;
pub use merge::{Additions, Mark, Renumbering};
pub use notes::{
    AccessTag, AccessTagData, AccessType, AliasFacts, AliasScope, Location, LocationKind, LoopHints, Meaning, Note,
    Notes, ScopeList,
};
pub use payloads::{Attributes, Payload, PayloadData, Symbol, ValueFacts};
pub use types::{ArrayLength, FloatKind, Type, TypeKind, TypeTraits};

use crate::spirv::Interface;
use crate::{Column, Target};
use interner::Interner;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
struct Tables {
    symbols: Interner<Box<[u8]>>,
    types: Interner<types::TypeData>,
    payloads: Interner<PayloadData>,
    constants: Interner<(Type, ConstKind)>,
    notes: Interner<Box<[Note]>>,
    locations: Interner<notes::InlinedAt>,
}

#[derive(Clone, Debug, Default)]
struct Frozen {
    target: Target,
    tables: Tables,
    globals: Column<Global, GlobalData>,
    alias_facts: Arc<AliasFacts>,
    interface: Arc<Interface>,
}

/// The default pool holds nothing, not even `Type::VOID`; it only stands in for one that was taken away.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    frozen: Arc<Frozen>,
    local: Tables,
}

impl Pool {
    pub fn new(target: Target) -> Self {
        let mut pool = Self { frozen: Arc::new(Frozen { target, ..Frozen::default() }), local: Tables::default() };
        assert_eq!(pool.intern_symbol(&[]), Symbol::EMPTY);
        assert_eq!(pool.intern_type(TypeKind::Void), Type::VOID);
        assert_eq!(pool.int_type(1), Type::BOOL);
        assert_eq!(pool.int_type(32), Type::I32);
        assert_eq!(pool.intern_payload(PayloadData::default()), Payload::NONE);
        assert_eq!(pool.int(Type::BOOL, 0), Const::FALSE);
        assert_eq!(pool.int(Type::BOOL, 1), Const::TRUE);
        assert_eq!(pool.intern_notes(&[]), Notes::NONE);
        pool.freeze();
        pool
    }

    #[inline]
    pub fn target(&self) -> &Target {
        &self.frozen.target
    }

    /// For a module's own pool only. Types keep the layouts and traits that they have.
    pub fn target_mut(&mut self) -> &mut Target {
        &mut self.frozen_mut().target
    }

    /// A pool that sees everything frozen so far, and adds to it on its own.
    pub fn fork(&self) -> Self {
        Self { frozen: self.frozen.clone(), local: Tables::default() }
    }

    /// Makes a fork that has no entries of its own one of `parent`. That is much cheaper than a new one.
    #[inline]
    pub fn follow(&mut self, parent: &Self) {
        debug_assert!(!self.has_local_entries());
        self.frozen = parent.frozen.clone();
    }

    /// Lets later forks see what was interned here. No id changes. Copies the frozen part if a fork still holds it.
    pub fn freeze(&mut self) {
        if !self.has_local_entries() {
            return;
        }
        let local = std::mem::take(&mut self.local);
        let tables = &mut self.frozen_mut().tables;
        tables.symbols.append(local.symbols);
        tables.types.append(local.types);
        tables.payloads.append(local.payloads);
        tables.constants.append(local.constants);
        tables.notes.append(local.notes);
        tables.locations.append(local.locations);
    }

    /// Whether anything was interned since the pool was forked or frozen.
    pub fn has_local_entries(&self) -> bool {
        let Tables { symbols, types, payloads, constants, notes, locations } = &self.local;
        let simple = symbols.values.len() + notes.values.len() + locations.values.len();
        simple + types.values.len() + payloads.values.len() + constants.values.len() > 0
    }

    /// For a module's own pool only: on a function's fork the change would be lost.
    fn frozen_mut(&mut self) -> &mut Frozen {
        Arc::make_mut(&mut self.frozen)
    }
}
