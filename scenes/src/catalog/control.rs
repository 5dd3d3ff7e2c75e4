//! Worst cases for dominators, frontiers, the loop forest and the simplification of control flow.

use super::stage::{SPIRV_CASES, SPIRV_NESTING, Stage};
use crate::builder::{Address, WORD};
use kernmill_engine::{BinaryOp, IntPredicate, LoopHints, Value};

pub(super) fn deep_ifs(s: &mut Stage) {
    s.begin_kernel();
    s.repeat_widest(14, SPIRV_NESTING, |s, depth| {
        let open = |_| {
            let is_rare = s.rare_condition();
            let selection = s.b.open_if_else(is_rare);
            s.step();
            s.b.open_else(selection);
            (s.read(), selection)
        };
        for (value, selection) in (0..depth).map(open).collect::<Vec<_>>().into_iter().rev() {
            s.absorb(value);
            s.b.close_if(selection);
        }
    });
}

pub(super) fn deep_loops(s: &mut Stage) {
    let each = if s.b.is_llvm() { 20 } else { 21 };
    let deepest = s.fitting(each + 1, SPIRV_NESTING);
    let counters = s.begin_kernel_with(|b| b.locals(deepest));
    s.repeat_widest(each, SPIRV_NESTING, |s, depth| {
        let trips = s.one_trip();
        let open = |(level, &counter)| {
            let counted = s.b.open_counted(counter, trips, LoopHints::default());
            let input = s.b.input(level % 128);
            let invariant = s.scramble(input);
            s.b.output(invariant);
            counted
        };
        let nest: Vec<_> = counters.iter().take(depth).enumerate().map(open).collect();
        nest.into_iter().rev().for_each(|counted| s.b.close_counted(counted));
    });
}

pub(super) fn deep_repeats(s: &mut Stage) {
    s.begin_kernel();
    s.repeat_widest(if s.b.is_llvm() { 10 } else { 11 }, SPIRV_NESTING, |s, depth| {
        let open = |_| {
            let shape = s.b.open_loop(LoopHints::default());
            s.step();
            shape
        };
        for shape in (0..depth).map(open).collect::<Vec<_>>().into_iter().rev() {
            s.b.open_continue(shape);
            let again = s.rare_condition();
            s.b.close_loop(shape, Some(again));
        }
    });
}

fn step_and_break(s: &mut Stage, selector: Value, count: usize) {
    s.switch(selector, count, |s, merge| {
        s.step();
        s.b.jump(merge);
    });
}

/// Structured switches cannot share targets, so in SPIR-V they share only their selector.
pub(super) fn twin_switches(s: &mut Stage) {
    s.begin_kernel();
    if !s.b.is_llvm() {
        return s.repeat_widest(12, SPIRV_CASES, |s, count| {
            let selector = s.selector(count);
            (0..2).for_each(|_| step_and_break(s, selector, count));
        });
    }
    let count = s.fitting(6, SPIRV_CASES);
    let (targets, arms, merge, condition) = (s.b.labels(count), s.b.labels(2), s.b.label(), s.condition());
    s.b.branch(condition, arms[0], arms[1]);
    for arm in arms {
        s.b.begin(arm);
        let selector = s.selector(count);
        s.b.switch(selector, merge, targets.iter().copied().enumerate());
    }
    for target in targets {
        s.b.begin(target);
        s.step();
        s.b.jump(merge);
    }
    s.b.begin(merge);
}

pub(super) fn fallthrough(s: &mut Stage) {
    s.begin_kernel();
    s.repeat_widest(6, SPIRV_CASES, |s, count| {
        let selector = s.selector(count);
        s.switch(selector, count, |s, _| s.step());
    });
}

pub(super) fn many_exits(s: &mut Stage) {
    let counter = s.begin_kernel_with_word();
    s.repeat_widest(9, SPIRV_CASES, |s, count| {
        let trips = s.b.word(2);
        let counted = s.b.open_counted(counter, trips, LoopHints::default());
        for _ in 0..count {
            s.step();
            let (is_rare, exit) = (s.rare_condition(), s.b.pick(&[counted.shape.merge, counted.shape.continue_target]));
            s.when(is_rare, |s| s.b.jump(exit));
        }
        s.b.close_counted(counted);
    });
}

