//! Putting callees' bodies in the place of calls.
//!
//! Calls are taken from the last to the first, and those of a copy before any earlier one. So each instruction is
//! moved by one split at most.

use super::body::{Body, Site, is_static_variable};
use super::schedule::Callees;
use super::unwind::Handlers;
use crate::Job;
use crate::edit::{add_view, repair_types, unreachable};
use crate::facts::viewed;
use kernmill_engine::{
    Block, Column, Effects, Flags, Format, Function, FunctionTraits, Inst, InstData, Intrinsic, Location, Meaning,
    Notes, Op, PayloadData, Place, Type, Value,
};
use smallvec::SmallVec;

pub(super) fn inline_all(caller: &mut Function, sites: Vec<Site>, callees: &Callees, job: &mut Job) {
    let Some(first) = sites.first() else { return };
    if caller.block_of(first.call) == Block::ENTRY {
        hoist_variables(caller, first.call);
    }
    let mut copier = Copier { pending: sites, ..Copier::default() };
    let (mut handlers, mut copied) = (Handlers::default(), 0);
    while let Some(site) = copier.pending.pop() {
        let (callee, body) = callees.get(site.callee);
        if caller.op(site.call) == Op::Invoke {
            let (call, handler) = handlers.turn_into_call(caller, site.call);
            copier.inline(caller, call, callee, body);
            let mut may_unwind = Vec::new();
            for inst in body.order.iter().flat_map(|&block| callee.insts(block)) {
                if matches!(callee.op(inst), Op::Call | Op::Resume) {
                    may_unwind.extend(copier.values[inst].as_inst());
                }
            }
            handlers.catch(caller, &may_unwind, &handler);
            copier.may_leave_unreachable = true;
        } else {
            copier.inline(caller, site.call, callee, body);
        }
        copied += callee.inst_count();
        job.work(callee.inst_bound());
    }
    if copier.may_leave_unreachable {
        unreachable::prune(caller);
    }
    if copier.has_views {
        repair_types(caller, &job.meter);
    }
    // Later passes are fastest when ids follow the order of the code.
    if copied * 8 > caller.inst_count() {
        caller.compact()
    } else {
        caller.settle()
    }
    job.count("inlined", copier.copies as usize);
}

/// Keeps the variables after the call in the entry block when that is split.
fn hoist_variables(function: &mut Function, call: Inst) {
    let later = std::iter::successors(Some(call), |&inst| function.next_inst(inst));
    for variable in later.filter(|&inst| is_static_variable(function, inst)).collect::<Vec<_>>() {
        function.move_to(variable, Place::Before(call));
    }
}

#[derive(Default)]
struct Copier {
    pending: Vec<Site>,
    /// What the current callee's values and blocks became.
    values: Column<Inst, Value>,
    blocks: Column<Block, Block>,
    operands: Vec<Value>,
    origin: Origin,
    copies: u32,
    /// Whether some block may have lost its last way in.
    may_leave_unreachable: bool,
    /// Whether some argument is not really of the type that its parameter said.
    has_views: bool,
}

/// What a copy's locations depend on.
#[derive(Default)]
struct Origin {
    call: Option<Location>,
    copy: u32,
    has_debug_info: bool,
    /// Whether the code may keep the callee's own locations if the call has none, as DXC's call of its entry point does.
    /// In LLVM IR every location must lead back to the function that it is in.
    keeps_locations: bool,
    /// The last location that was asked for, and what it became.
    latest: Option<(Location, Location)>,
}

impl Copier {
    fn inline(&mut self, caller: &mut Function, call: Inst, callee: &Function, body: &Body) {
        let has_debug_info = caller.pool.global(callee.global()).traits.contains(FunctionTraits::HAS_DEBUG_INFO);
        let keeps_locations = caller.pool.target().format == Format::Spirv;
        self.origin =
            Origin { call: caller.location(call), copy: self.copies, has_debug_info, keeps_locations, latest: None };
        self.copies += 1;
        self.values.values_mut().clear();
        self.values.grow(callee.inst_bound(), Value::UNSET);
        self.bind_parameters(caller, call, callee);
        let end = callee.terminator(Block::ENTRY);
        let result = if callee.op(end) == Op::Return {
            self.copy_insts(caller, callee, Block::ENTRY, Place::Before(call));
            callee.operands(end).next().map(|value| self.value(value))
        } else {
            self.copy_blocks(caller, call, callee, &body.order)
        };
        match result {
            Some(value) if caller.type_of(value) == caller.ty(call) => _ = caller.replace(call, value),
            Some(value) => caller.rewrite(call, InstData::new(Op::Copy, caller.ty(call)), &[value]),
            None => caller.remove(call),
        }
        let copied = |site: &Site| Some(Site { call: self.values[site.call].as_inst()?, ..*site });
        self.pending.extend(body.sites.iter().filter_map(copied));
    }

