//! What is worth telling about one optimized function.

use crate::analyze::gpu::Lanes;
use kernmill_engine::{Function, Inst, Tuning};
use kernmill_systems::analysis::{Dominators, PostDominators, Words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Branch,
    Loop,
    Local,
    HintedLoop,
    Load,
    Warning,
}

/// A short name for programs, and a phrase for people. If the finding has a cause, the phrase leads up to its place.
pub type Reason = (&'static str, &'static str);

#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub topic: Topic,
    pub at: Inst,
    /// What ranks it, in the unit of its topic.
    pub size: usize,
    pub reason: Option<Reason>,
    pub cause: Option<Inst>,
}

impl Finding {
    pub fn new(topic: Topic, at: Inst, size: usize) -> Self {
        Self { topic, at, size, reason: None, cause: None }
    }

    pub fn because(self, reason: Reason, cause: Option<Inst>) -> Self {
        Self { reason: Some(reason), cause, ..self }
    }
}

pub struct Peak {
    pub at: Inst,
    pub words: Words,
    pub most_vector_words: u32,
    pub values: Vec<(Inst, Words)>,
}

pub fn survey(function: &Function, tuning: Tuning) -> (Option<Peak>, Vec<Finding>) {
    let dominators = &Dominators::new(function, tuning);
    let (lanes, mut findings) = (Lanes::new(function, dominators), Vec::new());
    let loop_sizes = super::missed::loop_sizes(function, &lanes.loops);
    for l in lanes.loops.all().filter(|&l| lanes.uniformity.is_divergent_loop(l)) {
        findings.push(Finding::new(Topic::Loop, function.terminator(lanes.loops.header(l)), loop_sizes[l]));
    }
    divergent_branches(function, dominators, &lanes, &mut findings);
    super::missed::find(function, dominators, &lanes.loops, &loop_sizes, &mut findings);
    super::warnings::find(function, dominators, &lanes.loops, &mut findings);
    let peak = lanes.pressure.peak_place().map(|at| {
        let weigh = |value| (value, Words::of(function, &lanes.uniformity, value));
        Peak {
            at,
            words: lanes.pressure.peak(),
            most_vector_words: lanes.pressure.most().vector,
            values: lanes.liveness.live_after(function, at).into_iter().map(weigh).collect(),
        }
    });
    (peak, findings)
}

/// Each with the size of its arms. The exits of a loop count as that loop.
fn divergent_branches(function: &Function, dominators: &Dominators, lanes: &Lanes, findings: &mut Vec<Finding>) {
    let (tree, post_dominators) = (dominators.tree(), PostDominators::new(function, dominators));
    let mut sizes_before = vec![0];
    for &block in tree.preorder() {
        sizes_before.push(sizes_before[sizes_before.len() - 1] + function.insts(block).count());
    }
    for &block in dominators.order().iter().filter(|&&block| lanes.uniformity.is_divergent_branch(function, block)) {
        let mut arms: Vec<_> = function.successors(block).iter().map(|edge| edge.block).collect();
        if lanes.loops.innermost(block).is_some_and(|l| arms.iter().any(|&arm| !lanes.loops.contains(l, arm))) {
            continue;
        }
        arms.sort_unstable();
        arms.dedup();
        arms.retain(|&arm| dominators.idom(arm) == Some(block) && !post_dominators.post_dominates(arm, block));
        let size =
            arms.iter().map(|&arm| sizes_before[tree.subtree(arm).end] - sizes_before[tree.subtree(arm).start]).sum();
        findings.push(Finding::new(Topic::Branch, function.terminator(block), size));
    }
}
