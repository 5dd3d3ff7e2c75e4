//! Copying the tiles and the skeleton out of a function.
//!
//! A variable that crosses by value has a copy in each tile that uses it. The tile stores its parameters there, and
//! loads its exit's operands from there; the skeleton does the opposite around the placeholder. Promotion then removes
//! all these copies.

use super::order::{Object, Order, Spot};
use super::plan::{Home, Leaf, Plan, TilePlan, gaps, leaves_of};
use super::seams::{self, Common};
use super::survey::Usage;
use super::{Piece, Tiling};
use crate::Job;
use crate::analysis::Dominators;
use crate::edit::unreachable;
use kernmill_engine::{
    Attributes, Block, Column, DebugKind, Draft, Flags, Function, Id, IdSet, Inst, InstData, Op, PayloadData,
    PhiEntries, Place, Pool, Tuning, Type, Value, ValueFacts,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// One leaf of a variable at one tile's seam.
struct Crossing {
    object: Object,
    leaf: Leaf,
    /// Its index among the variable's leaves.
    number: usize,
    param: Inst,
    is_written: bool,
    /// Its index among the exit's operands, if it is handed on.
    output: Option<usize>,
    /// Whether the tile does more with what comes in than hand it on.
    is_read: bool,
}

struct Built {
    piece: Piece,
    /// What the first parameters stand for. The crossings have the others.
    arguments: Vec<Inst>,
    crossings: Vec<Crossing>,
}

/// `promote` runs on each tile at once, since it tells which variables are live at the seams. The skeleton is left with
/// its variables.
pub(crate) fn cut(
    whole: &Function,
    plan: &Plan,
    job: &mut Job,
    promote: impl Fn(&mut Piece, &mut Job) + Sync,
) -> Tiling {
    // Each tile gets a copy of the pool's local part. Where that is large, one copy of the frozen part costs less.
    let (mut pool, constants) = (whole.pool.clone(), whole.pool.const_bound());
    if (constants - pool.fork().const_bound()) * plan.tiles.len() > constants {
        pool.freeze();
    }
    let jobs = plan.tiles.iter().map(|tile| (tile.span.weight, (tile, job.fork()))).collect();
    let built = job.tuning.map_largest_first(jobs, |(tile, mut job)| {
        let mut built = build_tile(whole, plan, tile, pool.clone());
        prune(&mut built.piece, &job);
        promote(&mut built.piece, &mut job);
        remove_repeated_records(&mut built.piece.function, &plan.order, &built.crossings);
        find_read_crossings(&built.piece.function, &mut built.crossings);
        (built, job)
    });
    let (built, jobs): (Vec<_>, Vec<_>) = built.into_iter().unzip();
    jobs.into_iter().for_each(|piece| job.join(piece));
    job.work(whole.inst_count());
    job.count("tiles", built.len());

    let mut skeleton = Piece::new(build_skeleton(whole, plan, &built));
    prune(&mut skeleton, job);
    let tiles = built.into_iter().map(|built| Some(built.piece)).collect();
    Tiling { skeleton, tiles, common: Common::of(&whole.pool) }
}

/// A cut may lie in a block that nothing reaches, such as the merge block of an endless loop.
fn prune(Piece { function, analyses, .. }: &mut Piece, job: &Job) {
    if analyses.dominators.get(function, job.tuning).order().len() < function.block_count() {
        unreachable::prune(function);
    }
    function.settle();
}

fn build_tile(whole: &Function, plan: &Plan, tile: &TilePlan, pool: Pool) -> Built {
    let (order, span) = (&plan.order, &tile.span);
    let mut copier = Copier::new(whole, plan, pool, span.positions.len() + 4 * tile.survey.objects.len());
    let variables = || tile.survey.objects.iter().filter(|(object, _)| object.index() >= whole.params().len());

    // Parameters: those of the function, addresses of variables, values, and contents of variables.
    let lent = variables().filter(|&&(object, _)| matches!(plan.homes[object], Home::ByAddress { .. }));
    let mut arguments: Vec<Inst> = whole.params().chain(lent.map(|&(object, _)| order.objects[object].inst)).collect();
    arguments.extend(&tile.survey.inputs);
    for &argument in &arguments {
        let data = parameter_for(whole, plan, argument, &mut copier.pool);
        copier.foreign.insert(argument, copier.draft.push(data, None, &[]));
    }
    let (mut crossings, contents) = (Vec::new(), seams::parameter(&mut copier.pool, Type::VOID));
    for &(object, usage) in variables().filter(|&&(object, _)| plan.homes[object] == Home::ByValue) {
        let leaves = leaves_of(&whole.pool, whole.allocated_type(order.objects[object].inst));
        for (number, leaf) in leaves.into_iter().flatten().enumerate() {
            let param = copier.draft.push(InstData { ty: leaf.ty, ..contents }, None, &[]);
            let is_written = usage.contains(Usage::WRITTEN);
            crossings.push(Crossing { object, leaf, number, param, is_written, output: None, is_read: false });
        }
    }

    copier.draft.begin_block(None);
    for &(object, _) in variables() {
        match plan.homes[object] {
            Home::Tile => copier.copy_variable(object, true),
            Home::ByValue => copier.copy_variable(object, false),
            Home::Skeleton | Home::ByAddress { .. } => {}
        }
    }
    let first = copier.draft.next_inst();
    let own = |position: usize| Inst::new(first.index() + position - span.positions.start);
    let inst_at = |position| span.positions.contains(&position).then(|| own(position));
    copier.copy(span.positions.clone(), inst_at, |rank| Block::new(rank - span.first_rank));
    let data = seams::exit(&mut copier.pool);
    let exit = copier.draft.push_labelled(data, None, &[], &[]);

    let mut operands: Vec<Value> = tile.outputs.iter().filter_map(|&value| copier.map(value, inst_at)).collect();
    let (function, foreign) = copier.finish();
    let mut piece = Piece { is_in_cycle: span.is_in_cycle, ..Piece::new(function) };
    let function = &mut *piece.function;
    let mut exposed = IdSet::default();
    if crossings.iter().any(|crossing| !plan.shared.contains(crossing.object)) {
        exposed = exposed_variables(function, piece.analyses.dominators.get(function, Tuning::SERIAL), first);
    }
    for crossing in &mut crossings {
        let variable = foreign[&order.objects[crossing.object].inst];
        if !exposed.contains(variable) && !plan.shared.contains(crossing.object) {
            continue;
        }
        store_leaf(function, first, variable, &crossing.leaf, crossing.param.into());
        if crossing.is_written {
            crossing.output = Some(operands.len());
            operands.push(load_leaf(function, exit, variable, &crossing.leaf));
        }
    }
    function.set_operands(exit, &operands);
    function.declare_tile(whole.inst_count());
    Built { piece, arguments, crossings }
}

/// The variables, all before `first`, that may be read before the tile has written them. Most temporaries are plainly
/// not, and handing those on would give each a phi at every join on the way to the exit.
fn exposed_variables(tile: &Function, dominators: &Dominators, first: Inst) -> IdSet<Inst> {
    let (mut exposed, mut last_stores) = (IdSet::default(), Column::<Inst, _>::filled(first.index(), None));
    for inst in tile.insts_where(|op| matches!(op, Op::Load | Op::Store | Op::AccessChain)) {
        let Some(variable) = tile.settled_operands(inst)[0].as_inst().filter(|&variable| variable < first) else {
            continue;
        };
        let block = tile.block_of(inst);
        if last_stores[variable].is_some_and(|stored| stored == block || dominators.dominates(stored, block)) {
            continue;
        }
        if tile.op(inst) == Op::Store {
            last_stores[variable] = Some(block);
        } else {
            exposed.insert(variable);
        }
    }
    exposed
}

/// A parameter keeps what holds of its value for as long as the tile runs.
fn parameter_for(whole: &Function, plan: &Plan, argument: Inst, pool: &mut Pool) -> InstData {
    let data = seams::parameter(pool, whole.ty(argument));
    let Spot::Object(object) = plan.order.spot(argument) else { return data };
    let mut facts = whole.payload_data(argument).result;
    if whole.op(argument) == Op::Alloca {
        let size = pool.layout(whole.allocated_type(argument)).map_or(0, |layout| layout.size());
        let alignment = whole.flags(argument).alignment().and_then(|bytes| bytes.try_into().ok());
        let attributes =
            facts.attributes | Attributes::SEAM | Attributes::NO_ALIAS | Attributes::NO_UNDEF | Attributes::WRITABLE;
        facts = ValueFacts { attributes, dereferenceable: size, alignment, by_value: None };
    }
    // The tile's end is not the function's, and another parameter may lead to what has escaped.
    facts.by_value = None;
    facts.attributes -= Attributes::DEAD_ON_RETURN | Attributes::DEAD_ON_UNWIND;
    if plan.homes[object] != (Home::ByAddress { escapes: false }) {
        facts.attributes -= Attributes::NO_ALIAS | Attributes::WRITABLE;
    }
    data.with_payload(pool.intern_payload(PayloadData { result: facts, ..PayloadData::default() }))
}

/// Promotion has described each store of a parameter as an assignment. The record before the seam still holds, and
/// these would end it if the parameter turns out unused.
fn remove_repeated_records(tile: &mut Function, order: &Order, crossings: &[Crossing]) {
    if !tile.has_debug_records() {
        return;
    }
    let mut repeats: FxHashMap<Value, usize> =
        crossings.iter().map(|it| (it.param.into(), order.objects[it.object].declarations.len())).collect();
    let mut cursor = tile.cursor(Block::ENTRY);
    while let Some(inst) = cursor.next_with_debug(tile) {
        if tile.op(inst) == Op::Debug(DebugKind::Value)
            && let Some(left @ 1..) = repeats.get_mut(&tile.operand(inst, 0))
        {
            *left -= 1;
            tile.remove(inst);
        }
    }
    tile.settle();
}

/// Follows phis back from their users. Without this, every temporary of a tile in a loop would live around that loop.
fn find_read_crossings(tile: &Function, crossings: &mut [Crossing]) {
    #[derive(Clone, Copy, PartialEq, Eq)]
    enum Fate {
        Unused,
        OnlyOutput(u32),
        Read,
    }
    if crossings.iter().all(|crossing| tile.use_count(crossing.param) == 0) {
        return;
    }
    let is_link = |op| matches!(op, Op::Phi | Op::Param);
    let exit = seams::exit_of(tile);

    // Uses that are left after those of phis and the exit are reads.
    let mut reads: Column<Inst, u32> = Column::filled(tile.inst_bound(), 0);
    tile.insts_where(is_link).for_each(|inst| reads[inst] = tile.use_count(inst) as u32);
    for user in tile.insts_where(|op| op == Op::Phi).chain(exit) {
        for used in tile.operands(user).filter_map(Value::as_inst) {
            reads[used] = reads[used].wrapping_sub(1);
        }
    }
    let mut pending: Vec<_> =
        tile.insts_where(is_link).filter(|&it| reads[it] > 0).map(|it| (it, Fate::Read)).collect();
    for (output, value) in (0..).zip(exit.into_iter().flat_map(|exit| tile.operands(exit))) {
        pending.extend(value.as_inst().map(|inst| (inst, Fate::OnlyOutput(output))));
    }
    let mut fates = Column::filled(tile.inst_bound(), Fate::Unused);
    while let Some((inst, fate)) = pending.pop() {
        if !is_link(tile.op(inst)) || fates[inst] == fate || fates[inst] == Fate::Read {
            continue;
        }
        fates[inst] = if fates[inst] == Fate::Unused { fate } else { Fate::Read };
        pending.extend(tile.operands(inst).filter_map(Value::as_inst).map(|used| (used, fates[inst])));
    }
    for crossing in crossings {
        let fate = fates[crossing.param];
        crossing.is_read = fate != Fate::Unused && Some(fate) != crossing.output.map(|at| Fate::OnlyOutput(at as u32));
    }
}

fn build_skeleton(whole: &Function, plan: &Plan, built: &[Built]) -> Function {
    let order = &plan.order;
    let gaps = gaps(plan.tiles.iter().map(|tile| &tile.span), order.insts.len());
    let mut copier = Copier::new(whole, plan, whole.pool.clone(), gaps.iter().map(Range::len).sum());
    for param in whole.params() {
        copier.foreign.insert(param, copier.draft.push(whole.data(param), whole.inst_name(param), &[]));
    }
    copier.draft.begin_block(whole.block_name(Block::ENTRY));
    let live = LiveLeaves::new(plan, built);
    for object in order.objects.ids().skip(whole.params().len()) {
        match plan.homes[object] {
            Home::Tile => {}
            Home::ByValue if !live.named.contains(object) => {}
            _ => copier.copy_variable(object, true),
        }
    }

    // Each gap is followed by a placeholder and its results. A tile's first and last block become one.
    let (mut first_ids, mut skipped_ranks) = (vec![copier.draft.next_inst().index()], vec![0]);
    for (number, tile) in plan.tiles.iter().enumerate() {
        let results = first_ids[number] + gaps[number].len() + 1;
        copier.foreign.extend(tile.outputs.iter().copied().zip((results..).map(Inst::new)));
        first_ids.push(results + tile.outputs.len());
        skipped_ranks.push(skipped_ranks[number] + tile.span.last_rank - tile.span.first_rank);
    }
    let inst_at = |position: usize| {
        let gap = gaps.partition_point(|gap| gap.end <= position);
        Some(Inst::new(first_ids[gap] + position.checked_sub(gaps[gap].start)?))
    };
    let block_at = |rank| Block::new(rank - skipped_ranks[plan.tiles.partition_point(|it| it.span.last_rank <= rank)]);
    let mut placeholders = Vec::new();
    for (number, gap) in gaps.iter().enumerate() {
        copier.copy(gap.clone(), inst_at, block_at);
        let Some(tile) = plan.tiles.get(number) else { break };
        let (data, operand) = seams::placeholder(&mut copier.pool, number);
        let values = built[number].arguments.iter().filter_map(|&argument| copier.map(argument, inst_at));
        let operands: Vec<Value> = [operand].into_iter().chain(values).collect();
        placeholders.push(copier.draft.push(data, None, &operands));
        for (output, &value) in tile.outputs.iter().enumerate() {
            let (data, operands) = seams::result(&mut copier.pool, whole.ty(value), number, output);
            copier.draft.push(data, None, &operands);
        }
    }
    let (mut skeleton, foreign) = copier.finish();
    pass_contents(&mut skeleton, &live, built, &placeholders, |object| foreign[&order.objects[object].inst]);
    skeleton
}

/// The leaves whose contents some piece reads after a seam.
#[derive(Default)]
struct LiveLeaves {
    read_in_tiles: FxHashSet<(Object, usize)>,
    read_in_skeleton: IdSet<Object>,
    /// The variables that the skeleton needs.
    named: IdSet<Object>,
}

impl LiveLeaves {
    fn new(plan: &Plan, built: &[Built]) -> Self {
        let mut live = Self::default();
        for crossing in built.iter().flat_map(|built| &built.crossings).filter(|crossing| crossing.is_read) {
            live.read_in_tiles.insert((crossing.object, crossing.number));
            live.named.insert(crossing.object);
        }
        for &(object, usage) in &plan.skeleton.objects {
            live.named.insert(object);
            if usage.contains(Usage::READ) {
                live.read_in_skeleton.insert(object);
            }
        }
        live
    }

    fn contains(&self, &Crossing { object, number, .. }: &Crossing) -> bool {
        self.read_in_skeleton.contains(object) || self.read_in_tiles.contains(&(object, number))
    }
}

/// Loads and stores the live leaves around each placeholder.
fn pass_contents(
    skeleton: &mut Function,
    live: &LiveLeaves,
    built: &[Built],
    placeholders: &[Inst],
    variable_of: impl Fn(Object) -> Inst,
) {
    for (number, (Built { piece, crossings, .. }, &placeholder)) in built.iter().zip(placeholders).enumerate() {
        let mut operands = skeleton.operand_list(placeholder);
        let next = skeleton.next_with_debug(placeholder).expect("a terminator follows");
        for crossing @ Crossing { object, leaf, .. } in crossings {
            let is_live = live.contains(crossing);
            if is_live && piece.function.use_count(crossing.param) > 0 {
                operands.push(load_leaf(skeleton, placeholder, variable_of(*object), leaf));
            } else {
                operands.push(skeleton.pool.undef(leaf.ty).into());
            }
            if let Some(output) = crossing.output.filter(|_| is_live) {
                let (data, operands) = seams::result(&mut skeleton.pool, leaf.ty, number, output);
                let result = skeleton.insert(Place::Before(next), data, &operands);
                store_leaf(skeleton, next, variable_of(*object), leaf, result.into());
            }
        }
        skeleton.set_operands(placeholder, &operands);
    }
}

fn load_leaf(function: &mut Function, before: Inst, variable: Inst, leaf: &Leaf) -> Value {
    let (address, flags) = leaf_address(function, before, variable, leaf);
    function.insert(Place::Before(before), InstData::new(Op::Load, leaf.ty).with_flags(flags), &[address]).into()
}

fn store_leaf(function: &mut Function, before: Inst, variable: Inst, leaf: &Leaf, value: Value) {
    let (address, flags) = leaf_address(function, before, variable, leaf);
    function.insert(Place::Before(before), InstData::new(Op::Store, Type::VOID).with_flags(flags), &[address, value]);
}

/// With the flags of an access to it.
fn leaf_address(function: &mut Function, before: Inst, variable: Inst, leaf: &Leaf) -> (Value, Flags) {
    if leaf.path.is_empty() {
        return (variable.into(), function.flags(variable) & Flags::ALIGNMENT);
    }
    let space = function.pool.address_space(function.ty(variable)).expect("a variable is a pointer");
    let data = InstData::new(Op::AccessChain, function.pool.pointer_type(space, leaf.ty));
    let mut operands = vec![variable.into()];
    operands.extend(leaf.path.iter().map(|&index| Value::from(function.pool.index(index))));
    (function.insert(Place::Before(before), data, &operands).into(), Flags::empty())
}

/// Drafts one piece.
struct Copier<'a> {
    whole: &'a Function,
    plan: &'a Plan,
    order: &'a Order,
    pool: Pool,
    draft: Draft,
    /// What stands here for objects, and for the values of other pieces.
    foreign: FxHashMap<Inst, Inst>,
    operands: Vec<Value>,
    labels: Vec<Block>,
}

