//! `JitcoreStackMapRegistration`.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use jitcore_runtime::roots::Registration;
use jitcore_stackmap::{Format, StackMap};

use super::map::{JitcoreStackMap, as_handle, read_format};
use crate::arguments::array;
use crate::guard::guard_growth;

/// Keeps a map registered for code that the host placed.
pub struct JitcoreStackMapRegistration {
    _opaque: (),
}

/// Makes lookups and walks, in the whole process, use a copy of a section for the `code_size` bytes at `code`.
/// Wasmtime's pcs are measured from `code`. An LLVM section must already be relocated.
///
/// Fails if the section is bad, a safepoint is outside the code, or the code overlaps another registration's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_register(
    format: u32,
    data: *const c_void,
    len: usize,
    code: u64,
    code_size: u64,
    error: *mut *mut c_char,
) -> *mut JitcoreStackMapRegistration {
    // SAFETY: the header's conventions.
    unsafe {
        guard_growth(error, null_mut(), || {
            let format = read_format(format)?;
            let base = if format == Format::Wasmtime { code } else { 0 };
            let map = StackMap::of_copy(format, array(data.cast(), len, "data")?, base)?;
            Ok(Box::into_raw(Box::new(Registration::new(code..code.saturating_add(code_size), map)?)).cast())
        })
    }
}

/// The registered map, which belongs to the registration. NULL if that is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_registered(
    registration: *const JitcoreStackMapRegistration,
) -> *const JitcoreStackMap {
    // SAFETY: the header's conventions.
    unsafe { registration.cast::<Registration>().as_ref() }
        .map_or(null(), |registration| as_handle(registration.map()))
}

/// Removes the map and frees the registration. Other threads may be looking up addresses meanwhile, but none may be
/// walking a stack that has the code on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_unregister(registration: *mut JitcoreStackMapRegistration) {
    if !registration.is_null() {
        // SAFETY: the caller gives up the box.
        drop(unsafe { Box::from_raw(registration.cast::<Registration>()) });
    }
}
