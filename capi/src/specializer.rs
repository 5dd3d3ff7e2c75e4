//! Making variants of one shader on any number of threads.

use crate::module::{KernmillModule, KernmillSpecValue, usable};
use crate::{EMPTY, Failure, KernmillBuffer, KernmillOptimizer, KernmillStatus};
use crate::{borrow_array, guarded, into_buffer, threads};
use kernmill::{SpecValue, Specializer};
use std::ptr;

/// An optimized shader, with all that its variants have in common. Any number of threads may use it at once.
pub struct KernmillSpecializer(Specializer);

/// Runs the optimizer's passes on a copy of the module, and prepares its variants. The module may be freed afterwards.
/// On failure `*specializer` is null; otherwise free it with `kernmill_specializer_destroy`.
///
/// # Safety
/// `specializer` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_specializer_create(
    optimizer: Option<&mut KernmillOptimizer>,
    module: Option<&KernmillModule>,
    specializer: *mut *mut KernmillSpecializer,
) -> KernmillStatus {
    let mut result = ptr::null_mut();
    let status = guarded(optimizer, |this| {
        if specializer.is_null() {
            return Err(Failure::wrong_call("the specializer is null"));
        }
        let (original, size) = (usable(module)?, module.map_or(0, |module| module.size));
        let made = threads::run(this.threading, size, |threading| {
            let mut module = original.clone();
            module.set_threading(threading);
            Specializer::new(module, &mut this.optimizer)
        })?;
        result = Box::into_raw(Box::new(KernmillSpecializer(made)));
        Ok(())
    });
    if !specializer.is_null() {
        // SAFETY: it is not null, and the caller promises that it is writable.
        unsafe { specializer.write(result) };
    }
    status
}

/// Frees a specializer that no thread uses any more. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_specializer_destroy(specializer: Option<Box<KernmillSpecializer>>) {
    drop(specializer);
}

/// Writes the variant in which these constants have these values, and the others their defaults. It starts no thread.
/// The optimizer only reports a failure, so each thread may pass an empty one. On failure `output` is empty.
///
/// # Safety
/// `values` must be null or point to `count` items, and `output` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_specializer_run(
    optimizer: Option<&mut KernmillOptimizer>,
    specializer: Option<&KernmillSpecializer>,
    values: *const KernmillSpecValue,
    count: usize,
    output: *mut KernmillBuffer,
) -> KernmillStatus {
    let mut result = EMPTY;
    let status = guarded(optimizer, |_| {
        let Some(KernmillSpecializer(specializer)) = specializer.filter(|_| !output.is_null()) else {
            return Err(Failure::wrong_call("the specializer or the output is null"));
        };
        // SAFETY: the caller promises that many items.
        let values = unsafe { borrow_array(values, count) }?;
        let variant = specializer.variant(values.iter().map(|value| (value.id, SpecValue::from_bits(value.bits))))?;
        result = into_buffer(variant.to_bytes()?);
        Ok(())
    });
    if !output.is_null() {
        // SAFETY: it is not null, and the caller promises that it is writable. What it held is not read.
        unsafe { output.write(result) };
    }
    status
}
