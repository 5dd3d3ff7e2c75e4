//! A function as assembly, with types spelled out and constants by value.
//!
//! A result is called by its `OpName` or its id in the input, and one that a pass made by a number above the input's
//! bound. Where an instruction is written as several, such as a merge and its branch, `; ` joins them on its line.
//! Decorations follow in brackets.

use super::grammar::{Code, Grammar, Set, classify};
use super::syntax::{Def, Syntax, extended};
use super::word::{InputId, Role, Word, string};
use super::write::{Context, Piece, Placed, Speller};
use crate::{Line, Listing};
use kernmill_engine::{
    ArrayLength, Column, Const, ConstKind, FloatKind, Function, Id, Int, Module, Name, Pool, Type, TypeKind, ids,
};
use rspirv::grammar::OperandKind as Kind;
use rustc_hash::FxHashSet;

/// How far a type or constant is spelled out, and how many parts of each.
const DEPTH: usize = 3;
const PARTS: usize = 16;

pub fn list(module: &Module, function: &Function) -> Listing {
    let none = Syntax::default();
    let syntax = Syntax::of(module).unwrap_or(&none);
    let (context, mut piece) = (Context::without_sites(module, syntax), Piece::new(module.pool(), 0));
    let mut speller = Speller::new(&context, &mut piece, Placed { function, first_local: 0 });
    let insts = function.params().chain(function.blocks().flat_map(|block| function.insts_with_debug(block)));
    let spelled: Vec<_> = insts.map(|inst| (inst, speller.alone(inst))).collect();

    let printer = Printer { syntax, pool: &piece.pool, locals: local_names(syntax, function) };
    let mut listing = Listing {
        block_names: Column::filled(function.block_bound(), String::new()),
        lines: Column::filled(function.inst_bound(), Line::default()),
    };
    for block in function.blocks() {
        listing.block_names[block] = printer.locals[function.inst_bound() + block.index()].clone();
    }
    for (inst, (words, decorations)) in spelled {
        let mut text = instructions(&words).map(|words| printer.instruction(words)).collect::<Vec<_>>().join("; ");
        text.extend(instructions(&decorations).map(|words| format!(" [{}]", printer.operands(words, 2).join(" "))));
        let has_result = function.ty(inst) != Type::VOID;
        let name = if has_result { format!("%{}", printer.locals[inst.index()]) } else { String::new() };
        listing.lines[inst] = Line { name, text };
    }
    listing
}

fn instructions(mut words: &[Word]) -> impl Iterator<Item = &[Word]> {
    std::iter::from_fn(move || words.split_off(..Some(words.first()?.count()).filter(|&count| count > 0)?))
}

/// An `OpName` with only the characters that assembly allows.
fn given_name(syntax: &Syntax, id: InputId) -> Option<String> {
    let allowed = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' };
    syntax.name(id).filter(|name| !name[0].is_ascii_digit()).map(|name| name.into_iter().map(allowed).collect())
}

/// For each instruction and then each block.
fn local_names(syntax: &Syntax, function: &Function) -> Vec<String> {
    let insts = ids(function.inst_bound()).map(|inst| function.inst_name(inst).filter(|_| !function.is_removed(inst)));
    let names = insts.chain(ids(function.block_bound()).map(|block| function.block_name(block)));
    let mut taken = FxHashSet::default();
    let name = |(index, name): (usize, Option<Name>)| {
        let Some(id) = name.map(|name| InputId::new(name.index())) else {
            return (syntax.defs.len() + index).to_string();
        };
        match given_name(syntax, id) {
            Some(given) if taken.insert(given.clone()) => given,
            Some(given) => format!("{given}.{}", id.index()),
            None => id.index().to_string(),
        }
    };
    names.enumerate().map(name).collect()
}

struct Printer<'a> {
    syntax: &'a Syntax,
    pool: &'a Pool,
    locals: Vec<String>,
}

