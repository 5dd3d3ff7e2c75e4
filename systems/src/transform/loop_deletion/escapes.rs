//! Which values of some blocks are used elsewhere. It compares use counts, so it never looks outside those blocks.

use kernmill_engine::{Block, Function, Inst, Scratch, Value};

#[derive(Default)]
pub struct Escapes {
    uses_inside: Scratch<Inst, u32>,
}

impl Escapes {
    /// The instructions of the blocks that have a use besides those in the blocks and those in `excused`.
    pub fn find(&mut self, function: &Function, blocks: &[Block], excused: &[Value]) -> Vec<Inst> {
        let insts = blocks.iter().flat_map(|&block| function.insts(block));
        let inside = &mut self.uses_inside;
        inside.clear();
        let mut note_use = |value: Value| {
            if let Some(used) = value.as_inst() {
                inside.insert(used, inside.get(used).unwrap_or(0) + 1);
            }
        };
        insts.clone().for_each(|inst| function.operands(inst).for_each(&mut note_use));
        excused.iter().copied().for_each(note_use);
        let mut escaping = Vec::new();
        insts
            .filter(|&inst| function.use_count(inst) > inside.get(inst).unwrap_or(0) as usize)
            .for_each(|inst| escaping.push(inst));
        escaping
    }
}
