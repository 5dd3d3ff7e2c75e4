//! Parses an ubershader once, and makes variants of it on several threads.
//!
//! ```sh
//! kernmill scene ubershader --size 100000 -o uber.spv
//! cargo run --release --example specialize uber.spv
//! ```

use kernmill::{Error, Module, Optimizer, SpecValue, Threading};
use std::time::Instant;

const THREADS: u64 = 2;
const VARIANTS_PER_THREAD: u64 = 16;

/// Turns each constant on or off by one bit of the key.
fn variant(shader: &Module, optimizer: &mut Optimizer, key: u64) -> Result<Vec<u32>, Error> {
    let switches = shader.spec_constants().into_iter().zip((0..64).cycle());
    let mut variant = shader.clone();
    variant.specialize(switches.map(|(constant, bit)| (constant.id(), SpecValue::from_bits(key >> bit & 1))))?;
    optimizer.run(&mut variant)?;
    variant.to_words()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: specialize SHADER.spv")?;
    // The threads here already fill the cores, so each does its own work.
    let mut shader = Module::parse_with(std::fs::read(path)?, Threading::Caller)?;
    let size = shader.instruction_count();
    // What does not depend on the constants is done once.
    Optimizer::new().run(&mut shader)?;

    let make_variants = |thread: u64| {
        let (mut optimizer, started) = (Optimizer::new(), Instant::now());
        let keys = (0..VARIANTS_PER_THREAD)
            .map(|n| (thread * VARIANTS_PER_THREAD + n + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let words: usize =
            keys.map(|key| variant(&shader, &mut optimizer, key).map(|words| words.len())).sum::<Result<_, _>>()?;
        let each = started.elapsed() / VARIANTS_PER_THREAD as u32;
        println!(
            "thread {thread}: {VARIANTS_PER_THREAD} variants of {} words on average, {each:.2?} each, {} ns per input instruction",
            words / VARIANTS_PER_THREAD as usize,
            each.as_nanos() / size.max(1) as u128,
        );
        Ok::<(), Error>(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || make_variants(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("the thread does not panic"))
    })?;
    Ok(())
}
