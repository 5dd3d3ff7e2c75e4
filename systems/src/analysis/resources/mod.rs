//! Which variables and pointer parameters a function really reads and writes.
//!
//! What an instruction does to memory flows back from its address or image to the variable behind that. `Resources`
//! says this of one body, with what it hands to its callees. `ModuleResources` joins those along the calls.

mod calls;
mod interface;

pub use calls::ModuleResources;
pub use interface::{EntryPoint, Resource, ResourceKind, entry_points};

use super::{Analysis, Cached};
use kernmill_engine::spirv::Code;
use kernmill_engine::{
    Attributes, Column, ConstKind, Effects, Function, Global, Id, Inst, Intrinsic, Op, Pool, Type, TypeTraits, Value,
};
use std::collections::{BTreeMap, BTreeSet};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Usage: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
        /// Its size or its address is asked for.
        const QUERY = 1 << 2;
        /// It goes where the analysis does not follow, so it may be read or written.
        const ESCAPE = 1 << 3;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    Parameter(usize),
    Global(Global),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    usage: BTreeMap<Root, Usage>,
    /// Each callee with a parameter's index, and what this function passes there.
    passed: BTreeSet<(Global, usize, Root)>,
    callees: BTreeSet<Global>,
}

/// Whether a value of the type leads to memory: a pointer, a vector of them, or an image.
fn is_reference(pool: &Pool, ty: Type) -> bool {
    pool.address_space(pool.scalar_of(ty)).is_some()
        || pool.type_traits(ty).intersects(TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER)
}

/// Whether what is done through the result is done to the references among the operands.
fn derives(function: &Function, inst: Inst) -> bool {
    let pool = &function.pool;
    match function.op(inst) {
        Op::Load => pool.type_traits(function.ty(inst)).contains(TypeTraits::HANDLE),
        Op::Call | Op::Invoke => false,
        _ => is_reference(pool, function.ty(inst)) && !function.effects(inst).intersects(Effects::MEMORY),
    }
}

impl Resources {
    pub fn new(function: &Function) -> Self {
        let of_insts = Column::filled(function.inst_bound(), Usage::empty());
        let mut search = Search { function, found: Self::default(), of_insts, pending: Vec::new() };
        for inst in function.all_insts() {
            search.visit(inst);
        }
        while let Some(inst) = search.pending.pop() {
            for operand in function.operands(inst) {
                search.add(operand, search.of_insts[inst]);
            }
        }
        search.found
    }
}

struct Search<'a> {
    function: &'a Function,
    found: Resources,
    of_insts: Column<Inst, Usage>,
    /// Derived references whose usage has grown.
    pending: Vec<Inst>,
}

impl Search<'_> {
    fn visit(&mut self, inst: Inst) {
        let function = self.function;
        let callee = matches!(function.op(inst), Op::Call | Op::Invoke).then(|| function.callee(inst)).flatten();
        self.found.callees.extend(callee);
        let callee = callee.filter(|&callee| function.pool.global(callee).linkage.is_definitive());
        for (index, operand) in function.operands(inst).enumerate() {
            if !is_reference(&function.pool, function.type_of(operand)) || derives(function, inst) {
                continue;
            }
            match callee.and_then(|callee| Some((callee, index, root_of(function, operand)?))) {
                Some(passed) => _ = self.found.passed.insert(passed),
                None => self.add(operand, usage_by(function, inst, index)),
            }
        }
    }

    fn add(&mut self, value: Value, usage: Usage) {
        let function = self.function;
        if !is_reference(&function.pool, function.type_of(value)) {
            return;
        }
        if let Some(root) = as_root(function, value) {
            *self.found.usage.entry(root).or_default() |= usage;
        } else if let Some(inst) = value.as_inst().filter(|&inst| !self.of_insts[inst].contains(usage)) {
            self.of_insts[inst] |= usage;
            self.pending.extend(derives(function, inst).then_some(inst));
        }
    }
}

fn as_root(function: &Function, value: Value) -> Option<Root> {
    const MOST_EXPRESSIONS: usize = 8;
    if let Some((parameter, Op::Param)) = function.definition(value) {
        // Parameters have the first ids.
        return Some(Root::Parameter(parameter.index()));
    }
    let mut constant = value.as_const()?;
    for _ in 0..MOST_EXPRESSIONS {
        match function.pool.const_kind(constant) {
            ConstKind::Global(global) => return Some(Root::Global(*global)),
            expression => constant = *expression.children().first()?,
        }
    }
    None
}

/// The one root that a few steps lead to.
fn root_of(function: &Function, mut value: Value) -> Option<Root> {
    const MOST_STEPS: usize = 16;
    for _ in 0..MOST_STEPS {
        match function.definition(value) {
            Some((inst, Op::AccessChain | Op::Offset | Op::Copy | Op::Cast(_) | Op::Load))
                if derives(function, inst) =>
            {
                value = function.operand(inst, 0)
            }
            _ => return as_root(function, value),
        }
    }
    None
}

/// What an instruction that derives no reference does through the one that is its operand.
fn usage_by(function: &Function, inst: Inst, index: usize) -> Usage {
    use Intrinsic::*;
    match function.op(inst) {
        Op::Load => Usage::READ,
        Op::Store | Op::Intrinsic(MemSet | MemCopy | MemMove | CopyMemory) if index == 0 => Usage::WRITE,
        Op::Intrinsic(MemCopy | MemMove | CopyMemory) => Usage::READ,
        Op::Intrinsic(LifetimeStart | LifetimeEnd) => Usage::empty(),
        Op::ICmp(_) => Usage::QUERY,
        Op::Opaque | Op::Call | Op::Invoke => usage_by_operation(function, inst, index),
        _ => Usage::ESCAPE,
    }
}

fn usage_by_operation(function: &Function, inst: Inst, index: usize) -> Usage {
    use Code::*;
    let is_pointer = function.pool.address_space(function.type_of(function.operand(inst, index))).is_some();
    match function.opcode(inst) {
        Some(ImageWrite | AtomicStore) => Usage::WRITE,
        Some(AtomicLoad) => Usage::READ,
        Some(ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels | ImageQuerySamples | ImageQueryLod) => Usage::QUERY,
        Some(ArrayLength | UntypedArrayLengthKHR) => Usage::QUERY,
        Some(CooperativeMatrixStoreKHR | CooperativeMatrixStoreNV | CooperativeVectorStoreNV) => Usage::WRITE,
        Some(_) if !is_pointer => Usage::READ,
        _ => {
            let effects = function.effects(inst);
            let facts = function.payload_data(inst).arguments.get(index).copied().unwrap_or_default();
            if function.op(inst) != Op::Opaque && !facts.attributes.contains(Attributes::NO_CAPTURE) {
                return Usage::ESCAPE;
            }
            let mut usage = Usage::QUERY;
            usage.set(Usage::READ, effects.reads() && !facts.attributes.contains(Attributes::NOT_READ));
            usage.set(Usage::WRITE, effects.writes() && !facts.attributes.contains(Attributes::NOT_WRITTEN));
            if effects.intersects(Effects::MEMORY) { usage } else { Usage::ESCAPE }
        }
    }
}

impl Analysis for Resources {
    const NAME: &str = "use of resources";
    const READS_INSTS: bool = true;

    fn is_accurate(&self, function: &Function) -> bool {
        *self == Self::new(function)
    }
}

impl Cached<Resources> {
    pub fn get(&mut self, function: &Function) -> &Resources {
        self.get_or_build(function, || Resources::new(function))
    }
}
