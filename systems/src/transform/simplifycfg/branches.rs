//! Branches and switches whose outcome is known, always or for one way into their block.

use super::edits::{ends_in, incoming, inner_insts};
use super::worklist::Simplifier;
use crate::facts::{self, Plain, implies};
use crate::simplify::{has_rules, simplify, simplify_inst};
use kernmill_engine::{Block, Const, Edge, Function, Inst, IntPredicate, Op, PhiValues, Type, Value};
use smallvec::SmallVec;

/// How deep a condition's operands are searched for operations on constants.
const FOLD_DEPTH: usize = 3;
/// How many single predecessors are asked what they know of a condition.
const FACT_DEPTH: usize = 4;
/// The most instructions that an edge is threaded past.
const MAX_THREADED: usize = 4;
/// How many operands are searched for the uses of such a block's values.
const MAX_USE_SEARCH: usize = 256;

/// A scalar integer comparison with a constant.
pub(super) fn as_comparison(function: &Function, condition: Value) -> Option<(IntPredicate, Value, Value)> {
    let (inst, Op::ICmp(predicate)) = function.definition(condition)? else { return None };
    let (left, right) = (function.operand(inst, 0), function.operand(inst, 1));
    let (predicate, value, constant) =
        if left.is_const() { (predicate.swapped(), right, left) } else { (predicate, left, right) };
    let is_plain = function.pool.as_int(constant).is_some() && function.type_of(value) == function.type_of(constant);
    is_plain.then_some((predicate, value, constant))
}

/// Whether the simplifier is likely to know the instruction now that a phi has become a constant.
#[inline]
fn is_worth_simplifying(function: &Function, inst: Inst) -> bool {
    let mut operands = function.operands(inst);
    match function.op(inst) {
        Op::Select => function.operand(inst, 0).is_const(),
        Op::Binary(_) if function.ty(inst) == Type::BOOL => operands.any(Value::is_const),
        Op::ICmp(_) if function.operand(inst, 0) == function.operand(inst, 1) => true,
        _ => operands.all(Value::is_const),
    }
}

/// The first instruction that is worth simplifying, among those that the value is computed from.
fn find_foldable(function: &Function, value: Value, depth: usize) -> Option<Inst> {
    let (inst, op) = function.definition(value)?;
    if !has_rules(op) || op == Op::Load || function.operand_count(inst) > 3 {
        return None;
    }
    if is_worth_simplifying(function, inst) {
        return Some(inst);
    }
    let depth = depth.checked_sub(1)?;
    function.operands(inst).find_map(|operand| find_foldable(function, operand, depth))
}

