//! The SPIR-V reader and writer: what they keep, what they tell passes, what they legalize and what they refuse.

mod interface;
mod non_uniform;

use kernmill_engine::spirv::Decoration;
use kernmill_engine::{
    Attributes, BinaryOp, Block, CastOp, Const, ConstKind, Effects, Flags, FloatPredicate, Function, GlobalData, Inst,
    InstData, Int, IntPredicate, Intrinsic, Meaning, Module, Op, OutputPlan, Place, Pool, Tuning, Type, TypeKind,
    Value, ids,
};
use kernmill_formats::{Position, ReadError};
use kernmill_scenes::{Dialect, SCENES};
use kernmill_testkit::{
    TINY_PIECES, assemble, edit_pool, file_inputs, on_small_stack, optimize, parse, read, text, write,
};
use std::collections::HashMap;
use std::sync::Arc;

const FOLDER: &str = "tests/files/spirv";

fn source(name: &str) -> String {
    std::fs::read_to_string(format!("{FOLDER}/{name}.spvasm")).unwrap()
}

fn samples() -> impl Iterator<Item = (String, Vec<u8>)> {
    let load =
        |path: std::path::PathBuf| (path.display().to_string(), assemble(&std::fs::read_to_string(path).unwrap()));
    file_inputs(FOLDER).into_iter().map(load)
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The instructions that have the opcode, each without its first word.
fn all(binary: &[u8], opcode: &str) -> Vec<Vec<u32>> {
    let (words, opcode) = (words(binary), words(&assemble(opcode))[5] & 0xffff);
    let starts =
        std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize).filter(|&at| at < words.len()));
    let wanted = starts.filter(|&at| words[at] & 0xffff == opcode);
    wanted.map(|at| words[at + 1..at + (words[at] >> 16) as usize].to_vec()).collect()
}

fn count(binary: &[u8], opcode: &str) -> usize {
    all(binary, opcode).len()
}

/// The debug instructions with that number, each from its result on.
fn debug_instructions(binary: &[u8], number: u32) -> Vec<Vec<u32>> {
    all(binary, "OpExtInst").into_iter().filter(|words| words[3] == number).map(|words| words[1..].to_vec()).collect()
}

fn try_read(bytes: Vec<u8>, tuning: Tuning) -> Result<Module, ReadError> {
    kernmill_formats::read(Arc::new(bytes), tuning)
}

/// The first instruction whose listing contains the text.
fn find<'m>(module: &'m Module, wanted: &str) -> (&'m Function, Inst) {
    let within = |function: &'m Function| {
        let lines = kernmill_formats::list(module, function).lines;
        Some((function, lines.ids().find(|&inst| lines[inst].text.contains(wanted))?))
    };
    module.functions.iter().find_map(within).unwrap_or_else(|| panic!("no `{wanted}` in\n{}", text(module)))
}

fn global<'m>(module: &'m Module, name: &str) -> &'m GlobalData {
    let pool = module.pool();
    pool.global(pool.globals().ids().find(|&global| pool.global_name(global) == name).unwrap())
}

/// The module as after passes that changed nothing that matters.
fn touched(mut module: Module) -> Module {
    module.functions.iter_mut().for_each(Function::compact);
    module
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in\n{text}")).1);
}

// What is kept

#[test]
fn with_no_pass_only_ids_change() {
    for (name, input) in samples() {
        let (before, after) = (words(&input), words(&write(&read(input))));
        assert_eq!(before.len(), after.len(), "{name}");
        let (mut renamed, mut origins) = (HashMap::new(), HashMap::new());
        for (at, (old, new)) in before.iter().zip(&after).enumerate().filter(|(_, (old, new))| old != new) {
            let is_id = at > 4 && *old < before[3] && *new < before[3];
            let is_one_to_one = *renamed.entry(old).or_insert(new) == new && *origins.entry(new).or_insert(old) == old;
            assert!(is_id && is_one_to_one, "{name}: word {at} went from {old} to {new}");
        }
    }
}

