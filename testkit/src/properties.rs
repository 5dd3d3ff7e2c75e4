//! Properties that every pipeline has.

use crate::{TINY_BUDGETS, text, try_optimize};
use kernmill_engine::{Counters, Module, Tuning};
use kernmill_scenes::{Call, Dialect, interpreter, random_cfg_program, random_program};
use kernmill_systems::Settings;
use std::ops::Range;

/// Random programs of both formats do the same after the passes. Every fourth seed runs with tiny budgets.
pub fn preserves_behaviour(passes: &str, seeds: Range<u64>) {
    for seed in seeds {
        let tuning = if seed % 4 == 3 { TINY_BUDGETS } else { Tuning::default() };
        let programs = [
            ("LLVM program", random_program(seed, Dialect::Llvm)),
            ("SPIR-V program", random_program(seed, Dialect::Spirv)),
            ("CFG program", random_cfg_program(seed)),
        ];
        for (kind, module) in programs {
            check_program(&format!("{kind} {seed}"), module, passes, tuning);
        }
    }
}

/// The module's kernel does the same after the passes, on a few buffers. Returns the optimized module.
pub fn check_program(name: &str, original: Module, passes: &str, tuning: Tuning) -> Module {
    let mut module = original.clone();
    if let Err(fault) = try_optimize(&mut module, passes, Settings { tuning, verifies_each: true }) {
        panic!("{name}: {fault}");
    }
    for call in (0..2).map(Call::kernel) {
        let before = interpreter::run(&original, &call);
        assert!(before.is_finished(), "{name} does not run even unoptimized: {:?}", before.result);
        if let Some(difference) = interpreter::run(&module, &call).difference(&before) {
            let listing = if original.inst_count() < 300 {
                format!("\n{}\nbecame\n{}", text(&original), text(&module))
            } else {
                String::new()
            };
            panic!("{name} after {passes} with {tuning:?}: {difference}{listing}");
        }
    }
    module
}

/// On each scene and in both formats, four times the instructions take at most six times the work.
pub fn grows_linearly(passes: &str, scenes: &[&str]) {
    const SIZE: usize = 8000;
    for (name, dialect) in scenes.iter().flat_map(|name| [(name, Dialect::Llvm), (name, Dialect::Spirv)]) {
        let scene = kernmill_scenes::scene(name).unwrap_or_else(|| panic!("there is no scene {name}"));
        let work_at = |size| {
            let mut module = scene.build(size, 1, dialect).ok()?;
            let counters =
                try_optimize(&mut module, passes, Settings::default()).unwrap_or_else(|e| panic!("{name}: {e}"));
            Some(counters.get(Counters::WORK))
        };
        let (Some(small), Some(large)) = (work_at(SIZE), work_at(SIZE * 4)) else {
            assert_eq!(dialect, Dialect::Spirv, "{name} cannot be built");
            continue;
        };
        assert!(large > 0, "{passes} reports no work on {name}");
        assert!(large <= small * 6 + 1000, "{passes} on {name} ({dialect:?}): {small} steps became {large}");
    }
}
