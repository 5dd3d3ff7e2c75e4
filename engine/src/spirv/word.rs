//! Words that know whether they are ids, and of what.

use crate::{Id, entity};

entity! {
    /// An id of the input. Its index is its number there.
    pub struct InputId = "%";
}

/// What a word's value counts. The roles up to `Extra` name something outside functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// An id of the input.
    Input,
    /// A type that the input does not declare; likewise `Const` and `Global`.
    Type,
    Const,
    Global,
    /// A call that was inlined.
    Site,
    /// One of the few declarations that the writer may have to add, such as `Word::GLSL`.
    Extra,
    /// An instruction or block, counted through the whole module.
    Local,
    /// A result that the IR has no id for, counted among those of its piece.
    Fresh,
    Literal,
    /// In a template: the instruction's next operand.
    Hole,
}

impl Role {
    pub const DECLARED: usize = Self::Extra as usize + 1;
    pub const COUNT: usize = Self::Hole as usize + 1;

    #[inline]
    pub fn is_declared(self) -> bool {
        (self as usize) < Self::DECLARED
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    /// Bytes, so that a word needs no padding.
    value: [u8; 4],
    pub role: Role,
}

const _: () = assert!(size_of::<Word>() == 5);

impl Word {
    pub const HOLE: Self = Self::new(Role::Hole, 0);
    /// The import of `GLSL.std.450`, where the input has none.
    pub const GLSL: Self = Self::new(Role::Extra, 0);
    pub const DEBUG_INFO_NONE: Self = Self::new(Role::Extra, 1);

    #[inline]
    pub const fn new(role: Role, value: u32) -> Self {
        Self { value: value.to_le_bytes(), role }
    }

    #[inline]
    pub const fn literal(value: u32) -> Self {
        Self::new(Role::Literal, value)
    }

    #[inline]
    pub fn of(role: Role, id: impl Id) -> Self {
        Self::new(role, id.index() as u32)
    }

    #[inline]
    pub fn value(self) -> u32 {
        u32::from_le_bytes(self.value)
    }

    #[inline]
    pub fn id<I: Id>(self) -> I {
        I::new(self.value() as usize)
    }

    #[inline]
    pub fn as_input(self) -> Option<InputId> {
        (self.role == Role::Input).then(|| InputId::at(self.value()))
    }

    /// Of an instruction's first word.
    #[inline]
    pub fn opcode(self) -> u32 {
        self.value() & 0xffff
    }

    /// Of an instruction's first word.
    #[inline]
    pub fn count(self) -> usize {
        self.value() as usize >> 16
    }

    /// Appends the word to a template: the bytes of a payload's or a note's syntax.
    #[inline]
    pub fn push_to(self, template: &mut Vec<u8>) {
        let [a, b, c, d] = self.value;
        template.extend([a, b, c, d, self.role as u8]);
    }
}

impl std::hash::Hash for Word {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.value()) << 8 | self.role as u64);
    }
}

impl From<InputId> for Word {
    #[inline]
    fn from(id: InputId) -> Self {
        Self::of(Role::Input, id)
    }
}

/// The words of a template, which are literals, holes and what is declared outside functions.
#[inline]
pub fn template(bytes: &[u8]) -> impl ExactSizeIterator<Item = Word> + Clone + '_ {
    bytes.as_chunks::<5>().0.iter().map(|&[a, b, c, d, role]| {
        use Role::*;
        const ROLES: [Role; Role::COUNT] = [Input, Type, Const, Global, Site, Extra, Local, Fresh, Literal, Hole];
        Word { value: [a, b, c, d], role: ROLES.get(usize::from(role)).copied().unwrap_or(Literal) }
    })
}

/// Appends an instruction that is known to be short enough.
pub fn push_instruction(out: &mut Vec<Word>, opcode: impl Into<u32>, operands: impl IntoIterator<Item = Word>) {
    let start = out.len();
    out.push(Word::literal(opcode.into()));
    out.extend(operands);
    close_instruction(&mut out[start..]);
}

/// Puts the instruction's length into its first word, and tells whether it fits.
#[inline]
pub fn close_instruction(words: &mut [Word]) -> bool {
    let count = u16::try_from(words.len()).unwrap_or(0);
    words[0] = Word::literal(u32::from(count) << 16 | words[0].opcode());
    count > 0
}

/// The string that starts the words.
pub fn string(words: &[Word]) -> Vec<u8> {
    let Some(last) = words.iter().position(|word| ends_string(word.value())) else {
        return words.iter().flat_map(|word| word.value).collect();
    };
    let rest = words[last].value.iter().take_while(|&&byte| byte != 0);
    let mut bytes = Vec::with_capacity(last * 4 + rest.clone().count());
    words[..last].iter().for_each(|word| bytes.extend_from_slice(&word.value));
    rest.for_each(|&byte| bytes.push(byte));
    bytes
}

/// Whether one of its bytes is zero.
#[inline]
pub fn ends_string(word: u32) -> bool {
    word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080 != 0
}

pub fn string_words(text: &[u8]) -> impl Iterator<Item = Word> + '_ {
    let (whole, rest) = text.as_chunks();
    let last = rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    whole.iter().map(|&value| Word { value, role: Role::Literal }).chain([Word::literal(last)])
}
