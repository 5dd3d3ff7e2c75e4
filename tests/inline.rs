//! Inlining, the passes on globals, and legalization.

use kernmill_engine::{Module, Op, Tuning};
use kernmill_scenes::Dialect;
use kernmill_systems::{Optimizer, Settings};
use kernmill_testkit::*;

fn scene(name: &str, size: usize, dialect: Dialect) -> Module {
    kernmill_scenes::scene(name).expect("a scene").build(size, 1, dialect).expect("a small scene")
}

fn calls(module: &Module) -> usize {
    module.functions.iter().map(|function| function.insts_where(|op| op == Op::Call).count()).sum()
}

fn file(name: &str) -> String {
    std::fs::read_to_string(format!("tests/files/{name}")).expect("a test file")
}

/// The globals that are left once the result is written and read again.
fn globals_after(source: &str, passes: &str) -> Vec<String> {
    let mut module = parse(source);
    optimize(&mut module, passes);
    let module = read(write(&module));
    module.pool().globals().ids().map(|global| module.pool().global_name(global).into()).collect()
}

fn failure(source: &str, passes: &str) -> String {
    let outcome = Optimizer::new(&pipeline(passes), Settings::default()).run(&mut parse(source));
    outcome.expect_err("the passes refuse the module").to_string()
}

#[test]
fn inline_files() {
    run_files("tests/files/inline");
}

#[test]
fn globalopt_files() {
    run_files("tests/files/globalopt");
}

#[test]
fn globaldce_files() {
    run_files("tests/files/globaldce");
}

#[test]
fn legalize_files() {
    run_files("tests/files/legalize");
}

#[test]
fn random_programs_behave_alike() {
    preserves_behaviour("inline,globalopt,globaldce", 0..12);
    preserves_behaviour("sroa,inline,globalopt,newgvn,dse,adce", 12..24);
}

#[test]
fn call_scenes_behave_alike() {
    for name in ["many-functions", "call-chain", "call-tree", "early-returns", "big-array", "many-globals"] {
        for (dialect, tuning) in [(Dialect::Llvm, TINY_PIECES), (Dialect::Spirv, Tuning::default())] {
            check_program(name, scene(name, 600, dialect), "inline<max-growth=2000>,globalopt,globaldce", tuning);
        }
    }
}

#[test]
fn work_is_linear() {
    grows_linearly("inline<max-growth=0>", &["many-functions", "call-chain", "call-tree", "early-returns"]);
    grows_linearly("globalopt,globaldce", &["many-globals"]);
}

#[test]
fn a_deep_chain_is_inlined_whole_with_no_budget_and_a_small_stack() {
    let mut module = scene("call-chain", 12_000, Dialect::Spirv);
    on_small_stack(|| optimize(&mut module, "inline<max-growth=0>"));
    assert_eq!((module.functions.len(), calls(&module)), (1, 0));
}

#[test]
fn an_exploding_tree_keeps_calls() {
    let mut module = scene("call-tree", 2000, Dialect::Spirv);
    let size = module.inst_count();
    assert!(optimize(&mut module, "inline<max-growth=1000>").get("out-of-budget") > 0);
    assert!(calls(&module) > 0 && module.inst_count() < 4 * size + 1000);
}

#[test]
fn threads_change_nothing() {
    let outputs = [Tuning { parallel: false, ..TINY_PIECES }, TINY_PIECES].map(|tuning| {
        let mut module = scene("many-functions", 2000, Dialect::Spirv);
        optimize_tuned(&mut module, "inline", tuning);
        write(&module)
    });
    assert!(outputs[0] == outputs[1]);
}

#[test]
fn unused_resources_go_unless_preserved() {
    let source = file("legalize/struct-of-images-by-value.spvasm");
    let keeps = |passes: &str, name: &str| {
        globals_after(&source, &format!("inline,sroa,instsimplify,adce,{passes}")).iter().any(|left| left == name)
    };
    assert!(!keeps("globaldce", "first") && keeps("globaldce", "second") && keeps("globaldce", "in"));
    assert!(keeps("globaldce<preserve-bindings>", "first") && keeps("globaldce<preserve-interface>", "first"));
}

