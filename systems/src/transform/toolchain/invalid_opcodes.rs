//! `replace-invalid-opcode`: takes out the instructions that no stage of the module may execute. DXC asks for this after
//! legalization, since shared HLSL code can bring a fragment shader's instructions into any stage.

use crate::{Functions, Pass, Scope, system};
use kernmill_engine::spirv::{Capability, Code, ExecutionModel, Interface};
use kernmill_engine::{Inst, Op};

pub const PASS: Pass = Pass {
    name: "replace-invalid-opcode",
    summary: "Replace derivatives by zero, and remove barriers, if no stage of the module may have them",
    options: &[],
    scope: Scope::Function,
    system: || system(replace_invalid_opcodes),
};

fn replace_invalid_opcodes(functions: Functions) {
    functions.for_each(|function, (), job| {
        let interface = function.pool.interface();
        // A library's functions may end up in any stage.
        if interface.entry_points.is_empty() || interface.has_capability(Capability::Linkage) {
            return;
        }
        let allows_derivatives = allows_derivatives(interface);
        let allows_barriers = allows_barriers(interface);
        job.work(function.inst_count());
        let opaque: Vec<Inst> = function.insts_where(|op| op == Op::Opaque).collect();
        for inst in opaque {
            match function.opcode(inst) {
                Some(Code::ControlBarrier) if !allows_barriers => function.remove(inst),
                Some(code) if !allows_derivatives && takes_derivatives(code) => {
                    let zero = function.pool.zero(function.ty(inst));
                    function.replace(inst, zero);
                }
                _ => continue,
            }
            job.count("replaced", 1);
        }
    });
}

fn allows_derivatives(interface: &Interface) -> bool {
    interface.entry_points.iter().any(|entry| entry.has_stage(ExecutionModel::Fragment))
        || interface.has_capability(Capability::ComputeDerivativeGroupQuadsKHR)
        || interface.has_capability(Capability::ComputeDerivativeGroupLinearKHR)
}

/// Since SPIR-V 1.3 every stage may have them.
fn allows_barriers(interface: &Interface) -> bool {
    use ExecutionModel::*;
    let without_barriers = [Vertex, TessellationEvaluation, Geometry, Fragment].map(|stage| stage as u32);
    interface.version >= 0x1_0300 || interface.entry_points.iter().any(|entry| !without_barriers.contains(&entry.stage))
}

fn takes_derivatives(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        DPdx | DPdy
            | Fwidth
            | DPdxFine
            | DPdyFine
            | FwidthFine
            | DPdxCoarse
            | DPdyCoarse
            | FwidthCoarse
            | ImageQueryLod
            | ImageSampleImplicitLod
            | ImageSampleDrefImplicitLod
            | ImageSampleProjImplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSparseSampleImplicitLod
            | ImageSparseSampleDrefImplicitLod
    )
}
