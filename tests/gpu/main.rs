//! The analyses that know a GPU, and the passes `sink` and `local-tables`.

mod liveness;
mod programs;
mod resources;
mod uniformity;

use kernmill_scenes::interpreter::{self, Call, Val};
use kernmill_testkit::{grows_linearly, on_small_stack, optimize, parse, preserves_behaviour, run_files, text};

#[test]
fn sink_files() {
    run_files("tests/files/sink");
}

#[test]
fn local_tables_files() {
    run_files("tests/files/local-tables");
}

#[test]
fn sink_preserves_behaviour() {
    preserves_behaviour("inline,sroa,sink,local-tables", 0..60);
    let mut sunk = 0;
    for seed in 0..400 {
        let original = programs::lane_program(seed);
        let mut module = original.clone();
        sunk += optimize(&mut module, "newgvn,sink").get("sunk");
        let call = Call { fuel: 1000, ..Call::new("f", vec![Val::int(32, seed as i64), Val::int(32, 3)]) };
        let before = interpreter::run(&original, &call);
        assert!(!before.is_finished() || interpreter::run(&module, &call).refines(&before), "seed {seed}");
    }
    assert!(sunk > 20, "{sunk}");
}

#[test]
fn sink_grows_linearly() {
    on_small_stack(|| grows_linearly("sroa,sink", &["ubershader", "diamonds", "switch-variables"]));
}

#[test]
fn a_table_gives_what_its_stores_did() {
    let mut tables = 0;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut body = String::from("%table = alloca [4 x i16], align 16\n");
        for step in 0..rng.usize(2..7) {
            let (index, ty) = (rng.usize(..3), if rng.u8(..12) == 0 { "i32" } else { "i16" });
            let value = if rng.u8(..8) == 0 { rng.usize(..9) } else { 10 * index + 1 };
            body += &format!(
                "%p{step} = getelementptr [4 x i16], ptr %table, i32 0, i32 {index}\nstore {ty} {value}, ptr %p{step}, align 2\n"
            );
        }
        let original = parse(&format!(
            "define i16 @f(i32 %i) {{\n{body}%at = getelementptr i16, ptr %table, i32 %i\n%x = load i16, ptr %at\nret i16 %x\n}}"
        ));
        let mut module = original.clone();
        tables += optimize(&mut module, "local-tables").get("tables");
        for call in (0..4).map(|index| Call::new("f", vec![Val::int(32, index)])) {
            assert!(
                interpreter::run(&module, &call).refines(&interpreter::run(&original, &call)),
                "{}",
                text(&original)
            );
        }
    }
    assert!(tables > 50 && tables < 300, "{tables}");
}
