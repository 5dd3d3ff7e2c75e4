//! Finding the globals that the module still needs, and removing the others.

use crate::Job;
use kernmill_engine::spirv::StorageClass;
use kernmill_engine::{
    Column, Const, ConstFilter, ConstKind, Format, Function, Global, GlobalData, GlobalKind, IdSet, Op, Pool, Shared,
};
use smallvec::SmallVec;

/// Leaves variables and declarations alone, and the pools merged.
pub(crate) fn remove_unused_functions(shared: &mut Shared, functions: &mut [&mut Function], job: &mut Job) -> Reach {
    remove_all_but(shared, functions, job, |_, data| {
        data.kind != GlobalKind::Function || !data.linkage.is_discardable()
    })
}

pub(crate) fn remove_all_but(
    shared: &mut Shared,
    functions: &mut [&mut Function],
    job: &mut Job,
    is_root: impl Fn(&Pool, &GlobalData) -> bool,
) -> Reach {
    edit_pool(shared, functions, job, |_| {});
    let reach = Reach::new(&shared.pool, functions, job, |data| is_root(&shared.pool, data));
    let removed = reach.remove_rest(shared, functions, job);
    job.count("removed", removed);
    reach
}

/// How often each global is named by what is needed.
pub(crate) struct Reach {
    /// An operand that is the global's own address counts once, and any other mention twice.
    mentions: Column<Global, u32>,
}

impl Reach {
    /// Needs merged pools. Debug records keep nothing alive but the declaration that they call.
    pub fn new(
        pool: &Pool,
        functions: &mut [&mut Function],
        job: &mut Job,
        is_root: impl Fn(&GlobalData) -> bool,
    ) -> Self {
        let is_root = |data: &GlobalData| !data.is_removed && (data.is_pinned || is_root(data));
        // A root is needed however often it is named.
        let naming = constants_naming(pool, |global| !is_root(pool.global(global)));
        let present: Vec<&mut Function> =
            functions.iter_mut().map(|f| &mut **f).filter(|f| !pool.global(f.global()).is_removed).collect();
        let size = present.iter().map(|function| function.inst_count()).sum();
        let mut bodies: Column<Global, Named> = pool.globals().ids().map(|_| Named::default()).collect();
        for (global, named) in job.tuning.map(size, present, |f| (f.global(), Named::in_body(f, &naming))) {
            bodies[global] = named;
        }
        job.work(size + pool.globals().len());

        let mut search = Search::new(pool);
        let roots = pool.globals().iter().filter(|(_, data)| is_root(data));
        roots.for_each(|(global, _)| search.mention(global, 2));
        // Stages are matched by their inputs and outputs, so an entry point keeps those that it does not use.
        for &variable in pool.interface().entry_points.iter().flat_map(|entry| &entry.variables) {
            let data = pool.global(variable);
            let class = pool.address_space(data.address_type).and_then(|space| StorageClass::from_u32(space.0));
            if !data.is_removed && matches!(class, Some(StorageClass::Input | StorageClass::Output)) {
                search.mention(variable, 2);
            }
        }
        while let Some(global) = search.pending.pop() {
            let (data, body) = (pool.global(global), &bodies[global]);
            data.keeps_alive.iter().chain(&body.declarations).for_each(|&kept| search.mention(kept, 2));
            data.initializer.iter().chain(&data.personality).for_each(|&constant| search.enter(constant, &naming));
            for &constant in &body.constants {
                match pool.as_global(constant) {
                    Some(named) => search.mention(named, 1),
                    None => search.enter(constant, &naming),
                }
            }
        }
        Self { mentions: search.mentions }
    }

    pub fn is_needed(&self, global: Global) -> bool {
        self.mentions[global] > 0
    }

    /// Whether one operand is all that needs the global.
    pub fn is_named_once(&self, global: Global) -> bool {
        self.mentions[global] == 1
    }

