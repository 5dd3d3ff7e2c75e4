//! What holds for the flags on any module.

use crate::cases::{apply, assembly, complete};
use kernmill_engine::Module;
use kernmill_scenes::{Call, Dialect, interpreter, random_program};
use kernmill_testkit::{grows_linearly, instructions_named, on_small_stack, read, write};

fn assert_behave_alike(before: &Module, after: &Module, what: &str) {
    let call = Call::kernel(1);
    assert_eq!(interpreter::run(after, &call).difference(&interpreter::run(before, &call)), None, "{what}");
}

#[test]
fn random_programs_compute_the_same() {
    let flags = [
        "--fix-func-call-param --remove-dont-inline",
        "--upgrade-memory-model --trim-capabilities",
        "--remove-duplicates --canonicalize-ids",
    ];
    for seed in 0..12 {
        let input = write(&random_program(seed, Dialect::Spirv));
        let original = read(input.clone());
        for flags in flags {
            assert_behave_alike(&original, &read(apply(&input, flags).unwrap()), &format!("{flags} on {seed}"));
        }
    }
}

#[test]
fn the_work_is_linear() {
    let passes = "graphics-robust-access,fix-func-call-param,relax-float-ops,convert-relaxed-to-half";
    grows_linearly(&format!("{passes},adce"), &["ubershader"]);
}

#[test]
fn deep_types_need_no_deep_stack() {
    const DEPTH: usize = 5000;
    let mut fragment =
        String::from("%image = OpTypeImage %float 2D 0 0 0 1 Unknown\n%t0 = OpTypeSampledImage %image\n");
    fragment.extend((0..DEPTH).map(|level| format!("%t{} = OpTypeArray %t{level} %u1\n", level + 1)));
    fragment += &format!(
        "%whole = OpTypePointer UniformConstant %t{DEPTH}
        %part = OpTypePointer UniformConstant %t0
        %textures = OpVariable %whole UniformConstant
        OpDecorate %textures DescriptorSet 0
        OpDecorate %textures Binding 4
        main:
        %address = OpAccessChain %part %textures {}
        %texture = OpLoad %t0 %address
        %texel = OpImageSampleImplicitLod %vec4 %texture %origin",
        "%u0 ".repeat(DEPTH)
    );
    let flags = "--split-combined-image-sampler --replace-desc-array-access-using-var-index --graphics-robust-access \
        --descriptor-scalar-replacement --upgrade-memory-model --remove-duplicates --trim-capabilities --canonicalize-ids";
    let output = on_small_stack(|| apply(&complete(&fragment), flags).unwrap());
    assert_eq!(assembly(&output).matches("Binding 4").count(), 2);
    assert!(instructions_named(&output, "AccessChain").is_empty());
}

#[test]
fn canonical_ids_survive_a_change_elsewhere() {
    let shader =
        |more: &str| complete(&format!("{more}\n%f7 = OpConstant %float 7\nmain:\n%sum = OpFAdd %float %f7 %f1"));
    let sum = |more: &str, flags: &str| instructions_named(&apply(&shader(more), flags).unwrap(), "FAdd");
    let more = "%vec3 = OpTypeVector %float 3";
    assert_eq!(sum("", "--canonicalize-ids"), sum(more, "--canonicalize-ids --strip-debug"));
    assert_ne!(sum("", ""), sum(more, ""));
    assert_eq!(sum("", "--canonicalize-ids --compact-ids"), sum("", ""));
}
