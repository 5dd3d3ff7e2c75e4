//! Matching patterns in a function, as it is or as a pass sees it.

use kernmill_engine::{
    BinaryOp, CastOp, ConstKind, Flags, Function, Inst, Int, IntPredicate, Op, Pool, UnaryOp, Value,
};

/// What a caller knows about values, and what it lets rules rely on.
pub trait View {
    /// The value that stands for this one.
    #[inline]
    fn leader(&self, value: Value) -> Value {
        value
    }

    /// An operand of a definition that a rule looks through, in the order that the instruction has them. Literal
    /// indices apart, an answer depends only on the operands given and on those that were asked for here.
    #[inline]
    fn operand(&self, function: &Function, inst: Inst, index: usize) -> Value {
        self.leader(function.operand(inst, index))
    }

    /// Whether the flags and notes of the instructions looked through will stay. The operation's own always count, and
    /// so do the attributes of calls and parameters.
    fn trusts_flags(&self) -> bool {
        true
    }

    /// Whether a rule may choose what an undef operand is.
    fn trusts_undef(&self) -> bool {
        true
    }
}

/// The function as it is.
#[derive(Clone, Copy, Debug)]
pub struct Plain;

impl View for Plain {}

/// A function seen through a view. A constant that it reports has that value in every lane.
pub(crate) struct Lens<'a, V> {
    pub function: &'a Function,
    pub view: &'a V,
}

impl<V> Clone for Lens<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Lens<'_, V> {}

impl<'a> Lens<'a, Plain> {
    #[inline]
    pub fn plain(function: &'a Function) -> Self {
        Self::new(function, &Plain)
    }
}

impl<'a, V: View> Lens<'a, V> {
    #[inline]
    pub fn new(function: &'a Function, view: &'a V) -> Self {
        Self { function, view }
    }

    #[inline]
    pub fn pool(self) -> &'a Pool {
        &self.function.pool
    }

    #[inline]
    pub fn has_poison(self) -> bool {
        self.pool().target().has_poison
    }

    #[inline]
    pub fn op(self, value: Value) -> Option<Op> {
        value.as_inst().map(|inst| self.function.op(inst))
    }

    #[inline]
    pub fn operand(self, inst: Inst, index: usize) -> Value {
        self.view.operand(self.function, inst, index)
    }

    /// The first `N` operands of the value's definition, if it has that opcode.
    #[inline]
    pub fn operands_of<const N: usize>(self, value: Value, op: Op) -> Option<[Value; N]> {
        let inst = value.as_inst().filter(|&inst| self.function.op(inst) == op)?;
        Some(std::array::from_fn(|index| self.operand(inst, index)))
    }

    #[inline]
    pub fn binary(self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        self.operands_of(value, Op::Binary(op))
    }

    /// `y`, if the value is `x op y` or `y op x`.
    #[inline]
    pub fn partner(self, value: Value, op: Op, x: Value) -> Option<Value> {
        let [left, right] = self.operands_of(value, op)?;
        if left == x { Some(right) } else { (right == x).then_some(left) }
    }

    /// The operands of a commutative operation, with any constant last.
    #[inline]
    pub fn commuted(self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        self.binary(value, op).map(|[left, right]| if left.is_const() { [right, left] } else { [left, right] })
    }

    #[inline]
    pub fn cast_source(self, value: Value, op: CastOp) -> Option<Value> {
        self.operands_of(value, Op::Cast(op)).map(|[source]| source)
    }

    /// An integer comparison, with any constant last.
    #[inline]
    pub fn comparison(self, value: Value) -> Option<(IntPredicate, Value, Value)> {
        let (inst, Op::ICmp(predicate)) = self.function.definition(value)? else { return None };
        let (left, right) = (self.operand(inst, 0), self.operand(inst, 1));
        Some(if left.is_const() { (predicate.swapped(), right, left) } else { (predicate, left, right) })
    }

    /// Whether the value's definition makes the promise, and it can be relied on.
    #[inline]
    pub fn promises(self, value: Value, flag: Flags) -> bool {
        self.view.trusts_flags() && value.as_inst().is_some_and(|inst| self.function.flags(inst).contains(flag))
    }

    /// The width of an integer, or of each lane.
    #[inline]
    pub fn width(self, value: Value) -> Option<u32> {
        self.pool().int_width(self.pool().scalar_of(self.function.type_of(value)))
    }

    /// The signed value of an integer constant, if it fits.
    #[inline]
    pub fn signed(self, value: Value) -> Option<i64> {
        match self.pool().kind_of(value)? {
            ConstKind::Int(int) => int.to_i64(),
            _ => self.lane(value)?.to_i64(),
        }
    }

    /// The unsigned value of an integer constant, if it fits.
    #[inline]
    pub fn unsigned(self, value: Value) -> Option<u64> {
        match self.pool().kind_of(value)? {
            ConstKind::Int(int) => int.to_u64(),
            _ => self.lane(value)?.to_u64(),
        }
    }

    #[inline(never)]
    fn lane(self, vector: Value) -> Option<Int> {
        self.pool().splat_int(vector)
    }

    #[inline]
    pub fn is_poison(self, value: Value) -> bool {
        matches!(self.pool().kind_of(value), Some(ConstKind::Poison))
    }

    /// Whether the value is undef, and rules may choose what it is.
    #[inline]
    pub fn is_undef(self, value: Value) -> bool {
        matches!(self.pool().kind_of(value), Some(ConstKind::Undef)) && self.view.trusts_undef()
    }

    /// `x`, if the value is `~x`.
    #[inline]
    pub fn inverted(self, value: Value) -> Option<Value> {
        match self.function.definition(value)? {
            (inst, Op::Unary(UnaryOp::Not)) => Some(self.operand(inst, 0)),
            (_, Op::Binary(BinaryOp::Xor)) => self.inverted_by_xor(value),
            _ => None,
        }
    }

    fn inverted_by_xor(self, value: Value) -> Option<Value> {
        self.commuted(value, BinaryOp::Xor).filter(|&[_, mask]| self.signed(mask) == Some(-1)).map(|[x, _]| x)
    }

    /// `x`, if the value is `-x`.
    #[inline]
    pub fn negated(self, value: Value) -> Option<Value> {
        match self.function.definition(value)? {
            (inst, Op::Unary(UnaryOp::Neg)) => Some(self.operand(inst, 0)),
            (inst, Op::Binary(BinaryOp::Sub)) => self.subtracted_from_zero(inst),
            _ => None,
        }
    }

    fn subtracted_from_zero(self, difference: Inst) -> Option<Value> {
        self.pool().is_zero(self.operand(difference, 0)).then(|| self.operand(difference, 1))
    }

    #[inline]
    pub fn are_inverses(self, a: Value, b: Value) -> bool {
        self.inverted(a) == Some(b) || self.inverted(b) == Some(a)
    }

    /// The value as `base + offset`, wrapping at its width.
    #[inline]
    pub fn split_sum(self, value: Value) -> (Value, i128) {
        let split = match self.op(value) {
            Some(Op::Binary(BinaryOp::Add)) => self.commuted(value, BinaryOp::Add).map(|[x, c]| (x, c, 1)),
            Some(Op::Binary(BinaryOp::Sub)) => self.binary(value, BinaryOp::Sub).map(|[x, c]| (x, c, -1)),
            _ => None,
        };
        split.and_then(|(x, c, sign)| Some((x, sign * i128::from(self.signed(c)?)))).unwrap_or((value, 0))
    }
}
