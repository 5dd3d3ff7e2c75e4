//! `upgrade-memory-model`: from the GLSL450 memory model to Vulkan's.
//!
//! What `Coherent` and `Volatile` said of a variable, each access now says of itself. Workgroup memory was coherent
//! without saying so, the device scope meant the queue family, and a barrier in tessellation control ordered outputs.

mod qualifiers;

use super::{edit_spirv, in_order, module_pass, storage_class};
use crate::edit::unused_globals::edit_pool;
use crate::{Pass, WholeModule, system};
use kernmill_engine::spirv::{
    Capability, Code, Entity, ExecutionModel, GlslStd450Op, ImageOperands, MemoryAccess, MemoryModel, MemorySemantics,
    Operand, OperandKind, Operation, Scope, StorageClass,
};
use kernmill_engine::{
    Const, Function, Inst, InstData, Intrinsic, Op, Payload, Place, Type, TypeKind, TypeTraits, Value,
};
use qualifiers::{Qualified, Qualifiers};

pub const PASS: Pass =
    module_pass("upgrade-memory-model", "Change from the GLSL450 memory model to Vulkan's", &[], || system(upgrade));

struct Upgrade {
    qualified: Qualified,
    workgroup: Const,
    queue_family: Const,
    has_tessellation_control: bool,
}

/// What an access must say.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Marks {
    /// Among whom it is coherent.
    scope: Option<Const>,
    is_volatile: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Read,
    Write,
}

fn upgrade(module: WholeModule) {
    edit_spirv(module, |shared, functions, job| {
        let interface = shared.pool.interface();
        if interface.memory_model != MemoryModel::GLSL450 as u32 {
            return Ok(());
        }
        if interface.version < 0x1_0300 {
            return Err("the Vulkan memory model needs SPIR-V 1.3 or later".into());
        }
        let has_tessellation_control =
            interface.entry_points.iter().any(|entry| entry.has_stage(ExecutionModel::TessellationControl));
        functions.iter_mut().for_each(|function| expose_accesses(function));
        edit_pool(shared, functions, job, |_| {});
        let qualified = Qualified::new(&shared.pool, functions);
        let [workgroup, queue_family] = edit_pool(shared, functions, job, |pool| {
            let interface = pool.interface_mut();
            interface.memory_model = MemoryModel::Vulkan as u32;
            interface.add_capability(Capability::VulkanMemoryModel);
            interface.add_extension("SPV_KHR_vulkan_memory_model");
            for (_, annotations) in interface.annotated_mut() {
                annotations.decorations.retain(|found| Qualifiers::of_decoration(found.kind).is_empty());
            }
            [Scope::Workgroup, Scope::QueueFamily].map(|scope| pool.index(scope as u32))
        });
        let upgrade = Upgrade { qualified, workgroup, queue_family, has_tessellation_control };
        for function in functions {
            for inst in function.params().chain(in_order(function)) {
                upgrade.visit(function, inst);
                function.retain_decorations(inst, |kind| Qualifiers::of_decoration(kind).is_empty());
            }
        }
        Ok(())
    });
}

/// Turns the accesses to shared memory that cannot carry marks of their own into loads and stores.
fn expose_accesses(function: &mut Function) {
    for inst in in_order(function) {
        let is_shared = |operand: Value| {
            let space = function.pool.address_space(function.type_of(operand));
            space.is_some_and(|space| !function.pool.target().space_kind(space).is_private())
        };
        if function.op(inst) == Op::Intrinsic(Intrinsic::CopyMemory) && function.operands(inst).any(is_shared) {
            split_copy(function, inst);
        } else if function.opcode(inst) == Some(Code::ExtInst) && function.operands(inst).any(is_shared) {
            store_second_result(function, inst);
        }
    }
}

fn split_copy(function: &mut Function, copy: Inst) {
    let (target, source) = (function.operand(copy, 0), function.operand(copy, 1));
    let Some(ty) = function.pool.pointee(function.type_of(source)) else { return };
    let (data, operands) = (InstData { payload: Payload::NONE, ..function.data(copy) }, function.memory_operands(copy));
    // A second mask is for the source.
    let unparameterized = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    let first_mask = operands.first().and_then(Operand::literal);
    let length = first_mask.map_or(0, |mask| 1 + (mask & !unparameterized.bits()).count_ones() as usize);
    let (of_target, of_source) = operands.split_at(length.min(operands.len()));
    let load = function.insert(Place::Before(copy), InstData { op: Op::Load, ty, ..data }, &[source]);
    function.rewrite(copy, InstData { op: Op::Store, ..data }, &[target, load.into()]);
    if !operands.is_empty() {
        function.set_memory_operands(load, if of_source.is_empty() { of_target } else { of_source });
        function.set_memory_operands(copy, of_target);
    }
}

