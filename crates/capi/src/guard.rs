//! Turning errors and panics into C's failure value and a message.

use std::ffi::c_char;

use jitcore_base::error::Result;
use jitcore_base::panics::contain;
pub use jitcore_base::panics::silence_panics;
use jitcore_base::room::check_shortage;

use super::error::to_message;
use super::outputs::Out;

/// `char **error`.
pub type ErrorOut = Out<*mut c_char>;

/// Runs `body`. On failure, stores the message and gives NULL, 0 or false. On success, stores NULL.
#[inline]
pub fn guard<T: Default>(error: ErrorOut, body: impl FnOnce() -> Result<T>) -> T {
    let (value, cause) = match contain(body) {
        Ok(value) => (value, None),
        Err(cause) => (T::default(), Some(cause)),
    };
    if error.is_wanted() {
        error.store(cause.map_or(std::ptr::null_mut(), |cause| to_message(&cause)));
    }
    value
}

/// As `guard`, for a call that adds to what the host holds. It is refused while the process is out of memory.
#[inline]
pub fn guard_growth<T: Default>(error: ErrorOut, body: impl FnOnce() -> Result<T>) -> T {
    guard(error, || check_shortage().and_then(|()| body()))
}

#[test]
fn a_panic_becomes_an_error_with_its_text_and_kind() {
    let mut message = std::ptr::null_mut::<c_char>();
    // SAFETY: an `ErrorOut` is a pointer to writable room, and the message is a string that `guard` gave away.
    unsafe {
        let error = std::mem::transmute::<*mut *mut c_char, ErrorOut>(&raw mut message);
        assert!(!guard::<bool>(error, || panic!("lost {}", 7)));
        assert_eq!(std::ffi::CStr::from_ptr(message), c"internal error in jitcore: lost 7");
        assert_eq!(super::error::jitcore_error_kind(message), super::error::JITCORE_ERROR_INTERNAL);
        super::string::jitcore_string_dispose(message);
    }
}
