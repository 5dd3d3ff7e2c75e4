//! Turning several tests of one value for equality into one switch.
//!
//! Structured flow keeps its tests: each has a merge of its own, and a new switch would capture the breaks inside it.

use super::branches::as_comparison;
use super::edits::{ends_in, inner_insts};
use super::flatten::is_arm;
use super::worklist::{MAX_PHI_GROWTH, Simplifier, WIDE};
use crate::facts::Lens;
use kernmill_engine::{Block, Function, IntPredicate, Notes, Op, PhiValues, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A switch, or a branch on whether a value equals a constant.
#[derive(Clone, Copy)]
struct EqualityTest {
    block: Block,
    value: Value,
    /// The index of the edge that is taken if no constant matches.
    default: usize,
    /// Of a branch.
    constant: Option<Value>,
}

impl EqualityTest {
    #[inline]
    fn of(function: &Function, block: Block) -> Option<Self> {
        let end = function.terminator(block);
        match function.op(end) {
            Op::Switch => Some(Self { block, value: function.operand(end, 0), default: 0, constant: None }),
            Op::Branch => {
                let (predicate, value, constant) = as_comparison(function, function.operand(end, 0))?;
                let default = (predicate == IntPredicate::Eq).into();
                (predicate.is_equality() && function.type_of(value) != Type::BOOL).then_some(Self {
                    block,
                    value,
                    default,
                    constant: Some(constant),
                })
            }
            _ => None,
        }
    }

    /// Each constant, with the index of its edge.
    fn cases(self, function: &Function) -> Vec<(Value, usize)> {
        match self.constant {
            Some(constant) => vec![(constant, 1 - self.default)],
            None => function.operands(function.terminator(self.block)).zip(0..).skip(1).collect(),
        }
    }
}

impl Simplifier<'_> {
    /// Takes in the whole chain of tests that the default edge leads to. Lowers the blocks with several successors.
    pub fn absorb_equality_tests(&mut self, head: Block) -> bool {
        let Some(first) = EqualityTest::of(self.function, head).filter(|_| !self.is_structured) else { return false };
        let mut next = self.next_test(first);
        if next.is_none() || self.loop_note(head) != Notes::NONE {
            return false;
        }
        let cases = first.cases(self.function);
        if let Some(constant) = first.constant {
            self.replace_by_switch(head, first.value, first.default, &[constant]);
        }
        let mut known: FxHashSet<Value> = cases.into_iter().map(|(constant, _)| constant).collect();
        while let Some(test) = next {
            let mut detours = FxHashMap::default();
            for (constant, index) in test.cases(self.function).into_iter().filter(|case| known.insert(case.0)) {
                let (target, values) = self.route(head, test.block, index, &mut detours);
                self.function.add_case(head, constant, target, &values);
                self.note_edge(head, target);
            }
            let (target, values) = self.route(head, test.block, test.default, &mut detours);
            self.redirect(head, 0, target, &values);
            self.rescue_declarations(test.block, head);
            self.remove_dead_block(test.block);
            self.did("chained-tests");
            next = self.next_test(EqualityTest { default: 0, ..first });
        }
        true
    }

    /// The test on the default edge, if it is of the same value and its block does nothing else.
    fn next_test(&mut self, test: EqualityTest) -> Option<EqualityTest> {
        let function = &*self.function;
        let block = function.successor(test.block, test.default);
        let next = EqualityTest::of(function, block).filter(|next| next.value == test.value && block != test.block)?;
        let is_its_test =
            |inst| next.constant.is_some() && self.tested(block) == Value::from(inst) && function.use_count(inst) == 1;
        let is_bare = is_arm(function, block) && inner_insts(function, block).all(is_its_test);
        let fits =
            function.successors(test.block).len() + function.successors(block).len() <= function.pool.target().max_fan;
        (is_bare && fits && self.loop_note(block) == Notes::NONE).then_some(next)
    }

    /// Where `head` must lead to do what an edge of `from` does. If it already gives the target other values, that is
    /// a new block.
    fn route(
        &mut self,
        head: Block,
        from: Block,
        index: usize,
        detours: &mut FxHashMap<Block, Block>,
    ) -> (Block, PhiValues) {
        let (target, values) = (self.function.successor(from, index), self.function.phi_values(from, index));
        self.spend(1 + values.len());
        if self.may_link(head, target, &values) {
            return (target, values);
        }
        let detour = *detours.entry(target).or_insert_with(|| {
            let detour = self.add_block(from);
            self.function.jump(detour, target, &values);
            self.note_edge(detour, target);
            detour
        });
        (detour, PhiValues::new())
    }

    /// Replaces a branch by a switch whose cases all take its other edge.
    fn replace_by_switch(&mut self, block: Block, value: Value, default: usize, constants: &[Value]) {
        let [miss, hit] = [default, 1 - default]
            .map(|index| (self.function.successor(block, index), self.function.phi_values(block, index)));
        let operands: Vec<Value> = [value].iter().chain(constants).copied().collect();
        let edges: Vec<(Block, &[Value])> = [&miss]
            .into_iter()
            .chain(constants.iter().map(|_| &hit))
            .map(|(target, values)| (*target, &values[..]))
            .collect();
        self.replace_terminator(block, Op::Switch, &operands, &edges);
    }

    /// Turns a branch on `x == a || x == b`, or on its opposite, into a switch. Lowers the size.
    pub fn disjunction_to_switch(&mut self, block: Block) -> bool {
        debug_assert!(ends_in(self.function, block, Op::Branch));
        let condition = self.tested(block);
        let is_any =
            [true, false].into_iter().find(|&is_any| Lens::plain(self.function).junction(condition, !is_any).is_some());
        let Some(is_any) = is_any.filter(|_| !self.is_structured) else { return false };
        let steps = self.meter.steps();
        if self.switch_on_parts(block, condition, is_any) {
            return true;
        }
        if self.meter.steps() - steps > WIDE {
            condition.as_inst().inspect(|&condition| _ = self.mixed_conditions.insert(condition));
        }
        false
    }

    fn switch_on_parts(&mut self, block: Block, condition: Value, is_any: bool) -> bool {
        let wanted = if is_any { IntPredicate::Eq } else { IntPredicate::Ne };
        let (mut pending, mut tested, mut constants) = (vec![condition], None, Vec::new());
        while let Some(part) = pending.pop() {
            let is_own = |inst| self.function.use_count(inst) <= 1 && !self.mixed_conditions.contains(inst);
            if !part.as_inst().is_some_and(is_own) || !self.spend(1) {
                return false;
            }
            match (Lens::plain(self.function).junction(part, !is_any), as_comparison(self.function, part)) {
                (Some([first, second]), _) => pending.extend([second, first]),
                (_, Some((predicate, value, constant)))
                    if predicate == wanted && *tested.get_or_insert(value) == value =>
                {
                    constants.push(constant)
                }
                _ => return false,
            }
        }
        let mut seen = FxHashSet::default();
        constants.retain(|&constant| seen.insert(constant));
        let may_switch = |&value: &Value| {
            self.function.type_of(value) != Type::BOOL && constants.len() < self.function.pool.target().max_fan
        };
        let Some(value) = tested.filter(may_switch) else { return false };
        // Each case gives each phi of its target an operand.
        let hit = self.function.successor(block, (!is_any).into());
        if constants.len() > WIDE && self.function.phis(hit).nth(1 + MAX_PHI_GROWTH / constants.len()).is_some() {
            return false;
        }
        self.replace_by_switch(block, value, is_any.into(), &constants);
        self.did("chained-tests")
    }
}
