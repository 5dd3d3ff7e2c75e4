//! `legalize-check`: fails if any of the illegal code that a shader front end may leave is still there.

use super::operands;
use crate::facts::{
    illegal_content, is_illegal_address, is_illegal_call, is_illegal_holder, needs_legalization, storage_class, viewed,
};
use crate::{Pass, Scope, WholeModule, system};
use kernmill_engine::spirv::{Code, StorageClass};
use kernmill_engine::{Function, Global, IdSet, Inst, Location, Op, Pool, Type, TypeKind};

pub const CHECK_PASS: Pass = Pass {
    name: "legalize-check",
    summary: "Fail if any code remains that a front end may emit but Vulkan does not allow",
    options: &[],
    scope: Scope::Module,
    system: || system(check_legality),
};

const NOT_KNOWN: &str = "that is not known before the shader runs";

fn check_legality(module: WholeModule) {
    module.edit(|shared, functions, job| {
        if !needs_legalization(&shared.pool) {
            return;
        }
        for function in functions.iter() {
            job.work(function.inst_count());
            if let Some((inst, fault)) = function.all_insts().find_map(|inst| Some((inst, fault_of(function, inst)?))) {
                let message = format!("function `{}` cannot be legalized: {fault}", function.name().escape_debug());
                return job.fail_at(location_near(function, inst), message);
            }
        }
        let mut present = shared.pool.globals().iter().filter(|(_, data)| !data.is_removed);
        if let Some(fault) = present.find_map(|(global, _)| fault_of_global(&shared.pool, global)) {
            job.fail(format!("the module cannot be legalized: {fault}"));
        }
    });
}

fn fault_of(function: &Function, inst: Inst) -> Option<String> {
    let pool = &function.pool;
    if is_illegal_holder(function, inst) {
        return Some(describe_holder(function, inst));
    }
    let own = match function.op(inst) {
        Op::Call if is_illegal_call(function, inst) => {
            let callee = pool.global_name(function.callee(inst)?);
            Some(format!("the call of `{}` passes a resource or pointer, and cannot be inlined", callee.escape_debug()))
        }
        Op::Opaque => fault_of_opaque(function, inst),
        Op::Construct | Op::Insert => {
            let held = illegal_content(pool, function.ty(inst));
            held.map(|held| format!("a value of type `{}` holds {held}", pool.type_text(function.ty(inst))))
        }
        _ => viewed(function, inst.into()).map(|real| mismatch(function, function.type_of(real), function.ty(inst))),
    };
    own.or_else(|| function.operands(inst).find_map(|operand| fault_of_global(pool, pool.as_global(operand)?)))
}

fn mismatch(function: &Function, found: Type, wanted: Type) -> String {
    format!("`{}` is used as `{}`", function.pool.type_text(found), function.pool.type_text(wanted))
}

fn fault_of_opaque(function: &Function, inst: Inst) -> Option<String> {
    match function.opcode(inst)? {
        code @ (Code::Load | Code::Store) if operands::is_mistyped(function, inst) => {
            let held = function.pool.pointee(function.type_of(function.operand(inst, 0)))?;
            let value = if code == Code::Load { inst.into() } else { function.operands(inst).nth(1)? };
            Some(mismatch(function, held, function.type_of(value)))
        }
        Code::ExtInst if operands::lacks_input_pointer(function, inst) => {
            Some("a value is interpolated that is no input of the shader".into())
        }
        code => {
            let offset = operands::offset(function, inst, code)?;
            (!offset.may_vary).then(|| format!("an image is accessed with an offset {NOT_KNOWN}"))
        }
    }
}

fn fault_of_global(pool: &Pool, global: Global) -> Option<String> {
    let data = pool.global(global);
    let held = illegal_content(pool, data.ty);
    let name = || pool.global_name(global).escape_debug().to_string();
    if is_illegal_address(pool, data.address_type) {
        return Some(format!("the private variable `{}` still holds {}", name(), held?));
    }
    if pool.descriptor_dimensions(data.address_type) > 1 {
        return Some(format!("the variable `{}` is an array of arrays of resources", name()));
    }
    let element = if let TypeKind::Array { element, .. } = *pool.type_kind(data.ty) { element } else { data.ty };
    let is_bundle = storage_class(pool, data.address_type) == Some(StorageClass::UniformConstant)
        && held.is_some()
        && pool.is_aggregate(element);
    is_bundle.then(|| {
        format!(
            "the variable `{}` is a struct of resources, which --descriptor-composite-scalar-replacement would split",
            name()
        )
    })
}

fn describe_holder(function: &Function, holder: Inst) -> String {
    let pool = &function.pool;
    let is_variable = function.op(holder) == Op::Alloca;
    let ty = if is_variable { function.allocated_type(holder) } else { function.ty(holder) };
    let held = illegal_content(pool, ty).unwrap_or_default();
    let name = String::from_utf8_lossy(pool.symbol(function.payload_data(holder).syntax));
    let subject = match name.is_empty() {
        false => format!("the variable `{}` holds {held} that", name.escape_debug()),
        true if is_variable => format!("a local variable holds {held} that"),
        true => held.into(),
    };
    let cause = if matches!(pool.type_kind(ty), TypeKind::Array { .. }) { "an index" } else { "a condition" };
    let sources: Vec<String> = sources(function, holder)
        .into_iter()
        .map(|global| format!("`{}`", pool.global_name(global).escape_debug()))
        .collect();
    let among = if sources.is_empty() { String::new() } else { format!(", from {}", sources.join(" or ")) };
    format!("{subject} is chosen by {cause} {NOT_KNOWN}{among}")
}

/// The first few globals whose resources flow into the holder.
fn sources(function: &Function, holder: Inst) -> Vec<Global> {
    const MOST: usize = 4;
    let (pool, users) = (&function.pool, function.users());
    let (mut pending, mut seen, mut found) = (vec![holder], IdSet::default(), Vec::new());
    while let Some(inst) = pending.pop() {
        if !seen.insert(inst) {
            continue;
        }
        // What is stored through a local address flows into its variable.
        if is_illegal_address(pool, function.ty(inst)) {
            pending.extend(
                users.of(inst).iter().filter(|&&user| matches!(function.op(user), Op::Store | Op::AccessChain)),
            );
        }
        for operand in
            function.operands(inst).filter(|&operand| illegal_content(pool, function.type_of(operand)).is_some())
        {
            pending.extend(operand.as_inst());
            found.extend(pool.as_global(operand));
        }
    }
    found.sort_unstable();
    found.dedup();
    found.truncate(MOST);
    found
}

/// The location of the instruction, or else that of the nearest user that has one. A variable is best shown by a use.
fn location_near(function: &Function, inst: Inst) -> Option<Location> {
    let users = function.users();
    let (mut reached, mut seen, mut next) = (vec![inst], IdSet::default(), 0);
    let mut fallback = None;
    while let Some(&inst) = reached.get(next) {
        next += 1;
        if let Some(location) = function.location(inst) {
            if !matches!(function.op(inst), Op::Alloca | Op::Store) {
                return Some(function.pool.source_location(location));
            }
            fallback = fallback.or(Some(location));
        }
        reached.extend(users.of(inst).iter().filter(|&&user| seen.insert(user)));
    }
    fallback.map(|location| function.pool.source_location(location))
}
