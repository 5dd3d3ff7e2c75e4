//! Composites: where a part comes from, and composites that only put another together again.

use super::constants::MOST_PARTS;
use crate::facts::{Lens, View};
use kernmill_engine::{Const, ConstKind, Function, InstData, Intrinsic, Op, Pool, Type, TypeKind, Value};
use smallvec::SmallVec;

/// How many definitions a part is followed through. The `instcombine` pass follows longer chains.
const STEPS: usize = 24;

/// The most parts of a composite that are each followed.
const FOLLOWED_PARTS: u64 = 16;

/// A part of a value.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub of: Value,
    /// The indices that lead to it, the outermost last. With none it is the value itself.
    pub path: SmallVec<[u64; 3]>,
}

/// What a lane of a shuffle holds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pick {
    Lane(Value, u64),
    Undefined,
}

/// Where a part was followed to.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Source {
    Part(Part),
    /// A lane that a shuffle leaves undefined.
    Undefined,
}

#[inline]
pub(super) fn is_about_parts(op: Op) -> bool {
    matches!(op, Op::Extract | Op::Insert | Op::ExtractElement | Op::InsertElement | Op::Shuffle | Op::Construct)
}

/// The derived one would push each index.
impl Clone for Part {
    #[inline]
    fn clone(&self) -> Self {
        match *self.path {
            [] => Self::whole(self.of),
            [index] => Self::new(self.of, index),
            _ => Self { of: self.of, path: SmallVec::from_slice(&self.path) },
        }
    }
}

impl Part {
    #[inline]
    pub fn new(of: Value, index: u64) -> Self {
        Self { of, path: SmallVec::from_buf_and_len([index, 0, 0], 1) }
    }

    /// From constant indices, the outermost first.
    #[inline]
    fn at(pool: &Pool, of: Value, indices: &[Value]) -> Option<Self> {
        let mut part = Self::whole(of);
        for &index in indices.iter().rev() {
            part.path.push(pool.as_u64(index)?);
        }
        Some(part)
    }

    #[inline]
    pub fn whole(of: Value) -> Self {
        Self { of, path: SmallVec::new() }
    }

    /// The part as a value, if it is one already or a constant.
    pub fn value(&self, pool: &mut Pool) -> Option<Value> {
        match self.of.as_const() {
            Some(constant) => {
                self.path.iter().try_rfold(constant, |whole, &index| pool.const_part(whole, index)).map(Value::from)
            }
            None => self.path.is_empty().then_some(self.of),
        }
    }
}

