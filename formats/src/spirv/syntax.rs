//! What the reader keeps for the writer: all that lies outside bodies, and how each body was spelled.

use super::grammar::{Code, Set, SetKind};
use super::word::{InputId, Role, Word, string};
use crate::Input;
use kernmill_engine::spirv::Interface;
use kernmill_engine::{Column, Const, ConstKind, Function, Global, Id, Inst, Module, Op, Pool, Type, entity};
use spirv::Decoration;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

entity! {
    /// An instruction outside bodies.
    pub struct Decl = "decl";
}

entity! {
    pub struct Import = "import";
}

entity! {
    /// Where an instruction starts in `Syntax::text`.
    pub struct TextAt = "text";
}

pub const VERSION_1_4: u32 = 0x1_0400;
pub const VERSION_1_6: u32 = 0x1_0600;

#[derive(Default)]
pub struct Syntax {
    /// The input, aligned and with its words in the machine's byte order.
    pub source: Input,
    pub is_big_endian: bool,
    pub version: u32,
    pub generator: u32,
    pub is_kernel: bool,
    pub has_non_uniform: bool,
    /// The interface as it was read.
    pub interface: Arc<Interface>,
    pub has_wrap_decorations: bool,
    pub has_read_only_locals: bool,
    /// The opcodes that the input uses on integers of the wrong sign, once the writer has asked.
    pub mixing_signs: OnceLock<Vec<Op>>,

    /// The words of declarations and markers.
    pub text: Vec<Word>,
    pub decls: Column<Decl, Declaration>,
    pub defs: Column<InputId, Def>,
    pub imports: Column<Import, (InputId, Set)>,
    pub glsl: Option<InputId>,
    /// Sorted by target, and then in the order of the input.
    pub attachments: Vec<Attachment>,
    /// By id: zero if it has no attachments, or else twice one more than where they start, plus one if a decoration is
    /// among them.
    attachment_index: Vec<u32>,

    /// The declaration that stands for each, where there is one.
    pub type_ids: Column<Type, Option<InputId>>,
    pub const_ids: Column<Const, Option<InputId>>,
    pub global_ids: Column<Global, InputId>,

    pub bodies: Column<Global, Option<Body>>,
    /// The word offset of each instruction of each body.
    pub inst_offsets: Vec<u32>,
    pub markers: Vec<Marker>,
    /// By the number of a source location.
    pub places: Vec<Place>,
}

/// What an id of the input stands for.
#[derive(Clone, Copy, Debug, Default)]
pub enum Def {
    #[default]
    Undefined,
    Type(Type, Decl),
    /// A constant, or the address of a global.
    Const(Const, Decl),
    /// A constant for which the writer would choose another declaration.
    Repeat(Const, Decl),
    Import(Import, Decl),
    Other(Decl),
    /// Counted through the whole module, as `Block` is.
    Inst(u32, Type),
    Block(u32),
    /// Something in a body that nothing may use.
    Record,
}

impl Def {
    #[inline]
    pub fn decl(self) -> Option<Decl> {
        match self {
            Self::Type(_, decl) | Self::Const(_, decl) | Self::Repeat(_, decl) => Some(decl),
            Self::Import(_, decl) | Self::Other(decl) => Some(decl),
            _ => None,
        }
    }

    #[inline]
    pub fn constant(self) -> Option<Const> {
        match self {
            Self::Const(constant, _) | Self::Repeat(constant, _) => Some(constant),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    pub text: TextAt,
    /// In the input.
    pub offset: u32,
    pub code: Code,
    /// No word from this one on is an id.
    pub ids_end: u16,
    pub result: Option<InputId>,
    pub section: Section,
    pub keep: Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Capabilities to decorations.
    Head,
    Types,
    /// Functions without a body.
    Imports,
    /// The `OpFunction` of a body, which is written with it.
    Body,
    Tail,
}

/// When a declaration is written, besides whenever something written names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Always,
    UnlessPruned,
    /// Unless debug information is stripped.
    Debug,
    /// Unless that kind of set is stripped.
    Extended(SetKind),
    UnlessRemoved(Global),
    /// As long as that id is.
    With(InputId),
    /// A group's list of targets: as long as one of them is.
    WithAnyTarget,
    /// Never, since what it says is written from the interface.
    InInterface,
}

/// A name or decoration of an id, be it through a group, or anything else that is kept with it.
#[derive(Clone, Copy, Debug)]
pub struct Attachment {
    pub target: InputId,
    pub decl: Decl,
    pub member: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Decorated<'a> {
    /// `None` if it is not known.
    pub decoration: Option<Decoration>,
    pub parameters: &'a [Word],
    pub member: Option<u32>,
    pub decl: Decl,
}

#[derive(Clone, Debug)]
pub struct Body {
    pub header: Decl,
    /// Counted through the whole module.
    pub insts: Range<usize>,
    pub blocks: Range<usize>,
    pub markers: Range<usize>,
    /// Its `DebugFunctionDefinition`.
    pub definition: Option<TextAt>,
    pub repeats: Vec<Repeat>,
}

/// An operand that named a `Def::Repeat`.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub inst: Inst,
    /// Which word of the instruction it is.
    pub position: u32,
    pub id: InputId,
}

