//! Taking the bodies of other functions into one, column by column.

use super::structure::Structure;
use super::{Function, Head, Links};
use crate::{Block, Id, Inst, Op, Tuning, Value};

/// Where the ids of a body went.
#[derive(Clone, Copy, Debug)]
pub struct Spliced {
    insts: usize,
    blocks: usize,
    operands: u32,
}

impl Spliced {
    #[inline]
    pub fn inst(self, inst: Inst) -> Inst {
        Inst::new(self.insts + inst.index())
    }

    #[inline]
    pub fn block(self, block: Block) -> Block {
        Block::new(self.blocks + block.index())
    }

    pub fn entry(self) -> Block {
        self.block(Block::ENTRY)
    }
}

impl Function {
    /// Adds the blocks of compacted bodies, each with the values that its parameters become. Their pooled ids must be
    /// valid here. No edge leads to them yet.
    pub fn splice(&mut self, mut bodies: Vec<(Function, Vec<Value>)>, tuning: Tuning) -> Vec<Spliced> {
        let mut end =
            Spliced { insts: self.inst_bound(), blocks: self.block_bound(), operands: self.operands.len() as u32 };
        let mut places = Vec::with_capacity(bodies.len());
        for (body, arguments) in &mut bodies {
            places.push(end);
            end.insts += body.inst_bound();
            end.blocks += body.block_bound();
            end.operands += body.operands.len() as u32;
            for (param, &argument) in body.params().zip(&*arguments) {
                self.count_use(argument, std::mem::take(&mut body.use_counts[param]) as i32);
                body.ops[param] = Op::Removed;
            }
            self.census.insts += body.census.insts;
            self.census.debug_records += body.census.debug_records;
            self.census.removed_blocks += body.census.removed_blocks;
        }
        // The seams take a few more.
        let added = end.insts - self.inst_bound();
        self.reserve(added + 4 * bodies.len(), end.operands as usize - self.operands.len() + added / 4);
        self.blocks.values_mut().reserve(end.blocks + 2 * bodies.len());

        let placed = || bodies.iter().zip(places.iter().copied()).map(|((body, arguments), at)| (body, arguments, at));
        let Self { ops, heads, details, links, use_counts, operands, blocks, structure, .. } = self;
        let columns: Vec<Box<dyn FnOnce() + Send>> = vec![
            Box::new(|| {
                for (body, _, at) in placed() {
                    blocks.values_mut().extend(body.blocks.values().iter().map(|data| {
                        let mut data = data.clone();
                        for edge in data.predecessors.iter_mut().chain(&mut data.successors) {
                            edge.block = at.block(edge.block);
                        }
                        (data.first, data.last) = (data.first.map(|it| at.inst(it)), data.last.map(|it| at.inst(it)));
                        data
                    }));
                }
            }),
            Box::new(|| {
                for (body, _, at) in placed().filter(|(body, ..)| !body.structure.is_empty()) {
                    structure.grow(at.blocks, Structure::default());
                    let roles = body.structure.values().iter().take(body.block_bound());
                    structure.values_mut().extend(roles.map(|roles| roles.map_blocks(|block| at.block(block))));
                }
            }),
            Box::new(|| {
                for (body, _, at) in placed() {
                    let shift = |&head: &Head| Head { start: head.start + at.operands, ..head };
                    heads.values_mut().extend(body.heads.values().iter().map(shift));
                }
            }),
            Box::new(|| placed().for_each(|(body, ..)| details.values_mut().extend(body.details.values()))),
            Box::new(|| {
                for (body, _, at) in placed() {
                    links.values_mut().extend(body.links.values().iter().map(|links| Links {
                        block: at.block(links.block),
                        previous: links.previous.map(|inst| at.inst(inst)),
                        next: links.next.map(|inst| at.inst(inst)),
                    }));
                }
            }),
            Box::new(|| {
                for (body, arguments, at) in placed() {
                    let shift = |inst: Inst| arguments.get(inst.index()).copied().unwrap_or(at.inst(inst).into());
                    operands.extend(body.operands.iter().map(|&value| value.as_inst().map_or(value, shift)));
                    ops.values_mut().extend(body.ops.values());
                    use_counts.values_mut().extend(body.use_counts.values());
                }
            }),
        ];
        tuning.map(added, columns, |fill| fill());
        self.census.has_added_blocks = true;
        self.revision.cfg += 1;
        self.revision.insts += 1;
        places
    }
}
