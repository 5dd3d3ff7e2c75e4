//! SPIR-V's rules of structured control flow, checked edge by edge against the tree of constructs.

use super::{Constructs, Region, RegionKind};
use kernmill_engine::{Block, Construct, Fault, Function, IdSet, Op};
use rustc_hash::FxHashMap;

pub const MAX_CONSTRUCT_DEPTH: u32 = 1023;

/// Checks how constructs nest, and how they are entered and left, in time linear in the edges. It expects what
/// `verify_structure` checks, and accepts any function of a target that does not require constructs.
pub fn verify_constructs(function: &Function) -> Result<(), Fault> {
    if !function.pool.target().requires_constructs {
        return Ok(());
    }
    let tree = Constructs::new(function);
    let mut checker = Checker { function, tree: &tree, falls: FxHashMap::default(), fallen_into: IdSet::default() };
    for &block in tree.order() {
        checker.check_block(block).map_err(|rule| Fault::at(function.terminator(block), rule))?;
    }
    if checker.falls.is_empty() {
        return Ok(());
    }
    for &header in tree.order() {
        if tree[tree.inside(header)].kind == RegionKind::Switch {
            checker.check_case_order(header).map_err(|rule| Fault::at(function.terminator(header), rule))?;
        }
    }
    Ok(())
}

/// The error is the rule that is broken.
type Verdict = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

struct Checker<'a> {
    function: &'a Function,
    tree: &'a Constructs,
    /// The case that each case falls into, both by their first block.
    falls: FxHashMap<Block, Block>,
    fallen_into: IdSet<Block>,
}

