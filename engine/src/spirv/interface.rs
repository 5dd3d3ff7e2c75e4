//! What a module says to the host and to other stages. The writer writes it from here.
//!
//! Enumerants are held as numbers, since a module may use ones that are newer than the grammar.

use super::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Operand, Operation};
use crate::{Const, Global, Type};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// It is empty in a module that is not SPIR-V.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// As in the header: `0x1_0400` is 1.4.
    pub version: u32,
    pub capabilities: Vec<u32>,
    pub extensions: Vec<String>,
    pub addressing_model: u32,
    pub memory_model: u32,
    pub entry_points: Vec<EntryPoint>,
    /// Those of all entry points. Entry points that share a function share its modes.
    pub modes: Vec<Mode>,
    /// The input's extended instruction sets, by their `Entity::Declared` id. Changing this imports nothing.
    pub sets: BTreeMap<u32, String>,
    /// How each `TypeKind::Opaque` is declared. `Pool::opaque_type` adds to it.
    pub opaque_types: BTreeMap<Type, Operation>,
    annotations: BTreeMap<Entity, Annotations>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    /// An `ExecutionModel`.
    pub stage: u32,
    pub function: Global,
    pub name: Box<[u8]>,
    /// Inputs and outputs, and from 1.4 every global variable that it uses. The inputs and outputs stay in the module
    /// as long as they are listed. The writer passes over variables that are removed.
    pub variables: Vec<Global>,
}

impl EntryPoint {
    pub fn has_stage(&self, stage: ExecutionModel) -> bool {
        self.stage == stage as u32
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mode {
    pub function: Global,
    /// An `ExecutionMode`.
    pub kind: u32,
    pub operands: SmallVec<[Operand; 1]>,
}

/// Something that is declared outside functions. A type or constant must be in the module's own pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Entity {
    Global(Global),
    Type(Type),
    Const(Const),
    /// A further declaration of a constant in the input, by its id there. It has decorations of its own.
    Repeat(Const, u32),
    /// Any other id of the input, such as a string or an extended set.
    Declared(u32),
}

impl Entity {
    pub fn constant(self) -> Option<Const> {
        match self {
            Self::Const(constant) | Self::Repeat(constant, _) => Some(constant),
            _ => None,
        }
    }
}

impl From<Global> for Entity {
    fn from(global: Global) -> Self {
        Self::Global(global)
    }
}

impl From<Type> for Entity {
    fn from(ty: Type) -> Self {
        Self::Type(ty)
    }
}

impl From<Const> for Entity {
    fn from(constant: Const) -> Self {
        Self::Const(constant)
    }
}

/// The names and decorations of one entity and of its members. They are written as long as the entity is.
#[derive(Clone, Debug, Default)]
pub struct Annotations {
    pub names: Vec<Named>,
    pub decorations: Vec<Decorated>,
}

/// Orders annotations as the input had them. Those that passes make have none, and come last.
pub type Position = Option<u32>;

#[derive(Clone, Debug)]
pub struct Named {
    pub member: Option<u32>,
    pub text: Box<[u8]>,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decorated {
    pub member: Option<u32>,
    /// A `Decoration`.
    pub kind: u32,
    /// Literals, texts or entities. They choose between `OpDecorate`, `OpDecorateString` and `OpDecorateId`.
    pub operands: SmallVec<[Operand; 1]>,
    pub position: Position,
}

impl Decorated {
    pub fn new(kind: Decoration, literals: &[u32]) -> Self {
        let operands = literals.iter().map(|&literal| Operand::Literal(literal)).collect();
        Self { member: None, kind: kind as u32, operands, position: None }
    }

    pub fn on_member(self, member: u32) -> Self {
        Self { member: Some(member), ..self }
    }

    pub fn is(&self, kind: Decoration) -> bool {
        self.kind == kind as u32
    }

