//! One function's body: its columns, and the questions that can be asked of them.
//!
//! Edits keep the instruction lists, both ends of every edge, the phis and the use counts right at all times. Only
//! operands lag: `replace` notes where a value went, reads follow that note, and `settle` applies all notes in one
//! sweep when a pass ends.

mod address;
mod cfg;
mod compact;
mod copy;
mod draft;
mod edit;
mod forward;
mod log;
mod order;
mod print;
mod splice;
mod structure;
mod walk;

pub use address::AddressStep;
pub use cfg::PhiValues;
pub use copy::Copied;
pub use draft::{Draft, PhiEntries};
pub use edit::Place;
pub use splice::Spliced;
pub use structure::Construct;
pub use walk::Cursor;

use crate::{
    Block, Column, Flags, FunctionTraits, Global, Id, IdSet, Inst, Location, Meaning, Name, Notes, Op, Payload,
    PayloadData, Pool, Type, TypeKind, Value, ValueKind, ids,
};
use smallvec::SmallVec;

#[derive(Clone, Debug)]
pub struct Function {
    /// A fork of the module's pool.
    pub pool: Pool,
    global: Global,
    param_count: usize,

    ops: Column<Inst, Op>,
    heads: Column<Inst, Head>,
    details: Column<Inst, Details>,
    links: Column<Inst, Links>,
    use_counts: Column<Inst, u32>,
    /// All operand lists. A list that grows moves to the end and leaves a gap of `Value::UNSET` until compaction.
    operands: Vec<Value>,
    /// The lists that own the room up to the next power of two.
    roomy_lists: IdSet<Inst>,
    forwards: forward::Forwards,

    blocks: Column<Block, BlockData>,
    /// Empty unless the function has constructs.
    structure: Column<Block, structure::Structure>,
    /// Phis whose entries the input did not list in the order of the predecessors, by rising id.
    phi_orders: Vec<(Inst, SmallVec<[u32; 4]>)>,

    census: Census,
    revision: Revision,
    log: log::EditLog,
}

/// What nearly every visit to an instruction reads.
#[derive(Clone, Copy, Debug)]
struct Head {
    ty: Type,
    flags: Flags,
    start: u32,
    len: u32,
}

/// What passes mostly just carry along.
#[derive(Clone, Copy, Debug)]
struct Details {
    payload: Payload,
    notes: Notes,
    location: Option<Location>,
    name: Option<Name>,
}

#[derive(Clone, Copy, Debug)]
struct Links {
    block: Block,
    previous: Option<Inst>,
    next: Option<Inst>,
}

#[derive(Clone, Debug, Default)]
struct BlockData {
    predecessors: SmallVec<[Edge; 2]>,
    successors: SmallVec<[Edge; 2]>,
    first: Option<Inst>,
    last: Option<Inst>,
    name: Option<Name>,
    is_removed: bool,
    is_address_taken: bool,
}

const _: () = assert!(size_of::<Head>() == 16 && size_of::<Details>() == 16 && size_of::<Links>() == 12);
const _: () = assert!(size_of::<BlockData>() <= 64);

#[derive(Clone, Copy, Debug, Default)]
struct Census {
    insts: usize,
    debug_records: usize,
    /// Tombstones, debug records apart, since the last compaction.
    removed_insts: usize,
    removed_blocks: usize,
    has_added_blocks: bool,
    is_admitted: bool,
    /// Of a tile: the instructions of the function that it was cut from.
    whole: Option<usize>,
    settled_at: Revision,
}

/// One end of an edge as the other end sees it: the block there, and the edge's index in that block's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    slot: u32,
}

impl Edge {
    fn new(block: Block, slot: usize) -> Self {
        Self { block, slot: slot as u32 }
    }

    /// In a successor list, the index of the phi operands that this edge carries.
    #[inline]
    pub fn slot(self) -> usize {
        self.slot as usize
    }
}

/// Counts edits. An analysis is fresh while the counts that it was built from still stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// Blocks, edges, constructs and the numbering of blocks.
    pub cfg: u64,
    /// Instructions, operands, and the numbering of both.
    pub insts: u64,
}

impl Revision {
    /// Whether an analysis built then still holds: one of the CFG alone, or one that also reads instructions.
    #[inline]
    pub fn is_unchanged_since(self, then: Self, reads_insts: bool) -> bool {
        self.cfg == then.cfg && (!reads_insts || self.insts == then.insts)
    }
}

/// All of an instruction but its operands, its place and its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstData {
    pub op: Op,
    /// `Type::VOID` if it has no result.
    pub ty: Type,
    pub flags: Flags,
    pub payload: Payload,
    pub notes: Notes,
    pub location: Option<Location>,
}

impl InstData {
    #[inline]
    pub fn new(op: Op, ty: Type) -> Self {
        Self { op, ty, flags: Flags::empty(), payload: Payload::NONE, notes: Notes::NONE, location: None }
    }

