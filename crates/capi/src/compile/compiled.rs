//! `JitcoreCompiled`.

use std::ffi::c_char;
use std::ptr::null_mut;

use crate::arguments::reference;
use crate::engine::JitcoreEngine;
use crate::guard::guard_growth;
use crate::link::{JitcoreInput, convert};
use crate::outputs::lend;

/// The ELF object that some IR or assembly compiled to.
pub struct JitcoreCompiled(Vec<u8>);

/// Compiles a `JITCORE_INPUT_IR` or `JITCORE_INPUT_ASSEMBLY` input with the engine's settings, and links nothing.
/// The caller disposes of the result, which may outlive the engine. Threads compile in parallel.
///
/// Returns NULL if there is no LLVM, if it rejects or crashes on the input, or if the time limit passes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_compile(
    engine: *mut JitcoreEngine,
    input: *const JitcoreInput,
    error: *mut *mut c_char,
) -> *mut JitcoreCompiled {
    // SAFETY: the header's conventions.
    unsafe {
        guard_growth(error, null_mut(), || {
            let object = reference(engine, "engine")?.0.compile(convert(reference(input, "input")?)?)?;
            Ok(Box::into_raw(Box::new(JitcoreCompiled(object))))
        })
    }
}

/// The object's bytes, valid until `compiled` is disposed of. Their number is stored in `*len`.
///
/// Returns NULL if `compiled` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_compiled_bytes(
    compiled: *const JitcoreCompiled,
    len: *mut usize,
) -> *const u8 {
    // SAFETY: the header's conventions.
    unsafe { lend(compiled.as_ref().map(|compiled| &compiled.0[..]), len) }
}

/// Frees an object. Libraries that were linked from it do not need it. It cannot fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_compiled_dispose(compiled: *mut JitcoreCompiled) {
    if !compiled.is_null() {
        // SAFETY: the header's conventions.
        drop(unsafe { Box::from_raw(compiled) });
    }
}
