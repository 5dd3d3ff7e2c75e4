//! The calls that legalization needs gone although their callee asks not to be inlined.

use super::graph::{CallGraph, Node};
use crate::Job;
use crate::edit::unused_globals::edit_pool;
use crate::facts::{is_illegal_call, uses_illegal_global};
use kernmill_engine::{Function, FunctionTraits, Id, IdSet, Shared, ids};

/// Takes `DontInline` from each function that has an illegal call, or leads to a private variable that must go.
pub(super) fn lift_bans(shared: &mut Shared, functions: &mut [&mut Function], job: &mut Job) {
    let is_banned = |function: &Function| function.traits().contains(FunctionTraits::NO_INLINE);
    if !functions.iter().any(|function| is_banned(function)) {
        return;
    }
    let graph = CallGraph::new(&shared.pool, functions, job, Function::callee);
    let mut needed = IdSet::new(functions.len());
    for node in graph.bottom_up().0 {
        job.work(functions[node.index()].inst_count());
        if graph.calls(node).iter().any(|&(_, callee)| needed.contains(callee))
            || uses_illegal_global(functions[node.index()])
        {
            needed.insert(node);
        }
    }
    for node in ids::<Node>(functions.len()) {
        for &(call, callee) in graph.calls(node) {
            if is_illegal_call(functions[node.index()], call) {
                needed.insert(callee);
            }
        }
    }
    let lifted = needed.iter().map(|node| &*functions[node.index()]).filter(|function| is_banned(function));
    let lifted: Vec<_> = lifted.map(Function::global).collect();
    edit_pool(shared, functions, job, |pool| {
        lifted.iter().for_each(|&global| pool.globals_mut()[global].traits -= FunctionTraits::NO_INLINE);
    });
}
