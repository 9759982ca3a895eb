//! All that jitcore needs of Linux and glibc beyond Rust's standard library. A port replaces this crate.
//!
//! | need | modules |
//! |---|---|
//! | memory | [`pages`], [`huge_pages`], [`allocator`] |
//! | writing code | [`shared_pages`], [`instruction_cache`] |
//! | shared libraries | [`loader`], [`dynamic_section`], [`library_search`], and [`forward`] for linked code's `dlopen` |
//! | being seen by unwinders and collectors | [`declared_space`], [`stub_object`], [`libunwind`] |
//! | starting and ending linked code | [`call`], [`arguments`], [`exit_list`], [`c_library`] |
//! | threads and forks | [`tls`], [`fork`], and this file's re-exports |
//! | files | [`mod@file`], [`profile`], [`reads`] |
//! | the helper process | [`child`], [`relaunch`], [`proc`] |
//!
//! Three rules hold throughout. A passing shortage ([`is_shortage`]) fails the call and never selects a fallback.
//! Nothing calls the dynamic loader under a [`fork::ForkGuard`]. Each reliance on undocumented behaviour has a row in
//! docs/support.md.
#![allow(unsafe_code, missing_docs)]

pub mod allocator;
pub mod arguments;
pub mod background;
pub mod c_library;
pub mod call;
pub mod child;
pub mod declared_space;
pub mod dynamic_section;
pub mod exit_list;
pub mod file;
pub mod fork;
pub mod forward;
pub mod huge_pages;
pub mod instruction_cache;
pub mod library_search;
pub mod libunwind;
pub mod loader;
mod loader_state;
pub mod pages;
pub mod proc;
pub mod profile;
pub mod reads;
pub mod relaunch;
pub mod shared_pages;
pub mod stub_object;
mod thread;
pub mod tls;

use std::io;
use std::os::unix::ffi::OsStringExt;

pub use self::thread::{is_alone, keeping_errno, stack_bounds, stack_room, thread_id, thread_vector};

/// Turns a C call's -1 into the error in `errno`.
fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Whether the system lacks something just now. Such an error must fail the call, not choose another way.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS))
}

/// `None` for a file that is missing or forbidden. Only a shortage is an error.
pub fn if_available<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if is_shortage(&error) { Err(error) } else { Ok(None) })
}

/// An environment variable. It is empty if it is unset, or if the program has more rights than its user.
pub fn trusted_variable(name: &str) -> Vec<u8> {
    std::env::var_os(name).filter(|_| is_environment_trusted()).unwrap_or_default().into_vec()
}

fn is_environment_trusted() -> bool {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) == 0 }
}

/// The start and the name of the dynamic loader's symbol that holds `address`.
pub fn symbol_holding(address: u64) -> Option<(u64, Vec<u8>)> {
    // SAFETY: `dladdr` only looks the address up, and gives a C string or null.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_named = libc::dladdr(address as *const _, &raw mut found) != 0 && !found.dli_sname.is_null();
        is_named
            .then(|| (found.dli_saddr as u64, std::ffi::CStr::from_ptr(found.dli_sname).to_bytes().to_vec()))
    }
}
