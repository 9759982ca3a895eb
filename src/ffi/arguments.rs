//! Reading what C passes. Each function is given the argument's name for its message.

use std::ffi::{CStr, c_char};

use crate::error::{Error, Result};

#[cold]
pub fn null(name: &str) -> Error {
    Error::argument(format_args!("{name} is NULL"))
}

/// # Safety
/// The pointer is null or valid for `'a`.
#[inline]
pub unsafe fn reference<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller's.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

/// # Safety
/// The pointer is null or a C string that lasts for `'a`.
#[inline]
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a [u8]> {
    // SAFETY: the caller's.
    unsafe { optional_text(pointer) }.ok_or_else(|| null(name))
}

/// # Safety
/// As for [`text`].
#[inline]
pub unsafe fn optional_text<'a>(pointer: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// An empty array may be null.
///
/// # Safety
/// The pointer is null or has `count` elements that last for `'a`.
#[inline]
pub unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null(name)),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(Error::argument(format_args!("{name} is impossibly long")))
        }
        // SAFETY: the caller's.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}
