//! Running a little code in vain so that a branch can go. Both rules lower the blocks with several successors.

use super::edits::{ends_in, inner_insts, is_empty, is_loop_note};
use super::worklist::Simplifier;
use crate::analysis::alias::Aliases;
use crate::facts::{is_never_poison, may_run_in_vain, price_of, words_of};
use kernmill_engine::{
    BinaryOp, Block, Const, Construct, Function, Inst, InstData, Notes, Op, PhiValues, Place, Type, Value,
};
use smallvec::SmallVec;

/// What the arms of one choice may cost together, and how many selects it may take.
const LIMIT: usize = 4;
/// The same on a GPU, whose lanes wait for both arms anyway whenever they disagree.
const LIMIT_WITH_LANES: usize = 8;
/// The same where the selection asks to be flattened.
const LIMIT_ON_REQUEST: usize = 128;
/// How wide those selects may be together on a GPU: one vector, unless the selection asks to be flattened.
const SELECTED_WORDS: usize = 4;
const SELECTED_WORDS_ON_REQUEST: usize = 256;
/// How many instructions that cost nothing may come on top.
const FREE_INSTS: usize = 6;

/// The cost of all that the block does before its terminator, if that is within the limit.
fn cost_within(function: &Function, aliases: &mut Aliases, block: Block, limit: usize) -> Option<usize> {
    let mut total = 0;
    for (count, inst) in inner_insts(function, block).enumerate() {
        total += price_of(function, inst);
        if total > limit || count >= limit.saturating_add(FREE_INSTS) {
            return None;
        }
    }
    let is_harmless = |inst| may_run_in_vain(function, inst, || aliases.may_load_anywhere(function, inst));
    inner_insts(function, block).all(is_harmless).then_some(total)
}

/// Whether the block's code could move to its only predecessor.
#[inline]
pub(super) fn is_arm(function: &Function, block: Block) -> bool {
    function.predecessors(block).len() == 1
        && !function.has_phis(block)
        && !function.is_address_taken(block)
        && !function.is_construct_target(block)
}

/// Whether a selection has a hint, which joining it with another would lose.
pub(super) fn is_hinted(function: &Function, block: Block) -> bool {
    function.flatten_hint(block).is_some()
}

