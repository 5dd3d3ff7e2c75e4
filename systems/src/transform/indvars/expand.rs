//! Instructions that compute closed forms, in the place of the loop that they describe.
//!
//! They carry no flags and divide only by constants, so they cannot trap. Arithmetic is on unsigned types.

use crate::analysis::scev::{Expr, Exprs, Kind, ScalarEvolution, Term};
use crate::analysis::{Loop, Loops};
use crate::edit::idle_loops::IdleLoop;
use crate::facts::{Sign, is_well_defined};
use kernmill_engine::{
    BinaryOp, Block, CastOp, Function, Inst, InstData, IntPredicate, Location, Op, Place, Target, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A larger closed form could cost more than a short run of its loop.
const LARGEST_FORM: usize = 48;

/// Each value that leaves a loop, with what it is then.
pub struct ClosedForms {
    forms: Vec<(Inst, Expr)>,
    /// The unknowns that may be poison though the loop's results are not.
    to_freeze: FxHashSet<Expr>,
}

impl ClosedForms {
    pub fn find(scev: &mut ScalarEvolution<'_>, l: Loop, escaping: &[Inst]) -> Option<Self> {
        escaping.iter().all(|&inst| scev.may_have_closed_form(inst, l)).then_some(())?;
        let function = scev.function();
        let mut find_form = |&inst: &Inst| {
            function.pool.int_width(function.ty(inst))?;
            let form = scev.exit_value(inst, l).filter(|&form| scev.exprs.size(form) <= LARGEST_FORM)?;
            can_expand(&mut scev.exprs, form, function.pool.target()).then_some((inst, form))
        };
        let forms: Vec<(Inst, Expr)> = escaping.iter().map(&mut find_form).collect::<Option<_>>()?;
        // A step counts for nothing if no step is taken, and an exit's limit if an earlier exit is taken at once.
        let mut to_freeze = FxHashSet::default();
        for &(_, form) in &forms {
            to_freeze
                .extend(unknowns_below(&scev.exprs, form, |kind| matches!(kind, Kind::Product | Kind::SequentialMin)));
        }
        // What a loop's only test depends on is no poison, or branching on it would be undefined.
        if !to_freeze.is_empty()
            && let Some(count) = scev.counts(l).exact.filter(|&count| scev.exprs.size(count) <= LARGEST_FORM)
            && unknowns_below(&scev.exprs, count, |kind| kind == Kind::SequentialMin).is_empty()
        {
            for tested in unknowns_below(&scev.exprs, count, |_| true) {
                to_freeze.remove(&tested);
            }
        }
        Some(Self { forms, to_freeze })
    }

    pub fn replace_loop(&self, function: &mut Function, loops: &Loops, idle: IdleLoop, exprs: &mut Exprs) {
        let header = loops.header(idle.l);
        idle.remove(function, loops);
        let location = function.location(function.terminator(header));
        let mut expander = Expander { function, loops, forms: self, header, location, values: FxHashMap::default() };
        for &(inst, form) in &self.forms {
            let value = expander.expand(exprs, form, expander.function.ty(inst));
            expander.function.replace_uses(inst, value);
        }
    }
}

/// The unknowns of a small expression that are of such a kind, or are below a node that is.
fn unknowns_below(exprs: &Exprs, root: Expr, is_such: impl Fn(Kind) -> bool) -> Vec<Expr> {
    let (mut pending, mut found) = (vec![(root, false)], Vec::new());
    while let Some((expr, is_below)) = pending.pop() {
        let is_below = is_below || is_such(exprs.kind(expr));
        found.extend((is_below && matches!(exprs.kind(expr), Kind::Unknown(_))).then_some(expr));
        pending.extend(exprs.terms(expr).iter().map(|term| (term.expr, is_below)));
    }
    found
}

fn can_expand(exprs: &mut Exprs, root: Expr, target: &Target) -> bool {
    let check = |exprs: &mut Exprs, expr, _: &[()]| {
        let has_instruction = match exprs.kind(expr) {
            Kind::UDiv | Kind::URem => exprs.as_constant(exprs.terms(expr)[1].expr).is_some_and(|divisor| divisor != 0),
            Kind::Iteration { degree, .. } => degree == 1,
            Kind::PointerToInt | Kind::Address(_) | Kind::VScale => false,
            _ => true,
        };
        // Not every target does arithmetic on booleans.
        let is_number = exprs.width(expr) > 1 || (expr == root && exprs.as_constant(expr).is_some());
        (has_instruction && is_number && target.computes_ints_of(exprs.width(expr))).then_some(())
    };
    exprs.fold(root, |_, _| true, check).is_some()
}

struct Expander<'a> {
    function: &'a mut Function,
    loops: &'a Loops,
    forms: &'a ClosedForms,
    /// Where the instructions go.
    header: Block,
    location: Option<Location>,
    values: FxHashMap<Expr, Value>,
}

