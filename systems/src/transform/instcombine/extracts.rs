//! Extracts read their part where it was made.

use super::Combiner;
use super::demand::works_by_lane;
use crate::simplify::Part;
use kernmill_engine::{BinaryOp, Inst, InstData, Intrinsic, Op, Payload, Place, Type, Value};
use smallvec::SmallVec;

/// How many definitions a part is followed through, a whole chain of inserts counting as few.
const STEPS: usize = 64;

/// After passing this many inserts in a row, the index of chains is asked.
const SHORT_CHAIN: usize = 8;

impl Combiner<'_> {
    /// A constant index in bounds makes an `InsertElement` an `Insert`, which cannot trap.
    pub(super) fn fix_index(&mut self, inst: Inst) -> Option<()> {
        let [vector, element, index] = self.lens().operands_of(inst.into(), Op::InsertElement)?;
        let lane =
            self.lens().lane_index(vector, index).filter(|_| self.function.pool.target().constructs_composites)?;
        let index = self.index(lane);
        self.rewrite(inst, Op::Insert, &[vector, element, index])
    }

    pub(super) fn shorten_extract(&mut self, inst: Inst) -> Option<()> {
        let mut part = Part::whole(inst.into());
        self.lens().step_back(&mut part)?;
        let part = self.farthest(part);
        if let Some(value) = part.value(&mut self.function.pool) {
            let can_exist = !value.is_const() || self.function.pool.type_traits(self.function.ty(inst)).is_empty();
            return can_exist.then(|| self.replace(inst, value))?;
        }
        // Without `Construct`, lanes of vectors and members of aggregates have an instruction each.
        let op = if self.function.pool.target().constructs_composites { Op::Extract } else { self.function.op(inst) };
        if op == self.function.op(inst) && part.of == self.function.operand(inst, 0) {
            return self.scalarize(inst, &part);
        }
        let operands = self.extract_operands(&part);
        self.rewrite(inst, op, &operands)
    }

    /// The earliest place of a part, short of an aggregate whose member is extracted for others anyway.
    fn farthest(&mut self, mut part: Part) -> Part {
        let (mut best, mut inserts, mut is_shared) = (part.clone(), 0, false);
        for _ in 0..STEPS {
            let Some((inst, op)) = self.function.definition(part.of).filter(|_| !part.path.is_empty()) else { break };
            self.meter.count(1);
            inserts = if op == Op::Insert { inserts + 1 } else { 0 };
            if inserts > SHORT_CHAIN
                && let Some(writer) = self.chains.last_writer(self.function, &part, &mut self.meter)
                && writer != part.of
            {
                part.of = writer;
            } else if self.lens().step_back(&mut part) != Some(true) {
                break;
            }
            let is_separate = !self.function.pool.target().constructs_composites;
            is_shared |= op == Op::Extract && (is_separate || self.function.use_count(inst) > 1);
            if !is_shared || part.path.is_empty() || (!is_separate && part.path.len() <= best.path.len()) {
                best = part.clone();
            }
        }
        best
    }

    /// One lane of an operation on vectors becomes that operation on scalars, if all but one of them exist already.
    fn scalarize(&mut self, inst: Inst, part: &Part) -> Option<()> {
        let (whole, op) = self.sole_definition(part.of)?;
        let is_here = self.function.block_of(whole) == self.function.block_of(inst);
        if !is_here || !works_by_lane(self.function, whole) || !self.function.pool.target().constructs_composites {
            return None;
        }
        let op = match op {
            Op::Intrinsic(Intrinsic::VectorTimesScalar) => Op::Binary(BinaryOp::FMul),
            Op::Phi | Op::Copy => return None,
            op => op,
        };
        let mut lanes = SmallVec::<[Result<Value, Part>; 3]>::new();
        for operand in self.function.operand_list(whole) {
            let is_vector = self.function.pool.part_count(self.function.type_of(operand)).is_some();
            let lane = if is_vector { self.farthest(Part::new(operand, part.path[0])) } else { Part::whole(operand) };
            lanes.push(lane.value(&mut self.function.pool).ok_or(lane));
        }
        let is_computed = |value| self.function.pool.type_traits(self.function.type_of(value)).is_empty();
        if lanes.iter().filter(|lane| lane.is_err()).count() > 1 || !self.function.operands(whole).all(is_computed) {
            return None;
        }
        let mut operands = SmallVec::<[Value; 3]>::new();
        for (index, lane) in lanes.into_iter().enumerate() {
            let ty = self.function.pool.scalar_of(self.function.type_of(self.function.operand(whole, index)));
            operands.push(lane.unwrap_or_else(|part| self.add_extract(inst, ty, &part)));
        }
        let data = self.function.data(whole);
        let payload = if op == data.op { data.payload } else { Payload::NONE };
        let scalar = InstData { op, payload, ty: self.function.ty(inst), ..data };
        let scalar = self.function.insert(Place::Before(inst), scalar, &operands);
        self.function.replace_and_prune(inst, scalar.into());
        self.rewritten += 1;
        Some(())
    }

    pub(super) fn add_extract(&mut self, user: Inst, ty: Type, part: &Part) -> Value {
        let operands = self.extract_operands(part);
        self.add_before(user, Op::Extract, ty, &operands)
    }

    fn extract_operands(&mut self, part: &Part) -> SmallVec<[Value; 4]> {
        std::iter::once(part.of).chain(part.path.iter().rev().map(|&index| self.index(index))).collect()
    }
}
