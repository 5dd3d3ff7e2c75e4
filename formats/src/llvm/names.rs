//! Identifiers, which stay in the input and are compared there.

use super::lexer::unescape;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use kernmill_engine::Name;
use std::borrow::Cow;
use std::hash::Hasher;

/// A name, bare of sigil and quotes, or a number.
#[derive(Clone, Copy, Debug)]
pub struct Ident {
    /// Where the name starts, or the number.
    start: u32,
    /// Zero for a number.
    len: u32,
    hash: u32,
}

#[inline(always)]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

impl Ident {
    #[inline(always)]
    pub fn numbered(number: u32) -> Self {
        let product = u64::from(number).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { start: number, len: 0, hash: (product >> 32) as u32 }
    }

    #[inline(always)]
    pub fn named(start: usize, name: &[u8]) -> Self {
        Self { start: start as u32, len: name.len() as u32, hash: hash_bytes(name) as u32 }
    }

    pub fn quoted(start: usize, raw: &[u8]) -> Self {
        Self { start: start as u32, len: raw.len() as u32, hash: hash_bytes(&unescape(raw)) as u32 }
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

    /// With the same bits at both ends, where hash tables look.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        u64::from(self.hash) << 32 | u64::from(self.hash)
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
        self.hash == other.hash && self.is_in(text, other, text)
    }

    /// As `is`, for an identifier from another text.
    #[inline(always)]
    fn is_in(self, text: &[u8], other: Self, other_text: &[u8]) -> bool {
        if self.len == 0 || other.len == 0 {
            return self.number() == other.number();
        }
        let (ours, theirs) = (self.raw(text), other.raw(other_text));
        ours == theirs || unescape(ours) == unescape(theirs)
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
        let is_it = |(known, _): &(Ident, T)| known.hash == ident.hash && known.is_in(text, ident, its_text);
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
