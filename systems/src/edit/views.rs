//! Repairing the types and storage classes that HLSL front ends leave wrong.
//!
//! A front end may pass a pointer into a buffer where a pointer to a local is declared, or name an image type without
//! its variable's format. Passes never see such a mismatch. It becomes a *view*: a `CopyLogical` of the pointer or
//! handle, which gives it the type that is expected. A view is an ordinary value, so it passes through calls and
//! variables as these are inlined and promoted. Once it reaches an instruction that can take the real type, that
//! instruction does so, and its own result becomes a view or is converted.

use super::convert::{Conversion, may_view};
use crate::facts::viewed;
use kernmill_engine::spirv::{Code, Decoration, Entity, Operand};
use kernmill_engine::{
    Effects, Flags, Function, Inst, InstData, Intrinsic, Meter, Op, Place, SpaceKind, Type, TypeKind, TypeTraits, Value,
};

const VIEW: Op = Op::Intrinsic(Intrinsic::CopyLogical);

/// Adds a view of the value before `user`.
pub(crate) fn add_view(function: &mut Function, user: Inst, value: Value, ty: Type) -> Value {
    let data = InstData::new(VIEW, ty).located(function.location(user));
    function.insert(Place::Before(user), data, &[value]).into()
}

/// One sweep that makes views of mismatches, and lets each user of a view do without it if it can. It leaves any other
/// wrong type as it is, and may be given a function that has not been verified.
pub(crate) fn repair_types(function: &mut Function, meter: &Meter) {
    let budget = meter.with_budget(16 * function.inst_count() + (1 << 20));
    let mut repair = Repair { function, budget, has_ordered_memory: None };
    let mut order = repair.function.structural_order();
    let reached: kernmill_engine::IdSet<_> = order.iter().copied().collect();
    order.extend(repair.function.blocks().filter(|&block| !reached.contains(block)));
    for block in order {
        let mut cursor = repair.function.cursor(block);
        while let Some(inst) = cursor.next(repair.function) {
            repair.budget.count(1);
            repair.visit(inst);
        }
    }
    let views: Vec<Inst> = function.insts_where(|op| op == VIEW).collect();
    for view in views {
        if function.op(view) == VIEW && function.use_count(view) == 0 {
            function.remove(view);
        }
    }
}

struct Repair<'a> {
    function: &'a mut Function,
    budget: Meter,
    has_ordered_memory: Option<bool>,
}

