//! `dlsym` for linked code.
//!
//! In an ordinary program the shared libraries among the inputs are in the global scope. jitcore loads them
//! privately, so that they change nothing for the host, and must then search them itself. The library is in no
//! scope of the loader's, so what comes next after it is all of that.

use std::ffi::{CStr, c_char, c_void};

use super::Library;
use crate::link::External;
use crate::process::symbols;
use crate::symbols::Name;

pub fn dlsym_with_inputs() -> External {
    External::WithLibrary { function: dlsym as *const () as u64, argument: 2 }
}

unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char, caller: u64) -> *mut c_void {
    let handle = if handle == libc::RTLD_NEXT { libc::RTLD_DEFAULT } else { handle };
    let in_inputs = || {
        // SAFETY: linked code passes what it would pass to the real function.
        let name = Name::new(unsafe { CStr::from_ptr(name) }.to_bytes());
        let library = Library::at(caller)?;
        let inputs = &library.contents().attachments.as_ref()?.shared_libraries;
        symbols::find(name).or_else(|| inputs.iter().find_map(|shared| shared.find(name)))
    };
    match (handle == libc::RTLD_DEFAULT).then(in_inputs).flatten() {
        Some(export) => export.address as *mut c_void,
        // SAFETY: as above. A failure sets `dlerror`.
        None => unsafe { libc::dlsym(handle, name) },
    }
}