impl Checker<'_> {
    fn check_block(&mut self, block: Block) -> Verdict {
        let (function, tree) = (self.function, self.tree);
        let region = tree[tree.inside(block)];
        let edges = function.successors(block);
        require(region.depth <= MAX_CONSTRUCT_DEPTH, "constructs are nested more than 1,023 deep")?;
        require(
            !edges.is_empty() || region.innermost_continue.is_none(),
            "a path ends in a continue construct, and so misses the back edge",
        )?;
        self.check_terminator(block)?;
        if let Some(construct) = function.construct(block) {
            self.check_header(block, construct)?;
        }
        if function.pool.target().reconverges_maximally {
            self.check_reconvergence(block)?;
        }
        for edge in edges {
            self.check_edge(block, edge.block)?;
        }
        Ok(())
    }

    fn check_terminator(&self, block: Block) -> Verdict {
        let function = self.function;
        match (function.construct(block), function.op(function.terminator(block))) {
            (Some(Construct::Selection { .. }), op) => {
                require(matches!(op, Op::Branch | Op::Switch), "a selection's header must end in a branch or a switch")
            }
            (None, Op::Switch) => Err("this switch has no merge block"),
            (_, Op::Branch) => {
                let (yes, no) = (function.successor(block, 0), function.successor(block, 1));
                let is_structured = yes == no || self.is_declared(yes, block) || self.is_declared(no, block);
                require(is_structured, "this branch has no merge block, and neither of its edges leaves a construct")
            }
            (Some(_), op) => require(op == Op::Jump, "a loop's header must end in a jump or a branch"),
            (None, _) => Ok(()),
        }
    }

    /// Whether an earlier construct, switch or branch names the target, so that this branch opens no new path.
    fn is_declared(&self, target: Block, from: Block) -> bool {
        let (function, tree) = (self.function, self.tree);
        let chose = |other: Block| tree.position(other) < tree.position(from) && function.successors(other).len() > 1;
        function.merge_of(target).is_some()
            || function.continue_of(target).is_some_and(|header| header != target)
            || function.predecessors(target).iter().any(|edge| chose(edge.block))
    }

    fn check_header(&self, header: Block, construct: Construct) -> Verdict {
        let (function, tree) = (self.function, self.tree);
        let follows = |block| tree.position(block) > tree.position(header);
        require(
            follows(construct.merge()) && tree.around(construct.merge()) == tree.around(header),
            "this construct's merge block belongs to another construct",
        )?;
        let Some(continue_target) = construct.continue_target() else { return Ok(()) };
        let is_own = |region: Region| tree[region].kind == RegionKind::Continue && tree[region].header == header;
        require(
            continue_target == header || tree.around(continue_target).is_some_and(is_own),
            "this loop's continue target belongs to another construct",
        )?;
        let mut latch = None;
        for edge in function.predecessors(header) {
            if tree.around(edge.block).is_some() && tree.position(edge.block) >= tree.position(header) {
                require(*latch.get_or_insert(edge.block) == edge.block, "this loop has several back edges")?;
            }
        }
        require(latch.is_some(), "this loop has no back edge")
    }

    fn check_edge(&mut self, from: Block, to: Block) -> Verdict {
        let (function, tree) = (self.function, self.tree);
        let inside = tree.inside(from);
        let source = tree[inside];
        if tree.position(to) <= tree.position(from) {
            return require(
                source.kind == RegionKind::Continue && source.header == to,
                "a back edge must lead from the end of a continue construct to its loop's header",
            );
        }
        let is_in_continue = source.innermost_loop.is_some() && source.innermost_continue == source.innermost_loop;
        if tree.is_loop_exit(function, from, to) {
            let is_latch = || function.successors(from).iter().any(|edge| Some(edge.block) == source.innermost_loop);
            require(!is_in_continue || is_latch(), "only the block with the back edge may leave a continue construct")?;
            return require(source.kind != RegionKind::Switch, "a switch must lead to its cases or its merge block");
        }
        if let Some(header) = function.merge_of(to).filter(|&header| tree.around(header).is_some()) {
            return require(
                header == source.header || Some(header) == source.innermost_switch,
                "this edge leads to the merge block of a construct that it may not leave",
            );
        }
        let target = tree.around(to).map(|region| (region, tree[region]));
        match (source.kind, target) {
            (_, Some((region, _))) if region == inside => Ok(()),
            (RegionKind::Switch, Some((_, case))) if case.kind == RegionKind::Case(to) && case.header == from => Ok(()),
            (RegionKind::Case(start), Some((_, case)))
                if case.kind == RegionKind::Case(to) && case.parent == source.parent =>
            {
                self.note_fall(start, to)
            }
            _ => Err("this edge enters or leaves a construct other than through its header or one of its exits"),
        }
    }

    fn note_fall(&mut self, case: Block, into: Block) -> Verdict {
        match self.falls.insert(case, into) {
            Some(earlier) => require(earlier == into, "a case falls into two cases"),
            None => require(self.fallen_into.insert(into), "two cases fall into one"),
        }
    }

    /// A case is listed just before the one that it falls into, looking through a default that is not listed.
    fn check_case_order(&self, header: Block) -> Verdict {
        let (default, cases) = self.function.successors(header).split_first().expect("a switch has a default");
        let is_default_listed = cases.iter().any(|case| case.block == default.block);
        for (index, case) in cases.iter().enumerate() {
            let mut into = self.falls.get(&case.block);
            if into == Some(&default.block) && !is_default_listed {
                into = self.falls.get(&default.block);
            }
            let next = cases.get(index + 1).map(|next| &next.block);
            require(
                into.is_none() || next == into || next == Some(&case.block),
                "a case is not listed just before the one that it falls into",
            )?;
        }
        Ok(())
    }

    fn check_reconvergence(&self, block: Block) -> Verdict {
        let (function, tree) = (self.function, self.tree);
        let is_doubled = function.op(function.terminator(block)) == Op::Branch
            && function.successor(block, 0) == function.successor(block, 1);
        require(!is_doubled, "under maximal reconvergence a branch needs two different targets")?;
        let may_join = function.is_construct_target(block)
            || function.construct(block).is_some_and(Construct::is_loop)
            || tree.around(block).is_some_and(|region| tree[region].kind == RegionKind::Case(block));
        let edges = function.predecessors(block);
        require(
            may_join || edges.iter().all(|edge| edge.block == edges[0].block),
            "under maximal reconvergence paths may join only where a construct says so",
        )
    }
}
