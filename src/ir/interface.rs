//! What a module shows to its host: entry points, bindings and storage classes.

use super::{Function, Value};
use crate::{Error, Module};
use kernmill_systems::analysis::{ModuleResources, entry_points};
pub use kernmill_systems::analysis::{Resource, ResourceKind};

/// Where an invocation starts: an entry point of SPIR-V, or a kernel of LLVM IR.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntryPoint {
    /// The name by which the host knows it.
    pub name: String,
    /// SPIR-V's name of its execution model, such as `Fragment` or `GLCompute`. In LLVM IR it is `Kernel`.
    pub stage: String,
    /// The index of its function among [`Module::functions`].
    pub function: usize,
    /// What it really uses, through its callees too.
    pub resources: Vec<Resource>,
}

impl Module {
    /// The entry points in the module's order, or why one of its functions is not valid.
    ///
    /// ```
    /// use kernmill::ir::ResourceKind;
    ///
    /// let module = kernmill::Module::parse(
    ///     "define ptx_kernel void @copy(ptr %to, ptr %unused, ptr %from) {
    ///        %word = load i32, ptr %from
    ///        store i32 %word, ptr %to
    ///        ret void
    ///      }",
    /// )?;
    /// let used: Vec<_> = module.entry_points()?[0].resources.iter().map(|it| (it.kind, it.is_written)).collect();
    /// assert_eq!(used, [(ResourceKind::Argument(0), true), (ResourceKind::Argument(2), false)]);
    /// # Ok::<(), kernmill::Error>(())
    /// ```
    pub fn entry_points(&self) -> Result<Vec<EntryPoint>, Error> {
        self.functions().try_for_each(|function| function.map(drop))?;
        let (pool, resources) = (self.ir.pool(), ModuleResources::of(&self.ir, self.threading.tuning()));
        let indices: std::collections::HashMap<_, _> =
            self.ir.functions.iter().map(|it| it.global()).zip(0..).collect();
        let mut found = Vec::new();
        for entry in entry_points(pool) {
            let Some(&function) = indices.get(&entry.function) else { continue };
            let resources = resources.list(pool, entry.function);
            found.push(EntryPoint { name: entry.name, stage: entry.stage, function, resources });
        }
        Ok(found)
    }
}

impl Function<'_> {
    /// The descriptor set and binding of the variable whose address the value is.
    pub fn binding(&self, value: Value) -> Option<(u32, u32)> {
        let pool = &self.ir().pool;
        pool.global(pool.as_global(value.0)?).binding
    }

    /// Of a pointer: the number of its storage class in SPIR-V, or of its address space in LLVM IR.
    pub fn storage_class(&self, value: impl Into<Value>) -> Option<u32> {
        Some(self.ir().pool.address_space(self.ir().type_of(value.into().0))?.0)
    }
}
