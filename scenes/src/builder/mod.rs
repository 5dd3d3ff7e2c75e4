//! Builds a module one instruction at a time, and hides how the two dialects spell the same thing.

mod control;

pub(crate) use control::{Label, Loop};

use crate::Dialect;
use crate::interpreter::BUFFER_WORDS;
use kernmill_engine::{
    AddressSpace, ArrayLength, Attributes, BinaryOp, Block, CastOp, Column, Const, Construct, Draft, Effects, Flags,
    FunctionTraits, Global, GlobalData, GlobalKind, Id, InstData, IntPredicate, Intrinsic, Linkage, Module, Op,
    PayloadData, PhiEntries, Pool, Type, TypeKind, Value, ValueFacts, ValueKind,
};
use smallvec::SmallVec;

pub(crate) const WORD: Type = Type::I32;

const PRIVATE: AddressSpace = AddressSpace(6);
const STORAGE_BUFFER: AddressSpace = AddressSpace(12);

/// A pointer, with the type of what it points to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Address {
    pub pointer: Value,
    pub ty: Type,
}

pub(crate) struct Builder {
    pub pool: Pool,
    pub rng: fastrand::Rng,
    pub dialect: Dialect,
    finished: Vec<(Global, Draft)>,
    finished_insts: usize,
    params: usize,
    /// The ids that a SPIR-V writer will need for results and blocks.
    body_ids: usize,
    /// A variable in SPIR-V. In LLVM IR every function takes it as its first parameter.
    buffer: Address,
    body: Body,
}

#[derive(Default)]
struct Body {
    global: Option<Global>,
    /// Until the function ends, its block ids are labels.
    draft: Draft,
    labels: Column<Label, control::LabelData>,
    constructs: Vec<(Label, Construct)>,
    /// The block that has no terminator yet.
    open: Option<Label>,
}

impl Builder {
    pub fn new(dialect: Dialect, seed: u64) -> Self {
        let mut builder = Self {
            pool: Pool::new(dialect.target()),
            rng: fastrand::Rng::with_seed(seed),
            dialect,
            finished: Vec::new(),
            finished_insts: 0,
            params: 0,
            body_ids: 0,
            buffer: Address { pointer: Value::UNSET, ty: WORD },
            body: Body::default(),
        };
        if dialect == Dialect::Spirv {
            let words = builder.pool.intern_type(TypeKind::Array { element: WORD, length: ArrayLength::Runtime });
            let ty = builder.struct_type(&[words]);
            let describe = |data: &mut GlobalData| data.binding = Some((0, 0));
            let global = builder.add_global("buffer", GlobalKind::Variable, ty, STORAGE_BUFFER, describe);
            builder.buffer = Address { pointer: builder.pool.address_of(global).into(), ty };
        }
        builder
    }

    pub fn is_llvm(&self) -> bool {
        self.dialect == Dialect::Llvm
    }

    /// Instructions so far, in all functions.
    pub fn size(&self) -> usize {
        self.finished_insts + self.body.draft.next_inst().index() - self.params
    }

    /// No fewer than the ids that a SPIR-V writer will need.
    pub fn id_bound(&self) -> usize {
        self.body_ids + self.pool.const_bound() + self.pool.type_bound() + self.pool.globals().len() + 16
    }

