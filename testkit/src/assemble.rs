//! Just enough of a SPIR-V assembler for tests to run without other tools.
//!
//! One instruction a line, with named ids. A line `; version: 1.5` chooses the version, which is otherwise 1.3.
//! Any enumerant may be given as a number instead.

use rspirv::grammar::{INSTRUCTION_TABLE, Instruction, OperandKind};
use std::collections::HashMap;

pub fn assemble(text: &str) -> Vec<u8> {
    let minor = text.lines().find_map(|line| line.trim().strip_prefix("; version: 1.")?.parse().ok()).unwrap_or(3u32);
    let mut assembler = Assembler::default();
    let mut words = vec![spirv::MAGIC_NUMBER, 1 << 16 | minor << 8, 0, 0, 0];
    for line in text.lines() {
        let tokens = tokens_of(line);
        if !tokens.is_empty() {
            words.extend(assembler.instruction(&tokens).unwrap_or_else(|| panic!("cannot assemble `{line}`")));
        }
    }
    words[3] = assembler.ids.len() as u32 + 1;
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// The words after the first of each instruction with that name, such as `Store`, in a little-endian module.
pub fn instructions_named(binary: &[u8], name: &str) -> Vec<Vec<u32>> {
    let opcode = named(name).unwrap_or_else(|| panic!("there is no Op{name}")).opcode as u32;
    let words: Vec<u32> = binary.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut rest = &words[5..];
    let all = std::iter::from_fn(|| rest.split_off(..(*rest.first()? >> 16) as usize));
    all.filter(|words| words[0] & 0xffff == opcode).map(|words| words[1..].to_vec()).collect()
}

/// A string keeps its opening quote.
fn tokens_of(line: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() && !rest.starts_with(';') {
        let end =
            rest.strip_prefix('"').map_or(rest.find(char::is_whitespace), |string| string.find('"').map(|at| at + 1));
        let (token, later) = rest.split_at(end.unwrap_or(rest.len()));
        tokens.push(token);
        rest = later.strip_prefix('"').unwrap_or(later).trim_start();
    }
    tokens
}

#[derive(Default)]
struct Assembler {
    ids: HashMap<String, u32>,
    /// For each numeric type and each value of one: the bits, and whether it is a float.
    numbers: HashMap<String, (u32, bool)>,
    imports: HashMap<String, String>,
}

impl Assembler {
    fn instruction(&mut self, tokens: &[&str]) -> Option<Vec<u32>> {
        let (result, name, rest) = match *tokens {
            [result, "=", name, ref rest @ ..] => (Some(result), name, rest),
            [name, ref rest @ ..] => (None, name, rest),
            [] => return None,
        };
        let grammar = named(name.strip_prefix("Op")?)?;
        let first = rest.first().copied().unwrap_or_default();
        let number = match name {
            "OpTypeInt" | "OpTypeFloat" => Some((first.parse().ok()?, name == "OpTypeFloat")),
            _ => self.numbers.get(first).copied(),
        };
        if let Some(result) = result {
            self.numbers.extend(number.filter(|_| name != "OpTypeVector").map(|number| (result.into(), number)));
            self.imports.extend((name == "OpExtInstImport").then(|| (result.into(), first[1..].into())));
        }
        let mut operands = rest.to_vec();
        if let Some(result) = result {
            operands.insert(grammar.operands.iter().position(|operand| operand.kind == OperandKind::IdResult)?, result);
        }
        let mut words = vec![0];
        for (index, &token) in operands.iter().enumerate() {
            let kind = grammar.operands.get(index).or(grammar.operands.last())?.kind;
            let is_typed =
                matches!(kind, OperandKind::LiteralContextDependentNumber | OperandKind::PairLiteralIntegerIdRef);
            if token.starts_with('%') {
                let next = self.ids.len() as u32 + 1;
                words.push(*self.ids.entry(token.into()).or_insert(next));
            } else if let Some(string) = token.strip_prefix('"') {
                let mut bytes = string.as_bytes().to_vec();
                bytes.resize(string.len() / 4 * 4 + 4, 0);
                words.extend(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
            } else if let Some(literal) = literal(token, number.filter(|_| is_typed).unwrap_or((32, false))) {
                words.extend(literal);
            } else if kind == OperandKind::LiteralExtInstInteger {
                words.push(extended(self.imports.get(operands[index - 1])?, token)?);
            } else if kind == OperandKind::LiteralSpecConstantOpInteger {
                words.push(named(token)?.opcode as u32);
            } else {
                words.push(enumerant(kind, token).or_else(|| parameter(token))?);
            }
        }
        words[0] = (words.len() as u32) << 16 | grammar.opcode as u32;
        Some(words)
    }
}

fn named(name: &str) -> Option<&'static Instruction<'static>> {
    let unsuffixed = name.strip_suffix("EXT").or(name.strip_suffix("KHR"));
    [Some(name), unsuffixed]
        .into_iter()
        .flatten()
        .find_map(|name| INSTRUCTION_TABLE.iter().find(|inst| inst.opname == name))
}

fn literal(token: &str, (width, is_float): (u32, bool)) -> Option<Vec<u32>> {
    let bits = match (token.strip_prefix("0x"), is_float, width) {
        (Some(digits), ..) => u64::from_str_radix(digits, 16).ok()?,
        (None, true, 16) => half::f16::from_f64(token.parse().ok()?).to_bits().into(),
        (None, true, 32) => token.parse::<f32>().ok()?.to_bits().into(),
        (None, true, _) => token.parse::<f64>().ok()?.to_bits(),
        (None, false, _) => token.parse::<i128>().ok()? as u64,
    };
    Some([bits as u32, (bits >> 32) as u32][..width.div_ceil(32) as usize].to_vec())
}

fn extended(set: &str, name: &str) -> Option<u32> {
    use rspirv::grammar as tables;
    let mut table = match set {
        "GLSL.std.450" => tables::GLSL_STD_450_INSTRUCTION_TABLE.iter(),
        "OpenCL.std" => tables::OPENCL_STD_100_INSTRUCTION_TABLE.iter(),
        "OpenCL.DebugInfo.100" => tables::OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE.iter(),
        "NonSemantic.DebugPrintf" => tables::NONSEMANTIC_DEBUGPRINTF_INSTRUCTION_TABLE.iter(),
        _ => tables::NONSEMANTIC_SHADER_DEBUGINFO_100_INSTRUCTION_TABLE.iter(),
    };
    table.find(|inst| inst.opname == name).map(|inst| inst.opcode.into())
}

fn enumerant(kind: OperandKind, token: &str) -> Option<u32> {
    let is_named = |flag: &str, name: &str| flag.replace('_', "").eq_ignore_ascii_case(name);
    macro_rules! by_kind {
        (values: $($value:ident)*; masks: $($mask:ident)*) => {
            match kind {
                $(OperandKind::$value => {
                    let spellings = [token.into(), format!("Dim{token}")];
                    spellings.iter().find_map(|name| name.parse::<spirv::$value>().ok()).map(|value| value as u32)
                })*
                $(OperandKind::$mask => token.split('|').try_fold(0, |bits, name| {
                    let flag = spirv::$mask::all().iter_names().find(|(flag, _)| is_named(flag, name));
                    Some(bits | if name == "None" { 0 } else { flag?.1.bits() })
                }),)*
                _ => None,
            }
        };
    }
    by_kind!(
        values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim ImageFormat
            FPRoundingMode LinkageType AccessQualifier FunctionParameterAttribute Decoration BuiltIn GroupOperation
            Capability;
        masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemoryAccess
            CooperativeMatrixOperands
    )
}

/// What follows a decoration.
fn parameter(token: &str) -> Option<u32> {
    use OperandKind::*;
    [BuiltIn, LinkageType, FPRoundingMode, FPFastMathMode, FunctionParameterAttribute]
        .into_iter()
        .find_map(|kind| enumerant(kind, token))
}
