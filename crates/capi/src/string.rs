//! Strings that the caller owns.
//!
//! ```text
//! text | NUL | tag: the kind of an error, or 0
//! ```

use std::ffi::{CStr, c_char};

pub fn to_c_string(text: String) -> *mut c_char {
    to_tagged_c_string(&text, 0)
}

pub fn to_tagged_c_string(text: &str, tag: u8) -> *mut c_char {
    let mut bytes = text.replace('\0', "\\0").into_bytes();
    bytes.extend([0, tag]);
    Box::into_raw(bytes.into_boxed_slice()).cast()
}

/// # Safety
/// `text` comes from this module, and has been neither freed nor shortened.
unsafe fn allocation_of(text: *const c_char) -> *mut [u8] {
    // SAFETY: the text ends in a NUL.
    std::ptr::slice_from_raw_parts_mut(
        text.cast_mut().cast(),
        unsafe { CStr::from_ptr(text) }.count_bytes() + 2,
    )
}

/// # Safety
/// `text` comes from this module, and has been neither freed nor shortened.
pub unsafe fn tag_of(text: *const c_char) -> u8 {
    // SAFETY: the allocation is live, and its last byte is the tag.
    unsafe { &*allocation_of(text) }.last().copied().unwrap_or(0)
}

/// Frees a string that jitcore returned, such as an error message. It cannot fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_string_dispose(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: every string that jitcore gives away comes from this module, and is freed once.
        drop(unsafe { Box::from_raw(allocation_of(text)) });
    }
}
