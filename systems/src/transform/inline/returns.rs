//! Giving a structured function one return, outside all its constructs, so that a jump can stand for it.
//!
//! A return inside loops first leaves them, one merge after another, under a flag. Then, if every return ends an arm
//! whose sibling alone goes on, the rest of the function moves into that sibling. Otherwise the returns become breaks
//! from a loop that runs once.

use super::MAX_DEPTH;
use crate::Job;
use crate::analysis::Constructs;
use crate::edit::promote::demote_resources;
use crate::edit::ssa::{UseSite, repair_bypassed, uses};
use crate::edit::unreachable;
use crate::facts::{holds_illegal_values, illegal_content};
use kernmill_engine::{
    Block, Column, Const, Construct, Flags, Function, IdSet, Inst, InstData, Op, PhiValues, Type, Value,
};
use rustc_hash::FxHashMap;

/// Each early return nests the rest one deeper and costs a merge block, so beyond this many a loop is better.
const MAX_NESTED_ARMS: u32 = 12;

/// Tells whether the function is now fit to be inlined, and keeps `constructs` up to date.
///
/// A resource that would need a phi goes through a variable instead, if `legalizes` or if the function is not legal anyway.
pub(super) fn merge(function: &mut Function, constructs: &mut Constructs, legalizes: bool, job: &mut Job) -> bool {
    let mut returns = returning_blocks(function, constructs);
    let is_plain = returns.len() <= 1 && returns.iter().all(|&block| constructs.depth(block) == 0);
    if is_plain || !function.pool.target().is_structured {
        return true;
    }
    let loops = ReturningLoops::new(function, constructs, &returns);
    let leaving = loops.leaving_uses(function, constructs);
    let has_choice = common_result(function, &returns).is_none() || !loops.headers.is_empty();
    let carried = leaving.iter().map(|&value| function.ty(value)).chain(has_choice.then(|| function.result_type()));
    let without_phi: Vec<Type> = carried.filter(|&ty| !function.pool.can_phi(ty)).collect();
    let carries_resources = !without_phi.is_empty();
    let may_carry = || {
        without_phi.iter().all(|&ty| illegal_content(&function.pool, ty).is_some())
            && (legalizes || holds_illegal_values(function))
    };
    let merges = loops.headers.iter().filter_map(|&header| function.construct(header)).map(|it| it.merge());
    let phis = leaving.len() + merges.map(|merge| function.phis(merge).count()).sum::<usize>();
    // Each return gives an operand to every value that leaves its loop.
    if (!legalizes && !job.meter.for_phis(function).spend(phis * returns.len()))
        || (carries_resources && !may_carry())
        || constructs.max_depth() + MAX_NESTED_ARMS >= MAX_DEPTH
        || returns.len() > function.pool.target().max_fan
    {
        return false;
    }
    if !loops.headers.is_empty() {
        loops.leave(function, constructs, &returns);
        unreachable::prune(function);
        if !leaving.is_empty() {
            repair_bypassed(function, job);
        }
        *constructs = Constructs::new(function);
        returns = returning_blocks(function, constructs);
    }
    let result = Results { common: common_result(function, &returns), ty: function.result_type() };
    match Arms::new(function, constructs, &returns) {
        Some(arms) => arms.apply(function, result),
        None => wrap_in_loop(function, &returns, result),
    }
    unreachable::prune(function);
    if carries_resources {
        demote_resources(function);
    }
    function.settle();
    *constructs = Constructs::new(function);
    job.work(function.inst_count());
    true
}

fn returning_blocks(function: &Function, constructs: &Constructs) -> Vec<Block> {
    constructs.order().iter().copied().filter(|&block| function.op(function.terminator(block)) == Op::Return).collect()
}

/// The operands that all returns have, if they agree.
fn common_result(function: &Function, returns: &[Block]) -> Option<Option<Value>> {
    let mut results = returns.iter().map(|&block| returned(function, block));
    results.next().filter(|&first| results.all(|result| result == first))
}

fn returned(function: &Function, block: Block) -> Option<Value> {
    function.operands(function.terminator(block)).next()
}

/// Turns the block's return into a jump that gives `values` to the target's phis.
fn divert(function: &mut Function, block: Block, target: Block, values: &[Value]) {
    let location = function.location(function.terminator(block));
    function.remove_terminator(block);
    let jump = function.jump(block, target, values);
    function.set_location(jump, location);
}

/// Turns the block's return into a jump to a block from `Results::add_join`.
fn divert_to_join(function: &mut Function, block: Block, join: Block) {
    let result = returned(function, block).filter(|_| function.has_phis(join));
    divert(function, block, join, result.as_slice());
}