impl Simplifier<'_> {
    pub fn tested(&self, block: Block) -> Value {
        self.function.operand(self.function.terminator(block), 0)
    }

    pub fn may_have_constant_condition(&self, block: Block) -> bool {
        matches!(self.function.op(self.function.terminator(block)), Op::Branch | Op::Switch)
            && (self.tested(block).is_const() || find_foldable(self.function, self.tested(block), FOLD_DEPTH).is_some())
    }

    /// Lowers the blocks with several successors, or the size if only the condition gets simpler.
    pub fn fold_decided(&mut self, block: Block) -> bool {
        let (tested, edges) = (self.tested(block), self.function.successors(block));
        if edges.iter().all(|edge| edge.block == edges[0].block) {
            return self.take_edge(block, 0);
        }
        if let Some(inst) = find_foldable(self.function, tested, FOLD_DEPTH)
            && let Some(value) = simplify_inst(self.function, inst)
        {
            self.replace(inst, value);
            return true;
        }
        if self.function.pool.target().has_poison && self.function.pool.is_undefined(tested) {
            self.replace_terminator(block, Op::Unreachable, &[], &[]);
            return self.did("folded-branches");
        }
        let index = self.edge_for_constant(block, tested).or_else(|| self.edge_by_earlier_tests(block, tested));
        index.is_some_and(|index| self.take_edge(block, index))
    }

    /// The edge that the block takes if it tests this value, and that is a known constant.
    pub fn edge_for_constant(&mut self, block: Block, value: Value) -> Option<usize> {
        let edge = facts::edge_for_constant(self.function, block, value)?;
        self.spend(self.function.operand_count(self.function.terminator(block)) - 1);
        Some(edge)
    }

    fn edge_by_earlier_tests(&mut self, block: Block, tested: Value) -> Option<usize> {
        let mut current = block;
        for _ in 0..FACT_DEPTH {
            let [edge] = *self.function.predecessors(current) else { return None };
            if let Some(index) = self.edge_after(edge, block, tested) {
                return Some(index);
            }
            current = edge.block;
        }
        None
    }

    /// The edge that the block takes when it tests that value, given that control came along `passed`.
    fn edge_after(&mut self, passed: Edge, block: Block, tested: Value) -> Option<usize> {
        let (function, index) = (&*self.function, passed.slot());
        let earlier = function.terminator(passed.block);
        let is_branch = ends_in(function, block, Op::Branch);
        let (known, constant) = match function.op(earlier) {
            Op::Branch if is_branch => {
                return implies(function, function.operand(earlier, 0), index == 0, tested)
                    .map(|holds| (!holds).into());
            }
            Op::Branch => {
                let (predicate, value, constant) = as_comparison(function, function.operand(earlier, 0))?;
                let holding = if index == 0 { predicate } else { predicate.negated() };
                (holding == IntPredicate::Eq).then_some((value, constant))?
            }
            Op::Switch if index > 0 => (function.operand(earlier, 0), function.operand(earlier, index)),
            Op::Switch if is_branch => {
                let (predicate, value, constant) = as_comparison(function, tested)?;
                let is_excluded = predicate.is_equality()
                    && value == function.operand(earlier, 0)
                    && function.operands(earlier).skip(1).any(|case| case == constant);
                return is_excluded.then_some((predicate == IntPredicate::Eq).into());
            }
            _ => return None,
        };
        if tested == known {
            return self.edge_for_constant(block, constant);
        }
        let (predicate, _, bound) = as_comparison(function, tested).filter(|&(_, value, _)| value == known)?;
        let holds = predicate.holds(function.pool.as_int(constant)?, function.pool.as_int(bound)?);
        self.edge_for_constant(block, Const::of_bool(holds).into())
    }

    /// Leads each edge into the block straight to the successor that it is known to take. Lowers the distance.
    ///
    /// Nothing is copied, so the block must be short and have no effects.
    pub fn thread(&mut self, block: Block) -> bool {
        let function = &*self.function;
        if self.is_structured || function.predecessors(block).len() < 2 || self.headers.contains(block) {
            return false;
        }
        let mut body: SmallVec<[Inst; MAX_THREADED]> = SmallVec::new();
        for inst in inner_insts(function, block) {
            if body.len() == MAX_THREADED || !has_rules(function.op(inst)) || !function.effects(inst).is_empty() {
                return false;
            }
            body.insert(0, inst);
        }
        let mut has_changed = false;
        // For each target, whether the block may be skipped on the way there.
        self.marks.clear();
        for slot in (0..function.predecessors(block).len()).rev() {
            let edge = self.function.predecessors(block)[slot];
            let Some((target, values)) = self.destination(block, slot, &body) else { continue };
            let may_skip = self.marks.get(target).unwrap_or_else(|| usize::from(self.may_skip(block, target)));
            self.marks.insert(target, may_skip);
            if may_skip == 0 {
                continue;
            }
            if self.may_link(edge.block, target, &values) {
                self.redirect(edge.block, edge.slot(), target, &values);
                has_changed = self.did("threaded-edges");
            }
        }
        has_changed
    }

    /// Where control that enters by the slot goes on to, and with which values.
    fn destination(&mut self, block: Block, slot: usize, body: &[Inst]) -> Option<(Block, PhiValues)> {
        let edge = self.function.predecessors(block)[slot];
        if !self.function.op(self.function.terminator(edge.block)).is_plain_branch() || !self.spend(1 + body.len()) {
            return None;
        }
        let mut results: SmallVec<[Option<Value>; MAX_THREADED]> = SmallVec::new();
        let translate = |function: &Function, results: &[Option<Value>], value: Value| {
            let place = body.iter().position(|&inst| value == inst.into());
            place.map_or(Some(incoming(function, value, block, slot)), |at| results.get(at).copied().flatten())
        };
        for &inst in body {
            let (function, mut operands) = (&*self.function, SmallVec::<[Value; 4]>::new());
            // Only a comparison is likely to be decided by a new operand that is no constant.
            let (compares, mut has_news) = (matches!(function.op(inst), Op::ICmp(_) | Op::FCmp(_)), false);
            for operand in function.operands(inst) {
                let Some(value) = translate(function, &results, operand) else { break };
                has_news |= value != operand && (compares || value.is_const() || function.ty(inst) == Type::BOOL);
                operands.push(value);
            }
            let (data, is_worthwhile) =
                (function.data(inst), has_news && operands.len() == function.operand_count(inst));
            results.push(is_worthwhile.then(|| simplify(self.function, data, &operands, &Plain)).flatten());
        }
        let tested = translate(self.function, &results, self.tested(block)).unwrap_or(self.tested(block));
        let index = self.edge_for_constant(block, tested).or_else(|| self.edge_after(edge, block, tested))?;
        let target = self.function.successor(block, index);
        // A new latch would not have the loop's note.
        if self.is_back_edge(block, target) && self.loop_note(block) != self.loop_note(edge.block) {
            return None;
        }
        let values = self.function.phi_values(block, index);
        let values: Option<PhiValues> = values.iter().map(|&value| translate(self.function, &results, value)).collect();
        Some((target, values?))
    }

    /// Whether the block still dominates the uses of its values once edges lead past it to `target`. Those are sought
    /// in the block, on its edges, and in the blocks that can only be reached along its other edges.
    fn may_skip(&mut self, block: Block, target: Block) -> bool {
        let function = &*self.function;
        let is_own = |value: &Value| value.as_inst().is_some_and(|inst| function.block_of(inst) == block);
        let mut unseen: usize = function.insts(block).map(|inst| function.use_count(inst)).sum();
        let (mut pending, mut searched, mut cost) = (SmallVec::<[Block; 8]>::from_elem(block, 1), 0, 0);
        while let Some(&current) =
            pending.get(searched).filter(|_| unseen > 0 && (searched == 0 || cost < MAX_USE_SEARCH))
        {
            let edges = function.successors(current);
            let on_edges =
                edges.iter().flat_map(|edge| function.phis(edge.block).map(|phi| function.operand(phi, edge.slot())));
            let inside = function.body(current).take(MAX_USE_SEARCH).flat_map(|inst| function.operands(inst));
            for value in inside.chain(on_edges) {
                (unseen, cost) = (unseen - usize::from(is_own(&value)), cost + 1);
            }
            let is_below = |&next: &Block| next != target && next != block && function.predecessors(next).len() == 1;
            pending.extend(edges.iter().map(|edge| edge.block).filter(is_below));
            (searched, cost) = (searched + 1, cost + edges.len());
        }
        self.spend(cost) && unseen == 0 && !self.depends_on_lanes()
    }
}
