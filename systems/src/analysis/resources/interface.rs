//! Entry points and resources as the host sees them.

use super::{ModuleResources, Root, Usage};
use kernmill_engine::spirv::{BuiltIn, Decoration, ExecutionModel, StorageClass};
use kernmill_engine::{Format, FunctionTraits, Global, Pool, SpaceKind};

/// Where an invocation starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub name: String,
    /// SPIR-V's name of the execution model. Those of LLVM IR are all `Kernel`.
    pub stage: String,
    pub function: Global,
}

pub fn entry_points(pool: &Pool) -> Vec<EntryPoint> {
    let mut found = Vec::new();
    for entry in &pool.interface().entry_points {
        let stage = ExecutionModel::from_u32(entry.stage).map_or(entry.stage.to_string(), |stage| format!("{stage:?}"));
        found.push(EntryPoint { name: String::from_utf8_lossy(&entry.name).into(), stage, function: entry.function });
    }
    for (function, data) in pool.globals().iter() {
        if data.traits.contains(FunctionTraits::KERNEL) && data.linkage.is_definitive() && !data.is_removed {
            found.push(EntryPoint { name: pool.global_name(function).into(), stage: "Kernel".into(), function });
        }
    }
    found
}

/// How a resource reaches a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ResourceKind {
    /// A descriptor, or an array of them.
    Binding {
        /// The descriptor set.
        set: u32,
        /// The binding in that set.
        binding: u32,
    },
    /// The block of push constants.
    PushConstant,
    /// An input of the stage, built in or not.
    Input,
    /// An output of the stage, built in or not.
    Output,
    /// A pointer that the function is called with.
    Argument(usize),
    /// Memory that a workgroup shares.
    Workgroup,
    /// Any other variable that is not an invocation's own.
    Global,
}

/// Something outside an invocation that it uses. If it is neither read nor written, only its size or address is used.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Resource {
    /// How it reaches the shader.
    pub kind: ResourceKind,
    /// The `Location` of an input or output.
    pub location: Option<u32>,
    /// The name of the variable, or else of its built-in or its block. It may be empty.
    pub name: String,
    /// Whether some path reads it.
    pub is_read: bool,
    /// Whether some path writes it.
    pub is_written: bool,
}

impl Resource {
    /// `None` for a variable of which each invocation has its own.
    pub fn of_variable(pool: &Pool, variable: Global, usage: Usage) -> Option<Self> {
        let (data, interface) = (pool.global(variable), pool.interface());
        let space = pool.address_space(data.address_type)?;
        let class = StorageClass::from_u32(space.0).filter(|_| pool.target().format == Format::Spirv);
        let kind = match (data.binding, class, pool.target().space_kind(space)) {
            (Some((set, binding)), ..) => ResourceKind::Binding { set, binding },
            (_, Some(StorageClass::PushConstant), _) => ResourceKind::PushConstant,
            (_, Some(StorageClass::Input), _) => ResourceKind::Input,
            (_, Some(StorageClass::Output), _) => ResourceKind::Output,
            (.., SpaceKind::Private | SpaceKind::Local) => return None,
            (.., SpaceKind::Workgroup) => ResourceKind::Workgroup,
            _ => ResourceKind::Global,
        };
        let literal = |decoration| interface.decoration(variable, decoration)?.literal();
        let given =
            |name: Option<&[u8]>| name.filter(|name| !name.is_empty()).map(|name| String::from_utf8_lossy(name).into());
        let name = given(interface.name(variable, None))
            .or_else(|| Some(format!("{:?}", BuiltIn::from_u32(literal(Decoration::BuiltIn)?)?)))
            .or_else(|| given(interface.name(data.ty, None)))
            .unwrap_or_else(|| pool.global_name(variable).into());
        Some(Self { location: literal(Decoration::Location), name, ..Self::new(kind, usage) })
    }

    fn new(kind: ResourceKind, usage: Usage) -> Self {
        let (is_read, is_written) = (usage.contains(Usage::READ), usage.contains(Usage::WRITE));
        Self { kind, location: None, name: String::new(), is_read, is_written }
    }
}

impl ModuleResources {
    /// What the function and its callees use, by kind.
    pub fn list(&self, pool: &Pool, function: Global) -> Vec<Resource> {
        let mut resources = Vec::new();
        for (root, usage) in self.used_by(pool, function) {
            match root {
                Root::Parameter(index) => resources.push(Resource::new(ResourceKind::Argument(index), usage)),
                Root::Global(variable) => resources.extend(Resource::of_variable(pool, variable, usage)),
            }
        }
        resources.sort();
        resources
    }
}
