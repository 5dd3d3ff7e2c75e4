//! Functions and variables as the rest of the module sees them.

use super::{Const, Pool, Symbol, Type, ValueFacts};
use crate::{Column, Effects, entity};

entity! {
    pub struct Global = "global";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    Function,
    Variable,
    /// Another name for something, or an address chosen at load time. It may be any other global.
    Alias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Only this module can name it.
    Internal,
    /// An entry point, or defined here for others to use.
    Exported,
    /// Defined elsewhere.
    Imported,
    /// An equivalent definition, optimized differently, may be the one that is used.
    Equivalent { discardable: bool },
    /// A different definition may be the one that is used, or none at all.
    Interposable { discardable: bool },
}

impl Linkage {
    /// Whether the definition may go when this module does not use it.
    pub fn is_discardable(self) -> bool {
        matches!(
            self,
            Self::Internal | Self::Equivalent { discardable: true } | Self::Interposable { discardable: true }
        )
    }

    /// Whether the definition in this module tells what the global does or holds.
    pub fn is_definitive(self) -> bool {
        matches!(self, Self::Internal | Self::Exported | Self::Equivalent { .. })
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FunctionTraits: u32 {
        /// Where an invocation starts. Nothing in the module calls it.
        const ENTRY_POINT = 1;
        const NO_INLINE = 1 << 1;
        const ALWAYS_INLINE = 1 << 2;
        /// No pass may change it.
        const NO_OPTIMIZE = 1 << 3;
        /// Each of its loops may be assumed to end unless it has effects.
        const MUST_PROGRESS = 1 << 4;
        const NULL_IS_VALID = 1 << 5;
        /// Float operations may not be folded or moved.
        const STRICT_FLOATS = 1 << 6;
        /// Float operations may flush denormals, so that even `x * 1` is not `x`.
        const FLUSHES_DENORMALS = 1 << 7;
        const ROUNDS_TOWARD_ZERO = 1 << 8;
        /// Its body depends on its own frame, as one that starts a variable argument list does.
        const NEEDS_OWN_FRAME = 1 << 9;
        /// It has debug information, so that its calls need locations.
        const HAS_DEBUG_INFO = 1 << 10;
        /// A call in it may unwind even if its callee cannot, as under asynchronous exceptions.
        const ASYNC_UNWIND = 1 << 11;
        /// A sanitizer will instrument it, so that even a harmless load may not run where it did not.
        const SANITIZED = 1 << 12;
        /// A coroutine that is not split yet. It may change threads at any suspension.
        const COROUTINE = 1 << 13;
        /// No switch in it may become a lookup in a table.
        const NO_JUMP_TABLES = 1 << 14;
        /// Its `NO_INLINE` is more than a wish: inlining would lose something that it or its parameters declare.
        const NEEDS_CALL = 1 << 24;
        /// The host launches it, with the same arguments for all lanes. Unlike an entry point, it may be called too.
        const KERNEL = 1 << 22;
    }
}

/// The settings under which a function's code must be compiled. What each bit stands for is up to the format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InlineTerms {
    /// A digest of those on which a caller and a callee must agree, such as target features.
    pub shared: u64,
    /// Precautions that its code needs, such as a stack protector.
    pub needs: u16,
    /// Liberties that may be taken with its code, such as assuming that there are no NaNs.
    pub licences: u16,
    /// The widest vectors that its code needs, in bits, if that is known.
    pub vector_width: Option<u32>,
}

impl InlineTerms {
    /// Whether code that was written for these terms is still right under the caller's.
    pub fn allow_inlining_into(self, caller: Self) -> bool {
        self.shared == caller.shared
            && self.needs & !caller.needs == 0
            && caller.licences & !self.licences == 0
            && self.vector_width.unwrap_or(u32::MAX) <= caller.vector_width.unwrap_or(u32::MAX)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalData {
    /// Bare of sigils and quotes, for messages and reports.
    pub name: Symbol,
    pub kind: GlobalKind,
    pub linkage: Linkage,
    /// A function's type, or what a variable holds.
    pub ty: Type,
    /// The type of the constant that names it.
    pub address_type: Type,
    /// What a variable starts with, or what an alias stands for.
    pub initializer: Option<Const>,
    /// Of a variable's address. `NOT_WRITTEN` means that nothing writes the memory at all.
    pub facts: ValueFacts,
    /// A resource's descriptor set and binding. Variables that share them may be the same memory.
    pub binding: Option<(u32, u32)>,
    /// The most that a call of it can do, as far as its body shows.
    pub effects: Effects,
    pub traits: FunctionTraits,
    pub inline_terms: InlineTerms,
    pub personality: Option<Const>,
    /// Further globals that must stay while this one does.
    pub keeps_alive: Vec<Global>,
    /// Something that passes cannot see names it, so it may be neither removed nor made local.
    pub is_pinned: bool,
    /// Whether the writer leaves it out.
    pub is_removed: bool,
}

impl GlobalData {
    /// An exported global of which nothing more is known.
    pub fn new(name: Symbol, kind: GlobalKind, ty: Type, address_type: Type) -> Self {
        Self {
            name,
            kind,
            linkage: Linkage::Exported,
            ty,
            address_type,
            initializer: None,
            facts: ValueFacts::default(),
            binding: None,
            effects: Effects::all(),
            traits: FunctionTraits::empty(),
            inline_terms: InlineTerms::default(),
            personality: None,
            keeps_alive: Vec::new(),
            is_pinned: false,
            is_removed: false,
        }
    }
}

impl Pool {
    #[inline]
    pub fn global(&self, global: Global) -> &GlobalData {
        &self.frozen.globals[global]
    }

    pub fn globals(&self) -> &Column<Global, GlobalData> {
        &self.frozen.globals
    }

    /// For a module's own pool only.
    pub fn globals_mut(&mut self) -> &mut Column<Global, GlobalData> {
        &mut self.frozen_mut().globals
    }

    pub fn global_name(&self, global: Global) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.symbol(self.global(global).name))
    }
}
