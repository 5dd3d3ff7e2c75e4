//! The tree of structured constructs.
//!
//! One sweep in structural order builds it. A header says which regions its merge block, its continue target and its
//! cases are in, and any other block is in the region of the first edge that leads to it. The sweep assumes nothing
//! about the graph, so the verifier can check every edge against the result.

mod verify;

pub use verify::{MAX_CONSTRUCT_DEPTH, verify_constructs};

use kernmill_engine::{Block, Column, Construct, Function, Op, entity};

entity! {
    /// A node of the tree. Parents have lower ids than their children.
    pub struct Region = "region";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// The root: what is in no construct.
    Function,
    /// Both arms of a branch.
    Selection,
    /// A whole switch. Its blocks are all in its cases.
    Switch,
    /// The case of a switch that starts at this block.
    Case(Block),
    /// A loop without its continue construct.
    Loop,
    /// A continue construct, whose parent is its loop.
    Continue,
}

#[derive(Clone, Copy, Debug)]
pub struct RegionData {
    pub kind: RegionKind,
    /// The block that declares the construct. It is the entry for the root.
    pub header: Block,
    pub parent: Option<Region>,
    /// How many constructs are open. A case counts with its switch, and a continue construct with its loop.
    pub depth: u32,
    /// The header of the innermost loop.
    pub innermost_loop: Option<Block>,
    /// The header of the innermost switch, unless a loop lies in between.
    pub innermost_switch: Option<Block>,
    /// The header of the innermost loop whose continue construct holds the region.
    pub innermost_continue: Option<Block>,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    /// The index in `order`.
    position: u32,
    /// The region that the block is in.
    outer: Option<Region>,
    /// The region that its edges start in. It differs from `outer` for a header.
    inner: Region,
}

/// Blocks that neither an edge nor a construct leads to are in no region.
#[derive(Clone, Debug)]
pub struct Constructs {
    order: Vec<Block>,
    places: Column<Block, Place>,
    regions: Column<Region, RegionData>,
}

impl Constructs {
    const ROOT: Region = Region::at(0);
    const NOWHERE: Place = Place { position: u32::MAX, outer: None, inner: Self::ROOT };

    pub fn new(function: &Function) -> Self {
        let root = RegionData {
            kind: RegionKind::Function,
            header: Block::ENTRY,
            parent: None,
            depth: 0,
            innermost_loop: None,
            innermost_switch: None,
            innermost_continue: None,
        };
        let places = Column::filled(function.block_bound(), Self::NOWHERE);
        let mut tree = Self { order: Vec::new(), places, regions: vec![root].into() };
        let order = function.structural_order();
        for (&block, position) in order.iter().zip(0..) {
            let outer = tree.places[block].outer.unwrap_or(Self::ROOT);
            tree.places[block] = Place { position, outer: Some(outer), inner: outer };
            if let Some(construct) = function.construct(block) {
                tree.places[block].inner = tree.open(function, block, construct, outer);
            }
            let inner = tree.places[block].inner;
            for edge in function.successors(block) {
                if tree.places[edge.block].outer.is_none() {
                    let is_case = tree[inner].kind == RegionKind::Switch;
                    let region = if is_case { tree.add(RegionKind::Case(edge.block), block, inner) } else { inner };
                    tree.places[edge.block].outer = Some(region);
                }
            }
        }
        Self { order, ..tree }
    }

    /// Adds a header's regions and places the blocks that it names. Returns the region that its edges start in.
    fn open(&mut self, function: &Function, header: Block, construct: Construct, outer: Region) -> Region {
        self.places[construct.merge()].outer.get_or_insert(outer);
        let Some(continue_target) = construct.continue_target() else {
            let is_switch = function.op(function.terminator(header)) == Op::Switch;
            return self.add(if is_switch { RegionKind::Switch } else { RegionKind::Selection }, header, outer);
        };
        let body = self.add(RegionKind::Loop, header, outer);
        let continuing = self.add(RegionKind::Continue, header, body);
        self.places[continue_target].outer.get_or_insert(continuing);
        if continue_target == header { continuing } else { body }
    }

    fn add(&mut self, kind: RegionKind, header: Block, parent: Region) -> Region {
        let mut data = RegionData { kind, header, parent: Some(parent), ..self[parent] };
        data.depth += u32::from(!matches!(kind, RegionKind::Case(_) | RegionKind::Continue));
        match kind {
            RegionKind::Switch => data.innermost_switch = Some(header),
            RegionKind::Loop => (data.innermost_loop, data.innermost_switch) = (Some(header), None),
            RegionKind::Continue => data.innermost_continue = Some(header),
            _ => {}
        }
        self.regions.push(data)
    }

    /// The blocks in structural order, in which each construct is the run from its header to just before its merge.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's index in `order`. A block in no region comes after all others.
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.places[block].position as usize
    }

    /// The innermost region that holds the block. A header is outside its own construct.
    #[inline]
    pub fn around(&self, block: Block) -> Option<Region> {
        self.places[block].outer
    }

    /// The region that the block's edges start in: that of its own construct, if it is a header.
    #[inline]
    pub fn inside(&self, block: Block) -> Region {
        self.places[block].inner
    }

    pub fn into_order(self) -> Vec<Block> {
        self.order
    }

    /// How many constructs are open at the block, its own included.
    pub fn depth(&self, block: Block) -> u32 {
        self[self.inside(block)].depth
    }

    pub fn max_depth(&self) -> u32 {
        self.regions.values().iter().map(|region| region.depth).max().unwrap_or(0)
    }

    /// The header of the innermost loop around the block, which is never the block itself.
    pub fn enclosing_loop(&self, block: Block) -> Option<Block> {
        self[self.around(block)?].innermost_loop
    }

    /// Whether the reachable blocks have a cycle, declared as a loop or not.
    pub fn has_cycle(&self, function: &Function) -> bool {
        let leads_back = |from| function.successors(from).iter().any(|e| self.position(e.block) <= self.position(from));
        self.order.iter().any(|&block| leads_back(block))
    }

    /// Parents before their children.
    pub fn regions(&self) -> impl DoubleEndedIterator<Item = Region> + use<> {
        self.regions.ids()
    }

    /// Whether the edge is a break from the innermost loop around its source, or a continue of that loop.
    pub fn is_loop_exit(&self, function: &Function, from: Block, to: Block) -> bool {
        let construct = self[self.inside(from)].innermost_loop.and_then(|header| function.construct(header));
        construct.is_some_and(|construct| construct.merge() == to || construct.continue_target() == Some(to))
    }
}

impl std::ops::Index<Region> for Constructs {
    type Output = RegionData;

    #[inline]
    fn index(&self, region: Region) -> &RegionData {
        &self.regions[region]
    }
}
