//! Numbers as C writes them.

use super::values::ScalarType;

/// The literal in the form that `SpecValue::Text` takes. `None` if it cannot be one of that type.
pub(super) fn to_plain_text(literal: &str, scalar: ScalarType) -> Option<String> {
    let lower = literal.to_ascii_lowercase();
    let (sign, number) = match lower.strip_prefix('-') {
        Some(number) => ("-", number),
        None => ("", lower.strip_prefix('+').unwrap_or(&lower)),
    };
    match (scalar, number.strip_prefix("0x")) {
        (ScalarType::Bool, _) => return Some(literal.into()),
        (ScalarType::Float(_), Some(digits)) if digits.contains('p') => {
            return Some(format!("{sign}{:e}", hexadecimal_float(digits)?));
        }
        (ScalarType::Float(_), None) if number != "inf" => {
            return Some(format!("{sign}{}", number.strip_suffix(['f', 'l']).unwrap_or(number)));
        }
        (ScalarType::Float(_), _) => return Some(literal.into()),
        _ => {}
    }
    let digits = number.trim_end_matches(['u', 'l']);
    let magnitude = match (digits.strip_prefix("0x"), sign) {
        // It gives the bits, and so may set the sign.
        (Some(_), "") => return Some(digits.into()),
        (Some(digits), _) => u64::from_str_radix(digits, 16),
        (None, _) => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    Some(format!("{sign}{}", magnitude.ok()?))
}

/// Takes what follows `0x`, as in `1.8p3`.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent: i16 = exponent.trim_end_matches(['f', 'l']).parse().ok()?;
    let exponent = i32::from(exponent) - 4 * i32::try_from(fraction.len()).ok()?;
    // In two steps, since the whole power need not be a number even where the product is.
    let value = mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
    value.is_finite().then_some(value)
}
