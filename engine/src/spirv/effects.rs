//! What opaque instructions may do. One that is not listed may do anything that its operands allow.

use crate::spirv::grammar::{Code, Opcode, SetKind};
use crate::{Attributes, Effects, Pool, Type, TypeKind, TypeTraits};
use rspirv::grammar::OperandKind;
use smallvec::SmallVec;
use spirv::{GlslStd450Op as Glsl, ImageOperands, MemoryAccess, OpenclStd100Op as OpenCl};

#[derive(Clone, Copy)]
pub struct Behaviour {
    pub effects: Effects,
    /// Of its pointer operands.
    pub pointers: Attributes,
    /// What it does besides if an operand is a function.
    pub callback: Effects,
    pub accesses_image: bool,
}

pub const SHARED: Effects = Effects::READS_SHARED.union(Effects::WRITES_SHARED);
pub const PRIVATE: Effects = Effects::READS_PRIVATE.union(Effects::WRITES_PRIVATE);
const HIDDEN: Effects = Effects::READS_HIDDEN.union(Effects::WRITES_HIDDEN);
pub const ARGUMENTS: Effects = Effects::READS_ARGUMENTS.union(Effects::WRITES_ARGUMENTS);
const LANES: Effects = Effects::LANE_DEPENDENT;
const TRAPS: Effects = Effects::MAY_TRAP;
/// Through its pointer operands, and nothing at all if it has none.
pub const ACCESSES: Effects = ARGUMENTS.union(TRAPS);
pub const SYNCHRONIZES: Effects = SHARED.union(Effects::ORDERED);
pub const ANYTHING: Effects =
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

pub fn of_opcode(opcode: &Opcode) -> Behaviour {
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

pub fn of_extended(set: SetKind, number: u32) -> Behaviour {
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

/// Whether an access with these memory operands takes part in communication between invocations.
pub fn communicates(mask: u32) -> bool {
    let ordering = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    mask & (ordering | MemoryAccess::VOLATILE | MemoryAccess::NON_PRIVATE_POINTER).bits() != 0
}

/// The attributes of each value operand, or none at all if there is no pointer among them.
pub type Arguments = SmallVec<[Attributes; 8]>;

impl Behaviour {
    /// What it comes to with a result of type `ty`. `values` are the operands' types, each with whether it is a
    /// constant. `words` are all operands with their kinds. `is_ordered` says that its memory is volatile or coherent.
    pub fn apply(
        self,
        pool: &Pool,
        ty: Type,
        values: impl Iterator<Item = (Type, bool)>,
        words: impl Iterator<Item = (u32, OperandKind)>,
        mut is_ordered: bool,
    ) -> (Effects, Arguments) {
        let (mut effects, mut arguments) = (self.effects, Arguments::new());
        let (mut is_spread, mut has_pointers) = (pool.type_traits(ty).contains(TypeTraits::LANE_SPREAD), false);
        for (ty, is_constant) in values {
            is_spread |= pool.type_traits(ty).contains(TypeTraits::LANE_SPREAD);
            arguments.push(match pool.type_kind(ty) {
                TypeKind::Pointer { .. } => {
                    has_pointers = true;
                    self.pointers
                }
                TypeKind::Function { .. } => {
                    effects |= self.callback;
                    Attributes::IMMEDIATE
                }
                _ if is_constant => Attributes::IMMEDIATE,
                _ => Attributes::empty(),
            });
        }
        if !has_pointers {
            // With no facts, every constant operand counts as immediate.
            arguments.clear();
            effects = if effects == ACCESSES { Effects::empty() } else { effects - ARGUMENTS };
        }
        for (word, kind) in words {
            let texel = ImageOperands::from_bits_retain(if kind == OperandKind::ImageOperands { word } else { 0 });
            is_ordered |= kind == OperandKind::MemoryAccess && communicates(word);
            is_ordered |= texel.intersects(ImageOperands::VOLATILE_TEXEL | ImageOperands::NON_PRIVATE_TEXEL);
            is_spread |= texel.contains(ImageOperands::BIAS);
            if ImageOperands::from_bits(texel.bits()).is_none() {
                effects |= ANYTHING - PRIVATE - ARGUMENTS;
            }
        }
        if is_spread {
            effects |= Effects::LANE_DEPENDENT;
        }
        if is_ordered && effects.intersects(Effects::MEMORY) {
            effects |= SYNCHRONIZES;
        }
        (effects, arguments)
    }
}