#[test]
fn the_byte_order_stays() {
    let swapped = |bytes: &[u8]| bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect::<Vec<u8>>();
    for (name, input) in samples() {
        assert_eq!(write(&read(swapped(&input))), swapped(&write(&read(input))), "{name}");
    }
}

#[test]
fn the_input_need_not_be_aligned() {
    struct Shifted(Vec<u8>, usize);
    impl std::ops::Deref for Shifted {
        type Target = [u8];
        fn deref(&self) -> &[u8] {
            &self.0[self.1..]
        }
    }
    let (_, input) = samples().next().unwrap();
    for shift in 0..4 {
        let source = Arc::new(Shifted([&vec![0; shift][..], &input].concat(), shift));
        assert_eq!(write(&kernmill_formats::read(source, Tuning::default()).unwrap()), write(&read(input.clone())));
    }
}

#[test]
fn pieces_do_not_change_the_bytes() {
    let scenes =
        SCENES.iter().filter_map(|scene| Some((scene.name.into(), write(&scene.build(600, 1, Dialect::Spirv).ok()?))));
    for (name, input) in samples().chain(scenes) {
        let (whole, cut) = (read(input.clone()), try_read(input, TINY_PIECES).unwrap());
        for (whole, cut) in [(whole.clone(), cut.clone()), (touched(whole), touched(cut))] {
            assert!(write(&whole) == kernmill_formats::write(&cut, TINY_PIECES).unwrap().concat(), "{name}");
        }
    }
}

#[test]
fn an_edited_function_keeps_its_names_and_decorations() {
    let module = parse(&source("decorations"));
    let listed = |module: &Module| text(module).replace(char::is_numeric, "");
    assert_in_order(
        &text(&module),
        &["start:", "%product = OpFMul", "[NoContraction] [RelaxedPrecision]", "[NoSignedWrap]"],
    );
    assert_eq!(listed(&touched(module.clone())), listed(&module));
}

#[test]
fn an_opcode_that_is_newer_than_the_grammar_is_pure() {
    let mut input = words(&assemble(&source("memory")));
    let dot = input.iter().position(|&word| word == 5 << 16 | 148).unwrap();
    input[dot] = 5 << 16 | 6916;
    let module = read(bytes(&input));
    let (function, inst) = find(&module, "OpFDot2MixAcc32VALVE");
    assert_eq!(function.effects(inst), Effects::empty());
    assert!(words(&write(&module)).contains(&input[dot]));
}

#[test]
fn deep_types_and_constants_need_no_stack() {
    const DEPTH: usize = 8000;
    let mut nest = String::from("%t0 = OpTypeInt 32 0\n%c0 = OpConstant %t0 1\n");
    for level in 1..=DEPTH {
        let inner = level - 1;
        nest += &format!("%t{level} = OpTypeStruct %t{inner}\n%c{level} = OpConstantComposite %t{level} %c{inner}\n");
    }
    let input = assemble(&shader(&nest, &format!("%copy = OpCopyObject %t{DEPTH} %c{DEPTH}")));
    on_small_stack(|| {
        let mut optimized = kernmill::Module::parse_with(input.clone(), kernmill::Threading::Caller).unwrap();
        kernmill::Optimizer::new().run(&mut optimized).unwrap();
        assert_eq!(count(&optimized.to_bytes().unwrap(), "OpConstantComposite"), 0);

        let mut module = read(input);
        let function = &mut module.functions[0];
        let (copy, mut constant) = (function.all_insts().next().unwrap(), Const::TRUE);
        for _ in 0..DEPTH {
            let fields = [function.pool.const_type(constant)].into();
            let ty = function.pool.intern_type(TypeKind::Struct { fields, packed: false });
            constant = function.pool.composite(ty, &[constant]);
        }
        let data = InstData::new(Op::Copy, function.pool.const_type(constant));
        function.insert(Place::After(copy), data, &[constant.into()]);
        module.merge_pools(Tuning::default());
        module.shared.output.prunes_declarations = true;
        assert_eq!(count(&write(&module), "OpConstantComposite"), 2 * DEPTH);
        assert!(text(&module).contains("OpCopyObject"));
    });
}

