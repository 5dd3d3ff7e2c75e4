//! Worst cases for phi placement, value numbering, dead code removal and scalar evolution.

use super::stage::{SPIRV_CASES, SPIRV_LOCALS, SPIRV_NESTING, Stage};
use crate::builder::WORD;
use kernmill_engine::{BinaryOp, IntPredicate, LoopHints, Value};

pub(super) fn wide_phis(s: &mut Stage) {
    s.begin_kernel();
    s.repeat_widest(3, SPIRV_CASES, |s, count| {
        let (selector, input) = (s.selector(count), s.read());
        let mut entries = [(); 4].map(|()| vec![(input, s.b.current())]);
        s.switch(selector, count, |s, merge| {
            // The last two phis are equal, and the one before them is all constants.
            let (first, constant, second) = (s.scramble(input), s.constant(), s.scramble(selector));
            for (entries, value) in entries.iter_mut().zip([first, constant, second, second]) {
                entries.push((value, s.b.current()));
            }
            s.b.jump(merge);
        });
        entries.map(|entries| s.b.phi(&entries)).into_iter().for_each(|phi| s.absorb(phi));
    });
}

/// Each variable is written in about one branch, so the phis that are needed are as few as the variables.
pub(super) fn live_variables(s: &mut Stage) {
    let count = s.fitting(17, SPIRV_LOCALS);
    let variables = s.begin_kernel_with(|b| b.locals(count));
    let input = s.read();
    for &variable in &variables {
        let value = s.scramble(input);
        s.b.store(variable, value);
    }
    while s.room() > 4 * count {
        let (condition, from, to) = (s.condition(), s.b.pick(&variables), s.b.pick(&variables));
        s.when(condition, |s| {
            let value = s.b.load(from);
            s.b.stir(to, value);
        });
    }
    for variable in variables {
        let value = s.b.load(variable);
        s.absorb(value);
    }
}

pub(super) fn many_uses(s: &mut Stage) {
    s.begin_kernel();
    let (shared, other) = (s.read(), s.read());
    s.repeat(|s| {
        // None of the equal products dominates another.
        let bound = s.b.rng.i64(0..1000) << 22;
        let condition = s.b.compare_with(IntPredicate::Ult, shared, bound);
        s.when(condition, |s| {
            let product = s.b.binary(BinaryOp::Mul, shared, other);
            s.absorb(product);
        });
    });
}

/// All phis start equal, and each trip shows one more of them to differ.
pub(super) fn phi_shift(s: &mut Stage) {
    s.begin_kernel();
    let (count, trips, zero) = (s.fitting(1, usize::MAX), s.selector(4), s.b.word(0));
    let entry = (zero, s.b.current());
    let shape = s.b.begin_header(LoopHints::default());
    let (counter, counter_operand) = s.b.loop_phi(shape, entry);
    let last = (0..count).fold(counter, |previous, _| {
        let (phi, operand) = s.b.loop_phi(shape, entry);
        s.b.set_back_operand(operand, previous);
        phi
    });
    s.b.end_header(shape);
    s.b.open_continue(shape);
    let next = s.b.binary_with(BinaryOp::Add, counter, 1);
    s.b.set_back_operand(counter_operand, next);
    let goes_on = s.b.compare(IntPredicate::Ult, counter, trips);
    s.b.close_loop(shape, Some(goes_on));
    [last, counter].into_iter().for_each(|value| s.absorb(value));
}

/// As a tree it would be exponentially large. It ends as a loop's bound, so that scalar evolution has to look at it.
pub(super) fn deep_expression(s: &mut Stage) {
    let counter = s.begin_kernel_with_word();
    let mut last_two = [s.read(), s.read()];
    s.repeat(|s| {
        let op = s.b.pick(&[BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul]);
        let result = s.b.binary(op, last_two[1], last_two[0]);
        last_two = [last_two[1], if op == BinaryOp::Mul { s.b.binary_with(BinaryOp::Add, result, 1) } else { result }];
    });
    s.absorb(last_two[1]);
    let trips = s.b.binary_with(BinaryOp::And, last_two[1], 7);
    let counted = s.b.open_counted(counter, trips, LoopHints::default());
    s.step();
    s.b.close_counted(counted);
}

