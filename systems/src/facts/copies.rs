//! The place in memory that a value is a copy of.

use kernmill_engine::{Flags, Function, Intrinsic, Meter, Op, Type, Value};
use smallvec::SmallVec;

/// How many definitions a value is followed through.
const STEPS: usize = 32;

/// A part of what an address points at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MemoryPart {
    pub address: Value,
    /// The indices that lead from there to the part, the outermost first.
    pub path: SmallVec<[u64; 4]>,
}

impl MemoryPart {
    /// Where the value was loaded from, looking through extracts, logical copies and constant indices.
    /// Whether the memory has changed since is for the caller to find out.
    pub fn loaded_as(function: &Function, mut value: Value) -> Option<Self> {
        let (mut path, mut is_address) = (SmallVec::<[u64; 4]>::new(), false);
        for _ in 0..STEPS {
            let Some((inst, op)) = function.definition(value) else { break };
            let indices = || function.operands(inst).skip(1).rev().map(|index| function.pool.as_u64(index));
            match (op, is_address) {
                (Op::Extract, false) => path.extend(indices().flatten()),
                (Op::AccessChain, true) if indices().all(|index| index.is_some()) => path.extend(indices().flatten()),
                (Op::Intrinsic(Intrinsic::CopyLogical), false) if !function.is_view(inst) => {}
                (Op::Copy, _) => {}
                (Op::Load, false) if !function.flags(inst).intersects(Flags::NOT_SIMPLE) => is_address = true,
                _ => break,
            }
            value = function.operand(inst, 0);
        }
        path.reverse();
        is_address.then_some(Self { address: value, path })
    }

    /// As `loaded_as`, and also where a struct or array was put together again from all the parts of one in memory.
    pub fn copied_as(function: &Function, value: Value, budget: &mut Meter) -> Option<Self> {
        let construct = |value| match function.definition(value) {
            Some((inst, Op::Construct)) if function.pool.is_aggregate(function.ty(inst)) => Some(inst),
            _ => None,
        };

        // The first scalar tells which place it would have to be.
        let (mut first, mut depth) = (value, 0);
        while let Some(inst) = construct(first).filter(|_| depth < STEPS) {
            first = function.operands(inst).next()?;
            depth += 1;
        }
        let mut whole = Self::loaded_as(function, first)?;
        whole.path.truncate(whole.path.len().checked_sub(depth)?);

        let mut pending = vec![(value, whole.clone())];
        while let Some((value, expected)) = pending.pop() {
            let Some(inst) = construct(value) else {
                if Self::loaded_as(function, value)? != expected {
                    return None;
                }
                continue;
            };
            let (pool, ty, held) = (&function.pool, function.ty(inst), expected.ty(function)?);
            let is_same_kind =
                std::mem::discriminant(pool.type_kind(ty)) == std::mem::discriminant(pool.type_kind(held));
            let cost = function.operand_count(inst) * (1 + expected.path.len() / 4);
            if !is_same_kind || pool.part_count(ty) != pool.part_count(held) || !budget.spend(cost) {
                return None;
            }
            for (index, part) in (0..).zip(function.operands(inst)) {
                let mut place = expected.clone();
                place.path.push(index);
                pending.push((part, place));
            }
        }
        Some(whole)
    }

    /// The type that the part has in memory.
    pub fn ty(&self, function: &Function) -> Option<Type> {
        let whole = function.pool.pointee(function.type_of(self.address))?;
        self.path.iter().try_fold(whole, |ty, &index| function.pool.part_type(ty, index))
    }

    /// The type and the operands of an access chain that leads to the part.
    pub fn chain(&self, function: &mut Function) -> Option<(Type, SmallVec<[Value; 4]>)> {
        let (part, space) = (self.ty(function)?, function.pool.address_space(function.type_of(self.address))?);
        let mut operands = SmallVec::from_slice(&[self.address]);
        for &index in &self.path {
            operands.push(function.pool.index(index.try_into().ok()?).into());
        }
        Some((function.pool.pointer_type(space, part), operands))
    }
}
