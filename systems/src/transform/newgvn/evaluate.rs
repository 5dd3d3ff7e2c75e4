//! What one node equals, given the numbers of those before it.

use super::classes::{Class, Head};
use super::facts::Claim;
use super::solve::Solver;
use crate::facts::{Lens, edge_for_constant, fold_phi_inputs};
use crate::simplify::{UnchangedDepth, is_memoized, simplify};
use kernmill_engine::{
    Attributes, Block, Const, Edge, Effects, Function, FunctionTraits, Inst, InstData, Intrinsic, Meaning, Notes, Op,
    Type, TypeTraits, Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// It equals no other node.
    Unique,
    /// It may be replaced by whatever has this number.
    Equal(Value),
    Member(Class),
    /// A terminator that takes the edge with this index, or any.
    Leaves(Option<usize>),
}

/// Effects that make each run of an instruction count.
const UNREPEATABLE: Effects = Effects::WRITES
    .union(Effects::ORDERED)
    .union(Effects::PINNED)
    .union(Effects::NO_MERGE)
    .union(Effects::RETURNS_TWICE)
    .union(Effects::ENDS_FRAME);

impl Solver<'_> {
    #[inline]
    pub fn evaluate(&mut self, node: Inst) -> Outcome {
        self.numbers.reader = self.numbers.nodes[node].rank;
        self.unchanged_depth = UnchangedDepth::FULL;
        self.meter.count(1);
        if let Some(block) = self.numbers.order.state_block(node) {
            return self.memory_phi(node, block);
        }
        match self.function.op(node) {
            Op::Branch | Op::Switch => Outcome::Leaves(self.only_successor(node)),
            op if op.is_terminator() => Outcome::Leaves(None),
            Op::Store => self.store(node),
            // What is unused must not weaken the flags of a twin.
            _ if self.function.use_count(node) == 0 && self.function.is_trivially_dead(node) => Outcome::Unique,
            Op::Phi => self.phi(node),
            Op::Load => self.load(node),
            Op::Alloca | Op::LandingPad | Op::FuncletPad => Outcome::Unique,
            Op::Call | Op::Opaque | Op::Intrinsic(_) => self.call(node),
            _ => self.operation(node),
        }
    }

    fn only_successor(&mut self, branch: Inst) -> Option<usize> {
        let operands = self.function.settled_operands(branch);
        self.meter.count(operands.len());
        let tested = self.numbers.used_by(self.function, operands[0], branch);
        edge_for_constant(self.function, self.function.block_of(branch), tested)
    }

    #[inline]
    fn number_operands(&mut self, inst: Inst) {
        let (function, numbers) = (&*self.function, &self.numbers);
        self.operands.clear();
        for &value in function.settled_operands(inst) {
            self.operands.push(numbers.used_by(function, value, inst));
        }
        self.meter.count(self.operands.len());
    }

    #[inline]
    fn operation(&mut self, inst: Inst) -> Outcome {
        self.number_operands(inst);
        let data = self.function.data(inst);
        if is_memoized(data.op) {
            let definitions = self.function.settled_operands(inst).iter().filter_map(|used| used.as_inst());
            let depths = definitions.map(|used| (used, self.numbers.nodes[used].unchanged_depth));
            let is_known = self.memo.knows(inst, self.operands.iter().copied());
            self.unchanged_depth = UnchangedDepth::of(self.function, data.op, is_known, depths);
        }
        let is_exhausted = is_memoized(data.op) && self.unchanged_depth == UnchangedDepth::FULL;
        if !is_exhausted && let Some(value) = self.simplified(inst, data) {
            return Outcome::Equal(value);
        }
        if matches!(data.op, Op::ICmp(_) | Op::FCmp(_))
            && let Some(holds) = self.implied(inst)
        {
            return Outcome::Equal(Const::of_bool(holds).into());
        }
        let mut head = self.head(data);
        if let [left, right] = self.operands[..]
            && left > right
            && let Some(op) = swapped(data.op)
        {
            head.op = op;
            self.operands.swap(0, 1);
        }
        Outcome::Member(self.classes.intern(head, &self.operands))
    }

    /// What the operation on `self.operands` simplifies to, if that can be had at the instruction.
    ///
    /// An answer may be defined where the instruction is poison. Then the two are equal only once the one is replaced.
    #[inline]
    pub fn simplified(&mut self, inst: Inst, data: InstData) -> Option<Value> {
        let value = simplify(self.function, data, &self.operands, &self.numbers)?;
        if value.is_const() || self.operands.contains(&value) {
            return Some(value);
        }
        let number = (self.numbers.rank(value) < Some(self.numbers.reader)).then(|| self.numbers.of(value))?;
        let is_exact = !self.function.pool.target().has_poison;
        (is_exact || self.numbers.is_available(self.function, number, inst)).then_some(number)
    }

    /// What a comparison gives, if that follows from another that was tested on the way here.
    fn implied(&self, comparison: Inst) -> Option<bool> {
        let (function, numbers) = (&*self.function, &self.numbers);
        if function.ty(comparison) != Type::BOOL {
            return None;
        }
        let (site, operands) = (numbers.site(function, comparison), function.settled_operands(comparison));
        let mut claims = operands.iter().flat_map(|&value| numbers.claims(value, numbers.of(value), site));
        claims.find_map(|claim| match claim {
            Claim::Compared(tested, holds) => {
                Lens::new(function, numbers).implies(tested.into(), holds, comparison.into())
            }
            Claim::Equals(_) => None,
        })
    }

    #[inline]
    pub fn head(&mut self, InstData { op, ty, payload, notes, .. }: InstData) -> Head {
        let pool = &mut self.function.pool;
        let has_identity = notes != Notes::NONE && pool.notes(notes).iter().any(|note| note.meaning.is_identity());
        let notes = if has_identity { pool.retain_notes(notes, Meaning::is_identity) } else { Notes::NONE };
        Head { op, ty, payload, notes, scope: None }
    }

    /// Of two equal calls the second may go even if they can unwind or hang, since the first did not.
    fn call(&mut self, inst: Inst) -> Outcome {
        let (effects, data) = (self.function.effects(inst), self.function.data(inst));
        if effects.intersects(UNREPEATABLE) || !has_comparable_result(self.function, inst) {
            return Outcome::Unique;
        }
        if matches!(data.op, Op::Intrinsic(_)) && effects.is_empty() {
            return self.operation(inst);
        }
        self.number_operands(inst);
        if effects.reads() {
            let Some(state) = self.state_read_by(inst) else { return Outcome::Unique };
            self.operands.push(state.into());
        }
        let (order, block) = (self.numbers.order, self.function.block_of(inst));
        let scope = effects.contains(Effects::LANE_DEPENDENT).then(|| order.end_of_lanes(block, self.numbers.reader));
        let head = Head { scope, ..self.head(data) };
        Outcome::Member(self.classes.intern(head, &self.operands))
    }

    fn phi(&mut self, phi: Inst) -> Outcome {
        if self.pinned.contains(phi) {
            return Outcome::Unique;
        }
        let (function, numbers, block) = (&*self.function, &self.numbers, self.function.block_of(phi));
        let mut may_be_refined = false;
        self.operands.clear();
        self.operands.extend(function.settled_operands(phi).iter().enumerate().map(|(slot, &value)| {
            if !self.live_edges.contains(numbers.order.edge_into(block, slot)) {
                return Value::UNSET;
            }
            let (number, is_tested) = numbers.read(value);
            may_be_refined |= is_tested;
            number
        }));
        self.meter.count(self.operands.len());
        // Rules see an entry that is not live as it stands.
        let shown = |(&number, &value)| if number == Value::UNSET { value } else { number };
        self.unchanged_depth = UnchangedDepth::of_phi(
            self.memo.knows(phi, self.operands.iter().zip(function.settled_operands(phi)).map(shown)),
        );
        // Facts come second, or `x` and an `x` that is known to be 0 would differ.
        let mut only = self.only_entry(phi);
        if only.is_none() && may_be_refined {
            for (slot, number) in self.operands.iter_mut().enumerate().filter(|(_, number)| **number != Value::UNSET) {
                *number = self.numbers.entering(self.function, phi, slot);
            }
            only = self.only_entry(phi).or_else(|| self.tested_entry(block));
        }
        if let Some(value) = only.filter(|&first| !self.starts_phi_pessimistic(phi, first)) {
            return Outcome::Equal(value);
        }
        let head = Head { scope: Some(self.function.terminator(block)), ..self.head(self.function.data(phi)) };
        Outcome::Member(self.classes.intern(head, &self.operands))
    }

    /// The one value that the phi's live edges carry.
    fn only_entry(&self, phi: Inst) -> Option<Value> {
        let (function, itself) = (&*self.function, Value::from(phi));
        let entries = self.operands.iter().zip(function.settled_operands(phi));
        let live = entries.filter(|&(&number, &value)| number != Value::UNSET && number != itself && value != itself);
        let dominates_phi = |value| {
            let is_sibling = |(inst, op)| op == Op::Phi && function.block_of(inst) == function.block_of(phi);
            self.numbers.is_available(function, value, phi) && !function.definition(value).is_some_and(is_sibling)
        };
        let only = fold_phi_inputs(function, live.map(|(&number, _)| number), dominates_phi)?;
        (self.numbers.rank(only) < Some(self.numbers.reader)).then_some(only)
    }

    /// The entry that every other is known to equal on its edge, as in `x == 0 ? 0 : x`.
    fn tested_entry(&self, block: Block) -> Option<Value> {
        let (function, numbers) = (&*self.function, &self.numbers);
        let tested = *self.operands.iter().find(|number| !number.is_const())?;
        let agrees = |(&number, edge): (&Value, &Edge)| {
            number == tested || number == Value::UNSET || numbers.leaving(function, tested, edge.block) == number
        };
        let is_earlier = numbers.rank(tested) < Some(numbers.reader);
        (is_earlier && self.operands.iter().zip(function.predecessors(block)).all(agrees)).then_some(tested)
    }

    fn memory_phi(&mut self, node: Inst, block: Block) -> Outcome {
        if self.memory.ssa.phi_of(block).is_none()
            || self.pinned.contains(node)
            || self.starts_memory_pessimistic(block)
        {
            return Outcome::Unique;
        }
        let mut only = None;
        for (slot, edge) in self.function.predecessors(block).iter().enumerate() {
            self.meter.count(1);
            if self.live_edges.contains(self.numbers.order.edge_into(block, slot)) {
                let state = self.state(self.memory.ssa.state_at_end(edge.block));
                if state != node && *only.get_or_insert(state) != state {
                    return Outcome::Unique;
                }
            }
        }
        let is_earlier = |state: &Inst| self.numbers.nodes[*state].rank < self.numbers.reader;
        only.filter(is_earlier).map_or(Outcome::Unique, |state| Outcome::Equal(state.into()))
    }
}

/// The operation that gives the same result with its two operands exchanged.
#[inline]
fn swapped(op: Op) -> Option<Op> {
    use Intrinsic::*;
    match op {
        Op::Binary(binary) => binary.is_commutative().then_some(op),
        Op::ICmp(predicate) => Some(Op::ICmp(predicate.swapped())),
        Op::FCmp(predicate) => Some(Op::FCmp(predicate.swapped())),
        Op::Intrinsic(SMin | SMax | UMin | UMax | SAddSat | UAddSat) => Some(op),
        Op::Intrinsic(SAddOverflow | UAddOverflow | SMulOverflow | UMulOverflow) => Some(op),
        _ => None,
    }
}

/// Fresh memory and tokens are each their own. A coroutine may resume on another thread, where calls answer otherwise.
fn has_comparable_result(function: &Function, call: Inst) -> bool {
    let ty = function.ty(call);
    let is_its_own = function.pool.type_traits(ty).contains(TypeTraits::TOKEN)
        || function.payload_data(call).result.attributes.contains(Attributes::NO_ALIAS);
    let may_change_thread = function.op(call) == Op::Call && function.traits().contains(FunctionTraits::COROUTINE);
    ty != Type::VOID && !is_its_own && !may_change_thread
}
