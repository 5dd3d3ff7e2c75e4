//! A plain listing of a function, for test failures and for finding faults.

use super::Function;
use crate::{ConstKind, Flags, Inst, Type, TypeKind, Value, ValueKind};
use std::fmt::{self, Display, Formatter};

impl Function {
    fn write_type(&self, f: &mut Formatter<'_>, ty: Type) -> fmt::Result {
        match self.pool.type_kind(ty) {
            TypeKind::Int { bits, signed } => write!(f, "{}{bits}", if *signed { "s" } else { "i" }),
            TypeKind::Float(kind) => write!(f, "{kind:?}"),
            TypeKind::Pointer { .. } => f.write_str("ptr"),
            _ => write!(f, "{ty:?}"),
        }
    }

    pub(super) fn write_value(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        match value.kind() {
            ValueKind::Const(constant) if value != Value::UNSET => match self.pool.const_kind(constant) {
                ConstKind::Int(int) => write!(f, " {int}"),
                ConstKind::Global(global) => write!(f, " @{}", self.pool.global_name(*global)),
                kind => write!(f, " {kind:?}"),
            },
            _ => write!(f, " {value:?}"),
        }
    }

    pub(super) fn write_inst(&self, f: &mut Formatter<'_>, inst: Inst) -> fmt::Result {
        write!(f, "  {inst:?}")?;
        if self.ty(inst) != Type::VOID {
            f.write_str(": ")?;
            self.write_type(f, self.ty(inst))?;
        }
        write!(f, " = {:?}", self.op(inst))?;
        self.operands(inst).try_for_each(|operand| self.write_value(f, operand))?;
        (self.flags(inst) - Flags::ALIGNMENT).iter_names().try_for_each(|(name, _)| write!(f, " {name}"))?;
        if self.op(inst).is_terminator() {
            self.successors(self.block_of(inst)).iter().try_for_each(|edge| write!(f, " -> {:?}", edge.block))?;
        }
        writeln!(f)
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {}", self.name())?;
        self.params().try_for_each(|param| self.write_inst(f, param))?;
        for block in self.blocks() {
            write!(f, "{block:?}:")?;
            self.predecessors(block).iter().try_for_each(|edge| write!(f, " <- {:?}", edge.block))?;
            self.construct(block).iter().try_for_each(|construct| write!(f, " {construct:?}"))?;
            writeln!(f)?;
            self.insts_with_debug(block).try_for_each(|inst| self.write_inst(f, inst))?;
        }
        Ok(())
    }
}
