//! Random shaders in the style of an HLSL front end: structured control flow around statements of one kind.

use fastrand::Rng;
use kernmill_engine::Module;
use kernmill_testkit::parse;
use std::fmt::Write;

const MEMBERS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Wide structs are changed, copied, passed by value, and passed as the twin of their type.
    Structs,
    /// Locals hold pointers into the buffer.
    Pointers,
    /// Each access has its own begin and end of the interlock, and some paths return or discard early.
    Interlocks,
}

struct Generator {
    rng: Rng,
    kind: Kind,
    text: String,
    names: usize,
    /// Whether the array in a struct must stay in memory.
    indexes_by_variables: bool,
}

pub fn program(kind: Kind, seed: u64, statements: usize) -> Module {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        kind,
        text: String::new(),
        names: 0,
        indexes_by_variables: seed % 4 > 1,
    };
    for _ in 0..statements {
        generator.statement(3);
    }
    generator.publish();
    let (stage, modes) = match kind {
        Kind::Interlocks => ("Fragment", "OpExecutionMode %kernel PixelInterlockOrderedEXT"),
        _ => ("GLCompute", ""),
    };
    let constants: String = (0..64).map(|n| format!("%c{n} = OpConstant %uint {n}\n")).collect();
    let (words, body) = ("%uint ".repeat(MEMBERS), generator.text);
    let pointers = match kind {
        Kind::Pointers => {
            "%p0 = OpVariable %holder Function
            %p1 = OpVariable %holder Function
            %home = OpAccessChain %to_word %buffer %c0 %c9
            OpStore %p0 %home
            OpStore %p1 %home"
        }
        _ => "",
    };
    parse(&format!(
        "; version: 1.{}
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint {stage} %kernel \"kernel\"
        {modes}
        OpDecorate %Words ArrayStride 4
        OpDecorate %Buffer Block
        OpMemberDecorate %Buffer 0 Offset 0
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        {constants}
        %Words = OpTypeRuntimeArray %uint
        %Buffer = OpTypeStruct %Words
        %Pair = OpTypeArray %uint %c2
        %Inner = OpTypeStruct %uint %Pair
        %State = OpTypeStruct {words} %Inner
        %OtherInner = OpTypeStruct %uint %Pair
        %Twin = OpTypeStruct {words} %OtherInner
        %empty = OpConstantNull %State
        %empty_twin = OpConstantNull %Twin
        %to_buffer = OpTypePointer StorageBuffer %Buffer
        %to_word = OpTypePointer StorageBuffer %uint
        %holder = OpTypePointer Function %to_word
        %local = OpTypePointer Function %uint
        %local_state = OpTypePointer Function %State
        %to_twin = OpTypePointer Private %Twin
        %action = OpTypeFunction %void
        %stepper = OpTypeFunction %State %local_state
        %buffer = OpVariable %to_buffer StorageBuffer
        %twin = OpVariable %to_twin Private %empty_twin
        %kernel = OpFunction %void None %action
        %entry = OpLabel
        %s0 = OpVariable %local_state Function %empty
        %s1 = OpVariable %local_state Function %empty
        %count1 = OpVariable %local Function
        %count2 = OpVariable %local Function
        %count3 = OpVariable %local Function
        {pointers}
        {body}
        OpReturn
        OpFunctionEnd
        %step = OpFunction %State None %stepper
        %given = OpFunctionParameter %local_state
        %start = OpLabel
        %member = OpAccessChain %local %given %c{MEMBERS} %c0
        %old = OpLoad %uint %member
        %is_large = OpUGreaterThan %bool %old %c40
        OpSelectionMerge %change None
        OpBranchConditional %is_large %keep %change
        %keep = OpLabel
        %kept = OpLoad %State %given
        OpReturnValue %kept
        %change = OpLabel
        %new = OpIAdd %uint %old %c13
        OpStore %member %new
        %changed = OpLoad %State %given
        OpReturnValue %changed
        OpFunctionEnd",
        3 + seed % 2
    ))
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("%n{}", self.names)
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").expect("a string takes it");
    }

    fn value(&mut self, operation: String) -> String {
        let name = self.name();
        self.line(format!("{name} = {operation}"));
        name
    }

    fn slot(&mut self) -> String {
        let index = self.rng.usize(..16);
        self.value(format!("OpAccessChain %to_word %buffer %c0 %c{index}"))
    }

    fn word(&mut self) -> String {
        let slot = self.slot();
        self.value(format!("OpLoad %uint {slot}"))
    }

    /// Mixes the value into the address, so that no earlier effect on it is lost.
    fn stir(&mut self, address: &str, value: &str) {
        let old = self.value(format!("OpLoad %uint {address}"));
        let scaled = self.value(format!("OpIMul %uint {old} %c31"));
        let new = self.value(format!("OpIAdd %uint {scaled} {value}"));
        self.line(format!("OpStore {address} {new}"));
    }

    fn statements(&mut self, depth: usize) {
        for _ in 0..self.rng.usize(..3) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: usize) {
        match (self.rng.usize(..if depth == 0 { 4 } else { 7 }), self.kind) {
            (4 | 5, _) => self.selection(depth),
            (6, _) => self.counted_loop(depth),
            (_, Kind::Structs) => self.struct_statement(),
            (_, Kind::Pointers) => self.pointer_statement(),
            (_, Kind::Interlocks) => {
                let slot = self.slot();
                self.line(format!("OpBeginInvocationInterlockEXT\nOpStore {slot} %c1\nOpEndInvocationInterlockEXT"));
            }
        }
    }

    fn selection(&mut self, depth: usize) {
        let (word, bit) = (self.word(), 1 << self.rng.usize(..5));
        let masked = self.value(format!("OpBitwiseAnd %uint {word} %c{bit}"));
        let condition = self.value(format!("OpIEqual %bool {masked} %c0"));
        let [yes, other, merge] = [(); 3].map(|()| self.name());
        let no = if self.rng.bool() { other } else { merge.clone() };
        self.line(format!(
            "OpSelectionMerge {merge} None\nOpBranchConditional {condition} {yes} {no}\n{yes} = OpLabel"
        ));
        self.statements(depth - 1);
        let end = match self.rng.usize(..8) {
            0 if self.kind == Kind::Interlocks => "OpReturn".into(),
            1 if self.kind == Kind::Interlocks => "OpKill".into(),
            _ => format!("OpBranch {merge}"),
        };
        self.line(end);
        if no != merge {
            self.line(format!("{no} = OpLabel"));
            self.statements(depth - 1);
            self.line(format!("OpBranch {merge}"));
        }
        self.line(format!("{merge} = OpLabel"));
    }

    fn counted_loop(&mut self, depth: usize) {
        let [header, body, latch, merge] = [(); 4].map(|()| self.name());
        self.line(format!("OpStore %count{depth} %c0\nOpBranch {header}\n{header} = OpLabel"));
        let count = self.value(format!("OpLoad %uint %count{depth}"));
        let goes_on = self.value(format!("OpULessThan %bool {count} %c2"));
        self.line(format!(
            "OpLoopMerge {merge} {latch} None\nOpBranchConditional {goes_on} {body} {merge}\n{body} = OpLabel"
        ));
        self.statements(depth - 1);
        self.line(format!("OpBranch {latch}\n{latch} = OpLabel"));
        let next = self.value(format!("OpIAdd %uint {count} %c1"));
        self.line(format!("OpStore %count{depth} {next}\nOpBranch {header}\n{merge} = OpLabel"));
    }

    fn member(&mut self, state: usize) -> String {
        let path = match self.rng.usize(..6) {
            0 => format!("%c{MEMBERS} %c0"),
            1 if self.indexes_by_variables => {
                let word = self.word();
                format!("%c{MEMBERS} %c1 {}", self.value(format!("OpBitwiseAnd %uint {word} %c1")))
            }
            1 => format!("%c{MEMBERS} %c1 %c{}", self.rng.usize(..2)),
            _ => format!("%c{}", self.rng.usize(..4)),
        };
        self.value(format!("OpAccessChain %local %s{state} {path}"))
    }

    fn struct_statement(&mut self) {
        let (to, from) = (self.rng.usize(..2), self.rng.usize(..2));
        let whole = match self.rng.usize(..7) {
            0 => self.value(format!("OpLoad %State %s{from}")),
            1 => self.value(format!("OpFunctionCall %State %step %s{from}")),
            2 => self.value("OpFunctionCall %State %step %twin".into()),
            3 => {
                let whole = self.value(format!("OpLoad %State %s{from}"));
                let twin = self.value(format!("OpCopyLogical %Twin {whole}"));
                return self.line(format!("OpStore %twin {twin}"));
            }
            _ => {
                let source = if self.rng.bool() { self.member(from) } else { self.slot() };
                let (value, target) = (self.value(format!("OpLoad %uint {source}")), self.member(to));
                return self.stir(&target, &value);
            }
        };
        self.line(format!("OpStore %s{to} {whole}"));
    }

    fn pointer_statement(&mut self) {
        let (to, from) = (self.rng.usize(..2), self.rng.usize(..2));
        let pointer = match self.rng.usize(..4) {
            0 => self.slot(),
            1 => {
                let word = self.word();
                let index = self.value(format!("OpBitwiseAnd %uint {word} %c15"));
                self.value(format!("OpAccessChain %to_word %buffer %c0 {index}"))
            }
            _ => self.value(format!("OpLoad %to_word %p{from}")),
        };
        self.stir(&pointer, "%c7");
        self.line(format!("OpStore %p{to} {pointer}"));
    }

    fn publish(&mut self) {
        for index in 0..if self.kind == Kind::Structs { 12 } else { 0 } {
            let (member, slot) = (self.member(index % 2), self.slot());
            let value = self.value(format!("OpLoad %uint {member}"));
            self.stir(&slot, &value);
        }
    }
}
