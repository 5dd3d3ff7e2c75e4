//! Loads, stores and states of memory.
//!
//! A load is a function of its address and of the nearest state that may have changed what it reads. The walker finds
//! that state from the pointers as they stand; where numbers show that it stopped too early, the walk goes on.

use super::classes::Head;
use super::evaluate::Outcome;
use super::pieces::Piece;
use super::solve::Solver;
use crate::analysis::memory::{Access, AccessKind, MemorySsa, Walker};
use crate::facts::{View, keeps_memory_type, type_tag};
use crate::simplify::{fold_load_at, reinterpret};
use kernmill_engine::{Block, Flags, IdSet, Inst, Int, Intrinsic, Op, Payload, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How often the walk is taken up again for one access.
const MOST_RESUMED: usize = 6;

/// How many constant offsets are looked through.
const MOST_OFFSETS: usize = 4;

pub(super) struct Memory<'a> {
    pub ssa: &'a mut MemorySsa,
    pub walker: Walker<'a>,
    /// The answers of resumed walks, so that one question always has one answer.
    resumed: FxHashMap<(Access, Access), Access>,
    /// The loads that read a piece of what a store above them wrote.
    pub pieces: FxHashMap<Inst, (Inst, Piece)>,
    /// The loads and stores that got their number from a store that does not dominate them.
    pub fed_sideways: IdSet<Inst>,
}

impl<'a> Memory<'a> {
    pub fn new(ssa: &'a mut MemorySsa, walker: Walker<'a>) -> Self {
        Self {
            ssa,
            walker,
            resumed: FxHashMap::default(),
            pieces: FxHashMap::default(),
            fed_sideways: IdSet::default(),
        }
    }
}

/// What a load or store touches.
#[derive(Clone, Copy, Debug)]
struct Target {
    inst: Inst,
    access: Access,
    /// Its number.
    address: Value,
    ty: Type,
}

/// What a state of memory holds at a target.
enum Content {
    Known(Value),
    /// A piece of the value that a store wrote.
    Part(Piece),
}

