//! `place-interlocks`: a fragment shader begins and ends its critical section exactly once on every path.
//!
//! DXC puts a pair around each access of a rasterizer-ordered view. The section that covers them all starts where a
//! begin may first have been passed, and lasts while an end can still be reached. That gives each end of each block a
//! phase, which never goes back along an edge. A begin or an end stands wherever the phase moves on.

use crate::{Job, Pass, Scope, WholeModule, system};
use kernmill_engine::spirv::{Code, ExecutionMode, ExecutionModel, Operation};
use kernmill_engine::{Block, Buckets, Construct, Edge, Function, Global, IdSet, Inst, Op, Place, Pool, Type};

pub const INTERLOCKS_PASS: Pass = Pass {
    name: "place-interlocks",
    summary: "Leave exactly one begin and one end of the invocation interlock on every path",
    options: &[],
    scope: Scope::Module,
    system: || system(place_interlocks),
};

const BEGIN: Code = Code::BeginInvocationInterlockEXT;
const END: Code = Code::EndInvocationInterlockEXT;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Before,
    Inside,
    After,
}

fn place_interlocks(module: WholeModule) {
    module.edit(|shared, functions, job| {
        let pool = &shared.pool;
        let modes =
            ExecutionMode::PixelInterlockOrderedEXT as u32..=ExecutionMode::ShadingRateInterlockUnorderedEXT as u32;
        if !pool.interface().modes.iter().any(|mode| modes.contains(&mode.kind)) {
            return;
        }
        let entries = pool.interface().entry_points.iter().filter(|entry| entry.has_stage(ExecutionModel::Fragment));
        let entries: IdSet<Global> = entries.map(|entry| entry.function).collect();
        let [beginning, ending] = [BEGIN, END].map(|code| functions_reaching(pool, functions, code));
        for function in functions {
            job.work(function.inst_count());
            if !entries.contains(function.global()) {
                for inst in interlocks(function) {
                    function.remove(inst);
                }
                continue;
            }
            // A call that stayed counts as one access.
            for call in function.insts_where(|op| op == Op::Call).collect::<Vec<_>>() {
                let Some(callee) = function.callee(call) else { continue };
                if beginning.contains(callee) {
                    add(function, Place::Before(call), BEGIN);
                }
                if ending.contains(callee) {
                    add(function, Place::After(call), END);
                }
            }
            place_in_entry_point(function, job);
        }
    });
}

fn interlocks(function: &Function) -> Vec<Inst> {
    function
        .insts_where(|op| op == Op::Opaque)
        .filter(|&inst| matches!(function.opcode(inst), Some(BEGIN | END)))
        .collect()
}

fn add(function: &mut Function, place: Place, code: Code) -> Inst {
    function.insert_operation(place, Type::VOID, &Operation::new(code, []))
}

/// The functions that have the instruction, and those that call one that does.
fn functions_reaching(pool: &Pool, functions: &[&mut Function], code: Code) -> IdSet<Global> {
    let (mut calls, mut pending) = (Vec::new(), Vec::new());
    for function in functions {
        let callees = function.insts_where(|op| op == Op::Call).filter_map(|call| function.callee(call));
        calls.extend(callees.map(|callee| (callee, function.global())));
        if interlocks(function).into_iter().any(|inst| function.opcode(inst) == Some(code)) {
            pending.push(function.global());
        }
    }
    let callers = Buckets::group(pool.globals().len(), calls.iter().copied());
    let mut reaching: IdSet<Global> = pending.iter().copied().collect();
    while let Some(callee) = pending.pop() {
        pending.extend(callers.of(callee).iter().filter(|&&caller| reaching.insert(caller)));
    }
    reaching
}

/// The blocks that one or more edges lead to from the first ones.
fn beyond<'a>(first: &IdSet<Block>, edges: impl Fn(Block) -> &'a [Edge]) -> IdSet<Block> {
    let (mut pending, mut reached): (Vec<Block>, _) = (first.iter().collect(), IdSet::default());
    while let Some(block) = pending.pop() {
        pending.extend(edges(block).iter().map(|edge| edge.block).filter(|&next| reached.insert(next)));
    }
    reached
}

struct Phases {
    /// The blocks that have a begin, and those that may follow one.
    begins: IdSet<Block>,
    after_begin: IdSet<Block>,
    ends: IdSet<Block>,
    before_end: IdSet<Block>,
}

impl Phases {
    fn new(function: &Function, interlocks: &[Inst]) -> Self {
        let having = |code| -> IdSet<Block> {
            let wanted = interlocks.iter().filter(|&&inst| function.opcode(inst) == Some(code));
            wanted.map(|&inst| function.block_of(inst)).collect()
        };
        let (begins, ends) = (having(BEGIN), having(END));
        let after_begin = beyond(&begins, |block| function.successors(block));
        let before_end = beyond(&ends, |block| function.predecessors(block));
        Self { begins, after_begin, ends, before_end }
    }

    fn on_entry(&self, block: Block) -> Phase {
        Self::phase(self.after_begin.contains(block), self.before_end.contains(block) || self.ends.contains(block))
    }

    fn on_exit(&self, block: Block) -> Phase {
        Self::phase(self.after_begin.contains(block) || self.begins.contains(block), self.before_end.contains(block))
    }

