//! Removing the blocks that nothing reaches. Every pass that removes edges ends with this.
//!
//! Some must stay, as stubs with one instruction: a block whose address is taken, and the merge block and continue
//! target of a construct that is reached. A stub that stands for a loop's back edge jumps to its header. No path may
//! end inside a continue construct, so a stub there jumps to the merge block of the construct around it. Any other stub
//! is `Unreachable`.

use crate::analysis::{Constructs, RegionKind};
use kernmill_engine::{Block, Fault, Function, FunctionTraits, IdSet, InstData, Op, Type};
use rustc_hash::FxHashMap;

/// Returns how many blocks it removed or emptied. It costs one search of the graph.
pub fn prune(function: &mut Function) -> usize {
    let survey = Survey::new(function);
    let doomed: Vec<Block> = function.blocks().filter(|&block| survey.needs_work(function, block)).collect();
    // Constructs go first, so that only reached ones still name their targets.
    doomed.iter().for_each(|&block| function.set_construct(block, None));
    for &block in &doomed {
        if !is_kept(function, &survey.reached, block) {
            function.remove_block(block);
            continue;
        }
        function.clear_block(block);
        match survey.jumps.get(&block) {
            Some(&target) => {
                let values = function.poison_phi_values(target);
                function.jump(block, target, &values)
            }
            None => function.terminate(block, InstData::new(Op::Unreachable, Type::VOID), &[], &[]),
        };
    }
    doomed.len()
}

pub(crate) fn verify_pruned(function: &Function) -> Result<(), Fault> {
    let survey = Survey::new(function);
    let is_exempt = function.traits().contains(FunctionTraits::NO_OPTIMIZE);
    match function.blocks().find(|&block| !is_exempt && survey.needs_work(function, block)) {
        Some(block) => Err(Fault::in_block(block, "an unreachable block was left")),
        None => Ok(()),
    }
}

fn is_kept(function: &Function, reached: &IdSet<Block>, block: Block) -> bool {
    let mut headers = [function.merge_of(block), function.continue_of(block)].into_iter().flatten();
    function.is_address_taken(block) || headers.any(|header| reached.contains(header))
}

struct Survey {
    reached: IdSet<Block>,
    /// The stubs that end in a jump, each with its target.
    jumps: FxHashMap<Block, Block>,
}

impl Survey {
    fn new(function: &Function) -> Self {
        let (mut reached, mut finished) = (IdSet::new(function.block_bound()), IdSet::new(function.block_bound()));
        let (mut loop_headers, mut closed) = (Vec::new(), IdSet::default());
        let mut path = Vec::with_capacity(function.block_count());
        path.push((Block::ENTRY, 0u32));
        reached.insert(Block::ENTRY);
        while let Some((block, index)) = path.last_mut() {
            let Some(edge) = function.successors(*block).get(*index as usize) else {
                finished.insert(*block);
                loop_headers.extend(function.construct(*block).and_then(|c| Some((*block, c.continue_target()?))));
                path.pop();
                continue;
            };
            *index += 1;
            if reached.insert(edge.block) {
                path.push((edge.block, 0));
            } else if !finished.contains(edge.block) {
                closed.insert(edge.block);
            }
        }
        let mut passed = IdSet::default();
        let mut jumps = FxHashMap::default();
        let mut has_long_continue = false;
        for (header, continue_target) in loop_headers {
            has_long_continue |= function.successors(continue_target).iter().all(|edge| edge.block != header)
                && reached.contains(continue_target);
            if !closed.contains(header)
                && let Some(stub) = first_unreached(function, &reached, &mut passed, continue_target)
            {
                jumps.insert(stub, header);
            }
        }
        if has_long_continue && reached.count() < function.block_count() {
            add_jumps_in_continues(function, &reached, &mut jumps);
        }
        Self { reached, jumps }
    }

    /// Whether the block is unreachable and not yet the stub that it should be.
    fn needs_work(&self, function: &Function, block: Block) -> bool {
        if self.reached.contains(block) {
            return false;
        }
        let end = function.terminator(block);
        let ends_right = match self.jumps.get(&block) {
            Some(&target) => {
                let carries_nothing = || function.phi_values(block, 0).iter().all(|value| value.is_const());
                function.op(end) == Op::Jump && function.successor(block, 0) == target && carries_nothing()
            }
            None => function.op(end) == Op::Unreachable,
        };
        let is_bare = function.previous_with_debug(end).is_none() && function.construct(block).is_none();
        !(ends_right && is_bare && is_kept(function, &self.reached, block))
    }
}

/// Leads on from each unreached merge block that is nested in a continue construct.
fn add_jumps_in_continues(function: &Function, reached: &IdSet<Block>, jumps: &mut FxHashMap<Block, Block>) {
    let tree = Constructs::new(function);
    for &block in tree.order() {
        if !reached.contains(block)
            && function.merge_of(block).is_some_and(|header| reached.contains(header))
            && let Some(region) = tree.around(block).map(|region| tree[region])
            && region.innermost_continue.is_some()
            && region.kind != RegionKind::Continue
            && let Some(construct) = function.construct(region.header).filter(|_| reached.contains(region.header))
        {
            jumps.insert(block, construct.merge());
        }
    }
}

/// Follows a continue construct over its nested constructs, to where it is no longer reached.
fn first_unreached(
    function: &Function,
    reached: &IdSet<Block>,
    passed: &mut IdSet<Block>,
    start: Block,
) -> Option<Block> {
    let mut block = start;
    while reached.contains(block) {
        block = function.structural_successor(block, 0).filter(|_| passed.insert(block))?;
    }
    is_kept(function, reached, block).then_some(block)
}
