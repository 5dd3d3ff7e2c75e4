//! `-O` on nesting that scenes cannot build: metadata, debug locations and constant expressions.

use kernmill::{Module, Optimizer, Threading};
use kernmill_testkit::on_small_stack;

const DEPTH: usize = 10_000;

fn lines(line: impl Fn(usize) -> String) -> String {
    (1..=DEPTH).map(|level| line(level) + "\n").collect()
}

/// Also holds the work and the output to the size of the input.
fn optimized(source: &str) -> String {
    on_small_stack(|| {
        let mut module = Module::parse_with(source, Threading::Caller).unwrap();
        let reports = Optimizer::new().verify_each(true).run(&mut module).unwrap();
        let counters = reports.iter().flat_map(|report| report.counters());
        let work: u64 = counters.filter(|(name, _)| *name == "work").map(|(_, steps)| steps).sum();
        let text = module.to_text().unwrap();
        assert!(work < 20 * source.len() as u64, "{work} steps for {} bytes", source.len());
        assert!(text.len() < 2 * source.len(), "{} bytes became {}", source.len(), text.len());
        text
    })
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
    let unit =
        "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)\n!1 = !DIFile(filename: \"a\", directory: \"\")";
    let text = optimized(&format!("declare void @effect()\n{unit}\n{}", lines(function)));
    assert_eq!((text.matches("define ").count(), text.matches("call void @effect").count()), (1, DEPTH + 1));
    assert!(text.matches("inlinedAt").count() >= DEPTH - 1);
}

#[test]
fn an_alias_type_overlaps_its_most_distant_ancestor() {
    let tag = |level| 2 * level + 1;
    let types = lines(|level| {
        let (own, parent) = (2 * level, 2 * level - 2);
        format!("!{own} = !{{!\"t{level}\", !{parent}, i64 0}}\n!{} = !{{!{own}, !{own}, i64 0}}", tag(level))
    });
    let accesses = lines(|level| {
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
