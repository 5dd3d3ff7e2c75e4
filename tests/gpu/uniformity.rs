//! Uniformity against several lanes of the interpreter, and on what the formats say of lanes.

use crate::programs::lane_program;
use kernmill_engine::{Block, Function, Inst, Meter, Module, Tuning};
use kernmill_scenes::interpreter::{Call, Observer, Val, run_observed};
use kernmill_systems::analysis::{Caution, Dominators, Loop, Loops, PostDominators, Uniformity, divergent_control};
use kernmill_testkit::{TINY_BUDGETS, parse};
use std::collections::{BTreeMap, BTreeSet};

/// Lanes run an instruction together if they are on the same trip of every loop around it.
type Trips = Vec<(Loop, usize)>;

struct Lane<'a> {
    loops: &'a Loops,
    trips: Trips,
    values: BTreeMap<(Inst, Trips), Val>,
    turns: BTreeMap<(Block, Trips), Block>,
}

impl Observer for Lane<'_> {
    fn entered(&mut self, _: &Function, block: Block, from: Option<Block>) {
        self.turns.extend(from.map(|from| ((from, self.trips.clone()), block)));
        let mut around: Vec<Loop> =
            self.loops.innermost(block).into_iter().flat_map(|l| self.loops.enclosing(l)).collect();
        around.reverse();
        let trip = |l: Loop| {
            let so_far = self.trips.iter().find(|(other, _)| *other == l).map_or(0, |&(_, trip)| trip);
            (l, so_far + usize::from(self.loops.header(l) == block))
        };
        self.trips = around.into_iter().map(trip).collect();
    }

    fn executed(&mut self, _: &Function, inst: Inst, _: u64, value: &Val) {
        self.values.insert((inst, self.trips.clone()), value.clone());
    }
}

fn analyze(function: &Function, caution: Caution, tuning: Tuning) -> (Dominators, Loops, Uniformity) {
    let dominators = Dominators::new(function, tuning);
    let loops = Loops::new(function, &dominators);
    let uniformity = Uniformity::new(function, &dominators, &loops, caution, &Meter::new(tuning));
    (dominators, loops, uniformity)
}

#[test]
fn lanes_agree_on_all_that_is_called_uniform() {
    let (mut differing, mut agreeing, mut irreducible) = (0, 0, 0);
    for seed in 0..1500 {
        let module = lane_program(seed);
        let function = &module.functions[0];
        let (_, loops, uniformity) =
            analyze(function, Caution::Sound, if seed % 8 == 7 { TINY_BUDGETS } else { Tuning::default() });
        irreducible += usize::from(loops.all().any(|l| !loops.is_reducible(l)));
        let parts_lanes = function.blocks().any(|block| uniformity.is_divergent_branch(function, block));
        let (mut values, mut turns) = (BTreeMap::new(), BTreeMap::new());
        for number in 0..5 {
            let mut lane = Lane { loops: &loops, trips: Vec::new(), values: BTreeMap::new(), turns: BTreeMap::new() };
            let call = Call { fuel: 300, ..Call::new("f", vec![Val::int(32, seed as i64), Val::int(32, number)]) };
            run_observed(&module, &call, &mut lane);
            for (key, value) in lane.values {
                let (inst, is_same) = (key.0, *values.entry(key).or_insert_with(|| value.clone()) == value);
                assert!(is_same || uniformity.is_divergent(inst), "seed {seed}: {inst:?} differs in\n{function}");
                differing += usize::from(!is_same);
                agreeing += usize::from(parts_lanes && !uniformity.is_divergent(inst));
            }
            for (key, to) in lane.turns {
                let (block, is_same) = (key.0, *turns.entry(key).or_insert(to) == to);
                assert!(
                    is_same || uniformity.is_divergent_branch(function, block),
                    "seed {seed}: {block:?} in\n{function}"
                );
            }
        }
    }
    assert!(differing > 10_000 && agreeing > 10_000 && irreducible > 100, "{differing} {agreeing} {irreducible}");
}

#[test]
fn divergent_control_is_all_between_a_divergent_branch_and_its_post_dominator() {
    for seed in 0..500 {
        let function = &lane_program(seed).functions[0];
        let (dominators, _, uniformity) = analyze(function, Caution::Sound, Tuning::default());
        let post_dominators = PostDominators::new(function, &dominators);
        let mut expected = BTreeSet::new();
        for &branch in dominators.order().iter().filter(|&&block| uniformity.is_divergent_branch(function, block)) {
            let targets: BTreeSet<Block> = function.successors(branch).iter().map(|edge| edge.block).collect();
            let (mut seen, mut pending) =
                (BTreeSet::new(), Vec::from_iter(targets.iter().copied().filter(|_| targets.len() > 1)));
            while let Some(block) = pending.pop() {
                if Some(block) != post_dominators.ipdom(branch) && seen.insert(block) {
                    pending.extend(function.successors(block).iter().map(|edge| edge.block));
                }
            }
            expected.extend(seen);
        }
        let causes = divergent_control(function, &dominators, &post_dominators, &uniformity);
        let found: BTreeSet<Block> = function.blocks().filter(|&block| causes[block].is_some()).collect();
        assert_eq!(found, expected, "seed {seed}");
    }
}

