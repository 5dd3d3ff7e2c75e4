//! What the module's format and target allow. Passes ask for one property, rather than for the format.

/// An LLVM address space or a SPIR-V storage class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AddressSpace(pub u32);

/// What the memory of an address space is for. Spaces of different kinds do not overlap, `Generic` excepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SpaceKind {
    /// May overlap any other space.
    #[default]
    Generic,
    /// The variables of functions.
    Local,
    /// Globals of which each invocation has its own copy, and which end with it.
    Private,
    /// Nothing writes it while the invocation runs.
    Input,
    /// One invocation's results, which are read when it ends or emits a vertex.
    Output,
    /// Shared within a workgroup or with another stage.
    Workgroup,
    /// Buffers and images.
    Buffer,
}

impl SpaceKind {
    /// Whether only one invocation can reach it.
    pub fn is_private(self) -> bool {
        matches!(self, Self::Local | Self::Private | Self::Output)
    }
}

/// The language that a module is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Llvm,
    Spirv,
}

/// Whose GPU a module of LLVM IR is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Amd,
    Nvidia,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Only for readers, writers and the passes that are about one format. Other passes ask a property below.
    pub format: Format,
    /// Only for what is known of intrinsics and calling conventions.
    pub vendor: Vendor,
    pub layout: DataLayout,
    /// Spaces that are not listed are `Generic`.
    pub spaces: Vec<(AddressSpace, SpaceKind)>,
    /// Control flow is nested constructs, which every pass must keep valid.
    pub is_structured: bool,
    /// Every branch and loop must belong to a construct. OpenCL's SPIR-V may leave them out.
    pub requires_constructs: bool,
    /// The code runs on a GPU, in lanes that share one program counter and a small file of registers.
    pub has_lanes: bool,
    /// The value that a debug record names must dominate the record.
    pub debug_records_need_dominance: bool,
    /// Lanes rejoin only where a construct says so, and other blocks may not have several predecessors.
    pub reconverges_maximally: bool,
    /// Pointers name their pointee, and a load or store has that type.
    pub has_typed_memory: bool,
    /// Sizes and offsets only tell parts of one object apart, and are not the bytes that a buffer holds.
    pub has_notional_layout: bool,
    /// Poison is a value apart from undef, and `Freeze` exists. Otherwise a broken promise is undefined behaviour.
    pub has_poison: bool,
    /// A signed remainder is defined for negative operands too.
    pub defines_negative_remainders: bool,
    /// The null pointer of address space 0 is the integer 0.
    pub null_is_zero: bool,
    /// The spaces whose pointers may pass through a phi or select, or `None` for all.
    pub variable_pointer_spaces: Option<Vec<AddressSpace>>,
    /// Further spaces whose pointers may, unless they could lead to a matrix, a descriptor or an array of unknown length.
    pub limited_pointer_spaces: Vec<AddressSpace>,
    /// Whether the module has a matrix type, of which any float in memory may then be a part.
    pub has_matrices: bool,
    /// Whether the module has an array of buffers, so that two pointers to buffers may differ in their descriptor.
    pub has_buffer_arrays: bool,
    /// The integer widths that arithmetic may use, or `None` for all. Others can only be loaded, stored and converted.
    pub int_widths: Option<Vec<u32>>,
    /// Whether half floats can be used for more than loading, storing and converting.
    pub computes_half_floats: bool,
    /// Whether a select may choose between structs, arrays and matrices.
    pub selects_aggregates: bool,
    /// Whether `Op::Construct` exists.
    pub constructs_composites: bool,
    /// Whether calls are inlined unless they forbid it, rather than only if they ask for it.
    pub inlines_by_default: bool,
    /// The most cases of a switch, and the most predecessors that a pass may give a block with a phi.
    pub max_fan: usize,
    /// The most inputs that the format can give one phi.
    pub max_phi_inputs: usize,
    /// The most values and blocks that the format can name.
    pub max_ids: usize,
}

/// LLVM IR without a data layout.
impl Default for Target {
    fn default() -> Self {
        Self {
            format: Format::Llvm,
            vendor: Vendor::Other,
            layout: DataLayout::default(),
            spaces: Vec::new(),
            is_structured: false,
            requires_constructs: false,
            has_lanes: false,
            debug_records_need_dominance: false,
            reconverges_maximally: false,
            has_typed_memory: false,
            has_notional_layout: false,
            has_poison: true,
            defines_negative_remainders: true,
            null_is_zero: true,
            variable_pointer_spaces: None,
            limited_pointer_spaces: Vec::new(),
            has_matrices: false,
            has_buffer_arrays: false,
            int_widths: None,
            computes_half_floats: true,
            selects_aggregates: true,
            constructs_composites: false,
            inlines_by_default: false,
            max_fan: usize::MAX,
            max_phi_inputs: usize::MAX,
            max_ids: usize::MAX,
        }
    }
}

