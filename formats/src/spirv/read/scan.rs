//! One walk over the functions that numbers their instructions and blocks, and sets aside what is neither.

use super::globals::Derivation;
use super::outline::is_extended;
use super::plain::{Form, form_of};
use super::{Reader, Refusal};
use crate::ReadError;
use crate::spirv::grammar::{Code, Opcode, SetKind};
use crate::spirv::syntax::{
    Body, DebugCode, Def, Keep, Marker, Place, Section, Stage, Syntax, TextAt, VERSION_1_4, extended,
};
use crate::spirv::word::{InputId, Role, Word};
use kernmill_engine::{FunctionTraits, Global, Id, Inst, Location, Type};
use spirv::{Decoration, FunctionParameterAttribute};

/// Instructions are counted through the whole module, and each list rises in them.
#[derive(Default)]
pub(super) struct Layout {
    pub functions: Vec<Global>,
    pub blocks: Vec<BlockStart>,
    /// Each instruction at which the location changes.
    pub locations: Vec<(u32, Option<Location>)>,
}

#[derive(Clone, Copy)]
pub(super) struct BlockStart {
    pub first_inst: u32,
    pub label: InputId,
    /// The offset of its merge instruction, or zero.
    pub merge: u32,
}

/// The function that is being scanned.
struct Progress {
    first_inst: usize,
    first_block: usize,
    stage: Stage,
    /// Whether a merge instruction waits for its branch.
    is_merging: bool,
    place: Option<Place>,
    is_place_new: bool,
    definition: Option<TextAt>,
    traits: FunctionTraits,
    /// The offsets of the debug records that stand among the parameters. They count as the first of the entry block.
    early_records: Vec<usize>,
}

