//! What an instruction carries besides its opcode and operands.

use super::interner::hash_of;
use super::{Global, Pool, Type};
use crate::{Effects, Id, entity};

entity! {
    /// Interned bytes, whose meaning is up to the format that made them.
    pub struct Symbol = "symbol";
}

impl Symbol {
    pub const EMPTY: Self = Self::at(0);
}

impl Default for Symbol {
    fn default() -> Self {
        Self::EMPTY
    }
}

entity! {
    pub struct Payload = "payload";
}

impl Payload {
    pub const NONE: Self = Self::at(0);
}

/// The syntax never spells out an operand, so a payload stays right when operands change or when a copy is made.
/// A writer can spell any instruction that passes build from scratch, whose syntax is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PayloadData {
    /// How the writer spells the instruction, with holes for operands and successors. For an `Alloca` of SPIR-V that
    /// must be legalized, its name, for messages.
    pub syntax: Symbol,
    /// What an `Alloca` holds, what an `Offset` steps over, or the function type of a call.
    pub ty: Option<Type>,
    /// The declaration that an `Op::Intrinsic` or a debug record calls, if its format needs one.
    pub declaration: Option<Global>,
    /// Of a call or an opaque instruction. A call's include what its callee declares.
    pub effects: Effects,
    /// One per argument of a call, with what its callee declares. For an opaque instruction, one per operand or none.
    pub arguments: Box<[ValueFacts]>,
    /// Of a call's result, a parameter or a local variable.
    pub result: ValueFacts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ValueFacts {
    pub attributes: Attributes,
    /// Bytes that can be read at this address.
    pub dereferenceable: u64,
    /// In bytes.
    pub alignment: Option<std::num::NonZeroU64>,
    /// The callee gets a copy of a value of this type, made at the call.
    pub by_value: Option<Type>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Attributes: u32 {
        /// Memory written during the call is reached through this pointer or through others, never both.
        /// On a result: fresh memory.
        const NO_ALIAS = 1;
        /// No copy of the pointer outlives the call, not even in its result.
        const NO_CAPTURE = 1 << 1;
        const NOT_WRITTEN = 1 << 2;
        /// Of a variable or parameter: some of it may not be read, so no pass adds a load of it.
        const NOT_READ = 1 << 3;
        /// Of a variable or parameter: some of it may not be stored to, though it may change by other means.
        const READ_ONLY = 1 << 28;
        /// Undef or poison here is undefined behaviour.
        const NO_UNDEF = 1 << 4;
        const NON_NULL = 1 << 5;
        /// Some attribute, such as a range, turns the value into poison when it does not hold.
        const MAY_BECOME_POISON = 1 << 6;
        /// The call returns this argument.
        const RETURNED = 1 << 7;
        /// The operand must stay a constant.
        const IMMEDIATE = 1 << 8;
        /// The operand must stay this very variable or parameter, with no phi, select or offset in between.
        const WHOLE_VARIABLE = 1 << 9;
        /// It has a role in the calling convention (`swifterror`, `inalloca`, `preallocated`).
        const SPECIAL = 1 << 10;
        const WRITABLE = 1 << 11;
        const DEAD_ON_UNWIND = 1 << 12;
        const DEAD_ON_RETURN = 1 << 13;
        /// Declared as possibly the same memory as others so declared.
        const ALIASED = 1 << 14;
        /// On a call's result: the call never returns normally.
        const NO_RETURN = 1 << 15;
        /// On a call's result: this call may not be inlined.
        const NO_INLINE = 1 << 16;
        /// On a call's result: this call asks to be inlined.
        const ALWAYS_INLINE = 1 << 17;
        /// On a call's result: the call has operand bundles.
        const HAS_BUNDLES = 1 << 18;
        /// It is passed in a register, which on AMDGPU is a scalar one.
        const IN_REGISTER = 1 << 27;
        /// On an opaque instruction's result, or a parameter: it stands where a tile meets the rest of its function.
        const SEAM = 1 << 29;
    }
}

impl Pool {
    #[inline]
    pub fn intern_symbol(&mut self, bytes: &[u8]) -> Symbol {
        let (frozen, hash) = (&self.frozen.tables.symbols, hash_of(bytes));
        let known = self.local.symbols.search(frozen, hash, |known| **known == *bytes);
        Symbol::new(known.unwrap_or_else(|| self.local.symbols.add(frozen, hash, bytes.into())))
    }

    #[inline]
    pub fn symbol(&self, symbol: Symbol) -> &[u8] {
        self.local.symbols.get(&self.frozen.tables.symbols, symbol.index())
    }

    pub fn intern_payload(&mut self, data: PayloadData) -> Payload {
        Payload::new(self.local.payloads.intern(&self.frozen.tables.payloads, data))
    }

    /// The payload of a plain `Alloca` or `Offset`.
    pub fn type_payload(&mut self, ty: Type) -> Payload {
        self.intern_payload(PayloadData { ty: Some(ty), ..PayloadData::default() })
    }

    #[inline]
    pub fn payload(&self, payload: Payload) -> &PayloadData {
        self.local.payloads.get(&self.frozen.tables.payloads, payload.index())
    }
}
