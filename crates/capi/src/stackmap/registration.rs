//! `JitcoreStackMapRegistration`.

use std::ptr::null;

use jitcore_runtime::roots::Registration;
use jitcore_stackmap::{Format, StackMap};

use super::map::{JitcoreStackMap, as_handle, read_format};
use crate::arguments::{Bytes, Count, In};
use crate::guard::{ErrorOut, guard_growth};

/// Keeps a map registered for code that the host placed.
pub struct JitcoreStackMapRegistration(Registration);

/// Makes lookups and walks, in the whole process, use a copy of a section for the `code_size` bytes at `code`.
/// Wasmtime's pcs are measured from `code`. An LLVM section must already be relocated.
///
/// Fails if the section is bad, a safepoint is outside the code, or the code overlaps another registration's.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_register(
    format: u32,
    data: Bytes,
    len: Count,
    code: u64,
    code_size: u64,
    error: ErrorOut,
) -> Option<Box<JitcoreStackMapRegistration>> {
    guard_growth(error, || {
        let format = read_format(format)?;
        let base = if format == Format::Wasmtime { code } else { 0 };
        let map = StackMap::of_copy(format, data.get(len, "data")?, base)?;
        let registration = Registration::new(code..code.saturating_add(code_size), map)?;
        Ok(Some(Box::new(JitcoreStackMapRegistration(registration))))
    })
}

/// The registered map, which belongs to the registration. NULL if that is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_registered(
    registration: In<JitcoreStackMapRegistration>,
) -> *const JitcoreStackMap {
    registration.optional().map_or(null(), |registration| as_handle(registration.0.map()))
}

/// Removes the map and frees the registration. Other threads may be looking up addresses meanwhile, but none may be
/// walking a stack that has the code on it.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_unregister(registration: Option<Box<JitcoreStackMapRegistration>>) {
    drop(registration);
}
