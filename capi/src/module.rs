//! Modules that stay parsed between calls. A call that can fail also takes an optimizer, whose callback is told why.

use crate::reports::Reports;
use crate::{EMPTY, Failure, KernmillBuffer, KernmillOptimizer, KernmillStatus};
use crate::{borrow_array, guarded, into_buffer, threads};
use kernmill::{LiveInputs, Module, SpecValue, Threading};
use std::ffi::c_void;
use std::ptr;

/// A parsed module. Any number of threads may read or clone one that none is changing.
#[derive(Clone)]
pub struct KernmillModule {
    /// `None` once an edit has failed half way.
    module: Option<Module>,
    /// The bytes that it was read from, by which the number of threads is chosen.
    pub(crate) size: usize,
}

/// A value of the specialization constant with that id.
#[repr(C)]
pub struct KernmillSpecValue {
    pub id: u32,
    /// As a Vulkan specialization entry holds them.
    pub bits: u64,
}

fn unusable() -> Failure {
    Failure::wrong_call("the module is null, or an earlier call failed to change it")
}

/// A module is always left with `Threading::Caller`, so that nothing reaches rayon's global pool.
fn edit<R: Send>(
    allowed: Threading,
    holder: Option<&mut KernmillModule>,
    mut job: impl FnMut(&mut Module) -> Result<R, kernmill::Error> + Send,
) -> Result<R, Failure> {
    let holder = holder.ok_or_else(unusable)?;
    let mut module = holder.module.take().ok_or_else(unusable)?;
    let result = threads::run(allowed, holder.size, |threading| {
        module.set_threading(threading);
        job(&mut module)
    })?;
    module.set_threading(Threading::Caller);
    holder.module = Some(module);
    Ok(result)
}

pub(crate) fn usable(holder: Option<&KernmillModule>) -> Result<&Module, Failure> {
    holder.and_then(|holder| holder.module.as_ref()).ok_or_else(unusable)
}

/// Reads a SPIR-V module or textual LLVM IR of `size` bytes, and keeps a copy of them.
/// On failure `*module` is null; otherwise free it with `kernmill_module_destroy`.
///
/// # Safety
/// `input` must be null or point to `size` readable bytes, and `module` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_module_parse(
    optimizer: Option<&mut KernmillOptimizer>,
    input: *const c_void,
    size: usize,
    module: *mut *mut KernmillModule,
) -> KernmillStatus {
    let mut result = ptr::null_mut();
    let status = guarded(optimizer, |this| {
        if input.is_null() || module.is_null() {
            return Err(Failure::wrong_call("the input or the module is null"));
        }
        // SAFETY: the caller promises that many bytes.
        let bytes = unsafe { borrow_array(input.cast::<u8>(), size) }?;
        let mut parsed = threads::run(this.threading, size, |threading| Module::parse_with(bytes, threading))?;
        parsed.set_threading(Threading::Caller);
        result = Box::into_raw(Box::new(KernmillModule { module: Some(parsed), size }));
        Ok(())
    });
    if !module.is_null() {
        // SAFETY: it is not null, and the caller promises that it is writable.
        unsafe { module.write(result) };
    }
    status
}

/// A copy that shares all but the function bodies. The two may be changed and freed in any order. Null gives null.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_module_clone(module: Option<&KernmillModule>) -> Option<Box<KernmillModule>> {
    module.cloned().map(Box::new)
}

/// Frees a module. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_module_destroy(module: Option<Box<KernmillModule>>) {
    drop(module);
}

/// Returns how many specialization constants can still be set, and writes the first `capacity` of them with their
/// defaults, by rising id.
///
/// # Safety
/// `constants` must be null or have room for `capacity` items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_module_spec_constants(
    module: Option<&KernmillModule>,
    constants: *mut KernmillSpecValue,
    capacity: usize,
) -> usize {
    let Ok(module) = usable(module) else { return 0 };
    let all = module.spec_constants();
    if !constants.is_null() {
        for (index, constant) in all.iter().take(capacity).enumerate() {
            let value = KernmillSpecValue { id: constant.id(), bits: constant.default_bits() };
            // SAFETY: it is not null, and the index is below the capacity that the caller promises.
            unsafe { constants.add(index).write(value) };
        }
    }
    all.len()
}

