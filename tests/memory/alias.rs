use kernmill_engine::{Inst, Op};
use kernmill_systems::analysis::alias::Overlap::{self, May, Must, No, Partial};
use kernmill_systems::analysis::alias::{Aliases, Touch};
use kernmill_testkit::parse;

const PRELUDE: &str = r#"
    target triple = "amdgcn-amd-amdhsa"
    @g = global [8 x i32] zeroinitializer
    @h = global [8 x i32] zeroinitializer
    @byte = global i8 0
    @twin = alias [8 x i32], ptr @g
    declare void @unknown()
    declare void @keep(ptr)
    declare void @borrow(ptr captures(none))
    declare void @fill(ptr writeonly captures(none), ptr readonly captures(none)) memory(argmem: readwrite)
    declare void @hidden() memory(inaccessiblemem: readwrite)
    declare void @barrier() convergent
    declare noalias ptr @allocate()
    !0 = !{!"root"}
    !1 = !{!"char", !0, i64 0}
    !2 = !{!"int", !1, i64 0}
    !3 = !{!"float", !1, i64 0}
    !4 = !{!"pair", !2, i64 0, !2, i64 4}
    !5 = !{!"other root"}
    !6 = !{!"other int", !5, i64 0}
    !10 = !{!1, !1, i64 0}
    !11 = !{!2, !2, i64 0}
    !12 = !{!3, !3, i64 0}
    !13 = !{!4, !2, i64 0}
    !14 = !{!4, !2, i64 4}
    !15 = !{!6, !6, i64 0}
    !20 = distinct !{!20}
    !21 = distinct !{!21, !20}
    !22 = distinct !{!22, !20}
    !23 = !{!21}
    !24 = !{!21, !22}"#;

/// Lines of `body` are separated by semicolons.
fn source(body: &str) -> String {
    let parameters =
        "ptr %p, ptr %q, ptr noalias %own, ptr addrspace(1) %far, ptr addrspace(3) %near, i32 %i, i32 %j, i1 %c";
    let locals = "%a = alloca [8 x i32]\n %b = alloca [8 x i32]";
    format!("{PRELUDE}\ndefine void @f({parameters}) {{\nentry:\n{locals}\n{}\nret void\n}}", body.replace(';', "\n"))
}

/// Of the last two loads.
fn overlap(source: &str) -> Overlap {
    let module = parse(source);
    let (function, aliases) = (&module.functions[0], Aliases::new(&module.functions[0]));
    let loads = function.insts_where(|op| op == Op::Load).filter_map(|load| aliases.location_of(function, load));
    let mut loads = loads.collect::<Vec<_>>().into_iter();
    let (first, second) = loads.next_back().zip(loads.next_back()).expect("two loads");
    assert_eq!(aliases.overlap(function, &first, &second), aliases.overlap(function, &second, &first));
    aliases.overlap(function, &first, &second)
}

/// Each case gives what comes first, two addresses from which a word is loaded, and the answer.
fn check(cases: &[(&str, &str, &str, Overlap)]) {
    for (setup, first, second, expected) in cases {
        let body = format!("{setup}; load i32, ptr {first}; load i32, ptr {second}");
        assert_eq!(overlap(&source(&body)), *expected, "{body}");
    }
}

#[test]
fn objects() {
    check(&[
        ("", "%a", "%b", No),
        ("", "@g", "@h", No),
        ("", "@g", "@twin", May),
        ("", "@g", "%p", May),
        ("", "%p", "%q", May),
        ("", "%p", "%own", No),
        ("", "@g", "%own", No),
        ("call void @keep(ptr %a)", "%a", "%p", No),
        ("%x = call ptr @allocate()", "%x", "%p", No),
        ("", "addrspace(1) %far", "addrspace(3) %near", No),
        ("", "addrspace(1) %far", "%p", May),
        ("%x = addrspacecast ptr addrspace(3) %near to ptr", "addrspace(1) %far", "%x", No),
    ]);
    assert_eq!(overlap(&source("load i8, ptr @byte; load i32, ptr %p")), No);
    assert_eq!(overlap(&source("load i8, ptr @byte; load i8, ptr %p")), May);
}