impl<V: View> Lens<'_, V> {
    /// A constant index of a part that is known to exist.
    pub(crate) fn lane_index(self, vector: Value, index: Value) -> Option<u64> {
        let count = self.pool().part_count(self.function.type_of(vector))?;
        self.pool().as_u64(index).filter(|&index| index < count)
    }

    pub(crate) fn pick(self, [first, second, mask]: [Value; 3], lane: u64) -> Option<Pick> {
        let pool = self.pool();
        let choice = match pool.kind_of(mask)? {
            ConstKind::Composite(choices) => *choices.get(lane as usize)?,
            ConstKind::Splat(choice) => *choice,
            ConstKind::Zero => Const::FALSE,
            _ => return Some(Pick::Undefined),
        };
        let count = pool.part_count(self.function.type_of(first))?;
        Some(match pool.as_u64(choice) {
            Some(lane) if lane < count => Pick::Lane(first, lane),
            Some(lane) => Pick::Lane(second, lane - count),
            None => Pick::Undefined,
        })
    }

    /// Moves the part one definition back. Tells whether it is defined, or `None` if it cannot be moved.
    pub(crate) fn step_back(self, part: &mut Part) -> Option<bool> {
        let (function, pool) = (self.function, self.pool());
        let (inst, op) = function.definition(part.of)?;
        let index_at = |at| pool.as_u64(function.operand(inst, at));
        let count = function.operand_count(inst);
        match (op, part.path.last().copied()) {
            (Op::Extract, _) if count + part.path.len() <= STEPS => {
                for index in (1..count).rev().filter_map(index_at) {
                    part.path.push(index);
                }
                part.of = self.operand(inst, 0);
            }
            (Op::ExtractElement, None) => {
                let vector = self.operand(inst, 0);
                *part = Part::new(vector, self.lane_index(vector, self.operand(inst, 1))?);
            }
            (Op::Insert, Some(_)) => {
                let is_elsewhere =
                    (2..count).zip(part.path.iter().rev()).any(|(at, &index)| index_at(at) != Some(index));
                if !is_elsewhere {
                    part.path.truncate(part.path.len().checked_sub(count - 2)?);
                }
                part.of = self.operand(inst, usize::from(!is_elsewhere));
            }
            (Op::InsertElement, Some(lane)) => {
                let is_here = self.lane_index(part.of, self.operand(inst, 2))? == lane;
                *part =
                    if is_here { Part::whole(self.operand(inst, 1)) } else { Part::new(self.operand(inst, 0), lane) };
            }
            (Op::Shuffle, Some(lane)) => match self.pick(self.operands_of(part.of, op)?, lane)? {
                Pick::Lane(vector, lane) => *part = Part::new(vector, lane),
                Pick::Undefined => return Some(false),
            },
            (Op::Construct, Some(index)) if pool.is_aggregate(function.ty(inst)) => {
                part.of = (index < count as u64).then(|| self.operand(inst, index as usize))?;
                part.path.pop();
            }
            (Op::Construct, Some(lane)) => {
                *part = self.lane_of((0..count.min(STEPS)).map(|at| self.operand(inst, at)), lane)?;
            }
            _ => return None,
        }
        Some(true)
    }

    /// A lane of a vector that is constructed from scalars and shorter vectors.
    #[inline]
    fn lane_of(self, pieces: impl Iterator<Item = Value>, mut lane: u64) -> Option<Part> {
        for piece in pieces {
            match self.pool().part_count(self.function.type_of(piece)) {
                None if lane == 0 => return Some(Part::whole(piece)),
                Some(count) if lane < count => return Some(Part::new(piece, lane)),
                count => lane -= count.unwrap_or(1),
            }
        }
        None
    }

    /// Follows a part until it is `done`, or as far as it goes.
    fn follow(self, mut part: Part, done: impl Fn(&Part) -> bool) -> Source {
        for _ in 0..STEPS {
            match if done(&part) { None } else { self.step_back(&mut part) } {
                Some(true) => {}
                Some(false) => return Source::Undefined,
                None => break,
            }
        }
        Source::Part(part)
    }

    /// Whether `part` holds what `wanted` does, or is undefined and may.
    fn may_be(self, part: Part, wanted: Part) -> bool {
        let yields = || self.has_poison() && self.is_never_poison(wanted.of);
        match self.follow(part, |_| false) {
            Source::Undefined => yields(),
            Source::Part(part) if self.is_poison(part.of) => true,
            Source::Part(part) if self.is_undef(part.of) => yields(),
            source => source == self.follow(wanted.clone(), |_| false),
        }
    }

    /// The existing composite that has all these parts. `hint` is the index of one that is likely to lead to it.
    fn reassembled(self, ty: Type, hint: u64, part_at: impl Fn(u64) -> Option<Part>) -> Option<Value> {
        let count = self.pool().part_count(ty).filter(|&count| count <= FOLLOWED_PARTS)?;
        let is_in_place = |part: &Part| *part.path == [hint] && self.function.type_of(part.of) == ty;
        let whole = match self.follow(part_at(hint)?, is_in_place) {
            Source::Part(part) if is_in_place(&part) => part.of,
            _ => return None,
        };
        let matches = |index| part_at(index).is_some_and(|part| self.may_be(part, Part::new(whole, index)));
        (0..count).filter(|&index| index != hint).all(matches).then_some(whole)
    }
}

