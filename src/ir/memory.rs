//! MemorySSA, and the updating of it.

use super::{Block, Function, Inst};
use kernmill_engine as engine;
use kernmill_engine::Meter;
use kernmill_systems::Job;
use kernmill_systems::Options;
use kernmill_systems::analysis::alias::Overlap;
use kernmill_systems::analysis::memory::{self, AccessKind, MemorySsa, Updater, WALK_LIMIT, Walker};
use std::cell::{Ref, RefCell};

/// A state of all memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// As the function found it.
    Entry,
    /// Where different states meet, at the start of the block.
    Phi(Block),
    /// As the instruction left it.
    Inst(Inst),
}

/// MemorySSA: the chain of states that links each access to the writes before it.
///
/// Once an [`Editor`](super::Editor) has been asked for it, the MemorySSA updater follows every edit. All edits
/// between two calls of [`Function::memory`] are applied as one batch, at a cost that follows what they change.
///
/// ```
/// use kernmill::ir::{Access, Type};
///
/// kernmill::Module::build("f", &[Type::Pointer], Type::Void, |f| {
///     let (address, one, next) = (f.parameter(0), f.int(Type::Int(32), 1), f.add_block());
///     f.jump(f.entry(), next);
///     f.ret(next, None);
///     let load = f.load(next, Type::Int(32), address);
///     assert_eq!(f.memory().defining(load), Some(Access::Entry));
///     let store = f.store(f.entry(), address, one);
///     assert_eq!(f.memory().defining(load), Some(Access::Inst(store)));
/// })?;
/// # Ok::<(), kernmill::Error>(())
/// ```
pub struct Memory<'a> {
    function: &'a Function<'a>,
    ssa: Ref<'a, MemorySsa>,
    /// Made on demand, since it needs dominators and the updater does not.
    walker: RefCell<Option<Walker<'a>>>,
}

impl Function<'_> {
    /// MemorySSA, built or brought up to date.
    pub fn memory(&self) -> Memory<'_> {
        if self.memory.borrow().as_ref().is_none_or(|(_, pending)| pending.is_some()) {
            let mut kept = self.memory.borrow_mut();
            let (ssa, pending) = kept.get_or_insert_with(|| (MemorySsa::new(self.ir(), self.dominators()), None));
            if let Some(updater) = pending.take() {
                updater.finish(self.ir(), ssa, &mut Meter::default());
            }
        }
        let ssa = Ref::map(self.memory.borrow(), |kept| &kept.as_ref().expect("it was just built").0);
        Memory { function: self, ssa, walker: RefCell::default() }
    }

    /// Tells the updater of an edit, if there is a MemorySSA to keep.
    pub(super) fn update_memory(&self, tell: impl FnOnce(&mut Updater, &engine::Function, &mut MemorySsa)) {
        if let Some((ssa, pending)) = &mut *self.memory.borrow_mut() {
            tell(pending.get_or_insert_default(), self.ir(), ssa);
        }
    }
}

impl Memory<'_> {
    fn public(&self, access: memory::Access) -> Access {
        match (self.ssa.kind(access), self.ssa.inst(access)) {
            (AccessKind::Entry, _) => Access::Entry,
            (_, Some(inst)) => Access::Inst(Inst(inst)),
            (_, None) => Access::Phi(Block(self.ssa.block(access))),
        }
    }

    /// The state that the instruction sees, or `None` if it does not touch memory.
    pub fn defining(&self, inst: Inst) -> Option<Access> {
        self.ssa.access_of(inst.0).map(|access| self.public(self.ssa.defining(access)))
    }

    /// Whether the instruction makes a new state.
    pub fn is_definition(&self, inst: Inst) -> bool {
        self.ssa.access_of(inst.0).is_some_and(|access| self.ssa.kind(access) == AccessKind::Def)
    }

    /// As [`defining`](Self::defining), but past all writes that alias analysis shows to leave its memory alone.
    pub fn clobber(&self, inst: Inst) -> Option<Access> {
        let (function, access) = (self.function, self.ssa.access_of(inst.0)?);
        let limit = Options::defaults(&[WALK_LIMIT]).number(WALK_LIMIT.name);
        let mut walker = self.walker.borrow_mut();
        let walker =
            walker.get_or_insert_with(|| Walker::new(function.dominators(), limit, &Job::new(function.tuning)));
        Some(self.public(walker.clobber(function.ir(), &self.ssa, access)))
    }

    /// The state from each predecessor, in their order, or `None` if the block has no memory phi.
    pub fn phi_operands(&self, block: Block) -> Option<Vec<Access>> {
        let operands = self.ssa.phi_operands(self.function.ir(), self.ssa.phi_of(block.0)?);
        Some(operands.map(|access| self.public(access)).collect())
    }

    /// False only if the two loads or stores are known to touch different bytes, or one touches no memory.
    pub fn may_alias(&self, first: Inst, second: Inst) -> bool {
        let (Some(first), Some(second)) = (self.ssa.access_of(first.0), self.ssa.access_of(second.0)) else {
            return false;
        };
        let is_plain = |access| {
            self.ssa
                .inst(access)
                .is_some_and(|inst| matches!(self.function.ir().op(inst), engine::Op::Load | engine::Op::Store))
        };
        let locations =
            self.ssa.location(first).zip(self.ssa.location(second)).filter(|_| is_plain(first) && is_plain(second));
        locations
            .is_none_or(|(first, second)| self.ssa.aliases().overlap(self.function.ir(), first, second) != Overlap::No)
    }
}
