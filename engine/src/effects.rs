//! What an instruction may do besides giving its result.

use crate::{Attributes, BinaryOp, CastOp, Flags, Function, Inst, Intrinsic, Op};

bitflags::bitflags! {
    /// Every bit restricts passes, so the union is always safe and two true descriptions may be intersected.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u32 {
        /// Memory based on a pointer operand, at any offset.
        const READS_ARGUMENTS = 1;
        const WRITES_ARGUMENTS = 1 << 1;
        /// State that no pointer in the module reaches.
        const READS_HIDDEN = 1 << 2;
        const WRITES_HIDDEN = 1 << 3;
        /// Any global or escaped memory that other invocations can see.
        const READS_SHARED = 1 << 4;
        const WRITES_SHARED = 1 << 5;
        /// Any global or escaped memory that belongs to this invocation; see `SpaceKind::is_private`.
        const READS_PRIVATE = 1 << 6;
        const WRITES_PRIVATE = 1 << 7;

        /// Running it where it did not run before may be undefined behaviour.
        const MAY_TRAP = 1 << 8;
        /// It may loop forever, end the invocation or demote it.
        const MAY_NOT_RETURN = 1 << 9;
        const MAY_UNWIND = 1 << 10;
        /// Volatile, atomic or a barrier: never removed, merged or moved.
        const ORDERED = 1 << 11;
        /// Its result or effect depends on which lanes run it together.
        const LANE_DEPENDENT = 1 << 12;
        /// It stays where it is and equals no other instruction, though it may go if it is unused.
        const PINNED = 1 << 13;
        const NO_DUPLICATE = 1 << 14;
        const NO_MERGE = 1 << 15;
        const RETURNS_TWICE = 1 << 16;
        /// A call that must stay directly before the return of its value.
        const ENDS_FRAME = 1 << 17;

        const READS = 0x55;
        const WRITES = 0xaa;
        const MEMORY = 0xff;
        /// Control may not reach the next instruction.
        const MAY_LEAVE = Self::MAY_NOT_RETURN.bits() | Self::MAY_UNWIND.bits();
        /// A call of which nothing is known.
        const UNKNOWN = Self::MEMORY.bits() | Self::MAY_TRAP.bits() | Self::MAY_LEAVE.bits();
    }
}

impl Effects {
    #[inline]
    pub fn reads(self) -> bool {
        self.intersects(Self::READS)
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.intersects(Self::WRITES)
    }

    /// Whether the instruction must run even if its result is unused.
    #[inline]
    pub fn is_observable(self) -> bool {
        self.intersects(Self::WRITES | Self::MAY_LEAVE | Self::ORDERED | Self::RETURNS_TWICE | Self::ENDS_FRAME)
    }
}

impl Function {
    /// The instruction's effects. With none at all it is a pure function of its operands that may run anywhere.
    #[inline]
    pub fn effects(&self, inst: Inst) -> Effects {
        let trap_if = |may_trap: bool| if may_trap { Effects::MAY_TRAP } else { Effects::empty() };
        let target = || self.pool.target();
        match self.op(inst) {
            Op::Binary(op) if op.is_division() => trap_if(!self.is_safe_division(inst, op)),
            Op::Cast(CastOp::FloatToSigned | CastOp::FloatToUnsigned) => trap_if(!target().has_poison),
            Op::ExtractElement | Op::InsertElement => trap_if(!target().has_poison),
            Op::AccessChain => trap_if(!self.has_constant_indices_in_bounds(inst)),
            Op::Load => self.access_effects(inst, Effects::READS_ARGUMENTS),
            Op::Store => self.access_effects(inst, Effects::WRITES_ARGUMENTS),
            Op::Alloca | Op::Param | Op::LandingPad | Op::FuncletPad => Effects::PINNED,
            Op::Resume => Effects::MAY_UNWIND,
            Op::Call | Op::Invoke => self.call_effects(inst),
            Op::Intrinsic(intrinsic) => self.intrinsic_effects(inst, intrinsic),
            Op::Opaque | Op::OpaqueTerminator => self.payload_data(inst).effects,
            _ => Effects::empty(),
        }
    }

    /// Whether the instruction or parameter stands where a tile meets the rest of its function.
    pub fn is_seam(&self, inst: Inst) -> bool {
        self.payload_data(inst).result.attributes.contains(Attributes::SEAM)
    }

    /// Whether a call has operand bundles. What they do is not limited by what the callee's body does.
    #[inline]
    pub fn has_bundles(&self, call: Inst) -> bool {
        self.payload_data(call).result.attributes.contains(Attributes::HAS_BUNDLES)
    }

    #[inline]
    fn call_effects(&self, call: Inst) -> Effects {
        let at_site = self.payload_data(call).effects;
        match self.callee(call) {
            Some(callee) if !self.has_bundles(call) => at_site & self.pool.global(callee).effects,
            _ => at_site,
        }
    }

    /// As `Effects::is_observable`, without working out whether a pure operation may trap.
    #[inline]
    pub fn is_observable(&self, inst: Inst) -> bool {
        use Op::*;
        matches!(self.op(inst), Load | Store | Call | Invoke | Resume | Intrinsic(_) | Opaque | OpaqueTerminator)
            && self.effects(inst).is_observable()
    }

    /// Whether the instruction can go without anyone noticing.
    #[inline]
    pub fn is_trivially_dead(&self, inst: Inst) -> bool {
        let op = self.op(inst);
        let is_structural = op.is_terminator() || op.is_pad() || op.is_debug() || matches!(op, Op::Param | Op::Removed);
        self.use_count(inst) == 0 && !is_structural && !self.is_observable(inst)
    }

    #[inline]
    fn access_effects(&self, inst: Inst, plain: Effects) -> Effects {
        let mut effects = plain | Effects::MAY_TRAP;
        if self.flags(inst).intersects(Flags::VOLATILE | Flags::ORDERED) {
            effects |= Effects::MEMORY | Effects::ORDERED;
            effects.set(Effects::MAY_NOT_RETURN, plain.writes() && self.flags(inst).contains(Flags::VOLATILE));
        }
        effects
    }

    fn intrinsic_effects(&self, inst: Inst, intrinsic: Intrinsic) -> Effects {
        use Intrinsic::*;
        match intrinsic {
            MemCopy | MemMove | CopyMemory => {
                self.access_effects(inst, Effects::READS_ARGUMENTS | Effects::WRITES_ARGUMENTS)
            }
            MemSet | LifetimeStart | LifetimeEnd => self.access_effects(inst, Effects::WRITES_ARGUMENTS),
            Assume | ScopeDeclaration => Effects::WRITES_HIDDEN | Effects::MAY_TRAP,
            _ => Effects::empty(),
        }
    }

    fn is_safe_division(&self, inst: Inst, op: BinaryOp) -> bool {
        let is_unsigned = matches!(op, BinaryOp::UDiv | BinaryOp::URem);
        let divisor = self.pool.splat_int(self.operand(inst, 1));
        divisor.is_some_and(|divisor| !divisor.is_zero() && (is_unsigned || !divisor.is_all_ones()))
    }
}
