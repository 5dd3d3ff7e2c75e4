//! A variable that only ever holds a copy of memory that no longer changes is replaced by that memory.
//!
//! This is what removes the copy of an array that is passed by value and then indexed by a variable. The source may be
//! read-only memory, another local that nothing writes after the copy, or a local that was given the same value.
//! Front ends copy read-only memory member by member or into a twin type. Such a copy becomes one load first.

use super::editor::{Editor, derives_address};
use crate::analysis::{Cached, Dominators};
use crate::edit::add_view;
use crate::edit::promote::forget_declaration;
use crate::facts::{MemoryPart, viewed};
use kernmill_engine::{
    Attributes, Block, Column, Flags, Function, Inst, InstData, Intrinsic, Op, Place, SpaceKind, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// What happens to a variable that does not escape.
#[derive(Default)]
struct Summary {
    writes: SmallVec<[Inst; 4]>,
    reads: SmallVec<[Inst; 4]>,
    /// Each after the one that it is derived from.
    addresses: SmallVec<[Inst; 4]>,
    markers: SmallVec<[Inst; 4]>,
}

/// Tells whether it made a view, which the caller must then remove.
pub(super) fn forward_copies(editor: &mut Editor, dominators: &mut Cached<Dominators>) -> bool {
    let is_composite = |&variable: &Inst| editor.function.pool.is_aggregate(editor.function.allocated_type(variable));
    let variables: Vec<Inst> = editor.variables.iter().copied().filter(is_composite).collect();
    let mut summaries: FxHashMap<Inst, Summary> =
        variables.iter().filter_map(|&v| Some((v, summarize(editor, v)?))).collect();
    let only_write = |&variable: &Inst| match summaries.get(&variable)?.writes[..] {
        [write] if is_whole_copy(editor.function, write, variable) => Some((write, variable)),
        _ => None,
    };
    let mut copies: Vec<(Inst, Inst)> = variables.iter().filter_map(only_write).collect();
    if copies.is_empty() {
        return false;
    }
    let mut has_views = false;
    if editor.function.pool.target().has_notional_layout {
        for &(write, variable) in &copies {
            has_views |= load_whole(editor, write, &summaries[&variable]) == Some(true);
        }
    }
    let order = Order::new(editor.function, dominators.get(editor.function, editor.job.tuning));
    summaries.values_mut().for_each(|summary| summary.writes.sort_by_key(|&write| order.positions[write]));
    copies.sort_by_key(|&(write, _)| order.positions[write]);
    // For each value, the last variable that was given it and stays, with that store.
    let mut holders: FxHashMap<Value, (Inst, Inst)> = FxHashMap::default();
    for (write, variable) in copies {
        let (function, summary) = (&*editor.function, &summaries[&variable]);
        if !summary.reads.iter().all(|&read| order.dominates(function, write, read)) {
            continue;
        }
        let stored = (function.op(write) == Op::Store).then(|| function.operand(write, 1));
        let twin =
            stored.and_then(|value| holders.get(&value)).filter(|&&(store, _)| order.dominates(function, store, write));
        let source =
            twin.map(|&(_, holder)| holder.into()).or_else(|| stable_source(function, write, &summaries, &order));
        match source.filter(|&source| can_stand_in(function, source, variable, summary, &order)) {
            Some(source) => replace_variable(editor, variable, source, &mut summaries),
            None => holders.extend(stored.map(|value| (value, (write, variable)))),
        }
    }
    editor.variables.retain(|&variable| !editor.function.is_removed(variable));
    has_views
}

/// If the store copies a part of read-only memory in pieces, and splitting could not remove the copy, lets it store one
/// load of that part. Tells whether that took a view.
fn load_whole(editor: &mut Editor, store: Inst, summary: &Summary) -> Option<bool> {
    let function = &mut *editor.function;
    let value = function.operand(store, 1);
    let has_variable_index = |&address: &Inst| function.operands(address).skip(1).any(|index| !index.is_const());
    let is_pieced =
        matches!(function.definition(value)?.1, Op::Extract | Op::Construct | Op::Intrinsic(Intrinsic::CopyLogical));
    if function.op(store) != Op::Store || !is_pieced || !summary.addresses.iter().any(has_variable_index) {
        return None;
    }
    let part = MemoryPart::copied_as(function, value, &mut editor.budget)?;
    if !is_read_only(function, root_of(function, part.address)?) {
        return None;
    }
    let (pointer, operands) = part.chain(function)?;
    let (place, location, ty) = (Place::Before(store), function.location(store), function.type_of(value));
    let mut address = part.address;
    if operands.len() > 1 {
        address = function.insert(place, InstData::new(Op::AccessChain, pointer).located(location), &operands).into();
    }
    let needs_view = function.pool.pointee(pointer) != Some(ty);
    if needs_view {
        let twin = function.pool.pointer_type(function.pool.address_space(pointer)?, ty);
        address = add_view(function, store, address, twin);
    }
    let load = function.insert(place, InstData::new(Op::Load, ty).located(location), &[address]);
    function.set_operand(store, 1, load);
    // The summaries of other variables list their loads, and only loads of the global can go here.
    function.remove_if_dead(value, |_, _| {});
    Some(needs_view)
}

/// Whether it is the address of a global that nothing writes.
fn is_read_only(function: &Function, root: Value) -> bool {
    let pool = &function.pool;
    let Some((global, space)) = pool.as_global(root).zip(pool.address_space(function.type_of(root))) else {
        return false;
    };
    pool.target().space_kind(space) == SpaceKind::Input
        || pool.global(global).facts.attributes.contains(Attributes::NOT_WRITTEN)
}

fn summarize(editor: &mut Editor, variable: Inst) -> Option<Summary> {
    let mut summary = Summary { addresses: smallvec![variable], ..Summary::default() };
    let mut next = 0;
    while let Some(&address) = summary.addresses.get(next) {
        next += 1;
        for user in editor.users(address) {
            let function = &*editor.function;
            let is_at = |index| function.operand(user, index) == address.into();
            let list = match function.op(user) {
                _ if function.flags(user).intersects(Flags::NOT_SIMPLE) => return None,
                Op::Debug(_) => continue,
                Op::Load => &mut summary.reads,
                Op::Store if !is_at(1) => &mut summary.writes,
                Op::Intrinsic(Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet | Intrinsic::CopyMemory) => {
                    if is_at(0) {
                        &mut summary.writes
                    } else {
                        &mut summary.reads
                    }
                }
                op if op.is_lifetime_marker() => &mut summary.markers,
                op if derives_address(op) => &mut summary.addresses,
                _ => return None,
            };
            list.push(user);
        }
    }
    Some(summary)
}

fn is_whole_copy(function: &Function, write: Inst, variable: Inst) -> bool {
    let (pool, ty) = (&function.pool, function.allocated_type(variable));
    let is_whole = match function.op(write) {
        Op::Store => function.type_of(function.operand(write, 1)) == ty,
        Op::Intrinsic(Intrinsic::CopyMemory) => true,
        Op::Intrinsic(Intrinsic::MemSet) => false,
        _ => pool
            .as_u64(function.operand(write, 2))
            .is_some_and(|length| pool.layout(ty).is_some_and(|l| l.stride == length)),
    };
    is_whole && function.operand(write, 0) == variable.into()
}

/// The address that the write copies from, if the memory there is the same whenever the copy is read.
fn stable_source(
    function: &Function,
    write: Inst,
    summaries: &FxHashMap<Inst, Summary>,
    order: &Order,
) -> Option<Value> {
    let (reader, source) = match function.definition(function.operand(write, 1)) {
        _ if function.op(write) != Op::Store => (write, function.operand(write, 1)),
        Some((load, Op::Load)) if function.flags(load) - Flags::ALIGNMENT == Flags::empty() => {
            (load, function.operand(load, 0))
        }
        _ => return None,
    };
    let root = root_of(function, source)?;
    let is_stable = match function.pool.as_global(root) {
        Some(_) => is_read_only(function, root),
        // A single write that dominates the copy runs again only before the copy does.
        None => match summaries.get(&root.as_inst()?)?.writes[..] {
            [] => true,
            [only] if order.dominates(function, only, reader) => true,
            [.., last] => order.positions[last] < order.earliest_after(function, reader),
        },
    };
    is_stable.then_some(source)
}

/// The object behind a few unmarked address computations.
fn root_of(function: &Function, mut address: Value) -> Option<Value> {
    const DEPTH: usize = 8;
    for _ in 0..DEPTH {
        match function.definition(address) {
            Some((inst, Op::Offset | Op::AccessChain)) if function.meanings(inst).next().is_none() => {
                address = function.operand(inst, 0)
            }
            _ => match viewed(function, address) {
                Some(real) => address = real,
                None => return Some(address),
            },
        }
    }
    None
}

fn can_stand_in(function: &Function, source: Value, variable: Inst, summary: &Summary, order: &Order) -> bool {
    let (pool, source_type) = (&function.pool, function.type_of(source));
    let is_available = function.definition(source).is_none_or(|(inst, op)| {
        op == Op::Alloca || summary.addresses[1..].iter().all(|&address| order.dominates(function, inst, address))
    });
    let fits = if pool.target().has_typed_memory {
        let only_chains = summary.addresses[1..].iter().all(|&address| function.op(address) == Op::AccessChain);
        only_chains && pool.pointee(source_type) == Some(function.allocated_type(variable))
    } else {
        let alignment = match function.definition(source) {
            Some((inst, op)) => function.flags(inst).alignment().filter(|_| op == Op::Alloca),
            None => pool.as_global(source).and_then(|global| pool.global(global).facts.alignment).map(u64::from),
        };
        source_type == function.ty(variable) && alignment.is_some() && alignment >= function.flags(variable).alignment()
    };
    is_available && fits && root_of(function, source) != Some(variable.into())
}

fn replace_variable(editor: &mut Editor, variable: Inst, source: Value, summaries: &mut FxHashMap<Inst, Summary>) {
    let Some(summary) = summaries.remove(&variable) else { return };
    let function = &mut *editor.function;
    let root = root_of(function, source).and_then(Value::as_inst);
    // The source must now live as long as the copy did.
    let source_markers =
        root.and_then(|root| summaries.get_mut(&root)).map(|summary| std::mem::take(&mut summary.markers));
    summary.markers.iter().chain(source_markers.iter().flatten()).for_each(|&marker| function.remove(marker));
    if let Some((alloca, Op::Alloca)) = function.definition(source) {
        function.move_to(alloca, Place::Start(Block::ENTRY));
    }
    let copied = function.operand(summary.writes[0], 1);
    function.remove(summary.writes[0]);
    let space = function.pool.address_space(function.type_of(source)).unwrap_or_default();
    for &address in &summary.addresses {
        if let Some(pointee) = function.pool.pointee(function.ty(address)) {
            let ty =
                if address == variable { function.type_of(source) } else { function.pool.pointer_type(space, pointee) };
            function.rewrite(address, InstData { ty, ..function.data(address) }, &function.operand_list(address));
        }
    }
    for user in editor.users(variable) {
        // A declaration may name a variable, but not a place inside one.
        if editor.function.op(user).is_debug() && root.is_none_or(|root| source != root.into()) {
            forget_declaration(editor.function, user);
        }
    }
    editor.replace_address(variable, source);
    if let Some((load, Op::Load)) =
        editor.function.definition(copied).filter(|&(inst, _)| editor.function.use_count(inst) == 0)
    {
        editor.function.remove(load);
    }
    editor.job.count("forwarded", 1);
}

/// Instructions by their place in reverse post-order.
struct Order<'a> {
    dominators: &'a Dominators,
    positions: Column<Inst, u32>,
    /// For each rank, a position before which no block of that rank or a later one can lead, if it can lead back at all.
    floors: Vec<Option<u32>>,
}