pub(super) fn dead_cycles(s: &mut Stage) {
    let [counter, unused] = s.begin_kernel_with(|b| [(); 2].map(|()| b.local(WORD)));
    s.b.store_int(unused, 1);
    s.step();
    s.repeat(|s| {
        let trips = s.b.word(3);
        let counted = s.b.open_counted(counter, trips, LoopHints::default());
        let (value, input) = (s.b.load(unused), s.read());
        let is_less = s.b.compare(IntPredicate::Ult, value, input);
        s.when(is_less, |s| s.b.stir(unused, input));
        s.b.close_counted(counted);
    });
}

pub(super) fn loop_chain(s: &mut Stage) {
    let [counter, total] = s.begin_kernel_with(|b| [(); 2].map(|()| b.local(WORD)));
    let (start, trips) = (s.read(), s.selector(4));
    s.b.store(total, start);
    s.repeat(|s| {
        let counted = s.b.open_counted(counter, trips, LoopHints::default());
        let term = if s.b.one_in(2) { s.b.load(counter) } else { s.constant() };
        let old = s.b.load(total);
        let new = s.b.binary(BinaryOp::Add, old, term);
        s.b.store(total, new);
        s.b.close_counted(counted);
    });
    let result = s.b.load(total);
    s.absorb(result);
}

pub(super) fn unroll(s: &mut Stage) {
    let counter = s.begin_kernel_with_word();
    s.repeat(|s| {
        let trips = s.b.word(8);
        let counted = s.b.open_counted(counter, trips, LoopHints { asks_to_unroll: true, ..LoopHints::default() });
        let (index, value) = (s.b.load(counter), s.read());
        let shifted = s.b.binary(BinaryOp::LShr, value, index);
        s.absorb(shifted);
        s.b.close_counted(counted);
    });
}

/// Every extraction of the first element has the whole chain so far between it and its insertion.
pub(super) fn insert_chain(s: &mut Stage) {
    const LENGTH: usize = 64;
    s.begin_kernel();
    let ty = s.b.array_type(WORD, LENGTH);
    let (empty, first): (Value, _) = (s.b.pool.zero(ty).into(), s.read());
    let mut array = s.b.insert(empty, first, 0);
    s.repeat(|s| {
        let (value, index) = (s.read(), 1 + s.b.below(LENGTH - 1));
        array = s.b.insert(array, value, index);
        let index = if s.b.one_in(2) { 0 } else { s.b.below(LENGTH) };
        let element = s.b.extract(array, index);
        s.absorb(element);
    });
}

/// Each counter steps by the one before, so their degrees rise without bound. All are used after the loop.
pub(super) fn many_counters(s: &mut Stage) {
    let count = s.fitting(9, SPIRV_LOCALS);
    let (counter, sums) = s.begin_kernel_with(|b| (b.local(WORD), b.locals(count)));
    sums.iter().for_each(|&sum| s.b.store_int(sum, 1));
    let (trips, first_step) = (s.selector(4), s.constant());
    let counted = s.b.open_counted(counter, trips, LoopHints::default());
    sums.iter().fold(first_step, |step, &sum| {
        let old = s.b.load(sum);
        let new = s.b.binary(BinaryOp::Add, old, step);
        s.b.store(sum, new);
        old
    });
    s.b.close_counted(counted);
    for sum in sums {
        let value = s.b.load(sum);
        s.absorb(value);
    }
}

/// So the innermost counter is a recurrence of all the loops. Each loop almost surely runs once.
pub(super) fn triangular_loops(s: &mut Stage) {
    s.begin_kernel();
    s.repeat_widest(if s.b.is_llvm() { 6 } else { 7 }, SPIRV_NESTING, |s, depth| {
        let (bound, mut start) = (s.one_trip(), s.b.word(0));
        let open = |_| {
            let entry = (start, s.b.current());
            let shape = s.b.begin_header(LoopHints::default());
            let (counter, operand) = s.b.loop_phi(shape, entry);
            s.b.end_header(shape);
            start = counter;
            (shape, counter, operand)
        };
        let nest: Vec<_> = (0..depth).map(open).collect();
        s.absorb(start);
        s.step();
        for (shape, counter, operand) in nest.into_iter().rev() {
            s.b.open_continue(shape);
            let next = s.b.binary_with(BinaryOp::Add, counter, 1);
            s.b.set_back_operand(operand, next);
            let goes_on = s.b.compare(IntPredicate::Ult, next, bound);
            s.b.close_loop(shape, Some(goes_on));
        }
    });
}
