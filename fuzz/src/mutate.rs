//! Changes to whole instructions and operands. Changes to single bytes seldom leave a module that reaches the passes.

use crate::is_spirv;
use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;

const SPIRV_HEADER_BYTES: usize = 20;

/// As libFuzzer wants it: changes the first `size` bytes in place, and returns the new size.
pub fn mutate(buffer: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (mut rng, bytes) = (Rng::with_seed(seed.into()), &buffer[..size]);
    if size <= SPIRV_HEADER_BYTES || rng.usize(..4) == 0 {
        return fuzzer_mutate(buffer, size, max_size);
    }
    let mut instructions = if is_spirv(bytes) { split_spirv(bytes) } else { split_llvm(bytes) };
    change(&mut instructions, &mut rng);
    let changed = instructions.concat().concat();
    let size = changed.len().min(max_size);
    buffer[..size].copy_from_slice(&changed[..size]);
    size
}

/// Words of SPIR-V or tokens of text; never none.
type Instruction<'a> = Vec<&'a [u8]>;

fn split_spirv(bytes: &[u8]) -> Vec<Instruction<'_>> {
    let (header, mut rest) = bytes.split_at(SPIRV_HEADER_BYTES);
    let mut instructions = vec![vec![header]];
    while let [_, _, low, high, ..] = *rest {
        let words = usize::from(u16::from_le_bytes([low, high])).max(1);
        let (instruction, later) = rest.split_at(rest.len().min(4 * words));
        instructions.push(instruction.chunks(4).collect());
        rest = later;
    }
    instructions
}

fn split_llvm(text: &[u8]) -> Vec<Instruction<'_>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!#._-".contains(byte);
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| line.chunk_by(|a, b| is_in_word(a) == is_in_word(b)).collect()).collect()
}

fn change(instructions: &mut Vec<Instruction>, rng: &mut Rng) {
    let at = rng.usize(..instructions.len());
    // What stands nearby is more likely to be in scope.
    let reach = if rng.bool() { 8 } else { instructions.len() };
    let near = at.saturating_sub(reach)..instructions.len().min(at + reach);
    let other = rng.usize(near.clone());
    match rng.usize(..8) {
        0 => _ = instructions.remove(at),
        1 => instructions.insert(other, instructions[at].clone()),
        2 => {
            let moved = instructions.remove(at);
            instructions.insert(other, moved);
        }
        _ => {
            let place = rng.usize(..instructions[at].len());
            let old = instructions[at][place];
            let alike = instructions[near].iter().flatten().filter(|&&new| new != old && kind(new) == kind(old));
            instructions[at][place] = rng.choice(alike.copied().collect::<Vec<_>>()).unwrap_or(old);
        }
    }
}

/// Tokens of one kind can often stand for each other.
fn kind(token: &[u8]) -> u8 {
    match *token {
        // In SPIR-V: an id or a small literal, and the first word of an instruction of that length.
        [_, _, words @ 0..32, 0] => words,
        [b'0'..=b'9' | b'-', ..] => b'0',
        [b'i', b'0'..=b'9', ..] => b'i',
        [b'a'..=b'z', ..] => b'a',
        [first, ..] => first,
        [] => 0,
    }
}
