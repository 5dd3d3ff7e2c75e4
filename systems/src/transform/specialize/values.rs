//! The values that users give, and how they are shown to them.

use crate::simplify::Real;
use kernmill_engine::{Const, ConstKind, FloatKind, Int, Pool, Type, TypeKind};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpecValue {
    /// `true`, `false`, a decimal number that the type can hold, or its bits after `0x`.
    Text(String),
    /// The bits, as Vulkan takes them: any but zero is true, and a signed integer may be sign-extended.
    Bits(u64),
    /// As `Text`, and also the literals of C: `010` is eight, and `0x1.8p1f` is three.
    Literal(String),
}

impl fmt::Display for SpecValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Literal(text) => f.write_str(text),
            Self::Bits(bits) => write!(f, "{bits:#x}"),
        }
    }
}

/// The type of a specializable constant. Integers have up to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarType {
    Bool,
    Signed(u32),
    Unsigned(u32),
    Float(FloatKind),
}

impl ScalarType {
    pub(super) fn of(pool: &Pool, constant: Const) -> Option<Self> {
        let ty = match *pool.type_kind(pool.const_type(constant)) {
            TypeKind::Int { bits: 1, .. } => Self::Bool,
            TypeKind::Int { bits, signed: true } => Self::Signed(bits),
            TypeKind::Int { bits, .. } => Self::Unsigned(bits),
            TypeKind::Float(kind) => Self::Float(kind),
            _ => return None,
        };
        (1..=64).contains(&ty.bits()).then_some(ty)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
            Self::Float(kind) => kind.bits(),
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Signed(bits) => write!(f, "int{bits}"),
            Self::Unsigned(bits) => write!(f, "uint{bits}"),
            Self::Float(FloatKind::BFloat) => f.write_str("bfloat16"),
            Self::Float(FloatKind::E4M3) => f.write_str("float8e4m3"),
            Self::Float(FloatKind::E5M2) => f.write_str("float8e5m2"),
            Self::Float(kind) => write!(f, "float{}", kind.bits()),
        }
    }
}

/// The constant of type `ty`, which is a `scalar`, unless that cannot hold the value.
pub(super) fn intern(pool: &mut Pool, ty: Type, scalar: ScalarType, value: &SpecValue) -> Option<Const> {
    let width = scalar.bits();
    let fitting = |bits: u64| Some(Int::new(width, bits)).filter(|int| int.to_u64() == Some(bits));
    let signed = |value: i64| Some(Int::signed(width, value)).filter(|int| int.to_i64() == Some(value));
    let bits = match (value, scalar) {
        (&SpecValue::Bits(bits), ScalarType::Bool) => Int::new(1, (bits != 0).into()),
        (&SpecValue::Bits(bits), ScalarType::Signed(_)) => {
            let from_word = || signed((u32::try_from(bits).ok()? as i32).into());
            fitting(bits).or_else(|| signed(bits as i64)).or_else(from_word)?
        }
        (&SpecValue::Bits(bits), _) => fitting(bits)?,
        (SpecValue::Literal(literal), _) => {
            let text = super::literals::to_plain_text(literal, scalar)?;
            return intern(pool, ty, scalar, &SpecValue::Text(text));
        }
        (SpecValue::Text(text), _) => match (text.strip_prefix("0x").or(text.strip_prefix("0X")), scalar) {
            (Some(digits), _) => fitting(u64::from_str_radix(digits, 16).ok()?)?,
            (_, ScalarType::Bool) if let Ok(truth) = text.parse::<bool>() => Int::new(1, truth.into()),
            (_, ScalarType::Bool | ScalarType::Unsigned(_)) => fitting(text.parse().ok()?)?,
            (_, ScalarType::Signed(_)) => signed(text.parse().ok()?)?,
            (_, ScalarType::Float(kind)) => return parse_float(kind, text)?.intern(pool, ty),
        },
    };
    let is_float = matches!(scalar, ScalarType::Float(_));
    Some(pool.intern_const(ty, if is_float { ConstKind::Float(bits) } else { ConstKind::Int(bits) }))
}

/// The nearest value, unless a number is so large that it would become an infinity.
fn parse_float(kind: FloatKind, text: &str) -> Option<Real> {
    let value = if kind == FloatKind::Single { text.parse::<f32>().ok()?.into() } else { text.parse().ok()? };
    Real::rounded(kind, value).filter(|real| real.value.is_finite() || !text.bytes().any(|byte| byte.is_ascii_digit()))
}

/// A value as text that `intern` reads back, and as bits.
pub(super) fn describe(pool: &Pool, scalar: ScalarType, constant: Const) -> Option<(String, u64)> {
    let (ConstKind::Int(int) | ConstKind::Float(int)) = pool.const_kind(constant) else { return None };
    let bits = int.to_u64()?;
    let text = match (scalar, Real::of(pool, constant.into()).filter(|real| !real.value.is_nan())) {
        (ScalarType::Bool, _) => (bits != 0).to_string(),
        (ScalarType::Signed(_), _) => int.to_string(),
        (ScalarType::Unsigned(_), _) => bits.to_string(),
        (ScalarType::Float(FloatKind::Double), Some(real)) => format!("{:?}", real.value),
        (ScalarType::Float(_), Some(real)) => format!("{:?}", real.value as f32),
        (ScalarType::Float(_), None) => format!("{bits:#x}"),
    };
    Some((text, bits))
}
