//! Plain functions of the C library.

use std::ffi::{c_long, c_void};

/// The address of a function that a statically linked program does not export, but has for jitcore's sake.
pub fn own_copy(name: &str) -> Option<u64> {
    let function = match name {
        "memcpy" => libc::memcpy as *const (),
        "memmove" => libc::memmove as *const (),
        "memset" => libc::memset as *const (),
        "memcmp" | "bcmp" => libc::memcmp as *const (),
        "strlen" => libc::strlen as *const (),
        "abort" => libc::abort as *const (),
        _ => return None,
    };
    Some(function as u64)
}

/// Undoes Rust's start-up, so that a program ends on a closed pipe as it would on its own.
pub fn restore_broken_pipe_signal() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// Prints a line after what C code has printed so far.
pub fn print_number(number: c_long) {
    // SAFETY: the format takes one `long`.
    unsafe { libc::printf(c"%ld\n".as_ptr(), number) };
}

/// `calloc`, for what C code will free.
pub fn allocate_zeroed(count: usize, size: usize) -> *mut std::ffi::c_void {
    // SAFETY: `calloc` checks its own multiplication.
    unsafe { libc::calloc(count, size) }
}

/// `strdup`, for what C code will free.
pub fn duplicate(text: &std::ffi::CStr) -> *mut std::ffi::c_char {
    // SAFETY: it is a C string.
    unsafe { libc::strdup(text.as_ptr()) }
}

/// # Safety
/// `block` is null, or came from `malloc` and is no longer used.
pub unsafe fn free(block: *mut c_void) {
    // SAFETY: `free` accepts null and live blocks.
    unsafe { libc::free(block) };
}
