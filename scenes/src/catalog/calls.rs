//! Worst cases for inlining. Every helper asks to be inlined.

use super::stage::{SPIRV_CASES, Stage};
use crate::builder::{Address, WORD};
use kernmill_engine::{BinaryOp, FunctionTraits, Global, IntPredicate, LoopHints, Value};

/// The instructions that the kernel takes before it calls anything.
const PROLOGUE: usize = 32;

/// A function from a word to a word. `body` finds the parameter in a variable, and leaves the result there.
fn helper(s: &mut Stage, body: impl FnOnce(&mut Stage, Address)) -> Global {
    let parameter = s.b.begin_helper(WORD, &[WORD], FunctionTraits::ALWAYS_INLINE)[0];
    let variable = s.b.local(WORD);
    s.b.store(variable, parameter);
    body(s, variable);
    let result = s.b.load(variable);
    s.b.ret(Some(result));
    s.b.end_function()
}

/// Adds to the variable what the callee, or else some arithmetic, makes of it.
fn update(s: &mut Stage, variable: Address, callee: Option<Global>) {
    let old = s.b.load(variable);
    let argument = s.scramble(old);
    let term = callee.map_or(argument, |callee| s.b.call(callee, &[argument]));
    let new = s.b.binary(BinaryOp::Add, old, term);
    s.b.store(variable, new);
}

fn call_from_kernel(s: &mut Stage, callee: Global) {
    let argument = s.read();
    let result = s.b.call(callee, &[argument]);
    s.absorb(result);
}

pub(super) fn many_functions(s: &mut Stage) {
    let mut helpers = Vec::new();
    while helpers.is_empty() || s.room() > PROLOGUE + 5 * helpers.len() {
        helpers.push(helper(s, |s, variable| (0..2).for_each(|_| update(s, variable, None))));
    }
    s.begin_kernel();
    helpers.into_iter().for_each(|callee| call_from_kernel(s, callee));
}

fn stack_helpers(s: &mut Stage, body: impl Fn(&mut Stage, Address, Option<Global>)) {
    let mut last = helper(s, |s, variable| body(s, variable, None));
    while s.room() > PROLOGUE {
        last = helper(s, |s, variable| body(s, variable, Some(last)));
    }
    s.begin_kernel();
    call_from_kernel(s, last);
}

pub(super) fn call_chain(s: &mut Stage) {
    stack_helpers(s, update);
}

/// The two calls are in opposite arms, so a run is linear though the inlined code would be exponential.
pub(super) fn call_tree(s: &mut Stage) {
    stack_helpers(s, |s, variable, callee| {
        let value = s.b.load(variable);
        let is_negative = s.b.compare_with(IntPredicate::Slt, value, 0);
        let selection = s.b.open_if_else(is_negative);
        update(s, variable, callee);
        s.b.open_else(selection);
        update(s, variable, callee);
        s.b.close_if(selection);
    });
}

pub(super) fn early_returns(s: &mut Stage) {
    let mut helpers = Vec::new();
    while helpers.is_empty() || s.room() > PROLOGUE + 5 * helpers.len() {
        let count = s.fitting(8, SPIRV_CASES);
        helpers.push(helper(s, |s, variable| {
            let (counter, trips) = (s.b.slot_at(127), s.b.word(2));
            let counted = s.b.open_counted(counter, trips, LoopHints::default());
            for _ in 0..count {
                update(s, variable, None);
                let (value, rare) = (s.b.load(variable), s.constant());
                let is_rare = s.b.compare(IntPredicate::Eq, value, rare);
                s.when(is_rare, |s| s.b.ret(Some(value)));
            }
            s.b.close_counted(counted);
        }));
    }
    s.begin_kernel();
    helpers.into_iter().for_each(|callee| call_from_kernel(s, callee));
}

pub(super) fn big_array(s: &mut Stage) {
    let length = (s.room() / 4).clamp(4, 10_000);
    let ty = s.b.array_type(WORD, length);
    let parameter = s.b.begin_helper(WORD, &[ty], FunctionTraits::ALWAYS_INLINE)[0];
    let copy = s.b.local(ty);
    s.b.store(copy, parameter);
    let last = s.b.part_at(copy, length - 1);
    let result = s.b.load(last);
    s.b.ret(Some(result));
    let reader = s.b.end_function();

    let array = s.begin_kernel_with(|b| b.local(ty));
    let zero: Value = s.b.pool.zero(ty).into();
    s.b.store(array, zero);
    s.repeat(|s| {
        let (value, index) = (s.read(), if s.b.one_in(2) { length - 1 } else { s.b.below(length) });
        let element = s.b.part_at(array, index);
        s.b.store(element, value);
        let whole = s.b.load(array);
        let result = s.b.call(reader, &[whole]);
        s.absorb(result);
    });
}

/// Each wrapper is copied, since it has two callers, and is no larger than the one that it wraps.
pub(super) fn wrappers(s: &mut Stage) {
    let mut helpers = vec![helper(s, |s, variable| update(s, variable, None))];
    while s.room() > PROLOGUE + 5 * helpers.len() {
        let wrapped = helpers[helpers.len() - 1];
        helpers.push(helper(s, |s, variable| {
            let argument = s.b.load(variable);
            let result = s.b.call(wrapped, &[argument]);
            s.b.store(variable, result);
        }));
    }
    s.begin_kernel();
    helpers.into_iter().for_each(|callee| call_from_kernel(s, callee));
}

pub(super) fn folding_callee(s: &mut Stage) {
    let count = s.room() / 6;
    let callee = helper(s, |s, variable| {
        let mut sum = s.constant();
        for _ in 0..count {
            sum = s.b.binary_with(BinaryOp::Add, sum, 1);
        }
        let old = s.b.load(variable);
        let new = s.b.binary(BinaryOp::Xor, old, sum);
        s.b.store(variable, new);
    });
    s.begin_kernel();
    s.repeat(|s| call_from_kernel(s, callee));
}
