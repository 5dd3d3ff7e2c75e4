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
    Block, Copied, Effects, Flags, Format, Function, FunctionTraits, Inst, InstData, Intrinsic, Location, Meaning,
    Notes, Op, PayloadData, Place, Pool, Type, Value,
};
use smallvec::SmallVec;

pub(super) fn inline_all(caller: &mut Function, sites: Vec<Site>, callees: &Callees, job: &mut Job) {
    let Some(first) = sites.first() else { return };
    if caller.block_of(first.call) == Block::ENTRY {
        hoist_variables(caller, first.call);
    }
    let mut copier = Copier { pending: sites, ..Copier::default() };
    let mut handlers = Handlers::default();
    while let Some(site) = copier.pending.pop() {
        let (callee, body) = callees.get(site.callee);
        if caller.op(site.call) == Op::Invoke {
            let (call, handler) = handlers.turn_into_call(caller, site.call);
            let copied = copier.inline(caller, call, callee, body);
            let mut may_unwind = Vec::new();
            for inst in body.order.iter().flat_map(|&block| callee.insts(block)) {
                if matches!(callee.op(inst), Op::Call | Op::Resume) {
                    may_unwind.push(copied.inst(inst));
                }
            }
            handlers.catch(caller, &may_unwind, &handler);
            copier.may_leave_unreachable = true;
        } else {
            copier.inline(caller, site.call, callee, body);
        }
        job.work(callee.inst_bound());
    }
    if copier.may_leave_unreachable {
        unreachable::prune(caller);
    }
    if copier.has_views {
        repair_types(caller, &job.meter);
    }
    caller.settle();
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
    arguments: Vec<Value>,
    copies: u32,
    /// Whether some block may have lost its last way in.
    may_leave_unreachable: bool,
    /// Whether some argument is not really of the type that its parameter said.
    has_views: bool,
}

/// What a copy's locations depend on.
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
    fn inline(&mut self, caller: &mut Function, call: Inst, callee: &Function, body: &Body) -> Copied {
        self.bind_parameters(caller, call, callee);
        let end = callee.terminator(Block::ENTRY);
        let (copied, result) = if callee.op(end) == Op::Return {
            let copied = self.copy_body(caller, call, callee, Place::Before(call));
            let result = caller.operands(copied.inst(end)).next();
            caller.remove(copied.inst(end));
            (copied, result)
        } else {
            self.copy_blocks(caller, call, callee, &body.order)
        };
        match result {
            Some(value) if caller.type_of(value) == caller.ty(call) => _ = caller.replace(call, value),
            Some(value) => caller.rewrite(call, InstData::new(Op::Copy, caller.ty(call)), &[value]),
            None => caller.remove(call),
        }
        self.pending.extend(body.sites.iter().map(|site| Site { call: copied.inst(site.call), ..*site }));
        copied
    }

    fn bind_parameters(&mut self, caller: &mut Function, call: Inst, callee: &Function) {
        self.arguments.clear();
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
            self.arguments.push(argument);
        }
    }

    /// Also returns the call's value. The call is left first in the block that the returns lead to.
    fn copy_blocks(
        &mut self,
        caller: &mut Function,
        call: Inst,
        callee: &Function,
        order: &[Block],
    ) -> (Copied, Option<Value>) {
        let head = caller.block_of(call);
        let tail = caller.split_block(call);
        // A loop stays with the first piece of its header, which cannot head the callee's construct too.
        let entry = if caller.construct(head).is_some() { caller.split_edge(head, 0) } else { head };
        caller.remove_terminator(entry);
        let copied = self.copy_body(caller, call, callee, Place::End(entry));

        let mut results: SmallVec<[Value; 4]> = SmallVec::new();
        for &block in order.iter().filter(|&&block| callee.op(callee.terminator(block)) == Op::Return) {
            let (block, end) = (copied.block(block), copied.inst(callee.terminator(block)));
            results.extend(caller.operands(end));
            let jump = InstData::new(Op::Jump, Type::VOID).located(caller.location(end));
            caller.remove_terminator(block);
            caller.terminate(block, jump, &[], &[tail]);
        }
        self.may_leave_unreachable |= caller.predecessors(tail).is_empty();
        let result = match *results {
            _ if caller.ty(call) == Type::VOID => None,
            [] => Some(caller.pool.poison(caller.ty(call)).into()),
            [only] => Some(only),
            _ => Some(caller.add_phi(tail, caller.ty(call), &results).into()),
        };
        (copied, result)
    }

    /// Copies everything. A return in the middle of a block is left as a `Copy`, for the caller to remove.
    fn copy_body(&mut self, caller: &mut Function, call: Inst, callee: &Function, place: Place) -> Copied {
        let mut origin = Origin {
            call: caller.location(call),
            copy: self.copies,
            has_debug_info: caller.pool.global(callee.global()).traits.contains(FunctionTraits::HAS_DEBUG_INFO),
            keeps_locations: caller.pool.target().format == Format::Spirv,
            latest: None,
        };
        self.copies += 1;
        let copied = caller.copy_body(callee, &self.arguments, place, |pool, inst, data| {
            let op = if data.op == Op::Return && place == Place::Before(call) { Op::Copy } else { data.op };
            InstData { op, location: origin.locate(pool, data), ..adapt(pool, callee, inst, data) }
        });

        let drops_records = origin.call.is_none() && !origin.keeps_locations;
        for inst in callee.insts_where(|op| matches!(op, Op::Alloca | SCOPE_DECLARATION)) {
            match callee.op(inst) {
                Op::Alloca => caller.move_to(copied.inst(inst), Place::Start(Block::ENTRY)),
                _ => caller.remove(copied.inst(inst)),
            }
        }
        if drops_records && callee.has_debug_records() {
            for record in callee.insts_where(Op::is_debug) {
                caller.remove(copied.inst(record));
            }
        }
        copied
    }
}

