//! Tracing phis and selects of resources and pointers to their variable.
//!
//! Where all that a join may give comes from one variable, by paths that differ only in the indices of arrays, the
//! indices are joined instead, and the path is taken after the join. An undefined input agrees with any other.
//!
//! The paths are found optimistically, so that cycles of phis resolve. A join's path only ever becomes more general,
//! which it can do once for each index.

use crate::Job;
use crate::edit::add_view;
use crate::facts::{is_illegal_holder, storage_class, viewed};
use kernmill_engine::spirv::StorageClass;
use kernmill_engine::{Block, Buckets, CastOp, Function, Inst, InstData, Op, Place, Type, TypeKind, Value, Worklist};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A path that starts at another join is found in the next round.
const ROUNDS: usize = 8;
/// How many definitions lie between a resource and its variable at most.
const STEPS: usize = 32;

pub(super) fn trace(function: &mut Function, job: &mut Job) {
    for _ in job.meter.rounds(ROUNDS) {
        job.work(function.inst_count());
        let is_join = |&inst: &Inst| {
            matches!(function.op(inst), Op::Phi | Op::Select)
                && is_illegal_holder(function, inst)
                && !function.pool.is_aggregate(function.ty(inst))
        };
        let order = function.structural_order();
        let joins: Vec<Inst> = order.iter().flat_map(|&block| function.insts(block)).filter(is_join).collect();
        let origins = find_origins(function, &joins, job);
        let traced = Rebuilder { function, origins: &origins, indices: FxHashMap::default() }.replace(&joins);
        job.count("traced", traced);
        if traced == 0 || traced == joins.len() {
            return;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Index {
    Member(u64),
    Element(Value),
    /// The inputs of a join have different elements here.
    Joined,
}

/// How a resource or pointer is reached from a variable.
#[derive(Clone, PartialEq, Eq)]
struct Path {
    variable: Value,
    indices: SmallVec<[Index; 2]>,
    is_loaded: bool,
}

impl Path {
    fn of(function: &Function, value: Value) -> Option<Self> {
        let (mut variable, mut is_loaded) = (without_views(function, value), false);
        let mut chains = SmallVec::<[Inst; 2]>::new();
        while let Some((inst, op)) = function.definition(variable) {
            match op {
                Op::Alloca | Op::Param => break,
                Op::AccessChain if chains.len() < STEPS => chains.push(inst),
                Op::Load if chains.is_empty() && !is_loaded => is_loaded = true,
                _ => return None,
            }
            variable = function.operand(inst, 0);
        }
        // Only memory that never changes can be loaded again later.
        let class = storage_class(&function.pool, function.type_of(variable))?;
        if (is_loaded && class != StorageClass::UniformConstant) || function.pool.is_undefined(variable) {
            return None;
        }
        let mut indices = SmallVec::new();
        for step in chains.into_iter().rev().flat_map(|chain| function.address_steps(chain)) {
            indices.push(match function.pool.type_kind(step.within?) {
                TypeKind::Struct { .. } => Index::Member(function.pool.as_u64(step.index)?),
                _ if function.pool.int_width(function.type_of(step.index)) == Some(32) => Index::Element(step.index),
                _ => return None,
            });
        }
        Some(Self { variable, indices, is_loaded })
    }
}

fn without_views(function: &Function, mut value: Value) -> Value {
    for _ in 0..STEPS {
        value = match function.definition(value) {
            Some((copy, Op::Copy)) => function.operand(copy, 0),
            _ => match viewed(function, value) {
                Some(real) => real,
                None => break,
            },
        };
    }
    value
}

#[derive(Clone, PartialEq, Eq)]
enum Origin {
    Undefined,
    Known(Path),
    Several,
}

impl Origin {
    fn join(self, other: Self) -> Self {
        let (mut path, other) = match (self, other) {
            (Self::Undefined, only) | (only, Self::Undefined) => return only,
            (Self::Known(path), Self::Known(other)) => (path, other),
            _ => return Self::Several,
        };
        if (path.variable, path.is_loaded, path.indices.len()) != (other.variable, other.is_loaded, other.indices.len())
        {
            return Self::Several;
        }
        for (index, other) in path.indices.iter_mut().zip(other.indices) {
            match *index {
                _ if *index == other => {}
                Index::Member(_) => return Self::Several,
                _ => *index = Index::Joined,
            }
        }
        Self::Known(path)
    }
}

fn inputs(function: &Function, join: Inst) -> impl Iterator<Item = Value> + Clone + '_ {
    function
        .operands(join)
        .skip(usize::from(function.op(join) == Op::Select))
        .map(|input| without_views(function, input))
}

/// An index that is no constant may not dominate the join, so it is always joined.
fn origin_of_leaf(function: &Function, value: Value) -> Origin {
    if function.pool.is_undefined(value) {
        return Origin::Undefined;
    }
    let Some(mut path) = Path::of(function, value) else { return Origin::Several };
    for index in &mut path.indices {
        if matches!(*index, Index::Element(element) if !element.is_const()) {
            *index = Index::Joined;
        }
    }
    Origin::Known(path)
}

fn find_origins(function: &Function, joins: &[Inst], job: &mut Job) -> FxHashMap<Inst, Origin> {
    let mut origins: FxHashMap<Inst, Origin> = joins.iter().map(|&join| (join, Origin::Undefined)).collect();
    let mut edges = Vec::new();
    for &join in joins {
        let mut origin = Origin::Undefined;
        for input in inputs(function, join) {
            match input.as_inst().filter(|input| origins.contains_key(input)) {
                Some(input) => edges.push((input, join)),
                None => origin = origin.join(origin_of_leaf(function, input)),
            }
        }
        origins.insert(join, origin);
    }

    let users = Buckets::group(function.inst_bound(), edges.iter().copied());
    let mut worklist = Worklist::default();
    worklist.extend(joins.iter().rev().copied());
    while let Some(join) = worklist.pop() {
        for &user in users.of(join) {
            job.work(1);
            let joined = origins[&user].clone().join(origins[&join].clone());
            if joined != origins[&user] {
                origins.insert(user, joined);
                worklist.push(user);
            }
        }
    }
    origins
}

struct Rebuilder<'a> {
    function: &'a mut Function,
    origins: &'a FxHashMap<Inst, Origin>,
    /// The phi or select that gives each joined index, by its position in the path.
    indices: FxHashMap<(Inst, usize), Inst>,
}

impl Rebuilder<'_> {
    /// Takes the joins with definitions before uses, and returns how many it replaced.
    fn replace(mut self, joins: &[Inst]) -> usize {
        let origins = self.origins;
        let (mut replacements, mut joined) = (Vec::new(), Vec::new());
        let mut anchors: FxHashMap<Block, Inst> = FxHashMap::default();
        for &join in joins {
            let value = match &origins[&join] {
                Origin::Several => continue,
                Origin::Undefined => self.function.pool.undef(self.function.ty(join)).into(),
                Origin::Known(path) => {
                    let (function, block) = (&*self.function, self.function.block_of(join));
                    let first = || function.body(block).next().expect("a block has a terminator");
                    let anchor =
                        if function.op(join) == Op::Phi { *anchors.entry(block).or_insert_with(first) } else { join };
                    self.take_path(join, path, anchor, &mut joined)
                }
            };
            replacements.push((join, value));
        }
        for (join, position) in joined {
            self.fill_index(join, position);
        }
        for &(join, value) in &replacements {
            self.function.replace(join, value);
        }
        replacements.len()
    }

    fn add(&mut self, place: Place, op: Op, ty: Type, operands: &[Value]) -> Inst {
        self.function.insert(place, InstData::new(op, ty), operands)
    }

    /// Adds the instructions of the path before `anchor`. Its joined indices still lack their inputs.
    fn take_path(&mut self, join: Inst, path: &Path, anchor: Inst, joined: &mut Vec<(Inst, usize)>) -> Value {
        let (place, pointer) = (Place::Before(anchor), self.function.type_of(path.variable));
        let mut operands = vec![path.variable];
        let mut part = self.function.pool.pointee(pointer);
        for (position, &index) in path.indices.iter().enumerate() {
            let member = if let Index::Member(member) = index { member } else { 0 };
            part = part.and_then(|ty| self.function.pool.part_type(ty, member));
            operands.push(match index {
                Index::Member(member) => self.function.pool.index(member as u32).into(),
                Index::Element(constant) => constant,
                Index::Joined => {
                    let index = match self.function.op(join) {
                        Op::Phi => self.function.add_unset_phi(self.function.block_of(join), Type::I32),
                        _ => {
                            let operands = [self.function.operand(join, 0), Value::UNSET, Value::UNSET];
                            self.add(place, Op::Select, Type::I32, &operands)
                        }
                    };
                    self.indices.insert((join, position), index);
                    joined.push((join, position));
                    index.into()
                }
            });
        }

        let mut value = path.variable;
        if let Some(part) = part {
            if operands.len() > 1 {
                let space = self.function.pool.address_space(pointer).unwrap_or_default();
                let ty = self.function.pool.pointer_type(space, part);
                value = self.add(place, Op::AccessChain, ty, &operands).into();
            }
            if path.is_loaded {
                value = self.add(place, Op::Load, part, &[value]).into();
            }
        }
        let ty = self.function.ty(join);
        if self.function.type_of(value) == ty { value } else { add_view(self.function, anchor, value, ty) }
    }

    fn fill_index(&mut self, join: Inst, position: usize) {
        let index = self.indices[&(join, position)];
        let inputs: Vec<Value> = inputs(self.function, join).collect();
        // Parallel edges must carry one value.
        let mut given: FxHashMap<Block, Value> = FxHashMap::default();
        for (slot, input) in inputs.into_iter().enumerate() {
            if self.function.op(join) == Op::Select {
                let value = self.index_in(input, position, Place::Before(index));
                self.function.set_operand(index, 1 + slot, value);
                continue;
            }
            let source = self.function.predecessors(self.function.block_of(join))[slot].block;
            let value = *given.entry(source).or_insert_with(|| self.index_in(input, position, Place::End(source)));
            self.function.set_operand(index, slot, value);
        }
    }

    /// The index that one input of a join has at that position, as an unsigned integer.
    fn index_in(&mut self, input: Value, position: usize, place: Place) -> Value {
        if let Some(&joined) = input.as_inst().and_then(|input| self.indices.get(&(input, position))) {
            return joined.into();
        }
        let path = match input.as_inst().and_then(|input| self.origins.get(&input)) {
            Some(Origin::Known(path)) => Some(path.clone()),
            _ => Path::of(self.function, input),
        };
        // An address out of bounds may not even be formed, so an undefined input takes the first element.
        let Some(Index::Element(index)) = path.map(|path| path.indices[position]) else {
            return self.function.pool.index(0).into();
        };
        match self.function.pool.as_u64(index) {
            Some(constant) => self.function.pool.index(constant as u32).into(),
            None if self.function.type_of(index) == Type::I32 => index,
            None => self.add(place, Op::Cast(CastOp::Bitcast), Type::I32, &[index]).into(),
        }
    }
}