fn end_in_return(function: &mut Function, block: Block, value: Option<Value>) {
    function.terminate(block, InstData::new(Op::Return, Type::VOID), value.as_slice(), &[]);
}

#[derive(Clone, Copy)]
struct Results {
    common: Option<Option<Value>>,
    ty: Type,
}

impl Results {
    /// Adds a block at which returns meet, and gives the result there.
    fn add_join(self, function: &mut Function) -> (Block, Option<Value>) {
        let block = function.add_block();
        (block, self.common.unwrap_or_else(|| Some(function.add_phi(block, self.ty, &[]).into())))
    }
}

fn wrap_in_loop(function: &mut Function, returns: &[Block], results: Results) {
    let (exit, result) = results.add_join(function);
    returns.iter().for_each(|&block| divert_to_join(function, block, exit));
    end_in_return(function, exit, result);

    let declares = |&inst: &Inst| function.op(inst) == Op::Alloca || function.flags(inst).contains(Flags::INITIALIZER);
    let code = function.insts_backward(Block::ENTRY).take_while(|inst| !declares(inst));
    let first = code.last().unwrap_or(function.terminator(Block::ENTRY));
    function.split_block(first);
    let (header, latch) = (function.split_edge(Block::ENTRY, 0), function.add_block());
    function.jump(latch, header, &[]);
    function.set_construct(header, Some(Construct::plain_loop(exit, latch)));
}

/// A way to end every path at the merge of the selection that it is in. Selections are numbered outermost first.
struct Arms {
    /// Each header, with the selection in an arm of which it comes last.
    selections: Vec<(Block, Option<usize>)>,
    returns: Vec<(Block, usize)>,
}

impl Arms {
    fn new(function: &Function, constructs: &Constructs, returns: &[Block]) -> Option<Self> {
        let before = |block| returns.partition_point(|&other| constructs.position(other) < constructs.position(block));
        let mut arms = Self { selections: Vec::new(), returns: Vec::new() };
        let mut passed = IdSet::new(function.block_bound());
        let mut pending = vec![(Block::ENTRY, None, 0)];
        while let Some((block, within, depth)) = pending.pop() {
            // Two ways to one block mean that more than one arm goes on.
            if !passed.insert(block) || depth > MAX_NESTED_ARMS {
                return None;
            }
            match (function.construct(block), function.op(function.terminator(block))) {
                (Some(construct), _) if before(block) == before(construct.merge()) => {
                    pending.push((construct.merge(), within, depth));
                }
                (Some(Construct::Selection { merge, .. }), op) => {
                    // A break from a case may be nested, so after a switch only the header itself may go on.
                    match function.predecessors(merge) {
                        [] => {}
                        [way_on] if op == Op::Branch || way_on.block == block => {}
                        _ => return None,
                    }
                    let mut targets: Vec<Block> = function.successors(block).iter().map(|edge| edge.block).collect();
                    targets.sort_unstable();
                    targets.dedup();
                    let own = Some(arms.selections.len());
                    pending.extend(targets.into_iter().map(|target| (target, own, depth + 1)));
                    arms.selections.push((block, within));
                }
                (None, Op::Return) => arms.returns.push((block, within?)),
                (None, Op::Jump) => pending.push((function.successor(block, 0), within, depth)),
                (None, Op::Unreachable | Op::OpaqueTerminator) => {}
                _ => return None,
            }
        }
        (arms.returns.len() == returns.len()).then_some(arms)
    }

    fn apply(self, function: &mut Function, results: Results) {
        let joins: Vec<_> = self.selections.iter().map(|_| results.add_join(function)).collect();
        self.returns.iter().for_each(|&(block, within)| divert_to_join(function, block, joins[within].0));
        for (&(header, within), &(join, result)) in self.selections.iter().zip(&joins).rev() {
            function.set_construct(header, function.construct(header).map(|construct| construct.map_blocks(|_| join)));
            end_in_return(function, join, result);
            if let Some(outer) = within {
                divert_to_join(function, join, joins[outer].0);
            }
        }
    }
}

/// The loops that have a return in them.
struct ReturningLoops {
    /// Innermost first.
    headers: Vec<Block>,
    members: IdSet<Block>,
}

impl ReturningLoops {
    fn new(function: &Function, constructs: &Constructs, returns: &[Block]) -> Self {
        let mut members = IdSet::new(function.block_bound());
        for &block in returns {
            let mut inner = block;
            while let Some(header) = constructs.enclosing_loop(inner).filter(|&header| members.insert(header)) {
                inner = header;
            }
        }
        Self {
            headers: constructs.order().iter().rev().copied().filter(|&block| members.contains(block)).collect(),
            members,
        }
    }