impl Simplifier<'_> {
    /// Turns a diamond or a triangle into selects.
    pub fn flatten(&mut self, head: Block) -> bool {
        let function = &*self.function;
        let targets = [0, 1].map(|index| function.successor(head, index));
        let onward = |arm: Block| {
            let leads_on =
                is_arm(function, arm) && ends_in(function, arm, Op::Jump) && function.construct(arm).is_none();
            leads_on.then(|| function.successor(arm, 0))
        };
        // For each side, the edge by which it comes to the join.
        let (join, ends) = match targets.map(onward) {
            [Some(first), Some(second)] if first == second => (first, [(targets[0], 0), (targets[1], 0)]),
            [Some(join), _] if join == targets[1] => (join, [(targets[0], 0), (head, 1)]),
            [_, Some(join)] if join == targets[0] => (join, [(head, 0), (targets[1], 0)]),
            _ => return false,
        };
        let arms = ends.iter().map(|&(from, _)| from).filter(|&from| from != head);
        let (limit, most_words) = match function.flatten_hint(head) {
            Some(true) => (LIMIT_ON_REQUEST, SELECTED_WORDS_ON_REQUEST),
            _ if function.pool.target().has_lanes => (LIMIT_WITH_LANES, SELECTED_WORDS),
            _ => (LIMIT, SELECTED_WORDS),
        };
        if arms
            .clone()
            .try_fold(limit, |left, arm| Some(left - cost_within(function, &mut self.aliases, arm, left)?))
            .is_none()
        {
            return false;
        }
        // Where the phis stay, each select is one more instruction.
        let most_selects = if function.predecessors(join).len() == 2 { limit } else { arms.clone().count() };
        let most_selects = if function.flatten_hint(head) == Some(false) { 0 } else { most_selects };
        let [yes, no] = ends.map(|(from, index)| function.phi_values(from, index));
        let differing = || yes.iter().zip(&no).filter(|(yes, no)| yes != no);
        // On a GPU each word is a select of its own, and both its inputs hold a register until then.
        let words =
            || differing().map(|(&value, _)| words_of(&function.pool, function.type_of(value)) as usize).sum::<usize>();
        let may_select = differing().count() <= most_selects
            && (!function.pool.target().has_lanes || words() <= most_words)
            && differing().all(|(&value, _)| function.pool.can_select(function.type_of(value)));
        if !self.spend(yes.len()) || !may_select {
            return false;
        }
        let note = arms.clone().map(|arm| self.loop_note(arm)).find(|&note| note != Notes::NONE);
        arms.for_each(|arm| self.speculate(arm, head));
        let (condition, phis) = (self.tested(head), self.function.phis(join).collect::<SmallVec<[Inst; 8]>>());
        let values: PhiValues =
            (0..phis.len()).map(|at| self.choose(head, phis[at], [condition, yes[at], no[at]])).collect();
        self.jump_instead(head, join, &values);
        self.give_loop_note(head, note.filter(|_| self.is_back_edge(head, join)).unwrap_or(Notes::NONE));
        self.did("flattened-branches")
    }

    /// Ends a block whose whole choice was replaced by selects.
    pub fn jump_instead(&mut self, head: Block, join: Block, values: &[Value]) {
        if self.function.construct(head).is_some_and(|construct| !construct.is_loop()) {
            self.drop_construct(head);
        }
        self.replace_terminator(head, Op::Jump, &[], &[(join, values)]);
    }

    /// A select that feeds the phi, and so may promise what that does.
    pub fn choose(&mut self, block: Block, phi: Inst, operands: [Value; 3]) -> Value {
        if operands[1] == operands[2] {
            return operands[1];
        }
        let data = InstData { op: Op::Select, ..self.function.data(phi) };
        let value = self.emit(block, data, &operands);
        self.has_new_constants |= value.is_const();
        value
    }

    /// Moves all but the terminator to the end of `head`. Debug values stay, as they hold on one path only.
    fn speculate(&mut self, block: Block, head: Block) {
        let mut cursor = self.function.cursor(block);
        while let Some(inst) = cursor.next(self.function).filter(|&inst| !self.function.op(inst).is_terminator()) {
            self.function.prepare_to_speculate(inst);
            // A debugger would step into a line that did not run. A call must have a location.
            if self.function.op(inst) != Op::Call {
                self.function.set_location(inst, None);
            }
            self.function.move_to(inst, Place::End(head));
            self.orphans.push(inst.into());
        }
        self.rescue_declarations(block, head);
    }

    /// Turns `if (x) if (y)`, and the like with `or`, into one branch.
    pub fn join_with_successor(&mut self, head: Block) -> bool {
        // Loop passes want a loop's own test apart from those of its body.
        if self.headers.contains(head) && self.rules.keeps_loops {
            return false;
        }
        let Some((side, shared)) = (0..2).find_map(|side| Some((side, self.shared_exit(head, side)?))) else {
            return false;
        };
        let second = self.function.successor(head, side);
        self.speculate(second, head);
        let (first_test, second_test) = (self.tested(head), self.tested(second));
        // The value of the second test that leads where the first one alone would have.
        let shortcut = Value::from(Const::of_bool(shared == 0));
        // `and` and `or` pass on poison from a test that did not run before. A select does not.
        let joined = if side != shared && is_never_poison(self.function, second_test) {
            let op = if side == 0 { BinaryOp::And } else { BinaryOp::Or };
            self.emit(head, InstData::new(Op::Binary(op), Type::BOOL), &[first_test, second_test])
        } else {
            let operands =
                if side == 0 { [first_test, second_test, shortcut] } else { [first_test, shortcut, second_test] };
            self.emit(head, InstData::new(Op::Select, Type::BOOL), &operands)
        };
        let end = self.function.terminator(second);
        self.function.set_operand(end, 0, joined);
        self.function.retain_notes(end, is_loop_note);
        self.take_edge(head, side) && self.did("joined-branches")
    }

    /// If the successor on that side is a cheap second test: its edge that does the same as the head's other one.
    fn shared_exit(&mut self, head: Block, side: usize) -> Option<usize> {
        let function = &*self.function;
        let (second, common) = (function.successor(head, side), function.successor(head, 1 - side));
        if second == head || !ends_in(function, second, Op::Branch) || !is_arm(function, second) {
            return None;
        }
        // Each selection has a merge of its own, so the inner one's may lie in between.
        let inner_merge = function.construct(second).map(Construct::merge).filter(|&merge| {
            ends_in(function, merge, Op::Jump) && is_empty(function, merge) && function.successor(merge, 0) == common
        });
        let shared = function
            .successors(second)
            .iter()
            .position(|edge| edge.block == common || Some(edge.block) == inner_merge)?;
        let edge = function.successors(second)[shared];
        let is_own_test = self.tested(second).as_inst().is_some_and(|test| function.block_of(test) == second);
        cost_within(function, &mut self.aliases, second, self.rules.bonus_insts.saturating_add(is_own_test.into()))?;
        let is_loop = function.construct(second).is_some_and(Construct::is_loop);
        let drops_back_edge = self.is_structured && self.is_back_edge(head, common);
        if is_loop || drops_back_edge || is_hinted(function, head) || is_hinted(function, second) {
            return None;
        }
        let values = if edge.block == common {
            function.phi_values(second, shared)
        } else {
            self.values_through(edge.block, edge.slot(), 0)
        };
        (values == function.phi_values(head, 1 - side) && self.spend(values.len())).then_some(shared)
    }
}