/// `Modf` and `Frexp` store through a pointer, and have twins that return a struct.
fn store_second_result(function: &mut Function, inst: Inst) {
    let twin = match function.operation(inst).and_then(|operation| operation.as_glsl()) {
        Some(GlslStd450Op::Modf) => GlslStd450Op::ModfStruct,
        Some(GlslStd450Op::Frexp) => GlslStd450Op::FrexpStruct,
        _ => return,
    };
    let [number, pointer] = function.operand_list(inst)[..] else { return };
    let Some(second) = function.pool.pointee(function.type_of(pointer)) else { return };
    let data = function.data(inst);
    let pair_type = function.pool.intern_type(TypeKind::Struct { fields: [data.ty, second].into(), packed: false });
    let pair = function.insert_operation(Place::Before(inst), pair_type, &Operation::glsl(twin, &[number])).into();
    let [zero, one] = [0, 1].map(|index| function.pool.index(index).into());
    let at_inst = |op, ty| InstData::new(op, ty).located(data.location);
    let stored = function.insert(Place::Before(inst), at_inst(Op::Extract, second), &[pair, one]);
    function.insert(Place::Before(inst), at_inst(Op::Store, Type::VOID), &[pointer, stored.into()]);
    function.rewrite(inst, InstData { notes: data.notes, ..at_inst(Op::Extract, data.ty) }, &[pair, zero]);
}

impl Upgrade {
    fn visit(&self, function: &mut Function, inst: Inst) {
        let direction = match function.op(inst) {
            Op::Load => Direction::Read,
            Op::Store => Direction::Write,
            _ => return self.visit_opaque(function, inst),
        };
        let marks = self.marks(function, function.operand(inst, 0));
        if marks != Marks::default() {
            let mut operands = function.memory_operands(inst);
            marks.add_to_memory_operands(&mut operands, 0, direction, |scope| Operand::Entity(Entity::Const(scope)));
            function.set_memory_operands(inst, &operands);
        }
    }

    /// For an access through a pointer, or to an image.
    fn marks(&self, function: &Function, target: Value) -> Marks {
        use StorageClass::*;
        let (pool, ty) = (&function.pool, function.type_of(target));
        let qualifiers = self.qualified.of(function, target);
        let coherent = qualifiers.contains(Qualifiers::COHERENT).then_some(self.queue_family);
        let holds_descriptor =
            |held| pool.type_traits(held).intersects(TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER);
        let scope = match storage_class(pool, ty) {
            _ if pool.pointee(ty).is_some_and(holds_descriptor) => return Marks::default(),
            Some(Workgroup) => Some(self.workgroup),
            None | Some(Uniform | StorageBuffer | PhysicalStorageBuffer | Image) => coherent,
            Some(_) => None,
        };
        Marks { scope, is_volatile: qualifiers.contains(Qualifiers::VOLATILE) }
    }

    fn visit_opaque(&self, function: &mut Function, inst: Inst) {
        use Code::*;
        let Some((code, old)) = function.opcode(inst).zip(function.operation(inst)) else { return };
        let Ok(kinds) = old.kinds(&function.pool) else { return };
        let mut new = old.clone();
        let marks = function.operands(inst).next().map_or_else(Marks::default, |first| self.marks(function, first));
        let (operands, as_value) = (&mut new.operands, |scope: Const| Operand::Value(scope.into()));
        match code {
            Load => marks.add_to_memory_operands(operands, 1, Direction::Read, as_value),
            Store => marks.add_to_memory_operands(operands, 2, Direction::Write, as_value),
            CooperativeMatrixLoadKHR | CooperativeMatrixLoadNV => {
                marks.add_to_memory_operands(operands, 3, Direction::Read, as_value)
            }
            CooperativeMatrixStoreKHR | CooperativeMatrixStoreNV => {
                marks.add_to_memory_operands(operands, 4, Direction::Write, as_value)
            }
            ImageRead | ImageSparseRead => marks.add_to_image_operands(operands, 2, Direction::Read),
            ImageWrite => marks.add_to_image_operands(operands, 3, Direction::Write),
            _ if kinds.contains(&OperandKind::IdMemorySemantics) => {
                self.upgrade_synchronization(function, code, &kinds, operands, marks)
            }
            _ => {}
        }
        if new != old {
            function.set_operation(inst, function.ty(inst), &new);
        }
    }

