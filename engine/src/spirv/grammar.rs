//! Which words of an instruction are ids. The tables are those of `rspirv`, indexed here so that a lookup is one step.

use rspirv::dr::Operand;
use rspirv::grammar::{
    ExtInstOp, INSTRUCTION_TABLE, InstructionTable, LogicalOperand, OperandKind as Kind, OperandQuantifier as Times,
    ext_inst_table,
};
pub use spirv::Op as Code;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug)]
pub struct Opcode {
    /// Without `Op`.
    pub name: &'static str,
    /// The opcode itself, or one that is treated alike if this one is newer than the grammar.
    pub code: Code,
    pub has_type: bool,
    pub has_result: bool,
    operands: &'static [LogicalOperand],
}

impl Opcode {
    const fn new(name: &'static str, code: Code, operands: &'static [LogicalOperand]) -> Self {
        let (has_type, has_result) = match operands {
            [LogicalOperand { kind: Kind::IdResultType, .. }, ..] => (true, true),
            [LogicalOperand { kind: Kind::IdResult, .. }, ..] => (false, true),
            _ => (false, false),
        };
        Self { name, code, has_type, has_result, operands }
    }

    /// The index of the first word after the result type and the result.
    #[inline]
    pub fn first_operand(&self) -> usize {
        1 + usize::from(self.has_type) + usize::from(self.has_result)
    }
}

const fn operand(kind: Kind, quantifier: Times) -> LogicalOperand {
    LogicalOperand { kind, quantifier }
}

const TYPE: LogicalOperand = operand(Kind::IdResultType, Times::One);
const RESULT: LogicalOperand = operand(Kind::IdResult, Times::One);
const IDS: LogicalOperand = operand(Kind::IdRef, Times::ZeroOrMore);
const LITERALS: LogicalOperand = operand(Kind::LiteralInteger, Times::ZeroOrMore);

const ID: LogicalOperand = operand(Kind::IdRef, Times::One);
const MEMORY_OPERANDS: LogicalOperand = operand(Kind::MemoryAccess, Times::ZeroOrOne);
const IMAGE_OPERANDS: LogicalOperand = operand(Kind::ImageOperands, Times::ZeroOrOne);

pub const CONSTANT_DATA: u16 = 5147;
pub const SPEC_CONSTANT_DATA: u16 = 5148;

/// Opcodes that compilers emit and the grammar does not have yet.
static NEWER: &[(u16, Opcode)] = &[
    (4195, Opcode::new("BitcastExtractEXT", Code::BitFieldUExtract, &[TYPE, RESULT, ID, ID])),
    (4505, Opcode::new("BFloat16MulAddQCOM", Code::FmaKHR, &[TYPE, RESULT, ID, ID, ID])),
    (4545, Opcode::new("ImageGatherQCOM", Code::ImageGather, &[TYPE, RESULT, ID, ID, ID, ID, IMAGE_OPERANDS])),
    (5121, Opcode::new("AbortKHR", Code::TerminateRayKHR, &[IDS])),
    (CONSTANT_DATA, Opcode::new("ConstantDataKHR", Code::ConstantSampler, &[TYPE, RESULT, LITERALS])),
    (SPEC_CONSTANT_DATA, Opcode::new("SpecConstantDataKHR", Code::SpecConstantTargetINTEL, &[TYPE, RESULT, LITERALS])),
    (5158, Opcode::new("PoisonKHR", Code::ConstantSampler, &[TYPE, RESULT])),
    (5159, Opcode::new("FreezeKHR", Code::ArithmeticFenceEXT, &[TYPE, RESULT, IDS])),
    (5363, Opcode::new("CooperativeMatrixGetCoordinateEXT", Code::CooperativeMatrixConvertNV, &[TYPE, RESULT, ID, ID])),
    (6258, Opcode::new("PredicatedLoadINTEL", Code::MaskedGatherINTEL, &[TYPE, RESULT, ID, ID, ID, MEMORY_OPERANDS])),
    (6259, Opcode::new("PredicatedStoreINTEL", Code::MaskedScatterINTEL, &[ID, ID, ID, MEMORY_OPERANDS])),
    (6916, Opcode::new("FDot2MixAcc32VALVE", Code::Dot, &[TYPE, RESULT, IDS])),
    (6917, Opcode::new("FDot2MixAcc16VALVE", Code::Dot, &[TYPE, RESULT, IDS])),
    (6918, Opcode::new("FDot4MixAcc32VALVE", Code::Dot, &[TYPE, RESULT, IDS])),
];

/// The opcodes of SPIR-V itself are below this, and those of extensions are not.
const CORE_OPCODES: usize = 512;

pub struct Grammar {
    /// By opcode.
    core: Vec<Option<Opcode>>,
    /// By rising opcode. Most modules never ask for them.
    extensions: LazyLock<Vec<(u16, Opcode)>>,
}

