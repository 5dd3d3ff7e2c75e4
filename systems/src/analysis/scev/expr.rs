//! Interned expressions, and walks over them.
//!
//! A node says only what follows from its own structure, so nothing that holds at one use can stick to it. Operands
//! are sorted by structure and never by id, so an expression looks the same whatever was built before it.

use crate::analysis::Loop;
use crate::facts::{Bounds, Range, Sign, mask};
use hashbrown::HashTable;
use kernmill_engine::{Column, Value, entity};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::hash::BuildHasher;

entity! {
    /// Two expressions of one table are the same exactly if their ids are.
    pub struct Expr = "e";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Constant(u64),
    /// The number of back edges taken since the loop was entered, choose `degree`. A recurrence is a sum of these.
    Iteration {
        of: Loop,
        degree: u8,
    },
    Truncate,
    Extend(Sign),
    PointerToInt,
    /// That constant plus the terms, none of which is a constant or a sum.
    Sum(u64),
    Product,
    UDiv,
    URem,
    Min(Sign),
    Max(Sign),
    /// An unsigned minimum that ignores all operands after one that is zero, even if they are poison.
    SequentialMin,
    VScale,
    /// A pointer that is taken as it is.
    Address(Value),
    /// An integer that is taken as it is.
    Unknown(Value),
}

/// An operand. Only those of a sum have a factor other than one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub factor: u64,
    pub expr: Expr,
}

impl From<Expr> for Term {
    fn from(expr: Expr) -> Self {
        Self { factor: 1, expr }
    }
}

pub type Terms = SmallVec<[Term; 4]>;
pub type Operands = SmallVec<[Expr; 4]>;

#[derive(Clone, Debug)]
struct Node {
    kind: Kind,
    range: Range,
    terms: std::ops::Range<u32>,
    hash: u64,
    size: u32,
    rank: u32,
    width: u8,
    zeros: u8,
}

#[derive(Debug, Default)]
pub struct Exprs {
    nodes: Column<Expr, Node>,
    terms: Vec<Term>,
    lookup: HashTable<Expr>,
}

impl Exprs {
    #[inline]
    pub fn kind(&self, expr: Expr) -> Kind {
        self.nodes[expr].kind
    }

    #[inline]
    pub fn width(&self, expr: Expr) -> u32 {
        self.nodes[expr].width.into()
    }

    #[inline]
    pub fn terms(&self, expr: Expr) -> &[Term] {
        let terms = &self.nodes[expr].terms;
        &self.terms[terms.start as usize..terms.end as usize]
    }

    pub fn operands(&self, expr: Expr) -> Operands {
        self.terms(expr).iter().map(|term| term.expr).collect()
    }

    /// What it can be anywhere, with no regard to guards or to how long loops run.
    #[inline]
    pub fn range(&self, expr: Expr) -> Range {
        self.nodes[expr].range
    }

    /// How many of its low bits are known to be zero.
    pub fn zeros(&self, expr: Expr) -> u32 {
        self.nodes[expr].zeros.into()
    }

    /// The values in it, written out as a tree. Constants do not count.
    pub fn size(&self, expr: Expr) -> usize {
        self.nodes[expr].size as usize
    }

    /// The rank of the last block that defines one of its leaves. The blocks of the others dominate that one.
    #[inline]
    pub fn rank(&self, expr: Expr) -> usize {
        self.nodes[expr].rank as usize
    }

