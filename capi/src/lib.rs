//! The C API of kernmill. `include/kernmill.h` is generated from these files.

mod module;
mod reports;
mod specializer;
mod threads;

use kernmill::{Error, ErrorKind, Module, Optimizer, SpecValue, Threading};
use reports::Reports;
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

/// A list of passes. One thread at a time may use it, and separate optimizers share nothing.
pub struct KernmillOptimizer {
    optimizer: Optimizer,
    threading: Threading,
    reports: Reports,
    /// What `kernmill_pipeline` last returned.
    pipeline: CString,
    callback: KernmillMessageCallback,
    user_data: *mut c_void,
}

/// How a call ended. Unless it is OK, the message callback has been told why.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernmillStatus {
    Ok = 0,
    /// The module cannot be read or optimized, or the result is past a limit of its format.
    BadInput = 1,
    /// A flag, a value or a pointer is wrong.
    WrongCall = 2,
    /// A fault in kernmill. The optimizer can still be used.
    InternalError = 3,
}

/// Memory that kernmill owns until `kernmill_buffer_free`. It is aligned for 32-bit words.
#[repr(C)]
pub struct KernmillBuffer {
    pub data: *mut c_void,
    /// In bytes.
    pub size: usize,
}

/// Receives a message in UTF-8, which is valid only during the call, on the thread that called kernmill.
/// It must return normally, and may not use the optimizer.
pub type KernmillMessageCallback = Option<unsafe extern "C" fn(user_data: *mut c_void, message: *const c_char)>;

const EMPTY: KernmillBuffer = KernmillBuffer { data: ptr::null_mut(), size: 0 };

struct Failure(KernmillStatus, String);

impl Failure {
    fn wrong_call(message: &str) -> Self {
        Self(KernmillStatus::WrongCall, message.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Usage => KernmillStatus::WrongCall,
            ErrorKind::Pass if error.message().starts_with("internal error") => KernmillStatus::InternalError,
            _ => KernmillStatus::BadInput,
        };
        Self(status, error.to_string())
    }
}

/// Runs a job so that no panic leaves it, and reports how it failed.
fn guarded(
    optimizer: Option<&mut KernmillOptimizer>,
    job: impl FnOnce(&mut KernmillOptimizer) -> Result<(), Failure>,
) -> KernmillStatus {
    let Some(optimizer) = optimizer else { return KernmillStatus::WrongCall };
    let outcome = catch_unwind(AssertUnwindSafe(|| job(optimizer))).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure(KernmillStatus::InternalError, format!("internal error: {}", cause.unwrap_or("a panic"))))
    });
    let Err(Failure(status, message)) = outcome else { return KernmillStatus::Ok };
    if let Some(callback) = optimizer.callback {
        let message = c_string(&message);
        // SAFETY: whoever set the callback vouched for it and for its data, and the message outlives the call.
        unsafe { callback(optimizer.user_data, message.as_ptr()) };
    }
    status
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// An array that C passes. It may be null if it is empty.
///
/// # Safety
/// `items` must be null or point to `count` items that stay unchanged for `'a`.
unsafe fn borrow_array<'a, T>(items: *const T, count: usize) -> Result<&'a [T], Failure> {
    if count == 0 {
        return Ok(&[]);
    }
    if items.is_null() {
        return Err(Failure::wrong_call("an array that is not empty is null"));
    }
    // SAFETY: it is not null, and the caller promises that many items.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// The library's version, as in "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes an optimizer with no passes. Free it with `kernmill_destroy`.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_create() -> Box<KernmillOptimizer> {
    Box::new(KernmillOptimizer {
        optimizer: Optimizer::empty(),
        threading: Threading::Pool,
        reports: Reports::default(),
        pipeline: CString::default(),
        callback: None,
        user_data: ptr::null_mut(),
    })
}

/// Frees an optimizer. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_destroy(optimizer: Option<Box<KernmillOptimizer>>) {
    drop(optimizer);
}