#[test]
fn escapes() {
    check(&[
        ("%x = load ptr, ptr %p", "%a", "%x", No),
        ("call void @borrow(ptr %a); %x = load ptr, ptr %p", "%a", "%x", No),
        ("call void @keep(ptr %a); %x = load ptr, ptr %p", "%a", "%x", May),
        ("store ptr %own, ptr %q; %x = load ptr, ptr %p", "%own", "%x", May),
        ("%n = ptrtoint ptr %a to i64; %x = inttoptr i64 %n to ptr", "%a", "%x", May),
        (
            "%v = getelementptr i8, ptr %a, <2 x i32> zeroinitializer; %x = extractelement <2 x ptr> %v, i32 0",
            "%a",
            "%x",
            May,
        ),
        ("%x = select i1 %c, ptr %a, ptr %p", "%a", "%x", May),
        ("%x = select i1 %c, ptr %a, ptr %p", "%b", "%x", No),
        (
            "br label %l; l:; %x = phi ptr [ %own, %entry ], [ %y, %l ]; %y = getelementptr i8, ptr %x, i32 4;
          br i1 %c, label %l, label %e; e:",
            "%p",
            "%y",
            No,
        ),
    ]);
}

#[test]
fn offsets() {
    let word = |name: &str, index: &str| format!("%{name} = getelementptr i32, ptr %p, {index};");
    let beside_i = |index: &str| format!("%k = {index}; {} {}", word("x", "i32 %i"), word("y", "i32 %k"));
    let fields = |flags: &str| {
        format!(
            "%x = getelementptr {flags} [3 x i32], ptr %p, i32 %i, i32 0; %y = getelementptr {flags} [3 x i32], ptr %p, i32 %j, i32 1"
        )
    };
    check(&[
        ("", "%p", "%p", Must),
        (&word("x", "i32 1"), "%p", "%x", No),
        ("%x = getelementptr i8, ptr %p, i32 -3", "%p", "%x", Partial),
        ("%x = getelementptr i8, ptr @g, i32 8", "getelementptr ([8 x i32], ptr @g, i32 0, i32 2)", "%x", Must),
        (&word("x", "i32 %i"), "%p", "%x", May),
        (&format!("%k = sext i32 %i to i64; {} {}", word("x", "i32 %i"), word("y", "i64 %k")), "%x", "%y", Must),
        (&format!("%k = zext i32 %i to i64; {} {}", word("x", "i32 %i"), word("y", "i64 %k")), "%x", "%y", May),
        (&beside_i("add nsw i32 %i, 1"), "%x", "%y", No),
        (&beside_i("add i32 %i, 1"), "%x", "%y", May),
        (&format!("%k = and i32 %i, 7; {} {}", word("x", "i32 %k"), word("y", "i32 8")), "%x", "%y", No),
        (&format!("%k = and i32 %i, 7; {} {}", word("x", "i32 %k"), word("y", "i32 7")), "%x", "%y", May),
        (&fields("inbounds"), "%x", "%y", No),
        (&fields(""), "%x", "%y", May),
        ("ret void; dead:; %x = getelementptr i8, ptr %x, i32 4", "%p", "%x", May),
    ]);
}

#[test]
fn metadata() {
    check(&[
        ("", "%p, !tbaa !11", "%q, !tbaa !12", No),
        ("", "%p, !tbaa !11", "%p, !tbaa !12", Must),
        ("", "%p, !tbaa !11", "%q, !tbaa !10", May),
        ("", "%p, !tbaa !13", "%q, !tbaa !14", No),
        ("", "%p, !tbaa !11", "%q, !tbaa !14", May),
        ("", "%p, !tbaa !11", "%q, !tbaa !15", May),
        ("", "%p, !alias.scope !23", "%q, !noalias !24", No),
        ("", "%p, !alias.scope !24", "%q, !noalias !23", May),
    ]);
}

