#![no_main]

use kernmill_fuzz::{is_spirv, mutate, round_trip};
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus { if is_spirv(bytes) { round_trip(bytes) } else { Corpus::Reject } });
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(buffer, size, max_size, seed) });
