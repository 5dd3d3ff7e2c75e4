//! Values that cannot be poison or undef.
//!
//! SPIR-V has no poison constant, but an oversized shift or a variable that was never set gives poison all the same.

use super::{Lens, NARROW_PHI, View};
use kernmill_engine::{
    Attributes, BinaryOp, CastOp, Const, ConstKind, Flags, Function, Inst, Intrinsic, Meaning, Op, SpaceKind, Value,
};

/// How many values are looked at for one question.
const STEPS: usize = 24;

/// Whether the value is known not to be poison. It may be undef.
pub fn is_never_poison(function: &Function, value: Value) -> bool {
    Lens::plain(function).is_never_poison(value)
}

/// Whether the value is known to be neither poison nor undef, so that a branch on it is defined.
pub fn is_well_defined(function: &Function, value: Value) -> bool {
    Lens::plain(function).is_well_defined(value)
}

impl<V: View> Lens<'_, V> {
    pub(crate) fn is_never_poison(self, value: Value) -> bool {
        // Without a poison constant, undef is also what a variable that was never set holds.
        self.is_defined(value, self.has_poison())
    }

    /// Whether the value is no worse than undef.
    pub(crate) fn may_replace_undef(self, value: Value) -> bool {
        !self.has_poison() || self.is_never_poison(value)
    }

    pub(crate) fn is_well_defined(self, value: Value) -> bool {
        self.is_defined(value, false)
    }

    /// Whether nothing that the value is computed from makes it undefined. A cycle of phis adds no such thing.
    fn is_defined(self, value: Value, allows_undef: bool) -> bool {
        let mut seen = smallvec::SmallVec::<[Value; STEPS]>::from_slice(&[value]);
        let mut next = 0;
        while let Some(&value) = seen.get(next) {
            next += 1;
            let mut add = |part| {
                let is_new = !seen.contains(&part);
                let has_room = seen.len() < STEPS;
                if is_new && has_room {
                    seen.push(part);
                }
                !is_new || has_room
            };
            let is_defined = match (value.as_inst(), value.as_const()) {
                (Some(inst), _) if self.is_declared_defined(inst) => true,
                (Some(inst), _) => {
                    let count = self.function.operand_count(inst);
                    count <= STEPS && self.only_passes_on(inst) && (0..count).all(|at| add(self.operand(inst, at)))
                }
                (_, constant) => constant.is_some_and(|constant| self.is_defined_constant(constant, allows_undef, add)),
            };
            if !is_defined {
                return false;
            }
        }
        true
    }

    fn is_defined_constant(self, constant: Const, allows_undef: bool, mut add: impl FnMut(Value) -> bool) -> bool {
        match self.pool().const_kind(constant) {
            ConstKind::Poison | ConstKind::Expression { .. } => false,
            ConstKind::Undef => allows_undef,
            ConstKind::Composite(parts) => parts.len() <= STEPS && parts.iter().all(|&part| add(part.into())),
            ConstKind::Splat(element) => add((*element).into()),
            _ => true,
        }
    }

    fn is_declared_defined(self, inst: Inst) -> bool {
        let says_so = || self.function.payload_data(inst).result.attributes.contains(Attributes::NO_UNDEF);
        match self.function.op(inst) {
            Op::Freeze | Op::Alloca => true,
            Op::Param | Op::Call | Op::Invoke => says_so(),
            Op::Load if !self.has_poison() => {
                let space = self.pool().address_space(self.function.type_of(self.operand(inst, 0)));
                space.is_some_and(|space| {
                    matches!(self.pool().target().space_kind(space), SpaceKind::Input | SpaceKind::Buffer)
                })
            }
            Op::Load => self.view.trusts_flags() && self.function.has_note(inst, Meaning::NoUndef),
            _ => false,
        }
    }

    /// Whether the result is undefined only if an operand is.
    fn only_passes_on(self, inst: Inst) -> bool {
        use Intrinsic::*;
        let function = self.function;
        let is_harmless = Flags::NO_SIGNED_ZEROS | Flags::RECIPROCAL | Flags::CONTRACT | Flags::REASSOCIATE;
        if function.flags(inst).intersects(Flags::PROMISES - is_harmless) {
            return false;
        }
        match function.op(inst) {
            Op::Binary(op) if op.is_shift() => {
                let amount = self.unsigned(self.operand(inst, 1));
                amount.zip(self.width(inst.into())).is_some_and(|(amount, width)| amount < width.into())
            }
            Op::Binary(BinaryOp::SRem | BinaryOp::SMod) => self.pool().target().defines_negative_remainders,
            Op::Binary(BinaryOp::FRem | BinaryOp::FMod) => self.has_poison(),
            Op::Cast(op) => !matches!(op, CastOp::FloatToSigned | CastOp::FloatToUnsigned | CastOp::AddressSpace),
            Op::Phi => function.operand_count(inst) <= NARROW_PHI,
            Op::Copy | Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Select => true,
            Op::Extract | Op::Insert | Op::Construct | Op::Offset => true,
            Op::Intrinsic(SMin | SMax | UMin | UMax | CountOnes | ByteSwap | BitReverse | Expect) => {
                let payload = function.payload_data(inst);
                let mut facts = payload.arguments.iter().chain([&payload.result]);
                !facts.any(|facts| facts.attributes.contains(Attributes::MAY_BECOME_POISON))
                    && function.meanings(inst).all(|meaning| meaning == Meaning::Hint)
            }
            _ => false,
        }
    }
}
