//! Constant expressions. No verifier has seen them, so their types are checked here.

use super::constants::{MOST_PARTS, Policy, fold};
use super::parts::{Part, insert_constant};
use kernmill_engine::{Const, FunctionTraits, Op, Pool, Type};
use smallvec::SmallVec;

/// The value of an expression of type `ty` with these operands, if it is known and defined.
pub(crate) fn fold_expression(pool: &mut Pool, op: Op, ty: Type, operands: &[Const]) -> Option<Const> {
    let path = |indices: &[Const]| indices.iter().rev().map(|&index| pool.as_u64(index)).collect::<Option<_>>();
    let value = match (op, operands) {
        (Op::Extract, &[whole, ref indices @ ..]) => {
            Part { of: whole.into(), path: path(indices)? }.value(pool)?.as_const()?
        }
        (Op::Insert, &[whole, value, ref indices @ ..]) => {
            let place = Part { of: whole.into(), path: path(indices)? };
            let old = place.value(pool)?.as_const()?;
            (pool.const_type(old) == pool.const_type(value))
                .then(|| insert_constant(pool, whole, &place.path, value))??
        }
        (Op::Shuffle, &[first, second, mask]) => shuffle(pool, ty, [first, second], mask)?,
        (Op::Select, &[condition, yes, no]) if let Some(bit) = pool.as_u64(condition) => {
            [no, yes][usize::from(bit != 0)]
        }
        _ if fits(pool, op, ty, operands) => {
            // A module's constants serve all its entry points, whatever their float modes.
            let floats = FunctionTraits::FLUSHES_DENORMALS | FunctionTraits::ROUNDS_TOWARD_ZERO;
            fold(pool, Policy { floats, folds_negative_remainders: true, trusts_undef: false }, op, ty, operands)?
        }
        _ => return None,
    };
    (pool.const_type(value) == ty).then_some(value)
}

fn shuffle(pool: &mut Pool, ty: Type, [first, second]: [Const; 2], mask: Const) -> Option<Const> {
    let (element, split) = (pool.scalar_of(ty), pool.part_count(pool.const_type(first))?);
    let count = pool.part_count(ty).filter(|&count| count <= MOST_PARTS)?;
    let lane = |lane| {
        let choice = pool.const_part(mask, lane)?;
        let value = match pool.as_u64(choice) {
            Some(at) if at < split => pool.const_part(first, at)?,
            Some(at) => pool.const_part(second, at - split)?,
            None => pool.zero(element),
        };
        (pool.const_type(value) == element).then_some(value)
    };
    let lanes: SmallVec<[Const; 4]> = (0..count).map(lane).collect::<Option<_>>()?;
    Some(pool.composite(ty, &lanes))
}

fn fits(pool: &Pool, op: Op, ty: Type, operands: &[Const]) -> bool {
    let class = |ty| (pool.int_width(pool.scalar_of(ty)), pool.float_kind(pool.scalar_of(ty)));
    let types: SmallVec<[Type; 4]> = operands.iter().map(|&operand| pool.const_type(operand)).collect();
    match (op, &*types) {
        (Op::Cast(_), [_]) => true,
        (Op::Unary(_), &[x]) => class(x) == class(ty),
        (Op::Binary(op), &[x, y]) => class(x) == class(ty) && (op.is_shift() || class(y) == class(ty)),
        (Op::ICmp(_) | Op::FCmp(_), &[x, y]) => class(x) == class(y) && pool.scalar_of(ty) == Type::BOOL,
        (Op::Select, &[_, yes, no]) => yes == ty && no == ty,
        _ => false,
    }
}
