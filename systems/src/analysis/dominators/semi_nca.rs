//! The Semi-NCA algorithm on any graph, with explicit stacks.
//!
//! The search notes each edge that is not in its tree, so the graph is read once and only forwards. The last phase
//! climbs by jump pointers, without which two wide switches to the same targets take quadratic time.

use crate::analysis::tree::next_rung;
use kernmill_engine::{Column, Id, entity};

entity! {
    /// A node of the graph being solved. The root is the first.
    pub(crate) struct Node = "node";
}

entity! {
    /// A node by the order in which the search found it.
    struct Visit = "visit";
}

entity! {
    struct SideEdge = "edge";
}

#[derive(Clone, Copy)]
struct Vertex {
    node: Node,
    /// The parent in the search tree, and in the end the immediate dominator.
    above: Visit,
    semi: Visit,
    last_side_edge: Option<SideEdge>,
    /// For path compression: an ancestor, and the least semidominator on the path below it.
    ancestor: Visit,
    least: Visit,
}

/// Keeps its buffers, to solve many small graphs cheaply.
#[derive(Default)]
pub(crate) struct Solver {
    visits: Column<Node, Option<Visit>>,
    vertices: Column<Visit, Vertex>,
    /// Each one's source, and the previous one with the same target.
    side_edges: Column<SideEdge, (Visit, Option<SideEdge>)>,
    postorder: Vec<Node>,
    path: Vec<(Visit, u32)>,
    rungs: Column<Visit, (u32, Visit)>,
}

impl Solver {
    const ROOT: Visit = Visit::at(0);

    /// `successor(node, index, finished)` gives `None` past the node's last edge, and `Some(None)` for an edge to
    /// ignore. It is called once per edge, and `finished` is the length of the postorder at that time.
    #[inline]
    pub fn solve(&mut self, nodes: usize, successor: impl FnMut(Node, usize, usize) -> Option<Option<Node>>) {
        self.search(nodes, successor);
        // Without side edges the search tree is the dominator tree.
        if !self.side_edges.is_empty() {
            self.find_semidominators();
            self.find_idoms();
        }
    }

    pub fn postorder(&self) -> &[Node] {
        &self.postorder
    }

    /// Each reachable node but the root with its immediate dominator, which comes earlier.
    pub fn idoms(&self) -> impl DoubleEndedIterator<Item = (Node, Node)> + '_ {
        self.vertices.values()[1..].iter().map(|vertex| (vertex.node, self.vertices[vertex.above].node))
    }

    #[inline]
    fn discover(&mut self, node: Node, parent: Visit) {
        let visit = self.vertices.next_id();
        self.visits[node] = Some(visit);
        self.vertices.push(Vertex {
            node,
            above: parent,
            semi: parent,
            last_side_edge: None,
            ancestor: parent,
            least: parent,
        });
        self.path.push((visit, 0));
    }

    #[inline]
    fn search(&mut self, nodes: usize, mut successor: impl FnMut(Node, usize, usize) -> Option<Option<Node>>) {
        self.visits.values_mut().clear();
        self.visits.grow(nodes, None);
        self.vertices.values_mut().clear();
        self.vertices.values_mut().reserve(nodes);
        self.side_edges.values_mut().clear();
        self.postorder.clear();
        self.postorder.reserve(nodes);
        self.side_edges.values_mut().reserve(nodes / 2);
        self.path.reserve(nodes);
        self.discover(Node::at(0), Self::ROOT);
        while let Some((visit, index)) = self.path.last_mut() {
            let (visit, node) = (*visit, self.vertices[*visit].node);
            let Some(next) = successor(node, *index as usize, self.postorder.len()) else {
                self.postorder.push(node);
                self.path.pop();
                continue;
            };
            *index += 1;
            let Some(next) = next else { continue };
            match self.visits[next] {
                None => self.discover(next, visit),
                Some(target) => {
                    let previous = self.vertices[target].last_side_edge.replace(self.side_edges.next_id());
                    self.side_edges.push((visit, previous));
                }
            }
        }
    }

    fn find_semidominators(&mut self) {
        for visit in self.vertices.ids().rev() {
            let Vertex { mut semi, last_side_edge: mut next, .. } = self.vertices[visit];
            while let Some(edge) = next {
                let source;
                (source, next) = self.side_edges[edge];
                semi = semi.min(if source <= visit { source } else { self.least_above(source, visit) });
            }
            (self.vertices[visit].semi, self.vertices[visit].least) = (semi, semi);
        }
    }

    /// The least semidominator among `start` and its ancestors that were found after `limit`.
    #[inline]
    fn least_above(&mut self, start: Visit, limit: Visit) -> Visit {
        let mut top = start;
        while self.vertices[top].ancestor > limit {
            self.path.push((top, 0));
            top = self.vertices[top].ancestor;
        }
        let Vertex { ancestor, mut least, .. } = self.vertices[top];
        while let Some((below, _)) = self.path.pop() {
            least = least.min(self.vertices[below].least);
            (self.vertices[below].ancestor, self.vertices[below].least) = (ancestor, least);
        }
        least
    }

    /// A node's immediate dominator is its parent's nearest dominator that is not below its semidominator.
    fn find_idoms(&mut self) {
        // Jump pointers are made only once plain climbing has cost more than they would.
        let mut plain_steps = self.vertices.len() * 2;
        self.rungs.values_mut().clear();
        for visit in self.vertices.ids().skip(1) {
            let Vertex { above: mut idom, semi, .. } = self.vertices[visit];
            while idom > semi && plain_steps > 0 {
                plain_steps -= 1;
                idom = self.vertices[idom].above;
            }
            while idom > semi {
                self.rungs.grow(1, (0, Self::ROOT));
                while self.rungs.len() <= idom.index() {
                    let rung = next_rung(self.vertices[self.rungs.next_id()].above, |above| self.rungs[above]);
                    self.rungs.push(rung);
                }
                let (_, far) = self.rungs[idom];
                idom = if far > semi { far } else { self.vertices[idom].above };
            }
            self.vertices[visit].above = idom;
        }
    }
}
