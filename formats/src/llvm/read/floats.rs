//! Float literals, in the spellings of every release.

use kernmill_engine::FloatKind;
use num_bigint::BigUint;

/// Past this, an exponent is out of range for every format, however many digits a literal may have.
const MAX_EXPONENT: u32 = 1 << 15;

/// The literal's bits. `None` if it is malformed, or the type cannot hold it.
pub fn float_bits(kind: FloatKind, literal: &str) -> Option<u128> {
    if let Some(digits) = literal.strip_prefix("f0x") {
        return hexadecimal(digits).filter(|_| digits.len() * 4 == kind.bits() as usize);
    }
    if let Some(digits) = literal.strip_prefix("0x").filter(|digits| !digits.contains('.')) {
        return old_bit_pattern(kind, digits);
    }
    let is_negative = literal.starts_with('-');
    let magnitude = literal.strip_prefix(['+', '-']).unwrap_or(literal);
    let format = Format::of(kind)?;
    if !magnitude.starts_with(|first: char| first.is_ascii_digit()) {
        let has_sign = magnitude.len() < literal.len();
        return format.special(magnitude).filter(|_| has_sign).map(|bits| bits | format.sign(is_negative));
    }
    if let Some(bits) = common_decimal(kind, magnitude) {
        return Some(bits | format.sign(is_negative));
    }
    let ratio = Ratio::parse(magnitude)?;
    if kind == FloatKind::DoubleDouble {
        return double_double(&ratio, is_negative);
    }
    Some(format.encode(&ratio)? | format.sign(is_negative))
}

fn hexadecimal(digits: &str) -> Option<u128> {
    u128::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// Nearly every literal is one of these, which need no big numbers.
fn common_decimal(kind: FloatKind, magnitude: &str) -> Option<u128> {
    match kind {
        _ if magnitude == "0.000000e+00" => Some(0),
        _ if !magnitude.contains('.') => None,
        FloatKind::Single => magnitude.parse::<f32>().ok().filter(|it| it.is_normal()).map(|it| it.to_bits().into()),
        FloatKind::Double => magnitude.parse::<f64>().ok().filter(|it| it.is_normal()).map(|it| it.to_bits().into()),
        _ => None,
    }
}

/// What follows `0x`: a letter for the type and its bits, or the bits of a double with the same value.
fn old_bit_pattern(kind: FloatKind, digits: &str) -> Option<u128> {
    let Some((letter @ ("H" | "R" | "K" | "L" | "M"), digits)) = digits.split_at_checked(1) else {
        return narrowed(kind, f64::from_bits(hexadecimal(digits)?.try_into().ok()?));
    };
    let bits = hexadecimal(digits).filter(|bits| bits.unbounded_shr(kind.bits()) == 0)?;
    match (letter, kind) {
        ("H", FloatKind::Half) | ("R", FloatKind::BFloat) | ("K", FloatKind::X87) => Some(bits),
        // The low half is written first.
        ("L", FloatKind::Quad) | ("M", FloatKind::DoubleDouble) => Some(bits.rotate_left(64)),
        _ => None,
    }
}

/// `None` unless the type holds the value exactly.
fn narrowed(kind: FloatKind, double: f64) -> Option<u128> {
    let (bits, back, fraction_bits) = match kind {
        FloatKind::Double => return Some(double.to_bits().into()),
        FloatKind::Single => ((double as f32).to_bits(), f64::from(double as f32), 23),
        FloatKind::Half => (half::f16::from_f64(double).to_bits().into(), half::f16::from_f64(double).to_f64(), 10),
        FloatKind::BFloat => (half::bf16::from_f64(double).to_bits().into(), half::bf16::from_f64(double).to_f64(), 7),
        _ => return None,
    };
    if !double.is_nan() {
        return (back == double).then_some(bits.into());
    }
    // Converting would quiet a NaN, so its bits are moved by hand.
    let double = double.to_bits();
    let dropped = 52 - fraction_bits;
    let sign_bit = kind.bits() - 1;
    let exponent = (1 << sign_bit) - (1 << fraction_bits);
    let narrow = ((double >> 63) << sign_bit) | exponent | (double << 12 >> 12 >> dropped);
    (double.trailing_zeros() >= dropped).then_some(narrow.into())
}

/// A literal's exact value: `numerator / denominator * 2^exponent`.
struct Ratio {
    numerator: BigUint,
    denominator: BigUint,
    exponent: i64,
}

impl Ratio {
    /// Takes `1.5e-3` or `0x1.8p3`.
    fn parse(magnitude: &str) -> Option<Self> {
        let (radix, marks, text) = match magnitude.strip_prefix("0x") {
            Some(text) => (16, ['p', 'P'], text),
            None => (10, ['e', 'E'], magnitude),
        };
        let (digits, exponent) = text.split_once(marks).or((radix == 10).then_some((text, "0")))?;
        let exponent = exponent.parse::<i32>().ok().filter(|exponent| exponent.unsigned_abs() <= MAX_EXPONENT)?;
        let (whole, fraction) = digits.split_once('.')?;
        let digits = [whole, fraction].concat();
        if !digits.chars().all(|digit| digit.is_digit(radix)) {
            return None;
        }
        let numerator = BigUint::parse_bytes(digits.as_bytes(), radix)?;
        let one = BigUint::from(1u8);
        if radix == 16 {
            return Some(Self {
                numerator,
                denominator: one,
                exponent: i64::from(exponent) - 4 * fraction.len() as i64,
            });
        }
        let exponent = i64::from(exponent) - fraction.len() as i64;
        let fives = BigUint::from(5u8).pow(exponent.unsigned_abs() as u32);
        Some(match exponent {
            0.. => Self { numerator: numerator * fives, denominator: one, exponent },
            _ => Self { numerator, denominator: fives, exponent },
        })
    }

    /// The nearest `significand * 2^exponent` with that many bits and at least that exponent, with ties to even.
    /// Rounding up may give the significand one more bit. `None` if a value that is not zero rounds to zero.
    fn round(&self, precision: u32, least_exponent: i64) -> Option<(u128, i64)> {
        if self.numerator == BigUint::ZERO {
            return Some((0, least_exponent));
        }
        // The lengths give the exponent, or one less.
        let magnitude = self.numerator.bits() as i64 - self.denominator.bits() as i64 + self.exponent;
        let mut exponent = (magnitude - i64::from(precision)).max(least_exponent);
        loop {
            let shift = self.exponent - exponent;
            let numerator = &self.numerator << shift.max(0);
            let denominator = &self.denominator << (-shift).max(0);
            let floor = u128::try_from(&numerator / &denominator).ok()?;
            if floor >> precision != 0 {
                exponent += 1;
                continue;
            }
            let twice_the_rest = (numerator % &denominator) << 1;
            let rounds_up = twice_the_rest > denominator || (twice_the_rest == denominator && floor % 2 == 1);
            let significand = floor + u128::from(rounds_up);
            return (significand != 0).then_some((significand, exponent));
        }
    }
}

/// The layout of an IEEE format.
#[derive(Clone, Copy)]
struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// Whether the bit before the point is stored too, as the x87 does.
    stores_leading_bit: bool,
}