// What passes are told

#[test]
fn opaque_instructions_have_precise_effects() {
    let module = parse(&source("memory"));
    let effects = |wanted| {
        let (function, inst) = find(&module, wanted);
        function.effects(inst) - Effects::MAY_TRAP
    };
    let shared = Effects::READS_SHARED | Effects::WRITES_SHARED | Effects::ORDERED;
    assert_eq!(effects("OpDot"), Effects::empty());
    assert_eq!(effects("OpImageSampleExplicitLod"), Effects::empty());
    assert_eq!(effects("OpImageSampleImplicitLod"), Effects::LANE_DEPENDENT);
    assert_eq!(effects("OpGroupNonUniformBallot"), Effects::LANE_DEPENDENT);
    assert_eq!(effects("OpImageRead"), Effects::READS_SHARED);
    assert_eq!(effects("Modf"), Effects::WRITES_ARGUMENTS);
    assert_eq!(effects("OpAtomicIAdd"), shared | Effects::READS_ARGUMENTS | Effects::WRITES_ARGUMENTS);
    assert!(effects("OpDemote").contains(shared | Effects::MAY_NOT_RETURN));
    assert!(effects("OpKill").contains(Effects::MAY_NOT_RETURN));
    assert!(effects("OpLoad %uint").contains(Effects::ORDERED), "its member is coherent");
    assert_eq!(effects("OpStore"), Effects::WRITES_ARGUMENTS);
    let (function, atomic) = find(&module, "OpAtomicIAdd");
    assert!(function.is_fixed_operand(atomic, 1), "a scope stays a constant");
}

#[test]
fn only_memory_that_nothing_writes_is_constant() {
    let is_constant = |module: &Module, name| global(module, name).facts.attributes.contains(Attributes::NOT_WRITTEN);
    let module = parse(&source("memory"));
    let found = ["constants", "read_only", "buffer", "shadowed", "coherent"].map(|name| is_constant(&module, name));
    assert_eq!(found, [true, true, false, false, false]);
    assert!(!is_constant(&parse(&source("memory").replace("%Plain Block", "%Plain BufferBlock")), "constants"));
}

#[test]
fn files() {
    kernmill_testkit::run_files("tests/files/spirv-rules");
}

#[test]
fn variables_say_what_may_not_be_read_or_stored() {
    let restrictions =
        |module: &Module, name| global(module, name).facts.attributes & (Attributes::NOT_READ | Attributes::READ_ONLY);
    let module = parse(&source("memory"));
    assert_eq!(restrictions(&module, "read_only"), Attributes::READ_ONLY);
    assert_eq!(restrictions(&module, "buffer"), Attributes::empty());
    let module = parse(&source("memory").replace("NonWritable", "NonReadable"));
    assert_eq!(restrictions(&module, "read_only"), Attributes::NOT_READ);

    let module = parse(&std::fs::read_to_string("tests/files/spirv-rules/read-only-table.spvasm").unwrap());
    let (function, table) = find(&module, "OpVariable");
    assert_eq!(function.variable_attributes(table.into()), Attributes::READ_ONLY);
}

#[test]
fn decorations_become_notes_and_flags() {
    let module = parse(&source("decorations"));
    let (function, product) = find(&module, "OpFMul");
    assert!(function.meanings(product).eq([Meaning::NoContraction, Meaning::Relaxed]));
    assert_eq!(function.flags(product), Flags::empty());
    assert_eq!(function.flags(find(&module, "OpIAdd").1), Flags::NO_SIGNED_WRAP);
    assert_eq!(function.op(find(&module, "FMin").1), Op::Intrinsic(Intrinsic::FMin));
}

