//! How a variable of untyped memory is cut up.
//!
//! Loads and stores that overlap share a piece, which is a value if one type can stand for all of them. Between such
//! pieces lie bytes that are only copied or filled. A stretch that is never read, or is only copied out and never
//! written, gets no piece at all.

use super::bits::{as_bits_type, is_lane_of};
use super::slices::{Kind, Slice, Slices};
use kernmill_engine::{Pool, Type};
use std::ops::Range;

/// Values are taken apart by shifts only up to this size.
const WIDEST_BYTES: u64 = 16;

#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub bytes: Range<u64>,
    /// The type that it is promoted as, or `None` if it stays in memory.
    pub ty: Option<Type>,
}

/// By rising offset.
pub(super) fn cut(pool: &mut Pool, slices: &Slices) -> Vec<Piece> {
    let (typed, bulk): (Vec<Slice>, Vec<Slice>) = slices.all.iter().partition(|slice| slice.ty().is_some());
    let copied_out = union(bulk.iter().filter(|slice| slice.reads()));
    let filled = union(bulk.iter().filter(|slice| !slice.reads()));
    let mut edges: Vec<u64> = bulk.iter().flat_map(|slice| [slice.start, slice.end]).collect();
    edges.sort_unstable();

    let (mut pieces, mut rest, mut done) = (Vec::new(), &typed[..], 0);
    let add_gaps = |pieces: &mut Vec<Piece>, gap: Range<u64>| {
        let passed_on = clipped(&copied_out, gap).flat_map(|read| clipped(&filled, read));
        pieces.extend(passed_on.map(|bytes| Piece { bytes, ty: None }));
    };
    while let Some(first) = rest.first() {
        let mut bytes = first.start..first.end;
        let mut count = 0;
        while let Some(slice) = rest.get(count).filter(|slice| slice.start < bytes.end) {
            (bytes.end, count) = (bytes.end.max(slice.end), count + 1);
        }
        let group;
        (group, rest) = rest.split_at(count);
        add_gaps(&mut pieces, std::mem::replace(&mut done, bytes.end)..bytes.start);
        let is_copied_out = clipped(&copied_out, bytes.clone()).next().is_some();
        if is_copied_out || group.iter().any(Slice::reads) {
            let is_cut =
                edges.get(edges.partition_point(|&edge| edge <= bytes.start)).is_some_and(|&edge| edge < bytes.end);
            let is_copied = is_copied_out || clipped(&filled, bytes.clone()).next().is_some();
            pieces.push(Piece { ty: choose_type(pool, group, &bytes, is_cut, is_copied), bytes });
        }
    }
    add_gaps(&mut pieces, done..slices.size);
    pieces
}

/// The bytes that slices sorted by start cover, as ranges that do not touch.
fn union<'a>(slices: impl Iterator<Item = &'a Slice>) -> Vec<Range<u64>> {
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for slice in slices {
        match ranges.last_mut().filter(|last| slice.start <= last.end) {
            Some(last) => last.end = last.end.max(slice.end),
            None => ranges.push(slice.start..slice.end),
        }
    }
    ranges
}

fn clipped(ranges: &[Range<u64>], window: Range<u64>) -> impl Iterator<Item = Range<u64>> + '_ {
    let later = ranges[ranges.partition_point(|range| range.end <= window.start)..].iter();
    later
        .map(move |range| range.start.max(window.start)..range.end.min(window.end))
        .take_while(|range| !range.is_empty())
}

/// `is_cut` tells that a copy or fill starts or ends inside the piece, and `is_copied` that one touches it.
fn choose_type(pool: &mut Pool, group: &[Slice], bytes: &Range<u64>, is_cut: bool, is_copied: bool) -> Option<Type> {
    let size = bytes.end - bytes.start;
    let is_whole = |slice: &&Slice| (slice.start..slice.end) == *bytes;
    // Poison goes by lane, so the most lanes lose the least. A pointer keeps its provenance.
    let merit = |ty: &Type| (pool.part_count(*ty), pool.address_space(*ty).is_some());
    let best = group.iter().filter(is_whole).filter_map(Slice::ty).rev().max_by_key(merit);
    if !is_copied && group.iter().all(|slice| is_whole(&slice) && slice.ty() == best) {
        return best;
    }
    if !group.iter().filter_map(Slice::ty).all(|ty| as_bits_type(pool, ty).is_some()) {
        return None;
    }
    let mut partial = group.iter().filter(|slice| !is_whole(slice));
    let fills_its_bytes = |ty: &Type| pool.layout(*ty).is_some_and(|layout| layout.bits == size * 8);
    if let Some(ty) = best.filter(fills_its_bytes).filter(|_| !is_cut)
        && partial.all(|slice| slice.ty().is_some_and(|part| is_lane_of(pool, ty, slice.start - bytes.start, part)))
    {
        return Some(ty);
    }
    // As an integer, one poison lane of a vector would spoil the others.
    let stores_vector = |slice: &Slice| matches!(slice.kind, Kind::Store(ty) if pool.scalar_of(ty) != ty);
    (size <= WIDEST_BYTES && !group.iter().any(stores_vector)).then(|| pool.int_type(size as u32 * 8))
}
