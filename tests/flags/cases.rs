//! Runs the files beside this one. Each is a fragment of a shader, with comments that say what flags make of it.
//!
//! `; flags: ...` starts a case. It is followed by the directives of `testkit/src/files.rs`, which apply to the whole
//! module as assembly, or by `; error: text`. A fragment leaves out what `complete` adds.

use kernmill::{Module, Optimizer};
use kernmill_formats::spirv::disassemble;
use kernmill_testkit::{assemble, file_inputs, hold_to};

const TYPES: &str = "
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%int = OpTypeInt 32 1
%float = OpTypeFloat 32
%vec2 = OpTypeVector %float 2
%vec4 = OpTypeVector %float 4
%signature = OpTypeFunction %void
%u0 = OpConstant %uint 0
%u1 = OpConstant %uint 1
%u2 = OpConstant %uint 2
%u3 = OpConstant %uint 3
%f1 = OpConstant %float 1
%origin = OpConstantNull %vec2";

/// Puts the lines in order, and adds `TYPES`, a name for each id and, unless they are given, the memory model and a
/// fragment entry point. What follows `main:` is the body of that.
pub fn complete(fragment: &str) -> Vec<u8> {
    let (declarations, body) = fragment.split_once("main:").unwrap_or((fragment, ""));
    let mut text = format!("OpCapability Shader\n{TYPES}\n{declarations}\n");
    text += &format!("%main = OpFunction %void None %signature\n%start = OpLabel\n{body}\nOpReturn\nOpFunctionEnd\n");
    let defined = |line: &str| Some(line.trim().split_once(" = ")?.0.strip_prefix('%')?.to_owned());
    let ids: Vec<String> = text.lines().filter_map(defined).collect();
    if !text.contains("\nOpMemoryModel") {
        text += "OpMemoryModel Logical GLSL450\n";
    }
    if !text.contains("\nOpEntryPoint") {
        text += "OpEntryPoint Fragment %main \"main\"\n";
    }
    if text.contains("\nOpEntryPoint Fragment") {
        text += "OpExecutionMode %main OriginUpperLeft\n";
    }
    text.extend(ids.iter().map(|id| format!("OpName %{id} \"{id}\"\n")));
    let order = [
        "OpCapability",
        "OpExtension",
        "Import ",
        "OpMemoryModel",
        "OpEntryPoint",
        "OpExecutionMode",
        "OpString",
        "Name %",
        "Decorat",
    ];
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_by_key(|line| order.iter().position(|part| line.contains(part)).unwrap_or(order.len()));
    assemble(&lines.join("\n"))
}

pub fn apply(binary: &[u8], flags: &str) -> Result<Vec<u8>, kernmill::Error> {
    let (mut module, mut optimizer) = (Module::parse(binary)?, Optimizer::empty());
    for flag in flags.split_whitespace() {
        optimizer.add_flag(flag)?;
    }
    optimizer.verify_each(true).run(&mut module)?;
    module.to_bytes()
}

/// Without names, which would let a directive match what it does not mean.
pub fn assembly(binary: &[u8]) -> String {
    let text = disassemble(binary).unwrap();
    text.lines().filter(|line| !line.starts_with("OpName")).flat_map(|line| [line, "\n"]).collect()
}

fn run_all(check_output: impl Fn(&[u8]) -> Result<(), String>) {
    let mut faults = Vec::new();
    for path in file_inputs("tests/flags") {
        let source = std::fs::read_to_string(&path).unwrap();
        let input = complete(&source);
        let cases: Vec<&str> = source.split("; flags: ").skip(1).collect();
        assert!(!cases.is_empty(), "{} has no case", path.display());
        for case in cases {
            let (flags, rest) = case.split_once('\n').unwrap();
            let directives = || rest.lines().filter_map(|line| line.strip_prefix("; "));
            let outcome = match (apply(&input, flags), directives().find_map(|line| line.strip_prefix("error: "))) {
                (Ok(output), None) => {
                    let (before, after) = (assembly(&apply(&input, "").unwrap()), assembly(&output));
                    let verdict = hold_to(directives(), &before, &after).and_then(|()| check_output(&output));
                    verdict.map_err(|fault| format!("{fault}, in:\n{after}"))
                }
                (Err(error), Some(wanted)) if error.to_string().contains(wanted) => Ok(()),
                (Err(error), _) => Err(error.to_string()),
                (Ok(_), Some(_)) => Err("it was not refused".into()),
            };
            faults.extend(outcome.err().map(|fault| format!("{} with {flags}: {fault}", path.display())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn each_flag_does_its_work() {
    run_all(|output| apply(output, "").map(drop).map_err(|error| error.to_string()));
}

#[test]
#[ignore = "needs spirv-val"]
fn the_validator_accepts_what_each_flag_leaves() {
    let file = tempfile::NamedTempFile::new().unwrap();
    run_all(|output| {
        std::fs::write(&file, output).unwrap();
        let verdict = std::process::Command::new("spirv-val").arg(file.path()).output().unwrap();
        if verdict.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&verdict.stderr).into()) }
    });
}
