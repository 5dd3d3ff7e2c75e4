//! The order and dominators of one large function, in parallel.
//!
//! The block ids are cut into pieces, and each piece into *regions*: runs of ids that are entered only at their first
//! block. A search that leaves a region never comes back into it, so each region is searched and solved alone, and the
//! dominators of all its blocks but the first are final. Two small jobs remain for one thread:
//!
//! - The first blocks' dominators come from a *skeleton*, in which each region is replaced by the part of its dominator
//!   tree that spans its exits. The blocks common to all paths to any set of exits are the same in both.
//! - The order comes from a search over regions, which splices each excursion in where the region's own search met
//!   that exit. It is the very order that one search of the whole gives.

use super::{Flow, Node, Solver};
use kernmill_engine::{Block, Buckets, Column, Function, Id, Tuning, entity};
use std::ops::Range;

/// A piece's blocks and buffers then fit a 512 KiB cache.
const PIECE_BLOCKS: usize = 4096;

entity! {
    struct RegionId = "region";
}

/// Indices are into its piece's lists.
struct Region {
    first: Block,
    postorder: Range<u32>,
    exits: Range<u32>,
    joints: Range<u32>,
}

struct Exit {
    /// The source block, and later its index among the piece's joints.
    source: u32,
    target: Block,
    /// How many of the region's blocks were finished when its search met this edge.
    finished: u32,
}

#[derive(Default)]
struct Piece {
    regions: Vec<Region>,
    postorder: Vec<Block>,
    exits: Vec<Exit>,
    /// The skeleton's nodes: each one's block and the index of its parent. A region's first block is its own parent.
    joints: Vec<(Block, u32)>,
    /// For each block that starts a region, that region's index.
    region_at: Vec<u32>,
}

impl Flow {
    /// `None` if the function is small, or its blocks are numbered so that pieces would not pay.
    pub fn in_pieces(function: &Function, tuning: Tuning) -> Option<Self> {
        let (bound, piece_blocks) = (function.block_bound(), tuning.piece(PIECE_BLOCKS).max(7));
        if !tuning.parallel || bound < piece_blocks * 4 || (!tuning.tiny_pieces && !are_regions_long(function)) {
            return None;
        }
        let mut idoms = Column::filled(bound, None);
        let chunks: Vec<_> = idoms.values_mut().chunks_mut(piece_blocks).enumerate().collect();
        let pieces =
            tuning.map(usize::MAX, chunks, |(index, idoms)| Piece::solve(function, index * piece_blocks, idoms));
        let whole = Whole::new(&pieces, piece_blocks);
        let (order, ()) = tuning.join(usize::MAX, || whole.order(), || whole.finish_idoms(&mut idoms));
        Some(Self { order, idoms })
    }
}

/// Judges by a few short stretches whether most blocks are entered only from nearby.
fn are_regions_long(function: &Function) -> bool {
    const STRETCHES: usize = 16;
    const LENGTH: usize = 128;
    let step = (function.block_bound() - LENGTH) / STRETCHES;
    let starts: usize = (0..STRETCHES).map(|n| region_starts(function, n * step..n * step + LENGTH).len()).sum();
    starts * 5 < STRETCHES * LENGTH
}

