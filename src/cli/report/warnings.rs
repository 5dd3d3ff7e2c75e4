//! Likely bugs. To stay quiet on correct shaders, only divergence with a known source counts.

use super::findings::{Finding, Reason, Topic};
use kernmill_engine::spirv::{Capability, Code, Scope};
use kernmill_engine::{Block, Function, IdSet, Inst, Meaning, Meter, Op, Tuning, TypeTraits, Value};
use kernmill_systems::analysis::{Caution, Dominators, Loops, PostDominators, Uniformity, divergent_control};

const DERIVATIVE: Reason =
    ("derivative", "a derivative may be taken by only some lanes of a quad, after the branch at");
const BARRIER: Reason = ("barrier", "a barrier may be reached by only some lanes, after the branch at");
const DESCRIPTOR: Reason = ("descriptor_index", "a descriptor's index may differ between lanes, and is not NonUniform");

pub fn find(function: &Function, dominators: &Dominators, loops: &Loops, findings: &mut Vec<Finding>) {
    let uniformity = Uniformity::new(function, dominators, loops, Caution::Hopeful, &Meter::default());
    undeclared_indices(function, dominators, &uniformity, findings);
    let operations = function.insts_where(|op| matches!(op, Op::Opaque | Op::Call));
    let collective: Vec<_> = operations.filter_map(|inst| Some((inst, needs_all_lanes(function, inst)?))).collect();
    if collective.is_empty() {
        return;
    }
    let flow = without_dead_ends(function);
    let dominators = Dominators::new(&flow, Tuning::SERIAL);
    let causes = divergent_control(&flow, &dominators, &PostDominators::new(&flow, &dominators), &uniformity);
    for (inst, reason) in collective {
        if let Some(branch) = causes[function.block_of(inst)] {
            findings.push(Finding::new(Topic::Warning, inst, 1).because(reason, Some(function.terminator(branch))));
        }
    }
}

fn needs_all_lanes(function: &Function, inst: Inst) -> Option<Reason> {
    use Code::*;
    if function.op(inst) == Op::Call {
        return by_name(&function.pool.global_name(function.callee(inst)?));
    }
    match function.opcode(inst)? {
        ControlBarrier => {
            (function.pool.as_u64(function.operand(inst, 0))? <= Scope::Workgroup as u64).then_some(BARRIER)
        }
        DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine | DPdxCoarse | DPdyCoarse | FwidthCoarse => {
            Some(DERIVATIVE)
        }
        ImageSampleImplicitLod | ImageSampleDrefImplicitLod | ImageSampleProjImplicitLod | ImageQueryLod => {
            Some(DERIVATIVE)
        }
        ImageSampleProjDrefImplicitLod | ImageSparseSampleImplicitLod | ImageSparseSampleDrefImplicitLod => {
            Some(DERIVATIVE)
        }
        _ => None,
    }
}

fn by_name(callee: &str) -> Option<Reason> {
    const BARRIERS: &str =
        "llvm.amdgcn.s.barrier llvm.nvvm.barrier0 llvm.nvvm.barrier.cta.sync.aligned.all _Z7barrierj";
    if let Some(variant) = callee.strip_prefix("llvm.amdgcn.image.sample.") {
        let has_own_level = variant.split('.').any(|part| matches!(part, "l" | "lz" | "d" | "cd"));
        return (!has_own_level).then_some(DERIVATIVE);
    }
    BARRIERS.split(' ').any(|barrier| barrier == callee).then_some(BARRIER)
}

/// The same blocks without the edges from which no path returns. Lanes that are discarded split no one off.
fn without_dead_ends(function: &Function) -> Function {
    let mut pending: Vec<Block> = function.insts_where(|op| op == Op::Return).map(|it| function.block_of(it)).collect();
    let mut returning: IdSet<Block> = pending.iter().copied().collect();
    while let Some(block) = pending.pop() {
        pending.extend(function.predecessors(block).iter().map(|edge| edge.block).filter(|&it| returning.insert(it)));
    }
    let mut flow = function.clone();
    for block in returning.iter().filter(|&block| function.op(function.terminator(block)).is_plain_branch()) {
        let edges = function.successors(block);
        let Some(onward) = edges.iter().position(|edge| returning.contains(edge.block)) else { continue };
        for index in (0..edges.len()).filter(|&index| !returning.contains(edges[index].block)) {
            flow.redirect(block, index, edges[onward].block, &function.phi_values(block, onward));
        }
    }
    flow
}

fn undeclared_indices(
    function: &Function,
    dominators: &Dominators,
    uniformity: &Uniformity,
    findings: &mut Vec<Finding>,
) {
    let pool = &function.pool;
    let declaring = Capability::ShaderNonUniform as u32..=Capability::StorageTexelBufferArrayNonUniformIndexing as u32;
    let is_unrelated = |capability| {
        capability > *declaring.start() && capability < Capability::UniformBufferArrayNonUniformIndexing as u32
    };
    let may_declare = pool.interface().capabilities.iter().any(|&it| declaring.contains(&it) && !is_unrelated(it));
    // The pointers and handles whose descriptor differs between lanes.
    let mut varying = IdSet::default();
    for inst in dominators.order().iter().flat_map(|&block| function.insts(block)) {
        let chooses = function.descriptor_indices(inst).any(|index| uniformity.is_divergent(index));
        if !chooses && !function.operands(inst).filter_map(Value::as_inst).any(|operand| varying.contains(operand)) {
            continue;
        }
        if pool.type_traits(function.ty(inst)).intersects(TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER) || chooses {
            varying.insert(inst);
        } else if function.op(inst) != Op::Call
            && (!may_declare || function.has_note(inst, Meaning::UniformDescriptors))
        {
            findings.push(Finding::new(Topic::Warning, inst, 1).because(DESCRIPTOR, None));
        }
    }
}
