//! Doing once what all arms do: before the branch if they start with it, and after the join if they end with it.
//! Both rules lower the size.

use super::edits::{ends_in, inner_insts};
use super::flatten::is_arm;
use super::worklist::Simplifier;
use crate::edit::ssa::only_input;
use crate::facts::may_merge_arms;
use kernmill_engine::{Attributes, Block, Flags, Function, Inst, Op, Place, Value};
use smallvec::SmallVec;

type Twins = SmallVec<[Inst; 4]>;

/// Whether they would be the same operation if they had the same operands.
fn are_alike(function: &Function, first: Inst, second: Inst) -> bool {
    let shape = |inst| {
        let flags = function.flags(inst) - Flags::PROMISES;
        (function.ty(inst), function.payload(inst), flags, function.operand_count(inst))
    };
    let identity = |inst| function.pool.notes(function.notes(inst)).iter().filter(|note| note.meaning.is_identity());
    function.op(first) == function.op(second)
        && shape(first) == shape(second)
        && identity(first).eq(identity(second))
        && may_merge_arms(function, first)
        && may_merge_arms(function, second)
}

/// A variable, which could no longer be promoted behind a phi, or a parameter that its convention keeps from one.
fn is_slot(function: &Function, value: Value) -> bool {
    match function.definition(value) {
        Some((param, Op::Param)) => function.payload_data(param).result.attributes.contains(Attributes::SPECIAL),
        definition => matches!(definition, Some((_, Op::Alloca))),
    }
}

/// Whether two short blocks do the same and then jump to the same place.
fn are_same_arms(function: &Function, first: Block, second: Block) -> bool {
    const SHORT: usize = 32;
    let join = |block| ends_in(function, block, Op::Jump).then(|| function.successor(block, 0));
    if join(first).is_none() || join(first) != join(second) {
        return false;
    }
    let mut pairs: SmallVec<[(Value, Value); 8]> = SmallVec::new();
    for (ours, theirs) in function.insts(first).zip(function.insts(second)).take(SHORT) {
        if function.op(ours) == Op::Jump {
            return function.op(theirs) == Op::Jump;
        }
        let mut operands = function.operands(ours).zip(function.operands(theirs));
        if !are_alike(function, ours, theirs) || !operands.all(|pair| pair.0 == pair.1 || pairs.contains(&pair)) {
            return false;
        }
        pairs.push((ours.into(), theirs.into()));
    }
    false
}

impl Simplifier<'_> {
    /// Without the option, only arms that are the same throughout are hoisted, so that the branch goes too.
    pub fn hoist_common(&mut self, head: Block) -> bool {
        let (function, edges) = (&*self.function, self.function.successors(head));
        if edges.len() < 2 || !edges.iter().all(|edge| is_arm(function, edge.block) && edge.block != head) {
            return false;
        }
        let arms: SmallVec<[Block; 4]> = edges.iter().map(|edge| edge.block).collect();
        if !self.rules.hoists && !arms[1..].iter().all(|&arm| are_same_arms(function, arms[0], arm)) {
            return false;
        }
        let mut hoisted = 0;
        while self.spend(arms.len()) {
            let function = &*self.function;
            let twins: Twins = arms.iter().filter_map(|&arm| function.insts(arm).next()).collect();
            let is_same = |&twin: &Inst| {
                are_alike(function, twins[0], twin) && function.operands(twin).eq(function.operands(twins[0]))
            };
            if !twins.iter().all(is_same) {
                break;
            }
            self.function.move_to(twins[0], Place::End(head));
            self.unite(&twins);
            hoisted += 1;
        }
        self.job.count("hoisted", hoisted);
        hoisted > 0
    }

    /// Lets the first do the work of all.
    fn unite(&mut self, twins: &[Inst]) {
        let kept = twins[0];
        for &twin in &twins[1..] {
            self.function.weaken_to(kept, twin);
            if self.function.location(twin) != self.function.location(kept) && self.function.op(kept) != Op::Call {
                self.function.set_location(kept, None);
            }
            self.function.replace(twin, kept);
        }
    }

    /// Sinks the last instruction of every predecessor, if that takes one new phi at most.
    pub fn sink_common(&mut self, join: Block) -> bool {
        let (function, edges) = (&*self.function, self.function.predecessors(join));
        let is_plain_join = edges.len() > 1 && !self.headers.contains(join) && function.continue_of(join).is_none();
        let last_of = |block| inner_insts(function, block).next().filter(|_| ends_in(function, block, Op::Jump));
        let twins: Option<Twins> =
            if is_plain_join { edges.iter().map(|edge| last_of(edge.block)).collect() } else { None };
        let Some(twins) = twins.filter(|twins| twins.iter().all(|&twin| are_alike(function, twins[0], twin))) else {
            return false;
        };
        let (kept, count) = (twins[0], function.operand_count(twins[0]));
        let column = |index| twins.iter().map(move |&twin| function.operand(twin, index));
        let mut differing =
            (0..count).filter(|&index| column(index).any(|operand| operand != function.operand(kept, index)));
        let (index, second) = (differing.next(), differing.next());
        if second.is_some() || index.is_some_and(|index| !self.may_take_phi(&twins, index)) {
            return false;
        }
        let inputs: Option<SmallVec<[Value; 4]>> = index.map(|index| column(index).collect());
        let result =
            function.phis(join).find(|&phi| function.operands(phi).eq(twins.iter().map(|&twin| Value::from(twin))));
        let has_other_uses = twins.iter().any(|&twin| function.use_count(twin) != usize::from(result.is_some()));
        if !self.spend(count * twins.len() + self.function.phis(join).count()) || has_other_uses {
            return false;
        }
        self.function.move_to(kept, Place::Start(join));
        if let Some((index, inputs)) = index.zip(inputs) {
            let phi = self.function.add_phi(join, self.function.type_of(inputs[0]), &inputs);
            self.function.set_operand(kept, index, phi);
        }
        self.unite(&twins);
        if let Some((phi, value)) = result.and_then(|phi| Some((phi, only_input(self.function, phi)?))) {
            self.function.replace(phi, value);
        }
        self.clean.remove(join);
        for slot in 0..twins.len() {
            self.queue_with_predecessors(self.function.predecessors(join)[slot].block);
        }
        self.did("sunk")
    }

    fn may_take_phi(&self, twins: &[Inst], index: usize) -> bool {
        let (function, op) = (&*self.function, self.function.op(twins[0]));
        let ty = function.type_of(function.operand(twins[0], index));
        // An index or an opaque operand may have to be the same in all lanes, and a divisor or callee is best known.
        let wants_own = match op {
            Op::AccessChain | Op::Opaque => true,
            Op::Call => index + 1 == function.operand_count(twins[0]),
            Op::Binary(op) => op.is_division() && index == 1,
            _ => false,
        };
        let is_free = |&twin: &Inst| {
            let operand = function.operand(twin, index);
            function.type_of(operand) == ty && !function.is_fixed_operand(twin, index) && !is_slot(function, operand)
        };
        !wants_own && function.pool.can_phi(ty) && twins.iter().all(is_free)
    }
}