impl Target {
    /// SPIR-V 1.3 for Vulkan with no optional capability. Spaces are numbered as its storage classes are.
    pub fn shader() -> Self {
        use SpaceKind::*;
        let spaces = [
            (0, Input),
            (1, Input),
            (2, Buffer),
            (3, Output),
            (4, Workgroup),
            (6, Private),
            (7, Local),
            (9, Input),
            (12, Buffer),
        ];
        Self {
            format: Format::Spirv,
            vendor: Vendor::Other,
            layout: DataLayout { local_space: AddressSpace(7), ..DataLayout::default() },
            spaces: spaces.map(|(class, kind)| (AddressSpace(class), kind)).into(),
            is_structured: true,
            requires_constructs: true,
            has_lanes: true,
            debug_records_need_dominance: true,
            reconverges_maximally: false,
            has_typed_memory: true,
            has_notional_layout: true,
            has_poison: false,
            defines_negative_remainders: false,
            null_is_zero: false,
            variable_pointer_spaces: Some(Vec::new()),
            limited_pointer_spaces: Vec::new(),
            has_matrices: false,
            has_buffer_arrays: false,
            int_widths: Some(vec![32]),
            computes_half_floats: false,
            selects_aggregates: false,
            constructs_composites: true,
            inlines_by_default: true,
            max_fan: 16_383,
            max_phi_inputs: 32_766,
            max_ids: crate::spirv::MAX_BOUND as usize,
        }
    }

    pub fn space_kind(&self, space: AddressSpace) -> SpaceKind {
        self.spaces.iter().find(|(listed, _)| *listed == space).map_or(SpaceKind::Generic, |&(_, kind)| kind)
    }

    pub fn computes_ints_of(&self, width: u32) -> bool {
        width == 1 || self.int_widths.as_ref().is_none_or(|widths| widths.contains(&width))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerLayout {
    pub space: AddressSpace,
    pub bits: u32,
    /// The width in which offsets are computed.
    pub index_bits: u32,
    /// In bytes.
    pub alignment: u64,
}

/// Alignments are pairs of a width in bits and an alignment in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    pub is_big_endian: bool,
    /// The first also serves for spaces that are not listed.
    pub pointers: Vec<PointerLayout>,
    /// Spaces whose pointers may not be turned into integers and back.
    pub non_integral_spaces: Vec<AddressSpace>,
    /// Sorted by width, and never empty.
    pub int_alignments: Vec<(u32, u64)>,
    pub float_alignments: Vec<(u32, u64)>,
    pub vector_alignments: Vec<(u32, u64)>,
    pub aggregate_alignment: u64,
    /// Where local variables live.
    pub local_space: AddressSpace,
}

impl Default for DataLayout {
    fn default() -> Self {
        Self {
            is_big_endian: false,
            pointers: vec![PointerLayout { space: AddressSpace(0), bits: 64, index_bits: 64, alignment: 8 }],
            non_integral_spaces: Vec::new(),
            int_alignments: vec![(8, 1), (16, 2), (32, 4), (64, 4)],
            float_alignments: Vec::new(),
            vector_alignments: Vec::new(),
            aggregate_alignment: 1,
            local_space: AddressSpace(0),
        }
    }
}

impl DataLayout {
    pub fn pointer(&self, space: AddressSpace) -> &PointerLayout {
        self.pointers.iter().find(|pointer| pointer.space == space).unwrap_or(&self.pointers[0])
    }

    /// That of the next listed width, or of the widest.
    pub(crate) fn int_alignment(&self, bits: u32) -> u64 {
        let listed = self.int_alignments.iter().find(|(width, _)| *width >= bits).or(self.int_alignments.last());
        listed.map_or(1, |&(_, alignment)| alignment)
    }

    /// That listed for exactly this width, or else the size rounded up to a power of two.
    pub(crate) fn listed_or_natural(alignments: &[(u32, u64)], bits: u64) -> u64 {
        let listed = alignments.iter().find(|(width, _)| u64::from(*width) == bits);
        listed.map_or(bits.div_ceil(8).next_power_of_two(), |&(_, alignment)| alignment)
    }
}