impl<'a> Copier<'a> {
    fn new(whole: &'a Function, plan: &'a Plan, pool: Pool, size: usize) -> Self {
        // Promotion adds phis, and the columns should not be copied for them.
        let (draft, (foreign, operands, labels)) = (Draft::with_capacity(size + size / 4), Default::default());
        Self { whole, plan, order: &plan.order, pool, draft, foreign, operands, labels }
    }

    /// Only the original has its name and its initializer.
    fn copy_variable(&mut self, object: Object, is_original: bool) {
        let (whole, data) = (self.whole, &self.order.objects[object]);
        let name = whole.inst_name(data.inst).filter(|_| is_original);
        let variable = self.draft.push(whole.data(data.inst), name, whole.settled_operands(data.inst));
        self.foreign.insert(data.inst, variable);
        for &inst in data.initializer.iter().filter(|_| is_original).chain(&data.declarations) {
            self.map_operands(inst, |_| None);
            self.draft.push(whole.data(inst), None, &self.operands);
        }
    }

    #[inline]
    fn map(&self, inst: Inst, inst_at: impl Fn(usize) -> Option<Inst>) -> Option<Value> {
        let own = match self.order.spot(inst) {
            Spot::Position(position) => inst_at(position),
            Spot::Object(_) => None,
        };
        own.or_else(|| self.foreign.get(&inst).copied()).map(Value::from)
    }

