//! `-O` on worst cases that scenes cannot build: metadata, debug records, exceptions and large constants.

use kernmill::{Module, Optimizer, Threading};
use kernmill_testkit::on_small_stack;

const DEPTH: usize = 10_000;

const UNIT: &str = "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
    !1 = !DIFile(filename: \"a\", directory: \"\")";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

/// The output, and the steps of work that it took.
fn optimize(source: &str) -> (String, usize) {
    on_small_stack(|| {
        let mut module = Module::parse_with(source, Threading::Caller).unwrap();
        let reports = Optimizer::new().verify_each(true).run(&mut module).unwrap();
        let counters = reports.iter().flat_map(|report| report.counters());
        let work = counters.filter(|(name, _)| *name == "work").map(|(_, steps)| steps as usize).sum();
        (module.to_text().unwrap(), work)
    })
}

/// Also holds the work and the output to the size of the input.
fn optimized(source: &str) -> String {
    let (text, work) = optimize(source);
    assert!(work < 20 * source.len(), "{work} steps for {} bytes", source.len());
    assert!(text.len() < 2 * source.len(), "{} bytes became {}", source.len(), text.len());
    text
}

/// Four times the count takes at most six times the work and the output.
fn grows_linearly(source: impl Fn(usize) -> String) {
    let [(small, little), (large, much)] = [1000, 4000].map(|count| optimize(&source(count)));
    assert!(much <= 6 * little, "{little} steps became {much}");
    assert!(large.len() <= 6 * small.len(), "{} bytes became {}", small.len(), large.len());
}

#[test]
fn a_chain_of_calls_gives_each_level_one_chain_of_locations() {
    let function = |level: usize| {
        let (scope, place) = (2 * level, 2 * level + 1);
        let callee = if level == DEPTH { "effect".into() } else { format!("f{}", level + 1) };
        let linkage = if level == 1 { "" } else { "internal" };
        format!(
            "define {linkage} void @f{level}() alwaysinline !dbg !{scope} {{
              call void @effect(), !dbg !{place}
              call void @{callee}(), !dbg !{place}
              ret void
            }}
            !{scope} = distinct !DISubprogram(name: \"f{level}\", unit: !0, spFlags: DISPFlagDefinition)
            !{place} = !DILocation(line: {level}, scope: !{scope})"
        )
    };
    let text = optimized(&format!("declare void @effect()\n{UNIT}\n{}", lines(DEPTH, function)));
    assert_eq!((text.matches("define ").count(), text.matches("call void @effect").count()), (1, DEPTH + 1));
    assert!(text.matches("inlinedAt").count() >= DEPTH - 1);
}

