//! Removes the capabilities and extensions that nothing needs.
//!
//! The grammar says what each opcode and enumerant needs, and `note_types` adds the rules about types. Where any of
//! several capabilities will do, all that are declared stay.

use crate::spirv::flat::{Flat, Instruction, enumerant_operand};
use crate::spirv::grammar::Code;
use rspirv::dr::Operand;
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind as Kind};
use rustc_hash::FxHashSet;
use spirv::{Capability, Decoration, Dim, ImageFormat, MemoryModel, StorageClass};
use std::collections::BTreeSet;

/// The capabilities that front ends declare just in case, and whose uses are all seen here. Any other stays, since many
/// allow things that no opcode or enumerant shows.
const TRIMMED: &[Capability] = {
    use Capability::*;
    &[
        // Types and images.
        Float16,
        Float64,
        Int16,
        Int64,
        StorageBuffer16BitAccess,
        UniformAndStorageBuffer16BitAccess,
        StoragePushConstant16,
        StorageInputOutput16,
        ImageMSArray,
        MinLod,
        StorageImageReadWithoutFormat,
        StorageImageWriteWithoutFormat,
        // Memory.
        PhysicalStorageBufferAddresses,
        VulkanMemoryModelDeviceScope,
        // Lanes.
        Groups,
        GroupNonUniform,
        GroupNonUniformVote,
        GroupNonUniformArithmetic,
        GroupNonUniformClustered,
        GroupNonUniformPartitionedEXT,
        QuadControlKHR,
        ComputeDerivativeGroupQuadsKHR,
        ComputeDerivativeGroupLinearKHR,
        // Stages.
        Geometry,
        InterpolationFunction,
        FragmentShaderPixelInterlockEXT,
        FragmentShaderSampleInterlockEXT,
        FragmentShaderShadingRateInterlockEXT,
        RayQueryKHR,
        RayTracingKHR,
        RayTraversalPrimitiveCullingKHR,
        ShaderClockKHR,
    ]
};

const STORAGE_OF_16_BITS: [Capability; 4] = [
    Capability::StorageBuffer16BitAccess,
    Capability::UniformAndStorageBuffer16BitAccess,
    Capability::StoragePushConstant16,
    Capability::StorageInputOutput16,
];

/// The extensions of those capabilities that became a part of SPIR-V, with the version in which they did.
const PROMOTED: [(&str, u32); 4] = [
    ("SPV_KHR_16bit_storage", 0x1_0300),
    ("SPV_KHR_vulkan_memory_model", 0x1_0500),
    ("SPV_KHR_physical_storage_buffer", 0x1_0500),
    ("SPV_EXT_physical_storage_buffer", 0x1_0500),
];

#[derive(Default)]
struct Needs {
    /// Lists of which any one will do.
    lists: BTreeSet<Vec<Capability>>,
    /// The same, where an operand or a mode usually says which.
    choices: Vec<Vec<Capability>>,
    extensions: BTreeSet<String>,
}

pub(super) fn trim(flat: &mut Flat) {
    let declared: Vec<Capability> = flat.insts.iter().filter_map(declared_capability).collect();
    // What a library needs depends on the code that it is linked with.
    if declared.contains(&Capability::Linkage) {
        return;
    }
    let mut needs = Needs::default();
    needs.note_grammar(flat);
    needs.note_types(flat);
    let available = with_implied(&declared);
    let mut wanted: BTreeSet<Capability> = needs.lists.iter().flatten().copied().collect();
    for choice in needs.choices {
        if !choice.iter().any(|one| available.contains(one) && wanted.contains(one)) {
            wanted.extend(&choice);
            needs.lists.insert(choice);
        }
    }

    let stays = |capability: &Capability| !TRIMMED.contains(capability) || wanted.contains(capability);
    let mut kept: Vec<Capability> = declared.into_iter().filter(stays).collect();
    flat.insts.retain(|inst| declared_capability(inst).is_none_or(|capability| stays(&capability)));
    // A need that was only met through a removed capability gets the one which that implied.
    let mut left = with_implied(&kept);
    for list in &needs.lists {
        if let Some(&implied) = list.iter().find(|one| available.contains(one))
            && !list.iter().any(|one| left.contains(one))
        {
            kept.push(implied);
            left = with_implied(&kept);
            flat.insts.insert(0, Instruction::new(Code::Capability, [(implied as u32, Kind::Capability)]));
        }
    }

    needs.extensions.extend(kept.iter().flat_map(extensions_of).map(String::from));
    let trimmed: Vec<&str> = TRIMMED.iter().flat_map(extensions_of).collect();
    let is_needless = |name: String| {
        let is_core = PROMOTED.iter().any(|&(promoted, version)| promoted == name && flat.version >= version);
        trimmed.contains(&&*name) && (is_core || !needs.extensions.contains(&name))
    };
    flat.insts.retain(|inst| !(inst.is(Code::Extension) && is_needless(inst.text(0))));
}

