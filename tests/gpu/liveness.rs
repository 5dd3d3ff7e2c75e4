//! Liveness and pressure against the iterative algorithm.

use crate::programs::lane_program;
use kernmill_engine::{Block, Function, Inst, Meter, Op, Tuning, Value};
use kernmill_scenes::{Dialect, random_cfg_program, random_program, scene};
use kernmill_systems::analysis::{Caution, Dominators, Liveness, Loops, Pressure, Uniformity, Words};
use kernmill_testkit::{edit_pool, on_small_stack, optimize};
use std::collections::{BTreeMap, BTreeSet};

type Live = BTreeSet<Inst>;

/// What is live at the start of each block, and after each instruction.
fn iterate(function: &Function, order: &[Block]) -> (BTreeMap<Block, Live>, BTreeMap<Inst, Live>) {
    let (mut at_starts, mut after): (BTreeMap<Block, Live>, BTreeMap<Inst, Live>) = Default::default();
    loop {
        let before = at_starts.clone();
        for &block in order.iter().rev() {
            let mut live = Live::new();
            for edge in function.successors(block) {
                live.extend(at_starts.get(&edge.block).into_iter().flatten());
                live.extend(function.phis(edge.block).filter_map(|phi| function.operand(phi, edge.slot()).as_inst()));
            }
            for inst in function.insts_backward(block) {
                after.insert(inst, live.clone());
                if function.op(inst) != Op::Phi {
                    live.remove(&inst);
                    live.extend(function.operands(inst).filter_map(Value::as_inst));
                }
            }
            live.retain(|&value| function.block_of(value) != block);
            at_starts.insert(block, live);
        }
        if at_starts == before {
            return (at_starts, after);
        }
    }
}

fn check(name: &str, function: &Function) {
    let (dominators, meter) = (&Dominators::new(function, Tuning::default()), &Meter::default());
    let loops = &Loops::new(function, dominators);
    let (liveness, uniformity) = (
        Liveness::new(function, dominators, loops, meter),
        Uniformity::new(function, dominators, loops, Caution::Sound, meter),
    );
    let pressure = Pressure::new(function, dominators, loops, &uniformity, &liveness);
    let (at_starts, after) = iterate(function, dominators.order());
    for (block, expected) in at_starts {
        assert_eq!(liveness.live_in(block).collect::<Live>(), expected, "{name}: {block:?}");
    }
    let mut peak = Words::default();
    for (inst, expected) in after {
        assert_eq!(Live::from_iter(liveness.live_after(function, inst)), expected, "{name}: {inst:?}");
        let words = expected.iter().fold(Words::default(), |sum, &value| sum + Words::of(function, &uniformity, value));
        assert_eq!(pressure.after(inst), words, "{name}: {inst:?}");
        peak = peak.max(words);
    }
    assert_eq!(pressure.peak(), peak, "{name}");
}

#[test]
fn liveness_and_pressure_equal_the_iterative_ones() {
    for seed in 0..400 {
        check(&format!("lanes {seed}"), &lane_program(seed).functions[0]);
    }
    let mut modules: Vec<_> =
        (0..30).flat_map(|seed| [random_cfg_program(seed), random_program(seed, Dialect::Spirv)]).collect();
    // More values than one word or one level of words holds.
    modules.push(scene("ubershader").unwrap().build(6000, 1, Dialect::Spirv).unwrap());
    for (index, mut module) in modules.into_iter().enumerate() {
        optimize(&mut module, "inline,sroa");
        module.functions.iter().for_each(|function| check(&format!("program {index}"), function));
    }
}

#[test]
fn the_work_of_liveness_and_uniformity_grows_linearly_on_a_small_stack() {
    for scene in kernmill_scenes::SCENES {
        let work_at = |size| {
            let mut module = scene.build(size, 1, Dialect::Llvm).unwrap();
            optimize(&mut module, "mem2reg");
            edit_pool(&mut module, |pool| pool.target_mut().has_lanes = true);
            let (meter, mut counters) = (Meter::default(), kernmill_engine::Counters::default());
            for function in &module.functions {
                let dominators = &Dominators::new(function, Tuning::SERIAL);
                let loops = &Loops::new(function, dominators);
                Uniformity::new(function, dominators, loops, Caution::Sound, &meter);
                Liveness::new(function, dominators, loops, &meter);
            }
            meter.report(&mut counters);
            counters.get("work") as f64 / module.inst_count() as f64
        };
        let (small, large) = on_small_stack(|| (work_at(3000), work_at(12_000)));
        assert!(small > 0.0 && large <= 1.5 * small + 1.0, "{}: {small} steps each became {large}", scene.name);
    }
}