    #[inline]
    pub fn located(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    #[inline]
    pub fn with_payload(self, payload: Payload) -> Self {
        Self { payload, ..self }
    }
}

/// Out of line, so that the test for no notes at all is inlined.
#[inline(never)]
fn any_means(pool: &Pool, notes: Notes, meaning: Meaning) -> bool {
    pool.notes(notes).iter().any(|note| note.meaning == meaning)
}

impl Function {
    pub fn global(&self) -> Global {
        self.global
    }

    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.pool.global_name(self.global)
    }

    #[inline]
    pub fn traits(&self) -> FunctionTraits {
        self.pool.global(self.global).traits
    }

    pub fn result_type(&self) -> Type {
        match self.pool.type_kind(self.pool.global(self.global).ty) {
            TypeKind::Function { result, .. } => *result,
            _ => Type::VOID,
        }
    }

    #[inline]
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Whether nothing was edited since it was read, so that ids still count its instructions in the input's order.
    pub fn is_pristine(&self) -> bool {
        self.revision == Revision::default()
    }

    /// Whether an optimizer has verified and pruned it. Passes keep it so, and a later run need not check again.
    pub fn is_admitted(&self) -> bool {
        self.census.is_admitted
    }

    pub fn admit(&mut self) {
        self.census.is_admitted = true;
    }

    /// If this is a tile, the size of the function that it was cut from. A tile has that function's global, but
    /// parameters of its own.
    pub fn size_of_whole(&self) -> Option<usize> {
        self.census.whole
    }

    pub fn declare_tile(&mut self, size_of_whole: usize) {
        self.census.whole = Some(size_of_whole);
    }

    /// Puts a body that was built anew in this one's place, such that no analysis of the old one counts as fresh.
    pub fn succeed(&mut self, mut body: Function) {
        let later = |old: u64, new: u64| old.max(new) + 1;
        body.revision = Revision {
            cfg: later(self.revision.cfg, body.revision.cfg),
            insts: later(self.revision.insts, body.revision.insts),
        };
        self.write_line(format_args!("replace the whole body"));
        body.log = std::mem::take(&mut self.log);
        *self = body;
    }

    /// A body with nothing in it, to hold this one's place while it is elsewhere.
    pub fn stub(&self) -> Self {
        let mut stub = Self::with_params(self.global, self.pool.fork(), []);
        stub.terminate(Block::ENTRY, InstData::new(Op::Unreachable, Type::VOID), &[], &[]);
        stub
    }

    /// The same parameters and an empty entry block, with a pool in which their ids mean the same.
    pub fn without_body(&self, pool: Pool) -> Self {
        let params = self.params().map(|param| (self.data(param), self.inst_name(param)));
        let mut function = Self::with_params(self.global, pool, params);
        function.set_block_name(Block::ENTRY, self.block_name(Block::ENTRY));
        function
    }

    fn with_params(global: Global, pool: Pool, params: impl IntoIterator<Item = (InstData, Option<Name>)>) -> Self {
        let mut draft = Draft::default();
        params.into_iter().for_each(|(data, name)| _ = draft.push(data, name, &[]));
        draft.begin_block(None);
        draft.push_labelled(InstData::new(Op::Unreachable, Type::VOID), None, &[], &[]);
        let mut function = draft.finish(global, pool, PhiEntries::PerEdge).expect("one block is a body");
        function.remove_terminator(Block::ENTRY);
        function
    }

    /// For a copy that takes the original's place, as `set_block_name` is.
    #[inline]
    pub fn set_name(&mut self, inst: Inst, name: Option<Name>) {
        self.details[inst].name = name;
    }

    pub fn set_block_name(&mut self, block: Block, name: Option<Name>) {
        self.blocks[block].name = name;
    }

