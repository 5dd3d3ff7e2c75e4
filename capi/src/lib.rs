//! The C API of kernmill. `include/kernmill.h` is generated from this file.

use kernmill::{Error, ErrorKind, Module, Optimizer, Threading};
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

/// A list of passes. One thread at a time may use it, and separate optimizers share nothing.
pub struct KernmillOptimizer {
    optimizer: Optimizer,
    threading: Threading,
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
        Self(
            if error.kind() == ErrorKind::Usage { KernmillStatus::WrongCall } else { KernmillStatus::BadInput },
            error.to_string(),
        )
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
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        // SAFETY: whoever set the callback vouched for it and for its data, and the message outlives the call.
        unsafe { callback(optimizer.user_data, message.as_ptr()) };
    }
    status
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
/// A large module uses a thread pool that starts on first need and lasts as long as the process.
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
        if input.is_null() || output.is_null() {
            return Err(Failure::wrong_call("the input or the output is null"));
        }
        // SAFETY: it is not null, and the caller promises that many bytes.
        let bytes = unsafe { std::slice::from_raw_parts(input.cast::<u8>(), size) };
        let mut module = Module::parse_with(bytes, this.threading)?;
        this.optimizer.run(&mut module)?;
        result = into_buffer(module.to_bytes()?);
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
/// The buffer must be empty or be as `kernmill_run` left it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernmill_buffer_free(buffer: Option<&mut KernmillBuffer>) {
    let KernmillBuffer { data, size } = buffer.map_or(EMPTY, |buffer| std::mem::replace(buffer, EMPTY));
    if !data.is_null() {
        // SAFETY: `into_buffer` made it from a box of exactly this many words, and it was just taken from its holder.
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(data.cast::<u32>(), size.div_ceil(4))) });
    }
}