#[test]
fn arithmetic_on_cooperative_matrices_depends_on_lanes() {
    let module = parse(&source("matrices"));
    for wanted in ["OpCompositeConstruct", "OpFAdd", "OpCompositeExtract"] {
        let (function, inst) = find(&module, wanted);
        assert_eq!((function.op(inst), function.effects(inst)), (Op::Opaque, Effects::LANE_DEPENDENT), "{wanted}");
    }
}

#[test]
fn an_unknown_set_switches_no_pass_off() {
    let body =
        "%x = OpVariable %to_local Function\nOpStore %x %one\n%y = OpLoad %uint %x\n%z = OpExtInst %uint %set 9 %y";
    let imports = "OpExtension \"SPV_UNKNOWN_feature\"\n%set = OpExtInstImport \"Unknown.set\"\nOpMemoryModel";
    let mut module = parse(&shader("", body).replace("OpMemoryModel", imports));
    optimize(&mut module, "mem2reg,adce");
    assert_in_order(&text(&module), &["OpExtInst %uint %Unknown.set 9 %uint_1"]);
    assert!(!text(&module).contains("OpVariable"));
}

// What is legalized

fn shader(declarations: &str, body: &str) -> String {
    format!(
        "OpCapability Shader\nOpCapability Int64\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1\n{declarations}\n%void = OpTypeVoid\n%action = OpTypeFunction %void
        %bool = OpTypeBool\n%true = OpConstantTrue %bool\n{}\n%main = OpFunction %void None %action\n%start = OpLabel
        {body}\nOpReturn\nOpFunctionEnd",
        if declarations.is_empty() {
            "%uint = OpTypeInt 32 0\n%to_local = OpTypePointer Function %uint\n%one = OpConstant %uint 1"
        } else {
            ""
        }
    )
}

/// Modules with one instruction that a pass might build, and the opcodes that it must be written as.
fn built_instructions() -> Vec<(Module, &'static [&'static str])> {
    let mut module = parse(&shader("", ""));
    let (int, long, pair, float) = edit_pool(&mut module, |pool| {
        let [int, long] = [32, 64].map(|bits| pool.intern_type(TypeKind::Int { bits, signed: true }));
        (int, long, pool.vector_type(int, 2), pool.intern_type(TypeKind::Float(kernmill_engine::FloatKind::Single)))
    });
    let (bool, uint) = (Type::BOOL, Type::I32);
    let cases: [(Op, Type, &[Type], &[&str]); 13] = [
        (Op::Binary(BinaryOp::Xor), bool, &[bool, bool], &["OpLogicalNotEqual"]),
        (Op::ICmp(IntPredicate::Ult), bool, &[bool, bool], &["OpLogicalNot", "OpLogicalAnd"]),
        (Op::Cast(CastOp::SExt), int, &[bool], &["OpSelect %int %bool_undef %int_-1 %int_0"]),
        (Op::Cast(CastOp::UnsignedToFloat), float, &[bool], &["OpSelect", "OpConvertSToF"]),
        (Op::Cast(CastOp::Trunc), bool, &[int], &["OpBitwiseAnd", "OpIEqual"]),
        (Op::Cast(CastOp::Trunc), int, &[long], &["OpSConvert %int"]),
        (Op::Cast(CastOp::ZExt), long, &[int], &["OpUConvert %ulong", "OpBitcast %long"]),
        (Op::Binary(BinaryOp::UDiv), int, &[int, uint], &["OpUDiv %uint %uint_undef", "OpBitcast %int"]),
        (Op::Binary(BinaryOp::Add), int, &[int, uint], &["OpIAdd %int %int_undef %int_undef"]),
        (Op::Select, pair, &[bool, pair, pair], &["OpCompositeConstruct %v2bool", "OpSelect"]),
        (Op::FCmp(FloatPredicate::UNORDERED), bool, &[float, float], &["OpFUnordNotEqual", "OpLogicalOr"]),
        (Op::Intrinsic(Intrinsic::SMax), int, &[int, int], &["OpExtInst %int %GLSL.std.450 SMax"]),
        (Op::Freeze, int, &[int], &["OpCopyObject"]),
    ];
    let build = |(op, ty, operands, expected): (Op, Type, &[Type], &'static [&'static str])| {
        let mut module = module.clone();
        let function = &mut module.functions[0];
        let operands: Vec<Value> = operands.iter().map(|&ty| function.pool.poison(ty).into()).collect();
        function.insert(Place::End(Block::ENTRY), InstData::new(op, ty), &operands);
        module.merge_pools(Tuning::default());
        (module, expected)
    };
    cases.map(build).into()
}

