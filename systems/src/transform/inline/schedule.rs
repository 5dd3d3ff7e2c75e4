//! The order of the work, and the budget.
//!
//! A function holds a fork of the pool only while its level is at work. So the pool is merged and frozen in place after
//! each level at that level's cost, and a finished callee's ids mean the same in all its callers.

use super::body::{Body, Shape};
use super::frames::{MAX_FRAMES, drop_middle_frames};
use super::graph::{CallGraph, Node};
use super::sites::{Plan, wanted_callee};
use super::{Rules, copy, returns};
use crate::analysis::Constructs;
use crate::edit::records;
use crate::edit::unused_globals::Reach;
use crate::facts::{holds_illegal_values, is_illegal_call, needs_legalization, uses_illegal_global};
use crate::{Analyses, Job, blaming};
use kernmill_engine::{Buckets, Column, Const, Function, Global, Id, IdSet, Op, Pool, Shared, entity, ids};

/// A body this small costs about what its call does, so the budget does not count it.
const TINY: usize = 8;
/// Copies that legalization needs may pass the budget by this much, which is more than a SPIR-V module has ids for.
const MAX_FORCED: usize = 1 << 22;

entity! {
    /// A function's level is above those of all that it may inline.
    struct Level = "level";
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It is inlined nowhere.
    Caller,
    /// One call is all that needs it.
    Moved,
    Copied,
}

/// The functions that are not being changed.
pub(super) struct Callees<'a> {
    graph: &'a CallGraph,
    functions: Column<Node, Option<&'a mut Function>>,
    bodies: Column<Node, Option<Body>>,
}

impl Callees<'_> {
    /// The body, if its calls may be inlined.
    pub fn offer(&self, global: Global) -> Option<(Node, &Body)> {
        let node = self.graph.node(global)?;
        Some((node, self.bodies[node].as_ref()?))
    }

    /// A callee that was offered. Its own pool is a stand-in, so read its ids with the caller's.
    pub fn get(&self, node: Node) -> (&Function, &Body) {
        self.functions[node]
            .as_deref()
            .zip(self.bodies[node].as_ref())
            .expect("a callee is finished before its callers")
    }
}

pub(super) fn run(shared: &mut Shared, functions: &mut [&mut Function], reach: &Reach, rules: Rules, job: &mut Job) {
    let graph = CallGraph::new(&shared.pool, functions, job, wanted_callee);
    let (order, recursive) = graph.bottom_up();
    let call_counts = graph.call_counts();
    let mut roles = roles(&graph, functions, &call_counts, reach);
    recursive.iter().for_each(|node| roles[node] = Role::Caller);
    let (levels, level_count) = levels(&graph, &order, &roles);

    let size: usize = functions.iter().map(|function| function.inst_count()).sum();
    let allowance = rules.max_growth.saturating_add(2 * size);
    let growth = Growth {
        left: if job.tuning.tiny_budgets { size / 4 } else { allowance },
        forced: 0,
        needed: illegal_callees(&graph, functions),
    };
    let stand_in = Pool::default();
    functions.iter_mut().for_each(|function| function.pool = stand_in.fork());
    let callees = Callees {
        graph: &graph,
        bodies: functions.iter().map(|_| None).collect(),
        functions: functions.iter_mut().map(|function| Some(&mut **function)).collect(),
    };
    let mut schedule =
        Schedule { shared, callees, roles, call_counts, growth, rules, stand_in, inlined: IdSet::default() };
    ids(level_count).for_each(|level| schedule.advance(levels.of(level), job));
    schedule.finish_unmoved(job);
    functions.iter_mut().for_each(|function| function.pool = shared.pool.fork());
}

