//! Numbering ids: densely, or by their contents, so that similar modules have similar words and compress well together.

use crate::spirv::MAX_BOUND;
use crate::spirv::flat::{Flat, Instruction};
use crate::spirv::grammar::{Code, is_id};

/// In the order of their definitions.
pub(super) fn compact(flat: &mut Flat) {
    let (mut numbers, mut bound) = (vec![0; flat.bound as usize], 1);
    for result in flat.insts.iter().filter_map(Instruction::result) {
        numbers[result as usize] = bound;
        bound += 1;
    }
    flat.rename(&numbers);
    flat.bound = bound;
}

/// A declaration is numbered by what it declares, and a result in a body by its instruction and the two before it.
/// Names and lines play no part, so that stripping them changes no id.
pub(super) fn canonicalize(flat: &mut Flat) {
    let mut decorations = vec![0u64; flat.bound as usize];
    // Zero for an id in a body, so that a change does not spread along uses.
    let mut declared = vec![0u64; flat.bound as usize];
    let mut numbers = vec![0; flat.bound as usize];
    let mut free = FreeIds::new(flat.bound);
    let (mut function, mut recent) = (None, [0; 2]);
    for inst in flat.insts.iter().filter(|inst| !inst.is(Code::Line) && !inst.is(Code::NoLine)) {
        let words =
            inst.typed_operands().map(|(word, kind)| if is_id(kind) { declared[word as usize] } else { word.into() });
        let mut hash = words.fold(inst.number.into(), mix);
        if inst.is_decoration() {
            let sum = &mut decorations[inst.operands[0] as usize];
            *sum = sum.wrapping_add(hash);
        }
        if let Some(function) = function {
            let own = hash;
            hash = [function, recent[0], recent[1]].into_iter().fold(own, mix);
            recent = [recent[1], own];
        } else if let Some(id) = inst.result() {
            hash = mix(hash, decorations[id as usize]);
            declared[id as usize] = hash;
        }
        if let Some(id) = inst.result() {
            numbers[id as usize] = free.take(hash);
        }
        match inst.code() {
            Some(Code::Function) => (function, recent) = (Some(hash), [0; 2]),
            Some(Code::FunctionEnd) => function = None,
            _ => {}
        }
    }
    flat.rename(&numbers);
    flat.bound = numbers.iter().max().map_or(1, |greatest| greatest + 1);
}

/// The ids are part of the output, so this must not vary with the machine or a library's version.
fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}

/// Open addressing. A taken slot points on toward a free one, so that many equal hashes cost no long walks.
struct FreeIds(Vec<u32>);

impl FreeIds {
    /// All modules of ordinary size share one range, or their ids could not agree.
    fn new(bound: u32) -> Self {
        Self((0..(bound * 2).next_power_of_two().clamp(1 << 15, MAX_BOUND - 1)).collect())
    }

    fn take(&mut self, hash: u64) -> u32 {
        let next = &mut self.0;
        let mut slot = (hash % next.len() as u64) as usize;
        while next[slot] as usize != slot {
            next[slot] = next[next[slot] as usize];
            slot = next[slot] as usize;
        }
        next[slot] = ((slot + 1) % next.len()) as u32;
        slot as u32 + 1
    }
}