    fn bind_parameters(&mut self, caller: &mut Function, call: Inst, callee: &Function) {
        for (index, param) in callee.params().enumerate() {
            let mut argument = caller.operand(call, index);
            let facts = caller.pool.payload(callee.payload(param)).result;
            if let Some(ty) = facts.by_value {
                argument = copy_by_value(caller, call, argument, ty, facts.alignment.map(u64::from)).into();
            }
            if caller.type_of(argument) != callee.ty(param) {
                argument = add_view(caller, call, argument, callee.ty(param));
            }
            self.has_views |= viewed(caller, argument).is_some();
            self.values[param] = argument;
        }
    }

    #[inline]
    fn value(&self, value: Value) -> Value {
        value.as_inst().map_or(value, |inst| self.values[inst])
    }

    /// Returns the call's value. The call is left first in the block that the returns lead to.
    fn copy_blocks(&mut self, caller: &mut Function, call: Inst, callee: &Function, order: &[Block]) -> Option<Value> {
        let head = caller.block_of(call);
        let tail = caller.split_block(call);
        self.blocks.grow(callee.block_bound(), Block::ENTRY);
        order[1..].iter().for_each(|&block| self.blocks[block] = caller.add_block());
        // A loop stays with the first piece of its header, which cannot head the callee's construct too.
        let entry = if caller.construct(head).is_some() { caller.split_edge(head, 0) } else { head };
        caller.remove_terminator(entry);
        self.blocks[Block::ENTRY] = entry;

        let mut results: SmallVec<[Value; 4]> = SmallVec::new();
        for &block in order {
            let (copy, end) = (self.blocks[block], callee.terminator(block));
            self.copy_insts(caller, callee, block, Place::End(copy));
            let data = self.translate(caller, callee, end);
            self.values[end] = Value::from(if data.op == Op::Return {
                results.extend(self.operands.iter().copied());
                caller.terminate(copy, InstData::new(Op::Jump, Type::VOID).located(data.location), &[], &[tail])
            } else {
                let targets: SmallVec<[Block; 4]> =
                    callee.successors(block).iter().map(|e| self.blocks[e.block]).collect();
                caller.terminate(copy, data, &self.operands, &targets)
            });
            if let Some(construct) = callee.construct(block) {
                caller.set_construct(copy, Some(construct.map_blocks(|block| self.blocks[block])));
            }
        }
        order.iter().for_each(|&block| self.fill_phis(caller, callee, block));
        self.may_leave_unreachable |= caller.predecessors(tail).is_empty();
        match *results {
            _ if caller.ty(call) == Type::VOID => None,
            [] => Some(caller.pool.poison(caller.ty(call)).into()),
            [only] => Some(only),
            _ => Some(caller.add_phi(tail, caller.ty(call), &results).into()),
        }
    }

    /// Copies all of the block but its terminator. Phis get no values yet.
    #[inline]
    fn copy_insts(&mut self, caller: &mut Function, callee: &Function, block: Block, place: Place) {
        for inst in callee.insts_with_debug(block) {
            let op = callee.op(inst);
            let is_dropped = op == Op::Intrinsic(Intrinsic::ScopeDeclaration);
            if op.is_terminator()
                || is_dropped
                || (op.is_debug() && self.origin.call.is_none() && !self.origin.keeps_locations)
            {
                continue;
            }
            let data = self.translate(caller, callee, inst);
            if op == Op::Phi {
                self.operands.clear();
                self.operands.resize(caller.predecessors(self.blocks[block]).len(), Value::UNSET);
            }
            let place = if op == Op::Alloca { Place::Start(Block::ENTRY) } else { place };
            self.values[inst] = caller.insert(place, data, &self.operands).into();
        }
    }

