//! Building expressions in canonical form.
//!
//! Arithmetic is that of polynomials modulo a power of two: an expression is a flat sum of products of atoms. The
//! recurrence `{a,+,b,+,c}` is `a + b * (i choose 1) + c * (i choose 2)`, so sums, products and nests of recurrences
//! need no rules of their own, and no rule calls itself.

use super::expr::{Expr, Exprs, Kind, Operands, Term, Terms};
use crate::analysis::Loop;
use crate::facts::{Range, Sign, mask};
use smallvec::{SmallVec, smallvec};

/// Past these a product is not multiplied out, which would take exponential room.
const MOST_PRODUCTS: usize = 64;
const MOST_FACTORS: usize = 8;
const HIGHEST_DEGREE: u8 = 8;

/// The inverse of an odd number modulo 2^64. Each of Newton's steps doubles the bits that are right.
pub(super) fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}

/// The binomial coefficient modulo 2^64. Factors of two are counted apart, since only odd numbers can be divided by.
pub(super) fn choose(n: u64, k: u8) -> u64 {
    if n < k.into() {
        return 0;
    }
    let odd_part = |x: u64| x >> x.trailing_zeros();
    let (odd, twos) = (1..=u64::from(k)).fold((1u64, 0), |(odd, twos), below| {
        let above = n - (below - 1);
        let odd = odd.wrapping_mul(odd_part(above)).wrapping_mul(inverse(odd_part(below)));
        (odd, twos + above.trailing_zeros() - below.trailing_zeros())
    });
    odd.unbounded_shl(twos)
}

impl Exprs {
    pub(super) fn sum(&mut self, width: u32, mut constant: u64, parts: &[Term]) -> Expr {
        let mut terms = Terms::new();
        for part in parts {
            debug_assert_eq!(self.width(part.expr), width);
            let (offset, inner) = self.as_sum(part.expr);
            constant = constant.wrapping_add(offset.wrapping_mul(part.factor));
            terms.extend(inner.iter().map(|term| Term { factor: term.factor.wrapping_mul(part.factor), ..*term }));
        }
        terms.sort_by(|a, b| self.compare(a.expr, b.expr));
        terms.dedup_by(|later, first| {
            let is_same = later.expr == first.expr;
            first.factor = first.factor.wrapping_add(if is_same { later.factor } else { 0 });
            is_same
        });
        terms.retain(|term| {
            term.factor &= mask(width);
            term.factor != 0
        });
        match (constant & mask(width), &terms[..]) {
            (constant, []) => self.constant(width, constant),
            (0, &[Term { factor: 1, expr }]) => expr,
            (constant, terms) => self.node(Kind::Sum(constant), width, terms),
        }
    }

    pub(super) fn add(&mut self, left: Expr, right: Expr) -> Expr {
        self.sum(self.width(left), 0, &[left.into(), right.into()])
    }

    pub(super) fn sub(&mut self, left: Expr, right: Expr) -> Expr {
        self.sum(self.width(left), 0, &[left.into(), Term { factor: u64::MAX, expr: right }])
    }

    /// `factor * expr + constant`
    pub(super) fn linear(&mut self, factor: i64, expr: Expr, constant: i64) -> Expr {
        self.sum(self.width(expr), constant as u64, &[Term { factor: factor as u64, expr }])
    }

    pub(super) fn neg(&mut self, expr: Expr) -> Expr {
        self.linear(-1, expr, 0)
    }

    pub(super) fn not(&mut self, expr: Expr) -> Expr {
        self.linear(-1, expr, -1)
    }