#[test]
fn an_alias_type_overlaps_its_most_distant_ancestor() {
    let tag = |level| 2 * level + 1;
    let types = lines(DEPTH, |level| {
        let (own, parent) = (2 * level, 2 * level - 2);
        format!("!{own} = !{{!\"t{level}\", !{parent}, i64 0}}\n!{} = !{{!{own}, !{own}, i64 0}}", tag(level))
    });
    let accesses = lines(DEPTH, |level| {
        format!(
            "store i32 {level}, ptr %p, !tbaa !{}\n%v{level} = load i32, ptr %q, !tbaa !{}\ncall void @use(i32 %v{level})",
            tag(level),
            tag(1)
        )
    });
    let text = optimized(&format!(
        "declare void @use(i32) memory(inaccessiblemem: readwrite)
        define void @f(ptr %p, ptr %q) {{\n{accesses}ret void\n}}\n!0 = !{{!\"root\"}}\n{types}"
    ));
    assert_eq!(text.matches(" = load ").count(), DEPTH);
}

#[test]
fn a_global_that_only_deep_nesting_names_stays() {
    let nest = |open: &str, core: &str, close: &str| format!("{}{core}{}", open.repeat(DEPTH), close.repeat(DEPTH));
    let text = optimized(&format!(
        "@addressed = internal global i8 0
        @described = internal global i8 0
        @unused = internal global i8 0
        define ptr @f() {{\nret {}, !deep !0\n}}\n!0 = {}\n",
        nest("ptr getelementptr (i8, ", "ptr @addressed", ", i64 1)"),
        nest("!{", "ptr @described", "}")
    ));
    assert!(text.contains("@addressed =") && text.contains("@described =") && !text.contains("@unused"));
}

#[test]
fn many_calls_of_a_function_with_many_debug_records() {
    grows_linearly(|count| {
        let records = lines(count, |_| "#dbg_value(i32 %x, !6, !DIExpression(), !3)".into());
        let calls = lines(count, |number| format!("call void @callee(i32 {number}), !dbg !5"));
        format!(
            "define internal void @callee(i32 %x) alwaysinline !dbg !2 {{\n{records}ret void\n}}
            define void @f() !dbg !4 {{\n{calls}ret void\n}}
            {UNIT}
            !2 = distinct !DISubprogram(name: \"callee\", unit: !0, spFlags: DISPFlagDefinition)
            !3 = !DILocation(line: 1, scope: !2)
            !4 = distinct !DISubprogram(name: \"f\", unit: !0, spFlags: DISPFlagDefinition)
            !5 = !DILocation(line: 2, scope: !4)
            !6 = !DILocalVariable(name: \"x\", scope: !2)"
        )
    });
}

#[test]
fn many_calls_that_would_unwind_to_many_phis() {
    grows_linearly(|count| {
        let calls = lines(count, |number| format!("call void @use(i32 {number})"));
        let [phis, uses] = used_phis(count, ["entry", "next"]);
        format!(
            "declare void @use(i32)
            define internal void @callee() alwaysinline {{\n{calls}ret void\n}}
            define void @f(i32 %x) personality ptr @use {{
            entry:
              invoke void @callee() to label %next unwind label %pad
            next:
              invoke void @use(i32 0) to label %done unwind label %pad
            pad:
              {phis}%caught = landingpad {{ ptr, i32 }} cleanup
              {uses}br label %done
            done:
              ret void
            }}"
        )
    });
}

#[test]
fn many_loads_of_a_large_constant() {
    grows_linearly(|count| {
        let ty = format!("[{count} x i32]");
        let copies = lines(count, |at| format!("%v{at} = load {ty}, ptr @table\nstore volatile {ty} %v{at}, ptr %p"));
        let elements = vec!["i32 7"; count].join(", ");
        format!("@table = constant {ty} [{elements}]\ndefine void @f(ptr %p) {{\n{copies}ret void\n}}")
    });
}

/// Folding them all would make a constant for each level of each.
#[test]
fn an_insertion_deep_into_a_constant_stays() {
    let insertion = |depth: usize| {
        let (ty, path) = (format!("{}i32{}", "[1 x ".repeat(depth), "]".repeat(depth)), ", 0".repeat(depth));
        optimize(&format!("define {ty} @f() {{\n%v = insertvalue {ty} zeroinitializer, i32 1{path}\nret {ty} %v\n}}")).0
    };
    assert!(!insertion(4).contains("insertvalue") && insertion(100).contains("insertvalue"));
}

#[test]
fn no_constant_is_made_that_is_too_wide_to_read() {
    for operation in ["shl i100000 1, 99999", "sub i100000 0, 1", "or i100000 %x, undef", "sext i8 -1 to i100000"] {
        let (text, _) = optimize(&format!("define i100000 @f(i100000 %x) {{\n%v = {operation}\nret i100000 %v\n}}"));
        assert!(Module::parse(text).is_ok(), "{operation}");
    }
}

/// A loop that asks to be unrolled. Its `body` starts in the block `head` and goes on to `latch`.
fn unrolled_loop(trips: usize, body: &str, after: &str) -> String {
    format!(
        "declare void @use(i32)
        define void @f(i32 %x) !dbg !2 {{
        entry:
          br label %head
        head:
          %i = phi i32 [ 0, %entry ], [ %next, %latch ]
          {body}
        latch:
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, {trips}
          br i1 %more, label %head, label %done, !llvm.loop !5
        done:
          {after}ret void
        }}
        {UNIT}
        !2 = distinct !DISubprogram(name: \"f\", unit: !0, spFlags: DISPFlagDefinition)
        !3 = !DILocation(line: 1, scope: !2)
        !4 = !DILocalVariable(name: \"x\", scope: !2)
        !5 = distinct !{{!5, !6}}
        !6 = !{{!\"llvm.loop.unroll.full\"}}"
    )
}

#[test]
fn many_trips_through_a_wide_switch() {
    grows_linearly(|count| {
        let cases = lines(count, |case| format!("i32 {case}, label %arm"));
        let body = format!("switch i32 %x, label %latch [ {cases} ]\narm:\ncall void @use(i32 %i)\nbr label %latch");
        unrolled_loop(count / 4, &body, "")
    });
}

#[test]
fn many_trips_through_many_debug_records() {
    grows_linearly(|count| {
        let records = lines(count, |_| "#dbg_value(i32 %i, !4, !DIExpression(), !3)".into());
        unrolled_loop(count / 4, &format!("{records}call void @use(i32 %i)\nbr label %latch"), "")
    });
}

/// Phis that merge a constant from one block with `%x` from another, and a use of each.
fn used_phis(count: usize, [first, second]: [&str; 2]) -> [String; 2] {
    let phis = lines(count, |at| format!("%v{at} = phi i32 [ {at}, %{first} ], [ %x, %{second} ]"));
    [phis, lines(count, |at| format!("call void @use(i32 %v{at})"))]
}

#[test]
fn many_trips_that_may_leave_to_many_phis() {
    let body = "%leaves = icmp eq i32 %i, %x\ncall void @use(i32 %i)\nbr i1 %leaves, label %done, label %latch";
    grows_linearly(|count| unrolled_loop(count / 4, body, &used_phis(count, ["head", "latch"]).concat()));
}

#[test]
fn many_equality_tests_that_lead_to_many_phis() {
    grows_linearly(|count| {
        let test = |at| format!("%is{at} = icmp eq i32 %x, {}\n%any{at} = or i1 %any{}, %is{at}", 3 * at, at - 1);
        format!(
            "declare void @use(i32)
            define void @f(i32 %x) {{
            entry:
              %any0 = icmp eq i32 %x, 0
              {}br i1 %any{count}, label %done, label %other
            other:
              call void @use(i32 0)
              br label %done
            done:
              {}ret void
            }}",
            lines(count, test),
            used_phis(count, ["entry", "other"]).concat()
        )
    });
}

#[test]
fn many_calls_of_a_function_with_a_long_chain_of_locations() {
    grows_linearly(|count| {
        let chain = lines(count, |at| format!("!{} = distinct !DILocation(scope: !2, inlinedAt: !{})", at + 5, at + 4));
        let calls = lines(count, |_| "call void @callee(), !dbg !4".into());
        format!(
            "declare void @effect()
            define internal void @callee() alwaysinline !dbg !2 {{\ncall void @effect(), !dbg !{}\nret void\n}}
            define void @f() !dbg !3 {{\n{calls}ret void\n}}
            {UNIT}
            !2 = distinct !DISubprogram(name: \"callee\", unit: !0, spFlags: DISPFlagDefinition)
            !3 = distinct !DISubprogram(name: \"f\", unit: !0, spFlags: DISPFlagDefinition)
            !4 = !DILocation(line: 2, scope: !3)
            !5 = !DILocation(line: 1, scope: !2)
            {chain}",
            count + 5
        )
    });
}
