//! `graphics-robust-access`: clamps each index into a vector, matrix or array to its last element.
//!
//! One unsigned minimum does that, since a negative index then counts as too great.

use super::{Outcome, edit_spirv, in_order, module_pass, quoted};
use crate::{Job, Pass, WholeModule, system};
use kernmill_engine::spirv::{AddressingModel, Capability, Code, Interface, Operand, Operation};
use kernmill_engine::{
    ArrayLength, BinaryOp, CastOp, Function, Inst, InstData, Intrinsic, Op, Place, Type, TypeKind, Value,
};
use rustc_hash::FxHashMap;

pub const PASS: Pass =
    module_pass("graphics-robust-access", "Clamp every index to the bounds of its array", &[], || system(clamp_all));

/// A runtime array, as `OpArrayLength` names it.
#[derive(Clone, Copy)]
struct Member {
    block: Value,
    index: u32,
}

struct Clamper<'a> {
    function: &'a mut Function,
    /// For the pointers to runtime arrays.
    members: FxHashMap<Value, Member>,
    clamped: usize,
}

fn clamp_all(module: WholeModule) {
    edit_spirv(module, |shared, functions, job| {
        check_module(shared.pool.interface())?;
        functions.iter_mut().try_for_each(|function| clamp_function(function, job))
    });
}

fn check_module(interface: &Interface) -> Outcome {
    use Capability::*;
    let unbounded = [Kernel, VariablePointers, VariablePointersStorageBuffer, RuntimeDescriptorArray];
    if let Some(capability) = unbounded.into_iter().find(|&capability| interface.has_capability(capability)) {
        return Err(format!("with the capability {capability:?}, the bounds of an access are not known"));
    }
    if interface.addressing_model != AddressingModel::Logical as u32 {
        return Err("the bounds of an access are only known under logical addressing".into());
    }
    Ok(())
}

fn clamp_function(function: &mut Function, job: &mut Job) -> Outcome {
    let insts = in_order(function);
    let mut clamper = Clamper { function, members: FxHashMap::default(), clamped: 0 };
    for inst in insts {
        if clamper.visit(inst).is_none() {
            let name = quoted(&function.pool, function.global());
            return Err(format!("function {name} indexes an array whose length cannot be asked for"));
        }
    }
    job.count("clamped", clamper.clamped);
    Ok(())
}

impl Clamper<'_> {
    /// `None` if a bound is not known.
    fn visit(&mut self, inst: Inst) -> Option<()> {
        use Code::*;
        let function = &*self.function;
        match function.op(inst) {
            Op::AccessChain => self.clamp_chain(inst),
            Op::ExtractElement => self.clamp(inst, 1, function.type_of(function.operand(inst, 0)), None),
            Op::InsertElement => self.clamp(inst, 2, function.ty(inst), None),
            Op::Copy => {
                let member = self.members.get(&function.operand(inst, 0)).copied();
                self.members.extend(member.map(|member| (inst.into(), member)));
                Some(())
            }
            _ => match function.opcode(inst) {
                Some(AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain) => None,
                Some(UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR | UntypedPtrAccessChainKHR) => None,
                _ => Some(()),
            },
        }
    }

    fn clamp_chain(&mut self, chain: Inst) -> Option<()> {
        let mut member = self.members.get(&self.function.operand(chain, 0)).copied();
        let steps: Vec<_> = self.function.address_steps(chain).collect();
        for (position, step) in (1..).zip(steps) {
            let (pool, within) = (&self.function.pool, step.within?);
            if !matches!(pool.type_kind(within), TypeKind::Struct { .. }) {
                self.clamp(chain, position, within, member.take())?;
            } else if matches!(pool.type_kind(step.part), TypeKind::Array { length: ArrayLength::Runtime, .. }) {
                let index = pool.as_u64(step.index)? as u32;
                member = Some(Member { block: self.prefix(chain, position, within)?, index });
            }
        }
        self.members.extend(member.map(|member| (chain.into(), member)));
        Some(())
    }

    /// The address that the operands before that position lead to.
    fn prefix(&mut self, chain: Inst, position: usize, pointee: Type) -> Option<Value> {
        let operands = self.function.operand_list(chain);
        if position == 1 {
            return Some(operands[0]);
        }
        let space = self.function.pool.address_space(self.function.ty(chain))?;
        let ty = self.function.pool.pointer_type(space, pointee);
        Some(self.emit(chain, Op::AccessChain, ty, &operands[..position]))
    }

    fn clamp(&mut self, user: Inst, position: usize, within: Type, member: Option<Member>) -> Option<()> {
        let index = self.function.operand(user, position);
        let (ty, pool) = (self.function.type_of(index), &mut self.function.pool);
        if pool.is_zero(index) {
            return Some(());
        }
        // An index is signed, so no greater one is in bounds.
        let greatest = (1 << (pool.int_width(ty)? - 1)) - 1;
        let last = match (pool.part_count(within), pool.type_kind(within)) {
            (Some(count), _) => {
                let last = (count - 1).min(greatest);
                if pool.as_u64(index).is_some_and(|index| index <= last) {
                    return Some(());
                }
                Value::from(pool.int(ty, last as i64))
            }
            (_, &TypeKind::Array { length: ArrayLength::Specializable(length), .. }) => {
                self.last_index(user, length.into(), ty, greatest)?
            }
            _ => {
                let Member { block, index } = member?;
                let query = Operation::new(Code::ArrayLength, [Operand::Value(block), Operand::Literal(index)]);
                let length = self.function.insert_operation(Place::Before(user), Type::I32, &query);
                self.last_index(user, length.into(), ty, greatest)?
            }
        };
        let is_decided = last.is_const() && self.function.pool.as_int(index).is_some();
        let clamped =
            if is_decided { last } else { self.emit(user, Op::Intrinsic(Intrinsic::UMin), ty, &[index, last]) };
        self.function.set_operand(user, position, clamped);
        self.clamped += 1;
        Some(())
    }

    /// One less than the length, and at most `greatest`, as a value of that type. An empty array gives zero.
    fn last_index(&mut self, before: Inst, length: Value, index_type: Type, greatest: u64) -> Option<Value> {
        let (ty, pool) = (self.function.type_of(length), &mut self.function.pool);
        let (from, to, one) = (pool.int_width(ty)?, pool.int_width(index_type)?, pool.int(ty, 1).into());
        let length = self.emit(before, Op::Intrinsic(Intrinsic::UMax), ty, &[length, one]);
        let mut last = self.emit(before, Op::Binary(BinaryOp::Sub), ty, &[length, one]);
        if from >= to {
            let greatest = self.function.pool.int(ty, greatest as i64).into();
            last = self.emit(before, Op::Intrinsic(Intrinsic::UMin), ty, &[last, greatest]);
        }
        if from != to {
            let cast = if from > to { CastOp::Trunc } else { CastOp::ZExt };
            last = self.emit(before, Op::Cast(cast), index_type, &[last]);
        }
        Some(last)
    }

    fn emit(&mut self, before: Inst, op: Op, ty: Type, operands: &[Value]) -> Value {
        let data = InstData::new(op, ty).located(self.function.location(before));
        self.function.insert(Place::Before(before), data, operands).into()
    }
}
