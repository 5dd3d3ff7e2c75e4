//! What SPIR-V's opcodes, storage classes and built-ins say about lanes.

use super::sources::Lanes;
use kernmill_engine::spirv::{BuiltIn, Code, Decoration, Dim, StorageClass};
use kernmill_engine::{AddressSpace, Attributes, Function, Inst, Op, Value};

/// `None` for an operation that its effects describe well enough.
pub(super) fn lanes_of(function: &Function, inst: Inst) -> Option<Lanes> {
    use Code::*;
    const REDUCE: u32 = 0;
    let code = function.opcode(inst)?;
    let within = |first: Code, last: Code| (first as u32..=last as u32).contains(&(code as u32));
    let is_reduction =
        || function.operation(inst).is_some_and(|it| it.operands.get(1).and_then(|it| it.literal()) == Some(REDUCE));
    let is_arithmetic = within(GroupNonUniformIAdd, GroupNonUniformLogicalXor)
        || within(GroupIAdd, GroupSMax)
        || within(GroupIAddNonUniformAMD, GroupSMaxNonUniformAMD)
        || within(GroupIMulKHR, GroupLogicalXorKHR);
    Some(match code {
        _ if within(GroupNonUniformAll, GroupNonUniformBallot) || within(GroupAll, GroupBroadcast) => Lanes::Agree,
        SubgroupBallotKHR | SubgroupFirstInvocationKHR | SubgroupReadInvocationKHR => Lanes::Agree,
        SubgroupAllKHR | SubgroupAnyKHR | SubgroupAllEqualKHR => Lanes::Agree,
        _ if is_arithmetic && is_reduction() => Lanes::Agree,
        GroupNonUniformBallotBitCount if is_reduction() => Lanes::FollowOperands,
        GroupNonUniformBallotBitExtract | GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => {
            Lanes::FollowOperands
        }
        // They look at other lanes, which hold the same.
        GroupNonUniformShuffle | ImageQueryLod => Lanes::FollowOperands,
        _ if within(DPdx, FwidthCoarse) || within(ImageSampleImplicitLod, ImageDrefGather) => Lanes::FollowOperands,
        ImageRead | ImageSparseRead | FragmentFetchAMD | FragmentMaskFetchAMD if reads_own_pixel(function, inst) => {
            Lanes::Differ
        }
        _ => return None,
    })
}

/// The coordinate of an input attachment counts from the lane's own pixel.
fn reads_own_pixel(function: &Function, read: Inst) -> bool {
    let image = function.operands(read).next().and_then(|image| function.pool.type_operation(function.type_of(image)));
    image.and_then(|image| image.operands.get(1)?.literal()).is_none_or(|dim| dim == Dim::DimSubpassData as u32)
}

/// What lanes find at one address, or `None` if that depends on what each has stored there.
pub(super) fn lanes_of_memory(function: &Function, space: AddressSpace, address: Value) -> Option<Lanes> {
    use StorageClass::*;
    match StorageClass::from_u32(space.0) {
        Some(UniformConstant | Uniform | PushConstant | StorageBuffer | PhysicalStorageBuffer | Workgroup) => {
            Some(Lanes::FollowOperands)
        }
        Some(CrossWorkgroup | TaskPayloadWorkgroupEXT) => Some(Lanes::FollowOperands),
        Some(Input) if is_common_built_in(function, variable_of(function, address)) => Some(Lanes::FollowOperands),
        Some(Function | Private | Generic) => {
            let variable = variable_of(function, address);
            let is_constant =
                variable.is_const() && function.variable_attributes(variable).contains(Attributes::NOT_WRITTEN);
            is_constant.then_some(Lanes::FollowOperands)
        }
        _ => Some(Lanes::Differ),
    }
}

/// The variable that the address is in, if a few steps lead there.
fn variable_of(function: &Function, mut address: Value) -> Value {
    const MOST_STEPS: usize = 8;
    for _ in 0..MOST_STEPS {
        let Some((inst, Op::AccessChain | Op::Copy)) = function.definition(address) else { break };
        address = function.operand(inst, 0);
    }
    address
}

/// Whether the input holds the same for all lanes of a subgroup.
fn is_common_built_in(function: &Function, variable: Value) -> bool {
    use BuiltIn::*;
    let Some(global) = function.pool.as_global(variable) else { return false };
    let built_in = function.pool.interface().decoration(global, Decoration::BuiltIn);
    matches!(
        built_in.and_then(|decoration| BuiltIn::from_u32(decoration.literal()?)),
        Some(
            NumWorkgroups
                | WorkgroupSize
                | WorkgroupId
                | WorkDim
                | GlobalSize
                | GlobalOffset
                | EnqueuedWorkgroupSize
                | SubgroupSize
                | SubgroupMaxSize
                | NumSubgroups
                | NumEnqueuedSubgroups
                | SubgroupId
                | DrawIndex
                | DeviceIndex
                | LaunchSizeKHR
        )
    )
}
