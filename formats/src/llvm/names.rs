//! Identifiers, which stay in the input and are compared there.

use super::lexer::unescape;
use super::window::Window;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use kernmill_engine::Name;
use rustc_hash::FxBuildHasher;
use std::borrow::Cow;
use std::hash::{BuildHasher, Hasher};

/// A name, bare of sigil and quotes, or a number.
#[derive(Clone, Copy, Debug)]
pub struct Ident {
    /// Where the name starts, or the number.
    start: u32,
    /// Zero for a number.
    len: u32,
    /// A name of up to eight bytes itself, a number with `NUMBER`, or the hash of a longer name with `HASHED`.
    key: u64,
}

const NUMBER: u64 = 0b10 << 62;
const HASHED: u64 = 0b11 << 62;

#[inline(always)]
fn key_of_medium(name: u128) -> u64 {
    FxBuildHasher.hash_one(name) | HASHED
}

fn key_of(name: &[u8]) -> u64 {
    let start = || Window::at(name, 0).start(name.len());
    match name.len() {
        ..=8 if name.iter().all(|byte| (1..128).contains(byte)) => start() as u64,
        ..Window::BYTES => key_of_medium(start()),
        _ => hash_bytes(name) | HASHED,
    }
}

#[inline(always)]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

impl Ident {
    /// For an empty place in a table. It is equal to no identifier.
    pub const VACANT: Self = Self { start: 0, len: 0, key: 0 };

    #[inline(always)]
    pub fn is_vacant(&self) -> bool {
        self.key == 0
    }

    #[inline(always)]
    pub fn numbered(number: u32) -> Self {
        Self { start: number, len: 0, key: NUMBER | u64::from(number) }
    }

    pub fn named(start: usize, name: &[u8]) -> Self {
        Self { start: start as u32, len: name.len() as u32, key: key_of(name) }
    }

    /// As `named`, for a word that is shorter than the window that it starts.
    #[inline(always)]
    pub fn in_window(start: usize, window: Window, len: usize) -> Self {
        let name = window.start(len);
        Self { start: start as u32, len: len as u32, key: if len <= 8 { name as u64 } else { key_of_medium(name) } }
    }

    pub fn quoted(start: usize, raw: &[u8]) -> Self {
        Self { start: start as u32, len: raw.len() as u32, key: key_of(&unescape(raw)) }
    }

    #[inline(always)]
    pub fn number(self) -> Option<u32> {
        (self.len == 0).then_some(self.start)
    }

    /// A name is the offset of its first byte.
    #[inline(always)]
    pub fn name(self) -> Option<Name> {
        (self.len > 0).then(|| Name::at(self.start))
    }

    /// Well mixed at both ends, where hash tables look.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let product = u128::from(self.key) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    }

    #[inline(always)]
    pub fn packed(self) -> PackedIdent {
        PackedIdent { start: self.start, len: self.len, hash: (self.hash() >> 32) as u32 }
    }

    #[inline(always)]
    fn raw(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..][..self.len as usize]
    }

    /// The name without escapes, or the digits.
    pub fn bytes(self, text: &[u8]) -> Cow<'_, [u8]> {
        self.number().map_or_else(|| unescape(self.raw(text)), |number| Cow::Owned(number.to_string().into_bytes()))
    }

    #[inline(always)]
    pub fn is(self, other: Self, text: &[u8]) -> bool {
        self.is_in(text, other, text)
    }

    /// As `is`, for an identifier from another text.
    #[inline(always)]
    fn is_in(self, text: &[u8], other: Self, other_text: &[u8]) -> bool {
        self.key == other.key && (self.key < HASHED || are_one_name(self.raw(text), other.raw(other_text)))
    }
}

fn are_one_name(first: &[u8], second: &[u8]) -> bool {
    first == second || unescape(first) == unescape(second)
}

/// An `Ident` with a short hash for its key, for a table that is large and seldom searched.
#[derive(Clone, Copy, Debug)]
pub struct PackedIdent {
    start: u32,
    len: u32,
    hash: u32,
}

impl PackedIdent {
    /// With the same bits at both ends, where hash tables look.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        u64::from(self.hash) << 32 | u64::from(self.hash)
    }

    #[inline(always)]
    pub fn is(self, other: Self, text: &[u8]) -> bool {
        let raw = |name: Self| &text[name.start as usize..][..name.len as usize];
        self.hash == other.hash
            && match (self.len, other.len) {
                (1.., 1..) => are_one_name(raw(self), raw(other)),
                (ours, theirs) => ours == theirs && self.start == other.start,
            }
    }
}

/// A map from the identifiers of one text.
#[derive(Clone, Debug)]
pub struct NameTable<T>(HashTable<(Ident, T)>);

impl<T> Default for NameTable<T> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<T: Copy> NameTable<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    #[inline]
    pub fn get(&self, text: &[u8], ident: Ident) -> Option<T> {
        self.get_foreign(text, ident, text)
    }

    /// Looks up an identifier that was read from `its_text`.
    #[inline]
    pub fn get_foreign(&self, text: &[u8], ident: Ident, its_text: &[u8]) -> Option<T> {
        let is_it = |(known, _): &(Ident, T)| known.is_in(text, ident, its_text);
        self.0.find(ident.hash(), is_it).map(|&(_, value)| value)
    }

    /// Adds the value if the identifier is new, and tells whether it was.
    #[inline]
    pub fn insert(&mut self, text: &[u8], ident: Ident, value: T) -> bool {
        match self.0.entry(ident.hash(), |(known, _)| known.is(ident, text), |(known, _)| known.hash()) {
            Entry::Occupied(_) => false,
            Entry::Vacant(place) => {
                place.insert((ident, value));
                true
            }
        }
    }
}

/// A map from bytes, which remembers what a piece of text was parsed to.
#[derive(Debug)]
pub struct TextCache<K, T> {
    entries: HashTable<(u64, std::ops::Range<usize>, K, T)>,
    texts: Vec<u8>,
}

impl<K, T> Default for TextCache<K, T> {
    fn default() -> Self {
        Self { entries: HashTable::new(), texts: Vec::new() }
    }
}

impl<K: Copy + Eq + std::hash::Hash, T: Copy> TextCache<K, T> {
    #[inline(always)]
    fn hash(text: &[u8], context: K) -> u64 {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(text);
        context.hash(&mut hasher);
        hasher.finish()
    }

    #[inline]
    pub fn get(&self, text: &[u8], context: K) -> Option<T> {
        let hash = Self::hash(text, context);
        let found = self.entries.find(hash, |(_, range, key, _)| *key == context && self.texts[range.clone()] == *text);
        found.map(|entry| entry.3)
    }

    pub fn insert(&mut self, text: &[u8], context: K, value: T) {
        let (hash, start) = (Self::hash(text, context), self.texts.len());
        self.texts.extend_from_slice(text);
        self.entries.insert_unique(hash, (hash, start..self.texts.len(), context, value), |entry| entry.0);
    }
}
