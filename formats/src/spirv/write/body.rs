//! Spells functions and blocks.
//!
//! A function that no pass touched is written verbatim: with its markers where they stood and its constants by the ids
//! that it used. In any other, variables are hoisted, and lines and decorations come from its instructions.

use super::debug::Position;
use super::spans::Span;
use super::{Context, Piece, Placed, RenamedId};
use crate::spirv::grammar::Code;
use crate::spirv::syntax::{Body, Marker, Repeat, Stage, Syntax};
use crate::spirv::word::{InputId, Role, Word, close_instruction, push_instruction, template};
use kernmill_engine::{
    BinaryOp, Block, Flags, Function, FunctionTraits, Id, Inst, Meaning, Name, Notes, Op, Payload, Pool, Type, UnaryOp,
    Value, ValueKind,
};
use rustc_hash::FxHashMap;
use spirv::{Decoration, FunctionControl};

pub(in crate::spirv) struct Speller<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) syntax: &'a Syntax,
    pub(super) function: &'a Function,
    /// The function's pool. Whatever is interned while spelling is in that of `out`.
    pub(super) pool: &'a Pool,
    pub(super) out: &'a mut Piece,
    first_local: usize,
    body: Option<&'a Body>,
    pub(super) is_verbatim: bool,
    /// What is left of each, in a verbatim function.
    pub(super) markers: &'a [Marker],
    repeats: &'a [Repeat],
    /// Where the last instruction starts.
    start: usize,
    pub(super) position: Position,
    /// The sampled images that the block at hand has made for itself.
    sampled_images: FxHashMap<Inst, Word>,
    remakes_sampled_images: bool,
    /// The block whose phis are being spelled, with one slot for each distinct predecessor.
    pub(super) phi_slots: (Option<Block>, Vec<u32>),
}

impl<'a> Speller<'a> {
    pub fn new(context: &'a Context<'a>, out: &'a mut Piece, Placed { function, first_local }: Placed<'a>) -> Self {
        let (syntax, pristine) = (context.syntax, context.syntax.pristine_body(function));
        let body = syntax.body(function.global());
        Self {
            context,
            syntax,
            function,
            pool: &function.pool,
            out,
            first_local,
            body,
            is_verbatim: pristine.is_some(),
            markers: body.map_or(&[], |body| &syntax.markers[body.markers.clone()]),
            repeats: pristine.map_or(&[], |body| &body.repeats),
            start: 0,
            position: Position::default(),
            sampled_images: FxHashMap::default(),
            remakes_sampled_images: context.has_sampled_images && pristine.is_none(),
            phi_slots: (None, Vec::new()),
        }
    }

    /// Spells one instruction for a listing, and takes its words and those of its decorations.
    pub fn alone(&mut self, inst: Inst) -> (Vec<Word>, Vec<Word>) {
        self.remakes_sampled_images = false;
        self.instruction(inst);
        if self.is_verbatim {
            self.decorate(inst, self.local(inst));
            let id = self.function.inst_name(inst).map(|name| InputId::new(name.index()));
            if id.is_some_and(|id| self.syntax.decoration(id, Decoration::NonUniform).is_some()) {
                let words = [self.local(inst), Word::literal(Decoration::NonUniform as u32)];
                push_instruction(&mut self.out.decorations, Code::Decorate, words);
            }
        }
        (std::mem::take(&mut self.out.words), std::mem::take(&mut self.out.decorations))
    }

    pub(super) fn run(&mut self, &Span { blocks, start, end, .. }: &Span) {
        let function = self.function;
        if let Some(first) = start {
            self.markers = &self.markers[self.markers.partition_point(|marker| marker.before.0 < first)..];
            self.repeats = &self.repeats[self.repeats.partition_point(|repeat| repeat.inst < first)..];
        } else {
            self.header();
        }
        if !self.is_verbatim {
            self.markers = &[];
        }
        let mut resumed = start.filter(|&inst| function.previous_with_debug(inst).is_some());
        for &block in blocks {
            let mut next = resumed.or_else(|| function.insts_with_debug(block).next());
            if resumed.take().is_none()
                && let Some(first) = next.filter(|_| next != end)
            {
                self.replay_markers(first, Stage::BeforeLabel);
                self.label(block);
            }
            while let Some(inst) = next {
                if next == end {
                    return;
                }
                if self.is_verbatim {
                    self.verbatim(inst)
                } else {
                    self.edited(inst)
                }
                next = function.next_with_debug(inst);
            }
        }
        self.replay_markers(Inst::new(function.inst_bound()), Stage::InBlock);
        self.emit(Code::FunctionEnd, []);
    }