impl Reader<'_> {
    pub(super) fn scan(&mut self, mut at: usize) -> Result<Layout, ReadError> {
        let (mut layout, declared) = (Layout::default(), self.syntax.decls.len());
        self.syntax.inst_offsets.reserve((self.binary.len() - at) / 4);
        while at < self.binary.len() {
            let next = self.skip_lines(at)?;
            let is_function = next < self.binary.len() && self.binary.instruction(next)?.0.code == Code::Function;
            at = match is_function.then(|| self.end_of_import(next)).transpose()? {
                Some(None) => self.scan_body(at, &mut layout)?,
                Some(Some(end)) => self.keep_import(at, next, end)?,
                None => self.keep_tail(at, next)?,
            };
        }
        if self.syntax.decls.values()[declared..].iter().any(|decl| matches!(decl.keep, Keep::With(_))) {
            self.gather_attachments()?;
        }
        Ok(layout)
    }

    /// Where the function ends, if it has no body.
    fn end_of_import(&self, function: usize) -> Result<Option<usize>, ReadError> {
        let mut at = function + self.binary.instruction(function)?.1;
        loop {
            let (opcode, count) = self.binary.instruction(at)?;
            at += count;
            match opcode.code {
                Code::FunctionEnd => return Ok(Some(at)),
                Code::FunctionParameter | Code::Line | Code::NoLine => {}
                _ => return Ok(None),
            }
        }
    }

    fn keep_import(&mut self, mut at: usize, function: usize, end: usize) -> Result<usize, ReadError> {
        let mut owner = None;
        while at < end {
            let decl = self.keep_declaration(at, Section::Imports)?;
            if at == function {
                self.declare_function(decl).map_err(|refusal| self.binary.error(at, refusal))?;
                owner = self.syntax.decls[decl].result;
            } else if let (Some(owner), Keep::Always) = (owner, self.syntax.decls[decl].keep) {
                self.syntax.decls[decl].keep = Keep::With(owner);
            }
            at += self.binary.words_at(at).len();
        }
        Ok(end)
    }

    fn keep_tail(&mut self, mut at: usize, last: usize) -> Result<usize, ReadError> {
        while at <= last && at < self.binary.len() {
            let decl = self.keep_declaration(at, Section::Tail)?;
            let code = self.syntax.decls[decl].code;
            if code.is_type()
                || code.is_constant()
                || code.is_annotation()
                || matches!(code, Code::Variable | Code::EntryPoint)
            {
                return Err(self.binary.error(at, "this instruction must come before all functions"));
            }
            at += self.binary.words_at(at).len();
        }
        Ok(at)
    }

    /// Starts at the lines before the `OpFunction`, and returns the offset after the `OpFunctionEnd`.
    fn scan_body(&mut self, mut at: usize, layout: &mut Layout) -> Result<usize, ReadError> {
        let (binary, first_marker) = (self.binary, self.syntax.markers.len());
        let mut progress = Progress {
            first_inst: self.syntax.inst_offsets.len(),
            first_block: layout.blocks.len(),
            stage: Stage::BeforeFunction,
            is_merging: false,
            place: None,
            is_place_new: !layout.locations.is_empty(),
            definition: None,
            traits: FunctionTraits::empty(),
            early_records: Vec::new(),
        };
        while let (opcode @ Opcode { code: Code::Line | Code::NoLine, .. }, count) = binary.instruction(at)? {
            self.scan_marker(at, opcode, None, &mut progress).map_err(|refusal| binary.error(at, refusal))?;
            at += count;
        }
        let header = self.keep_declaration(at, Section::Body)?;
        let global = self.declare_function(header).map_err(|refusal| binary.error(at, refusal))?;
        at += self.binary.words_at(at).len();
        progress.stage = Stage::BeforeLabel;
        loop {
            if progress.stage == Stage::InBlock && !progress.is_merging && !progress.is_place_new {
                at = self.scan_plain(at);
            }
            let (opcode, count) = binary.instruction(at)?;
            if opcode.code == Code::FunctionEnd && progress.stage != Stage::InBlock {
                at += count;
                break;
            }
            self.scan_instruction(at, opcode, count, &mut progress, layout)
                .map_err(|refusal| binary.error(at, refusal))?;
            at += count;
        }
        if layout.blocks.len() == progress.first_block {
            return Err(binary.error(self.syntax.decls[header].offset as usize, "a function body needs a block"));
        }
        layout.functions.push(global);
        progress.traits.set(FunctionTraits::HAS_DEBUG_INFO, progress.definition.is_some());
        self.pool.globals_mut()[global].traits |= progress.traits;
        self.syntax.bodies[global] = Some(Body {
            header,
            insts: progress.first_inst..self.syntax.inst_offsets.len(),
            blocks: progress.first_block..layout.blocks.len(),
            markers: first_marker..self.syntax.markers.len(),
            definition: progress.definition,
            repeats: Vec::new(),
        });
        Ok(at)
    }

    /// Takes instructions that need no more than their number, and returns where the first other one is.
    fn scan_plain(&mut self, mut at: usize) -> usize {
        let glsl = self.syntax.glsl.map(|id| id.index() as u32);
        let (words, may_be_ordered) = (self.binary.words, self.facts.ordered.exists);
        while let Some(&[first, ty, id, fourth]) = words.get(at..).and_then(<[_]>::first_chunk) {
            let (form, count) = (form_of(first), first as usize >> 16);
            let is_plain = match form {
                Form::Special | Form::Jump => false,
                Form::Variable => count == 4 && !self.syntax.is_decorated(InputId::at(id)),
                Form::Extended => count > 3 && Some(fourth) == glsl,
                _ => true,
            };
            if !is_plain || count < 3 || at + count > words.len() {
                break;
            }
            let Syntax { defs, inst_offsets, .. } = &mut self.syntax;
            if !matches!(form, Form::Store) {
                let defs = &mut defs.values_mut()[..];
                let (Some(&Def::Type(ty, _)), Some(Def::Undefined)) = (defs.get(ty as usize), defs.get(id as usize))
                else {
                    break;
                };
                if id == 0 || (may_be_ordered && self.pool.address_space(ty).is_some()) {
                    break;
                }
                defs[id as usize] = Def::Inst(inst_offsets.len() as u32, ty);
            }
            inst_offsets.push(at as u32);
            at += count;
        }
        at
    }

    #[inline]
    fn scan_instruction(
        &mut self,
        at: usize,
        opcode: &Opcode,
        count: usize,
        progress: &mut Progress,
        layout: &mut Layout,
    ) -> Result<(), Refusal> {
        let (is_in_block, first_inst) = (progress.stage == Stage::InBlock, self.syntax.inst_offsets.len() as u32);
        match opcode.code {
            Code::Line | Code::NoLine | Code::Nop => return self.scan_marker(at, opcode, None, progress),
            Code::Label | Code::Function | Code::FunctionEnd if is_in_block => {
                return Err("the block before this has no terminator".into());
            }
            Code::Label => {
                let label = self.define(self.binary.word(at + 1), Def::Block(layout.blocks.len() as u32))?;
                layout.blocks.push(BlockStart { first_inst, label, merge: 0 });
                progress.stage = Stage::InBlock;
                for record in std::mem::take(&mut progress.early_records) {
                    let (opcode, count) = self.binary.instruction(record).map_err(|error| error.message)?;
                    self.scan_inst(record, opcode, count, progress, layout)?;
                }
                return Ok(());
            }
            Code::FunctionParameter if layout.blocks.len() == progress.first_block => {
                // The call makes the copy, and the IR does not show that.
                let mut decorations = self.syntax.decorations(InputId::at(self.binary.word(at + 2)));
                let by_value = [Word::literal(FunctionParameterAttribute::ByVal as u32)];
                if decorations
                    .any(|found| found.decoration == Some(Decoration::FuncParamAttr) && found.parameters == by_value)
                {
                    progress.traits |= FunctionTraits::NO_INLINE | FunctionTraits::NEEDS_CALL;
                }
            }
            code if is_extended(code) && self.scan_debug(at, opcode, count, progress)? => return Ok(()),
            code if is_extended(code)
                && layout.blocks.len() == progress.first_block
                && self.set_kind(at, count).is_some_and(SetKind::is_debug) =>
            {
                progress.early_records.push(at);
                return Ok(());
            }
            _ if !is_in_block => return Err("this instruction is in no block".into()),
            code if is_terminator(code) => {
                self.scan_inst(at, opcode, count, progress, layout)?;
                progress.is_place_new = progress.place.take().is_some();
                (progress.stage, progress.is_merging) = (Stage::BeforeLabel, false);
                return Ok(());
            }
            _ if progress.is_merging => return Err("only a branch may follow a merge instruction".into()),
            Code::SelectionMerge | Code::LoopMerge => {
                layout.blocks.last_mut().into_iter().for_each(|block| block.merge = at as u32);
                progress.is_merging = true;
                return Ok(());
            }
            _ => {}
        }
        self.scan_inst(at, opcode, count, progress, layout)
    }

    #[inline(always)]
    fn scan_inst(
        &mut self,
        at: usize,
        opcode: &Opcode,
        count: usize,
        progress: &mut Progress,
        layout: &mut Layout,
    ) -> Result<(), Refusal> {
        let inst = self.syntax.inst_offsets.len() as u32;
        if std::mem::take(&mut progress.is_place_new) {
            let location = progress.place.and_then(|_| Location::source(self.syntax.places.len() as u32));
            self.syntax.places.extend(progress.place);
            layout.locations.push((inst, location));
        }
        self.syntax.inst_offsets.push(at as u32);
        if !opcode.has_result {
            return Ok(());
        }
        if !opcode.has_type {
            return Err("this instruction cannot be in a function".into());
        }
        let ty = self.syntax.ty(self.binary.word(at + 1))?;
        let is_record = is_extended(opcode.code) && self.set_kind(at, count).is_some_and(SetKind::is_debug);
        let id = self.define(self.binary.word(at + 2), if is_record { Def::Record } else { Def::Inst(inst, ty) })?;
        match opcode.code {
            // Not every tool takes such a select, so passes make one only where the input has one.
            Code::Select if self.pool.is_aggregate(ty) && self.syntax.version >= VERSION_1_4 => {
                self.pool.target_mut().selects_aggregates = true
            }
            Code::Variable => {
                self.syntax.has_read_only_locals |= self.syntax.decoration(id, Decoration::NonWritable).is_some()
            }
            _ => {}
        }
        if has_initializer(opcode.code, count) {
            self.syntax.inst_offsets.push(at as u32);
        }
        if self.facts.ordered.exists {
            self.follow_pointer(at, opcode.code, count, id, ty);
        }
        Ok(())
    }

    fn follow_pointer(&mut self, at: usize, code: Code, count: usize, id: InputId, ty: Type) {
        use Code::*;
        let operand = |position: usize| InputId::at(self.binary.word(at + position));
        let source = match code {
            Variable | UntypedVariableKHR => Derivation::Variable,
            _ if count <= 3 => Derivation::Unknown,
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | CopyObject => {
                Derivation::Part(operand(3))
            }
            UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR
            | UntypedInBoundsPtrAccessChainKHR
                if count > 4 =>
            {
                Derivation::View(operand(4), self.syntax.ty(self.binary.word(at + 3)).ok())
            }
            Bitcast
            | RawAccessChainNV
            | BufferPointerEXT
            | PtrCastToGeneric
            | GenericCastToPtr
            | GenericCastToPtrExplicit => Derivation::View(operand(3), None),
            _ => Derivation::Unknown,
        };
        self.facts.ordered.follow(&self.syntax, &self.pool, id, ty, source);
    }

    fn set_kind(&self, at: usize, count: usize) -> Option<SetKind> {
        (count > extended::NUMBER).then(|| self.syntax.set(self.binary.word(at + extended::SET)))?.map(|set| set.kind)
    }

    /// Takes an extended instruction if it is debug information that the IR has no record for, and tells whether it is.
    fn scan_debug(
        &mut self,
        at: usize,
        opcode: &Opcode,
        count: usize,
        progress: &mut Progress,
    ) -> Result<bool, Refusal> {
        use DebugCode::*;
        if !self.set_kind(at, count).is_some_and(SetKind::is_debug) {
            return Ok(false);
        }
        match DebugCode::from_u32(self.binary.word(at + extended::NUMBER)) {
            None | Some(DebugDeclare | DebugValue) => return Ok(false),
            Some(code @ (DebugScope | DebugNoScope | DebugLine | DebugNoLine | DebugFunctionDefinition)) => {
                self.scan_marker(at, opcode, Some(code), progress)?;
            }
            // It belongs among the declarations, and would be lost here with its block.
            Some(_) => _ = self.keep_declaration(at, Section::Types).map_err(|error| error.message)?,
        }
        Ok(true)
    }

    fn scan_marker(
        &mut self,
        at: usize,
        opcode: &Opcode,
        debug: Option<DebugCode>,
        progress: &mut Progress,
    ) -> Result<(), Refusal> {
        let words = self.binary.words_at(at);
        let (text, _) = self.keep_text(words, opcode)?;
        self.check_marker(words, text, debug)?;
        let next = Inst::new(self.syntax.inst_offsets.len() - progress.first_inst);
        self.syntax.markers.push(Marker { before: (next, progress.stage), text });
        let mut place = progress.place.unwrap_or_default();
        match (opcode.code, debug) {
            (Code::Line, _) => place.line = Some(text),
            (Code::NoLine, _) => place.line = None,
            (_, Some(DebugCode::DebugLine)) => place.debug_line = Some(text),
            (_, Some(DebugCode::DebugNoLine)) => place.debug_line = None,
            (_, Some(DebugCode::DebugScope)) => place.scope = Some(text),
            (_, Some(DebugCode::DebugNoScope)) => place.scope = None,
            _ => {
                progress.definition = progress.definition.or(debug.map(|_| text));
                return Ok(());
            }
        }
        (progress.place, progress.is_place_new) = (Some(place), true);
        Ok(())
    }

    fn check_marker(&mut self, words: &[u32], text: TextAt, debug: Option<DebugCode>) -> Result<(), Refusal> {
        let least = match debug {
            Some(DebugCode::DebugScope) => 1,
            Some(DebugCode::DebugLine | DebugCode::DebugFunctionDefinition) => 2,
            _ => 0,
        };
        if debug.is_some() {
            self.define(words[extended::RESULT], Def::Record)?;
            if words.len() < extended::OPERANDS + least {
                return Err(crate::spirv::grammar::TOO_SHORT.into());
            }
        }
        let words = self.syntax.text_at(text).iter().enumerate();
        let mut named = words.filter(|&(position, word)| word.role == Role::Input && position != extended::RESULT);
        match named.find(|(_, word)| self.syntax.def(word.value()).decl().is_none()) {
            Some((_, word)) => Err(self.syntax.is_not(word.value(), "declared outside functions")),
            None => Ok(()),
        }
    }
}

/// Whether it is a variable with an initializer, which is two instructions in the IR.
#[inline]
pub(super) fn has_initializer(code: Code, count: usize) -> bool {
    (code == Code::Variable && count > 4) || (code == Code::UntypedVariableKHR && count > 5)
}

#[inline]
pub(super) fn is_terminator(code: Code) -> bool {
    rspirv::grammar::reflect::is_block_terminator(code)
}
