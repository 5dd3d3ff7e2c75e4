//! Worst cases in which two large counts meet, such as variables and the edges into a block. A careless pass makes
//! their product.

use super::stage::{SPIRV_CASES, SPIRV_LOCALS, SPIRV_NESTING, Stage};
use crate::builder::{Address, WORD};
use kernmill_engine::{FunctionTraits, IntPredicate, LoopHints, Value};

/// Words that hold zero. Each takes two instructions.
struct Words {
    each: Vec<Address>,
    /// One of them, by a dynamic index if they are an array's, which keeps them in memory.
    any: Address,
}

/// Also gives a variable to count with.
type BeginKernel = fn(&mut Stage, usize) -> (Words, Address);

fn begin_with_variables(s: &mut Stage, count: usize) -> (Words, Address) {
    let (each, counter) = s.begin_kernel_with(|b| (b.locals(count), b.local(WORD)));
    each.iter().for_each(|&word| s.b.store_int(word, 0));
    (Words { any: each[0], each }, counter)
}

fn begin_with_array(s: &mut Stage, count: usize) -> (Words, Address) {
    let ty = s.b.array_type(WORD, count);
    let (array, counter) = s.begin_kernel_with(|b| (b.local(ty), b.local(WORD)));
    let each: Vec<_> = (0..count).map(|index| s.b.part_at(array, index)).collect();
    each.iter().for_each(|&word| s.b.store_int(word, 0));
    let index = s.selector(count);
    (Words { each, any: s.b.part(array, &[index]) }, counter)
}

/// Four instructions.
fn absorb_word(s: &mut Stage, word: Address) {
    let value = s.b.load(word);
    s.absorb(value);
}

/// The exit is in the frontier of every variable, and none is live there.
pub(super) fn dead_at_exit(s: &mut Stage) {
    let count = s.fitting(15, SPIRV_LOCALS);
    let variables = s.begin_kernel_with(|b| b.locals(count));
    let shape = s.b.open_loop(LoopHints::default());
    variables.iter().for_each(|&variable| s.b.store_int(variable, 0));
    for variable in variables {
        let (is_rare, value) = (s.rare_condition(), s.constant());
        s.when(is_rare, |s| s.b.store(variable, value));
        absorb_word(s, variable);
        let is_rare = s.rare_condition();
        s.when(is_rare, |s| s.b.jump(shape.merge));
    }
    s.b.open_continue(shape);
    let again = s.rare_condition();
    s.b.close_loop(shape, Some(again));
}

/// A loop around a switch in which each case changes a word of its own.
fn words_by_cases(s: &mut Stage, begin: BeginKernel) {
    let count = s.fitting(12, SPIRV_CASES);
    let (words, counter) = begin(s, count);
    s.repeat(|s| {
        let (trips, count) = (s.b.word(2), s.fitting(10, count).min(count));
        let counted = s.b.open_counted(counter, trips, LoopHints::default());
        let (selector, mut owners) = (s.selector(count), words.each.iter());
        words.each[..count].iter().for_each(|&word| s.b.stir(word, selector));
        s.switch(selector, count, |s, merge| {
            let (&word, value) = (owners.next().expect("each case has a word"), s.constant());
            absorb_word(s, word);
            s.b.store(word, value);
            s.b.jump(merge);
        });
        s.b.close_counted(counted);
    });
    absorb_word(s, words.any);
}

pub(super) fn switch_variables(s: &mut Stage) {
    words_by_cases(s, begin_with_variables);
}

pub(super) fn switch_stores(s: &mut Stage) {
    words_by_cases(s, begin_with_array);
}

/// As many nested do-while loops as there are words, all of which the innermost changes.
fn words_by_levels(s: &mut Stage, begin: BeginKernel) {
    let each = if s.b.is_llvm() { 12 } else { 13 };
    let (words, _) = begin(s, s.fitting(each + 2, SPIRV_NESTING));
    s.repeat_widest(each, SPIRV_NESTING, |s, depth| {
        let words = &words.each[..depth.min(words.each.len())];
        let nest: Vec<_> = words.iter().map(|_| s.b.open_loop(LoopHints::default())).collect();
        for &word in words {
            absorb_word(s, word);
            let value = s.read();
            let value = s.scramble(value);
            s.b.store(word, value);
        }
        for shape in nest.into_iter().rev() {
            s.b.open_continue(shape);
            let again = s.rare_condition();
            s.b.close_loop(shape, Some(again));
        }
    });
    absorb_word(s, words.any);
}

pub(super) fn nest_variables(s: &mut Stage) {
    words_by_levels(s, begin_with_variables);
}

pub(super) fn nest_stores(s: &mut Stage) {
    words_by_levels(s, begin_with_array);
}

/// Merging the returns sends them all through the loop's exit, and each value needs a phi there.
pub(super) fn returns_and_values(s: &mut Stage) {
    let count = s.fitting(8, usize::MAX);
    let parameter = s.b.begin_helper(WORD, &[WORD], FunctionTraits::ALWAYS_INLINE)[0];
    let (rare, shape) = (s.b.word(0x5eed_0000), s.b.open_loop(LoopHints::default()));
    let test_and_return = |_| {
        let value = s.scramble(parameter);
        let is_rare = s.b.compare(IntPredicate::Eq, value, rare);
        s.when(is_rare, |s| s.b.ret(Some(value)));
        value
    };
    let values: Vec<Value> = (0..count).map(test_and_return).collect();
    s.b.open_continue(shape);
    let input = s.b.input(0);
    let again = s.b.compare(IntPredicate::Eq, input, rare);
    s.b.close_loop(shape, Some(again));
    let total = s.b.slot_at(255);
    values.into_iter().for_each(|value| s.b.stir(total, value));
    s.b.ret(Some(parameter));
    let callee = s.b.end_function();
    s.begin_kernel();
    let argument = s.read();
    let result = s.b.call(callee, &[argument]);
    s.absorb(result);
}

/// By its count of instructions the callee is tiny.
pub(super) fn wide_callee(s: &mut Stage) {
    let cases = s.fitting(5, SPIRV_CASES);
    let parameter = s.b.begin_helper(WORD, &[WORD], FunctionTraits::ALWAYS_INLINE)[0];
    let (arm, merge) = (s.b.label(), s.b.declare_selection());
    s.b.switch(parameter, merge, (0..cases).map(|case| (3 * case, arm)));
    s.b.begin(arm);
    let slot = s.b.slot_at(255);
    s.b.store(slot, parameter);
    s.b.begin_merge(merge);
    s.b.ret(Some(parameter));
    let callee = s.b.end_function();
    s.begin_kernel();
    s.repeat(|s| {
        let argument = s.read();
        let result = s.b.call(callee, &[argument]);
        s.absorb(result);
    });
}