const SCOPE_DECLARATION: Op = Op::Intrinsic(Intrinsic::ScopeDeclaration);

/// The callee's instruction without what held only in a call of its own.
#[inline]
fn adapt(pool: &mut Pool, callee: &Function, inst: Inst, mut data: InstData) -> InstData {
    if data.flags.contains(Flags::MUST_TAIL) {
        let payload = pool.payload(data.payload).clone();
        let effects = payload.effects - Effects::ENDS_FRAME;
        data.payload = pool.intern_payload(PayloadData { effects, ..payload });
    }
    // An initializer must run at every call, and a tail call might now see the caller's variables.
    data.flags -= Flags::INITIALIZER | Flags::TAIL | Flags::MUST_TAIL;
    if data.notes != Notes::NONE {
        // Scopes tell accesses apart within one call only.
        let is_scope = |meaning| matches!(meaning, Meaning::InScopes(_) | Meaning::OutsideScopes(_));
        // A hint that a variable is never written would be false once a store initializes it.
        let loses_hints = has_initializer(callee, inst);
        let is_kept = |meaning| !(is_scope(meaning) || (loses_hints && meaning == Meaning::Hint));
        data.notes = pool.retain_notes(data.notes, is_kept);
    }
    data
}

fn has_initializer(function: &Function, inst: Inst) -> bool {
    function.op(inst) == Op::Alloca
        && function.next_inst(inst).is_some_and(|next| function.flags(next).contains(Flags::INITIALIZER))
}

impl Origin {
    #[inline]
    fn locate(&mut self, pool: &mut Pool, data: InstData) -> Option<Location> {
        let Some(call) = self.call else { return data.location.filter(|_| self.keeps_locations) };
        let Some(location) = data.location else {
            let needs_one = !self.has_debug_info || matches!(data.op, Op::Call | Op::Invoke);
            return (needs_one && data.op != Op::Alloca).then_some(call);
        };
        if self.latest.is_none_or(|(latest, _)| latest != location) {
            self.latest = Some((location, pool.inlined_location(location, call, self.copy)));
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
