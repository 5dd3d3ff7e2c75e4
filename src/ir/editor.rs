//! The view that edits.

use super::function::Body;
use super::{BinaryOp, Block, Function, Inst, Predicate, Type, Value};
use kernmill_engine::{self as engine, ConstKind, Flags, InstData, Int, Op, Tuning, verify_structure};
use kernmill_systems::analysis::Cached;
use kernmill_systems::edit::ssa::SsaUpdater;
use kernmill_systems::edit::unreachable;
use kernmill_systems::{CustomAnalyses, verify_input};

/// Where an instruction goes. An [`Inst`] converts to the place before it, and a [`Block`] to the place before its
/// terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(engine::Place);

impl From<Inst> for Place {
    fn from(inst: Inst) -> Self {
        Self(engine::Place::Before(inst.0))
    }
}

impl From<Block> for Place {
    fn from(block: Block) -> Self {
        Self(engine::Place::End(block.0))
    }
}

/// A [`Function`] that can be changed.
///
/// Edits do not return errors. Instead the function is verified when the editing ends, and an edit that made no sense
/// or left it invalid is reported then. Unreachable blocks are removed at that point. In a SPIR-V shader, control flow
/// must stay structured.
pub struct Editor<'a> {
    view: Function<'a>,
    misuse: Option<String>,
    /// Its tables serve one variable after another.
    pub(super) ssa: SsaUpdater,
}

impl<'a> std::ops::Deref for Editor<'a> {
    type Target = Function<'a>;

    fn deref(&self) -> &Function<'a> {
        &self.view
    }
}