/// Sets who is told why a call failed, or with null that nobody is.
///
/// # Safety
/// The callback must be safe to call with `user_data` for as long as it is set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_set_message_callback(
    optimizer: Option<&mut KernmillOptimizer>,
    callback: KernmillMessageCallback,
    user_data: *mut c_void,
) {
    if let Some(optimizer) = optimizer {
        (optimizer.callback, optimizer.user_data) = (callback, user_data);
    }
}

/// Adds what one flag asks for, such as "-O", "--passes=mem2reg,adce", "--spec=3=true" or "--strip-debug".
///
/// A call on a module of 128 KiB or more starts threads, which end with the call.
/// The flag "--threads=1" keeps all work on the calling thread instead.
///
/// # Safety
/// `flag` must be null or a string that ends in NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_add_flag(
    optimizer: Option<&mut KernmillOptimizer>,
    flag: *const c_char,
) -> KernmillStatus {
    guarded(optimizer, |this| {
        if flag.is_null() {
            return Err(Failure::wrong_call("the flag is null"));
        }
        // SAFETY: it is not null, and the caller promises that it ends in NUL.
        match &*unsafe { CStr::from_ptr(flag) }.to_string_lossy() {
            "--threads=1" => this.threading = Threading::Caller,
            flag => _ = this.optimizer.add_flag(flag)?,
        }
        Ok(())
    })
}

/// Gives the specialization constant with that id a new default, before any pass runs. It stays specializable.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_set_spec_default(
    optimizer: Option<&mut KernmillOptimizer>,
    id: u32,
    bits: u64,
) -> KernmillStatus {
    guarded(optimizer, |this| {
        this.optimizer.set_spec_default(id, SpecValue::from_bits(bits));
        Ok(())
    })
}

/// The passes with all their options, as text that "--passes=" takes.
/// It is valid until this function is called again or the optimizer is freed.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_pipeline(optimizer: Option<&mut KernmillOptimizer>) -> *const c_char {
    let Some(this) = optimizer else { return c"".as_ptr() };
    this.pipeline = c_string(&this.optimizer.pipeline());
    this.pipeline.as_ptr()
}

/// Optimizes a SPIR-V module or textual LLVM IR of `size` bytes. The input is only read, and stays the caller's.
/// On success `output` holds the result in the input's format; on failure it is empty.
///
/// # Safety
/// `input` must be null or point to `size` readable bytes, and `output` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_run(
    optimizer: Option<&mut KernmillOptimizer>,
    input: *const c_void,
    size: usize,
    output: *mut KernmillBuffer,
) -> KernmillStatus {
    let mut result = EMPTY;
    let status = guarded(optimizer, |this| {
        this.reports = Reports::default();
        if input.is_null() || output.is_null() {
            return Err(Failure::wrong_call("the input or the output is null"));
        }
        // SAFETY: it is not null, and the caller promises that many bytes.
        let bytes = unsafe { borrow_array(input.cast::<u8>(), size) }?;
        let (reports, optimized) = threads::run(this.threading, size, |threading| {
            let mut module = Module::parse_with(bytes, threading)?;
            let reports = this.optimizer.run(&mut module)?;
            Ok((reports, module.to_bytes()?))
        })?;
        this.reports = Reports::new(reports);
        result = into_buffer(optimized);
        Ok(())
    });
    if !output.is_null() {
        // SAFETY: it is not null, and the caller promises that it is writable. What it held is not read.
        unsafe { output.write(result) };
    }
    status
}

fn into_buffer(mut bytes: Vec<u8>) -> KernmillBuffer {
    let size = bytes.len();
    bytes.resize(size.next_multiple_of(4), 0);
    let words: Box<[u32]> = bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect();
    KernmillBuffer { data: Box::into_raw(words).cast(), size }
}

/// Frees a result and leaves the buffer empty. Null and an empty buffer are allowed.
///
/// # Safety
/// The buffer must be empty or be as kernmill left it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_buffer_free(buffer: Option<&mut KernmillBuffer>) {
    let KernmillBuffer { data, size } = buffer.map_or(EMPTY, |buffer| std::mem::replace(buffer, EMPTY));
    if !data.is_null() {
        // SAFETY: `into_buffer` made it from a box of exactly this many words, and it was just taken from its holder.
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(data.cast::<u32>(), size.div_ceil(4))) });
    }
}
