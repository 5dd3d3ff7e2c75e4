//! Legalization: removing what an HLSL front end may emit but Vulkan does not allow.
//!
//! Most of that is the ordinary work of `inline`, `globalopt`, `sroa` and the passes that fold branches and unroll
//! loops. The passes here do the rest, and `legalize-check` says what is left.

mod arrays;
mod check;
mod interface;
mod interlocks;
mod operands;
mod resources;

pub use arrays::ARRAYS_PASS;
pub use check::CHECK_PASS;
pub use interface::INTERFACE_PASS;
pub use interlocks::INTERLOCKS_PASS;

use crate::analysis::{Cached, Dominators};
use crate::edit::promote::{demote_resources, promote_resources};
use crate::edit::repair_types;
use crate::facts::{is_illegal_holder, needs_legalization};
use crate::{Functions, Job, OptionSpec, Pass, Repetition, Scope, Uses, system};
use kernmill_engine::spirv::Code;
use kernmill_engine::{Function, Inst, Intrinsic, Op};

pub const PASS: Pass = Pass {
    name: "legalize",
    summary: "Trace resources to their variables, and repair the types and operands that front ends leave wrong",
    options: &[OptionSpec::switch("repeat", false)],
    scope: Scope::Function,
    system: || system(legalize_functions),
};

pub const INTERPOLATE_PASS: Pass = Pass {
    name: "interpolate-fixup",
    summary: "Let InterpolateAt* take the pointer to its input",
    options: &[],
    scope: Scope::Function,
    system: || system(fix_interpolants),
};

pub const STORAGE_CLASS_PASS: Pass = Pass {
    name: "fix-storage-class",
    summary: "Give pointers and loads the storage class and type of their variable",
    options: &[],
    scope: Scope::Function,
    system: || system(fix_storage_classes),
};

/// Each round may unroll more, so a function of this many instructions gets another only after progress.
const LARGE: usize = 1 << 20;

fn legalize_functions(functions: Functions<(Uses<Dominators>, &'static mut Repetition)>) {
    let repeats = functions.options().switch("repeat");
    functions.for_each(|function, (mut dominators, mut repetition), job| {
        if !needs_legalization(&function.pool) {
            return;
        }
        let before = Findings::of(function, job).count();
        if before == 0 {
            return;
        }
        legalize(function, &mut dominators, job);
        // Another round tidies up after a success, and after a failure may fold the condition that is in the way.
        let left = Findings::of(function, job).count();
        if repeats && (left < before || function.inst_count() < LARGE) {
            repetition.ask_if_changed([left, function.inst_count()]);
        }
    });
}

fn fix_interpolants(functions: Functions) {
    functions.for_each(|function, (), job| {
        if needs_legalization(&function.pool) {
            for inst in Findings::of(function, job).interpolations {
                operands::point_at_input(function, inst);
            }
        }
    });
}

fn fix_storage_classes(functions: Functions) {
    functions.for_each(|function, (), job| {
        if needs_legalization(&function.pool) {
            repair_types(function, &job.meter);
        }
    });
}

/// Whether `legalize` would find nothing to do.
pub(crate) fn is_legal(function: &Function, job: &mut Job) -> bool {
    !needs_legalization(&function.pool) || Findings::of(function, job).count() == 0
}

/// What is not legal in a function.
#[derive(Default)]
struct Findings {
    /// Variables, phis and selects of resources or pointers.
    holders: usize,
    /// Views, and accesses of memory as another type.
    mismatches: usize,
    texel_pointers: Vec<Inst>,
    interpolations: Vec<Inst>,
    constant_offsets: Vec<Inst>,
}

impl Findings {
    /// This one sweep is all that legal code pays.
    fn of(function: &Function, job: &mut Job) -> Self {
        use Op::{Alloca, Opaque, Phi, Select};
        const LOGICAL_COPY: Op = Op::Intrinsic(Intrinsic::CopyLogical);
        let mut found = Self::default();
        for inst in function.insts_where(|op| matches!(op, Alloca | Phi | Select | Opaque | LOGICAL_COPY)) {
            job.work(1);
            match function.op(inst) {
                Opaque => found.add_opaque(function, inst),
                LOGICAL_COPY => found.mismatches += usize::from(function.is_view(inst)),
                _ => found.holders += usize::from(is_illegal_holder(function, inst)),
            }
        }
        found
    }

    fn add_opaque(&mut self, function: &Function, inst: Inst) {
        match function.opcode(inst) {
            Some(Code::Load | Code::Store) => self.mismatches += usize::from(operands::is_mistyped(function, inst)),
            Some(Code::ImageTexelPointer) if operands::lacks_image_variable(function, inst) => {
                self.texel_pointers.push(inst)
            }
            Some(Code::ExtInst) if operands::lacks_input_pointer(function, inst) => self.interpolations.push(inst),
            Some(code) if operands::offset(function, inst, code).is_some_and(|offset| offset.is_constant) => {
                self.constant_offsets.push(inst)
            }
            _ => {}
        }
    }

    fn count(&self) -> usize {
        self.holders
            + self.mismatches
            + self.texel_pointers.len()
            + self.interpolations.len()
            + self.constant_offsets.len()
    }
}

/// A store of a wrong type cannot be repaired, but needs no repair if it goes to a local that nothing reads.
fn remove_unread_mistyped_stores(function: &mut Function, job: &mut Job) {
    let is_store = |inst| function.op(inst) == Op::Store || function.opcode(inst) == Some(Code::Store);
    let (users, mut unread) = (function.users(), Vec::new());
    for variable in function.insts_where(|op| op == Op::Alloca) {
        let (mut addresses, mut mistyped, mut is_read) = (vec![variable], Vec::new(), false);
        while let Some(address) = addresses.pop() {
            for &user in users.of(address) {
                job.work(1);
                if function.op(user) == Op::AccessChain {
                    addresses.push(user);
                } else if !is_store(user) || function.operands(user).nth(1) == Some(address.into()) {
                    is_read = true;
                } else if function.op(user) == Op::Opaque && operands::is_mistyped(function, user) {
                    mistyped.push(user);
                }
            }
        }
        unread.extend(mistyped.into_iter().filter(|_| !is_read));
    }
    for store in unread {
        function.remove(store);
    }
}

fn legalize(function: &mut Function, dominators: &mut Cached<Dominators>, job: &mut Job) {
    let mut found = Findings::of(function, job);
    if found.mismatches > 0 {
        repair_types(function, &job.meter);
        remove_unread_mistyped_stores(function, job);
        found = Findings::of(function, job);
    }
    for &inst in &found.constant_offsets {
        operands::make_offset_constant(function, inst);
    }
    job.count("constant-offsets", found.constant_offsets.len());

    // These take a variable's address, which would keep it from being promoted. For now they take its value.
    for &inst in found.texel_pointers.iter().chain(&found.interpolations) {
        operands::take_value(function, inst);
    }
    if found.holders + found.interpolations.len() > 0 {
        promote_resources(function, dominators, job);
        resources::trace(function, job);
        demote_resources(function);
    }
    for &inst in &found.texel_pointers {
        operands::point_at_image(function, inst);
    }
    for &inst in &found.interpolations {
        operands::point_at_input(function, inst);
    }
    if found.holders > 0 {
        repair_types(function, &job.meter);
    }
}
