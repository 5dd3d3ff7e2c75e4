//! Values. A composite is the flat list of its scalars, so nothing about a value recurses.

use super::{Stop, all_refine, floats};
use kernmill_engine::{FloatKind, Id, Int, Pool, Type, TypeKind, entity};
use smallvec::{SmallVec, smallvec};

entity! {
    /// One allocation.
    pub struct Object = "object";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// The only memory that it may access.
    pub object: Option<Object>,
    pub offset: u64,
}

impl Pointer {
    pub const NULL: Self = Self { object: None, offset: 0 };

    pub(super) fn to(object: Object) -> Self {
        Self { object: Some(object), offset: 0 }
    }

    /// Objects lie 2^32 bytes apart.
    pub fn address(self) -> u64 {
        self.object.map_or(0, |object| (object.index() as u64 + 1) << 32).wrapping_add(self.offset)
    }

    pub(super) fn at_address(address: u64) -> Self {
        let object = ((address >> 32) as usize).checked_sub(1).map(Object::new);
        Self { object, offset: address & u64::from(u32::MAX) }
    }

    /// Passes renumber objects, so two runs can only agree on offsets.
    pub(super) fn resembles(self, other: Self) -> bool {
        self.offset == other.offset && self.object.is_some() == other.object.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scalar {
    Int(Int),
    Float(FloatKind, Int),
    Pointer(Pointer),
    /// A number of which some bits, but not all, are undefined.
    Partial(Box<Bits>),
    Undef,
    Poison,
}

/// A bit that is set in `undefined` is clear in `ones`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bits {
    pub ones: Int,
    pub undefined: Int,
}

impl Bits {
    pub(super) fn known(ones: Int) -> Self {
        Self { undefined: Int::zero(ones.width()), ones }
    }

    /// Moves both kinds of bit in the same way.
    pub(super) fn map(&self, movement: impl Fn(&Int) -> Int) -> Self {
        Self { ones: movement(&self.ones), undefined: movement(&self.undefined) }
    }

    pub(super) fn may_be_one(&self) -> Int {
        self.ones.or(&self.undefined)
    }

    pub(super) fn into_int(self) -> Scalar {
        match &self.undefined {
            none if none.is_zero() => Scalar::Int(self.ones),
            all if all.is_all_ones() => Scalar::Undef,
            _ => Scalar::Partial(Box::new(self)),
        }
    }

    /// The scalar of a type that has this many bits.
    pub(super) fn into_type(self, pool: &Pool, ty: Type) -> Scalar {
        match (self.into_int(), pool.type_kind(ty)) {
            (Scalar::Int(bits), &TypeKind::Float(kind)) => Scalar::Float(kind, bits),
            (Scalar::Int(bits), TypeKind::Pointer { .. }) => Scalar::Pointer(Pointer::at_address(low_word(&bits))),
            (scalar, _) => scalar,
        }
    }
}

pub(super) fn low_word(int: &Int) -> u64 {
    int.resize(64).to_u64().unwrap_or_default()
}

impl Scalar {
    pub fn bool(value: bool) -> Self {
        Self::Int(Int::new(1, value.into()))
    }

    /// Poison, or undef where the target has no poison.
    pub(super) fn poison(pool: &Pool) -> Self {
        if pool.target().has_poison { Self::Poison } else { Self::Undef }
    }

    /// What an operation gives when a condition of its use does not hold.
    pub(super) fn broken_promise(pool: &Pool) -> Result<Self, Stop> {
        if pool.target().has_poison { Ok(Self::Poison) } else { Err(Stop::Undefined("a broken promise")) }
    }

    pub fn is_defined(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(..) | Self::Pointer(_))
    }

    pub fn as_int(&self) -> Option<&Int> {
        match self {
            Self::Int(int) => Some(int),
            _ => None,
        }
    }

    /// `None` for poison. The width counts only for what does not know its own.
    pub(super) fn bits(&self, width: u32) -> Option<Bits> {
        match self {
            Self::Int(bits) | Self::Float(_, bits) => Some(Bits::known(bits.clone())),
            Self::Pointer(pointer) => Some(Bits::known(Int::new(width, pointer.address()))),
            Self::Partial(bits) => Some((**bits).clone()),
            Self::Undef => Some(Bits { ones: Int::zero(width), undefined: Int::all_ones(width) }),
            Self::Poison => None,
        }
    }

    /// Whether every value that this can be is one that the original can be. All NaNs count as one value.
    pub fn refines(&self, original: &Self) -> bool {
        match (self, original) {
            (_, Self::Poison) => true,
            (_, Self::Undef) => *self != Self::Poison,
            (_, Self::Partial(old)) => self.bits(old.ones.width()).is_some_and(|new| {
                new.ones.width() == old.ones.width()
                    && new.ones.xor(&old.ones).or(&new.undefined).and(&old.undefined.not()).is_zero()
            }),
            (Self::Pointer(new), Self::Pointer(old)) => new.resembles(*old),
            _ => self == original || [self, original].iter().all(|float| floats::read(float).is_ok_and(f64::is_nan)),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Val {
    pub(super) scalars: SmallVec<[Scalar; 1]>,
    /// In the pool of the function that holds the value. Only aggregates, typed pointers and undef need it.
    pub(super) ty: Option<Type>,
}

impl PartialEq for Val {
    fn eq(&self, other: &Self) -> bool {
        self.scalars == other.scalars
    }
}

impl Eq for Val {}

impl From<Scalar> for Val {
    fn from(scalar: Scalar) -> Self {
        Self { scalars: smallvec![scalar], ty: None }
    }
}

impl From<Int> for Val {
    fn from(int: Int) -> Self {
        Scalar::Int(int).into()
    }
}

/// Collects the lanes of a vector.
impl FromIterator<Scalar> for Val {
    fn from_iter<Scalars: IntoIterator<Item = Scalar>>(scalars: Scalars) -> Self {
        Self { scalars: scalars.into_iter().collect(), ty: None }
    }
}

impl Val {
    pub fn int(width: u32, value: i64) -> Self {
        Int::signed(width, value).into()
    }

    /// The same scalars, as a value of that type.
    pub fn typed(self, ty: Type) -> Self {
        Self { ty: Some(ty), ..self }
    }

    /// In the order of memory.
    pub fn scalars(&self) -> &[Scalar] {
        &self.scalars
    }

    pub fn as_int(&self) -> Option<&Int> {
        match self.scalars() {
            [scalar] => scalar.as_int(),
            _ => None,
        }
    }

    /// Whether no part of it is undef or poison.
    pub fn is_defined(&self) -> bool {
        self.scalars.iter().all(Scalar::is_defined)
    }

    /// Whether this may stand in for the original: poison may become anything, and undef anything but poison.
    pub fn refines(&self, original: &Self) -> bool {
        all_refine(&self.scalars, &original.scalars, Scalar::refines)
    }

    /// A scalar counts as having that value in every lane.
    pub(super) fn lane(&self, lane: usize) -> &Scalar {
        &self.scalars[if self.scalars.len() == 1 { 0 } else { lane }]
    }

    /// The value of an integer that decides what happens next.
    pub(super) fn decisive_int(&self) -> Result<&Int, Stop> {
        self.as_int().ok_or(Stop::Undefined("a condition or size is undef or poison"))
    }

    pub(super) fn pointer(&self) -> Result<Pointer, Stop> {
        match self.scalars() {
            [Scalar::Pointer(pointer)] => Ok(*pointer),
            _ => Err(Stop::Undefined("an address is undef or poison")),
        }
    }
}