    /// Parameters have the lowest ids.
    pub fn params(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + Clone + use<> {
        ids(self.param_count)
    }

    /// One more than the greatest instruction id: the length of a column.
    #[inline]
    pub fn inst_bound(&self) -> usize {
        self.ops.len()
    }

    /// Instructions in blocks, without debug records.
    pub fn inst_count(&self) -> usize {
        self.census.insts
    }

    pub fn has_debug_records(&self) -> bool {
        self.census.debug_records > 0
    }

    #[inline]
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len() - self.census.removed_blocks
    }

    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.ops[inst]
    }

    /// The instruction that gives the value, with its opcode.
    #[inline]
    pub fn definition(&self, value: Value) -> Option<(Inst, Op)> {
        value.as_inst().map(|inst| (inst, self.op(inst)))
    }

    #[inline]
    pub fn is_removed(&self, inst: Inst) -> bool {
        self.op(inst) == Op::Removed
    }

    #[inline]
    pub fn ty(&self, inst: Inst) -> Type {
        self.heads[inst].ty
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) => self.ty(inst),
            ValueKind::Const(constant) => self.pool.const_type(constant),
        }
    }

    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.heads[inst].flags
    }

    #[inline]
    pub fn payload(&self, inst: Inst) -> Payload {
        self.details[inst].payload
    }

    #[inline]
    pub fn payload_data(&self, inst: Inst) -> &PayloadData {
        self.pool.payload(self.payload(inst))
    }

    #[inline]
    pub fn notes(&self, inst: Inst) -> Notes {
        self.details[inst].notes
    }

    #[inline]
    pub fn meanings(&self, inst: Inst) -> impl Iterator<Item = Meaning> + '_ {
        self.pool.notes(self.notes(inst)).iter().map(|note| note.meaning)
    }

    #[inline]
    pub fn has_note(&self, inst: Inst, meaning: Meaning) -> bool {
        let notes = self.notes(inst);
        notes != Notes::NONE && any_means(&self.pool, notes, meaning)
    }

    #[inline]
    pub fn location(&self, inst: Inst) -> Option<Location> {
        self.details[inst].location
    }

    #[inline]
    pub fn inst_name(&self, inst: Inst) -> Option<Name> {
        self.details[inst].name
    }

    #[inline]
    pub fn data(&self, inst: Inst) -> InstData {
        let (Head { ty, flags, .. }, Details { payload, notes, location, .. }) = (self.heads[inst], self.details[inst]);
        InstData { op: self.op(inst), ty, flags, payload, notes, location }
    }

    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.links[inst].block
    }

    /// How many operands name the instruction, those of debug records apart.
    #[inline]
    pub fn use_count(&self, inst: Inst) -> usize {
        self.use_counts[inst] as usize
    }

    #[inline]
    pub fn operand_count(&self, inst: Inst) -> usize {
        self.heads[inst].len as usize
    }

    /// What a copy costs, in instructions. A wide switch or phi counts as several.
    #[inline]
    pub fn weight(&self, inst: Inst) -> usize {
        1 + self.operand_count(inst) / 8
    }

    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.resolve(self.stored_operands(inst)[index])
    }

    #[inline]
    pub fn operands(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + '_ {
        self.stored_operands(inst).iter().map(|&value| self.resolve(value))
    }

    /// A copy of the operands, to hold while editing.
    #[inline]
    pub fn operand_list(&self, inst: Inst) -> SmallVec<[Value; 4]> {
        let mut list = SmallVec::from_slice(self.stored_operands(inst));
        list.iter_mut().for_each(|operand| *operand = self.resolve(*operand));
        list
    }

    /// The operands as a slice. Only where nothing was replaced since `settle`, as between passes.
    #[inline]
    pub fn settled_operands(&self, inst: Inst) -> &[Value] {
        debug_assert!(self.forwards.is_empty(), "operands are read directly while replacements are pending");
        self.stored_operands(inst)
    }

    #[inline]
    fn stored_operands(&self, inst: Inst) -> &[Value] {
        &self.operands[self.operand_range(inst)]
    }

    #[inline]
    fn operand_range(&self, inst: Inst) -> std::ops::Range<usize> {
        let Head { start, len, .. } = self.heads[inst];
        start as usize..start as usize + len as usize
    }

    /// The function that a `Call` or `Invoke` names directly.
    #[inline]
    pub fn callee(&self, call: Inst) -> Option<Global> {
        self.pool.as_global(self.operands(call).next_back()?)
    }

    /// What an `Alloca` holds.
    #[inline]
    pub fn allocated_type(&self, alloca: Inst) -> Type {
        self.payload_data(alloca).ty.expect("the verifier checks that a variable has a type")
    }

    /// The slots of a phi's entries as the input listed them, if they are not in order and no edge has changed since.
    pub fn written_phi_order(&self, phi: Inst) -> Option<&[u32]> {
        let at = self.phi_orders.binary_search_by_key(&phi, |(phi, _)| *phi).ok()?;
        (self.revision.cfg == 0).then(|| &*self.phi_orders[at].1)
    }

    /// The blocks that are not removed, by rising id.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + Clone + '_ {
        ids(self.blocks.len()).filter(|&block| !self.is_block_removed(block))
    }

    #[inline]
    pub fn is_block_removed(&self, block: Block) -> bool {
        self.blocks[block].is_removed
    }

    /// Such a block keeps its identity and its id: it is never removed or merged into another.
    #[inline]
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.blocks[block].is_address_taken
    }

    #[inline]
    pub fn block_name(&self, block: Block) -> Option<Name> {
        self.blocks[block].name
    }

    /// One per edge, in the order of the phis' operands.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Edge] {
        &self.blocks[block].predecessors
    }

    /// One per edge, in the order that the terminator gives.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Edge] {
        &self.blocks[block].successors
    }

    #[inline]
    pub fn successor(&self, block: Block, index: usize) -> Block {
        self.successors(block)[index].block
    }

    /// The block's last instruction. Panics on an empty block, which only exists in the middle of an edit.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.blocks[block].last.unwrap_or_else(|| panic!("block {} has no terminator", block.index()))
    }
}