fn roles(
    graph: &CallGraph,
    functions: &[&mut Function],
    call_counts: &Column<Node, usize>,
    reach: &Reach,
) -> Column<Node, Role> {
    let role = |(function, &calls): (&&mut Function, &usize)| match calls {
        0 => Role::Caller,
        _ if reach.is_named_once(function.global()) => Role::Moved,
        _ => Role::Copied,
    };
    let mut roles: Column<Node, Role> = functions.iter().zip(call_counts.values()).map(role).collect();
    // An invoke changes the calls of what it inlines, so that must be complete.
    for (node, function) in ids(functions.len()).zip(functions) {
        let invokes = graph.calls(node).iter().filter(|(call, _)| function.op(*call) == Op::Invoke);
        invokes.for_each(|&(_, callee)| roles[callee] = Role::Copied);
    }
    roles
}

/// The functions that have work to do, by level, and the number of levels.
fn levels(graph: &CallGraph, order: &[Node], roles: &Column<Node, Role>) -> (Buckets<Level, Node>, usize) {
    let mut levels: Column<Node, usize> = Column::filled(roles.len(), 0);
    for &node in order {
        let callees = graph.calls(node).iter().filter(|(_, callee)| roles[*callee] != Role::Caller);
        levels[node] = callees.map(|&(_, callee)| levels[callee] + 1).max().unwrap_or(0);
    }
    let count = levels.values().iter().max().map_or(0, |highest| highest + 1);
    let busy = levels.ids().filter(|&node| levels[node] > 0 || roles[node] != Role::Caller);
    (Buckets::group(count, busy.map(|node| (Level::new(levels[node]), node))), count)
}

fn illegal_callees(graph: &CallGraph, functions: &[&mut Function]) -> IdSet<Node> {
    let illegal = ids(functions.len())
        .zip(functions)
        .flat_map(|(node, function)| graph.calls(node).iter().filter(|(call, _)| is_illegal_call(function, *call)));
    illegal.map(|&(_, callee)| callee).collect()
}

struct Growth {
    left: usize,
    forced: usize,
    /// The functions with a call that may not stay.
    needed: IdSet<Node>,
}

impl Growth {
    /// Pays for a copy at each call, or tells that the calls must stay.
    fn affords(&mut self, node: Node, function: &Function, calls: usize, job: &mut Job) -> bool {
        let size: usize = function.all_insts().map(|inst| function.weight(inst)).sum();
        let cost = if size <= TINY { 0 } else { size.saturating_mul(calls) };
        if cost <= self.left {
            self.left -= cost;
            return true;
        }
        if !self.needed.contains(node) && !uses_illegal_global(function) && !holds_illegal_values(function) {
            return job.meter.give_up();
        }
        self.forced = self.forced.saturating_add(cost);
        if self.forced > MAX_FORCED {
            job.fail(format!(
                "legalization needs function `{}` inlined, which would add more than {MAX_FORCED} instructions",
                function.name()
            ));
        }
        self.forced <= MAX_FORCED
    }
}

struct Schedule<'a> {
    shared: &'a mut Shared,
    callees: Callees<'a>,
    roles: Column<Node, Role>,
    call_counts: Column<Node, usize>,
    growth: Growth,
    rules: Rules,
    stand_in: Pool,
    /// The functions that some caller has chosen to inline.
    inlined: IdSet<Node>,
}

struct Outcome {
    body: Option<Body>,
    personality: Option<Const>,
    inlined: Vec<Node>,
}

