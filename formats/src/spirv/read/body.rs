//! Turns the instructions that `scan` numbered into drafts. Any run of them can be a job of its own.

use super::common::Operands;
use super::constants::literal_bits;
use super::globals::restrictions_of;
use super::notes::is_redefined;
use super::opaque::Payloads;
use super::outline::is_extended;
use super::scan::{Layout, has_initializer};
use super::{Binary, Reader, Refusal};
use crate::ReadError;
use crate::relay::relay_interning;
use crate::spirv::grammar::{Code, Opcode, TOO_LONG, TOO_SHORT};
use crate::spirv::syntax::{Body, Def, Repeat, Syntax};
use crate::spirv::word::{InputId, Word};
use kernmill_engine::{
    Block, ConstKind, Construct, Draft, Fault, Flags, Function, Global, Id, Inst, InstData, Intrinsic, Location,
    LoopHints, Meaning, Name, Note, Op, PayloadData, PhiEntries, Pool, Renumbering, Site, Symbol, Tuning, Type,
    TypeTraits, Value, ValueFacts,
};
use spirv::{Decoration, LoopControl, MemoryAccess};
use std::ops::Range;

/// Instructions in a job.
const JOB: usize = 1 << 12;

/// What a job made of one function.
struct Stretch {
    global: Global,
    draft: Draft,
    repeats: Vec<Repeat>,
}

impl Reader<'_> {
    pub(super) fn translate(&mut self, layout: &Layout, tuning: Tuning) -> Result<Vec<Function>, ReadError> {
        let total = self.syntax.inst_offsets.len();
        let mut pool = std::mem::take(&mut self.pool);
        let mut whole = if tuning.is_parallel(total) && (tuning.tiny_pieces || rayon::current_num_threads() > 1) {
            self.translate_in_jobs(layout, &mut pool, tuning)?
        } else {
            Translator::new(self, layout, &mut pool).run(0..total)?
        };
        pool.freeze();
        self.pool = pool;
        for Stretch { global, repeats, .. } in &mut whole {
            self.syntax.bodies[*global].iter_mut().for_each(|body| body.repeats = std::mem::take(repeats));
        }
        let finish = |Stretch { global, draft, .. }| {
            draft
                .assemble(global, self.pool.fork(), self.pool.const_bound(), PhiEntries::PerPredecessor, tuning)
                .map_err(|fault| self.point_at(global, fault, layout))
        };
        tuning.map(total, whole, finish).into_iter().collect()
    }

    /// Gives one stretch for each function, as one job would.
    fn translate_in_jobs(&self, layout: &Layout, pool: &mut Pool, tuning: Tuning) -> Result<Vec<Stretch>, ReadError> {
        let (total, size) = (self.syntax.inst_offsets.len(), tuning.piece(JOB));
        let mut whole: Vec<Stretch> = Vec::with_capacity(layout.functions.len());
        let work = |fork: &mut Pool, start| Translator::new(self, layout, fork).run(start..total.min(start + size));
        let take = |made: Vec<Stretch>, moved: &Renumbering| {
            for mut stretch in made {
                stretch.draft.renumber_pooled(moved);
                match whole.last_mut().filter(|last| last.global == stretch.global) {
                    Some(last) => {
                        last.draft.append(stretch.draft);
                        last.repeats.extend(stretch.repeats);
                    }
                    None => whole.push(stretch),
                }
            }
            Ok(())
        };
        pool.freeze();
        relay_interning(tuning, total, (0..total).step_by(size).collect(), pool, |fork| fork, work, take)?;
        Ok(whole)
    }

    #[cold]
    fn point_at(&self, global: Global, fault: Fault, layout: &Layout) -> ReadError {
        let body = body_of(&self.syntax, global);
        let offset = match fault.site {
            Site::Function => self.syntax.decls[body.header].offset,
            Site::Block(block) => {
                self.syntax.inst_offsets[layout.blocks[body.blocks.start + block.index()].first_inst as usize]
            }
            Site::Inst(inst) => self.syntax.inst_offsets[body.insts.start + inst.index()],
        };
        self.binary.error(offset as usize, fault.message)
    }
}

