//! Every system call and every call into the dynamic loader.
#![allow(unsafe_code)]

pub mod barrier;
pub mod child;
pub mod file;
pub mod fork;
#[cfg(target_arch = "aarch64")]
pub mod instruction_cache;
pub mod loader;
pub mod pages;
pub mod relaunch;
pub mod shared_pages;
pub mod stub_object;

use std::io;

/// Turns a C call's -1 into the error in `errno`.
fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Identifies the calling thread among those alive.
#[inline]
pub fn thread_id() -> usize {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as usize }
}
