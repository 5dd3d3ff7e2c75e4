//! What opaque instructions may do. One that is not listed may do anything that its operands allow.

use crate::spirv::grammar::{Code, Opcode, SetKind};
use kernmill_engine::{Attributes, Effects};
use spirv::{GlslStd450Op as Glsl, OpenclStd100Op as OpenCl};

#[derive(Clone, Copy)]
pub(super) struct Behaviour {
    pub effects: Effects,
    /// Of its pointer operands.
    pub pointers: Attributes,
    /// What it does besides if an operand is a function.
    pub callback: Effects,
    pub accesses_image: bool,
}

pub(super) const SHARED: Effects = Effects::READS_SHARED.union(Effects::WRITES_SHARED);
pub(super) const PRIVATE: Effects = Effects::READS_PRIVATE.union(Effects::WRITES_PRIVATE);
const HIDDEN: Effects = Effects::READS_HIDDEN.union(Effects::WRITES_HIDDEN);
pub(super) const ARGUMENTS: Effects = Effects::READS_ARGUMENTS.union(Effects::WRITES_ARGUMENTS);
const LANES: Effects = Effects::LANE_DEPENDENT;
const TRAPS: Effects = Effects::MAY_TRAP;
/// Through its pointer operands, and nothing at all if it has none.
pub(super) const ACCESSES: Effects = ARGUMENTS.union(TRAPS);
pub(super) const SYNCHRONIZES: Effects = SHARED.union(Effects::ORDERED);
pub(super) const ANYTHING: Effects =
    Effects::UNKNOWN.difference(Effects::MAY_UNWIND).union(Effects::ORDERED).union(Effects::LANE_DEPENDENT);

/// It may keep or return its pointers.
fn capturing(effects: Effects) -> Behaviour {
    Behaviour { effects, pointers: Attributes::empty(), callback: ANYTHING, accesses_image: false }
}

fn borrowing(effects: Effects) -> Behaviour {
    let mut pointers = Attributes::NO_CAPTURE;
    pointers.set(Attributes::NOT_READ, !effects.contains(Effects::READS_ARGUMENTS));
    pointers.set(Attributes::NOT_WRITTEN, !effects.contains(Effects::WRITES_ARGUMENTS));
    Behaviour { pointers, ..capturing(effects) }
}

/// Its pointers must be the variables themselves.
fn naming(effects: Effects) -> Behaviour {
    let behaviour = borrowing(effects);
    Behaviour { pointers: behaviour.pointers | Attributes::WHOLE_VARIABLE, ..behaviour }
}