fn body_of(syntax: &Syntax, global: Global) -> &Body {
    syntax.body(global).expect("the layout lists only functions with a body")
}

pub(super) struct Translator<'a> {
    pub binary: Binary<'a>,
    pub syntax: &'a Syntax,
    layout: &'a Layout,
    pub operands: Operands<'a>,
    pub payloads: Payloads,
    /// The blocks of the function at hand.
    blocks: Range<usize>,
    labels: Vec<Block>,
}

impl<'a> Translator<'a> {
    fn new(reader: &'a Reader, layout: &'a Layout, pool: &'a mut Pool) -> Self {
        let Reader { binary, syntax, facts, .. } = reader;
        let operands = Operands::new(syntax, facts, pool);
        Self {
            binary: *binary,
            syntax,
            layout,
            operands,
            payloads: Payloads::default(),
            blocks: 0..0,
            labels: Vec::new(),
        }
    }

    fn run(&mut self, insts: Range<usize>) -> Result<Vec<Stretch>, ReadError> {
        let (syntax, functions) = (self.syntax, &self.layout.functions);
        let first = functions.partition_point(|&global| body_of(syntax, global).insts.end <= insts.start);
        let bodies = functions[first..].iter().map(|&global| (global, body_of(syntax, global)));
        let within = bodies.take_while(|(_, body)| body.insts.start < insts.end);
        within.map(|(global, body)| self.stretch(global, body, &insts)).collect()
    }

    fn stretch(&mut self, global: Global, body: &Body, job: &Range<usize>) -> Result<Stretch, ReadError> {
        let insts = body.insts.start.max(job.start)..body.insts.end.min(job.end);
        let capacity = if insts.start == body.insts.start { body.insts.len() } else { insts.len() };
        let mut stretch = Stretch { global, draft: Draft::with_capacity(capacity), repeats: Vec::new() };
        (self.operands.insts, self.blocks) = (body.insts.clone(), body.blocks.clone());
        let Layout { blocks, locations, .. } = self.layout;
        let mut next_block = blocks.partition_point(|block| (block.first_inst as usize) < insts.start);
        let mut next_location = locations.partition_point(|&(inst, _)| (inst as usize) < insts.start);
        let mut location = locations[..next_location].last().and_then(|&(_, location)| location);
        let mut first = insts.start;
        while first < insts.end {
            if let Some(block) = blocks.get(next_block).filter(|block| block.first_inst as usize == first) {
                stretch.draft.begin_block(Some(Name::new(block.label.index())));
                next_block += 1;
            }
            if let Some(&(_, changed)) = locations.get(next_location).filter(|&&(inst, _)| inst as usize == first) {
                (location, next_location) = (changed, next_location + 1);
            }
            // Up to the next change of block or location.
            let block_end = blocks.get(next_block).map_or(insts.end, |block| block.first_inst as usize);
            let location_end = locations.get(next_location).map_or(insts.end, |&(inst, _)| inst as usize);
            let end = insts.end.min(block_end).min(location_end);
            for (index, &at) in (first..).zip(&self.syntax.inst_offsets[first..end]) {
                let words = self.binary.words_at(at as usize);
                if self.push_plain(words, location, &mut stretch.draft).is_none() {
                    self.push(index, words, location, &mut stretch)?;
                }
            }
            if stretch.draft.op(Inst::new(end - 1 - insts.start)).is_terminator() && blocks[next_block - 1].merge != 0 {
                let construct = self.construct(blocks[next_block - 1].merge as usize)?;
                stretch.draft.set_construct(Block::new(next_block - 1 - body.blocks.start), construct);
            }
            first = end;
        }
        Ok(stretch)
    }