#[test]
fn effects() {
    let cases = [
        ("call void @unknown()", "%p", (true, true)),
        ("call void @unknown()", "%a", (false, false)),
        ("call void @unknown()", "%own", (false, false)),
        ("call void @barrier()", "%own", (true, true)),
        ("call void @keep(ptr %a); call void @unknown()", "%a", (true, true)),
        ("call void @hidden()", "%p", (false, false)),
        ("call void @fill(ptr %a, ptr %b)", "%a", (false, true)),
        ("call void @fill(ptr %a, ptr %b)", "%b", (true, false)),
        ("call void @fill(ptr %a, ptr %b)", "@g", (false, false)),
        ("call void @keep(ptr byval(i32) %a) memory(none)", "%a", (true, false)),
        ("fence seq_cst", "@g", (true, true)),
        ("store volatile i32 0, ptr @h", "@g", (true, true)),
        ("store volatile i32 0, ptr @h", "%a", (false, false)),
    ];
    for (actor, pointer, expected) in cases {
        let module = parse(&source(&format!("{actor}; load i32, ptr {pointer}")));
        let (function, aliases) = (&module.functions[0], Aliases::new(&module.functions[0]));
        let last: Vec<Inst> = function.all_insts().rev().take(3).collect();
        let location = aliases.location_of(function, last[1]).expect("a load");
        let touches = |touch| aliases.touches(function, last[2], &location, touch);
        assert_eq!((touches(Touch::Read), touches(Touch::Write)), expected, "{actor} on {pointer}");
    }
}

#[test]
fn shader_resources() {
    let overlap_of = |decorations: &str, first: &str, second: &str| {
        let source = format!(
            "OpCapability Shader; OpMemoryModel Logical GLSL450; OpEntryPoint GLCompute %main \"main\"
            OpDecorate %Data Block; OpDecorate %x DescriptorSet 0; OpDecorate %y DescriptorSet 0; OpDecorate %x Binding 0
            OpDecorate %many DescriptorSet 1; OpDecorate %many Binding 0; {decorations}
            %void = OpTypeVoid; %action = OpTypeFunction %void; %uint = OpTypeInt 32 0
            %zero = OpConstant %uint 0; %one = OpConstant %uint 1; %two = OpConstant %uint 2
            %Pair = OpTypeArray %uint %two; %Rest = OpTypeRuntimeArray %uint; %Data = OpTypeStruct %Pair %uint %Rest
            %Many = OpTypeArray %Data %two; %to_many = OpTypePointer StorageBuffer %Many
            %to_data = OpTypePointer StorageBuffer %Data; %to_word = OpTypePointer StorageBuffer %uint
            %x = OpVariable %to_data StorageBuffer; %y = OpVariable %to_data StorageBuffer
            %many = OpVariable %to_many StorageBuffer
            %main = OpFunction %void None %action; %start = OpLabel
            %count = OpAccessChain %to_word %x %one; %i = OpLoad %uint %count; %next = OpIAdd %uint %i %one
            %first = OpAccessChain %to_word {first}; %second = OpAccessChain %to_word {second}
            %a = OpLoad %uint %first; %b = OpLoad %uint %second; OpReturn; OpFunctionEnd"
        );
        overlap(&source.replace(';', "\n"))
    };
    let apart = "OpDecorate %y Binding 1";
    assert_eq!(overlap_of(apart, "%x %one", "%y %one"), No);
    assert_eq!(overlap_of("OpDecorate %y Binding 0", "%x %one", "%y %zero %zero"), May);
    assert_eq!(overlap_of(&format!("{apart}; OpDecorate %x Aliased"), "%x %one", "%y %one"), No);
    assert_eq!(
        overlap_of(&format!("{apart}; OpDecorate %x Aliased; OpDecorate %y Aliased"), "%x %one", "%y %one"),
        May
    );
    assert_eq!(overlap_of(apart, "%x %one", "%x %zero %i"), No);
    assert_eq!(overlap_of(apart, "%x %one", "%x %two %i"), No);
    assert_eq!(overlap_of(apart, "%x %two %next", "%x %two %i"), No);
    assert_eq!(overlap_of(apart, "%x %two %one", "%x %two %i"), May);
    assert_eq!(overlap_of(apart, "%many %zero %one", "%many %one %one"), May);
    assert_eq!(overlap_of(apart, "%many %i %one", "%many %i %one"), Must);
}
