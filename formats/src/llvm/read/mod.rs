//! The reader. It goes over the input three times, each in parallel: to find the top-level items, to read the headers
//! of globals, and to read the bodies.
//!
//! Each worker interns into a fork of the pool, and `relay` gives every id as one worker alone would.

mod alias;
mod attributes;
mod bodies;
mod body;
mod calls;
mod constants;
mod debug;
mod floats;
mod globals;
mod inlining;
mod instructions;
mod items;
mod lines;
mod link;
mod notes;
mod opaque;
mod outline;
mod parser;
mod scope;
mod shapes;
mod signatures;
mod target;
mod types;

use super::lexer::{Error, Lexer, Parsed, Span, position};
use super::metadata::{Node, int_operand, string_operand};
use super::names::{Ident, NameTable};
use super::syntax::{GlobalSyntax, Item, ItemKind, Syntax};
use crate::relay::relay_interning;
use crate::{Input, Position, ReadError};
use attributes::FunctionFacts;
use globals::{GlobalSymbol, Header};
use kernmill_engine::{
    Column, Function, FunctionTraits, Global, Id, Linkage, Module, Pool, Renumbering, Site, Tuning, Type,
};
use parser::{Findings, Parser};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use types::Definition;

/// About what compilers write. It only serves to size jobs.
const BYTES_PER_INSTRUCTION: usize = 38;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// It counts on the layout that LLVM prints, and uses cuts and shapes. It may fail on valid input, and its errors
    /// mean nothing.
    Quick,
    /// An error is the first one in the input.
    Exact,
}

/// What bodies refer to, in the form in which they need it.
#[derive(Debug, Default)]
pub struct Tables {
    common: types::Common,
    spaces: target::NamedSpaces,
    type_names: NameTable<u32>,
    /// Empty while the types are being defined, as `symbols` is while the headers are read.
    named_types: Vec<Type>,
    symbols: Column<Global, GlobalSymbol>,
    groups: FxHashMap<u64, FunctionFacts>,
    alias: alias::AliasNodes,
}

pub fn read(source: Input, tuning: Tuning) -> Result<Module, ReadError> {
    match *source {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            Err(ReadError::new(Position::File, "this text is UTF-16 or UTF-32; save it as UTF-8"))
        }
        _ if has_only_carriage_returns(&source) => {
            Err(ReadError::new(Position::File, "its lines end with a bare carriage return; save it with LF or CRLF"))
        }
        _ => read_module(source.clone(), Mode::Quick, tuning)
            .or_else(|_| read_module(source.clone(), Mode::Exact, tuning))
            .map_err(|error| error.located_in(&source)),
    }
}

/// Whether the first comment would swallow the rest of the text.
fn has_only_carriage_returns(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    memchr::memchr(b'\n', text).is_none() && memchr::memchr(b';', text).is_some_and(|at| text[at..].contains(&b'\r'))
}

pub fn locate(module: &Module, function: &Function, site: Site) -> Position {
    let Some(syntax) = Syntax::of(module) else { return Position::File };
    let found = Parser::new(syntax, module.pool().fork()).find(function.global(), site);
    found.map_or(Position::File, |at| position(&syntax.source, at))
}

fn read_module(source: Input, mode: Mode, tuning: Tuning) -> Parsed<Module> {
    let (items, nodes) = outline::outline(&source, mode, tuning)?;
    let (target, spaces) = target::read_target(&source, &items)?;
    let mut pool = Pool::new(target);
    let tables = Tables { common: types::Common::new(&mut pool), spaces, ..Tables::default() };
    let mut syntax = Syntax { source, items, nodes, tables, ..Syntax::default() };
    let names = name_items(&mut syntax, tuning)?;
    pool = define_types(&mut syntax, pool)?;
    let seen = read_headers(&mut syntax, &mut pool, &names, tuning)?;

    // What is rare is left to a further attempt, so that the first need not look out for it.
    let attempt = |syntax: &mut Syntax, pool: &mut Pool| {
        pool.freeze();
        bodies::read_bodies(syntax, pool, seen.clone(), mode, tuning)
    };
    let mut functions = attempt(&mut syntax, &mut pool);
    if functions.is_err() && declare_intrinsics(&mut syntax, &mut pool)? {
        functions = attempt(&mut syntax, &mut pool);
    }
    let mut module = Module::new(pool, functions?);
    module.shared.syntax = Some(Arc::new(syntax));
    Ok(module)
}