    /// Adds the instruction that has that index in the module.
    #[inline(never)]
    fn push(
        &mut self,
        index: usize,
        words: &[u32],
        location: Option<Location>,
        to: &mut Stretch,
    ) -> Result<(), ReadError> {
        let at = self.syntax.inst_offsets[index] as usize;
        let is_initializer = index > 0 && self.syntax.inst_offsets[index - 1] as usize == at;
        let opcode = self.binary.grammar.opcode(words[0]).expect("the scan has met it");
        self.operands.clear();
        let data = if is_initializer { self.initializer(words) } else { self.instruction(opcode, words) };
        let mut data = data.map_err(|refusal| self.binary.error(at, refusal))?.located(location);
        let result = (opcode.has_result && !is_initializer).then(|| InputId::at(words[2]));
        if let Some(id) = result.filter(|&id| self.syntax.is_decorated(id)) {
            self.decorate(id, &mut data);
        }
        if self.syntax.has_non_uniform {
            self.promise_uniform_descriptors(&mut data, words);
        }
        let name = result.map(|id| Name::new(id.index()));
        if data.op.is_terminator() || data.op == Op::Phi {
            to.draft.push_labelled(data, name, &self.operands.values, &self.labels);
            self.labels.clear();
        } else {
            to.draft.push(data, name, &self.operands.values);
        }
        for &(position, id) in &self.operands.repeats {
            let inst = Inst::new(index - self.operands.insts.start - usize::from(is_initializer));
            to.repeats.push(Repeat { inst, position, id });
        }
        Ok(())
    }

    #[inline(always)]
    fn instruction(&mut self, opcode: &Opcode, words: &[u32]) -> Result<InstData, Refusal> {
        let ty = if opcode.has_type { self.syntax.ty(words[1])? } else { Type::VOID };
        let plain = |op| Some(InstData::new(op, ty));
        let known = match opcode.code {
            Code::Load => self.access(Op::Load, ty, opcode, words, 3..4)?,
            Code::Store => self.access(Op::Store, ty, opcode, words, 1..3)?,
            Code::CopyMemory => self.access(Op::Intrinsic(Intrinsic::CopyMemory), ty, opcode, words, 1..3)?,
            Code::Variable | Code::UntypedVariableKHR => Some(self.variable(opcode.code, ty, words)?),
            Code::FunctionParameter => Some(self.parameter(ty, words)?),
            Code::FunctionCall => Some(self.call(ty, words)?),
            Code::Phi => self.phi(words).map(|()| plain(Op::Phi))?,
            Code::Undef => Some(self.undefined(ty, words)?),
            Code::Branch => exactly(words, 2).and_then(|()| self.label(words, 1)).map(|()| plain(Op::Jump))?,
            Code::BranchConditional => Some(self.branch(words)?),
            Code::Switch => self.switch(words).map(|()| plain(Op::Switch))?,
            Code::Return => exactly(words, 1).map(|()| plain(Op::Return))?,
            Code::ReturnValue => {
                exactly(words, 2).and_then(|()| self.operands.take(words, 1)).map(|()| plain(Op::Return))?
            }
            Code::Unreachable => exactly(words, 1).map(|()| plain(Op::Unreachable))?,
            Code::LifetimeStart | Code::LifetimeStop if words.len() == 3 && words[2] == 0 => {
                self.operands.take(words, 1)?;
                let starts = opcode.code == Code::LifetimeStart;
                plain(Op::Intrinsic(if starts { Intrinsic::LifetimeStart } else { Intrinsic::LifetimeEnd }))
            }
            code if is_extended(code) => self.extended(opcode, ty, words)?,
            code => {
                self.operands.common(code, ty, words, 3)?.map(|(op, flags)| InstData::new(op, ty).with_flags(flags))
            }
        };
        match known {
            Some(data) if !(opcode.has_result && is_redefined(self.syntax, InputId::at(words[2]), data.op)) => Ok(data),
            _ => self.opaque(opcode, ty, words),
        }
    }

    #[inline]
    pub(super) fn block(&self, id: u32) -> Result<Block, Refusal> {
        match self.syntax.def(id) {
            Def::Block(index) if self.blocks.contains(&(index as usize)) => {
                Ok(Block::new(index as usize - self.blocks.start))
            }
            _ => Err(self.syntax.is_not(id, "a block of this function")),
        }
    }

    #[inline(always)]
    fn label(&mut self, words: &[u32], position: usize) -> Result<(), Refusal> {
        self.labels.push(self.block(*words.get(position).ok_or(TOO_SHORT)?)?);
        Ok(())
    }