impl Repair<'_> {
    fn visit(&mut self, inst: Inst) -> Option<()> {
        let first = self.function.operands(inst).next()?;
        match self.function.op(inst) {
            Op::AccessChain => self.chain(inst, first),
            Op::Load => self.load(inst, self.real_pointer(first)?),
            Op::Store => self.store(inst, self.real_pointer(first)?),
            Op::Intrinsic(Intrinsic::CopyMemory) => self.copy_memory(inst),
            Op::Copy => self.copy(inst, first),
            VIEW => self.view(inst),
            Op::Extract => {
                let pool = &self.function.pool;
                let mut indices = self.function.operands(inst).skip(1);
                let part = indices.try_fold(self.function.type_of(first), |ty, i| pool.part_type(ty, pool.as_u64(i)?));
                drop(indices);
                self.retype_result(inst, part?)
            }
            Op::Construct if self.function.pool.is_aggregate(self.function.ty(inst)) => {
                for index in 0..self.function.operand_count(inst) {
                    self.fit_operand(inst, index, self.function.pool.part_type(self.function.ty(inst), index as u64)?);
                }
                Some(())
            }
            Op::Return => self.fit_operand(inst, 0, self.function.result_type()),
            Op::Call => self.call(inst),
            Op::Opaque => self.opaque(inst),
            _ => None,
        }
    }

    /// The pointer that the value is a view of.
    fn real_pointer(&self, value: Value) -> Option<Value> {
        let is_pointer = |value| self.function.pool.pointee(self.function.type_of(value)).is_some();
        viewed(self.function, value).filter(|&real| is_pointer(real) && is_pointer(value))
    }

    fn plan(&mut self, from: Type, to: Type) -> Option<Conversion> {
        Conversion::plan(&self.function.pool, from, to, &mut self.budget)
    }

    /// As `plan`, for a mismatch that the input states. One between numbers is an error of the front end's.
    fn plan_for_mismatch(&mut self, from: Type, to: Type) -> Option<Conversion> {
        let pool = &self.function.pool;
        if from == to || pool.int_width(pool.scalar_of(from)).is_some() {
            return None;
        }
        self.plan(from, to)
    }

    fn fit_operand(&mut self, inst: Inst, index: usize, ty: Type) -> Option<()> {
        let value = self.function.operand(inst, index);
        let value = self.plan_for_mismatch(self.function.type_of(value), ty)?.apply(self.function, inst, value);
        self.function.set_operand(inst, index, value);
        Some(())
    }

    /// Lets the instruction give its real type, which is then converted to the declared one.
    fn retype_result(&mut self, inst: Inst, ty: Type) -> Option<()> {
        let conversion = self.plan_for_mismatch(ty, self.function.ty(inst))?;
        let (data, operands) = (InstData { ty, ..self.function.data(inst) }, self.function.operand_list(inst));
        self.replace_by_converted(inst, data, &operands, conversion);
        Some(())
    }

    fn replace_by_converted(&mut self, inst: Inst, data: InstData, operands: &[Value], conversion: Conversion) {
        let real = self.function.insert(Place::Before(inst), data, operands);
        let converted = conversion.apply(self.function, inst, real.into());
        self.function.replace(inst, converted);
    }

    fn call(&mut self, call: Inst) -> Option<()> {
        let signature = self.function.pool.type_kind(self.function.payload_data(call).ty?).clone();
        let TypeKind::Function { result, parameters, .. } = signature else { return None };
        for (index, &ty) in parameters.iter().enumerate() {
            self.fit_operand(call, index, ty);
        }
        self.retype_result(call, result)
    }

    fn copy(&mut self, inst: Inst, value: Value) -> Option<()> {
        let (from, to) = (self.function.type_of(value), self.function.ty(inst));
        if from == to {
            viewed(self.function, value)?;
            self.function.replace(inst, value);
            return Some(());
        }
        let source = viewed(self.function, value).filter(|&real| self.function.type_of(real) == to);
        let converted = match source {
            Some(real) => real,
            None => self.plan_for_mismatch(from, to)?.apply(self.function, inst, value),
        };
        self.function.replace(inst, converted);
        self.view(converted.as_inst()?)
    }

    /// A view of a view is one of the real value.
    fn view(&mut self, inst: Inst) -> Option<()> {
        let mut real = viewed(self.function, inst.into())?;
        if let Some(inner) = viewed(self.function, real) {
            real = inner;
            self.function.set_operand(inst, 0, real);
        }
        if self.function.type_of(real) == self.function.ty(inst) {
            self.function.replace(inst, real);
        }
        Some(())
    }

    fn chain(&mut self, inst: Inst, base: Value) -> Option<()> {
        let real = self.real_pointer(base).unwrap_or(base);
        let (pool, declared) = (&self.function.pool, self.function.ty(inst));
        let TypeKind::Pointer { space, pointee: Some(mut part) } = *pool.type_kind(self.function.type_of(real)) else {
            return None;
        };
        for index in self.function.operands(inst).skip(1) {
            let is_struct = matches!(pool.type_kind(part), TypeKind::Struct { .. });
            part = pool.part_type(part, if is_struct { pool.as_u64(index)? } else { 0 })?;
        }
        if pool.address_space(declared) == Some(space) && pool.pointee(declared) == Some(part) {
            if real != base {
                self.function.set_operand(inst, 0, real);
            }
            return Some(());
        }

        let ty = self.function.pool.pointer_type(space, part);
        if real == base && !may_view(&self.function.pool, ty, declared) {
            return None;
        }
        let (data, mut operands) = (self.function.data(inst), self.function.operand_list(inst));
        operands[0] = real;
        let chain = self.function.insert(Place::Before(inst), InstData { ty, ..data }, &operands);
        self.function.rewrite(inst, InstData::new(VIEW, declared).located(data.location), &[chain.into()]);
        Some(())
    }

    fn pointee(&self, address: Value) -> Option<Type> {
        self.function.pool.pointee(self.function.type_of(address))
    }

    fn load(&mut self, inst: Inst, address: Value) -> Option<()> {
        let data = self.access(inst, Op::Load, address, 1)?;
        let ty = self.pointee(address)?;
        if ty == data.ty {
            self.function.rewrite(inst, data, &[address]);
        } else {
            let conversion = self.plan(ty, data.ty)?;
            self.replace_by_converted(inst, InstData { ty, ..data }, &[address], conversion);
        }
        Some(())
    }

    fn store(&mut self, inst: Inst, address: Value) -> Option<()> {
        let data = self.access(inst, Op::Store, address, 2)?;
        let value = self.function.operand(inst, 1);
        let conversion = self.plan(self.function.type_of(value), self.pointee(address)?)?;
        let value = conversion.apply(self.function, inst, value);
        self.function.rewrite(inst, data, &[address, value]);
        Some(())
    }

    /// The load or store that does the instruction's work at that address. `count` is how many values it takes.
    fn access(&mut self, inst: Inst, op: Op, address: Value, count: usize) -> Option<InstData> {
        let mut data = self.function.data(inst);
        // The reader leaves an access opaque if its type is not that of the memory.
        if let Some(operation) = self.function.operation(inst) {
            if operation.operands.get(count..)?.iter().any(|operand| *operand != Operand::Literal(0)) {
                return None;
            }
            let is_ordered = self.function.effects(inst).contains(Effects::ORDERED);
            let flags = if is_ordered { Flags::ORDERED } else { Flags::empty() };
            data =
                InstData { notes: data.notes, ..InstData::new(op, data.ty).located(data.location).with_flags(flags) };
        }
        if self.may_be_ordered(address) {
            data.flags |= Flags::ORDERED;
        }
        Some(data)
    }

    fn copy_memory(&mut self, inst: Inst) -> Option<()> {
        let (to, from) = (self.function.operand(inst, 0), self.function.operand(inst, 1));
        let (real_to, real_from) = (self.real_pointer(to), self.real_pointer(from));
        real_to.or(real_from)?;
        let data = self.function.data(inst);
        let flags = data.flags & Flags::NOT_SIMPLE;
        let load = InstData::new(Op::Load, self.pointee(from)?).located(data.location).with_flags(flags);
        let store = InstData::new(Op::Store, Type::VOID).located(data.location).with_flags(flags);
        let load = self.function.insert(Place::Before(inst), load, &[from]);
        self.function.rewrite(inst, store, &[to, load.into()]);
        self.visit(load);
        self.visit(inst)
    }

    /// Whether the address may be in a `Coherent` or `Volatile` buffer. The reader could not see that through a view.
    fn may_be_ordered(&mut self, mut address: Value) -> bool {
        const STEPS: usize = 16;
        let (function, pool) = (&*self.function, &self.function.pool);
        let space = pool.address_space(function.type_of(address)).unwrap_or_default();
        if !matches!(pool.target().space_kind(space), SpaceKind::Buffer | SpaceKind::Workgroup) {
            return false;
        }
        let is_marked = |entity: Entity| {
            let decorations = &pool.interface().annotations(entity).decorations;
            decorations.iter().any(|found| found.is(Decoration::Coherent) || found.is(Decoration::Volatile))
        };
        if !*self.has_ordered_memory.get_or_insert_with(|| pool.interface().annotated().any(|(e, _)| is_marked(e))) {
            return false;
        }
        for _ in 0..STEPS {
            if pool.pointee(function.type_of(address)).is_some_and(|ty| is_marked(ty.into())) {
                return true;
            }
            match function.definition(address) {
                Some((chain, Op::AccessChain)) => {
                    if function.address_steps(chain).any(|step| is_marked(step.part.into())) {
                        return true;
                    }
                    address = function.operand(chain, 0);
                }
                _ => break,
            }
        }
        pool.as_global(address).is_none_or(|global| is_marked(global.into()))
    }

    fn opaque(&mut self, inst: Inst) -> Option<()> {
        let (code, first) = (self.function.opcode(inst)?, self.function.operand(inst, 0));
        match code {
            Code::Load => return self.load(inst, self.real_pointer(first).unwrap_or(first)),
            Code::Store if self.function.operand_count(inst) > 1 => {
                return self.store(inst, self.real_pointer(first).unwrap_or(first));
            }
            Code::SampledImage => return self.sampled_image(inst, first),
            _ => {}
        }
        // Any other pointer or handle that it gives would need a new type too.
        let pool = &self.function.pool;
        let derived = TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER;
        if code != Code::ImageTexelPointer && pool.type_traits(self.function.ty(inst)).intersects(derived) {
            return None;
        }
        for index in 0..self.function.operand_count(inst) {
            let operand = self.function.operand(inst, index);
            let Some(real) = viewed(self.function, operand) else { continue };
            let takes_twin = matches!(code, Code::ImageTexelPointer | Code::ArrayLength);
            if self.pointee(real) == self.pointee(operand) || (takes_twin && self.real_pointer(operand).is_some()) {
                self.function.set_operand(inst, index, real);
            }
        }
        Some(())
    }

    /// Its type names that of its image, so this works only if the module declares one for the real image.
    fn sampled_image(&mut self, inst: Inst, image: Value) -> Option<()> {
        let real = viewed(self.function, image)?;
        let wanted = [Operand::Entity(self.function.type_of(real).into())];
        let mut declared = self.function.pool.interface().opaque_types.iter();
        let (&ty, _) = declared.find(|(_, known)| known.is(Code::TypeSampledImage) && known.operands == wanted)?;
        self.function.set_operand(inst, 0, real);
        self.retype_result(inst, ty)
    }
}
