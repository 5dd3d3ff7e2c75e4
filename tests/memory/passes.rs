use crate::programs::memory_program;
use kernmill_engine::{Counters, Tuning};
use kernmill_testkit::{
    TINY_BUDGETS, TINY_PIECES, check_program, grows_linearly, on_small_stack, optimize, parse, preserves_behaviour,
    run_files,
};

const BOTH: &str = "mem2reg,simplifycfg,licm,dse,adce";

#[test]
fn dse_files() {
    run_files("tests/files/dse");
}

#[test]
fn licm_files() {
    run_files("tests/files/licm");
}

#[test]
fn random_programs_do_the_same() {
    preserves_behaviour("dse,licm,dse", 0..24);
    preserves_behaviour(BOTH, 24..48);
}

#[test]
fn programs_full_of_aliases_do_the_same() {
    let mut counters = Counters::default();
    for seed in 0..400 {
        let tuning = [Tuning::default(), TINY_PIECES, TINY_PIECES, TINY_BUDGETS][seed as usize / 2 % 4];
        let passes = ["licm,dse", "dse,licm,licm", "simplifycfg,licm,dse"][seed as usize / 8 % 3];
        check_program(&format!("memory program {seed}"), memory_program(seed), passes, tuning);
        counters.merge(&optimize(&mut memory_program(seed), passes));
    }
    for counter in ["hoisted", "promoted", "unread-stores", "repeated-stores"] {
        assert!(counters.get(counter) >= 20, "the programs hardly exercise {counter}: {counters:?}");
    }
}

#[test]
fn scenes_take_linear_work() {
    grows_linearly("mem2reg,licm,dse", &["straight", "diamonds", "loops", "nest", "uber"]);
}

/// Runs the passes on a function made of pieces for each number below N and 4N, and returns the larger one's counters.
fn stays_linear(passes: &str, pieces: &[&(dyn Fn(usize, usize) -> String + Sync)]) -> Counters {
    let counters_at = |count: usize| {
        let body: String = pieces.iter().flat_map(|piece| (0..count).map(move |at| piece(at, count) + "\n")).collect();
        let parameters = "ptr noalias dereferenceable(4) align 4 %a, ptr noalias %b, ptr %p, i32 %x, i1 %c";
        let source = format!("define void @f({parameters}) {{\nentry:\n{}ret void\n}}", body.replace(';', "\n"));
        on_small_stack(|| optimize(&mut parse(&source), passes))
    };
    let (small, large) = (counters_at(LARGE / 4), counters_at(LARGE));
    assert!(large.get(Counters::WORK) <= 5 * small.get(Counters::WORK), "{small:?} became {large:?}");
    large
}

const LARGE: usize = 4000;

fn open_loop(at: usize, _count: usize) -> String {
    if at == 0 { "br label %loop; loop:" } else { "" }.into()
}

fn close_loop(at: usize, _count: usize) -> String {
    if at == 0 { "br i1 %c, label %loop, label %done; done:" } else { "" }.into()
}

#[test]
fn code_leaves_a_deep_nest_in_one_step() {
    let open = |at: usize, _| {
        format!(
            "br label %h{at}; h{at}:; %v{at} = load i32, ptr %a; %w{at} = add i32 %v{at}, %x;
            %q{at} = getelementptr i32, ptr %b, i32 {at}; store i32 %w{at}, ptr %q{at}"
        )
    };
    let close = |at: usize, count: usize| format!("br i1 %c, label %h{}, label %e{at}; e{at}:", count - 1 - at);
    assert_eq!(stays_linear("licm", &[&open, &close]).get("hoisted"), 3 * LARGE as u64);
}

#[test]
fn one_loop_promotes_many_locations() {
    let bump = |at: usize, _| {
        format!(
            "%q{at} = getelementptr i32, ptr %b, i32 {at}; %v{at} = load i32, ptr %q{at};
            %w{at} = add i32 %v{at}, %x; store i32 %w{at}, ptr %q{at}"
        )
    };
    assert_eq!(stays_linear("licm", &[&open_loop, &bump, &close_loop]).get("promoted"), LARGE as u64);
}

#[test]
fn a_location_that_cannot_be_promoted_is_tried_once() {
    let store = |at: usize, count: usize| format!("store {} 0, ptr %b", if at == count / 2 { "i8" } else { "i32" });
    let counters = stays_linear("licm", &[&open_loop, &store, &close_loop]);
    assert_eq!((counters.get("promoted"), counters.get("out-of-budget")), (0, 0));
}

#[test]
fn stores_that_nothing_stops_take_linear_work() {
    let store = |at: usize, _| format!("%q{at} = getelementptr i32, ptr %p, i32 {at}; store i32 %x, ptr %q{at}");
    assert_eq!(stays_linear("dse<scan-limit=unlimited>", &[&store]).get("unread-stores"), 0);
}

#[test]
fn stores_to_many_locals_die_however_far_the_end_is() {
    let declare =
        |at: usize, _| format!("%l{at} = alloca i32; store i32 %x, ptr %l{at}; %v{at} = load i32, ptr %l{at}");
    let store = |at: usize, _| format!("store i32 {at}, ptr %l{at}; br label %n{at}; n{at}:");
    assert_eq!(stays_linear("dse", &[&declare, &store]).get("unread-stores"), LARGE as u64);
}
