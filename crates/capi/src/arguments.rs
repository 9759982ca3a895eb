//! Reading what C passes. Each function is given the argument's name for its message.

use std::ffi::{CStr, c_char};

use jitcore_base::error::{Error, Result};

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

/// Far beyond any real size, so that an uninitialised struct is noticed.
const LARGEST_SIZE: usize = 4096;

/// The size that a struct which can grow begins with.
///
/// # Safety
/// The pointer is null, or leads to a `size_t`.
#[inline]
pub unsafe fn size_of_given<T>(given: *const T, name: &str) -> Result<usize> {
    // SAFETY: the caller's.
    let &size = unsafe { reference(given.cast::<usize>(), name) }?;
    if !(size_of::<usize>()..=LARGEST_SIZE).contains(&size) || !size.is_multiple_of(4) {
        return Err(Error::argument(format_args!("{name}->size must be the size of the struct")));
    }
    Ok(size)
}

/// Reads a struct that can grow. Fields that the caller lacks are zero.
///
/// # Safety
/// The pointer is null, or leads to as many bytes as the struct's first field says. `T` is valid as zero.
#[inline]
pub unsafe fn read_sized<T>(given: *const T, name: &str) -> Result<T> {
    // SAFETY: the caller's.
    unsafe {
        let size = size_of_given(given, name)?;
        let (known, newer) =
            std::slice::from_raw_parts(given.cast::<u8>(), size).split_at(size.min(size_of::<T>()));
        if newer.iter().any(|&byte| byte != 0) {
            return Err(Error::argument(format_args!(
                "{name} has a field that this version of jitcore does not know"
            )));
        }
        let mut read: T = std::mem::zeroed();
        (&raw mut read).cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len());
        Ok(read)
    }
}
