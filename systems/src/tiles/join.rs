//! Putting the tiles back into the skeleton.

use super::order::is_initializer;
use super::seams::{Socket, exit_of, sockets};
use super::{Piece, Tiling, ungroup_cases};
use crate::Job;
use crate::edit::unreachable;
use crate::facts::may_run_in_vain;
use kernmill_engine::{Block, Function, Inst, Mark, Op, Place, Pool, Renumbering, Spliced, Tuning, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The instructions of a tile that joining works on.
struct Landmarks {
    exit: Option<Inst>,
    variables: Vec<Inst>,
    /// Addresses that depend on nothing in the tile, each with whether it is computed on every path to the exit.
    addresses: Vec<(Inst, bool)>,
    is_in_cycle: bool,
}

/// Returns the whole function, and whether code was found that nothing reaches, which passes should see.
pub(crate) fn join(Tiling { skeleton, tiles, .. }: Tiling, job: &mut Job) -> (Box<Function>, bool) {
    let (Piece { mut function, mut analyses, .. }, tuning) = (skeleton, job.tuning);
    let sockets = sockets(&function, tiles.len());

    // In the dominator tree's preorder, so that a tile comes after those that are sure to have run.
    let mut tiles: Vec<_> = sockets.into_iter().zip(tiles).collect();
    let mut by_placeholder: FxHashMap<Inst, (Socket, Piece)> =
        tiles.drain(..).filter_map(|(socket, tile)| Some((socket.placeholder?, (socket, tile?)))).collect();
    let dominators = analyses.dominators.get(&function, tuning);
    let in_order = dominators.tree().preorder().iter().flat_map(|&block| function.insts(block));
    let placeholders: Vec<Inst> = in_order.filter(|inst| by_placeholder.contains_key(inst)).collect();
    let (sockets, tiles): (Vec<_>, Vec<_>) = placeholders.iter().filter_map(|it| by_placeholder.remove(it)).unzip();

    let moves = tiles
        .into_iter()
        .map(|tile| (tile.function.inst_count(), (absorb(&mut function.pool, &tile.function.pool), tile)));
    let prepared = tuning.map_largest_first(moves.collect(), |(moved, mut tile)| {
        tile.function.compact();
        let landmarks = find_landmarks(&mut tile);
        tile.function.renumber_pooled(&moved);
        (tile.function, landmarks)
    });
    let (bodies, landmarks): (Vec<_>, Vec<_>) = prepared.into_iter().unzip();
    let arguments = placeholders.iter().map(|&placeholder| function.operands(placeholder).skip(1).collect());
    let bodies: Vec<(Function, Vec<Value>)> = bodies.into_iter().map(|body| *body).zip(arguments).collect();
    let spliced = function.splice(bodies, tuning);
    job.work(function.inst_count());

    for ((socket, landmarks), spliced) in sockets.iter().zip(&landmarks).zip(&spliced) {
        for &(result, output) in &socket.results {
            let value = match landmarks.exit {
                Some(exit) => function.operand(spliced.inst(exit), output),
                None => function.pool.poison(function.ty(result)).into(),
            };
            function.replace(result, value);
        }
    }
    let homes: Vec<Block> = placeholders.iter().map(|&placeholder| function.block_of(placeholder)).collect();
    let is_before = |first: usize, second: usize| dominators.dominates(homes[first], homes[second]);
    let shared = share_addresses(&mut function, &landmarks, &spliced, is_before);
    job.count("shared-addresses", shared);

    stitch(&mut function, &placeholders, &landmarks, &spliced);
    let has_dead_ends = landmarks.iter().any(|landmarks| landmarks.exit.is_none());
    if has_dead_ends {
        unreachable::prune(&mut function);
    }
    function.settle_with(tuning);
    ungroup_cases(&mut function);
    (function, has_dead_ends)
}

/// A tile's pool may have frozen some of what is local to the skeleton's, under the same ids.
fn absorb(skeleton: &mut Pool, tile: &Pool) -> Renumbering {
    let mut moved = tile.empty_renumbering();
    skeleton.absorb_additions(tile.additions_since(&mut Mark::default()), &mut moved);
    moved
}

fn find_landmarks(Piece { function: tile, analyses, is_in_cycle, .. }: &mut Piece) -> Landmarks {
    let exit = exit_of(tile);
    let variables = tile.insts_where(|op| op == Op::Alloca).collect();
    // On a GPU an address costs less to compute again than to keep.
    let mut addresses = Vec::new();
    for address in tile.insts_where(|op| matches!(op, Op::Offset | Op::AccessChain)) {
        let may_keep = !tile.pool.target().has_lanes || tile.operands(address).all(Value::is_const);
        if may_keep && is_given(tile, address) {
            let dominators = analyses.dominators.get(tile, Tuning::SERIAL);
            let is_sure = exit.is_some_and(|exit| dominators.dominates(tile.block_of(address), tile.block_of(exit)));
            addresses.push((address, is_sure));
        }
    }
    Landmarks { exit, variables, addresses, is_in_cycle: *is_in_cycle }
}

/// Replaces each address that an earlier tile has computed, and returns how many. They are most of what tiles repeat.
/// On a CPU, those in a loop that depend only on the function's parameters leave that loop, as `licm` would have it.
fn share_addresses(
    function: &mut Function,
    landmarks: &[Landmarks],
    spliced: &[Spliced],
    is_before: impl Fn(usize, usize) -> bool,
) -> usize {
    // Each with its tile, unless it is in the entry block.
    let (mut known, mut shared) = (FxHashMap::<(_, SmallVec<[Value; 4]>), (Inst, Option<usize>)>::default(), 0);
    for (tile, (landmarks, spliced)) in landmarks.iter().zip(spliced).enumerate() {
        let may_hoist = landmarks.is_in_cycle && !function.pool.target().has_lanes;
        for &(address, is_sure) in &landmarks.addresses {
            let address = spliced.inst(address);
            let key = (function.data(address).located(None), function.operand_list(address));
            match known.get(&key) {
                Some(&(earlier, owner)) if owner.is_none_or(|owner| owner != tile && is_before(owner, tile)) => {
                    function.replace(address, earlier);
                    shared += 1;
                }
                _ if may_hoist && is_given(function, address) && may_run_in_vain(function, address, || false) => {
                    function.move_to(address, Place::Start(Block::ENTRY));
                    function.set_location(address, None);
                    function.prepare_to_speculate(address);
                    known.insert(key, (address, None));
                }
                _ if is_sure => _ = known.insert(key, (address, Some(tile))),
                _ => {}
            }
        }
    }
    shared
}

/// Whether its operands are all constants and parameters.
fn is_given(function: &Function, inst: Inst) -> bool {
    function.operands(inst).filter_map(Value::as_inst).all(|operand| function.op(operand) == Op::Param)
}

/// Leads control through each tile in place of its placeholder.
fn stitch(function: &mut Function, placeholders: &[Inst], landmarks: &[Landmarks], spliced: &[Spliced]) {
    // Splitting from the last and merging from the first moves each instruction once.
    let mut merges = Vec::new();
    for ((&placeholder, landmarks), spliced) in placeholders.iter().zip(landmarks).zip(spliced).rev() {
        let (head, tail) = (function.block_of(placeholder), function.split_block(placeholder));
        function.remove(placeholder);
        function.redirect(head, 0, spliced.entry(), &[]);
        if let Some(exit) = landmarks.exit {
            let last = function.block_of(spliced.inst(exit));
            function.remove_terminator(last);
            function.jump(last, tail, &[]);
            merges.push(tail);
        }
        merges.push(spliced.entry());

        for variable in landmarks.variables.iter().rev().map(|&variable| spliced.inst(variable)) {
            let initializer = function.next_inst(variable).filter(|&next| is_initializer(function, next));
            function.move_to(variable, Place::Start(Block::ENTRY));
            if let Some(initializer) = initializer {
                function.move_to(initializer, Place::After(variable));
            }
        }
    }
    for block in merges.into_iter().rev() {
        let previous = function.predecessors(block)[0].block;
        if function.construct(previous).is_none() && !function.is_construct_target(block) {
            function.merge_into_predecessor(block);
        }
    }
}