    #[inline]
    pub fn as_constant(&self, expr: Expr) -> Option<u64> {
        match self.kind(expr) {
            Kind::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The expression as a constant and the terms that are added to it.
    #[inline]
    pub fn as_sum(&self, expr: Expr) -> (u64, Terms) {
        let alone = [expr.into()];
        let (constant, terms) = self.split(&alone);
        (constant, Terms::from_slice(terms))
    }

    /// `left - right`, if that is a constant.
    #[inline]
    pub fn difference(&self, left: Expr, right: Expr) -> Option<u64> {
        let (left_alone, right_alone) = ([left.into()], [right.into()]);
        let ((ours, our_terms), (theirs, their_terms)) = (self.split(&left_alone), self.split(&right_alone));
        let width = self.width(left);
        (width == self.width(right) && our_terms == their_terms).then(|| ours.wrapping_sub(theirs) & mask(width))
    }

    /// As `as_sum`, without a copy.
    #[inline]
    fn split<'a>(&'a self, alone: &'a [Term; 1]) -> (u64, &'a [Term]) {
        match self.kind(alone[0].expr) {
            Kind::Constant(constant) | Kind::Sum(constant) => (constant, self.terms(alone[0].expr)),
            _ => (0, alone),
        }
    }

    pub fn constant(&mut self, width: u32, value: u64) -> Expr {
        self.node(Kind::Constant(value & mask(width)), width, &[])
    }

    /// A leaf of the block with that rank. Its range must be the same whenever it is made.
    pub(super) fn leaf(&mut self, kind: Kind, width: u32, rank: usize, range: Range) -> Expr {
        let expr = self.node(kind, width, &[]);
        (self.nodes[expr].rank, self.nodes[expr].range) = (rank as u32, range);
        expr
    }

    /// Takes the operands as they are. The functions in `algebra` find the canonical form.
    pub(super) fn node(&mut self, kind: Kind, width: u32, terms: &[Term]) -> Expr {
        let hash = FxBuildHasher.hash_one((kind, width, terms));
        let is_it =
            |&known: &Expr| self.kind(known) == kind && self.width(known) == width && self.terms(known) == terms;
        if let Some(&known) = self.lookup.find(hash, is_it) {
            return known;
        }
        let own_size = u32::from(!matches!(kind, Kind::Constant(_)));
        let start = self.terms.len() as u32;
        let expr = self.nodes.push(Node {
            kind,
            range: range_from(kind, width, terms, |index| self.range(terms[index].expr)),
            terms: start..start + terms.len() as u32,
            hash,
            size: terms.iter().fold(own_size, |size, term| size.saturating_add(self.nodes[term.expr].size)),
            rank: terms.iter().map(|term| self.nodes[term.expr].rank).max().unwrap_or(0),
            width: width as u8,
            zeros: self.zeros_from(kind, terms).min(width) as u8,
        });
        self.terms.extend_from_slice(terms);
        self.lookup.insert_unique(hash, expr, |&known| self.nodes[known].hash);
        expr
    }

    fn zeros_from(&self, kind: Kind, terms: &[Term]) -> u32 {
        let each = terms.iter().map(|term| term.factor.trailing_zeros() + self.zeros(term.expr));
        match kind {
            Kind::Constant(constant) | Kind::Sum(constant) => each.fold(constant.trailing_zeros(), u32::min),
            Kind::Product => each.sum(),
            Kind::UDiv => 0,
            _ => each.min().unwrap_or(0),
        }
    }

    /// The canonical order. It follows the first difference down, so it needs no stack.
    pub(super) fn compare(&self, mut left: Expr, mut right: Expr) -> Ordering {
        let outline = |expr| (self.kind(expr), self.width(expr), self.terms(expr).len());
        loop {
            let order = outline(left).cmp(&outline(right));
            match self.terms(left).iter().zip(self.terms(right)).find(|(a, b)| order.is_eq() && a != b) {
                Some((a, b)) if a.expr == b.expr => return a.factor.cmp(&b.factor),
                Some((a, b)) => (left, right) = (a.expr, b.expr),
                None => return order,
            }
        }
    }

    /// Visits each subexpression once, after its operands, and gives it their results. One that is not entered gets
    /// none. The first `None` ends the walk.
    pub fn fold<T: Copy>(
        &mut self,
        root: Expr,
        enters: impl Fn(&Self, Expr) -> bool,
        mut visit: impl FnMut(&mut Self, Expr, &[T]) -> Option<T>,
    ) -> Option<T> {
        if self.terms(root).is_empty() {
            return visit(self, root, &[]);
        }
        let mut shared: FxHashMap<Expr, T> = FxHashMap::default();
        let mut results: SmallVec<[T; 8]> = SmallVec::new();
        // Each expression on the path, with the number of results that were there before its operands'.
        let mut path: SmallVec<[(Expr, usize); 8]> = SmallVec::from_slice(&[(root, 0)]);
        while let Some(&(expr, base)) = path.last() {
            let next = self.terms(expr).get(results.len() - base).filter(|_| enters(self, expr));
            if let Some(&Term { expr: operand, .. }) = next {
                match shared.get(&operand) {
                    Some(&result) => results.push(result),
                    None if self.terms(operand).is_empty() => results.push(visit(self, operand, &[])?),
                    None => path.push((operand, results.len())),
                }
                continue;
            }
            let result = visit(self, expr, &results[base..])?;
            path.pop();
            if !path.is_empty() && results.len() > base {
                shared.insert(expr, result);
            }
            results.truncate(base);
            results.push(result);
        }
        results.pop()
    }

    /// Its value, given that of each unknown and each loop's number of back edges. `None` if it divides by zero.
    pub fn evaluate(&mut self, root: Expr, leaf: impl Fn(Kind) -> Option<u64>) -> Option<u64> {
        let evaluate_node = |exprs: &mut Self, expr, operands: &[Expr]| match exprs.kind(expr) {
            Kind::Constant(_) => Some(expr),
            kind @ Kind::Iteration { degree, .. } => {
                Some(exprs.constant(exprs.width(expr), super::algebra::choose(leaf(kind)?, degree)))
            }
            kind if operands.is_empty() => Some(exprs.constant(exprs.width(expr), leaf(kind)?)),
            _ => Some(exprs.rebuild(expr, operands)),
        };
        let value = self.fold(root, |_, _| true, evaluate_node)?;
        self.as_constant(value)
    }
}

/// The range of a node, given that of each operand by its index.
pub(super) fn range_from(kind: Kind, width: u32, terms: &[Term], range: impl Fn(usize) -> Range) -> Range {
    let all = || (0..terms.len()).map(&range);
    let extreme = |sign, pick: fn(i128, i128) -> i128| {
        let join =
            |a: Bounds, b: Bounds| Bounds { least: pick(a.least, b.least), greatest: pick(a.greatest, b.greatest) };
        let Bounds { least, greatest } = all().map(|range| range.bounds(sign)).fold(range(0).bounds(sign), join);
        Range::between(width, least, greatest)
    };
    match kind {
        Kind::Constant(value) => Range::exactly(width, value),
        Kind::Truncate | Kind::PointerToInt => range(0).resized(Sign::Unsigned, width),
        Kind::Extend(sign) => range(0).resized(sign, width),
        Kind::Sum(constant) => all()
            .zip(terms)
            .fold(Range::exactly(width, constant), |sum, (range, term)| sum.plus(range.scaled(term.factor))),
        Kind::Product => all().skip(1).fold(range(0), Range::times),
        Kind::UDiv => {
            let (dividend, divisor) = (range(0).bounds(Sign::Unsigned), range(1).bounds(Sign::Unsigned));
            Range::between(width, dividend.least / divisor.greatest.max(1), dividend.greatest / divisor.least.max(1))
        }
        Kind::URem => Range::between(width, 0, range(0).greatest().min(range(1).greatest().wrapping_sub(1)).into()),
        Kind::Min(sign) => extreme(sign, i128::min),
        Kind::Max(sign) => extreme(sign, i128::max),
        Kind::SequentialMin => extreme(Sign::Unsigned, i128::min),
        Kind::Iteration { .. } | Kind::VScale | Kind::Address(_) | Kind::Unknown(_) => Range::full(width),
    }
}
