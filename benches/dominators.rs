//! Reverse post-order and dominators of one function of a million blocks, on one thread and in pieces on all.

mod support;

use kernmill_engine::{Module, Tuning};
use kernmill_scenes::{Dialect, MAX_SCENE_INSTRUCTIONS, scene};
use kernmill_systems::analysis::{Dominators, Flow};
use support::best_of;

const BLOCKS: usize = 1_000_000;

fn with_enough_blocks(name: &str) -> Module {
    let build =
        |size| scene(name).and_then(|scene| scene.build(size, 1, Dialect::Llvm).ok()).expect("the scene can be built");
    let sample = build(100_000);
    build((BLOCKS * sample.inst_count() / sample.functions[0].block_count()).min(MAX_SCENE_INSTRUCTIONS))
}

fn main() {
    rayon::ThreadPoolBuilder::new().use_current_thread().build_global().expect("the pool starts");
    let (sequential, parallel) = (Tuning { parallel: false, ..Tuning::default() }, Tuning::default());
    println!(
        "| Scene | Blocks | Sequential | In pieces | Gain | Gain with the tree indexed |\n|---|---|---|---|---|---|"
    );
    for name in ["chain", "diamonds", "loops", "uber"] {
        let module = with_enough_blocks(name);
        let function = &module.functions[0];
        let [whole, pieces] = [sequential, parallel].map(|tuning| best_of(9, || Flow::of(function, tuning)));
        let [indexed, indexed_pieces] =
            [sequential, parallel].map(|tuning| best_of(9, || Dominators::new(function, tuning)));
        let (gain, indexed_gain) = (whole.div_duration_f64(pieces), indexed.div_duration_f64(indexed_pieces));
        println!(
            "| `{name}` | {} | {whole:.1?} | {pieces:.1?} | {gain:.2}x | {indexed_gain:.2}x |",
            function.block_count()
        );
    }
}
