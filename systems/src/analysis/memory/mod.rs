//! MemorySsa.

use super::Analysis;
use kernmill_engine::Function;

pub struct MemorySsa;

impl Analysis for MemorySsa {
    const NAME: &str = "MemorySsa";
    const READS_INSTS: bool = true;

    fn is_accurate(&self, _function: &Function) -> bool {
        unimplemented!()
    }
}