    fn header(&mut self) {
        let (function, global) = (self.function, self.function.global());
        self.out.functions.extend(self.body.map(|body| (self.out.words.len(), self.syntax.decls[body.header].offset)));
        self.replay_markers(Inst::at(0), Stage::BeforeFunction);
        let mut control = FunctionControl::empty();
        control.set(FunctionControl::INLINE, function.traits().contains(FunctionTraits::ALWAYS_INLINE));
        control.set(FunctionControl::DONT_INLINE, function.traits().contains(FunctionTraits::NO_INLINE));
        if let Some(body) = self.body {
            // Passes can only take the ban on inlining away.
            let lifted = FunctionControl::DONT_INLINE - control;
            control = FunctionControl::from_bits_retain(self.syntax.words(body.header)[3].value() & !lifted.bits());
        }
        let control = Word::literal(control.bits());
        let (result, ty) = (self.ty(function.result_type()), self.ty(self.pool.global(global).ty));
        self.emit(Code::Function, [result, self.syntax.global_word(global), control, ty]);
        for parameter in function.params() {
            if self.is_verbatim {
                self.replay_markers(parameter, Stage::BeforeLabel);
            }
            self.instruction(parameter);
        }
    }

    fn label(&mut self, block: Block) {
        let label = self.block(block);
        self.out.results.push(label);
        self.inherit(self.function.block_name(block), label, true);
        self.emit(Code::Label, [label]);
        self.position = Position::default();
        self.sampled_images.clear();
        if block == Block::ENTRY && !self.is_verbatim {
            for variable in self.function.insts_where(|op| op == Op::Alloca) {
                self.locate(variable);
                self.instruction(variable);
            }
            self.define_debug_function(self.body.and_then(|body| body.definition));
        }
    }

    #[inline(always)]
    fn verbatim(&mut self, inst: Inst) {
        self.replay_markers(inst, Stage::InBlock);
        let before = self.out.words.len();
        if !self.is_folded_initializer(inst) && !self.describes_removed_global(inst) {
            self.instruction(inst);
        }
        while let Some((repeat, rest)) = self.repeats.split_first().filter(|(repeat, _)| repeat.inst == inst) {
            let word = self.out.words.get_mut(self.start + repeat.position as usize).filter(|_| self.start >= before);
            word.into_iter().for_each(|word| *word = repeat.id.into());
            self.repeats = rest;
        }
    }

    #[inline(always)]
    fn edited(&mut self, inst: Inst) {
        let op = self.function.op(inst);
        if op == Op::Alloca || self.is_folded_initializer(inst) || (op.is_debug() && !self.is_worth_writing(inst)) {
            return;
        }
        // A sampled image is only written where it is used.
        if self.remakes_sampled_images && self.is_sampled_image(inst) {
            return;
        }
        self.locate(inst);
        if self.remakes_sampled_images && op != Op::Phi {
            self.remake_sampled_images(inst);
        }
        self.instruction(inst);
    }

    /// The store that can be written as the variable's initializer: one that runs once, as soon as the variable exists.
    pub(super) fn initializer_of(&self, variable: Inst) -> Option<Inst> {
        let function = self.function;
        let is_store =
            |&next: &Inst| function.op(next) == Op::Store && function.flags(next).contains(Flags::INITIALIZER);
        let store = function.next_inst(variable).filter(is_store)?;
        let is_constant =
            || function.operand(store, 1).is_const() && !self.pool.is_undefined(function.operand(store, 1));
        let is_right = self.is_verbatim || (function.block_of(store) == Block::ENTRY && is_constant());
        (function.operand(store, 0) == variable.into() && is_right).then_some(store)
    }

    #[inline(always)]
    fn is_folded_initializer(&self, inst: Inst) -> bool {
        let function = self.function;
        let is_its_variable =
            |variable| function.op(variable) == Op::Alloca && self.initializer_of(variable) == Some(inst);
        function.flags(inst).contains(Flags::INITIALIZER) && function.previous_inst(inst).is_some_and(is_its_variable)
    }

    pub(super) fn is_sampled_image(&self, inst: Inst) -> bool {
        self.function.op(inst) == Op::Opaque
            && self.template(inst).next() == Some(Word::literal(Code::SampledImage as u32))
    }

    fn remake_sampled_images(&mut self, user: Inst) {
        for image in self.function.operands(user).filter_map(Value::as_inst) {
            if self.is_sampled_image(image) && !self.sampled_images.contains_key(&image) {
                let result = self.fresh();
                self.decorate(image, result);
                self.opaque_as(image, result);
                self.sampled_images.insert(image, result);
            }
        }
    }

