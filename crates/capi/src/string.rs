//! Strings that the caller owns.

use std::ffi::{CString, c_char};

pub fn to_c_string(text: String) -> *mut c_char {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default().into_raw()
}

/// Frees a string that jitcore returned, such as an error message. It cannot fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_string_dispose(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: every string that jitcore gives away comes from `to_c_string`, and is freed once.
        drop(unsafe { CString::from_raw(text) });
    }
}
