//! What the names of LLVM's GPU intrinsics say about lanes. Any other intrinsic is judged by its effects.

use super::sources::Lanes;
use kernmill_engine::{Function, Inst, Op};

/// They have no effects, and yet tell lanes apart.
const PER_LANE: &str = "amdgcn.workitem.id. amdgcn.mbcnt. r600.read.tidig. nvvm.read.ptx.sreg.tid. \
    nvvm.read.ptx.sreg.lane dx.thread.id dx.flattened.thread.id spv.thread.id spv.flattened.thread.id threadlocal.address";

/// AMDGPU keeps their results in scalar registers.
const SCALAR: &str =
    "amdgcn.readfirstlane amdgcn.readlane amdgcn.ballot amdgcn.icmp amdgcn.fcmp amdgcn.if.break amdgcn.s.getpc";

/// They too give all lanes one result.
const REDUCING: &str = "amdgcn.wave.reduce. nvvm.activemask nvvm.barrier0. dx.wave.all dx.wave.any dx.wave.reduce. \
    spv.wave.all spv.wave.any spv.wave.reduce.";

/// OpenCL's functions, as clang names them.
const OPENCL_PER_LANE: &str = "_Z13get_global_idj _Z12get_local_idj _Z22get_sub_group_local_idv";

fn is_among(name: &[u8], prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// `None` if the name says nothing.
pub(super) fn lanes_of(name: &[u8]) -> Option<Lanes> {
    let Some(name) = name.strip_prefix(b"llvm.") else {
        return is_among(name, OPENCL_PER_LANE).then_some(Lanes::Differ);
    };
    if is_among(name, PER_LANE) {
        return Some(Lanes::Differ);
    }
    (is_among(name, SCALAR) || is_among(name, REDUCING)).then_some(Lanes::Agree)
}

/// Whether LLVM's code generators know that all lanes get one result.
pub(super) fn is_known_to_back_end(name: &[u8]) -> bool {
    name.strip_prefix(b"llvm.").is_some_and(|name| is_among(name, SCALAR))
}

/// AMDGPU's `if` and `else` give each lane a flag, and then the mask of all lanes.
pub(super) fn extracts_lane_mask(function: &Function, extract: Inst) -> bool {
    let Some((call, Op::Call)) = function.definition(function.operand(extract, 0)) else { return false };
    let name = function.callee(call).map(|callee| function.pool.symbol(function.pool.global(callee).name));
    name.is_some_and(|name| is_among(name, "llvm.amdgcn.if.i llvm.amdgcn.else.i"))
        && function.operands(extract).skip(1).map(|index| function.pool.as_u64(index)).eq([Some(1)])
}
