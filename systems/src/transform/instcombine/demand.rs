//! The parts of each composite that anything reads.
//!
//! Demand starts at the instructions with effects, those that may trap among them, and flows backward, through phis
//! too. One backward sweep sees all users of a value before the value, but for the phis that it reaches round a loop.
//! After that an instruction is visited again only when its demand grows, which it can do once per part.

use super::{Combiner, builds_composite};
use crate::facts::Lens;
use crate::simplify::Pick;
use kernmill_engine::{Block, CastOp, Column, Flags, Function, Inst, Intrinsic, Meter, Op, TypeKind, Value, Worklist};
use smallvec::SmallVec;

/// A bit per part of the outermost level. A scalar, and a composite with more parts than bits, has all or none.
pub(super) type Parts = u16;

pub(super) struct Demand {
    parts: Column<Inst, Parts>,
    is_swept: Column<Inst, bool>,
    /// The instructions whose demand grew after the sweep had passed them.
    worklist: Worklist<Inst>,
}

/// The number of parts of a value, if each has a bit.
pub(super) fn tracked_parts(function: &Function, value: Value) -> Option<u32> {
    function
        .pool
        .part_count(function.type_of(value))
        .filter(|&count| count <= Parts::BITS.into())
        .map(|count| count as u32)
}

/// Whether each part of the result depends only on that part of each composite operand.
pub(super) fn works_by_lane(function: &Function, inst: Inst) -> bool {
    use Intrinsic::*;
    let is_vector = || matches!(function.pool.type_kind(function.ty(inst)), TypeKind::Vector { .. });
    let count = |value| function.pool.part_count(function.type_of(value));
    match function.op(inst) {
        Op::Phi | Op::Copy => true,
        // A promise that is broken in any lane is undefined behaviour there.
        _ if !function.pool.target().has_poison && function.flags(inst).intersects(Flags::PROMISES) => false,
        Op::Cast(CastOp::Bitcast) => is_vector() && count(inst.into()) == count(function.operand(inst, 0)),
        Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) | Op::Select => is_vector(),
        Op::Intrinsic(SMin | SMax | UMin | UMax | SClamp | UClamp | SSign | VectorTimesScalar) => is_vector(),
        Op::Intrinsic(FAbs | FSign | Floor | Ceil | FTrunc | RoundEven | FMin | FMax | FClamp) => is_vector(),
        _ => false,
    }
}

/// The bit of the part that an insert or extract names first, and whether it names all of that part.
fn named_part(function: &Function, inst: Inst) -> Option<(Parts, bool)> {
    let at = if matches!(function.op(inst), Op::Insert | Op::InsertElement) { 2 } else { 1 };
    let count = tracked_parts(function, function.operand(inst, 0))?;
    let index = function.pool.as_u64(function.operand(inst, at)).filter(|&index| index < count.into())?;
    Some((1 << index, function.operand_count(inst) == at + 1))
}

/// Each operand of a `Construct` with the first bit and the number of the parts that it gives.
fn pieces(function: &Function, construct: Inst) -> impl Iterator<Item = (Value, u32, u32)> {
    let is_aggregate = function.pool.is_aggregate(function.ty(construct));
    function.operands(construct).scan(0, move |next, piece| {
        let count = if is_aggregate { 1 } else { tracked_parts(function, piece).unwrap_or(1) };
        Some((piece, std::mem::replace(next, *next + count), count))
    })
}

fn slice(parts: Parts, first: u32, count: u32) -> Parts {
    parts.unbounded_shr(first) & !Parts::MAX.unbounded_shl(count)
}

fn all_if(is_read: bool) -> Parts {
    if is_read { Parts::MAX } else { 0 }
}

impl Demand {
    /// Also gives the instructions that build composites, from the last. The blocks are in reverse post-order.
    pub fn with_builders(function: &Function, order: &[Block], meter: &mut Meter) -> (Self, Vec<Inst>) {
        let mut demand = Self {
            parts: Column::filled(function.inst_bound(), 0),
            is_swept: Column::filled(function.inst_bound(), false),
            worklist: Worklist::default(),
        };
        let mut builders = Vec::new();
        for &block in order.iter().rev() {
            for inst in function.insts_backward(block) {
                let op = function.op(inst);
                if builds_composite(op) {
                    builders.push(inst);
                }
                if demand.parts[inst] != Parts::MAX && (op.is_terminator() || !function.effects(inst).is_empty()) {
                    demand.parts[inst] = Parts::MAX;
                }
                demand.is_swept[inst] = true;
                if demand.parts[inst] != 0 {
                    demand.visit(function, inst, meter);
                }
            }
        }
        while let Some(inst) = demand.worklist.pop() {
            demand.visit(function, inst, meter);
        }
        (demand, builders)
    }