    /// A load, store or copy, with its values at the positions `values`. `None` if it views memory as another type.
    #[inline]
    fn access(
        &mut self,
        op: Op,
        ty: Type,
        opcode: &Opcode,
        words: &[u32],
        values: Range<usize>,
    ) -> Result<Option<InstData>, Refusal> {
        values.clone().try_for_each(|position| self.operands.take(words, position))?;
        let Operands { pool, facts, .. } = &self.operands;
        let pointee = |position: usize| pool.pointee(self.operands.type_of(words[position]));
        let (held, accessed) = match op {
            Op::Load => (pointee(3), Some(ty)),
            Op::Store => (pointee(1), Some(self.operands.type_of(words[2]))),
            _ => (pointee(1), pointee(2)),
        };
        if held != accessed || held.is_none() {
            return Ok(None);
        }
        let pointers = &words[values.start..if op == Op::Store { values.start + 1 } else { values.end }];
        let mut data = InstData::new(op, ty);
        // `Coherent` on an image is about its texels, and not about the handle.
        let is_handle = accessed.is_some_and(|ty| pool.type_traits(ty).contains(TypeTraits::HANDLE));
        if facts.ordered.exists
            && !is_handle
            && pointers.iter().any(|&id| facts.ordered.pointers.contains(InputId::at(id)))
        {
            data.flags = Flags::ORDERED;
        }
        // In a shader only stores may use a conversion that has a rounding mode, so no load may take its value.
        if op == Op::Store && facts.has_rounding_decorations && !self.syntax.is_kernel {
            let is_rounded = self.syntax.decoration(InputId::at(words[2]), Decoration::FPRoundingMode).is_some();
            data.flags |= if is_rounded { Flags::ORDERED } else { Flags::empty() };
        }
        const ALIGNED: u32 = MemoryAccess::ALIGNED.bits();
        match words[values.end..] {
            [] => {}
            [ALIGNED, bytes] if bytes.is_power_of_two() => data.flags = data.flags.with_alignment(bytes.into()),
            _ => self.memory_operands(opcode, words, values.end, &mut data)?,
        }
        Ok(Some(data))
    }

    fn variable(&mut self, code: Code, ty: Type, words: &[u32]) -> Result<InstData, Refusal> {
        let pool = &mut *self.operands.pool;
        let is_local = pool.address_space(ty) == Some(pool.target().layout.local_space);
        if !is_local || words.get(3) != Some(&pool.target().layout.local_space.0) {
            return Err("a variable in a function and its type must have the storage class Function".into());
        }
        let (held, flags) = match (code, pool.pointee(ty)) {
            (Code::Variable, Some(pointee)) => (pointee, Flags::empty()),
            (Code::UntypedVariableKHR, None) => (self.syntax.ty(*words.get(4).ok_or(TOO_SHORT)?)?, Flags::SPECIAL_SLOT),
            _ => return Err("its type is the wrong kind of pointer".into()),
        };
        if has_initializer(code, words.len() - 1) {
            return Err(TOO_LONG.into());
        }
        let attributes = restrictions_of(self.syntax, InputId::at(words[2]));
        let result = ValueFacts { attributes, ..ValueFacts::default() };
        // Inlining drops names, and an error of legalization should still give this one.
        let is_resource = pool.type_traits(held).intersects(TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER);
        let name = is_resource.then(|| self.syntax.name(InputId::at(words[2]))).flatten();
        let syntax = name.map_or(Symbol::EMPTY, |name| pool.intern_symbol(&name));
        let payload = pool.intern_payload(PayloadData { syntax, ty: Some(held), result, ..PayloadData::default() });
        if code == Code::Variable && !is_resource && attributes.is_empty() {
            self.payloads.variables.insert(ty, payload);
        }
        Ok(InstData::new(Op::Alloca, ty).with_flags(flags).with_payload(payload))
    }

