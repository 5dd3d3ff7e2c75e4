//! The generators give valid programs that end well.

use crate::interpreter::{BUFFER_WORDS, run};
use crate::{Call, Dialect, Outcome, random_cfg_program, random_graph, random_program};
use kernmill_engine::{Module, verify_structure, verify_types};

pub(super) fn assert_valid(module: &Module, what: &str) {
    for function in &module.functions {
        let verdict = verify_structure(function).and_then(|()| verify_types(function));
        assert_eq!(verdict, Ok(()), "{what}, in {}", function.name());
    }
}

/// Tells whether the buffer changed.
pub(super) fn assert_runs(module: &Module, seed: u64, what: &str) -> bool {
    let call = Call::kernel(seed);
    let outcome: Outcome = run(module, &call);
    assert!(outcome.is_finished(), "{what}: {:?}", outcome.result);
    let words: Option<Vec<u32>> = (0..BUFFER_WORDS as usize).map(|index| outcome.word(index)).collect();
    words.unwrap_or_else(|| panic!("{what} leaves undefined bits in the buffer")) != call.buffer
}

pub(super) fn listing(module: &Module) -> Vec<String> {
    module.functions.iter().map(ToString::to_string).collect()
}

fn check_programs(generate: impl Fn(u64) -> Module) {
    let changes_buffer = |&seed: &u64| {
        let (module, what) = (generate(seed), format!("seed {seed}"));
        assert_valid(&module, &what);
        assert_runs(&module, seed, &what)
    };
    assert!((0..300).filter(changes_buffer).count() > 280);
    assert_eq!(listing(&generate(7)), listing(&generate(7)));
    assert_ne!(listing(&generate(7)), listing(&generate(8)));
}

#[test]
fn random_llvm_programs_are_valid_and_defined() {
    check_programs(|seed| random_program(seed, Dialect::Llvm));
}

#[test]
fn random_shaders_are_valid_and_defined() {
    check_programs(|seed| random_program(seed, Dialect::Spirv));
}

#[test]
fn random_cfg_programs_are_valid_and_defined() {
    check_programs(random_cfg_program);
}

#[test]
fn random_graphs_have_the_blocks_asked_for() {
    for (seed, blocks) in (0..12).flat_map(|seed| [1, 2, 3, 10, 200].map(|blocks| (seed, blocks))) {
        let module = random_graph(seed, blocks);
        assert_valid(&module, &format!("seed {seed}"));
        assert_eq!(module.functions[0].block_count(), blocks);
    }
}