/// An instruction of a body that the IR has none for, such as a line, with the one that it precedes.
#[derive(Clone, Copy, Debug)]
pub struct Marker {
    pub before: (Inst, Stage),
    pub text: TextAt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    BeforeFunction,
    BeforeLabel,
    InBlock,
}

/// The markers in force at an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub line: Option<TextAt>,
    pub debug_line: Option<TextAt>,
    pub scope: Option<TextAt>,
}

/// The numbers that the sets of debug instructions share.
pub use spirv::NonsemanticShaderDebuginfo100Op as DebugCode;

/// Where the words of an `OpExtInst` are.
pub mod extended {
    pub const TYPE: usize = 1;
    pub const RESULT: usize = 2;
    pub const SET: usize = 3;
    pub const NUMBER: usize = 4;
    pub const OPERANDS: usize = 5;
}

/// Which word of the instruction is the decoration, if it applies one.
#[inline]
fn decoration_position(code: Code) -> Option<usize> {
    match code {
        Code::Decorate | Code::DecorateId | Code::DecorateString => Some(2),
        Code::MemberDecorate | Code::MemberDecorateIdEXT | Code::MemberDecorateString => Some(3),
        _ => None,
    }
}

impl Syntax {
    pub fn of(module: &Module) -> Option<&Self> {
        module.shared.syntax.as_deref()?.downcast_ref()
    }

    pub fn new(source: Input, is_big_endian: bool) -> Self {
        Self { source, is_big_endian, ..Self::default() }
    }

    /// The words of each instruction of the input's bodies, which are counted through the whole module.
    pub fn source_insts(&self, insts: Range<usize>) -> impl Iterator<Item = &[u32]> {
        let words: &[u32] = if insts.is_empty() { &[] } else { bytemuck::cast_slice(&self.source) };
        self.inst_offsets[insts].iter().map(|&at| &words[at as usize..][..words[at as usize] as usize >> 16])
    }

    #[inline]
    pub fn text_at(&self, at: TextAt) -> &[Word] {
        &self.text[at.index()..][..self.text[at.index()].count()]
    }

    #[inline]
    pub fn words(&self, decl: Decl) -> &[Word] {
        self.text_at(self.decls[decl].text)
    }

    /// Those of its first words among which all of its ids are.
    #[inline]
    pub fn naming_words(&self, decl: Decl) -> &[Word] {
        let Declaration { text, ids_end, .. } = self.decls[decl];
        &self.text[text.index()..text.index() + usize::from(ids_end)]
    }

