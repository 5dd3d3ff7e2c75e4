//! What the code of one piece takes from outside, and what it does with each variable.

use super::order::{Object, Order, Spot};
use crate::edit::promote::candidates;
use bitflags::bitflags;
use kernmill_engine::{Attributes, Effects, Flags, Function, IdSet, Inst, Intrinsic, Op, TypeTraits, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// An address that is more steps from its object is not followed.
const MOST_STEPS: usize = 8;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Usage: u8 {
        const READ = 1;
        const WRITTEN = 1 << 1;
        /// Through an address with constant indices.
        const IN_PARTS = 1 << 2;
        /// As bytes, which only `sroa` can turn into values.
        const AS_BYTES = 1 << 3;
        /// In a way that keeps it in memory.
        const IN_MEMORY = 1 << 4;
        /// Some other pointer may lead to it.
        const ESCAPES = 1 << 5;
    }
}

#[derive(Default)]
pub(super) struct Survey {
    /// The values of other pieces that it uses, in the order of their first use.
    pub inputs: Vec<Inst>,
    /// By rising id.
    pub objects: Vec<(Object, Usage)>,
    /// Whether it holds an instruction that means something else in a function of its own.
    pub needs_whole: bool,
    /// Whether it begins an alias scope. A loop around it must see that.
    pub declares_scopes: bool,
    /// Whether control may arrive in ways that the graph does not show.
    pub has_hidden_edges: bool,
}

struct Surveyor<'a> {
    function: &'a Function,
    order: &'a Order,
    /// Sorted.
    ranges: &'a [Range<usize>],
    seen: FxHashSet<Inst>,
    usages: FxHashMap<Object, Usage>,
    survey: Survey,
}

impl Survey {
    pub fn of(function: &Function, order: &Order, ranges: &[Range<usize>]) -> Self {
        let (seen, usages, survey) = Default::default();
        let mut surveyor = Surveyor { function, order, ranges, seen, usages, survey };
        for range in ranges {
            for &inst in &order.insts[range.clone()] {
                surveyor.visit(inst, range);
            }
        }
        let mut objects: Vec<_> = surveyor.usages.into_iter().collect();
        objects.sort_unstable_by_key(|&(object, _)| object);
        Self { objects, ..surveyor.survey }
    }
}

/// Whether the chain's indices are constant, but for that of a vector's lane.
fn names_one_leaf(function: &Function, chain: Inst) -> bool {
    let pool = &function.pool;
    function.address_steps(chain).all(|step| {
        let is_part = |ty| pool.as_u64(step.index).zip(pool.part_count(ty)).is_some_and(|(index, count)| index < count);
        step.within.is_some_and(|ty| !pool.is_aggregate(ty) || is_part(ty))
    })
}

/// Whether the function has a variable that neither a call nor a computed index plainly keeps in memory.
pub(crate) fn may_split_variables(function: &Function) -> bool {
    let mut free: IdSet<Inst> = candidates(function).into_iter().collect();
    for inst in function.insts_where(|op| matches!(op, Op::AccessChain | Op::Offset | Op::Call | Op::Invoke)) {
        let operands = function.settled_operands(inst);
        let pinned = match function.op(inst) {
            Op::Call | Op::Invoke => operands,
            _ if operands[1..].iter().all(|index| index.is_const()) => continue,
            _ => &operands[..1],
        };
        pinned.iter().filter_map(|value| value.as_inst()).for_each(|variable| _ = free.remove(variable));
    }
    free.count() > 0
}