#[test]
fn what_passes_build_is_spelled_with_what_spirv_has() {
    for (module, expected) in built_instructions() {
        assert_in_order(&text(&module), expected);
    }
}

#[test]
fn a_signed_operation_gets_signed_types_where_the_input_has_none() {
    let mut module = parse(&shader("", "%x = OpCopyObject %uint %one"));
    let (x, function) = (find(&module, "OpCopyObject").1, &mut module.functions[0]);
    function.insert(Place::After(x), InstData::new(Op::Intrinsic(Intrinsic::SMax), Type::I32), &[x.into(); 2]);
    assert_in_order(&text(&module), &["OpBitcast %int", "OpExtInst %int %GLSL.std.450 SMax", "OpBitcast %uint"]);
    assert_eq!(count(&write(&module), "OpBitcast"), 2);
}

/// Splits the first function's block before the instruction.
fn split_before(mut module: Module, wanted: &str) -> Module {
    let inst = find(&module, wanted).1;
    module.functions[0].split_block(inst);
    module
}

#[test]
fn a_sampled_image_is_made_in_each_block_that_uses_it() {
    let decorated = source("memory").replace("%void =", "OpDecorate %sampled RelaxedPrecision\n%void =");
    let module = parse(&decorated);
    assert_eq!(text(&touched(module.clone())).matches("= OpSampledImage").count(), 1);
    let made = ["OpSampledImage", "[RelaxedPrecision]"];
    let expected = [&made[..], &["ImplicitLod", "OpBranch"], &made, &["ExplicitLod"]].concat();
    assert_in_order(&text(&split_before(module, "ExplicitLod")), &expected);
}

#[test]
fn an_initializer_is_folded_back_only_where_it_runs_once() {
    let module = parse(&shader("", "%x = OpVariable %to_local Function %one"));
    assert_eq!(count(&write(&touched(module.clone())), "OpStore"), 0);
    let moved = write(&split_before(module, "OpVariable"));
    assert_eq!((count(&moved, "OpStore"), all(&moved, "OpVariable")[0].len()), (1, 3));
    assert_in_order(&text(&read(moved)), &["OpVariable", "OpBranch", "OpStore"]);
}

fn branch_with_equal_targets(version: &str) -> Module {
    let body = "OpSelectionMerge %end None\nOpBranchConditional %true %arm %arm\n%arm = OpLabel
        %one_way = OpPhi %uint %one %start\nOpBranch %end\n%end = OpLabel";
    touched(parse(&format!("; version: {version}\n{}", shader("", body))))
}

#[test]
fn equal_targets_are_parted_where_they_are_forbidden() {
    let [old, new] = ["1.5", "1.6"].map(|version| write(&branch_with_equal_targets(version)));
    let has_equal_targets = |binary| matches!(all(binary, "OpBranchConditional")[0][..], [_, yes, no] if yes == no);
    assert!(has_equal_targets(&old) && !has_equal_targets(&new));
    assert_eq!(all(&new, "OpPhi")[0].len(), 4, "one entry for the one predecessor");
}

