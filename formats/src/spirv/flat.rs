//! A written module as a plain list of instructions, for the steps that must see all of it as it is.

use super::grammar::{Code, Grammar, Opcode, Set, TOO_SHORT, classify, is_id};
use crate::WriteError;
use rspirv::grammar::OperandKind as Kind;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

const HEADER_WORDS: usize = 5;

pub(super) struct Flat {
    is_big_endian: bool,
    pub version: u32,
    generator: u32,
    pub bound: u32,
    pub insts: Vec<Instruction>,
    pub sets: FxHashMap<u32, Set>,
}

#[derive(Clone)]
pub(super) struct Instruction {
    /// The opcode as it is written, which may be newer than the grammar.
    pub number: u32,
    pub opcode: &'static Opcode,
    /// All words after the first, and the kind of each.
    pub operands: SmallVec<[u32; 6]>,
    pub kinds: SmallVec<[Kind; 6]>,
}

impl Instruction {
    pub fn new(code: Code, operands: impl IntoIterator<Item = (u32, Kind)>) -> Self {
        let opcode = Grammar::get().opcode(code as u32).expect("the grammar has its own opcodes");
        let (operands, kinds) = operands.into_iter().unzip();
        Self { number: code as u32, opcode, operands, kinds }
    }

    pub fn extension(name: &str) -> Self {
        let words = super::word::string_words(name.as_bytes());
        Self::new(Code::Extension, words.map(|word| (word.value(), Kind::LiteralString)))
    }

    /// `None` if it is newer than the grammar.
    pub fn code(&self) -> Option<Code> {
        (self.opcode.code as u32 == self.number).then_some(self.opcode.code)
    }

    pub fn is(&self, code: Code) -> bool {
        self.number == code as u32
    }

    pub fn is_extended(&self) -> bool {
        self.is(Code::ExtInst) || self.is(Code::ExtInstWithForwardRefsKHR)
    }

    /// Whether it decorates its first operand, or a member of that.
    pub fn is_decoration(&self) -> bool {
        self.kinds.contains(&Kind::Decoration)
    }

    pub fn result(&self) -> Option<u32> {
        self.opcode.has_result.then(|| self.operands[usize::from(self.opcode.has_type)])
    }

    pub fn typed_operands(&self) -> impl Iterator<Item = (u32, Kind)> + '_ {
        self.operands.iter().copied().zip(self.kinds.iter().copied())
    }

    /// The string that starts at that operand.
    pub fn text(&self, first: usize) -> String {
        let bytes = self.operands[first..].iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<u8>>()).into_owned()
    }
}

impl Flat {
    /// Takes what the writer wrote.
    pub fn parse(bytes: &[u8]) -> Result<Self, WriteError> {
        let is_big_endian = bytes.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes());
        let decode = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| decode(word)).collect();
        let (&[_, version, generator, bound, _], mut rest) =
            words.split_first_chunk::<HEADER_WORDS>().ok_or_else(|| WriteError("the header is missing".into()))?;
        let mut flat = Self { is_big_endian, version, generator, bound, insts: Vec::new(), sets: FxHashMap::default() };
        let mut kinds = Vec::new();
        while let Some(&first) = rest.first() {
            let words = rest.split_off(..(first as usize >> 16).max(1)).ok_or(TOO_SHORT);
            let added = words.and_then(|words| flat.add(words, &mut kinds));
            added.map_err(|problem| WriteError(format!("in {}, {problem}", Grammar::get().name(first))))?;
        }
        flat.classify_cases();
        Ok(flat)
    }

    fn add(&mut self, words: &[u32], kinds: &mut Vec<Kind>) -> Result<(), &'static str> {
        let opcode = Grammar::get().opcode(words[0]).ok_or("the opcode is not known")?;
        let mut inst =
            Instruction { number: words[0] & 0xffff, opcode, operands: words[1..].into(), kinds: SmallVec::new() };
        if !inst.is(Code::Switch) {
            let set = inst.operands.get(2).filter(|_| inst.is_extended()).and_then(|id| self.sets.get(id));
            classify(opcode, words, set.copied(), kinds)?;
            inst.kinds.extend_from_slice(kinds);
        }
        if inst.is(Code::ExtInstImport) {
            self.sets.insert(inst.operands[0], Set::named(&inst.text(1)));
        }
        self.insts.push(inst);
        Ok(())
    }

    /// Only the type of its selector tells how many words each case of a switch has.
    fn classify_cases(&mut self) {
        let mut is_wide = vec![false; self.bound as usize];
        for inst in &self.insts {
            let Some(result) = inst.result() else { continue };
            is_wide[result as usize] = match inst.is(Code::TypeInt) {
                true => inst.operands[1] > 32,
                false => inst.opcode.has_type && is_wide[inst.operands[0] as usize],
            };
        }
        for switch in self.insts.iter_mut().filter(|inst| inst.is(Code::Switch)) {
            let case = &[Kind::LiteralInteger, Kind::LiteralInteger, Kind::IdRef];
            let case = &case[usize::from(!is_wide[switch.operands[0] as usize])..];
            let kinds = [Kind::IdRef; 2].into_iter().chain(case.iter().copied().cycle());
            switch.kinds = kinds.take(switch.operands.len()).collect();
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut words = vec![spirv::MAGIC_NUMBER, self.version, self.generator, self.bound, 0];
        for inst in &self.insts {
            words.push((inst.operands.len() as u32 + 1) << 16 | inst.number);
            words.extend_from_slice(&inst.operands);
        }
        let encode = if self.is_big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
        words.into_iter().map(encode).collect::<Vec<_>>().into_flattened()
    }

    /// The instruction that defines each id.
    pub fn definitions(&self) -> Vec<Option<&Instruction>> {
        let mut definitions = vec![None; self.bound as usize];
        for inst in &self.insts {
            if let Some(result) = inst.result() {
                definitions[result as usize] = Some(inst);
            }
        }
        definitions
    }

    /// Keeps only the first of equal instructions of that sort.
    pub fn remove_repeats(&mut self, is_of_sort: impl Fn(&Instruction) -> bool) {
        let mut seen = FxHashSet::default();
        self.insts.retain(|inst| !is_of_sort(inst) || seen.insert((inst.number, inst.operands.clone())));
    }

    /// Gives each id the number that the table has for it.
    pub fn rename(&mut self, numbers: &[u32]) {
        for Instruction { operands, kinds, .. } in &mut self.insts {
            for (word, _) in operands.iter_mut().zip(kinds).filter(|(_, kind)| is_id(**kind)) {
                *word = numbers[*word as usize];
            }
        }
        self.sets = self.sets.iter().map(|(&id, &set)| (numbers[id as usize], set)).collect();
    }
}

/// An enumerant or a mask, as the grammar's tables take it.
pub(super) fn enumerant_operand(kind: Kind, value: u32) -> Option<rspirv::dr::Operand> {
    use rspirv::dr::Operand;
    macro_rules! by_kind {
        (values: $($value:ident)*; masks: $($mask:ident)*) => {
            match kind {
                $(Kind::$value => spirv::$value::from_u32(value).map(Operand::$value),)*
                $(Kind::$mask => Some(Operand::$mask(spirv::$mask::from_bits_truncate(value))),)*
                _ => None,
            }
        };
    }
    by_kind!(
        values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim ImageFormat
            SamplerAddressingMode SamplerFilterMode AccessQualifier Decoration BuiltIn GroupOperation Capability
            PackedVectorFormat FPEncoding;
        masks: ImageOperands SelectionControl LoopControl FunctionControl MemoryAccess
    )
}