fn declared_capability(inst: &Instruction) -> Option<Capability> {
    inst.is(Code::Capability).then(|| Capability::from_u32(inst.operands[0]))?
}

fn extensions_of(capability: &Capability) -> Vec<&'static str> {
    Operand::Capability(*capability).required_extensions()
}

fn with_implied(declared: &[Capability]) -> BTreeSet<Capability> {
    let (mut all, mut pending) = (BTreeSet::new(), declared.to_vec());
    while let Some(capability) = pending.pop() {
        if all.insert(capability) {
            pending.extend(Operand::Capability(capability).required_capabilities());
        }
    }
    all
}

impl Needs {
    fn need(&mut self, any_of: &[Capability]) {
        if !self.lists.contains(any_of) {
            self.lists.insert(any_of.to_vec());
        }
    }

    fn note_grammar(&mut self, flat: &Flat) {
        // The tables are slow to ask, so each question is asked once.
        let (mut opcodes, mut enumerants, mut extended) = (BTreeSet::new(), FxHashSet::default(), BTreeSet::new());
        let mut has_vulkan_model = false;
        for inst in flat.insts.iter().filter(|inst| !inst.kinds.contains(&Kind::Capability)) {
            opcodes.insert(inst.number);
            if inst.is(Code::ExtInstImport) {
                self.extensions.insert(inst.text(1));
            }
            for (at, (word, kind)) in inst.typed_operands().enumerate() {
                match kind {
                    Kind::IdResult | Kind::IdResultType | Kind::IdRef | Kind::LiteralInteger | Kind::LiteralString => {}
                    Kind::LiteralSpecConstantOpInteger => _ = opcodes.insert(word),
                    Kind::LiteralExtInstInteger => _ = extended.insert((inst.operands[2], word)),
                    Kind::IdScope if has_vulkan_model => {
                        self.need(&[Capability::VulkanMemoryModelDeviceScope]);
                    }
                    Kind::Decoration if word == Decoration::BuiltIn as u32 => {
                        enumerants.extend(inst.operands.get(at + 1).map(|&built_in| (Kind::BuiltIn, built_in)))
                    }
                    Kind::ImageOperands | Kind::MemoryAccess => {
                        enumerants.extend((0..32).map(|bit| (kind, word & 1 << bit)))
                    }
                    _ => _ = enumerants.insert((kind, word)),
                }
                has_vulkan_model |= kind == Kind::MemoryModel && word == MemoryModel::Vulkan as u32;
            }
        }
        for row in opcodes.into_iter().filter_map(|number| INSTRUCTION_TABLE.lookup_opcode(number)) {
            let is_reduction = row.operands.iter().any(|operand| operand.kind == Kind::GroupOperation);
            if row.capabilities.len() > 1 && (is_reduction || row.opname.contains("InvocationInterlock")) {
                self.choices.push(row.capabilities.to_vec());
            } else {
                self.need(row.capabilities);
                self.extensions.extend(row.extensions.iter().map(|&name| name.into()));
            }
        }
        for operand in enumerants.into_iter().filter_map(|(kind, value)| enumerant_operand(kind, value)) {
            self.need(&operand.required_capabilities());
            self.extensions.extend(operand.required_extensions().into_iter().map(String::from));
        }
        for (set, number) in extended {
            self.need(flat.sets[&set].capabilities(number));
        }
    }