    #[inline]
    fn visit(&mut self, function: &Function, inst: Inst, meter: &mut Meter) {
        meter.count(function.operand_count(inst));
        let op = function.op(inst);
        let may_need_less =
            self.parts[inst] != Parts::MAX || builds_composite(op) || matches!(op, Op::Extract | Op::ExtractElement);
        if !may_need_less || self.pass_on(function, inst).is_none() {
            for operand in function.operands(inst) {
                self.add(operand, Parts::MAX);
            }
        }
    }

    /// All, for an instruction that was added since.
    pub fn of(&self, inst: Inst) -> Parts {
        self.parts.get(inst).copied().unwrap_or(Parts::MAX)
    }

    #[inline]
    fn add(&mut self, value: Value, parts: Parts) {
        if let Some(inst) = value.as_inst().filter(|&inst| parts & !self.parts[inst] != 0) {
            self.parts[inst] |= parts;
            if self.is_swept[inst] {
                self.worklist.push(inst);
            }
        }
    }

    /// `None` if the instruction needs all of its operands.
    fn pass_on(&mut self, function: &Function, inst: Inst) -> Option<()> {
        let (parts, operand) = (self.parts[inst], |index| function.operand(inst, index));
        match function.op(inst) {
            Op::Extract | Op::ExtractElement => self.add(operand(0), named_part(function, inst)?.0),
            Op::Insert | Op::InsertElement => {
                let (part, is_whole) = named_part(function, inst)?;
                self.add(operand(0), if is_whole { parts & !part } else { parts });
                self.add(operand(1), all_if(parts & part != 0));
            }
            Op::Shuffle => {
                let operands = [operand(0), operand(1), operand(2)];
                tracked_parts(function, operands[0]).and(tracked_parts(function, operands[1]))?;
                for lane in (0..tracked_parts(function, inst.into())?).filter(|lane| parts >> lane & 1 != 0) {
                    if let Pick::Lane(source, lane) = Lens::plain(function).pick(operands, lane.into())? {
                        self.add(source, 1 << lane);
                    }
                }
            }
            Op::Construct => {
                tracked_parts(function, inst.into())?;
                for (piece, first, count) in pieces(function, inst) {
                    let read = slice(parts, first, count);
                    self.add(piece, if count == 1 { all_if(read != 0) } else { read });
                }
            }
            _ if parts != Parts::MAX && works_by_lane(function, inst) => {
                for operand in function.operands(inst) {
                    self.add(operand, tracked_parts(function, operand).map_or(Parts::MAX, |_| parts));
                }
            }
            _ => return None,
        }
        Some(())
    }
}

impl Combiner<'_> {
    /// Lets the instruction do without the operands that give only parts outside `read`.
    pub(super) fn drop_unread_parts(&mut self, inst: Inst, read: Parts) -> Option<()> {
        let function = &mut *self.function;
        match function.op(inst) {
            Op::Insert | Op::InsertElement if read & named_part(function, inst)?.0 == 0 => {
                let whole = function.operand(inst, 0);
                self.replace(inst, whole)
            }
            Op::Construct if function.pool.type_traits(function.ty(inst)).is_empty() => {
                let count = tracked_parts(function, inst.into())?;
                if slice(!read, 0, count) == 0 {
                    return None;
                }
                let mut operands = SmallVec::<[Value; 4]>::new();
                for (piece, first, count) in pieces(function, inst).collect::<SmallVec<[_; 4]>>() {
                    let is_kept = piece.is_const() || slice(read, first, count) != 0;
                    operands.push(if is_kept { piece } else { function.pool.undef(function.type_of(piece)).into() });
                }
                self.rewrite(inst, Op::Construct, &operands)
            }
            _ => None,
        }
    }
}
