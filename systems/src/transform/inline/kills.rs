//! Moving the terminators that end an invocation into functions of their own.
//!
//! No path may end inside a continue construct, so a function that may discard cannot be inlined there. Once it calls
//! a function that only discards, and then returns, it can.

use super::graph::{CallGraph, Node};
use crate::Job;
use crate::analysis::Constructs;
use crate::edit::unused_globals::edit_pool;
use kernmill_engine::{
    Block, Draft, Effects, Function, FunctionTraits, Global, GlobalData, GlobalKind, Id, IdSet, Inst, InstData,
    Linkage, Op, Payload, PayloadData, PhiEntries, Place, Shared, Type, TypeKind, ids,
};

fn kills(function: &Function) -> impl Iterator<Item = Inst> + '_ {
    let ends_invocation = |&end: &Inst| {
        function.op(end) == Op::OpaqueTerminator
            && function.operand_count(end) == 0
            && function.successors(function.block_of(end)).is_empty()
    };
    function.blocks().map(|block| function.terminator(block)).filter(ends_invocation)
}

/// Whether a function that may be called can end the invocation.
pub(super) fn any_in_callees(functions: &[&mut Function]) -> bool {
    let is_callable = |function: &&&mut Function| !function.traits().contains(FunctionTraits::ENTRY_POINT);
    functions.iter().filter(is_callable).any(|function| kills(function).next().is_some())
}

/// Rewrites the functions that a continue construct calls, directly or not. Returns the new functions.
pub(super) fn wrap(shared: &mut Shared, functions: &mut [&mut Function], job: &mut Job) -> Vec<Function> {
    let mut wrapped = called_from_continues(shared, functions, job);
    wrapped.retain(|node| kills(functions[node.index()]).next().is_some());
    if wrapped.is_empty() {
        return Vec::new();
    }

    // With the pools merged, a payload means the same in every function.
    edit_pool(shared, functions, job, |_| {});
    let mut wrappers: Vec<(Payload, Global)> = Vec::new();
    let mut existing = Vec::new();
    wrapped.retain(|node| {
        let function = &*functions[node.index()];
        let is_wrapper = function.inst_count() == 1 && function.params().len() == 0;
        existing.extend(is_wrapper.then_some(function.global()));
        !is_wrapper
    });
    let mut payloads: Vec<Payload> = Vec::new();
    for function in wrapped.iter().map(|node| &*functions[node.index()]) {
        payloads.extend(kills(function).map(|kill| function.payload(kill)));
    }
    payloads.sort_unstable();
    payloads.dedup();
    edit_pool(shared, functions, job, |pool| {
        existing.iter().for_each(|&global| pool.globals_mut()[global].traits |= FunctionTraits::NO_INLINE);
        for payload in payloads {
            let ty = pool.intern_type(TypeKind::Function {
                result: Type::VOID,
                parameters: Box::default(),
                variadic: false,
            });
            let data = GlobalData::new(pool.intern_symbol(b"terminate"), GlobalKind::Function, ty, ty);
            let data = GlobalData { linkage: Linkage::Internal, traits: FunctionTraits::NO_INLINE, ..data };
            let global = pool.globals_mut().push(data);
            pool.address_of(global);
            wrappers.push((payload, global));
        }
    });

    for node in wrapped {
        let function = &mut *functions[node.index()];
        for kill in kills(function).collect::<Vec<_>>() {
            let wrapper = wrappers.iter().find(|(payload, _)| *payload == function.payload(kill));
            call_instead(function, kill, wrapper.expect("each terminator has a wrapper").1);
            job.count("wrapped", 1);
        }
        function.settle();
    }
    wrappers.into_iter().map(|(payload, global)| wrapper_body(shared, payload, global, job)).collect()
}

fn called_from_continues(shared: &Shared, functions: &[&mut Function], job: &mut Job) -> Vec<Node> {
    let graph = CallGraph::new(&shared.pool, functions, job, Function::callee);
    let mut pending = Vec::new();
    for (node, function) in
        ids::<Node>(functions.len()).zip(functions).filter(|&(node, _)| !graph.calls(node).is_empty())
    {
        let constructs = Constructs::new(function);
        let is_in_continue = |block: Block| {
            constructs.around(block).is_some_and(|region| constructs[region].innermost_continue.is_some())
        };
        pending.extend(
            graph.calls(node).iter().filter(|(call, _)| is_in_continue(function.block_of(*call))).map(|call| call.1),
        );
        job.work(function.block_count());
    }
    let mut called = IdSet::new(functions.len());
    while let Some(node) = pending.pop() {
        if called.insert(node) {
            pending.extend(graph.calls(node).iter().map(|&(_, callee)| callee));
        }
    }
    called.iter().collect()
}

fn call_instead(function: &mut Function, kill: Inst, wrapper: Global) {
    let (block, location) = (function.block_of(kill), function.location(kill));
    let effects = Effects::UNKNOWN | Effects::LANE_DEPENDENT | Effects::ORDERED;
    let payload = PayloadData { ty: Some(function.pool.global(wrapper).ty), effects, ..PayloadData::default() };
    let call =
        InstData::new(Op::Call, Type::VOID).with_payload(function.pool.intern_payload(payload)).located(location);
    let callee = function.pool.address_of(wrapper).into();
    function.insert(Place::Before(kill), call, &[callee]);

    let ty = function.result_type();
    let result = (ty != Type::VOID).then(|| function.pool.undef(ty).into());
    function.remove_terminator(block);
    function.terminate(block, InstData::new(Op::Return, Type::VOID).located(location), result.as_slice(), &[]);
}

fn wrapper_body(shared: &Shared, terminator: Payload, global: Global, job: &Job) -> Function {
    let mut draft = Draft::with_capacity(1);
    draft.begin_block(None);
    draft.push_labelled(InstData::new(Op::OpaqueTerminator, Type::VOID).with_payload(terminator), None, &[], &[]);
    let pool = &shared.pool;
    let body = draft.assemble(global, pool.fork(), pool.const_bound(), PhiEntries::PerPredecessor, job.tuning);
    body.expect("one terminator is a valid body")
}