    /// Marks all that is not needed as removed, and returns how many globals that was.
    pub fn remove_rest(&self, shared: &mut Shared, functions: &mut [&mut Function], job: &mut Job) -> usize {
        let globals =
            shared.pool.globals().iter().filter(|(global, data)| !data.is_removed && !self.is_needed(*global));
        let doomed: IdSet<Global> = globals.map(|(global, _)| global).collect();
        let count = doomed.count();
        if count == 0 {
            return 0;
        }
        let naming = constants_naming(&shared.pool, |global| doomed.contains(global));
        let described = functions.iter_mut().filter(|f| f.has_debug_records() && self.is_needed(f.global()));
        described.for_each(|function| poison_records(function, &naming));
        edit_pool(shared, functions, job, |pool| {
            doomed.iter().for_each(|global| pool.globals_mut()[global].is_removed = true);
        });
        count
    }
}

/// `Shared::edit_pool` for the functions as `WholeModule::edit` lends them.
pub(crate) fn edit_pool<R>(
    shared: &mut Shared,
    functions: &mut [&mut Function],
    job: &Job,
    edit: impl FnOnce(&mut Pool) -> R,
) -> R {
    shared.edit_pool(functions.iter_mut().map(|function| &mut **function).collect(), job.tuning, edit)
}

/// The constants that are, or are made from, the address of such a global.
fn constants_naming(pool: &Pool, is_wanted: impl Fn(Global) -> bool) -> ConstFilter {
    ConstFilter::new(pool.const_bound(), |constant, naming| match pool.const_kind(constant) {
        ConstKind::Global(global) => is_wanted(*global),
        kind => kind.children().iter().any(|&child| naming.contains(child)),
    })
}

fn poison_records(function: &mut Function, naming: &ConstFilter) {
    for record in function.insts_where(Op::is_debug).collect::<Vec<_>>() {
        for index in 0..function.operand_count(record) {
            if let Some(gone) = function.operand(record, index).as_const().filter(|&c| naming.contains(c)) {
                let poison = function.pool.poison(function.pool.const_type(gone));
                function.set_operand(record, index, poison);
            }
        }
    }
}

/// What one body names.
#[derive(Default)]
struct Named {
    /// One per operand.
    constants: SmallVec<[Const; 8]>,
    declarations: SmallVec<[Global; 4]>,
}

impl Named {
    fn in_body(function: &mut Function, naming: &ConstFilter) -> Self {
        function.settle();
        let mut named = Self::default();
        function.operands_among(naming).for_each(|constant| named.constants.push(constant));
        // Only LLVM IR spells an operation as a call of a declaration.
        if function.pool.target().format != Format::Llvm {
            return named;
        }
        for inst in function.insts_where(|op| matches!(op, Op::Intrinsic(_) | Op::Debug(_) | Op::Opaque)) {
            let declaration = function.payload_data(inst).declaration;
            named.declarations.extend(declaration.filter(|global| named.declarations.last() != Some(global)));
        }
        named
    }
}

struct Search<'a> {
    pool: &'a Pool,
    mentions: Column<Global, u32>,
    pending: Vec<Global>,
    entered: IdSet<Const>,
    path: Vec<Const>,
}

impl<'a> Search<'a> {
    fn new(pool: &'a Pool) -> Self {
        let mentions = Column::filled(pool.globals().len(), 0);
        Self { pool, mentions, pending: Vec::new(), entered: IdSet::default(), path: Vec::new() }
    }

    fn mention(&mut self, global: Global, times: u32) {
        if self.mentions[global] == 0 {
            self.pending.push(global);
        }
        self.mentions[global] = self.mentions[global].saturating_add(times);
    }

    fn enter(&mut self, constant: Const, naming: &ConstFilter) {
        self.path.push(constant);
        while let Some(constant) = self.path.pop() {
            if naming.contains(constant) && self.entered.insert(constant) {
                match self.pool.const_kind(constant) {
                    ConstKind::Global(global) => self.mention(*global, 2),
                    kind => self.path.extend(kind.children()),
                }
            }
        }
    }
}