    /// The store that follows a variable with an initializer.
    fn initializer(&mut self, words: &[u32]) -> Result<InstData, Refusal> {
        let last = words.len() - 1;
        [2, last].into_iter().try_for_each(|position| self.operands.take(words, position))?;
        let held = self.operands.pool.pointee(self.operands.type_of(words[2]));
        if held.is_some_and(|held| held != self.operands.type_of(words[last])) {
            return Err("its initializer does not have the type that it holds".into());
        }
        Ok(InstData::new(Op::Store, Type::VOID).with_flags(Flags::INITIALIZER))
    }

    fn phi(&mut self, words: &[u32]) -> Result<(), Refusal> {
        (3..words.len()).step_by(2).try_for_each(|position| {
            self.operands.take(words, position)?;
            self.label(words, position + 1)
        })
    }

    fn branch(&mut self, words: &[u32]) -> Result<InstData, Refusal> {
        self.operands.take(words, 1)?;
        (2..4).try_for_each(|position| self.label(words, position))?;
        let mut data = InstData::new(Op::Branch, Type::VOID);
        if words.len() > 4 {
            let note = Note { syntax: self.literals(&words[4..]), meaning: Meaning::BranchWeights };
            data.notes = self.operands.pool.intern_notes(&[note]);
        }
        Ok(data)
    }

    fn switch(&mut self, words: &[u32]) -> Result<(), Refusal> {
        self.operands.take(words, 1)?;
        self.label(words, 2)?;
        let ty = self.operands.type_of(words[1]);
        let width = self.operands.pool.int_width(ty).filter(|&width| width > 1);
        let width = width.ok_or("its selector must be an integer of 8, 16, 32 or 64 bits")?;
        let literal_words = width.div_ceil(32) as usize;
        for case in words[3..].chunks(literal_words + 1) {
            self.label(case, literal_words)?;
            let constant =
                self.operands.pool.intern_const(ty, ConstKind::Int(literal_bits(width, &case[..literal_words])?));
            self.operands.values.push(Value::from(constant));
        }
        Ok(())
    }

    fn literals(&mut self, words: &[u32]) -> Symbol {
        self.payloads.symbol(self.operands.pool, words.iter().map(|&word| Word::literal(word)))
    }

    fn construct(&mut self, at: usize) -> Result<Construct, ReadError> {
        let words = self.binary.words_at(at);
        let is_loop = words[0] & 0xffff == Code::LoopMerge as u32;
        self.merge(is_loop, &words[1..]).map_err(|refusal| self.binary.error(at, refusal))
    }

    fn merge(&mut self, is_loop: bool, operands: &[u32]) -> Result<Construct, Refusal> {
        let (targets, control) = operands.split_at_checked(1 + usize::from(is_loop)).ok_or(TOO_SHORT)?;
        let mask = LoopControl::from_bits_retain(*control.first().ok_or(TOO_SHORT)?);
        // Each bit from `DependencyLength` on has one parameter, and they come in the order of the bits.
        let earlier = mask.bits() & (LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits());
        let factor =
            control.get(1 + earlier.count_ones() as usize).filter(|_| mask.contains(LoopControl::PARTIAL_COUNT));
        let unroll_factor = factor.map_or(0, |&factor| factor.try_into().unwrap_or(u16::MAX));
        let control = if control == [0] { Symbol::EMPTY } else { self.literals(control) };
        let merge = self.block(targets[0])?;
        if !is_loop {
            return Ok(Construct::Selection { merge, control });
        }
        let hints = LoopHints {
            asks_to_unroll: mask.contains(LoopControl::UNROLL),
            forbids_unrolling: mask.contains(LoopControl::DONT_UNROLL),
            unroll_factor,
            must_progress: false,
        };
        Ok(Construct::Loop { merge, continue_target: self.block(targets[1])?, control, hints })
    }
}

#[inline]
pub(super) fn exactly(words: &[u32], count: usize) -> Result<(), Refusal> {
    match words.len().cmp(&count) {
        std::cmp::Ordering::Less => Err(TOO_SHORT.into()),
        std::cmp::Ordering::Equal => Ok(()),
        std::cmp::Ordering::Greater => Err(TOO_LONG.into()),
    }
}
