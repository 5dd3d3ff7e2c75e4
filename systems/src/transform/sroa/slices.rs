//! The accesses to a variable of untyped memory, each as a range of its bytes.

use super::editor::{Editor, derives_address};
use kernmill_engine::{Flags, Function, Inst, Intrinsic, Op, Type};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Load(Type),
    Store(Type),
    Fill,
    CopyIn,
    CopyOut,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slice {
    pub inst: Inst,
    pub kind: Kind,
    pub start: u64,
    pub end: u64,
}

impl Slice {
    /// The type of a load or store, which cannot be cut in two as the other kinds can.
    pub fn ty(&self) -> Option<Type> {
        match self.kind {
            Kind::Load(ty) | Kind::Store(ty) => Some(ty),
            _ => None,
        }
    }

    pub fn reads(&self) -> bool {
        matches!(self.kind, Kind::Load(_) | Kind::CopyOut)
    }
}

#[derive(Default)]
pub(super) struct Slices {
    pub size: u64,
    /// By rising start.
    pub all: SmallVec<[Slice; 8]>,
    /// Derived addresses and lifetime markers, which go with the variable.
    pub scaffolding: SmallVec<[Inst; 8]>,
    /// Of the variable's own address.
    pub declarations: Vec<Inst>,
}

impl Slices {
    /// `None` unless every use is a plain access at a known place inside the variable.
    pub fn of(editor: &mut Editor, variable: Inst) -> Option<Self> {
        let size = editor.function.pool.layout(editor.function.allocated_type(variable))?.stride;
        let mut slices = Self { size, ..Self::default() };
        let mut pending: SmallVec<[(Inst, i64); 8]> = smallvec![(variable, 0)];
        while let Some((address, offset)) = pending.pop() {
            for user in editor.users(address) {
                let function = &*editor.function;
                match function.op(user) {
                    Op::Debug(_) => slices.declarations.extend((address == variable).then_some(user)),
                    op if op.is_lifetime_marker() => slices.scaffolding.push(user),
                    op if derives_address(op) => {
                        function.pool.address_space(function.ty(user))?;
                        let step = if op == Op::Offset { function.constant_offset(user)? } else { 0 };
                        pending.push((user, offset.checked_add(step)?));
                        slices.scaffolding.push(user);
                    }
                    _ => {
                        let (kind, length) = access_of(function, user, address)?;
                        let start = u64::try_from(offset).ok()?;
                        let end = start.checked_add(length).filter(|&end| end <= size && length > 0)?;
                        slices.all.push(Slice { inst: user, kind, start, end });
                    }
                }
            }
        }
        // A copy within the variable would have to be cut by the pieces at both of its ends.
        slices.all.sort_by_key(|slice| slice.inst);
        if slices.all.windows(2).any(|pair| pair[0].inst == pair[1].inst) {
            return None;
        }
        slices.all.sort_by_key(|slice| slice.start);
        Some(slices)
    }
}

/// What the instruction does at the address, and to how many bytes.
fn access_of(function: &Function, inst: Inst, address: Inst) -> Option<(Kind, u64)> {
    let is_at = |index| function.operand(inst, index) == address.into();
    let size_of = |ty| function.pool.layout(ty).map(|layout| layout.size());
    let length = || function.pool.as_u64(function.operand(inst, 2));
    match function.op(inst) {
        _ if function.flags(inst).intersects(Flags::NOT_SIMPLE) => None,
        Op::Load => Some((Kind::Load(function.ty(inst)), size_of(function.ty(inst))?)),
        Op::Store if !is_at(1) => {
            let ty = function.type_of(function.operand(inst, 1));
            Some((Kind::Store(ty), size_of(ty)?))
        }
        Op::Intrinsic(Intrinsic::MemSet) => Some((Kind::Fill, length()?)),
        Op::Intrinsic(Intrinsic::MemCopy | Intrinsic::MemMove) if is_at(0) != is_at(1) => {
            Some((if is_at(0) { Kind::CopyIn } else { Kind::CopyOut }, length()?))
        }
        _ => None,
    }
}