pub(super) fn empty_blocks(s: &mut Stage) {
    s.begin_kernel();
    s.repeat_widest(4, SPIRV_CASES, |s, count| {
        let selector = s.selector(count);
        let mut entries = vec![(selector, s.b.current())];
        s.switch(selector, count, |s, merge| {
            s.b.labels(3).into_iter().for_each(|label| s.b.begin(label));
            entries.push((s.constant(), s.b.current()));
            s.b.jump(merge);
        });
        let chosen = s.b.phi(&entries);
        s.absorb(chosen);
    });
}

pub(super) fn equality_chain(s: &mut Stage) {
    s.begin_kernel();
    s.repeat_widest(9, SPIRV_NESTING, |s, count| {
        let selector = s.selector(count);
        let open = |case| {
            let is_case = s.b.compare_with(IntPredicate::Eq, selector, case as i64);
            let selection = s.b.open_if_else(is_case);
            s.step();
            s.b.open_else(selection);
            selection
        };
        let chain: Vec<_> = (0..count).map(open).collect();
        chain.into_iter().rev().for_each(|selection| s.b.close_if(selection));
    });
}

/// Makes ifs that each test what the one before stored in `flag`, and store one of two constants in it.
fn flag_chain(s: &mut Stage, flag: Address) {
    s.repeat(|s| {
        let value = s.b.load(flag);
        let is_set = s.b.compare_with(IntPredicate::Ne, value, 0);
        let (selection, next) = (s.b.open_if_else(is_set), s.b.rng.i64(0..2));
        s.step();
        s.b.store_int(flag, next);
        s.b.open_else(selection);
        s.b.store_int(flag, 1 - next);
        s.b.close_if(selection);
    });
}

pub(super) fn flags(s: &mut Stage) {
    let flag = s.begin_kernel_with_word();
    let unknown = s.selector(2);
    s.b.store(flag, unknown);
    flag_chain(s, flag);
}

pub(super) fn cascade(s: &mut Stage) {
    let flag = s.begin_kernel_with_word();
    s.b.store_int(flag, 1);
    flag_chain(s, flag);
}

/// Takes one of the steps that are left, and tells whether there was one.
fn take_step(s: &mut Stage, steps: Address) -> Value {
    let left = s.b.load(steps);
    let fewer = s.b.binary_with(BinaryOp::Sub, left, 1);
    s.b.store(steps, fewer);
    s.b.compare_with(IntPredicate::Sgt, left, 0)
}

/// Each block leads to the next and, while steps are left, to one near it or anywhere.
pub(super) fn irreducible(s: &mut Stage) {
    let [steps, state] = s.begin_kernel_with(|b| [(); 2].map(|()| b.local(WORD)));
    if !s.b.is_llvm() {
        return s.repeat_widest(11, SPIRV_CASES, |s, count| state_machine(s, count, steps, state));
    }
    let count = s.fitting(14, SPIRV_CASES);
    let labels = s.b.labels(count + 1);
    s.b.store_int(steps, count as i64);
    let condition = s.condition();
    s.b.branch(condition, labels[0], labels[count / 2]);
    for index in 0..count {
        s.b.begin(labels[index]);
        s.step();
        let (goes_on, condition) = (take_step(s, steps), s.condition());
        let leaps = s.b.binary(BinaryOp::And, goes_on, condition);
        let target =
            if s.b.one_in(8) { s.b.below(count) } else { (index + s.b.below(16)).saturating_sub(8).min(count) };
        s.b.branch(leaps, labels[target], labels[index + 1]);
    }
    s.b.begin(labels[count]);
}

/// The web as a front end for structured code has to write it: a loop around a switch on the current block.
fn state_machine(s: &mut Stage, count: usize, steps: Address, state: Address) {
    s.b.store_int(steps, 64);
    s.b.store_int(state, 0);
    let shape = s.b.open_loop(LoopHints::default());
    let goes_on = take_step(s, steps);
    s.b.leave_unless(shape, goes_on);
    let selector = s.b.load(state);
    s.switch(selector, count, |s, merge| {
        s.step();
        let [yes, no] = [(); 2].map(|()| s.b.below(count)).map(|target| s.b.word(target));
        let condition = s.condition();
        let next = s.b.select(condition, yes, no);
        s.b.store(state, next);
        s.b.jump(merge);
    });
    s.b.open_continue(shape);
    s.b.close_loop(shape, None);
}
