//! Turning errors and panics into C's failure value and a message.

use std::cell::Cell;
use std::ffi::c_char;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::room::check_shortage;

use super::outputs::Out;
use super::string::to_c_string;

thread_local! {
    static IN_C_CALL: Cell<bool> = const { Cell::new(false) };
}

/// `char **error`.
pub type ErrorOut = Out<*mut c_char>;

/// Runs `body`. On failure, stores the message and gives NULL, 0 or false. On success, stores NULL.
#[inline]
pub fn guard<T: Default>(error: ErrorOut, body: impl FnOnce() -> Result<T>) -> T {
    let was_inside = IN_C_CALL.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    IN_C_CALL.set(was_inside);
    let (value, cause) = match outcome.unwrap_or_else(|payload| Err(from_panic(&*payload))) {
        Ok(value) => (value, None),
        Err(cause) => (T::default(), Some(cause)),
    };
    if error.is_wanted() {
        error.store(cause.map_or(std::ptr::null_mut(), |cause| to_c_string(cause.to_string())));
    }
    value
}

/// As `guard`, for a call that adds to what the host holds. It is refused while the process is out of memory.
#[inline]
pub fn guard_growth<T: Default>(error: ErrorOut, body: impl FnOnce() -> Result<T>) -> T {
    guard(error, || check_shortage().and_then(|()| body()))
}

/// Keeps a panic under `guard` off the host's standard error. Other panics are reported as before.
pub fn silence_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IN_C_CALL.get() {
                previous(info);
            }
        }));
    });
}

#[cold]
fn from_panic(payload: &(dyn std::any::Any + Send)) -> Error {
    let text = payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| payload.downcast_ref::<&str>().copied());
    ErrorKind::Internal(text.unwrap_or("a panic with no message").into()).into()
}

#[test]
fn a_panic_becomes_an_error_with_its_text() {
    let mut message = std::ptr::null_mut::<c_char>();
    // SAFETY: an `ErrorOut` is a pointer to writable room, and the message is a string that `guard` gave away.
    let message = unsafe {
        let error = std::mem::transmute::<*mut *mut c_char, ErrorOut>(&raw mut message);
        assert!(!guard::<bool>(error, || panic!("lost {}", 7)));
        std::ffi::CString::from_raw(message)
    };
    assert_eq!(message.to_str(), Ok("internal error in jitcore: lost 7"));
}