impl Printer<'_> {
    fn instruction(&self, words: &[Word]) -> String {
        let (grammar, mut operands) = (Grammar::get(), self.operands(words, 1));
        let has_result = grammar.opcode(words[0].value()).is_some_and(|opcode| opcode.has_result);
        let result =
            if has_result { format!("{} = ", operands.remove(1.min(operands.len() - 1))) } else { String::new() };
        operands.insert(0, grammar.name(words[0].value()));
        result + &operands.join(" ")
    }

    fn operands(&self, words: &[Word], first: usize) -> Vec<String> {
        let values: Vec<u32> = words.iter().map(|word| word.value()).collect();
        let set = match words.get(extended::SET) {
            Some(&Word::GLSL) => Some(Set::named(Set::GLSL_NAME)),
            set => set.and_then(|set| self.syntax.set(set.as_input()?.index() as u32)),
        };
        let mut kinds = Vec::new();
        if let Some(opcode) = Grammar::get().opcode(values[0]) {
            // The kinds only serve to name enumerants, so it is no matter if they end early.
            _ = classify(opcode, &values, set, &mut kinds);
        }
        let operand = |position: usize| match words[position] {
            word if word.role != Role::Literal => format!("%{}", self.id(word)),
            word => kinds
                .get(position - 1)
                .and_then(|&kind| enumerant(kind, word.value(), set))
                .unwrap_or_else(|| word.value().to_string()),
        };
        (first..words.len()).map(operand).collect()
    }

    fn id(&self, word: Word) -> String {
        match word.role {
            Role::Local => self.locals[word.value() as usize].clone(),
            Role::Type => self.ty(word.id(), DEPTH),
            Role::Const => self.constant(word.id(), DEPTH),
            Role::Global => self.pool.global_name(word.id()).into_owned(),
            Role::Input => match self.syntax.def(word.value()) {
                Def::Type(ty, _) => self.ty(ty, DEPTH),
                Def::Const(constant, _) | Def::Repeat(constant, _) => self.constant(constant, DEPTH),
                Def::Import(_, decl) => String::from_utf8_lossy(&string(&self.syntax.words(decl)[2..])).into_owned(),
                _ => self.input(word.id()),
            },
            Role::Extra => Set::GLSL_NAME.into(),
            _ => format!("step{}", word.value()),
        }
    }

    fn input(&self, id: InputId) -> String {
        given_name(self.syntax, id).unwrap_or_else(|| id.index().to_string())
    }

    fn ty(&self, ty: Type, depth: usize) -> String {
        let declared = self.syntax.type_id(ty);
        let number = declared.map_or(ty.index(), InputId::index);
        let part = |part| if depth == 0 { number.to_string() } else { self.ty(part, depth - 1) };
        match *self.pool.type_kind(ty) {
            TypeKind::Void => "void".into(),
            TypeKind::Int { bits, signed } => {
                let name = [(1, "bool"), (8, "char"), (16, "short"), (64, "long")].iter().find(|known| known.0 == bits);
                format!("{}{}", if signed || bits == 1 { "" } else { "u" }, name.map_or("int", |known| known.1))
            }
            TypeKind::Float(FloatKind::Single) => "float".into(),
            TypeKind::Float(kind) => format!("{kind:?}").to_lowercase(),
            TypeKind::Vector { element, lanes, .. } => format!("v{lanes}{}", part(element)),
            TypeKind::Matrix { column, columns } => format!("mat{columns}{}", part(column)),
            TypeKind::Pointer { space, pointee } => {
                let class = enumerant(Kind::StorageClass, space.0, None).unwrap_or_else(|| space.0.to_string());
                format!("_ptr_{class}{}", pointee.map_or(String::new(), |pointee| format!("_{}", part(pointee))))
            }
            TypeKind::Array { element, length: ArrayLength::Fixed(length) } => {
                format!("_arr_{}_{length}", part(element))
            }
            TypeKind::Array { element, length: ArrayLength::Runtime } => format!("_runtimearr_{}", part(element)),
            TypeKind::Array { element, length: ArrayLength::Specializable(length) } => {
                format!("_arr_{}_{}", part(element), self.declared_constant(length))
            }
            _ => declared.and_then(|id| given_name(self.syntax, id)).unwrap_or_else(|| {
                let code = declared.and_then(|id| self.syntax.defs[id].decl()).map(|decl| self.syntax.decls[decl].code);
                let name = Grammar::get().name(code.unwrap_or(Code::TypeStruct) as u32);
                format!("_{}_{number}", name.trim_start_matches("OpType").to_lowercase())
            }),
        }
    }

    fn declared_constant(&self, constant: Const) -> String {
        let id = self.syntax.const_ids.get(constant).copied().flatten();
        id.map_or_else(|| format!("{constant:?}"), |id| self.input(id))
    }

    fn constant(&self, constant: Const, depth: usize) -> String {
        let ty = self.pool.const_type(constant);
        match self.pool.const_kind(constant) {
            ConstKind::Global(global) if self.syntax.global_ids.get(*global).is_none() => {
                self.pool.global_name(*global).into_owned()
            }
            ConstKind::Global(_) | ConstKind::Specializable { .. } | ConstKind::Expression { .. } => {
                self.declared_constant(constant)
            }
            _ if ty == Type::BOOL && self.pool.as_int(constant).is_some() => self.value(constant, depth),
            ConstKind::Splat(_) | ConstKind::Composite(_) => self.ty(ty, DEPTH) + &self.value(constant, depth),
            _ => format!("{}_{}", self.ty(ty, DEPTH), self.value(constant, depth)),
        }
    }

    /// A constant without its type.
    fn value(&self, constant: Const, depth: usize) -> String {
        let ty = self.pool.const_type(constant);
        let list = |parts: &mut dyn Iterator<Item = Const>| {
            let part =
                |(index, part)| if index == PARTS || depth == 0 { "...".into() } else { self.value(part, depth - 1) };
            format!("({})", parts.take(PARTS + 1).enumerate().map(part).collect::<Vec<String>>().join(","))
        };
        match (self.pool.const_kind(constant), self.pool.type_kind(ty)) {
            (ConstKind::Int(_), TypeKind::Int { bits: 1, .. }) => (constant == Const::TRUE).to_string(),
            (ConstKind::Int(bits), TypeKind::Int { signed: true, .. }) => bits.to_i64().unwrap_or(0).to_string(),
            (ConstKind::Int(bits), _) => bits.unsigned_decimal(),
            (ConstKind::Float(bits), &TypeKind::Float(kind)) => float(kind, bits),
            (ConstKind::Zero, _) => "null".into(),
            (ConstKind::Undef | ConstKind::Poison, _) => "undef".into(),
            (&ConstKind::Splat(part), _) => {
                list(&mut std::iter::repeat_n(part, self.pool.part_count(ty).unwrap_or(0) as usize))
            }
            (ConstKind::Composite(parts), _) => list(&mut parts.iter().copied()),
            _ => format!("%{}", self.declared_constant(constant)),
        }
    }
}

