//! The ways from a module to its functions.

use super::function::Body;
use super::{Editor, Function, Type};
use crate::{Error, ErrorKind, Module, Threading};
use kernmill_engine::{
    self as engine, Draft, GlobalData, GlobalKind, InstData, Op, PhiEntries, Pool, Target, TypeKind,
};
use kernmill_systems::CustomAnalyses;

impl Module {
    /// Makes a module of LLVM IR with one function, whose entry block holds only `Unreachable` until `body` edits it.
    pub fn build(
        name: &str,
        parameters: &[Type],
        result: Type,
        body: impl FnOnce(&mut Editor<'_>),
    ) -> Result<Self, Error> {
        let misuse = |message| Error::new(ErrorKind::Usage, message);
        if parameters.contains(&Type::Void) || name.is_empty() {
            return Err(misuse("a function needs a name, and a type for each parameter".into()));
        }
        let mut pool = Pool::new(Target::default());
        let parameters: Box<[_]> =
            parameters.iter().map(|ty| ty.intern(&mut pool)).collect::<Result<_, _>>().map_err(misuse)?;
        let mut draft = Draft::default();
        parameters.iter().for_each(|&ty| _ = draft.push(InstData::new(Op::Param, ty), None, &[]));
        draft.begin_block(None);
        draft.push_labelled(InstData::new(Op::Unreachable, engine::Type::VOID), None, &[], &[]);

        let result = result.intern(&mut pool).map_err(misuse)?;
        let ty = pool.intern_type(TypeKind::Function { result, parameters, variadic: false });
        let address_type = pool.pointer_type(Default::default(), ty);
        let data = GlobalData::new(pool.intern_symbol(name.as_bytes()), GlobalKind::Function, ty, address_type);
        let global = pool.globals_mut().push(data);
        pool.freeze();
        let function = draft.finish(global, pool.fork(), PhiEntries::PerEdge).map_err(|fault| misuse(fault.message))?;
        let mut module = Self::new(engine::Module::new(pool, vec![function]), Threading::default());
        module.edit(name, body)?;
        Ok(module)
    }

    /// A view of each function that has a body, or why it is not valid.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Result<Function<'_>, Error>> {
        (0..self.ir.functions.len()).map(|index| self.view(index))
    }

    /// A view of the function of that name. Only the first view of a function verifies it.
    pub fn function(&self, name: &str) -> Result<Function<'_>, Error> {
        self.view(self.index_of(name)?)
    }

    /// Lets `edit` change the function of that name. After an error the module is as it was.
    pub fn edit<R>(&mut self, name: &str, edit: impl FnOnce(&mut Editor<'_>) -> R) -> Result<R, Error> {
        let (index, tuning) = (self.index_of(name)?, self.threading.tuning());
        let mut function = self.view(index)?.ir().clone();
        let outcome = Editor::lend(&mut function, &mut CustomAnalyses::default(), tuning, edit);
        let result = outcome.map_err(|fault| Error::new(ErrorKind::Usage, fault))?;
        self.ir.functions[index] = function;
        self.ir.merge_pools(tuning);
        Ok(result)
    }

    fn index_of(&self, name: &str) -> Result<usize, Error> {
        let index = self.directory.index_of(&self.ir, name);
        index.ok_or_else(|| Error::new(ErrorKind::Usage, format!("no function `{name}` is defined")))
    }

    fn view(&self, index: usize) -> Result<Function<'_>, Error> {
        let (function, tuning) = (&self.ir.functions[index], self.threading.tuning());
        let verdict = self.directory.verify(&self.ir, index, tuning);
        verdict.map_err(|fault| Error::input(kernmill_formats::locate(&self.ir, function, fault)))?;
        Ok(Function::new(Body::Viewed(&self.ir, function), tuning))
    }
}
