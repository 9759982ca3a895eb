//! Thread-specific keys whose destructor is linked code. Rust's standard library makes one, for example, and never
//! deletes it. The key goes with the library, or a thread that ended later would run freed code.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Release;

use jitcore_platform::fork::Lock;
use libc::pthread_key_t as Key;

use crate::library::Library;

/// Each key's library.
static OWNERS: Lock<BTreeMap<Key, usize>> = Lock::new(BTreeMap::new());

unsafe extern "C" {
    fn pthread_key_create(key: *mut Key, destructor: u64) -> c_int;
}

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
        unsafe { libc::pthread_key_delete(key) };
    }
}

pub unsafe extern "C" fn create(key: *mut Key, destructor: u64) -> c_int {
    // SAFETY: linked code passes what it would pass to the real function.
    let status = unsafe { pthread_key_create(key, destructor) };
    if status != 0 {
        return status;
    }
    // SAFETY: the key has just been written.
    let key = unsafe { *key };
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
pub unsafe extern "C" fn create_c11(key: *mut Key, destructor: u64) -> c_int {
    const THRD_ERROR: c_int = 2;
    // SAFETY: as above.
    if unsafe { create(key, destructor) } == 0 { 0 } else { THRD_ERROR }
}

pub unsafe extern "C" fn delete(key: Key) -> c_int {
    OWNERS.lock().remove(&key);
    // SAFETY: as above.
    unsafe { libc::pthread_key_delete(key) }
}