impl Grammar {
    #[inline]
    pub fn get() -> &'static Self {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(Grammar::index);
        &GRAMMAR
    }

    fn index() -> Self {
        let mut core = vec![None; CORE_OPCODES];
        for row in INSTRUCTION_TABLE.iter() {
            if let Some(place) = core.get_mut(row.opcode as usize) {
                *place = Some(Opcode::new(row.opname, row.opcode, row.operands));
            }
        }
        Self { core, extensions: LazyLock::new(Self::index_extensions) }
    }

    fn index_extensions() -> Vec<(u16, Opcode)> {
        let mut opcodes = Vec::with_capacity(INSTRUCTION_TABLE.iter().count());
        for row in INSTRUCTION_TABLE.iter().filter(|row| row.opcode as usize >= CORE_OPCODES) {
            opcodes.push((row.opcode as u16, Opcode::new(row.opname, row.opcode, row.operands)));
        }
        if !opcodes.is_sorted_by_key(|row| row.0) {
            opcodes.sort_by_key(|row| row.0);
        }
        opcodes
    }

    /// Takes an instruction's first word.
    #[inline]
    pub fn opcode(&self, word: u32) -> Option<&Opcode> {
        match self.core.get(word as usize & 0xffff) {
            Some(opcode) => opcode.as_ref(),
            None => self.extension(word as u16),
        }
    }

    #[inline(never)]
    fn extension(&self, number: u16) -> Option<&Opcode> {
        match self.extensions.binary_search_by_key(&number, |row| row.0) {
            Ok(index) => Some(&self.extensions[index].1),
            Err(_) => NEWER.iter().find(|row| row.0 == number).map(|row| &row.1),
        }
    }

    pub fn name(&self, word: u32) -> String {
        self.opcode(word).map_or_else(|| format!("opcode {}", word & 0xffff), |opcode| format!("Op{}", opcode.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetKind {
    Glsl,
    OpenCl,
    /// `NonSemantic.Shader.DebugInfo`, in which every operand is an id.
    ShaderDebug,
    /// `OpenCL.DebugInfo.100`.
    KernelDebug,
    /// `DebugInfo`, which came before it.
    EarlyDebug,
    NonSemantic,
    /// Arithmetic and nothing else.
    Pure,
    Other,
}

impl SetKind {
    pub fn is_debug(self) -> bool {
        matches!(self, Self::ShaderDebug | Self::KernelDebug | Self::EarlyDebug)
    }

    /// Whether every operand after the instruction's number is an id.
    pub fn takes_only_ids(self) -> bool {
        self == Self::Glsl || self.is_nonsemantic()
    }

    pub fn is_nonsemantic(self) -> bool {
        matches!(self, Self::ShaderDebug | Self::NonSemantic)
    }
}

/// An extended instruction set.
#[derive(Clone, Copy)]
pub struct Set {
    pub kind: SetKind,
    table: Option<&'static InstructionTable<ExtInstOp>>,
}

impl Set {
    pub const GLSL_NAME: &str = "GLSL.std.450";

    pub fn named(name: &str) -> Self {
        // Later versions of the shader debug set only add to the first.
        let name =
            if name.starts_with("NonSemantic.Shader.DebugInfo.") { "NonSemantic.Shader.DebugInfo.100" } else { name };
        let kind = match name {
            Self::GLSL_NAME => SetKind::Glsl,
            "OpenCL.std" => SetKind::OpenCl,
            "NonSemantic.Shader.DebugInfo.100" => SetKind::ShaderDebug,
            "OpenCL.DebugInfo.100" => SetKind::KernelDebug,
            "DebugInfo" => SetKind::EarlyDebug,
            "SPV_AMD_shader_trinary_minmax" => SetKind::Pure,
            _ if name.starts_with("NonSemantic.") => SetKind::NonSemantic,
            _ => SetKind::Other,
        };
        Self { kind, table: ext_inst_table(name) }
    }

    pub fn instruction_name(self, number: u32) -> Option<&'static str> {
        Some(self.table?.lookup_opcode(number)?.opname)
    }

    /// The capabilities of which an instruction needs one.
    pub fn capabilities(self, number: u32) -> &'static [spirv::Capability] {
        self.table.and_then(|table| table.lookup_opcode(number)).map_or(&[], |row| row.capabilities)
    }

    fn operands(self, number: u32) -> &'static [LogicalOperand] {
        let row = self.table.filter(|_| !self.kind.takes_only_ids()).and_then(|table| table.lookup_opcode(number));
        row.map_or(&[IDS], |row| row.operands)
    }
}

#[inline]
pub fn is_id(kind: Kind) -> bool {
    matches!(kind, Kind::IdResultType | Kind::IdResult | Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics)
}

