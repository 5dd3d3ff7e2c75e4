//! One view of `Offset` and `AccessChain`, so that passes need not tell them apart.

use super::Function;
use crate::{Attributes, Inst, Op, Type, TypeKind, Value};

/// What one index does to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressStep {
    pub index: Value,
    /// The composite that it descends into, or `None` for the first index of an `Offset`.
    pub within: Option<Type>,
    /// The type that it arrives at.
    pub part: Type,
    /// The step adds `index * stride + offset` bytes, with the index sign-extended. `None` if that is not known.
    pub stride_and_offset: Option<(u64, u64)>,
}

impl Function {
    /// The type that the indices of an `Offset` or `AccessChain` apply to.
    #[inline]
    pub fn indexed_type(&self, inst: Inst) -> Option<Type> {
        match self.op(inst) {
            Op::Offset => self.payload_data(inst).ty,
            _ => self.pool.pointee(self.type_of(self.operand(inst, 0))),
        }
    }

    /// One step per index. They end early only if the instruction is not valid.
    #[inline]
    pub fn address_steps(&self, inst: Inst) -> impl Iterator<Item = AddressStep> + '_ {
        let (pool, mut current) = (&self.pool, self.indexed_type(inst));
        let mut descends = self.op(inst) != Op::Offset;
        self.operands(inst).skip(1).map_while(move |index| {
            let ty = current?;
            let within = std::mem::replace(&mut descends, true).then_some(ty);
            let (part, stride_and_offset) = match pool.type_kind(ty) {
                _ if within.is_none() => (ty, pool.layout(ty).map(|layout| (layout.stride, 0))),
                TypeKind::Struct { .. } => {
                    let field = pool.splat_int(index)?.to_u64()?;
                    (pool.part_type(ty, field)?, pool.part_offset(ty, field).map(|offset| (0, offset)))
                }
                _ => (pool.part_type(ty, 0)?, pool.part_stride(ty).map(|stride| (stride, 0))),
            };
            current = Some(part);
            Some(AddressStep { index, within, part, stride_and_offset })
        })
    }

    /// The bytes that an `Offset` or `AccessChain` adds, if that is a constant that fits.
    #[inline]
    pub fn constant_offset(&self, inst: Inst) -> Option<i64> {
        self.address_steps(inst).try_fold(0i64, |sum, step| {
            let (stride, offset) = step.stride_and_offset?;
            let scaled = self.pool.as_int(step.index)?.to_i64()?.checked_mul(stride.try_into().ok()?)?;
            sum.checked_add(scaled)?.checked_add(offset.try_into().ok()?)
        })
    }

    /// Whether every index that descends is a constant that names a part that is known to exist.
    pub fn has_constant_indices_in_bounds(&self, inst: Inst) -> bool {
        self.address_steps(inst).all(|step| {
            step.within
                .is_none_or(|ty| self.pool.as_u64(step.index).zip(self.pool.part_count(ty)).is_some_and(|(i, n)| i < n))
        })
    }

    /// The indices of an instruction that choose from an array of descriptors.
    pub fn descriptor_indices(&self, inst: Inst) -> impl Iterator<Item = Value> + '_ {
        let count = match self.op(inst) {
            Op::AccessChain => self.pool.descriptor_dimensions(self.type_of(self.operand(inst, 0))),
            _ => 0,
        };
        self.operands(inst).skip(1).take(count)
    }

    /// Whether the instruction gives a pointer or handle the type that a front end took it for, such as another storage
    /// class or image format.
    #[inline]
    pub fn is_view(&self, inst: Inst) -> bool {
        self.op(inst) == Op::Intrinsic(crate::Intrinsic::CopyLogical)
            && !(self.pool.is_aggregate(self.ty(inst)) && self.pool.is_aggregate(self.type_of(self.operand(inst, 0))))
    }

    /// What is declared of a global variable, a local one or a parameter. Any other value has no attributes.
    pub fn variable_attributes(&self, variable: Value) -> Attributes {
        match (self.definition(variable), self.pool.as_global(variable)) {
            (Some((inst, Op::Alloca | Op::Param)), _) => self.payload_data(inst).result.attributes,
            (_, Some(global)) => self.pool.global(global).facts.attributes,
            _ => Attributes::empty(),
        }
    }

    /// Whether a phi or select may not stand in for that operand, nor anything else if it is a constant.
    pub fn is_fixed_operand(&self, inst: Inst, index: usize) -> bool {
        use crate::Intrinsic;
        let is_field = || {
            let within = self.address_steps(inst).nth(index - 1).and_then(|step| step.within);
            within.is_some_and(|ty| matches!(self.pool.type_kind(ty), TypeKind::Struct { .. }))
        };
        match self.op(inst) {
            Op::Alloca | Op::LandingPad | Op::FuncletPad | Op::Debug(_) => true,
            Op::Extract | Op::Switch => index >= 1,
            Op::Insert | Op::Shuffle => index >= 2,
            Op::Offset | Op::AccessChain => index >= 1 && is_field(),
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => true,
            Op::Intrinsic(Intrinsic::Abs | Intrinsic::LeadingZeros | Intrinsic::TrailingZeros) => index == 1,
            Op::Call | Op::Invoke | Op::Opaque | Op::OpaqueTerminator => {
                let fixed = Attributes::IMMEDIATE | Attributes::WHOLE_VARIABLE | Attributes::SPECIAL;
                match self.payload_data(inst).arguments.get(index) {
                    Some(facts) => facts.attributes.intersects(fixed),
                    None => self.operand(inst, index).is_const(),
                }
            }
            _ => false,
        }
    }
}