    pub fn finish(mut self) -> Module {
        self.pool.freeze();
        let finish = |(global, draft): (Global, Draft)| {
            draft.finish(global, self.pool.fork(), PhiEntries::PerPredecessor).expect("generators build valid bodies")
        };
        let functions = self.finished.into_iter().map(finish).collect();
        Module::new(self.pool, functions)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Draws 32 bits, so that a seed means the same whatever the width of `usize`.
    pub fn below(&mut self, count: usize) -> usize {
        self.rng.u32(..count as u32) as usize
    }

    pub fn array_type(&mut self, element: Type, length: usize) -> Type {
        self.pool.intern_type(TypeKind::Array { element, length: ArrayLength::Fixed(length as u64) })
    }

    pub fn struct_type(&mut self, fields: &[Type]) -> Type {
        self.pool.intern_type(TypeKind::Struct { fields: fields.into(), packed: false })
    }

    pub fn local_pointer_type(&mut self, pointee: Type) -> Type {
        self.pool.pointer_type(self.pool.target().layout.local_space, pointee)
    }

    fn add_global(
        &mut self,
        name: &str,
        kind: GlobalKind,
        ty: Type,
        space: AddressSpace,
        describe: impl FnOnce(&mut GlobalData),
    ) -> Global {
        let (name, address_type) = (self.pool.intern_symbol(name.as_bytes()), self.pool.pointer_type(space, ty));
        let mut data = GlobalData { linkage: Linkage::Internal, ..GlobalData::new(name, kind, ty, address_type) };
        describe(&mut data);
        self.pool.globals_mut().push(data)
    }

    /// A global that only this invocation sees.
    pub fn private(&mut self, initializer: Const, attributes: Attributes) -> Address {
        let (name, ty) = (format!("global{}", self.pool.globals().len()), self.pool.const_type(initializer));
        let space = if self.is_llvm() { AddressSpace::default() } else { PRIVATE };
        let global = self.add_global(&name, GlobalKind::Variable, ty, space, |data| {
            (data.initializer, data.facts.attributes) = (Some(initializer), attributes);
        });
        Address { pointer: self.pool.address_of(global).into(), ty }
    }

    fn add_function(&mut self, name: &str, result: Type, parameters: &[Type]) -> Global {
        let ty = self.pool.intern_type(TypeKind::Function { result, parameters: parameters.into(), variadic: false });
        self.add_global(name, GlobalKind::Function, ty, AddressSpace::default(), |_| {})
    }

    pub fn import(&mut self, name: &str, result: Type, parameters: &[Type], effects: Effects) -> Global {
        let global = self.add_function(name, result, parameters);
        let data = &mut self.pool.globals_mut()[global];
        (data.linkage, data.effects) = (Linkage::Imported, effects);
        global
    }

    pub fn begin_kernel(&mut self) {
        let traits = if self.is_llvm() { FunctionTraits::empty() } else { FunctionTraits::ENTRY_POINT };
        self.begin_function("kernel", Type::VOID, &[], traits, Linkage::Exported);
    }

    /// Returns the parameters.
    pub fn begin_helper(&mut self, result: Type, parameters: &[Type], traits: FunctionTraits) -> Vec<Value> {
        self.begin_function(&format!("helper{}", self.finished.len()), result, parameters, traits, Linkage::Internal)
    }

    fn begin_function(
        &mut self,
        name: &str,
        result: Type,
        parameters: &[Type],
        traits: FunctionTraits,
        linkage: Linkage,
    ) -> Vec<Value> {
        let mut all = parameters.to_vec();
        if self.is_llvm() {
            all.insert(0, self.local_pointer_type(WORD));
            let attributes = if linkage == Linkage::Exported { Attributes::NO_ALIAS } else { Attributes::empty() };
            let result = ValueFacts { attributes, ..ValueFacts::default() };
            let payload = self.pool.intern_payload(PayloadData { result, ..PayloadData::default() });
            self.buffer.pointer = self.push(InstData::new(Op::Param, all[0]).with_payload(payload), &[]);
        }
        let global = self.add_function(name, result, &all);
        let data = &mut self.pool.globals_mut()[global];
        (data.traits, data.linkage, self.body.global) = (traits, linkage, Some(global));
        let values = parameters.iter().map(|&ty| self.emit(Op::Param, ty, &[])).collect();
        self.params += all.len();
        let entry = self.label();
        self.begin(entry);
        values
    }

    pub fn end_function(&mut self) -> Global {
        let Body { global, mut draft, labels, constructs, .. } = std::mem::take(&mut self.body);
        let block_of = |label: Label| labels[label].block.expect("every label begins a block");
        let resolve = |label: Block| block_of(Label::new(label.index()));
        draft.labels_mut().iter_mut().for_each(|label| *label = resolve(*label));
        for (header, construct) in constructs {
            draft.set_construct(block_of(header), construct.map_blocks(resolve));
        }
        let global = global.expect("a function was begun");
        self.finished_insts += draft.next_inst().index();
        self.body_ids += labels.len();
        self.finished.push((global, draft));
        global
    }

    pub fn type_of(&self, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) => self.body.draft.ty(inst),
            ValueKind::Const(constant) => self.pool.const_type(constant),
        }
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.pool.int(ty, value).into()
    }

    pub fn word(&mut self, value: usize) -> Value {
        self.int(WORD, value as i64)
    }

    pub fn push(&mut self, data: InstData, operands: &[Value]) -> Value {
        debug_assert!(self.is_open() || data.op == Op::Param, "an instruction follows a terminator");
        self.body_ids += usize::from(data.ty != Type::VOID || data.op == Op::Call);
        self.body.draft.push(data, None, operands).into()
    }

    pub fn emit(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.push(InstData::new(op, ty), operands)
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.promising(op, Flags::empty(), left, right)
    }

    /// The promises are made only where breaking one gives poison.
    pub fn promising(&mut self, op: BinaryOp, promises: Flags, left: Value, right: Value) -> Value {
        let flags = if self.pool.target().has_poison { promises } else { Flags::empty() };
        self.push(InstData::new(Op::Binary(op), self.type_of(left)).with_flags(flags), &[left, right])
    }

    pub fn binary_with(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.int(self.type_of(left), right);
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.emit(Op::ICmp(predicate), Type::BOOL, &[left, right])
    }

    pub fn compare_with(&mut self, predicate: IntPredicate, left: Value, right: i64) -> Value {
        let right = self.int(self.type_of(left), right);
        self.compare(predicate, left, right)
    }

    pub fn cast(&mut self, op: CastOp, ty: Type, value: Value) -> Value {
        self.emit(Op::Cast(op), ty, &[value])
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Op::Select, self.type_of(yes), &[condition, yes, no])
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Value {
        self.emit(Op::Intrinsic(intrinsic), ty, operands)
    }

    pub fn extract(&mut self, composite: Value, index: usize) -> Value {
        let (ty, at) = (self.type_of(composite), self.word(index));
        let part = self.pool.part_type(ty, index as u64).expect("the composite has that part");
        let op = if self.is_llvm() && !self.pool.is_aggregate(ty) { Op::ExtractElement } else { Op::Extract };
        self.emit(op, part, &[composite, at])
    }

    pub fn insert(&mut self, composite: Value, part: Value, index: usize) -> Value {
        let (ty, at) = (self.type_of(composite), self.word(index));
        let op = if self.is_llvm() && !self.pool.is_aggregate(ty) { Op::InsertElement } else { Op::Insert };
        self.emit(op, ty, &[composite, part, at])
    }

    pub fn construct(&mut self, ty: Type, parts: &[Value]) -> Value {
        if self.pool.target().constructs_composites {
            return self.emit(Op::Construct, ty, parts);
        }
        let empty = self.pool.poison(ty).into();
        parts.iter().enumerate().fold(empty, |composite, (index, &part)| self.insert(composite, part, index))
    }

    pub fn call(&mut self, callee: Global, arguments: &[Value]) -> Value {
        let GlobalData { ty, linkage, effects, .. } = *self.pool.global(callee);
        let TypeKind::Function { result, .. } = *self.pool.type_kind(ty) else {
            unreachable!("a callee is a function")
        };
        let buffer = (self.is_llvm() && linkage != Linkage::Imported).then_some(self.buffer.pointer);
        let mut operands: SmallVec<[Value; 8]> = buffer.into_iter().chain(arguments.iter().copied()).collect();
        let payload = self.pool.intern_payload(PayloadData {
            ty: Some(ty),
            effects: effects & Effects::UNKNOWN,
            arguments: vec![ValueFacts::default(); operands.len()].into(),
            ..PayloadData::default()
        });
        operands.push(self.pool.address_of(callee).into());
        self.push(InstData::new(Op::Call, result).with_payload(payload), &operands)
    }

    /// Must come before all other instructions of its function.
    pub fn local(&mut self, ty: Type) -> Address {
        let data = InstData::new(Op::Alloca, self.local_pointer_type(ty)).with_payload(self.pool.type_payload(ty));
        let alignment = self.pool.layout(ty).map_or(1, |layout| layout.alignment);
        Address { pointer: self.push(data.with_flags(self.aligned(alignment)), &[]), ty }
    }

    pub fn is_local(&self, pointer: Value) -> bool {
        pointer.as_inst().is_some_and(|inst| self.body.draft.op(inst) == Op::Alloca)
    }

    pub fn locals(&mut self, count: usize) -> Vec<Address> {
        (0..count).map(|_| self.local(WORD)).collect()
    }

    /// The address of the part that the indices lead to.
    pub fn part(&mut self, whole: Address, indices: &[Value]) -> Address {
        let descend = |ty, &index| self.pool.part_type(ty, self.pool.as_u64(index).unwrap_or(0));
        let ty = indices.iter().try_fold(whole.ty, descend).expect("the indices lead to a part");
        if self.is_llvm() {
            let indices: SmallVec<[Value; 4]> = [self.word(0)].iter().chain(indices).copied().collect();
            return Address { pointer: self.offset(whole, &indices), ty };
        }
        let space = self.pool.address_space(self.type_of(whole.pointer)).unwrap_or_default();
        let operands: SmallVec<[Value; 4]> = [whole.pointer].iter().chain(indices).copied().collect();
        let pointer_type = self.pool.pointer_type(space, ty);
        Address { pointer: self.emit(Op::AccessChain, pointer_type, &operands), ty }
    }

    pub fn part_at(&mut self, whole: Address, index: usize) -> Address {
        let index = self.word(index);
        self.part(whole, &[index])
    }

    /// Pointer arithmetic, which only LLVM IR has.
    pub fn offset(&mut self, base: Address, indices: &[Value]) -> Value {
        let data = InstData::new(Op::Offset, self.type_of(base.pointer)).with_payload(self.pool.type_payload(base.ty));
        let operands: SmallVec<[Value; 4]> = [base.pointer].iter().chain(indices).copied().collect();
        self.push(data.with_flags(Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP), &operands)
    }

    /// A word of the buffer, by an index that is in bounds.
    pub fn slot(&mut self, index: Value) -> Address {
        if self.is_llvm() {
            return Address { pointer: self.offset(self.buffer, &[index]), ty: WORD };
        }
        let words = self.word(0);
        self.part(self.buffer, &[words, index])
    }

    /// A word of the buffer, by an index that wraps around.
    pub fn slot_at(&mut self, index: usize) -> Address {
        let index = self.word(index % BUFFER_WORDS as usize);
        self.slot(index)
    }

    pub fn aligned(&self, bytes: u64) -> Flags {
        if self.is_llvm() { Flags::empty().with_alignment(bytes) } else { Flags::empty() }
    }

    /// No access claims more than a word's alignment, which is all that the buffer has.
    pub fn access_flags(&self, ty: Type) -> Flags {
        self.aligned(self.pool.layout(ty).map_or(1, |layout| layout.alignment.min(4)))
    }

    pub fn load(&mut self, from: Address) -> Value {
        self.load_with(from, self.access_flags(from.ty))
    }

    pub fn load_with(&mut self, from: Address, flags: Flags) -> Value {
        self.push(InstData::new(Op::Load, from.ty).with_flags(flags), &[from.pointer])
    }

    pub fn store(&mut self, to: Address, value: Value) {
        self.store_with(to, value, self.access_flags(to.ty));
    }

    pub fn store_with(&mut self, to: Address, value: Value, flags: Flags) {
        self.push(InstData::new(Op::Store, Type::VOID).with_flags(flags), &[to.pointer, value]);
    }

    pub fn store_int(&mut self, to: Address, value: i64) {
        let value = self.int(to.ty, value);
        self.store(to, value);
    }

    /// Copies a whole object to another that does not overlap it.
    pub fn copy(&mut self, to: Address, from: Address) {
        if self.is_llvm() {
            let bytes = self.byte_count(self.pool.layout(to.ty).map_or(0, |layout| layout.size()));
            self.intrinsic(Intrinsic::MemCopy, Type::VOID, &[to.pointer, from.pointer, bytes]);
        } else {
            self.intrinsic(Intrinsic::CopyMemory, Type::VOID, &[to.pointer, from.pointer]);
        }
    }

    pub fn byte_count(&mut self, bytes: u64) -> Value {
        let ty = self.pool.int_type(64);
        self.int(ty, bytes as i64)
    }

    pub fn input(&mut self, index: usize) -> Value {
        let slot = self.slot_at(index);
        self.load(slot)
    }

    /// Stirs the value into what the address holds, so that no earlier effect on it is lost.
    pub fn stir(&mut self, into: Address, value: Value) {
        let old = self.load(into);
        let scaled = self.binary_with(BinaryOp::Mul, old, 31);
        let new = self.binary(BinaryOp::Add, scaled, value);
        self.store(into, new);
    }

    /// Stirs a word into the upper half of the buffer.
    pub fn output(&mut self, value: Value) {
        let half = BUFFER_WORDS as usize / 2;
        let index = half + self.below(half);
        let slot = self.slot_at(index);
        self.stir(slot, value);
    }
}
