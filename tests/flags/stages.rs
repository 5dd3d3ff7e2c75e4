//! Which inputs are read, and removing the stores that nothing reads.

use crate::cases::{assembly, complete};
use kernmill::{ErrorKind, LiveInputs, Module};

const CLIP_DISTANCE: u32 = 3;

/// `%pair` has the locations 0 and 1, `%rows` 2 to 5, the members of `%block` 8, 9 and 10, and `%color` 12.
fn shader(stage: &str, class: &str, body: &str) -> Module {
    let per_vertex = |ty: &str| if stage == "Geometry" { format!("%all_{ty}") } else { format!("%{ty}") };
    let mut fragment = format!(
        "OpCapability Float64\nOpEntryPoint {stage} %main \"main\" %pair %rows %block %color %builtins
        OpDecorate %pair Location 0
        OpDecorate %rows Location 2
        OpDecorate %color Location 12
        OpDecorate %Block Block
        OpMemberDecorate %Block 0 Location 8
        OpDecorate %Builtins Block
        OpMemberDecorate %Builtins 0 BuiltIn Position
        OpMemberDecorate %Builtins 1 BuiltIn PointSize
        OpMemberDecorate %Builtins 2 BuiltIn ClipDistance
        %double = OpTypeFloat 64
        %dvec4 = OpTypeVector %double 4
        %Rows = OpTypeArray %dvec4 %u2
        %floats = OpTypeArray %float %u2
        %Block = OpTypeStruct %floats %float
        %Builtins = OpTypeStruct %vec4 %float %floats
        %to_float = OpTypePointer {class} %float
        %to_row = OpTypePointer {class} %dvec4
        %any = OpUndef %uint\n"
    );
    for (name, ty) in
        [("pair", "floats"), ("rows", "Rows"), ("block", "Block"), ("color", "vec4"), ("builtins", "Builtins")]
    {
        fragment +=
            &format!("%all_{ty} = OpTypeArray %{ty} %u3\n%to_{name} = OpTypePointer {class} {}\n", per_vertex(ty));
        fragment += &format!("%{name} = OpVariable %to_{name} {class}\n");
    }
    Module::parse(complete(&format!("{fragment}main:\n{body}"))).unwrap()
}

#[test]
fn only_the_locations_and_built_ins_that_are_read_are_live() {
    let body = "%a = OpAccessChain %to_float %pair %any %any
        %b = OpAccessChain %to_row %rows %any %u1
        %c = OpAccessChain %to_float %block %u0 %u1
        %d = OpAccessChain %to_float %builtins %u2 %u2 %u0
        %unread = OpAccessChain %to_float %color %u0 %u0
        %from_a = OpLoad %float %a
        %from_b = OpLoad %dvec4 %b
        %from_c = OpLoad %float %c
        %from_d = OpLoad %float %d";
    let wanted = LiveInputs { locations: [0, 1, 4, 5, 10].into(), built_ins: [CLIP_DISTANCE].into() };
    assert_eq!(shader("Geometry", "Input", body).live_inputs(), Ok(wanted));
}

#[test]
fn the_rasterizer_reads_built_ins_for_a_fragment_shader() {
    let live = shader("Fragment", "Input", "%all = OpLoad %Block %block").live_inputs().unwrap();
    assert_eq!((live.locations, live.built_ins.len()), ([8, 9, 10].into(), 3));
}

#[test]
fn a_store_stays_if_the_next_stage_the_shader_or_the_pipeline_reads_it() {
    let places = [
        ("dead_element", "%pair %u0"),
        ("live_element", "%pair %u1"),
        ("live_if_chosen", "%pair %any"),
        ("dead_member", "%block %u0 %any"),
        ("live_member", "%block %u1"),
        ("live_read_back", "%color %u0"),
        ("live_position", "%builtins %u0 %u0"),
        ("dead_point_size", "%builtins %u1"),
        ("live_clip_distance", "%builtins %u2 %u0"),
    ];
    let stores = places.map(|(name, path)| format!("%{name} = OpAccessChain %to_float {path}\nOpStore %{name} %f1\n"));
    let mut module = shader("Vertex", "Output", &(stores.concat() + "%again = OpLoad %vec4 %color"));
    module
        .remove_dead_output_stores(&LiveInputs { locations: [1, 10].into(), built_ins: [CLIP_DISTANCE].into() })
        .unwrap();
    let text = assembly(&module.to_bytes().unwrap());
    assert!(text.matches("OpStore %live_").count() == 6 && !text.contains("%dead_"), "{text}");
}

#[test]
fn a_stage_with_none_before_or_after_it_is_refused() {
    assert_eq!(shader("Vertex", "Input", "").live_inputs().unwrap_err().kind(), ErrorKind::Usage);
    let error = shader("Fragment", "Output", "").remove_dead_output_stores(&LiveInputs::default()).unwrap_err();
    assert!(error.to_string().contains("all Vertex"), "{error}");
}
