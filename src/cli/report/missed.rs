//! What the passes left undone, and why.

use super::findings::{Finding, Reason, Topic};
use kernmill_engine::{Buckets, Column, Flags, Function, Inst, Intrinsic, Op, TypeTraits, Value};
use kernmill_systems::analysis::alias::Touch;
use kernmill_systems::analysis::memory::{AccessKind, MemorySsa};
use kernmill_systems::analysis::scev::{self, MaxValues, ScalarEvolution};
use kernmill_systems::analysis::{Dominators, Loop, Loops};
use kernmill_systems::{Job, Options};

const DYNAMIC_INDEX: Reason = ("dynamic_index", "it has an index that is not constant at");
const CONSTANT_TABLE: Reason = ("constant_table", "it is a table of constants, with an index that is not constant at");
const PASSED: Reason = ("passed_to_call", "its address goes to the call at");
const VOLATILE: Reason = ("volatile", "it has a volatile or atomic access at");
const ESCAPES: Reason = ("address_used", "its address is needed at");
const UNSPLIT: Reason = ("not_split", "its accesses overlap, or splitting it would cost too much");

const NO_COUNT: Reason = ("count_unknown", "its trip count is not known");
const SYMBOLIC_COUNT: Reason = ("count_not_constant", "its trip count depends on a value or a specialization constant");
const INNER_LOOP: Reason = ("inner_loop", "it holds a loop that asks for it too and stays, at");
const TOO_LARGE: Reason = ("too_large", "its copies would be too large, or it holds code that may not be copied");

const PINNED: Reason = ("pinned", "it may be written at");
const MANY_WRITES: Reason = ("many_writes", "the loop has too many writes to compare it with");
const CONDITIONAL: Reason = ("not_hoisted", "not every trip is sure to run it, or its result would take a register");

/// The instructions of each loop, with those of the loops in it.
pub fn loop_sizes(function: &Function, loops: &Loops) -> Column<Loop, usize> {
    let own = |l| loops.own_blocks(l).iter().map(|&block| function.insts(block).count()).sum();
    let mut sizes: Column<Loop, usize> = loops.all().map(own).collect();
    for (l, parent) in loops.all().rev().filter_map(|l| Some((l, loops.parent(l)?))) {
        sizes[parent] += sizes[l];
    }
    sizes
}

pub fn find(
    function: &Function,
    dominators: &Dominators,
    loops: &Loops,
    loop_sizes: &Column<Loop, usize>,
    findings: &mut Vec<Finding>,
) {
    let users = std::cell::LazyCell::new(|| function.users());
    for variable in function.insts_where(|op| op == Op::Alloca) {
        let ty = function.allocated_type(variable);
        // A ray query has no other place to be.
        if !function.pool.type_traits(ty).contains(TypeTraits::TOKEN) {
            let (reason, cause) = why_in_memory(function, &users, variable);
            let bytes = function.pool.layout(ty).map_or(0, |layout| layout.size() as usize);
            findings.push(Finding::new(Topic::Local, variable, bytes).because(reason, cause));
        }
    }
    if !loops.is_empty() {
        hinted_loops(function, dominators, loops, loop_sizes, findings);
        invariant_loads(function, dominators, loops, findings);
    }
}

fn why_in_memory(function: &Function, users: &Buckets<Inst, Inst>, variable: Inst) -> (Reason, Option<Inst>) {
    let (mut pending, mut indexed, mut is_constant) = (vec![variable], None, true);
    while let Some(address) = pending.pop() {
        for &user in users.of(address) {
            match function.op(user) {
                _ if function.flags(user).intersects(Flags::NOT_SIMPLE) => return (VOLATILE, Some(user)),
                Op::Load => {}
                op if op.is_lifetime_marker() => {}
                Op::Store if function.operand(user, 1) != address.into() => {
                    is_constant &= address == variable && function.operand(user, 1).is_const()
                }
                Op::Intrinsic(Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet | Intrinsic::CopyMemory) => {
                    is_constant = false
                }
                Op::AccessChain | Op::Offset => {
                    let is_fixed = function.operands(user).skip(1).all(|index| function.pool.as_int(index).is_some());
                    indexed = indexed.or((!is_fixed).then_some(user));
                    pending.push(user);
                }
                Op::Call | Op::Invoke => return (PASSED, Some(user)),
                _ => return (ESCAPES, Some(user)),
            }
        }
    }
    match indexed {
        Some(_) => (if is_constant { CONSTANT_TABLE } else { DYNAMIC_INDEX }, indexed),
        None => (UNSPLIT, None),
    }
}