impl Expander<'_> {
    fn expand(&mut self, exprs: &mut Exprs, root: Expr, ty: Type) -> Value {
        match exprs.kind(root) {
            Kind::Constant(value) => return self.function.pool.int(ty, value as i64).into(),
            Kind::Unknown(value) => return self.as_type(value, ty),
            _ => {}
        }
        let visit = |exprs: &mut Exprs, expr, operands: &[Value]| {
            let value = self.values.get(&expr).copied().unwrap_or_else(|| self.node(exprs, expr, operands));
            self.values.insert(expr, value);
            Some(value)
        };
        let value = exprs.fold(root, |_, _| true, visit).expect("every visit gives a value");
        self.as_type(value, ty)
    }

    fn node(&mut self, exprs: &Exprs, expr: Expr, operands: &[Value]) -> Value {
        let ty = self.function.pool.int_type(exprs.width(expr));
        let divisor = exprs.terms(expr).get(1).and_then(|term| exprs.as_constant(term.expr));
        let mut extreme = |predicate| {
            operands[1..].iter().fold(operands[0], |best, &other| {
                let is_best = self.emit(Op::ICmp(predicate), Type::BOOL, &[best, other]);
                self.emit(Op::Select, ty, &[is_best, best, other])
            })
        };
        match (exprs.kind(expr), divisor.filter(|divisor| divisor.is_power_of_two())) {
            (Kind::Min(Sign::Unsigned) | Kind::SequentialMin, _) => extreme(IntPredicate::Ult),
            (Kind::Min(Sign::Signed), _) => extreme(IntPredicate::Slt),
            (Kind::Max(Sign::Unsigned), _) => extreme(IntPredicate::Ugt),
            (Kind::Max(Sign::Signed), _) => extreme(IntPredicate::Sgt),
            (Kind::Constant(value), _) => self.function.pool.int(ty, value as i64).into(),
            (Kind::Unknown(value), _) => {
                let is_safe = !self.function.pool.target().has_poison
                    || !self.forms.to_freeze.contains(&expr)
                    || is_well_defined(self.function, self.function.resolve(value));
                let value = self.as_type(value, ty);
                if is_safe { value } else { self.emit(Op::Freeze, ty, &[value]) }
            }
            (Kind::Iteration { of, .. }, _) => self.counter(of, ty),
            (Kind::Truncate, _) => self.emit(Op::Cast(CastOp::Trunc), ty, operands),
            (Kind::Extend(Sign::Unsigned), _) => self.emit(Op::Cast(CastOp::ZExt), ty, operands),
            (Kind::Extend(Sign::Signed), _) => self.emit(Op::Cast(CastOp::SExt), ty, operands),
            (Kind::Sum(constant), _) => self.sum(exprs, expr, constant, operands),
            (Kind::Product, _) => operands[1..]
                .iter()
                .fold(operands[0], |all, &next| self.emit(Op::Binary(BinaryOp::Mul), ty, &[all, next])),
            (Kind::UDiv, Some(power)) => self.with_constant(BinaryOp::LShr, operands[0], power.ilog2().into()),
            (Kind::URem, Some(power)) => self.with_constant(BinaryOp::And, operands[0], power - 1),
            (Kind::UDiv, None) => self.emit(Op::Binary(BinaryOp::UDiv), ty, operands),
            (Kind::URem, None) => self.emit(Op::Binary(BinaryOp::URem), ty, operands),
            (kind, _) => unreachable!("`can_expand` lets {kind:?} through"),
        }
    }

    fn sum(&mut self, exprs: &Exprs, sum: Expr, constant: u64, operands: &[Value]) -> Value {
        let ty = self.function.type_of(operands[0]);
        let signed = |term: &Term| Sign::Signed.read(exprs.width(sum), term.factor);
        let mut terms: Vec<(i128, Value)> = exprs.terms(sum).iter().map(signed).zip(operands.iter().copied()).collect();
        terms.sort_by_key(|&(factor, _)| factor < 0);
        // With nothing to subtract from, the constant comes first.
        let constant_leads = terms[0].0 < 0;
        let mut total: Option<Value> = constant_leads.then(|| self.function.pool.int(ty, constant as i64).into());
        for (factor, value) in terms {
            let size = factor.unsigned_abs() as u64;
            let term = if size == 1 { value } else { self.with_constant(BinaryOp::Mul, value, size) };
            let op = Op::Binary(if factor < 0 { BinaryOp::Sub } else { BinaryOp::Add });
            total = Some(total.map_or(term, |total| self.emit(op, ty, &[total, term])));
        }
        let total = total.expect("a sum has a term");
        if constant_leads || constant == 0 { total } else { self.with_constant(BinaryOp::Add, total, constant) }
    }

    /// A new phi that counts the back edges of a loop around this one.
    fn counter(&mut self, l: Loop, ty: Type) -> Value {
        let (function, header) = (&mut *self.function, self.loops.header(l));
        let [zero, one]: [Value; 2] = [0, 1].map(|value| function.pool.int(ty, value).into());
        let phi = function.add_unset_phi(header, ty);
        let next =
            function.insert(Place::End(header), InstData::new(Op::Binary(BinaryOp::Add), ty), &[phi.into(), one]);
        for slot in 0..function.predecessors(header).len() {
            let is_back_edge = self.loops.contains(l, function.predecessors(header)[slot].block);
            function.set_operand(phi, slot, if is_back_edge { next.into() } else { zero });
        }
        phi.into()
    }

    fn as_type(&mut self, value: Value, ty: Type) -> Value {
        if self.function.type_of(value) == ty { value } else { self.emit(Op::Cast(CastOp::Bitcast), ty, &[value]) }
    }

    fn with_constant(&mut self, op: BinaryOp, left: Value, right: u64) -> Value {
        let ty = self.function.type_of(left);
        let right = self.function.pool.int(ty, right as i64);
        self.emit(Op::Binary(op), ty, &[left, right.into()])
    }

    fn emit(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.function.insert(Place::End(self.header), InstData::new(op, ty).located(self.location), operands).into()
    }
}