    fn phase(has_begun: bool, may_end: bool) -> Phase {
        match (has_begun, may_end) {
            (false, _) => Phase::Before,
            (true, true) => Phase::Inside,
            (true, false) => Phase::After,
        }
    }
}

/// Where the phase moves on between two blocks.
enum Spot {
    At(Place),
    OnEdge(Block, usize),
}

fn place_in_entry_point(function: &mut Function, job: &mut Job) {
    let mut old = interlocks(function);
    if old.is_empty() || is_plain_pair(function, &old) {
        return;
    }
    let mut reached = beyond(&[Block::ENTRY].into_iter().collect(), |block| function.successors(block));
    reached.insert(Block::ENTRY);
    job.count("placed", 1);

    // Where a path that has no access joins those that do, one end after the join serves them all.
    let phases = Phases::new(function, &old);
    for block in reached.iter().filter(|&block| phases.on_entry(block) == Phase::After) {
        let has_not_begun = |edge: &Edge| reached.contains(edge.block) && phases.on_exit(edge.block) == Phase::Before;
        if function.predecessors(block).iter().any(has_not_begun) {
            old.push(add(function, Place::Start(block), END));
        }
    }
    let phases = Phases::new(function, &old);

    let Some(steps) = steps_on_edges(function, &phases, &reached) else {
        // No block can be put on one of the edges, so the section covers the whole shader.
        old.into_iter().for_each(|inst| function.remove(inst));
        add(function, Place::Start(Block::ENTRY), BEGIN);
        for block in reached.iter() {
            if function.successors(block).is_empty() {
                add(function, Place::End(block), END);
            }
        }
        return;
    };
    for block in reached.iter() {
        keep_within_block(function, block, phases.on_entry(block), phases.on_exit(block));
    }
    for (spot, from, to) in steps {
        let place = match spot {
            Spot::At(place) => place,
            Spot::OnEdge(block, index) => Place::End(function.split_edge(block, index)),
        };
        move_on(function, place, from, to);
    }
}

/// Whether there is one begin and then one end, outside all constructs, as GLSL demands.
fn is_plain_pair(function: &Function, interlocks: &[Inst]) -> bool {
    if interlocks.len() != 2 {
        return false;
    }
    let constructs = crate::analysis::Constructs::new(function);
    let is_outermost = |&block: &Block| {
        constructs.around(block).is_some_and(|region| constructs[region].depth == 0)
            && !function.construct(block).is_some_and(Construct::is_loop)
    };
    let outermost = constructs.order().iter().copied().filter(is_outermost).flat_map(|block| function.insts(block));
    outermost.filter(|inst| interlocks.contains(inst)).map(|inst| function.opcode(inst)).eq([Some(BEGIN), Some(END)])
}

fn move_on(function: &mut Function, mut place: Place, from: Phase, to: Phase) {
    if from == Phase::Before && to > from {
        place = Place::After(add(function, place, BEGIN));
    }
    if to == Phase::After && from < to {
        add(function, place, END);
    }
}

/// Keeps the first begin and the last end, as far as the phase moves on in this block.
fn keep_within_block(function: &mut Function, block: Block, entry: Phase, exit: Phase) {
    let mut own: Vec<Inst> =
        function.insts(block).filter(|&inst| matches!(function.opcode(inst), Some(BEGIN | END))).collect();
    let mut phase = entry;
    if phase == Phase::Before && exit > phase {
        let first = own.iter().position(|&inst| function.opcode(inst) == Some(BEGIN)).expect("the block begins it");
        own.drain(..first).for_each(|inst| function.remove(inst));
        own.remove(0);
        phase = Phase::Inside;
    }
    if phase < exit && own.pop_if(|&mut inst| function.opcode(inst) == Some(END)).is_some() {
        phase = Phase::After;
    }
    own.into_iter().for_each(|inst| function.remove(inst));
    // A path that returns has passed both. One that discards before it begins needs neither.
    let returns = function.op(function.terminator(block)) == Op::Return;
    move_on(function, Place::End(block), phase, if returns { Phase::After } else { exit });
}

/// `None` if the phase moves on along an edge that structured control flow does not let be split.
fn steps_on_edges(function: &Function, phases: &Phases, reached: &IdSet<Block>) -> Option<Vec<(Spot, Phase, Phase)>> {
    let mut steps = Vec::new();
    for block in reached.iter().filter(|&block| block != Block::ENTRY) {
        let to = phases.on_entry(block);
        let edges: Vec<Edge> =
            function.predecessors(block).iter().copied().filter(|edge| reached.contains(edge.block)).collect();
        let first = phases.on_exit(edges[0].block);
        if edges.iter().all(|edge| phases.on_exit(edge.block) == first) {
            steps.extend((first < to).then_some((Spot::At(Place::Start(block)), first, to)));
            continue;
        }
        for edge in edges.into_iter().filter(|edge| phases.on_exit(edge.block) < to) {
            let spot = match function.construct(edge.block) {
                _ if function.successors(edge.block).len() == 1 => Spot::At(Place::End(edge.block)),
                Some(Construct::Selection { merge, .. }) if merge == block => Spot::OnEdge(edge.block, edge.slot()),
                _ => return None,
            };
            steps.push((spot, phases.on_exit(edge.block), to));
        }
    }
    Some(steps)
}