impl Surveyor<'_> {
    #[inline]
    fn visit(&mut self, inst: Inst, range: &Range<usize>) {
        let function = self.function;
        match function.op(inst) {
            Op::Debug(_) => return,
            Op::Alloca => self.survey.needs_whole = true,
            Op::Intrinsic(Intrinsic::ScopeDeclaration) => self.survey.declares_scopes = true,
            Op::FuncletPad => self.survey.has_hidden_edges = true,
            Op::Call | Op::Invoke => {
                self.survey.has_hidden_edges |= function.effects(inst).contains(Effects::RETURNS_TWICE)
            }
            _ => {}
        }
        for (index, operand) in function.settled_operands(inst).iter().enumerate() {
            let Some(used) = operand.as_inst() else { continue };
            match self.order.spot(used) {
                Spot::Object(object) => self.note(object, self.usage(inst, index, 0)),
                Spot::Position(position) => {
                    let is_own = range.contains(&position) || self.owns(position);
                    if !is_own && self.seen.insert(used) {
                        self.survey.inputs.push(used);
                    }
                    if let Some((object, steps)) = self.object_behind(used) {
                        self.note(object, if is_own { self.usage(inst, index, steps) } else { Usage::ESCAPES });
                    }
                }
            }
        }
    }

    fn owns(&self, position: usize) -> bool {
        let later = self.ranges.partition_point(|range| range.end <= position);
        self.ranges.get(later).is_some_and(|range| range.start <= position)
    }

    #[inline]
    fn note(&mut self, object: Object, usage: Usage) {
        *self.usages.entry(object).or_default() |= usage;
    }

    /// The object that an address is computed from, and in how many steps.
    #[inline]
    fn object_behind(&self, mut address: Inst) -> Option<(Object, usize)> {
        for steps in 1..=MOST_STEPS {
            if !matches!(self.function.op(address), Op::AccessChain | Op::Offset) {
                return None;
            }
            address = self.function.settled_operands(address)[0].as_inst()?;
            if let Spot::Object(object) = self.order.spot(address) {
                return Some((object, steps));
            }
        }
        None
    }

    /// What the instruction does with that operand, an address that is so many steps from its object.
    #[inline]
    fn usage(&self, inst: Inst, index: usize, steps: usize) -> Usage {
        use Intrinsic::*;
        let function = self.function;
        let operands = function.settled_operands(inst);
        let is_plain = !function.flags(inst).intersects(Flags::NOT_SIMPLE);
        let access = |usage: Usage, value: Value| match function.definition(operands[0]) {
            _ if !is_plain => Usage::IN_MEMORY,
            Some((variable, Op::Alloca)) if function.allocated_type(variable) != function.type_of(value) => {
                Usage::AS_BYTES
            }
            _ => usage,
        };
        match (function.op(inst), index) {
            (Op::Load, _) => access(Usage::READ, inst.into()),
            (Op::Store, 0) => access(Usage::WRITTEN, operands[1]),
            (Op::AccessChain | Op::Offset, 0) if steps == MOST_STEPS => Usage::ESCAPES,
            (Op::AccessChain, 0) if names_one_leaf(function, inst) => Usage::IN_PARTS,
            (Op::Offset, 0) if operands[1..].iter().all(|index| index.is_const()) => Usage::AS_BYTES,
            (Op::AccessChain | Op::Offset, 0) => Usage::IN_MEMORY,
            (Op::Intrinsic(LifetimeStart | LifetimeEnd), _) if steps == 0 => Usage::WRITTEN,
            (Op::Intrinsic(MemCopy | MemMove | MemSet | CopyMemory), _) => Usage::AS_BYTES,
            (Op::Call | Op::Invoke | Op::Opaque, _) if self.is_lent(inst, index) => Usage::IN_MEMORY,
            _ => Usage::ESCAPES,
        }
    }

    /// Whether the instruction keeps no copy of that pointer.
    fn is_lent(&self, inst: Inst, index: usize) -> bool {
        let (function, pool) = (self.function, &self.function.pool);
        let is_logical = |ty| pool.type_traits(ty).contains(TypeTraits::LOGICAL_POINTER);
        let facts = function.payload_data(inst).arguments.get(index);
        facts.is_some_and(|facts| facts.attributes.contains(Attributes::NO_CAPTURE))
            || (is_logical(function.type_of(function.operand(inst, index))) && !is_logical(function.ty(inst)))
    }
}