pub(super) fn simplify(function: &mut Function, view: &impl View, data: InstData, operands: &[Value]) -> Option<Value> {
    let lens = Lens::new(function, view);
    let is_past_end = |vector, index| {
        let count = lens.pool().part_count(function.type_of(vector));
        lens.has_poison()
            && (lens.is_poison(index) || lens.pool().as_u64(index).zip(count).is_some_and(|(i, n)| i >= n))
    };
    match (data.op, operands) {
        (Op::ExtractElement, &[vector, index]) | (Op::InsertElement, &[vector, _, index])
            if is_past_end(vector, index) =>
        {
            Some(function.pool.poison(data.ty).into())
        }
        (Op::Extract, &[of, ref indices @ ..]) => extract(function, view, data.ty, Part::at(lens.pool(), of, indices)?),
        (Op::ExtractElement, &[vector, index]) => match lens.lane_index(vector, index) {
            Some(lane) => extract(function, view, data.ty, Part::new(vector, lane)),
            None => extract_any_lane(function, view, vector, index),
        },
        (Op::Insert, &[of, value, ref indices @ ..]) => {
            insert(function, view, Part::at(lens.pool(), of, indices)?, value)
        }
        (Op::InsertElement, &[vector, value, index]) => match lens.lane_index(vector, index) {
            Some(lane) => insert(function, view, Part::new(vector, lane), value),
            None => (lens.operands_of(value, Op::ExtractElement)? == [vector, index]).then_some(vector),
        },
        (Op::Shuffle, &[first, second, mask]) => shuffle(function, view, data.ty, [first, second, mask]),
        (Op::Construct, _) => construct(function, view, data.ty, operands),
        _ => None,
    }
}

fn extract(function: &mut Function, view: &impl View, ty: Type, part: Part) -> Option<Value> {
    let lens = Lens::new(function, view);
    match lens.follow(part, |part| part.path.is_empty()) {
        Source::Undefined => Some(function.pool.undef(ty).into()),
        Source::Part(part) if let Some(value) = unchanged_operand(lens, &part) => {
            Some(if *part.path == [0] { value } else { function.pool.zero(ty).into() })
        }
        Source::Part(part) => part.value(&mut function.pool),
    }
}

/// `x`, if the part is of an `x + 0`, `x - 0` or `x * 1` that reports overflow.
fn unchanged_operand(lens: Lens<'_, impl View>, part: &Part) -> Option<Value> {
    use Intrinsic::*;
    let op = lens.op(part.of).filter(|_| part.path.len() == 1)?;
    let neutral = match op {
        Op::Intrinsic(SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow) => 0,
        Op::Intrinsic(SMulOverflow | UMulOverflow) => 1,
        _ => return None,
    };
    lens.operands_of(part.of, op).filter(|&[_, y]| lens.signed(y) == Some(neutral)).map(|[x, _]| x)
}

fn extract_any_lane(function: &mut Function, view: &impl View, vector: Value, index: Value) -> Option<Value> {
    let lens = Lens::new(function, view);
    match lens.pool().kind_of(vector) {
        Some(ConstKind::Composite(_)) => None,
        Some(_) => Part::new(vector, 0).value(&mut function.pool),
        None => {
            lens.operands_of(vector, Op::InsertElement).filter(|&[_, _, at]| at == index).map(|[_, value, _]| value)
        }
    }
}

fn insert(function: &mut Function, view: &impl View, place: Part, value: Value) -> Option<Value> {
    if let (Some(whole), Some(value)) = (place.of.as_const(), value.as_const())
        && let Some(result) = insert_constant(&mut function.pool, whole, &place.path, value)
    {
        return Some(result.into());
    }
    let lens = Lens::new(function, view);
    let is_from_a_part = matches!(lens.op(value), Some(Op::Extract | Op::ExtractElement));
    if (is_from_a_part || lens.pool().is_undefined(value)) && lens.may_be(Part::whole(value), place.clone()) {
        return Some(place.of);
    }
    let [at] = *place.path else { return None };
    let part_at = |index| Some(if index == at { Part::whole(value) } else { Part::new(place.of, index) });
    is_from_a_part.then(|| lens.reassembled(function.type_of(place.of), at, part_at))?
}