impl Schedule<'_> {
    /// Does the work of functions that inline nothing of each other.
    fn advance(&mut self, nodes: &[Node], job: &mut Job) {
        let mut size = 0;
        let mut due = Vec::with_capacity(nodes.len());
        for &node in nodes {
            let function = self.callees.functions[node].take().expect("a function is in one level");
            function.pool = self.shared.pool.fork();
            size += function.inst_count() + 32 * self.callees.graph.calls(node).len();
            due.push((self.roles[node], function));
        }
        let mut done = job.tuning.map(size, due, |(role, function)| {
            let mut piece = job.fork();
            let outcome = blaming(function, |function| process(function, role, &self.callees, self.rules, &mut piece));
            (function, outcome, piece)
        });
        let personalities: Vec<_> =
            done.iter().filter_map(|(f, outcome, _)| Some((f.global(), outcome.personality?))).collect();
        self.shared.edit_pool(done.iter_mut().map(|(function, ..)| &mut **function).collect(), job.tuning, |pool| {
            personalities.iter().for_each(|&(global, taken)| pool.globals_mut()[global].personality = Some(taken));
        });
        for (&node, (function, Outcome { body, inlined, .. }, piece)) in nodes.iter().zip(done) {
            job.join(piece);
            inlined.into_iter().for_each(|callee| _ = self.inlined.insert(callee));
            let may_copy = |body: &Body| {
                !body.extent.shape.contains(Shape::HAS_NO_DUPLICATE_CALL)
                    && self.growth.affords(node, function, self.call_counts[node], job)
            };
            self.callees.bodies[node] = if self.roles[node] == Role::Moved { body } else { body.filter(may_copy) };
            function.pool = self.stand_in.fork();
            self.callees.functions[node] = Some(function);
        }
    }

    /// A function whose one call stayed has its own calls inlined after all.
    fn finish_unmoved(&mut self, job: &mut Job) {
        let is_unfinished = |&node: &Node| {
            !self.inlined.contains(node)
                && self.callees.bodies[node].as_ref().is_some_and(|body| !body.sites.is_empty())
        };
        let nodes: Vec<Node> = self.roles.ids().filter(is_unfinished).collect();
        for &node in &nodes {
            (self.roles[node], self.callees.bodies[node]) = (Role::Caller, None);
        }
        self.advance(&nodes, job);
    }
}

fn process(function: &mut Function, role: Role, callees: &Callees, rules: Rules, job: &mut Job) -> Outcome {
    job.work(function.inst_count());
    let mut constructs = Constructs::new(function);
    let is_movable = role == Role::Moved && returns::merge(function, &mut constructs, rules.legalizes, job);
    let Plan { sites, extent, personality, refused, .. } = Plan::new(function, &constructs, callees);
    job.count("refused", refused);
    let inlined = sites.iter().map(|site| site.callee).collect();
    if is_movable && let Some(mut body) = Body::of(function, constructs) {
        body.extent.size += extent.size;
        body.extent.depth = body.extent.depth.max(extent.depth);
        body.extent.frames = extent.frames;
        body.extent.shape |= extent.shape;
        (body.sites, body.clauses) = (sites, None);
        return Outcome { body: Some(body), personality, inlined };
    }
    if !sites.is_empty() {
        // Growing step by step would copy the columns again and again. Debug records are about as many as
        // instructions, and splitting variables will add more.
        let added = (extent.size << usize::from(function.has_debug_records())) * 3 / 2 + function.inst_bound() / 4;
        function.reserve(added, 2 * added);
        copy::inline_all(function, sites, callees, job);
    }
    let body = if role == Role::Copied { prepare_for_copies(function, extent.frames, rules, job) } else { None };
    Outcome { body, personality, inlined }
}

/// What is simplified here need not be simplified in every copy.
fn prepare_for_copies(function: &mut Function, mut frames: u32, rules: Rules, job: &mut Job) -> Option<Body> {
    // Simplifying may remove the variables that show the module to be illegal as it is.
    let legalizes = rules.legalizes || (needs_legalization(&function.pool) && holds_illegal_values(function));
    rules.simplify.0(function, &mut Analyses::default(), job);
    if frames > MAX_FRAMES {
        drop_middle_frames(function, job);
        frames = 1;
    }
    records::shed_excess(function, &function.blocks().collect::<Vec<_>>(), job);
    // Each copy takes all ids, so none may be left over from what was simplified away.
    function.compact();
    let mut constructs = Constructs::new(function);
    if !returns::merge(function, &mut constructs, legalizes, job) {
        return None;
    }
    let mut body = Body::of(function, constructs)?;
    body.extent.frames = frames;
    Some(body)
}
