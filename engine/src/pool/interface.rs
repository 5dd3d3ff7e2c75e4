//! The interface of a SPIR-V module, and the variables and types that passes add to it.
//!
//! All that takes `&mut self` here is for a module's own pool only.

use super::{Global, GlobalData, GlobalKind, Linkage, Pool, Type, TypeKind};
use crate::spirv::{Code, Decorated, Decoration, Entity, Interface, Operation, StorageClass, opaque_traits};
use crate::{Id, Symbol};
use std::sync::Arc;

impl Pool {
    #[inline]
    pub fn interface(&self) -> &Interface {
        &self.frozen.interface
    }

    pub fn interface_mut(&mut self) -> &mut Interface {
        Arc::make_mut(&mut self.frozen_mut().interface)
    }

    pub fn set_interface(&mut self, interface: Arc<Interface>) {
        self.frozen_mut().interface = interface;
    }

    /// Whether its id is the same in every fork.
    pub(crate) fn is_frozen(&self, entity: Entity) -> bool {
        match entity {
            Entity::Type(ty) => ty.index() < self.frozen.tables.types.values.len(),
            Entity::Const(constant) => constant.index() < self.frozen.tables.constants.values.len(),
            _ => true,
        }
    }

    /// A variable with no name and no decoration, which no entry point lists yet. `address_of` gives its value.
    pub fn add_variable(&mut self, class: StorageClass, ty: Type) -> Global {
        let address_type = self.pointer_type(class.into(), ty);
        let name = self.intern_symbol(format!("variable{}", self.globals().len()).as_bytes());
        let data = GlobalData::new(name, GlobalKind::Variable, ty, address_type);
        self.globals_mut().push(GlobalData { linkage: Linkage::Internal, ..data })
    }

    /// A variable that holds `ty`, with the storage class, facts, name and decorations of `model` and no initializer.
    /// The entry points that list the model list it too.
    pub fn copy_variable(&mut self, model: Global, ty: Type) -> Global {
        let data = GlobalData { initializer: None, is_removed: false, ..self.global(model).clone() };
        let copy = self.globals_mut().push(data);
        self.retype_variable(copy, ty);
        let interface = self.interface_mut();
        *interface.annotations_mut(copy) = interface.annotations(model).clone();
        for entry in interface.entry_points.iter_mut().filter(|entry| entry.variables.contains(&model)) {
            entry.variables.push(copy);
        }
        copy
    }

    /// Lets a variable hold another type. Its address becomes another constant, which the pass puts in the old one's
    /// place.
    pub fn retype_variable(&mut self, variable: Global, ty: Type) {
        if self.global(variable).ty == ty {
            return;
        }
        let space = self.address_space(self.global(variable).address_type).unwrap_or_default();
        let address_type = self.pointer_type(space, ty);
        let data = &mut self.globals_mut()[variable];
        (data.ty, data.address_type) = (ty, address_type);
    }

    /// Sets both the decorations and `GlobalData::binding`.
    pub fn set_binding(&mut self, variable: Global, set: u32, binding: u32) {
        self.globals_mut()[variable].binding = Some((set, binding));
        self.interface_mut().decorate(variable, Decorated::new(Decoration::DescriptorSet, &[set]));
        self.interface_mut().decorate(variable, Decorated::new(Decoration::Binding, &[binding]));
    }

    /// A struct, array or pointer type that equals no other, and so may be given decorations, such as a layout.
    /// A type from `intern_type` is shared by all who ask for that kind, and must get none.
    pub fn distinct_type(&mut self, kind: TypeKind) -> Type {
        let name = self.unused_type_name();
        self.intern_named_type(name, kind)
    }

    /// A distinct type with the names and decorations of `model`, apart from those of members that it lacks.
    pub fn copy_type(&mut self, model: Type, kind: TypeKind) -> Type {
        let copy = self.distinct_type(kind);
        let members = self.part_count(copy).unwrap_or(0);
        let exists = |member: Option<u32>| member.is_none_or(|member| u64::from(member) < members);
        let mut annotations = self.interface().annotations(model).clone();
        annotations.names.retain(|name| exists(name.member));
        annotations.decorations.retain(|decoration| exists(decoration.member));
        *self.interface_mut().annotations_mut(copy) = annotations;
        copy
    }

    /// The one type that this declares, such as an image. Its operands are literals and entities.
    pub fn opaque_type(&mut self, declaration: Operation) -> Type {
        if let Some((&known, _)) = self.interface().opaque_types.iter().find(|(_, known)| **known == declaration) {
            return known;
        }
        let traits = opaque_traits(Code::from_u32(declaration.opcode).unwrap_or(Code::TypeOpaque));
        let syntax = self.unused_type_name();
        let ty = self.intern_type(TypeKind::Opaque { syntax, traits });
        self.interface_mut().opaque_types.insert(ty, declaration);
        ty
    }

    /// How an opaque type of SPIR-V is declared.
    pub fn type_operation(&self, ty: Type) -> Option<&Operation> {
        self.interface().opaque_types.get(&ty)
    }

    /// The reader names types by numbers alone.
    fn unused_type_name(&mut self) -> Symbol {
        self.intern_symbol(format!("type{}", self.type_bound()).as_bytes())
    }
}
