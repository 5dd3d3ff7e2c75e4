//! No order of passes loses `NonUniform`.

use super::{source, touched};
use kernmill_engine::{Function, Inst, Module, Op, Value};
use kernmill_testkit::{optimize, parse, read, text, write};

const PASSES: [&str; 15] = [
    "adce",
    "dse",
    "globaldce",
    "indvars",
    "inline",
    "instcombine",
    "instsimplify",
    "lcssa",
    "licm",
    "loop-simplify",
    "loop-unroll",
    "mem2reg",
    "newgvn",
    "simplifycfg",
    "sroa",
];

/// The variable that a pointer or handle comes from. A parameter counts as the array that it is given.
fn origin(function: &Function, mut value: Value) -> String {
    loop {
        match function.definition(value) {
            Some((_, Op::Param)) => return "textures".into(),
            Some((_, Op::Alloca)) => return "a local".into(),
            Some((inst, _)) => value = function.operand(inst, 0),
            None => return function.pool.global_name(function.pool.as_global(value).unwrap()).into(),
        }
    }
}

/// Each access in what is written: its variable, and whether the operand that it consumes is decorated.
fn accesses(module: &Module) -> Vec<(String, bool)> {
    let (module, mut found) = (read(write(module)), Vec::new());
    for function in &module.functions {
        let lines = kernmill_formats::list(&module, function).lines;
        let is_access = |&inst: &Inst| {
            ["OpLoad %uint", "OpLoad %Record", "OpStore", "OpImageSample", "OpAtomic"]
                .iter()
                .any(|start| lines[inst].text.contains(start))
        };
        for access in function.all_insts().filter(is_access) {
            let operand = function.operand(access, 0);
            let is_marked = operand.as_inst().is_some_and(|operand| lines[operand].text.contains("[NonUniform]"));
            found.push((origin(function, operand), is_marked));
        }
    }
    found
}

#[track_caller]
fn assert_marked(module: &Module, passes: &str) {
    let accesses = accesses(module);
    for array in ["buffers", "textures", "images"] {
        let marks: Vec<bool> = accesses.iter().filter(|(name, _)| name == array).map(|&(_, mark)| mark).collect();
        assert!(!marks.is_empty() && !marks.contains(&false), "{array} after {passes}:\n{}", text(module));
    }
}

#[test]
fn any_order_of_passes_keeps_the_mark_on_each_access() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        let passes: Vec<&str> = (0..random.usize(1..12)).map(|_| PASSES[random.usize(..PASSES.len())]).collect();
        let (mut module, passes) = (parse(&source("descriptors")), passes.join(","));
        optimize(&mut module, &passes);
        assert_marked(&touched(module), &passes);
    }
}

#[test]
fn a_pass_that_drops_every_note_loses_no_mark() {
    let mut module = parse(&source("descriptors"));
    for function in &mut module.functions {
        for inst in function.all_insts().collect::<Vec<_>>() {
            function.retain_notes(inst, |_| false);
        }
    }
    assert_marked(&touched(module), "dropping all notes");
}

#[test]
fn a_uniform_access_gets_no_mark() {
    let mut module = parse(&source("descriptors"));
    optimize(&mut module, "O");
    assert_marked(&module, "O");
    let steady: Vec<bool> =
        accesses(&module).iter().filter(|(name, _)| name == "steady").map(|found| found.1).collect();
    assert_eq!(steady, [false, false], "{}", text(&module));
}
