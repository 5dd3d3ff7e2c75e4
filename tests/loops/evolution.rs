//! The analysis itself.

use crate::oracle::{Oracle, Tally};
use crate::{calls, programs, seeds};
use kernmill_engine::{Block, Function, Inst, Tuning, Value};
use kernmill_scenes::interpreter;
use kernmill_systems::analysis::scev::{self, Expr, Exprs, MaxValues, Names, Report, ScalarEvolution};
use kernmill_systems::analysis::{Dominators, Loops};
use kernmill_systems::{Job, Options};
use kernmill_testkit::{on_small_stack, parse};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

fn with_analysis<R>(function: &Function, max_values: usize, job: impl FnOnce(&mut ScalarEvolution<'_>) -> R) -> R {
    let dominators = Dominators::new(function, Tuning::default());
    let loops = Loops::new(function, &dominators);
    job(&mut ScalarEvolution::new(function, &dominators, &loops, MaxValues(max_values), &Job::default()))
}

#[test]
fn all_it_says_of_random_byte_loops_is_what_the_interpreter_finds() {
    let mut tally = Tally::default();
    for seed in seeds(0..300) {
        let program = programs::program(seed);
        let module = parse(&program.text);
        with_analysis(&module.functions[0], if seed % 8 == 0 { 5 } else { 100 }, |scev| {
            for call in calls(seed) {
                let plain = interpreter::run(&module, &call);
                // An endless run looks the same each time, and with promises it may be undefined.
                if !plain.is_finished() && (program.makes_promises || plain.is_undefined() || seed % 4 != 0) {
                    continue;
                }
                let mut oracle = Oracle::new(scev, tally);
                interpreter::run_observed(&module, &call, &mut oracle);
                assert_eq!(oracle.fault, None, "seed {seed} on {:?}:\n{}", call.arguments, module.functions[0]);
                tally = oracle.tally;
            }
        });
    }
    assert!(tally.symbolic_counts > 40 && tally.exit_values > 200 && tally.decisions > 20, "{tally:?}");
}

/// The same for equal expressions of different tables.
fn fingerprint(exprs: &mut Exprs, root: Option<Expr>) -> Option<u64> {
    let hash = |exprs: &mut Exprs, expr, operands: &[u64]| {
        let factors: Vec<u64> = exprs.terms(expr).iter().map(|term| term.factor).collect();
        let node = (exprs.kind(expr), exprs.width(expr), factors, operands);
        Some(BuildHasherDefault::<DefaultHasher>::new().hash_one(node))
    };
    exprs.fold(root?, |_, _| true, hash)
}

#[test]
fn answers_do_not_depend_on_the_order_of_questions() {
    for seed in seeds(0..100) {
        let module = parse(&programs::program(seed).text);
        let (function, max_values) = (&module.functions[0], [3, 6, 100][seed as usize % 3]);
        let answer = |scev: &mut ScalarEvolution<'_>, inst: Inst| {
            let block = function.block_of(inst);
            let count = scev.loops().innermost(block).and_then(|l| scev.counts(l).exact);
            ([count, scev.expression(inst.into(), block)].map(|it| fingerprint(&mut scev.exprs, it)), scev.range(inst))
        };
        let mut insts: Vec<Inst> = function.all_insts().collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut insts);
        with_analysis(function, max_values, |shared| {
            for inst in insts {
                let alone = with_analysis(function, max_values, |fresh| answer(fresh, inst));
                assert_eq!(answer(shared, inst), alone, "seed {seed}, {inst:?}:\n{function}");
            }
        });
    }
}

/// Values are named by their ids, so the parameters are `v0`, `v1` and so on.
fn report(source: &str, options: &str) -> (Report, Job) {
    let (module, job) = (parse(source), Job::default());
    let options = Options::parse("scev", scev::OPTIONS, options).unwrap();
    let names = Names { value: &|value: Value| format!("{value:?}"), block: &|block: Block| format!("{block:?}") };
    (scev::report(&module.functions[0], &options, names, &job), job)
}

/// A loop with the counter `%i` from `start`. `body` defines `%next` and `%more`.
fn counter_loop(attribute: &str, start: &str, body: &str) -> String {
    let body = body.replace("; ", "\n  ");
    format!(
        "define void @f(i32 %n, i32 %m, ptr %p) {attribute} {{\nentry:\n  br label %loop\nloop:\n  \
         %i = phi i32 [ {start}, %entry ], [ %next, %loop ]\n  {body}\n  br i1 %more, label %loop, label %done\ndone:\n  ret void\n}}\n\
         declare i32 @llvm.abs.i32(i32, i1)\ndeclare i32 @llvm.vscale.i32()\ndeclare i32 @same(i32 returned)\n"
    )
}

