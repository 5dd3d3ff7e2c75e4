//! Every scene is valid, has the size asked for, and runs.

use super::programs::{assert_runs, assert_valid, listing};
use crate::{Dialect, MAX_SCENE_INSTRUCTIONS, SCENES, Scene, TooLarge, scene};
use kernmill_engine::{Function, Module};

fn each_scene(mut check: impl FnMut(&dyn Fn(usize, u64) -> Module, &str)) {
    for (scene, dialect) in SCENES.iter().flat_map(|scene| Dialect::ALL.map(|dialect| (scene, dialect))) {
        check(&|size, seed| scene.build(size, seed, dialect).unwrap(), &format!("{} in {dialect:?}", scene.name));
    }
}

#[test]
fn scenes_are_valid_and_run() {
    each_scene(|build, what| {
        for (size, seed) in [(0, 1), (150, 2), (1500, 3)] {
            let module = build(size, seed);
            assert_valid(&module, what);
            assert!(assert_runs(&module, seed, what), "{what} leaves the buffer as it was");
        }
    });
}

#[test]
fn scenes_have_the_size_asked_for_and_need_little_stack() {
    let check = || {
        each_scene(|build, what| {
            let count = build(20_000, 1).inst_count();
            assert!((18_000..22_000).contains(&count), "{what} has {count} instructions");
        });
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_seed_decides_a_scene() {
    each_scene(|build, what| {
        assert_eq!(listing(&build(400, 1)), listing(&build(400, 1)), "{what}");
        assert_ne!(listing(&build(400, 1)), listing(&build(400, 2)), "{what}");
    });
}

/// Constructs are laid out from their header to their merge block.
fn nesting(function: &Function) -> usize {
    let depths = function.blocks().scan(0, |depth, block| {
        *depth += usize::from(function.construct(block).is_some());
        *depth -= usize::from(function.merge_of(block).is_some());
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

#[test]
fn shaders_grow_to_the_limits_of_the_format_and_no_further() {
    let kernel = |name, size| scene(name).unwrap().build(size, 1, Dialect::Spirv).unwrap().functions.remove(0);
    for name in ["deep-ifs", "deep-loops", "deep-repeats", "equality-chain"] {
        assert!((900..=1023).contains(&nesting(&kernel(name, 30_000))), "{name}");
    }
    let function = kernel("wide-phis", 60_000);
    let widest = function.blocks().map(|block| function.successors(block).len()).max().unwrap();
    assert!((15_000..=16_383).contains(&widest));
}

#[test]
fn a_scene_past_a_limit_is_refused() {
    let build = |name, size, dialect| Scene::build(scene(name).unwrap(), size, 1, dialect).err();
    assert_eq!(build("straight", MAX_SCENE_INSTRUCTIONS + 1, Dialect::Llvm), Some(TooLarge::Instructions));
    assert_eq!(build("deep-expression", 4_200_000, Dialect::Spirv), Some(TooLarge::Ids));
}

#[test]
fn the_manual_lists_every_scene() {
    let manual = include_str!("../../../docs/scenes.md");
    for Scene { name, description, .. } in SCENES {
        assert!(manual.contains(&format!("| `{name}` | {description} |")), "{name}");
    }
}
