//! The read-only view.

use super::analyses::FlowAnalyses;
use super::lanes::ValueAnalyses;
use super::{Block, Inst, Opcode, Type, Value};
use kernmill_engine::{self as engine, Tuning};
use kernmill_formats::Listing;
use kernmill_systems::CustomAnalyses;
use kernmill_systems::analysis::memory::{MemorySsa, Updater};
use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};

/// One function, with its analyses. Each is computed when it is first asked for, and again only after an edit that
/// affects it.
pub struct Function<'a> {
    pub(super) body: Body<'a>,
    pub(super) tuning: Tuning,
    pub(super) flow: FlowAnalyses,
    pub(super) values: ValueAnalyses,
    /// With the edits that it has yet to follow.
    pub(super) memory: RefCell<Option<(MemorySsa, Option<Updater>)>>,
    pub(super) custom: RefCell<CustomAnalyses>,
    listing: OnceCell<Listing>,
}

pub(super) enum Body<'a> {
    Viewed(&'a engine::Module, &'a engine::Function),
    Edited(&'a mut engine::Function),
}

impl std::fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.ir())
    }
}

impl<'a> Function<'a> {
    pub(super) fn new(body: Body<'a>, tuning: Tuning) -> Self {
        Self {
            body,
            tuning,
            flow: FlowAnalyses::default(),
            values: ValueAnalyses::default(),
            memory: RefCell::default(),
            custom: RefCell::default(),
            listing: OnceCell::new(),
        }
    }

    pub(super) fn ir(&self) -> &engine::Function {
        match &self.body {
            Body::Viewed(_, function) => function,
            Body::Edited(function) => function,
        }
    }

    pub(super) fn listing(&self) -> Option<&Listing> {
        let Body::Viewed(module, function) = self.body else { return None };
        Some(self.listing.get_or_init(|| kernmill_formats::list(module, function)))
    }

    /// Its name, without `@` or quotes.
    pub fn name(&self) -> Cow<'_, str> {
        self.ir().name()
    }

    /// The block where it starts.
    pub fn entry(&self) -> Block {
        Block(engine::Block::ENTRY)
    }

    /// Its parameters.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = Inst> + use<> {
        self.ir().params().map(Inst)
    }

    /// One parameter. Panics if there are not that many.
    pub fn parameter(&self, index: usize) -> Inst {
        self.parameters().nth(index).expect("the function has no such parameter")
    }

    /// All its blocks.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        self.ir().blocks().map(Block)
    }

    /// The block's name as it would be written, without `%`. An [`Editor`](super::Editor) has no names.
    pub fn block_name(&self, block: Block) -> Option<&str> {
        Some(&self.listing()?.block_names[block.0])
    }

    /// The instruction as it would be written. An [`Editor`](super::Editor) has no text.
    pub fn text(&self, inst: Inst) -> Option<&str> {
        Some(&self.listing()?.lines[inst.0].text)
    }

    /// The block's instructions, from its phis to its terminator. Debug records are not instructions.
    pub fn instructions(&self, block: Block) -> impl Iterator<Item = Inst> + '_ {
        self.ir().insts(block.0).map(Inst)
    }

    /// The block's last instruction.
    pub fn terminator(&self, block: Block) -> Inst {
        Inst(self.ir().terminator(block.0))
    }

    /// The source of each edge into the block, in the order of its phis' operands.
    pub fn predecessors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> + '_ {
        self.ir().predecessors(block.0).iter().map(|edge| Block(edge.block))
    }

    /// The target of each edge out of the block.
    pub fn successors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> + '_ {
        self.ir().successors(block.0).iter().map(|edge| Block(edge.block))
    }

    /// The block that holds the instruction.
    pub fn block_of(&self, inst: Inst) -> Block {
        Block(self.ir().block_of(inst.0))
    }

    /// What the instruction does.
    pub fn opcode(&self, inst: Inst) -> Opcode {
        Opcode::of(self.ir(), inst.0)
    }

    /// The instruction's operands.
    pub fn operands(&self, inst: Inst) -> impl ExactSizeIterator<Item = Value> + '_ {
        self.ir().operands(inst.0).map(Value)
    }

    /// One operand. Panics if there are not that many.
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        Value(self.ir().operand(inst.0, index))
    }

    /// How many operands name the instruction.
    pub fn use_count(&self, inst: Inst) -> usize {
        self.ir().use_count(inst.0)
    }

    /// Whether the instruction must run even if nothing uses its result.
    pub fn has_side_effects(&self, inst: Inst) -> bool {
        self.ir().op(inst.0).is_terminator() || self.ir().effects(inst.0).is_observable()
    }

    /// The value's type.
    pub fn type_of(&self, value: impl Into<Value>) -> Type {
        Type::of(&self.ir().pool, self.ir().type_of(value.into().0))
    }

    /// The signed value of an integer constant, if it fits. True is -1.
    pub fn as_int(&self, value: Value) -> Option<i64> {
        self.ir().pool.as_int(value.0)?.to_i64()
    }

    /// The name of the function or variable whose address the value is.
    pub fn as_global(&self, value: Value) -> Option<Cow<'_, str>> {
        self.ir().pool.as_global(value.0).map(|global| self.ir().pool.global_name(global))
    }
}
