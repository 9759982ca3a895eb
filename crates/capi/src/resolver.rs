//! `JitcoreResolver`, which engines and images share.

use std::ffi::{CStr, c_char};

use crate::arguments::Context;

/// Supplies the address of a symbol that nothing else defines: it stores `*address` and returns true, or returns
/// false. `name` is borrowed for the call. It runs on the linking thread with no lock held, so it may itself link,
/// and several threads may be in it at once. It must not throw or `longjmp`.
pub type JitcoreResolver =
    Option<unsafe extern "C" fn(context: Context, name: *const c_char, address: *mut u64) -> bool>;

pub fn ask(resolver: JitcoreResolver, context: Context, name: &CStr) -> Option<u64> {
    let mut address = 0;
    // SAFETY: a resolver takes a C string, and room for an address.
    unsafe { resolver?(context, name.as_ptr(), &raw mut address) }.then_some(address)
}
