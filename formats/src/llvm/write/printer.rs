//! What all jobs of the writer share, and the state of one. The other modules of the writer add their methods.

use super::locations::NewNodes;
use super::numbering::Numbering;
use crate::llvm::intrinsics::{Role, role_of};
use crate::llvm::lexer::Span;
use crate::llvm::metadata::NodeId;
use crate::llvm::syntax::{Item, ItemKind, Syntax};
use kernmill_engine::{Column, Const, Function, Global, LoopHints, Module, Pool, Type};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

pub struct Context<'a> {
    pub pool: &'a Pool,
    pub syntax: Option<&'a Syntax>,
    /// The input, if there was one.
    pub text: &'a [u8],
    pub strips_debug: bool,
    /// The new numbers of unnamed globals. Empty if none changes.
    pub global_numbers: FxHashMap<Global, u32>,
    /// Of the functions that `blockaddress` names.
    pub addressed: FxHashMap<Global, Numbering>,
    pub new_nodes: NewNodes,
    /// What the names of tables start with. No global of the input does.
    pub table_prefix: std::sync::OnceLock<String>,
}

impl<'a> Context<'a> {
    /// For printing the whole module.
    pub fn new(module: &'a Module, functions: &[Function]) -> Self {
        let mut context = Self::printing(module, functions);
        context.renumber_globals();
        let is_addressed = |global| context.syntax.is_some_and(|syntax| syntax.addressed_blocks.contains_key(&global));
        let addressed = functions.iter().filter(|function| is_addressed(function.global()));
        context.addressed = addressed.map(|it| (it.global(), Numbering::new(context.syntax, it, usize::MAX))).collect();
        context
    }

    /// For one function, at a cost that does not grow with the module. Globals keep the input's numbers.
    pub fn for_listing(module: &'a Module, function: &Function) -> Self {
        Self::printing(module, std::slice::from_ref(function))
    }

    fn printing(module: &'a Module, functions: &[Function]) -> Self {
        let (pool, syntax, strips_debug) = (module.pool(), Syntax::of(module), module.shared.output.strips_debug);
        Self {
            pool,
            syntax,
            text: syntax.map_or(&[], |syntax| &syntax.source),
            strips_debug,
            global_numbers: FxHashMap::default(),
            addressed: FxHashMap::default(),
            new_nodes: syntax.map(|it| NewNodes::new(it, pool, functions, strips_debug)).unwrap_or_default(),
            table_prefix: Default::default(),
        }
    }

    /// Older releases refuse the gaps that removed globals would leave.
    fn renumber_globals(&mut self) {
        let Some(syntax) = self.syntax else { return };
        if !self.pool.globals().values().iter().any(|global| global.is_removed) {
            return;
        }
        let is_numbered = |&id: &Global| self.text[syntax.globals[id].name.start as usize + 1].is_ascii_digit();
        let (removed, kept): (Vec<_>, Vec<_>) =
            syntax.globals.ids().filter(is_numbered).partition(|&global| self.pool.global(global).is_removed);
        if !removed.is_empty() {
            self.global_numbers = kept.into_iter().zip(0..).collect();
        }
    }

    pub fn keeps(&self, item: &Item) -> bool {
        let is_record =
            |name: &[u8]| name.strip_prefix(b"llvm.").is_some_and(|it| matches!(role_of(it), Role::Debug(_)));
        match (item.kind, item.global.map(|global| self.pool.global(global))) {
            (ItemKind::Declaration, Some(global)) if self.strips_debug && is_record(self.pool.symbol(global.name)) => {
                false
            }
            (_, Some(global)) => !global.is_removed,
            (ItemKind::NamedMetadata, _) => !(self.strips_debug && item.span.of(self.text).starts_with(b"!llvm.dbg.")),
            (ItemKind::Node | ItemKind::PlainNodes, _) => !self.strips_debug,
            (kind, _) => kind != ItemKind::UseListOrder,
        }
    }
}

/// What a job's output relies on being written later.
#[derive(Debug, Default)]
pub struct Needs {
    /// Intrinsics by name, with their declarations.
    pub declarations: BTreeMap<Vec<u8>, Vec<u8>>,
    pub tables: BTreeSet<Const>,
    /// The nodes for loop hints that were made in memory.
    pub loop_nodes: BTreeMap<NodeId, LoopHints>,
    /// Something that only another format can express.
    pub unspellable: Option<String>,
}

impl Needs {
    pub fn merge(&mut self, other: Self) {
        self.declarations.extend(other.declarations);
        self.tables.extend(other.tables);
        self.loop_nodes.extend(other.loop_nodes);
        self.unspellable = self.unspellable.take().or(other.unspellable);
    }
}

pub struct Printer<'a> {
    pub context: &'a Context<'a>,
    pub pool: &'a Pool,
    pub out: Vec<u8>,
    pub needs: Needs,
    /// Where in `out` a type or a constant was first printed, from where it is copied. Empty if nowhere.
    pub types: Column<Type, Span>,
    pub constants: FxHashMap<Const, Span>,
    /// The bits of source variables, where they are known.
    pub variable_sizes: FxHashMap<NodeId, Option<u64>>,
}

impl<'a> Printer<'a> {
    pub fn new(context: &'a Context<'a>, bytes: usize) -> Self {
        Self {
            context,
            pool: context.pool,
            out: Vec::with_capacity(bytes),
            needs: Needs::default(),
            types: Column::default(),
            constants: FxHashMap::default(),
            variable_sizes: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.out.push(byte);
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) {
        self.put(itoa::Buffer::new().format(number));
    }

    /// As `number`, but without a call for the short ones that name values, blocks and nodes.
    #[inline]
    pub fn id(&mut self, mut number: u32) {
        if number >= 100_000_000 {
            return self.number(number);
        }
        let (mut digits, mut len) = (0u64, 0);
        while number > 0 || len == 0 {
            digits = digits << 8 | u64::from(b'0') | u64::from(number % 10);
            (number, len) = (number / 10, len + 1);
        }
        self.put_short(u128::from(digits).to_le_bytes(), len);
    }

    /// Appends a short text by a copy of fixed size, which needs no call.
    #[inline(always)]
    pub fn put_short(&mut self, padded: [u8; 16], len: usize) {
        let end = self.out.len() + len;
        self.out.extend_from_slice(&padded);
        self.out.truncate(end);
    }

    /// Repeats what was printed earlier.
    #[inline(always)]
    pub fn repeat(&mut self, span: Span) {
        match self.out[span.start as usize..].first_chunk() {
            Some(&padded) if span.len() <= padded.len() => self.put_short(padded, span.len()),
            _ => self.out.extend_from_within(span.start as usize..span.end as usize),
        }
    }

    /// What was printed since `start`, if a span can tell.
    pub fn printed_since(&self, start: usize) -> Span {
        if u32::try_from(self.out.len()).is_ok() { Span::new(start, self.out.len()) } else { Span::default() }
    }

    pub fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(", ");
            }
            print(self, item);
        }
    }

    #[cold]
    pub fn cannot_spell(&mut self, what: impl std::fmt::Debug) {
        self.needs.unspellable.get_or_insert_with(|| format!("{what:?}"));
    }
}