    fn note_types(&mut self, flat: &Flat) {
        use Capability::*;
        let definitions = flat.definitions();
        let (mut has_16_bits, mut buffer_blocks) = (FxHashSet::default(), FxHashSet::default());
        let mut has_untyped_pointers = false;
        for inst in &flat.insts {
            let lacks_format = |image: u32| is_without_format(&definitions, image);
            let Some(code) = inst.code() else { continue };
            match (code, &inst.operands[..]) {
                (Code::Decorate, &[id, kind]) if kind == Decoration::BufferBlock as u32 => _ = buffer_blocks.insert(id),
                (Code::TypeInt | Code::TypeFloat, &[id, 16, ..]) => {
                    let arithmetic = if code == Code::TypeInt { Int16 } else { Float16 };
                    self.need(&[arithmetic]);
                    self.choices.push([arithmetic].into_iter().chain(STORAGE_OF_16_BITS).collect());
                    has_16_bits.insert(id);
                }
                (Code::TypeInt, &[_, 64, ..]) => self.need(&[Int64]),
                (Code::TypeFloat, &[_, 64, ..]) => self.need(&[Float64]),
                (Code::TypeVector | Code::TypeMatrix | Code::TypeArray | Code::TypeRuntimeArray, &[id, part, ..]) => {
                    has_16_bits.extend(has_16_bits.contains(&part).then_some(id));
                    buffer_blocks.extend(buffer_blocks.contains(&part).then_some(id));
                }
                (Code::TypeStruct, &[id, ref fields @ ..]) => {
                    has_16_bits.extend(fields.iter().any(|field| has_16_bits.contains(field)).then_some(id))
                }
                (Code::TypePointer, &[_, class, pointee]) if has_16_bits.contains(&pointee) => {
                    self.need(storage_of_16_bits(class, buffer_blocks.contains(&pointee)).as_slice())
                }
                (Code::TypeUntypedPointerKHR, _) => has_untyped_pointers = true,
                // Arrayed, multisampled, and for storage.
                (Code::TypeImage, &[_, _, _, _, 1, 1, 2, ..]) => self.need(&[ImageMSArray]),
                (Code::ImageRead | Code::ImageSparseRead, &[_, _, image, ..]) if lacks_format(image) => {
                    self.need(&[StorageImageReadWithoutFormat]);
                }
                (Code::ImageWrite, &[image, ..]) if lacks_format(image) => {
                    self.need(&[StorageImageWriteWithoutFormat]);
                }
                _ => {}
            }
        }
        if has_untyped_pointers && !has_16_bits.is_empty() {
            STORAGE_OF_16_BITS.into_iter().for_each(|capability| self.need(&[capability]));
        }
    }
}

fn storage_of_16_bits(class: u32, is_buffer_block: bool) -> Option<Capability> {
    use StorageClass::*;
    match StorageClass::from_u32(class)? {
        Uniform if !is_buffer_block => Some(Capability::UniformAndStorageBuffer16BitAccess),
        Uniform | StorageBuffer | PhysicalStorageBuffer | ShaderRecordBufferKHR => {
            Some(Capability::StorageBuffer16BitAccess)
        }
        PushConstant => Some(Capability::StoragePushConstant16),
        Input | Output => Some(Capability::StorageInputOutput16),
        _ => None,
    }
}

/// Whether the value is an image that could state its format, and does not.
fn is_without_format(definitions: &[Option<&Instruction>], image: u32) -> bool {
    let value = definitions[image as usize].filter(|value| value.opcode.has_type);
    let ty = value.and_then(|value| definitions[value.operands[0] as usize]).filter(|ty| ty.is(Code::TypeImage));
    ty.is_some_and(|ty| ty.operands[2] != Dim::DimSubpassData as u32 && ty.operands[7] == ImageFormat::Unknown as u32)
}
