//! Finding the value of one variable at the start of a block, for anything that has phis.
//!
//! A query gathers the blocks from which its own is reached without passing a known value. Give that region a root
//! with one child per distinct value, and lead each value to the blocks that it flows into. A block needs a phi exactly
//! if two disjoint paths from different values meet there, which is to say that the root is its immediate dominator.
//! Any other block has the value of its immediate dominator. So phis are minimal, also in irreducible cycles.

use crate::analysis::{Node, Solver};
use kernmill_engine::{Block, Column, Edge, Id, Meter, Scratch, entity};

const DEFAULT_SEARCH_LIMIT: usize = 80;

/// The values of one variable and their phis, each of which has one operand per predecessor, in that order.
pub trait PhiGraph {
    type Value: Copy + Ord;

    fn predecessors(&self, block: Block) -> &[Edge];
    /// Whether the block is known never to run, which spares searching behind it.
    fn is_dead(&self, block: Block) -> bool;

    /// The value where nothing is defined, and on an edge from a block that nothing reaches.
    fn undefined(&mut self) -> Self::Value;
    /// Makes a phi whose operands are all set later.
    fn add_phi(&mut self, block: Block) -> Self::Value;
    fn set_phi_operand(&mut self, phi: Self::Value, slot: usize, value: Self::Value);
    fn phi_operand(&self, phi: Self::Value, slot: usize) -> Self::Value;
    /// The block's phis that might serve for the variable.
    fn phis(&self, block: Block) -> impl Iterator<Item = Self::Value>;
    /// The block of a value that is a phi.
    fn phi_block(&self, value: Self::Value) -> Option<Block>;
}

/// What a block starts or ends with.
#[derive(Clone, Copy)]
enum State<V> {
    Known(V),
    Unreached,
    /// What that node of the current region turns out to have.
    Open(Node),
}

entity! {
    struct Link = "link";
}

#[derive(Clone, Copy)]
struct NodeData<V> {
    /// `None` for the root and for values.
    block: Option<Block>,
    last_link: Option<Link>,
    /// The child of the root that dominates it, if it is reached.
    source: Option<Node>,
    /// Of a child of the root.
    value: Option<V>,
}

const ROOT: Node = Node::at(0);

/// Keeps its buffers from one variable to the next, so a variable costs nothing in the size of the function.
pub struct Renamer<V> {
    search_limit: usize,
    definitions: Scratch<Block, V>,
    starts: Scratch<Block, State<V>>,
    new_phis: Vec<V>,
    pub meter: Meter,

    nodes: Column<Node, NodeData<V>>,
    /// Each edge's target, and the previous edge with the same source.
    links: Column<Link, (Node, Option<Link>)>,
    /// The known values that flow into the region, and where.
    inflows: Vec<(V, Node)>,
    /// The nodes that need a phi, in reverse post-order.
    joins: Vec<Node>,
    /// The joins for which an existing phi is being tried.
    trial: Vec<Node>,
    solver: Solver,
}

impl<V> std::fmt::Debug for Renamer<V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Renamer").finish_non_exhaustive()
    }
}

impl<V: Copy + Ord> Default for Renamer<V> {
    fn default() -> Self {
        Self::with_search_limit(DEFAULT_SEARCH_LIMIT)
    }
}

impl<V: Copy + Ord> Renamer<V> {
    pub fn with_search_limit(search_limit: usize) -> Self {
        Self {
            search_limit,
            definitions: Scratch::default(),
            starts: Scratch::default(),
            new_phis: Vec::new(),
            meter: Meter::default(),
            nodes: Column::default(),
            links: Column::default(),
            inflows: Vec::new(),
            joins: Vec::new(),
            trial: Vec::new(),
            solver: Solver::default(),
        }
    }

    /// Starts on another variable, in constant time.
    pub fn reset(&mut self) {
        self.definitions.clear();
        self.starts.clear();
        self.new_phis.clear();
    }

    /// Says that the variable has this value at the end of the block. Earlier answers are forgotten, so give all
    /// definitions first.
    pub fn define(&mut self, block: Block, value: V) {
        self.definitions.insert(block, value);
        self.starts.clear();
    }

    pub fn definition(&self, block: Block) -> Option<V> {
        self.definitions.get(block)
    }

    /// The phis made since `reset`.
    pub fn new_phis(&self) -> &[V] {
        &self.new_phis
    }

    /// The value before the block's own definition, if it has one.
    pub fn value_at_start(&mut self, graph: &mut impl PhiGraph<Value = V>, block: Block) -> V {
        self.meter.count(1);
        if !self.starts.contains(block) {
            self.gather(graph, block);
            self.find_sources();
            self.reuse_phis(graph);
            self.make_phis(graph);
            self.remember();
        }
        match self.starts.get(block) {
            Some(State::Known(value)) => value,
            _ => graph.undefined(),
        }
    }

    fn add_node(&mut self, block: Option<Block>, value: Option<V>) -> Node {
        self.nodes.push(NodeData { block, last_link: None, source: None, value })
    }

    fn link(&mut self, from: Node, to: Node) {
        let previous = self.nodes[from].last_link.replace(self.links.next_id());
        self.links.push((to, previous));
    }

    fn state_at_end(&self, block: Block) -> Option<State<V>> {
        self.definitions.get(block).map(State::Known).or_else(|| self.starts.get(block))
    }

