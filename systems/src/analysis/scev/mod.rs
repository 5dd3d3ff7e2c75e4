//! ScalarEvolution.

use super::Analysis;
use kernmill_engine::Function;

pub struct ScalarEvolution;

impl Analysis for ScalarEvolution {
    const NAME: &str = "ScalarEvolution";
    const READS_INSTS: bool = true;

    fn is_accurate(&self, _function: &Function) -> bool {
        unimplemented!()
    }
}
