//! A function's code in a row, with its variables apart.

use crate::edit::promote::is_candidate;
use kernmill_engine::{Block, Column, DebugKind, Flags, Function, Id, Inst, Op, entity};
use smallvec::SmallVec;

entity! {
    /// A parameter of the function, or a variable of its entry block. Parameters come first.
    pub(super) struct Object = "object";
}

pub(super) struct ObjectData {
    pub inst: Inst,
    /// These go wherever the variable goes, and so are not in the row.
    pub initializer: Option<Inst>,
    pub declarations: SmallVec<[Inst; 1]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spot {
    /// An index in `Order::insts`.
    Position(usize),
    Object(Object),
}

pub(super) struct Order {
    /// A block's index here is its rank.
    pub blocks: Vec<Block>,
    ranks: Column<Block, u32>,
    /// With debug records.
    pub insts: Vec<Inst>,
    /// For each rank and one more: its first position, and the instructions before that without debug records.
    starts: Vec<(u32, u32)>,
    spots: Column<Inst, u32>,
    pub objects: Column<Object, ObjectData>,
}

impl Order {
    const OBJECT: u32 = 1 << 31;

    /// `None` if some block has no place in a structured order.
    pub fn of(function: &Function) -> Option<Self> {
        let blocks = if function.pool.target().is_structured { function.structural_order() } else { function.layout() };
        (blocks.len() == function.block_count()).then(|| Self::with_blocks(function, blocks))
    }

    /// The order after new blocks were put between the old ones, whose instructions are as they were.
    pub fn with_new_blocks(mut self, function: &Function, blocks: Vec<Block>) -> Self {
        let (mut insts, mut starts) =
            (Vec::with_capacity(self.insts.len() * 9 / 8), Vec::with_capacity(blocks.len() + 1));
        let (mut old_rank, mut weight) = (0, 0);
        self.ranks.grow(function.block_bound(), 0);
        for (&block, rank) in blocks.iter().zip(0..) {
            self.ranks[block] = rank;
            starts.push((insts.len() as u32, weight as u32));
            if self.blocks.get(old_rank) == Some(&block) {
                insts.extend_from_slice(&self.insts[self.start(old_rank)..self.start(old_rank + 1)]);
                weight += self.weight(old_rank..old_rank + 1);
                old_rank += 1;
            } else {
                insts.extend(function.insts(block));
                weight += function.insts(block).count();
            }
        }
        starts.push((insts.len() as u32, weight as u32));
        self.spots.grow(function.inst_bound(), 0);
        insts.iter().zip(0..).for_each(|(&inst, position)| self.spots[inst] = position);
        Self { blocks, insts, starts, ..self }
    }

    fn with_blocks(function: &Function, blocks: Vec<Block>) -> Self {
        let mut order = Self {
            blocks: Vec::new(),
            ranks: Column::filled(function.block_bound(), 0),
            insts: Vec::with_capacity(function.inst_count()),
            starts: Vec::with_capacity(blocks.len() + 1),
            spots: Column::filled(function.inst_bound(), 0),
            objects: Column::default(),
        };
        for param in function.params() {
            order.add_object(param);
        }
        let mut weight = 0;
        for (&block, rank) in blocks.iter().zip(0..) {
            order.ranks[block] = rank;
            order.starts.push((order.insts.len() as u32, weight));
            for inst in function.insts_with_debug(block) {
                let op = function.op(inst);
                let may_belong = block == Block::ENTRY || op == Op::Debug(DebugKind::Declare);
                if may_belong && order.file_under_object(function, inst) {
                    continue;
                }
                order.spots[inst] = order.insts.len() as u32;
                order.insts.push(inst);
                weight += u32::from(!op.is_debug());
            }
        }
        order.starts.push((order.insts.len() as u32, weight));
        Self { blocks, ..order }
    }

    fn add_object(&mut self, inst: Inst) {
        let object = self.objects.push(ObjectData { inst, initializer: None, declarations: SmallVec::new() });
        self.spots[inst] = Self::OBJECT | object.index() as u32;
    }

    /// Takes a variable, its initializer or its declaration.
    fn file_under_object(&mut self, function: &Function, inst: Inst) -> bool {
        let op = function.op(inst);
        if op == Op::Alloca && is_candidate(function, inst) {
            self.add_object(inst);
            return true;
        }
        let is_declaration = op == Op::Debug(DebugKind::Declare);
        if !is_declaration && !is_initializer(function, inst) {
            return false;
        }
        let Some((variable, Op::Alloca)) = function.definition(function.operand(inst, 0)) else { return false };
        let Spot::Object(object) = self.spot(variable) else { return false };
        if is_declaration {
            self.objects[object].declarations.push(inst);
        } else {
            self.objects[object].initializer = Some(inst);
        }
        true
    }

    #[inline]
    pub fn spot(&self, inst: Inst) -> Spot {
        match self.spots[inst] {
            spot if spot & Self::OBJECT == 0 => Spot::Position(spot as usize),
            spot => Spot::Object(Object::at(spot & !Self::OBJECT)),
        }
    }

    #[inline]
    pub fn rank(&self, block: Block) -> usize {
        self.ranks[block] as usize
    }

    pub fn start(&self, rank: usize) -> usize {
        self.starts[rank].0 as usize
    }

    /// The instructions in the blocks of these ranks.
    pub fn weight(&self, ranks: std::ops::Range<usize>) -> usize {
        (self.starts[ranks.end].1 - self.starts[ranks.start].1) as usize
    }
}

/// Whether it gives a constant to the variable that stands just before it.
pub(super) fn is_initializer(function: &Function, inst: Inst) -> bool {
    function.op(inst) == Op::Store
        && function.flags(inst).contains(Flags::INITIALIZER)
        && function.operand(inst, 1).is_const()
        && function.previous_inst(inst).is_some_and(|previous| function.operand(inst, 0) == previous.into())
}