/// The path has its outermost index last.
pub(super) fn insert_constant(pool: &mut Pool, whole: Const, path: &[u64], value: Const) -> Option<Const> {
    // Each level makes a constant.
    const DEEPEST: usize = 16;
    if path.len() > DEEPEST {
        return None;
    }
    let mut levels = SmallVec::<[Const; 4]>::new();
    path.iter().try_rfold(whole, |whole, &index| {
        levels.push(whole);
        pool.const_part(whole, index)
    })?;
    levels.into_iter().rev().zip(path).try_fold(value, |value, (whole, &at)| {
        let ty = pool.const_type(whole);
        let count = pool.part_count(ty).filter(|&count| count <= MOST_PARTS)?;
        let part = |index| if index == at { Some(value) } else { pool.const_part(whole, index) };
        let parts: SmallVec<[Const; 4]> = (0..count).map(part).collect::<Option<_>>()?;
        composite(pool, ty, &parts)
    })
}

/// A constant with these parts, if one can be written. Where there is no poison, neither is a constant partly undefined.
fn composite(pool: &mut Pool, ty: Type, parts: &[Const]) -> Option<Const> {
    let undefined = parts.iter().filter(|&&part| pool.is_undefined(part)).count();
    let is_writable = pool.target().has_poison || undefined == 0 || undefined == parts.len();
    (is_writable && pool.type_traits(ty).is_empty()).then(|| pool.composite(ty, parts))
}

fn shuffle(function: &mut Function, view: &impl View, ty: Type, operands: [Value; 3]) -> Option<Value> {
    let lens = Lens::new(function, view);
    let count = lens.pool().part_count(ty).filter(|&count| count <= MOST_PARTS)?;
    let part_at = |lane| match lens.pick(operands, lane)? {
        Pick::Lane(vector, lane) => Some(Part::new(vector, lane)),
        Pick::Undefined => None,
    };
    let is_constant = |lane| part_at(lane).is_none_or(|part| part.of.is_const());
    if !(0..count).all(is_constant) {
        return lens.reassembled(ty, 0, part_at);
    }
    let parts: SmallVec<[Option<Part>; 4]> = (0..count).map(part_at).collect();
    let pool = &mut function.pool;
    let undefined = pool.undef(pool.scalar_of(ty));
    let constant = |part: &Option<Part>| part.as_ref().map_or(Some(undefined), |part| part.value(pool)?.as_const());
    let lanes: SmallVec<[Const; 4]> = parts.iter().map(constant).collect::<Option<_>>()?;
    composite(pool, ty, &lanes).map(Value::from)
}

fn construct(function: &mut Function, view: &impl View, ty: Type, pieces: &[Value]) -> Option<Value> {
    let lens = Lens::new(function, view);
    let is_vector = matches!(lens.pool().type_kind(ty), TypeKind::Vector { .. });
    let part_at = |index: u64| match is_vector {
        true => lens.lane_of(pieces.iter().copied(), index),
        false => pieces.get(index as usize).map(|&piece| Part::whole(piece)),
    };
    if !pieces.iter().all(|piece| piece.is_const()) {
        return lens.reassembled(ty, 0, part_at);
    }
    let count = lens.pool().part_count(ty).filter(|&count| !is_vector || count <= MOST_PARTS)?;
    let parts: SmallVec<[Part; 4]> = (0..count).map(part_at).collect::<Option<_>>()?;
    let pool = &mut function.pool;
    let parts: SmallVec<[Const; 4]> = parts.iter().map(|part| part.value(pool)?.as_const()).collect::<Option<_>>()?;
    composite(pool, ty, &parts).map(Value::from)
}
