//! Sixteen bytes of text at a time.
//!
//! A loop over bytes ends at a place that no processor can predict. A window finds that place with arithmetic.

use wide::u8x16;

#[derive(Clone, Copy)]
pub struct Window([u8; Self::BYTES]);

/// Some of a window's bytes, one bit for each.
#[derive(Clone, Copy)]
pub struct Places(u32);

impl Places {
    /// `Window::BYTES` if there is none.
    #[inline(always)]
    pub fn first(self) -> usize {
        (self.0 | 1 << Window::BYTES).trailing_zeros() as usize
    }

    /// How many of the first bytes are among them.
    #[inline(always)]
    pub fn run(self) -> usize {
        Self(!self.0).first()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// All other places.
    #[inline(always)]
    pub fn others(self) -> Self {
        Self(self.0 ^ 0xffff)
    }

    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// By count: ones in that many low bytes.
static LOW_BYTES: [u128; Window::BYTES + 1] = {
    let (mut masks, mut count) = ([u128::MAX; Window::BYTES + 1], 0);
    while count < Window::BYTES {
        masks[count] = (1 << (count * 8)) - 1;
        count += 1;
    }
    masks
};

/// Ones in that many low bytes.
#[inline(always)]
pub fn low_bytes(count: usize) -> u128 {
    LOW_BYTES[count]
}

impl Window {
    pub const BYTES: usize = 16;

    #[inline(always)]
    pub fn of(bytes: [u8; Self::BYTES]) -> Self {
        Self(bytes)
    }

    /// With zeros past the end of the text.
    #[inline(always)]
    pub fn at(text: &[u8], at: usize) -> Self {
        // No input is that long. Knowing so, the compiler checks the bounds with one comparison.
        let at = at as u32 as usize;
        let mut spare = None;
        Self(
            *text
                .get(at..at + Self::BYTES)
                .and_then(<[u8]>::as_array)
                .unwrap_or_else(|| near_end(text, at, &mut spare)),
        )
    }

    #[inline(always)]
    pub fn bytes(self) -> [u8; Self::BYTES] {
        self.0
    }

    /// That many bytes, the first of them lowest.
    #[inline(always)]
    pub fn start(self, count: usize) -> u128 {
        u128::from_le_bytes(self.0) & LOW_BYTES[count]
    }

    #[inline(always)]
    pub fn places_of(self, byte: u8) -> Places {
        Places(u8x16::from_array(self.0).simd_eq(u8x16::splat(byte)).to_bitmask())
    }

    #[inline(always)]
    pub fn places_within(self, low: u8, high: u8) -> Places {
        Places(within(u8x16::from_array(self.0), low, high).to_bitmask())
    }

    /// Of the bytes that `is_word_byte` accepts.
    #[inline(always)]
    pub fn word_places(self) -> Places {
        let bytes = u8x16::from_array(self.0);
        let is = |byte| bytes.simd_eq(u8x16::splat(byte));
        let letters = within(bytes | u8x16::splat(b'a' - b'A'), b'a', b'z');
        Places((letters | (within(bytes, b'-', b'9') ^ is(b'/')) | is(b'_') | is(b'$')).to_bitmask())
    }
}

/// It returns a reference, so that the caller has one load for both cases.
#[cold]
#[inline(never)]
fn near_end<'a>(text: &[u8], at: usize, spare: &'a mut Option<[u8; Window::BYTES]>) -> &'a [u8; Window::BYTES] {
    let rest = text.get(at..).unwrap_or_default();
    let bits = match text.last_chunk() {
        Some(&last) if !rest.is_empty() => u128::from_le_bytes(last) >> ((Window::BYTES - rest.len()) * 8),
        _ => rest.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte)),
    };
    spare.insert(bits.to_le_bytes())
}

/// The first place from `at` on that `wanted` gives, or the end of the text. For short distances it beats `memchr`.
#[inline(always)]
pub fn find(text: &[u8], mut at: usize, wanted: impl Fn(Window) -> Places) -> usize {
    let mut rest = text.get(at..).unwrap_or_default();
    while let Some((&bytes, after)) = rest.split_first_chunk() {
        let places = wanted(Window(bytes));
        if !places.is_empty() {
            return at + places.first();
        }
        (rest, at) = (after, at + Window::BYTES);
    }
    text.len().min(at + wanted(Window::at(text, at)).first())
}

/// How many of the eight bytes from `at` on are digits, and the value of those. This is quicker than a window is.
#[inline(always)]
pub fn leading_digits(text: &[u8], at: usize) -> (usize, u32) {
    digits_in((Window::at(text, at).start(8) as u64).to_le_bytes())
}

/// As `leading_digits`.
#[inline(always)]
pub fn digits_in(bytes: [u8; 8]) -> (usize, u32) {
    const EACH: u64 = u64::MAX / 255;
    let values = u64::from_le_bytes(bytes) ^ (EACH * u64::from(b'0'));
    let count = ((values.wrapping_add(EACH * (128 - 10)) | values) & (EACH * 128)).trailing_zeros() / 8;
    // Each step joins neighbouring groups of digits.
    let ones = values.unbounded_shl(64 - count * 8);
    let pairs = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (count as usize, (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
}

#[inline(always)]
fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    let offsets = bytes - u8x16::splat(low);
    offsets.min(u8x16::splat(high - low)).simd_eq(offsets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::lexer::is_word_byte;

    #[test]
    fn words_end_where_they_do_byte_by_byte() {
        for byte in 0..=u8::MAX {
            let expected = if is_word_byte(byte) { 3 } else { 1 };
            assert_eq!(Window::at(&[b'a', byte, b'b'], 0).word_places().run(), expected, "{byte}");
        }
    }

    #[test]
    fn the_end_of_the_text_reads_as_zeros() {
        for (length, at) in (0..40).flat_map(|length| (0..42).map(move |at| (length, at))) {
            let text: Vec<u8> = (1..=length).collect();
            let expected = std::array::from_fn(|index| text.get(at + index).copied().unwrap_or(0));
            assert_eq!(Window::at(&text, at).bytes(), expected);
        }
    }

    #[test]
    fn a_search_ends_at_its_byte_or_with_the_text() {
        for (length, at, place) in (0..40).flat_map(|n| (0..=n).flat_map(move |at| (0..42).map(move |it| (n, at, it))))
        {
            let text: Vec<u8> = (0..length).map(|index| u8::from(index == place)).collect();
            let expected = if (at..length).contains(&place) { place } else { length };
            assert_eq!(find(&text, at, |window| window.places_of(1)), expected);
        }
    }

    #[test]
    fn digits_give_their_value() {
        for number in [0, 7, 10, 999, 1234, 50_607, 999_999, 1_000_000, 87_654_321, 99_999_999] {
            for rest in [&b""[..], b", align 4", b":", b"/1", b"\xb5\xff"] {
                let digits = number.to_string();
                assert_eq!(leading_digits(&[digits.as_bytes(), rest].concat(), 0), (digits.len(), number));
            }
        }
    }
}
