//! What the reader keeps beside the IR: the input, and where everything at its top level lies.

use super::lexer::{Lexer, Span};
use super::metadata::Nodes;
use super::names::{Ident, NameTable};
use super::read::Tables;
use crate::Input;
use kernmill_engine::{Block, Column, Global, Module};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// `source_filename`, or an entry of a summary.
    Other,
    Target,
    Assembly,
    Type,
    Comdat,
    /// A variable, an alias or an ifunc.
    Variable,
    Declaration,
    Definition,
    Attributes,
    NamedMetadata,
    /// One numbered node.
    Node,
    /// Numbered nodes, one on each line, that name no global.
    PlainNodes,
    UseListOrder,
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub span: Span,
    /// What stands between the item's last pair of braces: the body of a definition.
    pub body: Span,
    pub global: Option<Global>,
}

#[derive(Clone, Debug, Default)]
pub struct GlobalSyntax {
    /// With its sigil.
    pub name: Span,
    /// Of a global without a name. `@""` takes the next one.
    pub number: Option<u32>,
    /// Empty unless it is a definition.
    pub body: Span,
    /// Empty unless it is a definition.
    pub parameters: Box<[Parameter]>,
    pub has_personality: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub ident: Ident,
    /// Empty if it is not written.
    pub name: Span,
    /// The parentheses of its `range` attribute, or empty.
    pub range: Span,
}

#[derive(Debug, Default)]
pub struct Syntax {
    pub source: Input,
    pub items: Vec<Item>,
    pub nodes: Nodes,
    pub globals: Column<Global, GlobalSyntax>,
    pub global_names: NameTable<Global>,
    /// The blocks that `blockaddress` names, by the labels that the input gave them.
    pub addressed_blocks: FxHashMap<Global, NameTable<Block>>,
    /// Whether the input spells a vector as `splat (...)`, which older releases cannot read.
    pub has_splats: bool,
    /// For reading a body again, to find the place of a fault.
    pub tables: Tables,
}

impl Syntax {
    pub fn of(module: &Module) -> Option<&Self> {
        module.shared.syntax.as_deref()?.downcast_ref()
    }

    /// The global that a token such as `@main` names. The token need not be part of the input.
    pub fn global_named(&self, token: &[u8]) -> Option<Global> {
        self.global_names.get_foreign(&self.source, Lexer::new(token, 0).ident().ok()?, token)
    }
}
