//! Where divergence starts and where it ends.

use super::{Caution, intrinsics, spirv};
use kernmill_engine::{
    Attributes, Effects, Flags, Format, Function, FunctionTraits, Global, Inst, Op, SpaceKind, Value, Vendor,
};
use rustc_hash::FxHashMap;

/// What the lanes that run an instruction together get from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lanes {
    /// One value, whatever the operands.
    Agree,
    /// One value, if each operand is one value.
    FollowOperands,
    /// Perhaps a value each, whatever the operands.
    Differ,
}

pub(super) struct Sources<'a> {
    function: &'a Function,
    caution: Caution,
    /// What the name of each callee says.
    callees: FxHashMap<Global, Option<Lanes>>,
}

impl<'a> Sources<'a> {
    pub fn new(function: &'a Function, caution: Caution) -> Self {
        Self { function, caution, callees: FxHashMap::default() }
    }

    #[inline]
    pub fn lanes_of(&mut self, inst: Inst) -> Lanes {
        let function = self.function;
        let doubts_calls = || self.caution == Caution::BackEnd && function.pool.target().vendor == Vendor::Nvidia;
        match function.op(inst) {
            Op::Param if self.is_uniform_parameter(inst) => Lanes::Agree,
            Op::Param | Op::LandingPad | Op::FuncletPad => self.unknown(),
            Op::Load if function.flags(inst).contains(Flags::ATOMIC) => Lanes::Differ,
            Op::Load => self.lanes_of_memory(function.operand(inst, 0)),
            Op::Call | Op::Invoke | Op::Intrinsic(_) if doubts_calls() => Lanes::Differ,
            Op::Call | Op::Invoke => self.lanes_of_call(inst),
            Op::Extract if intrinsics::extracts_lane_mask(function, inst) => Lanes::Agree,
            Op::Opaque => spirv::lanes_of(function, inst).or_else(|| self.by_effects(inst)).unwrap_or(Lanes::Differ),
            Op::OpaqueTerminator if function.ty(inst) != kernmill_engine::Type::VOID => Lanes::Differ,
            _ => Lanes::FollowOperands,
        }
    }

    /// Of a value that comes from somewhere that the analysis does not follow.
    fn unknown(&self) -> Lanes {
        if self.caution == Caution::Hopeful { Lanes::FollowOperands } else { Lanes::Differ }
    }

    fn is_uniform_parameter(&self, parameter: Inst) -> bool {
        let function = self.function;
        let is_in_register = function.payload_data(parameter).result.attributes.contains(Attributes::IN_REGISTER);
        function.traits().intersects(FunctionTraits::ENTRY_POINT | FunctionTraits::KERNEL)
            || (is_in_register && function.pool.target().vendor == Vendor::Amd)
    }

    fn lanes_of_call(&mut self, call: Inst) -> Lanes {
        let pool = &self.function.pool;
        let Some(callee) = self.function.callee(call) else { return self.unknown() };
        let name = pool.symbol(pool.global(callee).name);
        let by_name = *self.callees.entry(callee).or_insert_with(|| intrinsics::lanes_of(name));
        match by_name {
            Some(Lanes::Agree) if self.caution == Caution::BackEnd && !intrinsics::is_known_to_back_end(name) => {
                Lanes::Differ
            }
            Some(lanes) => lanes,
            None if name.starts_with(b"llvm.") => self.by_effects(call).unwrap_or(Lanes::Differ),
            None => self.unknown(),
        }
    }

    /// Of an operation that computes its result from its operands and from memory, and does nothing else.
    fn by_effects(&self, inst: Inst) -> Option<Lanes> {
        let (function, pool) = (self.function, &self.function.pool);
        let effects = function.effects(inst);
        if !(Effects::READS | Effects::MAY_TRAP).contains(effects) {
            return None;
        }
        // State that no operand leads to may be a lane's own, unless it is all of memory as a buffer load reads it.
        if effects.contains(Effects::READS_HIDDEN) && !effects.contains(Effects::READS_SHARED) {
            return None;
        }
        let arguments = function.operand_count(inst) - usize::from(function.op(inst) != Op::Opaque);
        for operand in function.operands(inst).take(if effects.reads() { arguments } else { 0 }) {
            let is_pointer = pool.address_space(pool.scalar_of(function.type_of(operand))).is_some();
            if is_pointer && self.lanes_of_memory(operand) == Lanes::Differ {
                return None;
            }
        }
        Some(Lanes::FollowOperands)
    }

    /// Of what lanes find at one address.
    fn lanes_of_memory(&self, address: Value) -> Lanes {
        let (function, pool) = (self.function, &self.function.pool);
        let Some(space) = pool.address_space(pool.scalar_of(function.type_of(address))) else { return Lanes::Differ };
        if pool.target().format == Format::Spirv {
            return spirv::lanes_of_memory(function, space, address).unwrap_or(self.unknown());
        }
        match pool.target().space_kind(space) {
            SpaceKind::Buffer | SpaceKind::Workgroup | SpaceKind::Input => Lanes::FollowOperands,
            // Each lane has its own stack, and a generic pointer may lead there.
            _ => self.unknown(),
        }
    }
}
