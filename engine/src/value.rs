//! The ids of a function's entities, and operands.

use crate::{Const, Id, entity};
use std::fmt;
use std::num::NonZeroU32;

entity! {
    /// An instruction or a parameter of one function.
    pub struct Inst = "v";
}

entity! {
    /// A basic block of one function.
    pub struct Block = "b";
}

impl Block {
    /// Every function starts here, and no edge leads here.
    pub const ENTRY: Self = Self::at(0);
}

entity! {
    /// What the input called a value or block, in a form that only its reader and writer understand.
    /// A name is unique in its function, so copies have none.
    pub struct Name = "name";
}

/// An operand: an instruction's result or a constant. The address of a global is a constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(NonZeroU32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Inst(Inst),
    Const(Const),
}

impl Value {
    const CONSTANT: u32 = 1 << 31;

    /// Holds the place of an operand that is not known yet. The verifier refuses it.
    pub const UNSET: Self = Self(NonZeroU32::MAX);

    #[inline]
    pub fn kind(self) -> ValueKind {
        let index = (self.0.get() & !Self::CONSTANT).wrapping_sub(1);
        if self.is_const() { ValueKind::Const(Const::at(index)) } else { ValueKind::Inst(Inst(self.0)) }
    }

    #[inline]
    pub fn is_const(self) -> bool {
        self.0.get() & Self::CONSTANT != 0
    }

    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (!self.is_const()).then_some(Inst(self.0))
    }

    #[inline]
    pub fn as_const(self) -> Option<Const> {
        match self.kind() {
            ValueKind::Const(constant) => Some(constant),
            ValueKind::Inst(_) => None,
        }
    }

    #[inline]
    pub(crate) fn to_bits(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub(crate) fn from_bits(bits: u32) -> Option<Self> {
        NonZeroU32::new(bits).map(Self)
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Self {
        Self(inst.0)
    }
}

impl From<Const> for Value {
    #[inline]
    fn from(constant: Const) -> Self {
        Self(NonZeroU32::MIN.saturating_add(constant.index() as u32) | Self::CONSTANT)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            _ if *self == Self::UNSET => f.write_str("unset"),
            ValueKind::Inst(inst) => inst.fmt(f),
            ValueKind::Const(constant) => constant.fmt(f),
        }
    }
}

/// A set of constants that is asked about any operand without a branch.
#[derive(Clone, Debug)]
pub struct ConstFilter {
    /// One per constant, and a last `false` that stands for every other value.
    members: Vec<bool>,
}

impl ConstFilter {
    /// Asks about the constants in order. `is_member` may ask the filter about earlier ones, such as a constant's parts.
    pub fn new(const_bound: usize, mut is_member: impl FnMut(Const, &Self) -> bool) -> Self {
        let mut filter = Self { members: vec![false; const_bound + 1] };
        for constant in crate::ids::<Const>(const_bound) {
            filter.members[constant.index()] = is_member(constant, &filter);
        }
        filter
    }

    #[inline]
    pub fn contains(&self, value: impl Into<Value>) -> bool {
        let index = (value.into().to_bits() ^ Value::CONSTANT).wrapping_sub(1) as usize;
        self.members[index.min(self.members.len() - 1)]
    }
}