    fn open(&mut self, block: Block) -> State<V> {
        let state = State::Open(self.add_node(Some(block), None));
        self.starts.insert(block, state);
        state
    }

    /// Searches backwards from the block to the known values.
    fn gather(&mut self, graph: &mut impl PhiGraph<Value = V>, start: Block) {
        self.nodes.values_mut().clear();
        self.links.values_mut().clear();
        self.inflows.clear();
        self.add_node(None, None);
        self.open(start);
        let mut node = Node::at(1);
        while let Some(block) = self.nodes.get(node).and_then(|data| data.block) {
            if block == Block::ENTRY {
                self.inflows.push((graph.undefined(), node));
            }
            for edge in graph.predecessors(block).iter().filter(|edge| !graph.is_dead(edge.block)) {
                match self.state_at_end(edge.block).unwrap_or_else(|| self.open(edge.block)) {
                    State::Known(value) => self.inflows.push((value, node)),
                    State::Open(from) => self.link(from, node),
                    State::Unreached => {}
                }
            }
            self.meter.count(1 + graph.predecessors(block).len());
            node = Node::new(node.index() + 1);
        }
    }

    fn find_sources(&mut self) {
        self.inflows.sort_unstable();
        let mut value_node = ROOT;
        for at in 0..self.inflows.len() {
            let (value, into) = self.inflows[at];
            if self.nodes[value_node].value != Some(value) {
                value_node = self.add_node(None, Some(value));
                self.link(ROOT, value_node);
            }
            self.link(value_node, into);
        }
        let Self { nodes, links, solver, joins, .. } = self;
        solver.solve(nodes.len(), |node, _, _| {
            let (to, previous) = links[nodes[node].last_link?];
            nodes[node].last_link = previous;
            Some(Some(to))
        });
        for (node, idom) in solver.idoms() {
            nodes[node].source = nodes[idom].source.or(Some(node));
        }
        let is_join = |&node: &Node| nodes[node].source == Some(node) && nodes[node].block.is_some();
        joins.clear();
        joins.extend(solver.postorder().iter().rev().copied().filter(is_join));
    }

    /// What an edge from the block carries. It is open only if it is the phi of a join that has none yet.
    fn carried_from(&self, block: Block) -> State<V> {
        match self.state_at_end(block) {
            Some(State::Open(node)) => match self.nodes[node].source {
                Some(source) => self.nodes[source].value.map_or(State::Open(source), State::Known),
                None => State::Unreached,
            },
            state => state.unwrap_or(State::Unreached),
        }
    }

    fn block_of(&self, join: Node) -> Block {
        self.nodes[join].block.expect("only blocks are joins")
    }

    fn reuse_phis(&mut self, graph: &impl PhiGraph<Value = V>) {
        // A large web may fail at its last phi, and be tried again from each of the others.
        self.meter.renew(self.links.len().saturating_mul(self.search_limit));
        for at in 0..self.joins.len() {
            let join = self.joins[at];
            for phi in graph.phis(self.block_of(join)).take(self.search_limit) {
                if self.nodes[join].value.is_some() || self.meter.ran_out() {
                    break;
                }
                if !self.try_web(graph, join, phi) {
                    self.trial.iter().for_each(|&tried| self.nodes[tried].value = None);
                }
            }
        }
    }

    /// Supposes that the phi serves for the join, and checks all that follows from this.
    fn try_web(&mut self, graph: &impl PhiGraph<Value = V>, join: Node, phi: V) -> bool {
        self.nodes[join].value = Some(phi);
        self.trial.clear();
        self.trial.push(join);
        let mut checked = 0;
        while let Some(&join) = self.trial.get(checked) {
            let phi = self.nodes[join].value.expect("a join on trial has a phi");
            for (slot, edge) in graph.predecessors(self.block_of(join)).iter().enumerate() {
                let operand = graph.phi_operand(phi, slot);
                match self.carried_from(edge.block) {
                    _ if !self.meter.spend(1) => return false,
                    State::Known(value) if value != operand => return false,
                    State::Open(other) if graph.phi_block(operand) != self.nodes[other].block => return false,
                    State::Open(other) => {
                        self.nodes[other].value = Some(operand);
                        self.trial.push(other);
                    }
                    State::Known(_) | State::Unreached => {}
                }
            }
            checked += 1;
        }
        true
    }

    fn make_phis(&mut self, graph: &mut impl PhiGraph<Value = V>) {
        let first = self.new_phis.len();
        self.joins.retain(|&join| self.nodes[join].value.is_none());
        for &join in &self.joins {
            let phi = graph.add_phi(self.block_of(join));
            self.nodes[join].value = Some(phi);
            self.new_phis.push(phi);
        }
        for (&join, &phi) in self.joins.iter().zip(&self.new_phis[first..]) {
            let block = self.block_of(join);
            for slot in 0..graph.predecessors(block).len() {
                let value = match self.carried_from(graph.predecessors(block)[slot].block) {
                    State::Known(value) => value,
                    _ => graph.undefined(),
                };
                graph.set_phi_operand(phi, slot, value);
            }
        }
    }

    fn remember(&mut self) {
        for data in self.nodes.values() {
            let Some(block) = data.block else { continue };
            let value = data.source.and_then(|source| self.nodes[source].value);
            debug_assert_eq!(value.is_some(), data.source.is_some(), "every join has a phi by now");
            self.starts.insert(block, value.map_or(State::Unreached, State::Known));
        }
    }
}
