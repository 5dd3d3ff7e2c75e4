//! The flags of `spirv-opt`, through the public API. Here are those that strip, preserve and specialize.

mod cases;
mod properties;
mod stages;

use kernmill::{Module, Optimizer};
use kernmill_testkit::{assemble, instructions_named};

const HLSL: &str = r#"
OpCapability Shader
OpExtension "SPV_KHR_non_semantic_info"
OpExtension "SPV_GOOGLE_hlsl_functionality1"
%printing = OpExtInstImport "NonSemantic.DebugPrintf"
OpMemoryModel Logical GLSL450
OpEntryPoint Fragment %main "main" %target
OpExecutionMode %main OriginUpperLeft
%greeting = OpString "hello"
OpName %target "target"
OpDecorate %target Location 0
OpDecorateString %target UserSemantic "SV_Target"
OpDecorate %unused SpecId 7
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%pointer = OpTypePointer Output %uint
%target = OpVariable %pointer Output
%one = OpConstant %uint 1
%unused = OpSpecConstant %uint 5
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%entry = OpLabel
%printed = OpExtInst %void %printing 1 %greeting
OpStore %target %one
OpReturn
OpFunctionEnd
"#;

fn after(source: &str, flags: &[&str]) -> Vec<u8> {
    let (mut module, mut optimizer) = (Module::parse(assemble(source)).unwrap(), Optimizer::empty());
    flags.iter().for_each(|flag| _ = optimizer.add_flag(flag).unwrap());
    optimizer.verify_each(true).run(&mut module).unwrap();
    module.to_bytes().unwrap()
}

/// Which of the marks of non-semantic instructions, of reflection and of debugging are left.
fn marks(flags: &[&str]) -> Vec<&'static str> {
    let binary = after(HLSL, flags);
    assert_eq!(instructions_named(&binary, "Store").len(), 1);
    let marks = ["non_semantic_info", "DebugPrintf", "hlsl_functionality1", "SV_Target", "target"];
    marks.into_iter().filter(|mark| binary.windows(mark.len()).any(|bytes| bytes == mark.as_bytes())).collect()
}

#[test]
fn optimizing_alone_strips_nothing() {
    assert_eq!(marks(&["-O"]), ["non_semantic_info", "DebugPrintf", "hlsl_functionality1", "SV_Target", "target"]);
}

#[test]
fn either_strip_flag_removes_reflection_and_non_semantic_instructions() {
    for flag in ["--strip-nonsemantic", "--strip-reflect"] {
        assert_eq!(marks(&[flag]), ["target"], "{flag}");
    }
}

#[test]
fn freezing_covers_constant_data() {
    // The assembler lacks these opcodes, and they take the operands that a constant has.
    let (old, new) = (4u32 << 16 | 5148, 4u32 << 16 | 5147);
    let source = "OpDecorate %data SpecId 3\n%bytes = OpTypeArray %uint %u1\n%data = OpSpecConstant %bytes 77";
    let mut input = cases::complete(source);
    let words = input.as_chunks_mut::<4>().0;
    let value = words.iter().rposition(|&word| word == 77u32.to_le_bytes()).unwrap();
    words[value - 3] = old.to_le_bytes();
    let output = cases::apply(&input, "--freeze-spec-const").unwrap();
    assert!(output.as_chunks().0.contains(&new.to_le_bytes()) && instructions_named(&output, "Decorate").is_empty());
}

#[test]
fn non_semantic_instructions_go_with_their_set_and_extension() {
    let strip = "--passes=strip-nonsemantic";
    for flags in [&[strip][..], &[strip, "-O"], &["-O", strip]] {
        assert_eq!(marks(flags), ["hlsl_functionality1", "SV_Target", "target"], "{flags:?}");
        assert!(instructions_named(&after(HLSL, flags), "ExtInst").is_empty());
    }
}

#[test]
fn reflection_goes_with_its_extension_and_other_decorations_stay() {
    assert_eq!(marks(&["--passes=strip-reflect"]), ["non_semantic_info", "DebugPrintf", "target"]);
    assert_eq!(instructions_named(&after(HLSL, &["--passes=strip-reflect"]), "Decorate").len(), 2);
}