impl Solver<'_> {
    pub fn load(&mut self, load: Inst) -> Outcome {
        let Some(target) = self.target(load, self.function.ty(load)) else { return Outcome::Unique };
        let data = self.function.data(load);
        self.memory.fed_sideways.remove(load);
        if !self.memory.pieces.is_empty() {
            self.memory.pieces.remove(&load);
        }
        self.operands.clear();
        self.operands.push(target.address);
        if let Some(constant) = self.simplified(load, data) {
            return Outcome::Equal(constant);
        }
        let state = self.state_before(target);
        let known = match self.content(target, state) {
            Some(Content::Known(value)) => Some(value),
            Some(Content::Part(piece)) => self.take_piece(load, state, piece),
            None => None,
        };
        if let Some(value) = known {
            self.note_source(load, state, value);
            return Outcome::Equal(value);
        }
        let head = Head { payload: Payload::NONE, ..self.head(data) };
        Outcome::Member(self.classes.intern(head, &[target.address, state.into()]))
    }

    /// The piece if it exists as a value. Otherwise it is noted, to be cut out if the load stays.
    fn take_piece(&mut self, load: Inst, store: Inst, piece: Piece) -> Option<Value> {
        let whole = self.numbers.operand(self.function, store, 1);
        if let Some(data) = piece.as_one_operation(self.function, whole, &mut self.operands)
            && let Some(value) = self.simplified(load, data)
        {
            return Some(value);
        }
        if self.numbers.dominates(self.function, store, load) {
            self.memory.pieces.insert(load, (store, piece));
        }
        None
    }

    fn note_source(&mut self, inst: Inst, state: Inst, value: Value) {
        if !value.is_const() && !self.numbers.dominates(self.function, state, inst) {
            self.memory.fed_sideways.insert(inst);
        }
    }

    /// A store that changes nothing leaves the state that it found. Equal stores that end the arms of a branch leave
    /// equal states.
    pub fn store(&mut self, store: Inst) -> Outcome {
        let stored = self.function.operand(store, 1);
        let Some(target) = self.target(store, self.function.type_of(stored)) else { return Outcome::Unique };
        let (value, before) =
            (self.numbers.used_by(self.function, stored, store), self.memory.ssa.defining(target.access));
        self.memory.fed_sideways.remove(store);
        if !self.memory.ssa.returns_twice() && self.changes_nothing(target, stored, value) {
            return Outcome::Equal(self.state(before).into());
        }
        let (block, ssa) = (self.function.block_of(store), &*self.memory.ssa);
        let meets_others = matches!(self.function.successors(block), [edge] if ssa.phi_of(edge.block).is_some());
        if !meets_others || ssa.state_at_end(block) != target.access {
            return Outcome::Unique;
        }
        let head = Head { notes: self.function.notes(store), ..Head::new(Op::Store, Type::VOID) };
        let operands = [target.address, value, self.state(before).into()];
        Outcome::Member(self.classes.intern(head, &operands))
    }

    /// A store also gives memory its type, so its type tag must be the one that is there.
    fn changes_nothing(&mut self, target: Target, stored: Value, value: Value) -> bool {
        let function = &*self.function;
        let load_of = |value| function.definition(value).filter(|&(_, op)| op == Op::Load).map(|(load, _)| load);
        let load = load_of(stored).or(load_of(value));
        if load.is_none() && stored == value && stored.as_inst().is_some_and(|inst| function.use_count(inst) == 1) {
            return false;
        }
        let tag = type_tag(function, target.inst);
        let state = self.state_before(target);
        if let Some(read) = load.and_then(|load| self.target(load, target.ty))
            && read.address == target.address
            && type_tag(self.function, read.inst) == tag
            && self.state_before(read) == state
        {
            return true;
        }
        let keeps_type =
            self.numbers.order.state_block(state).is_some() || keeps_memory_type(self.function, state, target.inst);
        let is_there = matches!(self.content(target, state), Some(Content::Known(known)) if known == value);
        if keeps_type && is_there {
            self.note_source(target.inst, state, value);
        }
        keeps_type && is_there
    }

    fn target(&self, inst: Inst, ty: Type) -> Option<Target> {
        let access =
            self.memory.ssa.access_of(inst).filter(|_| !self.function.flags(inst).intersects(Flags::NOT_SIMPLE))?;
        let address = self.numbers.used_by(self.function, self.function.settled_operands(inst)[0], inst);
        Some(Target { inst, access, address, ty })
    }

    /// The state that a call which only reads depends on.
    pub fn state_read_by(&mut self, call: Inst) -> Option<Inst> {
        let Memory { ssa, walker, .. } = &mut self.memory;
        let access = ssa.access_of(call).filter(|&access| ssa.kind(access) == AccessKind::Use)?;
        let clobber = walker.clobber(self.function, ssa, access);
        Some(self.state(clobber))
    }

    fn node_of(&self, access: Access) -> Inst {
        let ssa = &*self.memory.ssa;
        let block = || if access == Access::ENTRY { Block::ENTRY } else { ssa.block(access) };
        ssa.inst(access).unwrap_or_else(|| self.numbers.order.state_node(block()))
    }

    /// The number of the state after a definition or a phi.
    #[inline]
    pub fn state(&self, access: Access) -> Inst {
        let node = self.node_of(access);
        let is_numbered = self.numbers.order.state_block(node).is_some() || self.function.op(node) == Op::Store;
        if is_numbered { self.numbers.of(node).as_inst().unwrap_or(node) } else { node }
    }

    /// The number of the nearest state that may have changed the target.
    fn state_before(&mut self, target: Target) -> Inst {
        let mut clobber = self.memory.walker.clobber(self.function, self.memory.ssa, target.access);
        let mut state = self.state(clobber);
        for _ in 0..MOST_RESUMED {
            let Some(from) = self.place_to_resume(target, clobber, state) else { break };
            let Memory { ssa, walker, resumed, .. } = &mut self.memory;
            let Some(location) = ssa.location(target.access).copied() else { break };
            let walk = || walker.clobber_of(self.function, ssa, &location, from);
            clobber = *resumed.entry((target.access, from)).or_insert_with(walk);
            state = self.state(clobber);
            self.meter.count(1);
        }
        state
    }

    /// A cycle's first sweep sees through every phi at its head, and nearly always in vain, so no walk resumes there.
    fn place_to_resume(&self, target: Target, clobber: Access, state: Inst) -> Option<Access> {
        let (order, ssa) = (self.numbers.order, &*self.memory.ssa);
        let node = self.node_of(clobber);
        let onward = match order.state_block(state) {
            _ if state == node => self.misses(target, state).then(|| ssa.defining(clobber))?,
            _ if order.state_block(node).is_some_and(|block| self.cycle_heads.contains(block)) => return None,
            Some(block) => ssa.state_at_start(block),
            None => ssa.access_of(state)?,
        };
        self.numbers.dominates(self.function, state, target.inst).then_some(onward)
    }

    /// Whether the state is that after a store which numbers show to be beside the target.
    fn misses(&self, target: Target, state: Inst) -> bool {
        let size = |ty| self.function.pool.layout(ty).map(|layout| layout.size());
        let misses = || {
            let offset = self.offset_in(target, state, Op::Store)?;
            let stored = self.function.type_of(self.function.operand(state, 1));
            Some(offset.unsigned_abs() >= size(if offset < 0 { target.ty } else { stored })?)
        };
        misses().unwrap_or(false)
    }

    /// How far the target lies from where the state's instruction writes, if that is a plain `op`.
    #[inline]
    fn offset_in(&self, target: Target, state: Inst, op: Op) -> Option<i64> {
        let function = &*self.function;
        if self.numbers.order.state_block(state).is_some()
            || function.op(state) != op
            || function.flags(state).intersects(Flags::NOT_SIMPLE)
        {
            return None;
        }
        let written = self.numbers.operand(function, state, 0);
        if written == target.address {
            return Some(0);
        }
        let ssa = &*self.memory.ssa;
        let as_written = ssa.location(target.access)?.offset_from(ssa.location(ssa.access_of(state)?)?);
        as_written.filter(|_| self.numbers.dominates(function, state, target.inst)).or_else(|| {
            let ((base, steps), (other_base, other_steps)) = (self.steps_to(target.address), self.steps_to(written));
            let is_wide = |space| function.pool.target().layout.pointer(space).index_bits >= 32;
            (base == other_base && is_wide(function.pool.address_space(function.type_of(base))?)).then_some(())?;
            // Steps this small cannot wrap.
            let bytes = |&step: &Inst| function.constant_offset(step).filter(|bytes| bytes.unsigned_abs() < 1 << 26);
            Some(steps.iter().map(bytes).sum::<Option<i64>>()? - other_steps.iter().map(bytes).sum::<Option<i64>>()?)
        })
    }

    /// A numbered address as a base, and the offsets by constants that lead from there.
    fn steps_to(&self, mut address: Value) -> (Value, SmallVec<[Inst; MOST_OFFSETS]>) {
        let (function, mut steps) = (&*self.function, SmallVec::new());
        let steps_by = if function.pool.target().has_typed_memory { Op::AccessChain } else { Op::Offset };
        while let Some((inst, op)) = function.definition(address)
            && op == steps_by
            && steps.len() < MOST_OFFSETS
            && function.settled_operands(inst)[1..].iter().all(|index| index.is_const())
            && function.descriptor_indices(inst).next().is_none()
        {
            steps.push(inst);
            address = self.numbers.operand(function, inst, 0);
        }
        (address, steps)
    }

    fn content(&mut self, target: Target, state: Inst) -> Option<Content> {
        let op = match self.numbers.order.state_block(state) {
            Some(Block::ENTRY) => return self.unwritten(target, None).map(Content::Known),
            Some(_) => return None,
            None => self.function.op(state),
        };
        let known = match op {
            Op::Store => return self.stored(target, state),
            Op::Intrinsic(Intrinsic::LifetimeStart) => self.unwritten(target, Some(self.function.operand(state, 0))),
            Op::Intrinsic(Intrinsic::MemSet | Intrinsic::MemCopy | Intrinsic::MemMove) => {
                self.filled(target, state, op)
            }
            _ => None,
        };
        known.map(Content::Known)
    }

    fn stored(&mut self, target: Target, store: Inst) -> Option<Content> {
        let offset = u64::try_from(self.offset_in(target, store, Op::Store)?).ok()?;
        let value = self.numbers.operand(self.function, store, 1);
        let (whole, pool) = (self.function.type_of(value), &mut self.function.pool);
        if offset == 0 && whole == target.ty {
            return Some(Content::Known(value));
        }
        if !pool.type_traits(target.ty).is_empty() {
            return None;
        }
        match value.as_const().and_then(|constant| reinterpret(pool, constant, offset, target.ty)) {
            Some(part) => Some(Content::Known(part.into())),
            None => Piece::find(pool, whole, offset, target.ty).map(Content::Part),
        }
    }

    /// Undef, if the target is in a local variable: in any, or in the one whose life has just begun.
    fn unwritten(&mut self, target: Target, begun: Option<Value>) -> Option<Value> {
        let object = self.memory.ssa.aliases().object(self.memory.ssa.location(target.access)?);
        let (variable, Op::Alloca) = self.function.definition(object)? else { return None };
        // A variable that is made in a loop is many objects, and a marker is about the newest only.
        let is_begun = |begun| begun == object && self.function.block_of(variable) == Block::ENTRY;
        let is_fresh = begun.is_none_or(is_begun)
            && !self.function.flags(variable).contains(Flags::SPECIAL_SLOT)
            && self.function.pool.type_traits(target.ty).is_empty();
        is_fresh.then(|| self.function.pool.undef(target.ty).into())
    }

    /// What a fill with a constant byte, or a copy of constant memory, leaves at the target.
    fn filled(&mut self, target: Target, fill: Inst, op: Op) -> Option<Value> {
        const MOST_BYTES: u64 = 64;
        let offset = u64::try_from(self.offset_in(target, fill, op)?).ok()?;
        let [source, length] = [1, 2].map(|index| self.numbers.operand(self.function, fill, index));
        let pool = &mut self.function.pool;
        let size = pool.layout(target.ty).filter(|_| pool.type_traits(target.ty).is_empty())?.size();
        if size == 0 || offset + size > pool.as_u64(length)? {
            return None;
        }
        if op != Op::Intrinsic(Intrinsic::MemSet) {
            return fold_load_at(self.function, source, offset, target.ty);
        }
        let byte = pool.as_u64(source)?;
        if byte == 0 {
            return Some(pool.zero(target.ty).into());
        }
        let bits = (size <= MOST_BYTES).then_some(8 * size as u32)?;
        let pattern = (0..size).fold(Int::zero(bits), |pattern, _| pattern.shl(8).or(&Int::new(bits, byte)));
        let ty = pool.int_type(bits);
        let pattern = pool.wide_int(ty, pattern);
        reinterpret(pool, pattern, 0, target.ty).map(Value::from)
    }
}
