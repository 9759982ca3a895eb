//! The C library's lists of functions to call at an exit, at a thread's end and around a fork.
//!
//! A fork can catch the exit list locked, just as it can the loader's list.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};

use super::fork::{ExitListLock, Lock, handlers};

pub type ThreadKey = libc::pthread_key_t;

unsafe extern "C" {
    static __dso_handle: c_void;
    fn __cxa_atexit(function: extern "C" fn(u64, c_int), argument: u64, owner: u64) -> c_int;
    fn __cxa_thread_atexit_impl(
        function: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        owner: *const c_void,
    ) -> c_int;
    fn __cxa_at_quick_exit(function: u64, owner: u64) -> c_int;
    fn __cxa_finalize(owner: u64);
    fn pthread_key_create(key: *mut ThreadKey, destructor: u64) -> c_int;
}

static QUICK_EXIT_OWNERS: Lock<BTreeSet<u64>> = Lock::new(BTreeSet::new());

/// Has `function` called with `argument` and the exit status. `false` if the list has no room.
pub fn at_exit(function: extern "C" fn(u64, c_int), argument: u64) -> bool {
    let _lock = ExitListLock::take();
    // SAFETY: glibc passes the status as a second argument, and jitcore is never unloaded.
    unsafe { __cxa_atexit(function, argument, 0) == 0 }
}

/// Has `work` done when the calling thread ends, among the destructors of its thread-local variables.
pub fn at_thread_exit<F: FnOnce() + 'static>(work: F) -> c_int {
    unsafe extern "C" fn run<F: FnOnce()>(work: *mut c_void) {
        // SAFETY: this is the box made below, and glibc calls each entry once.
        unsafe { Box::from_raw(work.cast::<F>())() }
    }
    // SAFETY: `run` takes over the box.
    unsafe {
        __cxa_thread_atexit_impl(run::<F>, Box::into_raw(Box::new(work)).cast(), &raw const __dso_handle)
    }
}

/// # Safety
/// The function stays callable until [`forget_handlers`] is given `owner`.
pub unsafe fn at_quick_exit(function: u64, owner: u64) -> c_int {
    QUICK_EXIT_OWNERS.lock().insert(owner);
    let _lock = ExitListLock::take();
    // SAFETY: glibc only compares the owner, and drops the entry before the function goes.
    unsafe { __cxa_at_quick_exit(function, owner) }
}

/// # Safety
/// The functions are 0, or stay callable until [`forget_handlers`] is given `owner`.
pub unsafe fn at_fork(functions: [u64; 3], owner: u64) -> c_int {
    // SAFETY: each is a function or null, and `forget_handlers` removes them before they go.
    unsafe { handlers::add(owner, std::mem::transmute::<[u64; 3], handlers::Functions>(functions)) }
}

/// Drops the fork and quick-exit handlers of `owner`.
///
/// # Safety
/// `owner` is not 0, and is no loaded object's handle: that would run its destructors.
pub unsafe fn forget_handlers(owner: u64) {
    handlers::remove(owner);
    if QUICK_EXIT_OWNERS.lock().remove(&owner) {
        let _lock = ExitListLock::take();
        // SAFETY: no destructor is listed under this owner.
        unsafe { __cxa_finalize(owner) }
    }
}

/// Gives the key, or an error number.
///
/// # Safety
/// The destructor is 0, or stays callable until the key is deleted.
pub unsafe fn create_thread_key(destructor: u64) -> Result<ThreadKey, c_int> {
    let mut key = 0;
    // SAFETY: the output is live.
    match unsafe { pthread_key_create(&mut key, destructor) } {
        0 => Ok(key),
        error => Err(error),
    }
}

/// # Safety
/// Nothing uses the key again.
pub unsafe fn delete_thread_key(key: ThreadKey) -> c_int {
    // SAFETY: glibc checks that the key exists.
    unsafe { libc::pthread_key_delete(key) }
}
