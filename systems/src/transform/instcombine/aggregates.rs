//! Chains of inserts into a struct, array or matrix, each insert used only by the next.

use super::Combiner;
use crate::simplify::Part;
use kernmill_engine::{IdSet, Inst, Op, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The most operands of a `Construct` that is made, well within what an instruction can hold.
const MOST_PARTS: u64 = 4096;

impl Combiner<'_> {
    /// Drops the inserts that later ones overwrite, and makes one `Construct` of the rest if they give every part.
    /// Adds those that it has seen to `walked`.
    pub(super) fn collapse_inserts(&mut self, last: Inst, walked: &mut IdSet<Inst>) -> Option<()> {
        let is_chain = self.function.op(last) == Op::Insert
            && matches!(self.sole_definition(self.function.operand(last, 0)), Some((_, Op::Insert | Op::Construct)));
        if !is_chain {
            return None;
        }
        let (mut written, mut kept) = (FxHashSet::<SmallVec<[Value; 2]>>::default(), Vec::new());
        let mut next = Some(last);
        while let Some(insert) = next {
            let earlier = self.function.operand(insert, 0);
            next = self.sole_definition(earlier).filter(|&(_, op)| op == Op::Insert).map(|(earlier, _)| earlier);
            let path: SmallVec<[Value; 2]> = self.function.operands(insert).skip(2).collect();
            let is_overwritten = written.contains(&path[..1]) || !written.insert(path);
            if !is_overwritten || self.replace(insert, earlier).is_none() {
                walked.insert(insert);
                kept.push(insert);
            }
            self.meter.count(1);
        }
        self.construct_from(&kept)
    }

    /// The inserts are given from the last to the first.
    fn construct_from(&mut self, inserts: &[Inst]) -> Option<()> {
        let (&last, &first) = inserts.first().zip(inserts.last())?;
        let (ty, function) = (self.function.ty(last), &mut *self.function);
        let base = function.operand(first, 0);
        // A few inserts are not worth a long list of the parts that they leave alone.
        let count = function.pool.part_count(ty).filter(|&count| count <= MOST_PARTS.min(8 * inserts.len() as u64))?;
        let is_flat = inserts.iter().all(|&insert| function.operand_count(insert) == 3);
        if !is_flat || !function.pool.target().constructs_composites || !function.pool.type_traits(ty).is_empty() {
            return None;
        }
        let mut parts: Vec<Option<Value>> = match function.definition(base) {
            Some((construct, Op::Construct)) => function.operands(construct).map(Some).collect(),
            _ => (0..count).map(|index| Part::new(base, index).value(&mut function.pool)).collect(),
        };
        for &insert in inserts.iter().rev() {
            parts[function.pool.as_u64(function.operand(insert, 2))? as usize] = Some(function.operand(insert, 1));
        }
        let parts: Vec<Value> = parts.into_iter().collect::<Option<_>>()?;
        self.rewrite(last, Op::Construct, &parts)
    }
}