impl Editor<'_> {
    /// Lets `edit` change the function, and leaves it as passes expect it unless there is an error.
    pub(crate) fn lend<R>(
        function: &mut engine::Function,
        analyses: &mut CustomAnalyses,
        tuning: Tuning,
        edit: impl FnOnce(&mut Editor<'_>) -> R,
    ) -> Result<R, String> {
        let before = function.revision();
        let mut editor =
            Editor { view: Function::new(Body::Edited(function), tuning), misuse: None, ssa: SsaUpdater::default() };
        std::mem::swap(analyses, editor.view.custom.get_mut());
        let result = edit(&mut editor);
        std::mem::swap(analyses, editor.view.custom.get_mut());
        let mut fault = editor.misuse;
        if fault.is_none() && function.revision() != before {
            unreachable::prune(function);
            function.settle();
            let verdict =
                verify_structure(function).and_then(|()| verify_input(function, &mut Cached::default(), tuning));
            fault = verdict.err().map(|fault| format!("{:?} is not valid: {fault}", fault.site));
        }
        fault.map_or(Ok(result), |fault| Err(format!("in {}: {fault}", function.name())))
    }

    fn ir_mut(&mut self) -> &mut engine::Function {
        self.ssa_parts().1
    }

    pub(super) fn ssa_parts(&mut self) -> (&mut SsaUpdater, &mut engine::Function) {
        self.view.values = Default::default();
        match &mut self.view.body {
            Body::Edited(function) => (&mut self.ssa, function),
            Body::Viewed(..) => unreachable!("an editor is only made with a body that it may change"),
        }
    }

    /// For an edit of blocks or edges.
    fn cfg_mut(&mut self) -> &mut engine::Function {
        self.view.flow = Default::default();
        self.ir_mut()
    }

    /// Notes the first misuse, and tells whether there is none here.
    pub(super) fn require(&mut self, holds: bool, otherwise: &str) -> bool {
        if !holds {
            self.misuse.get_or_insert_with(|| otherwise.into());
        }
        holds
    }

    fn intern(&mut self, ty: Type) -> engine::Type {
        ty.intern(&mut self.ir_mut().pool).unwrap_or_else(|misuse| {
            self.require(false, &misuse);
            engine::Type::I32
        })
    }

    fn is_movable(&self, inst: Inst) -> bool {
        let op = self.ir().op(inst.0);
        !op.is_terminator() && !matches!(op, Op::Param | Op::Removed)
    }

    /// The place itself, unless nothing can stand there.
    fn checked(&mut self, Place(place): Place) -> engine::Place {
        let exists = match place {
            engine::Place::Before(inst) => !matches!(self.ir().op(inst), Op::Param | Op::Removed),
            engine::Place::End(block) => !self.ir().is_block_removed(block),
            _ => true,
        };
        if self.require(exists, "a place is in no block") { place } else { engine::Place::End(engine::Block::ENTRY) }
    }

    fn insert(&mut self, at: Place, data: InstData, operands: &[Value]) -> Inst {
        let (place, operands) = (self.checked(at), operands.iter().map(|value| value.0).collect::<Vec<_>>());
        let inst = self.ir_mut().insert(place, data, &operands);
        self.update_memory(|updater, function, memory| _ = updater.inserted(function, memory, inst));
        Inst(inst)
    }

    /// A constant of an integer type or of `Bool`, with the low bits of the value.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        let is_int = self
            .require(matches!(ty, Type::Bool | Type::Int(_) | Type::SignedInt(_)), "an integer needs an integer type");
        let ty = if is_int { self.intern(ty) } else { engine::Type::I32 };
        Value(self.ir_mut().pool.int(ty, value).into())
    }

    /// A constant of a float type, from its bits.
    pub fn float(&mut self, ty: Type, bits: u64) -> Value {
        let ty = self.intern(ty);
        let kind = self.ir().pool.float_kind(ty);
        self.require(kind.is_some(), "a float needs a float type");
        let value = kind.map_or(ConstKind::Undef, |kind| ConstKind::Float(Int::new(kind.bits(), bits)));
        Value(self.ir_mut().pool.intern_const(ty, value).into())
    }

    /// Adds arithmetic, with the type of `left`.
    pub fn binary(
        &mut self,
        at: impl Into<Place>,
        op: BinaryOp,
        left: impl Into<Value>,
        right: impl Into<Value>,
    ) -> Inst {
        let operands = [left.into(), right.into()];
        let is_spirv = self.ir().pool.target().format == engine::Format::Spirv;
        self.require(is_spirv || !matches!(op, BinaryOp::SMod | BinaryOp::FMod), "only SPIR-V has `SMod` and `FMod`");
        self.insert(at.into(), InstData::new(Op::Binary(op.inner()), self.ir().type_of(operands[0].0)), &operands)
    }

    /// Adds a comparison of integers or pointers.
    pub fn compare(
        &mut self,
        at: impl Into<Place>,
        how: Predicate,
        left: impl Into<Value>,
        right: impl Into<Value>,
    ) -> Inst {
        let operands = [left.into(), right.into()];
        let compared = self.ir().type_of(operands[0].0);
        let ty = self.ir_mut().pool.shaped_like(compared, engine::Type::BOOL);
        self.insert(at.into(), InstData::new(Op::ICmp(how.inner()), ty), &operands)
    }

    /// Adds a choice between two values.
    pub fn select(
        &mut self,
        at: impl Into<Place>,
        condition: impl Into<Value>,
        yes: impl Into<Value>,
        no: impl Into<Value>,
    ) -> Inst {
        let operands = [condition.into(), yes.into(), no.into()];
        self.insert(at.into(), InstData::new(Op::Select, self.ir().type_of(operands[1].0)), &operands)
    }

    /// Adds a local variable, and returns its address. The pass `mem2reg` turns its loads and stores into phis.
    pub fn variable(&mut self, ty: Type) -> Inst {
        self.require(ty != Type::Void, "a variable needs a type");
        let ty = self.intern(ty);
        let pool = &mut self.ir_mut().pool;
        let address = pool.pointer_type(pool.target().layout.local_space, ty);
        let data = InstData::new(Op::Alloca, address).with_payload(pool.type_payload(ty));
        self.insert(Place(engine::Place::Start(engine::Block::ENTRY)), data, &[])
    }

    /// Adds the address of element `index` of an array of `element` that starts at `base`. Only in LLVM IR.
    pub fn element_address(
        &mut self,
        at: impl Into<Place>,
        element: Type,
        base: impl Into<Value>,
        index: impl Into<Value>,
    ) -> Inst {
        self.require(!self.ir().pool.target().has_typed_memory, "SPIR-V has no pointer arithmetic");
        let (operands, element) = ([base.into(), index.into()], self.intern(element));
        let data = InstData::new(Op::Offset, self.ir().type_of(operands[0].0))
            .with_payload(self.ir_mut().pool.type_payload(element));
        self.insert(at.into(), data, &operands)
    }

    /// Adds a load from an address that is aligned for the type.
    pub fn load(&mut self, at: impl Into<Place>, ty: Type, address: impl Into<Value>) -> Inst {
        let ty = self.intern(ty);
        self.insert(at.into(), InstData::new(Op::Load, ty).with_flags(self.alignment_of(ty)), &[address.into()])
    }

    /// Adds a store to an address that is aligned for the value's type.
    pub fn store(&mut self, at: impl Into<Place>, address: impl Into<Value>, value: impl Into<Value>) -> Inst {
        let operands = [address.into(), value.into()];
        let flags = self.alignment_of(self.ir().type_of(operands[1].0));
        self.insert(at.into(), InstData::new(Op::Store, engine::Type::VOID).with_flags(flags), &operands)
    }

    fn alignment_of(&self, ty: engine::Type) -> Flags {
        let layout = self.ir().pool.layout(ty).filter(|_| !self.ir().pool.target().has_typed_memory);
        layout.map_or(Flags::empty(), |layout| Flags::empty().with_alignment(layout.alignment))
    }

    /// Makes every use of the instruction a use of the value, and removes the instruction.
    pub fn replace(&mut self, inst: Inst, value: impl Into<Value>) {
        let value = value.into().0;
        let fits = self.is_movable(inst) && self.ir().ty(inst.0) == self.ir().type_of(value);
        if self.require(fits, "only an instruction in a block's body can be replaced, by a value of its type") {
            self.update_memory(|updater, function, memory| updater.replacing(function, memory, inst.0));
            self.ir_mut().replace_uses(inst.0, value);
            self.remove(inst);
        }
    }

    /// Removes an instruction that is not a terminator. Any users must go too.
    pub fn remove(&mut self, inst: Inst) {
        if self.require(self.is_movable(inst), "only an instruction in a block's body can be removed") {
            self.ir_mut().remove(inst.0);
            self.update_memory(|updater, _, memory| updater.removed(memory, inst.0));
        }
    }

    /// Moves an instruction that is neither a phi nor a terminator.
    pub fn move_to(&mut self, inst: Inst, to: impl Into<Place>) {
        let place = self.checked(to.into());
        let can_move = self.is_movable(inst) && self.ir().op(inst.0) != Op::Phi;
        if self.require(can_move, "a phi or terminator cannot be moved") && place != engine::Place::Before(inst.0) {
            self.ir_mut().move_to(inst.0, place);
            self.update_memory(|updater, function, memory| updater.moved(function, memory, inst.0));
        }
    }

    /// Changes one operand. Panics if there are not that many.
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: impl Into<Value>) {
        self.ir_mut().set_operand(inst.0, index, value.into().0);
        self.update_memory(|updater, _, _| updater.operand_changed(inst.0));
    }

    /// Adds a block that holds only `Unreachable`.
    pub fn add_block(&mut self) -> Block {
        let block = self.cfg_mut().add_block();
        self.ir_mut().terminate(block, InstData::new(Op::Unreachable, engine::Type::VOID), &[], &[]);
        self.update_memory(|updater, _, _| updater.edge_added(block));
        Block(block)
    }

    /// Ends the block with a jump instead. Give each phi of the target its new last operand with `set_operand`.
    pub fn jump(&mut self, block: Block, target: Block) {
        self.terminate(block, Op::Jump, None, &[target.0]);
    }

    /// Ends the block with a branch instead. Phis of the targets need operands, as after [`jump`](Self::jump).
    pub fn branch(&mut self, block: Block, condition: impl Into<Value>, yes: Block, no: Block) {
        self.terminate(block, Op::Branch, Some(condition.into()), &[yes.0, no.0]);
    }

    /// Ends the block with a return instead.
    pub fn ret(&mut self, block: Block, value: Option<Value>) {
        self.terminate(block, Op::Return, value, &[]);
    }

    fn terminate(&mut self, Block(block): Block, op: Op, operand: Option<Value>, targets: &[engine::Block]) {
        let exist = targets.iter().chain([&block]).all(|&block| !self.ir().is_block_removed(block));
        if !self.require(
            exist && !targets.contains(&engine::Block::ENTRY),
            "an edge may not touch a removed block or lead to the entry",
        ) {
            return;
        }
        let (old, old_targets) = (self.ir().terminator(block), self.ir().successors(block).to_vec());
        let function = self.cfg_mut();
        function.remove_terminator(block);
        let new = function.terminate(
            block,
            InstData::new(op, engine::Type::VOID),
            operand.map(|value| value.0).as_slice(),
            targets,
        );
        self.update_memory(|updater, function, memory| {
            updater.removed(memory, old);
            updater.inserted(function, memory, new);
            old_targets.iter().for_each(|edge| updater.edge_removed(edge.block));
            targets.iter().for_each(|&target| updater.edge_added(target));
        });
    }

    /// Moves the instruction, which is not a phi, and all after it into a new block, to which the old one jumps.
    pub fn split_block(&mut self, first: Inst) -> Block {
        let is_in_body = !matches!(self.ir().op(first.0), Op::Phi | Op::Param | Op::Removed);
        if !self.require(is_in_body, "a block can only be split after its phis") {
            return self.block_of(first);
        }
        let tail = self.cfg_mut().split_block(first.0);
        self.update_memory(|updater, function, _| updater.split(function, tail));
        Block(tail)
    }

    /// Appends the block to its only predecessor, which must jump to it, and returns that.
    pub fn merge_into_predecessor(&mut self, Block(block): Block) -> Block {
        let function = self.ir();
        let can_merge = matches!(function.predecessors(block), [edge] if edge.block != block
            && function.op(function.terminator(edge.block)) == Op::Jump
            && (function.construct(edge.block).is_none() || function.construct(block).is_none())
            && !function.is_address_taken(block));
        if !self.require(can_merge, "a block can only be merged into its one predecessor, which jumps to it") {
            return Block(block);
        }
        self.update_memory(|updater, function, memory| {
            function.phis(block).for_each(|phi| updater.replacing(function, memory, phi));
        });
        let head = self.cfg_mut().merge_into_predecessor(block);
        self.update_memory(|updater, function, _| updater.merged(function, head));
        Block(head)
    }
}
