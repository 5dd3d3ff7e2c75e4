//! The updater for the values of instructions.

use super::{PhiGraph, Renamer, UseSite};
use kernmill_engine::{Block, Edge, Function, Inst, Meter, Op, Type, Value};

/// Repairs one variable at a time: `reset`, then every `define`, then the questions. The CFG must not change between
/// the first question and the next `reset` or `define`.
pub struct SsaUpdater {
    renamer: Renamer<Value>,
    ty: Type,
}

impl Default for SsaUpdater {
    fn default() -> Self {
        Self { renamer: Renamer::default(), ty: Type::VOID }
    }
}

impl SsaUpdater {
    /// Tries that many of a block's phis before it makes a new one.
    pub fn with_search_limit(limit: usize) -> Self {
        Self { renamer: Renamer::with_search_limit(limit), ty: Type::VOID }
    }

    /// Starts on a variable, in constant time. Its type must be one that `Pool::can_phi`.
    pub fn reset(&mut self, ty: Type) {
        self.ty = ty;
        self.renamer.reset();
    }

    /// Says that the variable has this value at the end of the block.
    pub fn define(&mut self, block: Block, value: impl Into<Value>) {
        self.renamer.define(block, value.into());
    }

    pub fn value_at_end(&mut self, function: &mut Function, block: Block) -> Value {
        match self.renamer.definition(block) {
            Some(value) => function.resolve(value),
            None => self.value_at_start(function, block),
        }
    }

    /// The value before the block's own definition, if it has one.
    pub fn value_at_start(&mut self, function: &mut Function, block: Block) -> Value {
        debug_assert!(self.ty != Type::VOID, "`reset` comes first");
        let value = self.renamer.value_at_start(&mut Values { function, ty: self.ty }, block);
        function.resolve(value)
    }

    /// The value that reaches an operand. A user that is no phi counts as standing before its own block's definition.
    pub fn value_for_use(&mut self, function: &mut Function, user: Inst, index: usize) -> Value {
        match UseSite::of(function, user, index) {
            UseSite::Within(block) => self.value_at_start(function, block),
            UseSite::AtEnd(block) => self.value_at_end(function, block),
        }
    }

    /// The phis made since `reset`.
    pub fn new_phis(&self) -> impl ExactSizeIterator<Item = Inst> + '_ {
        self.renamer.new_phis().iter().map(|&phi| as_phi(phi))
    }

    /// What counts its steps. A pass puts a fork of its own meter here.
    pub fn meter(&mut self) -> &mut Meter {
        &mut self.renamer.meter
    }
}

struct Values<'a> {
    function: &'a mut Function,
    ty: Type,
}

fn as_phi(value: Value) -> Inst {
    value.as_inst().expect("a phi is an instruction")
}

impl PhiGraph for Values<'_> {
    type Value = Value;

    fn predecessors(&self, block: Block) -> &[Edge] {
        self.function.predecessors(block)
    }

    fn is_dead(&self, block: Block) -> bool {
        block != Block::ENTRY && self.function.predecessors(block).is_empty()
    }

    fn undefined(&mut self) -> Value {
        self.function.pool.poison(self.ty).into()
    }

    fn add_phi(&mut self, block: Block) -> Value {
        self.function.add_unset_phi(block, self.ty).into()
    }

    fn set_phi_operand(&mut self, phi: Value, slot: usize, value: Value) {
        self.function.set_operand(as_phi(phi), slot, value);
    }

    fn phi_operand(&self, phi: Value, slot: usize) -> Value {
        self.function.operand(as_phi(phi), slot)
    }

    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.function.phis(block).map(Value::from)
    }

    fn phi_block(&self, value: Value) -> Option<Block> {
        let phi = value.as_inst().filter(|&inst| self.function.op(inst) == Op::Phi)?;
        Some(self.function.block_of(phi))
    }
}
