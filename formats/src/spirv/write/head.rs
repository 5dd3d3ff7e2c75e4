//! Spells the interface, and puts it in order with what else precedes the types.

use super::declarations::{Declarations, Outline, close};
use crate::WriteError;
use crate::spirv::grammar::Code;
use crate::spirv::syntax::{Decl, Def, Keep, Section, Syntax};
use crate::spirv::word::{Word, string_words};
use kernmill_engine::spirv::{Decorated, Entity, Interface, Operand, Position};
use kernmill_engine::{Global, Id};
use spirv::Decoration;
use std::ops::Range;

/// The parts of a module's head, in the order that SPIR-V demands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    Addressing,
    EntryPoints,
    Modes,
    Sources,
    Names,
    Processes,
    Decorations,
}

fn part_of(code: Code) -> Option<Part> {
    use Code::*;
    Some(match code {
        Nop => return None,
        Capability | ConditionalCapabilityINTEL => Part::Capabilities,
        Extension | ConditionalExtensionINTEL => Part::Extensions,
        ExtInstImport => Part::Imports,
        MemoryModel => Part::MemoryModel,
        SamplerImageAddressingModeNV => Part::Addressing,
        EntryPoint | ConditionalEntryPointINTEL => Part::EntryPoints,
        ExecutionMode | ExecutionModeId => Part::Modes,
        String | Source | SourceContinued | SourceExtension => Part::Sources,
        Name | MemberName => Part::Names,
        ModuleProcessed => Part::Processes,
        _ => Part::Decorations,
    })
}

enum Line {
    Declared(Decl),
    /// In `Head::words`.
    Spelled(Range<usize>),
}

struct Head {
    lines: Vec<(Part, u32, Line)>,
    words: Vec<Word>,
}

impl Head {
    fn add(
        &mut self,
        code: Code,
        position: Position,
        operands: impl IntoIterator<Item = Word>,
    ) -> Result<(), WriteError> {
        let start = self.words.len();
        self.words.push(Word::literal(code as u32));
        operands.into_iter().for_each(|word| self.words.push(word));
        let part = part_of(code).unwrap_or(Part::Decorations);
        self.lines.push((part, position.unwrap_or(u32::MAX), Line::Spelled(start..self.words.len())));
        close(&mut self.words[start..])
    }
}

