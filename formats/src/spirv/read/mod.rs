//! From words to IR, in three steps.
//!
//! `outline` and `declare` go through what precedes the bodies. `scan` then walks the bodies once and gives every
//! result its place, so that `body` meets no forward reference and can translate any stretch of instructions alone.

mod body;
mod common;
mod constants;
mod globals;
mod interface;
mod non_uniform;
mod notes;
mod opaque;
mod outline;
mod plain;
mod scan;
mod target;
mod types;

use super::MAX_BOUND;
use super::grammar::{Grammar, Opcode};
use super::syntax::{Def, Syntax, VERSION_1_6};
use super::word::InputId;
use crate::{Input, Position, ReadError};
use kernmill_engine::{Attributes, Column, Const, Function, Id, IdSet, Module, Pool, Site, Tuning, Type};
use rspirv::grammar::OperandKind;
use std::ops::Deref;
use std::sync::Arc;

const HEADER_WORDS: usize = 5;

/// Why the instruction at hand cannot be read.
type Refusal = String;

pub fn read(source: Input, tuning: Tuning) -> Result<Module, ReadError> {
    let syntax = read_header(source)?;
    let source = syntax.source.clone();
    let mut reader = Reader::new(Binary::of(&source), syntax);
    let first_function = reader.outline()?;
    reader.declare()?;
    let layout = reader.scan(first_function)?;
    reader.check_references()?;
    reader.describe_globals()?;
    reader.build_interface();
    if reader.syntax.has_non_uniform {
        reader.facts.non_uniform = reader.find_non_uniform(&layout);
    }
    let functions = reader.translate(&layout, tuning)?;
    let mut module = Module::new(reader.pool, functions);
    module.shared.syntax = Some(Arc::new(reader.syntax));
    Ok(module)
}

pub fn locate(module: &Module, function: &Function, site: Site) -> Position {
    let Some((syntax, body)) = Syntax::of(module).and_then(|syntax| Some((syntax, syntax.body(function.global())?)))
    else {
        return Position::File;
    };
    let inst = match site {
        Site::Function => None,
        Site::Block(block) => function.insts_with_debug(block).next(),
        Site::Inst(inst) => Some(inst),
    };
    let offset = inst.and_then(|inst| syntax.inst_offsets[body.insts.clone()].get(inst.index()).copied());
    let offset = offset.unwrap_or(syntax.decls[body.header].offset);
    Binary::of(&syntax.source).position(offset as usize)
}

fn read_header(mut source: Input) -> Result<Syntax, ReadError> {
    let refuse = |offset, message| Err(ReadError::new(Position::Word { offset, opcode: "header".into() }, message));
    if source.len() < HEADER_WORDS * 4 {
        return refuse(source.len() / 4, "the file ends inside the header".into());
    }
    if !source.len().is_multiple_of(4) {
        let message = format!("{} bytes are not a whole number of words", source.len());
        return Err(ReadError::new(Position::File, message));
    }
    let is_big_endian = source.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes());
    let is_swapped = is_big_endian != cfg!(target_endian = "big");
    if is_swapped || bytemuck::try_cast_slice::<u8, u32>(&source).is_err() {
        let word = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        source = Input(Arc::new(Aligned(source.as_chunks().0.iter().copied().map(word).collect())));
    }
    let [version, generator, bound] = [1, 2, 3].map(|offset| Binary::of(&source).word(offset));
    if !(0x1_0000..=VERSION_1_6).contains(&version) || version & 0xff != 0 {
        return refuse(1, format!("version {}.{} is not one of 1.0 to 1.6", version >> 16, version >> 8 & 0xff));
    }
    if bound > MAX_BOUND {
        return refuse(3, format!("the id bound {bound} is over the limit of {MAX_BOUND}"));
    }
    let mut syntax = Syntax::new(source, is_big_endian);
    (syntax.version, syntax.generator) = (version, generator);
    syntax.defs = Column::filled(bound as usize, Def::Undefined);
    Ok(syntax)
}

/// A copy of an input whose bytes cannot be read as words where they are.
struct Aligned(Vec<u32>);

impl Deref for Aligned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// The words of the input.
#[derive(Clone, Copy)]
struct Binary<'a> {
    words: &'a [u32],
    grammar: &'static Grammar,
}

