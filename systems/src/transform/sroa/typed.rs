//! Splitting where memory is typed, one level of a type at a time.
//!
//! A struct or array becomes a variable per part, and each of those is looked at in turn. A vector or matrix, and an
//! array too long to take apart at every whole load, stays one value, and accesses to its parts become extractions and
//! insertions. Whatever is indexed by a variable stays in memory, unless it is a vector.
//!
//! Where wide structs are copied so often that splitting each copy would multiply the function, they stay one value
//! too, apart from the members that must be in memory. `values` then splits only the members that change.

use super::editor::Editor;
use kernmill_engine::{Flags, Function, Inst, InstData, Intrinsic, Meaning, Op, Type, TypeKind, TypeTraits, Value};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;

/// The most parts that a whole load is assembled from.
const MOST_PARTS: u64 = 64;

pub(super) fn split_all(editor: &mut Editor) {
    let mut pending: Vec<Inst> = editor.variables.clone();
    pending.reverse();
    let avoids_splitting = copies_are_costly(editor, &pending);
    while let Some(variable) = pending.pop() {
        let Some(uses) = Uses::of(editor, variable) else { continue };
        let function = &*editor.function;
        let has_many_parts = function.pool.part_count(function.allocated_type(variable)) > Some(MOST_PARTS);
        let is_copied = !uses.loads.is_empty() && scalars_if_wide(function, variable) > 0;
        if is_copied
            && (avoids_splitting || has_many_parts)
            && peel_and_make_whole(editor, variable, &uses, &mut pending)
        {
            continue;
        }
        match uses.parts_to_make(editor, variable) {
            Some(parts) => split(editor, variable, &uses, &parts, &mut pending),
            None => make_accesses_whole(editor, variable, &uses),
        }
    }
}

/// About how many scalars the variable has if it is a wide struct, and otherwise zero.
fn scalars_if_wide(function: &Function, variable: Inst) -> usize {
    const WIDE: u64 = 16;
    let (pool, ty) = (&function.pool, function.allocated_type(variable));
    let words = pool.layout(ty).map_or(0, |layout| layout.size() / 4);
    let is_wide = words > WIDE && matches!(pool.type_kind(ty), TypeKind::Struct { .. });
    if is_wide { words.min(1 << 16) as usize } else { 0 }
}

/// Whether the whole loads and stores of wide structs move more scalars than twice the function's instructions.
fn copies_are_costly(editor: &mut Editor, variables: &[Inst]) -> bool {
    let mut moved = 0;
    for &variable in variables {
        let scalars = scalars_if_wide(editor.function, variable);
        if scalars > 0 {
            let users = editor.users(variable);
            moved += scalars
                * users.iter().filter(|&&user| matches!(editor.function.op(user), Op::Load | Op::Store)).count();
        }
    }
    moved > 2 * editor.function.inst_count() + 256
}

/// The direct users of a variable.
#[derive(Default)]
struct Uses {
    loads: Vec<Inst>,
    stores: Vec<Inst>,
    chains: Vec<Inst>,
    declarations: Vec<Inst>,
}

impl Uses {
    /// Lowers copies of the variable and of its address on the way. `None` if it is used in any other way.
    fn of(editor: &mut Editor, variable: Inst) -> Option<Self> {
        let mut uses = Self::default();
        for user in plain_users(editor, variable) {
            match editor.function.op(user) {
                Op::AccessChain => uses.chains.push(user),
                Op::Debug(_) => uses.declarations.push(user),
                Op::Load if is_plain_access(editor.function, user, variable) => uses.loads.push(user),
                Op::Store if is_plain_access(editor.function, user, variable) => uses.stores.push(user),
                _ => return None,
            }
        }
        Some(uses)
    }

