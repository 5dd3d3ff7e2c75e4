//! The ways out of a function: returns, unwinding, and code that is undefined to reach.

use super::edits::{ends_in, incoming, inner_insts, is_empty};
use super::worklist::Simplifier;
use crate::Job;
use crate::edit::unreachable;
use kernmill_engine::{
    AddressSpace, Attributes, Block, Const, Edge, Effects, Flags, Function, FunctionTraits, Inst, InstData, Intrinsic,
    Meaning, Op, Place, Type, Value,
};
use smallvec::SmallVec;

/// Does what happens once per function, in one sweep over the opcodes. Returns the number of phi operands, or `None`
/// if no rule is to run.
pub(super) fn prepare(function: &mut Function, job: &mut Job) -> Option<usize> {
    if function.pool.target().is_structured {
        job.work(function.block_count());
        return has_rules_to_run(function).then(|| function.all_phis().map(|phi| function.operand_count(phi)).sum());
    }
    let (mut phi_operands, mut fatal, mut leaving) = (0, Vec::new(), SmallVec::<[Inst; 4]>::new());
    let mut has_funclets = false;
    let is_notable = |op| {
        use Op::*;
        matches!(op, Phi | Call | Invoke | Store | Intrinsic(self::Intrinsic::Assume) | Return | Resume | FuncletPad)
    };
    for inst in function.insts_where(is_notable) {
        match function.op(inst) {
            Op::Phi => phi_operands += function.operand_count(inst),
            Op::FuncletPad => has_funclets = true,
            Op::Return | Op::Resume => leaving.push(inst),
            _ => fatal.extend(first_never_reached(function, inst)),
        }
    }
    job.work(function.inst_count() / 8 + 1);
    if has_funclets {
        unreachable::prune(function);
        return None;
    }
    if !fatal.is_empty() {
        job.count("dead-ends", fatal.len());
        fatal.into_iter().for_each(|inst| end_before(function, inst));
        unreachable::prune(function);
    }
    if leaving.len() > 1 {
        [Op::Return, Op::Resume].into_iter().for_each(|op| merge_exits(function, &leaving, op, job));
    }
    has_rules_to_run(function).then_some(phi_operands)
}

fn has_rules_to_run(function: &Function) -> bool {
    function.block_count() > 1 || ends_in(function, Block::ENTRY, Op::Unreachable)
}

/// Whether using the value as an address is undefined behaviour.
fn is_no_address(function: &Function, value: Value) -> bool {
    let is_null = || {
        function.pool.is_zero(value)
            && function.pool.address_space(function.type_of(value)) == Some(AddressSpace(0))
            && !function.traits().contains(FunctionTraits::NULL_IS_VALID)
    };
    value.is_const() && (function.pool.is_undefined(value) || is_null())
}

/// The instruction if it is undefined behaviour, or the next one if it never returns.
#[inline]
fn first_never_reached(function: &Function, inst: Inst) -> Option<Inst> {
    let (op, first) = (function.op(inst), function.operand(inst, 0));
    let is_fatal = match op {
        Op::Store => is_no_address(function, first) && !function.flags(inst).contains(Flags::VOLATILE),
        Op::Call | Op::Invoke => is_no_address(function, function.operand(inst, function.operand_count(inst) - 1)),
        _ => first == Const::FALSE.into() || function.pool.is_undefined(first),
    };
    if is_fatal {
        return Some(inst);
    }
    let never_returns = op == Op::Call && function.payload_data(inst).result.attributes.contains(Attributes::NO_RETURN);
    let next = (never_returns && !ends_frame(function, inst)).then(|| function.next_inst(inst))?;
    next.filter(|&next| function.op(next) != Op::Unreachable)
}

fn ends_frame(function: &Function, inst: Inst) -> bool {
    function.op(inst) == Op::Call
        && (function.flags(inst).contains(Flags::MUST_TAIL) || function.effects(inst).contains(Effects::ENDS_FRAME))
}

/// Only blocks that become unreachable use what this removes.
fn end_before(function: &mut Function, first: Inst) {
    if function.is_removed(first) {
        return;
    }
    let block = function.block_of(first);
    function.make_unreachable(block);
    while !function.is_removed(first)
        && let Some(last) = function.previous_with_debug(function.terminator(block))
    {
        function.remove(last);
    }
}

/// Lets the returns, or the resumes, share one block.
fn merge_exits(function: &mut Function, exits: &[Inst], op: Op, job: &mut Job) {
    let type_of = |exit| function.operands(exit).next().map(|value| function.type_of(value));
    let may_move = |&exit: &Inst| {
        // A cast may stand between such a call and its return.
        let mut before =
            std::iter::successors(function.previous_inst(exit), |&inst| function.previous_inst(inst)).take(2);
        function.op(exit) == op
            && type_of(exit).is_none_or(|ty| function.pool.can_phi(ty))
            && !before.any(|inst| ends_frame(function, inst))
    };
    let mut exits: Vec<Inst> =
        exits.iter().copied().filter(|&exit| !function.is_removed(exit)).filter(may_move).collect();
    let ty = exits.first().and_then(|&first| type_of(first));
    exits.retain(|&exit| type_of(exit) == ty);
    if !(2..=function.pool.target().max_fan).contains(&exits.len()) {
        return;
    }
    let shared = function.add_block();
    let result: Option<Value> = ty.map(|ty| function.add_phi(shared, ty, &[]).into());
    let location =
        function.location(exits[0]).filter(|&first| exits.iter().all(|&exit| function.location(exit) == Some(first)));
    function.terminate(shared, InstData::new(op, Type::VOID).located(location), result.as_slice(), &[]);
    for &exit in &exits {
        let (block, value, location) = (function.block_of(exit), function.operand_list(exit), function.location(exit));
        function.remove_terminator(block);
        let jump = function.jump(block, shared, &value);
        function.set_location(jump, location);
    }
    job.count("merged-exits", exits.len());
}

