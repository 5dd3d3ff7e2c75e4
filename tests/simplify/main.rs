//! The simplifier, `instsimplify`, `instcombine` and specialization.

mod expressions;
mod specialize;

use expressions::Family;
use kernmill_engine::Counters;
use kernmill_testkit::{grows_linearly, on_small_stack, optimize, parse, preserves_behaviour, run_files};

#[test]
fn files() {
    for folder in ["instsimplify", "instcombine", "specialize"] {
        run_files(&format!("tests/files/{folder}"));
    }
}

#[test]
fn programs_do_the_same() {
    preserves_behaviour("mem2reg,instsimplify,instcombine", 0..8);
}

#[test]
fn work_grows_linearly() {
    grows_linearly("mem2reg,instsimplify,instcombine", &["loops", "nest"]);
}

/// Sets one member of each element of a nested array, reads an early one after each, and sums what it read.
fn chain_of_inserts(length: usize) -> String {
    let ty = format!("{{ [{length} x i32], i32 }}");
    let step = |at: usize| {
        let (next, early) = (at + 1, at / 2);
        format!(
            "%a{next} = insertvalue {ty} %a{at}, i32 %s{at}, 0, {at}
             %e{next} = extractvalue {ty} %a{next}, 0, {early}
             %s{next} = mul i32 %s{at}, %e{next}\n"
        )
    };
    let body: String = (0..length).map(step).collect();
    format!("define i32 @f({ty} %a0, i32 %s0) {{\n{body}ret i32 %s{length}\n}}")
}

#[test]
fn a_long_chain_of_inserts_is_folded_in_linear_work() {
    let work_at = |length| {
        let mut module = parse(&chain_of_inserts(length));
        let work = on_small_stack(|| optimize(&mut module, "instcombine")).get(Counters::WORK);
        assert_eq!(module.inst_count(), length + 1);
        work
    };
    assert!(work_at(8000) <= work_at(2000) * 5);
}

#[test]
fn integer_rules_hold_on_all_inputs() {
    expressions::check("instsimplify", Family::Integers, 0..800);
    expressions::check("instcombine", Family::Integers, 800..1600);
}

#[test]
fn float_rules_keep_every_bit() {
    expressions::check("instcombine", Family::Floats, 0..300);
}

#[test]
fn composites_keep_their_parts() {
    expressions::check("instsimplify", Family::Composites, 0..500);
    expressions::check("instcombine", Family::Composites, 500..2000);
}

#[test]
#[ignore = "takes minutes"]
fn rules_hold_on_many_more_expressions() {
    for family in [Family::Integers, Family::Floats, Family::Composites] {
        expressions::check("instcombine", family, 10_000..if family == Family::Floats { 40_000 } else { 100_000 });
    }
}
