//! Which tiles a function gets, which values cross their seams, and where each variable lives.

use super::cases::{group_cases, ungroup_cases};
use super::cuts::{Sizes, Span, find_spans};
use super::order::{Object, Order, Spot};
use super::survey::{Survey, Usage};
use crate::facts::{illegal_content, needs_legalization, storage_class};
use kernmill_engine::spirv::StorageClass;
use kernmill_engine::{Attributes, Column, Function, FunctionTraits, IdSet, Inst, Op, Pool, Tuning, Type, TypeKind};
use smallvec::SmallVec;
use std::ops::Range;

/// The most parts in which a variable crosses a seam.
const MOST_LEAVES: usize = 64;
/// On average, a tile must have so many instructions for each value that comes in, unless those are few.
const INSTRUCTIONS_PER_CROSSING: usize = 16;
const NARROW: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// No tile uses it.
    Skeleton,
    /// One tile alone uses it, and that runs once.
    Tile,
    /// Each piece has a copy, and its contents cross the seams. So each piece builds its own SSA form.
    ByValue,
    /// It stays in the skeleton, and tiles get its address.
    ByAddress { escapes: bool },
}

/// A scalar or vector within a variable.
#[derive(Clone)]
pub(super) struct Leaf {
    pub path: SmallVec<[u32; 4]>,
    pub ty: Type,
}

pub(super) struct TilePlan {
    pub span: Span,
    pub survey: Survey,
    /// Its values that other pieces use.
    pub outputs: Vec<Inst>,
}

pub(crate) struct Plan {
    pub(super) order: Order,
    pub(super) tiles: Vec<TilePlan>,
    pub(super) skeleton: Survey,
    pub(super) homes: Column<Object, Home>,
    /// The objects that more than one piece uses.
    pub(super) shared: IdSet<Object>,
    /// Whether promoting the variables of the whole function first would let more cross as values.
    pub wants_promotion: bool,
    /// Whether so many values cross that the seams would cost more than the tiles gain.
    pub has_wide_seams: bool,
}

impl Plan {
    /// `None` unless tiles would hold half of the code. A plan leaves the function with groups of cases.
    pub fn new(function: &mut Function, size: usize, tuning: Tuning) -> Option<Self> {
        let is_special = |param| function.variable_attributes(Inst::into(param)).contains(Attributes::SPECIAL);
        if function.traits().intersects(FunctionTraits::COROUTINE | FunctionTraits::NO_OPTIMIZE)
            || function.params().any(is_special)
        {
            return None;
        }
        let sizes = Sizes::around(size);
        let mut order = Order::of(function)?;
        let Some(blocks) = group_cases(function, &order, sizes) else {
            return Self::in_order(function, order, sizes, tuning);
        };
        function.settle();
        order = order.with_new_blocks(function, blocks);
        let plan = Self::in_order(function, order, sizes, tuning);
        if plan.is_none() {
            ungroup_cases(function);
        }
        plan
    }

    fn in_order(function: &Function, order: Order, sizes: Sizes, tuning: Tuning) -> Option<Self> {
        let mut spans = find_spans(function, &order, sizes);
        // Giving up the tiles that do not fit leaves no fault in the others, so this repeats once at most.
        loop {
            if spans.len() < 2 || 2 * spans.iter().map(|span| span.weight).sum::<usize>() < function.inst_count() {
                return None;
            }
            let mut pieces: Vec<_> = spans.iter().map(|span| vec![span.positions.clone()]).collect();
            pieces.push(gaps(&spans, order.insts.len()));
            let mut surveys = tuning.map(order.insts.len(), pieces, |ranges| Survey::of(function, &order, &ranges));
            if surveys.iter().any(|survey| survey.has_hidden_edges) {
                return None;
            }
            let (outputs, misfits) = find_outputs(function, &order, &spans, &surveys);
            if misfits.contains(&true) {
                spans = spans.into_iter().zip(misfits).filter(|&(_, is_misfit)| !is_misfit).map(|it| it.0).collect();
                continue;
            }
            let skeleton = surveys.pop()?;
            let tile = |((span, survey), outputs)| TilePlan { span, survey, outputs };
            let tiles = spans.into_iter().zip(surveys).zip(outputs).map(tile).collect();
            let mut plan = Self {
                order,
                tiles,
                skeleton,
                homes: Column::default(),
                shared: IdSet::default(),
                wants_promotion: false,
                has_wide_seams: false,
            };
            let width =
                plan.find_homes(function) + plan.tiles.iter().map(|tile| tile.survey.inputs.len()).sum::<usize>();
            plan.has_wide_seams = width > plan.tiles.len() * (sizes.wanted / INSTRUCTIONS_PER_CROSSING).max(NARROW);
            return Some(plan);
        }
    }

    /// Whether a variable is out of the reach of `sroa` while the function is in pieces.
    pub fn lends_variables(&self, function: &Function) -> bool {
        self.homes.values()[function.params().len()..].iter().any(|home| matches!(home, Home::ByAddress { .. }))
    }