    /// The indices of the parts that get a variable, or `None` if the variable is not to be split.
    fn parts_to_make(&self, editor: &mut Editor, variable: Inst) -> Option<Vec<u64>> {
        let (pool, ty) = (&editor.function.pool, editor.function.allocated_type(variable));
        let count = pool
            .part_count(ty)
            .filter(|_| matches!(pool.type_kind(ty), TypeKind::Struct { .. } | TypeKind::Array { .. }))?;
        let first_index = |&chain: &Inst| pool.as_u64(editor.function.operand(chain, 1)).filter(|&index| index < count);
        let mut parts: Vec<u64> = self.chains.iter().map(first_index).collect::<Option<_>>()?;
        // What holds a handle has no legal form in memory, whatever splitting it costs.
        let must_go = pool.type_traits(ty).intersects(TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER);
        if !self.loads.is_empty() {
            if count > if must_go { u16::MAX.into() } else { MOST_PARTS } {
                return None;
            }
            parts.extend(0..count);
        }
        parts.sort_unstable();
        parts.dedup();
        let cost = 2 * parts.len() * (self.loads.len() + self.stores.len());
        (must_go || editor.budget.spend(cost)).then_some(parts)
    }
}

/// The users of an address, once copies of it are replaced by it and copies of its contents by a load and a store.
fn plain_users(editor: &mut Editor, address: Inst) -> SmallVec<[Inst; 8]> {
    let (mut pending, mut users) = (editor.users(address), SmallVec::<[Inst; 8]>::new());
    while let Some(user) = pending.pop() {
        let function = &*editor.function;
        match function.op(user) {
            Op::Copy | Op::AccessChain
                if function.operand_count(user) == 1 && function.ty(user) == function.ty(address) =>
            {
                pending.extend(editor.users(user));
                editor.replace_address(user, address.into());
            }
            Op::Intrinsic(Intrinsic::CopyMemory) => match lower_copy(editor, user) {
                Some(pair) => {
                    users.extend(pair.into_iter().filter(|&inst| editor.function.operand(inst, 0) == address.into()))
                }
                None => users.push(user),
            },
            Op::Removed => {}
            _ => users.push(user),
        }
    }
    users.sort_unstable();
    users.dedup();
    users
}

/// Turns a plain copy into a load and a store.
fn lower_copy(editor: &mut Editor, copy: Inst) -> Option<[Inst; 2]> {
    let function = &*editor.function;
    let (to, from) = (function.operand(copy, 0), function.operand(copy, 1));
    let ty = function.pool.pointee(function.type_of(from))?;
    let is_plain = function.flags(copy).is_empty() && function.payload(copy) == kernmill_engine::Payload::NONE;
    if !is_plain || function.pool.pointee(function.type_of(to)) != Some(ty) {
        return None;
    }
    let load = editor.insert(copy, InstData::new(Op::Load, ty), &[from]);
    let store = editor.insert(copy, InstData::new(Op::Store, Type::VOID), &[to, load.into()]);
    editor.function.remove(copy);
    Some([load, store])
}

/// A load or store of the pointee's own type, that does not store the address itself.
fn is_plain_access(function: &Function, access: Inst, address: Inst) -> bool {
    let stored = (function.op(access) == Op::Store).then(|| function.operand(access, 1));
    let ty = stored.map_or(function.ty(access), |value| function.type_of(value));
    function.pool.pointee(function.ty(address)) == Some(ty)
        && stored != Some(address.into())
        && !function.flags(access).intersects(Flags::NOT_SIMPLE)
}

fn split(editor: &mut Editor, whole: Inst, uses: &Uses, indices: &[u64], pending: &mut Vec<Inst>) {
    let parts = move_to_parts(editor, whole, &uses.chains, &uses.declarations, indices);
    for &store in &uses.stores {
        let value = editor.function.operand(store, 1);
        let data = InstData::new(Op::Store, Type::VOID).with_flags(editor.function.flags(store) & Flags::INITIALIZER);
        for (&index, &(part, part_type)) in &parts {
            let index = editor.index(index);
            let extracted = editor.compute(store, Op::Extract, part_type, &[value, index]);
            editor.insert(store, data, &[part.into(), extracted]);
        }
        editor.function.remove(store);
    }
    for &load in &uses.loads {
        let load_part =
            |&(part, ty): &(Inst, Type)| Value::from(editor.insert(load, InstData::new(Op::Load, ty), &[part.into()]));
        let values: Vec<Value> = parts.values().map(load_part).collect();
        rewrite_load(editor, load, Op::Construct, &values);
    }
    editor.remove_whole(whole, !parts.is_empty());
    pending.extend(parts.values().rev().map(|&(part, _)| part));
}

