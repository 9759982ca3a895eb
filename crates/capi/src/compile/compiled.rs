//! `JitcoreCompiled`.

use jitcore_compile::{Compiled, Producer};

use crate::arguments::{Handle, In};
use crate::engine::JitcoreEngine;
use crate::guard::{ErrorOut, guard_growth};
use crate::link::{JitcoreInput, convert};
use crate::outputs::{Out, lend};

/// The ELF object that some IR or assembly compiled to.
pub struct JitcoreCompiled(Compiled);

/// jitcore's own compiler.
pub const JITCORE_COMPILER_BUILT_IN: u32 = 1;
/// LLVM.
pub const JITCORE_COMPILER_LLVM: u32 = 2;

/// Compiles a `JITCORE_INPUT_IR` or `JITCORE_INPUT_ASSEMBLY` input with the engine's settings, and links nothing.
/// The caller disposes of the result, which may outlive the engine. Threads compile in parallel.
///
/// Returns NULL if the input is invalid, if it needs an LLVM that is missing or that crashes on it, or if
/// the time limit passes.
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
    lend(compiled.optional().map(|compiled| &compiled.0.object[..]), len)
}

/// The `JITCORE_COMPILER_` that made the object. Returns 0 if `compiled` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_compiled_compiler(compiled: In<JitcoreCompiled>) -> u32 {
    compiled.optional().map_or(0, |compiled| match compiled.0.producer {
        Producer::BuiltIn => JITCORE_COMPILER_BUILT_IN,
        Producer::Llvm => JITCORE_COMPILER_LLVM,
    })
}

/// Frees an object. Libraries that were linked from it do not need it. It cannot fail.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_compiled_dispose(compiled: Option<Box<JitcoreCompiled>>) {
    drop(compiled);
}
