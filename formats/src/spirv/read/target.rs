//! What capabilities, the memory model, entry points and execution modes say about the whole module.

use super::Reader;
use crate::spirv::grammar::Code;
use crate::spirv::syntax::Section;
use crate::spirv::word::InputId;
use crate::{Position, ReadError};
use kernmill_engine::{AddressSpace, FunctionTraits, SpaceKind, Target};
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, StorageClass};

#[derive(Default)]
pub(super) struct Environment {
    /// Float modes are stated per entry point and width. Every function gets all of them, which only forbids more.
    pub float_modes: FunctionTraits,
    /// Whether other invocations can see outputs, as in tessellation control and mesh shaders.
    pub shares_outputs: bool,
    /// Whether a mesh shader is among the entry points, which may not read its outputs.
    pub writes_meshes: bool,
    pub traces_rays: bool,
    pub names_payloads_by_location: bool,
    pub demotes: bool,
    /// Whether pointers may overlap without saying so.
    pub aliases_freely: bool,
}

/// What the stages of a ray tracing pipeline hand to each other.
const RAY_CLASSES: [StorageClass; 7] = [
    StorageClass::RayPayloadKHR,
    StorageClass::IncomingRayPayloadKHR,
    StorageClass::CallableDataKHR,
    StorageClass::IncomingCallableDataKHR,
    StorageClass::HitAttributeKHR,
    StorageClass::HitObjectAttributeNV,
    StorageClass::HitObjectAttributeEXT,
];

pub(super) fn space(class: StorageClass) -> AddressSpace {
    AddressSpace(class as u32)
}