/// The names in the first function must start with `d` exactly if their values are divergent.
fn check_names(module: &Module, caution: Caution) {
    let function = &module.functions[0];
    let (listing, uniformity) =
        (kernmill_formats::list(module, function), analyze(function, caution, Tuning::default()).2);
    let named =
        function.params().chain(function.all_insts()).filter(|&inst| listing.value_name(inst).starts_with(['d', 'u']));
    assert!(named.clone().count() > 2);
    for inst in named {
        assert_eq!(
            uniformity.is_divergent(inst),
            listing.value_name(inst).starts_with('d'),
            "{}",
            listing.lines[inst].text
        );
    }
}

#[test]
fn joins_and_loops_spread_divergence_no_further_than_they_must() {
    let text = r#"target triple = "amdgcn-amd-amdhsa"
        declare i32 @llvm.amdgcn.workitem.id.x()
        declare i32 @llvm.amdgcn.readfirstlane.i32(i32)
        declare i32 @llvm.amdgcn.new.and.unknown()
        define amdgpu_kernel void @f(ptr addrspace(1) %u_buffer, ptr %u_flat, i1 %u_flag) {
        entry:
          %d_lane = call i32 @llvm.amdgcn.workitem.id.x()
          %u_first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %d_lane)
          %d_unknown = call i32 @llvm.amdgcn.new.and.unknown()
          %u_global = load i32, ptr addrspace(1) %u_buffer
          %d_flat = load i32, ptr %u_flat
          %d_old = atomicrmw add ptr addrspace(1) %u_buffer, i32 1 monotonic
          %d_low = icmp ult i32 %d_lane, 4
          br i1 %d_low, label %outer, label %join
        outer:
          br i1 %u_flag, label %inner, label %inner_join
        inner:
          br label %inner_join
        inner_join:
          %u_inner = phi i32 [ 1, %outer ], [ 2, %inner ]
          br label %join
        join:
          %d_joined = phi i32 [ 0, %entry ], [ %u_inner, %inner_join ]
          %u_same = phi i32 [ %u_first, %entry ], [ undef, %inner_join ]
          br label %loop
        loop:
          %u_trip = phi i32 [ 0, %join ], [ %u_next, %loop ]
          %u_next = add i32 %u_trip, 1
          %d_more = icmp ult i32 %u_next, %d_lane
          br i1 %d_more, label %loop, label %after
        after:
          %d_trips = add i32 %u_next, 1
          %u_after = add i32 %u_first, 1
          ret void
        }"#;
    check_names(&parse(text), Caution::BackEnd);
}

#[test]
fn calls_on_nvptx_are_uniform_only_where_precision_is_asked_for() {
    let text = |group: &str| {
        format!(
            r#"target triple = "nvptx64-nvidia-cuda"
            declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
            declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
            define ptx_kernel void @f(i32 %u_count) {{
              %{group} = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
              %d_thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
              ret void
            }}"#
        )
    };
    check_names(&parse(&text("d_group")), Caution::BackEnd);
    check_names(&parse(&text("u_group")), Caution::Sound);
}

#[test]
fn built_ins_and_subgroup_operations_of_spirv() {
    let body = [
        "%d_lane = OpLoad %uint %lane",
        "%u_subgroup = OpLoad %uint %subgroup",
        "%u_first = OpGroupNonUniformBroadcastFirst %uint %three %d_lane",
        "%u_sum = OpGroupNonUniformIAdd %uint %three Reduce %d_lane",
        "%d_scan = OpGroupNonUniformIAdd %uint %three InclusiveScan %u_first",
        "%d_elected = OpGroupNonUniformElect %bool %three",
        "%u_shared = OpLoad %uint %shared",
        "%d_private = OpLoad %uint %private",
        "%d_old = OpAtomicIAdd %uint %shared %three %zero %three",
    ];
    let names: String = body
        .iter()
        .map(|line| line.split(' ').next().unwrap())
        .map(|id| format!("OpName {id} \"{}\"\n", &id[1..]))
        .collect();
    let text = format!(
        "OpCapability Shader
        OpCapability GroupNonUniformBallot
        OpCapability GroupNonUniformArithmetic
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" %lane %subgroup
        OpExecutionMode %main LocalSize 64 1 1
        {names}
        OpDecorate %lane BuiltIn LocalInvocationIndex
        OpDecorate %subgroup BuiltIn SubgroupId
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %three = OpConstant %uint 3
        %to_input = OpTypePointer Input %uint
        %to_shared = OpTypePointer Workgroup %uint
        %to_private = OpTypePointer Private %uint
        %lane = OpVariable %to_input Input
        %subgroup = OpVariable %to_input Input
        %shared = OpVariable %to_shared Workgroup
        %private = OpVariable %to_private Private
        %main = OpFunction %void None %action
        %start = OpLabel
        {}
        OpReturn
        OpFunctionEnd",
        body.join("\n")
    );
    check_names(&parse(&text), Caution::Sound);
}

#[test]
fn lanes_that_leave_an_irreducible_cycle_may_come_back_by_its_other_entry() {
    let text = r#"target triple = "amdgcn--"
        define void @f(i1 inreg %u_flag, i1 %d_flag) {
        entry:
          br i1 %u_flag, label %top, label %side
        top:
          %d_top = phi i32 [ 0, %entry ], [ 1, %last ]
          br i1 %u_flag, label %side, label %first
        side:
          br label %second
        first:
          br label %second
        second:
          br i1 %d_flag, label %last, label %first
        last:
          br i1 %u_flag, label %end, label %top
        end:
          ret void
        }"#;
    check_names(&parse(text), Caution::Sound);
}
