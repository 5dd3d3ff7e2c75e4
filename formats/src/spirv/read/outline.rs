//! Keeps the instructions outside bodies as marked words, and notes when each of them must be written.

use super::{HEADER_WORDS, Reader, Refusal};
use crate::ReadError;
use crate::spirv::grammar::{Code, Opcode, Set, SetKind, classify, is_id};
use crate::spirv::syntax::{Attachment, Decl, Declaration, Def, Keep, Section, TextAt, extended};
use crate::spirv::word::{InputId, Role, Word, string};
use kernmill_engine::{Id, Pool};

/// Groups multiply their decorations by their targets, so a small file could ask for billions.
const MAX_GROUP_DECORATIONS: usize = 1 << 22;

impl Reader<'_> {
    /// Keeps all that precedes the first function and its lines, and returns where those start.
    pub(super) fn outline(&mut self) -> Result<usize, ReadError> {
        let (mut at, mut section) = (HEADER_WORDS, Section::Head);
        while at < self.binary.len() {
            let next = self.skip_lines(at)?;
            if next < self.binary.len() && self.binary.instruction(next)?.0.code == Code::Function {
                break;
            }
            while at <= next && at < self.binary.len() {
                let (opcode, count) = self.binary.instruction(at)?;
                section = if belongs_to_head(opcode.code) { section } else { Section::Types };
                self.keep_declaration(at, section)?;
                at += count;
            }
        }
        self.gather_attachments()?;
        Ok(at)
    }

    pub(super) fn skip_lines(&self, mut at: usize) -> Result<usize, ReadError> {
        while at < self.binary.len() {
            let (opcode, count) = self.binary.instruction(at)?;
            if !matches!(opcode.code, Code::Line | Code::NoLine) {
                break;
            }
            at += count;
        }
        Ok(at)
    }

    /// Interns the types, constants and variables.
    pub(super) fn declare(&mut self) -> Result<(), ReadError> {
        self.pool = Pool::new(self.survey()?);
        for decl in self.syntax.decls.ids() {
            let Declaration { offset, section, .. } = self.syntax.decls[decl];
            if section == Section::Types {
                self.declare_one(decl).map_err(|refusal| self.binary.error(offset as usize, refusal))?;
            }
        }
        self.close_pointers();
        self.note_ordered_pointers();
        Ok(())
    }

    fn declare_one(&mut self, decl: Decl) -> Result<(), Refusal> {
        let Declaration { offset, code, result, .. } = self.syntax.decls[decl];
        let mut words = std::mem::take(&mut self.words);
        self.binary.load(offset as usize, &mut words);
        match result {
            None if code == Code::TypeForwardPointer => self.declare_pointer_ahead(&words)?,
            Some(id) if code.is_type() => self.declare_type(decl, id, &words)?,
            Some(id) if matches!(code, Code::Variable | Code::UntypedVariableKHR) => {
                self.declare_variable(decl, id, &words)?
            }
            Some(id) if is_constant(code) => self.declare_constant(decl, id, &words)?,
            _ => {}
        }
        self.words = words;
        Ok(())
    }

    /// Appends the instruction to the text, and leaves it in `self.words`.
    pub(super) fn keep_text(&mut self, at: usize, opcode: &Opcode) -> Result<TextAt, Refusal> {
        self.binary.load(at, &mut self.words);
        let set =
            self.words.get(extended::SET).filter(|_| is_extended(opcode.code)).and_then(|&id| self.syntax.set(id));
        classify(opcode, &self.words, set, &mut self.kinds)?;
        let start = TextAt::new(self.syntax.text.len());
        let marked = self.words[1..].iter().zip(&self.kinds);
        self.syntax.text.push(Word::literal(self.words[0]));
        let role = |kind| if is_id(kind) { Role::Input } else { Role::Literal };
        self.syntax.text.extend(marked.map(|(&word, &kind)| Word::new(role(kind), word)));
        let bound = self.syntax.defs.len();
        match self.syntax.text_at(start).iter().find(|w| w.role == Role::Input && w.value() as usize >= bound) {
            Some(word) => Err(format!("%{} is not below the id bound", word.value())),
            None => Ok(start),
        }
    }

    pub(super) fn keep_declaration(&mut self, at: usize, section: Section) -> Result<Decl, ReadError> {
        let (opcode, _) = self.binary.instruction(at)?;
        self.keep(at, opcode, section).map_err(|refusal| self.binary.error(at, refusal))
    }

    fn keep(&mut self, at: usize, opcode: &Opcode, section: Section) -> Result<Decl, Refusal> {
        let (code, decl) = (opcode.code, self.syntax.decls.next_id());
        let is_in_function = matches!(code, Code::FunctionParameter | Code::FunctionEnd);
        if code == Code::Label || (is_in_function && section != Section::Imports) {
            return Err("this instruction must be in a function".into());
        }
        let text = self.keep_text(at, opcode)?;
        let result = opcode.has_result.then(|| self.words[opcode.first_operand() - 1]);
        let result = result.map(|id| self.define(id, Def::Other(decl))).transpose()?;
        if let (Code::ExtInstImport, Some(id)) = (code, result) {
            let set = Set::named(&String::from_utf8_lossy(&string(&self.syntax.text_at(text)[2..])));
            self.syntax.defs[id] = Def::Import(self.syntax.imports.push((id, set)), decl);
            self.syntax.glsl = self.syntax.glsl.or((set.kind == SetKind::Glsl).then_some(id));
        }
        let keep = self.keep_rule(code);
        Ok(self.syntax.decls.push(Declaration { text, offset: at as u32, code, result, section, keep }))
    }

    fn keep_rule(&self, code: Code) -> Keep {
        use Code::*;
        let with = |position: usize| Keep::With(InputId::at(self.words[position]));
        match code {
            Name | MemberName | ExecutionMode | ExecutionModeId | TypeForwardPointer => with(1),
            Decorate | DecorateId | DecorateString => with(1),
            MemberDecorate | MemberDecorateIdEXT | MemberDecorateString => with(1),
            EntryPoint => with(2),
            GroupDecorate | GroupMemberDecorate => Keep::WithAnyTarget,
            Source | SourceContinued | SourceExtension | ModuleProcessed | Line | NoLine => Keep::Debug,
            _ if is_continuation(code) => match self.syntax.decls.values().last() {
                Some(&Declaration { keep: keep @ Keep::With(_), .. }) => keep,
                last => last.and_then(|last| last.result).map_or(Keep::Always, Keep::With),
            },
            _ if is_extended(code) => {
                self.syntax.set(self.words[extended::SET]).map_or(Keep::Always, |set| Keep::Extended(set.kind))
            }
            String | ExtInstImport | DecorationGroup => Keep::UnlessPruned,
            _ if code.is_type() || is_constant(code) => Keep::UnlessPruned,
            _ => Keep::Always,
        }
    }

    /// Indexes what is kept with each id.
    pub(super) fn gather_attachments(&mut self) -> Result<(), ReadError> {
        let syntax = &mut self.syntax;
        let own = |(decl, declaration): (Decl, &Declaration)| {
            let Keep::With(target) = declaration.keep else { return None };
            let has_member = matches!(
                declaration.code,
                Code::MemberDecorate | Code::MemberDecorateIdEXT | Code::MemberDecorateString
            );
            Some(Attachment { target, decl, member: has_member.then(|| syntax.words(decl)[2].value()) })
        };
        syntax.attachments = syntax.decls.iter().filter_map(own).collect();
        syntax.attachments.sort_by_key(|attachment| attachment.target);
        syntax.has_attachments = syntax.attachments.iter().map(|attachment| attachment.target).collect();

        let (mut shared, mut steps) = (Vec::new(), 0);
        for (decl, declaration) in syntax.decls.iter().filter(|(_, known)| known.keep == Keep::WithAnyTarget) {
            let words = syntax.words(decl);
            steps += syntax.attached(words[1].id()).len() * words.len();
            if steps > MAX_GROUP_DECORATIONS {
                let message = format!("groups may apply at most {MAX_GROUP_DECORATIONS} decorations");
                return Err(self.binary.error(declaration.offset as usize, message));
            }
            for entry in words[2..].chunks(if declaration.code == Code::GroupDecorate { 1 } else { 2 }) {
                let (target, member) = (entry[0].id(), entry.get(1).map(|member| member.value()));
                shared.extend(syntax.decorations(words[1].id()).map(|found| Attachment {
                    target,
                    decl: found.decl,
                    member,
                }));
            }
        }
        if !shared.is_empty() {
            shared.iter().for_each(|attachment| _ = syntax.has_attachments.insert(attachment.target));
            syntax.attachments.append(&mut shared);
            syntax.attachments.sort_by_key(|attachment| attachment.target);
        }
        Ok(())
    }

    /// Every id in the text must be defined, and only a name's or a decoration's target may be in a body.
    pub(super) fn check_references(&self) -> Result<(), ReadError> {
        for (decl, declaration) in self.syntax.decls.iter() {
            let is_target = |position: usize| match declaration.code {
                Code::Name | Code::Decorate | Code::DecorateId | Code::DecorateString => position == 1,
                code => code == Code::GroupDecorate && position > 1,
            };
            for (position, word) in self.syntax.words(decl).iter().enumerate().filter(|(_, w)| w.role == Role::Input) {
                let def = self.syntax.def(word.value());
                if def.decl().is_none() && (matches!(def, Def::Undefined) || !is_target(position)) {
                    let message = self.syntax.is_not(word.value(), "declared outside functions");
                    return Err(self.binary.error(declaration.offset as usize, message));
                }
            }
        }
        Ok(())
    }
}

