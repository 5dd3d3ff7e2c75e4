//! Hands capabilities, entry points, names and decorations to the IR. The writer takes them from there.

use super::Reader;
use crate::spirv::grammar::Code;
use crate::spirv::syntax::{Decl, Def, Keep, Section};
use crate::spirv::word::{InputId, Word, string};
use kernmill_engine::spirv::{Decorated, Entity, EntryPoint, Interface, Mode, Named, Operand, Operation};
use kernmill_engine::{Global, Id, TypeKind};
use smallvec::SmallVec;
use std::sync::Arc;

impl Reader<'_> {
    pub(super) fn build_interface(&mut self) {
        let mut interface = Interface::default();
        interface.version = self.syntax.version;
        for decl in self.syntax.decls.ids() {
            if self.syntax.decls[decl].section == Section::Head && self.take(decl, &mut interface).is_some() {
                self.syntax.decls[decl].keep = Keep::InInterface;
            }
            self.describe(decl, &mut interface);
        }
        // What a group applies is a decoration like any other.
        for attachment in &self.syntax.attachments {
            let is_grouped = self.syntax.words(attachment.decl).get(1) != Some(&attachment.target.into());
            if let Some(entity) = self.subject(attachment.target.into()).filter(|_| is_grouped)
                && let Some(decoration) = self.decoration(attachment.decl, attachment.member)
            {
                interface.annotations_mut(entity).decorations.push(decoration);
            }
        }
        self.syntax.interface = Arc::new(interface);
        self.pool.set_interface(self.syntax.interface.clone());
    }

    /// `None` if the declaration is no part of the interface.
    fn take(&self, decl: Decl, interface: &mut Interface) -> Option<()> {
        let (words, position) = (self.syntax.words(decl), Some(decl.index() as u32));
        match self.syntax.decls[decl].code {
            Code::Capability => interface.capabilities.push(words[1].value()),
            Code::Extension => interface.extensions.push(text(&words[1..])),
            Code::MemoryModel => {
                (interface.addressing_model, interface.memory_model) = (words[1].value(), words[2].value())
            }
            Code::EntryPoint => {
                let listed = words[3..].iter().filter(|word| word.as_input().is_some());
                let variables = listed.map(|&word| self.global(word)).collect::<Option<_>>()?;
                let (stage, name) = (words[1].value(), string(&words[3..]).into());
                interface.entry_points.push(EntryPoint { stage, function: self.global(words[2])?, name, variables });
            }
            Code::ExecutionMode | Code::ExecutionModeId => {
                let operands = words[3..].iter().map(|&word| self.operand(word)).collect();
                interface.modes.push(Mode { function: self.global(words[1])?, kind: words[2].value(), operands });
            }
            code @ (Code::Name | Code::MemberName) => {
                let entity = self.subject(words[1])?;
                let member = (code == Code::MemberName).then(|| words[2].value());
                let text = string(&words[2 + usize::from(member.is_some())..]).into();
                interface.annotations_mut(entity).names.push(Named { member, text, position });
            }
            code => {
                let entity = self.subject(*words.get(1)?)?;
                let has_member =
                    matches!(code, Code::MemberDecorate | Code::MemberDecorateIdEXT | Code::MemberDecorateString);
                let decoration = self.decoration(decl, has_member.then(|| words[2].value()))?;
                interface.annotations_mut(entity).decorations.push(decoration);
            }
        }
        Some(())
    }

    /// Tells passes of a declaration that is still written from the input.
    fn describe(&self, decl: Decl, interface: &mut Interface) {
        let Some(id) = self.syntax.decls[decl].result else { return };
        let words = self.syntax.words(decl);
        match self.syntax.defs[id] {
            Def::Import(..) => _ = interface.sets.insert(id.index() as u32, text(&words[2..])),
            Def::Type(ty, _) if matches!(self.pool.type_kind(ty), TypeKind::Opaque { .. }) => {
                let operands = words[2..].iter().map(|&word| self.operand(word)).collect();
                interface.opaque_types.insert(ty, Operation { opcode: words[0].opcode(), operands });
            }
            _ => {}
        }
    }

    fn decoration(&self, decl: Decl, member: Option<u32>) -> Option<Decorated> {
        let (kind, mut parameters) = self.syntax.decoration_in(decl)?;
        let mut operands = SmallVec::new();
        if matches!(self.syntax.decls[decl].code, Code::DecorateString | Code::MemberDecorateString) {
            while !parameters.is_empty() {
                let text = string(parameters);
                parameters = parameters.get(text.len() / 4 + 1..).unwrap_or_default();
                operands.push(Operand::Text(text.into()));
            }
        }
        operands.extend(parameters.iter().map(|&word| self.operand(word)));
        Some(Decorated { member, kind, operands, position: Some(decl.index() as u32) })
    }

    fn operand(&self, word: Word) -> Operand {
        word.as_input().map_or(Operand::Literal(word.value()), |id| Operand::Entity(self.entity(id)))
    }

    fn entity(&self, id: InputId) -> Entity {
        match self.syntax.defs[id] {
            Def::Type(ty, _) => Entity::Type(ty),
            Def::Const(constant, _) => self.pool.as_global(constant).map_or(Entity::Const(constant), Entity::Global),
            Def::Repeat(constant, _) => Entity::Repeat(constant, id.index() as u32),
            _ => Entity::Declared(id.index() as u32),
        }
    }

    /// The entity whose names and decorations the interface holds, if the word is one.
    fn subject(&self, word: Word) -> Option<Entity> {
        Some(self.entity(word.as_input()?)).filter(|entity| !matches!(entity, Entity::Declared(_)))
    }

    fn global(&self, word: Word) -> Option<Global> {
        match self.subject(word)? {
            Entity::Global(global) => Some(global),
            _ => None,
        }
    }
}

fn text(words: &[Word]) -> String {
    String::from_utf8_lossy(&string(words)).into_owned()
}