    /// An atomic or a barrier.
    fn upgrade_synchronization(
        &self,
        function: &mut Function,
        code: Code,
        kinds: &[OperandKind],
        operands: &mut [Operand],
        marks: Marks,
    ) {
        let pool = &mut function.pool;
        let memory_scope = kinds.iter().rposition(|&kind| kind == OperandKind::IdScope);
        let first_semantics = kinds.iter().position(|&kind| kind == OperandKind::IdMemorySemantics);
        let orders_outputs = code == Code::ControlBarrier && self.has_tessellation_control;
        for (at, operand) in operands.iter_mut().enumerate() {
            let Some((constant, old)) = operand.constant().and_then(|found| Some((found, pool.as_u64(found)? as u32)))
            else {
                continue;
            };
            let new = if Some(at) == memory_scope {
                match Scope::from_u32(old) {
                    Some(Scope::Device) => Scope::QueueFamily as u32,
                    Some(Scope::Invocation) if orders_outputs => Scope::Workgroup as u32,
                    _ => old,
                }
            } else if kinds[at] == OperandKind::IdMemorySemantics {
                // The second is that of a comparison that fails, which only reads.
                let code = if Some(at) == first_semantics { code } else { Code::AtomicLoad };
                semantics(old, code, marks.is_volatile, orders_outputs)
            } else {
                continue;
            };
            *operand = Operand::Value(pool.int(pool.const_type(constant), new.into()).into());
        }
    }
}

fn semantics(old: u32, code: Code, is_volatile: bool, orders_outputs: bool) -> u32 {
    let mut semantics = MemorySemantics::from_bits_retain(old);
    let orders = MemorySemantics::ACQUIRE | MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE;
    // The model has no sequential consistency, which Vulkan has always taken as acquiring and releasing.
    if semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) || (orders_outputs && !semantics.intersects(orders))
    {
        semantics -= MemorySemantics::SEQUENTIALLY_CONSISTENT;
        semantics |= match code {
            Code::AtomicLoad => MemorySemantics::ACQUIRE,
            Code::AtomicStore => MemorySemantics::RELEASE,
            _ => MemorySemantics::ACQUIRE_RELEASE,
        };
    }
    if orders_outputs {
        semantics |= MemorySemantics::OUTPUT_MEMORY;
    }
    if is_volatile {
        semantics |= MemorySemantics::VOLATILE;
    }
    semantics.bits()
}

impl Marks {
    fn add_to_memory_operands(
        self,
        operands: &mut Vec<Operand>,
        mask_at: usize,
        direction: Direction,
        spell: impl Fn(Const) -> Operand,
    ) {
        let publishes = match direction {
            Direction::Read => MemoryAccess::MAKE_POINTER_VISIBLE,
            Direction::Write => MemoryAccess::MAKE_POINTER_AVAILABLE,
        };
        let bits = [publishes, MemoryAccess::NON_PRIVATE_POINTER, MemoryAccess::VOLATILE].map(|bit| bit.bits());
        let parameters_before = |mask: u32| usize::from(mask & MemoryAccess::ALIGNED.bits() != 0);
        self.add(operands, mask_at, bits, parameters_before, spell);
    }

    fn add_to_image_operands(self, operands: &mut Vec<Operand>, mask_at: usize, direction: Direction) {
        let publishes = match direction {
            Direction::Read => ImageOperands::MAKE_TEXEL_VISIBLE,
            Direction::Write => ImageOperands::MAKE_TEXEL_AVAILABLE,
        };
        let bits = [publishes, ImageOperands::NON_PRIVATE_TEXEL, ImageOperands::VOLATILE_TEXEL].map(|bit| bit.bits());
        // Each lower bit that a read or write may have takes one parameter.
        let parameters_before = |mask: u32| (mask & (publishes.bits() - 1)).count_ones() as usize;
        self.add(operands, mask_at, bits, parameters_before, |scope| Operand::Value(scope.into()));
    }

    fn add(
        self,
        operands: &mut Vec<Operand>,
        mask_at: usize,
        [publishes, non_private, volatile]: [u32; 3],
        parameters_before: impl Fn(u32) -> usize,
        spell: impl Fn(Const) -> Operand,
    ) {
        if self != Self::default() && operands.len() == mask_at {
            operands.push(Operand::Literal(0));
        }
        let Some(mut mask) = operands.get(mask_at).and_then(Operand::literal) else { return };
        if let Some(scope) = self.scope.filter(|_| mask & publishes == 0) {
            operands.insert((mask_at + 1 + parameters_before(mask)).min(operands.len()), spell(scope));
            mask |= publishes | non_private;
        }
        operands[mask_at] = Operand::Literal(if self.is_volatile { mask | volatile } else { mask });
    }
}
