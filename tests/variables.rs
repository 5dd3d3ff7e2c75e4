//! `mem2reg`, `sroa` and `adce`.

use kernmill_engine::{Meaning, Op};
use kernmill_scenes::{Dialect, SCENES};
use kernmill_testkit::{edit_pool, grows_linearly, optimize, parse, preserves_behaviour, run_files};

#[test]
fn mem2reg_files() {
    run_files("tests/files/mem2reg");
}

#[test]
fn sroa_files() {
    run_files("tests/files/sroa");
}

#[test]
fn adce_files() {
    run_files("tests/files/adce");
}

#[test]
fn mem2reg_and_adce_preserve_behaviour() {
    preserves_behaviour("mem2reg,adce", 0..100);
}

#[test]
fn sroa_preserves_behaviour() {
    preserves_behaviour("sroa,adce", 100..200);
}

#[test]
fn work_grows_linearly() {
    let scenes: Vec<&str> = SCENES.iter().map(|scene| scene.name).collect();
    grows_linearly("sroa,adce", &scenes);
}

#[test]
fn ordinary_scenes_keep_no_variable() {
    // Its arrays are indexed by variables.
    let scenes = SCENES.iter().filter(|scene| !scene.is_worst_case && scene.name != "locals");
    for (scene, dialect) in scenes.flat_map(|s| Dialect::ALL.map(|d| (s, d))) {
        let mut module = scene.build(3000, 1, dialect).unwrap();
        optimize(&mut module, "sroa");
        let kernel = module.function_named("kernel").unwrap();
        assert_eq!(kernel.insts_where(|op| op == Op::Alloca).count(), 0, "{} in {dialect:?}", scene.name);
    }
}

#[test]
fn a_phi_has_the_precision_of_its_variable() {
    let shader = |decorations: &str| {
        format!(
            "OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\"
            {decorations}
            %void = OpTypeVoid
            %action = OpTypeFunction %void
            %bool = OpTypeBool
            %uint = OpTypeInt 32 0
            %one = OpConstant %uint 1
            %nine = OpConstant %uint 9
            %to_local = OpTypePointer Function %uint
            %main = OpFunction %void None %action
            %start = OpLabel
            %count = OpVariable %to_local Function %one
            OpBranch %loop
            %loop = OpLabel
            %old = OpLoad %uint %count
            %new = OpIAdd %uint %old %one
            OpStore %count %new
            %more = OpULessThan %bool %new %nine
            OpLoopMerge %done %loop None
            OpBranchConditional %more %loop %done
            %done = OpLabel
            OpReturn
            OpFunctionEnd"
        )
    };
    for (marked, is_relaxed) in [("%count", true), ("%old", true), ("%new", false)] {
        let mut module = parse(&shader(&format!("OpDecorate {marked} RelaxedPrecision")));
        optimize(&mut module, "mem2reg");
        let function = &module.functions[0];
        let phi = function.insts_where(|op| op == Op::Phi).next().unwrap();
        assert_eq!(function.has_note(phi, Meaning::Relaxed), is_relaxed, "{marked}");
    }
}

#[test]
fn a_scalar_that_stays_in_memory_is_not_split_again() {
    let scene = kernmill_scenes::scene("switch-variables").expect("a scene");
    let mut module = scene.build(10_000, 1, Dialect::Llvm).expect("a small scene");
    let counters = optimize(&mut module, "sroa");
    assert!(counters.get("left-in-memory") > 0 && counters.get("split") == 0, "{counters:?}");
}

#[test]
fn phis_leave_room_below_the_id_bound() {
    const MOST_IDS: usize = 30_000;
    let ids_after_sroa = |max_ids| {
        let scene = kernmill_scenes::scene("nest-variables").expect("a scene");
        let mut module = scene.build(10_000, 1, Dialect::Spirv).expect("a small scene");
        edit_pool(&mut module, |pool| pool.target_mut().max_ids = max_ids);
        optimize(&mut module, "sroa");
        module.inst_count() + module.functions[0].block_count()
    };
    assert!(ids_after_sroa(usize::MAX) > MOST_IDS && ids_after_sroa(MOST_IDS) <= MOST_IDS);
}

#[test]
fn no_phi_is_wider_than_the_format_allows() {
    const MOST_INPUTS: usize = 20;
    let widest_phi = |limit| {
        let scene = kernmill_scenes::scene("dead-at-exit").expect("a scene");
        let mut module = scene.build(2_000, 1, Dialect::Spirv).expect("a small scene");
        edit_pool(&mut module, |pool| pool.target_mut().max_phi_inputs = limit);
        optimize(&mut module, "O");
        let kernel = &module.functions[0];
        kernel.all_phis().map(|phi| kernel.operand_count(phi)).max().unwrap_or(0)
    };
    assert!(widest_phi(usize::MAX) > MOST_INPUTS && widest_phi(MOST_INPUTS) <= MOST_INPUTS);
}