#[test]
fn an_instruction_that_is_too_long_is_refused() {
    let mut module = parse(&shader("", ""));
    let function = &mut module.functions[0];
    let length = kernmill_engine::ArrayLength::Fixed(70_000);
    let ty = function.pool.intern_type(TypeKind::Array { element: Type::BOOL, length });
    function.insert(Place::End(Block::ENTRY), InstData::new(Op::Construct, ty), &vec![Const::TRUE.into(); 70_000]);
    module.merge_pools(Tuning::default());
    let error = kernmill_formats::write(&module, Tuning::default()).unwrap_err().to_string();
    assert_in_order(&error, &["main", "OpCompositeConstruct", "65535 words"]);
}

// What passes ask for

fn planned(name: &str, plan: OutputPlan) -> Module {
    let mut module = parse(&source(name));
    module.shared.output = plan;
    module
}

fn without_private_variables(mut module: Module) -> Module {
    edit_pool(&mut module, |pool| {
        for global in pool.globals().ids() {
            let is_private = pool.address_space(pool.global(global).address_type).is_some_and(|space| space.0 == 6);
            pool.globals_mut()[global].is_removed = is_private;
        }
    });
    module
}

fn pruning() -> OutputPlan {
    OutputPlan { prunes_declarations: true, ..OutputPlan::default() }
}

#[test]
fn pruning_takes_what_only_removed_things_needed() {
    let output = write(&without_private_variables(planned("decorations", pruning())));
    let gone = ["OpTypeStruct", "OpMemberName", "OpMemberDecorate", "OpConstant"].map(|opcode| count(&output, opcode));
    assert_eq!(gone, [0; 4]);
    assert_eq!((count(&output, "OpVariable"), count(&output, "OpName")), (2, 3));
    assert_eq!(all(&output, "OpEntryPoint")[0].len(), 6, "the interface has two variables left");
}

#[test]
fn pruning_keeps_the_workgroup_size_and_asked_for_constants() {
    for keeps_specializable in [false, true] {
        let output = write(&planned("specialization", OutputPlan { keeps_specializable, ..pruning() }));
        assert_eq!(count(&output, "OpSpecConstantComposite"), 1);
        assert_eq!(count(&output, "OpSpecConstantTrue"), usize::from(keeps_specializable));
    }
}

/// The width is frozen at 8, and the idle flag gets the default false.
fn specialized() -> Module {
    let mut module = parse(&source("specialization"));
    (module.shared.output.specialized, module.shared.output.defaults) = edit_pool(&mut module, |pool| {
        let first = |pool: &Pool, wanted: fn(&ConstKind) -> bool| {
            ids(pool.const_bound()).find(|&c| wanted(pool.const_kind(c))).unwrap()
        };
        let width = first(pool, |kind| matches!(kind, ConstKind::Specializable { id: Some(0), .. }));
        let idle = first(pool, |kind| matches!(kind, ConstKind::Specializable { id: Some(1), .. }));
        let twice = first(pool, |kind| matches!(kind, ConstKind::Expression { op: Op::Binary(BinaryOp::Add), .. }));
        let size = first(pool, |kind| matches!(kind, ConstKind::Composite(_)));
        let [one, eight, sixteen] = [1, 8, 16].map(|value| pool.wide_int(Type::I32, Int::new(32, value)));
        pool.interface_mut().undecorate(width, Decoration::SpecId);
        let frozen_size = pool.composite(pool.const_type(size), &[eight, one, one]);
        (vec![(width, eight), (twice, sixteen), (size, frozen_size)], vec![(idle, Const::FALSE)])
    });
    module
}