/// Gives those parts variables of their own, with their types, and points the access chains at them.
fn move_to_parts(
    editor: &mut Editor,
    whole: Inst,
    chains: &[Inst],
    declarations: &[Inst],
    indices: &[u64],
) -> BTreeMap<u64, (Inst, Type)> {
    let ty = editor.function.allocated_type(whole);
    let mut parts = BTreeMap::new();
    for &index in indices {
        let pool = &editor.function.pool;
        let Some(part_type) = pool.part_type(ty, index) else { continue };
        let start = pool.part_offset(ty, index).unwrap_or(0);
        let bytes = start..start.saturating_add(pool.layout(part_type).map_or(0, |layout| layout.size()));
        let part = editor.add_part(whole, part_type);
        declarations.iter().for_each(|&record| editor.declare_part(record, part, bytes.clone(), Some(index)));
        parts.insert(index, (part, part_type));
    }
    for &chain in chains {
        let mut operands = editor.function.operand_list(chain);
        let (part, _) = parts[&editor.function.pool.as_u64(operands.remove(1)).unwrap_or_default()];
        operands[0] = part.into();
        if operands.len() == 1 && editor.function.ty(chain) == editor.function.ty(part) {
            editor.replace_address(chain, part.into());
        } else {
            editor.function.set_operands(chain, &operands);
            editor.note_uses(chain);
        }
    }
    parts
}

/// Turns a load into a pure operation that keeps the notes on its result.
fn rewrite_load(editor: &mut Editor, load: Inst, op: Op, operands: &[Value]) {
    let old = editor.function.data(load);
    let notes = editor.function.pool.retain_notes(old.notes, |meaning| meaning == Meaning::Relaxed);
    editor.function.rewrite(load, InstData { notes, ..InstData::new(op, old.ty).located(old.location) }, operands);
}

/// The way from a variable to one part: literal indices, and then perhaps a variable lane of the vector they lead to.
#[derive(Clone)]
struct Path {
    indices: SmallVec<[Value; 4]>,
    /// What `indices` lead to.
    ty: Type,
    lane: Option<Value>,
}

impl Path {
    fn extended(&self, editor: &mut Editor, chain: Inst) -> Option<Self> {
        /// No valid module has a longer one, and each access holds a copy.
        const LONGEST: usize = 255;
        let mut path = (self.indices.len() <= LONGEST).then(|| self.clone())?;
        for index in editor.function.operand_list(chain).into_iter().skip(1) {
            let pool = &editor.function.pool;
            let count = pool.part_count(path.ty).filter(|_| path.lane.is_none())?;
            match pool.as_u64(index).filter(|&index| index < count) {
                Some(index) => {
                    path.ty = pool.part_type(path.ty, index)?;
                    path.indices.push(editor.index(index));
                }
                None if pool.scalar_of(path.ty) != path.ty => path.lane = Some(index),
                None => return None,
            }
        }
        Some(path)
    }
}

/// The access chains into a variable, and the loads and stores at their ends.
#[derive(Default)]
struct PartAccesses {
    chains: Vec<Inst>,
    accesses: Vec<(Inst, Path)>,
}

impl PartAccesses {
    /// `None` unless all that these chains lead to can be done on the variable's value.
    fn of(editor: &mut Editor, variable: Inst, chains: &[Inst]) -> Option<Self> {
        let root = Path { indices: SmallVec::new(), ty: editor.function.allocated_type(variable), lane: None };
        let mut pending: Vec<(Inst, Path)> = chains.iter().map(|&chain| (chain, root.clone())).collect();
        let mut found = Self::default();
        while let Some((chain, base)) = pending.pop() {
            let path = base.extended(editor, chain)?;
            found.chains.push(chain);
            for user in plain_users(editor, chain) {
                match editor.function.op(user) {
                    Op::AccessChain => pending.push((user, path.clone())),
                    Op::Load | Op::Store if is_plain_access(editor.function, user, chain) => {
                        found.accesses.push((user, path.clone()))
                    }
                    Op::Debug(_) => {}
                    _ => return None,
                }
            }
        }
        Some(found)
    }

    fn make_whole(self, editor: &mut Editor, variable: Inst) {
        for (access, path) in self.accesses {
            access_through_whole(editor, variable, access, &path);
        }
        self.chains.into_iter().for_each(|chain| editor.function.remove(chain));
    }
}

fn is_plain_value(function: &Function, variable: Inst) -> bool {
    function.pool.type_traits(function.allocated_type(variable)).is_empty()
}

