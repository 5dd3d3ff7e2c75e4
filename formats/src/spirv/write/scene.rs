//! What a module that was built in memory needs to be a Vulkan compute shader.

use crate::spirv::syntax::VERSION_1_4;
use kernmill_engine::spirv::{Decorated, EntryPoint, Interface, Mode, Operand};
use kernmill_engine::{
    Const, ConstKind, FloatKind, FunctionTraits, GlobalKind, IdSet, Module, Pool, Type, TypeKind, ids,
};
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel};

const VERSION_1_3: u32 = 0x1_0300;

pub(super) fn interface_for(module: &Module) -> Interface {
    let (pool, mut interface) = (module.pool(), module.pool().interface().clone());
    interface.version = if pool.target().selects_aggregates { VERSION_1_4 } else { VERSION_1_3 };
    (interface.addressing_model, interface.memory_model) =
        (AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32);
    interface.add_capability(Capability::Shader);
    for capability in ids(pool.type_bound()).filter_map(|ty| capability_for(pool, ty)) {
        interface.add_capability(capability);
    }
    interface.capabilities.sort_unstable();

    let globals = || pool.globals().iter().filter(|(_, data)| !data.is_removed);
    let variables = || globals().filter(|(_, data)| data.kind == GlobalKind::Variable);
    for (function, data) in globals().filter(|(_, data)| data.traits.contains(FunctionTraits::ENTRY_POINT)) {
        let variables = variables().filter(|_| interface.lists_all_variables()).map(|(global, _)| global).collect();
        let (stage, name) = (ExecutionModel::GLCompute as u32, pool.symbol(data.name).into());
        interface.entry_points.push(EntryPoint { stage, function, name, variables });
        let operands = [1, 1, 1].into_iter().map(Operand::Literal).collect();
        interface.modes.push(Mode { function, kind: ExecutionMode::LocalSize as u32, operands });
    }
    for (global, data) in globals().filter(|_| !module.shared.output.strips_debug) {
        interface.set_name(global, None, pool.symbol(data.name));
    }
    let specialized: IdSet<Const> = module.shared.output.specialized.iter().map(|&(old, _)| old).collect();
    for constant in ids(pool.const_bound()).filter(|&constant| !specialized.contains(constant)) {
        if let ConstKind::Specializable { id: Some(id), .. } = *pool.const_kind(constant) {
            interface.decorate(constant, Decorated::new(Decoration::SpecId, &[id]));
        }
    }
    let mut laid_out = IdSet::default();
    for (variable, data) in variables() {
        let Some((set, binding)) = data.binding else { continue };
        interface.decorate(variable, Decorated::new(Decoration::DescriptorSet, &[set]));
        interface.decorate(variable, Decorated::new(Decoration::Binding, &[binding]));
        interface.decorate(data.ty, Decorated::new(Decoration::Block, &[]));
        lay_out(&mut interface, pool, data.ty, &mut laid_out);
    }
    interface
}

fn capability_for(pool: &Pool, ty: Type) -> Option<Capability> {
    match pool.type_kind(ty) {
        TypeKind::Int { bits: 8, .. } => Some(Capability::Int8),
        TypeKind::Int { bits: 16, .. } => Some(Capability::Int16),
        TypeKind::Int { bits: 64, .. } => Some(Capability::Int64),
        TypeKind::Float(FloatKind::Half) => Some(Capability::Float16),
        TypeKind::Float(FloatKind::Double) => Some(Capability::Float64),
        _ => None,
    }
}

/// States the notional layout of a type and of its parts.
fn lay_out(interface: &mut Interface, pool: &Pool, block: Type, done: &mut IdSet<Type>) {
    let mut left = vec![block];
    while let Some(ty) = left.pop() {
        match pool.type_kind(ty) {
            _ if !done.insert(ty) => {}
            TypeKind::Array { element, .. } => {
                let stride = pool.part_stride(ty).unwrap_or(0) as u32;
                interface.decorate(ty, Decorated::new(Decoration::ArrayStride, &[stride]));
                left.push(*element);
            }
            TypeKind::Struct { fields, .. } => {
                for (member, &offset) in (0..).zip(pool.field_offsets(ty)) {
                    let decoration = Decorated::new(Decoration::Offset, &[offset as u32]).on_member(member);
                    interface.annotations_mut(ty).decorations.push(decoration);
                }
                left.extend(fields);
            }
            _ => {}
        }
    }
}
