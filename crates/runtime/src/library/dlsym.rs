//! `dlsym` and `dlvsym` for linked code.
//!
//! In an ordinary program the shared libraries among the inputs are in the global scope. jitcore loads them
//! privately, so that they change nothing for the host, and must then search them itself. The library is in no
//! scope of the loader's, so what comes next after it is all of that.

use std::ffi::{CStr, c_char, c_void};

use jitcore_link::link::External;
use jitcore_link::symbols::Name;

use super::Library;
use crate::process::symbols;

#[inline]
pub fn lookup_with_inputs(name: &[u8]) -> Option<External> {
    let (function, argument) = match name {
        b"dlsym" => (dlsym as *const (), 2),
        b"dlvsym" => (dlvsym as *const (), 3),
        _ => return None,
    };
    Some(External::WithLibrary { function: function as u64, argument })
}

unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char, caller: u64) -> *mut c_void {
    // SAFETY: linked code passes what it would pass to the real function.
    unsafe { look_up(handle, CStr::from_ptr(name).to_bytes(), caller, |handle| libc::dlsym(handle, name)) }
}

unsafe extern "C" fn dlvsym(
    handle: *mut c_void,
    name: *const c_char,
    version: *const c_char,
    caller: u64,
) -> *mut c_void {
    // SAFETY: as above.
    unsafe {
        let versioned = [name, version].map(|text| CStr::from_ptr(text).to_bytes()).join(&b'@');
        look_up(handle, &versioned, caller, |handle| libc::dlvsym(handle, name, version))
    }
}

/// `ask_loader` comes last, so that a failure sets `dlerror`.
fn look_up(
    handle: *mut c_void,
    name: &[u8],
    caller: u64,
    ask_loader: impl FnOnce(*mut c_void) -> *mut c_void,
) -> *mut c_void {
    let is_program =
        || symbols::global_scope().is_some_and(|program| std::ptr::eq(program.link_map(), handle.cast()));
    if handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT && !is_program() {
        return ask_loader(handle);
    }
    let in_inputs = || {
        let (name, library) = (Name::new(name), Library::at(caller)?);
        let inputs = &library.contents().attachments.as_ref()?.shared_libraries;
        let direct = symbols::find(name).or_else(|| inputs.iter().find_map(|shared| shared.find(name)));
        direct
            .map(|export| export.address)
            .or_else(|| inputs.iter().find_map(|shared| shared.find_in_dependencies(name)))
    };
    let scope = if handle == libc::RTLD_NEXT { libc::RTLD_DEFAULT } else { handle };
    in_inputs().map_or_else(|| ask_loader(scope), |address| address as *mut c_void)
}
