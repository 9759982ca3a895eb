//! What is at an address. These skip `guard`, whose thread-local variable may allocate on first use.

use std::ffi::c_char;

use jitcore_runtime::roots;

use super::safepoint::JitcoreSafepoint;
use crate::library::JitcoreLibrary;
use crate::outputs::Out;

/// What is at an address. The names are copies, so they outlive the library.
#[repr(C)]
pub struct JitcoreAddressInfo {
    /// The library, as a pointer that equals its handles. It is borrowed, so do not dispose of it. NULL in code that
    /// the host placed.
    pub library: *const JitcoreLibrary,
    /// Where the function starts, or 0 if it is not known.
    pub function: u64,
    /// In bytes.
    pub function_size: u64,
    /// The safepoint at exactly this address. Its `map` is NULL if there is none.
    pub safepoint: JitcoreSafepoint,
    /// The length of the library's whole name, which may be more than was copied.
    pub library_name_len: usize,
    /// The length of the function's whole name, which may be more than was copied.
    pub function_name_len: usize,
    /// NUL-terminated, and cut short if need be.
    pub library_name: [c_char; 128],
    /// NUL-terminated, and cut short if need be. Empty if it is not known.
    pub function_name: [c_char; 512],
}

/// # Safety
/// `buffer` is writable.
unsafe fn copy_name<const N: usize>(name: &[u8], buffer: *mut [c_char; N]) {
    let (buffer, len) = (buffer.cast::<u8>(), name.len().min(N - 1));
    // SAFETY: `len` bytes and a NUL fit in `N`.
    unsafe {
        buffer.copy_from_nonoverlapping(name.as_ptr(), len);
        buffer.add(len).write(0);
    }
}

/// Finds the library, function and safepoint at `address`, in any engine. Returns false if the address is in neither
/// a library nor registered code. Only a library with stack maps keeps the names of its local functions.
///
/// It takes no lock and allocates nothing, so it is safe in a signal handler and while other threads link and dispose.
/// `info->library` and `info->safepoint.map` may be used only while something keeps that code alive.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_find_address(address: u64, mut info: Out<JitcoreAddressInfo>) -> bool {
    let found = roots::locate(address, |location| {
        let Some(info) = info.room().map(|room| room.as_mut_ptr()) else { return };
        let library_name = location.library.unwrap_or_default();
        let (function_name, function, function_size) = (location.function)
            .map_or((&[][..], 0, 0), |function| (function.name.to_bytes(), function.address, function.size));
        // SAFETY: `info` is room for the struct, and its fields are only written.
        unsafe {
            (*info).library = location.handle as *const JitcoreLibrary;
            ((*info).function, (*info).function_size) = (function, function_size);
            (*info).safepoint = location.safepoint.map_or(JitcoreSafepoint::NONE, JitcoreSafepoint::of);
            ((*info).library_name_len, (*info).function_name_len) = (library_name.len(), function_name.len());
            copy_name(library_name, &raw mut (*info).library_name);
            copy_name(function_name, &raw mut (*info).function_name);
        }
    });
    found.is_some()
}

/// Stores the safepoint at exactly `address` in any registered map, or returns false. It is quicker than
/// `jitcore_find_address`, and equally safe in a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_find_safepoint(address: u64, safepoint: Out<JitcoreSafepoint>) -> bool {
    roots::search(address, |map| safepoint.store_found(JitcoreSafepoint::find(map, address)).then_some(()))
        .is_some()
}
