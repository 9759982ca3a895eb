//! `JitcoreResolver`, which engines and images share.

use std::ffi::{CStr, c_char, c_void};

/// Supplies the address of a symbol that nothing else defines: it stores `*address` and returns true, or returns
/// false. `name` is borrowed for the call. It runs on the linking thread with no lock held, so it may itself link,
/// and several threads may be in it at once. It must not throw or `longjmp`.
pub type JitcoreResolver =
    Option<unsafe extern "C" fn(context: *mut c_void, name: *const c_char, address: *mut u64) -> bool>;

/// # Safety
/// `resolver` is null, or may be called with `context`.
pub unsafe fn ask(resolver: JitcoreResolver, context: *mut c_void, name: &CStr) -> Option<u64> {
    let mut address = 0;
    // SAFETY: the caller's.
    unsafe { resolver?(context, name.as_ptr(), &raw mut address) }.then_some(address)
}
