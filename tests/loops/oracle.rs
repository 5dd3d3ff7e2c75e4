//! Holds all that scalar evolution says of a function against one run of it.

use kernmill_engine::{Block, Function, Inst, Op};
use kernmill_scenes::interpreter::{Observer, Val};
use kernmill_systems::analysis::Loop;
use kernmill_systems::analysis::scev::{Expr, Kind, ScalarEvolution};
use kernmill_systems::facts::Range;
use std::collections::HashMap;

/// How many claims were put to the test.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub symbolic_counts: usize,
    pub exit_values: usize,
    pub decisions: usize,
}

/// An instruction's expression, its range, and what it always gives if it is a comparison.
type Claims = (Option<Expr>, Option<Range>, Option<bool>);

pub struct Oracle<'a, 'f> {
    scev: &'a mut ScalarEvolution<'f>,
    /// The latest result of each instruction, unless it was poison.
    values: HashMap<Inst, Option<u64>>,
    back_edges: HashMap<Loop, u64>,
    claims: HashMap<Inst, Claims>,
    /// It counts only if the run turns out to be defined.
    pub fault: Option<String>,
    pub tally: Tally,
}

impl<'a, 'f> Oracle<'a, 'f> {
    pub fn new(scev: &'a mut ScalarEvolution<'f>, tally: Tally) -> Self {
        Self { scev, values: HashMap::new(), back_edges: HashMap::new(), claims: HashMap::new(), fault: None, tally }
    }

    fn evaluate(&mut self, expr: Expr) -> Option<u64> {
        self.scev.exprs.evaluate(expr, |leaf| match leaf {
            Kind::Iteration { of, .. } => self.back_edges.get(&of).copied(),
            Kind::Unknown(value) => *self.values.get(&value.as_inst()?)?,
            _ => None,
        })
    }

    fn expect(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds && self.fault.is_none() {
            self.fault = Some(fault());
        }
    }

    fn leave(&mut self, function: &Function, l: Loop, from: Block) {
        let (counts, taken) = (self.scev.counts(l), self.back_edges[&l]);
        if let Some(exact) = counts.exact.and_then(|count| self.evaluate(count)) {
            self.tally.symbolic_counts += usize::from(counts.counted_exit.is_none());
            self.expect(exact == taken, || format!("{l:?} took {taken} back edges, not {exact}"));
        }
        if let Some(most) = counts.symbolic_max.and_then(|count| self.evaluate(count)) {
            self.expect(taken <= most, || format!("{l:?} took {taken} back edges, above its symbolic {most}"));
        }
        let (dominators, loops) = (self.scev.dominators(), self.scev.loops());
        let passed = loops.blocks(l).iter().filter(|&&block| dominators.dominates(block, from));
        for inst in passed.flat_map(|&block| function.insts(block)) {
            let claimed = self.scev.exit_value(inst, l).and_then(|last| self.evaluate(last));
            if let Some((claimed, actual)) = claimed.zip(self.values.get(&inst).copied().flatten()) {
                self.tally.exit_values += 1;
                self.expect(claimed == actual, || format!("{inst:?} left {l:?} as {actual}, not {claimed}"));
            }
        }
    }
}

impl Observer for Oracle<'_, '_> {
    fn entered(&mut self, function: &Function, block: Block, from: Option<Block>) {
        let (loops, Some(from)) = (self.scev.loops(), from) else { return };
        let around = loops.innermost(from).into_iter().flat_map(|l| loops.enclosing(l));
        around.filter(|&l| !loops.contains(l, block)).for_each(|l| self.leave(function, l, from));
        if let Some(l) = loops.headed_by(block) {
            let taken = if loops.contains(l, from) { self.back_edges[&l] + 1 } else { 0 };
            self.back_edges.insert(l, taken);
            let most = self.scev.counts(l).constant_max.unwrap_or(u64::MAX);
            self.expect(taken <= most, || format!("{l:?} went past its greatest count of {most}"));
        }
    }

    fn executed(&mut self, function: &Function, inst: Inst, step: u64, value: &Val) {
        let actual = value.as_int().and_then(|int| int.to_u64());
        self.values.insert(inst, actual);
        // In a long run, most instructions are only sampled.
        let Some(actual) = actual.filter(|_| step < 200 || step.is_multiple_of(13)) else { return };
        let (expr, range, decision) = *self.claims.entry(inst).or_insert_with(|| {
            let decision = matches!(function.op(inst), Op::ICmp(_)).then(|| self.scev.decide(inst)).flatten();
            (self.scev.expression(inst.into(), function.block_of(inst)), self.scev.range(inst), decision)
        });
        let claimed = expr.and_then(|expr| self.evaluate(expr));
        self.expect(claimed.is_none_or(|it| it == actual), || format!("{inst:?} is {actual}, not {claimed:?}"));
        self.expect(range.is_some_and(|it| it.contains(actual)), || format!("{inst:?} is {actual}, not in {range:?}"));
        if let Some(holds) = decision {
            self.tally.decisions += 1;
            self.expect(holds == (actual == 1), || format!("{inst:?} is not always {holds}"));
        }
    }
}
