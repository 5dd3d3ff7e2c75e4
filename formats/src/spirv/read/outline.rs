//! Keeps the instructions outside bodies as marked words, and notes when each of them must be written.

use super::{HEADER_WORDS, Reader, Refusal};
use crate::ReadError;
use crate::spirv::grammar::{Code, Opcode, Set, SetKind, classify, is_id};
use crate::spirv::syntax::{Attachment, Decl, Declaration, Def, Keep, Section, TextAt, extended};
use crate::spirv::word::{InputId, Role, Word, ends_string, string};
use kernmill_engine::{Id, Pool};
use spirv::Decoration;

/// Groups multiply their decorations by their targets, so a small file could ask for billions.
const MAX_GROUP_DECORATIONS: usize = 1 << 22;

impl Reader<'_> {
    /// Keeps all that precedes the first function and its lines, and returns where those start.
    pub(super) fn outline(&mut self) -> Result<usize, ReadError> {
        self.make_room();
        // The instructions before `kept_until` are known not to be the lines of a function.
        let (mut at, mut section, mut kept_until) = (HEADER_WORDS, Section::Head, 0);
        while at < self.binary.len() {
            let (opcode, count) = self.binary.instruction(at)?;
            if matches!(opcode.code, Code::Line | Code::NoLine | Code::Function) && at >= kept_until {
                kept_until = self.skip_lines(at)?;
                if kept_until < self.binary.len() && self.binary.instruction(kept_until)?.0.code == Code::Function {
                    break;
                }
            }
            if section == Section::Head && !belongs_to_head(opcode.code) {
                section = Section::Types;
            }
            self.keep(at, opcode, section).map_err(|refusal| self.binary.error(at, refusal))?;
            at += count;
        }
        self.gather_attachments()?;
        Ok(at)
    }

    /// Counting the declarations costs less than copying them as their lists grow.
    fn make_room(&mut self) {
        let (mut at, mut count) = (HEADER_WORDS, 0);
        while let Some(&first @ 0x1_0000..) = self.binary.words.get(at)
            && first & 0xffff != Code::Function as u32
        {
            at += first as usize >> 16;
            count += 1;
        }
        // Functions and their lines are kept too.
        let rest = self.binary.len().saturating_sub(at);
        self.syntax.decls.values_mut().reserve(count + rest / 32);
        self.syntax.text.reserve(at + rest / 2);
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
        let words = self.binary.words_at(offset as usize);
        match result {
            None if code == Code::TypeForwardPointer => self.declare_pointer_ahead(words),
            Some(_) if code == Code::ExtInst => Ok(()),
            Some(id) if code.is_type() => self.declare_type(decl, id, words),
            Some(id) if matches!(code, Code::Variable | Code::UntypedVariableKHR) => {
                self.declare_variable(decl, id, words)
            }
            Some(id) if is_constant(code) => self.declare_constant(decl, id, words),
            _ => Ok(()),
        }
    }

    /// Appends the instruction to the text. Also returns where its ids end.
    #[inline(always)]
    pub(super) fn keep_text(&mut self, words: &[u32], opcode: &Opcode) -> Result<(TextAt, usize), Refusal> {
        let set = words.get(extended::SET).filter(|_| is_extended(opcode.code)).and_then(|&id| self.syntax.set(id));
        let start = self.syntax.text.len();
        self.syntax.text.extend(words.iter().map(|&word| Word::literal(word)));
        let (text, mut greatest) = (&mut self.syntax.text[start..], 0);
        let mut mark = |word: &mut Word| {
            word.role = Role::Input;
            greatest = greatest.max(word.value());
        };
        let ids_end = if let Some(end) = leading_ids(opcode.code, words, set) {
            let (first, rest) = text[..end].split_at_mut(if set.is_some() { extended::NUMBER } else { end });
            first.iter_mut().skip(1).for_each(&mut mark);
            rest.iter_mut().skip(1).for_each(&mut mark);
            end
        } else {
            classify(opcode, words, set, &mut self.kinds)?;
            text[1..].iter_mut().zip(&self.kinds).filter(|(_, kind)| is_id(**kind)).for_each(|(word, _)| mark(word));
            self.kinds.iter().rposition(|&kind| is_id(kind)).map_or(1, |last| last + 2)
        };
        let is_beyond = |id: u32| id as usize >= self.syntax.defs.len();
        if is_beyond(greatest)
            && let Some(word) = text.iter().find(|word| word.role == Role::Input && is_beyond(word.value()))
        {
            return Err(format!("%{} is not below the id bound", word.value()));
        }
        Ok((TextAt::new(start), ids_end))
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
        let words = self.binary.words_at(at);
        let (text, ids_end) = self.keep_text(words, opcode)?;
        let result = opcode.has_result.then(|| words[opcode.first_operand() - 1]);
        let result = result.map(|id| self.define(id, Def::Other(decl))).transpose()?;
        if let (Code::ExtInstImport, Some(id)) = (code, result) {
            let set = Set::named(&String::from_utf8_lossy(&string(&self.syntax.text_at(text)[2..])));
            self.syntax.defs[id] = Def::Import(self.syntax.imports.push((id, set)), decl);
            self.syntax.glsl = self.syntax.glsl.or((set.kind == SetKind::Glsl).then_some(id));
        }
        let (keep, ids_end) = (self.keep_rule(code, words), ids_end as u16);
        Ok(self.syntax.decls.push(Declaration { text, offset: at as u32, code, ids_end, result, section, keep }))
    }

    #[inline(always)]
    fn keep_rule(&self, code: Code, words: &[u32]) -> Keep {
        use Code::*;
        let with = |position: usize| Keep::With(InputId::at(words[position]));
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
                self.syntax.set(words[extended::SET]).map_or(Keep::Always, |set| Keep::Extended(set.kind))
            }
            String | ExtInstImport | DecorationGroup => Keep::UnlessPruned,
            _ if code.is_type() || is_constant(code) => Keep::UnlessPruned,
            _ => Keep::Always,
        }
    }

    /// Indexes what is kept with each id.
    pub(super) fn gather_attachments(&mut self) -> Result<(), ReadError> {
        let syntax = &mut self.syntax;
        let (mut own, mut groups) = (Vec::with_capacity(syntax.decls.len()), Vec::new());
        for (decl, declaration) in syntax.decls.iter() {
            let has_member = matches!(
                declaration.code,
                Code::MemberDecorate | Code::MemberDecorateIdEXT | Code::MemberDecorateString
            );
            match declaration.keep {
                Keep::With(target) => {
                    own.push(Attachment { target, decl, member: has_member.then(|| syntax.words(decl)[2].value()) })
                }
                Keep::WithAnyTarget => groups.push(decl),
                _ => {}
            }
        }
        syntax.attachments = own;
        syntax.index_attachments();

        let (mut shared, mut steps) = (Vec::new(), 0);
        for decl in groups {
            let (declaration, words) = (syntax.decls[decl], syntax.words(decl));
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
            syntax.attachments.append(&mut shared);
            syntax.index_attachments();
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
            let words = self.syntax.naming_words(decl).iter().enumerate().skip(1);
            for (position, word) in words.filter(|(_, word)| word.role == Role::Input) {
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

/// Where the ids end, in the declarations that make up most of a module, if they are well formed. Their ids come first,
/// with only an extended instruction's number among them. Any other is left to the grammar, which is slower.
#[inline(always)]
fn leading_ids(code: Code, words: &[u32], set: Option<Set>) -> Option<usize> {
    let is_string =
        |words: &[u32]| words.iter().position(|&word| ends_string(word)).is_some_and(|at| at + 1 == words.len());
    match (code, words) {
        (Code::Name, [_, _, name @ ..]) | (Code::MemberName, [_, _, _, name @ ..]) if is_string(name) => Some(2),
        (Code::Decorate, &[_, _, kind, ..]) | (Code::MemberDecorate, &[_, _, _, kind, ..]) => {
            (kind != Decoration::ConditionalINTEL as u32).then_some(2)
        }
        (Code::Line, [_, _, _, _]) => Some(2),
        (Code::Constant, [_, _, _, _, ..]) => Some(3),
        (Code::ConstantComposite, _) => Some(words.len()),
        (Code::ExtInst, [_, _, _, _, _, ..]) if set?.kind.takes_only_ids() => Some(words.len()),
        _ => None,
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
