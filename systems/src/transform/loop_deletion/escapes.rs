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
        self.uses_inside.clear();
        let uses = insts.clone().flat_map(|inst| function.operands(inst)).chain(excused.iter().copied());
        uses.filter_map(Value::as_inst).for_each(|used| {
            self.uses_inside.insert(used, self.uses_inside.get(used).unwrap_or(0) + 1);
        });
        insts.filter(|&inst| function.use_count(inst) > self.uses_inside.get(inst).unwrap_or(0) as usize).collect()
    }
}
