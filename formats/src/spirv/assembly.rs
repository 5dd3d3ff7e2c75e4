//! A whole module as assembly, in which an id goes by its `OpName` if it has one.

use super::flat::{Flat, Instruction, enumerant_operand};
use super::grammar::{Code, Set, is_id};
use super::list::enumerant;
use crate::WriteError;
use rspirv::grammar::OperandKind as Kind;
use rustc_hash::FxHashSet;
use spirv::Decoration;

/// Takes what the writer wrote.
pub fn disassemble(bytes: &[u8]) -> Result<String, WriteError> {
    let flat = Flat::parse(bytes)?;
    let (definitions, names) = (flat.definitions(), names(&flat));
    let mut text = String::new();
    for inst in &flat.insts {
        if let Some(result) = inst.result() {
            text += &format!("%{} = ", names[result as usize]);
        }
        text += &format!("Op{}", inst.opcode.name);
        let set = inst.operands.get(2).filter(|_| inst.is_extended()).and_then(|id| flat.sets.get(id));
        let mut at = 0;
        while let Some(&kind) = inst.kinds.get(at) {
            let (spelled, words) = match kind {
                Kind::IdResult => (None, 1),
                Kind::LiteralString => {
                    let words = inst.operands[at..].iter().take_while(|word| !word.to_le_bytes().contains(&0)).count();
                    (Some(format!("{:?}", inst.text(at))), words + 1)
                }
                Kind::LiteralContextDependentNumber => {
                    (Some(number(&inst.operands[at..], definitions[inst.operands[0] as usize])), inst.kinds.len())
                }
                _ if is_id(kind) => (Some(format!("%{}", names[inst.operands[at] as usize])), 1),
                _ => (Some(literal(inst, at, set.copied())), 1),
            };
            text.extend(spelled.map(|spelled| format!(" {spelled}")));
            at += words;
        }
        text.push('\n');
    }
    Ok(text)
}

fn names(flat: &Flat) -> Vec<String> {
    let mut names: Vec<String> = (0..flat.bound).map(|id| id.to_string()).collect();
    let mut taken = FxHashSet::default();
    for naming in flat.insts.iter().filter(|inst| inst.is(Code::Name)) {
        let name = naming.text(1).replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if name.starts_with(|first: char| !first.is_ascii_digit()) && taken.insert(name.clone()) {
            names[naming.operands[0] as usize] = name;
        }
    }
    names
}

fn literal(inst: &Instruction, at: usize, set: Option<Set>) -> String {
    let word = inst.operands[at];
    let names_built_in =
        at > 0 && inst.kinds[at - 1] == Kind::Decoration && inst.operands[at - 1] == Decoration::BuiltIn as u32;
    let kind = if names_built_in { Kind::BuiltIn } else { inst.kinds[at] };
    let name = enumerant(kind, word, set).or_else(|| Some(enumerant_operand(kind, word)?.to_string()));
    name.unwrap_or_else(|| word.to_string())
}

fn number(words: &[u32], ty: Option<&Instruction>) -> String {
    let bits = words.iter().rev().fold(0, |bits: u64, &word| bits << 32 | u64::from(word));
    match ty.map(|ty| (ty.code(), &ty.operands[1..])) {
        Some((Some(Code::TypeFloat), [16])) => half::f16::from_bits(bits as u16).to_string(),
        Some((Some(Code::TypeFloat), [32])) => format!("{:?}", f32::from_bits(bits as u32)),
        Some((Some(Code::TypeFloat), [64])) => format!("{:?}", f64::from_bits(bits)),
        Some((Some(Code::TypeInt), [64, 1])) => bits.cast_signed().to_string(),
        Some((Some(Code::TypeInt), [_, 1])) => (bits as i32).to_string(),
        Some((Some(Code::TypeInt), _)) => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}
