//! The pass `newgvn`.

use kernmill_engine::Counters;
use kernmill_testkit::{
    TINY_BUDGETS, grows_linearly, on_small_stack, optimize, optimize_tuned, parse, preserves_behaviour, run_files, text,
};

#[test]
fn files() {
    run_files("tests/files/newgvn");
}

#[test]
fn programs_behave_the_same() {
    preserves_behaviour("newgvn", 0..24);
    preserves_behaviour("mem2reg,newgvn", 100..148);
}

#[test]
fn work_is_linear_on_scenes() {
    grows_linearly("mem2reg,newgvn", &["straight", "diamonds", "loops", "nest", "uber", "recurrence"]);
}

/// A loop around those phis and instructions, which hands the named value to a call on each trip.
fn looping(phis: impl Iterator<Item = String>, body: impl Iterator<Item = String>, shown: &str) -> String {
    let code: String = phis.chain(body).map(|line| format!("  {line}\n")).collect();
    format!(
        "declare i1 @again(i32)\ndefine void @f(i32 %x) {{\nentry:\n  br label %loop\nloop:\n{code}  \
         %more = call i1 @again(i32 {shown})\n  br i1 %more, label %loop, label %exit\nexit:\n  ret void\n}}\n"
    )
}

/// `%p0` takes its value from `%p1` and so on, against the order of a sweep. The last takes `source`.
fn shift_register(length: usize, source: &str) -> String {
    let from = |at: usize| if at + 1 == length { source.into() } else { format!("%p{}", at + 1) };
    let phi = |at| format!("%p{at} = phi i32 [ 0, %entry ], [ {}, %loop ]", from(at));
    looping((0..length).map(phi), std::iter::empty(), "%p0")
}

fn number(source: &str) -> (Counters, String) {
    on_small_stack(|| {
        let mut module = parse(source);
        (optimize(&mut module, "newgvn"), text(&module))
    })
}

fn assert_linear(small: &Counters, large: &Counters) {
    let (small, large) = (small.get(Counters::WORK), large.get(Counters::WORK));
    assert!(small > 0 && large <= small * 5, "{small} steps became {large}");
}

#[test]
fn a_value_shifts_through_100_000_phis_in_linear_work() {
    let ((small, _), (large, output)) = (number(&shift_register(25_000, "%x")), number(&shift_register(100_000, "%x")));
    assert_linear(&small, &large);
    assert_eq!(large.get("out-of-budget"), 0);
    assert_eq!(output.matches(" = phi ").count(), 100_000);
}

#[test]
fn a_ring_of_phis_that_nothing_enters_is_constant() {
    let (_, output) = number(&shift_register(1000, "%p0"));
    assert!(!output.contains("phi") && output.contains("@again(i32 0)"), "{output}");
}

/// All phis start in one class, whose leader leaves it on every sweep.
#[test]
fn a_class_that_keeps_losing_its_leader_costs_linear_work() {
    let run = |length: usize| {
        let phis = (1..=length).map(|at| format!("%p{at} = phi i32 [ 0, %entry ], [ %q{}, %loop ]", at - 1));
        let sums = (1..=length).map(|at| format!("%q{at} = add i32 %p{at}, 1"));
        let (counters, output) =
            number(&looping(phis, sums.chain(["%q0 = add i32 %x, 1".into()]), &format!("%q{length}")));
        assert_eq!(output.matches(" = phi ").count(), length);
        counters
    };
    assert_linear(&run(500), &run(2000));
}

#[test]
fn a_large_class_follows_its_leader() {
    let phis = (0..500).map(|at| format!("%p{at} = phi i32 [ %x, %entry ], [ %q{at}, %loop ]"));
    let products = (0..500).map(|at| format!("%q{at} = mul i32 %p{at}, 3"));
    let (_, output) = number(&looping(phis, products, "%q499"));
    assert!(output.matches(" = phi ").count() == 1 && output.contains("@again(i32 %q0)"), "{output}");
}

#[test]
fn a_long_chain_of_arithmetic_needs_no_stack() {
    let twins =
        (0..20_000).flat_map(|at| ["a", "b"].map(|name| format!("%{name}{} = mul i32 %{name}{at}, %x", at + 1)));
    let phis = ["a", "b"].map(|name| format!("%{name}0 = phi i32 [ %x, %entry ], [ %{name}20000, %loop ]"));
    let (_, output) = number(&looping(phis.into_iter(), twins, "%b20000"));
    assert_eq!(output.matches(" = mul ").count(), 20_000);
}

/// When the fuel ends, most of the phis still look like zero.
#[test]
fn a_cycle_out_of_fuel_keeps_no_assumption() {
    let mut module = parse(&shift_register(100, "%x"));
    assert_eq!(optimize_tuned(&mut module, "newgvn", TINY_BUDGETS).get("out-of-budget"), 1);
    assert_eq!(text(&module).matches(" = phi ").count(), 100);
}