    /// Its first operand, such as a location or an offset.
    pub fn literal(&self) -> Option<u32> {
        self.operands.first()?.literal()
    }
}

impl Interface {
    /// Whether it is declared, rather than implied by another.
    pub fn has_capability(&self, capability: Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    pub fn add_capability(&mut self, capability: Capability) {
        if !self.has_capability(capability) {
            self.capabilities.push(capability as u32);
        }
    }

    pub fn add_extension(&mut self, name: &str) {
        if !self.extensions.iter().any(|known| known == name) {
            self.extensions.push(name.into());
        }
    }

    pub fn remove_extension(&mut self, name: &str) {
        self.extensions.retain(|known| known != name);
    }

    /// Whether entry points list all their global variables, and not only inputs and outputs.
    pub fn lists_all_variables(&self) -> bool {
        self.version >= 0x1_0400
    }

    /// Every entity that has had a name or a decoration, in a fixed order.
    pub fn annotated(&self) -> impl Iterator<Item = (Entity, &Annotations)> {
        self.annotations.iter().map(|(&entity, annotations)| (entity, annotations))
    }

    pub fn annotated_mut(&mut self) -> impl Iterator<Item = (Entity, &mut Annotations)> {
        self.annotations.iter_mut().map(|(&entity, annotations)| (entity, annotations))
    }

    pub fn annotations(&self, entity: impl Into<Entity>) -> &Annotations {
        static NONE: Annotations = Annotations { names: Vec::new(), decorations: Vec::new() };
        self.annotations.get(&entity.into()).unwrap_or(&NONE)
    }

    pub fn annotations_mut(&mut self, entity: impl Into<Entity>) -> &mut Annotations {
        self.annotations.entry(entity.into()).or_default()
    }

    /// The name of the entity, or of one of its members.
    pub fn name(&self, entity: impl Into<Entity>, member: Option<u32>) -> Option<&[u8]> {
        self.annotations(entity).names.iter().find(|name| name.member == member).map(|name| &*name.text)
    }

    pub fn set_name(&mut self, entity: impl Into<Entity>, member: Option<u32>, text: &[u8]) {
        let names = &mut self.annotations_mut(entity).names;
        names.retain(|name| name.member != member);
        names.push(Named { member, text: text.into(), position: None });
    }

    /// A decoration of the entity itself.
    pub fn decoration(&self, entity: impl Into<Entity>, kind: Decoration) -> Option<&Decorated> {
        self.annotations(entity).decorations.iter().find(|found| found.is(kind) && found.member.is_none())
    }

    /// It costs a step for each decoration of the struct, so go through `annotations` to visit all members.
    pub fn member_decoration(&self, ty: Type, member: u32, kind: Decoration) -> Option<&Decorated> {
        self.annotations(ty).decorations.iter().find(|found| found.is(kind) && found.member == Some(member))
    }

    /// Adds a decoration, in the place of any of the same kind on the same member.
    pub fn decorate(&mut self, entity: impl Into<Entity>, decoration: Decorated) {
        let decorations = &mut self.annotations_mut(entity).decorations;
        let mut is_new = true;
        for old in decorations.iter_mut().filter(|old| (old.kind, old.member) == (decoration.kind, decoration.member)) {
            old.operands = decoration.operands.clone();
            is_new = false;
        }
        decorations.extend(is_new.then_some(decoration));
    }

    /// Removes the decorations of that kind from the entity and from its members.
    pub fn undecorate(&mut self, entity: impl Into<Entity>, kind: Decoration) {
        self.annotations_mut(entity).decorations.retain(|found| !found.is(kind));
    }

    /// Whether the type is the contents of a buffer, or a block of inputs or outputs.
    pub fn is_block(&self, ty: Type) -> bool {
        self.annotations(ty)
            .decorations
            .iter()
            .any(|found| found.is(Decoration::Block) || found.is(Decoration::BufferBlock))
    }

    /// The constants that give the size of a workgroup: vectors of three integers, or one integer for each dimension.
    pub fn workgroup_sizes(&self) -> Vec<Const> {
        let mut sizes = Vec::new();
        for mode in self.modes.iter().filter(|mode| mode.kind == ExecutionMode::LocalSizeId as u32) {
            sizes.extend(mode.operands.iter().filter_map(Operand::constant));
        }
        let is_size =
            |found: &Decorated| found.is(Decoration::BuiltIn) && found.literal() == Some(BuiltIn::WorkgroupSize as u32);
        for (entity, annotations) in self.annotated() {
            sizes.extend(entity.constant().filter(|_| annotations.decorations.iter().any(is_size)));
        }
        sizes
    }
}