fn spec_ids(binary: Vec<u8>) -> Vec<u32> {
    Module::parse(binary).unwrap().spec_constants().iter().map(|constant| constant.id()).collect()
}

#[test]
fn an_unused_specialization_constant_stays_only_if_asked() {
    assert!(spec_ids(after(HLSL, &["-O"])).is_empty());
    assert_eq!(spec_ids(after(HLSL, &["-O", "--preserve-spec-constants"])), [7]);
    assert_eq!(spec_ids(after(HLSL, &["--preserve-spec-constants", "-O"])), [7]);
}

/// The size is (id 0, twice id 0, id 1). No code uses it.
fn compute_shader(version: &str, mode: &str, decoration: &str) -> String {
    format!(
        r#"; version: {version}
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        {mode}
        OpDecorate %x SpecId 0
        OpDecorate %z SpecId 1
        {decoration}
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %uvec3 = OpTypeVector %uint 3
        %x = OpSpecConstant %uint 1
        %y = OpSpecConstantOp %uint IAdd %x %x
        %z = OpSpecConstant %uint 1
        %size = OpSpecConstantComposite %uvec3 %x %y %z
        %signature = OpTypeFunction %void
        %main = OpFunction %void None %signature
        %entry = OpLabel
        OpReturn
        OpFunctionEnd"#
    )
}

/// The values of those ids that are plain constants.
fn values(binary: &[u8], ids: &[u32]) -> Vec<Option<u32>> {
    let constants = instructions_named(binary, "Constant");
    ids.iter().map(|&id| constants.iter().find(|words| words[1] == id).map(|words| words[2])).collect()
}

#[test]
fn the_workgroup_size_built_in_takes_the_values_given() {
    const BUILT_IN_WORKGROUP_SIZE: [u32; 2] = [11, 25];
    let shader =
        compute_shader("1.3", "OpExecutionMode %main LocalSize 1 1 1", "OpDecorate %size BuiltIn WorkgroupSize");
    let size = |flags: &[&str], opcode| {
        let binary = after(&shader, flags);
        let decorations = instructions_named(&binary, "Decorate");
        let id = decorations.iter().find(|words| words[1..] == BUILT_IN_WORKGROUP_SIZE).unwrap()[0];
        values(&binary, &instructions_named(&binary, opcode).iter().find(|words| words[1] == id).unwrap()[2..])
    };
    assert_eq!(size(&["--spec=0=8", "--spec=1=3", "-O"], "ConstantComposite"), [Some(8), Some(16), Some(3)]);
    assert_eq!(size(&["--spec=0=8", "-O"], "SpecConstantComposite"), [Some(8), Some(16), None]);
}

#[test]
fn a_local_size_by_ids_takes_the_values_given() {
    let shader = compute_shader("1.6", "OpExecutionModeId %main LocalSizeId %x %y %z", "");
    let binary = after(&shader, &["--spec=0=8", "-O"]);
    assert_eq!(values(&binary, &instructions_named(&binary, "ExecutionModeId")[0][2..]), [Some(8), Some(16), None]);
    assert_eq!(spec_ids(binary), [1]);
}

#[test]
fn a_workgroup_size_of_zero_is_refused() {
    let shaders = [
        compute_shader("1.3", "OpExecutionMode %main LocalSize 1 1 1", "OpDecorate %size BuiltIn WorkgroupSize"),
        compute_shader("1.6", "OpExecutionModeId %main LocalSizeId %x %y %z", ""),
    ];
    for shader in shaders {
        // The last of these doubles to zero.
        for (id, value) in [(0, 0), (1, 0), (0, 1u32 << 31)] {
            let mut module = Module::parse(assemble(&shader)).unwrap();
            let error = module.specialize([(id, value.into())]).unwrap_err().to_string();
            assert!(error.contains("workgroup a size of 0"), "{error}");
            assert_eq!(module.spec_constants().len(), 2);
        }
    }
}