    pub(super) fn mul(&mut self, left: Expr, right: Expr) -> Expr {
        let ((our_constant, ours), (their_constant, theirs)) = (self.as_sum(left), self.as_sum(right));
        if ours.len() * theirs.len() > MOST_PRODUCTS {
            return self.product(smallvec![left, right]);
        }
        let mut parts: Terms = smallvec![Term { factor: their_constant, expr: left }];
        parts.extend(theirs.iter().map(|term| Term { factor: term.factor.wrapping_mul(our_constant), ..*term }));
        for (a, b) in ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b))) {
            for (factor, atoms) in self.multiply_atoms(a.expr, b.expr) {
                let factor = factor.wrapping_mul(a.factor).wrapping_mul(b.factor);
                parts.push(Term { factor, expr: self.product(atoms) });
            }
        }
        self.sum(self.width(left), 0, &parts)
    }

    pub(super) fn factors(&self, expr: Expr) -> Operands {
        if self.kind(expr) == Kind::Product { self.operands(expr) } else { smallvec![expr] }
    }

    fn product(&mut self, mut factors: Operands) -> Expr {
        if let [only] = factors[..] {
            return only;
        }
        factors.sort_by(|&a, &b| self.compare(a, b));
        self.plain_node(Kind::Product, self.width(factors[0]), &factors)
    }

    fn plain_node(&mut self, kind: Kind, width: u32, operands: &[Expr]) -> Expr {
        self.node(kind, width, &operands.iter().map(|&operand| operand.into()).collect::<Terms>())
    }

    /// The product of two terms, as a sum in which no product has two iterations of one loop.
    fn multiply_atoms(&mut self, left: Expr, right: Expr) -> SmallVec<[(u64, Operands); 2]> {
        let (ours, theirs) = (self.factors(left), self.factors(right));
        if ours.len() + theirs.len() > MOST_FACTORS {
            return smallvec![(1, smallvec![left, right])];
        }
        let mut products: SmallVec<[(u64, Operands); 2]> = smallvec![(1, ours)];
        for atom in theirs {
            for (factor, mut atoms) in std::mem::take(&mut products) {
                let Some((at, j, k)) = self.find_partner(&atoms, atom) else {
                    atoms.push(atom);
                    products.push((factor, atoms));
                    continue;
                };
                // Choosing j things and k things is choosing their union of m, and then how the two overlap in it.
                for m in j.max(k)..=j + k {
                    atoms[at] = self.with_degree(atom, m);
                    products.push((factor * choose(m.into(), j) * choose(j.into(), m - k), atoms.clone()));
                }
            }
        }
        products
    }

    /// Where the atoms have an iteration of the same loop as `atom`, with its degree and that of `atom`.
    fn find_partner(&self, atoms: &[Expr], atom: Expr) -> Option<(usize, u8, u8)> {
        let Kind::Iteration { of, degree } = self.kind(atom) else { return None };
        let (at, other) = self.find_iteration(atoms, of)?;
        (other + degree <= HIGHEST_DEGREE).then_some((at, other, degree))
    }

    /// The index and degree of the first atom that is an iteration of the loop.
    pub(super) fn find_iteration(&self, atoms: &[Expr], l: Loop) -> Option<(usize, u8)> {
        atoms.iter().enumerate().find_map(|(at, &atom)| match self.kind(atom) {
            Kind::Iteration { of, degree } if of == l => Some((at, degree)),
            _ => None,
        })
    }

    fn with_degree(&mut self, iteration: Expr, degree: u8) -> Expr {
        let Kind::Iteration { of, .. } = self.kind(iteration) else { return iteration };
        let width = self.width(iteration);
        self.leaf(Kind::Iteration { of, degree }, width, self.rank(iteration), Range::full(width))
    }

    /// The product of the atoms, which may be none.
    pub(super) fn monomial(&mut self, width: u32, atoms: &[Expr]) -> Expr {
        let one = self.constant(width, 1);
        atoms.iter().fold(one, |product, &atom| self.mul(product, atom))
    }

    pub(super) fn udiv(&mut self, dividend: Expr, divisor: Expr) -> Expr {
        let width = self.width(dividend);
        let Some(by) = self.as_constant(divisor).filter(|&by| by != 0) else {
            return self.plain_node(Kind::UDiv, width, &[dividend, divisor]);
        };
        let bounds = self.range(dividend).bounds(Sign::Unsigned);
        if bounds.least as u64 / by == bounds.greatest as u64 / by {
            return self.constant(width, bounds.least as u64 / by);
        }
        match (self.kind(dividend), self.terms(dividend)) {
            _ if by == 1 => dividend,
            // The product fits, or else the quotient's range would have been zero alone.
            (Kind::UDiv, &[inner, first]) if let Some(first @ 1..) = self.as_constant(first.expr) => {
                let both = self.constant(width, first * by);
                self.plain_node(Kind::UDiv, width, &[inner.expr, both])
            }
            (Kind::Sum(0), &[Term { factor, expr }])
                if factor % by == 0 && self.range(expr).greatest() <= mask(width) / factor =>
            {
                self.linear((factor / by) as i64, expr, 0)
            }
            _ => self.plain_node(Kind::UDiv, width, &[dividend, divisor]),
        }
    }

    pub(super) fn udiv_by(&mut self, dividend: Expr, divisor: u64) -> Expr {
        let divisor = self.constant(self.width(dividend), divisor);
        self.udiv(dividend, divisor)
    }

    pub(super) fn urem(&mut self, dividend: Expr, divisor: Expr) -> Expr {
        let width = self.width(dividend);
        match (self.as_constant(dividend), self.as_constant(divisor)) {
            (Some(value), Some(by @ 1..)) => self.constant(width, value % by),
            (_, Some(by)) if self.range(dividend).greatest() < by => dividend,
            (_, Some(by)) if by.is_power_of_two() && by.ilog2() <= self.zeros(dividend) => self.constant(width, 0),
            _ => self.plain_node(Kind::URem, width, &[dividend, divisor]),
        }
    }

    /// Keeps that many low bits, in the same width.
    pub(super) fn low_bits(&mut self, expr: Expr, bits: u32) -> Expr {
        if bits >= self.width(expr) {
            return expr;
        }
        let modulus = self.constant(self.width(expr), 1 << bits);
        self.urem(expr, modulus)
    }

    /// Takes `Kind::Min` or `Kind::Max`, and at least one operand.
    pub(super) fn extreme(&mut self, kind: Kind, operands: &[Expr]) -> Expr {
        let mut flat = self.flatten(kind, operands);
        flat.sort_by(|&a, &b| self.compare(a, b));
        flat.dedup();
        let reach = |expr| match kind {
            Kind::Min(sign) => self.range(expr).bounds(sign).negated(),
            Kind::Max(sign) => self.range(expr).bounds(sign),
            _ => unreachable!("{kind:?} is no extreme"),
        };
        let rank = |&expr: &Expr| (reach(expr).least, reach(expr).greatest);
        let best = flat.iter().copied().max_by_key(rank).expect("an extreme has an operand");
        flat.retain(|&mut expr| expr == best || reach(expr).greatest > reach(best).least);
        if flat.len() == 1 { best } else { self.plain_node(kind, self.width(best), &flat) }
    }

    fn flatten(&self, kind: Kind, operands: &[Expr]) -> Operands {
        operands.iter().flat_map(|&e| if self.kind(e) == kind { self.operands(e) } else { smallvec![e] }).collect()
    }

    pub(super) fn extreme_with(&mut self, kind: Kind, expr: Expr, constant: u64) -> Expr {
        let constant = self.constant(self.width(expr), constant);
        self.extreme(kind, &[expr, constant])
    }

    pub(super) fn sequential_min(&mut self, operands: &[Expr]) -> Expr {
        let (mut unordered, mut ordered) = (Operands::new(), Operands::new());
        for expr in self.flatten(Kind::SequentialMin, operands) {
            let list = if self.as_constant(expr).is_some() { &mut unordered } else { &mut ordered };
            if !list.contains(&expr) {
                list.push(expr);
            }
        }
        match ordered[..] {
            [first, _, ..] => unordered.push(self.plain_node(Kind::SequentialMin, self.width(first), &ordered)),
            _ => unordered.extend(ordered),
        }
        self.extreme(Kind::Min(Sign::Unsigned), &unordered)
    }

    /// Widens, with no knowledge of what cannot wrap.
    pub(super) fn extend(&mut self, sign: Sign, expr: Expr, width: u32) -> Expr {
        let (sign, inner) = match self.kind(expr) {
            _ if self.width(expr) == width => return expr,
            Kind::Constant(value) => return self.constant(width, sign.read(self.width(expr), value) as u64),
            Kind::Extend(first) if first == sign || first == Sign::Unsigned => (first, self.terms(expr)[0].expr),
            _ if self.range(expr).is_non_negative() => (Sign::Unsigned, expr),
            _ => (sign, expr),
        };
        self.plain_node(Kind::Extend(sign), width, &[inner])
    }

    /// Truncates, or extends by that sign.
    pub(super) fn resize(&mut self, sign: Sign, root: Expr, width: u32) -> Expr {
        if width >= self.width(root) {
            return self.extend(sign, root, width);
        }
        // Low bits depend only on low bits in these.
        let enters = |exprs: &Self, expr| match (exprs.kind(expr), exprs.terms(expr)) {
            (Kind::Extend(_), [inner]) => exprs.width(inner.expr) > width,
            (Kind::URem, [_, by]) => exprs.as_constant(by.expr).is_some_and(|by| by != 0 && by & mask(width) == 0),
            (kind, _) => matches!(kind, Kind::Sum(_) | Kind::Product | Kind::Truncate),
        };
        let truncate = |exprs: &mut Self, expr, operands: &[Expr]| {
            Some(match (exprs.kind(expr), operands) {
                (Kind::Constant(value), _) => exprs.constant(width, value),
                (kind @ Kind::Iteration { .. }, _) => exprs.leaf(kind, width, exprs.rank(expr), Range::full(width)),
                (Kind::Sum(constant), _) => exprs.sum_like(expr, constant, operands),
                (Kind::Product, _) => exprs.monomial(width, operands),
                (Kind::Extend(sign), []) => exprs.extend(sign, exprs.terms(expr)[0].expr, width),
                (_, []) => exprs.plain_node(Kind::Truncate, width, &[expr]),
                (_, &[inner, ..]) => inner,
            })
        };
        self.fold(root, enters, truncate).expect("truncation cannot fail")
    }

    fn sum_like(&mut self, sum: Expr, constant: u64, operands: &[Expr]) -> Expr {
        let parts: Terms = self.terms(sum).iter().zip(operands).map(|(term, &expr)| Term { expr, ..*term }).collect();
        self.sum(self.width(operands[0]), constant, &parts)
    }

    /// The number that a pointer's expression stands for. Its one address is a term of its own.
    pub(super) fn address_as_integer(&mut self, pointer: Expr) -> Expr {
        let (width, (constant, mut terms)) = (self.width(pointer), self.as_sum(pointer));
        for term in &mut terms {
            if let Kind::Address(_) = self.kind(term.expr) {
                term.expr = self.plain_node(Kind::PointerToInt, width, &[term.expr]);
            }
        }
        self.sum(width, constant, &terms)
    }

    /// The same operation on other operands. With none, the expression stays.
    pub(super) fn rebuild(&mut self, expr: Expr, operands: &[Expr]) -> Expr {
        let width = self.width(expr);
        match self.kind(expr) {
            _ if self.terms(expr).iter().zip(operands).all(|(term, &operand)| term.expr == operand) => expr,
            Kind::Truncate => self.resize(Sign::Unsigned, operands[0], width),
            Kind::Extend(sign) => self.extend(sign, operands[0], width),
            Kind::PointerToInt => self.address_as_integer(operands[0]),
            Kind::Sum(constant) => self.sum_like(expr, constant, operands),
            Kind::Product => self.monomial(width, operands),
            Kind::UDiv => self.udiv(operands[0], operands[1]),
            Kind::URem => self.urem(operands[0], operands[1]),
            Kind::SequentialMin => self.sequential_min(operands),
            extreme => self.extreme(extreme, operands),
        }
    }

    /// `count` choose `degree` in another width. Unless `count` is a constant, the degree may be three at most.
    pub(super) fn binomial(&mut self, count: Expr, degree: u8, width: u32) -> Option<Expr> {
        if let Some(count) = self.as_constant(count) {
            return Some(self.constant(width, choose(count, degree)));
        }
        let n = self.resize(Sign::Unsigned, count, width);
        if degree == 1 {
            return Some(n);
        }
        // Of n and n - 1, the even one is halved before the product can wrap. The odd one is 2n - 1 - 2 * half.
        let half = if self.width(count) > 1 { self.udiv_by(count, 2) } else { self.constant(1, 0) };
        let half = self.resize(Sign::Unsigned, half, width);
        let rest = self.sub(n, half);
        let odd = self.linear(2, rest, -1);
        let pairs = self.mul(half, odd);
        let third = self.linear(inverse(3) as i64, n, inverse(3).wrapping_mul(2).wrapping_neg() as i64);
        match degree {
            2 => Some(pairs),
            3 => Some(self.mul(pairs, third)),
            _ => None,
        }
    }
}
