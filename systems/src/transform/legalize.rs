//! `legalize-check`: fails if any of the illegal code that a shader front end may leave is still there.
//!
//! Removing it is the work of `inline`, `globalopt`, `sroa` and the passes that fold branches and unroll loops.

use crate::facts::{illegal_content, is_illegal_address};
use crate::{Functions, Pass, Scope, system};
use kernmill_engine::{Function, Inst, Op};

pub const PASS: Pass = Pass {
    name: "legalize-check",
    summary: "Fail if a variable, phi or select still holds an image, sampler or logical pointer",
    options: &[],
    scope: Scope::Function,
    system: || system(check_legality),
};

fn check_legality(functions: Functions) {
    functions.for_each(|function, (), job| {
        job.work(function.inst_count());
        if let Some(fault) = function.all_insts().find_map(|inst| fault_of(function, inst)) {
            job.fail(format!("function `{}` cannot be legalized: {fault}", function.name()));
        }
    });
}

fn fault_of(function: &Function, inst: Inst) -> Option<String> {
    let pool = &function.pool;
    match function.op(inst) {
        Op::Alloca => {
            Some(format!("a local variable still holds {}", illegal_content(pool, function.allocated_type(inst))?))
        }
        Op::Phi | Op::Select => {
            let held = illegal_content(pool, function.ty(inst))?;
            Some(format!("{held} is chosen by a condition that is not known before the shader runs"))
        }
        _ => function.operands(inst).find_map(|operand| {
            let global = pool.as_global(operand).filter(|_| is_illegal_address(pool, function.type_of(operand)))?;
            let held = illegal_content(pool, pool.global(global).ty)?;
            Some(format!("the private variable `{}` still holds {held}", pool.global_name(global)))
        }),
    }
}