    /// Returns about how many leaves cross seams.
    fn find_homes(&mut self, function: &Function) -> usize {
        /// Over all pieces.
        #[derive(Clone, Copy, Default)]
        struct Users {
            usage: Usage,
            tiles: usize,
            is_in_cycle: bool,
        }
        let mut users = Column::<Object, _>::filled(self.order.objects.len(), Users::default());
        for &(object, usage) in &self.skeleton.objects {
            users[object].usage = usage;
            self.shared.insert(object);
        }
        for tile in &self.tiles {
            for &(object, usage) in &tile.survey.objects {
                let users = &mut users[object];
                users.usage |= usage;
                users.tiles += 1;
                users.is_in_cycle |= tile.span.is_in_cycle;
                if users.tiles > 1 {
                    self.shared.insert(object);
                }
            }
        }

        let mut crossings = 0;
        for (object, &Users { usage, tiles, is_in_cycle }) in users.iter() {
            let (inst, escapes) = (self.order.objects[object].inst, usage.contains(Usage::ESCAPES));
            let is_plain = (Usage::READ | Usage::WRITTEN | Usage::IN_PARTS).contains(usage);
            let home = if function.op(inst) == Op::Param {
                // A front end first stores each parameter in a variable, which hides where it goes.
                let is_exclusive = function.variable_attributes(inst.into()).contains(Attributes::NO_ALIAS);
                self.wants_promotion |= escapes && is_exclusive;
                Home::ByAddress { escapes }
            } else if tiles == 0 && !escapes {
                Home::Skeleton
            } else if !self.shared.contains(object) && !is_in_cycle && !escapes {
                Home::Tile
            } else if is_plain && let Some(leaves) = leaves_of(&function.pool, function.allocated_type(inst)) {
                // Most single values of one tile are temporaries, and do not cross.
                crossings += leaves.len() * tiles - usize::from(!self.shared.contains(object));
                Home::ByValue
            } else {
                self.wants_promotion |= !usage.contains(Usage::IN_MEMORY);
                Home::ByAddress { escapes }
            };
            self.homes.push(home);
        }
        crossings
    }
}

/// The positions before, between and after the spans.
pub(super) fn gaps<'a>(spans: impl IntoIterator<Item = &'a Span>, end: usize) -> Vec<Range<usize>> {
    let (mut gaps, mut start) = (Vec::new(), 0);
    for span in spans {
        gaps.push(start..span.positions.start);
        start = span.positions.end;
    }
    gaps.push(start..end);
    gaps
}

/// For each tile, the values that it hands on, and whether it must go back into the skeleton.
fn find_outputs(function: &Function, order: &Order, spans: &[Span], surveys: &[Survey]) -> (Vec<Vec<Inst>>, Vec<bool>) {
    let is_misfit =
        |(span, survey): (&Span, &Survey)| survey.needs_whole || (survey.declares_scopes && span.is_in_cycle);
    let mut misfits: Vec<bool> = spans.iter().zip(surveys).map(is_misfit).collect();
    let mut outputs = vec![Vec::new(); spans.len()];
    for (user, survey) in surveys.iter().enumerate() {
        for &value in &survey.inputs {
            let Spot::Position(position) = order.spot(value) else { continue };
            let later = spans.partition_point(|span| span.positions.end <= position);
            let owner = spans.get(later).filter(|span| span.positions.contains(&position)).map(|_| later);
            if let Some(owner) = owner {
                outputs[owner].push(value);
            }
            // Only `alloca` itself may stand for a slot with a role in a calling convention.
            if !may_cross(&function.pool, function.ty(value)) || function.op(value) == Op::Alloca {
                for tile in owner.into_iter().chain([user]).filter(|&piece| piece < spans.len()) {
                    misfits[tile] = true;
                }
            }
        }
    }
    for values in &mut outputs {
        values.sort_unstable_by_key(|&value| match order.spot(value) {
            Spot::Position(position) => position,
            Spot::Object(_) => 0,
        });
        values.dedup();
    }
    (outputs, misfits)
}

/// Passes must see where a token or a resource comes from, and legalization where an input's address does.
fn may_cross(pool: &Pool, ty: Type) -> bool {
    use StorageClass::*;
    match storage_class(pool, ty).filter(|_| needs_legalization(pool)) {
        Some(class) => !matches!(class, UniformConstant | Image | Input | TileImageEXT),
        None => pool.can_phi(ty),
    }
}

/// The parts in which a variable of the type crosses a seam, if it can.
pub(super) fn leaves_of(pool: &Pool, ty: Type) -> Option<SmallVec<[Leaf; 1]>> {
    let (mut leaves, mut pending) = (SmallVec::new(), SmallVec::<[Leaf; 2]>::new());
    pending.push(Leaf { path: SmallVec::new(), ty });
    let mut room = 2 * MOST_LEAVES as u64;
    while let Some(leaf) = pending.pop() {
        if !pool.is_aggregate(leaf.ty) {
            let is_known = !matches!(pool.type_kind(leaf.ty), TypeKind::Opaque { .. });
            if !is_known || !pool.can_phi(leaf.ty) || illegal_content(pool, leaf.ty).is_some() {
                return None;
            }
            leaves.push(leaf);
            continue;
        }
        let count = pool.part_count(leaf.ty).filter(|_| pool.target().has_typed_memory && needs_legalization(pool))?;
        room = room.checked_sub(count)?;
        for index in (0..count).rev() {
            let path = leaf.path.iter().copied().chain([index as u32]).collect();
            pending.push(Leaf { path, ty: pool.part_type(leaf.ty, index)? });
        }
    }
    (1..=MOST_LEAVES).contains(&leaves.len()).then_some(leaves)
}
