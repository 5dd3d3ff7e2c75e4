//! Gives a written scene the debug information that a front end would: a scope for each function, a line for each
//! instruction, and a source variable for each local.

use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};
use std::fmt::Write;

/// Takes a scene as the writer of either format spells it.
pub fn with_debug_info(scene: &[u8]) -> Vec<u8> {
    if kernmill_formats::spirv::has_magic_number(scene) {
        describe_spirv(scene)
    } else {
        describe_llvm(str::from_utf8(scene).expect("a scene is ASCII")).into()
    }
}

fn describe_llvm(scene: &str) -> String {
    // A scene's own nodes are a few loop hints, numbered below this.
    const FIRST_NODE: usize = 8;
    let (mut text, mut nodes) = (String::new(), Vec::new());
    let mut add = |node: String| {
        nodes.push(node);
        FIRST_NODE + nodes.len() - 1
    };
    let file = add("!DIFile(filename: \"scene.c\", directory: \"\")".into());
    let unit = add(format!("distinct !DICompileUnit(language: DW_LANG_C, file: !{file}, emissionKind: FullDebug)"));
    let version = add("!{i32 2, !\"Debug Info Version\", i32 3}".into());
    let signature = add("!DISubroutineType(types: !{})".into());
    let mut scope = 0;
    for (number, line) in (1..).zip(scene.lines()) {
        if let Some(header) = line.strip_suffix(" {").filter(|_| line.starts_with("define")) {
            scope =
                add(format!("distinct !DISubprogram(type: !{signature}, unit: !{unit}, spFlags: DISPFlagDefinition)"));
            _ = writeln!(text, "{header} !dbg !{scope} {{");
        } else if line.starts_with("  ") && !line.starts_with("    ") && !line.ends_with('[') {
            let location = add(format!("!DILocation(line: {number}, scope: !{scope})"));
            _ = writeln!(text, "{line}, !dbg !{location}");
            if let Some((address, _)) = line.split_once(" = alloca ") {
                let variable = add(format!("!DILocalVariable(name: \"v{number}\", scope: !{scope})"));
                _ = writeln!(
                    text,
                    "    #dbg_declare(ptr {}, !{variable}, !DIExpression(), !{location})",
                    address.trim()
                );
            }
        } else {
            _ = writeln!(text, "{line}");
        }
    }
    _ = writeln!(text, "!llvm.dbg.cu = !{{!{unit}}}\n!llvm.module.flags = !{{!{version}}}");
    for (id, node) in (FIRST_NODE..).zip(nodes) {
        _ = writeln!(text, "!{id} = {node}");
    }
    text
}

fn emit(out: &mut Vec<u32>, op: Op, operands: &[u32]) {
    out.push((operands.len() as u32 + 1) << 16 | op as u32);
    out.extend(operands);
}

fn string_words(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Makes instructions of `NonSemantic.Shader.DebugInfo.100`.
struct Describer {
    next_id: u32,
    set: u32,
    void: u32,
    word: u32,
    /// What goes after the scene's own declarations.
    declarations: Vec<u32>,
    bodies: Vec<u32>,
}

impl Describer {
    fn fresh(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    fn constant(&mut self, value: u32) -> u32 {
        let id = self.fresh();
        emit(&mut self.declarations, Op::Constant, &[self.word, id, value]);
        id
    }

    fn declare(&mut self, code: Debug, operands: &[u32]) -> u32 {
        let id = self.fresh();
        emit(&mut self.declarations, Op::ExtInst, &[&[self.void, id, self.set, code as u32], operands].concat());
        id
    }

    fn mark(&mut self, code: Debug, operands: &[u32]) {
        let id = self.fresh();
        emit(&mut self.bodies, Op::ExtInst, &[&[self.void, id, self.set, code as u32], operands].concat());
    }
}

fn describe_spirv(scene: &[u8]) -> Vec<u8> {
    let words: Vec<u32> = scene.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut rest = &words[5..];
    let insts: Vec<&[u32]> = std::iter::from_fn(|| rest.split_off(..(*rest.first()? >> 16) as usize)).collect();
    let op_of = |inst: &[u32]| Op::from_u32(inst[0] & 0xffff).expect("a known opcode");
    let first = |op: Op| insts.iter().position(|inst| op_of(inst) == op).expect("every scene has one");
    let word = insts.iter().find(|inst| op_of(inst) == Op::TypeInt && inst[2..] == [32, 0]).expect("a word type")[1];
    let (set, name, void) = (words[3], words[3] + 1, insts[first(Op::TypeVoid)][1]);
    let mut describer = Describer { next_id: name + 1, set, void, word, declarations: Vec::new(), bodies: Vec::new() };
    describe_bodies(&mut describer, name, insts[first(Op::Function)..].iter().map(|&inst| (op_of(inst), inst)));

    let mut out = words[..5].to_vec();
    out[3] = describer.next_id;
    out.extend(insts[..first(Op::MemoryModel)].concat());
    emit(&mut out, Op::Extension, &string_words("SPV_KHR_non_semantic_info"));
    emit(&mut out, Op::ExtInstImport, &[vec![set], string_words("NonSemantic.Shader.DebugInfo.100")].concat());
    out.extend(insts[first(Op::MemoryModel)..first(Op::Name)].concat());
    emit(&mut out, Op::String, &[vec![name], string_words("scene")].concat());
    out.extend(insts[first(Op::Name)..first(Op::Function)].concat());
    out.extend(describer.declarations.into_iter().chain(describer.bodies));
    out.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn describe_bodies<'a>(describer: &mut Describer, name: u32, insts: impl Iterator<Item = (Op, &'a [u32])>) {
    let [zero, one, bits, unsigned] = [0, 1, 32, 6].map(|value| describer.constant(value));
    let source = describer.declare(Debug::DebugSource, &[name]);
    let unit = describer.declare(Debug::DebugCompilationUnit, &[one, one, source, one]);
    let ty = describer.declare(Debug::DebugTypeBasic, &[name, bits, unsigned, zero]);
    let signature = describer.declare(Debug::DebugTypeFunction, &[zero, describer.void]);
    let expression = describer.declare(Debug::DebugExpression, &[]);
    let (mut scope, mut has_scope, mut follows_merge) = (unit, false, false);
    let mut variables = Vec::new();
    for (number, (op, inst)) in (2..).zip(insts) {
        match op {
            Op::Function => {
                scope = describer
                    .declare(Debug::DebugFunction, &[name, signature, source, one, one, unit, name, zero, one]);
            }
            Op::Label => has_scope = false,
            Op::Variable => variables.push(inst[2]),
            // No marker may stand among the phis, or between a merge instruction and its branch.
            Op::FunctionParameter | Op::FunctionEnd | Op::Phi => {}
            _ if follows_merge => {}
            _ => {
                if !std::mem::replace(&mut has_scope, true) {
                    describer.mark(Debug::DebugScope, &[scope]);
                }
                let line = describer.constant(number);
                describer.mark(Debug::DebugLine, &[source, line, line, zero, zero]);
                for address in variables.drain(..) {
                    let variable =
                        describer.declare(Debug::DebugLocalVariable, &[name, ty, source, line, zero, scope, zero]);
                    describer.mark(Debug::DebugDeclare, &[variable, address, expression]);
                }
            }
        }
        follows_merge = matches!(op, Op::SelectionMerge | Op::LoopMerge);
        describer.bodies.extend(inst);
    }
}