fn float(kind: FloatKind, bits: &Int) -> String {
    let bits = bits.to_u64().unwrap_or(0);
    match kind {
        FloatKind::Half => half::f16::from_bits(bits as u16).to_string(),
        FloatKind::BFloat => half::bf16::from_bits(bits as u16).to_string(),
        FloatKind::Single => format!("{:?}", f32::from_bits(bits as u32)).trim_end_matches(".0").into(),
        FloatKind::Double => format!("{:?}", f64::from_bits(bits)).trim_end_matches(".0").into(),
        _ => format!("{bits:#x}"),
    }
}

pub(super) fn enumerant(kind: Kind, value: u32, set: Option<Set>) -> Option<String> {
    match kind {
        Kind::LiteralExtInstInteger => set?.instruction_name(value).map(str::to_owned),
        Kind::StorageClass => spirv::StorageClass::from_u32(value).map(|class| format!("{class:?}")),
        Kind::Decoration => spirv::Decoration::from_u32(value).map(|decoration| format!("{decoration:?}")),
        Kind::GroupOperation => spirv::GroupOperation::from_u32(value).map(|operation| format!("{operation:?}")),
        Kind::SelectionControl => mask::<spirv::SelectionControl>(value),
        Kind::LoopControl => mask::<spirv::LoopControl>(value),
        Kind::FunctionControl => mask::<spirv::FunctionControl>(value),
        Kind::MemoryAccess => mask::<spirv::MemoryAccess>(value),
        Kind::ImageOperands => mask::<spirv::ImageOperands>(value),
        _ => None,
    }
}

/// Such as `Volatile|Aligned`.
fn mask<Mask: bitflags::Flags<Bits = u32>>(bits: u32) -> Option<String> {
    let capitalized = |word: &str| word[..1].to_owned() + &word[1..].to_lowercase();
    let names: Vec<String> =
        Mask::from_bits(bits)?.iter_names().map(|(name, _)| name.split('_').map(capitalized).collect()).collect();
    Some(if names.is_empty() { "None".into() } else { names.join("|") })
}
