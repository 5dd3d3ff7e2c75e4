//! Who calls whom.

use crate::Job;
use kernmill_engine::{Buckets, Column, Function, FunctionTraits, Global, Id, IdSet, Inst, Op, Pool, entity, ids};

entity! {
    /// A function with a body, by its place in the module.
    pub(super) struct Node = "node";
}

pub(super) struct CallGraph {
    nodes: Column<Global, Option<Node>>,
    count: usize,
    /// One per call.
    calls: Buckets<Node, (Inst, Node)>,
}

impl CallGraph {
    const CALLERS_IN_A_PIECE: usize = 64;

    /// Has the calls for which `callee_of` gives a function with a body, in the functions that may be changed.
    pub fn new(
        pool: &Pool,
        functions: &[&mut Function],
        job: &mut Job,
        callee_of: impl Fn(&Function, Inst) -> Option<Global> + Sync,
    ) -> Self {
        let is_open = |(_, function): &(Node, &&mut Function)| {
            let data = pool.global(function.global());
            !data.is_removed && !data.traits.contains(FunctionTraits::NO_OPTIMIZE)
        };
        let open = || ids(functions.len()).zip(functions).filter(is_open);
        let mut nodes = Column::filled(pool.globals().len(), None);
        open().for_each(|(node, function)| nodes[function.global()] = Some(node));
        let callers: Vec<_> = open().filter(|_| functions.len() > 1).collect();
        let size = callers.iter().map(|(_, function)| function.inst_count()).sum();
        let calls = job.tuning.map(size, callers.chunks(Self::CALLERS_IN_A_PIECE).collect(), |callers| {
            let mut calls = Vec::new();
            for &(node, function) in callers {
                let sites = function.insts_where(|op| matches!(op, Op::Call | Op::Invoke));
                calls.extend(sites.filter_map(|call| Some((node, (call, nodes[callee_of(function, call)?]?)))));
            }
            calls
        });
        job.work(functions.len() + calls.iter().map(Vec::len).sum::<usize>());
        Self { nodes, count: functions.len(), calls: Buckets::group(functions.len(), calls.iter().flatten().copied()) }
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.of_range(0..self.count).is_empty()
    }

    pub fn node(&self, global: Global) -> Option<Node> {
        self.nodes[global]
    }

    pub fn calls(&self, caller: Node) -> &[(Inst, Node)] {
        self.calls.of(caller)
    }

    /// How many calls each function gets.
    pub fn call_counts(&self) -> Column<Node, usize> {
        let mut counts = Column::filled(self.count, 0);
        self.calls.of_range(0..self.count).iter().for_each(|&(_, callee)| counts[callee] += 1);
        counts
    }

    /// Every function after its callees, but for those in the set, which has a member of every cycle.
    pub fn bottom_up(&self) -> (Vec<Node>, IdSet<Node>) {
        let (mut order, mut recursive) = (Vec::with_capacity(self.count), IdSet::default());
        let (mut entered, mut finished) = (IdSet::new(self.count), IdSet::new(self.count));
        let mut path = Vec::new();
        for root in (0..self.count).map(Node::new) {
            path.extend(entered.insert(root).then_some((root, 0)));
            while let Some((node, index)) = path.last_mut() {
                let Some(&(_, callee)) = self.calls(*node).get(*index) else {
                    finished.insert(*node);
                    order.push(*node);
                    path.pop();
                    continue;
                };
                *index += 1;
                if entered.insert(callee) {
                    path.push((callee, 0));
                } else if !finished.contains(callee) {
                    recursive.insert(callee);
                }
            }
        }
        (order, recursive)
    }
}