/// Gives each global its id, finds the named types and reads the groups of attributes. Returns the globals' names.
fn name_items(syntax: &mut Syntax, tuning: Tuning) -> Parsed<Vec<Ident>> {
    let text = &syntax.source[..];
    let is_global =
        |item: &&mut Item| matches!(item.kind, ItemKind::Variable | ItemKind::Declaration | ItemKind::Definition);
    let items: Vec<&mut Item> = syntax.items.iter_mut().filter(is_global).collect();
    let mut names = Vec::with_capacity(items.len());
    syntax.globals.values_mut().reserve(items.len());
    syntax.global_names = NameTable::with_capacity(items.len());
    let mut next_number = 0;
    for (name, item) in tuning.map(items.len() * 2, items, |item| (globals::name_of(text, item), item)) {
        let (ident, name) = name?;
        let ident = ident.unwrap_or(Ident::numbered(next_number));
        let number = ident.number();
        next_number = number.map_or(next_number, |number| number.saturating_add(1));
        let body = if item.kind == ItemKind::Definition { item.body } else { Span::default() };
        let global = syntax.globals.push(GlobalSyntax { name, number, body, ..GlobalSyntax::default() });
        if !syntax.global_names.insert(text, ident, global) {
            return Err(defined_twice(text, name));
        }
        item.global = Some(global);
        names.push(ident);
    }
    for item in syntax.items.iter().filter(|item| item.kind == ItemKind::Attributes) {
        read_group(Lexer::within(text, item.span), &mut syntax.tables.groups)?;
    }
    Ok(names)
}

fn defined_twice(text: &[u8], name: Span) -> Error {
    let lexer = Lexer::within(text, name);
    lexer.error(format!("{} is defined twice", lexer.next_token_quoted()))
}

fn read_group(mut lexer: Lexer<'_>, groups: &mut FxHashMap<u64, FunctionFacts>) -> Parsed<()> {
    lexer.expect("attributes")?;
    lexer.expect_byte(b'#')?;
    let facts = groups.entry(lexer.number()?).or_default();
    lexer.expect_byte(b'=')?;
    lexer.expect_byte(b'{')?;
    while lexer.peek().is_ascii_lowercase() || lexer.peek() == b'"' {
        facts.read(&mut lexer)?;
    }
    lexer.expect_byte(b'}')?;
    lexer.expect_end()
}

fn define_types(syntax: &mut Syntax, pool: Pool) -> Parsed<Pool> {
    let mut definitions = Vec::new();
    for item in syntax.items.iter().filter(|item| item.kind == ItemKind::Type) {
        let ident = Lexer::within(&syntax.source, item.span).ident()?;
        if !syntax.tables.type_names.insert(&syntax.source, ident, definitions.len() as u32) {
            return Err(defined_twice(&syntax.source, item.span));
        }
        definitions.push(Definition::Unread(item.span));
    }
    let mut parser = Parser { definitions, ..Parser::new(syntax, pool) };
    let types = (0..parser.definitions.len()).map(|index| parser.define_type(index)).collect::<Parsed<_>>()?;
    let mut pool = parser.pool;
    syntax.tables.named_types = types;
    pool.freeze();
    Ok(pool)
}

/// Fills the pool's globals and alias facts.
fn read_headers(syntax: &mut Syntax, pool: &mut Pool, names: &[Ident], tuning: Tuning) -> Parsed<Findings> {
    const ITEMS_PER_JOB: usize = 256;
    let size = syntax.source.len() / BYTES_PER_INSTRUCTION;
    let jobs = syntax.items.chunks(tuning.piece(ITEMS_PER_JOB)).collect();
    let (mut headers, mut seen) = (Vec::with_capacity(names.len()), Findings::default());
    let take = |(read, findings): (Vec<Header>, _), moved: &Renumbering| {
        headers.extend(read.into_iter().map(|header| header.renumbered(moved)));
        seen.merge(findings, moved);
        Ok(())
    };
    let ((facts, alias_nodes), outcome) = tuning.join(
        size,
        || alias::read_alias_facts(&syntax.source, &syntax.nodes),
        || relay_interning(tuning, size, jobs, pool, |fork| Parser::new(syntax, fork), read_header_batch, take),
    );
    outcome?;
    syntax.tables.alias = alias_nodes;
    pool.set_alias_facts(facts);
    join_comdats(&syntax.source, &mut headers);
    apply_module_flags(syntax, &mut headers);
    pool.globals_mut().values_mut().reserve(headers.len());
    syntax.tables.symbols.values_mut().reserve(headers.len());
    headers.into_iter().zip(names).for_each(|(header, &name)| add_global(syntax, pool, name, header));
    pool.freeze();
    match seen.unchecked_addresses.iter().find(|&&(global, ty, _)| pool.global(global).address_type != ty) {
        Some(&(_, _, at)) => Err(constants::wrong_address_type(at)),
        None => Ok(seen),
    }
}