#[test]
fn values_print_in_the_usual_notation() {
    for (body, expected) in [
        ("%x = shl i32 %i, 2", "{0,+,4}<b1>"),
        ("%x = add nsw i32 %i, %n", "{v0,+,1}<nsw><b1>"),
        ("%x = mul i32 %i, %i", "{0,+,1,+,2}<b1>"),
        ("%x = sext i32 %i to i64", "{0,+,1}<nsw><b1>"),
        ("%x = trunc i32 %i to i8", "{0,+,1}<b1>"),
        ("%x = getelementptr [3 x i16], ptr %p, i32 %i, i32 1", "{(2 + v2),+,6}<b1>"),
        ("%x = ptrtoint ptr %p to i64", "(ptrtoint ptr v2 to i64)"),
        ("%x = xor i32 %n, -1", "(-1 + (-1 * v0))"),
        ("%x = and i32 %n, 12", "(4 * ((v0 /u 4) urem 4))"),
        ("%y = shl i32 %n, 1; %x = or i32 %y, 1", "(1 + (2 * v0))"),
        ("%y = shl i32 %n, 24; %x = ashr i32 %y, 24", "(sext i8 (trunc i32 v0 to i8) to i32)"),
        ("%x = sdiv i32 %i, 3", "({0,+,1}<b1> /u 3)"),
        ("%c = icmp slt i32 %n, %m; %x = select i1 %c, i32 %m, i32 %n", "(v0 smax v1)"),
        ("%c = trunc i32 %n to i1; %x = select i1 %more, i1 %c, i1 false", "(v5 umin_seq (trunc i32 v0 to i1))"),
        ("%x = call i32 @llvm.abs.i32(i32 %n, i1 false)", "((-1 * v0) smax v0)"),
        ("%x = call i32 @llvm.vscale.i32()", "vscale"),
        ("%x = call i32 @same(i32 %m)", "v1"),
    ] {
        let source = counter_loop("", "0", &format!("%more = icmp slt i32 %i, %n; %next = add nsw i32 %i, 1; {body}"));
        assert_eq!(report(&source, "").0.values.last().unwrap().expression, expected, "{body}");
    }
}

#[test]
fn counts_are_found_where_they_exist() {
    for (attribute, start, next, test, count, most) in [
        ("", "0", "add i32 %i, 1", "ult i32 %i, %n", Some("v0"), Some(u32::MAX)),
        ("", "0", "add i32 %i, 1", "slt i32 %i, %n", Some("(0 smax v0)"), Some(u32::MAX >> 1)),
        ("", "10", "add i32 %i, -3", "sgt i32 %next, 0", Some("3"), Some(3)),
        ("", "1", "add i32 %i, 3", "ne i32 %i, 0", Some("1431655765"), Some(1431655765)),
        ("", "64", "lshr i32 %i, 1", "ne i32 %i, 0", Some("7"), Some(7)),
        ("", "%n", "add i32 %i, -2", "ne i32 %i, 0", None, None),
        ("mustprogress", "%n", "add i32 %i, -2", "ne i32 %i, 0", Some("(v0 /u 2)"), Some(u32::MAX >> 1)),
        ("", "%n", "add nsw i32 %i, 1", "sle i32 %i, %n", Some("1"), Some(1)),
        ("", "0", "add nsw i32 %i, 3", "ne i32 %i, 46", None, None),
        ("", "0", "add i32 %i, 1", "ule i32 %i, %n", None, None),
        ("", "0", "add i32 %i, 4", "ult i32 %i, %n", None, None),
    ] {
        let (report, _) = report(&counter_loop(attribute, start, &format!("%next = {next}; %more = icmp {test}")), "");
        let found = (report.loops[0].backedge_taken.as_deref(), report.loops[0].constant_max);
        assert_eq!(found, (count, most.map(u64::from)), "{attribute} {start}, {next}, {test}");
    }
}

/// Each link uses the one before it twice, so written out as a tree the last has exponential size.
fn chain(length: usize) -> String {
    let link = |k: usize| format!("  %h{k} = udiv i32 %x{k}, %m\n  %x{} = udiv i32 %h{k}, %x{k}\n", k + 1);
    let links: String = (0..length).map(link).collect();
    let source = counter_loop("", "0", &format!("%next = add i32 %i, 1; %more = icmp ult i32 %i, %x{length}"));
    source.replace("entry:\n", &format!("entry:\n  %x0 = add i32 %n, 1\n{links}"))
}

#[test]
fn a_value_past_the_budget_is_an_unknown_and_is_counted() {
    let out_of_budget = |options| report(&chain(12), options).1.counters().get("out-of-budget");
    assert!(out_of_budget("max-values=10") > out_of_budget("") && out_of_budget("") > 0);
    assert_eq!(out_of_budget("max-values=unlimited"), 0);
}

#[test]
fn a_long_chain_needs_no_stack_and_prints_in_linear_size() {
    for (options, length) in [("", 400), ("max-values=unlimited", 50)] {
        let printed = |length| {
            let (report, _) = on_small_stack(|| report(&chain(length), options));
            assert!(report.loops[0].backedge_taken.is_some());
            report.values.iter().map(|value| &value.expression).chain(&report.shared).map(String::len).sum::<usize>()
        };
        assert!(printed(4 * length) < 5 * printed(length), "{options}");
    }
    // Asked for first, the count needs the whole chain at once.
    let module = parse(&chain(5000));
    let count = |scev: &mut ScalarEvolution<'_>| scev.counts(scev.loops().all().next().unwrap()).exact;
    assert!(on_small_stack(|| with_analysis(&module.functions[0], usize::MAX, count)).is_some());
}