    #[inline]
    fn map_operands(&mut self, inst: Inst, inst_at: impl Fn(usize) -> Option<Inst> + Copy) {
        self.operands.clear();
        for &operand in self.whole.settled_operands(inst) {
            // Only a debug record can name a value that does not come into the piece.
            let mapped = operand.as_inst().map_or(Some(operand), |used| self.map(used, inst_at));
            let mapped = mapped.unwrap_or_else(|| self.pool.poison(self.whole.type_of(operand)).into());
            self.operands.push(mapped);
        }
    }

    /// Each instruction becomes one, so that `inst_at` can tell the id of those that are yet to come.
    fn copy(
        &mut self,
        positions: Range<usize>,
        inst_at: impl Fn(usize) -> Option<Inst> + Copy,
        block_at: impl Fn(usize) -> Block,
    ) {
        let (whole, order) = (self.whole, self.order);
        let map_block = |block| block_at(order.rank(block));
        for &inst in &order.insts[positions] {
            let (mut data, name) = (whole.data(inst), whole.inst_name(inst));
            self.map_operands(inst, inst_at);
            if data.op != Op::Phi && !data.op.is_terminator() {
                if data.op.is_lifetime_marker() {
                    self.replace_marker(inst, &mut data);
                }
                self.draft.push(data, name, &self.operands);
                continue;
            }
            let block = whole.block_of(inst);
            let edges = if data.op == Op::Phi { whole.predecessors(block) } else { whole.successors(block) };
            self.labels.clear();
            self.labels.extend(edges.iter().map(|edge| map_block(edge.block)));
            self.draft.push_labelled(data, name, &self.operands, &self.labels);
            if data.op == Op::Phi {
                continue;
            }
            if let Some(construct) = whole.construct(block) {
                self.draft.set_construct(map_block(block), construct.map_blocks(map_block));
            }
            if let Some(&next) = order.blocks.get(order.rank(block) + 1) {
                self.draft.begin_block(whole.block_name(next));
            }
        }
    }

    /// Copies of a variable are accessed at every seam, inside its lifetime or not. So a marker only undefines them.
    fn replace_marker(&mut self, marker: Inst, data: &mut InstData) {
        if let Some(variable) = self.whole.operand(marker, 0).as_inst()
            && let Spot::Object(object) = self.order.spot(variable)
            && self.plan.homes[object] == Home::ByValue
        {
            *data = InstData::new(Op::Store, Type::VOID).with_flags(self.whole.flags(variable) & Flags::ALIGNMENT);
            self.operands.push(self.pool.undef(self.whole.allocated_type(variable)).into());
        }
    }

    fn finish(self) -> (Function, FxHashMap<Inst, Inst>) {
        let function = self.draft.finish(self.whole.global(), self.pool, PhiEntries::PerEdge);
        (function.unwrap_or_else(|fault| panic!("a tile is not whole: {fault}")), self.foreign)
    }
}
