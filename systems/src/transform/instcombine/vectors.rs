//! Builds a vector from where its lanes were made, in one instruction where one will do.

use super::demand::{Parts, tracked_parts};
use super::{Combiner, builds_composite};
use crate::simplify::Part;
use kernmill_engine::{Const, Inst, Op, Type, TypeKind, Value};
use smallvec::SmallVec;

/// How many definitions a lane is followed through.
const STEPS: usize = 16;

/// The places that hold one lane's value. With none, nothing reads it.
#[derive(Clone, Copy, Debug, Default)]
struct Lane {
    scalar: Option<Value>,
    vector: Option<(Value, u64)>,
}

impl Lane {
    fn is_free(self) -> bool {
        self.scalar.is_none() && self.vector.is_none()
    }

    fn constant(self) -> Option<Const> {
        self.scalar?.as_const()
    }

    fn may_be(self, vector: Value, lane: usize) -> bool {
        self.is_free() || self.vector == Some((vector, lane as u64))
    }
}

type Lanes = SmallVec<[Lane; 4]>;

impl Combiner<'_> {
    pub(super) fn regroup(&mut self, inst: Inst, read: Parts) -> Option<()> {
        let (pool, count) = (&self.function.pool, tracked_parts(self.function, inst.into())?);
        if read == 0 || !pool.target().constructs_composites || !pool.type_traits(self.function.ty(inst)).is_empty() {
            return None;
        }
        // Vectors that others use stay anyway, and starting from them may need fewer sources.
        let mut lanes = Lanes::new();
        for passes_shared in [true, false] {
            lanes.clear();
            for lane in 0..count {
                let is_read = read >> lane & 1 != 0;
                lanes.push(if is_read { self.trace(inst, lane.into(), passes_shared)? } else { Lane::default() });
            }
            if let Some(whole) = self.existing(inst, &lanes) {
                return self.replace(inst, whole);
            }
            if let Some((op, operands)) = self.one_instruction(inst, &lanes) {
                return self.rewrite(inst, op, &operands);
            }
        }
        self.construct_with_extracts(inst, lanes)
    }

    fn trace(&mut self, inst: Inst, index: u64, passes_shared: bool) -> Option<Lane> {
        let (mut part, mut lane) = (Part::new(inst.into(), index), Lane::default());
        for step in 0..STEPS {
            match self.lens().step_back(&mut part) {
                Some(true) => self.meter.count(1),
                Some(false) => return Some(self.undefined_lane(inst)),
                None if step == 0 => return None,
                None => break,
            }
            if let Some(constant) = part.value(&mut self.function.pool).filter(|value| value.is_const()) {
                let is_defined = !self.function.pool.is_undefined(constant);
                return Some(if is_defined {
                    Lane { scalar: Some(constant), vector: None }
                } else {
                    self.undefined_lane(inst)
                });
            }
            let ty = self.function.pool.type_kind(self.function.type_of(part.of));
            match *part.path {
                [] => lane.scalar = Some(part.of),
                [at] if matches!(ty, TypeKind::Vector { .. }) => lane.vector = Some((part.of, at)),
                _ => {}
            }
            if !passes_shared && !part.path.is_empty() && self.sole_definition(part.of).is_none() {
                break;
            }
        }
        Some(lane)
    }

    /// Zero, which is what shaders that read a variable before setting it have come to expect of drivers.
    fn undefined_lane(&mut self, inst: Inst) -> Lane {
        let scalar = self.function.pool.scalar_of(self.function.ty(inst));
        Lane { scalar: Some(self.function.pool.zero(scalar).into()), vector: None }
    }

    /// A constant or an earlier vector that has all these lanes.
    fn existing(&mut self, inst: Inst, lanes: &[Lane]) -> Option<Value> {
        let ty = self.function.ty(inst);
        if lanes.iter().all(|lane| lane.is_free() || lane.constant().is_some()) {
            return Some(self.constant_lanes(ty, lanes));
        }
        let (whole, _) = lanes.iter().find_map(|lane| lane.vector)?;
        let is_in_place = lanes.iter().enumerate().all(|(at, lane)| lane.may_be(whole, at));
        (is_in_place && self.function.type_of(whole) == ty).then_some(whole)
    }

    /// The lanes that are constants, and zero in the others.
    fn constant_lanes(&mut self, ty: Type, lanes: &[Lane]) -> Value {
        let pool = &mut self.function.pool;
        let zero = pool.zero(pool.scalar_of(ty));
        pool.composite(ty, &lanes.iter().map(|lane| lane.constant().unwrap_or(zero)).collect::<SmallVec<[_; 4]>>())
            .into()
    }

    fn one_instruction(&mut self, inst: Inst, lanes: &[Lane]) -> Option<(Op, SmallVec<[Value; 4]>)> {
        let ty = self.function.ty(inst);
        let pieces = self.pieces(ty, lanes);
        let is_extracted = |&piece: &Value| {
            self.lens().op(piece) == Some(Op::Extract)
                && lanes.iter().any(|lane| lane.scalar == Some(piece) && lane.vector.is_some())
        };
        if let Some(pieces) = pieces.as_ref().filter(|pieces| !pieces.iter().any(is_extracted)) {
            return Some((Op::Construct, SmallVec::from_slice(pieces)));
        }
        let shuffle = self.shuffle(ty, lanes).map(|operands| (Op::Shuffle, operands[..].into()));
        let insert = |this: &mut Self| this.insert(ty, lanes).map(|operands| (Op::Insert, operands[..].into()));
        shuffle.or_else(|| insert(self)).or(pieces.map(|pieces| (Op::Construct, pieces)))
    }

    /// The operands of a `Construct`: whole shorter vectors where they fit, and scalars.
    fn pieces(&mut self, ty: Type, mut lanes: &[Lane]) -> Option<SmallVec<[Value; 4]>> {
        let (mut pieces, total) = (SmallVec::new(), lanes.len());
        while let [first, ..] = lanes {
            let whole = first.vector.and_then(|(vector, _)| {
                let count = tracked_parts(self.function, vector).map(|count| count as usize).filter(|&n| n < total)?;
                lanes
                    .get(..count)?
                    .iter()
                    .enumerate()
                    .all(|(at, lane)| lane.may_be(vector, at))
                    .then_some((vector, count))
            });
            let pool = &mut self.function.pool;
            let (piece, count) = match (whole, first.scalar) {
                (Some(whole), _) => whole,
                (None, Some(scalar)) => (scalar, 1),
                (None, None) => (first.is_free().then(|| pool.undef(pool.scalar_of(ty)))?.into(), 1),
            };
            pieces.push(piece);
            lanes = &lanes[count..];
        }
        Some(pieces)
    }

    /// The operands of a `Shuffle`, if the lanes come from two vectors, or from one and from constants.
    fn shuffle(&mut self, ty: Type, lanes: &[Lane]) -> Option<[Value; 3]> {
        let has_constants = lanes.iter().any(|lane| lane.constant().is_some());
        let (first, _) = lanes.iter().find_map(|lane| lane.vector)?;
        let other = lanes.iter().filter_map(|lane| lane.vector).map(|(vector, _)| vector).find(|&other| other != first);
        let is_offered = |lane: &Lane| match lane.vector {
            Some((vector, _)) => vector == first || (Some(vector) == other && !has_constants),
            None => lane.is_free() || lane.constant().is_some(),
        };
        if !lanes.iter().all(is_offered) {
            return None;
        }
        let second = if has_constants { self.constant_lanes(ty, lanes) } else { other.unwrap_or(first) };
        let split = self.function.pool.part_count(self.function.type_of(first))?;
        let pool = &mut self.function.pool;
        let choice = |(at, lane): (u64, &Lane)| match lane.vector {
            Some((vector, from)) => {
                if vector == first {
                    from
                } else {
                    split + from
                }
            }
            None => {
                if lane.is_free() {
                    0
                } else {
                    split + at
                }
            }
        };
        let choices: SmallVec<[Const; 4]> = (0..).zip(lanes).map(|lane| pool.index(choice(lane) as u32)).collect();
        let mask_type = pool.vector_type(Type::I32, lanes.len() as u32);
        Some([first, second, pool.composite(mask_type, &choices).into()])
    }

    /// The operands of an `Insert`, if all lanes but one are in place in one vector.
    fn insert(&mut self, ty: Type, lanes: &[Lane]) -> Option<[Value; 3]> {
        let (whole, at, scalar) = lanes.iter().filter_map(|lane| lane.vector).find_map(|(whole, _)| {
            let mut others = lanes.iter().enumerate().filter(|(at, lane)| !lane.may_be(whole, *at));
            let (at, lane) = others.next().filter(|_| others.next().is_none() && self.function.type_of(whole) == ty)?;
            Some((whole, at, lane.scalar?))
        })?;
        Some([whole, scalar, self.index(at as u64)])
    }

    /// Extracts the lanes that exist only in vectors, if those are fewer than the instructions that it saves.
    fn construct_with_extracts(&mut self, inst: Inst, mut lanes: Lanes) -> Option<()> {
        let is_source = |value| lanes.iter().any(|lane| lane.vector.is_some_and(|(vector, _)| vector == value));
        let earlier = |&inst: &Inst| {
            let (earlier, op) = self.sole_definition(self.function.operand(inst, 0))?;
            (builds_composite(op) && !is_source(earlier.into())).then_some(earlier)
        };
        let saved = std::iter::successors(earlier(&inst), earlier).take(STEPS).count();
        if lanes.iter().filter(|lane| lane.scalar.is_none() && !lane.is_free()).count() >= saved {
            return None;
        }
        let ty = self.function.ty(inst);
        for lane in &mut lanes {
            if let (None, Some((vector, at))) = (lane.scalar, lane.vector.take()) {
                lane.scalar = Some(self.add_extract(inst, self.function.pool.scalar_of(ty), &Part::new(vector, at)));
            }
        }
        let pieces = self.pieces(ty, &lanes)?;
        self.rewrite(inst, Op::Construct, &pieces)
    }
}