    /// A debug record may name a value that does not come before it, and so may code in badly nested constructs.
    #[cold]
    fn poison_unknown_operands(&mut self, caller: &mut Function, callee: &Function, inst: Inst) {
        for (operand, original) in self.operands.iter_mut().zip(callee.operands(inst)) {
            if let Some(original) = original.as_inst().filter(|_| *operand == Value::UNSET) {
                *operand = caller.pool.poison(callee.ty(original)).into();
            }
        }
    }

    fn fill_phis(&self, caller: &mut Function, callee: &Function, block: Block) {
        for phi in callee.phis(block) {
            let Some(copy) = self.values[phi].as_inst() else { continue };
            for (edge, value) in callee.predecessors(block).iter().zip(callee.operands(phi)) {
                let slot = caller.successors(self.blocks[edge.block])[edge.slot()].slot();
                caller.set_operand(copy, slot, self.value(value));
            }
        }
    }

    /// The instruction as the caller has it, with its operands in `self.operands`.
    #[inline]
    fn translate(&mut self, caller: &mut Function, callee: &Function, inst: Inst) -> InstData {
        self.operands.clear();
        let values = &self.values;
        self.operands.extend(callee.settled_operands(inst).iter().map(|&v| v.as_inst().map_or(v, |used| values[used])));
        let mut data = callee.data(inst);
        if data.op != Op::Phi && self.operands.contains(&Value::UNSET) {
            self.poison_unknown_operands(caller, callee, inst);
        }
        if data.flags.contains(Flags::MUST_TAIL) {
            let payload = caller.pool.payload(data.payload).clone();
            let effects = payload.effects - Effects::ENDS_FRAME;
            data.payload = caller.pool.intern_payload(PayloadData { effects, ..payload });
        }
        // An initializer must run at every call, and a tail call might now see the caller's variables.
        data.flags -= Flags::INITIALIZER | Flags::TAIL | Flags::MUST_TAIL;
        if data.notes != Notes::NONE {
            // Scopes tell accesses apart within one call only.
            let is_scope = |meaning| matches!(meaning, Meaning::InScopes(_) | Meaning::OutsideScopes(_));
            // A hint that a variable is never written would be false once a store initializes it.
            let loses_hints = has_initializer(callee, inst);
            let is_kept = |meaning| !(is_scope(meaning) || (loses_hints && meaning == Meaning::Hint));
            data.notes = caller.pool.retain_notes(data.notes, is_kept);
        }
        data.location = self.origin.locate(caller, data);
        data
    }
}

fn has_initializer(function: &Function, inst: Inst) -> bool {
    function.op(inst) == Op::Alloca
        && function.next_inst(inst).is_some_and(|next| function.flags(next).contains(Flags::INITIALIZER))
}

impl Origin {
    #[inline]
    fn locate(&mut self, caller: &mut Function, data: InstData) -> Option<Location> {
        let Some(call) = self.call else { return data.location.filter(|_| self.keeps_locations) };
        let Some(location) = data.location else {
            let needs_one = !self.has_debug_info || matches!(data.op, Op::Call | Op::Invoke);
            return (needs_one && data.op != Op::Alloca).then_some(call);
        };
        if self.latest.is_none_or(|(latest, _)| latest != location) {
            self.latest = Some((location, caller.pool.inlined_location(location, call, self.copy)));
        }
        self.latest.map(|(_, inlined)| inlined)
    }
}

/// Makes the copy that the callee would have got, and returns its address.
fn copy_by_value(caller: &mut Function, call: Inst, source: Value, ty: Type, alignment: Option<u64>) -> Inst {
    let (size, natural) = caller.pool.layout(ty).map_or((0, 1), |layout| (layout.stride, layout.alignment));
    let flags = Flags::empty().with_alignment(alignment.unwrap_or(1).max(natural));
    let variable = InstData::new(Op::Alloca, caller.type_of(source)).with_payload(caller.pool.type_payload(ty));
    let variable = caller.insert(Place::Start(Block::ENTRY), variable.with_flags(flags), &[]);
    let size_type = caller.pool.int_type(64);
    let size = caller.pool.int(size_type, size as i64);
    let copy = InstData::new(Op::Intrinsic(Intrinsic::MemCopy), Type::VOID).located(caller.location(call));
    caller.insert(Place::Before(call), copy, &[variable.into(), source, size.into()]);
    variable
}
