//! Large functions in tiles.

use kernmill_engine::{Counters, Module, Tuning};
use kernmill_scenes::{Dialect, SCENES, random_program};
use kernmill_systems::Pipeline;
use kernmill_testkit::{
    TINY_PIECES, check_program, grows_linearly, optimize, optimize_tuned, parse, preserves_behaviour, read, run_files,
    text, with_debug_info, write,
};

/// The passes of `-O`, with tiles of that size.
fn tiled(size: usize) -> String {
    let passes = Pipeline::optimize().to_string();
    assert!(passes.contains("tile<size=16384>"));
    passes.replace("tile<size=16384>", &format!("tile<size={size}>"))
}

fn optimized(module: &Module, passes: &str) -> (Module, Counters) {
    let mut module = module.clone();
    let counters = optimize(&mut module, passes);
    (module, counters)
}

#[test]
fn files() {
    run_files("tests/files/tile");
}

#[test]
fn random_programs_do_the_same_in_tiny_tiles() {
    for (size, seeds) in [(3, 0..40), (10, 40..80), (40, 80..120)] {
        preserves_behaviour(&tiled(size), seeds);
    }
}

#[test]
fn each_pass_may_follow_alone() {
    for (pass, seed) in ["adce", "dse", "licm", "newgvn", "simplifycfg", "loop-unroll"].into_iter().zip(0..) {
        preserves_behaviour(&format!("tile<size=6>,{pass}"), 200 + 8 * seed..208 + 8 * seed);
    }
}

#[test]
fn most_random_programs_are_cut() {
    for dialect in Dialect::ALL {
        let is_cut = |&seed: &u64| optimized(&random_program(seed, dialect), &tiled(10)).1.get("tiles") > 1;
        assert!((0..20).filter(is_cut).count() >= 10, "{dialect:?}");
    }
}

#[test]
fn scenes_do_the_same() {
    for (scene, dialect) in SCENES.iter().flat_map(|scene| Dialect::ALL.map(|dialect| (scene, dialect))) {
        check_program(scene.name, scene.build(600, 3, dialect).unwrap(), &tiled(40), Tuning::default());
    }
}

#[test]
fn the_shapes_of_megakernels_are_cut_and_hardly_grow() {
    for name in ["straight", "diamonds", "loops", "uber"] {
        for dialect in Dialect::ALL {
            let module = kernmill_scenes::scene(name).unwrap().build(40_000, 1, dialect).unwrap();
            let ((whole, _), (cut, counters)) = (optimized(&module, &tiled(1 << 30)), optimized(&module, &tiled(8192)));
            assert!(counters.get("tiles") >= 4, "{name} in {dialect:?}");
            assert_eq!(counters.get("steps-on-the-whole"), 0, "{name} in {dialect:?}");
            assert!(cut.inst_count() * 100 <= whole.inst_count() * 106, "{name} in {dialect:?}");
        }
    }
}

#[test]
fn work_grows_linearly() {
    grows_linearly(&tiled(500), &["straight", "diamonds", "loops", "nest", "uber"]);
}

#[test]
fn threads_change_no_byte() {
    for (seed, dialect) in (0..12).flat_map(|seed| Dialect::ALL.map(|dialect| (seed, dialect))) {
        let [alone, together] = [Tuning { parallel: false, ..TINY_PIECES }, TINY_PIECES].map(|tuning| {
            let mut module = random_program(seed, dialect);
            optimize_tuned(&mut module, &tiled(8), tuning);
            write(&module)
        });
        assert!(alone == together, "seed {seed} in {dialect:?}");
    }
}

#[test]
fn a_constant_reaches_the_far_end() {
    let step = |n| format!("  %a{n} = load i32, ptr %x\n  %b{n} = add i32 %a{n}, 1\n  store i32 %b{n}, ptr %x\n");
    let steps: String = (0..300).map(step).collect();
    let source = format!(
        "define i32 @f() {{\n  %x = alloca i32\n  store i32 0, ptr %x\n{steps}  %r = load i32, ptr %x\n  ret i32 %r\n}}"
    );
    // With few tiles it travels from seam to seam, and with many the joined function takes it on.
    for size in [200, 6] {
        let (module, counters) = optimized(&parse(&source), &tiled(size));
        assert!(counters.get("tiles") > 3);
        assert_eq!(counters.get("steps-on-the-whole") > 0, size == 6);
        assert!(module.inst_count() == 1 && text(&module).contains("ret i32 300"), "{}", text(&module));
    }
}

#[test]
fn debug_records_change_no_cut() {
    for (name, dialect) in ["diamonds", "loops", "uber"].into_iter().flat_map(|name| Dialect::ALL.map(|it| (name, it)))
    {
        let bytes = write(&kernmill_scenes::scene(name).unwrap().build(1500, 1, dialect).unwrap());
        let [(plain, counters), (described, others)] =
            [bytes.clone(), with_debug_info(&bytes)].map(|bytes| optimized(&read(bytes), &tiled(100)));
        assert!(counters.get("tiles") > 1, "{name} in {dialect:?}");
        assert_eq!((counters.get("tiles"), plain.inst_count()), (others.get("tiles"), described.inst_count()));
        assert!(read(write(&described)).functions.iter().any(|function| function.has_debug_records()));
    }
}

#[test]
fn a_second_cut_takes_over_the_constants_of_the_first() {
    let stores = |n| format!("  %v{n} = add i32 {n}, 100000\n  store volatile i32 %v{n}, ptr %out\n");
    let source = format!(
        "define i32 @f(i32 %x, ptr %out) {{\nentry:\n  %a = alloca [2 x i32]\n  br label %fill\nfill:\n\
         %i = phi i64 [0, %entry], [%j, %fill]\n  %q = getelementptr i32, ptr %a, i64 %i\n  store i32 %x, ptr %q\n\
         %j = add i64 %i, 1\n  %c = icmp ult i64 %j, 2\n  br i1 %c, label %fill, label %rest, !llvm.loop !0\nrest:\n\
         {}  %r = load i32, ptr %a\n  ret i32 %r\n}}\n!0 = distinct !{{!0, !1}}\n!1 = !{{!\"llvm.loop.unroll.full\"}}\n",
        (0..200).map(stores).collect::<String>()
    );
    let (module, counters) = optimized(&parse(&source), &tiled(20));
    assert!(counters.get("tiles") > 25 && counters.get("steps-on-the-whole") == 0);
    let text = text(&module);
    assert!(text.contains("store volatile i32 100199") && text.contains("ret i32 %x") && !text.contains("alloca"));
}
