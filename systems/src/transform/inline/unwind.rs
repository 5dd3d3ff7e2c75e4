//! Inlining through an invoke: what would have unwound out of the callee goes to the invoke's handler.

use kernmill_engine::{Block, Effects, Function, Inst, InstData, Op, PhiValues, Place, Value};
use rustc_hash::FxHashMap;

/// Where an invoke unwound to, and what it gave the phis there.
pub(super) struct Handler {
    block: Block,
    values: PhiValues,
}

#[derive(Default)]
pub(super) struct Handlers {
    /// For each handler that was split after its pad, the second piece. Its phis stand for the first piece's phis and pad.
    past_pads: FxHashMap<Block, Block>,
}

impl Handlers {
    /// Replaces the invoke by a call and a jump, and returns the call.
    pub fn turn_into_call(&self, function: &mut Function, invoke: Inst) -> (Inst, Handler) {
        let block = function.block_of(invoke);
        let handler = Handler { block: function.successor(block, 1), values: function.phi_values(block, 1) };
        let (data, operands) = (InstData { op: Op::Call, ..function.data(invoke) }, function.operand_list(invoke));
        let call = function.insert(Place::Before(invoke), data, &operands);
        function.replace_uses(invoke, call);
        let (next, values) = (function.successor(block, 0), function.phi_values(block, 0));
        function.remove_terminator(block);
        function.jump(block, next, &values);
        (call, handler)
    }

    /// Takes the copied calls and resumes, in each block from first to last.
    pub fn catch(&mut self, function: &mut Function, copies: &[Inst], handler: &Handler) {
        for &inst in copies.iter().rev() {
            if function.op(inst) == Op::Resume {
                self.forward(function, inst, handler);
            } else if function.effects(inst).contains(Effects::MAY_UNWIND) {
                turn_into_invoke(function, inst, handler);
            }
        }
    }

    fn forward(&mut self, function: &mut Function, resume: Inst, handler: &Handler) {
        let target = *self.past_pads.entry(handler.block).or_insert_with(|| split_after_pad(function, handler.block));
        let block = function.block_of(resume);
        let values: PhiValues = handler.values.iter().copied().chain([function.operand(resume, 0)]).collect();
        function.remove_terminator(block);
        function.jump(block, target, &values);
    }
}

fn turn_into_invoke(function: &mut Function, call: Inst, handler: &Handler) {
    let Some(next) = function.next_with_debug(call) else { return };
    let (block, rest) = (function.block_of(call), function.split_block(next));
    let (data, operands) = (InstData { op: Op::Invoke, ..function.data(call) }, function.operand_list(call));
    function.remove_terminator(block);
    let invoke = function.terminate(block, data, &operands, &[rest, handler.block]);
    function.set_phi_values(block, 1, &handler.values);
    function.replace(call, invoke);
}

fn split_after_pad(function: &mut Function, block: Block) -> Block {
    let mut leading: Vec<Inst> = function.phis(block).collect();
    leading.extend(function.body(block).next());
    let first = leading.last().and_then(|&pad| function.next_with_debug(pad)).expect("a pad is no terminator");
    let rest = function.split_block(first);
    // Replacing reaches all uses, so a twin takes the place of each value to feed its phi.
    for &inst in leading.iter().rev() {
        let (data, operands) = (function.data(inst), function.operand_list(inst));
        let twin = function.insert(Place::Before(inst), data, &operands);
        let phi = function.add_phi(rest, data.ty, &[Value::from(twin)]);
        function.replace(inst, phi);
    }
    rest
}