pub const TOO_SHORT: &str = "the instruction lacks an operand";
pub const TOO_LONG: &str = "the instruction has too many operands";

/// Gives the kind of each word after the first. `set` is that of an extended instruction.
pub fn classify(opcode: &Opcode, words: &[u32], set: Option<Set>, kinds: &mut Vec<Kind>) -> Result<(), &'static str> {
    kinds.clear();
    let mut walk = Walk { code: opcode.code, words: &words[1..], set, kinds };
    walk.list(opcode.operands)?;
    if walk.is_done() { Ok(()) } else { Err(TOO_LONG) }
}

/// Its calls nest only as deep as the grammar does.
struct Walk<'a> {
    code: Code,
    words: &'a [u32],
    set: Option<Set>,
    kinds: &'a mut Vec<Kind>,
}

impl Walk<'_> {
    fn is_done(&self) -> bool {
        self.kinds.len() == self.words.len()
    }

    fn take(&mut self, kind: Kind) -> Result<u32, &'static str> {
        let word = *self.words.get(self.kinds.len()).ok_or(TOO_SHORT)?;
        self.kinds.push(kind);
        Ok(word)
    }

    fn take_rest(&mut self, kind: Kind) {
        self.kinds.resize(self.words.len(), kind);
    }

    fn list(&mut self, operands: &[LogicalOperand]) -> Result<(), &'static str> {
        for &LogicalOperand { kind, quantifier } in operands {
            match quantifier {
                Times::ZeroOrOne if self.is_done() => {}
                Times::One | Times::ZeroOrOne if is_id(kind) => _ = self.take(kind)?,
                Times::One | Times::ZeroOrOne => self.one(kind)?,
                Times::ZeroOrMore if is_id(kind) => self.take_rest(kind),
                Times::ZeroOrMore => {
                    while !self.is_done() {
                        self.one(kind)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn pair(&mut self, first: Kind, second: Kind) -> Result<(), &'static str> {
        self.take(first).and_then(|_| self.take(second)).map(drop)
    }

    fn one(&mut self, kind: Kind) -> Result<(), &'static str> {
        let word = match kind {
            Kind::PairIdRefIdRef => return self.pair(Kind::IdRef, Kind::IdRef),
            Kind::PairIdRefLiteralInteger => return self.pair(Kind::IdRef, Kind::LiteralInteger),
            Kind::PairLiteralIntegerIdRef => return self.pair(Kind::LiteralInteger, Kind::IdRef),
            _ => self.take(kind)?,
        };
        match kind {
            Kind::LiteralString => {
                let mut last = word;
                while !last.to_le_bytes().contains(&0) {
                    last = self.take(kind).map_err(|_| "a string has no end")?;
                }
            }
            Kind::LiteralContextDependentNumber | Kind::LoopControl => self.take_rest(Kind::LiteralInteger),
            // These come last, and every parameter of theirs is an id.
            Kind::ImageOperands | Kind::TensorAddressingOperands | Kind::TensorOperands => self.take_rest(Kind::IdRef),
            Kind::MemoryAccess => self.memory_access(word)?,
            Kind::Decoration | Kind::ExecutionMode => self.parameters(kind, word),
            Kind::LiteralExtInstInteger => self.list(self.set.ok_or("its set is not imported")?.operands(word))?,
            Kind::LiteralSpecConstantOpInteger => {
                let inner = Grammar::get().opcode(word).filter(|inner| {
                    word <= 0xffff && inner.has_type && inner.has_result && inner.code != Code::SpecConstantOp
                });
                self.list(&inner.ok_or("its operation is not known")?.operands[2..])?;
            }
            _ => {}
        }
        Ok(())
    }

    fn memory_access(&mut self, mask: u32) -> Result<(), &'static str> {
        let mask = spirv::MemoryAccess::from_bits(mask).ok_or("a bit of its memory operands is not known")?;
        mask.iter().try_for_each(|bit| self.list(&Operand::MemoryAccess(bit).additional_operands()))
    }

    /// The opcode tells whether the parameters are ids, so a decoration or mode need not be known.
    fn parameters(&mut self, kind: Kind, word: u32) {
        let takes_ids = matches!(self.code, Code::DecorateId | Code::MemberDecorateIdEXT | Code::ExecutionModeId)
            || (kind == Kind::Decoration && word == spirv::Decoration::ConditionalINTEL as u32);
        self.take_rest(if takes_ids { Kind::IdRef } else { Kind::LiteralInteger });
    }
}

/// Whether it declares a constant that specialization may change.
pub fn is_specialization(code: Code) -> bool {
    Grammar::get().opcode(code as u32).is_some_and(|opcode| opcode.name.starts_with("SpecConstant"))
}