impl Declarations<'_> {
    pub(super) fn entity_word(&self, entity: Entity) -> Word {
        self.syntax.resolve(&self.pool, entity.into())
    }

    pub(super) fn operand_words(&self, operands: &[Operand]) -> Vec<Word> {
        let mut words = Vec::with_capacity(operands.len());
        for operand in operands {
            match operand {
                Operand::Literal(literal) => words.push(Word::literal(*literal)),
                Operand::Entity(entity) => words.push(self.entity_word(*entity)),
                Operand::Text(text) => words.extend(string_words(text)),
                Operand::Glsl => words.push(self.syntax.resolve(&self.pool, Word::GLSL)),
                Operand::Value(value) => {
                    words.push(value.as_const().map_or(Word::HOLE, |constant| self.entity_word(constant.into())))
                }
            }
        }
        words
    }

    fn is_present(&self, global: Global) -> bool {
        !self.pool.global(global).is_removed
    }

    fn names_removed(&self, decoration: &Decorated) -> bool {
        let is_removed = |entity| matches!(entity, Entity::Global(global) if !self.is_present(global));
        decoration.operands.iter().filter_map(Operand::entity).any(is_removed)
    }

    /// What the modes of entry points name.
    pub(super) fn mode_operands(&self) -> Vec<Word> {
        let modes = self.context.interface.modes.iter().filter(|mode| self.is_present(mode.function));
        modes.flat_map(|mode| self.operand_words(&mode.operands)).collect()
    }

    /// Each entity whose decorations name others, with those.
    pub(super) fn decoration_operands(&self) -> impl Iterator<Item = (Word, Vec<Word>)> {
        self.context.interface.annotated().filter_map(|(entity, annotations)| {
            let kept = annotations.decorations.iter().filter(|decoration| !self.names_removed(decoration));
            let named = kept.flat_map(|decoration| &decoration.operands).filter_map(Operand::entity);
            let named: Vec<Word> = named.map(|named| self.entity_word(named)).collect();
            (!named.is_empty()).then(|| (self.entity_word(entity), named))
        })
    }

    /// Whether the interface holds the decorations of this id of the input.
    pub(super) fn is_in_interface(&self, word: Word) -> bool {
        matches!(self.syntax.def(word.value()), Def::Type(..) | Def::Const(..) | Def::Repeat(..))
    }

    pub(super) fn arrange_head(&mut self, outline: &mut Outline) -> Result<Vec<Word>, WriteError> {
        let decls = self.syntax.decls.values();
        let declared = decls.partition_point(|known| known.section == Section::Head);
        let words = decls.get(declared).map_or(self.syntax.text.len(), |next| next.text.index());
        let mut head = Head { lines: Vec::with_capacity(declared), words: Vec::with_capacity(words) };
        let mut part = Part::Capabilities;
        self.spell_entry_points(&mut head)?;
        self.spell_annotations(&mut head)?;
        for (decl, declaration) in self.syntax.decls.iter().take(declared) {
            part = part_of(declaration.code).unwrap_or(part);
            // Most names are of values that are gone, and need not be sorted.
            if declaration.keep != Keep::InInterface && (declaration.result.is_some() || self.is_written(decl)) {
                head.lines.push((part, decl.index() as u32, Line::Declared(decl)));
            }
        }
        head.lines.sort_by_key(|&(part, position, _)| (part as u64) << 32 | u64::from(position));

        let mut out = Vec::with_capacity(words);
        for (part, _, line) in head.lines {
            if part == Part::MemoryModel {
                self.place(Word::GLSL, outline, &mut out)?;
            }
            match line {
                Line::Declared(decl) => self.arrange_one(decl, outline, &mut out)?,
                Line::Spelled(range) => out.extend(&head.words[range]),
            }
        }
        Ok(out)
    }

    /// From the capabilities to the modes.
    fn spell_entry_points(&self, head: &mut Head) -> Result<(), WriteError> {
        let (interface, first) = (self.context.interface, Some(0));
        for &capability in &interface.capabilities {
            head.add(Code::Capability, first, [Word::literal(capability)])?;
        }
        for extension in &interface.extensions {
            head.add(Code::Extension, first, string_words(extension.as_bytes()))?;
        }
        head.add(Code::MemoryModel, first, [interface.addressing_model, interface.memory_model].map(Word::literal))?;
        for entry in interface.entry_points.iter().filter(|entry| self.is_present(entry.function)) {
            let start = [Word::literal(entry.stage), self.syntax.global_word(entry.function)];
            let variables = entry.variables.iter().filter(|&&variable| self.is_present(variable));
            let variables = variables.map(|&variable| self.syntax.global_word(variable));
            head.add(Code::EntryPoint, first, start.into_iter().chain(string_words(&entry.name)).chain(variables))?;
        }
        for mode in interface.modes.iter().filter(|mode| self.is_present(mode.function)) {
            let has_ids = mode.operands.iter().any(|operand| operand.literal().is_none());
            let start = [self.syntax.global_word(mode.function), Word::literal(mode.kind)];
            let code = if has_ids { Code::ExecutionModeId } else { Code::ExecutionMode };
            head.add(code, first, start.into_iter().chain(self.operand_words(&mode.operands)))?;
        }
        Ok(())
    }

    fn spell_annotations(&self, head: &mut Head) -> Result<(), WriteError> {
        for (entity, annotations) in self.context.interface.annotated() {
            let target = self.entity_word(entity);
            if !self.is_needed(target) {
                continue;
            }
            for name in &annotations.names {
                let code = if name.member.is_some() { Code::MemberName } else { Code::Name };
                let start = [target].into_iter().chain(name.member.map(Word::literal));
                head.add(code, name.position, start.chain(string_words(&name.text)))?;
            }
            for decoration in &annotations.decorations {
                if self.names_removed(decoration) || self.is_applied_by_group(decoration) {
                    continue;
                }
                let start = [target]
                    .into_iter()
                    .chain(decoration.member.into_iter().chain([decoration.kind]).map(Word::literal));
                head.add(
                    opcode_for(decoration),
                    decoration.position,
                    start.chain(self.operand_words(&decoration.operands)),
                )?;
            }
        }
        Ok(())
    }

    fn is_applied_by_group(&self, decoration: &Decorated) -> bool {
        self.keeps_groups && comes_from_group(self.syntax, decoration)
    }
}

fn comes_from_group(syntax: &Syntax, decoration: &Decorated) -> bool {
    decoration.position.is_some_and(|position| syntax.decls[Decl::at(position)].keep != Keep::InInterface)
}

/// Whether no pass has changed, removed or copied a decoration that a group applies.
pub(super) fn are_groups_intact(syntax: &Syntax, interface: &Interface) -> bool {
    fn grouped<'a>(syntax: &'a Syntax, interface: &'a Interface) -> impl Iterator<Item = (Entity, &'a Decorated)> {
        let all =
            interface.annotated().flat_map(|(entity, found)| found.decorations.iter().map(move |one| (entity, one)));
        all.filter(|(_, decoration)| comes_from_group(syntax, decoration))
    }
    std::ptr::eq(interface, &*syntax.interface) || grouped(syntax, interface).eq(grouped(syntax, &syntax.interface))
}

fn opcode_for(decoration: &Decorated) -> Code {
    match (decoration.operands.first(), decoration.member) {
        (Some(Operand::Text(_)), None) => Code::DecorateString,
        (Some(Operand::Text(_)), Some(_)) => Code::MemberDecorateString,
        (Some(Operand::Entity(_)), None) if !decoration.is(Decoration::ConditionalINTEL) => Code::DecorateId,
        (Some(Operand::Entity(_)), Some(_)) => Code::MemberDecorateIdEXT,
        (_, None) => Code::Decorate,
        (_, Some(_)) => Code::MemberDecorate,
    }
}