impl<'a> Order<'a> {
    fn new(function: &Function, dominators: &'a Dominators) -> Self {
        let (mut positions, mut starts, mut next) = (Column::filled(function.inst_bound(), 0), Vec::new(), 0);
        for &block in dominators.order() {
            starts.push(next);
            for inst in function.insts_with_debug(block) {
                next += 1;
                positions[inst] = next;
            }
        }
        let mut lowest_targets = vec![usize::MAX; starts.len() + 1];
        for (rank, &block) in dominators.order().iter().enumerate().rev() {
            let targets = function.successors(block).iter().map(|edge| dominators.rank(edge.block));
            lowest_targets[rank] = targets.fold(lowest_targets[rank + 1], usize::min);
        }
        let mut floors: Vec<Option<u32>> = Vec::with_capacity(starts.len());
        for (rank, &target) in lowest_targets[..starts.len()].iter().enumerate() {
            floors.push((target <= rank).then(|| floors.get(target).copied().flatten().unwrap_or(starts[target])));
        }
        Self { dominators, positions, floors }
    }

    fn dominates(&self, function: &Function, first: Inst, second: Inst) -> bool {
        let is_before = self.positions[first] < self.positions[second];
        is_before && self.dominators.dominates(function.block_of(first), function.block_of(second))
    }

    /// No instruction with a lower position can run after this one.
    fn earliest_after(&self, function: &Function, inst: Inst) -> u32 {
        self.floors[self.dominators.rank(function.block_of(inst))].unwrap_or(self.positions[inst])
    }
}
