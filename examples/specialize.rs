//! Makes variants of an ubershader with a specializer, and compares that with cloning, freezing and optimizing it.
//!
//! ```sh
//! kernmill scene ubershader --size 100000 -o uber.spv
//! cargo run --release --example specialize uber.spv
//! ```

use kernmill::{Error, Module, Optimizer, SpecConstant, SpecValue, Specializer, Threading};
use std::time::{Duration, Instant};

const VARIANTS: u64 = 15;

/// Turns about half of the switches off. Constants that are not 0 or 1 keep their defaults.
fn values(constants: &[SpecConstant], variant: u64) -> Vec<(u32, SpecValue)> {
    let mut random = fastrand::Rng::with_seed(variant);
    let choose = |constant: &SpecConstant| match constant.default_bits() {
        0 | 1 if constant.to_string().contains("bool") => (constant.id(), random.bool().into()),
        _ => (constant.id(), constant.default_value()),
    };
    constants.iter().map(choose).collect()
}

/// Times making and writing one variant. Also returns its instructions.
fn timed(make: impl FnOnce() -> Result<Module, Error>) -> Result<(Duration, usize), Error> {
    let started = Instant::now();
    let variant = make()?;
    std::hint::black_box(variant.to_words()?);
    Ok((started.elapsed(), variant.instruction_count()))
}

/// Prints the median time and the mean size, and returns them.
fn report(method: &str, mut runs: Vec<(Duration, usize)>, input_size: usize) -> (Duration, usize) {
    runs.sort();
    let (time, size) = (runs[runs.len() / 2].0, runs.iter().map(|run| run.1).sum::<usize>() / runs.len());
    let each = time.as_nanos() / input_size.max(1) as u128;
    println!("{method:24} {time:>10.2?} a variant, {each} ns for each instruction of the input, {size} instructions");
    (time, size)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: specialize SHADER.spv")?;
    let mut shader = Module::parse_with(std::fs::read(path)?, Threading::Caller)?;
    let (size, constants, mut optimizer) = (shader.instruction_count(), shader.spec_constants(), Optimizer::new());

    // Both ways do once what does not depend on the constants.
    let specializer = Specializer::new(shader.clone(), &mut optimizer)?;
    optimizer.run(&mut shader)?;

    let (mut fast, mut slow) = (Vec::new(), Vec::new());
    for variant in 0..VARIANTS {
        let values = values(&constants, variant);
        fast.push(timed(|| specializer.variant(values.clone()))?);
        slow.push(timed(|| {
            let mut variant = shader.clone();
            variant.specialize(values)?;
            optimizer.run(&mut variant)?;
            Ok(variant)
        })?);
    }
    let (fast, slow) = (report("specializer", fast, size), report("clone, freeze and -O", slow, size));
    let (speed, growth) = (slow.0.div_duration_f64(fast.0), fast.1 as f64 / slow.1 as f64);
    println!("{speed:.1} times as fast, with {growth:.3} times the instructions");

    // One specializer serves any number of threads, and each gets the same words.
    let make = || specializer.variant(values(&constants, 0))?.to_words();
    let (ours, theirs) = std::thread::scope(|scope| {
        let other = scope.spawn(make);
        (make(), other.join().expect("the thread does not panic"))
    });
    assert!(ours? == theirs?);
    Ok(())
}
