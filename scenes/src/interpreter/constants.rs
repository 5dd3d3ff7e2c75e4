//! The values of constants.

use super::shape::filled;
use super::value::Bits;
use super::{Pointer, Scalar, Stop, Val, evaluate};
use kernmill_engine::{Const, ConstKind, InstData, Int, Pool};

/// Gives the address of a `Global`, or of a `Table` with its contents.
pub(super) type Locate<'a> = &'a mut dyn FnMut(&ConstKind, &[Val]) -> Result<Pointer, Stop>;

impl Val {
    /// The address of a global gives a pointer to an object of its own.
    pub fn of_const(pool: &Pool, constant: Const) -> Result<Self, Stop> {
        const_value(pool, constant, &mut |kind, _| match *kind {
            ConstKind::Global(global) => Ok(Pointer::to(super::memory::object_of(global))),
            _ => Err(Stop::Unsupported("a table outside a run")),
        })
    }
}

pub(super) fn const_value(pool: &Pool, constant: Const, locate: Locate) -> Result<Val, Stop> {
    if pool.const_kind(constant).children().is_empty() {
        return assemble(pool, constant, &[], locate);
    }
    let (mut pending, mut values) = (vec![(constant, false)], Vec::new());
    while let Some((constant, has_children_ready)) = pending.pop() {
        let children = pool.const_kind(constant).children();
        if has_children_ready {
            let parts = values.split_off(values.len() - children.len());
            values.push(assemble(pool, constant, &parts, locate)?);
        } else {
            pending.push((constant, true));
            pending.extend(children.iter().rev().map(|&child| (child, false)));
        }
    }
    Ok(values.swap_remove(0))
}

fn assemble(pool: &Pool, constant: Const, children: &[Val], locate: Locate) -> Result<Val, Stop> {
    let (ty, kind) = (pool.const_type(constant), pool.const_kind(constant));
    let value = match kind {
        ConstKind::Int(bits) | ConstKind::Float(bits) => Bits::known(bits.clone()).into_type(pool, ty).into(),
        ConstKind::Zero => filled(pool, ty, |leaf| Bits::known(Int::zero(leaf.bits)).into_type(pool, leaf.ty))?,
        ConstKind::Undef => filled(pool, ty, |_| Scalar::Undef)?,
        ConstKind::Poison => filled(pool, ty, |_| Scalar::Poison)?,
        ConstKind::Splat(_) => filled(pool, ty, |_| children[0].lane(0).clone())?,
        ConstKind::Composite(_) | ConstKind::Specializable { .. } => {
            children.iter().flat_map(Val::scalars).cloned().collect()
        }
        ConstKind::Bytes(bytes) => bytes.iter().map(|&byte| Scalar::Int(Int::new(8, byte.into()))).collect(),
        ConstKind::Global(_) | ConstKind::Table(_) => Scalar::Pointer(locate(kind, children)?).into(),
        &ConstKind::Expression { op, flags, payload, .. } => {
            evaluate(pool, InstData::new(op, ty).with_flags(flags).with_payload(payload), children)?
        }
    };
    Ok(value.typed(ty))
}