    #[inline]
    pub(super) fn template(&self, inst: Inst) -> impl ExactSizeIterator<Item = Word> + Clone + use<'a> {
        let payload = self.function.payload(inst);
        let (syntax, pool) = (self.syntax, self.pool);
        let bytes = if payload == Payload::NONE { &[] } else { pool.symbol(pool.payload(payload).syntax) };
        template(bytes).map(move |word| syntax.resolve(pool, word))
    }

    #[inline]
    pub(super) fn ty(&self, ty: Type) -> Word {
        self.syntax.type_word(ty)
    }

    #[inline]
    pub(super) fn block(&self, block: Block) -> Word {
        Word::new(Role::Local, (self.first_local + self.function.inst_bound() + block.index()) as u32)
    }

    #[inline]
    fn local(&self, inst: Inst) -> Word {
        Word::new(Role::Local, (self.first_local + inst.index()) as u32)
    }

    #[inline(always)]
    pub(super) fn value(&self, value: Value) -> Word {
        match value.kind() {
            ValueKind::Const(constant) => self.syntax.const_word(&self.out.pool, constant),
            ValueKind::Inst(inst) if self.sampled_images.is_empty() => self.local(inst),
            ValueKind::Inst(inst) => self.remade_or_local(inst),
        }
    }

    fn remade_or_local(&self, inst: Inst) -> Word {
        self.sampled_images.get(&inst).copied().unwrap_or(self.local(inst))
    }

    #[inline]
    pub(super) fn operand(&self, inst: Inst, index: usize) -> Word {
        self.value(self.function.operand(inst, index))
    }

    /// The id of an instruction that is about to be written.
    #[inline(always)]
    pub(super) fn define(&mut self, inst: Inst) -> Word {
        let result = self.local(inst);
        self.out.results.push(result);
        self.inherit(self.function.inst_name(inst), result, self.is_verbatim);
        if !self.is_verbatim {
            self.decorate(inst, result);
        }
        result
    }

    pub(super) fn fresh(&mut self) -> Word {
        let result = Word::new(Role::Fresh, self.out.results.len() as u32);
        self.out.results.push(result);
        result
    }

    #[inline]
    fn inherit(&mut self, name: Option<Name>, result: Word, takes_decorations: bool) {
        let named = name.map(|name| InputId::new(name.index()));
        if let Some(of) = named.filter(|&id| self.syntax.has_attachments(id)) {
            self.out.renamed.push(RenamedId { of, result, takes_decorations });
        }
    }

    #[inline(always)]
    fn decorate(&mut self, inst: Inst, result: Word) {
        if self.function.notes(inst) != Notes::NONE || self.syntax.has_wrap_decorations {
            self.write_decorations(inst, result);
        }
    }

    #[inline(never)]
    fn write_decorations(&mut self, inst: Inst, result: Word) {
        let notes = self.pool.notes(self.function.notes(inst));
        for note in notes.iter().filter(|note| note.meaning != Meaning::BranchWeights) {
            let mut words = template(self.pool.symbol(note.syntax));
            let Some(opcode) = words.next() else { continue };
            push_instruction(&mut self.out.decorations, opcode.value(), [result].into_iter().chain(words));
        }
        // A module that never used these may lack the extension for them.
        let is_number = self.syntax.has_wrap_decorations && self.pool.scalar_of(self.function.ty(inst)) != Type::BOOL;
        let possible = match self.function.op(inst) {
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) if is_number => Flags::all(),
            Op::Unary(UnaryOp::Neg) if is_number => Flags::NO_SIGNED_WRAP,
            _ => Flags::empty(),
        };
        let wraps =
            [(Flags::NO_SIGNED_WRAP, Decoration::NoSignedWrap), (Flags::NO_UNSIGNED_WRAP, Decoration::NoUnsignedWrap)];
        for (_, decoration) in
            wraps.into_iter().filter(|&(flag, _)| (self.function.flags(inst) & possible).contains(flag))
        {
            push_instruction(&mut self.out.decorations, Code::Decorate, [result, Word::literal(decoration as u32)]);
        }
    }

    #[inline]
    pub(super) fn begin(&mut self, opcode: impl Into<u32>) {
        self.start = self.out.words.len();
        self.push(Word::literal(opcode.into()));
    }

    /// Begins an instruction with the type and result of `inst`.
    #[inline]
    pub(super) fn begin_result(&mut self, opcode: impl Into<u32>, inst: Inst) {
        let words = [Word::literal(opcode.into()), self.ty(self.function.ty(inst)), self.define(inst)];
        self.start = self.out.words.len();
        self.out.words.extend_from_slice(&words);
    }

    #[inline]
    pub(super) fn push(&mut self, word: Word) {
        self.out.words.push(word);
    }

    #[inline]
    pub(super) fn push_values(&mut self, values: &[Value]) {
        for &value in values {
            self.push(self.value(value));
        }
    }

    #[inline(always)]
    pub(super) fn end(&mut self) {
        if !close_instruction(&mut self.out.words[self.start..]) {
            self.fail(&super::too_long(self.out.words[self.start]));
        }
    }

    #[inline]
    pub(super) fn emit(&mut self, opcode: impl Into<u32>, operands: impl IntoIterator<Item = Word>) {
        self.begin(opcode);
        self.out.words.extend(operands);
        self.end();
    }

    /// As `emit`, with a length that is known, which spares going back for it.
    #[inline(always)]
    pub(super) fn emit_exactly<const N: usize>(&mut self, opcode: Code, operands: [Word; N]) {
        self.start = self.out.words.len();
        self.push(Word::literal((N as u32 + 1) << 16 | opcode as u32));
        self.out.words.extend(operands);
    }

    #[cold]
    pub(super) fn fail(&mut self, problem: &str) {
        self.out.error.get_or_insert_with(|| format!("in function {}: {problem}", self.function.name()));
    }
}
