//! The whole of `-O`.

use kernmill_engine::Tuning;
use kernmill_scenes::{Dialect, SCENES, random_program};
use kernmill_systems::{Functions, Optimizer, Pass, Pipeline, Scope, Settings, Step, system};
use kernmill_testkit::{
    TINY_PIECES, check_program, file_inputs, grows_linearly, on_small_stack, optimize, optimize_tuned, parse,
    preserves_behaviour, read, write,
};
use std::process::Command;

const ONE_THREAD: Tuning = Tuning { parallel: false, tiny_pieces: false, tiny_budgets: false };

#[test]
fn random_programs_do_the_same() {
    preserves_behaviour("O", 1000..1100);
}

#[test]
fn scenes_do_the_same_after_a_trip_through_their_format() {
    for (scene, dialect) in SCENES.iter().flat_map(|scene| Dialect::ALL.map(|dialect| (scene, dialect))) {
        let module = read(write(&scene.build(400, 2, dialect).unwrap()));
        check_program(scene.name, module, "O", Tuning::default());
    }
}

#[test]
fn work_grows_linearly() {
    let names: Vec<&str> = SCENES.iter().map(|scene| scene.name).collect();
    grows_linearly("O", &names);
}

/// One frame for each block or value of such a chain would need several times the stack.
#[test]
fn deep_kernels_are_read_optimized_and_written_on_small_stacks() {
    for (name, dialect) in
        [("nest", Dialect::Llvm), ("diamonds", Dialect::Spirv), ("loops", Dialect::Llvm), ("straight", Dialect::Spirv)]
    {
        let bytes = write(&kernmill_scenes::scene(name).unwrap().build(300_000, 1, dialect).unwrap());
        on_small_stack(|| {
            let mut module = read(bytes);
            let before = module.inst_count();
            Optimizer::new(&Pipeline::optimize(), Settings::default()).run(&mut module).unwrap();
            assert!(read(write(&module)).inst_count() < before, "{name}");
        });
    }
}

#[test]
fn threads_change_no_byte() {
    for (seed, dialect) in (0..20).flat_map(|seed| Dialect::ALL.map(|dialect| (seed, dialect))) {
        let [alone, together] = [Tuning { tiny_pieces: true, ..ONE_THREAD }, TINY_PIECES].map(|tuning| {
            let mut module = random_program(seed, dialect);
            optimize_tuned(&mut module, "O", tuning);
            write(&module)
        });
        assert!(alone == together, "seed {seed} in {dialect:?}");
    }
}

/// Why LLVM's verifier or `spirv-val` refuses the module, if it does.
fn objection(bytes: &[u8]) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let is_spirv = kernmill_formats::spirv::has_magic_number(bytes);
    let (program, flags): (_, &[&str]) =
        if is_spirv { ("spirv-val", &[]) } else { ("opt", &["-passes=verify", "-disable-output"]) };
    let output = Command::new(program).args(flags).arg(file.path()).output().expect("the validator is installed");
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
#[ignore = "needs LLVM and SPIRV-Tools"]
fn other_validators_accept_generated_programs_before_and_after() {
    for dialect in Dialect::ALL {
        let scenes = SCENES.iter().map(|scene| (scene.name.into(), scene.build(1000, 1, dialect).unwrap()));
        for (name, mut module) in
            scenes.chain((0..60).map(|seed| (format!("seed {seed}"), random_program(seed, dialect))))
        {
            assert_eq!(objection(&write(&module)), None, "{name} in {dialect:?}");
            optimize(&mut module, "O");
            assert_eq!(objection(&write(&module)), None, "{name} in {dialect:?} after -O");
        }
    }
}

#[test]
#[ignore = "needs LLVM and SPIRV-Tools"]
fn valid_test_files_stay_valid_for_other_validators() {
    let mut checked = 0;
    for path in file_inputs("tests/files").into_iter().chain(file_inputs("scenes/samples")) {
        let source = std::fs::read_to_string(&path).unwrap();
        if !(source.contains("; passes:") || path.starts_with("scenes")) {
            continue;
        }
        let mut module = parse(&source);
        if objection(&write(&module)).is_none() {
            optimize(&mut module, "O");
            assert_eq!(objection(&write(&module)), None, "{}", path.display());
            checked += 1;
        }
    }
    assert!(checked > 50);
}

/// The error of a run in which one pass is faulty.
fn failure_of(pass: &'static Pass) -> String {
    let mut module = parse("define i8 @victim(i8 %x) {\n %y = add i8 %x, 1\n ret i8 %y\n}");
    Optimizer::new(&Pipeline(vec![Step::new(pass)]), Settings::default()).run(&mut module).unwrap_err().to_string()
}

const fn test_pass(system: fn() -> bevy_ecs::system::BoxedSystem) -> Pass {
    Pass { name: "faulty", summary: "", options: &[], scope: Scope::Function, system }
}

#[test]
fn a_broken_function_is_an_error_by_default() {
    fn remove_what_is_used(functions: Functions) {
        functions.for_each(|function, (), _| {
            let first = function.all_insts().next().unwrap();
            function.remove(first);
        });
    }
    static PASS: Pass = test_pass(|| system(remove_what_is_used));
    let message = failure_of(&PASS);
    for part in ["function `victim`", "an operand was removed", "fault in kernmill", "--verify-each"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_panic_names_the_pass_and_the_function() {
    static PASS: Pass = test_pass(|| system(|functions: Functions| functions.for_each(|_, (), _| panic!("oh no"))));
    let message = failure_of(&PASS);
    assert!(message.starts_with("internal error of `faulty` in function `victim`: oh no"), "{message}");
}

#[test]
fn a_system_that_does_nothing_shifts_no_other_step() {
    static PASS: Pass = test_pass(|| system(|_: Functions| {}));
    let steps = vec![Step::new(&PASS), "instsimplify".parse().unwrap()];
    let mut module = parse("define i8 @f(i8 %x) {\n %y = add i8 %x, 0\n ret i8 %y\n}");
    let stats = Optimizer::new(&Pipeline(steps), Settings::default()).run(&mut module).unwrap();
    let sizes: Vec<_> = stats.iter().map(|stats| (stats.name, stats.instructions)).collect();
    assert_eq!(sizes, [("faulty", 2), ("instsimplify", 1)]);
}