#[test]
fn specialized_constants_are_written_as_plain_ones() {
    let output = write(&specialized());
    let left = ["OpSpecConstant", "OpSpecConstantOp", "OpSpecConstantComposite", "OpSpecConstantFalse", "OpDecorate"];
    assert_eq!(left.map(|opcode| count(&output, opcode)), [0, 0, 0, 1, 2]);
    let module = read(output);
    let row = module.pool().globals().values()[0].ty;
    assert_eq!(module.pool().part_count(row), Some(16));
}

fn after(name: &str, passes: &str) -> Module {
    let mut module = parse(&source(name));
    optimize(&mut module, passes);
    module
}

#[test]
fn each_kind_of_stripping_takes_only_its_own() {
    let counts = |name, passes| {
        let output = write(&after(name, passes));
        ["OpName", "OpLine", "OpString", "OpExtInstImport", "OpExtension", "OpDecorateString"]
            .map(|op| count(&output, op))
    };
    assert_eq!(counts("debug", ""), [2, 3, 2, 2, 1, 0]);
    assert_eq!(counts("debug", "strip-debug"), [0, 0, 1, 1, 1, 0]);
    assert_eq!(counts("debug", "strip-nonsemantic"), [2, 3, 2, 0, 0, 0]);
    assert_eq!(counts("decorations", ""), [4, 0, 0, 1, 1, 1]);
    assert_eq!(counts("decorations", "strip-reflect"), [4, 0, 0, 1, 0, 0]);
}

#[test]
fn debug_information_outlives_what_it_describes() {
    let mut module = without_private_variables(planned("debug", pruning()));
    optimize(&mut module, "mem2reg");
    assert_in_order(&text(&module), &["DebugValue", "%uint_6"]);
    let output = write(&module);
    let [none, variable, definitions] = [0, 18, 101].map(|number| debug_instructions(&output, number));
    assert_eq!(variable[0][10], none[0][0]);
    assert_eq!(definitions.len(), 2);
}

/// The call has the location of the callee's instruction, as if that had been inlined there twice over.
fn inlined_twice() -> Module {
    let mut module = parse(&source("debug"));
    let (callee, inner) = find(&module, "%NonSemantic.Notes");
    let (inner, call) = (callee.location(inner).unwrap(), find(&module, "OpFunctionCall").1);
    let function = &mut module.functions[0];
    let once = function.pool.inlined_location(inner, inner, 0);
    let twice = function.pool.inlined_location(once, function.location(call).unwrap(), 0);
    function.set_location(call, Some(twice));
    function.compact();
    module.merge_pools(Tuning::default());
    module
}

#[test]
fn inlined_locations_become_chains_of_calls() {
    let output = write(&inlined_twice());
    let [functions, scopes, calls] = [20, 23, 25].map(|number| debug_instructions(&output, number));
    let (main, helper) = (functions[0][0], functions[1][0]);
    let [outer, inner] = &calls[..] else { panic!("{calls:?}") };
    assert_eq!((&outer[4..], &inner[4..]), (&[main][..], &[helper, outer[0]][..]));
    assert!(scopes.iter().any(|scope| scope[3..] == [helper, inner[0]]));
}

// What is refused

#[track_caller]
fn assert_refused(input: &[u32], offset: usize, opcode: &str, message: &str) {
    let error = try_read(bytes(input), Tuning::default()).err().unwrap();
    assert_eq!(error.position, Position::Word { offset, opcode: opcode.into() }, "{error}");
    assert!(error.message.contains(message), "{error}");
}

