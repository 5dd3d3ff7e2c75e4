//! Spells each instruction that SPIR-V has as it stands. `legalize` has the others.

use super::Speller;
use crate::spirv::grammar::{Code, Grammar};
use crate::spirv::opcodes::{float_comparison, glsl_code, logical_code, plain_code};
use crate::spirv::syntax::VERSION_1_6;
use crate::spirv::word::{Role, Word, template};
use kernmill_engine::{
    Block, Const, ConstKind, Construct, Flags, Inst, Intrinsic, Meaning, Op, Payload, Symbol, Type, TypeKind, Value,
};
use spirv::{LoopControl, MemoryAccess, StorageClass};

impl Speller<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, inst: Inst) {
        let (function, operands) = (self.function, self.function.settled_operands(inst));
        match function.op(inst) {
            Op::Load
                if let &[address] = operands
                    && self.is_plain_access(inst) =>
            {
                let words = [self.ty(function.ty(inst)), self.define(inst), self.value(address)];
                self.emit_exactly(Code::Load, words);
            }
            Op::Store
                if let &[address, value] = operands
                    && self.is_plain_access(inst) =>
            {
                self.emit_exactly(Code::Store, [self.value(address), self.value(value)]);
            }
            Op::Load => {
                self.begin_result(Code::Load, inst);
                self.finish_access(inst, operands);
            }
            Op::Store => {
                self.begin(Code::Store);
                self.finish_access(inst, operands);
            }
            Op::Param => self.listed(Code::FunctionParameter, inst, &[]),
            Op::Phi => self.phi(inst, operands),
            Op::Alloca => self.variable(inst),
            Op::Copy if function.payload(inst) != Payload::NONE && self.pool.is_undefined(operands[0]) => {
                self.listed(Code::Undef, inst, &[])
            }
            Op::AccessChain if function.flags(inst).contains(Flags::IN_BOUNDS) => {
                self.listed(Code::InBoundsAccessChain, inst, operands)
            }
            Op::Offset => self.listed(Code::PtrAccessChain, inst, operands),
            Op::Extract => self.part(Code::CompositeExtract, inst, &operands[..1], &operands[1..]),
            Op::Insert => self.part(Code::CompositeInsert, inst, &[operands[1], operands[0]], &operands[2..]),
            Op::Shuffle => self.shuffle(inst, operands),
            Op::Call => {
                let (arguments, callee) = operands.split_at(operands.len() - 1);
                self.begin_result(Code::FunctionCall, inst);
                self.push_values(callee);
                self.push_values(arguments);
                self.end();
            }
            Op::Intrinsic(intrinsic) => self.intrinsic(inst, intrinsic, operands),
            Op::Opaque | Op::OpaqueTerminator => self.opaque(inst),
            Op::Debug(kind) => self.debug_record(inst, kind),
            op if op.is_terminator() => self.terminator(inst, op, operands),
            op => match self.direct_code(inst, op, operands) {
                Some(code) => self.plain(code, inst, operands),
                None => self.legalize(inst, op),
            },
        }
    }

    /// Whether it needs no memory operands.
    #[inline(always)]
    fn is_plain_access(&self, inst: Inst) -> bool {
        self.function.flags(inst).is_empty()
            && self.function.payload(inst) == Payload::NONE
            && !self.context.has_buffer_addresses
            && !self.syntax.is_kernel
    }

    #[inline(always)]
    fn plain(&mut self, code: Code, inst: Inst, operands: &[Value]) {
        if let &[left, right] = operands {
            let words = [self.ty(self.function.ty(inst)), self.define(inst), self.value(left), self.value(right)];
            return self.emit_exactly(code, words);
        }
        self.listed(code, inst, operands);
    }

    /// With a type, a result and any number of values.
    fn listed(&mut self, code: Code, inst: Inst, operands: &[Value]) {
        self.begin_result(code, inst);
        self.push_values(operands);
        self.end();
    }

    /// The opcode that takes the instruction's operands as they are, if there is one.
    #[inline]
    fn direct_code(&self, inst: Inst, op: Op, operands: &[Value]) -> Option<Code> {
        match op {
            Op::Binary(binary) if binary.is_float() => plain_code(op),
            Op::Binary(_) if self.pool.scalar_of(self.function.ty(inst)) != Type::BOOL => {
                plain_code(op).filter(|&code| self.is_verbatim || self.has_legal_signs(code, inst))
            }
            Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) => match self.pool.type_kind(self.scalar_type(operands[0])) {
                TypeKind::Int { bits: 1, .. } => logical_code(op),
                TypeKind::Pointer { .. } => None,
                _ => plain_code(op).filter(|&code| self.is_verbatim || self.has_legal_signs(code, inst)),
            },
            Op::FCmp(predicate) => float_comparison(predicate),
            Op::Cast(cast) => self.direct_cast(inst, cast),
            Op::Select if !self.is_verbatim && self.needs_vector_condition(inst) => None,
            Op::Freeze => Some(Code::CopyObject),
            _ => plain_code(op),
        }
    }

    #[inline]
    pub(super) fn scalar_type(&self, value: Value) -> Type {
        self.pool.scalar_of(self.function.type_of(value))
    }

    #[inline]
    fn finish_access(&mut self, inst: Inst, operands: &[Value]) {
        self.push_values(operands);
        let flags = self.function.flags(inst);
        if self.function.payload(inst) != Payload::NONE {
            let mask_at = self.out.words.len();
            self.out.words.extend(self.template(inst));
            let aligned = MemoryAccess::ALIGNED.bits();
            if let Some(mask) = self.out.words.get(mask_at).map(|mask| mask.value()).filter(|mask| mask & aligned == 0)
                && let Some(bytes) = self.required_alignment(operands[0])
            {
                self.out.words.splice(mask_at..=mask_at, [mask | aligned, bytes as u32].map(Word::literal));
            }
        } else {
            let alignment = match flags.alignment() {
                Some(claimed) => Some(claimed.min(self.alignment_limit(operands[0]).unwrap_or(claimed))),
                None => self.required_alignment(operands[0]),
            };
            let mut mask = MemoryAccess::empty();
            mask.set(MemoryAccess::VOLATILE, flags.contains(Flags::VOLATILE));
            mask.set(MemoryAccess::ALIGNED, alignment.is_some());
            if !mask.is_empty() {
                self.push(Word::literal(mask.bits()));
                self.out.words.extend(alignment.map(|bytes| Word::literal(bytes.min(1 << 31) as u32)));
            }
        }
        self.end();
    }

    /// A local of a kernel may be a part of one that was split, and then has only the alignment of its type.
    fn alignment_limit(&self, address: Value) -> Option<u64> {
        let (ty, target) = (self.function.type_of(address), self.pool.target());
        let is_local = self.pool.address_space(ty) == Some(target.layout.local_space);
        if self.is_verbatim || target.has_notional_layout || !is_local {
            return None;
        }
        Some(self.pool.layout(self.pool.pointee(ty)?)?.alignment)
    }

    fn is_in_packed_struct(&self, address: Value) -> bool {
        let Some((chain, Op::AccessChain)) = self.function.definition(address) else { return false };
        let mut entered = self.function.address_steps(chain).filter_map(|step| step.within);
        entered.any(|ty| matches!(self.pool.type_kind(ty), TypeKind::Struct { packed: true, .. }))
    }

    /// An access through a buffer's address must state its alignment, and every layout aligns scalars to their size.
    /// One to a member of a packed struct would otherwise claim that of its type.
    #[inline]
    fn required_alignment(&self, address: Value) -> Option<u64> {
        if self.is_verbatim {
            return None;
        }
        if self.syntax.is_kernel && self.is_in_packed_struct(address) {
            return Some(1);
        }
        let TypeKind::Pointer { space, pointee } = *self.pool.type_kind(self.function.type_of(address)) else {
            return None;
        };
        let pointee = pointee.filter(|_| space == super::BUFFER_ADDRESSES)?;
        let first_scalar = std::iter::successors(Some(pointee), |&ty| self.pool.part_type(ty, 0)).last()?;
        self.pool.layout(first_scalar).map(|layout| layout.size().next_power_of_two())
    }

    fn variable(&mut self, inst: Inst) {
        let is_typed = self.pool.pointee(self.function.ty(inst)).is_some();
        self.begin_result(if is_typed { Code::Variable } else { Code::UntypedVariableKHR }, inst);
        self.push(Word::literal(StorageClass::Function as u32));
        if !is_typed {
            self.push(self.ty(self.function.allocated_type(inst)));
        }
        if let Some(store) = self.initializer_of(inst) {
            self.push(self.operand(store, 1));
        }
        self.end();
    }

    fn phi(&mut self, inst: Inst, operands: &[Value]) {
        let block = self.function.block_of(inst);
        let edges = self.function.predecessors(block);
        let (indexed, mut slots) = std::mem::take(&mut self.phi_slots);
        if indexed != Some(block) {
            slots.clear();
            slots.extend(0..edges.len() as u32);
            slots.sort_unstable_by_key(|&slot| (edges[slot as usize].block, slot));
            slots.dedup_by_key(|slot| edges[*slot as usize].block);
            slots.sort_unstable();
        }
        self.begin_result(if edges.is_empty() && !self.is_verbatim { Code::Undef } else { Code::Phi }, inst);
        for &slot in self.function.written_phi_order(inst).unwrap_or(&slots) {
            self.out.words.extend([self.value(operands[slot as usize]), self.block(edges[slot as usize].block)]);
        }
        self.end();
        self.phi_slots = (Some(block), slots);
    }

    /// An index as a literal, in which all ones stand for an undefined lane.
    fn literal(&self, index: impl Into<Value>) -> Word {
        Word::literal(self.pool.as_u64(index).map_or(u32::MAX, |index| index as u32))
    }

    fn part(&mut self, code: Code, inst: Inst, values: &[Value], indices: &[Value]) {
        self.begin_result(code, inst);
        self.push_values(values);
        indices.iter().for_each(|&index| self.push(self.literal(index)));
        self.end();
    }

    fn shuffle(&mut self, inst: Inst, operands: &[Value]) {
        self.begin_result(Code::VectorShuffle, inst);
        self.push_values(&operands[..2]);
        let mask = self.pool.kind_of(operands[2]);
        for lane in 0..self.pool.part_count(self.function.type_of(operands[2])).unwrap_or(0) {
            self.push(match mask {
                Some(ConstKind::Zero) => self.literal(Const::FALSE),
                Some(ConstKind::Splat(choice)) => self.literal(*choice),
                Some(ConstKind::Composite(choices)) => self.literal(choices[lane as usize]),
                _ => Word::literal(u32::MAX),
            });
        }
        self.end();
    }

    fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic, operands: &[Value]) {
        let glsl = self.syntax.glsl.map(Word::from).or((!self.syntax.is_kernel).then_some(Word::GLSL));
        match (intrinsic, plain_code(Op::Intrinsic(intrinsic)), glsl.zip(glsl_code(intrinsic))) {
            (_, Some(code), _) => self.listed(code, inst, operands),
            (_, _, Some((set, number))) => {
                self.begin_result(Code::ExtInst, inst);
                self.out.words.extend([set, Word::literal(number as u32)]);
                self.push_values(&operands[..intrinsic.arity()]);
                self.end();
            }
            (Intrinsic::CopyMemory, ..) => {
                self.begin(Code::CopyMemory);
                self.finish_access(inst, operands);
            }
            (Intrinsic::LifetimeStart, ..) => self.emit(Code::LifetimeStart, [self.operand(inst, 0), Word::literal(0)]),
            (Intrinsic::LifetimeEnd, ..) => self.emit(Code::LifetimeStop, [self.operand(inst, 0), Word::literal(0)]),
            _ => self.legalize(inst, Op::Intrinsic(intrinsic)),
        }
    }

    pub(super) fn opaque(&mut self, inst: Inst) {
        let mut words = self.template(inst);
        let Some(opcode) = words.next().and_then(|first| Grammar::get().opcode(first.value())) else {
            return self.fail("an opaque instruction has no spelling");
        };
        let is_extended = matches!(opcode.code, Code::ExtInst | Code::ExtInstWithForwardRefsKHR);
        let strips_any = self.context.plan.strips_debug || self.context.plan.strips_nonsemantic;
        let set = (is_extended && strips_any).then(|| self.syntax.set(words.next()?.value())).flatten();
        if set.is_some_and(|set| self.context.strips_set(set.kind)) && self.function.use_count(inst) == 0 {
            return;
        }
        let result = if opcode.has_result { self.define(inst) } else { Word::HOLE };
        self.opaque_as(inst, result);
    }

    /// Fills in the template. `result` is a hole if the instruction has none.
    pub(super) fn opaque_as(&mut self, inst: Inst, result: Word) {
        let (mut words, mut operands) = (self.template(inst), self.function.operands(inst));
        self.begin(words.next().map_or(0, Word::value));
        if result != Word::HOLE {
            self.out.words.extend([self.ty(self.function.ty(inst)), result]);
        }
        for word in words {
            let operand = (word.role == Role::Hole).then(|| operands.next()).flatten();
            self.push(operand.map_or(word, |operand| self.value(operand)));
        }
        self.end();
    }

    fn terminator(&mut self, inst: Inst, op: Op, operands: &[Value]) {
        let block = self.function.block_of(inst);
        let target = |index| self.block(self.function.successor(block, index));
        match op {
            Op::Jump => {
                let target = target(0);
                self.merge(block);
                self.emit_exactly(Code::Branch, [target]);
            }
            Op::Branch if target(0) == target(1) && self.forbids_equal_targets() => self.branch_to_one_target(block),
            Op::Branch => {
                let words = [self.value(operands[0]), target(0), target(1)];
                let notes = self.pool.notes(self.function.notes(inst));
                let weights = notes.iter().find(|note| note.meaning == Meaning::BranchWeights);
                let weights = template(weights.map_or(&[], |note| self.pool.symbol(note.syntax)));
                self.merge(block);
                self.emit(Code::BranchConditional, words.into_iter().chain(weights));
            }
            Op::Switch => self.switch(block, operands),
            Op::Return if operands.is_empty() => self.emit(Code::Return, []),
            Op::Return => self.emit(Code::ReturnValue, [self.value(operands[0])]),
            Op::Unreachable => self.emit(Code::Unreachable, []),
            _ => self.legalize(inst, op),
        }
    }

    fn forbids_equal_targets(&self) -> bool {
        !self.is_verbatim && (self.context.interface.version >= VERSION_1_6 || self.pool.target().reconverges_maximally)
    }

    fn switch(&mut self, block: Block, operands: &[Value]) {
        let (edges, ty) = (self.function.successors(block), self.function.type_of(operands[0]));
        self.merge(block);
        self.begin(Code::Switch);
        self.out.words.extend([self.value(operands[0]), self.block(edges[0].block)]);
        for (&case, edge) in operands.iter().zip(edges).skip(1) {
            let bits =
                self.pool.as_int(case).into_iter().flat_map(|bits| super::made::literal_words(self.pool, ty, bits));
            let target = self.block(edge.block);
            self.out.words.extend(bits.chain([target]));
        }
        self.end();
    }

    #[inline]
    pub(super) fn merge(&mut self, header: Block) {
        let (control, plain) = match self.function.construct(header) {
            None => return,
            Some(Construct::Selection { merge, control }) => {
                self.begin(Code::SelectionMerge);
                self.push(self.block(merge));
                (control, 0)
            }
            Some(Construct::Loop { merge, continue_target, control, hints }) => {
                self.begin(Code::LoopMerge);
                self.out.words.extend([self.block(merge), self.block(continue_target)]);
                let mut mask = LoopControl::empty();
                mask.set(LoopControl::UNROLL, hints.asks_to_unroll && !hints.forbids_unrolling);
                mask.set(LoopControl::DONT_UNROLL, hints.forbids_unrolling);
                (control, mask.bits())
            }
        };
        match control {
            Symbol::EMPTY => self.push(Word::literal(plain)),
            _ => self.out.words.extend(template(self.pool.symbol(control))),
        }
        self.end();
    }
}
