//! Narrowing what the calls that stay may do, from their callees' bodies.

use super::graph::CallGraph;
use crate::Job;
use crate::analysis::Constructs;
use crate::edit::unused_globals::edit_pool;
use kernmill_engine::{Column, Effects, Flags, Function, Global, Id, Inst, Linkage, Op, Shared, SpaceKind, Value};

/// What a body can show to be absent.
const PROVABLE: Effects =
    Effects::MEMORY.union(Effects::MAY_LEAVE).union(Effects::ORDERED).union(Effects::LANE_DEPENDENT);
const ARGUMENTS: Effects = Effects::READS_ARGUMENTS.union(Effects::WRITES_ARGUMENTS);
const SHARED: Effects = Effects::READS_SHARED.union(Effects::WRITES_SHARED);
const PRIVATE: Effects = Effects::READS_PRIVATE.union(Effects::WRITES_PRIVATE);

pub(super) fn narrow(shared: &mut Shared, functions: &mut [&mut Function], job: &mut Job) {
    let graph = CallGraph::new(&shared.pool, functions, job, Function::callee);
    if !graph.has_calls() {
        return;
    }
    let ((order, recursive), call_counts) = (graph.bottom_up(), graph.call_counts());
    let mut known: Column<Global, Effects> = shared.pool.globals().values().iter().map(|data| data.effects).collect();
    let mut narrowed = Vec::new();
    for node in order.into_iter().filter(|&node| call_counts[node] > 0 && !recursive.contains(node)) {
        let (function, global) = (&*functions[node.index()], functions[node.index()].global());
        // An equivalent definition may do what this one was optimized not to.
        if matches!(shared.pool.global(global).linkage, Linkage::Internal | Linkage::Exported)
            && let Some(effects) = of_body(function, &known, job)
            && known[global].intersects(PROVABLE - effects)
        {
            known[global] -= PROVABLE - effects;
            narrowed.push(global);
        }
    }
    job.count("narrowed", narrowed.len());
    if !narrowed.is_empty() {
        edit_pool(shared, functions, job, |pool| {
            narrowed.iter().for_each(|&global| pool.globals_mut()[global].effects = known[global]);
        });
    }
}

/// `None` as soon as it is clear that no pass would gain from the answer.
fn of_body(function: &Function, known: &Column<Global, Effects>, job: &mut Job) -> Option<Effects> {
    let mut all = Effects::empty();
    let matters = |op| {
        use Op::*;
        matches!(op, Load | Store | Call | Invoke | Intrinsic(_) | Opaque | OpaqueTerminator | Resume)
    };
    for inst in function.insts_where(matters) {
        if is_plain_local_access(function, inst) {
            continue;
        }
        let mut effects = function.effects(inst);
        if matches!(function.op(inst), Op::Call | Op::Invoke) && !function.has_bundles(inst) {
            effects &= function.callee(inst).map_or(Effects::all(), |callee| known[callee]);
        }
        all |= effects - ARGUMENTS;
        if effects.intersects(ARGUMENTS) {
            all |= through_operands(function, inst, effects);
        }
        if all.contains(Effects::WRITES_SHARED | Effects::WRITES_PRIVATE) {
            return None;
        }
    }
    job.work(function.inst_count());
    let may_loop = function.block_count() > 1 && Constructs::new(function).has_cycle(function);
    Some(if may_loop { all | Effects::MAY_NOT_RETURN } else { all })
}

/// Most of what a front end emits.
#[inline]
fn is_plain_local_access(function: &Function, inst: Inst) -> bool {
    matches!(function.op(inst), Op::Load | Op::Store)
        && matches!(function.definition(function.operand(inst, 0)), Some((_, Op::Alloca)))
        && !function.flags(inst).intersects(Flags::NOT_SIMPLE)
}

/// The instruction's accesses through its operands, as its function's callers see them.
fn through_operands(function: &Function, inst: Inst, effects: Effects) -> Effects {
    let mut kinds = Effects::empty();
    kinds.set(Effects::READS, effects.contains(Effects::READS_ARGUMENTS));
    kinds.set(Effects::WRITES, effects.contains(Effects::WRITES_ARGUMENTS));
    let count = match function.op(inst) {
        Op::Store => 1,
        Op::Call | Op::Invoke => function.operand_count(inst) - 1,
        _ => function.operand_count(inst),
    };
    function.operands(inst).take(count).map(|operand| reached_by(function, operand)).collect::<Effects>() & kinds
}

fn reached_by(function: &Function, mut address: Value) -> Effects {
    // A longer chain of offsets counts as leading anywhere.
    const STEPS: usize = 8;
    let pool = &function.pool;
    let ty = pool.scalar_of(function.type_of(address));
    let Some(space) = pool.address_space(ty) else {
        let is_number = pool.int_width(ty).is_some() || pool.float_kind(ty).is_some();
        return if is_number { Effects::empty() } else { ARGUMENTS | SHARED | PRIVATE };
    };
    for _ in 0..STEPS {
        match function.definition(address) {
            Some((_, Op::Alloca)) => return Effects::empty(),
            Some((_, Op::Param)) => return ARGUMENTS,
            Some((inst, Op::Offset | Op::AccessChain)) => address = function.operand(inst, 0),
            _ => break,
        }
    }
    let memory = match pool.target().space_kind(space) {
        SpaceKind::Generic | SpaceKind::Input => SHARED | PRIVATE,
        kind if kind.is_private() => PRIVATE,
        _ => SHARED,
    };
    if address.is_const() { memory } else { memory | ARGUMENTS }
}
