//! Which values of some blocks are used elsewhere. It compares use counts, so it never looks outside those blocks.

use kernmill_engine::{Block, Function, Inst, Scratch, Value};

#[derive(Default)]
pub struct Escapes {
    uses_inside: Scratch<Inst, u32>,
}

impl Escapes {
    /// The instructions of the blocks that have a use besides those in the blocks and those in `excused`.
    pub fn find(&mut self, function: &Function, blocks: &[Block], excused: &[Value]) -> Vec<Inst> {
        let inside = &mut self.uses_inside;
        inside.clear();
        for &block in blocks {
            for inst in function.insts(block) {
                function.operands(inst).filter_map(Value::as_inst).for_each(|used| *inside.entry(used, 0) += 1);
            }
        }
        excused.iter().filter_map(|value| value.as_inst()).for_each(|used| *inside.entry(used, 0) += 1);
        let mut escaping = Vec::new();
        for &block in blocks {
            escaping.extend(
                function.insts(block).filter(|&inst| function.use_count(inst) > inside.get(inst).unwrap_or(0) as usize),
            );
        }
        escaping
    }
}
