//! Making CPUs run the code that has been written. docs/support.md says what this relies on.

use std::ops::Range;

use libc::{MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE};

/// Follows each write to code, and makes this thread see it. It makes no system call.
///
/// Data caches go by physical address, so cleaning the executable view also covers the writable one.
#[inline]
pub fn flush(addresses: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // x86-64 fetches see stores.
    if cfg!(target_arch = "aarch64") && !addresses.is_empty() {
        // SAFETY: cache maintenance changes no contents. It reaches the caches of all cores.
        unsafe { __clear_cache(addresses.start, addresses.end) };
    }
}

/// Follows the last flush of code that no thread has been led to yet. An AArch64 core may still hold what it fetched
/// from those addresses before.
#[inline]
pub fn share_new_code() {
    if cfg!(target_arch = "aarch64") {
        synchronise_threads();
    }
}

/// Follows the last flush of code that may be running: every other thread drops the instructions that it has fetched
/// ahead. Where the kernel refuses, they see the change a moment later.
pub fn synchronise_threads() {
    if !crate::is_alone() && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE) && prepare() {
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
    }
}

/// Spares the first [`synchronise_threads`] a wait: registering takes milliseconds in a process that has threads.
/// Tells whether the kernel agreed.
pub fn prepare() -> bool {
    membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}
