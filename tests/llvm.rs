//! The reader and writer of LLVM IR.

use kernmill_engine::{
    Attributes, Block, Effects, Flags, Function, FunctionTraits, GlobalData, Id, Inst, InstData, Intrinsic, Linkage,
    Meaning, Module, Op, Place, Site, SpaceKind, Tuning, Type, TypeKind,
};
use kernmill_formats::{Position, ReadError};
use kernmill_scenes::{Call, Dialect, interpreter, random_program};
use kernmill_testkit::{TINY_PIECES, edit_pool, file_inputs, on_small_stack, optimize, parse, text};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

/// The files are written as the writer writes, so each is its own expected output.
fn samples() -> impl Iterator<Item = String> {
    file_inputs("tests/files/llvm").into_iter().map(|path| std::fs::read_to_string(path).unwrap())
}

fn sample(name: &str) -> Module {
    parse(&std::fs::read_to_string(format!("tests/files/llvm/{name}.ll")).unwrap())
}

fn try_read(source: impl AsRef<[u8]>, tuning: Tuning) -> Result<Module, ReadError> {
    kernmill_formats::read(Arc::new(source.as_ref().to_vec()), tuning)
}

fn rewritten(source: &str, tuning: Tuning) -> String {
    let module = try_read(source, tuning).unwrap_or_else(|error| panic!("{error}"));
    String::from_utf8(kernmill_formats::write(&module, tuning).unwrap().concat()).unwrap()
}

fn global<'a>(module: &'a Module, name: &str) -> &'a GlobalData {
    let pool = module.pool();
    pool.globals().values().iter().find(|global| pool.symbol(global.name) == name.as_bytes()).unwrap()
}

fn edit_global(module: &mut Module, name: &str, edit: impl FnOnce(&mut GlobalData)) {
    edit_pool(module, |pool| {
        let global = pool.globals().ids().find(|&global| pool.global_name(global) == name).unwrap();
        edit(&mut pool.globals_mut()[global]);
    });
}

fn insts(function: &Function) -> Vec<Inst> {
    function.all_insts().collect()
}

#[track_caller]
fn assert_has(output: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(output.contains(part), "`{part}` is missing from:\n{output}"));
}

#[test]
fn samples_are_written_as_they_were_read() {
    for sample in samples() {
        assert_eq!(rewritten(&sample, Tuning::default()), sample);
        assert_eq!(rewritten(&sample, TINY_PIECES), sample);
        optimize(&mut parse(&sample), "");
    }
}

#[test]
fn layout_of_the_text_does_not_matter() {
    let body = |text: &str| text.split_whitespace().collect::<String>();
    for sample in samples() {
        let windows = format!("\u{feff}{}", sample.replace('\n', "\r\n").replace("\n  ", "\n\t"));
        let commented = sample.replace("\n  ", " ; a \"quote } {\n /* a\n } ; */ ");
        for variant in [windows, commented, sample.replace('\n', " "), sample.replace(", ", ",\n")] {
            for tuning in [Tuning::default(), TINY_PIECES] {
                let output = rewritten(&variant, tuning).replace("\",\n", "\", ");
                assert_eq!(body(&output), body(&sample), "{variant}");
            }
        }
    }
}