#[inline]
pub(super) fn is_extended(code: Code) -> bool {
    matches!(code, Code::ExtInst | Code::ExtInstWithForwardRefsKHR)
}

pub(super) fn is_continuation(code: Code) -> bool {
    use Code::*;
    matches!(code, TypeStructContinuedINTEL | ConstantCompositeContinuedINTEL | SpecConstantCompositeContinuedINTEL)
}

/// Whether it declares a value. Strings of the `AMDX` kind have no type, and are none.
pub(super) fn is_constant(code: Code) -> bool {
    use Code::*;
    let is_value =
        matches!(code, Undef | ConstantPipeStorage | ConstantFunctionPointerINTEL | ConstantSizeOfEXT | AsmINTEL)
            || matches!(code, SpecConstantTargetINTEL | SpecConstantArchitectureINTEL | SpecConstantCapabilitiesINTEL);
    (is_value || code.is_constant()) && !matches!(code, ConstantStringAMDX | SpecConstantStringAMDX)
}

fn belongs_to_head(code: Code) -> bool {
    use Code::*;
    matches!(code, Capability | Extension | ExtInstImport | MemoryModel | SamplerImageAddressingModeNV | Nop)
        || matches!(code, ConditionalCapabilityINTEL | ConditionalExtensionINTEL | ConditionalEntryPointINTEL)
        || matches!(code, EntryPoint | ExecutionMode | ExecutionModeId)
        || matches!(code, String | Source | SourceContinued | SourceExtension | Name | MemberName | ModuleProcessed)
        || code.is_annotation()
}