impl Reader<'_> {
    pub(super) fn survey(&mut self) -> Result<Target, ReadError> {
        let mut target = Target::shader();
        target.variable_pointer_spaces = Some(vec![space(StorageClass::PhysicalStorageBuffer)]);
        let mut has_memory_model = false;
        for decl in self.syntax.decls.ids() {
            let words = self.syntax.words(decl);
            let [first, second] = [1, 2].map(|position| words.get(position).map_or(0, |word| word.value()));
            match self.syntax.decls[decl].code {
                Code::Capability => self.note_capability(first, &mut target),
                Code::MemoryModel => {
                    has_memory_model = self.syntax.decls[decl].section == Section::Head;
                    self.facts.environment.aliases_freely = second == MemoryModel::OpenCL as u32;
                    match AddressingModel::from_u32(first) {
                        Some(AddressingModel::Physical32) => address_physically(&mut target, 32),
                        Some(AddressingModel::Physical64) => address_physically(&mut target, 64),
                        _ => {}
                    }
                }
                Code::TypeMatrix => target.has_matrices = true,
                Code::TypeArray | Code::TypeRuntimeArray => {
                    target.has_buffer_arrays |= self.syntax.decoration(InputId::at(second), Decoration::Block).is_some()
                }
                Code::EntryPoint => self.facts.environment.note_stage(first),
                Code::ExecutionMode | Code::ExecutionModeId => self.facts.environment.note_mode(second, &mut target),
                Code::Decorate => match Decoration::from_u32(second) {
                    Some(Decoration::NoSignedWrap | Decoration::NoUnsignedWrap) => {
                        self.syntax.has_wrap_decorations = true
                    }
                    Some(Decoration::NonUniform) => self.syntax.has_non_uniform = true,
                    Some(Decoration::FPRoundingMode) => self.facts.has_rounding_decorations = true,
                    Some(Decoration::Volatile | Decoration::Coherent) => self.facts.ordered.exists = true,
                    Some(decoration) if sets_float_mode(decoration) => {
                        self.facts.environment.float_modes |= FunctionTraits::STRICT_FLOATS
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        if !has_memory_model {
            return Err(ReadError::new(Position::File, "the module has no OpMemoryModel before its types"));
        }
        target.requires_constructs = !self.syntax.is_kernel;
        self.facts.environment.add_spaces(&mut target);
        Ok(target)
    }

    fn note_capability(&mut self, capability: u32, target: &mut Target) {
        let mut computes_ints = |width| {
            target.int_widths.iter_mut().filter(|known| !known.contains(&width)).for_each(|known| known.push(width))
        };
        match Capability::from_u32(capability) {
            Some(Capability::Int8) => computes_ints(8),
            Some(Capability::Int16) => computes_ints(16),
            Some(Capability::Int64 | Capability::Int64Atomics) => computes_ints(64),
            Some(Capability::Float16) => target.computes_half_floats = true,
            Some(Capability::DescriptorHeapEXT | Capability::BindlessTextureNV) => {
                self.facts.ordered.has_bindless_images = true
            }
            Some(Capability::RayTracingNV) => self.facts.environment.names_payloads_by_location = true,
            Some(Capability::Kernel) => self.syntax.is_kernel = true,
            Some(Capability::DemoteToHelperInvocation) => self.facts.environment.demotes = true,
            // The lesser capability only allows a choice within one buffer, which no pass could tell.
            Some(Capability::VariablePointers) => {
                target.limited_pointer_spaces = [StorageClass::StorageBuffer, StorageClass::Workgroup].map(space).into()
            }
            _ => {}
        }
    }
}

/// Such a pointer can be cast to any other, so types get the sizes and alignments that OpenCL gives them.
fn address_physically(target: &mut Target, bits: u32) {
    target.variable_pointer_spaces = None;
    target.has_notional_layout = false;
    target.layout.int_alignments = vec![(8, 1), (16, 2), (32, 4), (64, 8)];
    let pointer = &mut target.layout.pointers[0];
    (pointer.bits, pointer.index_bits, pointer.alignment) = (bits, bits, u64::from(bits / 8));
}

/// Whether the decoration of a function changes its floats, and those of its callees.
pub(super) fn sets_float_mode(decoration: Decoration) -> bool {
    use Decoration::*;
    matches!(decoration, FunctionRoundingModeINTEL | FunctionDenormModeINTEL | FunctionFloatingPointModeINTEL)
}

impl Environment {
    fn note_stage(&mut self, model: u32) {
        use ExecutionModel::*;
        match ExecutionModel::from_u32(model) {
            Some(MeshEXT) => (self.shares_outputs, self.writes_meshes) = (true, true),
            Some(TessellationControl | MeshNV | TaskNV | TaskEXT) | None => self.shares_outputs = true,
            Some(RayGenerationKHR | IntersectionKHR | AnyHitKHR | ClosestHitKHR | MissKHR | CallableKHR) => {
                self.traces_rays = true
            }
            _ => {}
        }
    }

    fn note_mode(&mut self, mode: u32, target: &mut Target) {
        // `ArithmeticPoisonKHR` and `OpacityMicromapIdKHR`, which are newer than the grammar.
        const HARMLESS: [u32; 2] = [5157, 6031];
        match ExecutionMode::from_u32(mode) {
            None if HARMLESS.contains(&mode) => {}
            None | Some(ExecutionMode::FloatingPointModeALTINTEL) => self.float_modes |= FunctionTraits::STRICT_FLOATS,
            Some(ExecutionMode::DenormFlushToZero) => self.float_modes |= FunctionTraits::FLUSHES_DENORMALS,
            Some(ExecutionMode::RoundingModeRTZ) => self.float_modes |= FunctionTraits::ROUNDS_TOWARD_ZERO,
            Some(ExecutionMode::RoundingModeRTPINTEL | ExecutionMode::RoundingModeRTNINTEL) => {
                self.float_modes |= FunctionTraits::STRICT_FLOATS
            }
            Some(ExecutionMode::MaximallyReconvergesKHR) => target.reconverges_maximally = true,
            _ => {}
        }
    }

    fn add_spaces(&self, target: &mut Target) {
        use StorageClass::*;
        if self.shares_outputs {
            target.spaces.retain(|&(listed, _)| listed != space(Output));
            target.spaces.push((space(Output), SpaceKind::Workgroup));
        }
        let buffers = [PhysicalStorageBuffer, CrossWorkgroup, AtomicCounter, Image];
        target.spaces.extend(buffers.map(|class| (space(class), SpaceKind::Buffer)));
        target.spaces.extend(RAY_CLASSES.map(|class| (space(class), SpaceKind::Workgroup)));
        target.spaces.push((space(TaskPayloadWorkgroupEXT), SpaceKind::Workgroup));
        target.spaces.push((space(ShaderRecordBufferKHR), SpaceKind::Input));
    }
}
