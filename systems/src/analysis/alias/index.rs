//! What is known of one variable index of an address.

use kernmill_engine::{BinaryOp, CastOp, Flags, Function, Op, Value};

/// An index as `value * factor + constant`, modulo the width of addresses.
pub(super) struct Linear {
    pub value: Value,
    /// Whether the value is extended with zeros, and not with its sign.
    pub is_unsigned: bool,
    pub factor: i64,
    pub constant: i64,
    /// The index minus the constant is a multiple of this even where the arithmetic wraps.
    pub multiple: i64,
}

impl Linear {
    /// Keeps every product of a factor or constant and a stride far from overflow.
    const LARGEST: i64 = 1 << 24;
    const MOST_STEPS: usize = 5;

    pub fn of(function: &Function, index: Value, address_bits: u32) -> Self {
        let mut linear = Self { value: index, is_unsigned: false, factor: 1, constant: 0, multiple: 1 };
        let mut is_exact = true;
        for _ in 0..Self::MOST_STEPS {
            let Some((inner, step_is_exact)) = linear.look_through(function, address_bits) else { break };
            if inner.factor == 0 || inner.factor.abs().max(inner.constant.abs()) > Self::LARGEST {
                break;
            }
            is_exact &= step_is_exact;
            linear = Self { multiple: if is_exact { inner.factor.abs() } else { linear.multiple }, ..inner };
        }
        linear
    }

    /// The same index in terms of an operand of its value, and whether that holds with no wrapping at all.
    fn look_through(&self, function: &Function, address_bits: u32) -> Option<(Self, bool)> {
        let (inst, op) = function.definition(self.value)?;
        let (flags, pool) = (function.flags(inst), &function.pool);
        let value = || function.operand(inst, 0);
        let op = match op {
            Op::Cast(CastOp::SExt) if !self.is_unsigned => return Some((Self { value: value(), ..*self }, true)),
            Op::Cast(CastOp::ZExt) => {
                let is_unsigned = !flags.contains(Flags::NON_NEGATIVE);
                return Some((Self { value: value(), is_unsigned, ..*self }, true));
            }
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl)) => op,
            Op::Binary(BinaryOp::Or) if flags.contains(Flags::DISJOINT) => BinaryOp::Add,
            _ => return None,
        };
        let right = pool.as_int(function.operand(inst, 1))?;
        let no_wrap = if self.is_unsigned { Flags::NO_UNSIGNED_WRAP } else { Flags::NO_SIGNED_WRAP };
        let is_exact = flags.intersects(no_wrap | Flags::DISJOINT);
        // An index into typed memory must be in bounds, so two that differ by a constant have wrapped alike.
        let may_wrap = right.width() >= address_bits || (pool.target().has_typed_memory && right.width() >= 32);
        let number = right.to_i64().filter(|number| (-Self::LARGEST..Self::LARGEST).contains(number))?;
        if !(is_exact || may_wrap) || (self.is_unsigned && number < 0) {
            return None;
        }
        let (factor, constant) = match op {
            BinaryOp::Add => (self.factor, self.constant + self.factor * number),
            BinaryOp::Sub => (self.factor, self.constant - self.factor * number),
            BinaryOp::Mul => (self.factor * number, self.constant),
            _ if (0..i64::from(right.width().min(24))).contains(&number) => (self.factor << number, self.constant),
            _ => return None,
        };
        Some((Self { value: value(), factor, constant, ..*self }, is_exact))
    }
}