    /// The values from these loops that are used past their merges, and so may need phis there.
    fn leaving_uses(&self, function: &Function, constructs: &Constructs) -> Vec<Inst> {
        if self.headers.is_empty() {
            return Vec::new();
        }
        // For each block, the position at which the innermost of these loops around it ends.
        let mut ends = Column::filled(function.block_bound(), usize::MAX);
        for &block in constructs.order() {
            ends[block] = match function.construct(block).filter(|_| self.members.contains(block)) {
                Some(construct) => constructs.position(construct.merge()),
                None => constructs.enclosing_loop(block).map_or(usize::MAX, |header| ends[header]),
            };
        }
        let leaves = |&(user, index, value): &(Inst, usize, Inst)| {
            constructs.position(UseSite::of(function, user, index).block()) >= ends[function.block_of(value)]
        };
        uses(function).filter(leaves).map(|(.., value)| value).collect()
    }

    /// Leaves one return after each outermost loop, in a selection on whether the loop was left by a return.
    fn leave(&self, function: &mut Function, constructs: &Constructs, returns: &[Block]) {
        let exits: FxHashMap<Block, LoopExit> =
            self.headers.iter().map(|&header| (header, LoopExit::new(function, constructs, header))).collect();
        let exit_around = |block: Block| constructs.enclosing_loop(block).map(|header| &exits[&header]);
        for &block in returns {
            if let Some(exit) = exit_around(block) {
                divert(function, block, exit.block, &exit.returning(returned(function, block)));
            }
        }
        self.headers.iter().for_each(|header| exits[header].close(function, exit_around(*header)));
    }
}

/// A loop's new merge block. Its phis are the flag, the result, and one for each phi of the old merge.
struct LoopExit {
    block: Block,
    old_merge: Block,
    /// Whether anything but a return leaves the loop.
    has_breaks: bool,
    /// What a return gives the phis that stand for the old merge's.
    fillers: PhiValues,
}

impl LoopExit {
    fn new(function: &mut Function, constructs: &Constructs, header: Block) -> Self {
        let construct = function.construct(header).expect("a loop has a construct");
        let (old_merge, block) = (construct.merge(), function.add_block());
        let result = Some(function.result_type()).filter(|&ty| ty != Type::VOID);
        let old_types: Vec<Type> = function.phis(old_merge).map(|phi| function.ty(phi)).collect();
        for &ty in [Type::BOOL].iter().chain(&result).chain(&old_types).rev() {
            function.add_phi(block, ty, &[]);
        }
        let no_result = result.map(|ty| Value::from(function.pool.poison(ty)));
        let inside = constructs.position(header)..constructs.position(old_merge);
        let mut breaks = function.predecessors(old_merge).to_vec();
        breaks.retain(|edge| inside.contains(&constructs.position(edge.block)));
        for edge in &breaks {
            let old_values = function.phi_values(edge.block, edge.slot());
            let values: PhiValues = [Const::FALSE.into()].into_iter().chain(no_result).chain(old_values).collect();
            function.redirect(edge.block, edge.slot(), block, &values);
        }
        function.set_construct(header, Some(construct.map_blocks(|old| if old == old_merge { block } else { old })));
        let fillers = old_types.into_iter().map(|ty| function.pool.poison(ty).into()).collect();
        Self { block, old_merge, has_breaks: !breaks.is_empty(), fillers }
    }

    fn returning(&self, result: Option<Value>) -> PhiValues {
        [Const::TRUE.into()].into_iter().chain(result).chain(self.fillers.iter().copied()).collect()
    }

    /// Sends a return on to the exit of the loop around, or out of the function.
    fn close(&self, function: &mut Function, outer: Option<&Self>) {
        let phis: PhiValues = function.phis(self.block).map(Value::from).collect();
        let (own, old_values) = phis.split_at(phis.len() - self.fillers.len());
        let (flag, result) = (own[0], own.get(1).copied());
        let onward = outer.map_or_else(|| function.add_block(), |outer| outer.block);
        if self.has_breaks {
            function.terminate(self.block, InstData::new(Op::Branch, Type::VOID), &[flag], &[onward, self.old_merge]);
            function.set_phi_values(self.block, 1, old_values);
        } else {
            function.jump(self.block, onward, &[]);
        }
        match outer {
            Some(outer) => function.set_phi_values(self.block, 0, &outer.returning(result)),
            None => end_in_return(function, onward, result),
        }
        if self.has_breaks && outer.is_none() {
            let merge = function.split_edge(self.block, 1);
            function.set_construct(self.block, Some(Construct::selection(merge)));
        }
    }
}
