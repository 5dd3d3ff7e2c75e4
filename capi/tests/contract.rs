//! Runs C programs against the libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Cargo builds the libraries beside this test, because the package has an `rlib` too.
fn built_libraries() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

fn compile(source: &str, flags: &[&str], library: &Path) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(Path::new(source).file_stem().unwrap());
    let mut command = Command::new("cc");
    command.args(["-Wall", "-Werror", "-Iinclude", source]).args(flags).arg(library).args(["-lm", "-o"]).arg(&program);
    run(&mut command);
    program
}

#[test]
#[ignore = "needs GCC and glibc"]
fn c_programs_work_with_both_libraries_and_leak_nothing() {
    let folder = built_libraries();
    for flags in [&[][..], &["-fsanitize=leak"]] {
        run(&mut Command::new(compile("tests/contract.c", flags, &folder.join("libkernmill_c.a"))));
    }
    let host = compile("../examples/host.c", &[], &folder.join("libkernmill_c.so"));
    let output = host.with_extension("ll");
    run(Command::new(&host).arg("../scenes/samples/scale.ll").arg(&output).arg("-O"));
    assert!(std::fs::read_to_string(output).unwrap().contains("phi"));
}
