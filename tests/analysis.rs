//! Each control-flow analysis against the plainest algorithm for it, on random graphs.

use kernmill_engine::{Block, Function, Id, Meter, Module, Tuning};
use kernmill_scenes::{Dialect, random_graph, scene};
use kernmill_systems::analysis::{Dominators, Flow, Frontiers, Loops, PostDominators};
use kernmill_testkit::{TINY_PIECES, on_small_stack};
use std::collections::BTreeSet;

type Blocks = BTreeSet<Block>;

fn graphs(count: u64, most_blocks: usize) -> impl Iterator<Item = Module> {
    (0..count).map(move |seed| random_graph(seed, 2 + seed as usize * 7 % most_blocks))
}

fn successors(function: &Function, block: Block) -> Vec<Block> {
    function.successors(block).iter().map(|edge| edge.block).collect()
}

fn predecessors(function: &Function, block: Block) -> Vec<Block> {
    function.predecessors(block).iter().map(|edge| edge.block).collect()
}

/// The starts that are allowed, and all that they lead to through allowed blocks.
fn reach(starts: &[Block], next: impl Fn(Block) -> Vec<Block>, allowed: impl Fn(Block) -> bool) -> Blocks {
    let (mut seen, mut pending) = (Blocks::new(), starts.to_vec());
    while let Some(block) = pending.pop() {
        if allowed(block) && seen.insert(block) {
            pending.extend(next(block));
        }
    }
    seen
}

/// The iterative algorithm: intersect the predecessors' dominators until nothing changes.
fn simple_idoms(function: &Function, dominators: &Dominators) -> Vec<Option<Block>> {
    let mut idoms = vec![None; function.block_bound()];
    loop {
        let before = idoms.clone();
        for &block in &dominators.order()[1..] {
            let known =
                predecessors(function, block).into_iter().filter(|&b| b == Block::ENTRY || idoms[b.index()].is_some());
            let idom = known.reduce(|mut a, mut b| {
                while a != b {
                    let later = if dominators.rank(a) > dominators.rank(b) { &mut a } else { &mut b };
                    *later = idoms[later.index()].unwrap();
                }
                a
            });
            idoms[block.index()] = idom;
        }
        if idoms == before {
            return idoms;
        }
    }
}

#[test]
fn dominators_match_the_simple_algorithm() {
    for module in graphs(600, 300) {
        let function = &module.functions[0];
        let dominators = Dominators::new(function, TINY_PIECES);
        let reached = reach(&[Block::ENTRY], |block| successors(function, block), |_| true);
        assert_eq!(dominators.order().iter().copied().collect::<Blocks>(), reached);
        let idoms: Vec<_> = function.blocks().map(|block| dominators.idom(block)).collect();
        assert_eq!(idoms, simple_idoms(function, &dominators), "{function}");
    }
}

#[test]
fn pieces_give_exactly_what_one_search_gives() {
    let mut in_pieces = 0;
    for module in graphs(1500, 400) {
        let function = &module.functions[0];
        if let Some(flow) = Flow::in_pieces(function, TINY_PIECES) {
            assert_eq!(flow, Flow::whole(function), "{function}");
            in_pieces += 1;
        }
    }
    assert!(in_pieces > 1000);
}

#[test]
fn ancestry_means_that_every_path_passes() {
    for module in graphs(150, 30) {
        let function = &module.functions[0];
        let dominators = Dominators::new(function, Tuning::default());
        let post_dominators = PostDominators::new(function, &dominators);
        for &above in dominators.order() {
            let around = reach(&[Block::ENTRY], |block| successors(function, block), |block| block != above);
            let back_around =
                reach(post_dominators.roots(), |block| predecessors(function, block), |block| block != above);
            for &below in dominators.order() {
                assert_eq!(dominators.dominates(above, below), !around.contains(&below));
                assert_eq!(post_dominators.post_dominates(above, below), !back_around.contains(&below));
                let ancestors = std::iter::successors(Some(above), |&block| dominators.idom(block));
                let common = ancestors.clone().find(|&block| dominators.dominates(block, below));
                assert_eq!(dominators.tree().common_ancestor(above, below), common);
                assert_eq!(dominators.tree().depth(above) + 1, ancestors.count());
            }
        }
    }
}

fn simple_frontier(function: &Function, dominators: &Dominators, block: Block) -> Vec<Block> {
    let dominated = function.blocks().filter(|&other| dominators.dominates(block, other));
    dominated
        .flat_map(|other| successors(function, other))
        .filter(|&to| !dominators.strictly_dominates(block, to))
        .collect()
}

#[test]
fn iterated_frontiers_match_their_definition() {
    let mut rng = fastrand::Rng::with_seed(1);
    for module in graphs(60, 500) {
        let function = &module.functions[0];
        let dominators = Dominators::new(function, Tuning::default());
        let mut frontiers = Frontiers::new(function, &dominators, &Meter::default());
        let frontier_of = |block| simple_frontier(function, &dominators, block);
        for count in 1..5 {
            let definitions: Vec<Block> = (0..count).filter_map(|_| rng.choice(dominators.order()).copied()).collect();
            let mut found = Blocks::new();
            frontiers.iterated(definitions.iter().copied(), |block| found.insert(block) || panic!("told twice"));
            let first: Vec<Block> = definitions.iter().flat_map(|&block| frontier_of(block)).collect();
            assert_eq!(found, reach(&first, frontier_of, |_| true));
        }
    }
}

#[test]
fn loops_are_the_components_after_their_headers() {
    let mut irreducible = 0;
    for module in graphs(300, 60) {
        let function = &module.functions[0];
        let dominators = Dominators::new(function, Tuning::default());
        let loops = Loops::new(function, &dominators);
        for &header in dominators.order() {
            let is_later = |block| dominators.is_reachable(block) && dominators.rank(block) >= dominators.rank(header);
            let after = reach(&successors(function, header), |block| successors(function, block), is_later);
            let before = reach(&predecessors(function, header), |block| predecessors(function, block), is_later);
            let cycle: Blocks = after.intersection(&before).copied().collect();
            let Some(l) = loops.headed_by(header) else {
                assert!(cycle.is_empty());
                continue;
            };
            assert_eq!(loops.blocks(l).iter().copied().collect::<Blocks>(), cycle);
            assert!(function.blocks().all(|block| loops.contains(l, block) == cycle.contains(&block)));
            assert_eq!(loops.is_reducible(l), cycle.iter().all(|&block| dominators.dominates(header, block)));
            let leaving = cycle.iter().flat_map(|&block| successors(function, block)).filter(|to| !cycle.contains(to));
            assert!(loops.exits(l).is_none_or(|exits| exits.len() == leaving.count()));
            irreducible += usize::from(!loops.is_reducible(l));
        }
    }
    assert!(irreducible > 20);
}

#[test]
fn long_and_deep_graphs_fit_a_small_stack() {
    for name in ["chain", "deep-loops"] {
        let module = scene(name).unwrap().build(200_000, 1, Dialect::Llvm).unwrap();
        let function = module.function_named("kernel").unwrap();
        on_small_stack(|| {
            let dominators = Dominators::new(function, Tuning { parallel: false, ..Tuning::default() });
            assert_eq!(dominators.order(), Dominators::new(function, Tuning::default()).order());
            assert!(dominators.tree().preorder().iter().any(|&block| dominators.tree().depth(block) > 2000));
            assert_eq!(PostDominators::new(function, &dominators).roots().len(), 1);
            assert_eq!(Loops::new(function, &dominators).is_empty(), name == "chain");
        });
    }
}
