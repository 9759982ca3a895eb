//! `JitcoreCompiled`.

use crate::arguments::{Handle, In};
use crate::engine::JitcoreEngine;
use crate::guard::{ErrorOut, guard_growth};
use crate::link::{JitcoreInput, convert};
use crate::outputs::{Out, lend};

/// The ELF object that some IR or assembly compiled to.
pub struct JitcoreCompiled(Vec<u8>);

/// Compiles a `JITCORE_INPUT_IR` or `JITCORE_INPUT_ASSEMBLY` input with the engine's settings, and links nothing.
/// The caller disposes of the result, which may outlive the engine. Threads compile in parallel.
///
/// Returns NULL if there is no LLVM, if it rejects or crashes on the input, or if the time limit passes.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_compile(
    engine: Handle<JitcoreEngine>,
    input: In<JitcoreInput>,
    error: ErrorOut,
) -> Option<Box<JitcoreCompiled>> {
    guard_growth(error, || {
        let object = engine.get("engine")?.0.compile(convert(input.get("input")?)?)?;
        Ok(Some(Box::new(JitcoreCompiled(object))))
    })
}

/// The object's bytes, valid until `compiled` is disposed of. Their number is stored in `*len`.
///
/// Returns NULL if `compiled` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_compiled_bytes(compiled: In<JitcoreCompiled>, len: Out<usize>) -> *const u8 {
    lend(compiled.optional().map(|compiled| &compiled.0[..]), len)
}

/// Frees an object. Libraries that were linked from it do not need it. It cannot fail.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_compiled_dispose(compiled: Option<Box<JitcoreCompiled>>) {
    drop(compiled);
}
