//! What all jobs of the writer share, and the state of one worker. The other modules of the writer add their methods.

use super::locations::NewNodes;
use super::numbering::Numbering;
use crate::WriteError;
use crate::llvm::intrinsics::{Role, role_of};
use crate::llvm::lexer::{Span, quoted};
use crate::llvm::metadata::NodeId;
use crate::llvm::syntax::{Item, ItemKind, Syntax};
use kernmill_engine::{Column, Const, Function, Global, Id, LoopHints, Module, Notes, Pool, Symbol, Type};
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
    pub block_addresses: memchr::memmem::Finder<'static>,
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
            block_addresses: memchr::memmem::Finder::new("blockaddress"),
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
        let is_numbered = |&id: &Global| syntax.globals[id].number.is_some();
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
    /// The nodes that it names, if debug information is stripped.
    pub nodes: Vec<NodeId>,
    /// The first reason why the output is of no use.
    pub error: Option<WriteError>,
}

impl Needs {
    pub fn merge(&mut self, other: Self) {
        self.declarations.extend(other.declarations);
        self.tables.extend(other.tables);
        self.loop_nodes.extend(other.loop_nodes);
        self.nodes.extend(other.nodes);
        self.error = self.error.take().or(other.error);
    }
}

/// Where each id's text lies in `Spellings::text`.
pub struct Spans<I>(Column<I, Span>);

impl<I: Id> Spans<I> {
    /// Empty if it was not printed yet.
    #[inline(always)]
    pub fn get(&self, id: I) -> Span {
        self.0.get(id).copied().unwrap_or_default()
    }

    pub fn set(&mut self, id: I, span: Span) {
        self.0.grow((id.index() + 1).next_multiple_of(256), Span::default());
        self.0[id] = span;
    }
}

impl<I> Default for Spans<I> {
    fn default() -> Self {
        Self(Column::default())
    }
}

/// What a worker has printed before, to be copied from here. What its text needs, an earlier job has asked for.
#[derive(Default)]
pub struct Spellings {
    /// It ends with `SHORT` bytes of padding.
    text: Vec<u8>,
    pub types: Spans<Type>,
    pub constants: Spans<Const>,
    /// With their types.
    pub typed_constants: Spans<Const>,
    pub notes: Spans<Notes>,
    /// Here a span is of `segments`.
    pub templates: Spans<Symbol>,
    /// The text of a template up to each hole, with that hole. The last has zero for it.
    pub segments: Vec<(Span, u8)>,
}

/// Up to this many bytes are appended by a copy of fixed size, which needs no call and no branch on the length.
const SHORT: usize = 32;

#[inline(always)]
fn append_start<const N: usize>(out: &mut Vec<u8>, padded: &[u8; N], len: usize) {
    let end = out.len() + len.min(N);
    out.extend_from_slice(padded);
    out.truncate(end);
}

/// The digits of each number below a thousand, and how many they are.
static SMALL_NUMBERS: [[u8; 4]; 1000] = {
    let (mut table, mut number) = ([[0; 4]; 1000], 0);
    while number < table.len() {
        let [ones, tens, hundreds] =
            [b'0' + (number % 10) as u8, b'0' + (number / 10 % 10) as u8, b'0' + (number / 100) as u8];
        table[number] = match number {
            ..10 => [ones, 0, 0, 1],
            10..100 => [tens, ones, 0, 2],
            _ => [hundreds, tens, ones, 3],
        };
        number += 1;
    }
    table
};

pub struct Printer<'a> {
    pub context: &'a Context<'a>,
    pub pool: &'a Pool,
    pub out: Vec<u8>,
    pub needs: Needs,
    pub spellings: Spellings,
    /// The bits of source variables, where they are known.
    pub variable_sizes: FxHashMap<NodeId, Option<u64>>,
}

impl<'a> Printer<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            pool: context.pool,
            out: Vec::new(),
            needs: Needs::default(),
            spellings: Spellings::default(),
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

    /// As `number`, after up to eight bytes of text, and without a call or a loop for the short ones that name values,
    /// blocks and nodes.
    #[inline(always)]
    pub fn id(&mut self, before: &'static str, number: u32) {
        let (digits, count) = match SMALL_NUMBERS.get(number as usize) {
            Some(&[first, second, third, count]) => {
                (u32::from_le_bytes([first, second, third, 0]).into(), count.into())
            }
            None if number < 100_000_000 => Self::digits_of(number),
            None => return self.large_id(before, number),
        };
        let mut start = [0; 16];
        start[..before.len()].copy_from_slice(before.as_bytes());
        let text = u128::from_le_bytes(start) | u128::from(digits) << (before.len() * 8);
        self.put_short(text.to_le_bytes(), before.len() + count);
    }

    #[cold]
    fn large_id(&mut self, before: &str, number: u32) {
        self.put(before);
        self.number(number);
    }

    /// The text of a number of up to eight digits, and its length.
    #[inline(always)]
    fn digits_of(number: u32) -> (u64, usize) {
        // Each step splits every group of digits in two, dividing by a multiplication that is exact in its range.
        let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
        let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
        let pairs = hundreds | (fours - hundreds * 100) << 16;
        let tens = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
        let digits = tens | (pairs - tens * 10) << 8;
        let zeros = (digits | 1 << 56).trailing_zeros() / 8;
        ((digits | 0x3030_3030_3030_3030) >> (zeros * 8), 8 - zeros as usize)
    }

    /// Appends the first `len` bytes.
    #[inline(always)]
    pub fn put_short<const N: usize>(&mut self, padded: [u8; N], len: usize) {
        append_start(&mut self.out, &padded, len);
    }

    /// Appends one of the spellings, and tells whether there is one.
    #[inline(always)]
    pub fn repeat(&mut self, span: Span) -> bool {
        if span.end == 0 {
            return false;
        }
        match self.spellings.text[span.start as usize..].first_chunk::<SHORT>() {
            Some(padded) if span.len() <= SHORT => append_start(&mut self.out, padded, span.len()),
            _ => self.out.extend_from_slice(span.of(&self.spellings.text)),
        }
        true
    }

    /// Makes a spelling of what was printed since `start`, if a span can tell where it is.
    pub fn remember(&mut self, start: usize) -> Span {
        let (text, printed) = (&mut self.spellings.text, &self.out[start..]);
        let first = text.len().saturating_sub(SHORT);
        if u32::try_from(first + printed.len()).is_err() {
            return Span::default();
        }
        text.truncate(first);
        text.extend_from_slice(printed);
        text.extend_from_slice(&[0; SHORT]);
        Span::new(first, first + printed.len())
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
        self.needs.error.get_or_insert_with(|| WriteError(format!("LLVM IR has no way to spell {what:?}")));
    }

    /// For a value or a block that the function names and does not hold. Only a listing shows what is printed.
    #[cold]
    pub fn lacks_definition(&mut self, function: Global) {
        self.byte(b'?');
        let name = quoted(self.pool.symbol(self.pool.global(function).name));
        self.needs.error.get_or_insert_with(|| {
            WriteError(format!(
                "function {name} uses a value or block that it does not define. This is a fault in kernmill, \
             and --verify-each finds the pass that causes it"
            ))
        });
    }
}