/// Whether it is undefined behaviour to enter the block.
#[inline]
pub(super) fn is_dead_end(function: &Function, block: Block) -> bool {
    ends_in(function, block, Op::Unreachable) && is_empty(function, block)
}

impl Simplifier<'_> {
    /// Removes what is sure to run into the block's `Unreachable`. Lowers the size.
    pub fn trim_dead_end(&mut self, block: Block) -> bool {
        if self.is_structured {
            return false;
        }
        let mut has_changed = false;
        while let Some(last) = self.function.previous_inst(self.function.terminator(block))
            && !self.function.op(last).is_pad()
            && !self.function.effects(last).intersects(Effects::MAY_LEAVE | Effects::RETURNS_TWICE | Effects::ORDERED)
        {
            self.discard(last);
            has_changed = true;
        }
        if is_empty(self.function, block) && self.announced.insert(block) {
            self.queue_predecessors(block);
        }
        has_changed
    }

    /// A jump or branch does not take an edge to undefined behaviour. Lowers the size at least.
    pub fn avoid_dead_end(&mut self, block: Block) -> bool {
        let count = self.function.successors(block).len();
        match (0..count).find(|&index| is_dead_end(self.function, self.function.successor(block, index))) {
            Some(index) if count == 2 => self.take_edge(block, 1 - index),
            Some(_) if !self.is_structured => {
                self.replace_terminator(block, Op::Unreachable, &[], &[]);
                self.did("dead-ends")
            }
            _ => false,
        }
    }

    /// A pad comes after its invokes in the order, and may become idle long after they were looked at.
    #[inline]
    pub fn announce_idle_pad(&mut self, block: Block) {
        let is_unwound_to = |edge: &Edge| edge.slot() == 1 && ends_in(self.function, edge.block, Op::Invoke);
        let is_pad = self.function.predecessors(block).first().is_some_and(is_unwound_to);
        if is_pad && is_idle_pad(self.function, block) && self.announced.insert(block) {
            self.queue_predecessors(block);
        }
    }

    /// Lowers the invokes.
    pub fn invoke_to_call(&mut self, block: Block) -> bool {
        let function = &*self.function;
        let invoke = function.terminator(block);
        let may_unwind = function.effects(invoke).contains(Effects::MAY_UNWIND)
            || function.traits().contains(FunctionTraits::ASYNC_UNWIND);
        if may_unwind && !is_idle_pad(function, function.successor(block, 1)) {
            return false;
        }
        let (data, operands) = (InstData { op: Op::Call, ..function.data(invoke) }, function.operand_list(invoke));
        let call = self.function.insert(Place::Before(invoke), data, &operands);
        self.function.retain_notes(call, |meaning| !matches!(meaning, Meaning::BranchWeights | Meaning::Loop(_)));
        self.function.move_name(invoke, call);
        if data.ty != Type::VOID {
            self.function.replace_uses(invoke, call);
        }
        if self.function.payload_data(call).result.attributes.contains(Attributes::NO_RETURN) {
            self.poison_uses(call);
            self.replace_terminator(block, Op::Unreachable, &[], &[]);
        } else {
            let (next, values) = (self.function.successor(block, 0), self.function.phi_values(block, 0));
            self.replace_terminator(block, Op::Jump, &[], &[(next, &values)]);
        }
        self.orphans.push(call.into());
        self.did("invokes-to-calls")
    }
}

/// Whether unwinding to the block is undefined, or only ends lifetimes before it goes on unwinding.
fn is_idle_pad(function: &Function, block: Block) -> bool {
    const MAX_MARKERS: usize = 16;
    let first_work =
        |block| inner_insts(function, block).take(MAX_MARKERS).find(|&inst| !function.op(inst).is_lifetime_marker());
    let Some(pad) = first_work(block).filter(|&inst| function.op(inst) == Op::LandingPad) else { return false };
    let end = function.terminator(block);
    let resumed = match function.op(end) {
        Op::Unreachable => return true,
        Op::Resume => function.operand(end, 0),
        Op::Jump => {
            let edge = function.successors(block)[0];
            if !ends_in(function, edge.block, Op::Resume) || !is_empty(function, edge.block) {
                return false;
            }
            incoming(function, function.operand(function.terminator(edge.block), 0), edge.block, edge.slot())
        }
        _ => return false,
    };
    resumed == pad.into()
}