fn read_header_batch(parser: &mut Parser<'_>, items: &[Item]) -> Parsed<(Vec<Header>, Findings)> {
    let mut headers = Vec::with_capacity(items.iter().filter(|item| item.global.is_some()).count());
    for item in items {
        parser.range = Span::default();
        if item.global.is_some() { headers.push(parser.header(item)?) } else { parser.other_item(item)? }
    }
    Ok((headers, std::mem::take(&mut parser.findings)))
}

/// Two flags change what passes may assume of every function.
fn apply_module_flags(syntax: &Syntax, headers: &mut [Header]) {
    let text = &syntax.source[..];
    let mut set: Vec<&[u8]> = Vec::new();
    for item in syntax.items.iter().filter(|item| item.kind == ItemKind::NamedMetadata) {
        let mut lexer = Lexer::within(text, item.span);
        if !(lexer.eat("!llvm.module.flags") && lexer.eat_byte(b'=')) {
            continue;
        }
        for operand in Node(lexer).operands() {
            let Some(flag) = syntax.nodes.resolve(text, operand) else { continue };
            if let [_, name, value] = *flag.operand_list()
                && int_operand(value) != Some(0)
            {
                set.extend(string_operand(name));
            }
        }
    }
    if set.contains(&&b"eh-asynch"[..]) {
        headers.iter_mut().for_each(|header| header.data.traits |= FunctionTraits::ASYNC_UNWIND);
    }
    if set.contains(&&b"SemanticInterposition"[..]) {
        let preemptable = headers.iter_mut().filter(|it| !it.is_local && it.data.linkage == Linkage::Exported);
        preemptable.for_each(|header| header.data.linkage = Linkage::Interposable { discardable: false });
    }
}

/// Ties the members of each comdat to its first, so that they stay or go together.
fn join_comdats(text: &[u8], headers: &mut [Header]) {
    let mut firsts = NameTable::default();
    for index in 0..headers.len() {
        let Some(comdat) = headers[index].comdat else { continue };
        if let Some(first) = firsts.get(text, comdat) {
            headers[index].data.keeps_alive.push(Global::new(first));
            headers[first].data.keeps_alive.push(Global::new(index));
        } else {
            firsts.insert(text, comdat, index);
        }
    }
}

fn add_global(syntax: &mut Syntax, pool: &mut Pool, name: Ident, header: Header) {
    let Header { mut data, signature, role, family, result_range, parameters, .. } = header;
    data.name = pool.intern_symbol(&name.bytes(&syntax.source));
    let has_personality = data.personality.is_some();
    let global = pool.globals_mut().push(data);
    syntax.globals[global].has_personality = has_personality;
    syntax.globals[global].parameters = parameters;
    let address = pool.address_of(global);
    syntax.tables.symbols.push(GlobalSymbol { address, signature, role, family, result_range });
}

/// Declares the intrinsics that are called without a declaration, as LLVM does. Tells whether there were any.
fn declare_intrinsics(syntax: &mut Syntax, pool: &mut Pool) -> Parsed<bool> {
    let (source, before) = (syntax.source.clone(), syntax.globals.len());
    for stem in memchr::memmem::find_iter(&source, b"llvm.") {
        let at = match source[..stem] {
            [.., b'@'] => stem - 1,
            [.., b'@', b'"'] => stem - 2,
            _ => continue,
        };
        let mut lexer = Lexer::new(&source, at);
        let Ok(ident) = lexer.ident() else { continue };
        if lexer.peek() == b'(' && syntax.global_names.insert(&source, ident, syntax.globals.next_id()) {
            syntax.globals.push(GlobalSyntax { name: lexer.span_from(at), ..GlobalSyntax::default() });
            let mut parser = Parser::new(syntax, std::mem::take(pool));
            let header = parser.implied_header(ident)?;
            *pool = parser.pool;
            add_global(syntax, pool, ident, header);
        }
    }
    Ok(syntax.globals.len() > before)
}
