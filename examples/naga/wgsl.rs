//! Compiles WGSL with naga, optimizes the SPIR-V, and checks the result by reading it back.
//!
//! `cargo run -p kernmill-naga-example --example wgsl`

use naga::valid::{Capabilities, ValidationFlags, Validator};

const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> values: array<u32>;

fn scramble(x: u32) -> u32 {
    var mixed = x * 747796405u;
    mixed ^= mixed >> 13u;
    return mixed;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var pair = vec2(values[id.x], 0u);
    pair.y = scramble(pair.x) + scramble(pair.x);
    values[id.x] = pair.y;
}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let source = naga::front::wgsl::parse_str(SHADER)?;
    let words = naga::back::spv::write_vec(&source, &validator.validate(&source)?, &Default::default(), None)?;

    let optimized = kernmill::optimize_spirv(&words)?;

    let read_back = naga::front::spv::Frontend::new(optimized.iter().copied(), &Default::default()).parse()?;
    validator.validate(&read_back)?;
    assert_eq!(read_back.entry_points[0].workgroup_size, [64, 1, 1]);
    assert!(optimized.len() < words.len());
    println!("{} words became {}, and naga reads them back", words.len(), optimized.len());
    Ok(())
}