/// The ids at which the range must be cut so that each part is entered only at its first block.
fn region_starts(function: &Function, range: Range<usize>) -> Vec<usize> {
    // Each cut can force others before it, which force more after them. Past this many rounds every join is cut.
    const ROUNDS: usize = 4;
    let extremes = |index| {
        let sources = function.predecessors(Block::new(index)).iter().map(|edge| edge.block.index());
        sources.fold((index, index), |(lowest, highest), source| (lowest.min(source), highest.max(source)))
    };
    let (mut starts, mut loop_heads) = (Vec::new(), Vec::new());
    let mut forced: Vec<usize> = Vec::new();
    for round in 0.. {
        starts.clear();
        loop_heads.clear();
        let (mut start, mut pending) = (range.start, forced.iter().peekable());
        for index in range.clone() {
            let (lowest, highest) = extremes(index);
            let is_forced =
                pending.next_if(|&&forced| forced == index).is_some() || (round == ROUNDS && highest > index);
            if index == range.start || lowest < start || highest >= range.end || is_forced {
                start = index;
                starts.push(index);
            } else if highest > index {
                loop_heads.push((index, highest, starts.len()));
            }
        }
        let known = forced.len();
        let is_cut_off =
            |&&(_, latch, next): &&(usize, usize, usize)| starts.get(next).is_some_and(|&next| next <= latch);
        forced.extend(loop_heads.iter().filter(is_cut_off).map(|&(head, ..)| head));
        if forced.len() == known {
            break;
        }
        forced.sort_unstable();
    }
    starts
}

impl Piece {
    fn solve(function: &Function, first: usize, idoms: &mut [Option<Block>]) -> Self {
        let end = first + idoms.len();
        let starts = region_starts(function, first..end);
        let mut piece =
            Self { region_at: vec![0; idoms.len()], postorder: Vec::with_capacity(idoms.len()), ..Self::default() };
        let (mut solver, mut scratch) = (Solver::default(), Vec::new());
        for (index, &start) in starts.iter().enumerate() {
            let region = start..starts.get(index + 1).copied().unwrap_or(end);
            piece.region_at[start - first] = index as u32;
            piece.solve_region(function, region.clone(), &mut solver, &mut scratch);
            for (node, idom) in solver.idoms() {
                idoms[start - first + node.index()] = Some(Block::new(start + idom.index()));
            }
        }
        piece
    }

    fn solve_region(&mut self, function: &Function, ids: Range<usize>, solver: &mut Solver, scratch: &mut Vec<u32>) {
        let marks = (self.postorder.len() as u32, self.exits.len(), self.joints.len() as u32);
        solver.solve(ids.len(), |node, index, finished| {
            let target = function.successors(Block::new(ids.start + node.index())).iter().rev().nth(index)?.block;
            if ids.contains(&target.index()) {
                return Some(Some(Node::new(target.index() - ids.start)));
            }
            self.exits.push(Exit { source: node.index() as u32, target, finished: finished as u32 });
            Some(None)
        });
        self.postorder.extend(solver.postorder().iter().map(|node| Block::new(ids.start + node.index())));
        self.add_joints(ids.clone(), marks.1, solver, scratch);
        self.regions.push(Region {
            first: Block::new(ids.start),
            postorder: marks.0..self.postorder.len() as u32,
            exits: marks.1 as u32..self.exits.len() as u32,
            joints: marks.2..self.joints.len() as u32,
        });
    }

    /// Keeps of the region's dominator tree the root, the sources of exits, and the blocks where paths to them part.
    fn add_joints(&mut self, ids: Range<usize>, first_exit: usize, solver: &Solver, scratch: &mut Vec<u32>) {
        let root = self.joints.len() as u32;
        self.joints.push((Block::new(ids.start), root));
        let exits = &mut self.exits[first_exit..];
        let Some(only) = exits.first().map(|exit| exit.source) else { return };
        if exits.iter().all(|exit| exit.source == only) {
            self.joints.extend((only != 0).then(|| (Block::new(ids.start + only as usize), root)));
            return exits.iter_mut().for_each(|exit| exit.source = root + u32::from(only != 0));
        }
        // First how many ways lead on to an exit, a source counting as two; then the nearest joint at or above.
        scratch.clear();
        scratch.resize(ids.len(), 0);
        exits.iter().for_each(|exit| scratch[exit.source as usize] = 2);
        solver.idoms().rev().for_each(|(node, idom)| scratch[idom.index()] += u32::from(scratch[node.index()] > 0));
        scratch[0] = root;
        for (node, idom) in solver.idoms() {
            let is_joint = scratch[node.index()] >= 2;
            scratch[node.index()] = if is_joint { self.joints.len() as u32 } else { scratch[idom.index()] };
            self.joints.extend(is_joint.then(|| (Block::new(ids.start + node.index()), scratch[idom.index()])));
        }
        exits.iter_mut().for_each(|exit| exit.source = scratch[exit.source as usize]);
    }
}

