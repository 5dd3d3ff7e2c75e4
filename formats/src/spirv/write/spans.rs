//! Cuts the bodies into the runs of instructions that are spelled in parallel.

use super::{Context, Placed};
use kernmill_engine::{Block, Column, Inst, Op, Tuning};

/// Instructions in a piece.
const PIECE: usize = 1 << 13;

/// A function or a part of one.
pub(super) struct Span<'a> {
    pub of: Placed<'a>,
    /// The rest of the function's layout, from the block in which it starts.
    pub blocks: &'a [Block],
    /// `None` at the start of the function, as `end` is at its end.
    pub start: Option<Inst>,
    /// The first instruction of the next span.
    pub end: Option<Inst>,
    pub insts: usize,
}

/// Groups small functions and splits large ones. Returns the spans of each piece.
pub(super) fn cut<'a>(
    functions: &[Placed<'a>],
    layouts: &'a [Vec<Block>],
    context: &Context,
    total: usize,
    tuning: Tuning,
) -> Vec<Vec<Span<'a>>> {
    let wholes = functions.iter().zip(layouts);
    let wholes =
        wholes.map(|(&of, blocks)| Span { of, blocks, start: None, end: None, insts: of.function.inst_count() });
    if !(tuning.is_parallel(total) && (tuning.tiny_pieces || rayon::current_num_threads() > 1)) {
        return vec![wholes.collect()];
    }
    // Lines and sampled images are remembered from one instruction to the next, but never past a block.
    let cuts_blocks = context.syntax.markers.is_empty() && !context.has_sampled_images;
    let (size, mut pieces, mut current, mut filled) = (tuning.piece(PIECE), Vec::new(), Vec::new(), 0);
    for whole in wholes {
        let spans = if whole.insts <= size { vec![whole] } else { split(whole, size, cuts_blocks) };
        for span in spans {
            filled += span.insts;
            current.push(span);
            if filled >= size {
                pieces.push(std::mem::take(&mut current));
                filled = 0;
            }
        }
    }
    pieces.push(current);
    pieces
}

/// Following the lists would wait for memory at every step, so only those of large blocks are walked.
fn split(Span { of, blocks, .. }: Span<'_>, size: usize, cuts_blocks: bool) -> Vec<Span<'_>> {
    let function = of.function;
    let mut sizes = Column::filled(function.block_bound(), 0u32);
    for inst in function.insts_where(|op| !matches!(op, Op::Removed | Op::Param)) {
        sizes[function.block_of(inst)] += 1;
    }
    let mut spans = Vec::new();
    let mut open = Span { of, blocks, start: None, end: None, insts: 0 };
    for (index, &block) in blocks.iter().enumerate() {
        let mut add = |first: &dyn Fn() -> Option<Inst>, insts: usize| {
            if open.insts >= size {
                let next = Span { of, blocks: &blocks[index..], start: first(), end: None, insts: 0 };
                spans.push(Span { end: next.start, ..std::mem::replace(&mut open, next) });
            }
            open.insts += insts;
        };
        if cuts_blocks && sizes[block] as usize > size {
            function.insts_with_debug(block).for_each(|inst| add(&|| Some(inst), 1));
        } else {
            add(&|| function.insts_with_debug(block).next(), sizes[block] as usize);
        }
    }
    spans.push(open);
    spans
}