pub(super) fn of_opcode(opcode: &Opcode) -> Behaviour {
    use Code::*;
    let code = opcode.code;
    let within = |first: Code, last: Code| (first as u32..=last as u32).contains(&(code as u32));
    let pure = capturing(Effects::empty());
    match code {
        UDiv | SDiv | UMod | SRem | SMod | ConvertFToU | ConvertFToS => capturing(TRAPS),
        VectorExtractDynamic | VectorInsertDynamic => capturing(TRAPS),
        _ if within(ConvertFToU, BitCount) || within(VectorShuffle, SampledImage) => pure,
        _ if within(CopyLogical, PtrDiff) || within(SDot, SUDotAccSat) => pure,
        _ if within(UCountLeadingZerosINTEL, UMul32x16INTEL) || within(ConvertUToImageNV, ConvertSampledImageToUNV) => {
            pure
        }
        _ if within(CreateTensorLayoutNV, TensorViewSetStrideNV) => pure,
        TensorViewSetClipNV | TensorLayoutSetBlockSizeNV | CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV => {
            pure
        }
        Image | ImageSparseTexelsResident | FmaKHR | SizeOf | CompositeConstructReplicateEXT | ExpectKHR => pure,
        ConvertUToAccelerationStructureKHR | ConvertFToBF16INTEL | ConvertBF16ToFINTEL | RoundFToTF32INTEL => pure,
        BitwiseFunctionINTEL | ConstantSampler => pure,
        ArithmeticFenceEXT => capturing(Effects::PINNED | Effects::NO_DUPLICATE),
        ArrayLength | UntypedArrayLengthKHR | GenericPtrMemSemantics => borrowing(TRAPS),
        AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | RawAccessChainNV => {
            capturing(TRAPS)
        }
        UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR | UntypedPtrAccessChainKHR => capturing(TRAPS),
        UntypedInBoundsPtrAccessChainKHR | ImageTexelPointer | UntypedImageTexelPointerEXT | BufferPointerEXT => {
            capturing(TRAPS)
        }

        Load => borrowing(Effects::READS_ARGUMENTS | TRAPS),
        Store => capturing(ACCESSES),
        CopyMemory | CopyMemorySized | LifetimeStart | LifetimeStop => borrowing(ACCESSES),
        CooperativeMatrixLoadKHR
        | CooperativeMatrixLoadNV
        | CooperativeMatrixLoadTensorNV
        | CooperativeVectorLoadNV => {
            Behaviour { callback: Effects::READS, ..borrowing(Effects::READS_ARGUMENTS | LANES | TRAPS) }
        }
        CooperativeMatrixStoreKHR
        | CooperativeMatrixStoreNV
        | CooperativeMatrixStoreTensorNV
        | CooperativeVectorStoreNV => borrowing(ARGUMENTS | LANES | TRAPS),
        CooperativeMatrixMulAddKHR | CooperativeMatrixMulAddNV | CooperativeMatrixConvertNV => capturing(LANES),
        CooperativeMatrixTransposeNV | CooperativeMatrixReduceNV | CooperativeMatrixPerElementOpNV => capturing(LANES),

        ImageRead | ImageSparseRead => Behaviour { accesses_image: true, ..capturing(Effects::READS_SHARED | TRAPS) },
        ImageWrite => Behaviour { accesses_image: true, ..capturing(Effects::WRITES_SHARED | TRAPS) },
        ImageQueryLod | ImageSampleFootprintNV => capturing(LANES | TRAPS),
        _ if within(ImageSampleImplicitLod, ImageQuerySamples)
            || within(ImageSparseSampleImplicitLod, ImageSparseDrefGather) =>
        {
            capturing(if opcode.name.ends_with("ImplicitLod") { LANES | TRAPS } else { TRAPS })
        }
        FragmentMaskFetchAMD | FragmentFetchAMD => capturing(TRAPS),

        _ if within(DPdx, FwidthCoarse) || within(GroupAll, GroupSMax) => capturing(LANES),
        _ if within(SubgroupAllKHR, SubgroupReadInvocationKHR) || within(GroupIMulKHR, GroupLogicalXorKHR) => {
            capturing(LANES)
        }
        _ if within(GroupIAddNonUniformAMD, GroupSMaxNonUniformAMD) => capturing(LANES),
        _ if within(SubgroupShuffleINTEL, SubgroupShuffleXorINTEL) => capturing(LANES),
        SubgroupBallotKHR | SubgroupFirstInvocationKHR => capturing(LANES),
        _ if opcode.name.starts_with("GroupNonUniform") => capturing(LANES),

        AtomicStore | AtomicExchange | AtomicCompareExchange | AtomicCompareExchangeWeak => {
            capturing(ARGUMENTS | SYNCHRONIZES | TRAPS)
        }
        _ if opcode.name.starts_with("Atomic") => borrowing(ARGUMENTS | SYNCHRONIZES | TRAPS),
        MemoryBarrier => capturing(SYNCHRONIZES),
        ControlBarrier | BeginInvocationInterlockEXT | EndInvocationInterlockEXT => capturing(SYNCHRONIZES | LANES),
        EmitVertex | EmitStreamVertex => capturing(PRIVATE | HIDDEN | Effects::ORDERED),
        EndPrimitive | EndStreamPrimitive | ReadClockKHR => capturing(HIDDEN | Effects::ORDERED),
        DemoteToHelperInvocation => capturing(SYNCHRONIZES | HIDDEN | LANES | Effects::MAY_NOT_RETURN),
        IsHelperInvocationEXT => capturing(Effects::READS_HIDDEN | LANES),
        Kill | TerminateInvocation => capturing(Effects::READS_SHARED | Effects::MAY_NOT_RETURN | Effects::ORDERED),

        _ if opcode.name.starts_with("RayQueryGet") || opcode.name.starts_with("RayQueryIs") => {
            naming(Effects::READS_ARGUMENTS | TRAPS)
        }
        _ if opcode.name.starts_with("RayQuery") => naming(ACCESSES),
        FunctionPointerCallINTEL | AsmCallINTEL => capturing(ANYTHING),
        // Other stages see payloads, which count as shared, and never an invocation's private memory.
        TraceRayKHR | TraceRayMotionNV | ExecuteCallableKHR | EmitMeshTasksEXT => naming(ANYTHING - PRIVATE),
        _ if opcode.name.contains("HitObject") => naming(ANYTHING - PRIVATE),
        _ => capturing(ANYTHING - PRIVATE),
    }
}

pub(super) fn of_extended(set: SetKind, number: u32) -> Behaviour {
    match set {
        SetKind::Glsl => match Glsl::from_u32(number) {
            Some(Glsl::Modf | Glsl::Frexp) => borrowing(Effects::WRITES_ARGUMENTS | TRAPS),
            Some(Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset) => {
                borrowing(Effects::READS_ARGUMENTS | LANES)
            }
            Some(_) => capturing(Effects::empty()),
            None => capturing(ANYTHING),
        },
        SetKind::OpenCl => match OpenCl::from_u32(number) {
            Some(OpenCl::printf) | None => capturing(ANYTHING),
            Some(_) => borrowing(ACCESSES),
        },
        SetKind::Pure => capturing(Effects::empty()),
        SetKind::NonSemantic => borrowing(Effects::READS_ARGUMENTS | HIDDEN | LANES),
        _ => capturing(ANYTHING),
    }
}
