//! Thread-specific keys whose destructor is linked code. Rust's standard library makes one, for example, and never
//! deletes it. The key goes with the library, or a thread that ended later would run freed code.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Release;

use jitcore_platform::exit_list::{self, ThreadKey as Key};
use jitcore_platform::fork::Lock;

use crate::library::Library;

/// Each key's library.
static OWNERS: Lock<BTreeMap<Key, usize>> = Lock::new(BTreeMap::new());

fn identity(library: &Library) -> usize {
    library.as_raw().addr().get()
}

/// Makes the library's last release delete the keys that it still has.
pub fn leave_for_later(library: &Library) {
    if OWNERS.lock().values().any(|&owner| owner == identity(library)) {
        library.shared().has_exit_handlers.store(true, Release);
    }
}

pub fn delete_all_of(library: &Library) {
    for (key, _) in OWNERS.lock().extract_if(.., |_, owner| *owner == identity(library)) {
        // SAFETY: the library that uses the key is going.
        unsafe { exit_list::delete_thread_key(key) };
    }
}

pub unsafe extern "C" fn create(output: &mut MaybeUninit<Key>, destructor: u64) -> c_int {
    // SAFETY: a key whose destructor is linked code is deleted with its library.
    let key = match unsafe { exit_list::create_thread_key(destructor) } {
        Ok(key) => *output.write(key),
        Err(status) => return status,
    };
    if let Some(library) = Library::at(destructor) {
        OWNERS.lock().insert(key, identity(&library));
        library.shared().has_exit_handlers.store(true, Release);
    } else {
        // Code that is not linked may have deleted a library's key of this number.
        OWNERS.lock().remove(&key);
    }
    0
}

/// C11's form, which has its own status codes.
pub unsafe extern "C" fn create_c11(key: &mut MaybeUninit<Key>, destructor: u64) -> c_int {
    const THRD_ERROR: c_int = 2;
    // SAFETY: `tss_create` takes what `pthread_key_create` does.
    if unsafe { create(key, destructor) } == 0 { 0 } else { THRD_ERROR }
}

pub unsafe extern "C" fn delete(key: Key) -> c_int {
    OWNERS.lock().remove(&key);
    // SAFETY: linked code has finished with the key.
    unsafe { exit_list::delete_thread_key(key) }
}