/// All pieces, with their regions and joints numbered through.
struct Whole<'a> {
    pieces: &'a [Piece],
    piece_blocks: usize,
    /// How many regions and joints come before each piece, and at the end how many there are.
    before: Vec<(usize, usize)>,
}

impl<'a> Whole<'a> {
    fn new(pieces: &'a [Piece], piece_blocks: usize) -> Self {
        let mut before = vec![(0, 0)];
        for (index, piece) in pieces.iter().enumerate() {
            before.push((before[index].0 + piece.regions.len(), before[index].1 + piece.joints.len()));
        }
        Self { pieces, piece_blocks, before }
    }

    /// The piece's index, and the region's index in it.
    #[inline]
    fn region_starting_at(&self, first: Block) -> (usize, usize) {
        let piece = first.index() / self.piece_blocks;
        (piece, self.pieces[piece].region_at[first.index() % self.piece_blocks] as usize)
    }

    fn order(&self) -> Vec<Block> {
        let mut order = Vec::with_capacity(self.pieces.iter().map(|piece| piece.postorder.len()).sum());
        let mut seen = kernmill_engine::IdSet::<RegionId>::new(self.before[self.pieces.len()].0);
        let mut enter = |first: Block| {
            let (index, at) = self.region_starting_at(first);
            let (piece, is_new) = (&self.pieces[index], seen.insert(RegionId::new(self.before[index].0 + at)));
            let Region { postorder, exits, .. } = &piece.regions[at];
            is_new.then(|| (&piece.postorder[widen(postorder)], piece.exits[widen(exits)].iter(), 0))
        };
        let mut path: Vec<_> = enter(Block::ENTRY).into_iter().collect();
        while let Some((postorder, exits, written)) = path.last_mut() {
            let excursion = exits.find_map(|exit| Some((exit.finished as usize, enter(exit.target)?)));
            let finished = excursion.as_ref().map_or(postorder.len(), |(finished, _)| *finished);
            order.extend_from_slice(&postorder[std::mem::replace(written, finished)..finished]);
            match excursion {
                Some((_, next)) => path.push(next),
                None => _ = path.pop(),
            }
        }
        order.reverse();
        order
    }

    /// Gives each region's first block its dominator, and takes them from the blocks of unreachable regions.
    fn finish_idoms(&self, idoms: &mut Column<Block, Option<Block>>) {
        let (mut blocks, mut edges) = (Column::<Node, Block>::default(), Vec::new());
        for (piece, &(_, base)) in self.pieces.iter().zip(&self.before) {
            let node = |joint: u32| Node::new(base + joint as usize);
            for &(block, parent) in &piece.joints {
                let joint = blocks.push(block);
                edges.extend((node(parent) != joint).then_some((node(parent), joint)));
            }
            edges.extend(piece.exits.iter().map(|exit| {
                let (index, at) = self.region_starting_at(exit.target);
                (
                    node(exit.source),
                    Node::new(self.before[index].1 + self.pieces[index].regions[at].joints.start as usize),
                )
            }));
        }
        let successors = Buckets::group(blocks.len(), edges.iter().copied());
        let mut solver = Solver::default();
        solver.solve(blocks.len(), |node, index, _| successors.of(node).get(index).map(|&next| Some(next)));
        // Any other joint already has a nearer dominator from its own region.
        solver.idoms().for_each(|(node, idom)| _ = idoms[blocks[node]].get_or_insert(blocks[idom]));
        for piece in self.pieces {
            for region in &piece.regions {
                if region.first != Block::ENTRY && idoms[region.first].is_none() {
                    piece.postorder[widen(&region.postorder)].iter().for_each(|&block| idoms[block] = None);
                }
            }
        }
    }
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