#[test]
fn no_budget_keeps_a_call_that_legalization_needs_gone() {
    let source = file("legalize/buffer-in-static-and-local.spvasm");
    let padding: String = (0..10).map(|n| format!("%pad{n} = OpFAdd %float %x %x\nOpStore %out %pad{n}\n")).collect();
    let more_calls: String = (0..20).map(|n| format!("%call{n} = OpFunctionCall %float %helper %one\n")).collect();
    let source = source
        .replace("OpReturnValue", &(padding + "OpReturnValue"))
        .replace("OpStore %out %result\n", &(more_calls + "OpStore %out %result\n"));
    let calls_left = |source: &str| {
        let mut module = parse(source);
        optimize(&mut module, "inline<max-growth=0>");
        calls(&module)
    };
    assert_eq!(calls_left(&source), 0);
    assert_eq!(calls_left(&source.replace("OpLoad %to_block %static", "OpCopyObject %to_block %buffer")), 21);
}

#[test]
fn stripping_leaves_no_debug_information() {
    let mut module = parse(&file("inline/locations.ll"));
    optimize(&mut module, "strip-debug,inline");
    assert!(!text(&module).contains("!DI") && text(&module).contains("mul i32"));
    let names = globals_after(&file("legalize/struct-of-images-by-value.spvasm"), "strip-debug");
    assert!(!names.is_empty() && !names.iter().any(|name| name == "first"));
}

#[test]
fn what_cannot_be_legalized_is_named() {
    let message = failure(&file("inline/choice-of-images-stays.spvasm"), "inline<legalize>,legalize-check");
    assert!(message.contains("`main`") && message.contains("is chosen by a condition"), "{message}");
    let message = failure(&file("legalize/buffer-in-static-and-local.spvasm"), "legalize-check");
    assert!(message.contains("`main`") && message.contains("`static`"), "{message}");
}

#[test]
fn a_callee_that_folds_is_copied_at_its_final_size() {
    grows_linearly("inline", &["folding-callee"]);
}

#[test]
fn chains_of_inlined_locations_stay_short() {
    for dialect in Dialect::ALL {
        let [small, large] = [2000, 8000].map(|size| {
            let mut module = read(with_debug_info(&write(&scene("wrappers", size, dialect))));
            assert!(optimize(&mut module, "inline").get("chains-shortened") > 0);
            assert_eq!(calls(&module), 0);
            write(&module).len()
        });
        assert!(large < 5 * small, "{dialect:?}: {small} bytes became {large}");
    }
}

#[test]
fn a_variable_that_a_store_initializes_is_writable() {
    let source = file("inline/initializer-runs-at-each-call.spvasm")
        .replace("OpDecorate %in ", "OpDecorate %total NonWritable\nOpDecorate %in ")
        .replace("OpStore %total %new\n", "");
    let decorations_after = |passes| {
        let mut module = parse(&source);
        optimize(&mut module, passes);
        instructions_named(&write(&module), "Decorate").len()
    };
    assert_eq!([decorations_after(""), decorations_after("inline")], [3, 2]);
}

#[test]
fn a_caller_must_suit_the_attributes_of_its_callee() {
    let cases = [
        (r#""no-nans-fp-math"="true""#, "", false),
        (r#""no-nans-fp-math"="false""#, "", true),
        ("", r#""unsafe-fp-math"="true""#, true),
        (r#""min-legal-vector-width"="0""#, r#""min-legal-vector-width"="512""#, false),
        (r#""min-legal-vector-width"="512""#, r#""min-legal-vector-width"="256""#, true),
        (r#""min-legal-vector-width"="512""#, "", false),
        ("ssp", "sspstrong", false),
        ("sspreq", "sspstrong", true),
        ("", r#""no-jump-tables"="true""#, false),
        ("", "speculative_load_hardening", false),
        ("noimplicitfloat", "", true),
        ("", "sanitize_thread", false),
        (r#""probe-stack"="a" noprofile"#, r#"noprofile "probe-stack"="a""#, true),
        (r#""probe-stack"="a""#, r#""probe-stack"="b""#, false),
    ];
    for (caller, callee, is_inlined) in cases {
        let mut module = parse(&format!(
            "define void @g() alwaysinline {callee} {{ ret void }}\ndefine void @f() {caller} {{ call void @g() ret void }}"
        ));
        optimize(&mut module, "inline");
        assert_eq!(calls(&module) == 0, is_inlined, "`{callee}` into `{caller}`");
    }
}