fn hinted_loops(
    function: &Function,
    dominators: &Dominators,
    loops: &Loops,
    sizes: &Column<Loop, usize>,
    findings: &mut Vec<Finding>,
) {
    let max_values = MaxValues::of(&Options::defaults(scev::OPTIONS));
    let mut scev = ScalarEvolution::new(function, dominators, loops, max_values, &Job::default());
    let mut hinted_inside: Column<Loop, Option<Inst>> = Column::filled(loops.len(), None);
    for l in loops.all().rev() {
        let (hints, at) =
            (function.loop_hints(loops.header(l), loops.latches(function, l)), function.terminator(loops.header(l)));
        let is_hinted = hints.asks_to_unroll && !hints.forbids_unrolling;
        if is_hinted {
            let counts = scev.counts(l);
            let (reason, cause) = match (counts.counted_exit, counts.symbolic_max, hinted_inside[l]) {
                (None, None, _) => (NO_COUNT, None),
                (None, Some(_), _) => (SYMBOLIC_COUNT, None),
                (Some(_), _, Some(inner)) => (INNER_LOOP, Some(inner)),
                (Some(_), _, None) => (TOO_LARGE, None),
            };
            findings.push(Finding::new(Topic::HintedLoop, at, sizes[l]).because(reason, cause));
        }
        if let Some(parent) = loops.parent(l) {
            hinted_inside[parent] = hinted_inside[parent].or(is_hinted.then_some(at)).or(hinted_inside[l]);
        }
    }
}

/// The loads whose address is the same on every trip of their innermost loop. Their size is that loop's depth.
fn invariant_loads(function: &Function, dominators: &Dominators, loops: &Loops, findings: &mut Vec<Finding>) {
    const MOST_WRITES: usize = 256;
    let memory = MemorySsa::new(function, dominators);
    let writes = memory.accesses().filter(|&access| memory.kind(access) == AccessKind::Def);
    let writes =
        Buckets::group(loops.len(), writes.filter_map(|write| Some((loops.innermost(memory.block(write))?, write))));
    for load in function.insts_where(|op| op == Op::Load) {
        let Some(l) = loops.innermost(function.block_of(load)) else { continue };
        let is_handle = function.pool.type_traits(function.ty(load)).contains(TypeTraits::HANDLE);
        if is_handle
            || function.flags(load).intersects(Flags::NOT_SIMPLE)
            || !is_fixed(function, loops, l, function.operand(load, 0))
        {
            continue;
        }
        let Some(location) = memory.access_of(load).and_then(|access| memory.location(access)) else { continue };
        let writes =
            if memory.aliases().is_constant(function, location) { &[] } else { writes.of_range(loops.nest(l)) };
        let pin =
            writes.iter().take(MOST_WRITES).find(|&&write| memory.touches(function, write, location, Touch::Write));
        let finding = Finding::new(Topic::Load, load, loops.depth(l));
        findings.push(match pin {
            Some(&write) => finding.because(PINNED, memory.inst(write)),
            None => finding.because(if writes.len() > MOST_WRITES { MANY_WRITES } else { CONDITIONAL }, None),
        });
    }
}

fn is_fixed(function: &Function, loops: &Loops, l: Loop, mut address: Value) -> bool {
    const MOST_STEPS: usize = 4;
    let is_outside = |value: Value| value.as_inst().is_none_or(|inst| !loops.contains(l, function.block_of(inst)));
    for _ in 0..MOST_STEPS {
        match function.definition(address) {
            Some((step, Op::AccessChain | Op::Offset)) if function.operands(step).skip(1).all(is_outside) => {
                address = function.operand(step, 0)
            }
            _ => break,
        }
    }
    is_outside(address)
}