impl<'a> Binary<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        Self { words: bytemuck::cast_slice(bytes), grammar: Grammar::get() }
    }

    #[inline]
    fn len(self) -> usize {
        self.words.len()
    }

    #[inline]
    fn word(self, offset: usize) -> u32 {
        self.words[offset]
    }

    /// The opcode and length of the instruction there, which is whole and has room for its result.
    #[inline(always)]
    fn instruction(self, offset: usize) -> Result<(&'static Opcode, usize), ReadError> {
        let first = self.words.get(offset).copied().unwrap_or(0);
        let count = first as usize >> 16;
        match self.grammar.opcode(first) {
            Some(opcode) if count >= opcode.first_operand() && offset + count <= self.len() => Ok((opcode, count)),
            _ => Err(self.malformed(offset)),
        }
    }

    #[cold]
    fn malformed(self, offset: usize) -> ReadError {
        let message = match self.words.get(offset).map(|_| self.word(offset)) {
            None => "the file ends inside a function",
            Some(first) if first >> 16 == 0 => "the instruction has a length of zero",
            Some(first) if self.grammar.opcode(first).is_none() => "this opcode is not known",
            Some(first) if offset + (first as usize >> 16) > self.len() => "the file ends inside the instruction",
            Some(_) => super::grammar::TOO_SHORT,
        };
        self.error(offset, message)
    }

    /// The words of an instruction that `instruction` accepted.
    #[inline(always)]
    fn words_at(self, offset: usize) -> &'a [u32] {
        &self.words[offset..offset + (self.word(offset) as usize >> 16)]
    }

    fn position(self, offset: usize) -> Position {
        let opcode = if offset < self.len() { self.grammar.name(self.word(offset)) } else { "end of file".into() };
        Position::Word { offset, opcode }
    }

    #[cold]
    fn error(self, offset: usize, message: impl Into<String>) -> ReadError {
        ReadError::new(self.position(offset), message)
    }
}

struct Reader<'a> {
    binary: Binary<'a>,
    syntax: Syntax,
    /// A stand-in until `declare` knows the target.
    pool: Pool,
    facts: Facts,
    /// Of the operands of the instruction at hand.
    kinds: Vec<OperandKind>,
}

/// What only the reader needs to know of a module.
#[derive(Default)]
struct Facts {
    environment: target::Environment,
    /// Whether arithmetic or indexing may meet a type that the IR does not see into.
    has_opaque_numbers: bool,
    /// Whether a logical pointer may be stored or returned, as before HLSL is legalized.
    passes_pointers_on: bool,
    has_rounding_decorations: bool,
    ordered: globals::OrderedMemory,
    non_uniform: IdSet<non_uniform::Node>,
    /// The types that are decorated `Block`, those whose members are all `NonWritable`, and arrays of each.
    blocks: IdSet<Type>,
    read_only_blocks: IdSet<Type>,
    /// The types that have a `NonReadable` or `NonWritable` member at any depth, as `NOT_READ` and `READ_ONLY`.
    restrictions: rustc_hash::FxHashMap<Type, Attributes>,
    /// The pointer types, and the composites that have one at any depth.
    holding_pointers: IdSet<Type>,
    /// The constants that depend on specialization.
    specializable: IdSet<Const>,
    /// What the pointers that were declared ahead point to.
    pointees: rustc_hash::FxHashMap<Type, Type>,
}

impl<'a> Reader<'a> {
    fn new(binary: Binary<'a>, syntax: Syntax) -> Self {
        Self { binary, syntax, pool: Pool::default(), facts: Facts::default(), kinds: Vec::new() }
    }

    #[inline(always)]
    fn define(&mut self, id: u32, def: Def) -> Result<InputId, Refusal> {
        match self.syntax.defs.values_mut().get_mut(id as usize) {
            Some(slot @ Def::Undefined) if id != 0 => {
                *slot = def;
                Ok(InputId::at(id))
            }
            Some(_) if id != 0 => Err(format!("%{id} is defined twice")),
            _ => Err(format!("%{id} is zero or not below the id bound")),
        }
    }
}

impl Syntax {
    #[inline]
    fn ty(&self, id: u32) -> Result<Type, Refusal> {
        match self.def(id) {
            Def::Type(ty, _) => Ok(ty),
            _ => Err(self.is_not(id, "a type that is declared before this")),
        }
    }

    fn constant(&self, id: u32) -> Result<Const, Refusal> {
        self.def(id).constant().ok_or_else(|| self.is_not(id, "a constant that is declared before this"))
    }

    #[cold]
    fn is_not(&self, id: u32, wanted: &str) -> Refusal {
        match self.def(id) {
            Def::Undefined => format!("%{id} is not defined"),
            _ => format!("%{id} is not {wanted}"),
        }
    }
}