#[test]
fn errors_give_the_offset_and_the_opcode() {
    let valid = words(&assemble(&shader("", "%sum = OpIAdd %uint %one %one")));
    let add = valid.len() - 7;
    let with = |at: usize, word: u32| [&valid[..at], &[word], &valid[at + 1..]].concat();
    assert_refused(&valid[..3], 3, "header", "ends inside the header");
    assert_refused(&with(1, 0x1_0700), 1, "header", "version 1.7");
    assert_refused(&with(3, u32::MAX), 3, "header", "4194303");
    assert_refused(&with(add, 5 << 16 | 0xfff0), add, "opcode 65520", "not known");
    assert_refused(&with(add, 128), add, "OpIAdd", "length of zero");
    assert_refused(&valid[..add + 2], add, "OpIAdd", "ends inside the instruction");
    assert_refused(&valid[..valid.len() - 1], valid.len() - 1, "end of file", "inside a function");
    assert_refused(&with(add + 2, valid[add + 3]), add, "OpIAdd", "defined twice");
    assert_refused(&with(add + 3, valid[add + 1]), add, "OpIAdd", "not a value");
    assert_refused(&with(add + 4, 9999), add, "OpIAdd", "%9999 is not defined");
    assert_refused(&with(add + 5, 1 << 16), add + 6, "OpFunctionEnd", "no terminator");
}

#[test]
fn a_fault_in_a_body_is_located() {
    let input = assemble(&shader("", "%x = OpVariable %to_local Function %one\n%sum = OpIAdd %uint %one %true"));
    let (offset, module) = (input.len() / 4 - 7, read(input));
    let fault = kernmill_engine::verify_types(&module.functions[0]).unwrap_err();
    let error = kernmill_formats::locate(&module, &module.functions[0], fault);
    assert_eq!(error.position, Position::Word { offset, opcode: "OpIAdd".into() });
}

#[test]
fn damage_never_causes_a_panic() {
    let (mut random, mut accepted, mut refused) = (fastrand::Rng::with_seed(1), 0, 0);
    for (_, input) in samples() {
        for _ in 0..500 {
            let mut damaged = words(&input);
            let at = random.usize(5..damaged.len());
            match random.u8(..5) {
                0 => damaged[at] = damaged[random.usize(5..damaged.len())],
                1 => damaged[at] ^= 1 << random.u32(..32),
                2 => damaged[at] = damaged[at] & !0xffff | random.u32(..400),
                3 => _ = damaged.drain(at..damaged.len().min(at + random.usize(1..6))),
                _ => damaged[at] = random.u32(..damaged[3]),
            }
            let Ok(mut module) = try_read(bytes(&damaged), Tuning::default()) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            _ = kernmill_formats::write(&module, Tuning::default());
            if module.functions.iter().all(|function| kernmill_engine::verify_types(function).is_ok()) {
                module.functions.iter().for_each(|function| _ = kernmill_formats::list(&module, function));
                module.shared.output = pruning();
                _ = kernmill_formats::write(&touched(module), Tuning::default());
            }
        }
    }
    assert!(accepted > 150 && refused > 150, "{accepted} accepted and {refused} refused");
}

#[test]
#[ignore = "needs spirv-val"]
fn the_validator_accepts_what_is_written() {
    let mut modules: Vec<Module> =
        samples().flat_map(|(_, input)| [read(input.clone()), touched(read(input))]).collect();
    modules.extend(built_instructions().into_iter().map(|(module, _)| module));
    modules.extend(SCENES.iter().filter_map(|scene| scene.build(600, 1, Dialect::Spirv).ok()));
    modules.extend(["debug", "decorations"].map(|name| without_private_variables(planned(name, pruning()))));
    modules.extend(
        ["debug", "decorations"].map(|name| after(name, "strip-debug,strip-nonsemantic,strip-reflect,globaldce")),
    );
    modules.extend([interface::edited_interface(), interface::edited_instructions()]);
    modules.extend([specialized(), inlined_twice(), branch_with_equal_targets("1.6")]);
    modules.push(split_before(parse(&source("memory")), "ExplicitLod"));
    let file = tempfile::NamedTempFile::new().unwrap();
    for module in modules {
        std::fs::write(&file, write(&module)).unwrap();
        let verdict = std::process::Command::new("spirv-val").arg(file.path()).output().unwrap();
        assert!(verdict.status.success(), "{}\n{}", String::from_utf8_lossy(&verdict.stderr), text(&module));
    }
}