/// Freezes the constants with these ids, and leaves the others specializable. Optimize afterwards to remove what became
/// dead. After a wrong id or value the module still means what it did.
///
/// # Safety
/// `values` must be null or point to `count` items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_module_specialize(
    optimizer: Option<&mut KernmillOptimizer>,
    module: Option<&mut KernmillModule>,
    values: *const KernmillSpecValue,
    count: usize,
) -> KernmillStatus {
    guarded(optimizer, |this| {
        // SAFETY: the caller promises that many items.
        let values = unsafe { borrow_array(values, count) }?;
        let pairs = || values.iter().map(|value| (value.id, SpecValue::from_bits(value.bits)));
        // The inner error leaves the module usable.
        Ok(edit(this.threading, module, |module| Ok(module.specialize(pairs())))??)
    })
}

/// Runs the optimizer's passes on the module. After a failure the module can only be freed.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_module_optimize(
    optimizer: Option<&mut KernmillOptimizer>,
    module: Option<&mut KernmillModule>,
) -> KernmillStatus {
    guarded(optimizer, |this| {
        this.reports = Reports::default();
        this.reports = Reports::new(edit(this.threading, module, |module| this.optimizer.run(module))?);
        Ok(())
    })
}

/// Writes the module in the format that it was read from. On failure `output` is empty.
///
/// # Safety
/// `output` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_module_write(
    optimizer: Option<&mut KernmillOptimizer>,
    module: Option<&KernmillModule>,
    output: *mut KernmillBuffer,
) -> KernmillStatus {
    let mut result = EMPTY;
    let status = guarded(optimizer, |_| {
        if output.is_null() {
            return Err(Failure::wrong_call("the output is null"));
        }
        result = into_buffer(usable(module)?.to_bytes()?);
        Ok(())
    });
    if !output.is_null() {
        // SAFETY: it is not null, and the caller promises that it is writable. What it held is not read.
        unsafe { output.write(result) };
    }
    status
}

/// Finds the input locations and the built-ins that a shader reads. Each buffer gets them as 32-bit words in rising
/// order, and is empty on failure.
///
/// # Safety
/// `locations` and `built_ins` must each be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_module_live_inputs(
    optimizer: Option<&mut KernmillOptimizer>,
    module: Option<&KernmillModule>,
    locations: *mut KernmillBuffer,
    built_ins: *mut KernmillBuffer,
) -> KernmillStatus {
    let mut results = [EMPTY, EMPTY];
    let status = guarded(optimizer, |_| {
        if locations.is_null() || built_ins.is_null() {
            return Err(Failure::wrong_call("an output is null"));
        }
        let live = usable(module)?.live_inputs()?;
        let bytes = [live.locations, live.built_ins].map(|set| set.into_iter().flat_map(u32::to_ne_bytes).collect());
        results = bytes.map(into_buffer);
        Ok(())
    });
    for (output, result) in [locations, built_ins].into_iter().zip(results) {
        if !output.is_null() {
            // SAFETY: it is not null, and the caller promises that it is writable. What it held is not read.
            unsafe { output.write(result) };
        }
    }
    status
}

/// Removes a shader's stores to the outputs that the next stage does not read, given the live inputs of that stage.
/// After a failure the module can only be freed.
///
/// # Safety
/// Each array must be null or have as many items as its count says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_module_remove_dead_output_stores(
    optimizer: Option<&mut KernmillOptimizer>,
    module: Option<&mut KernmillModule>,
    locations: *const u32,
    location_count: usize,
    built_ins: *const u32,
    built_in_count: usize,
) -> KernmillStatus {
    guarded(optimizer, |this| {
        let live = LiveInputs {
            // SAFETY: the caller promises that many items.
            locations: unsafe { borrow_array(locations, location_count) }?.iter().copied().collect(),
            // SAFETY: likewise.
            built_ins: unsafe { borrow_array(built_ins, built_in_count) }?.iter().copied().collect(),
        };
        edit(this.threading, module, |module| module.remove_dead_output_stores(&live))
    })
}