impl Format {
    /// For a pair of doubles, that of the first, which is in the low bits.
    fn of(kind: FloatKind) -> Option<Self> {
        let (exponent_bits, fraction_bits) = match kind {
            FloatKind::Half => (5, 10),
            FloatKind::BFloat => (8, 7),
            FloatKind::Single => (8, 23),
            FloatKind::Double | FloatKind::DoubleDouble => (11, 52),
            FloatKind::X87 => (15, 63),
            FloatKind::Quad => (15, 112),
            _ => return None,
        };
        Some(Self { exponent_bits, fraction_bits, stores_leading_bit: kind == FloatKind::X87 })
    }

    fn sign(self, is_negative: bool) -> u128 {
        u128::from(is_negative) << (self.exponent_bits + self.fraction_bits + u32::from(self.stores_leading_bit))
    }

    /// The biased exponent of infinities and NaNs.
    fn top_exponent(self) -> u128 {
        (1 << self.exponent_bits) - 1
    }

    fn least_exponent(self) -> i64 {
        2 - (1 << (self.exponent_bits - 1)) - i64::from(self.fraction_bits)
    }

    fn pack(self, biased_exponent: u128, fraction: u128) -> u128 {
        let high = if self.stores_leading_bit {
            biased_exponent << 1 | u128::from(biased_exponent != 0)
        } else {
            biased_exponent
        };
        high << self.fraction_bits | fraction
    }

    /// Takes `inf`, `qnan`, `nan(0x1)` or `snan(0x1)`.
    fn special(self, name: &str) -> Option<u128> {
        let quiet = 1 << (self.fraction_bits - 1);
        let payload = |rest: &str| hexadecimal(rest.strip_suffix(')')?).filter(|&payload| payload < quiet);
        let fraction = match name.split_once("(0x") {
            None if name == "inf" => 0,
            None if name == "qnan" => quiet,
            Some(("nan", rest)) => quiet | payload(rest)?,
            Some(("snan", rest)) => payload(rest).filter(|&payload| payload != 0)?,
            _ => return None,
        };
        Some(self.pack(self.top_exponent(), fraction))
    }

    /// `None` if the value overflows, or underflows to zero.
    fn encode(self, ratio: &Ratio) -> Option<u128> {
        let (significand, exponent) = ratio.round(self.fraction_bits + 1, self.least_exponent())?;
        // The leading bit, and a carry out of it, add to the exponent.
        let biased_exponent = (exponent - self.least_exponent()) as u128 + (significand >> self.fraction_bits);
        let fraction = significand & ((1 << self.fraction_bits) - 1);
        (biased_exponent < self.top_exponent()).then(|| self.pack(biased_exponent, fraction))
    }
}

/// The value to 106 bits, as the nearest double and a second one for the rest.
fn double_double(ratio: &Ratio, is_negative: bool) -> Option<u128> {
    let format = Format::of(FloatKind::Double)?;
    let (significand, exponent) = ratio.round(106, format.least_exponent())?;
    let encode = |part: u128| format.encode(&Ratio { numerator: part.into(), denominator: 1u8.into(), exponent });
    let first = significand as f64 as u128;
    let rest_is_negative = first != significand && (first > significand) != is_negative;
    let second = encode(first.abs_diff(significand))? | format.sign(rest_is_negative);
    Some(second << 64 | encode(first)? | format.sign(is_negative))
}
