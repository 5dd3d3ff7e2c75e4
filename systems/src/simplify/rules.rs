//! What rules answer, and how they are written.

use kernmill_engine::{Pool, Type, Value};

/// What a rule found. Constants are named and not interned, so that rules only read.
#[derive(Clone, Copy, Debug)]
pub(super) enum Answer {
    Same(Value),
    /// Sign-extended, in every lane.
    Int(i64),
    /// Zero bits, of any type.
    Zero,
    Undef,
    Poison,
}

impl Answer {
    pub const ONES: Self = Self::Int(-1);

    pub fn of_bool(value: bool) -> Self {
        if value { Self::ONES } else { Self::Zero }
    }

    pub fn intern(self, pool: &mut Pool, ty: Type) -> Value {
        match self {
            Self::Same(value) => value,
            Self::Int(value) => pool.int(ty, value).into(),
            Self::Zero => pool.zero(ty).into(),
            Self::Undef => pool.undef(ty).into(),
            Self::Poison => pool.poison(ty).into(),
        }
    }
}

/// Tries a rule with its operands in both orders.
#[inline]
pub(super) fn either_way<T>(a: Value, b: Value, rule: impl Fn(Value, Value) -> Option<T>) -> Option<T> {
    rule(a, b).or_else(|| rule(b, a))
}

/// A table of rules that gives the answer of the first that applies. A row is `(condition) => answer`, and its
/// condition is anything that may follow `if`.
macro_rules! rules {
    ($(($($condition:tt)+) => $answer:expr,)+) => {
        $(if $($condition)+ { Some($answer) } else)+ { None }
    };
}
pub(super) use rules;