/// Leaves only whole loads and stores of the variable, if that is possible, so that it can be promoted.
fn make_accesses_whole(editor: &mut Editor, variable: Inst, uses: &Uses) {
    if !uses.chains.is_empty()
        && is_plain_value(editor.function, variable)
        && let Some(accesses) = PartAccesses::of(editor, variable, &uses.chains)
    {
        accesses.make_whole(editor, variable);
        editor.job.count("made-whole", 1);
    }
}

/// As `make_accesses_whole` for a struct, where each member that prevents it gets a variable of its own first.
/// Tells whether it did that.
fn peel_and_make_whole(editor: &mut Editor, variable: Inst, uses: &Uses, pending: &mut Vec<Inst>) -> bool {
    if !is_plain_value(editor.function, variable) {
        return false;
    }
    let mut by_member: BTreeMap<u64, Vec<Inst>> = BTreeMap::new();
    for &chain in &uses.chains {
        let member = editor.function.operands(chain).nth(1).and_then(|index| editor.function.pool.as_u64(index));
        let Some(member) = member else { return false };
        by_member.entry(member).or_default().push(chain);
    }
    let (mut peeled, mut peeled_chains, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (member, chains) in by_member {
        match PartAccesses::of(editor, variable, &chains) {
            Some(accesses) => others.push(accesses),
            None => {
                peeled.push(member);
                peeled_chains.extend(chains);
            }
        }
    }
    if !peeled.is_empty() && !editor.budget.spend(2 * peeled.len() * (uses.loads.len() + uses.stores.len())) {
        return false;
    }

    // The whole keeps a stale copy of each peeled member, which every whole load replaces.
    let parts = move_to_parts(editor, variable, &peeled_chains, &uses.declarations, &peeled);
    let ty = editor.function.allocated_type(variable);
    for (&index, &(part, part_type)) in &parts {
        let index = editor.index(index);
        for &store in &uses.stores {
            let member = editor.compute(store, Op::Extract, part_type, &[editor.function.operand(store, 1), index]);
            editor.insert(store, InstData::new(Op::Store, Type::VOID), &[part.into(), member]);
        }
        pending.push(part);
    }
    for &load in uses.loads.iter().filter(|_| !parts.is_empty()) {
        let mut whole = Value::from(editor.insert(load, InstData::new(Op::Load, ty), &[variable.into()]));
        for (&index, &(part, part_type)) in &parts {
            let operands = [
                whole,
                editor.insert(load, InstData::new(Op::Load, part_type), &[part.into()]).into(),
                editor.index(index),
            ];
            whole = editor.insert(load, InstData::new(Op::Insert, ty), &operands).into();
        }
        editor.function.replace(load, whole);
    }
    for accesses in others {
        accesses.make_whole(editor, variable);
    }
    editor.job.count("made-whole", 1);
    true
}

fn access_through_whole(editor: &mut Editor, variable: Inst, access: Inst, path: &Path) {
    let ty = editor.function.allocated_type(variable);
    let whole = Value::from(editor.insert(access, InstData::new(Op::Load, ty), &[variable.into()]));
    let with_indices =
        |first: &[Value]| -> SmallVec<[Value; 6]> { first.iter().chain(&path.indices).copied().collect() };
    let vector = path.lane.map(|lane| match *path.indices {
        [] => (whole, lane),
        _ => (editor.compute(access, Op::Extract, path.ty, &with_indices(&[whole])), lane),
    });
    if editor.function.op(access) == Op::Load {
        let (op, operands) = match vector {
            Some((vector, lane)) => (Op::ExtractElement, smallvec![vector, lane]),
            None if path.indices.is_empty() => (Op::Copy, smallvec![whole]),
            None => (Op::Extract, with_indices(&[whole])),
        };
        return rewrite_load(editor, access, op, &operands);
    }
    let mut value = editor.function.operand(access, 1);
    if let Some((vector, lane)) = vector {
        value = editor.compute(access, Op::InsertElement, path.ty, &[vector, value, lane]);
    }
    if !path.indices.is_empty() {
        value = editor.compute(access, Op::Insert, ty, &with_indices(&[whole, value]));
    }
    editor.insert(access, InstData::new(Op::Store, Type::VOID), &[variable.into(), value]);
    editor.function.remove(access);
}
