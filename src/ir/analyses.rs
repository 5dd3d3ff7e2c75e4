//! The analyses of control flow, and scalar evolution.

use super::{Block, Function, Inst};
use kernmill_engine::{self as engine, Meter, ValueKind};
use kernmill_systems::analysis::scev::{self, LoopReport, Names};
use kernmill_systems::analysis::{Dominators, Frontiers, Loops, PostDominators};
use kernmill_systems::{Job, Options};
use std::cell::OnceCell;
use std::collections::HashMap;

#[derive(Default)]
pub(super) struct FlowAnalyses {
    dominators: OnceCell<Dominators>,
    post_dominators: OnceCell<PostDominators>,
    loops: OnceCell<Loops>,
}

impl Function<'_> {
    pub(super) fn dominators(&self) -> &Dominators {
        self.flow.dominators.get_or_init(|| Dominators::new(self.ir(), self.tuning))
    }

    fn post_dominators(&self) -> &PostDominators {
        self.flow.post_dominators.get_or_init(|| PostDominators::new(self.ir(), self.dominators()))
    }

    pub(super) fn loops(&self) -> &Loops {
        self.flow.loops.get_or_init(|| Loops::new(self.ir(), self.dominators()))
    }

    /// The reachable blocks, in an order in which only an edge that closes a cycle leads backwards.
    pub fn reverse_post_order(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + '_ {
        self.dominators().order().iter().copied().map(Block)
    }

    /// `None` for the entry and for an unreachable block.
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.dominators().idom(block.0).map(Block)
    }

    /// Whether every path to `below` passes `above`. False if either is unreachable.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.dominators().dominates(above.0, below.0)
    }

    /// `None` if paths from the block end in different places.
    pub fn immediate_post_dominator(&self, block: Block) -> Option<Block> {
        self.post_dominators().ipdom(block.0).map(Block)
    }

    /// Whether every path from `earlier` to an end passes `later`. One block of an endless loop counts as an end.
    pub fn post_dominates(&self, later: Block, earlier: Block) -> bool {
        self.post_dominators().post_dominates(later.0, earlier.0)
    }

    /// The iterated dominance frontier: where a variable that is defined in these blocks may need phis.
    pub fn iterated_frontier(&self, blocks: &[Block]) -> Vec<Block> {
        let mut frontier = Vec::new();
        Frontiers::new(self.ir(), self.dominators(), &Meter::default()).iterated(
            blocks.iter().map(|block| block.0),
            |block| {
                frontier.push(Block(block));
                true
            },
        );
        frontier.sort_unstable();
        frontier
    }

    /// The header of each loop, outer loops before those in them.
    pub fn loop_headers(&self) -> impl Iterator<Item = Block> + '_ {
        self.loops().all().map(|l| Block(self.loops().header(l)))
    }

    /// The headers of the loops that hold the block, from the innermost out.
    pub fn enclosing_loops(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let loops = self.loops();
        loops.innermost(block.0).into_iter().flat_map(|l| loops.enclosing(l)).map(|l| Block(loops.header(l)))
    }

    /// Whether the block heads a cycle that can also be entered elsewhere.
    pub fn is_irreducible(&self, header: Block) -> bool {
        self.loops().headed_by(header.0).is_some_and(|l| !self.loops().is_reducible(l))
    }

    /// Computes scalar evolution. An expression of more than `max_values` values counts as unknown; passes use 100.
    pub fn scalar_evolution(&self, max_values: usize) -> Evolution {
        let (pool, listing) = (&self.ir().pool, self.listing());
        let value = |value: engine::Value| match (value.kind(), listing, pool.as_global(value)) {
            (ValueKind::Inst(inst), Some(listing), _) => listing.lines[inst].name.clone(),
            (.., Some(global)) => format!("@{}", pool.global_name(global)),
            _ => format!("%{value:?}"),
        };
        let block =
            |block| self.block_name(Block(block)).map_or_else(|| format!("%{block:?}"), |name| format!("%{name}"));
        let mut options = Options::defaults(scev::OPTIONS);
        options.set(&format!("max-values={max_values}"));
        let report = scev::report(self.ir(), &options, Names { value: &value, block: &block }, &Job::new(self.tuning));
        Evolution {
            values: report.values.into_iter().map(|value| (value.inst, (value.expression, value.at_exit))).collect(),
            loops: report.loops.into_iter().map(|l| (l.header, l)).collect(),
            shared: report.shared,
        }
    }
}

/// How integers and addresses change from one trip of a loop to the next, in LLVM's notation.
///
/// ```
/// let module = kernmill::Module::parse(
///     "define void @f() {
///      entry:
///        br label %loop
///      loop:
///        %i = phi i32 [ 0, %entry ], [ %next, %loop ]
///        %next = add i32 %i, 4
///        %more = icmp ult i32 %next, 40
///        br i1 %more, label %loop, label %done
///      done:
///        ret void
///      }",
/// )?;
/// let f = module.function("f")?;
/// let (evolution, header) = (f.scalar_evolution(100), f.loop_headers().next().unwrap());
/// let counter = f.instructions(header).next().unwrap();
/// assert!(evolution.expression(counter).unwrap().starts_with("{0,+,4}"));
/// assert_eq!(evolution.backedge_taken(header), Some("9"));
/// # Ok::<(), kernmill::Error>(())
/// ```
pub struct Evolution {
    values: HashMap<engine::Inst, (String, Option<String>)>,
    loops: HashMap<engine::Block, LoopReport>,
    shared: Vec<String>,
}

impl Evolution {
    /// The instruction's value, such as `{0,+,4}<%loop>`.
    pub fn expression(&self, inst: Inst) -> Option<&str> {
        self.values.get(&inst.0).map(|(expression, _)| &**expression)
    }

    /// The instruction's value on the last trip of its loop.
    pub fn at_exit(&self, inst: Inst) -> Option<&str> {
        self.values.get(&inst.0)?.1.as_deref()
    }

    /// How often the loop goes back to its header: an unsigned decimal or an expression.
    pub fn backedge_taken(&self, header: Block) -> Option<&str> {
        self.loops.get(&header.0)?.backedge_taken.as_deref()
    }

    /// The most times that the loop can go back to its header.
    pub fn max_backedge_taken(&self, header: Block) -> Option<u64> {
        self.loops.get(&header.0)?.constant_max
    }

    /// What `#label` stands for. A large subexpression is spelled out only here, so that all text stays linear in size.
    pub fn shared(&self, label: usize) -> Option<&str> {
        self.shared.get(label).map(|text| &**text)
    }
}