#[test]
fn lines_need_not_be_items() {
    let source = "declare void @gone() module asm \"call kept\"
@a = global { i32, i32 } { i32 1,
  i32 2
} @b = global ptr
@a
define internal void @kept() { ; {
  store { i32 } { i32 1
}, ptr @a
  ret void } define void @last() {
  ret void
}
";
    for line_count in [1, 5, source.lines().count()] {
        let mut lines: Vec<_> = source.lines().take(line_count).collect();
        lines.extend((line_count < 6).then_some("define internal void @kept() {\n  ret void\n}\n"));
        for tuning in [Tuning::default(), TINY_PIECES] {
            let module = try_read(lines.join("\n"), tuning).unwrap_or_else(|error| panic!("{error}"));
            assert!(global(&module, "kept").is_pinned);
            assert_eq!(module.functions.len(), if line_count < 6 { 1 } else { 2 });
        }
    }
}

#[test]
fn long_lines_and_repeated_attributes_are_read() {
    let name = "n".repeat(1100);
    let call = "call void @h(ptr align 8 dereferenceable(8) %p, i32 range(i32 0, 4) %x)";
    let body =
        format!("  %{name} = add i32 %x, %y\n  %a = add i32 %{name}, %y\n  %b = add i32 %y, %{name}\n  {call}\n");
    let source = twice("declare void @h(ptr, i32)\n", &body)
        .replace("(ptr %p, ptr %q, i32 %x", "(ptr %p, ptr %q, i32 range(i32 0, 4) %x");
    assert_eq!(rewritten(&source, Tuning::default()), source);
    for function in &parse(&source).functions {
        assert!(matches!(function.meanings(Inst::new(2)).next(), Some(Meaning::Range { .. })));
    }
}

#[test]
fn unnamed_values_are_numbered_densely() {
    let source = "@a = global ptr blockaddress(@f, %20)
        define i32 @f(i32 %4, i32, i32 %x) { add i32 %4, %5 br label %8 br label %20 20: ret i32 %7 }";
    let output = rewritten(source, Tuning::default());
    assert_has(&output, &["blockaddress(@f, %5)", "%3 = add i32 %0, %1", "4:\n  br label %5", "ret i32 %3"]);
    assert_eq!(text(&parse(&output)), output);
}

#[test]
fn pieces_of_one_function_find_each_other() {
    let mut source = String::from("declare i32 @g(i32)\ndefine i32 @f(i32 %x) {\n  br label %b0\n");
    for n in 0..60 {
        // Results without names take numbers that a piece cannot know by itself.
        let (next, unnamed) = ((n + 1) % 60, n + 1);
        let entries = if n == 0 { "[ %x, %0 ], [ %60, %b59 ]".into() } else { format!("[ %{n}, %b{} ]", n - 1) };
        source += &format!("b{n}:\n  %\"v\\5F{n}\" = phi i32 {entries}\n  call i32 @g(i32 %v_{n})\n");
        source += &format!("  store i32 %{unnamed}, ptr null\n  br label %b{next}\n");
    }
    source += "}\n";
    assert_eq!(rewritten(&source, TINY_PIECES), rewritten(&source, Tuning::default()));
    for broken in
        [source.replace("%v_40)", "%v_99)"), source.replace("5F40", "5F2"), source.replace("i32 %41,", "i64 %2,")]
    {
        assert_eq!(try_read(&broken, TINY_PIECES).unwrap_err(), try_read(&broken, Tuning::default()).unwrap_err());
    }
}

/// Two functions of the same lines, so that those of the second have known shapes.
fn twice(declarations: &str, body: &str) -> String {
    let function = |name| format!("\ndefine i32 @{name}(ptr %p, ptr %q, i32 %x, i32 %y) {{\n{body}  ret i32 %x\n}}\n");
    format!("{declarations}{}{}", function("f"), function("g"))
}

#[test]
fn a_line_of_a_known_shape_gets_its_own_operands() {
    let declarations = "%pair = type { i32, i32 }\n%other = type { i64, i32 }\n";
    let body = "  store ptr %p, ptr %p, align 8
  store ptr %p, ptr %q, align 8
  store ptr %q, ptr %p, align 8
  %a = getelementptr %pair, ptr %p, i32 0, i32 1
  %b = getelementptr %other, ptr %q, i32 0, i32 1
  %pair = sub i32 %x, %y
  %\"a b\" = sub i32 %pair, %x
  %a_name_longer_than_a_window = sub i32 %y, %\"a b\"
  %a_name_longer_than_a_window2 = sub i32 %a_name_longer_than_a_window, %y
  call void asm \"mov %x\", \"r\"(i32 %x)
  call void asm \"mov %y\", \"r\"(i32 %x)
  call void asm \"mov %x\", \"r\"(i32 %y)
";
    let source = twice(declarations, body);
    assert_eq!(rewritten(&source, Tuning::default()), source);
}

#[test]
fn a_line_of_a_known_shape_may_go_on_in_the_next() {
    let body =
        "  %a = load i32, ptr %p\n  %b = load i32, ptr %q\n    , align 1\n  call void @h()\n  call void @h()\n  cold\n";
    let output = rewritten(&twice("declare void @h()\n", body), Tuning::default());
    assert_has(&output, &["%a = load i32, ptr %p, align 4\n", "%b = load i32, ptr %q, align 1\n", "@h() cold\n"]);
}

#[test]
fn a_line_of_a_known_shape_is_checked_and_noted() {
    let source = twice("declare void @llvm.va_start.p0(ptr)\n", "  call void @llvm.va_start.p0(ptr %p)\n");
    assert!(global(&parse(&source), "g").traits.contains(FunctionTraits::NEEDS_OWN_FRAME));
    let error = try_read(twice("", "  %a = add i32 %x, %y\n  %b = add i32 %a, %p\n"), Tuning::default()).unwrap_err();
    assert!(matches!(error.position, Position::Text { line: 4, column: 20, .. }), "{error}");
}

#[test]
fn a_type_that_was_named_in_memory_is_spelled_once() {
    let written = |depth: usize| {
        let mut module = parse("define void @f() {\n  ret void\n}\n");
        let function = &mut module.functions[0];
        let (last, mut ty) = (function.terminator(Block::ENTRY), Type::I32);
        for level in 0..depth {
            let name = function.pool.intern_symbol(format!("level{level}").as_bytes());
            ty = function.pool.intern_named_type(name, TypeKind::Struct { fields: [ty].into(), packed: false });
            let zero = function.pool.zero(ty);
            function.insert(Place::Before(last), InstData::new(Op::Freeze, ty), &[zero.into()]);
        }
        module.merge_pools(Tuning::default());
        text(&module)
    };
    assert_has(&text(&parse(&written(2))), &["%level1 = type { %level0 }\n", "freeze %level1 zeroinitializer"]);
    assert!(written(400).len() < written(100).len() * 5);
}

#[test]
fn a_broken_location_does_not_spoil_its_copies() {
    for stray in ["\"", "]", "(", " define"] {
        let mut module = parse(&format!(
            "define internal i32 @g(i32 %x) alwaysinline !dbg !2 {{\n  %y = mul i32 %x, %x, !dbg !0\n  ret i32 %y\n}}
define i32 @f(i32 %x) !dbg !3 {{\n  %y = call i32 @g(i32 %x), !dbg !1\n  ret i32 %y\n}}
!0 = !DILocation(line: 1, column: 2{stray}, scope: !2)
!1 = !DILocation(line: 5, scope: !3)
!2 = distinct !DISubprogram(line: 1)
!3 = distinct !DISubprogram(line: 5)
"
        ));
        optimize(&mut module, "inline");
        assert_has(&text(&parse(&text(&module))), &["!DILocation(line: 1, ", "inlinedAt"]);
    }
}

#[test]
fn programs_made_in_memory_survive_writing_and_reading() {
    for seed in 0..12 {
        let made = random_program(seed, Dialect::Llvm);
        let written = text(&made);
        let read = try_read(&written, TINY_PIECES).unwrap_or_else(|error| panic!("{error}"));
        let (before, after) = (interpreter::run(&made, &Call::kernel(0)), interpreter::run(&read, &Call::kernel(0)));
        assert_eq!(after.difference(&before), None, "seed {seed}");
        assert_eq!(text(&read), rewritten(&written, TINY_PIECES));
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    // The bar marks the place.
    let in_body = [
        ("|lod i32, ptr %p", "expected an instruction, found `lod`"),
        ("%a = add i32|\u{a0}1, 1", "found U+00A0"),
        ("%a = add i32 |%b, 1", "`%b` is not defined"),
        ("%a = add i64 |%x, 1", "`%x` has type `i64` here, but is defined with type `i32`"),
        ("|%x = add i32 1, 1", "already defined"),
        ("%3 = add i32 1, 1 |%2 = add i32 1, 1", "must be 4 or more"),
        ("|%a = store i32 0, ptr %p", "no result"),
        ("store i32 0, ptr %p, align |3", "power of two"),
        ("store float |0x3FB999999999999A, ptr %p", "does not fit"),
        ("store half |1.0e5, ptr %p", "does not fit"),
        ("store float |1.0e-50, ptr %p", "does not fit"),
        ("store float |f0x3F80, ptr %p", "does not fit"),
        ("store float |+snan(0x0), ptr %p", "does not fit"),
        ("store [2 x i8] |[i8 1], ptr %p", "does not fit"),
        ("store i32 0, ptr |@nowhere", "`@nowhere` is not defined"),
        ("store i32 0, ptr %p, !tbaa |!7", "`!7` is not defined"),
        ("%a = alloca |%missing", "the type `%missing` is not defined"),
        ("%a = add |i0 1, 1", "1 to 8388608 bits"),
        ("%a = add i100000 |-1, 1", "more than 65536 bits"),
        ("%a = icmp |less i32 1, 1", "expected a predicate"),
        ("%a = extractvalue { i8 } undef, |1", "no such part"),
        ("call void (i64) |%p(i32 %x)", "do not fit"),
        ("store ptr blockaddress(@f, |%none), ptr %p", "no such block"),
        ("|%a = add i32 1, 1\nnext:", "without a terminator"),
        ("br label %next\nnext:\n|%a = phi i32 [ 0, %next ]", "not the predecessors"),
    ];
    let at_top = [
        ("|hello", "expected LLVM IR"),
        ("define void @f(i32 addrspace(1) |%p) { ret void }", "expected `*`"),
        ("define void @f() |{ ret void", "never closed"),
        ("declare void @f(ptr captures(none|])", "does not match"),
        ("@a = global [1 x i8] c|\"a", "never ends"),
        ("@a = global i8 0\n|@a = global i8 0", "defined twice"),
        ("@a = global i8 0\n|defin void @f() { ret void }", "found `defin`"),
        ("source_filename = \"a\"\n|defin void @f() { ret void }", "found `defin`"),
        ("@a = addrspace(1) global ptr |@a", "another type"),
        ("%a = type { %b }\n%b = type { |%a }", "contains itself"),
        ("!0 = !{}\n!0 = |!{}", "defined twice"),
        ("target datalayout = |\"p:0:0\"", "not valid in a data layout"),
    ];
    let wrap = |body| format!("define void @f(ptr %p, i32 %x) {{\n{body}\nret void\n}}");
    let cases =
        in_body.map(|(body, cause)| (wrap(body), cause)).into_iter().chain(at_top.map(|it| (it.0.into(), it.1)));
    for (marked, cause) in cases {
        let before: Vec<&str> = marked.split('|').next().unwrap().split('\n').collect();
        let error = try_read(marked.replace('|', ""), Tuning::default()).expect_err(&marked);
        let Position::Text { line, column, .. } = error.position else { panic!("{error}") };
        assert_eq!((line, column), (before.len(), before[before.len() - 1].len() + 1), "{error}");
        assert!(error.message.contains(cause), "{error}");
    }
    let wide: Vec<u8> = "\u{feff}@a = global i8 0".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(try_read(wide, Tuning::default()).unwrap_err().message.contains("UTF-16"));
    let old_mac = try_read("; a comment\r@a = global i8 0\r", Tuning::default());
    assert!(old_mac.unwrap_err().message.contains("carriage return"));
}

#[test]
fn only_unwinding_may_reach_a_pad() {
    for way in ["br label %pad", "invoke void @f() to label %pad unwind label %pad"] {
        let source = format!(
            "define void @f() personality ptr @f {{\n{way}\npad:\n%e = landingpad i8 cleanup\nresume i8 %e\n}}"
        );
        let error = kernmill::optimize_llvm(&source).unwrap_err().to_string();
        assert!(error.starts_with("4:") && error.contains("only unwinding may reach a pad"), "{error}");
    }
}

#[test]
fn faults_are_located_and_functions_listed() {
    let module = sample("control");
    let function = module.function_named("loops").unwrap();
    let line_of = |site| match kernmill_formats::llvm::locate(&module, function, site) {
        Position::Text { line, .. } => line,
        other => panic!("{other:?}"),
    };
    let switch = function.terminator(Block::new(2));
    assert_eq!([Site::Function, Site::Block(Block::new(1)), Site::Inst(switch)].map(line_of), [3, 6, 12]);
    let listing = kernmill_formats::list(&module, function);
    assert_eq!(listing.block_names.values(), ["2", "3", "5", "done", "never"]);
    assert_has(&listing.lines[switch].text, &["switch i32 %6, label %done [ i32 -1, label %3 i32 7, label %3 ]"]);
}

#[test]
fn damaged_samples_give_an_error_or_a_module() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for sample in samples().map(String::into_bytes) {
        for round in 0..120 {
            let (at, from) = (random.usize(..sample.len()), random.usize(..sample.len()));
            let mut piece = |start: usize| start..sample.len().min(start + random.usize(..12));
            let mut damaged = sample.clone();
            damaged.splice(piece(at), sample[piece(from)].iter().copied());
            let tuning = if round % 2 == 0 { Tuning::default() } else { Tuning { parallel: false, ..TINY_PIECES } };
            match try_read(damaged, tuning) {
                Ok(module) => _ = kernmill_formats::write(&module, tuning),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 400);
}

#[test]
fn nesting_needs_no_stack() {
    const DEPTH: usize = 6000;
    let nest = |open: &str, core: &str, close: &str| format!("{}{core}{}", open.repeat(DEPTH), close.repeat(DEPTH));
    let chain = |link: fn(usize, usize) -> String| (0..DEPTH).map(|n| link(n, n + 1)).collect::<String>();
    let source = [
        chain(|n, next| format!("%t{n} = type {{ %t{next} }}\n")),
        format!("%t{DEPTH} = type {{ i8 }}\n\ndefine void @f(ptr %p) {{\n"),
        format!("  %v = load {}, ptr %p, align 1, !tbaa !{}\n", nest("[1 x { ", "i8", " }]"), DEPTH + 1),
        format!(
            "  store %t0 {}{{ i8 1 }}{}, ptr %p, align 1\n",
            chain(|_, next| format!("{{ %t{next} ")),
            " }".repeat(DEPTH)
        ),
        format!("  store {}, ptr %p, align 8\n", nest("ptr getelementptr (i8, ", "ptr @f", ", i64 1)")),
        format!("  store {}, ptr %p, align 8\n", nest("i64 add (", "i64 0", ", i64 1)")),
        format!("  ret void, !deep {}\n}}\n\n", nest("!{", "", "}")),
        chain(|n, next| format!("!{n} = !{{!\"t\", !{next}, i64 0}}\n")),
        format!("!{DEPTH} = !{{!\"root\"}}\n!{} = !{{!0, !0, i64 0}}\n", DEPTH + 1),
    ]
    .concat();
    let serial = Tuning { parallel: false, ..Tuning::default() };
    assert!(on_small_stack(|| rewritten(&source, serial)) == source);
    let optimized = on_small_stack(|| {
        let mut module = kernmill::Module::parse_with(source, kernmill::Threading::Caller).unwrap();
        kernmill::Optimizer::new().run(&mut module).unwrap();
        module.to_text().unwrap()
    });
    assert_has(&optimized, &["i64 add (i64 add (", "!deep !{!{"]);
}

#[test]
fn calls_have_what_their_callees_declare() {
    let module = parse(
        r#"declare void @reads(ptr nocapture) readonly argmemonly nounwind willreturn
        declare void @lanes() convergent
        declare float @llvm.sqrt.f32(float)
        define void @f(ptr %p) {
          call void @reads(ptr align 8 %p)
          call void @reads(ptr align 8 %p)
          call void @reads(ptr %p) [ "unknown"() ]
          call void @reads()
          call void @lanes() memory(read, argmem: none) nounwind
          call float @llvm.sqrt.f32(float 2.0)
          call void asm sideeffect "", ""() readnone
          call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 true)
          call void @llvm.memset.inline.p0.i64(ptr %p, i8 0, i64 4, i1 false)
          ret void
        }"#,
    );
    let function = &module.functions[0];
    let [first, twin, bundled, mistyped, lanes, root, assembly, set, inline_set, _] = insts(function)[..] else {
        panic!()
    };
    assert_eq!(function.effects(first), Effects::READS_ARGUMENTS | Effects::MAY_TRAP);
    assert_eq!(function.payload(first), function.payload(twin));
    let facts = function.payload_data(first).arguments[0];
    assert!(facts.attributes.contains(Attributes::NO_CAPTURE) && facts.alignment.is_some_and(|it| it.get() == 8));
    assert!(function.effects(bundled).contains(Effects::MEMORY));
    assert_eq!(function.effects(mistyped), Effects::UNKNOWN);
    let others = Effects::READS - Effects::READS_ARGUMENTS;
    assert_eq!(function.effects(lanes), others | Effects::LANE_DEPENDENT | Effects::MAY_TRAP | Effects::MAY_NOT_RETURN);
    assert_eq!(function.effects(root), Effects::empty());
    assert!(function.effects(assembly).contains(Effects::ORDERED));
    assert_eq!((function.op(set), function.operand_count(set)), (Op::Intrinsic(Intrinsic::MemSet), 3));
    assert!(function.flags(set).contains(Flags::VOLATILE));
    assert_eq!(function.op(inline_set), Op::Call);
}

#[test]
fn range_attributes_become_notes() {
    let source = "declare range(i8 0, 4) i8 @g()

define void @f(i8 range(i8 1, -3) %x, <2 x i8> range(i8 1, 2) %lanes) {
  %1 = call i8 @g()
  %2 = call range(i8 2, 3) i8 @g()
  %3 = call i16 @g(i16 range(i16 0, 1) 0)
  ret void
}
";
    let module = parse(source);
    let (function, bound) = (&module.functions[0], |constant| module.pool().as_u64(constant).unwrap());
    let range_of = |index| match function.meanings(Inst::new(index)).next()? {
        Meaning::Range { low, high } => Some(bound(low)..bound(high)),
        other => panic!("{other:?}"),
    };
    assert_eq!([0, 1, 2, 3, 4].map(range_of), [Some(1..253), None, Some(0..4), Some(2..3), None]);
    assert_eq!(text(&module), source);
}

#[test]
fn a_personality_that_a_pass_gave_is_written() {
    let mut module = parse(
        "declare i32 @p(...)
        define void @g() personality ptr @p { ret void }
        define void @f() cold !note !{} { ret void }",
    );
    let personality = global(&module, "g").personality;
    edit_global(&mut module, "f", |global| global.personality = personality);
    assert_has(&text(&module), &["@g() personality ptr @p {", "@f() cold personality ptr @p !note !{} {"]);
}

#[test]
fn equal_alias_nodes_are_one() {
    let module = parse(
        r#"define void @f(ptr %p) {
          load i32, ptr %p, !tbaa !3, !alias.scope !8
          load i32, ptr %p, !tbaa !4, !noalias !9
          load i32, ptr %p, !tbaa !0, !range !{i64 0, i64 1}
          ret void
        }
        !0 = !{!"root"} !1 = !{!"int", !0} !2 = !{!"int", !0, i64 0} !3 = !{!1, !1, i64 0} !4 = !{!2, !2, i64 0}
        !5 = !{!"domain"} !6 = !{!"a", !5} !7 = !{!"a", !5} !8 = !{!6} !9 = !{!7}"#,
    );
    let (function, facts) = (&module.functions[0], module.pool().alias_facts());
    let meanings: Vec<Meaning> = function.all_insts().flat_map(|inst| function.meanings(inst)).collect();
    use Meaning::*;
    let [Access(first), InScopes(inside), Access(second), OutsideScopes(outside), Hint, PoisonUnless] = meanings[..]
    else {
        panic!("{meanings:?}")
    };
    assert_eq!(facts.tags[first], facts.tags[second]);
    assert_eq!(facts.scope_lists[inside], facts.scope_lists[outside]);
}

#[test]
fn globals_and_the_target_are_described() {
    let module = sample("globals");
    for (name, is_pinned) in [("used", true), ("in_metadata", true), ("from_assembly", true), ("resolver", false)] {
        assert_eq!(global(&module, name).is_pinned, is_pinned, "{name}");
    }
    assert_eq!(global(&module, "group").linkage, Linkage::Equivalent { discardable: true });
    assert_eq!(global(&module, "elsewhere").initializer, None);
    let kept: Vec<_> =
        global(&module, "resolver").keeps_alive.iter().map(|&it| module.pool().global_name(it)).collect();
    assert_eq!(kept, ["used", "group"]);

    let module = parse(
        r#"target triple = "amdgcn-amd-amdhsa"
        define amdgpu_kernel void @k(ptr addrspace(3) %p) { load i64, ptr addrspace(3) %p ret void }
        !llvm.module.flags = !{!0} !0 = !{i32 1, !"SemanticInterposition", i32 1}"#,
    );
    let (function, target) = (&module.functions[0], module.pool().target());
    let space = module.pool().address_space(function.ty(Inst::new(0))).unwrap();
    assert_eq!((target.space_kind(space), target.layout.pointer(space).bits), (SpaceKind::Workgroup, 32));
    assert_eq!(function.flags(insts(function)[0]).alignment(), Some(8));
    assert!(function.traits().contains(FunctionTraits::ENTRY_POINT));
    assert!(!global(&module, "k").linkage.is_definitive());
}

#[test]
fn removed_globals_leave_no_trace() {
    let mut module = parse(
        "@0 = private global i8 0 @1 = private global i8 1 @2 = global ptr @1
        define ptr @f() { #dbg_value(ptr @0, !0, !DIExpression(), !0) ret ptr @2 } !0 = !{}",
    );
    edit_global(&mut module, "0", |global| global.is_removed = true);
    assert_has(&text(&module), &["@0 = private global i8 1\n@1 = global ptr @0", "(ptr poison", "ret ptr @1"]);
}

#[test]
fn promoted_variables_keep_their_records() {
    let mut module = sample("debug_calls");
    optimize(&mut module, "mem2reg");
    assert_has(&text(&module), &["@llvm.dbg.value(metadata i32 %x, metadata !4,", "declare void @llvm.dbg.value("]);
    let mut module = sample("debug");
    optimize(&mut module, "sroa");
    assert_has(&text(&module), &["#dbg_value(i32 %second, !12, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !15)"]);
}

#[test]
fn inlined_code_gets_locations_of_its_own() {
    let mut module = sample("debug");
    optimize(&mut module, "inline");
    let output = text(&module);
    let caller = &output[output.find("define i32 @caller").unwrap()..output.find("!llvm.dbg.cu").unwrap()];
    assert!(!caller.contains("!llvm.loop !9") && !caller.contains("!DIAssignID") && !caller.contains("#dbg_assign"));
    assert_eq!(output.matches("distinct !DILocation(line: 9, scope: !11)").count(), 2);
    assert_eq!(output.matches("distinct !DILocation(line: 4, scope: !4, inlinedAt: ").count(), 2);
}

fn stripped(name: &str) -> String {
    let mut module = sample(name);
    module.shared.output.strips_debug = true;
    text(&module)
}

#[test]
fn stripping_leaves_no_debug_information() {
    for output in ["debug", "debug_calls"].map(stripped) {
        assert!(!output.contains("dbg") && !output.contains("!DI"), "{output}");
        assert_has(&text(&parse(&output)), &["Debug Info Version"]);
    }
    assert_has(&stripped("debug"), &["!llvm.loop", "llvm.loop.mustprogress"]);
}

#[test]
#[ignore = "needs LLVM's opt"]
fn llvm_accepts_what_is_written() {
    let optimized = samples().map(|sample| {
        let mut module = parse(&sample);
        optimize(&mut module, "O");
        text(&module)
    });
    let made = (0..10).map(|seed| text(&random_program(seed, Dialect::Llvm)));
    for output in samples().chain(optimized).chain(made).chain(["debug", "debug_calls"].map(stripped)) {
        let mut command = Command::new("opt");
        command.args(["-passes=verify", "-disable-output"]).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("opt is on the path");
        child.stdin.take().unwrap().write_all(output.as_bytes()).unwrap();
        // Faults in debug information are only warnings.
        let verdict = child.wait_with_output().unwrap();
        let complaints = String::from_utf8_lossy(&verdict.stderr);
        assert!(verdict.status.success() && complaints.is_empty(), "{complaints}\n{output}");
    }
}

/// The effects of one call of an intrinsic that is declared with these attributes.
fn intrinsic_effects(result: &str, name: &str, arguments: &[&str], declared: &str) -> Effects {
    let types: Vec<&str> = arguments.iter().map(|argument| argument.rsplit_once(' ').unwrap().0).collect();
    let module = parse(&format!(
        "declare {result} @llvm.{name}({}) {declared}
        define void @f(ptr %p) {{ call {result} @llvm.{name}({}) ret void }}",
        types.join(", "),
        arguments.join(", ")
    ));
    module.functions[0].effects(insts(&module.functions[0])[0])
}

#[test]
fn an_intrinsic_has_the_attributes_of_its_name() {
    const PURE: &str = "nounwind willreturn speculatable memory(none)";
    let effects = |name| intrinsic_effects("i32", name, &["i32 0"], PURE);
    for name in ["amdgcn.readfirstlane.i32", "nvvm.vote.ballot", "dx.wave.reduce.sum.i32", "spv.ddx", "not.yet.made"] {
        assert!(effects(name).contains(Effects::LANE_DEPENDENT), "{name}");
    }
    for name in ["x86.rdpmc", "nvvm.read.ptx.sreg.clock", "not.yet.made"] {
        assert!(effects(name).is_observable() && !effects(name).contains(Effects::MAY_UNWIND), "{name}");
    }
    assert_eq!(effects("x86.sse42.crc32.32.32"), Effects::empty());
    assert!(intrinsic_effects("void", "x86.sse2.mfence", &[], PURE).is_observable());
    assert_eq!(intrinsic_effects("i32", "nvvm.read.ptx.sreg.tid.x", &[], ""), Effects::empty());
    let token = intrinsic_effects("token", "experimental.convergence.anchor", &[], PURE);
    assert!(token.contains(Effects::PINNED | Effects::LANE_DEPENDENT));
}

#[test]
fn every_volatile_argument_counts() {
    let cases: [(&str, &str, &[&str], [&str; 2]); 5] = [
        ("void", "memset.inline.p0.i64", &["ptr %p", "i8 0", "i64 4", "?"], ["i1 false", "i1 true"]),
        ("void", "memcpy.p0i8.p0i8.i64", &["ptr %p", "ptr %p", "i64 4", "i32 1", "?"], ["i1 false", "i1 true"]),
        ("i32", "amdgcn.ds.append.p0", &["ptr %p", "?"], ["i1 false", "i1 true"]),
        ("<1 x i8>", "matrix.column.major.load.v1i8.i64", &["ptr %p", "i64 1", "?", "i32 1"], ["i1 false", "i1 true"]),
        ("i32", "amdgcn.raw.ptr.buffer.load.i32", &["ptr %p", "i32 0", "i32 0", "?"], ["i32 1", "i32 -2147483648"]),
    ];
    for (result, name, arguments, flags) in cases {
        let is_ordered = flags.map(|flag| {
            let arguments: Vec<&str> = arguments.iter().map(|&it| if it == "?" { flag } else { it }).collect();
            intrinsic_effects(result, name, &arguments, "").contains(Effects::ORDERED)
        });
        assert_eq!(is_ordered, [false, true], "{name}");
    }
}

#[test]
fn attributes_and_triples_become_properties() {
    let module = parse(r#"declare void @f() sanitize_memory presplitcoroutine "no-jump-tables"="true""#);
    let wanted = FunctionTraits::SANITIZED | FunctionTraits::COROUTINE | FunctionTraits::NO_JUMP_TABLES;
    assert!(global(&module, "f").traits.contains(wanted));
    let target = |triple: &str| parse(&format!("target triple = \"{triple}\"")).pool().target().clone();
    for triple in ["amdgcn--", "r600--", "nvptx64-nvidia-cuda", "spirv1.6--vulkan", "dxilv1.3-pc", "air64_v27-apple"] {
        assert!(target(triple).has_lanes, "{triple}");
    }
    assert!(!target("x86_64-pc-linux").has_lanes);
    assert_eq!(target("amdgpu9.42-amd-amdhsa"), target("amdgcn-amd-amdhsa"));
}

#[test]
fn float_literals_of_every_release_are_read() {
    let cases = [
        ("float", "f0x3FB8AA3B", "0x3FF7154760000000"),
        ("float", "1.000000e-01", "0x3FB99999A0000000"),
        ("float", "-0x1.8p1", "-3.000000e+00"),
        ("float", "1.401300e-45", "0x36A0000000000000"),
        ("float", "+snan(0x1)", "0x7FF0000020000000"),
        ("double", "-inf", "0xFFF0000000000000"),
        ("double", "+nan(0xA)", "0x7FF800000000000A"),
        ("half", "-qnan", "0xHFE00"),
        ("half", "2049.0", "0xH6800"),
        ("half", "2049.00000000000000000001", "0xH6801"),
        ("half", "2047.5", "0xH6800"),
        ("bfloat", "1.000000e-01", "0xR3DCD"),
        ("x86_fp80", "1.000000e-01", "0xK3FFBCCCCCCCCCCCCCCCD"),
        ("x86_fp80", "+inf", "0xK7FFF8000000000000000"),
        ("fp128", "1.000000e-01", "0xL999999999999999A3FFB999999999999"),
        ("ppc_fp128", "-2.0", "0xMC0000000000000000000000000000000"),
    ];
    for (ty, literal, written) in cases {
        let source =
            |literal| format!("define void @f(ptr %p) {{\n  call void %p({ty} noundef {literal})\n  ret void\n}}\n");
        assert_eq!(rewritten(&source(literal), Tuning::default()), source(written));
    }
}

#[test]
fn typed_pointers_are_read_as_opaque_ones() {
    let mut module = parse(
        r#"%node = type { %node*, void (%node addrspace(1)*)* }
        define i8* @"f"(i8* addrspace(1)* %".1") {
          %slot = alloca i64
          %bytes = bitcast i64* %slot to i8*
          call void @"llvm.memset.p0i8.i64"(i8* %bytes, i8 0, i64 8, i1 0)
          %index = load i64, i64* %slot
          %at = getelementptr i8*, i8* addrspace(1)* %".1", i64 %index
          %found = load i8*, i8* addrspace(1)* %at
          ret i8* %found
        }"#,
    );
    optimize(&mut module, "O");
    assert_has(&text(&parse(&text(&module))), &["%found = load ptr, ptr addrspace(1) %\".1\""]);
}

#[test]
fn rare_but_valid_text_is_read() {
    let source = r#"@0 = private global i8 0 @"" = global i8 1 align 4
        define ptr @""(i8 %"") { "": %"" = load i8, ptr @1 store i8 %2, ptr @2 ret ptr @1 }"#;
    let mut module = parse(source);
    assert_has(&text(&module), &["global i8 1 align 4", "%2 = load i8, ptr @1", "store i8 %2, ptr @2"]);
    edit_global(&mut module, "0", |global| global.is_removed = true);
    assert_has(&text(&parse(&text(&module))), &["%2 = load i8, ptr @0", "store i8 %2, ptr @1"]);
    assert_eq!(text(&parse("; nothing\n/* else */")), "; This module is empty.\n");
}

#[test]
fn a_removed_value_is_never_written() {
    let mut module = parse("define i32 @f(i32) {\n  %2 = add i32 %0, 1\n  ret i32 %2\n}");
    let sum = insts(&module.functions[0])[0];
    module.functions[0].remove(sum);
    let mut written = 0;
    let mut count = |piece: std::borrow::Cow<'_, [u8]>| {
        written += piece.len();
        Ok(())
    };
    let message = kernmill_formats::stream(&module, Tuning::default(), &mut count).unwrap_err().to_string();
    assert!(written == 0 && message.contains("`f`") && message.contains("--verify-each"), "{message}");
}
