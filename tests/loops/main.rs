//! Scalar evolution, and the passes `indvars`, `loop-deletion` and `loop-unroll`.

mod evolution;
mod oracle;
mod programs;

use kernmill_engine::Counters;
use kernmill_scenes::interpreter::{self, Call, Val};
use kernmill_testkit::{grows_linearly, on_small_stack, optimize, parse, preserves_behaviour, run_files, text};
use std::ops::Range;

/// `LOOP_SEEDS=1000..50000` makes a longer search of it.
fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(given) = std::env::var("LOOP_SEEDS") else { return usual };
    let (start, end) = given.split_once("..").expect("LOOP_SEEDS is a range");
    start.parse().expect("a first seed")..end.parse().expect("a last seed")
}

/// Calls of one of the `programs`.
fn calls(seed: u64) -> impl Iterator<Item = Call> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut arguments = move || (0..3).map(|_| Val::int(8, programs::byte(&mut rng).into())).collect();
    (0..4).map(move |_| Call { fuel: 2000, ..Call::new("f", arguments()) })
}

#[test]
fn indvars_files() {
    run_files("tests/files/indvars");
}

#[test]
fn loop_deletion_files() {
    run_files("tests/files/loop-deletion");
}

#[test]
fn loop_unroll_files() {
    run_files("tests/files/loop-unroll");
}

#[test]
fn random_programs_do_the_same_afterwards() {
    preserves_behaviour("mem2reg,loop-unroll<partial-nests>,indvars,loop-deletion", seeds(0..12));
    preserves_behaviour("mem2reg,simplifycfg,indvars,loop-deletion,loop-unroll", seeds(12..24));
}

#[test]
fn random_byte_loops_do_the_same_afterwards() {
    let mut counters = Counters::default();
    for seed in seeds(0..400) {
        let program = programs::program(seed);
        let original = parse(&program.text);
        let mut module = original.clone();
        counters.merge(&optimize(&mut module, ["indvars", "loop-deletion,indvars", "loop-unroll"][seed as usize % 3]));
        for call in calls(seed) {
            let before = interpreter::run(&original, &call);
            // A run that was cut short may have been about to break a promise.
            if before.is_finished() || !program.makes_promises {
                let fuel = if before.is_finished() { call.fuel * 2 } else { call.fuel };
                let difference = interpreter::run(&module, &Call { fuel, ..call.clone() }).difference(&before);
                let (arguments, source) = (&call.arguments, &program.text);
                assert_eq!(difference, None, "seed {seed} on {arguments:?}:\n{source}\nbecame\n{}", text(&module));
            }
        }
    }
    for name in ["deleted-loops", "folded-comparisons", "exit-values", "unrolled-loops"] {
        assert!(counters.get(name) > 0, "too few {name} to tell anything: {counters:?}");
    }
}

#[test]
fn work_grows_linearly() {
    grows_linearly(
        "mem2reg,indvars,loop-deletion,loop-unroll",
        &["nest", "many-exits", "loop-chain", "dead-cycles", "unroll"],
    );
}

/// Loops in a row or one inside the other, which ask to be unrolled and add up their counters.
fn hinted_loops(count: usize, trips: u32, is_nest: bool) -> String {
    let open = |k: usize| {
        let before =
            if k == 0 { "entry".into() } else { format!("{}{}", if is_nest { "head" } else { "done" }, k - 1) };
        format!(
            "  br label %head{k}\nhead{k}:\n  %i{k} = phi i32 [ 0, %{before} ], [ %next{k}, %latch{k} ]\n  store i32 %i{k}, ptr %out\n"
        )
    };
    let close = |k: usize| {
        format!(
            "  br label %latch{k}\nlatch{k}:\n  %next{k} = add i32 %i{k}, 1\n  %more{k} = icmp ult i32 %next{k}, {trips}\n  \
             br i1 %more{k}, label %head{k}, label %done{k}, !llvm.loop !0\ndone{k}:\n"
        )
    };
    let body: String = match is_nest {
        true => (0..count).map(open).chain((0..count).rev().map(close)).collect(),
        false => (0..count).flat_map(|k| [open(k), close(k)]).collect(),
    };
    format!(
        "define void @f(ptr %out) {{\nentry:\n{body}  ret void\n}}\n!0 = distinct !{{!0, !1}}\n!1 = !{{!\"llvm.loop.unroll.full\"}}\n"
    )
}

#[test]
fn unrolling_many_loops_costs_what_they_hold() {
    let [few, many] = [271, 1084].map(|count| optimize(&mut parse(&hinted_loops(count, 8, false)), "loop-unroll"));
    assert_eq!([few.get("unrolled-loops"), many.get("unrolled-loops")], [271, 1084]);
    assert!(many.get(Counters::WORK) <= 5 * few.get(Counters::WORK), "{few:?} became {many:?}");
}

#[test]
fn a_deep_nest_is_unrolled_only_within_the_budgets() {
    for (trips, stopped_by) in [(1, Counters::OUT_OF_BUDGET), (4, "too-large")] {
        let run = |depth| {
            let mut module = parse(&hinted_loops(depth, trips, true));
            on_small_stack(|| optimize(&mut module, "loop-unroll<max-size=2000>,indvars,loop-deletion"))
        };
        let (shallow, deep) = (run(100), run(400));
        assert!(deep.get(stopped_by) > 0 && deep.get("unrolled-loops") > 0, "{deep:?}");
        assert!(deep.get(Counters::WORK) <= 5 * shallow.get(Counters::WORK), "{shallow:?} became {deep:?}");
    }
}

#[test]
fn a_chain_of_oversized_expressions_is_given_up_early() {
    let scene = kernmill_scenes::scene("deep-expression").expect("a scene");
    let mut module = scene.build(20_000, 1, kernmill_scenes::Dialect::Llvm).expect("a small scene");
    let given_up = optimize(&mut module, "mem2reg,indvars").get(Counters::OUT_OF_BUDGET);
    assert!((1..200).contains(&given_up), "{given_up}");
}