    #[inline]
    pub fn def(&self, id: u32) -> Def {
        self.defs.values().get(id as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn set(&self, id: u32) -> Option<Set> {
        match self.def(id) {
            Def::Import(import, _) => Some(self.imports[import].1),
            _ => None,
        }
    }

    /// Sorts the attachments, and notes where those of each id start.
    pub fn index_attachments(&mut self) {
        self.attachments.sort_by_key(|attachment| attachment.target);
        self.attachment_index = vec![0; self.attachments.last().map_or(0, |last| last.target.index() + 1)];
        for (index, attachment) in self.attachments.iter().enumerate().rev() {
            let is_decoration = decoration_position(self.decls[attachment.decl].code).is_some();
            let entry = &mut self.attachment_index[attachment.target.index()];
            *entry = (index as u32 + 1) << 1 | *entry & 1 | u32::from(is_decoration);
        }
    }

    #[inline(always)]
    fn attachment_entry(&self, id: InputId) -> u32 {
        self.attachment_index.get(id.index()).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn has_attachments(&self, id: InputId) -> bool {
        self.attachment_entry(id) != 0
    }

    /// Whether the id or one of its members has a decoration.
    #[inline(always)]
    pub fn is_decorated(&self, id: InputId) -> bool {
        self.attachment_entry(id) & 1 != 0
    }

    #[inline]
    pub fn attached(&self, id: InputId) -> &[Attachment] {
        let Some(start) = (self.attachment_entry(id) >> 1).checked_sub(1) else { return &[] };
        let rest = &self.attachments[start as usize..];
        &rest[..rest.iter().take_while(|known| known.target == id).count()]
    }

    /// Those of the id and of its members.
    #[inline(always)]
    pub fn decorations(&self, id: InputId) -> impl Iterator<Item = Decorated<'_>> + Clone {
        let attached = if self.is_decorated(id) { self.attached(id) } else { &[] };
        attached.iter().filter_map(|&Attachment { decl, member, .. }| {
            let (number, parameters) = self.decoration_in(decl)?;
            Some(Decorated { decoration: Decoration::from_u32(number), parameters, member, decl })
        })
    }

    /// The decoration that the declaration applies, with its parameters.
    #[inline]
    pub fn decoration_in(&self, decl: Decl) -> Option<(u32, &[Word])> {
        let at = decoration_position(self.decls[decl].code)?;
        let words = self.words(decl);
        Some((words[at].value(), &words[at + 1..]))
    }

    /// The parameters of a decoration of the id itself.
    pub fn decoration(&self, id: InputId, wanted: Decoration) -> Option<&[Word]> {
        if !self.is_decorated(id) {
            return None;
        }
        let own = self.attached(id).iter().filter(|attachment| attachment.member.is_none());
        let mut found = own.filter_map(|attachment| self.decoration_in(attachment.decl));
        found.find(|&(number, _)| number == wanted as u32).map(|(_, parameters)| parameters)
    }

    /// The first parameter of a decoration of the id itself.
    pub fn decoration_value(&self, id: InputId, wanted: Decoration) -> Option<u32> {
        self.decoration(id, wanted)?.first().map(|word| word.value())
    }

    /// Its `OpName`, unless that is empty.
    pub fn name(&self, id: InputId) -> Option<Vec<u8>> {
        let naming = self.attached(id).iter().find(|attachment| self.decls[attachment.decl].code == Code::Name)?;
        Some(string(&self.words(naming.decl)[2..])).filter(|name| !name.is_empty())
    }

    #[inline]
    pub fn type_id(&self, ty: Type) -> Option<InputId> {
        *self.type_ids.get(ty)?
    }

    #[inline]
    pub fn type_word(&self, ty: Type) -> Word {
        self.type_id(ty).map_or(Word::of(Role::Type, ty), Word::from)
    }

    #[inline]
    pub fn const_word(&self, pool: &Pool, constant: Const) -> Word {
        match self.const_ids.get(constant) {
            Some(&Some(id)) => id.into(),
            _ => match *pool.const_kind(constant) {
                ConstKind::Global(global) => self.global_word(global),
                _ => Word::of(Role::Const, constant),
            },
        }
    }

    /// A word of a template or of the interface, with the input's id for whatever the input declares.
    #[inline]
    pub fn resolve(&self, pool: &Pool, word: Word) -> Word {
        match word.role {
            Role::Type => self.type_word(word.id()),
            Role::Const => self.const_word(pool, word.id()),
            Role::Global => self.global_word(word.id()),
            Role::Extra => self.glsl.map_or(word, Word::from),
            _ => word,
        }
    }

    pub fn global_word(&self, global: Global) -> Word {
        self.global_ids.get(global).map_or(Word::of(Role::Global, global), |&id| id.into())
    }

    pub fn body(&self, global: Global) -> Option<&Body> {
        self.bodies.get(global)?.as_ref()
    }

    /// The function's body as it was read, if it still is that.
    pub fn pristine_body(&self, function: &Function) -> Option<&Body> {
        let is_unchanged =
            |body: &&Body| (body.insts.len(), body.blocks.len()) == (function.inst_bound(), function.block_bound());
        self.body(function.global()).filter(|_| function.is_pristine()).filter(is_unchanged)
    }
}
